"""Runs in float64, which are the reference and show how far each node ranges."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from hopcell.golden.cnn.cells.model import RealModel
from hopcell.golden.cnn.cells.real import CHOICES
from hopcell.golden.cnn.equations.algebra import simplified
from hopcell.golden.cnn.equations.compiler import Graph, Stepping, discrete_rates
from hopcell.golden.cnn.equations.definition import Equations
from hopcell.golden.cnn.equations.terms import Term
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import NEIGHBOURS
from hopcell.golden.spec.errors import InputError

Progress = Callable[[float], None]

# A run is looked at between its stretches. On a large grid they are fewer, since a look takes time.
STRETCHES, LARGE_STRETCHES, LARGE_GRID = 64, 8, 1 << 17
LONGEST_STRETCH = 1 << 14
POWER_ITERATIONS = 12
# Beyond this, products of a few values leave float64's range.
HUGE = 1e100
# What a stage may round away in float64, as a share of the largest term in it.
NOISE = 2.0**-52
# A field that moves less than this share of the terms that cancel in it has that for its range.
LEAST_RANGE = 1e-7


@dataclass(frozen=True)
class Trial:
    """`fields` has the fields at each of `marks`, which count steps from 0 to the last.

    If the run blew up, that is by the time `failed_at`, and `fields` ends with the last sound ones.
    `ranges` has the least and the greatest value that each node was seen to take, and `extremes`
    those of each field between whole steps. If a cell ends by going to and fro, `flicker` has the
    fields at the other end of that swing. The fields in `still` moved too little to have a range of
    their own.
    """

    stepping: Stepping
    marks: list[int]
    fields: list[Field]
    ranges: Field
    extremes: Field
    failed_at: float | None = None
    flicker: Field | None = None
    still: frozenset[int] = frozenset()

    @property
    def spans(self) -> Field:
        """Each field's range over space and time, or its size if it is constant."""
        low, high = self.extremes.T
        spans: Field = np.where(high > low, high - low, abs(high))
        return spans

    def gaps(self, fields: list[Field]) -> Field:
        """How far other fields are from these at each mark: the most, as a share of the span."""
        pairs = zip(self.fields, fields, strict=True)
        gaps = np.array([list(map(_gap, *pair)) for pair in pairs])
        shares: Field = (gaps / np.maximum(self.spans, 1e-300)).max(axis=1)
        return shares


def marks_of(steps: int, snapshots: int) -> list[int]:
    marks: list[int] = np.unique(np.rint(np.linspace(0, steps, snapshots + 1)).astype(int)).tolist()
    return marks


def stretches(
    marks: list[int], longest: int, first: int | None = None
) -> Iterator[tuple[int, int]]:
    """Runs of steps that stop at each mark. They double in length from `first`."""
    length = first or longest
    for start, mark in pairwise(marks):
        while start < mark:
            yield start, (start := min(start + min(length, longest, LONGEST_STRETCH), mark))
            length = min(2 * length, longest)


