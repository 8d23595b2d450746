"""Cutting a grid into tiles with halos, for line buffers that are too short and periodic sides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from hopcell.golden.cnn.model import Engine, Frame
from hopcell.golden.cnn.sweeps import Codes, Integers

# For each axis of a frame, the weights that point to its low and high side.
SIDE_WEIGHTS = ((5, 6), (3, 4), (1, 2))


@dataclass(frozen=True)
class Span:
    """A tile's reach along one axis: the cells it reads, and those of them that come out right."""

    read: range
    keep: range

    @property
    def target(self) -> slice:
        """The kept cells, in the grid."""
        return slice(self.keep.start, self.keep.stop)

    @property
    def inner(self) -> slice:
        """The kept cells, in the tile."""
        return slice(self.keep.start - self.read.start, self.keep.stop - self.read.start)


def spans(length: int, limit: int, halo: int, periodic: bool = False) -> list[Span]:
    """Spans that keep each of `length` cells once, and read at most `limit`, above `2 * halo`.

    On a periodic axis the reads run past the ends, to be taken modulo `length`.
    """
    result, start = [], 0
    while start < length:
        first = start - halo if periodic else max(start - halo, 0)
        end = length + halo if periodic else length
        last = min(first + limit, end)
        stop = length if last == end else last - halo
        result.append(Span(range(first, last), range(start, stop)))
        start = stop
    return result


def seal(weights: Codes) -> Codes:
    """Clear the weights that point out of a frame."""
    for axis, (low, high) in enumerate(SIDE_WEIGHTS):
        if high < len(weights):
            weights[low].swapaxes(0, axis)[0] = weights[high].swapaxes(0, axis)[-1] = 0
    return weights


class TiledGrid:
    """Passes over a grid of any size, with the bits that one huge array would give."""

    def __init__(
        self, engine: Engine, shape: Sequence[int], periodic: Sequence[bool], weights: Codes | None
    ) -> None:
        self._engine, self._weights = engine, weights
        self._axes = list(zip(shape, engine.limits, periodic, strict=True))
        cut = [limit for length, limit, wraps in self._axes if wraps or length > limit]
        # Halos may take half of a tile. A deeper pass runs in several parts.
        self._depth = min(cut, default=0) // 4
        self._tiles: dict[int, list[tuple[tuple[Span, ...], Codes | None]]] = {}

    def run(
        self, layers: Codes, source: Codes | None, passes: Sequence[Integers]
    ) -> tuple[Codes, bool]:
        """As `Engine.run`."""
        if not self._depth:
            return self._engine.run(Frame(layers, source, self._weights), passes)
        saturated = False
        for part in self._parts(passes):
            result = np.empty_like(layers)
            for tile, weights in self._tiling(int(np.count_nonzero(part[:, 0]))):
                frame = Frame(_cut(layers, tile), _cut_given(source, tile), weights)
                swept, flag = self._engine.run(frame, [part])
                result[:, *(span.target for span in tile)] = swept[:, *(s.inner for s in tile)]
                saturated |= flag
            layers = result
        return layers, saturated

    def _parts(self, passes: Sequence[Integers]) -> Iterator[Integers]:
        for settings in passes:
            active = np.flatnonzero(settings[:, 0])
            for first in range(0, len(active), self._depth):
                chosen, part = active[first : first + self._depth], np.zeros_like(settings)
                part[chosen] = settings[chosen]
                yield part

    def _tiling(self, halo: int) -> list[tuple[tuple[Span, ...], Codes | None]]:
        if halo not in self._tiles:
            each = [spans(length, limit, halo, wraps) for length, limit, wraps in self._axes]
            cuts = [(tile, _cut_given(self._weights, tile)) for tile in product(*each)]
            self._tiles[halo] = [(tile, w if w is None else seal(w)) for tile, w in cuts]
        return self._tiles[halo]


def _cut(grid: Codes, tile: Sequence[Span]) -> Codes:
    for axis, span in reversed(list(enumerate(tile, 1))):
        if len(span.read) != grid.shape[axis] or span.read.start or axis == len(tile):
            grid = grid.take(np.arange(span.read.start, span.read.stop), axis, mode="wrap")
    return grid


def _cut_given(grid: Codes | None, tile: Sequence[Span]) -> Codes | None:
    return None if grid is None else _cut(grid, tile)
