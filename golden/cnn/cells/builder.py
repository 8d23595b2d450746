"""Putting a fixed-point cell together, with each node as wide as its results can get."""

from collections.abc import Sequence
from dataclasses import replace
from math import ldexp
from typing import NamedTuple

from hopcell.golden.spec.cnn.cell import (
    INPUTS,
    Bounds,
    Cell,
    Input,
    Node,
    exact_bounds,
    full_range,
    width_of,
)
from hopcell.golden.spec.fixed import MAX_WIDTH


class Fixed(NamedTuple):
    """A node, whose code stands for `code / 2**fraction`."""

    node: int
    fraction: int

    def scaled(self, power: int) -> "Fixed":
        """Times `2**power`, which takes no logic."""
        return Fixed(self.node, self.fraction - power)


class Builder:
    """Equal operations become one node. None is wider than `widest`, and it checks if need be."""

    def __init__(self, widest: int = MAX_WIDTH) -> None:
        self._widest = widest
        self._inputs: dict[str, list[Input]] = {kind: [] for kind in INPUTS}
        self._nodes: list[Node] = []
        self._bounds: list[Bounds] = []
        self._places: dict[Node, int] = {}
        self._tables: list[tuple[int, ...]] = []

    def input(self, kind: str, given: Input) -> Fixed:
        """The next layer, coefficient or register."""
        self._inputs[kind].append(given)
        index = self._place(Node(kind, (), given.width, len(self._inputs[kind]) - 1))
        return Fixed(index, given.fraction)

    def constant(self, code: int, fraction: int = 0) -> Fixed:
        return Fixed(self._node("constant", (), code), fraction)

    def width(self, value: Fixed) -> int:
        return self._nodes[value.node].width

    def combine(self, op: str, a: Fixed, b: Fixed, axis: int = 0) -> Fixed:
        """An exact `add` or `subtract`, or `less`, or `a` in the `next` or `previous` cell."""
        if op in ("add", "subtract") and self._is_zero(b):
            return a
        if op == "add" and self._is_zero(a):
            return b
        nodes, fraction = self._aligned(a, b)
        return Fixed(self._node(op, nodes, axis), 0 if op == "less" else fraction)

    def select(self, condition: Fixed, a: Fixed, b: Fixed) -> Fixed:
        nodes, fraction = self._aligned(a, b)
        return Fixed(self._node("select", (condition.node, *nodes)), fraction)

    def at_least(self, value: Fixed, least: float) -> Fixed:
        limit = self.constant(round(ldexp(least, value.fraction)), value.fraction)
        return self.select(self.combine("less", value, limit), limit, value)

    def at_most(self, value: Fixed, most: float) -> Fixed:
        limit = self.constant(round(ldexp(most, value.fraction)), value.fraction)
        return self.select(self.combine("less", limit, value), limit, value)

    def multiply(self, a: Fixed, b: Fixed, fraction: int) -> Fixed:
        """The product, rounded to at most `fraction` fractional bits."""
        places = max(a.fraction + b.fraction - fraction, 0)
        if places >= self.width(a) + self.width(b):
            return self.constant(0, fraction)
        # The model is quicker with a register in second place.
        a, b = (b, a) if self._nodes[a.node].op == "register" else (a, b)
        index = self._node("multiply", (a.node, b.node), places)
        return Fixed(index, a.fraction + b.fraction - places)

    def rounded(self, value: Fixed, fraction: int, op: str = "round") -> Fixed:
        """With at most `fraction` fractional bits. The `op` "shift" rounds down, which is free."""
        if (places := value.fraction - fraction) <= 0:
            return value
        if places >= self.width(value) and op == "round":
            return self.constant(0, fraction)
        return Fixed(self._node(op, (value.node,), min(places, MAX_WIDTH)), fraction)

    def refined(self, value: Fixed, fraction: int) -> Fixed:
        """With at least `fraction` fractional bits."""
        fraction = max(fraction, value.fraction)
        return Fixed(self._lifted(value, fraction), fraction)

    def narrowed(self, value: Fixed, width: int) -> Fixed:
        """In at most `width` bits. If it ever needs more, the cell reports an overflow."""
        if self.width(value) <= width:
            return value
        return Fixed(self._place(Node("shift", (value.node,), width)), value.fraction)

    def low_bits(self, value: Fixed, width: int) -> Fixed:
        return Fixed(self._place(Node("low", (value.node,), width)), value.fraction)

    def lookup(self, table: Sequence[int], index: Fixed, fraction: int) -> Fixed:
        self._tables.append(tuple(table))
        return Fixed(self._node("lookup", (index.node,), len(self._tables) - 1), fraction)

    def finish(self, results: Sequence[Fixed], scheme: str = "", signature: str = "") -> Cell:
        """The cell in which each layer takes its result, without the nodes that none needs."""
        roots = []
        for layer, result in zip(self._inputs["layer"], results, strict=True):
            node = self._lifted(self.rounded(result, layer.fraction), layer.fraction)
            if self._nodes[node].width != layer.width:
                node = self._place(Node("shift", (node,), layer.width))
            roots.append(node)
        needed = {*roots, *(index for index, node in enumerate(self._nodes) if node.op in INPUTS)}
        for index in reversed(range(len(self._nodes))):
            if index in needed:
                needed.update(self._nodes[index].operands)
        moved = {old: new for new, old in enumerate(sorted(needed))}
        nodes = tuple(
            replace(node, operands=tuple(moved[operand] for operand in node.operands))
            for node in (self._nodes[old] for old in moved)
        )
        layers, coefficients, registers = (tuple(self._inputs[kind]) for kind in INPUTS)
        outputs, tables = tuple(moved[root] for root in roots), tuple(self._tables)
        return Cell(layers, coefficients, registers, nodes, outputs, tables, scheme, signature)

    def _is_zero(self, value: Fixed) -> bool:
        return self._bounds[value.node] == (0, 0)

    def _aligned(self, *values: Fixed) -> tuple[tuple[int, ...], int]:
        fraction = max((v.fraction for v in values if not self._is_zero(v)), default=0)
        return tuple(self._lifted(value, fraction) for value in values), fraction

    def _lifted(self, value: Fixed, fraction: int) -> int:
        if self._is_zero(value) or value.fraction == fraction:
            return value.node
        return self._node("shift", (value.node,), max(value.fraction - fraction, -MAX_WIDTH))

    def _node(self, op: str, operands: tuple[int, ...], value: int = 0) -> int:
        node = Node(op, operands, self._widest, value)
        low, high = self._exact(node)
        if low == high and width_of((low, high)) <= self._widest:
            node = Node("constant", (), self._widest, low)
        return self._place(replace(node, width=min(width_of((low, high)), self._widest)))

    def _exact(self, node: Node) -> Bounds:
        return exact_bounds(node, [self._bounds[each] for each in node.operands], self._tables)

    def _place(self, node: Node) -> int:
        if node not in self._places:
            self._places[node], exact = len(self._nodes), self._exact(node)
            self._nodes.append(node)
            self._bounds.append(exact if width_of(exact) <= node.width else full_range(node.width))
        return self._places[node]
