"""What `--memory --fill` builds for each problem, and the limits that its tiles leave.

    python benchmarks/cnn_memory.py [--simulate] [--tiny] [CASE ...]

Each case takes under half a minute. `--simulate` runs two passes of the whole grid in Verilator,
beside a plain memory of the planned rate, and compares their bits with the model's. That takes
about two minutes more. `cnn_board.py` has the rates with a real controller.
"""

import argparse
from functools import partial
from math import prod
from typing import Any

import numpy as np
from stencil_cases import problems

import hopcell
from hopcell.golden.cnn.cells.model import Domain
from hopcell.golden.spec.cnn.memory import MemoryParameters
from hopcell.tools.cnn.memory.simulated import Timing, open_simulated
from hopcell.tools.cnn.memory.sizing import Sizing, block_rams_of, updates_per_second
from hopcell.tools.cnn.memory.solve import MemorySolver
from hopcell.tools.cnn.solve import read_any_problem
from hopcell.tools.console import print_table

# Each case's steps.
CASES = {"diffusion": 4000, "heated": 4000, "materials": 4000}
CASES |= dict.fromkeys(("materials-3d", "waves", "gray-scott"), 2000)
SIMULATED = ("diffusion", "materials")
PASSES, READ_LATENCY = 2, 40


def case(name: str, steps: int, tiny: bool) -> tuple[dict[str, Any], float]:
    """`heated` is the one material of `diffusion`, with a source and a warm side."""
    sizes = ((16, 4), (4, 4, 4)) if tiny else ((1024, 1024), (128, 128, 8))
    known = problems(*sizes, steps)
    if name != "heated":
        return known[name]
    problem, tolerance = known["diffusion"]
    sides = {"left": {"value": 1}, "all": {"value": 0}}
    return problem | {"equation": {"source": 1e-4}, "boundary": sides}, tolerance


def simulated_rate(name: str, core: MemoryParameters, sizing: Sizing) -> float:
    """Updates a second, if the one clock of the simulation runs at the array's rate."""
    problem, tolerance = case(name, PASSES * core.array.stages, tiny=False)
    timing = Timing(sizing.memory_rate / sizing.array_mhz / core.word_bytes, READ_LATENCY)
    solutions = []
    for connect in None, partial(open_simulated, simulator="verilator", timing=timing):
        solver = MemorySolver(core, Sizing(), connect)
        system = solver.system_of(read_any_problem(problem))
        solutions.append(solver.solve(system, tolerance, estimate=False))
    model, verilog = solutions
    assert np.array_equal(model.field, verilog.field)
    return verilog.updates / verilog.memory.clocks * sizing.array_mhz * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--simulate", action="store_true", help=f"for {' and '.join(SIMULATED)}")
    parser.add_argument("--tiny", action="store_true")
    options, sizing = parser.parse_args(), Sizing(fill=True)
    for name in options.cases or (["diffusion"] if options.tiny else CASES):
        steps = 10 if options.tiny else CASES[name]
        problem, tolerance = case(name, steps, options.tiny)
        solution = hopcell.solve(
            problem, memory=True, fill=True, tolerance=tolerance, estimate=False
        )
        core, usage, report = solution.core, solution.memory, solution.report()
        array, cells = core.array, problem["grid"]["cells"]
        is_periodic = problem["boundary"]["all"] == "periodic"
        shape = (1, *cells)[-3:]
        domain = Domain(shape, tuple(is_periodic and length > 1 for length in shape))
        moved = (usage.bytes_read + usage.bytes_written) / usage.jobs
        memory_limit = steps * prod(cells) / moved * sizing.memory_rate * 1e6
        array_limit = updates_per_second(sizing, core, domain, has_constants=True)[1]
        rows = {
            "Lanes × stages": f"{array.lanes} × {array.stages}",
            "A tile's most cells": f"{array.rows} × " * bool(core.reach[0]) + f"{array.columns:,}",
            "Block RAMs": block_rams_of(core),
            "Bits of a state, and of its constants": ", ".join(
                f"{core.stored_bits(fields) / array.lanes:g}"
                for fields in (core.state_fields, core.constant_fields)
            ),
            "Jobs, passes": f"{usage.jobs}, {usage.passes}",
            "Bytes moved for a cell in a pass": moved * usage.jobs / usage.passes / prod(cells),
            "Error over range": f"{report['solver_error'] / report['range']:.1e}",
            f"G updates/s that {sizing.memory_rate:g} MB/s allow": memory_limit / 1e9,
            f"G updates/s that {sizing.array_mhz:g} MHz allow": array_limit / 1e9,
        }
        if options.simulate and name in SIMULATED:
            rows["G updates/s in two passes, simulated"] = simulated_rate(name, core, sizing) / 1e9
        print_table(f"{name}, {steps:,} steps", ("", ""), list(rows.items()))


if __name__ == "__main__":
    main()
