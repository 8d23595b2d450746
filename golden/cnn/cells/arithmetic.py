"""The model's arithmetic, as LLVM vector instructions: bit for bit on codes, or in float64."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from hopcell.golden.cnn.cells.floats import FloatProducts, float_places
from hopcell.golden.cnn.cells.instructions import DOUBLE, INT32, INT64, intrinsic, shuffled, splat
from hopcell.golden.cnn.cells.real import FUNCTIONS, GUARDS, RealCell
from hopcell.golden.machine_code import vector_bits
from hopcell.golden.spec.cnn.cell import NEIGHBOURS, Cell, Operation


class Care(Enum):
    """How closely a kernel watches its nodes. Each is slower than the one before."""

    # For steps that are known not to overflow.
    NONE = auto()
    # An overflow is reported, and the codes mean nothing after it.
    FLAGS = auto()
    # Codes wrap as the core's do. In real numbers, each node's range is surveyed.
    THOROUGH = auto()


class Arithmetic(ABC):
    """Emits a cell's nodes for a vector of cells, and keeps a record of what they gave.

    `watched` is a vector of truth values that says which cells count, or True for all, or False.
    """

    nodes: Sequence[Operation]
    results: Sequence[int]

    def __init__(self, code: Any, element: Any, bits: int) -> None:
        self.code, self.element, self.lanes = code, element, vector_bits() // bits
        self.vector, self.item = ir.VectorType(element, self.lanes), bits // 8

    def register(self, index: int, vector: Any) -> Any:
        """The node `index`, which has the value of a register in each lane of `vector`."""
        return vector

    def coefficient(self, index: int, pointer: Any) -> Any:
        """The node `index`, whose stored values lie at `pointer`."""
        return self.code.load(pointer, align=4)

    @abstractmethod
    def apply(self, index: int, operands: Sequence[Any], watched: Any) -> Any:
        """The node `index`. A neighbour's operands are: whether there is none, `b` and `a`."""

    @abstractmethod
    def report(self, record: Any) -> None:
        """Merge what was watched into the caller's array at the address `record`."""

    def variable(self, initial: Any) -> Any:
        """A pointer to a new variable of the kernel's."""
        with self.code.goto_entry_block():
            pointer = self.code.alloca(initial.type)
            self.code.store(initial, pointer)
        return pointer

    def _each_lane(self, function: Any, vector: Any) -> Any:
        result = ir.Constant(self.vector, None)
        for lane in map(INT32, range(self.lanes)):
            item = function(self.code.extract_element(vector, lane))
            result = self.code.insert_element(result, item, lane)
        return result


def element_bits(cell: Cell) -> int:
    """The width of the integers that hold a cell's codes."""
    return 32 if max(node.width for node in cell.nodes) <= 32 else 64


def stored_codes(cell: Cell, number: int, codes: NDArray[Any]) -> NDArray[Any]:
    """A coefficient's `codes` in the form in which a kernel reads them."""
    index = next(
        n for n, node in enumerate(cell.nodes) if (node.op, node.value) == ("coefficient", number)
    )
    if (places := float_places(cell, index)) is None:
        return np.asarray(codes << _lift_of(cell, index))
    return (codes.astype(np.float32) * np.float32(2.0**-places)).view(np.int32)


def _lift_of(cell: Cell, index: int) -> int:
    """The places by which a coefficient or a register is moved up before it is multiplied.

    If that puts the result in the upper half of a 64-bit product, the loop is spared a shift.
    """
    users = (node for node in cell.nodes if node.op == "multiply" and index in node.operands)
    lift = 32 - next((node.value for node in users), 32)
    return lift if element_bits(cell) == 32 and 0 < lift <= 32 - cell.nodes[index].width else 0


class _Factor(NamedTuple):
    """A value, moved up by `lift`, with its `even` lanes and its `odd` ones in the even lanes."""

    even: Any
    odd: Any
    lift: int = 0


