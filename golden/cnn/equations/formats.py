"""A cell in real numbers as one in fixed point, from the ranges of a trial run.

Going backwards, each node learns how fine its result has to be, and how fine it may be if the next
multiplier is to take it. Going forwards, the nodes are built. A field is cut to fit before it is
differenced and never after, so what is cut off stays in the state and the errors do not add up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import frexp, inf, ldexp, log, sqrt

import numpy as np

from hopcell.golden.cnn.cells.builder import Builder, Fixed
from hopcell.golden.cnn.cells.real import CHOICES, GUARDS
from hopcell.golden.cnn.equations.compiler import Stepping
from hopcell.golden.cnn.equations.leeway import REGISTER_ROOM, with_leeway
from hopcell.golden.cnn.equations.quotients import Node, with_quotients
from hopcell.golden.cnn.equations.schemes import RUNGE_KUTTA
from hopcell.golden.cnn.equations.tables import tabulated
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import NEIGHBOURS, Cell, Input
from hopcell.golden.spec.fixed import MAX_WIDTH

# The exponent of a value that is always 0, and the largest of any other.
NOTHING, LARGEST = -900, 900
# The fewest bits that a small value is cut to, so that rounding noise does not overflow it.
NOISE_BITS = 12
# The fewest bits of a table's argument.
INDEX_BITS = 18
# Leapfrog adds up the errors of its change twice, so that gets up to so many finer bits.
CHANGE_GUARD_BITS = 6


@dataclass(frozen=True)
class Precision:
    """The bits of a field, and the most that a multiplier takes of each kind of operand."""

    state: int
    operand: int
    coefficient: int
    register: int

    @property
    def widest(self) -> int:
        return 32 if max(self.state + 4, self.operand) <= 32 else MAX_WIDTH


@dataclass(frozen=True)
class _Need:
    """A result should have `wanted` fractional bits, and may have `allowed`."""

    wanted: int
    allowed: int

    def within(self, allowed: int) -> "_Need":
        return _Need(min(self.wanted, self.allowed, allowed), min(self.allowed, allowed))


def fixed_cell(stepping: Stepping, ranges: Field, precision: Precision, headroom: float) -> Cell:
    """`ranges` has each real node's extremes. Formats hold `headroom` times as much."""
    return _Quantiser(stepping, ranges, precision, headroom).cell()


