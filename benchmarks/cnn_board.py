"""Whole jobs on LiteX's ECPIX-5 system, beside one processor core, and other boards on paper.

    python benchmarks/cnn_board.py [--tiny] [--routed] [CASE ...]

The cases are those in examples/board. Each one's program runs on its core in the simulated system,
with LiteDRAM's controller and model, for three passes; later passes are counted as the last two.
Transfers are timed on a sample. `--routed` also builds each bitstream, which fails unless it meets
the clocks that are simulated. Needs `hopcell[litex]`.
"""

import argparse
import os
import socket
import time
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from unittest.mock import patch

os.environ["NUMBA_NUM_THREADS"] = "1"

import numpy as np

import hopcell
from hopcell.golden.cnn.memory import host
from hopcell.golden.cnn.memory.model import MemoryModel
from hopcell.golden.cnn.memory.tiles import Layout
from hopcell.golden.spec.cnn.memory import COUNT_BITS, SMALL, Command
from hopcell.golden.spec.registers import addresses
from hopcell.tools.board.litex_designs import Clocks
from hopcell.tools.board.remote import RemoteMemory
from hopcell.tools.board.simulated import open_simulated
from hopcell.tools.cnn.fill import stage_area
from hopcell.tools.cnn.memory.sizing import Sizing, block_rams_of, with_array
from hopcell.tools.console import print_table

EXAMPLES = Path(__file__).parents[1] / "examples" / "board"
CASES = ("one_material", "several_materials")
TINY = {
    "grid": {"size": [32, 32], "cells": [32, 32]},
    "boundary": {"all": {"value": 0}},
    "time": {"initial": "x * y", "end": 4, "step": 0.2, "method": "explicit"},
}
CLOCKS = Clocks()
# Through a host's network stack and a switch. It is assumed.
ROUND_TRIP_SECONDS = 200e-6
# Besides its transfers, a job takes about so many round trips.
ROUND_TRIPS = 40
# The port moves 8 bytes a clock, and LiteDRAM refreshes for 104 clocks in every 7.8125 us.
DRAM_RATE = 8 * (CLOCKS.system_mhz - 104 / 7.8125) * 1e6


@dataclass(frozen=True)
class Paper:
    """A device, with RAMs of 18 kbit, and the clock and the sustained rate that are assumed."""

    luts: int
    rams: int
    multipliers: int
    mhz: float
    megabytes_per_second: float
    bus_width: int


PAPERS = {
    "Zynq-7020, one 64-bit port": Paper(53_200, 280, 220, 150, 1_500, 64),
    "Zynq UltraScale+ K26, one 128-bit port": Paper(117_000, 288, 1_248, 250, 6_000, 128),
    "Alveo U50, one HBM channel of 32": Paper(872_000, 2_688, 5_952, 250, 11_500, 512),
}
LUT_SHARE, BLOCK_SHARE = 0.6, 0.9


def seconds(work, clock=time.process_time):
    start = clock()
    work()
    return clock() - start


def planned(problem, core):
    """The image of the job that `solve` sends, and the host's seconds round it and beside it."""
    images, modelling = [], []
    compile_job, wait = host.compile_job, MemoryModel.wait

    def timed_wait(model):
        modelling.append(seconds(lambda: wait(model), time.thread_time))

    with (
        patch.object(host, "compile_job", lambda *a: images.append(compile_job(*a)) or images[-1]),
        patch.object(MemoryModel, "wait", timed_wait),
    ):
        before = time.thread_time()
        whole = seconds(lambda: hopcell.solve(problem, parameters=core, estimate=False))
        main = time.thread_time() - before
    (image,) = images
    return image, main - sum(modelling), whole - main


def array_jobs(image):
    words, at, count = np.frombuffer(image.parts[image.program], "<u4").tolist(), 0, 0
    while at < len(words):
        command, length = divmod(words[at], 1 << COUNT_BITS)
        at, count = at + 1 + length, count + (command == Command.JOB)
    return count


