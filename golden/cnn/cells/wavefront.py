"""Many steps of one tile while it is in the cache: wavefront temporal blocking.

As in the core, each step follows a slab or so behind the one before. The slabs that are under way
lie in small rings, so a batch of steps reads and writes main memory once. See Wellein and others,
"Efficient temporal blocking for stencil computations by multicore-aware wavefront parallelization".
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from hopcell.golden.cnn.cells.kernel import (
    COEFFICIENTS,
    INNER,
    KEPT,
    LAYERS,
    LENGTH,
    MIDDLE,
    OUTER,
    RECORD,
    REGISTERS,
    SLAB,
    START,
    STOP,
    TARGET,
    WATCH_START,
    WATCH_STOP,
    WORDS,
)
from hopcell.golden.jit import Intrinsic, jit

Integers = NDArray[np.int64]

# The rows of a tile's table, which has a column for each axis. A tile starts at `ORIGIN` in the
# grid, which is below 0 or runs past the end on a periodic axis. The rest counts from there.
ORIGIN, SIZE, KEEP_FROM, KEEP_TO, WATCH_FROM, WATCH_TO = range(6)


class Memory(NamedTuple):
    """What a thread works with. All are addresses or sizes in bytes, but for the counts."""

    item: int
    row: int
    field: int
    layer_count: int
    kept_count: int
    # Slabs in a ring. There are two rings of layers, which steps read and write in turn.
    slots: int
    layer_rings: int
    kept: int
    record: int


class Batch(NamedTuple):
    """The addresses of the kernel and the grid's layers, and of `steps` rows of registers."""

    kernel: int
    source: int
    target: int
    registers: int
    register_row: int
    steps: int


@Intrinsic
def _call(typing_context: Any, function: Any, argument: Any) -> Any:
    from numba import types

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        words = ir.IntType(64).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [words]).as_pointer()
        code.call(code.inttoptr(arguments[0], kind), [code.inttoptr(arguments[1], words)])

    return types.void(types.int64, types.int64), generate


@Intrinsic
def _copy(typing_context: Any, target: Any, source: Any, count: Any) -> Any:
    from numba import types
    from numba.core.cgutils import raw_memcpy

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        ends = (code.inttoptr(address, ir.IntType(8).as_pointer()) for address in arguments[:2])
        raw_memcpy(code, *ends, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


# Counting references to the arrays would cost as much as a short row.
@jit(_nrt=False)
def step_tile(
    batch: Batch, memory: Memory, grid: Integers, tile: Integers, rows: Integers, words: Integers
) -> None:
    """Write the kept cells of `tile` to the target. `grid` has a row of lengths and one of reaches.

    `rows[slab, row, coefficient]` has the addresses of the tile's coefficients, with a reach more
    on each side. `words` is room for the kernel's argument.
    """
    lag, slabs, slots = grid[1, OUTER], tile[SIZE, OUTER], memory.slots
    layer_slab = memory.layer_count * memory.field
    margin = lag * rows.strides[0] + grid[1, MIDDLE] * rows.strides[1]
    first_row = np.int64(rows.ctypes.data) + margin
    assert len(words) == WORDS
    words[RECORD] = memory.record
    for axis in range(3):
        words[LENGTH + axis] = tile[SIZE, axis]
    for front in range(tile[KEEP_TO, OUTER] + batch.steps * lag):
        slot = front % slots
        if front < slabs:
            _gather(memory.layer_rings + slot * layer_slab, batch.source, front, memory, grid, tile)
        for step in range(batch.steps):
            slab, slot = front - (step + 1) * lag, _wrapped(slot - lag, slots)
            _narrow(words, batch.steps - step - 1, memory.kept_count > 0, grid, tile)
            if not words[START + OUTER] <= slab < words[STOP + OUTER]:
                continue
            for offset in range(-lag, lag + 1):
                near = _wrapped(slot + offset, slots)
                words[LAYERS + offset] = memory.layer_rings + (step % 2 * slots + near) * layer_slab
                words[COEFFICIENTS + offset] = first_row + (slab + offset) * rows.strides[0]
            words[TARGET] = memory.layer_rings + ((step + 1) % 2 * slots + slot) * layer_slab
            words[REGISTERS] = batch.registers + step * batch.register_row
            words[KEPT] = memory.kept + step * memory.kept_count * memory.field
            words[SLAB] = slab
            _call(batch.kernel, words.ctypes.data)
            if step == batch.steps - 1 and tile[KEEP_FROM, OUTER] <= slab < tile[KEEP_TO, OUTER]:
                _scatter(batch.target, words[TARGET], slab, memory, grid, tile)


@jit(inline="always")
def _narrow(words: Integers, later: int, keeps: bool, grid: Integers, tile: Integers) -> None:
    """Step only the cells that the kept ones depend on, with so many `later` steps to come.

    If the cell `keeps` values for the next, those before them are stepped too, but not watched.
    """
    for axis in range(3):
        reach = grid[1, axis]
        start, stop = tile[KEEP_FROM, axis] - later * reach, tile[KEEP_TO, axis] + later * reach
        words[START + axis] = max(start - keeps * reach, 0)
        words[STOP + axis] = stop = min(stop, tile[SIZE, axis])
        words[WATCH_START + axis] = max(start, tile[WATCH_FROM, axis])
        words[WATCH_STOP + axis] = min(stop, tile[WATCH_TO, axis])


@jit(inline="always")
def _wrapped(slot: int, slots: int) -> int:
    return slot + slots if slot < 0 else slot - slots if slot >= slots else slot


@jit
def _gather(
    target: int, source: int, slab: int, memory: Memory, grid: Integers, tile: Integers
) -> None:
    columns, width = grid[0, INNER], tile[SIZE, INNER]
    for field in range(memory.layer_count):
        for row in range(tile[SIZE, MIDDLE]):
            line = source + _row_start(field, slab, row, grid, tile) * memory.item
            place = target + field * memory.field + row * memory.row
            done, column = 0, tile[ORIGIN, INNER] % columns
            while done < width:
                run = min(width - done, columns - column)
                _copy(place + done * memory.item, line + column * memory.item, run * memory.item)
                done, column = done + run, 0


@jit
def _scatter(
    target: int, source: int, slab: int, memory: Memory, grid: Integers, tile: Integers
) -> None:
    first, count = tile[KEEP_FROM, INNER], tile[KEEP_TO, INNER] - tile[KEEP_FROM, INNER]
    for field in range(memory.layer_count):
        for row in range(tile[KEEP_FROM, MIDDLE], tile[KEEP_TO, MIDDLE]):
            cell = _row_start(field, slab, row, grid, tile) + tile[ORIGIN, INNER] + first
            place = source + field * memory.field + row * memory.row + first * memory.item
            _copy(target + cell * memory.item, place, count * memory.item)


@jit(inline="always")
def _row_start(field: int, slab: int, row: int, grid: Integers, tile: Integers) -> int:
    outer = field * grid[0, OUTER] + (tile[ORIGIN, OUTER] + slab) % grid[0, OUTER]
    middle = outer * grid[0, MIDDLE] + (tile[ORIGIN, MIDDLE] + row) % grid[0, MIDDLE]
    return int(middle * grid[0, INNER])
