"""A problem as the image of a self-contained solver.

No host corrects that solver, so each candidate runs on the model and is compared with `solve`.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import ceil, prod

import numpy as np

from hopcell.golden.cnn.model import ArrayModel
from hopcell.golden.cnn.pde.array.builds import ACCURATE_WEIGHTS, build_for
from hopcell.golden.cnn.pde.array.sweepers import (
    MeteredEngine,
    decode,
    encode,
    quantise_weights,
    scale_for,
)
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.linear.conjugate_gradients import LinearSolver, Solvers
from hopcell.golden.cnn.pde.linear.relaxation import Relaxation
from hopcell.golden.cnn.pde.problem.definition import Time
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.solution import solve_system
from hopcell.golden.cnn.pde.steady import steady_inflow
from hopcell.golden.cnn.pde.stepping.plan import SAFETY, stable_step
from hopcell.golden.cnn.pde.stepping.schedule import count_steps
from hopcell.golden.cnn.resident import each_pass, image_frame, run_resident
from hopcell.golden.cnn.sweeps import Codes
from hopcell.golden.spec.cnn.array import MAX_RESIDENT_CELLS, ArrayParameters, Resident
from hopcell.golden.spec.errors import InputError, WorkError, check_range

# Relative to the field's range.
TOLERANCE = 1e-4
MAX_UPDATES = 4e9


def embed(system: System, base: ArrayParameters) -> ArrayParameters:
    """A self-contained solver of `system`, with the lanes, stages and word widths of `base`.

    Its user reads cells by number, so it has the even grid of the problem's `cells`.
    """
    system = System(replace(system.problem, fit=False))
    check_range(
        "the cells of a self-contained solver", prod(system.grid.shape), 1, MAX_RESIDENT_CELLS
    )
    if system.problem.time and system.problem.time.initial is None:
        raise InputError("a self-contained solver needs an initial field")
    if system.varies or any(system.periodic) or base.uniform:
        raise InputError(
            "a self-contained solver needs variable weights, data that depends on neither t nor u, "
            "and no periodic side"
        )
    planes, rows, columns = system.grid.shape
    base = replace(
        base,
        columns=max(columns, 4),
        rows=max(rows, 4) if planes > 1 else 4,
        layers=1 if system.problem.time else 2,
    )
    embedding, least = _Embedding(system), np.inf
    for width in sorted({base.weight_width, ACCURATE_WEIGHTS}):
        parameters = replace(base, weight_width=width)
        for resident in embedding.candidates(parameters):
            if resident.error <= TOLERANCE:
                return replace(parameters, resident=resident)
            least = min(least, resident.error)
    reached = f"came no closer than {least:.1g} of the range" if least < np.inf else "is too slow"
    raise WorkError(f"without a host, the array {reached}; this problem needs `hopcell solve`")


class _Embedding:
    def __init__(self, system: System) -> None:
        self._system, self._network = system, system.network(0.0)
        time = system.problem.time
        problem = replace(system.problem, time=time and Time(time.end, time.initial))
        exact = System(problem, system.grid)
        self._model = ArrayModel(build_for(exact))
        solution = solve_system(
            exact, self._model, tolerance=1e-6 if time else 1e-9, estimate=False
        )
        self._exact = solution.field.reshape(system.grid.shape) - system.offset
        if system.void is not None:
            self._exact[system.void] = 0
        self._range = solution.range or 1.0
        self._start = system.complete(system.initial() * bool(time), 0.0)

    def candidates(self, parameters: ArrayParameters) -> Iterator[Resident]:
        time = self._system.problem.time
        return self._in_time(parameters, time) if time else self._steady(parameters)

    def _image(
        self, parameters: ArrayParameters, norm: Field, inflow: Field, room: float
    ) -> Resident:
        source = inflow * norm
        scale = scale_for(room * max(peak(self._exact), self._range, peak(source)), parameters)
        change = np.zeros((parameters.layers - 1, *source.shape), np.int32)
        weights = quantise_weights(parameters, self._network, norm)
        cells = np.concatenate([encode(self._start, scale), change, encode(source, scale), weights])
        planes, rows, columns = source.shape
        return Resident(
            (planes, rows, columns),
            gain=1 << parameters.gain.fraction,
            offset=self._system.offset,
            scale=float(scale),
            image=tuple(cells.ravel().tolist()),
        )

    def _error(self, resident: Resident, layers: Codes) -> float:
        return peak(decode(layers, resident.scale) - self._exact) / self._range

    def _judged(self, parameters: ArrayParameters, resident: Resident) -> Resident:
        layers, status = run_resident(parameters, resident, image_frame(parameters, resident))
        return replace(
            resident, error=np.inf if status.saturated else self._error(resident, layers)
        )

    def _affordable(self, sweeps: float) -> bool:
        return sweeps * max(self._exact.size, 1000) <= MAX_UPDATES

    def _in_time(self, parameters: ArrayParameters, time: Time) -> Iterator[Resident]:
        """Explicit steps, shorter and shorter while that helps."""
        system, error = self._system, np.inf
        longest = min(time.step or np.inf, SAFETY * stable_step(system, time.end))
        passes = count_steps(time.end, longest * parameters.stages)
        while self._affordable(passes * parameters.stages):
            norm = time.end / (passes * parameters.stages) / system.capacity(0.0)
            image = self._image(parameters, norm, system.inflow(0.0), 2)
            resident = self._judged(parameters, replace(image, passes=passes))
            yield resident
            if not resident.error < 0.8 * error:
                return
            error = resident.error
            passes *= max(2, ceil(1.25 * error / TOLERANCE))

    def _steady(self, parameters: ArrayParameters) -> Iterator[Resident]:
        """Two-layer sweeps, with the threshold at which they have done nearly all they can."""
        solvers = Solvers(MeteredEngine(self._model), self._network, "multigrid", None)
        best = Relaxation.best(LinearSolver(solvers).lowest_eigenvalue(), layers=2)
        passes = ceil(14 / best.rate / parameters.stages)
        gain, momentum = (round(v / parameters.gain.step) for v in (best.gain, best.momentum))
        for room in (1.5, 6) if self._affordable(passes * parameters.stages) else ():
            inflow = steady_inflow(self._system)
            image = self._image(parameters, self._network.inverse_diagonal, inflow, room)
            resident = replace(image, gain=gain, momentum=momentum, passes=passes)
            states = islice(
                each_pass(parameters, resident, image_frame(parameters, resident)), passes
            )
            history = [
                (self._error(resident, layers), status.residual) for layers, status in states
            ]
            goal = 2 * history[-1][0]
            late = [residual for error, residual in history if error > goal]
            threshold = max(min(late, default=1) - 1, 0)
            yield self._judged(parameters, replace(resident, threshold=threshold))
