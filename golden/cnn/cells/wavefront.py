"""Many steps of one tile while it is in the cache: wavefront temporal blocking.

As in the core, each step follows a slab or so behind the one before. The slabs that are under way
lie in a small ring, so a batch of steps reads and writes main memory once. See Wellein and others,
"Efficient temporal blocking for stencil computations by multicore-aware wavefront parallelization".

A step writes each cell over the last old one that it needed, a little behind along every axis. That
is known as a compressed grid. The line has just been read, so a store never waits for a cache.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from hopcell.golden.cnn.cells.kernel import (
    COEFFICIENTS,
    COEFFICIENTS_PER_SLAB,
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
    TARGETS,
    WATCH_START,
    WATCH_STOP,
    WORDS,
)
from hopcell.golden.jit import Intrinsic, jit

Integers = NDArray[np.int64]

# The rows of a tile's table, which has a column for each axis. A tile starts at `ORIGIN` in the
# grid, which is below 0 or runs past the end on a periodic axis. The rest counts from there.
ORIGIN, SIZE, KEEP_FROM, KEEP_TO, WATCH_FROM, WATCH_TO = range(6)
# LLVM's numbers for two ways of rounding floats.
TO_NEAREST, DOWNWARD = 1, 3


class Memory(NamedTuple):
    """What a thread works with. All are addresses or sizes in bytes, but for the counts."""

    item: int
    row: int
    field: int
    layer_count: int
    kept_count: int
    # Slabs in a call of the kernel, and in the ring.
    depth: int
    slots: int
    kept: int
    record: int


class Batch(NamedTuple):
    """The addresses of two kernels and the grid's layers, and of `steps` rows of registers.

    The `later_kernel` takes over at the step `later`. Both may need floats to be `rounded_down`.
    """

    kernel: int
    later_kernel: int
    later: int
    rounded_down: bool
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


@Intrinsic
def _set_rounding(typing_context: Any, mode: Any) -> Any:
    from numba import types
    from numba.core.cgutils import get_or_insert_function

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(32)])
        code.call(get_or_insert_function(code.module, kind, "llvm.set.rounding"), arguments)

    return types.void(types.int32), generate


# Counting references to the arrays would cost as much as a short row.
@jit(_nrt=False)
def step_tile(
    batch: Batch,
    memory: Memory,
    ring: Integers,
    grid: Integers,
    tile: Integers,
    rows: Integers,
    words: Integers,
) -> None:
    """Write the kept cells of `tile` to the target. `grid` has a row of lengths and one of reaches.

    `ring[steps]` lists where the slabs start after so many steps. It goes round once and then on as
    far as a call looks. `rows[slab, row, coefficient]` has the addresses of the tile's
    coefficients, with equal margins on each side. `words` is room for the kernel's argument.
    """
    lag, slabs, slots, depth = grid[1, OUTER], tile[SIZE, OUTER], memory.slots, memory.depth
    margin = (len(rows) - slabs) // 2 * rows.strides[0] + grid[1, MIDDLE] * rows.strides[1]
    first_row, first_slot = np.int64(rows.ctypes.data) + margin, np.int64(ring.ctypes.data)
    assert len(words) == WORDS
    words[RECORD], words[COEFFICIENTS_PER_SLAB] = memory.record, rows.strides[0] // 8
    for axis in range(3):
        words[LENGTH + axis] = tile[SIZE, axis]
    if batch.rounded_down:
        _set_rounding(DOWNWARD)
    for front in range(0, tile[KEEP_TO, OUTER] + batch.steps * lag, depth):
        slot = front % slots
        for slab in range(front, min(front + depth, slabs)):
            _gather(ring[0, slot + slab - front], batch.source, slab, memory, grid, tile)
        for step in range(batch.steps):
            first, slot = front - (step + 1) * lag, slot - 2 * lag + slots * (slot < 2 * lag)
            _narrow(words, batch.steps - step - 1, memory.kept_count > 0, grid, tile)
            if not words[START + OUTER] - depth < first < words[STOP + OUTER]:
                continue
            place = first_slot + step * ring.strides[0] + 8 * slot
            words[LAYERS], words[TARGETS] = place + 8 * lag, place + ring.strides[0]
            words[COEFFICIENTS] = first_row + first * rows.strides[0]
            words[REGISTERS] = batch.registers + step * batch.register_row
            words[KEPT] = memory.kept + step * memory.kept_count * memory.field
            words[SLAB] = first
            _call(batch.kernel if step < batch.later else batch.later_kernel, words.ctypes.data)
            if step == batch.steps - 1:
                stop = min(first + depth, tile[KEEP_TO, OUTER])
                for slab in range(max(first, tile[KEEP_FROM, OUTER]), stop):
                    source = ring[batch.steps, slot + slab - first]
                    _scatter(batch.target, source, slab, memory, grid, tile)
    if batch.rounded_down:
        _set_rounding(TO_NEAREST)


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
