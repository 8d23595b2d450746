"""The choice of scheme and step, by trial runs in float64."""

from dataclasses import dataclass
from itertools import product
from math import ceil, prod, sqrt

import numpy as np

from hopcell.golden.cnn.equations.compiler import LIMITED, Stepping
from hopcell.golden.cnn.equations.definition import Equations
from hopcell.golden.cnn.equations.differences import Differences, only_diffuses, transport
from hopcell.golden.cnn.equations.readings import with_sides
from hopcell.golden.cnn.equations.schemes import EULER, LEAPFROG, RUNGE_KUTTA, SCHEMES, Scheme
from hopcell.golden.cnn.equations.shocks import needs_limiter, zigzags
from hopcell.golden.cnn.equations.terms import ZERO, Term, Varies
from hopcell.golden.cnn.equations.timeline import cuts_in_time, halved
from hopcell.golden.cnn.equations.trial import (
    LARGE_GRID,
    Progress,
    Trial,
    run_trial,
    spectral_radius,
    steps_between_looks,
)
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import Cell
from hopcell.golden.spec.errors import InputError, WorkError

MAX_STEPS, MAX_UPDATES, FEWEST_STEPS = 10**8, 10**14, 16
# The share of the stable step that is taken, and the share of the tolerance that steps may use.
SAFETY, STEP_SHARE = 0.9, 0.5
# Euler's error is seldom below this over the number of steps, so fewer are not worth a trial.
EULER_ERROR = 0.1
# The user's own steps of Euler's count as unstable if they end this share of the range off.
EULER_GROWTH = 0.25
MAX_REFINEMENTS, MAX_FITTING_HALVINGS = 14, 8
# Just before a blow-up, each step is split into so many to see whether it is real.
CLOSE_UP, CLOSE_UP_STRETCHES = 32, 4
CHEAP_UPDATES, CHEAP_STEPS = 10**8, 10**5
# If halved steps of leapfrog are still so many times too coarse, Runge-Kutta's are cheaper.
LEAPFROG_EXCESS = 16
# A cell that goes to and fro by this share of the tolerance at each step may be unstable.
FLICKER = 0.1
# A limiter that makes a field range this much further has upset a balance, as of a lake at rest.
UPSET = 100
# The disturbance that tests for chaos, and the finest that arithmetic gets.
NUDGE, FINEST = 1e-12, 1e-15
JUMPS = ("select", "floor")


@dataclass(frozen=True)
class Plan:
    """The chosen steps, and their error as a share of the span. None if the user fixed them."""

    trial: Trial
    step_error: float | None


class _BlowUpError(WorkError):
    def __init__(self, trial: Trial) -> None:
        super().__init__(
            f"the solution blows up by t = {trial.failed_at:.3g}, however short the steps: it "
            "grows without bound, or leaves the domain of a function such as sqrt or log"
        )


def plan_steps(
    equations: Equations,
    tolerance: float,
    snapshots: int,
    progress: Progress = lambda share: None,
    cell: Cell | None = None,
) -> Plan:
    """The cheapest steps that are stable and leave room in the tolerance, for a `cell` or any."""
    return _Planner(equations, tolerance, snapshots, progress, cell).plan()


def refuse_chaos(trial: Trial, tolerance: float) -> None:
    """Stop if the solution is so sensitive that no arithmetic could meet the tolerance."""
    other = run_trial(trial.stepping, len(trial.marks) - 1, nudge=NUDGE)
    gap = 1.0 if other.failed_at else trial.gaps(other.fields).max()
    if gap > min(0.01, tolerance * NUDGE / FINEST):
        raise WorkError(
            f"the solution is chaotic or unstable: a change of {NUDGE:g} at the start grows to "
            f"{gap:.1g} of the range, so no arithmetic can meet the tolerance; end it earlier"
        )


