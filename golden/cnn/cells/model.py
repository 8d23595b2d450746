"""A grid of cells on the processor: bit for bit as on the core, or in float64.

The grid is cut into tiles with halos, which threads share out. Each cell's arithmetic is the same
wherever the cuts fall, so any number of threads gives the same bits.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.cnn.cells.arithmetic import Care, element_bits, stored_codes
from hopcell.golden.cnn.cells.floats import float_products
from hopcell.golden.cnn.cells.kernel import INNER, WORDS, Layout, kept_nodes, kernel_for
from hopcell.golden.cnn.cells.real import RealCell
from hopcell.golden.cnn.cells.wavefront import ORIGIN, SIZE, Batch, Integers, Memory, step_tile
from hopcell.golden.fixed import check_codes
from hopcell.golden.machine_code import vector_bits
from hopcell.golden.spec.cnn.cell import COLUMNS, Cell, CellParameters, Input
from hopcell.golden.threads import thread_count

# Indexed `[field, plane, row, column]`.
Fields = NDArray[Any]

CACHE_LINE, PAGE = 64, 4096
# Slabs start so much further on in each page, which is the golden section. A load waits for any
# recent store to the same place in another page.
STAGGER = 25 * CACHE_LINE
# The steps in a batch and the size of a tile's slab: on a flat grid, a solid one and a line. Long
# rows keep the processor's prefetch going, which matters more than which cache holds them.
FLAT_STEPS, FLAT_ROW_BYTES = 48, 1 << 14
SOLID_STEPS, SOLID_ROW_BYTES, SOLID_SLAB_BYTES = 16, 1 << 11, 1 << 16
LINE_STEPS = 128
# A shorter row is mostly sides, so vectors run along another axis if that is much longer.
SHORT_ROW = 32
# A thread is worth waking for this many cells.
THREAD_CELLS = 1 << 14
# On so many cells, a kernel that steps several slabs at once repays the time to compile it. A cell
# of more nodes has no registers to spare for that.
DEEP_CELLS, DEEP_NODES = 1 << 18, 64


class Stepper(Protocol):
    """A grid of fixed-point cells on the model, a simulator or a board."""

    def load(self, layers: Sequence[Fields] | Fields) -> None:
        """Set the layers' codes."""

    def load_coefficient(self, index: int, codes: Fields) -> None: ...

    def advance(self, registers: Integers) -> bool:
        """Take a step for each row of `registers`. If a cell overflowed, say so: all is lost."""

    @property
    def layers(self) -> Fields:
        """The layers' codes, until the next step."""


@dataclass(frozen=True)
class Domain:
    """A grid's planes, rows and columns, and which of those axes join their ends."""

    shape: tuple[int, ...]
    periodic: tuple[bool, ...] = (False, False, False)


def encode(values: Fields, form: Input) -> Integers:
    """The nearest codes."""
    scaled = np.asarray(values * 2.0**form.fraction)
    return np.rint(scaled.clip(-(2.0**62), 2.0**62, out=scaled), out=scaled).astype(np.int64)


def check_inputs(codes: Sequence[Any] | NDArray[Any], inputs: Sequence[Input]) -> None:
    """Refuse codes that the core's ports could not carry."""
    for each, given in zip(inputs, codes, strict=True):
        check_codes(each.meaning, given, each.port)


