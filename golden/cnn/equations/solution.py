"""Equations from start to end: the steps, the cell, the run, and the errors of each."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from hopcell.golden.cnn.cells.model import CellEngine
from hopcell.golden.cnn.equations.bands import runs_for
from hopcell.golden.cnn.equations.definition import Equations
from hopcell.golden.cnn.equations.fitting import (
    ADVICE,
    PRECISIONS,
    Run,
    Sizer,
    count_passes,
    fit_cell,
    run_given,
    with_bands,
)
from hopcell.golden.cnn.equations.formats import Precision
from hopcell.golden.cnn.equations.grid_error import estimate_grid_errors
from hopcell.golden.cnn.equations.planning import Plan, plan_steps
from hopcell.golden.cnn.equations.readings import Probes, read_probes
from hopcell.golden.cnn.equations.trial import Progress
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.errors import WorkError

TOLERANCE = 1e-4


@dataclass(frozen=True)
class FieldSnapshot:
    time: float
    fields: dict[str, Field]
    probes: Probes


@dataclass(frozen=True)
class FieldReading:
    """One field at the end, and its `range` over space and time. Errors are in its units."""

    mean: float
    peak: float
    peak_at: tuple[float, ...]
    range: float
    solver_error: float
    error_estimate: float | None


@dataclass(frozen=True)
class FieldsSolution:
    """The result at the end. Each of `fields` is cell-centred and indexed `[x, y, z]`.

    `rounding_error` is the measured distance from the same steps in float64, and `step_error` the
    estimated error of those steps, or None if the user fixed them. Both are shares of the range.
    `history` pairs counts of updates with the rounding error by then. Values too faint for the
    cell's format were stepped in so many `bands`.
    """

    equations: Equations
    parameters: CellParameters
    fields: dict[str, Field]
    probes: Probes
    readings: dict[str, FieldReading]
    tolerance: float
    rounding_error: float
    step_error: float | None
    method: str
    steps: int
    updates: int
    passes: int
    saturations: int
    bands: int
    history: list[tuple[int, float]]
    snapshots: list[FieldSnapshot]
    backend: str = "golden"

    def report(self) -> dict[str, Any]:
        """`range` and the two errors are the largest of any field."""
        plain = "probes", "tolerance", "rounding_error", "step_error", "method", "steps", "updates"
        report = {
            name: getattr(self, name)
            for name in (*plain, "passes", "saturations", "bands", "backend")
        }
        report["fields"] = {name: asdict(reading) for name, reading in self.readings.items()}
        for key in ("range", "solver_error", "error_estimate"):
            each = [reading[key] for reading in report["fields"].values()]
            report[key] = None if None in each else max(each)
        snapshots = [{"time": item.time, "probes": item.probes} for item in self.snapshots]
        return report | ({"snapshots": snapshots} if snapshots else {})

    def rows(self) -> list[tuple[str, str]]:
        """The result in words, as pairs of a label and its text."""
        rows = [
            (f"Probe {probe}", ", ".join(f"{name} = {value:.7g}" for name, value in each.items()))
            for probe, each in self.probes.items()
        ]
        for name, own in self.readings.items():
            place = ", ".join(f"{each:.6g}" for each in own.peak_at)
            rows.append((f"Field {name}", f"mean {own.mean:.7g}, peak {own.peak:.7g} at ({place})"))
        estimates = [(own.error_estimate, own.range) for own in self.readings.values()]
        grid = max(
            (e / span if span else 0 for e, span in estimates if e is not None), default=None
        )
        cell, stepped = self.parameters.cell, self.step_error
        faint = f", faint values in {self.bands} bands" if self.bands else ""
        return [
            *rows,
            ("Rounding error", f"{self.rounding_error:.1e} of the range, against float64"),
            ("Steps' error", "as the file's step gives" if stepped is None else _about(stepped)),
            ("Grid's error", "not estimated" if grid is None else _about(grid)),
            ("Method", f"{self.method}, {self.steps:,} steps{faint}"),
            ("Cell", f"{len(cell.nodes)} nodes, fields of {cell.layers[0].width} bits"),
            ("Array", f"{self.updates:,} updates in {self.passes:,} passes"),
        ]


def _about(share: float) -> str:
    return f"about {share:.1e} of the range"


@dataclass(frozen=True)
class Search:
    """How an array is found: a cell's `size`, and the `precisions` to try in turn.

    The cell's rounding may use a `share` of what the steps leave of the tolerance.
    """

    size: Sizer
    precisions: Sequence[Precision] = PRECISIONS
    share: float = 1.0


def solve_equations(
    equations: Equations,
    array: CellParameters | Search,
    *,
    device: Callable[[CellParameters], AbstractContextManager[CellEngine]] | None = None,
    tolerance: float | None = None,
    snapshots: int = 0,
    estimate: bool = True,
    progress: Progress = lambda share: None,
) -> FieldsSolution:
    """Solve on the model, and then on a `device` if there is one.

    `tools.cnn.solve.solve` describes the other arguments.
    """
    tolerance = tolerance or TOLERANCE
    cell = array.cell if isinstance(array, CellParameters) else None
    plan = plan_steps(equations, tolerance, max(snapshots, 1), _part(progress, 0, 0.6), cell)
    trial, allowed = plan.trial, tolerance - (plan.step_error or 0)
    later = _part(progress, 0.6, 1)
    if isinstance(array, Search):
        run = fit_cell(trial, array.share * allowed, array.size, array.precisions, later)
    else:
        run = with_bands(trial, run_given(trial, CellEngine(array), later), allowed, later)
        _check(run, allowed)
    if device:
        with device(run.parameters) as engine:
            _check(again := run_given(trial, engine, progress, run.bands), allowed)
        run = replace(again, overflows=run.overflows)
    return _solution(plan, run, tolerance, snapshots > 0, estimate)


def _part(progress: Progress, start: float, stop: float) -> Progress:
    return lambda share: progress(start + share * (stop - start))


def _check(run: Run, allowed: float) -> None:
    if run.errors.max() > allowed:
        raise WorkError(
            f"this core is {run.errors.max():.1e} of the range from float64, where {allowed:.1e} "
            f"is left of the tolerance; {ADVICE}"
        )


def _solution(plan: Plan, run: Run, tolerance: float, kept: bool, estimate: bool) -> FieldsSolution:
    trial, stepping = plan.trial, plan.trial.stepping
    equations, cells = stepping.equations, stepping.equations.cells
    snapshots = [
        FieldSnapshot(
            time := equations.end * mark / stepping.steps,
            dict(zip(equations.fields, fields.reshape(-1, *cells), strict=True)),
            read_probes(equations, fields, time),
        )
        for mark, fields in list(zip(trial.marks, run.fields, strict=True))[0 if kept else -1 :]
    ]
    last, rounding = snapshots[-1], float(run.errors.max())
    grid_errors = estimate_grid_errors(trial) if estimate else None
    readings = {}
    for number, (name, values) in enumerate(last.fields.items()):
        top, span = np.unravel_index(values.argmax(), cells), float(trial.spans[number])
        readings[name] = FieldReading(
            float(values.mean()),
            float(values[top]),
            tuple(((np.array(top) + 0.5) * equations.size / cells).tolist()),
            span,
            (rounding + (plan.step_error or 0)) * span,
            grid_errors[number] if grid_errors else None,
        )
    steps = trial.marks + stepping.cuts.searchsorted(np.multiply(trial.marks, stepping.step))
    updates = (steps * stepping.scheme.stages * runs_for(run.bands) * values.size).tolist()
    return FieldsSolution(
        equations,
        run.parameters,
        last.fields,
        last.probes,
        readings,
        tolerance,
        rounding,
        plan.step_error,
        stepping.method,
        int(steps[-1]),
        updates[-1],
        count_passes(trial, run.parameters, run.bands),
        run.overflows,
        run.bands,
        list(zip(updates, run.errors.tolist(), strict=True)),
        snapshots if kept else [],
    )
