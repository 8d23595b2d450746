"""The golden backend beside pystencils, py-pde and pyamg, on one thread, warm.

Needs `pip install pystencils py-cpuinfo py-pde pyamg`. Hopcell is timed on all of `solve`: it
reads the problem, and solves a second grid for the error estimate. The explicit peers are timed
on their steps alone.
"""

import os
import time
from collections.abc import Callable
from typing import Any

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np  # noqa: E402
import pde  # noqa: E402
import pyamg  # noqa: E402
import pystencils  # noqa: E402
from scipy import sparse  # noqa: E402

from hopcell.tools.cnn.solve import solve  # noqa: E402
from hopcell.tools.console import print_table  # noqa: E402

EXPLICIT_CELLS, POISSON_CELLS, COEFFICIENT = 2048, 512, 0.2


def best_time(work: Callable[[], Any], repeats: int = 3) -> float:
    """The least processor time of several runs, the first of which warms up."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def square(cells: int, **tables: Any) -> dict[str, Any]:
    grid = {"size": [1, 1], "cells": [cells, cells]}
    return {"grid": grid, "boundary": {"all": {"value": 0}}} | tables


def hopcell_rate(steps: int, **equation: Any) -> float:
    step = COEFFICIENT / EXPLICIT_CELLS**2
    initial = "sin(pi * x) * sin(pi * y)"
    timing = {"end": steps * step, "step": step, "method": "explicit", "initial": initial}
    problem = square(EXPLICIT_CELLS, time=timing, equation=equation)
    return steps * EXPLICIT_CELLS**2 / best_time(lambda: solve(problem), 2)


def pystencils_rate(steps: int = 100) -> float:
    """In float32, with the best of plain and hand-vectorised code."""
    arrays = [np.random.default_rng(1).random((EXPLICIT_CELLS + 2,) * 2, np.float32) for _ in "ab"]
    old, new = pystencils.fields("old, new: float32[2D]", old=arrays[0], new=arrays[1])
    around = old[1, 0] + old[-1, 0] + old[0, 1] + old[0, -1]
    update = pystencils.Assignment(new[0, 0], old[0, 0] + COEFFICIENT * (around - 4 * old[0, 0]))

    def rate(vectorised: bool) -> float:
        config = pystencils.CreateKernelConfig(default_dtype="float32")
        if vectorised:
            config.target = pystencils.Target.CurrentCPU
            config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
        kernel = pystencils.create_kernel(update, config).compile()

        def run() -> None:
            for step in range(steps):
                kernel(old=arrays[step % 2], new=arrays[1 - step % 2])

        return steps * EXPLICIT_CELLS**2 / best_time(run)

    return max(rate(False), rate(True))


def py_pde_rate(steps: int = 20) -> float:
    grid = pde.CartesianGrid([(0, 1)] * 2, EXPLICIT_CELLS)
    field, step = pde.ScalarField.random_uniform(grid), COEFFICIENT / EXPLICIT_CELLS**2
    solver = pde.EulerSolver(pde.DiffusionPDE(bc={"value": 0}), backend="numba")
    stepper = solver.make_stepper(field, step)
    return steps * EXPLICIT_CELLS**2 / best_time(lambda: stepper(field, 0, steps * step))


def poisson_rows() -> list[tuple[Any, ...]]:
    """Each pyamg solver gets the loosest residual that still meets Hopcell's tolerance."""
    count, problem = POISSON_CELLS, square(POISSON_CELLS, equation={"source": 1})
    middle = np.r_[3.0, np.full(count - 2, 2.0), 3.0]
    line = sparse.diags([-np.ones(count - 1), middle, -np.ones(count - 1)], [-1, 0, 1])
    matrix, inflow = sparse.kronsum(line, line).tocsr(), np.full(count**2, count**-2.0)
    exact = pyamg.ruge_stuben_solver(matrix).solve(inflow, tol=1e-11, accel="cg")

    def error(field: Any) -> float:
        return float(np.abs(field.ravel() - exact).max() / exact.max())

    own = best_time(lambda: solve(problem), 4)
    rows: list[tuple[Any, ...]] = [("Hopcell", own, error(solve(problem).field), 1.0)]
    for make in (pyamg.ruge_stuben_solver, pyamg.smoothed_aggregation_solver):
        levels = make(matrix)
        limits = (10.0**-digits for digits in range(2, 11))
        limit = next(r for r in limits if error(levels.solve(inflow, tol=r, accel="cg")) <= 1e-6)
        seconds = best_time(lambda m=make, r=limit: m(matrix).solve(inflow, tol=r, accel="cg"))
        reached = error(levels.solve(inflow, tol=limit, accel="cg"))
        rows.append((f"pyamg, {make.__name__}", seconds, reached, seconds / own))
    return rows


def main() -> None:
    peers = {"pystencils": pystencils_rate(), "py-pde": py_pde_rate()}
    own = {f"Hopcell, {steps:,} steps": hopcell_rate(steps) for steps in (200, 1000, 4000)}
    own["Hopcell, 1,000 steps with a source"] = hopcell_rate(1000, source=1)
    own["Hopcell, 200 steps, variable weights"] = hopcell_rate(200, conductivity="1 - x / 2")
    print_table(
        f"Explicit steps on {EXPLICIT_CELLS}²",
        ("", "G updates/s", *(f"× {name}" for name in peers)),
        [
            (name, rate / 1e9, *(rate / p for p in peers.values()))
            for name, rate in (own | peers).items()
        ],
    )
    print_table(
        f"Poisson on {POISSON_CELLS}²", ("", "Seconds", "Error", "× Hopcell"), poisson_rows()
    )


if __name__ == "__main__":
    main()
