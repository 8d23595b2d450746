"""Regions laid over a grid: what each cell holds, and its resistance to each of its faces.

Where faces of regions cut through cells, the regions are painted on a finer grid that has those
faces as lines. Each cell then gets the totals of its parts, and their resistances in series across
a layer and in parallel along it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import prod

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.cnn.pde.discretisation.averages import CENTRES_MAY_MISS, Quadrature, quadrature
from hopcell.golden.cnn.pde.discretisation.geometry import NEAR, Geometry, merged
from hopcell.golden.cnn.pde.discretisation.grid import WHOLE, Box, Grid, along
from hopcell.golden.cnn.pde.discretisation.meshing import lie_on, nearest
from hopcell.golden.cnn.pde.problem.definition import DEFAULTS, SIDES, Quantities, Region, kind_of
from hopcell.golden.cnn.pde.problem.quantities import Field, Points, Quantity
from hopcell.golden.jit import jit
from hopcell.golden.spec.errors import InputError

Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

FREE, HELD, VOID = 0, 1, 2
POSITIVE = ("conductivity", "capacity")
NOT_NEGATIVE = ("loss", "transfer", "contact")
# Keys of the equation that are averaged over a cell, and those that are taken at its centre.
AVERAGED, AT_CENTRES = ("source", "loss"), POSITIVE
# A tile may have this many parts beyond four for each cell.
TILE_PARTS = 1 << 16


def checked(
    key: str, quantity: Quantity, points: Points, time: float, rule: Quadrature | None = None
) -> Field:
    """A quantity's values, or by a `rule` its means, if they are allowed for its key."""
    at, kind = partial(quantity.at, time=time), kind_of(key)
    values = rule.means(at, points) if rule else at(points)
    if kind in POSITIVE and values.min() <= 0:
        raise InputError(f"{quantity.name} must be above 0 everywhere, not {values.min():g}")
    if kind in NOT_NEGATIVE and values.min() < 0:
        raise InputError(f"{quantity.name} must be 0 or more everywhere, not {values.min():g}")
    return values


@dataclass(frozen=True)
class Patch:
    """The cells of a tile that region number `index` takes: those of `box` that are `inside`."""

    index: int
    region: Region
    box: Box
    inside: Flags


@dataclass(frozen=True)
class Tile:
    """The cells in `box`, on a `grid` that no region cuts. `starts` has each cell's first part."""

    box: Box
    grid: Grid
    starts: dict[int, Indices]
    patches: list[Patch]
    _rules: dict[int, Quadrature | None] = field(default_factory=dict)

    def rule(self, quantity: Quantity, box: Box) -> Quadrature | None:
        """How to average a quantity over the parts in its `box`, if their centres will not do."""
        if id(quantity) not in self._rules:
            self._rules[id(quantity)] = quadrature(quantity, self.grid, box)
        return self._rules[id(quantity)]

    @cached_property
    def state(self) -> NDArray[np.int8]:
        """Whether each part is free, held or void."""
        if not any(patch.region.void or "value" in patch.region.kinds for patch in self.patches):
            return np.full((1, 1, 1), FREE, np.int8)
        state = np.full(self.grid.shape, FREE, np.int8)
        for patch in self.patches:
            kinds = patch.region.kinds
            if patch.region.void or kinds & {"value", *DEFAULTS}:
                own = VOID if patch.region.void else HELD if "value" in kinds else FREE
                np.copyto(state[patch.box], own, where=patch.inside)
        return state

    def points(self, box: Box, u: Field | None) -> Points:
        """The centres of the parts in `box`, each with the `u` of its cell."""
        if u is None:
            return self.grid.points(box)
        u = u[self.box]
        for axis, starts in self.starts.items():
            u = u.repeat(np.diff(starts, append=self.grid.shape[axis]), axis)
        return {**self.grid.points(box), "u": u[box]}

    def totals(self, values: Field, but: int | None = None) -> Field:
        """The sum over each cell's parts, along every axis `but` one."""
        for axis, starts in self.starts.items():
            if axis != but:
                values = np.add.reduceat(values, starts, axis)
        return values


