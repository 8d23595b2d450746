"""The live core of circuit_board.toml, or of another problem: its errors, passes and route.

python benchmarks/cnn_live.py [--tiny] [PROBLEM.toml] [hour] [others] [trace] [simulate] [route]

`hour` runs the board's model beside float64 while powers and the ambient change at random.
`others` times `solve` on that hour, and finds how small a reduced model of the board can be.
`trace` plays a problem's own powers to the model and to `solve`. `simulate` compares passes in
Verilator with the model's, and counts their clocks. `--tiny` makes one pass of the hour.
"""

import sys
import tempfile
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
from numba import njit
from scipy import linalg, sparse

import hopcell
from hopcell.golden.cnn.live.plant import Plant
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.quantities import Constant
from hopcell.golden.registers import writes
from hopcell.golden.spec.cnn.live import STREAM
from hopcell.tools.cnn.problem_file import read_problem
from hopcell.tools.console import print_table

BOARD = Path(__file__).parents[1] / "examples/problems/circuit_board.toml"
PASSES = 4
# How far the ambient and the two powers swing in the hour.
LOWEST, HIGHEST = np.array([20, 0, 0]), np.array([30, 5, 2.4])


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


def jumps():
    """The ambient and the two powers, and the 1 to 60 seconds for which they hold."""
    random = np.random.default_rng(1)
    while True:
        yield *random.uniform(LOWEST, HIGHEST), random.uniform(1, 60)


def hour(core, end, stepper):
    inputs, model, problem = jumps(), hopcell.LiveModel(core), read_problem(BOARD)
    system = System(problem, explicit=True)
    network, rate = system.network(0.0), core.step / system.capacity(0.0)
    material = [np.pad((each * rate)[0], 1) for each in (*network.links[1:], network.sink)]
    u = np.pad(system.complete(np.full(network.shape, 25 - system.offset), 0.0)[0], 1)
    worst, coldest, warmest, seconds, changes = 0, 25, 25, 0, 0
    while model.time < end:
        ambient, fpga, regulator, lasts = next(inputs)
        powers = {"FPGA": fpga, "regulator": regulator}
        passes = 1 + int(min(lasts, end - model.time) / (core.stages * core.step))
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


def solve_the_hour():
    rows, start, document = ["time,ambient,FPGA,regulator"], 0, tomllib.loads(BOARD.read_text())
    for *values, lasts in jumps():
        rows.append(",".join(map(str, [start, *values])))
        if (start := start + lasts) > 3600:
            break
    with tempfile.TemporaryDirectory() as folder:
        (series := Path(folder, "hour.csv")).write_text("\n".join(rows))
        document["time"] = {"end": 3600, "initial": 25}
        document["equation"]["ambient"] = {"series": str(series), "column": "ambient"}
        for region in document["region"]:
            if "power" in region:
                region["power"] = {"series": str(series), "column": region["name"]}
        start = time.process_time()
        hopcell.solve(document, traces=True, estimate=False)
    return [("solve's processor seconds", f"{time.process_time() - start:.1f}")]


def reduced_model():
    """The fewest modes that keep every cell within 1e-3, after all inputs' greatest jumps.

    They come from a proper orthogonal decomposition of the responses to those jumps, which a
    rational Krylov projection with many more states gives.
    """
    plant = Plant(read_problem(BOARD))
    free, network = plant.free.ravel(), plant.network
    steps = {1: plant.free.shape[2], 2: 1}
    links = sum(sparse.diags(network.links[a].ravel()[:-n], n) for a, n in steps.items())
    conductance = (sparse.diags(network.diagonal.ravel()) - links - links.T).tocsr()[free][:, free]
    capacity = sparse.diags(plant.capacity.ravel()[free])
    gains = np.column_stack([each.gain.ravel()[free] for each in plant.drives]) * (HIGHEST - LOWEST)

    def rises(basis):
        """Indexed by time, cell and input."""
        decays, modes = linalg.eigh(basis.T @ conductance @ basis, basis.T @ capacity @ basis)
        shapes, times = basis @ modes, np.geomspace(1e-3, 1e3, 40)[:, np.newaxis, np.newaxis]
        return shapes @ (-np.expm1(-decays[:, None] * times) / decays[:, None] * (shapes.T @ gains))

    rates = [0, *np.geomspace(1e-2, 1e3, 11)]
    solved = [sparse.linalg.spsolve((conductance + s * capacity).tocsc(), gains) for s in rates]
    krylov = np.linalg.qr(np.hstack(solved))[0]
    exact = rises(krylov)
    patterns = krylov @ np.linalg.svd(np.hstack(krylov.T @ exact))[0]
    for states in range(3, patterns.shape[1]):
        error = abs(rises(patterns[:, :states]) - exact).sum(axis=2).max()
        if error < 1e-3 * exact[-1].sum(axis=1).max():
            return [("states of a reduced model", states)]
    return [("states of a reduced model", f"over {states}")]


def trace(core, path):
    """The peaks of the body and of each region with a power, each time that the powers change."""
    problem, model = read_problem(path), hopcell.LiveModel(core)
    powers = [each for each in problem.regions if "power" in each.quantities]
    inputs = dict(zip(core.input_names[-len(powers) :], powers, strict=True))
    peaks = dict(zip(core.peaks, core.reading_names, strict=False))
    columns = {"peak": "peak"} | {f"peak {each.name}": peaks[each.name] for each in powers}
    times, readings = [], []
    while model.time < problem.time.end:
        for name, region in inputs.items():
            model.set(name, region.quantities["power"].at({}, model.time).item())
        model.advance()
        times.append(model.time)
        now = model.readings
        readings.append([now[name] for name in columns.values()])
    solved = hopcell.solve(problem, traces=True, estimate=False)
    changes = powers[0].quantities["power"].times[1:]
    wanted = np.array(
        [np.interp(changes, solved.traces["time"], solved.traces[c]) for c in columns]
    )
    got = np.array([np.interp(changes, times, each) for each in np.transpose(readings)])
    errors = (got - wanted) / (wanted.max() - solved.traces["peak"][0])
    return [
        ("the body's peak beside solve's", f"{errors[0].min():+.1%} to {errors[0].max():+.1%}"),
        ("the regions' peaks", f"{errors[1:].min():+.1%} to {errors[1:].max():+.1%}"),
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
    path = next((Path(each) for each in sys.argv if each.endswith(".toml")), BOARD)
    core = hopcell.choose("cnn", live=True, problem=path)
    parts = {
        "hour": lambda core: hour(core, 3600, njit(step_in_float64)),
        "others": lambda core: solve_the_hour() + reduced_model(),
        "trace": lambda core: trace(core, path),
        "simulate": simulate,
        "route": route,
    }
    if "--tiny" in sys.argv:
        rows = hour(core, 1e-9, step_in_float64)
    else:
        usual = ["hour", "others"] if path == BOARD else ["trace"]
        names = [each for each in sys.argv if each in parts] or [*usual, "simulate", "route"]
        rows = [row for name in names for row in parts[name](core)]
    print_table(f"The live model of {path.name}", (), rows)