class _Quantiser:
    def __init__(
        self, stepping: Stepping, ranges: Field, precision: Precision, headroom: float
    ) -> None:
        self._stepping, self._precision, self._headroom = stepping, precision, headroom
        self._nodes = with_quotients(stepping.graph.cell.nodes, ranges)
        self._ranges = ranges = with_leeway(stepping, self._nodes, ranges)
        self._builder = Builder(precision.widest)
        rooms = [REGISTER_ROOM if node.op == "register" else headroom for node in self._nodes]
        # Each node stays below two to the power of its exponent.
        self._exponents = [
            int(np.clip(frexp(size)[1], NOTHING, LARGEST)) if size else NOTHING
            for size in np.abs(ranges).max(axis=1) * rooms
        ]
        # The layers are the first nodes. One that stays 0 is given the range of 1.
        sizes = [self._exponents[layer.scale_of] for layer in stepping.layers]
        self._fractions = [precision.state - 1 - size * (size != NOTHING) for size in sizes]
        for index, layer in enumerate(stepping.layers):
            if layer.scale_of != index and stepping.scheme != RUNGE_KUTTA:
                spare = self._fraction_for(index, precision.state - 1) - self._fractions[index]
                self._fractions[index] += min(max(spare, 0), CHANGE_GUARD_BITS)
        self._needs = self._all_needs()

    def cell(self) -> Cell:
        values: list[Fixed] = []
        for index, node in enumerate(self._nodes):
            values.append(self._built(index, node, [values[each] for each in node.operands]))
        results = [values[result] for result in self._stepping.graph.cell.results]
        return self._builder.finish(results, self._stepping.method, self._stepping.signature)

    def _all_needs(self) -> dict[int, _Need]:
        needs: dict[int, _Need] = {}

        def ask(index: int, need: _Need) -> None:
            need = need.within(self._fraction_for(index, self._precision.widest - 1))
            other = needs.get(index, need)
            needs[index] = _Need(max(need.wanted, other.wanted), max(need.allowed, other.allowed))

        for result, fraction in zip(
            self._stepping.graph.cell.results, self._fractions, strict=True
        ):
            ask(result, _Need(fraction, fraction))
        for index in reversed(range(len(self._nodes))):
            if index in needs:
                asked = self._operand_needs(index, needs[index])
                for operand, need in zip(self._nodes[index].operands, asked, strict=True):
                    ask(operand, need)
        return needs

    def _operand_needs(self, index: int, need: _Need) -> list[_Need]:
        node, state = self._nodes[index], self._precision.state
        if node.op == "multiply":
            return [
                _Need(need.wanted + self._exponents[other] + 1, 2 * LARGEST).within(
                    self._fraction_for(own, self._operand_bits(own))
                )
                for own, other in (node.operands, node.operands[::-1])
            ]
        if node.op == "scale":
            return [_Need(need.wanted + int(node.value), need.allowed + min(int(node.value), 0))]
        if node.op in ("add", "subtract", "tap", *NEIGHBOURS):
            return [need] * len(node.operands)
        decisive = node.operands[:1] if node.op in CHOICES else node.operands
        chosen = node.operands[len(decisive) :]
        full = min((self._fraction_for(operand, state) for operand in decisive), default=0)
        return [_Need(full, full + 1)] * len(decisive) + [need] * len(chosen)

    def _operand_bits(self, index: int) -> int:
        precision = self._precision
        kinds = {"coefficient": precision.coefficient, "register": precision.register}
        return kinds.get(self._nodes[index].op, precision.operand)

    def _fraction_for(self, index: int, bits: int) -> int:
        return bits - 1 - self._exponents[index]

    def _width_for(self, index: int, fraction: int) -> int:
        return self._exponents[index] + fraction + 1

    def _built(self, index: int, node: Node, operands: Sequence[Fixed]) -> Fixed:
        builder = self._builder
        if not operands:
            return self._leaf(index, node)
        if (need := self._needs.get(index)) is None:
            return builder.constant(0)
        rounding = "shift" if node.op == "tap" else "round"
        operands = [
            builder.rounded(operand, each.allowed, rounding)
            for operand, each in zip(operands, self._operand_needs(index, need), strict=True)
        ]
        if node.op == "multiply":
            value = self._product(node, operands, need.wanted)
        elif node.op in ("tap", "scale"):
            value = operands[0].scaled(int(node.value))
        elif node.op == "select":
            value = builder.select(*operands)
        elif node.op in GUARDS:
            idle = self._ranges[index].mean() if node.op == "gate" else 0.0
            fraction = operands[1].fraction
            otherwise = builder.constant(round(ldexp(idle, fraction)), fraction)
            value = builder.select(operands[0], operands[1], otherwise)
        elif node.op == "floor":
            value = builder.rounded(operands[0], 0, "shift")
        elif node.is_function:
            value = self._function(index, node, operands[0])
        else:
            value = builder.combine(node.op, operands[0], operands[1], int(node.value))
        # Intervals grow faster than values do. Checks cost time, so they wait until it matters.
        too_wide = builder.width(value) > min(self._precision.state + 4, self._precision.widest)
        return self._trimmed(index, value) if too_wide else value

    def _leaf(self, index: int, node: Node) -> Fixed:
        stepping, number = self._stepping, int(node.value) if node.op != "constant" else 0
        if node.op == "constant":
            mantissa, exponent = frexp(node.value)
            return self._builder.constant(int(2 * mantissa), 1 - exponent)
        if node.op == "layer":
            layer, fraction = stepping.layers[number], self._fractions[number]
            width = self._width_for(index, fraction) + 1
            width = self._precision.state if layer.scale_of == number else max(width, NOISE_BITS)
            width = min(width, self._precision.widest)
            return self._builder.input("layer", Input(layer.name, width, fraction))
        # Only a quotient's table may have needed it.
        graph, need = stepping.graph, self._needs.get(index, _Need(NOTHING, LARGEST))
        term = (graph.registers if node.op == "register" else graph.coefficients)[number]
        if term.op == "truth":
            return self._builder.input(node.op, Input(str(term), 1))
        # Even a value that hardly matters keeps a few bits, so that it can be changed.
        fraction = min(max(need.wanted, self._fraction_for(index, 4)), need.allowed)
        if self._exponents[index] == NOTHING:
            fraction = int(np.clip(need.wanted, NOTHING, LARGEST))
        width = max(self._width_for(index, fraction), 2)
        return self._builder.input(node.op, Input(str(term), width, fraction))

    def _product(self, node: Node, operands: Sequence[Fixed], fraction: int) -> Fixed:
        builder = self._builder
        a, b = (
            builder.narrowed(operand, self._operand_bits(index))
            for operand, index in zip(operands, node.operands, strict=True)
        )
        width = builder.width(a) + builder.width(b) - 1 - (a.fraction + b.fraction - fraction)
        if width >= self._precision.widest:
            a, b = map(self._trimmed, node.operands, (a, b))
        return builder.multiply(a, b, fraction)

    def _trimmed(self, index: int, value: Fixed) -> Fixed:
        width = max(self._width_for(index, value.fraction) + 1, NOISE_BITS)
        return self._builder.narrowed(value, width)

    def _function(self, index: int, node: Node, argument: Fixed) -> Fixed:
        precision, (low, high) = self._precision, self._ranges[node.operands[0]]
        exponent = self._exponents[index] if self._exponents[index] != NOTHING else 0
        bits = min(precision.operand + 2, precision.state - 1)
        # At least a few bits, or there would be nothing to tabulate.
        fraction = int(np.clip(self._needs[index].wanted, 6 - exponent, bits - 1 - exponent))
        # One of a few values, as from a `where`, has too few bits to index a table.
        argument = self._builder.refined(argument, self._fraction_for(node.operands[0], INDEX_BITS))
        # Far out, these no longer move by a code. A table would waste its pieces there.
        far = (max(fraction, 0) + 3) * log(2)
        flat = {"exp": (-far, inf), "expm1": (-far, inf), "tanh": (-far / 2, far / 2)}
        flat |= dict.fromkeys(("erf", "erfc"), (-sqrt(far), sqrt(far)))
        # A root of less than 0 is one that float64 did not use, or it would have failed.
        if node.op == "sqrt" or (node.op == "power" and node.value > 0 and node.value % 1):
            flat[node.op] = 0, inf
        least, most = flat.get(node.op, (-inf, inf))
        if low < least < high:
            argument, low = self._builder.at_least(argument, least), least
        if low < most < high:
            argument, high = self._builder.at_most(argument, most), most
        return tabulated(
            self._builder,
            node.function,
            argument,
            (low, high),
            (fraction, exponent),
            precision.operand,
            self._headroom,
            # Further tables cost multipliers, so only the wide cells have them.
            may_split=precision.widest > 32,
        )