class Materials:
    """`u` is the solution in each cell, and is needed only if a quantity depends on it."""

    def __init__(self, geometry: Geometry, grid: Grid) -> None:
        self._geometry, self._grid = geometry, grid
        self._regions = [self._in_cells(region) for region in geometry.regions]
        pairs = enumerate(grid.lines.values())
        self.fitted = all(lie_on(geometry.planes(axis), lines) for axis, lines in pairs)
        everything = list(range(len(self._regions)))
        if self.fitted:
            self._tiles = [Tile(WHOLE, grid, {}, self._patches(grid, everything))]
        else:
            self._tiles = list(self._split(tuple(slice(0, n) for n in grid.shape), everything))

    def _in_cells(self, region: Region) -> Region:
        flat = self._geometry.flat_axes(region)
        start, stop = list(region.start), list(region.stop)
        for axis in flat if self._geometry.takes_cells(region) else ():
            lines = self._grid.lines[self._grid.axes[axis]]
            cell = lines[1:-1].searchsorted(start[axis] + NEAR * lines[-1])
            start[axis], stop[axis] = lines[cell : cell + 2]
        return replace(region, start=tuple(start), stop=tuple(stop))

    @cached_property
    def _corners(self) -> Field:
        corners = [(region.start, region.stop) for region in self._regions]
        return np.array(corners).reshape(len(corners), 2, len(self._grid.axes))

    def _split(self, box: Box, indices: list[int]) -> Iterator[Tile]:
        """Tiles that each need the faces of only a few regions, so that work grows linearly."""
        grid, geometry = self._grid, self._geometry
        own = [grid.lines[axis][box[axis].start : box[axis].stop + 1] for axis in grid.axes]
        low, high = (np.array([lines[end] for lines in own]) for end in (0, -1))
        corners = self._corners[indices]
        touches = ((corners[:, 0] <= high) & (corners[:, 1] >= low)).all(axis=1)
        indices = [indices[number] for number in np.flatnonzero(touches)]
        parts = []
        for axis, lines in enumerate(own):
            faces = [geometry.faces(self._regions[index], axis) for index in indices]
            size = geometry.problem.size[axis]
            planes = merged(np.concatenate([*faces, geometry.jumps(axis)]), size)
            planes = planes[(planes > lines[0]) & (planes < lines[-1])]
            apart = np.abs(planes - lines[nearest(lines, planes).astype(int)]) > NEAR * size
            parts.append(np.sort(np.r_[lines, planes[apart]]))
        counts = [each.stop - each.start for each in box]
        if prod(map(len, parts)) > 4 * prod(counts) + TILE_PARTS and max(counts) > 1:
            axis = int(np.argmax(counts))
            middle = box[axis].start + counts[axis] // 2
            for half in (slice(box[axis].start, middle), slice(middle, box[axis].stop)):
                yield from self._split((*box[:axis], half, *box[axis + 1 :]), indices)
            return
        fine = Grid(parts, grid.axisymmetric)
        starts = {a: fine.lines[a].searchsorted(own[n][:-1]) for n, a in enumerate(grid.axes)}
        yield Tile(box, fine, starts, self._patches(fine, indices))

    def _patches(self, grid: Grid, indices: list[int]) -> list[Patch]:
        patches = []
        for index in indices:
            region, box = self._regions[index], list(WHOLE)
            for axis, start, stop in zip(grid.axes, region.start, region.stop, strict=True):
                box[axis] = slice(*grid.centres[axis].searchsorted([start, stop]).tolist())
            places = {axis: grid.centres[axis][box[axis]] for axis in grid.axes}
            patches.append(Patch(index, region, tuple(box), _masked(region, places)))
        return patches

    def _assembled(self, make: Callable[[Tile], Field]) -> Field:
        if self.fitted:
            return make(self._tiles[0])
        result = np.empty(self._grid.shape)
        for tile in self._tiles:
            result[tile.box] = make(tile)
        return result

    def _total(self, density: Callable[[Tile], Field | Flags]) -> Field:
        def make(tile: Tile) -> Field:
            values = density(tile) * tile.grid.volume
            return values if self.fitted else tile.totals(np.broadcast_to(values, tile.grid.shape))

        return self._assembled(make)

    def rules(self, kinds: Sequence[str]) -> Iterator[tuple[Quantity, Quadrature, Tile, Box]]:
        """The quantities of some `kinds` that change within cells, and where they apply."""
        for tile in self._tiles:
            tables = [(patch.region.quantities, patch.box) for patch in tile.patches]
            for table, box in [(self._geometry.problem.equation, WHOLE), *tables]:
                for key, quantity in table.items():
                    if kind_of(key) in kinds and (rule := tile.rule(quantity, box)):
                        yield quantity, rule, tile, box

    @cached_property
    def staircase(self) -> bool:
        """Whether a material changes within cells, so that each cell takes that of its centre.

        Sources then follow the same staircase, which keeps their heat in their own material.
        """
        return any(self.rules(AT_CENTRES))

    def adopted(self, rule: Quadrature | None) -> Quadrature | None:
        """The `rule` if its means are to be used, and None if the centres are."""
        allowed = CENTRES_MAY_MISS if self._geometry.problem.cells else 0.0
        return rule if rule and rule.miss > allowed and not self.staircase else None

    def _paint(self, tile: Tile, key: str, time: float, u: Field | None) -> Field:
        """A key of the equation, or `value`, with the regions laid over it."""

        def take(quantity: Quantity, box: Box) -> Field:
            rule = self.adopted(tile.rule(quantity, box)) if key in AVERAGED else None
            return checked(key, quantity, tile.points(box, u), time, rule)

        base = self._geometry.problem.equation.get(key)
        values = take(base, WHOLE) if base else np.zeros((1, 1, 1))
        patches = [patch for patch in tile.patches if key in patch.region.quantities]
        values = np.broadcast_to(values, tile.grid.shape).copy() if patches else values
        for patch in patches:
            if values[patch.box].size:
                own = take(patch.region.quantities[key], patch.box)
                np.copyto(values[patch.box], own, where=patch.inside)
        return values

    def total(self, time: float, u: Field | None, key: str, times: str | None = None) -> Field:
        """The integral of a key over each cell's free part, or that of the product of two."""

        def density(tile: Tile) -> Field:
            values: Field = self._paint(tile, key, time, u) * (tile.state == FREE)
            return values if times is None else values * self._paint(tile, times, time, u)

        return self._total(density)

    def mean(self, time: float, u: Field | None, key: str, weight: str | None = None) -> Field:
        """A key in each cell: weighted by another over its free part, or over its held part."""
        if self.fitted:
            return self._paint(self._tiles[0], key, time, u)
        if weight:
            top, bottom = self.total(time, u, key, weight), self.total(time, u, weight)
        else:
            top = self._total(lambda tile: self._paint(tile, key, time, u) * (tile.state == HELD))
            bottom = self.volume_of(HELD)
        return np.asarray(np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0))

    def tables(self, u: Field | None = None) -> Iterator[tuple[Quantities, Points]]:
        """The equation's and the regions' quantities, with the points where they are taken."""
        for tile in self._tiles:
            yield self._geometry.problem.equation, tile.points(WHOLE, u)
            for patch in tile.patches:
                points = tile.points(patch.box, u)
                if all(values.size for values in points.values()):
                    yield patch.region.quantities, points

    def volume_of(self, state: int) -> Field:
        return self._total(lambda tile: tile.state == state)

    @cached_property
    def _patches_by_region(self) -> dict[int, list[tuple[Tile, Patch]]]:
        found: dict[int, list[tuple[Tile, Patch]]] = {}
        for tile in self._tiles:
            for patch in tile.patches:
                found.setdefault(patch.index, []).append((tile, patch))
        return found

    def cover(self, indices: list[int]) -> tuple[Indices, Field]:
        """The flat numbers of the cells that some regions reach, and the volume taken in each."""
        cells, volumes = [np.empty(0, np.intp)], [np.empty(0)]
        seen: dict[int, Flags] = {}
        for index in indices:
            for tile, patch in self._patches_by_region.get(index, []):
                shape = tile.grid.shape
                taken = patch.inside & (np.broadcast_to(tile.state, shape)[patch.box] != VOID)
                if len(indices) > 1:
                    before = seen.setdefault(id(tile), np.zeros(shape, bool))[patch.box]
                    taken &= ~before
                    before |= taken
                numbers = [np.arange(n)[each] for n, each in zip(shape, patch.box, strict=True)]
                for axis, starts in tile.starts.items():
                    within = starts.searchsorted(numbers[axis], "right") - 1
                    numbers[axis] = tile.box[axis].start + within
                cells.append(np.ravel_multi_index(np.ix_(*numbers), self._grid.shape)[taken])
                volumes.append(np.broadcast_to(tile.grid.volume, shape)[patch.box][taken])
        distinct, which = np.unique(np.concatenate(cells), return_inverse=True)
        return distinct, np.bincount(which, np.concatenate(volumes)).astype(np.float64)

    def halves(
        self, axis: int, time: float, u: Field | None, contacts: bool = True
    ) -> tuple[Field, Field]:
        """The resistance from each cell to its low and its high face, with or without `contacts`.

        A held part has none, and a void lets nothing through.
        """
        if self.fitted:
            return self._part_halves(self._tiles[0], axis, time, u, contacts)[:2]
        result = np.empty((2, *self._grid.shape))
        for tile in self._tiles:
            *halves, weight = (
                np.moveaxis(np.broadcast_to(values, tile.grid.shape), axis, -1)
                for values in self._part_halves(tile, axis, time, u, contacts)
            )
            starts = np.r_[tile.starts[axis], weight.shape[-1]]
            rows = [values.reshape(-1, weight.shape[-1]).copy() for values in (*halves, weight)]
            in_series = _in_series(rows[0], rows[1], rows[2], starts)
            with np.errstate(divide="ignore"):
                for side, lines in enumerate(in_series.reshape(2, *weight.shape[:-1], -1)):
                    result[side][tile.box] = 1 / tile.totals(1 / np.moveaxis(lines, -1, axis), axis)
        return result[0], result[1]

    def _part_halves(
        self, tile: Tile, axis: int, time: float, u: Field | None, contacts: bool
    ) -> tuple[Field, Field, Field]:
        """Each part's two resistances, and how strongly it draws its cell's node towards it."""
        conductivity = self._paint(tile, f"conductivity {tile.grid.names[axis]}", time, u)
        lengths, state = tile.grid.half_lengths(axis), tile.state
        low = lengths[0] / conductivity
        halves = [low, low if lengths[1] is lengths[0] else lengths[1] / conductivity]
        weight = conductivity if self.fitted else conductivity * tile.grid.volume
        if state.size > 1 or state.any():
            held, free = state == HELD, state == FREE
            halves = [np.where(free, half, np.where(held, 0.0, np.inf)) for half in halves]
            weight = weight if self.fitted else np.where(free, weight, held * 1e30 * weight.max())
        patches = [patch for patch in tile.patches if contacts and "contact" in patch.region.kinds]
        if patches:
            halves = [np.broadcast_to(half, tile.grid.shape).copy() for half in halves]
        for patch in patches:
            for half, area, (box, faces) in zip(
                halves, tile.grid.face_areas(axis), self._surface(tile, patch, axis), strict=True
            ):
                if faces.any() and half[box].size:
                    quantity = patch.region.quantities["contact"]
                    contact = checked("contact", quantity, tile.points(box, u), time)
                    areas = np.broadcast_to(area, half.shape)[box]
                    faces = faces & (areas > 0)
                    half[box] += np.divide(contact, areas, out=np.zeros(areas.shape), where=faces)
        return halves[0], halves[1], weight

    def _surface(self, tile: Tile, patch: Patch, axis: int) -> list[tuple[Box, Flags]]:
        """The parts whose low face, and those whose high face, lie on a region's surface."""
        grid, region, own = tile.grid, patch.region, axis - tile.grid.axes.start
        problem = self._geometry.problem
        lines, size = grid.lines[axis], problem.size[own]
        result = [(patch.box, np.zeros((1, 1, 1), bool))] * 2
        if flat := self._geometry.flat_axes(region):
            at_end = region.start[own] >= size * (1 - NEAR)
            faces = lines[1:] if at_end else lines[:-1]
            found = np.flatnonzero(np.abs(faces - region.start[own]) <= 2 * NEAR * size)
            if flat == [own] and len(found):
                box = (*patch.box[:axis], slice(found[0], found[0] + 1), *patch.box[axis + 1 :])
                result[int(at_end)] = box, patch.inside
            return result
        places = {other: grid.centres[other][patch.box[other]] for other in grid.axes}
        for side, faces in enumerate((lines[:-1] - 4 * NEAR * size, lines[1:] + 4 * NEAR * size)):
            beyond = faces[patch.box[axis]]
            beyond = beyond if SIDES[own][0] in problem.sides else beyond % size
            within = along(axis, (region.start[own] < beyond) & (beyond < region.stop[own]))
            continues = within & _masked(region, places | {axis: beyond})
            result[side] = patch.box, patch.inside & ~continues
        return result


