"""Solving a problem on the model or on the generated Verilog."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hopcell.golden.cnn.link import DeviceEngine
from hopcell.golden.cnn.model import ArrayModel, Engine
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.grid_error import refined
from hopcell.golden.cnn.pde.problem.definition import Problem
from hopcell.golden.cnn.pde.solution import TRANSIENT_TOLERANCE, Solution, solve_system
from hopcell.golden.spec.cnn.array import SOLVERS, ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.cnn.memory import MemoryParameters
from hopcell.golden.spec.errors import InputError, WorkError, check_known, check_range
from hopcell.tools.board.backends import check_backend, open_backend
from hopcell.tools.cnn.arrays import Choice, check_tolerance
from hopcell.tools.cnn.outputs import ANIMATION, check_history, check_output, save, save_history
from hopcell.tools.cnn.pictures import plot_convergence
from hopcell.tools.cnn.problem_file import parse_problem
from hopcell.tools.documents import read_document
from hopcell.tools.files import job
from hopcell.tools.plots import check_plot_path

if TYPE_CHECKING:
    from hopcell.golden.cnn.cells.model import CellEngine
    from hopcell.golden.cnn.equations.definition import Equations
    from hopcell.tools.cnn.memory.solve import MemorySolver

MAX_SNAPSHOTS, MAX_SNAPSHOT_CELLS = 10_000, 1 << 28
ANIMATION_FRAMES = 30
# The history of `[fields]` has a row for each snapshot, and so many if none are asked for.
HISTORY_ROWS = 100
# These have no other core than a memory core.
MEMORY_BACKENDS = ("etherbone", "litex")


@job()
def solve(
    problem: Problem | Path | str | Mapping[str, Any],
    *,
    out: Path | str | Sequence[Path | str] = (),
    history_out: Path | str | Sequence[Path | str] = (),
    convergence: Path | str | None = None,
    backend: str = "golden",
    parameters: ArrayParameters | CellParameters | MemoryParameters | None = None,
    preset: str | None = None,
    config: Path | str | None = None,
    lanes: int | None = None,
    stages: int | None = None,
    fill: bool = False,
    memory: bool = False,
    tolerance: float | None = None,
    solver: str = "multigrid",
    snapshots: int = 0,
    traces: bool = False,
    estimate: bool = True,
    progress: Callable[[float], None] = lambda share: None,
) -> Any:
    """Solve a problem file, or a dictionary laid out like one, on the iteration array.

    `out` names files for the field, `history_out` for the probes and regions over time, and
    `convergence` a plot of the error. Every `backend` gives the same bits. The array is
    `parameters`, or a `preset` or `config`, or else one that suits the problem; `lanes` and
    `stages` resize it, and `fill` takes as many as fit an ECP5-85F.
    `tolerance` is relative to the field's range, and defaults to 1e-6, or 1e-4
    in time. `solver` is how steady and implicit systems are solved. A transient keeps its initial
    field and `snapshots` later ones, and with `traces` the readings at every step. `estimate`
    solves on a second grid, on the model, for `error_estimate`. With `memory`, or the parameters
    of a memory core, that core runs the whole transient as one job.

    Returns a `Solution`, or for a problem with `[fields]` a `FieldsSolution`. That of a memory core
    also has the `core`, and in `memory` what its jobs took.
    """
    check_backend(backend)
    check_known("solver", solver, SOLVERS)
    check_tolerance(tolerance)
    outs, histories = _paths(out), _paths(history_out)
    kept = snapshots or ANIMATION_FRAMES * any(path.suffix.lower() == ANIMATION for path in outs)
    given, whole = parameters or _chosen(preset, config), None
    if memory or isinstance(given, MemoryParameters) or backend.startswith(MEMORY_BACKENDS):
        whole = _memory_solver(given, lanes, stages, fill, backend, progress)
        choice = whole.choice
    else:
        choice = Choice(given, lanes, stages, fill)
    if convergence:
        check_plot_path(Path(convergence))
    parsed = problem if isinstance(problem, Problem) else read_any_problem(problem)
    if not isinstance(parsed, Problem):
        from hopcell.tools.cnn.equations.solve import solve_fields

        fields = solve_fields(
            parsed,
            choice.for_equations(parsed),
            (outs, histories, Path(convergence) if convergence else None),
            backend=backend,
            tolerance=tolerance,
            snapshots=(snapshots, kept or HISTORY_ROWS * bool(traces or histories or convergence)),
            estimate=estimate,
            progress=progress,
            device=whole.cells if whole else None,
        )
        return whole.of_fields(fields) if whole else fields
    problem = parsed
    for path in outs:
        check_output(path, problem)
    for path in histories:
        check_history(path, problem)
    if snapshots and problem.time is None:
        raise InputError("snapshots need a problem with [time]")

    def solve_on(system: System) -> Solution:
        cells = prod(system.problem.cells or system.grid.cells)
        check_range("snapshots", kept, 0, min(MAX_SNAPSHOTS, MAX_SNAPSHOT_CELLS // cells))
        options: dict[str, Any] = {"snapshots": kept, "traces": traces or bool(histories)}
        options |= {"tolerance": tolerance, "estimate": estimate, "progress": progress}
        if whole:
            return whole.solve(system, **options)
        build = choice.for_heat(system, solver, tolerance or TRANSIENT_TOLERANCE)
        with _engines(build, backend) as (engine, generated):
            return solve_system(system, engine, cells=generated, solver=solver, **options)

    with within_float64():
        system = whole.system_of(problem) if whole else System(problem, explicit=choice.is_explicit)
        solution = solve_on(system)
        while finer := refined(system, solution.error_estimate, solution.range):
            system, solution = finer, solve_on(finer)
    solution = replace(solution, backend=backend)
    _write(solution, outs, histories, convergence, series=snapshots > 0)
    return solution


def _write(
    solution: Solution,
    outs: Sequence[Path],
    histories: Sequence[Path],
    convergence: Path | str | None,
    series: bool,
) -> None:
    for path in outs:
        save(solution, path, series=series)
    for path in histories:
        save_history(solution, path)
    if convergence:
        plot_convergence(solution, Path(convergence))


def read_any_problem(problem: Path | str | Mapping[str, Any]) -> "Problem | Equations":
    """A heat problem, or the user's own equations if there are `[fields]`."""
    source = None if isinstance(problem, Mapping) else Path(problem)
    document = problem if isinstance(problem, Mapping) else read_document(Path(problem))
    folder = source.parent if source else Path()
    if any(str(key).lower() == "fields" for key in document):
        from hopcell.tools.cnn.equations.reader import parse_equations

        return parse_equations(document, folder, source)
    return parse_problem(document, folder, source)


