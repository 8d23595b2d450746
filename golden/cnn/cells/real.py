"""A cell in real numbers: the reference for a fixed-point cell, and the source of its ranges."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from hopcell.golden.cnn.pde.problem.expressions import function_named
from hopcell.golden.spec.cnn.cell import reach_of

# Functions of one argument, by NumPy's or SciPy's name, with the C library's.
FUNCTIONS = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt")},
    **{name: name for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "erf", "erfc")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan")},
}
# What each gives in a branch that is not taken.
GUARDS = {"gate": float("nan"), "mask": 0.0}
# Operations whose first operand is a test.
CHOICES = ("select", *GUARDS)


class RealNode(NamedTuple):
    """As a fixed-point `Node` that neither rounds nor overflows, with these operations as well:

    - `scale` multiplies by `2**value`, and `power` raises to the power `value`.
    - `tap` changes nothing. It marks where a value is rounded, once, before it is differenced.
    - The `GUARDS` give `b` if `a` is not 0. A function in a branch lies between a `gate` and a
      `mask`, so that its range is only that in which the branch is taken.
    - `floor` and the `FUNCTIONS` are NumPy's.
    """

    op: str
    operands: tuple[int, ...] = ()
    value: float = 0.0

    @property
    def is_function(self) -> bool:
        """Whether a cell in fixed point needs a table for it."""
        return self.op in ("power", *FUNCTIONS)

    def function(self, values: Any) -> Any:
        return values**self.value if self.op == "power" else function_named(self.op)(values)


@dataclass(frozen=True)
class RealCell:
    """`results` names the node that gives each layer its next value."""

    nodes: tuple[RealNode, ...]
    results: tuple[int, ...]

    @cached_property
    def reach(self) -> tuple[int, ...]:
        return reach_of(self.nodes)