class _Grid:
    """Layers and coefficients, and the steps of `cell` on them."""

    def __init__(
        self,
        cell: Cell | RealCell,
        domain: Domain,
        coefficients: Sequence[Fields] | Fields,
        kind: np.dtype[Any],
        threads: int | None,
    ) -> None:
        self._cell, self._kind = cell, kind
        threads = threads or min(thread_count(), prod(domain.shape) // THREAD_CELLS)
        self._tiling = _Tiling(cell, domain, kind.itemsize, max(threads, 1))

        def fields(count: int) -> Fields:
            """Indexed as a frame is, but laid out in memory as a tile is."""
            stored = np.empty((count, *self._tiling.grid[0]), kind)
            return stored.transpose(0, *(1 + axis for axis in self._tiling.layout.axes))

        self._layers, self._spare = fields(len(cell.results)), fields(len(cell.results))
        self._rows = self._tiling.row_tables(len(coefficients))
        self._pools: dict[int, Fields] = {}
        for index, values in enumerate(coefficients):
            self._store_coefficient(index, values)
        counts = len(cell.results), len(kept_nodes(cell)) * self._tiling.layout.depth
        self._workers = [
            _Worker(self._tiling, kind.itemsize, counts, len(cell.nodes))
            for _ in range(min(max(threads, 1), len(self._tiling.tiles)))
        ]
        self._pool = ThreadPoolExecutor(len(self._workers))

    @property
    def layers(self) -> Fields:
        return self._layers

    def load(self, layers: Sequence[Fields] | Fields) -> None:
        for target, values in zip(self._layers, layers, strict=True):
            target[...] = values

    def _store_coefficient(self, index: int, values: Fields) -> None:
        """Equal rows are stored once, so the coefficients of a few materials stay in the cache."""
        tiling = self._tiling
        rows, numbers = _distinct_rows(tiling.oriented(values))
        if isinstance(self._cell, Cell):
            rows = stored_codes(self._cell, index, rows.astype(self._kind, copy=False))
        self._pools[index], addresses = tiling.pooled(rows, self._kind)
        for tile, table in zip(tiling.tiles, self._rows, strict=True):
            found = addresses[numbers[tiling.rows_of(tile)]]
            table[..., index] = found + tile[ORIGIN, INNER] * self._kind.itemsize

    def _run(self, registers: Fields, care: Care, careless: int = 0) -> None:
        """The first `careless` steps are not watched."""
        tiling, workers, cell = self._tiling, self._workers, self._cell
        kernel = kernel_for(cell, tiling.layout, care)
        quick = kernel_for(cell, tiling.layout, Care.NONE) if careless else kernel
        rounded_down = isinstance(cell, Cell) and bool(float_products(cell))
        rows = np.ascontiguousarray(registers, self._kind)
        row = rows.shape[1] * rows.itemsize
        start = rows.ctypes.data
        source, target = self._layers.ctypes.data, self._spare.ctypes.data
        for first, stop in _parts(len(rows), -(-len(rows) // tiling.steps)):
            kernels = quick.address, kernel.address, careless - first, rounded_down
            batch = Batch(*kernels, source, target, start + first * row, row, stop - first)
            tiles = list(zip(tiling.tiles, self._rows, strict=True))[::-1]
            helpers = [self._pool.submit(worker.take, batch, tiles) for worker in workers[1:]]
            try:
                workers[0].take(batch, tiles)
            finally:
                # They hold bare addresses, so they must end before the arrays can be freed.
                for helper in helpers:
                    helper.result()
            source, target = target, source
            self._layers, self._spare = self._spare, self._layers


class CellModel(_Grid):
    """The bit-exact `Stepper`. It uses `threads`, or as many as Numba would.

    With thorough `care`, its codes match the core's even after an overflow. Cells within `halo` of
    the grid's sides report none. It may have a pair for each axis: the cells before and after.
    """

    def __init__(
        self,
        cell: Cell,
        domain: Domain,
        coefficients: Sequence[Fields] | Fields,
        *,
        threads: int | None = None,
        care: Care = Care.FLAGS,
        halo: Sequence[int] | Sequence[tuple[int, int]] = (0, 0, 0),
    ) -> None:
        check_inputs(coefficients, cell.coefficients)
        self._fixed, self.care = cell, care
        super().__init__(cell, domain, coefficients, np.dtype(f"int{element_bits(cell)}"), threads)
        self._tiling.ignore(halo)

    def load(self, layers: Sequence[Fields] | Fields) -> None:
        check_inputs(layers, self._fixed.layers)
        super().load(layers)

    def load_coefficient(self, index: int, codes: Fields) -> None:
        check_inputs([codes], [self._fixed.coefficients[index]])
        self._store_coefficient(index, codes)

    def advance(self, registers: Integers) -> bool:
        check_inputs(registers.T, self._fixed.registers)
        for worker in self._workers:
            worker.record.flat[0] = 0
        self._run(registers, self.care)
        return any(worker.record.flat[0] for worker in self._workers)


@dataclass(frozen=True)
class CellEngine:
    """Whatever runs a generated array: a `device` that gives steppers, or else the model.

    A core that needs no host between steps has a `whole_job` instead. That takes the coefficients,
    the first layers and each stretch's registers. It gives the layers after each stretch, or None
    if a cell overflowed.
    """

    parameters: CellParameters
    device: Callable[[Domain, Sequence[Fields]], Stepper] | None = None
    whole_job: (
        Callable[
            [Domain, Sequence[Fields], Sequence[Fields], Sequence[Integers]], list[Fields] | None
        ]
        | None
    ) = None

    def stepper(self, domain: Domain, coefficients: Sequence[Fields]) -> Stepper:
        if self.device:
            return self.device(domain, coefficients)
        return CellModel(self.parameters.cell, domain, coefficients)


class RealModel(_Grid):
    """The same steps in float64."""

    def __init__(
        self, cell: RealCell, domain: Domain, coefficients: Sequence[Fields] | Fields
    ) -> None:
        super().__init__(cell, domain, coefficients, np.dtype(np.float64), None)
        for worker in self._workers:
            worker.record[:] = [[np.inf], [-np.inf]]

    def advance(self, registers: Fields, surveyed: int = 0) -> None:
        """Take a step for each row of `registers`. The last `surveyed` widen the `ranges`."""
        careless = len(registers) - surveyed if surveyed else 0
        self._run(registers, Care.THOROUGH if surveyed else Care.NONE, careless)

    def change_in_step(self, registers: Fields) -> Fields:
        """Take one step with that row of `registers`. What it added is valid until the next."""
        self.advance(registers[np.newaxis])
        return np.subtract(self._layers, self._spare, out=self._spare)

    @property
    def ranges(self) -> NDArray[np.float64]:
        """The least and the greatest value of each node but the inputs, in the surveyed steps."""
        records = np.concatenate([worker.record for worker in self._workers], axis=-1)
        return np.column_stack([records[:, 0].min(axis=1), records[:, 1].max(axis=1)])


class _Tiling:
    """How a grid is cut. The wavefront moves along the outer axis."""

    def __init__(self, cell: Cell | RealCell, domain: Domain, item: int, threads: int) -> None:
        self._shape, self._order = domain.shape, (order := _tile_order(domain.shape))
        lengths, reaches = (
            [domain.shape[axis] for axis in order],
            [cell.reach[axis] for axis in order],
        )
        periodic = [domain.periodic[axis] for axis in order]
        self.grid = np.array([lengths, reaches])
        if lengths[1] > 1 or (periodic[1] and reaches[1]):
            steps, columns = SOLID_STEPS, SOLID_ROW_BYTES // item
            rows = max(SOLID_SLAB_BYTES // item // min(lengths[2], columns), 6 * steps)
        elif lengths[0] > 1:
            steps, rows, columns = FLAT_STEPS, 1, FLAT_ROW_BYTES // item
        else:
            steps, rows, columns = LINE_STEPS, 1, FLAT_ROW_BYTES // item
        # The halo of a short periodic axis must not dwarf it.
        short = [n // 8 for n, wraps in zip(lengths, periodic, strict=True) if wraps and n > 1]
        self.steps = max(min([steps, *(max(n, 4) for n in short)]) // max(*reaches, 1), 1)
        across = [-(-lengths[1] // rows), -(-lengths[2] // columns)]
        bands = threads // np.gcd(threads, prod(across)) if prod(across) < 4 * threads else 1
        counts = [max(min(bands, lengths[0] // (2 * self.steps)), 1), *across]
        each = zip(lengths, counts, reaches, periodic, (1, 1, CACHE_LINE // item), strict=True)
        cuts = [_cuts(n, count, self.steps * r, wraps, grain) for n, count, r, wraps, grain in each]
        self.tiles = [np.array(tile).T.copy() for tile in product(*cuts)]
        height, width = (max(cut[1] for cut in each) for each in cuts[1:])
        row_pitch = _pitch(width * item) // item
        # Equal layouts share a kernel, so all flat grids take the same few.
        if height == 1:
            row_pitch = _pitch(-(-width * item // 1024) * 1024) // item
        # The bytes by which each step moves a slab's cells back.
        self.shift = (height > 1) * reaches[1] * row_pitch * item + CACHE_LINE
        field = height * row_pitch * item + steps * self.shift
        field_pitch = (field + (STAGGER - field) % PAGE) // item
        streams = sum(node.op in ("layer", "coefficient") for node in cell.nodes)
        is_deep = prod(lengths) >= DEEP_CELLS and lengths[0] > 1 and len(cell.nodes) <= DEEP_NODES
        # Each stream takes registers in each slab, and wider vectors come with twice as many.
        depth = (4 if streams <= (3 if vector_bits() > 256 else 1) else 2) if is_deep else 1
        self.layout = Layout(tuple(map(order.index, range(3))), row_pitch, field_pitch, depth)
        # A call may take slabs beyond the tile's ends, whose results are never used.
        self._margins = self.grid[1, :INNER] + [depth - 1, 0]

    def ignore(self, halo: Sequence[int] | Sequence[tuple[int, int]]) -> None:
        """Stop watching the cells within `halo` of the grid's sides."""
        before, after = np.array([np.broadcast_to(halo[axis], 2) for axis in self._order]).T
        for origin, _, _, _, start, stop in self.tiles:
            np.maximum(start, before - origin, out=start, where=before > 0)
            np.minimum(stop, self.grid[0] - after - origin, out=stop, where=after > 0)

    def oriented(self, values: Fields) -> Fields:
        """`values` for the whole grid, indexed as a tile is."""
        return np.broadcast_to(values, self._shape).transpose(self._order)

    def rows_of(self, tile: Integers) -> tuple[Integers, ...]:
        """The index of a tile's rows in the grid, with a margin on each side."""
        each = zip(tile[ORIGIN], tile[SIZE], self.grid[0], self._margins, strict=False)
        return np.ix_(*(np.arange(at - r, at + size + r) % n for at, size, n, r in each))

    def row_tables(self, coefficients: int) -> list[Integers]:
        """For each tile, room for the address of each coefficient in each of those rows."""
        sizes = (tile[SIZE, :INNER] + 2 * self._margins for tile in self.tiles)
        return [np.zeros((*size, coefficients), np.int64) for size in sizes]

    def pooled(self, rows: Fields, kind: np.dtype[Any]) -> tuple[Fields, Integers]:
        """`rows` in memory, each with its periodic halos, and the address of each first cell."""
        before, (count, length) = -self.tiles[0][ORIGIN, INNER], rows.shape
        after = self.tiles[-1][ORIGIN, INNER] + self.tiles[-1][SIZE, INNER] - length
        pitch = _pitch((before + length + after) * kind.itemsize) // kind.itemsize
        # Cells beyond the ends are read, though never used.
        store = np.zeros(count * pitch + 4 * CACHE_LINE // kind.itemsize, kind)
        first = (-store.ctypes.data % CACHE_LINE + CACHE_LINE) // kind.itemsize
        pool = store[first : first + count * pitch].reshape(count, pitch)
        pool[:, before : before + length] = rows
        halos = np.r_[-before:0, length : length + after]
        pool[:, before + halos] = rows[:, halos % length]
        return pool, pool.ctypes.data + (np.arange(count) * pitch + before) * kind.itemsize


def _distinct_rows(values: Fields) -> tuple[Fields, Integers]:
    """The rows of `values[slab, row]` without repeats in succession, and each one's number."""

    def run_lengths(items: Fields) -> tuple[Fields, Integers]:
        new = np.append(True, (items[1:] != items[:-1]).any(axis=tuple(range(1, items.ndim))))
        return items if new.all() else items[new], new.cumsum() - 1

    slabs, slab_numbers = run_lengths(values)
    rows, row_numbers = run_lengths(slabs.reshape(-1, values.shape[-1]))
    return rows, row_numbers.reshape(len(slabs), -1)[slab_numbers]


def _tile_order(shape: Sequence[int]) -> tuple[int, ...]:
    """The frame's axis that becomes a tile's outer one, its middle one and its inner one."""
    longest = int(np.argmax(shape))
    inner = longest if shape[COLUMNS] < min(SHORT_ROW, shape[longest] / 2) else COLUMNS
    others = sorted((axis for axis in range(3) if axis != inner), key=lambda axis: -shape[axis])
    return (*others, inner)


def _parts(length: int, count: int) -> list[tuple[int, int]]:
    """The start and stop of `count` nearly equal parts."""
    return [(length * part // count, length * (part + 1) // count) for part in range(count)]


def _cuts(length: int, count: int, halo: int, periodic: bool, grain: int) -> list[tuple[int, ...]]:
    """The columns of tiles' tables, for `count` parts of an axis that start on whole `grain`s."""
    cuts: list[tuple[int, ...]] = []
    for start, stop in _parts(length, count):
        first, last = (start - halo) // grain * grain, stop + halo
        if not periodic:
            first, last = max(first, 0), min(last, length)
        cuts.append((first, last - first, start - first, stop - first, 0, last - first))
    return cuts


def _pitch(size: int) -> int:
    """An odd number of cache lines, so that rows do not compete for the same sets."""
    return (-(-size // CACHE_LINE) | 1) * CACHE_LINE


class _Worker:
    """One thread's ring and record. `counts` are of layers and of kept nodes."""

    def __init__(self, tiling: _Tiling, item: int, counts: tuple[int, int], nodes: int):
        layers, kept = counts
        row, field = tiling.layout.row_pitch * item, tiling.layout.field_pitch * item
        lag, reach = int(tiling.grid[1, 0]), int(tiling.grid[1].max())
        depth = tiling.layout.depth
        slots = 2 * tiling.steps * lag + depth
        # Cells beyond the sides are read, though never used.
        margin = (reach + 1) * (row + CACHE_LINE)
        size = (slots * layers + tiling.steps * kept) * field
        self._store = np.zeros(size + 2 * margin + CACHE_LINE, np.uint8)
        first = (self._store.ctypes.data + margin + CACHE_LINE) // CACHE_LINE * CACHE_LINE
        self.record = np.zeros((nodes, 2, vector_bits() // 64))
        starts = first + np.arange(slots + depth + 2 * lag) % slots * layers * field
        self._ring: Integers = np.add.outer(np.arange(tiling.steps, -1, -1) * tiling.shift, starts)
        keep, address = first + slots * layers * field, self.record.ctypes.data
        self._memory = Memory(item, row, field, *counts, depth, slots, keep, address)
        self._grid, self._words = tiling.grid, np.zeros(WORDS, np.int64)

    def take(self, batch: Batch, tiles: list[tuple[Integers, Integers]]) -> None:
        """Step tiles from the end of a list that other threads take from too."""
        while True:
            try:
                tile, rows = tiles.pop()
            except IndexError:
                return
            step_tile(batch, self._memory, self._ring, self._grid, tile, rows, self._words)
