"""Explicit Euler steps, a stage of the array each.

A fixed-point state loses increments below its lowest bit. So unless a run is short enough for that
not to matter, the array steps only the change from a base that the host renews between bursts.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hopcell.golden.cnn.pde.array.sweepers import VariableSweeper
from hopcell.golden.cnn.pde.array.uniform_sweeper import UniformSweeper
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.stepping.schedule import EqualSteps
from hopcell.golden.cnn.pde.trajectory import Request, Trajectory
from hopcell.golden.cnn.sweeps import Codes
from hopcell.golden.spec.errors import WorkError

# Steps in a burst. The first is short, and so are all if the data varies and may swing in one.
MAX_BURST, SHORT_BURST = 1 << 14, 64
# How often a narrow multiplier's error in a lasting ripple's last step counts. Measured, doubled.
RIPPLE_STEPS = 10


def step_explicitly(
    request: Request, schedule: Sequence[EqualSteps], share: float = 1.0
) -> Trajectory:
    """The steps of `schedule`, with rounding errors within a `share` of the tolerance."""
    if request.whole_job:
        return request.whole_job(request, schedule, share)
    budget = share / 8
    run = _Stepper(request, schedule, budget).directly(share)
    if run and run.error <= share * run.allowed():
        return run
    cells = request.array.cells
    if run and cells and cells.parameters.cell.signature:
        raise WorkError(
            f"this core is {run.error / run.span:.1e} of the range from float64, which is beyond "
            "the tolerance; generate a core for this problem"
        )
    for _ in range(4):
        run = _Stepper(request, schedule, budget).in_bursts()
        if run.error <= share * run.allowed():
            return run
        budget *= share * run.allowed() / run.error / 2
    raise WorkError("the array's rounding exceeds the tolerance; use a wider array")


class _Outflow:
    """The heat that the sinks take during a burst, from the states that the host sees on the way.

    It does not see every step, so the total comes with the spread that the gaps leave open.
    """

    def __init__(self, sink: Field) -> None:
        self._cells = np.flatnonzero(sink)
        self._sink = sink.flat[self._cells]
        self._seen: list[tuple[int, float]] = []

    def rate(self, x: Field | Codes) -> float:
        return float(self._sink @ x.reshape(-1)[self._cells])

    def start(self, rate: float) -> None:
        self._seen = [(0, rate)]

    def see(self, sweeps: int, rate: float) -> None:
        self._seen.append((self._seen[-1][0] + sweeps, rate))

    def total(self, count: int, last: float) -> tuple[float, float]:
        """The sum of the rate before each of `count` steps, and its spread."""
        steps, rates = np.array(
            [*(seen for seen in self._seen if seen[0] < count), (count, last)]
        ).T
        gaps, changes = np.diff(steps), np.diff(rates)
        total = gaps @ rates[:-1] + (gaps - 1) @ changes / 2
        return float(total), float((gaps - 1) @ np.abs(changes) / 2)


class _Stepper:
    """One attempt at a schedule.

    A burst's rounding error may be `budget` times the sum of two terms: the tolerance times the
    change that the burst makes, and the burst's share of the error that the whole run may have.
    """

    def __init__(self, request: Request, schedule: Sequence[EqualSteps], budget: float) -> None:
        self._request, self._system, self._schedule = request, request.system, schedule
        self._budget = budget
        self._total, self._ticks = sum(steps.count for steps in schedule), 0
        self._burst = SHORT_BURST
        self._made: tuple[object, Any] | None = None
        self._outflow: _Outflow | None = None

    def directly(self, share: float) -> Trajectory | None:
        """Step the field itself, if its rounding can stay within a `share` of the tolerance."""
        system, first = self._system, self._schedule[0]
        cells, tolerance = self._request.array.cells, share * self._request.tolerance
        if system.varies or not (
            cells or (system.uniform and self._request.array.parameters.uniform)
        ):
            return None
        sweeper = self._sweeper(first, 0.0)
        error = self._total * (sweeper.least_error if cells else sweeper.parameters.state.step / 2)
        error += 0 if cells else sweeper.relative_error
        if error > tolerance:
            return None
        run = Trajectory.begin(self._request, "explicit")
        for steps in self._schedule:
            source = system.inflow(0.0) * self._norm(steps, 0.0)
            x, heat = self._advance(run.x, source, steps, 0.0, steps.count)
            run.add_heat(heat)
            run.entered_spread += heat[2]
            run.steps += steps.count
            run.record(x, steps.stop, 0.0, steps.kept)
            if cells:
                run.error += self._sweeper(steps, 0.0).error
            else:
                run.error = error * run.span * run.steps / self._total
            run.note(run.error)
        if not cells and sweeper.ripples:
            flow = self._request.array.residual(system.network(0.0), run.x, system.inflow(0.0))
            ripple = peak(flow * self._norm(first, 0.0))
            run.error = max(run.error, RIPPLE_STEPS * sweeper.relative_error * ripple)
        return run

    def in_bursts(self) -> Trajectory:
        run = Trajectory.begin(self._request, "explicit")
        for steps in self._schedule:
            self._bursts(run, steps)
        return run

    def _tick(self, sweeps: int, states: Codes, scale: float) -> None:
        self._ticks += sweeps
        self._request.progress(min(self._ticks / self._total, 1))
        if self._outflow:
            self._outflow.see(sweeps, self._outflow.rate(states) * scale)

    def _norm(self, steps: EqualSteps, time: float) -> Field:
        return steps.length / self._system.capacity(time)

    def _sweeper(self, steps: EqualSteps, time: float) -> Any:
        system, array = self._system, self._request.array
        key = steps.length, time * system.material_varies
        if self._made is None or self._made[0] != key:
            norm = self._norm(steps, time)
            if array.cells:
                from hopcell.golden.cnn.pde.array.flux_sweeper import sweeper_on

                self._made = key, sweeper_on(array, array.cells, system.network(time), norm)
            elif system.uniform and array.parameters.uniform:
                coefficient = system.uniform.conductance * float(norm.flat[0])
                self._made = key, UniformSweeper(array, system.uniform, coefficient)
            elif system.material_varies and steps.length * system.fastest_rate(time) > 2.1:
                raise WorkError(f"explicit steps turn unstable at t = {time:g}; leave method out")
            else:
                self._made = key, VariableSweeper(array, system.network(time), norm)
        return self._made[1]

    def _advance(
        self, start: Field | None, source: Field, steps: EqualSteps, time: float, count: int
    ) -> tuple[Field, Field]:
        """`count` steps with constant data, and the heat: generated, entered and its spread.

        If these steps are of a change, from no `start`, the base's own outflow is left out.
        """
        system = self._system
        if self._outflow is None or system.material_varies:
            self._outflow = _Outflow(system.network(time).sink)
        outflow = self._outflow
        outflow.start(0.0 if start is None else outflow.rate(start))
        x = self._sweeper(steps, time).advance(start, source, count, self._tick)
        taken, spread = outflow.total(count, outflow.rate(x))
        generated = count * system.generated(np.array([time]))[0]
        entered = count * system.inflow(time).sum() - generated - taken
        return x, steps.length * np.array([generated, entered, spread])

    def _bursts(self, run: Trajectory, steps: EqualSteps) -> None:
        done, constant = 0, steps.piece.constant and not self._system.nonlinear
        while done < steps.count:
            count = min(self._burst, steps.count - done, MAX_BURST if constant else SHORT_BURST)
            take = self._at_once if constant else self._one_by_one
            first, change, heat = take(run, steps, done, count)
            sweeper = self._made[1] if self._made else self._sweeper(steps, steps.moment(done))
            # The first step starts from 0, so the weights play no part in it. A ripple can undo
            # itself every second step, so the first change counts as well as the last.
            each = max(sweeper.step_error(first), sweeper.step_error(change)) if count > 1 else 0
            error = (count - 1) * each + sweeper.resolution
            allowed = self._request.tolerance * peak(change) + run.allowed() * count / self._total
            if error > self._budget * allowed and count > 1:
                self._burst, self._ticks = count // 2, run.steps
                continue
            if 4 * error < self._budget * allowed and count == self._burst:
                self._burst = 2 * count
            done += count
            run.steps += count
            run.error += error
            run.add_heat(heat)
            run.entered_spread += heat[2]
            kept = steps.kept and done == steps.count
            run.record(run.x + change, steps.time(done), steps.moment(done), kept)
            run.note(run.error)

    def _at_once(
        self, run: Trajectory, steps: EqualSteps, done: int, count: int
    ) -> tuple[Field, Field, Field]:
        """Take `count` steps with constant data in one call of the array.

        Returns the field's change in the first step, its change in all, and their heat.
        """
        system, time = self._system, steps.moment(0)
        network = system.network(time)
        source = self._request.array.residual(network, run.x, system.inflow(time))
        source *= self._norm(steps, time)
        change, heat = self._advance(None, source, steps, time, count)
        heat[1] -= count * steps.length * np.vdot(network.sink, run.x)
        return source, change, heat

    def _one_by_one(
        self, run: Trajectory, steps: EqualSteps, done: int, count: int
    ) -> tuple[Field, Field, Field]:
        """As `_at_once`, with new data for each step."""
        system, array, self._outflow = self._system, self._request.array, None
        first = change = none = flow = np.zeros_like(run.x)
        heat = np.zeros(3)
        for index in range(count):
            time, x = steps.moment(done + index), run.x + change
            system.linearise(x, time)
            if index == 0 or system.material_varies:
                flow = array.residual(system.network(time), run.x, none)
                self._made = None if system.nonlinear else self._made
            heat[:2] += steps.length * run.supply(x, time)
            source = (flow + system.inflow(time)) * self._norm(steps, time)
            change = self._sweeper(steps, time).advance(change, source, 1, self._tick)
            first = first if index else change
        return first, change, heat
