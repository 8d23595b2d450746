"""Quotients that pass through 0/0, such as Hodgkin and Huxley's rates, as one function.

No format holds the reciprocal there. The whole quotient is smooth, so one table does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hopcell.golden.cnn.cells.real import RealNode
from hopcell.golden.cnn.pde.problem.expressions import function_named
from hopcell.golden.cnn.pde.problem.quantities import Field

ARITHMETIC = ("add", "subtract", "multiply")
# A quotient is taken this share of its argument's range to either side of 0/0.
BESIDE = 1e-7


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
            operands = [values[each] for each in node.operands]
            if node.op in ARITHMETIC:
                values[index] = function_named(node.op)(*operands)
            elif node.op == "scale":
                values[index] = operands[0] * 2.0**node.value
            else:
                values[index] = node.function(*operands) if operands else self.ranges[index, 0]
        return values[max(self.parts)]


Node = RealNode | Quotient


def with_quotients(nodes: Sequence[RealNode], ranges: Field) -> list[Node]:
    """`nodes`, with a `Quotient` for each of one field whose divisor changes its sign."""
    found: list[Node] = []
    # For each node that is a plain function of layers: all the nodes that it is made of.
    parts: dict[int, frozenset[int]] = {}

    def has_pole(index: int) -> bool:
        node = nodes[index]
        is_inverse = node.op == "power" and node.value == -1
        return is_inverse and ranges[node.operands[0], 0] < 0 < ranges[node.operands[0], 1]

    for index, node in enumerate(nodes):
        is_fixed = node.op in ("constant", "register") and not np.ptp(ranges[index])
        is_plain = is_fixed or node.is_function or node.op in ("layer", "scale", *ARITHMETIC)
        found.append(node)
        if is_plain and all(each in parts for each in node.operands):
            parts[index] = own = frozenset([index]).union(*(parts[n] for n in node.operands))
            layers = [each for each in own if nodes[each].op == "layer"]
            if node.op == "multiply" and len(layers) == 1 and any(map(has_pole, node.operands)):
                found[index] = Quotient((layers[0],), nodes, own, ranges)
    return found
