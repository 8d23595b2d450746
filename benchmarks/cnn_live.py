"""The live core of circuit_board.toml: its error over an hour, its passes, and its route.

python benchmarks/cnn_live.py [--tiny] [hour] [simulate] [route]

`hour` runs the model beside float64 while powers and the ambient change at random. `simulate`
compares passes in Verilator with the model's, and counts their clocks. `--tiny` shortens the hour
to one pass and does nothing else.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from numba import njit

import hopcell
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.quantities import Constant
from hopcell.golden.registers import writes
from hopcell.golden.spec.cnn.live import STREAM
from hopcell.tools.cnn.problem_file import read_problem
from hopcell.tools.console import print_table

BOARD = Path(__file__).parents[1] / "examples/problems/circuit_board.toml"
PASSES = 4


def step_in_float64(u, steps, south, east, sink, inflow):
    """Explicit steps on arrays with a margin of one cell, and with the capacity divided out."""
    new = u.copy()
    for _ in range(steps):
        for i in range(1, u.shape[0] - 1):
            for j in range(u.shape[1] - 2):
                own = u[i, j + 1]
                heat = south[i, j + 1] * (u[i + 1, j + 1] - own)
                heat += south[i - 1, j + 1] * (u[i - 1, j + 1] - own)
                heat += east[i, j + 1] * (u[i, j + 2] - own) + east[i, j] * (u[i, j] - own)
                new[i, j + 1] = own + (heat + inflow[i, j + 1] - sink[i, j + 1] * own)
        u, new = new, u
    return u


def with_inputs(problem, ambient, powers):
    regions = [
        replace(each, quantities={"power": Constant("power", powers[each.name])})
        if each.name in powers
        else each
        for each in problem.regions
    ]
    equation = {**problem.equation, "ambient": Constant("ambient", ambient)}
    return System(replace(problem, equation=equation, regions=tuple(regions)), explicit=True)


def hour(core, end, stepper):
    """Every 1 to 60 s, each power jumps to between 0 and twice its own, and the ambient too."""
    random, model, problem = np.random.default_rng(1), hopcell.LiveModel(core), read_problem(BOARD)
    system = System(problem, explicit=True)
    network, rate = system.network(0.0), core.step / system.capacity(0.0)
    material = [np.pad((each * rate)[0], 1) for each in (*network.links[1:], network.sink)]
    u = np.pad(system.complete(np.full(network.shape, 25 - system.offset), 0.0)[0], 1)
    worst, coldest, warmest, seconds, changes = 0, 25, 25, 0, 0
    while model.time < end:
        ambient = random.uniform(20, 30)
        powers = {"FPGA": random.uniform(0, 5), "regulator": random.uniform(0, 2.4)}
        passes = 1 + int(min(random.uniform(1, 60), end - model.time) / (core.stages * core.step))
        model.set("ambient", ambient)
        for name, power in powers.items():
            model.set(f"power_{name.lower()}", power)
        start = time.process_time()
        model.advance(passes)
        seconds += time.process_time() - start
        inflow = np.pad((with_inputs(problem, ambient, powers).inflow(0.0) * rate)[0], 1)
        u = stepper(u, passes * core.stages, *material, inflow)
        field = u[1:-1, 1:-1] + system.offset
        worst, changes = max(worst, abs(model.field - field).max()), changes + 1
        coldest, warmest = min(coldest, field.min()), max(warmest, field.max())
    return [
        ("steps, and changes of the inputs", f"{model.passes * core.stages:,}, {changes}"),
        ("range", f"{coldest:.1f} to {warmest:.1f}"),
        ("worst error in any cell", f"{worst:.1e}, or {worst / (warmest - coldest):.1e} of it"),
        ("the model's processor seconds", f"{seconds:.0f}"),
    ]


def simulate(core):
    model, count, wanted = hopcell.LiveModel(core), len(core.reading_names), []
    for _ in range(PASSES):
        model.advance()
        wanted += model.codes.values()
    send = writes(core.registers, {"control": STREAM, "advance": PASSES}).send
    with hopcell.open_device(core, "verilator") as device:
        got = device.exchange(send, {"s_axil_bresp": 2, "m_axis_tdata": len(wanted)})
    unlike = np.count_nonzero(got["m_axis_tdata"][:, 0].astype(np.int32) != wanted)
    return [
        ("readings unlike the model's", f"{unlike} of {len(wanted)}"),
        ("clocks in a pass", f"{np.diff(device.times['m_axis_t'][::count]).max():,}"),
    ]


def route(core):
    report = hopcell.synthesize(core)
    speed = report.fmax_mhz * 1e6 * report.rate["updates_per_clock"] / core.cells * core.step
    return [
        ("LUTs, FFs, DSPs, BRAMs", (report.luts, report.ffs, report.dsps, report.brams)),
        ("MHz", report.fmax_mhz),
        ("times real time", f"{speed:.1f}"),
    ]


if __name__ == "__main__":
    core = hopcell.choose("cnn", live=True, problem=BOARD)
    parts = {
        "hour": lambda core: hour(core, 3600, njit(step_in_float64)),
        "simulate": simulate,
        "route": route,
    }
    if "--tiny" in sys.argv:
        rows = hour(core, 1e-9, step_in_float64)
    else:
        rows = [row for name in sys.argv[1:] or parts for row in parts[name](core)]
    print_table("The live circuit board", (), rows)
