"""The whole system in Verilator, from its Ethernet frames to LiteDRAM's model of the memory."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from hopcell.tools.board import frames
from hopcell.tools.board.litex_designs import (
    CORE_NAME,
    ETHERNET_MHZ,
    NETWORK_MHZ,
    TOP,
    Clocks,
    written_system,
)
from hopcell.tools.board.system import check_memory_core
from hopcell.tools.flow.builds import LIBRARY, MAKE_FLAGS, MAKEFILE, work_folder
from hopcell.tools.flow.cache import cached
from hopcell.tools.flow.design import Design, design_of
from hopcell.tools.flow.programs import require, run

SYSTEM_LOOP = Path(__file__).with_name("system_loop.cpp")
VERILATOR_FLAGS = (
    *("--cc", "-Mdir", ".", "--prefix", "Vtop", "--top-module", TOP, "-O3", "-Wno-fatal"),
    *("-Wno-lint", "-Wno-style", "--x-assign", "fast", "--x-initial", "fast"),
    *("--output-split", "60000", "--output-split-cfuncs", "2000", "-CFLAGS", "-fPIC"),
)
PICOSECONDS = 10**12
# The loop comes back this often, so that Ctrl-C works.
PICOSECONDS_PER_CALL = 10**8
LONGEST_FRAME = 2048


@contextmanager
def open_simulated(
    parameters: object, clocks: Clocks, round_trip_seconds: float = 0.0
) -> Iterator["SimulatedSystem"]:
    """The system just out of reset, behind a network that adds `round_trip_seconds`."""
    settings = {"is_simulated": True, "system_mhz": clocks.system_mhz, "ip": frames.SIMULATED_IP}
    check_memory_core(parameters)
    core = design_of(parameters, CORE_NAME)
    library = _build(written_system(core, settings), core)
    with closing(SimulatedSystem(library, clocks, round_trip_seconds)) as system:
        yield system


class SimulatedSystem:
    """`Datagrams` over gigabit Ethernet. Simulated time passes only in `receive` and `pause`."""

    name = "the simulated system"

    def __init__(self, library: Path, clocks: Clocks, round_trip_seconds: float) -> None:
        pointer, integer = ctypes.c_void_p, ctypes.c_int64
        self._loop = loop = ctypes.CDLL(str(library))
        loop.hopcell_open.argtypes, loop.hopcell_open.restype = [pointer], pointer
        loop.hopcell_close.argtypes = [pointer]
        loop.hopcell_now.argtypes, loop.hopcell_now.restype = [pointer], integer
        loop.hopcell_send.argtypes = [pointer, pointer, integer, integer]
        loop.hopcell_run.argtypes = [pointer, integer, pointer, integer]
        rates = clocks.system_mhz, clocks.array_mhz, NETWORK_MHZ, ETHERNET_MHZ
        self._system = loop.hopcell_open(
            (integer * len(rates))(*(round(1e6 / mhz) for mhz in rates))
        )
        self._delay = round(round_trip_seconds * PICOSECONDS)
        self._frame = ctypes.create_string_buffer(LONGEST_FRAME)

    def close(self) -> None:
        self._loop.hopcell_close(self._system)

    @property
    def seconds(self) -> float:
        return self._now() / PICOSECONDS

    def send(self, packet: bytes) -> None:
        self.send_frame(frames.udp_frame(packet))

    def send_frame(self, frame: bytes) -> None:
        self._loop.hopcell_send(self._system, frame, len(frame), self._now() + self._delay)

    def receive(self, seconds: float) -> bytes | None:
        end = self._now() + round(seconds * PICOSECONDS)
        while (now := self._now()) < end:
            stop = min(now + PICOSECONDS_PER_CALL, end)
            if size := self._loop.hopcell_run(self._system, stop, self._frame, LONGEST_FRAME):
                if (payload := frames.udp_payload(self._frame.raw[:size])) is not None:
                    return payload
                self.send_frame(frames.arp_reply_frame())
        return None

    def pause(self, seconds: float) -> None:
        """Let time pass. Any packet that comes meanwhile is lost."""
        end = self.seconds + seconds
        while self.receive(end - self.seconds) is not None:
            pass

    def _now(self) -> int:
        return int(self._loop.hopcell_now(self._system))


def _build(system: Path, core: Design) -> Path:
    verilator = require("verilator")
    sources = {path.name: path.read_text() for path in sorted(system.glob("*.v"))}
    sources[f"{CORE_NAME}.v"] = core.logic
    files = {**sources, "clock_loop.cpp": SYSTEM_LOOP.read_text(), "both.mk": MAKEFILE}

    def build(out: Path) -> None:
        with work_folder(out) as work:
            for name, text in files.items():
                (work / name).write_text(text, encoding="utf-8")
            command = [*verilator.command, *VERILATOR_FLAGS, *sources]
            run(command, work, out / "verilator.log", verilator.environment)
            make = ["make", "-f", "both.mk", f"-j{os.cpu_count()}", *MAKE_FLAGS, LIBRARY]
            run(make, work, out / "compile.log", verilator.environment)
            (out / LIBRARY).write_bytes((work / LIBRARY).read_bytes())

    key = files, verilator.command, verilator.version, VERILATOR_FLAGS, MAKE_FLAGS
    return cached("verilator", key, build) / LIBRARY