def _masked(region: Region, places: dict[int, Field]) -> Flags:
    """Whether a region's mask covers the points that `places` gives along each axis."""
    if region.mask is None:
        return np.ones((1, 1, 1), bool)
    mask = region.mask.reshape((1,) * (3 - region.mask.ndim) + region.mask.shape)
    for (axis, own), start, stop in zip(places.items(), region.start, region.stop, strict=True):
        if mask.shape[axis] > 1:
            pixels = ((own - start) / (stop - start) * mask.shape[axis]).astype(int)
            mask = mask.take(pixels, axis, mode="clip")
    return mask


@jit
def _in_series(low: Field, high: Field, weight: Field, starts: Indices) -> Field:
    """`result[side, line, cell]`: the resistance from a face to the node, along lines of parts.

    The node stands at the parts' weighted mean position, so the best conductor in a cell, which
    carries its heat along, is not cut off behind a poor one.
    """
    result = np.zeros((2, len(low), len(starts) - 1))
    for line in range(len(low)):
        for cell in range(len(starts) - 1):
            first, last = starts[cell], starts[cell + 1] - 1
            for side in range(2):
                near, far = (high, low) if side else (low, high)
                passed = weighted = total = 0.0
                for count in range(last - first + 1):
                    part = last - count if side else first + count
                    passed += near[line, part]
                    if weight[line, part] > 0:
                        weighted += weight[line, part] * passed
                        total += weight[line, part]
                    passed += far[line, part]
                result[side, line, cell] = weighted / total if total > 0 else np.inf
    return result