class FixedArithmetic(Arithmetic):
    """The record is one word, which is set by an overflow."""

    def __init__(self, code: Any, cell: Cell, care: Care) -> None:
        self._cell, self._care, self._bits = cell, care, element_bits(cell)
        self._factors: dict[Any, _Factor] = {}
        super().__init__(code, ir.IntType(self._bits), self._bits)
        self.nodes, self.results = cell.nodes, cell.results
        # By the width that they had to fit and the width that held them: the OR of codes that were
        # moved up to start at 0.
        self._seen: dict[tuple[int, int], Any] = {}
        self._floats = FloatProducts(code, cell, self.vector)
        self._tables = [self._table(number, table) for number, table in enumerate(cell.tables)]

    def register(self, index: int, vector: Any) -> Any:
        lift = _lift_of(self._cell, index)
        if (places := float_places(self._cell, index)) is not None:
            self._floats.register(vector, places)
        lifted = self.code.shl(vector, splat(self.vector, lift))
        self._factors[vector] = _Factor(lifted, lifted, lift)
        return vector

    def coefficient(self, index: int, pointer: Any) -> Any:
        code, lift = self.code, _lift_of(self._cell, index)
        if (places := float_places(self._cell, index)) is not None:
            return self._floats.stored(code.load(pointer, align=4), places)
        # A second load, one cell further, is cheaper than a shuffle.
        further = code.gep(code.bitcast(pointer, self.element.as_pointer()), [INT64(1)])
        even = code.load(pointer, align=4)
        odd = code.load(code.bitcast(further, pointer.type), align=4)
        vector = code.ashr(even, splat(self.vector, lift))
        self._factors[vector] = _Factor(even, odd, lift)
        return vector

    def apply(self, index: int, operands: Sequence[Any], watched: Any) -> Any:
        node, needed = self._cell.nodes[index], self._cell.exact_widths[index]
        # Rounding adds a half first, which can take a bit more than the operand has.
        rounded = self._cell.nodes[node.operands[0]].width + 1 if node.op == "round" else 0
        bits = _holding(max(needed, rounded, self._bits))
        if node.op == "multiply":
            exact = self._product(index, operands[0], operands[1], bits)
        elif node.op in ("add", "subtract", "round", "shift"):
            exact = self._linear(node.op, node.value, [self._resized(x, bits) for x in operands])
        else:
            exact = self._chosen(index, operands)
        if needed > node.width and self._care != Care.NONE:
            self._watch(exact, node.width, watched)
            exact = self._low_bits(exact, node.width) if self._care == Care.THOROUGH else exact
        return self._resized(exact, self._bits)

    def report(self, record: Any) -> None:
        code = self.code
        word = code.inttoptr(record, INT64.as_pointer())
        for (width, bits), pointer in self._seen.items():
            seen = code.load(pointer)
            high = code.lshr(seen, splat(seen.type, width))
            whole = code.bitcast(high, ir.IntType(bits * self.lanes))
            overflowed = code.zext(code.icmp_unsigned("!=", whole, whole.type(0)), INT64)
            code.store(code.or_(code.load(word), overflowed), word)

    def _linear(self, op: str, places: int, operands: Sequence[Any]) -> Any:
        code, first = self.code, operands[0]
        if op in ("add", "subtract"):
            return code.add(*operands) if op == "add" else code.sub(*operands)
        bits = first.type.element.width
        if places < 0:
            return code.shl(first, splat(first.type, -places)) if -places < bits else first
        if op == "round" and places >= bits:
            return splat(first.type, 0)
        if op == "round":
            first = code.add(first, splat(first.type, 1 << places - 1))
        return code.ashr(first, splat(first.type, min(places, bits - 1)))

    def _chosen(self, index: int, operands: Sequence[Any]) -> Any:
        code, node = self.code, self._cell.nodes[index]
        if node.op == "constant":
            return splat(self.vector, node.value)
        if node.op == "low":
            return self._low_bits(operands[0], node.width)
        if node.op == "less":
            return code.sext(code.icmp_signed("<", *operands), self.vector)
        if node.op == "select":
            condition = code.icmp_signed("!=", operands[0], splat(self.vector, 0))
            return code.select(condition, *operands[1:])
        if node.op in NEIGHBOURS:
            return operands[2] if operands[0] is None else code.select(*operands)
        table, last = self._tables[node.value], len(self._cell.tables[node.value]) - 1
        places = code.and_(operands[0], splat(self.vector, last))
        return self._each_lane(lambda at: code.load(code.gep(table, [INT32(0), at])), places)

    def _product(self, index: int, a: Any, b: Any, bits: int) -> Any:
        node = self._cell.nodes[index]
        first, second = (self._cell.nodes[operand] for operand in node.operands)
        # After an overflow, floats would not wrap as the core does.
        if index in self._floats.products and self._care != Care.THOROUGH:
            return self._floats.product(a, b, node.value)
        full = _holding(max(first.width + second.width, node.value + 2, bits))
        if bits == 32 and full == 64:
            return self._halves_product(self._factor(a), self._factor(b), node.value)
        product = self.code.mul(self._resized(a, full), self._resized(b, full))
        rounded = self._linear("round", node.value, [product]) if node.value else product
        return self._resized(rounded, bits)

    def _factor(self, vector: Any) -> _Factor:
        odd_lanes = [lane | 1 for lane in range(self.lanes)]
        known = self._factors.get(vector)
        return known or _Factor(vector, shuffled(self.code, vector, vector, odd_lanes))

    def _halves_product(self, a: _Factor, b: _Factor, places: int) -> Any:
        """Even and odd lanes apart, which is how x86 multiplies 32 bits into 64."""
        code, pairs = self.code, ir.VectorType(INT64, self.lanes // 2)
        even, odd = (
            code.mul(*(self._low_bits(code.bitcast(half, pairs), 32) for half in halves))
            for halves in ((a.even, b.even), (a.odd, b.odd))
        )
        places += a.lift + b.lift
        if places <= 32:
            even, odd = (code.add(half, splat(pairs, 1 << places >> 1)) for half in (even, odd))
            odd = code.shl(odd, splat(pairs, 32 - places))
        even = code.lshr(even, splat(pairs, min(places, 32)))
        mixed = [lane + self.lanes * (lane % 2) for lane in range(self.lanes)]
        result = shuffled(
            code, code.bitcast(even, self.vector), code.bitcast(odd, self.vector), mixed
        )
        if places <= 32:
            return result
        # Halved last, since a lifted product may leave no room for adding the half first.
        doubled = self._linear("shift", places - 33, [result])
        return code.sub(doubled, self._linear("shift", 1, [doubled]))

    def _watch(self, exact: Any, width: int, watched: Any) -> None:
        if watched is False:
            return
        code, key, none = self.code, (width, exact.type.element.width), splat(exact.type, 0)
        if key not in self._seen:
            self._seen[key] = self.variable(none)
        moved = code.add(exact, splat(exact.type, 1 << width - 1))
        moved = moved if watched is True else code.select(watched, moved, none)
        code.store(code.or_(code.load(self._seen[key]), moved), self._seen[key])

    def _low_bits(self, vector: Any, width: int) -> Any:
        spare = splat(vector.type, vector.type.element.width - width)
        return self.code.ashr(self.code.shl(vector, spare), spare)

    def _resized(self, vector: Any, bits: int) -> Any:
        kind, held = ir.VectorType(ir.IntType(bits), self.lanes), vector.type.element.width
        if bits == held:
            return vector
        return self.code.sext(vector, kind) if bits > held else self.code.trunc(vector, kind)

    def _table(self, number: int, items: Sequence[int]) -> Any:
        kind = ir.ArrayType(self.element, len(items))
        table = ir.GlobalVariable(self.code.module, kind, f"table{number}")
        table.initializer, table.global_constant, table.linkage = kind(list(items)), True, "private"
        return table


def _holding(bits: int) -> int:
    return max(1 << (bits - 1).bit_length(), 32)


class RealArithmetic(Arithmetic):
    """After a survey, the record holds two vectors for each node: its least and greatest values."""

    def __init__(self, code: Any, cell: RealCell, care: Care) -> None:
        super().__init__(code, DOUBLE, 64)
        self.nodes, self.results, self._surveys = cell.nodes, cell.results, care == Care.THOROUGH
        self._extremes: dict[tuple[int, str], Any] = {}
        self._factors: dict[Any, Sequence[Any]] = {}

    def apply(self, index: int, operands: Sequence[Any], watched: Any) -> Any:
        code, value = self.code, self._computed(self.nodes[index], operands)
        for side, start in ("<", float("inf")), (">", float("-inf")):
            if self._surveys and watched is not False:
                if (index, side) not in self._extremes:
                    self._extremes[index, side] = self.variable(splat(self.vector, start))
                extreme = code.load(pointer := self._extremes[index, side])
                beyond = code.fcmp_ordered(side, value, extreme)
                beyond = beyond if watched is True else code.and_(beyond, watched)
                code.store(code.select(beyond, value, extreme), pointer)
        return value

    def report(self, record: Any) -> None:
        code = self.code
        pairs = code.inttoptr(record, self.vector.as_pointer())
        for (index, side), pointer in self._extremes.items():
            place = code.gep(pairs, [INT64(2 * index + (side == ">"))])
            known, found = code.load(place, align=8), code.load(pointer)
            beyond = code.fcmp_ordered(side, found, known)
            code.store(code.select(beyond, found, known), place, align=8)

    def _computed(self, node: Operation, operands: Sequence[Any]) -> Any:
        code, zero = self.code, splat(self.vector, 0.0)
        if node.op in ("add", "subtract"):
            return self._sum(node, operands)
        if node.op in ("multiply", "scale"):
            factors = (
                operands
                if node.op == "multiply"
                else [*operands, splat(self.vector, 2.0**node.value)]
            )
            self._factors[product := code.fmul(*factors)] = factors
            return product
        if node.op == "constant":
            return splat(self.vector, node.value)
        if node.op == "less":
            return code.select(code.fcmp_ordered("<", *operands), splat(self.vector, -1.0), zero)
        if node.op == "select":
            return code.select(code.fcmp_ordered("!=", operands[0], zero), *operands[1:])
        if node.op in GUARDS:
            is_taken = code.fcmp_ordered("!=", operands[0], zero)
            return code.select(is_taken, operands[1], splat(self.vector, GUARDS[node.op]))
        if node.op in NEIGHBOURS:
            return operands[2] if operands[0] is None else code.select(*operands)
        return operands[0] if node.op == "tap" else self._function(node, operands[0])

    def _sum(self, node: Operation, operands: Sequence[Any]) -> Any:
        """Fused with a product. The graph alone says which, so every loop rounds alike."""
        code = self.code
        signed = [lambda value: value, code.fneg if node.op == "subtract" else lambda value: value]
        for own, other in (1, 0), (0, 1):
            if self.nodes[node.operands[own]].op in ("multiply", "scale"):
                (a, b), addend = self._factors[operands[own]], signed[other](operands[other])
                return intrinsic(code, "fmuladd", self.vector, signed[own](a), b, addend)
        return code.fadd(*operands) if node.op == "add" else code.fsub(*operands)

    def _function(self, node: Operation, argument: Any) -> Any:
        code = self.code
        if node.op == "power" and node.value == -1:
            return code.fdiv(splat(self.vector, 1.0), argument)
        more = [DOUBLE(node.value)] if node.op == "power" else []
        name = (FUNCTIONS | {"power": "pow", "floor": "floor"})[node.op]
        kind = ir.FunctionType(DOUBLE, [DOUBLE] * (1 + len(more)))
        function = code.module.globals.get(name) or ir.Function(code.module, kind, name)
        return self._each_lane(lambda item: code.call(function, [item, *more]), argument)
