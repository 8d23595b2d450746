"""Generated Verilog running in a simulator, as a `Device` that algorithms can drive."""

import ctypes
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from hopcell.golden.beats import Beats, from_integers, to_integers, words_for
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.ports import channels
from hopcell.tools.flow.builds import LIBRARY, cocotb_launch, verilator_build
from hopcell.tools.flow.design import Design, design_of
from hopcell.tools.flow.jobs import LOG, crash, job_folder, patience_for
from hopcell.tools.flow.parameters import CoreParameters
from hopcell.tools.flow.programs import running

RESET_CLOCKS = 4
# The clock loop comes back this often, so that Ctrl-C works.
CLOCKS_PER_CALL = 10_000
# The fields of the clock loop's `Channel`, and the place of `done` among them.
CHANNEL_FIELDS, DONE = 8, 4

Schedule = Mapping[str, NDArray[np.int64]]


class Simulation(ABC):
    """A `Device` that also tells when each beat of the last exchange moved.

    `times` maps a channel's prefix, such as `m_axis_t`, to the clock of each of its beats.
    """

    def __init__(self, design: Design) -> None:
        self.widths = {port.name: port.width for port in design.ports}
        self.channels = channels(design.ports)
        self.clocks = 0
        self.times: dict[str, NDArray[np.int64]] = {}

    @abstractmethod
    def exchange(
        self,
        send: Mapping[str, Beats],
        receive: Mapping[str, int],
        *,
        idle: float = 0.0,
        stall: float = 0.0,
        not_before: Schedule | None = None,
        clocks: int | None = None,
    ) -> dict[str, Beats]:
        """As `Device.exchange`. Verilator also takes these two.

        `not_before` gives, by channel prefix, the first clock of this exchange in which each beat
        is offered or accepted. After `clocks` the exchange ends with the beats that have moved, and
        the device is then fit only to be closed.
        """


@contextmanager
def open_device(
    parameters: CoreParameters | Design,
    simulator: str,
    *,
    seed: int = 1,
    patience: int | None = None,
    long_run: bool = False,
) -> Iterator[Simulation]:
    """The core that `parameters` describe, just out of reset, on `verilator` or `icarus`.

    An exchange in which no beat moves for `patience` clocks raises `WorkError`. For a `long_run`,
    Verilator makes a quicker build, which cocotb cannot share.
    """
    design = parameters if isinstance(parameters, Design) else design_of(parameters)
    patience = patience or patience_for(design.manifest["latency"])
    if simulator == "verilator":
        device = _ClockLoop(design, seed, patience, long_run)
        try:
            yield device
        finally:
            device.close()
        return
    launch = cocotb_launch(design, simulator, "serve")
    (their_requests, requests), (replies, their_replies) = Pipe(False), Pipe(False)
    pipes = their_requests.fileno(), their_replies.fileno()
    command = [*launch.command, f"+requests={pipes[0]}", f"+replies={pipes[1]}"]
    with (
        job_folder(design, seed, patience) as folder,
        running(command, folder, LOG, launch.environment, pass_fds=pipes),
        requests,
        replies,
    ):
        their_requests.close()
        their_replies.close()
        yield _Served(design, requests, replies, folder)


