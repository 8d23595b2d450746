"""The array that suits a problem."""

from dataclasses import replace
from typing import TYPE_CHECKING

from hopcell.golden.cnn.model import ArrayModel
from hopcell.golden.cnn.pde.array.sweepers import MeteredEngine
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.stepping.plan import plan
from hopcell.golden.cnn.pde.stepping.schedule import count_steps
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.errors import InputError

if TYPE_CHECKING:
    from hopcell.golden.cnn.pde.array.flux_form import FluxForm

# Plain sweeps and time steps need weights that are accurate, and not only helpful.
ACCURATE_WEIGHTS = 28
# Tighter tolerances need the variable array's wider state.
FLUX_TOLERANCE = 1e-6


def build_for(system: System, solver: str = "multigrid") -> ArrayParameters:
    """The hand-written array for a problem. Explicit steps may go to a generated one instead."""
    time, build = system.problem.time, variable_build(system)
    explicit = time is not None and plan(system, time).method == "explicit"
    if explicit and system.uniform and min(system.grid.shape[1:]) > 2 and not system.varies:
        return replace(build, weights="uniform", stages=32, width=29, weight_width=ACCURATE_WEIGHTS)
    if explicit or solver != "multigrid":
        build = replace(build, weight_width=ACCURATE_WEIGHTS)
    return replace(build, layers=2) if solver == "two-layer" else build


def flux_form_for(system: System) -> "FluxForm | None":
    """The longest explicit step for a generated array, if that can run the whole problem."""
    time = system.problem.time
    if not time or time.initial is None or system.varies or system.nonlinear:
        return None
    if (chosen := plan(system, time)).method != "explicit":
        return None
    from hopcell.golden.cnn.pde.array.flux_form import FluxForm

    step = (
        time.end / count_steps(time.end, chosen.step)
        if chosen.fixed
        else min(chosen.step, time.end)
    )
    return FluxForm.of(system.network(0.0), step / system.capacity(0.0))


def model_for(system: System, tolerance: float) -> MeteredEngine:
    """The model of the array that suits a problem."""
    build = build_for(system)
    form = None if build.uniform or tolerance < FLUX_TOLERANCE else flux_form_for(system)
    if not (form and (cell := form.cell())):
        return MeteredEngine(ArrayModel(build))
    from hopcell.golden.cnn.cells.model import CellEngine

    return MeteredEngine(ArrayModel(build), CellEngine(CellParameters(cell)))


def variable_build(system: System) -> ArrayParameters:
    """Variable weights, and line buffers that hold the grid if a mid-sized FPGA can."""
    planes, rows, columns = system.grid.shape
    if planes == 1:
        return ArrayParameters(columns=_fit(columns, 256, 1024))
    return ArrayParameters(axes=3, stages=2, columns=_fit(columns, 16, 64), rows=_fit(rows, 16, 64))


def _fit(cells: int, least: int, most: int) -> int:
    return min(max(1 << (cells - 1).bit_length(), least), most)


def check_build(parameters: ArrayParameters, system: System, solver: str = "multigrid") -> None:
    """Refuse an array that cannot run the problem."""
    if parameters.axes == 2 and system.grid.shape[0] > 1:
        raise InputError("this array has two axes and the problem three")
    if parameters.uniform and not system.uniform:
        raise InputError(
            "an array with uniform weights needs one material, square cells, "
            "and no convection, loss or held region"
        )
    if solver != "multigrid" and parameters.uniform:
        raise InputError(f"the {solver} solver needs an array with variable weights")
    if solver == "two-layer" and parameters.layers < 2:
        raise InputError("the two-layer solver needs an array with layers = 2")
