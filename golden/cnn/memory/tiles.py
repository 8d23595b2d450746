"""How a grid lies in memory, and the tiles in which a pass takes it through the array.

Memory holds sheets of lines of beats. A line runs along the innermost axis that tiles cut, and
takes in the axes within that. So a grid that needs no tiles is one line, and moves in long bursts.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import gcd, prod

from hopcell.golden.cnn.cells.model import Domain
from hopcell.golden.spec.cnn.cell import COLUMNS
from hopcell.golden.spec.cnn.memory import MemoryParameters, bits_of
from hopcell.golden.spec.errors import InputError

# What a stage and a job take beside their lines and their settings' bits, roughly.
STAGE_CLOCKS, JOB_CLOCKS = 20, 64


@dataclass(frozen=True)
class Span:
    """A tile along one axis, from `first`: a halo, what is kept, and a halo. The halos may wrap."""

    first: int
    before: int
    kept: int
    after: int

    @property
    def length(self) -> int:
        return self.before + self.kept + self.after


@lru_cache(4096)
def equal_spans(
    length: int, limit: int, halo: int, periodic: bool, grain: int = 1, unit: int = 1
) -> tuple[Span, ...]:
    """The fewest spans of one length that keep each place once, or none if `limit` is too short.

    They begin and end at multiples of `unit`, and what they keep begins at multiples of `grain`.
    Being equal, they can be frames of one job, and the array stays full between them.
    """

    def cut(units: int) -> tuple[Span, ...]:
        spans, start, width = list[Span](), 0, units * unit
        while start < length:
            first = (start - halo) // unit * unit
            first = first if periodic else min(max(first, 0), length - width)
            end = first + width
            reaches_side = end >= length + halo * periodic
            stop = length if reaches_side else (end - halo) // grain * grain
            if stop <= start:
                return ()
            spans.append(Span(first % length, start - first, stop - start, end - stop))
            start = stop
        return tuple(spans)

    most = min(limit, length + 2 * halo * periodic) // unit
    if not (fewest := len(cut(most))):
        return ()
    return cut(bisect_left(range(most), True, 1, key=lambda units: 0 < len(cut(units)) <= fewest))


@dataclass(frozen=True)
class Tiling:
    """The tiles of a pass of `depth` steps: each takes one of `spans` of beats, lines and sheets.

    `frame` is the planes, rows and columns of each, and `latency` the most beats that the array
    holds back of such frames.
    """

    depth: int
    spans: tuple[tuple[Span, ...], ...]
    frame: tuple[int, ...]
    latency: int

    @property
    def count(self) -> int:
        return prod(map(len, self.spans))

    @property
    def beats(self) -> int:
        """Of one tile."""
        return prod(each[0].length for each in self.spans)

    @property
    def is_whole(self) -> bool:
        """Whether the one tile is the grid itself."""
        return self.count == 1 and self.beats == prod(each[0].kept for each in self.spans)

    @property
    def ends_are_apart(self) -> bool:
        """Whether the first tile, with its halos, lies clear of what the last one keeps."""
        return any(
            each[0].before == 0 and each[0].length <= sum(span.kept for span in each[:-1])
            for each in self.spans
        )


class Layout:
    """A grid on a core. `sizes` counts the beats of a line, the lines of a sheet, and the sheets.

    A periodic row must fill whole beats, so it is stored `repeats` times over if it does not.
    """

    def __init__(self, parameters: MemoryParameters, domain: Domain) -> None:
        self.parameters, self.domain, lanes = parameters, domain, parameters.array.lanes
        *outer, columns = domain.shape
        pairs = zip(domain.periodic, parameters.reach, strict=True)
        self._periodic = [wraps and reach > 0 for wraps, reach in pairs]
        self.repeats = lanes // gcd(columns, lanes) if self._periodic[COLUMNS] else 1
        self.row_beats = -(-columns * self.repeats // lanes)
        self._spare_lanes = -columns * self.repeats % lanes
        self._lengths = [*outer, self.row_beats]
        self._limits = [*parameters.limits[:COLUMNS], -(-parameters.limits[COLUMNS] // lanes)]
        cut = (a for a in range(3) if self._periodic[a] or self._lengths[a] > self._limits[a])
        self._inner = max(cut, default=0)
        self.sizes = (prod(self._lengths[self._inner :]), *outer[: self._inner][::-1], 1, 1)[:3]
        self.line_groups = -(-self.sizes[0] // parameters.group)
        self.groups = self.line_groups * prod(self.sizes[1:])

    def tiling(self, depth: int, stages: int | None = None) -> Tiling | None:
        """None if the halos of so many steps would leave nothing of a tile.

        `stages` asks what it would be on an array of another length.
        """
        parameters, lanes, reach = (
            self.parameters,
            self.parameters.array.lanes,
            self.parameters.reach,
        )
        halos = [depth * each for each in reach]
        # The last beat of every tile is as short as the row's.
        halos[COLUMNS] = -(-(halos[COLUMNS] + self._spare_lanes) // lanes)
        spans, lengths = [], self._lengths.copy()
        for axis in reversed(range(self._inner + 1)):
            is_line = axis == self._inner
            unit = prod(self._lengths[axis + 1 :]) if is_line else 1
            length, limit, halo = (each[axis] * unit for each in (lengths, self._limits, halos))
            grain = parameters.group if is_line else 1
            if not (cuts := equal_spans(length, limit, halo, self._periodic[axis], grain, unit)):
                return None
            spans.append(cuts)
            lengths[axis] = cuts[0].length // unit
        spans += [(Span(0, 0, 1, 0),)] * (3 - len(spans))
        planes, rows, beats = lengths
        held = (reach[0] * rows + reach[1]) * beats + reach[2]
        frame = planes, rows, beats * lanes - self._spare_lanes
        return Tiling(depth, tuple(spans), frame, ((stages or parameters.array.stages) + 1) * held)

    @cached_property
    def depth(self) -> int:
        """The steps of a pass that take the fewest clocks each. Halos can leave stages idle."""
        depths = range(self.parameters.array.stages, 0, -1)
        if not (tilings := [tiling for depth in depths if (tiling := self.tiling(depth))]):
            raise InputError(
                "this core's line buffers are too short to cut this grid into tiles; "
                "generate one for this problem"
            )
        return min(tilings, key=lambda tiling: self.clocks(tiling) / tiling.depth).depth

    def groups_read(self, tiling: Tiling) -> int:
        """In one pass."""
        beats, *outer = tiling.spans
        size, group, total = self.sizes[0], self.parameters.group, 0
        for span in beats:
            turns, end = divmod(span.first + span.length, size)
            total += turns * self.line_groups + -(-end // group) - span.first // group
        return total * prod(len(each) * each[0].length for each in outer)

    def clocks(self, tiling: Tiling) -> int:
        """About what a pass takes of the array's clock, if it starts a job of the array's."""
        array = self.parameters.array
        jobs = 1 if tiling.beats >= tiling.latency else tiling.count
        loading = array.stages * (bits_of(array.setting_fields) + STAGE_CLOCKS) + JOB_CLOCKS
        return self.groups_read(tiling) * self.parameters.group + jobs * (tiling.latency + loading)
