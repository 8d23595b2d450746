"""The memory core for a problem: its table, its packing, and the array that runs it fastest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from hopcell.golden.cnn.cells.model import Domain, Fields
from hopcell.golden.cnn.memory.storage import tabulate
from hopcell.golden.cnn.memory.tiles import Layout, Tiling
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import COLUMNS, PLANES, ROWS, CellParameters
from hopcell.golden.spec.cnn.memory import MemoryParameters, bits_of
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.tools.cnn.capacity import shortfall
from hopcell.tools.cnn.fill import (
    BLOCK_RAMS,
    FLIP_FLOP_SHARE,
    LUT_SHARE,
    MULTIPLIERS,
    SITES,
    block_rams,
    stage_area,
)
from hopcell.tools.cnn.floorplan import most_in_rows

Array = ArrayParameters | CellParameters

# The rows of a table: the first that holds the problem's kinds of cell.
TABLE_ROWS = (256, 512)
# The wrapper's LUTs, and as many flip-flops: at least, and for each bit of the bus.
WRAPPER_SITES, SITES_PER_BUS_BIT = 5000, 12
LANES = (1, 2, 4, 8, 16)
# The beats of a line buffer, and the rows of a solid tile, that are worth trying.
LINE_BEATS, SOLID_COLUMNS = (512, 1024, 2048, 4096), (32, 64, 128)
# A smaller build is better if it is this close to the fastest.
NEARLY = 0.97


@dataclass(frozen=True)
class Sizing:
    """What the user asks of a memory core. A size that is None is ours to choose.

    With `fill`, the array is the fastest on a memory that sustains `memory_rate` MB/s, reads and
    writes together, at `array_mhz`. It leaves `reserved_rams` and `reserved_luts` of an ECP5-85F.
    """

    lanes: int | None = None
    stages: int | None = None
    columns: int | None = None
    bus_width: int | None = None
    fill: bool = False
    memory_rate: float = 470.0
    array_mhz: float = 100.0
    reserved_rams: int = 22
    reserved_luts: int = 15_000

    def __post_init__(self) -> None:
        check_range("memory_rate", self.memory_rate, 1, 10**7)
        check_range("array_mhz", self.array_mhz, 1, 10**4)
        check_range("reserved_rams", self.reserved_rams, 0, BLOCK_RAMS)
        check_range("reserved_luts", self.reserved_luts, 0, SITES)

    def resized(self, core: MemoryParameters) -> MemoryParameters:
        """`core` with the sizes that the user gave."""
        sizes: dict[str, Any] = {
            "lanes": self.lanes,
            "stages": self.stages,
            "columns": self.columns,
        }
        given = {name: size for name, size in sizes.items() if size is not None}
        width = core.bus_width if self.bus_width is None else self.bus_width
        core = replace(core, bus_width=width, group=min(core.group, max(width, 1)))
        return with_array(core, replace(core.array, **given))

    def core_for(
        self, array: Array, domain: Domain, constants: Sequence[Fields]
    ) -> MemoryParameters:
        """A core around `array`'s cell, for a grid with these `constants`."""
        if isinstance(array, ArrayParameters):
            return self.fitted(MemoryParameters(uniform=array), domain, bool(constants))
        tabled, rows = _table_for(array, domain, constants)
        core = MemoryParameters(generated=array, table_rows=rows, tabled=tabled)
        return self.fitted(core, domain, bool(constants))

    def fitted(
        self, core: MemoryParameters, domain: Domain, has_constants: bool
    ) -> MemoryParameters:
        """`core` with the packing, and if it is to be filled the array, that suit the grid."""
        core, timed = self.resized(core), list[tuple[float, MemoryParameters]]()
        for sized in self._fillings(core, domain) if self.fill else [core]:
            # Wide groups pack tightly, and narrow ones waste less beside a short line.
            for group in _groups_for(sized):
                timed += self._timed(replace(sized, group=group), domain, has_constants)
        if not timed and self.fill:
            raise InputError("so many of these cells do not fit what is left of an ECP5-85F")
        least = min((seconds for seconds, _ in timed), default=0)
        near = [pair for pair in timed if NEARLY * pair[0] <= least]
        return min(near, key=_cost, default=(0, core))[1]

    def step_seconds(
        self, layout: Layout, tiling: Tiling, has_constants: bool
    ) -> tuple[float, float]:
        """What a step takes of the memory's time, and of the array's."""
        core = layout.parameters
        state_words = core.group_words(core.state_fields)
        read_words = state_words + has_constants * core.group_words(core.constant_fields)
        words = layout.groups_read(tiling) * read_words + layout.groups * state_words
        memory = words * core.word_bytes / self.memory_rate
        return memory / 1e6 / tiling.depth, layout.clocks(
            tiling
        ) / self.array_mhz / 1e6 / tiling.depth

    def _timed(
        self, core: MemoryParameters, domain: Domain, has_constants: bool
    ) -> Iterator[tuple[float, MemoryParameters]]:
        """The seconds of a step. If we choose the stages, fewer can be faster for their halos."""
        layout, most = Layout(core, domain), core.array.stages
        is_free = self.fill and self.stages is None
        # A uniform array's stages round in opposite ways, so they go in pairs.
        stride = 2 if core.uniform and most > 1 and is_free else 1
        for depth in range(most // stride * stride, 0, -stride):
            if tiling := layout.tiling(depth, depth if is_free else most):
                sized = with_array(core, replace(core.array, stages=depth)) if is_free else core
                yield max(self.step_seconds(layout, tiling, has_constants)), sized

    def _fillings(self, core: MemoryParameters, domain: Domain) -> Iterator[MemoryParameters]:
        """For each number of lanes and each size of the line buffers, the most stages that fit."""
        # More lanes than the memory can feed would only take stages away.
        fed = self.memory_rate / self.array_mhz * 8 / (2 * bits_of(core.state_fields))
        useful = [lanes for lanes in LANES if lanes == 1 or lanes < 4 * fed]
        for lanes in useful if self.lanes is None else [self.lanes]:
            for rows, columns in self._tiles(core, domain, lanes):
                one = replace(core.array, lanes=lanes, stages=1, rows=rows, columns=columns)
                most = self._most_stages(with_array(core, one))
                if 1 <= (stages := most if self.stages is None else self.stages) <= most:
                    yield with_array(core, replace(one, stages=stages))

    def _tiles(self, core: MemoryParameters, domain: Domain, lanes: int) -> list[tuple[int, int]]:
        """The rows and columns of line buffers that fill their block RAMs."""

        def held(axis: int, most: int) -> int:
            length = domain.shape[axis]
            return max(most if domain.periodic[axis] else min(most, length), 4 * max(core.reach), 4)

        if not core.reach[PLANES]:
            each = [self.columns or held(COLUMNS, beats * lanes) for beats in LINE_BEATS]
            return sorted({(core.array.rows, min(columns, 1 << 15)) for columns in each})
        widths = {self.columns or held(COLUMNS, columns) for columns in SOLID_COLUMNS}
        each_rows = ((beats // -(-n // lanes), n) for n in widths for beats in LINE_BEATS)
        return sorted({(held(ROWS, rows), columns) for rows, columns in each_rows})

    def _most_stages(self, core: MemoryParameters) -> int:
        area, _ = stage_area(core.array)
        others = self.reserved_luts + WRAPPER_SITES + SITES_PER_BUS_BIT * core.bus_width
        others += 10 * core.array.lanes * sum(core.array.lane_bits)
        most = min(
            most_in_rows(area.block_rams) if area.block_rams else 256,
            MULTIPLIERS // area.multipliers if area.multipliers else 256,
            int(LUT_SHARE * SITES - others) // area.luts,
            int(FLIP_FLOP_SHARE * SITES - others) // area.flip_flops,
            256,
        )
        for stages in range(most, 0, -1):
            sized = with_array(core, replace(core.array, stages=stages))
            if block_rams_of(sized) + self.reserved_rams <= BLOCK_RAMS:
                return stages
        return 0


def with_array(core: MemoryParameters, array: Array) -> MemoryParameters:
    if isinstance(array, ArrayParameters):
        return replace(core, uniform=array)
    return replace(core, generated=array)


def block_rams_of(core: MemoryParameters) -> int:
    """Of an ECP5: the stages', the queue's, the FIFOs' and the table's."""
    array = core.array
    area, clocks = stage_area(replace(array, stages=1))
    queue = block_rams(array.lanes * array.lane_bits[1] + 2, array.stages * clocks + 32)
    fifos = (2 + bool(core.constant_fields)) * block_rams(core.bus_width, core.fifo_words)
    table = array.lanes * block_rams(bits_of(core.table_fields), core.table_rows)
    return array.stages * area.block_rams + queue + fifos + table


def shortfall_of(core: MemoryParameters) -> str:
    """A sentence for a summary if the core outgrows the device, or nothing."""
    area, _ = stage_area(replace(core.array, stages=1))
    return shortfall([(36, 512)] * block_rams_of(core), core.array.stages * area.multipliers)


def _groups_for(core: MemoryParameters) -> list[int]:
    """Those that round a beat to 2 bits or more, and leave room to cut other grids in tiles."""
    array = core.array
    buffered = array.columns // array.lanes * (array.rows if core.reach[PLANES] else 1)
    groups = (core.bus_width >> shift for shift in range(1, 8))
    return sorted({1, *(group for group in groups if 1 <= group <= buffered // 4)})


def _cost(pair: tuple[float, MemoryParameters]) -> tuple[int, float, int]:
    seconds, core = pair
    return core.array.lanes * core.array.stages, seconds, core.group


def _table_for(
    array: CellParameters, domain: Domain, coefficients: Sequence[Fields]
) -> tuple[tuple[int, ...], int]:
    """The coefficients to look up, and the table's rows. Those with few values go in first."""

    def kinds(indices: Sequence[int]) -> int:
        return len(tabulate([coefficients[index] for index in indices], domain.shape)[0])

    tabled, count = list[int](), 0
    for own, index in sorted((kinds([index]), index) for index in range(len(coefficients))):
        if own <= TABLE_ROWS[-1] and (joint := kinds([*tabled, index])) <= TABLE_ROWS[-1]:
            tabled, count = [*tabled, index], joint
    rows = next(rows for rows in TABLE_ROWS if count <= rows)
    saved = sum(array.cell.coefficients[index].width for index in tabled)
    return tuple(sorted(tabled)) if saved >= rows.bit_length() else (), rows


def updates_per_second(
    sizing: Sizing, core: MemoryParameters, domain: Domain, has_constants: bool
) -> tuple[float, float]:
    """The limits that the memory and the array set on a grid."""
    layout = Layout(core, domain)
    tiling = layout.tiling(layout.depth)
    assert tiling
    memory, array = sizing.step_seconds(layout, tiling, has_constants)
    return prod(domain.shape) / memory, prod(domain.shape) / array
