"""The part of `solve` that runs a whole transient on the memory core."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from hopcell.golden.cnn.cells.model import CellEngine, Domain, Fields
from hopcell.golden.cnn.equations.fitting import ADVICE
from hopcell.golden.cnn.equations.solution import FieldsSolution, solve_equations
from hopcell.golden.cnn.memory.engine import MemoryEngine
from hopcell.golden.cnn.memory.heat import RoundingError, step_in_memory
from hopcell.golden.cnn.memory.host import MemorySystem, Usage
from hopcell.golden.cnn.memory.model import MemoryModel
from hopcell.golden.cnn.model import ArrayModel
from hopcell.golden.cnn.pde.array.builds import build_for, flux_form_for
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.definition import Problem, Time
from hopcell.golden.cnn.pde.solution import TRANSIENT_TOLERANCE, Solution, solve_system
from hopcell.golden.cnn.pde.stepping.plan import plan
from hopcell.golden.spec.cnn.array import PRESETS, SOLVERS, ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.cnn.memory import MemoryParameters
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.board.backends import open_memory_system
from hopcell.tools.cnn.arrays import Choice, check_tolerance, narrowed_for
from hopcell.tools.cnn.fill import array_for
from hopcell.tools.cnn.memory.sizing import Array, Sizing
from hopcell.tools.cnn.solve import read_any_problem, within_float64
from hopcell.tools.flow.simulators import SIMULATORS

# `fast`'s cell meets no tighter tolerance than this. A wider one takes two multipliers.
FAST_TOLERANCE = 1e-4
WIDE_CELL = replace(PRESETS["fast"], width=29, operand_width=32)
LOOSEN = "take a larger one, or leave out --memory"
# Chosen steps end up shorter than those that a cell is fitted to, and round more often. So that
# cell gets only these shares of the tolerance, each in turn.
CHOSEN_STEP_SHARES = (1e-2, 1e-4)


@dataclass(frozen=True, kw_only=True)
class _OnCore:
    """`core` is the memory core around the array of `parameters`. `memory` is what it took."""

    core: MemoryParameters
    memory: Usage

    def report(self) -> dict[str, Any]:
        # The model has no clock.
        usage = asdict(self.memory) | {"clocks": self.memory.clocks or None}
        report: dict[str, Any] = cast(Any, super()).report()
        return report | {"memory": usage}

    def rows(self) -> list[tuple[str, str]]:
        usage = self.memory
        jobs = f"{usage.jobs:,} job{'s' * (usage.jobs != 1)} in {usage.run_seconds:.2g} s"
        jobs += f", {usage.clocks:,} bus clocks" if usage.clocks else ""
        moved = (
            f"{usage.bytes_read / 1e6:,.1f} MB read, {usage.bytes_written / 1e6:,.1f} MB written"
        )
        up = f"{usage.bytes_uploaded / 1e6:,.2f} MB up in {usage.upload_seconds:.2g} s"
        down = f"{usage.bytes_downloaded / 1e6:,.2f} MB down in {usage.download_seconds:.2g} s"
        own = [("Memory", f"{jobs}; {moved}"), ("Transfers", f"{up}, {down}")]
        return [*cast(Any, super()).rows(), *own]


@dataclass(frozen=True)
class MemorySolution(_OnCore, Solution):
    """A `Solution` from a memory core."""


@dataclass(frozen=True)
class MemoryFieldsSolution(_OnCore, FieldsSolution):
    """A `FieldsSolution` from a memory core."""


class MemorySolver:
    """Solves on the user's core if one is `given`, or else on one around their array or ours.

    `connect` opens a core, and the default opens its model.
    """

    def __init__(
        self,
        given: Array | MemoryParameters | None,
        sizing: Sizing,
        connect: Callable[[MemoryParameters], AbstractContextManager[MemorySystem]] | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        self._core = given if isinstance(given, MemoryParameters) else None
        self._sizing = sizing
        # The array is chosen for its cell alone, and sized when the job is known.
        array = given.array if isinstance(given, MemoryParameters) else given
        self.choice = Choice(array, fill=sizing.fill and array is None)
        self._engine = MemoryEngine(self._choose, connect or open_system, progress)

    def _choose(
        self, array: Array, domain: Domain, constants: Sequence[Fields]
    ) -> MemoryParameters:
        if self._core is None:
            return self._sizing.core_for(array, domain, constants)
        if self._sizing.fill:
            return self._sizing.fitted(self._core, domain, bool(constants))
        return self._sizing.resized(self._core)

    def cells(self, array: CellParameters) -> AbstractContextManager[CellEngine]:
        return nullcontext(self._engine.cells(array))

    def of_fields(self, solution: FieldsSolution) -> MemoryFieldsSolution:
        """A solution from `cells`, with what the core did."""
        core, usage = self._engine.core, self._engine.usage
        assert core
        own: dict[str, Any] = {"parameters": core.array, "passes": usage.passes}
        return MemoryFieldsSolution(**vars(solution) | own, core=core, memory=usage)

    def system_of(self, problem: Problem) -> System:
        """Explicit steps are the only ones that need no host."""
        time = problem.time
        if time is None or time.initial is None or time.method not in (None, "explicit"):
            raise InputError(
                "--memory takes explicit steps from a given initial field: it needs [time], with "
                'method = "explicit" or none'
            )
        system = System(problem, explicit=True)
        if system.varies:
            raise InputError(
                "--memory needs a heat problem whose data depends on neither t nor u; "
                "write one that does with [fields]"
            )
        if plan(system, time).method == "explicit":
            return system
        explicit = replace(problem, time=replace(time, method="explicit", is_chosen=True))
        return System(explicit, system.grid)

    def solve(self, system: System, tolerance: float | None, **options: Any) -> MemorySolution:
        """On the first array that meets the tolerance. `options` are those of `solve_system`."""
        failure = WorkError(f"no cell comes close enough to float64 for this tolerance; {LOOSEN}")
        for array in self._arrays_for(system, tolerance or TRANSIENT_TOLERANCE):
            try:
                return self._solve_on(array, system, tolerance=tolerance, **options)
            except RoundingError as error:
                advice = ADVICE if self.choice.array else LOOSEN
                failure = WorkError(f"{error}; {advice}")
        raise failure

    def _solve_on(self, array: Array, system: System, **options: Any) -> MemorySolution:
        engine = self._engine
        # Only the steps' plan looks at this model, for a uniform array's greatest gain.
        idle = ArrayModel(array if isinstance(array, ArrayParameters) else ArrayParameters())
        whole_job = partial(step_in_memory, engine, array)
        solution = solve_system(system, idle, whole_job=whole_job, **options)
        assert engine.core
        own: dict[str, Any] = {"parameters": engine.core.array}
        return MemorySolution(**vars(solution) | own, core=engine.core, memory=engine.usage)

    def _arrays_for(self, system: System, tolerance: float) -> Iterator[Array]:
        """The user's array, or else those whose cells may do, the cheapest first."""
        if self.choice.array:
            array = self.choice.for_heat(system, SOLVERS[0], tolerance)
            if isinstance(array, ArrayParameters) and not array.uniform:
                raise InputError("--memory cannot take the array with variable weights")
            yield array
            return
        build, form, fill = build_for(system), flux_form_for(system), self._sizing.fill
        assert form
        if build.uniform:
            if fill and tolerance >= FAST_TOLERANCE:
                yield PRESETS["fast"]
            yield WIDE_CELL if fill else build
        general = None if build.uniform else form.cell()
        if general and not fill:
            yield array_for(general, form.domain)
        if fitted := narrowed_for(system, form, tolerance):
            yield array_for(fitted.cell, form.domain)
        if general and fill:
            yield array_for(general, form.domain)
        time = system.problem.time
        if time and not (chosen := plan(system, time)).fixed:
            longest = Time(time.end, time.initial, "explicit", min(chosen.step, time.end))
            fixed = System(replace(system.problem, time=longest), system.grid)
            for share in CHOSEN_STEP_SHARES:
                if fitted := narrowed_for(fixed, form, share * tolerance):
                    yield array_for(fitted.cell, form.domain)


def core_for_file(
    path: Path, given: MemoryParameters | None, sizing: Sizing, tolerance: float | None
) -> MemoryParameters:
    """The core that `solve` would take. Only a run shows whether it will do."""
    check_tolerance(tolerance)
    problem, solver = read_any_problem(path), MemorySolver(given, sizing)
    if isinstance(problem, Problem):
        with within_float64():
            return solver.solve(solver.system_of(problem), tolerance, estimate=False).core
    array = solver.choice.for_equations(problem)
    solution = solve_equations(
        problem, array, device=solver.cells, tolerance=tolerance, estimate=False
    )
    return solver.of_fields(solution).core


def open_system(
    parameters: MemoryParameters, backend: str = "golden"
) -> AbstractContextManager[MemorySystem]:
    """The core and its memory, on any backend."""
    if backend == "golden":
        return nullcontext(MemoryModel(parameters))
    if backend in SIMULATORS:
        from hopcell.tools.cnn.memory.simulated import open_simulated

        return open_simulated(parameters, backend)
    return open_memory_system(parameters, backend)
