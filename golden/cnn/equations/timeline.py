"""The moments at which a step must end, so as not to pass over a jump or a pulse in the data."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.cnn.equations.definition import TIME, Equations
from hopcell.golden.cnn.equations.differences import Differences
from hopcell.golden.cnn.equations.terms import Term, Varies, ordered
from hopcell.golden.cnn.pde.problem.expressions import Tree, evaluate, variables_in
from hopcell.golden.cnn.pde.problem.intervals import between, bound, exactly
from hopcell.golden.cnn.pde.problem.quantities import Field, Series
from hopcell.golden.cnn.pde.problem.survey import STRAIGHT, UnboundedError, parts_in, survey
from hopcell.golden.spec.errors import InputError

# A step that starts at a jump starts this share of the time after it, to see the new value.
JUST_AFTER = 1 + 1e-13
# A function of a place and the time is first followed in so many cells.
SAMPLED_CELLS = 256
# The other cells are screened so many at a time, for steps of at least this share of the time.
SCREENED_CELLS, SHORTEST_SHARE = 1 << 12, 2.0**-12

Indices = NDArray[np.int64]


class _Part(NamedTuple):
    """A function of the time within a `term`, and the values of its `places` on the grid."""

    term: Term
    tree: Tree
    places: dict[str, Field]

    def in_cells(self, shape: tuple[int, ...], cells: Indices | slice) -> dict[str, Field]:
        return {name: np.broadcast_to(own, shape).flat[cells] for name, own in self.places.items()}


def cuts_in_time(equations: Equations, longest: float) -> Field:
    """The jumps, and enough moments in what bends too fast for steps that are `longest`."""
    roots, on_side = [], Differences(equations).on_side
    for unknown in equations.fields.values():
        roots.append(unknown.change)
        for (axis, side), condition in unknown.sides.items():
            roots += [on_side(term, axis, side) for term in condition.values()]
    series = {n: each for n, each in equations.given.items() if isinstance(each, Series)}

    def is_written_in_time(term: Term) -> bool:
        timed = Varies.IN_TIME in term.varies and Varies.WITH_FIELDS not in term.varies
        return timed and not any(each.name in series for each in ordered([term]))

    cuts, parts, end = [np.empty(0)], list[_Part](), equations.end
    for term in ordered(roots, is_written_in_time):
        if term.name in series:
            cuts.append(series[term.name].times * JUST_AFTER)
        elif term != TIME and is_written_in_time(term):
            whole, places = equations.tree(term, leaves=Varies.IN_SPACE)
            for tree in parts_in(whole, TIME.name, frozenset()):
                names = sorted(variables_in(tree)[-1] - {TIME.name})
                parts.append(_Part(term, tree, {name: places[name] for name in names}))
    samples = [_lively_cells(part, end) for part in parts]
    for part, cells in zip(parts, samples, strict=True):
        cuts += _features(part, cells, end, longest)
    steps = np.linspace(0, end, round(min(end / longest, 1 / SHORTEST_SHARE)) + 1)
    edges = np.unique(np.concatenate([steps, *cuts]).clip(0, end))
    for part, cells in _missed_cells(parts, samples, edges):
        cuts += _features(part, cells, end, longest)
    found = np.unique(np.concatenate(cuts))
    return found[(found > 0) & (found < end)]


def halved(cuts: Field, step: float) -> Field:
    """The `cuts` for steps of half the length: the pieces beside each are halved as well."""
    before = np.floor(cuts / step) * step
    edges = np.unique(np.concatenate([cuts, before, before + step]))
    is_cut, lengths = np.isin(edges, cuts), np.diff(edges)
    split = (is_cut[:-1] | is_cut[1:]) & (lengths > 1e-12 * edges[1:])
    return np.union1d(cuts, (edges[:-1] + lengths / 2)[split])


def _features(
    part: _Part, cells: Mapping[str, Field], end: float, longest: float
) -> Iterator[Field]:
    try:
        found = survey(part.tree, TIME.name, end, cells)
    except UnboundedError:
        raise InputError(
            f'{part.term} changes too wildly to be followed; give a step and method = "explicit"'
        ) from None
    yield np.array(found.jumps) * JUST_AFTER
    for start, stop, bending in np.vstack([np.empty((0, 3)), *found.slopes]):
        if bending * longest > 1:
            yield np.linspace(start, stop, ceil((stop - start) * bending) + 1)


def _shape_of(parts: Sequence[_Part]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(own.shape for part in parts for own in part.places.values()))


def _lively_cells(part: _Part, end: float) -> dict[str, Field]:
    """The values of the places in a sample of the cells.

    Each cell's chance is in proportion to a bound on how far the part moves there, so a pulse in
    one small spot is among them.
    """
    cells = part.in_cells(shape := _shape_of([part]), slice(None))
    if prod(shape) <= SAMPLED_CELLS:
        return cells
    variables = {name: exactly(values) for name, values in cells.items()}
    low, high = bound(part.tree, variables | {TIME.name: between(0.0, end)}).value
    with np.errstate(all="ignore"):
        swings = np.broadcast_to(np.fmin(high - low, 1e100), prod(shape)).cumsum()
    # Multiples of the golden ratio fall in step with no row's length.
    shares = np.arange(1, SAMPLED_CELLS + 1) * 0.6180339887498949 % 1
    chosen = np.unique(swings.searchsorted(shares * swings[-1]))
    return {name: values[chosen] for name, values in cells.items()}


def _missed_cells(
    parts: Sequence[_Part], samples: Sequence[Mapping[str, Field]], edges: Field
) -> Iterator[tuple[_Part, dict[str, Field]]]:
    """Each part, in the cells where a pulse may lie unseen between two of the steps' `edges`.

    That takes a part that goes out and back within a step, or two parts that both jump in it. A
    lone jump is left to the comparison of two runs, which sees it.
    """
    pairs = zip(parts, samples, strict=True)
    screens = [_Screen(*pair, edges) for pair in pairs if prod(_shape_of(pair[:1])) > SAMPLED_CELLS]
    if not screens:
        return
    shape, missed = _shape_of([screen.part for screen in screens]), []
    for first in range(0, prod(shape), SCREENED_CELLS):
        cells = np.arange(first, min(first + SCREENED_CELLS, prod(shape)))
        jumps = np.concatenate([screen.jumps(shape, cells) for screen in screens])
        found, counts = np.unique(jumps, return_counts=True)
        missed.append(np.unique(found[counts > 1] // len(edges)))
    if (cells := np.concatenate(missed)).size:
        for part in (screen.part for screen in screens):
            values = np.unique(list(part.in_cells(shape, cells).values()), axis=1)
            yield part, dict(zip(part.places, values, strict=True))


class _Screen:
    """Halves runs of steps until a part is proved too slow in them to cross its range in a step."""

    def __init__(self, part: _Part, sample: Mapping[str, Field], edges: Field) -> None:
        self.part, self._edges = part, edges
        # The longest step in each run of 1, 2, 4 ... steps.
        self._longest = [np.diff(edges)]
        while len(last := self._longest[-1]) > 1:
            self._longest.append(np.maximum.reduceat(last, np.arange(0, len(last), 2)))
        # A few cells show what the part adds up to, and so what is too little to matter.
        few = {name: values[:: -(-len(values) // 8)] for name, values in sample.items()}
        values = np.nan_to_num(evaluate(part.tree, few | {TIME.name: edges[:, np.newaxis]}))
        with np.errstate(all="ignore"):
            away = abs(values[1:] - np.median(values[:: -(-len(edges) // 9)], axis=0))
            self._slight = STRAIGHT * float((self._longest[0] @ away).max()) / edges[-1]

    def jumps(self, shape: tuple[int, ...], cells: Indices) -> Indices:
        """`cell * len(edges) + step` for each jump, and twice for what may go out and back."""
        edges, places = self._edges, self.part.in_cells(shape, cells)
        cell, run = np.arange(len(cells)), np.zeros(len(cells), np.int64)
        for level, longest in reversed(list(enumerate(self._longest))):
            cell, run = cell[run < len(longest)], run[run < len(longest)]
            ends = edges[np.minimum([run << level, run + 1 << level], len(edges) - 1)]
            variables = {name: exactly(values[cell]) for name, values in places.items()}
            (low, high), slope = bound(self.part.tree, variables | {TIME.name: between(*ends)})
            with np.errstate(all="ignore"):
                in_a_step = np.maximum(slope.high, -slope.low) * longest[run]
                slow = in_a_step < np.maximum((1 + STRAIGHT) * (high - low), self._slight)
                sharp = ~(slow | (high - low <= STRAIGHT * self._slight))
            cell, run = cell[sharp], run[sharp]
            if level:
                cell, run = cell.repeat(2), (2 * run[:, np.newaxis] + [0, 1]).ravel()
        places = {name: values[cell] for name, values in places.items()}
        seen = evaluate(self.part.tree, places | {TIME.name: ends[:, sharp]})
        with np.errstate(all="ignore"):
            is_lone = (high - low)[sharp] <= (1 + STRAIGHT) * abs(seen[1] - seen[0])
        found: Indices = (cells[cell] * len(edges) + run).repeat(2 - is_lone)
        return found
