"""A problem from start to end: the run, its readings and the error of its grid."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from hopcell.golden.cnn.model import Engine
from hopcell.golden.cnn.pde.array.builds import model_for
from hopcell.golden.cnn.pde.array.sweepers import MeteredEngine
from hopcell.golden.cnn.pde.balance import Energy
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.discretisation.readings import Gauges, Readings, RegionReading
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.grid_error import error_factor, second_system, unseen_error
from hopcell.golden.cnn.pde.problem.definition import Problem
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.snapshots import Snapshot
from hopcell.golden.cnn.pde.steady import solve_steady
from hopcell.golden.cnn.pde.trajectory import Highest, Request, Trajectory, WholeJob
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.threads import one_blas_thread

if TYPE_CHECKING:
    from hopcell.golden.cnn.cells.model import CellEngine

STEADY_TOLERANCE, TRANSIENT_TOLERANCE = 1e-6, 1e-4
REPORTED = (
    *("probes", "peak", "peak_at", "flows", "error_estimate", "solver_error", "range", "tolerance"),
    *("method", "steps", "cells", "updates", "passes", "saturations", "host_updates"),
    *("host_share", "array_seconds", "host_seconds", "backend"),
)


@dataclass(frozen=True)
class Solution:
    """The result at the end. `field` is indexed `[x, y, z]`, and is NaN in a void.

    It has the values at the centres of the cells between `lines`. `cells` counts those that the
    problem was solved on. Errors are in the field's units: `solver_error` is the estimated distance
    from the exact solution on that grid, and `error_estimate` that of the grid from the true
    solution. `flows` are positive into the domain. `history` pairs counts of updates with errors.
    `traces` has a column for `time`, `peak`, and each `probe NAME`, `mean NAME` and `peak NAME`.
    """

    problem: Problem
    parameters: ArrayParameters | CellParameters
    field: Field
    lines: tuple[Field, ...]
    cells: tuple[int, ...]
    probes: dict[str, float]
    regions: dict[str, RegionReading]
    peak: float
    peak_at: tuple[float, ...]
    highest: Highest
    flows: dict[str, float]
    energy: Energy
    range: float
    tolerance: float
    solver_error: float
    error_estimate: float | None
    method: str
    steps: int
    updates: int
    host_updates: int
    passes: int
    saturations: int
    array_seconds: float
    host_seconds: float
    history: list[tuple[int, float]]
    snapshots: list[Snapshot]
    traces: dict[str, Field]
    backend: str = "golden"

    @property
    def host_share(self) -> float:
        """The share of the time that was not spent in the array."""
        return self.host_seconds / (self.host_seconds + self.array_seconds)

    def report(self) -> dict[str, Any]:
        report = {name: getattr(self, name) for name in REPORTED}
        report["regions"] = {name: asdict(reading) for name, reading in self.regions.items()}
        report |= {"highest": asdict(self.highest), "energy": asdict(self.energy)}
        snapshots = [{"time": item.time, "probes": item.probes} for item in self.snapshots]
        return report | ({"snapshots": snapshots} if snapshots else {})

    def rows(self) -> list[tuple[str, str]]:
        """The result in words, as pairs of a label and its text."""
        # Enough digits to show a small change on a large offset.
        digits = min(6 + len(str(int(abs(self.peak) / (self.range or 1)))), 16)

        def at(value: float, place: tuple[float, ...]) -> str:
            return f"{value:.{digits}g} at ({', '.join(f'{each:.6g}' for each in place)})"

        rows = [(f"Probe {name}", f"{value:.{digits}g}") for name, value in self.probes.items()]
        for name, own in self.regions.items():
            rows.append(
                (f"Region {name}", f"mean {own.mean:.{digits}g}, peak {own.peak:.{digits}g}")
            )
        rows.append(("Peak", at(self.peak, self.peak_at)))
        energy, highest = self.energy, self.highest
        heat = f"{energy.generated:.6g} generated, {energy.entered:.6g} entered"
        if self.problem.time:
            rows.append(("Highest", f"{at(highest.value, highest.at)}, t = {highest.time:.6g}"))
            heat += f", {energy.stored:.6g} stored"
        rows += [(f"Flow in, {name}", f"{flow:.6g}") for name, flow in self.flows.items()]
        rows.append(("Heat", f"{heat}; imbalance {energy.imbalance:.0e}"))
        errors = {"Solver's error": self.solver_error, "Grid's error": self.error_estimate}
        for name, error in errors.items():
            share = f" ({error / self.range:.1e} of the range)" if error and self.range else ""
            rows.append((name, "not estimated" if error is None else f"about {error:.2g}{share}"))
        unit = "readings" if self.method == "krylov" else "steps"
        work = f"{self.updates:,} updates in {self.passes:,} passes"
        return [
            *rows,
            ("Grid", " × ".join(map(str, self.cells)) + " cells"),
            ("Method", self.method + (f", {self.steps:,} {unit}" if self.steps else "")),
            ("Array", f"{self.array_seconds:.2g} s, {work}"),
            ("Host", f"{self.host_seconds:.2g} s, {self.host_share:.0%} of the time"),
        ]


@one_blas_thread()
def solve_system(
    system: System,
    engine: Engine,
    *,
    cells: "CellEngine | None" = None,
    whole_job: WholeJob | None = None,
    tolerance: float | None = None,
    solver: str = "multigrid",
    snapshots: int = 0,
    traces: bool = False,
    estimate: bool = True,
    progress: Callable[[float], None] = lambda share: None,
) -> Solution:
    """Solve on `engine`, or on generated `cells`. `tools.cnn.solve.solve` describes the rest."""
    started, problem, array = perf_counter(), system.problem, MeteredEngine(engine, cells)
    tolerance = tolerance or (TRANSIENT_TOLERANCE if problem.time else STEADY_TOLERANCE)
    lines = _written_lines(system)
    places = [(each[:-1] + each[1:]) / 2 for each in lines]
    request = Request(Gauges(system), array, tolerance, solver, places, snapshots, traces, progress)
    run, energy = _run(replace(request, whole_job=whole_job))
    readings = Readings(request.gauges, run.x, run.moment)
    highest, place = readings.peak()
    solution = Solution(
        problem=problem,
        parameters=(cells or engine).parameters,
        field=readings.sample(places),
        lines=lines,
        cells=system.grid.cells,
        probes=readings.probes(),
        regions=readings.regions(),
        peak=highest,
        peak_at=place,
        highest=run.highest,
        flows=(run.flows or readings.flows()).totals,
        energy=energy,
        range=float(run.span),
        tolerance=tolerance,
        solver_error=float(run.error),
        error_estimate=None,
        method=run.method,
        steps=run.steps,
        updates=array.updates,
        host_updates=array.host_updates,
        passes=array.passes,
        saturations=array.saturations,
        array_seconds=array.seconds,
        host_seconds=perf_counter() - started - array.seconds,
        history=run.history,
        snapshots=run.snapshots,
        traces={name: np.array(column) for name, column in run.traces.items()},
    )
    return replace(solution, error_estimate=_grid_error(solution, run)) if estimate else solution


def _written_lines(system: System) -> tuple[Field, ...]:
    problem = system.problem
    if problem.cells is None:
        return tuple(system.grid.lines.values())
    pairs = zip(problem.size, problem.cells, strict=True)
    return tuple(np.linspace(0, size, count + 1) for size, count in pairs)


def _run(request: Request) -> tuple[Trajectory, Energy]:
    time = request.system.problem.time
    if time:
        from hopcell.golden.cnn.pde.stepping.transient import solve_transient

        run, energy = solve_transient(request, time)
    else:
        run, energy = solve_steady(request)
    if not np.isfinite(run.span):
        raise WorkError("the solution is too large for float64")
    return run, energy


def _grid_error(solution: Solution, run: Trajectory) -> float | None:
    """From a second solution on another grid, or None if there is none."""
    system = run.request.system
    try:
        other, finer = second_system(system, run.method == "explicit")
        array, tolerance = (
            model_for(other, solution.tolerance),
            max(solution.tolerance, 1e-9),
        )
        second, _ = _run(Request(Gauges(other), array, tolerance, "multigrid", [], span=run.span))
    except (InputError, WorkError):
        return None
    own, theirs = (Readings(r.request.gauges, r.x, r.moment) for r in (run, second))
    centres = list((system if finer else other).grid.centres.values())
    on_sides = [
        [*centres[:axis], np.array([0, size]), *centres[axis + 1 :]]
        for axis, size in enumerate(system.problem.size)
    ]
    gaps = [peak(np.nan_to_num(own.sample(p) - theirs.sample(p))) for p in (centres, *on_sides)]
    # Values on a side are extrapolated, which widens their gap by about as much again.
    gaps[1:] = [gap / 2 for gap in gaps[1:]]
    gaps += [abs(solution.probes[name] - value) for name, value in theirs.probes().items()]
    for name, reading in theirs.regions().items():
        mine = solution.regions.get(name, reading)
        gaps += [abs(mine.mean - reading.mean), abs(mine.peak - reading.peak)]
    if solution.field.shape != system.grid.cells:
        gaps.append(peak(np.nan_to_num(solution.field - theirs.sample(run.request.places))))
    if system.problem.regions:
        gaps.append(abs(solution.peak - theirs.peak()[0]))
    passing = [each for each in (run, second) if 0 < each.highest.time < run.moment]
    if system.problem.regions or (passing and run.method != "explicit"):
        gaps.append(abs(run.highest.value - second.highest.value))
    gap = max(gaps)
    factor = error_factor(system, run.moment, finer, resolved=gap < 0.03 * solution.range)
    compared = min(gap * factor, max(2 * gap, solution.range))
    return max(compared, unseen_error(system, run.moment, solution.range))
