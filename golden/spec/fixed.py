"""The description of a fixed-point format. Models and gateware each do their own arithmetic."""

from dataclasses import dataclass
from typing import Literal, get_args

from hopcell.golden.spec.errors import check_known, check_range

Rounding = Literal["floor", "towards-zero", "half-up", "half-even"]
Overflow = Literal["saturate", "wrap"]

# Models hold codes in int64, and need a bit to spare for the rounding carry.
MAX_WIDTH = 62


@dataclass(frozen=True)
class Format:
    """An integer code of `width` bits that stands for `code / 2**fraction`.

    `rounding` and `overflow` say what happens to a value on its way into this format.
    """

    width: int
    fraction: int = 0
    signed: bool = True
    rounding: Rounding = "half-up"
    overflow: Overflow = "saturate"

    def __post_init__(self) -> None:
        check_range("a format's width", self.width, 1, MAX_WIDTH)
        check_range("a format's fraction", self.fraction, -MAX_WIDTH, MAX_WIDTH)
        check_known("rounding", self.rounding, get_args(Rounding))
        check_known("overflow", self.overflow, get_args(Overflow))

    @property
    def min_code(self) -> int:
        return -(1 << (self.width - 1)) if self.signed else 0

    @property
    def max_code(self) -> int:
        return (1 << (self.width - self.signed)) - 1

    @property
    def step(self) -> float:
        """The value of the lowest bit."""
        return 2.0**-self.fraction

    def __str__(self) -> str:
        kind = "Q" if self.signed else "UQ"
        whole = self.width - self.fraction
        return f"{kind}{whole}.{self.fraction}, round {self.rounding}, {self.overflow}"