class _ClockLoop(Simulation):
    """Verilator, through `clock_loop.cpp`."""

    def __init__(self, design: Design, seed: int, patience: int, long_run: bool) -> None:
        super().__init__(design)
        self._patience = patience
        self._index = {name: index for index, name in enumerate(self.widths)}
        self._counters = (ctypes.c_int64 * 2)()
        pointer, integer, real = ctypes.c_void_p, ctypes.c_int64, ctypes.c_double
        build = verilator_build(design, library_only=long_run)
        self._library = library = ctypes.CDLL(str(build / LIBRARY))
        library.hopcell_open.argtypes, library.hopcell_open.restype = [integer] * 2, pointer
        library.hopcell_close.argtypes = [pointer]
        library.hopcell_run.argtypes = (pointer, *(pointer, integer) * 3, real, real)
        self._core = library.hopcell_open(seed, RESET_CLOCKS)

    def close(self) -> None:
        self._library.hopcell_close(self._core)

    def exchange(
        self,
        send: Mapping[str, Beats],
        receive: Mapping[str, int],
        *,
        idle: float = 0.0,
        stall: float = 0.0,
        not_before: Schedule | None = None,
        clocks: int | None = None,
    ) -> dict[str, Beats]:
        beats = {name: np.ascontiguousarray(values, np.uint64) for name, values in send.items()}
        for name, count in receive.items():
            beats[name] = np.zeros((count, words_for(self.widths[name])), np.uint64)
        due = {
            name: np.asarray(at, np.int64) + self.clocks for name, at in (not_before or {}).items()
        }
        rows, columns = self._tables(beats, due)
        end = self.clocks + (sys.maxsize if clocks is None else clocks)
        self._counters[1] = 0
        while self._counters[0] < end and self._library.hopcell_run(
            self._core,
            *(rows, len(self.channels), columns, len(columns) // 4),
            *(self._counters, min(CLOCKS_PER_CALL, end - self._counters[0]), idle, stall),
        ):
            if clocks is None and self._counters[1] > self._patience:
                raise WorkError(f"the core moved no beat for {self._counters[1]} clocks")
        self.clocks = self._counters[0]
        moved: dict[str, int] = {}
        for channel, done in zip(self.channels, rows[DONE::CHANNEL_FIELDS], strict=True):
            self.times[channel.prefix] = self.times[channel.prefix][:done]
            moved |= {port.name: done for port in channel.payload}
        return {name: beats[name][: moved[name]] for name in receive}

    def _tables(
        self, beats: Mapping[str, Beats], due: Schedule
    ) -> tuple[ctypes.Array[ctypes.c_int64], ctypes.Array[ctypes.c_int64]]:
        """The `Channel` and `Column` structures of the clock loop."""
        rows: list[int] = []
        columns: list[int] = []
        self.times = {}
        for number, channel in enumerate(self.channels):
            count = max((len(beats.get(port.name, ())) for port in channel.payload), default=0)
            times = self.times[channel.prefix] = np.empty(count, np.int64)
            handshake = self._index[channel.valid], self._index[channel.ready]
            if (earliest := due.get(channel.prefix)) is not None and earliest.shape != (count,):
                raise ValueError(f"{channel.prefix} needs {count} clocks in not_before")
            rows += [channel.is_input, *handshake, count, 0, 0, times.ctypes.data]
            rows.append(0 if earliest is None else earliest.ctypes.data)
            for port in channel.payload:
                values, words = beats.get(port.name), words_for(port.width)
                if values is not None and values.shape != (count, words):
                    raise ValueError(f"{port.name} needs beats of shape {(count, words)}")
                address = 0 if values is None else values.ctypes.data
                columns += [self._index[port.name], number, words, address]
        return (ctypes.c_int64 * len(rows))(*rows), (ctypes.c_int64 * len(columns))(*columns)


class _Served(Simulation):
    """A simulator process that runs `cocotb_tests.serve`."""

    def __init__(
        self, design: Design, requests: Connection, replies: Connection, folder: Path
    ) -> None:
        super().__init__(design)
        self._requests, self._replies, self._folder = requests, replies, folder

    def exchange(
        self,
        send: Mapping[str, Beats],
        receive: Mapping[str, int],
        *,
        idle: float = 0.0,
        stall: float = 0.0,
        not_before: Schedule | None = None,
        clocks: int | None = None,
    ) -> dict[str, Beats]:
        if not_before or clocks is not None:
            raise InputError("only Verilator can time an exchange")
        words = {name: [hex(v) for v in to_integers(beats)] for name, beats in send.items()}
        counts = {name: int(count) for name, count in receive.items()}
        request = {"send": words, "receive": counts, "idle": idle, "stall": stall}
        try:
            self._requests.send_bytes(msgspec.json.encode(request))
            reply = msgspec.json.decode(self._replies.recv_bytes())
        except (EOFError, BrokenPipeError):
            raise crash(self._folder) from None
        if "error" in reply:
            raise WorkError(reply["error"])
        self.clocks = reply["clocks"]
        self.times = {prefix: np.array(clocks) for prefix, clocks in reply["times"].items()}
        return {
            name: from_integers([int(word, 16) for word in values], self.widths[name])
            for name, values in reply["beats"].items()
        }
