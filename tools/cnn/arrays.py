"""The array that a problem runs on, from what the user chose and what suits the problem."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from hopcell.golden.cnn.pde.array.builds import (
    FLUX_TOLERANCE,
    build_for,
    check_build,
    flux_form_for,
    variable_build,
)
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.definition import Problem
from hopcell.golden.cnn.pde.solution import TRANSIENT_TOLERANCE
from hopcell.golden.cnn.pde.stepping.plan import plan
from hopcell.golden.cnn.pde.stepping.schedule import count_steps
from hopcell.golden.spec.cnn.array import PRESETS, SOLVERS, ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.cnn.fill import array_for, filled, filled_cells, search_for

if TYPE_CHECKING:
    from hopcell.golden.cnn.equations.definition import Equations
    from hopcell.golden.cnn.equations.solution import Search
    from hopcell.golden.cnn.pde.array.flux_form import FluxForm


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 < tolerance < 1:
        raise InputError(f"tolerance must be above 0 and below 1, not {tolerance}")


@dataclass(frozen=True)
class Choice:
    """The user's `array` if there is one, and the `lanes` and `stages` to give it, or to `fill`."""

    array: ArrayParameters | CellParameters | None = None
    lanes: int | None = None
    stages: int | None = None
    fill: bool = False

    @property
    def is_explicit(self) -> bool:
        """Whether the user's array takes nothing but explicit steps of one material."""
        return isinstance(self.array, ArrayParameters) and self.array.uniform

    def sized(self, array: ArrayParameters | CellParameters) -> ArrayParameters | CellParameters:
        sizes: dict[str, Any] = {"lanes": self.lanes, "stages": self.stages}
        array = replace(array, **{name: size for name, size in sizes.items() if size is not None})
        array = replace(array, resident=None) if isinstance(array, ArrayParameters) else array
        return filled(array, self.lanes, self.stages) if self.fill else array

    def for_file(
        self, path: Path, tolerance: float | None, resident: bool
    ) -> ArrayParameters | CellParameters:
        """The array that `solve` would take or, if `resident`, one that holds the whole problem."""
        from hopcell.golden.cnn.pde.array.embedding import embed
        from hopcell.tools.cnn.solve import read_any_problem, solve, within_float64

        check_tolerance(tolerance)
        problem = read_any_problem(path)
        if resident and (self.fill or not isinstance(problem, Problem)):
            raise InputError("a self-contained solver is for a heat problem, and cannot be filled")
        if not isinstance(problem, Problem) or isinstance(self.array, CellParameters):
            # Only a run shows whether a generated cell will do.
            sizes: dict[str, Any] = {"lanes": self.lanes, "stages": self.stages, "fill": self.fill}
            solved = solve(
                path, parameters=self.array, tolerance=tolerance, estimate=False, **sizes
            )
            return cast(CellParameters, solved.parameters)
        with within_float64():
            system = System(problem)
            choice = replace(self, array=self.array or variable_build(system)) if resident else self
            array = choice.for_heat(system, SOLVERS[0], tolerance or TRANSIENT_TOLERANCE)
            return (
                embed(system, array) if resident and isinstance(array, ArrayParameters) else array
            )

    def for_equations(self, equations: "Equations") -> "CellParameters | Search":
        if self.array is None:
            return search_for(equations.domain, self.fill, self.lanes, self.stages)
        if not isinstance(array := self.sized(self.array), CellParameters):
            raise InputError("[fields] need an array that was generated from them, not this one")
        return array

    def for_heat(
        self, system: System, solver: str, tolerance: float
    ) -> ArrayParameters | CellParameters:
        array = self.array or self._suited(system, solver, tolerance)
        array = self.sized(array) if self.array or isinstance(array, ArrayParameters) else array
        if isinstance(array, ArrayParameters):
            check_build(array, system, solver)
        elif self.array and not flux_form_for(system):
            raise InputError(
                'a generated array runs only method = "explicit", from a given initial field '
                "and with data that is constant in time"
            )
        return array

    def _suited(
        self, system: System, solver: str, tolerance: float
    ) -> ArrayParameters | CellParameters:
        build = build_for(system, solver)
        if build.uniform:
            return PRESETS["fast"] if self.fill else build
        form = flux_form_for(system) if tolerance >= FLUX_TOLERANCE else None
        if (
            form
            and self.fill
            and (narrow := narrowed_for(system, form, tolerance, self.lanes, self.stages))
        ):
            return narrow
        if not (form and (cell := form.cell())):
            return build
        if self.fill:
            return filled_cells(cell, form.domain, self.lanes, self.stages) or build
        return array_for(cell, form.domain, self.lanes, self.stages)


def narrowed_for(
    system: System,
    form: "FluxForm",
    tolerance: float,
    lanes: int | None = None,
    stages: int | None = None,
) -> CellParameters | None:
    """The narrowest cell that takes the user's own steps to the tolerance."""
    from hopcell.golden.cnn.equations.compiler import Stepping
    from hopcell.golden.cnn.equations.fitting import fit_cell
    from hopcell.golden.cnn.equations.schemes import EULER
    from hopcell.golden.cnn.equations.trial import run_trial

    time = system.problem.time
    if not (time and (chosen := plan(system, time)).fixed):
        return None
    steps = count_steps(time.end, chosen.step)
    source = system.inflow(0.0) * (time.end / steps / system.capacity(0.0))
    trial = run_trial(Stepping(form.equations(system.initial(), source, steps), EULER, steps), 1)
    search = search_for(form.domain, True, lanes, stages)
    try:
        run = fit_cell(trial, search.share * tolerance, search.size, search.precisions)
    except WorkError:
        return None
    return run.parameters
