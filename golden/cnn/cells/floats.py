"""Narrow products of codes in float32, which gives the same bits in half the instructions.

`a·b + 1/2` is one fused operation. With the processor set to round down, its rounding cannot pass
an integer that a float holds. So the floor of the result is the exact product, rounded half up.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from llvmlite import ir

from hopcell.golden.cnn.cells.instructions import intrinsic, splat
from hopcell.golden.machine_code import has_fma
from hopcell.golden.spec.cnn.cell import Cell

# A float32 holds every signed integer of so many bits.
FLOAT_BITS = 25


@lru_cache(64)
def float_products(cell: Cell) -> frozenset[int]:
    """The products that fit. A result that does not after all is an overflow, and is flagged."""
    nodes = cell.nodes
    if max(node.width for node in nodes) > 32 or not has_fma():
        return frozenset()
    return frozenset(
        index
        for index, node in enumerate(nodes)
        if node.op == "multiply"
        and max(nodes[n].width for n in (index, *node.operands)) <= FLOAT_BITS
        and cell.exact_widths[index] < 32
    )


def float_places(cell: Cell, index: int) -> int | None:
    """If only such products take an input, it is held as floats: `code / 2**places`."""
    users = [n for n, node in enumerate(cell.nodes) if index in node.operands]
    if users and index not in cell.results and float_products(cell).issuperset(users):
        return cell.nodes[users[0]].value
    return None


class _Scaled(NamedTuple):
    """Codes that are `floats * 2**exponent`."""

    floats: Any
    exponent: int = 0


class FloatProducts:
    """Emits the `products` of a cell that fit, for vectors of the type `codes`."""

    def __init__(self, code: Any, cell: Cell, codes: Any) -> None:
        self._code, self._codes, self.products = code, codes, float_products(cell)
        self._floats = ir.VectorType(ir.FloatType(), codes.count)
        # Inputs that are at hand as floats. LLVM drops whichever form goes unused.
        self._twins: dict[Any, _Scaled] = {}

    def stored(self, vector: Any, places: int) -> Any:
        """The codes of a coefficient that was stored as floats, and loaded as `vector`."""
        twin = _Scaled(self._code.bitcast(vector, self._floats), places)
        self._twins[codes := self._code.fptosi(self._times(twin, 0), self._codes)] = twin
        return codes

    def register(self, codes: Any, places: int) -> None:
        """Make the twin of a register's `codes` once, ahead of the loops."""
        self._twins[codes] = _Scaled(self._times(self._twin(codes), -places), places)

    def product(self, a: Any, b: Any, places: int) -> Any:
        code, first = self._code, self._twin(a)
        second = self._times(self._twin(b), first.exponent - places)
        total = intrinsic(code, "fma", self._floats, first.floats, second, splat(self._floats, 0.5))
        # Rounding is downwards, so this too takes the floor.
        return intrinsic(code, "lrint", self._codes, total)

    def _twin(self, codes: Any) -> _Scaled:
        return self._twins.get(codes) or _Scaled(self._code.sitofp(codes, self._floats))

    def _times(self, value: _Scaled, power: int) -> Any:
        """The codes times `2**power`."""
        power += value.exponent
        return (
            self._code.fmul(value.floats, splat(self._floats, 2.0**power))
            if power
            else value.floats
        )