def run_seconds(core, image):
    """The job's time, and its bytes a pass and a second. Data does not matter, so grids stay 0."""
    offsets, pass_words = addresses(core.registers), image.words // image.passes
    with open_simulated(core, CLOCKS) as system:
        memory = RemoteMemory(system)
        memory.write_memory(image.program, image.parts[image.program])
        values = {"base": memory.base, "size": image.size, "program": image.program, "start": 1}
        for name, value in values.items():
            memory.write_register(offsets[name], value)
        start, samples = system.seconds, [(0, 0, 0)]
        while samples[-1][1] < 3 * pass_words:
            system.pause(pass_words * core.word_bytes / DRAM_RATE / 50)
            written, now = memory.read_register(offsets["words_written"]), system.seconds
            samples.append((now - start, written, memory.read_register(offsets["words_read"])))
            assert memory.read_register(offsets["status"]) == 1, "the job has ended"
    times, written, read = np.array(samples).T
    # The middles of the first and the third pass, where words flow steadily.
    marks = [0.5 * pass_words, 2.5 * pass_words]
    first, third = np.interp(marks, written, times)
    words = np.diff(np.interp(marks, written, read + written))[0]
    total = first + (image.passes - 0.5) * (third - first) / 2
    # The array empties and fills again between its jobs, which those passes may not have shown.
    # With shortened halos that takes less than is counted here.
    layout = image.layout
    tiling = layout.tiling(layout.depth)
    refill = layout.clocks(tiling) - layout.groups_read(tiling) * core.group
    total += array_jobs(image) * refill / CLOCKS.array_mhz / 1e6
    return total, words * core.word_bytes / 2, words * core.word_bytes / (third - first)


class Replay:
    """Gives a host the `replies` that it got before. Each packet also passes a real socket.

    So the host runs alone, and pays for both ends of every packet, which is more than its share.
    """

    name = "the replay"

    def __init__(self, replies, connection):
        self.replies, self.connection = iter(replies), connection

    def send(self, packet):
        self.connection.send(packet)
        return self.connection.recv(2048)

    def receive(self, limit):
        self.connection.settimeout(limit)
        packet = next(self.replies)
        return packet and self.send(packet)


def link_rates(size):
    """Bytes a second up and down, each as the wire and the board allow and as the host does."""
    data, replies = np.random.default_rng(1).bytes(size), []

    def rates(datagrams, clock):
        # The same tags and tickets in each run, so that the replies fit.
        with patch("secrets.randbits", lambda bits: 1 << 20):
            memory, start = RemoteMemory(datagrams), clock()
        memory.write_memory(0, data)
        middle = clock()
        assert memory.read_memory(0, size) == data
        return size / (middle - start), size / (clock() - middle)

    with open_simulated(SMALL, CLOCKS, ROUND_TRIP_SECONDS) as system:
        receive = system.receive
        system.receive = lambda limit: replies.append(receive(limit)) or replies[-1]
        simulated = rates(system, lambda: system.seconds)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as connection:
        connection.bind(("127.0.0.1", 0))
        connection.connect(connection.getsockname())
        runs = [rates(Replay(replies, connection), time.process_time) for _ in range(5)]
    return list(zip(simulated, np.median(runs, axis=0), strict=True))


def float32_rate(shape, has_materials):
    """Updates a second of a plain compiled loop, on its steps alone."""
    from numba import njit

    @njit(fastmath=True)
    def step(u, new, south, east, gain, source):
        for i in range(1, u.shape[0] - 1):
            for j in range(u.shape[1] - 2):
                own, up, down = u[i, j + 1], u[i - 1, j + 1], u[i + 1, j + 1]
                if has_materials:
                    heat = south[i, j + 1] * (down - own) + south[i - 1, j + 1] * (up - own)
                    heat += east[i, j + 1] * (u[i, j + 2] - own) + east[i, j] * (u[i, j] - own)
                    new[i, j + 1] = own + gain[i, j + 1] * (heat + source[i, j + 1])
                else:
                    around = up + down + u[i, j] + u[i, j + 2]
                    new[i, j + 1] = own + np.float32(0.2) * (around - np.float32(4) * own)

    size = (6, shape[-2] + 2, shape[-1] + 2)
    u, new, *constants = np.random.default_rng(1).uniform(0.1, 0.2, size).astype(np.float32)

    def steps():
        for _ in range(50):
            step(u, new, *constants)
            step(new, u, *constants)

    return 100 * prod(shape) / min(seconds(steps) for _ in range(4))


