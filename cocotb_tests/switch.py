"""The bench of the switch: golden vectors, then contention and a reset through cocotbext-axi."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from hopcell.cocotb_tests.bench import Bench, changing_pressure, full_rate
from hopcell.golden.beats import from_integers, to_integers
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name
from hopcell.golden.switch.frames import Stream
from hopcell.golden.switch.model import Scoreboard
from hopcell.golden.switch.traffic import hostile_streams

BEATS_PER_INPUT = 120
# The reset comes once frames are in every stage.
CLOCKS_BEFORE_RESET = 70
# Longer than the switch can stay silent while it holds a frame for a willing sink.
QUIET_CLOCKS = 150
# Of the ports that have a clock of their own, beside 10 ns for the switch.
PORT_PERIODS_NS = (4, 7, 10, 13, 26)
# Such a port's own reset lasts this many clocks longer, so that the slowest sees it.
PORT_RESET_CLOCKS = 2

Fields = Mapping[str, int]


@cocotb.test()
async def matches_model(dut: Any) -> None:
    bench = Bench(dut)
    await bench.judge(
        lambda: bench.replay(full_rate),
        lambda: bench.replay(changing_pressure),
        lambda: contend(bench),
    )


async def contend(bench: Bench) -> None:
    """All inputs send at once, are reset in mid-frame, and then must deliver new frames exactly."""
    dut, p = bench.dut, SwitchParameters(**bench.manifest["parameters"])
    rng = np.random.default_rng(bench.driver.random.getrandbits(32))
    sources = [_attach(bench, AxiStreamSource, input_name(i), rng) for i in range(p.inputs)]
    sinks = [_attach(bench, AxiStreamSink, output_name(j), rng) for j in range(p.outputs)]

    def send() -> list[Stream]:
        streams = hostile_streams(p, BEATS_PER_INPUT, rng)
        for i, stream in enumerate(streams):
            for frame in _frames(p.input_fields(i), stream):
                sources[i].send_nowait(frame)
        return streams

    send()
    await ClockCycles(dut.aclk, CLOCKS_BEFORE_RESET)
    resets = [getattr(dut, port.name) for port in bench.driver.ports if port.is_reset]
    for reset in resets:
        reset.value = 0
    await ClockCycles(dut.aclk, 1)
    dut.aresetn.value = 1
    if p.port_clocks:
        await ClockCycles(dut.aclk, PORT_RESET_CLOCKS)
    for end in sources + sinks:
        end.clear()
    for reset in resets:
        reset.value = 1
    scoreboard = Scoreboard(p, send())
    due = sum(map(scoreboard.beats_due, range(p.outputs)))

    def progress() -> list[int]:
        return [end.count() for end in sources + sinks]

    # A frame is counted only at its end, so wait for as long as the longest can take.
    slowness = p.data_width // min([*p.input_widths, *p.output_widths, p.data_width])
    slowness *= (3 if p.port_clocks else 1) * (2 if p.stores_frames else 1)
    patience, before = p.clearing_clocks + QUIET_CLOCKS + 3 * BEATS_PER_INPUT * slowness, None
    while before != (before := progress()) and sum(before[p.inputs :]) <= due:
        await ClockCycles(dut.aclk, patience)
    for fault in scoreboard.faults([_stream(p.output_fields(j), s) for j, s in enumerate(sinks)]):
        bench.fail(fault)


def _attach(bench: Bench, kind: Any, prefix: str, rng: np.random.Generator) -> Any:
    dut, clock, reset = bench.dut, bench.dut.aclk, bench.dut.aresetn
    if (name := f"{prefix}_aclk") in bench.driver.clock_drivers:
        bench.driver.clock_drivers[name].stop()
        clock, reset = getattr(dut, name), getattr(dut, f"{prefix}_aresetn")
        Clock(clock, int(rng.choice(PORT_PERIODS_NS)), "ns").start()
    logging.getLogger(f"cocotb.{dut._name}.{prefix}").setLevel(logging.ERROR)
    bus = AxiStreamBus.from_prefix(dut, prefix, case_insensitive=False)
    lanes = {} if hasattr(bus, "tkeep") else {"byte_lanes": 1}
    end = kind(bus, clock, reset, reset_active_level=False, **lanes)
    end.set_pause_generator(itertools.cycle((rng.random(61) < 0.2).tolist()))
    return end


def _lanes(fields: Fields) -> tuple[int, int]:
    """cocotbext-axi lists every signal once for each lane. Gives their number and their bits."""
    return (fields["keep"], 8) if "keep" in fields else (1, fields["data"])


def _frames(fields: Fields, stream: Stream) -> Iterator[Any]:
    lanes, lane_bits = _lanes(fields)
    columns = {}
    for name in fields.keys() - {"last"}:
        step = {"data": lane_bits, "keep": 1}.get(name, 0)
        mask = (1 << (step or fields[name])) - 1
        values = to_integers(stream.fields[name])
        columns[f"t{name}"] = [v >> lane * step & mask for v in values for lane in range(lanes)]
    for first, end in itertools.pairwise([*stream.starts * lanes, len(stream) * lanes]):
        yield AxiStreamFrame(**{name: values[first:end] for name, values in columns.items()})


def _stream(fields: Fields, sink: Any) -> Stream:
    lanes, lane_bits = _lanes(fields)
    columns: dict[str, list[int]] = {name: [] for name in fields}
    while not sink.empty():
        frame = sink.recv_nowait(compact=False)
        for first, name in itertools.product(range(0, len(frame.tdata), lanes), fields):
            if name == "last":
                columns[name].append(first + lanes == len(frame.tdata))
                continue
            step = {"data": lane_bits, "keep": 1}.get(name, 0)
            parts = getattr(frame, f"t{name}")[first : first + (lanes if step else 1)]
            columns[name].append(sum(part << lane * step for lane, part in enumerate(parts)))
    return Stream({name: from_integers(columns[name], width) for name, width in fields.items()})
