"""Implicit time steps. Each is one or more solves of `(C/step + A)·x = b` on the array."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hopcell.golden.cnn.pde.balance import refine_flows
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.discretisation.passage import way_to_pole
from hopcell.golden.cnn.pde.linear.conjugate_gradients import Allowance, LinearSolver, Solvers
from hopcell.golden.cnn.pde.linear.fixed_point import iterate
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.stepping.schedule import EqualSteps
from hopcell.golden.cnn.pde.stepping.timeline import Piece
from hopcell.golden.cnn.pde.trajectory import Request, Trajectory

# The L-stable SDIRK method of order 4 (Hairer and Wanner, Solving Ordinary Differential Equations
# II, section IV.6): the earlier slopes' weights in each stage, and those of the error.
DIAGONAL = 1 / 4
STAGES = (
    (),
    (1 / 2,),
    (17 / 50, -1 / 25),
    (371 / 1360, -137 / 2720, 15 / 544),
    (25 / 24, -49 / 48, 125 / 16, -85 / 12),
)
ERROR_WEIGHTS = (-3 / 16, -27 / 32, 25 / 32, 0, 1 / 4)


@dataclass(frozen=True)
class Step:
    """The field after a step, its `slope` there, and the `heat` that was generated and entered."""

    x: Field
    slope: Field
    heat: Field
    error: float = 0.0


class ImplicitMethods:
    """One step of each method, from `x` at `time` within a `piece`.

    A nonlinear stage may take `patience` corrections.
    """

    def __init__(self, trajectory: Trajectory, patience: int) -> None:
        self._trajectory, self._patience = trajectory, patience
        self._request, self._system = trajectory.request, trajectory.request.system
        self._solvers: Solvers | None = None
        self._shifted: tuple[float, LinearSolver, Field] | None = None
        self._least_capacity: Field | float = np.inf

    def _amplification(self, x: Field, time: float) -> Field | float:
        """How much an error in each cell may yet grow: in a latent heat it stands for much heat."""
        if "capacity" not in self._system.nonlinear:
            return 1.0
        self._system.linearise(x, time)
        capacity = self._system.capacity(time)
        self._least_capacity = np.minimum(self._least_capacity, capacity)
        return np.asarray(capacity / self._least_capacity)

    def _size(self, error: Field, fields: Sequence[Field], time: float) -> float:
        """The size of the error of a step that passes through `fields`."""
        fields = fields if self._system.nonlinear else fields[:1]
        return max(peak(error * self._amplification(x, time)) for x in fields)

    def _solver(self, time: float, weight: float) -> tuple[LinearSolver, Field]:
        """The solver of `A + C/weight`, and that leak."""
        system = self._system
        if self._solvers is None or system.material_varies:
            self._solvers, self._shifted = self._request.solvers(time), None
        if self._shifted is None or self._shifted[0] != weight:
            leak = np.broadcast_to(system.capacity(time) / weight, system.grid.shape)
            leak = leak if system.inactive is None else leak * ~system.inactive
            self._shifted = weight, LinearSolver(self._solvers, leak), leak
        return self._shifted[1:]

    def flow(self, x: Field, time: float) -> Field:
        system = self._system
        system.linearise(x, time)
        return self._request.array.residual(system.network(time), x, system.inflow(time))

    def _stage(
        self, known: Field, guess: Field, time: float, weight: float, allowed: Allowance
    ) -> tuple[Field, Field]:
        """The `x` that equals `known + weight · dx/dt` at `time`, and the rates of its heat."""
        system = self._system

        def correct(x: Field) -> Field:
            flow = self.flow(x, time)
            solver, leak = self._solver(time, weight)
            enough = (lambda own: 1e-2 * peak(own)) if system.nonlinear else allowed
            outcome = solver.solve(flow + leak * (known - x), enough)
            # The heat that the solver leaves over is made up for by a constant.
            constant = outcome.unbalanced / ((leak + system.network(time).sink).sum() or 1)
            return np.asarray(outcome.values + constant * (leak > 0))

        if system.nonlinear:
            most = float(np.max(self._amplification(guess, time)))
            guard = partial(way_to_pole, system, time)
            x = iterate(
                correct, guess, lambda x: allowed(x - guess) / most, self._patience, guard
            ).values
        else:
            x = guess + correct(guess)
        return x, self._trajectory.supply(x, time)

    def theta(
        self,
        method: str,
        piece: Piece,
        time: float,
        length: float,
        x: Field,
        guess: Field,
        allowed: Allowance,
    ) -> Step:
        """Backward Euler, or Crank-Nicolson."""
        known, weight, heat = x, length, np.zeros(2)
        if method == "crank-nicolson":
            start, weight = piece.inside(time), length / 2
            known = x + weight * self.flow(x, start) / self._system.capacity(start)
            heat = weight * self._trajectory.supply(x, start)
        result, supply = self._stage(known, guess, piece.inside(time + length), weight, allowed)
        return Step(result, (result - known) / weight, heat + weight * supply)

    def halved(
        self, method: str, piece: Piece, time: float, length: float, x: Field, allowed: float
    ) -> Step:
        """Two half steps, checked against a whole one. Euler's are then extrapolated."""

        def take(begin: float, own: float, start: Field, guess: Field) -> Step:
            return self.theta(method, piece, begin, own, start, guess, lambda _: allowed / 16)

        whole = take(time, length, x, x)
        first = take(time, length / 2, x, (x + whole.x) / 2)
        second = take(time + length / 2, length / 2, first.x, whole.x)
        heat = first.heat + second.heat
        error = self._size(second.x - whole.x, (x, first.x, second.x), piece.inside(time))
        if method == "implicit":
            slope = 2 * second.slope - whole.slope
            return Step(2 * second.x - whole.x, slope, 2 * heat - whole.heat, error)
        return Step(second.x, second.slope, heat, error)

    def runge_kutta(
        self, piece: Piece, time: float, length: float, x: Field, allowed: float
    ) -> Step:
        changes: list[Field] = []
        supplies: list[Field] = []
        stage = x
        for weights in STAGES:
            known = x + mix(weights, changes)
            guess = known + DIAGONAL * changes[-1] if changes else x
            guess = stage if self._system.nonlinear else guess
            moment = piece.inside(time + length * (sum(weights) + DIAGONAL))
            # The last stage multiplies the others' errors by up to 30.
            stage, supply = self._stage(
                known, guess, moment, DIAGONAL * length, lambda _: allowed / 64
            )
            changes.append((stage - known) / DIAGONAL)
            supplies.append(supply)
        heat = length * np.asarray(mix((*STAGES[-1], DIAGONAL), supplies))
        error = self._size(np.asarray(mix(ERROR_WEIGHTS, changes)), (x, stage), moment)
        return Step(stage, changes[-1] / length, heat, error)

    def finish(self, last: Step) -> None:
        """Give the trajectory its flows, after its `last` step."""
        trajectory, system = self._trajectory, self._system
        system.linearise(trajectory.x, trajectory.moment)
        if self._shifted:
            solver, leak = self._solver(trajectory.moment, self._shifted[0])
            storing = system.capacity(trajectory.moment) * last.slope
            trajectory.flows = refine_flows(trajectory, solver, storing, leak)


def mix(weights: Sequence[float], fields: Sequence[Field]) -> Field | float:
    return sum((w * field for w, field in zip(weights, fields, strict=True)), start=0.0)


def step_implicitly(request: Request, schedule: Sequence[EqualSteps], method: str) -> Trajectory:
    """The steps of `schedule`, by backward Euler or Crank-Nicolson."""
    run = Trajectory.begin(request, method)
    methods, total = ImplicitMethods(run, patience=200), sum(steps.count for steps in schedule)

    def allowed(correction: Field) -> float:
        return run.allowed(peak(correction) / 2) / (2 * total)

    for steps in schedule:
        before = run.x
        for done in range(1, steps.count + 1):
            x, time = run.x, steps.time(done - 1)
            guess = x if request.system.nonlinear else 2 * x - before
            step, before = (
                methods.theta(method, steps.piece, time, steps.length, x, guess, allowed),
                x,
            )
            run.add_heat(step.heat)
            run.record(
                step.x, steps.time(done), steps.moment(done), steps.kept and done == steps.count
            )
            run.steps += 1
            run.error += run.allowed() / (2 * total)
            run.note(run.error)
            request.progress(run.steps / total)
    methods.finish(step)
    return run
