"""The table behind a Gaussian unit, the same on every machine."""

from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cache

from hopcell.golden.spec.errors import check_range
from hopcell.golden.spec.fixed import Format

MAX_ADDRESS_BITS = 14


@dataclass(frozen=True)
class GaussianTable:
    """`2 ** -(x ** power)` in the format `value`, for every code x of the format `argument`.

    With power 2, x is a distance. With power 1, it is a distance already squared. Either way the
    unit is at one half where x is 1; `exp(-(d / sigma) ** 2)` has x = d / sigma * sqrt(log2(e)).
    """

    argument: Format
    value: Format
    power: int = 2

    def __post_init__(self) -> None:
        check_range("a Gaussian table's address width", self.argument.width, 1, MAX_ADDRESS_BITS)
        check_range("a Gaussian table's lowest argument", self.argument.min_code, 0, 0)
        check_range("a Gaussian table's power", self.power, 1, 2)

    @property
    def codes(self) -> tuple[int, ...]:
        """The entries, rounded to nearest and saturated."""
        return _codes(self)


@cache
def _codes(table: GaussianTable) -> tuple[int, ...]:
    # Decimal's exp and ln are correctly rounded, where a C library's differ between machines.
    exact = Context(prec=30)
    log2 = exact.ln(2)

    def entry(code: int) -> int:
        exponent = table.value.fraction - (code * table.argument.step) ** table.power
        twice = exact.exp(exact.multiply(Decimal(exponent + 1), log2))
        return min((int(twice) + 1) // 2, table.value.max_code)

    return tuple(entry(code) for code in range(table.argument.max_code + 1))
