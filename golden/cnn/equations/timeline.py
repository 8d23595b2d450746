"""The moments at which a step must end, so as not to pass over a jump or a pulse in the data."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from hopcell.golden.cnn.equations.definition import TIME, Equations
from hopcell.golden.cnn.equations.differences import Differences
from hopcell.golden.cnn.equations.terms import Term, Varies, ordered
from hopcell.golden.cnn.pde.problem.expressions import Tree, variables_in
from hopcell.golden.cnn.pde.problem.intervals import between, bound, exactly
from hopcell.golden.cnn.pde.problem.quantities import Field, Series
from hopcell.golden.cnn.pde.problem.survey import UnboundedError, parts_in, survey
from hopcell.golden.spec.errors import InputError

# A step that starts at a jump starts this share of the time after it, to see the new value.
JUST_AFTER = 1 + 1e-13
# A function of a place and the time is followed in at most so many cells.
FOLLOWED_CELLS = 256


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

    cuts = [np.empty(0)]
    for term in ordered(roots, is_written_in_time):
        if term.name in series:
            cuts.append(series[term.name].times * JUST_AFTER)
        elif term != TIME and is_written_in_time(term):
            try:
                cuts += _features(equations, term, longest)
            except UnboundedError:
                raise InputError(
                    f'{term} changes too wildly to be followed; give a step and method = "explicit"'
                ) from None
    found = np.unique(np.concatenate(cuts))
    return found[(found > 0) & (found < equations.end)]


def halved(cuts: Field, step: float) -> Field:
    """The `cuts` for steps of half the length: the pieces beside each are halved as well."""
    before = np.floor(cuts / step) * step
    edges = np.unique(np.concatenate([cuts, before, before + step]))
    is_cut, lengths = np.isin(edges, cuts), np.diff(edges)
    split = (is_cut[:-1] | is_cut[1:]) & (lengths > 1e-12 * edges[1:])
    return np.union1d(cuts, (edges[:-1] + lengths / 2)[split])


def _features(equations: Equations, term: Term, longest: float) -> Iterator[Field]:
    tree, places = equations.tree(term, leaves=Varies.IN_SPACE)
    for part in parts_in(tree, TIME.name, frozenset()):
        cells = _lively_cells(part, places, equations.end)
        found = survey(part, TIME.name, equations.end, cells)
        yield np.array(found.jumps) * JUST_AFTER
        for start, stop, bending in np.vstack([np.empty((0, 3)), *found.slopes]):
            if bending * longest > 1:
                yield np.linspace(start, stop, ceil((stop - start) * bending) + 1)


def _lively_cells(tree: Tree, places: dict[str, Field], end: float) -> dict[str, Field]:
    """The values of `places` in a sample of the cells.

    Each cell's chance is in proportion to a bound on how far `tree` moves there, so a pulse in one
    small spot is among them.
    """
    names = sorted(variables_in(tree)[-1] - {TIME.name})
    spread = np.broadcast_arrays(*(places[name] for name in names))
    cells = {name: values.ravel() for name, values in zip(names, spread, strict=True)}
    if not names or spread[0].size <= FOLLOWED_CELLS:
        return cells
    variables = {name: exactly(values) for name, values in cells.items()}
    low, high = bound(tree, variables | {TIME.name: between(0.0, end)}).value
    with np.errstate(all="ignore"):
        swings = np.broadcast_to(np.fmin(high - low, 1e100), spread[0].size).cumsum()
    # Multiples of the golden ratio fall in step with no row's length.
    shares = np.arange(1, FOLLOWED_CELLS + 1) * 0.6180339887498949 % 1
    chosen = np.unique(swings.searchsorted(shares * swings[-1]))
    return {name: values[chosen] for name, values in cells.items()}
