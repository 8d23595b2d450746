"""The bench of the switch: golden vectors, then contention and a reset through cocotbext-axi."""

import itertools
import logging
from collections.abc import Iterator
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from hopcell.cocotb_tests.bench import Bench, changing_pressure, full_rate
from hopcell.golden.beats import from_integers, to_integers
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name
from hopcell.golden.switch.frames import Stream
from hopcell.golden.switch.model import faults
from hopcell.golden.switch.traffic import hostile_streams

BEATS_PER_INPUT = 120
# The reset comes once frames are in every stage.
CLOCKS_BEFORE_RESET = 70
# Longer than the switch can stay silent while it holds a frame for a willing sink.
QUIET_CLOCKS = 150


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
    sources = [_attach(AxiStreamSource, dut, input_name(i), rng) for i in range(p.inputs)]
    sinks = [_attach(AxiStreamSink, dut, output_name(j), rng) for j in range(p.outputs)]

    def send() -> list[Stream]:
        streams = hostile_streams(p, BEATS_PER_INPUT, rng)
        for source, stream in zip(sources, streams, strict=True):
            for frame in _frames(p, stream):
                source.send_nowait(frame)
        return streams

    send()
    await ClockCycles(dut.aclk, CLOCKS_BEFORE_RESET)
    dut.aresetn.value = 0
    await ClockCycles(dut.aclk, 1)
    for end in sources + sinks:
        end.clear()
    dut.aresetn.value = 1
    sent = send()

    def progress() -> list[int]:
        return [end.count() for end in sources + sinks]

    # A frame is counted only at its end, so wait for as long as the longest can take.
    patience, before = QUIET_CLOCKS + 3 * BEATS_PER_INPUT, None
    while before != (before := progress()) and sum(before) <= 2 * sum(map(len, sent)):
        await ClockCycles(dut.aclk, patience)
    for fault in faults(sent, [_stream(p, sink) for sink in sinks]):
        bench.fail(fault)


def _attach(kind: Any, dut: Any, prefix: str, rng: np.random.Generator) -> Any:
    logging.getLogger(f"cocotb.{dut._name}.{prefix}").setLevel(logging.ERROR)
    bus = AxiStreamBus.from_prefix(dut, prefix, case_insensitive=False)
    end = kind(bus, dut.aclk, dut.aresetn, reset_active_level=False)
    end.set_pause_generator(itertools.cycle((rng.random(61) < 0.2).tolist()))
    return end


def _frames(p: SwitchParameters, stream: Stream) -> Iterator[Any]:
    """cocotbext-axi lists every signal once for each byte."""
    data = stream.fields["data"].view(np.uint8)[:, : p.beat_bytes]
    keep = stream.fields["keep"] >> np.arange(p.beat_bytes, dtype=np.uint64) & np.uint64(1)
    users = to_integers(stream.fields["user"]) if p.user_width else [0] * len(stream)
    ends = np.flatnonzero(stream.fields["last"]) + 1
    for first, end in itertools.pairwise([0, *ends]):
        yield AxiStreamFrame(
            data[first:end].tobytes(),
            tkeep=keep[first:end].ravel().tolist(),
            tdest=int(stream.peer[first]),
            tuser=[user for user in users[first:end] for _ in range(p.beat_bytes)],
        )


def _stream(p: SwitchParameters, sink: Any) -> Stream:
    columns: dict[str, list[int]] = {name: [] for name in ("data", "keep", "last", "user", "id")}
    while not sink.empty():
        frame = sink.recv_nowait(compact=False)
        for first in range(0, len(frame.tdata), p.beat_bytes):
            lanes = slice(first, first + p.beat_bytes)
            columns["data"].append(int.from_bytes(frame.tdata[lanes], "little"))
            columns["keep"].append(sum(bit << lane for lane, bit in enumerate(frame.tkeep[lanes])))
            columns["last"].append(lanes.stop == len(frame.tdata))
            columns["user"].append(frame.tuser[first] if p.user_width else 0)
            columns["id"].append(frame.tid[first])
    widths = {"data": p.data_width, "keep": p.beat_bytes, "last": 1, "user": max(p.user_width, 1)}
    fields = {name: from_integers(columns[name], width) for name, width in widths.items()}
    return Stream(fields, np.array(columns["id"], dtype=np.int64))
