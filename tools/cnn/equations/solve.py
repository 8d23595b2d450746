"""The part of `solve` for a problem file with `[fields]`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from hopcell.golden.cnn.cells.link import DeviceStepper
from hopcell.golden.cnn.cells.model import CellEngine
from hopcell.golden.cnn.equations.definition import Equations
from hopcell.golden.cnn.equations.solution import FieldsSolution, Search, solve_equations
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.errors import check_range
from hopcell.tools.board.backends import open_backend
from hopcell.tools.cnn.outputs import (
    ANIMATION,
    check_history,
    check_output,
    save_fields,
    save_traces,
)
from hopcell.tools.cnn.pictures import View
from hopcell.tools.plots import plot

# Snapshots stay in memory, as those of two trial runs do.
MAX_SNAPSHOTS, MAX_SNAPSHOT_VALUES = 10_000, 1 << 27


def solve_fields(
    equations: Equations,
    array: CellParameters | Search,
    files: tuple[Sequence[Path], Sequence[Path], Path | None],
    *,
    backend: str,
    tolerance: float | None,
    snapshots: tuple[int, int],
    estimate: bool,
    progress: Callable[[float], None],
    device: Callable[[CellParameters], AbstractContextManager[CellEngine]] | None = None,
) -> FieldsSolution:
    """`files` are for the fields, the history and the errors. `snapshots` counts those that the
    user asked for, and those that the files need. A `device` runs the array in the backend's place.
    `tools.cnn.solve.solve` describes the rest."""
    (outs, histories, convergence), (asked, needed) = files, snapshots
    most = min(MAX_SNAPSHOTS, MAX_SNAPSHOT_VALUES // len(equations.fields) // prod(equations.cells))
    check_range("snapshots", asked, 0, most)
    for path in outs:
        check_output(path)
    for path in histories:
        check_history(path)
    solution = solve_equations(
        equations,
        array,
        device=device or (None if backend == "golden" else partial(open_cells, backend=backend)),
        tolerance=tolerance,
        snapshots=min(needed, most),
        estimate=estimate,
        progress=progress,
    )
    for path in outs:
        save_solution(solution, path, series=asked > 0)
    for path in histories:
        save_history(solution, path)
    if convergence:
        plot_rounding(solution, convergence)
    return replace(solution, backend=backend)


@contextmanager
def open_cells(parameters: CellParameters, backend: str) -> Iterator[CellEngine]:
    if backend == "golden":
        yield CellEngine(parameters)
        return
    with open_backend(parameters, backend) as device:
        yield CellEngine(parameters, partial(DeviceStepper, parameters, device))


def save_solution(solution: FieldsSolution, path: Path, series: bool = False) -> Sequence[Path]:
    """Write the last fields as data or a picture, or the snapshots as an animation."""
    equations, first = solution.equations, next(iter(solution.readings.values()))
    lines = [np.linspace(0, s, n + 1) for s, n in zip(equations.size, equations.cells, strict=True)]
    readings = {
        name: {probe: each[name] for probe, each in solution.probes.items()}
        for name in solution.fields
    }
    snapshots = solution.snapshots if series or path.suffix.lower() == ANIMATION else []
    return save_fields(
        path,
        View(lines, first.peak_at, equations.probes),
        solution.fields,
        (f"t = {equations.end:.4g}", readings),
        ([snapshot.time for snapshot in snapshots], lambda number: snapshots[number].fields),
    )


def save_history(solution: FieldsSolution, path: Path) -> None:
    """Write each field's peak and probes at each snapshot, as a table or a plot."""
    snapshots = solution.snapshots
    traces = {"time": np.array([snapshot.time for snapshot in snapshots])}
    for name in solution.fields:
        traces[f"peak {name}"] = np.array([each.fields[name].max() for each in snapshots])
        for probe in solution.probes:
            traces[f"{probe} {name}"] = np.array([each.probes[probe][name] for each in snapshots])
    save_traces(traces, path)


def plot_rounding(solution: FieldsSolution, path: Path) -> None:
    """The distance from float64 against the array's work."""
    with plot(path) as (panel,):
        updates, errors = np.array(solution.history).T
        panel.semilogy(updates, np.maximum(errors, 1e-18), marker="o", label="against float64")
        panel.axhline(solution.tolerance, color="grey", linestyle="--", label="tolerance")
        panel.set(xlabel="cell updates on the array", ylabel="error / range")
        panel.set_title(f"Rounding, {solution.method}")
        panel.legend()