class _Planner:
    def __init__(
        self,
        equations: Equations,
        tolerance: float,
        snapshots: int,
        progress: Progress,
        cell: Cell | None,
    ) -> None:
        self._cell, method = cell, cell.scheme if cell else None
        self._equations, self._snapshots, self._progress = equations, snapshots, progress
        self._tolerance, self._method = tolerance, method
        self._orders = {unknown.order for unknown in equations.fields.values()}
        self._plain = LEAPFROG if self._orders == {2} else EULER
        self._speeds: dict[int, float] = {}
        self._cuts: Field = np.empty(0)
        self._transports = {
            axis: rates
            for axis in Differences(equations).axes
            if set((rates := self._transport(axis)).values()) != {ZERO}
        }
        if method is not None and method.removesuffix(LIMITED) not in SCHEMES:
            raise InputError("this core was not generated from equations")

    def plan(self) -> Plan:
        equations, method = self._equations, self._method
        if equations.fixed and equations.step and method in (None, self._plain.name):
            given = self._run(self._plain, _count(equations.end / equations.step), FLICKER)
            if not given.failed_at and self._is_stable(given):
                return Plan(given, None)
        starts = [equations.at_start(u.initial) for u in equations.fields.values()]
        start = np.array([np.broadcast_to(each, equations.domain.shape) for each in starts])
        # Data that varies in time may be at its stiffest anywhere.
        states = [(time, start) for time in self._survey_times()]
        trial: Trial | None
        try:
            plan = self._converged(states)
            trial = plan.trial
            limited = method.endswith(LIMITED) if method else self._needs_limiter(trial, states)
        except _BlowUpError:
            if not self._transports or (method and not method.endswith(LIMITED)):
                raise
            limited, trial = True, None
        central = plan if trial and not method else None
        for _ in range(4 * limited):
            seen = [*states, *([(equations.end, trial.fields[-1])] if trial else [])]
            speeds = {axis: self._speed(axis, seen) for axis in self._transports}
            if self._speeds and all(speeds[a] <= 1.1 * self._speeds[a] for a in speeds):
                break
            self._speeds = speeds
            plan = self._converged(seen)
            trial = plan.trial
        if central:
            moves = central.trial.spans > 0
            if (plan.trial.spans > UPSET * central.trial.spans)[moves].any():
                return central
        return plan

    def _transport(self, axis: int) -> dict[str, Term]:
        fields = self._equations.fields.items()
        return {name: transport(u.change, axis) if u.order == 1 else ZERO for name, u in fields}

    def _speed(self, axis: int, states: list[tuple[float, Field]]) -> float:
        equations = self._equations
        # What enters through a side may be faster than anything inside.
        states = [*states, *((time, with_sides(equations, at, axis, time)) for time, at in states)]
        radius = spectral_radius(equations, self._transports[axis], states)
        # The estimate errs low, and too little damping lets a field overshoot.
        return 1.05 * radius * equations.values(equations.spacing(axis)).item()

    def _survey_times(self) -> Field:
        changes = (unknown.change for unknown in self._equations.fields.values())
        timed = any(Varies.IN_TIME in change.varies for change in changes)
        return np.linspace(0, self._equations.end, 4 if timed else 1)

    def _fastest_rate(self, states: list[tuple[float, Field]]) -> float:
        """Of decay, or the highest frequency."""
        equations, fastest = self._equations, 0.0
        for order in self._orders:
            rates = {n: u.change if u.order == order else ZERO for n, u in equations.fields.items()}
            radius = spectral_radius(equations, rates, states)
            fastest = max(fastest, radius if order == 1 else sqrt(radius))
        # Where the limiter is fully on, it damps the finest ripple at twice the speed a cell.
        spacings = {a: equations.values(equations.spacing(a)).item() for a in self._speeds}
        return fastest + sum(speed / spacings[axis] for axis, speed in self._speeds.items())

    def _is_stable(self, trial: Trial) -> bool:
        """Whether steps that stayed finite did more than that."""
        start = trial.fields[0]
        began_rough = any(
            zigzags(values, axis, span)
            for axis, (values, span) in product(
                self._transports, zip(start, trial.spans, strict=True)
            )
        )
        if not began_rough and self._needs_limiter(trial, [(0.0, start)]):
            return False
        if self._grows(trial):
            return False
        # Steps that are too long overshoot, to and fro. On a large grid, that alone is tested.
        if trial.flicker is None and prod(self._equations.cells) >= LARGE_GRID:
            return True
        swing = [] if trial.flicker is None else [trial.fields[-1], trial.flicker]
        states = [(0.0, trial.fields[0]), *((self._equations.end, fields) for fields in swing)]
        rate = self._fastest_rate(states)
        return rate * trial.stepping.step <= self._plain.damping_limit * (1 + 1e-6)

    def _grows(self, trial: Trial) -> bool:
        """Whether Euler's steps have fed a wave, as they do at any length if nothing damps it."""
        fields = self._equations.fields.items()
        if all(u.order == 2 or only_diffuses(name, u.change) for name, u in fields):
            return False
        other = self._run(RUNGE_KUTTA, trial.stepping.steps)
        return bool(other.failed_at) or other.gaps(trial.fields).max() > EULER_GROWTH

    def _needs_limiter(self, trial: Trial, states: list[tuple[float, Field]]) -> bool:
        seen = [*states, (self._equations.end, trial.fields[-1])]
        return needs_limiter(trial, self._transports, lambda axis: self._speed(axis, seen))

    def _converged(self, states: list[tuple[float, Field]], leapfrog: bool = True) -> Plan:
        """Shorten the steps until two runs agree."""
        rate, allowed = self._fastest_rate(states), STEP_SHARE * self._tolerance
        longest = self._equations.end / self._fewest_steps(RUNGE_KUTTA, rate)
        # Only Runge-Kutta can change its step on the way, by its gains.
        self._cuts = cuts_in_time(self._equations, longest)
        leapfrog = leapfrog and self._plain == LEAPFROG and not self._cuts.size
        scheme = LEAPFROG if leapfrog else RUNGE_KUTTA
        scheme = SCHEMES[self._method.removesuffix(LIMITED)] if self._method else scheme
        if self._cuts.size and scheme != RUNGE_KUTTA:
            raise InputError("this core takes equal steps, which cannot follow the data in time")
        coarse = self._first_sound(scheme, self._fitting(scheme, self._fewest_steps(scheme, rate)))
        steps = self._fewest_steps(EULER, rate)
        free = not (self._method or self._transports or self._cuts.size)
        if free and self._orders == {1} and steps * allowed >= EULER_ERROR:
            euler = self._run(EULER, steps)
            if not euler.failed_at and (gap := coarse.gaps(euler.fields).max()) <= allowed:
                return Plan(euler, float(gap))
        order = min(scheme.order, 2 if self._is_smooth(coarse.stepping) else 1)
        for refinement in range(MAX_REFINEMENTS):
            self._cuts = halved(self._cuts, coarse.stepping.step)
            fine = self._first_sound(scheme, 2 * coarse.stepping.steps)
            gap = float(fine.gaps(coarse.fields).max())
            fine_error = gap / (2**order - 1)
            if gap + fine_error <= allowed:
                return Plan(coarse, gap + fine_error)
            if fine_error <= allowed:
                return Plan(fine, fine_error)
            if scheme == LEAPFROG and not self._method and fine_error > LEAPFROG_EXCESS * allowed:
                return self._converged(states, leapfrog=False)
            if refinement == 2:
                refuse_chaos(fine, self._tolerance)
            coarse = fine
        raise WorkError(
            f"{coarse.stepping.steps:,} steps still leave an error of {fine_error:.1g} of the "
            "range; allow a larger tolerance, or smooth the jumps in the equations"
        )

    def _is_smooth(self, stepping: Stepping) -> bool:
        """Whether the cell has no switch that can flip in the middle of a step."""
        nodes = stepping.graph.cell.nodes
        tests = (nodes[node.operands[0]] for node in nodes if node.op in JUMPS)
        return all(test.op in ("coefficient", "register") for test in tests)

    def _fewest_steps(self, scheme: Scheme, rate: float) -> int:
        equations = self._equations
        waves = self._transports or 2 in self._orders
        limit = SAFETY * (scheme.wave_limit if waves else scheme.damping_limit)
        steps = max(equations.end * rate / limit, equations.end / (equations.step or np.inf))
        # Runs with different steps are compared at the snapshots, so those must fall on steps.
        steps = _count(max(steps, FEWEST_STEPS) / self._snapshots)
        return steps * self._snapshots

    def _fitting(self, scheme: Scheme, steps: int) -> int:
        """More `steps` if that lets a given cell's inputs hold the values, as when rates fall."""
        if (cell := self._cell) is None:
            return steps
        limits = [2.0 ** (n.width - 1 - n.fraction) for n in cell.coefficients + cell.registers]
        for more in (steps << halvings for halvings in range(MAX_FITTING_HALVINGS + 1)):
            stepping = Stepping(self._equations, scheme, more, self._speeds)
            if stepping.signature != cell.signature:
                break
            values = *stepping.coefficients, *stepping.registers(0, 1).T
            if all(abs(own).max() <= limit for own, limit in zip(values, limits, strict=True)):
                return more
        return steps

    def _first_sound(self, scheme: Scheme, steps: int) -> Trial:
        """Halve the step while the run blows up, unless that no longer puts the blow-up off."""
        times: list[float] = []
        while (trial := self._run(scheme, steps)).failed_at:
            times.append(trial.failed_at)
            settled = len(times) >= 4 and 0.8 * max(times[-3:]) <= min(times[-3:])
            settled = settled and self._fails_up_close(trial)
            if settled or len(times) > 2 * MAX_REFINEMENTS or 2 * steps > MAX_STEPS:
                raise _BlowUpError(trial)
            steps *= 2
        return trial

    def _fails_up_close(self, trial: Trial) -> bool:
        """Whether far shorter steps fail there too. If not, the equations only turned stiff."""
        own, stop = trial.stepping, trial.failed_at or 0.0
        # A field that steps across a pole may blow up long after, so a cheap run is split whole.
        affordable = min(CHEAP_UPDATES // prod(self._equations.cells), CHEAP_STEPS)
        count = max(CLOSE_UP_STRETCHES * steps_between_looks(own) * CLOSE_UP, affordable)
        cuts = stop - (np.arange(count) + 0.5) * own.step / CLOSE_UP
        cuts = np.union1d(own.cuts, cuts[cuts > 0])
        closer = Stepping(self._equations, RUNGE_KUTTA, own.steps, self._speeds, cuts)
        return (run_trial(closer, self._snapshots).failed_at or np.inf) <= stop

    def _run(self, scheme: Scheme, steps: int, flicker: float = 0.0) -> Trial:
        if (
            steps > MAX_STEPS
            or (steps + self._cuts.size) * prod(self._equations.cells) > MAX_UPDATES
        ):
            raise WorkError(
                f"the equations are too stiff for explicit steps: they take {steps:.3g}; "
                "use fewer cells or an earlier end"
            )
        stepping = Stepping(self._equations, scheme, steps, self._speeds, self._cuts)
        return run_trial(
            stepping, self._snapshots, self._progress, flicker=flicker * self._tolerance
        )


def _count(steps: float) -> int:
    return max(ceil(min(steps, 1e30) * (1 - 1e-12)), 1)