def steps_between_looks(stepping: Stepping) -> int:
    """The most steps in a stretch of a trial."""
    large = prod(stepping.equations.cells) >= LARGE_GRID
    return min(-(-stepping.steps // (LARGE_STRETCHES if large else STRETCHES)), LONGEST_STRETCH)


def run_trial(
    stepping: Stepping,
    snapshots: int,
    progress: Progress = lambda share: None,
    *,
    thorough: bool = False,
    nudge: float = 0.0,
    flicker: float = 0.0,
) -> Trial:
    """The ranges come from a step in each stretch, or from all if the trial is `thorough`.

    Each cell's start is disturbed at random by a share `nudge` of its value. If `flicker` is
    given, a few more steps show whether a cell goes to and fro by that share of its field's span.
    """
    model = RealModel(stepping.graph.cell, stepping.equations.domain, stepping.coefficients)
    model.load(stepping.start)
    count = len(stepping.equations.fields)
    if nudge:
        noise = np.random.default_rng(1).uniform(-nudge, nudge, model.layers.shape)
        model.load(model.layers * (1 + noise))
    # A sample of the steps would miss a pulse in the data.
    thorough = thorough or stepping.cuts.size > 0
    marks, fields = marks_of(stepping.steps, snapshots), [model.layers[:count].copy()]
    layers = np.array([_extremes(layer) for layer in model.layers])
    extremes = layers[:count]
    registers = np.tile([np.inf, -np.inf], (len(stepping.graph.registers), 1))
    large = prod(stepping.equations.domain.shape) >= LARGE_GRID
    sound, failed_at = fields[0], None
    for start, stop in stretches(marks, steps_between_looks(stepping), 8 if large else 1):
        rows = stepping.registers(start, stop)
        registers = _joined(registers, np.column_stack([rows.min(axis=0), rows.max(axis=0)]))
        surveyed = len(rows) if thorough or not start else stepping.scheme.stages
        model.advance(rows, surveyed)
        seen = np.array([_extremes(field) for field in model.layers[:count]])
        if not _peak(seen) < HUGE:
            fields, failed_at = [*fields, sound], stop * stepping.step
            break
        extremes = _joined(extremes, seen)
        if stop in marks or not large:
            sound = model.layers[:count].copy()
        fields += [sound] * (stop in marks)
        progress(stop / stepping.steps)
    ranges, cell = model.ranges, stepping.graph.cell
    inputs = {
        "layer": _joined(layers, ranges[list(cell.results)]),
        "coefficient": np.array([_extremes(values) for values in stepping.coefficients]),
        "register": registers,
    }
    for index, node in enumerate(cell.nodes):
        if node.op in inputs:
            ranges[index] = inputs[node.op][int(node.value)]
    # A branch that is never taken may hold anything.
    ranges = np.where(ranges[:, :1] <= ranges[:, 1:], ranges.clip(-HUGE, HUGE), 0.0)
    # The stages within a step of Runge-Kutta's can overshoot far.
    extremes = extremes if stepping.scheme.stages > 1 else ranges[:count].copy()
    own_extremes = extremes.copy()
    for index, (size, rests) in enumerate(_cancelling_sizes(stepping, ranges)):
        low, high = extremes[index]
        if rests:
            ranges[index] = extremes[index] = -size, size
        elif 0 < high - low < LEAST_RANGE * size < HUGE:
            extremes[index] = low, low + LEAST_RANGE * size
    still = frozenset(np.flatnonzero((extremes != own_extremes).any(axis=1)).tolist())
    trial = Trial(stepping, marks, fields, ranges, extremes, failed_at, still=still)
    if flicker and not failed_at and _flickers(model, rows[-1], flicker * trial.spans):
        return replace(trial, flicker=model.layers[:count].copy())
    return trial


def _flickers(model: RealModel, registers: Field, least: Field) -> bool:
    """Whether a cell turns back twice in the next three steps, each time by its field's `least`."""
    least, rose, fell = least.reshape(-1, 1, 1, 1), np.array(True), np.array(True)
    for _ in range(3):
        rise = model.change_in_step(registers)[: len(least)]
        rose, fell = fell & (rise > least), rose & (rise < -least)
        if not (rose.any() or fell.any()):
            return False
    return True


def _cancelling_sizes(stepping: Stepping, ranges: Field) -> list[tuple[float, bool]]:
    """For each field: the size of what cancels in it, and whether it holds only float64's noise.

    That size is then its range, since noise is no yardstick. It is a running error bound, as in
    Higham's "Accuracy and Stability of Numerical Algorithms".
    """
    cell, peaks = stepping.graph.cell, np.abs(ranges).max(axis=1).tolist()
    noise = NOISE * stepping.steps * stepping.scheme.stages
    resting, results = dict[int, float](), cell.results[: len(stepping.equations.fields)]
    # A field may be at rest because another is.
    for _ in stepping.equations.fields:
        sizes: list[float] = []
        for index, node in enumerate(cell.nodes):
            own = [sizes[operand] for operand in node.operands]
            if node.op == "multiply":
                a, b = (peaks[operand] for operand in node.operands)
                # The peaks need not meet in one cell, as those of `q` and `1 / h` do not.
                size = max(own[0] * b, a * own[1]) * _share(peaks[index], a * b)
            elif node.op in ("add", "subtract", "tap", "scale"):
                size = max(own) * (2.0**node.value if node.op == "scale" else 1)
            elif node.op in (*CHOICES, *NEIGHBOURS):
                chosen = node.operands[node.op in CHOICES :]
                size = max(sizes[each] * _share(peaks[index], peaks[each]) for each in chosen)
            else:
                size = resting.get(index, peaks[index])
            sizes.append(size)
        for index, result in enumerate(results):
            if peaks[index] < noise * sizes[result] < HUGE:
                resting.setdefault(index, sizes[result])
    return [(resting.get(n, sizes[result]), n in resting) for n, result in enumerate(results)]


def _share(part: float, whole: float) -> float:
    return part / whole if part < whole else 1.0


def spectral_radius(
    equations: Equations, rates: Mapping[str, Term], states: list[tuple[float, Field]]
) -> float:
    """How strongly `rates` answer a small change of the fields, at the worst of several `states`.

    This is the nonlinear power method, as in Sommeijer, Shampine and Verwer's RKC, taken two steps
    at a time because waves come in pairs. It errs on the low side.
    """
    results = [simplified(rate) for rate in discrete_rates(equations, rates).values()]
    graph = Graph(equations, list(rates), results)
    model = RealModel(graph.cell, equations.domain, graph.coefficient_values({}))
    # The finest ripple is the fastest to decay, and noise holds all the rest.
    ripple = np.indices(equations.domain.shape, sparse=True)
    start = np.random.default_rng(1).random(model.layers.shape) - sum(ripple) % 2
    radius = 0.0
    for time, fields in states:
        registers = graph.register_values({"t": np.array([time])})
        model.load(fields)
        model.advance(registers)
        base, change, growths = model.layers.copy(), start.copy(), [0.0]
        for name, rate in zip(rates, base, strict=True):
            if not (time or np.isfinite(rate).all()):
                raise InputError(f"the equation of {name} is not a finite number at the start")
        size = 1e-7 * _sizes(fields, base * equations.end)
        norm = _peak(change)
        while len(growths) <= POWER_ITERATIONS and 0 < norm < np.inf:
            # In place, since on a large grid this costs more than the step does.
            np.add(fields, np.multiply(change, size / norm, out=change), out=model.layers)
            model.advance(registers)
            np.divide(np.subtract(model.layers, base, out=change), size, out=change)
            if not np.isfinite(norm := _peak(change)):
                norm = _peak(np.nan_to_num(change, copy=False))
            growths.append(norm)
        radius = max(radius, float(np.sqrt(prod(growths[-2:]))))
    return radius


def _sizes(fields: Field, drifts: Field) -> Field:
    """Each field's own size, since their units differ.

    One that is 0 takes a little of how far it `drifts`, or else the least size of the others.
    """
    sizes = np.array([_peak(a) or 1e-4 * _peak(b) for a, b in zip(fields, drifts, strict=True)])
    known = (sizes > 0) & (sizes < HUGE)
    return np.where(known, sizes, sizes[known].min(initial=1.0)).reshape(-1, 1, 1, 1)


def _peak(values: Field) -> float:
    """The largest magnitude, or NaN."""
    return abs(float(np.maximum(values.max(), -values.min())))


def _gap(first: Field, second: Field) -> float:
    """The largest difference. Pieces stay in the cache, and need no fresh pages."""
    flags: list[Any] = ["external_loop", "buffered"]
    pieces = np.nditer((first, second), flags, buffersize=1 << 15)
    return float(np.max([_peak(a - b) for a, b in pieces]))


def _extremes(values: Field) -> tuple[float, float]:
    return values.min(), values.max()


def _joined(ranges: Field, others: Field) -> Field:
    return np.column_stack([np.fmin(ranges, others)[:, 0], np.fmax(ranges, others)[:, 1]])