def on_paper(core, domain, has_constants, paper):
    """The best updates a second by the model that `--fill` uses, with its lanes and stages."""
    sizing, best = Sizing(memory_rate=paper.megabytes_per_second, array_mhz=paper.mhz), (0, 0, 0)
    for lanes, columns in product((1, 2, 4, 8, 16), (512, 1024)):
        array = replace(core.array, lanes=lanes, columns=columns, stages=1)
        group = max(core.group // lanes, 1)
        single = replace(with_array(core, array), bus_width=paper.bus_width, group=group)
        area = stage_area(array)[0]
        spare_rams = BLOCK_SHARE * paper.rams - block_rams_of(single)
        stages = min(
            int(spare_rams // max(area.block_rams, 1)),
            int(BLOCK_SHARE * paper.multipliers // area.multipliers),
            int((LUT_SHARE * paper.luts - 6000) // area.luts),
            256,
        )
        if stages > 0:
            layout = Layout(with_array(single, replace(array, stages=stages)), domain)
            step = max(sizing.step_seconds(layout, layout.tiling(layout.depth), has_constants))
            best = max(best, (prod(domain.shape) / step, lanes, layout.depth))
    return best


def measure(problem, core, rates, options):
    software = min(seconds(lambda: hopcell.solve(problem, estimate=False)) for _ in range(2))
    image, own, beside = min(
        (planned(problem, core) for _ in range(2)), key=lambda each: sum(each[1:])
    )
    steps, layout, array = 20 if options.tiny else 4000, image.layout, core.array
    cells, (run, pass_bytes, dram_rate) = prod(layout.domain.shape), run_seconds(core, image)
    has_constants = core.generated is not None
    state, constants = map(core.stored_bits, (core.state_fields, core.constant_fields))
    cell_bytes = (2 * state + has_constants * constants) / 8 / array.lanes
    limits = DRAM_RATE / cell_bytes * array.stages
    limits = limits, array.lanes * array.stages * CLOCKS.array_mhz * 1e6
    up = sum(map(len, image.parts.values())) / min(rates[0])
    down = len(image.snapshots) * cells * state / 8 / array.lanes / min(rates[1])
    board = up + run + down + ROUND_TRIPS * ROUND_TRIP_SECONDS
    rows = {
        "Lanes, stages, columns": (array.lanes, array.stages, array.columns),
        "Bytes a cell a pass, without halos": cell_bytes,
        "The same, as the DRAM moved them": pass_bytes / cells,
        "Limits of memory and array, G updates/s": " ".join(f"{x / 1e9:.2f}" for x in limits),
        "Simulated, G updates/s": steps * cells / run / 1e9,
        "Share of the limit": steps * cells / run / min(limits),
        "The DRAM moves, of its most, MB/s": f"{dram_rate / 1e6:.0f} {DRAM_RATE / 1e6:.0f}",
        "Upload, run and download, s": f"{up:.3f} {run:.3f} {down:.3f}",
        "The job with its transfers, s": board,
        "The host's own work round the job, and beside it, s": f"{own:.2f} {abs(beside):.2f}",
        "The whole solve with the board, s": board + own + max(beside - run, 0),
        "The whole solve on one core, s": software,
    }
    if not options.tiny:
        loop = float32_rate(layout.domain.shape, has_constants)
        rows["A float32 loop's steps on one core, s"] = steps * cells / loop
    for name, paper in list(PAPERS.items())[: 1 if options.tiny else None]:
        rate, lanes, stages = on_paper(core, layout.domain, has_constants, paper)
        rows[f"On paper: {name}"] = f"{rate / 1e9:.1f} G updates/s, on {lanes} x {stages}"
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--routed", action="store_true")
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    rates = link_rates(8_000 if options.tiny else 1_000_000)
    rows = [(way, *np.divide(each, 1e6)) for way, each in zip(("Up", "Down"), rates, strict=True)]
    print_table("Etherbone, MB/s", ("", "Simulated", "The host's Python"), rows)
    if options.tiny:
        print_table("Tiny", (), measure(TINY, SMALL, rates, options).items())
        return
    for case in options.cases:
        problem = EXAMPLES / f"{case}.toml"
        core = hopcell.choose("cnn", memory=True, problem=problem, fill=True)
        print_table(f"{case} at {CLOCKS}", (), measure(problem, core, rates, options).items())
        if options.routed:
            routed = hopcell.build_bitstream(core, "ecpix5", Path("out", case))
            print_table("Routed", (), routed.report().items())


if __name__ == "__main__":
    main()
