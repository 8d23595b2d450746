"""Quotients that pass through 0/0, such as Hodgkin and Huxley's rates, as one function.

No format holds the reciprocal there. The whole quotient is smooth, so one table does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hopcell.golden.cnn.cells.real import GUARDS, RealNode
from hopcell.golden.cnn.pde.problem.expressions import function_named
from hopcell.golden.cnn.pde.problem.quantities import Field

ARITHMETIC = ("add", "subtract", "multiply")
# A quotient is taken this share of its argument's range to either side of 0/0.
BESIDE = 1e-7
# A divisor counts as reaching 0 if it falls to this share of its size.
TOUCHES = 1e-9


@dataclass(frozen=True)
class Quotient:
    """The last of those `parts` of the `nodes`, which vary only with the layer in `operands`."""

    operands: tuple[int]
    nodes: Sequence[RealNode]
    parts: frozenset[int]
    ranges: Field
    op: str = "quotient"
    value: float = 0.0
    is_function: bool = True

    def function(self, values: Field) -> Field:
        beside = BESIDE * np.ptp(self.ranges[self.operands[0]])
        below, own, above = (self._at(values + share * beside) for share in (-1, 0, 1))
        # Very near 0/0, rounding leaves nothing of the quotient.
        is_sound = abs(2 * own - below - above) <= abs(above - below)
        return np.where(is_sound, own, (below + above) / 2)

    def _at(self, argument: Field) -> Field:
        values = {self.operands[0]: argument}
        for index in sorted(self.parts - {*self.operands}):
            node = self.nodes[index]
            operands = [values[each] for each in _values_of(node)]
            if node.op in GUARDS:
                values[index] = operands[0]
            elif node.op in ARITHMETIC:
                values[index] = function_named(node.op)(*operands)
            elif node.op == "scale":
                values[index] = operands[0] * 2.0**node.value
            else:
                values[index] = node.function(*operands) if operands else self.ranges[index, 0]
        return values[max(self.parts)]


Node = RealNode | Quotient


def with_quotients(nodes: Sequence[RealNode], ranges: Field) -> list[Node]:
    """`nodes`, with a `Quotient` for each of one field whose divisor reaches 0."""
    found: list[Node] = []
    # For each node that is a plain function of layers: all the nodes that it is made of.
    parts: dict[int, frozenset[int]] = {}

    def has_pole(index: int) -> bool:
        while (node := nodes[index]).op == "mask":
            index = node.operands[1]
        if node.op != "power" or node.value != -1:
            return False
        low, high = ranges[node.operands[0]]
        return bool(low < TOUCHES * high and TOUCHES * low < high)

    for index, node in enumerate(nodes):
        is_fixed = node.op in ("constant", "register") and not np.ptp(ranges[index])
        is_plain = node.is_function or node.op in ("layer", "scale", *ARITHMETIC, *GUARDS)
        # A branch that is never taken has no range to make a table for.
        is_idle = node.op == "mask" and not ranges[index].any()
        found.append(RealNode("constant") if is_idle else node)
        if (is_fixed or is_plain) and all(each in parts for each in _values_of(node)):
            parts[index] = own = frozenset([index]).union(*(parts[n] for n in _values_of(node)))
            layers = [each for each in own if nodes[each].op == "layer"]
            if node.op == "multiply" and len(layers) == 1 and any(map(has_pole, node.operands)):
                found[index] = Quotient((layers[0],), nodes, own, ranges)
    return found


def _values_of(node: RealNode) -> tuple[int, ...]:
    """Its operands, but for a guard's test."""
    return node.operands[node.op in GUARDS :]