def _paths(given: Path | str | Sequence[Path | str]) -> list[Path]:
    return [Path(each) for each in ([given] if isinstance(given, Path | str) else given)]


def _chosen(
    preset: str | None, config: Path | str | None
) -> ArrayParameters | CellParameters | MemoryParameters | None:
    if preset is None and config is None:
        return None
    from hopcell.tools.flow.cores import choose

    parameters = choose("cnn", preset, config)
    if not isinstance(parameters, ArrayParameters | CellParameters | MemoryParameters):
        raise InputError(f"{config or preset} describes another core than the heat solver's array")
    return parameters


def _memory_solver(
    given: ArrayParameters | CellParameters | MemoryParameters | None,
    lanes: int | None,
    stages: int | None,
    fill: bool,
    backend: str,
    progress: Callable[[float], None],
) -> "MemorySolver":
    from hopcell.tools.cnn.memory.sizing import Sizing
    from hopcell.tools.cnn.memory.solve import MemorySolver, open_system

    connect = partial(open_system, backend=backend)
    return MemorySolver(given, Sizing(lanes, stages, fill=fill), connect, progress)


@contextmanager
def within_float64() -> Iterator[None]:
    """Stop where NumPy would warn and go on with infinities."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            yield
    except (FloatingPointError, OverflowError, ZeroDivisionError) as error:
        raise WorkError("the problem's numbers exceed float64's range; use other units") from error


@contextmanager
def _engines(
    parameters: ArrayParameters | CellParameters, backend: str
) -> Iterator[tuple[Engine, "CellEngine | None"]]:
    if isinstance(parameters, CellParameters):
        from hopcell.tools.cnn.equations.solve import open_cells

        with open_cells(parameters, backend) as cells:
            # Such an array takes every step, so the other engine stays idle.
            yield ArrayModel(ArrayParameters()), cells
    elif backend == "golden":
        yield ArrayModel(parameters), None
    else:
        with open_backend(parameters, backend) as device:
            yield DeviceEngine(parameters, device), None
