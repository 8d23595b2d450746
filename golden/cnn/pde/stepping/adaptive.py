"""Implicit steps that are as long as the tolerance allows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hopcell.golden.cnn.pde.discretisation.geometry import can_jump
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.discretisation.passage import passages
from hopcell.golden.cnn.pde.discretisation.readings import Readings
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.linear.conjugate_gradients import ROUNDING
from hopcell.golden.cnn.pde.linear.fixed_point import DivergenceError
from hopcell.golden.cnn.pde.problem.intervals import between, bound, exactly
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.stepping.implicit import ImplicitMethods, Step, mix
from hopcell.golden.cnn.pde.stepping.timeline import Piece, Timeline
from hopcell.golden.cnn.pde.trajectory import Request, Trajectory
from hopcell.golden.spec.errors import InputError, WorkError

MAX_ATTEMPTS = 200_000
ORDERS = {"implicit": 2, "crank-nicolson": 3, None: 4}


def step_adaptively(
    request: Request, timeline: Timeline, method: str | None, longest: float, span: float
) -> Trajectory:
    """By `method`, or else Runge-Kutta. `span` is what the field's range is expected to reach."""
    run = Trajectory.begin(request, method or "runge-kutta")
    stepper = _Stepper(run, method, float(timeline.edges[-1]), longest, span)
    for piece in timeline:
        last = stepper.cross(piece)
    stepper.methods.finish(last)
    return run


class _Stepper:
    """The usual control of the step by an embedded estimate of each step's error."""

    def __init__(
        self, run: Trajectory, method: str | None, end: float, longest: float, span: float
    ) -> None:
        self._run, self._system = run, run.request.system
        self._method, self._end, self._longest, self._span = method, end, longest, span
        self.methods = methods = ImplicitMethods(run, patience=12)
        self._take = partial(methods.halved, method) if method else methods.runge_kutta
        self._proposed, self._spare = end / 64, MAX_ATTEMPTS + 2 * end / longest
        self._slope: Field | None = None
        self._cause = ""

    def cross(self, piece: Piece) -> Step:
        """Step through a piece, and return the last step."""
        run, time = self._run, piece.start
        self._slope = self._slope if piece.follows else None
        self._spare += 100
        while True:
            left = piece.stop - time
            length = left / np.ceil(left / min(self._proposed, self._longest) * (1 - 1e-9))
            allowed = self._allowed(length)
            step, error = self._attempt(piece, time, length, allowed)
            growth = 0.85 * (allowed / error) ** (1 / ORDERS[self._method]) if error else 5
            growth = min(max(growth, 0.1), 5)
            # A step that the piece cut short says little about longer ones.
            self._proposed = max(self._proposed, length * growth) if growth > 1 else length * growth
            self._spare -= 1
            if step and error <= allowed:
                before, start = run.x, time
                time = piece.stop if length == left else time + length
                run.add_heat(step.heat)
                run.record(step.x, time, piece.inside(time), piece.kept and length == left)
                self._seek_highest(piece, start, length, before, step, allowed)
                self._slope = step.slope
                run.steps += 1
                run.error = max(run.error, error)
                run.note(error)
                run.request.progress(time / self._end)
                if length == left:
                    return step
            elif self._spare < 0 or self._proposed < 1e-15 * (time or 1e-30 * self._end):
                raise WorkError(f"no step meets the tolerance at t = {time:g}{self._cause}")

    def _allowed(self, length: float) -> float:
        # Crank-Nicolson's errors add up. The others return a better result than they check.
        share = max(length / self._end, 1 / 32) if self._method == "crank-nicolson" else 1 / 4
        # Data that varies on top of an offset is itself no smoother than this.
        noise = ROUNDING * abs(self._system.offset) * self._system.varies
        return max(share * self._run.allowed(self._span), noise)

    def _attempt(
        self, piece: Piece, time: float, length: float, allowed: float
    ) -> tuple[Step | None, float]:
        x = self._run.x
        try:
            step = self._take(piece, time, length, x, allowed)
            times = piece.inside(time), piece.inside(time + length)
            if self._system.nonlinear and _leap(self._system, times, (x, step.x)) > allowed:
                return None, 40 * allowed
            return step, step.error + self._unseen(piece, time, length, x)
        except (DivergenceError, InputError) as error:
            if not self._system.nonlinear:
                raise
            self._cause = f": {error}"
            return None, np.inf

    def _unseen(self, piece: Piece, time: float, length: float, x: Field) -> float:
        """The effect of data that is too rough for a step's stages: its fourth difference."""
        system = self._system
        if piece.constant:
            return 0.0
        flow = partial(self.methods.flow, x) if system.material_varies else system.inflow
        moments = [piece.inside(time + length * part / 4) for part in range(5)]
        difference = mix((1, -4, 6, -4, 1), [flow(moment) for moment in moments])
        inertia = 4 * system.capacity(moments[-1]) / length + system.network(moments[-1]).sink
        return peak(difference / inertia)

    def _seek_highest(
        self, piece: Piece, time: float, length: float, x: Field, step: Step, allowed: float
    ) -> None:
        """If Hermite's cubic through a step peaks above all so far, take a step to that time."""
        run, change = self._run, step.x - x
        late = length * step.slope - change
        early = -late if self._slope is None else length * self._slope - change

        def peak_at(share: float) -> float:
            between = x + share * (change + (1 - share) * ((1 - share) * early - share * late))
            return Readings(
                run.request.gauges, between, piece.inside(time + share * length)
            ).peak()[0]

        try:
            if max(map(peak_at, (0.2, 0.5, 0.8))) <= run.highest.value - 0.01 * peak(change):
                return
            shares = np.linspace(0, 1, 9)[1:-1]
            best = shares[np.argmax([peak_at(share) for share in shares])]
            shares = best + np.linspace(-1, 1, 9)[1:-1] / 8
            peaks = [peak_at(share) for share in shares]
            if max(peaks) > run.highest.value + allowed:
                own = length * float(shares[np.argmax(peaks)])
                found = self._take(piece, time, own, x, allowed)
                if found.error <= 4 * allowed:
                    run.watch(found.x, time + own, piece.inside(time + own))
        except (DivergenceError, InputError):
            return  # The cubic is only a guess, and may leave the range in which the data holds.


def _leap(system: System, times: Sequence[float], fields: Sequence[Field]) -> float:
    """What a step between two fields may cost by passing a quantity's jump or peak in `u`.

    The stages can all land beyond such a feature, and then agree with each other. A latent heat
    is one. Its cost is the change in `u`, times the ratio of the capacities.
    """
    cost = 0.0
    for key, quantity, first, last in passages(system, times, fields):
        us = first["u"], last["u"]
        ranges = {name: exactly(values) for name, values in first.items()}
        ranges |= {"t": between(*times), "u": between(np.minimum(*us), np.maximum(*us))}
        seen = [quantity.at(p, t) for p, t in zip((first, last), times, strict=True)]
        (low, high), slope = bound(quantity.tree, ranges)
        hidden = np.maximum(high - np.maximum(*seen), np.minimum(*seen) - low)
        passed = hidden > 0.1 * max(map(peak, seen))
        passed |= can_jump(quantity.tree) & np.isinf(slope.low) & np.isinf(slope.high)
        ratio = np.minimum(high / np.minimum(*seen), 1e6) if key == "capacity" else 1.0
        cost = max(cost, peak(passed * ratio * (us[1] - us[0])))
    return cost
