"""An expression's mean over each cell, where its value at the centre would mislead.

A round heater, a narrow beam or a thin shell can lie between the centres. Interval arithmetic
finds the boxes in which an expression jumps or swings, and halving them again and again gives an
adaptive midpoint rule.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.cnn.pde.discretisation.geometry import can_jump
from hopcell.golden.cnn.pde.discretisation.grid import WHOLE, Box, Grid
from hopcell.golden.cnn.pde.problem.expressions import Tree, evaluate, subtree, variables_in
from hopcell.golden.cnn.pde.problem.intervals import between, bound
from hopcell.golden.cnn.pde.problem.quantities import Field, Formula, Points, Quantity

# Centres will do if nothing jumps in a cell, or swings there by this share of its range. If they
# will not, boxes are halved until they swing by the second share.
ROUGH, SMOOTH = 0.7, 0.01
# Limits on the boxes of one size: for fixed data, and for data that is taken at every step.
MOST_BOXES, MOST_IN_TIME = 1 << 16, 1 << 12
# The smallest box, as a share of a cell. Boxes keep this far from the cell's faces, on which a
# jump does no harm.
SMALLEST = 2.0**-22
# A cell's mean differs from its centre by this share of the range, or the centres are kept.
MATTERS = 0.2
# Stated `cells` keep their centres while these miss a shape's total by no more than this share.
CENTRES_MAY_MISS = 0.25
# A cell has no mean if its boxes at a pole hold this share of its total. Those of 1/x hold 12%.
AT_POLE = 0.05
# A feature ends where it has fallen to this share of its height.
FRINGE = 0.02


@dataclass(frozen=True)
class Quadrature:
    """`points` within some cells of an array of `shape`, with their flat `cells` and `weights`.

    `miss` is the share of a shape's total by which the cells' centres are off.
    """

    shape: tuple[int, ...]
    cells: NDArray[np.intp]
    points: Points
    weights: Field
    miss: float = 0.0

    def means(self, at: Callable[[Points], Field], centres: Points) -> Field:
        """The means of the function `at`. Cells without points take the value at their centres."""
        points = dict(self.points)
        if "u" in centres:
            u = centres["u"]
            points["u"] = u.ravel()[self.cells if u.shape == self.shape else 0 * self.cells]
        count = prod(self.shape)
        sums = np.bincount(self.cells, at(points).ravel() * self.weights, count)
        covered = np.bincount(self.cells, minlength=count) > 0
        return np.where(covered.reshape(self.shape), sums.reshape(self.shape), at(centres))


def quadrature(
    quantity: Quantity, grid: Grid, box: Box, across: tuple[int, int] | None = None
) -> Quadrature | None:
    """For the cells in `box`, or for their faces on the side that an axis and index lie `across`.

    None if the centres will do. Only the parts of an expression that stand still are followed.
    """
    if not isinstance(quantity, Formula):
        return None
    fixed = {grid.names[across[0]]: grid.lines[across[0]][across[1]]} if across else {}
    edges = {
        name: np.r_[grid.lines[axis][:-1][box[axis]], grid.lines[axis][1:][box[axis]][-1:]]
        for axis, name in grid.names.items()
        if name not in fixed and quantity.variables & {name, "u"}
    }
    parts = [p for p in _standing_parts(quantity.tree) if variables_in(p)[-1] & edges.keys()]
    if not parts or min(map(len, edges.values())) < 2:
        return None
    shape = tuple(len(edges.get(grid.names.get(axis, ""), "..")) - 1 for axis in range(3))
    search = _Search(parts, edges, fixed, shape, grid.axisymmetric)
    most = MOST_IN_TIME if quantity.variables & {"t", "u"} else MOST_BOXES
    if search.rule(ROUGH, 0) is None:
        return None
    rule = search.rule(SMOOTH, most)
    miss = search.miss(rule, {**grid.points(box), **search.fixed}) if rule else None
    return replace(rule, miss=miss) if rule and miss is not None else None


def features(
    quantity: Quantity, grid: Grid, across: tuple[int, int] | None = None
) -> Iterator[dict[str, tuple[float, float]]]:
    """By coordinate, the extent of each part that the centres of a grid do not follow."""
    rule = quadrature(quantity, grid, WHOLE, across)
    if rule and isinstance(quantity, Formula):
        centres = grid.side_points(*across) if across else grid.points()
        for part in _standing_parts(quantity.tree):
            if names := variables_in(part)[-1]:
                away = np.abs(evaluate(part, rule.points) - np.median(evaluate(part, centres)))
                within = away >= FRINGE * away.max()
                places = {n: np.broadcast_arrays(rule.points[n], within) for n in names}
                yield {n: (own[at].min(), own[at].max()) for n, (own, at) in places.items()}


def _standing_parts(tree: Tree) -> Iterator[Tree]:
    """The largest parts of an expression that depend on the coordinates alone."""
    uses, wanted = variables_in(tree), {len(tree) - 1}
    for place in reversed(range(len(tree))):
        if place in wanted and uses[place] & {"t", "u"}:
            wanted.update(tree[place].operands)
        elif place in wanted:
            yield subtree(tree, place)


class _Search:
    """Boxes are cubes in units of cells, given by their low `corners[axis, box]` and one size."""

    def __init__(
        self,
        parts: list[Tree],
        edges: Mapping[str, Field],
        fixed: Mapping[str, float],
        shape: tuple[int, ...],
        axisymmetric: bool,
    ) -> None:
        self._parts, self._edges, self._shape = parts, edges, shape
        self.fixed = {name: np.full(1, place) for name, place in fixed.items()}
        self._radial = axisymmetric and "x" in edges
        self._counts = np.array([[len(lines) - 1] for lines in edges.values()])
        self._seen = np.array([[np.inf, -np.inf]] * len(parts))

    def _places(self, numbers: Field) -> dict[str, Field]:
        pairs = zip(self._edges.items(), numbers, strict=True)
        return self.fixed | {
            name: np.interp(own, np.arange(len(lines)), lines) for (name, lines), own in pairs
        }

    def _is_rough(self, corners: Field, size: float, share: float) -> NDArray[np.bool_]:
        ends = np.minimum(corners + size, self._counts)
        low, high = self._places(corners + SMALLEST / 4), self._places(ends - SMALLEST / 4)
        ranges = {name: between(low[name], high[name]) for name in low}
        middles, rough = self._places((corners + ends) / 2), np.zeros(corners.shape[1], bool)
        for part, seen in zip(self._parts, self._seen, strict=True):
            values = evaluate(part, middles)
            values = values[np.isfinite(values)]
            seen[:] = values.min(initial=seen[0]), values.max(initial=seen[1])
            value, slope = bound(part, ranges)
            with np.errstate(all="ignore"):
                rough |= value.high - value.low > share * max(seen[1] - seen[0], 0)
            rough |= can_jump(part) & np.isinf(slope.low) & np.isinf(slope.high)
        return rough

    def _split(self, corners: Field, size: float, ways: int) -> Field:
        offsets = np.array(list(product(range(ways), repeat=len(corners)))).T * (size / ways)
        corners = (corners[:, :, np.newaxis] + offsets[:, np.newaxis]).reshape(len(corners), -1)
        return np.asarray(corners[:, (corners < self._counts).all(axis=0)])

    def rule(self, share: float, most: int) -> Quadrature | None:
        """Split the boxes that swing by over a `share`, while they give at `most` so many."""
        axes = len(self._edges)
        corners, size = np.zeros((axes, 1)), 2.0 ** int(self._counts.max()).bit_length()
        while size > 1 and corners.size:
            # While little is open, the cost is in the number of rounds.
            ways = int(min(size, max(2, 2 ** ((2048 // corners.shape[1]).bit_length() // axes))))
            corners, size = self._split(corners, size, ways), size / ways
            if corners.shape[1] > 16 * (most or MOST_BOXES):
                return None
            corners = corners[:, self._is_rough(corners, size, share)]
        if not corners.size:
            return None
        middles, volumes = [], []
        while corners.size:
            rough = np.zeros(corners.shape[1], bool)
            if size == 1 and most:
                rough[:] = True
            elif size > SMALLEST and corners.shape[1] <= most:
                rough = self._is_rough(corners, size, share)
                rough &= rough.sum() << axes <= most
            middles.append(corners[:, ~rough] + size / 2)
            volumes.append(np.full(middles[-1].shape[1], size**axes))
            corners, size = self._split(corners[:, rough], size, 2), size / 2
        numbers, weights = np.hstack(middles), np.concatenate(volumes)
        points = self._places(numbers)
        if self._radial:
            weights *= points["x"] / self._places(np.floor(numbers) + 0.5)["x"]
        cells = np.ravel_multi_index(tuple(numbers.astype(int)), tuple(self._counts.ravel()))
        if most:
            kept = ~self._diverges(numbers, np.concatenate(volumes) ** (1 / axes), cells, weights)
            cells, weights, points = cells[kept], weights[kept], self._places(numbers[:, kept])
        return Quadrature(self._shape, np.asarray(cells), points, weights) if len(cells) else None

    def _diverges(
        self, middles: Field, sizes: Field, cells: NDArray[np.intp], weights: Field
    ) -> NDArray[np.bool_]:
        """Whether each box is in a cell that has no mean, as 1/x has none beside 0."""
        low, points, high = (self._places(middles + end * sizes) for end in (-0.501, 0, 0.501))
        ranges = {name: between(low[name], high[name]) for name in low}
        found = np.zeros(len(cells), bool)
        for part in self._parts:
            value = bound(part, ranges).value
            if (at_pole := np.isinf(value.low) | np.isinf(value.high)).any():
                shares = np.nan_to_num(abs(evaluate(part, points))) * weights
                totals = np.bincount(cells, shares)
                found |= (np.bincount(cells, shares * at_pole) > AT_POLE * totals)[cells]
        return found

    def miss(self, rule: Quadrature, centres: Points) -> float | None:
        """The share of a shape's total by which the `centres` are off, judged by the `rule`.

        None if the rule's means are not finite, or hardly differ from the centres' values.
        """
        volume, misses = self._volume(), []
        for part in self._parts:
            own, means = evaluate(part, centres), rule.means(partial(evaluate, part), centres)
            if not (np.isfinite(means).all() and np.isfinite(own).all()):
                return None
            least = (1e-6 if can_jump(part) else MATTERS) * max(np.ptp(means), np.ptp(own))
            if np.abs(means - own).max() > least + 1e-12 * np.abs(own).max():
                base = np.sort(own, axis=None)[own.size // 2]
                sizes = [float((np.abs(each - base) * volume).sum()) for each in (means, own)]
                net = abs(float(((means - own) * volume).sum()))
                misses.append(max(net, abs(sizes[0] - sizes[1])) / max(sizes))
        return max(misses, default=None)

    def _volume(self) -> Field:
        """In proportion to each cell's."""
        extents = [
            np.diff(lines**2 if self._radial and name == "x" else lines)
            for name, lines in self._edges.items()
        ]
        return np.reshape(reduce(np.multiply.outer, extents), self._shape)
