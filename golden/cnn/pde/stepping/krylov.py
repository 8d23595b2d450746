"""Linear problems in time, without time steps: a rational Krylov method (Ruhe, 1984).

The array solves `(A + shift·C)·z = load` for shifts that span the data's time scales. The host
projects the problem on those fields and integrates it exactly. Each round adds the errors
that this solution's residual causes, until a round no longer changes it. The number of solves
hardly grows with the length of a trace.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from math import ceil, log, prod

import numpy as np

from hopcell.golden.cnn.pde.balance import refine_flows
from hopcell.golden.cnn.pde.discretisation.materials import Flags
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.linear.conjugate_gradients import LinearSolver
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.stepping.forcing import Forcing, make_forcing
from hopcell.golden.cnn.pde.stepping.reduced import ReducedModel, smooth
from hopcell.golden.cnn.pde.stepping.schedule import TRACE_ROWS
from hopcell.golden.cnn.pde.stepping.timeline import Timeline, inside
from hopcell.golden.cnn.pde.trajectory import Request, Trajectory

# Limits on the basis: its fields, the numbers in all of them, and the fewest worth a try.
MAX_FIELDS, MAX_NUMBERS, FEWEST_FIELDS = 1200, 1 << 26, 48
# The ratio between two shifts, and the most cells for which the solvers of all shifts are kept.
RATIO, MAX_CACHED_CELLS = 8.0, 1 << 21
MAX_ROUNDS = 30
# The readings at which the error is checked, and the numbers in fields that are made together.
MAX_CHECKED, BLOCK_NUMBERS = 200, 1 << 21
# With at most so many pieces, the first moments of each are looked at too, down to this share.
FEW_PIECES, EARLIEST = 16, 2.0**-6
# A user's `step` sets the time between readings, up to this many.
MAX_READINGS = 10_000
# Below this, the projection's own rounding comes too close.
FINEST_TOLERANCE = 1e-7


def project(request: Request, timeline: Timeline, step: float) -> Trajectory | None:
    """The solution, or None if the problem does not suit this method."""
    system = request.system
    most = min(MAX_FIELDS, MAX_NUMBERS // prod(system.grid.shape))
    empty = system.inactive is not None and system.inactive.all()
    if most < FEWEST_FIELDS or request.tolerance < FINEST_TOLERANCE or empty:
        return None
    forcing = make_forcing(system, timeline.between_jumps(), most)
    if forcing is None:
        return None
    projection = _Projection(request, forcing, _with_readings(timeline, step), most)
    for number in range(MAX_ROUNDS):
        request.progress(1 - 0.6**number)
        if not projection.enrich():
            break
        if projection.has_converged() and not projection.finds_higher():
            return projection.record()
    return None


def _with_readings(timeline: Timeline, step: float) -> Timeline:
    """With edges at all the times at which the solution is to be read."""
    edges, end = timeline.edges, timeline.edges[-1]
    longest = max(min(step, end / TRACE_ROWS), end / MAX_READINGS)
    counts = np.ceil(np.diff(edges) / longest - 1e-7).astype(int).clip(1)
    passed = np.r_[0, np.cumsum(counts)]
    timeline = timeline.split(np.interp(np.arange(passed[-1]), passed, edges))
    starts = np.flatnonzero(timeline.jumps[:-1])
    if len(starts) > FEW_PIECES:
        return timeline
    early = np.outer(np.diff(timeline.edges)[starts], np.geomspace(EARLIEST, 0.5, 6))
    return timeline.split((timeline.edges[starts, np.newaxis] + early).ravel())


def _roughly(limit: float, x: Field) -> float:
    """The error that a new field `x` of the basis may have. The next round makes up for it."""
    return max(4 * limit, 0.05 * peak(x))


class _Projection:
    def __init__(self, request: Request, forcing: Forcing, timeline: Timeline, most: int) -> None:
        self._request, self._system, self._forcing = request, request.system, forcing
        self._lowest = 1 / float(timeline.edges[-1])
        self._model = model = ReducedModel(request, forcing.loads, self._lowest, most)
        self._solvers, self._initial = request.solvers(0.0), self._system.initial()
        self._shifted: dict[float, tuple[LinearSolver, Field]] = {}
        self._use(timeline)
        # With a constant in the basis, the model conserves heat.
        model.extend(np.ones((1, len(model.capacity))))
        self._find_range(_rows(self._coordinates(timeline), self._sample))
        self._error, self._extremes = np.inf, np.empty(0)
        self._history: list[tuple[int, float]] = []

    def _use(self, timeline: Timeline) -> None:
        """Take `timeline`, and pick the readings to check: a sample, and the data's extremes."""
        self._timeline, edges = timeline, timeline.edges
        self._first, self._last = first, last = self._forcing.between(edges)
        self._moments = inside(edges[1:], edges[:-1], edges[1:])
        self._sample = np.zeros(len(last), bool)
        self._sample[np.random.default_rng(0).permutation(len(last))[:MAX_CHECKED]] = True
        jumps = np.abs(first - np.vstack([0 * last[:1], last[:-1]]))
        self._sample[
            np.r_[jumps.argmax(axis=0), np.abs(last).argmax(axis=0), np.diff(edges).argmin(), -1]
        ] = True

    def _coordinates(self, timeline: Timeline) -> Iterator[Field]:
        own = timeline is self._timeline
        signals = (self._first, self._last) if own else self._forcing.between(timeline.edges)
        return (chunk for chunk, _ in self._model.integrate(timeline.edges, *signals))

    def _changes(self, coordinates: Field) -> Iterator[Field]:
        """The change in the free cells for each row of coordinates."""
        basis = self._model.basis
        rows = max(BLOCK_NUMBERS // basis.shape[1], 4)
        for start in range(0, len(coordinates), rows):
            yield from coordinates[start : start + rows] @ basis

    def _find_range(self, checked: Field) -> None:
        """From some of the coordinates at the checked readings, so it errs on the small side."""
        largest = np.linalg.norm(checked, axis=1).argmax()
        some = np.unique(np.r_[np.linspace(0, len(checked) - 1, 8).astype(int), largest])
        self._scout = Trajectory(self._request, "krylov")
        self._scout.widen(self._initial, 0.0)
        for moment, change in zip(
            self._moments[self._sample][some], self._changes(checked[some]), strict=True
        ):
            self._scout.widen(self._initial + self._model.spread(change), moment)

    def _shifts(self) -> Field:
        """From the whole run's rate up to one that is fast beside the closest readings."""
        model, lowest = self._model, 2 * self._lowest
        fastest = min(
            30 / np.diff(self._timeline.edges).min(), 2 * (model.diagonal / model.capacity).max()
        )
        count = 1 + ceil(log(max(fastest / lowest, 1), RATIO))
        return np.asarray(lowest * RATIO ** np.arange(count))

    def _solver(self, shift: float) -> tuple[LinearSolver, Field]:
        if len(self._shifted) * self._initial.size > MAX_CACHED_CELLS:
            self._shifted.clear()
        if shift not in self._shifted:
            leak = self._model.spread(shift * self._model.capacity)
            self._shifted[shift] = LinearSolver(self._solvers, leak), leak
        return self._shifted[shift]

    def enrich(self) -> bool:
        """Add the errors that matter at each shift to the basis. False if it is full."""
        model, edges = self._model, self._timeline.edges
        checked = before = _rows(self._coordinates(self._timeline), self._sample)
        worst = 0.0
        for shift in self._shifts().tolist():
            solver, errors, small = self._solver(shift)[0], [], 0
            smoothed = _rows(smooth(shift, edges, self._first, self._last), self._sample)
            for residual in model.residuals(shift, checked, smoothed):
                limit = max(self._scout.allowed() / 8, self._request.tolerance * worst)
                error = solver.solve(residual, partial(_roughly, limit)).values
                worst = max(worst, size := peak(error))
                if size > limit:
                    errors.append(error.ravel()[model.free])
                elif (small := small + 1) == 2:
                    break
            if errors:
                if not model.extend(np.array(errors)):
                    return False
                checked = _rows(self._coordinates(self._timeline), self._sample)
        self._find_range(checked)
        gaps = checked - np.pad(before, ((0, 0), (0, checked.shape[1] - before.shape[1])))
        self._error = max(map(peak, self._changes(gaps))) if gaps.any() else worst
        self._history.append((self._request.array.updates, self._error))
        return True

    def has_converged(self) -> bool:
        return self._error <= self._scout.allowed()

    def finds_higher(self) -> bool:
        """Search the times around the highest reading for a higher value, and read there too.

        Returns whether it is so soon after a jump that the model must be checked again.
        """
        timeline, edges = self._timeline, self._timeline.edges
        initial = self._initial.ravel()[self._model.free]

        def tops(coordinates: Field) -> Field:
            return np.array([(initial + change).max() for change in self._changes(coordinates)])

        found = np.concatenate([[initial.max()], *map(tops, self._coordinates(timeline))])
        top = int(found.argmax())
        self._extremes = edges[np.argsort(found)[-MAX_CHECKED:]]
        around = slice(max(top - 1, 0), min(top + 1, len(edges) - 1))
        shares = np.r_[np.geomspace(2.0**-12, 2.0**-5, 8), np.arange(1, 16) / 16]
        times = (edges[around, np.newaxis] + np.outer(np.diff(edges)[around], shares)).ravel()
        closer = timeline.split(times)
        new = ~np.isin(closer.edges[1:], edges)
        others = tops(_rows(self._coordinates(closer), new))
        if others.max(initial=-np.inf) <= found[top] + self._scout.allowed():
            return False
        time = closer.edges[1:][new][others.argmax()]
        self._use(timeline.split(np.array([time])))
        self._sample[edges.searchsorted(time) - 1] = True
        return bool(time - edges[timeline.jumps & (edges < time)][-1] < np.diff(edges).min())

    def record(self) -> Trajectory:
        request, system, model, timeline = self._request, self._system, self._model, self._timeline
        run = Trajectory.begin(request, "krylov")
        run.error, run.history = self._error, self._history
        edges, integral = timeline.edges, np.zeros(len(model.basis))
        # Of a long trace, only the readings that are asked for, or that may be extremes, are made.
        wanted = (
            self._sample | timeline.kept[1:] | request.traces | np.isin(edges[1:], self._extremes)
        )
        columns = edges[1:], self._moments, timeline.kept[1:]
        readings = zip(*(column[wanted].tolist() for column in columns), strict=True)
        for coordinates, part in model.integrate(edges, self._first, self._last):
            integral += part
            wanted, own = np.split(wanted, [len(coordinates)])[::-1]
            for change, reading in zip(self._changes(coordinates[own]), readings, strict=False):
                run.record(self._initial + model.spread(change), *reading)
        lengths, run.steps = np.diff(edges), len(edges) - 1
        forced = lengths @ (self._first + self._last) / 2 @ model.loads.sum(axis=1)
        taken = self._solvers.network.sink.ravel()[model.free] @ (integral @ model.basis)
        pieces = self._forcing.edges
        run.generated = float(system.generated((pieces[:-1] + pieces[1:]) / 2) @ np.diff(pieces))
        run.entered = float(forced - taken) - run.generated
        storing = model.spread(model.capacity * model.slope(coordinates[-1], self._last[-1]))
        solver, leak = self._solver(float(self._shifts()[-1]))
        run.flows = refine_flows(run, solver, storing, leak)
        return run


def _rows(chunks: Iterable[Field], wanted: Flags) -> Field:
    """The `wanted` rows of a table that comes in chunks."""
    parts, start = [], 0
    for chunk in chunks:
        parts.append(chunk[wanted[start : start + len(chunk)]])
        start += len(chunk)
    return np.vstack(parts)
