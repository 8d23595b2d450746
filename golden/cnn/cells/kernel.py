"""The loops that take a few slabs of a tile through one step of a cell.

A tile has an outer, a middle and an inner axis, and a slab is one layer along the outer. Slabs come
in order. So, as in the core, a costly value that a later cell needs, such as the flux through a
face, is kept for it and not worked out twice.

The slabs of a call go through one loop together, which is known as unroll-and-jam. They share their
loads, and give the processor independent work while a product is under way.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from itertools import product
from pathlib import Path
from typing import Any

from llvmlite import ir

from hopcell.golden.cnn.cells.arithmetic import Arithmetic, Care, FixedArithmetic, RealArithmetic
from hopcell.golden.cnn.cells.instructions import INT32, INT64, shuffled, splat
from hopcell.golden.cnn.cells.real import FUNCTIONS, RealCell
from hopcell.golden.jit import digest_with_imports
from hopcell.golden.machine_code import ENTRY, MachineCode
from hopcell.golden.spec.cnn.cell import NEIGHBOURS, Cell, Operation

OUTER, MIDDLE, INNER = AXES = (0, 1, 2)
# A kernel's one argument is an array of 64-bit words. These hold addresses, and the first slab.
REGISTERS, RECORD, KEPT, SLAB = range(4)
# These start a word for each axis: the tile's length, the cells to step, and the cells to watch.
LENGTH, START, STOP, WATCH_START, WATCH_STOP = range(4, 19, 3)
# These point at the first slab's place in tables of addresses. Those of the old and new layers are
# indexed `[slab]`, and that of the coefficients `[slab, row, coefficient]`.
LAYERS, TARGETS, COEFFICIENTS, COEFFICIENTS_PER_SLAB, WORDS = range(19, 24)

Offset = tuple[int, ...]
COSTLY = ("multiply", "lookup", "power", *FUNCTIONS)


@dataclass(frozen=True)
class Layout:
    """`axes` gives the tile's axis for each of a frame's. Pitches count cells.

    A call steps `depth` slabs.
    """

    axes: tuple[int, ...]
    row_pitch: int
    field_pitch: int
    depth: int


@lru_cache(64)
def kernel_for(cell: Cell | RealCell, layout: Layout, care: Care) -> MachineCode:
    key = cell, layout, care, digest_with_imports(Path(__file__))
    return MachineCode(partial(_module, cell, layout, care), key)


def _module(cell: Cell | RealCell, layout: Layout, care: Care) -> Any:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INT64.as_pointer()]), ENTRY)
    function.attributes.add("nounwind")
    code = ir.IRBuilder(function.append_basic_block("variables"))
    code.branch(start := function.append_basic_block("start"))
    code.position_at_end(start)
    arithmetic = (
        FixedArithmetic(code, cell, care)
        if isinstance(cell, Cell)
        else RealArithmetic(code, cell, care)
    )
    _Loops(cell, arithmetic, layout, function.args[0]).emit()
    return module


def kept_nodes(cell: Cell | RealCell) -> list[int]:
    """The `previous` nodes whose operand is kept from the cell before."""
    nodes: Sequence[Operation] = cell.nodes
    costly: list[bool] = []
    for node in nodes:
        costly.append(node.op in COSTLY or any(costly[operand] for operand in node.operands))
    behind = {n: node.operands[0] for n, node in enumerate(nodes) if node.op == "previous"}
    return [index for index, operand in behind.items() if costly[operand]]


class _Loops:
    """Most vectors are far from the tile's sides and all watched. They get a loop of their own.

    The rest need tests along all axes. On a large grid, the ends of a plain row get a third piece
    of code, with tests along the inner axis alone.
    """

    def __init__(
        self, cell: Cell | RealCell, arithmetic: Arithmetic, layout: Layout, words: Any
    ) -> None:
        self.arithmetic, self.layout, self.code = arithmetic, layout, arithmetic.code
        self.words = [self.code.load(self.code.gep(words, [INT64(n)])) for n in range(WORDS)]
        self.kept = kept_nodes(cell)
        self.last_vectors = {
            key: arithmetic.variable(splat(arithmetic.vector, 0))
            for key in product(self.kept, range(layout.depth))
        }
        self._reach = dict(zip(layout.axes, cell.reach, strict=True))
        self._coefficient_count = sum(node.op == "coefficient" for node in cell.nodes)
        self._rows: dict[tuple[int, ...], Any] = {}
        registers = self.code.inttoptr(self.words[REGISTERS], arithmetic.element.as_pointer())
        self.registers = {}
        for index, node in enumerate(arithmetic.nodes):
            if node.op == "register":
                value = self.code.load(self.code.gep(registers, [INT64(int(node.value))]))
                self.registers[index] = arithmetic.register(index, self.spread(value))

    def emit(self) -> None:
        code, words, lanes = self.code, self.words, self.arithmetic.lanes
        row, column = (self.arithmetic.variable(INT64(0)) for _ in range(2))
        (low, high), stop = self._plain_range(INNER), words[STOP + INNER]
        code.store(words[START + MIDDLE], row)
        with self._loop(row, words[STOP + MIDDLE], 1) as self._middle:
            self._row_block, place = code.block, [words[SLAB], self._middle]
            plain = [_within(code, place[axis], *self._plain_range(axis)) for axis in range(2)]
            code.store(code.and_(words[START + INNER], INT64(-lanes)), column)
            is_plain = code.and_(*plain)
            with self._loop(column, stop, 0) as inner:
                is_far = code.and_(is_plain, _within(code, inner, low, high))
                with code.if_else(is_far) as (far, near):
                    with far, self._loop(column, high, lanes) as each:
                        _Vector(self, [*place, each], ()).emit()
                    with near:
                        self._near_a_side([*place, inner], is_plain)
                        code.store(code.add(inner, INT64(lanes)), column)
        self.arithmetic.report(words[RECORD])
        code.ret_void()

    def _near_a_side(self, place: list[Any], is_plain: Any) -> None:
        if self.layout.depth == 1:
            _Vector(self, place, AXES).emit()
            return
        with self.code.if_else(is_plain) as branches:
            for branch, tested in zip(branches, ((INNER,), AXES), strict=True):
                with branch:
                    _Vector(self, place, tested).emit()

    def row_start(self, word: int, slab: int = 0, rows: int = 0, coefficient: int = 0) -> Any:
        """The address of the present row, or of one `rows` further, in a `slab` of the call."""
        if (key := (word, slab, rows, coefficient)) not in self._rows:
            code, table = self.code, self.words[word]
            with code.goto_block(self._row_block):
                row = code.add(self._middle, INT64(rows))
                if word == COEFFICIENTS:
                    entry = code.add(
                        code.mul(self.words[COEFFICIENTS_PER_SLAB], INT64(slab)),
                        code.mul(row, INT64(self._coefficient_count)),
                    )
                    found = self._address(table, code.add(entry, INT64(coefficient)))
                else:
                    first = table if word == KEPT else self._address(table, INT64(slab))
                    pitch = INT64(self.layout.row_pitch * self.arithmetic.item)
                    found = code.add(first, code.mul(row, pitch))
                self._rows[key] = found
        return self._rows[key]

    def _address(self, table: Any, entry: Any) -> Any:
        code = self.code
        return code.load(code.gep(code.inttoptr(table, INT64.as_pointer()), [entry]))

    def vector_at(self, address: Any, column: Any, cells: int) -> Any:
        """A pointer to the vector that lies `column` and `cells` cells past `address`."""
        code, arithmetic = self.code, self.arithmetic
        start = code.inttoptr(address, arithmetic.element.as_pointer())
        pointer = code.gep(code.gep(start, [column]), [INT64(cells)])
        return code.bitcast(pointer, arithmetic.vector.as_pointer())

    def spread(self, scalar: Any) -> Any:
        """A vector with `scalar` in each lane."""
        lanes = self.arithmetic.lanes
        first = self.code.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, INT32(0))
        return shuffled(self.code, first, first, [0] * lanes)

    def _plain_range(self, axis: int) -> tuple[Any, Any]:
        """The places from which all the cells of a turn are watched, and far from the sides."""
        code, words, reach = self.code, self.words, INT64(self._reach[axis])
        start = words[WATCH_START + axis]
        low = code.select(code.icmp_signed("<", start, reach), reach, start)
        high = self._least(words[WATCH_STOP + axis], code.sub(words[LENGTH + axis], reach))
        span = (self.layout.depth, 1, self.arithmetic.lanes)[axis]
        return low, code.sub(high, INT64(span - 1))

    def _least(self, a: Any, b: Any) -> Any:
        return self.code.select(self.code.icmp_signed("<", a, b), a, b)

    @contextmanager
    def _loop(self, counter: Any, stop: Any, step: int) -> Iterator[Any]:
        """Repeat the block while the variable `counter` is below `stop`."""
        code = self.code
        test, body, end = (code.append_basic_block(name) for name in ("test", "body", "end"))
        code.branch(test)
        code.position_at_end(test)
        value = code.load(counter)
        code.cbranch(code.icmp_signed("<", value, stop), body, end)
        code.position_at_end(body)
        yield value
        code.store(code.add(code.load(counter), INT64(step)), counter)
        code.branch(test)
        code.position_at_end(end)


def _within(code: Any, value: Any, start: Any, stop: Any) -> Any:
    return code.and_(code.icmp_signed(">=", value, start), code.icmp_signed("<", value, stop))


class _Vector:
    """One step of a vector of cells in each slab. They may be near a side along the `tested` axes.

    Offsets count from the first cell of the first slab, which is at `place`.
    """

    def __init__(self, loops: _Loops, place: list[Any], tested: tuple[int, ...]) -> None:
        self._loops, self._place, self._tested = loops, place, tested
        self._code, self._arithmetic, self._layout = loops.code, loops.arithmetic, loops.layout
        self._values: dict[tuple[int, Offset], Any] = {}
        # By the offset of each vector that is stepped: which of its cells are watched.
        self._own: dict[Offset, Any] = {}
        for offset in ((slab, 0, 0) for slab in range(loops.layout.depth)):
            masks = [self._is_watched(axis, offset) for axis in tested]
            self._own[offset] = not tested or reduce(self._code.and_, masks)
        # Stores come last, since they overwrite cells that are loaded here.
        self._stores: list[tuple[Any, Any]] = []

    def emit(self) -> None:
        # Offsets are found backwards and values forwards, so that nothing recurses.
        offsets = [dict.fromkeys(self._own) for _ in self._arithmetic.nodes]
        for index in reversed(range(len(offsets))):
            for offset in offsets[index]:
                for operand, moved in self._operands(index, offset):
                    offsets[operand][moved] = None
        for index, each in enumerate(offsets):
            for offset in each:
                self._values[index, offset] = self._value(index, offset)
        for (layer, result), offset in product(enumerate(self._arithmetic.results), self._own):
            row = self._loops.row_start(TARGETS, offset[OUTER])
            target = self._pointer(row, layer * self._layout.field_pitch)
            self._stores.append((self._values[result, offset], target))
        for value, pointer in self._stores:
            self._code.store(value, pointer, align=4)

    def _is_kept(self, index: int, offset: Offset) -> bool:
        return offset in self._own and index in self._loops.kept

    def _operands(self, index: int, offset: Offset) -> list[tuple[int, Offset]]:
        node = self._arithmetic.nodes[index]
        operands = [(operand, offset) for operand in node.operands]
        if node.op in NEIGHBOURS and not self._is_kept(index, offset):
            moved = list(offset)
            moved[self._layout.axes[int(node.value)]] += NEIGHBOURS[node.op]
            operands[0] = node.operands[0], tuple(moved)
        return operands

    def _value(self, index: int, offset: Offset) -> Any:
        node, layout = self._arithmetic.nodes[index], self._layout
        if node.op == "register":
            return self._loops.registers[index]
        if node.op == "layer":
            row = self._loops.row_start(LAYERS, offset[OUTER])
            cells = int(node.value) * layout.field_pitch + offset[MIDDLE] * layout.row_pitch
            return self._code.load(self._pointer(row, cells + offset[INNER]), align=4)
        if node.op == "coefficient":
            word, number = COEFFICIENTS, int(node.value)
            row = self._loops.row_start(word, offset[OUTER], offset[MIDDLE], number)
            return self._arithmetic.coefficient(index, self._pointer(row, offset[INNER]))
        operands = [self._values[key] for key in self._operands(index, offset)]
        if node.op in NEIGHBOURS:
            axis, (neighbour, beyond) = layout.axes[int(node.value)], operands
            if self._is_kept(index, offset):
                neighbour = self._exchange(index, axis, offset[OUTER])
            near = axis in self._tested
            outside = self._is_last(axis, offset, NEIGHBOURS[node.op]) if near else None
            operands = [outside, beyond, neighbour]
        return self._arithmetic.apply(index, operands, self._own.get(offset, False))

    def _exchange(self, index: int, axis: int, slab: int) -> Any:
        """Keep a node's operand for the next cells along `axis`, and return what the last kept."""
        loops, layout, lanes = self._loops, self._layout, self._arithmetic.lanes
        operand = self._arithmetic.nodes[index].operands[0]
        if axis == OUTER and slab:
            return self._values[operand, (slab - 1, 0, 0)]
        own = self._values[operand, (layout.depth - 1 if axis == OUTER else slab, 0, 0)]
        if axis == INNER:
            pointer = loops.last_vectors[index, slab]
        else:
            row = loops.row_start(KEPT) if axis == OUTER else loops.words[KEPT]
            field = loops.kept.index(index) * layout.depth + slab
            pointer = self._pointer(row, field * layout.field_pitch)
        earlier = self._code.load(pointer, align=4)
        self._stores.append((own, pointer))
        if axis == INNER:
            return shuffled(self._code, earlier, own, range(lanes - 1, 2 * lanes - 1))
        return earlier

    def _pointer(self, row: Any, cells: int) -> Any:
        return self._loops.vector_at(row, self._place[INNER], cells)

    def _positions(self, axis: int) -> Any:
        """Each lane's index along `axis`."""
        first = self._narrow_spread(self._place[axis])
        steps = first.type([lane * (axis == INNER) for lane in range(self._arithmetic.lanes)])
        return self._code.add(first, steps)

    def _narrow_spread(self, word: Any) -> Any:
        return self._loops.spread(self._code.trunc(word, INT32))

    def _is_last(self, axis: int, offset: Offset, direction: int) -> Any:
        """Whether the cells at `offset` have no neighbour in that direction."""
        length = self._loops.words[LENGTH + axis] if direction > 0 else INT64(1)
        last = self._narrow_spread(self._code.sub(length, INT64(1 + offset[axis])))
        return self._code.icmp_signed("==", self._positions(axis), last)

    def _is_watched(self, axis: int, offset: Offset) -> Any:
        start, stop = (
            self._narrow_spread(self._code.sub(self._loops.words[word + axis], INT64(offset[axis])))
            for word in (WATCH_START, WATCH_STOP)
        )
        return _within(self._code, self._positions(axis), start, stop)
