"""Symbolic expressions that know what they vary with.

What the host can work out is `known`: it becomes a register if it is the same in every cell, and a
coefficient if it is the same in every step. The rest is left to the cell.
"""

from collections.abc import Callable, Iterable
from enum import Flag, auto
from functools import reduce
from hashlib import blake2b
from operator import or_
from typing import Any, TypeVar

import numpy as np

from hopcell.golden.cnn.pde.problem.expressions import function_named
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import NEIGHBOURS

T = TypeVar("T")

# Operations that look at other cells, which only the array does.
STENCILS = ("laplace", "derivative", "tap", "next", "previous")
SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "^"}
LONGEST_TEXT = 200


class Varies(Flag):
    NEVER = 0
    IN_SPACE = auto()
    IN_TIME = auto()
    WITH_FIELDS = auto()


class Term:
    """A "number", a "variable", or an operation that is named after its NumPy function.

    `value` is a number's value, or an operation's axis or exponent. Terms that are written alike
    are equal, and sort the same way in every run.
    """

    def __init__(
        self,
        op: str,
        *operands: "Term",
        value: float = 0.0,
        name: str = "",
        varies: Varies = Varies.NEVER,
    ) -> None:
        self.op, self.operands, self.value, self.name = op, operands, float(value), name
        varies |= Varies.WITH_FIELDS if op in STENCILS else Varies.NEVER
        self.varies: Varies = reduce(or_, (operand.varies for operand in operands), varies)
        spelling = repr((op, self.value, name)).encode()
        self.key: bytes = blake2b(b"".join([spelling, *(each.key for each in operands)])).digest()

    @property
    def known(self) -> bool:
        return self.varies in (Varies.NEVER, Varies.IN_SPACE, Varies.IN_TIME)

    @property
    def is_scalar(self) -> bool:
        return self.varies in (Varies.NEVER, Varies.IN_TIME)

    def with_operands(self, operands: Iterable["Term"]) -> "Term":
        return Term(self.op, *operands, value=self.value, name=self.name) if self.operands else self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __lt__(self, other: "Term") -> bool:
        return self.key < other.key

    def __add__(self, other: "Term") -> "Term":
        return self if other == ZERO else other if self == ZERO else Term("add", self, other)

    def __sub__(self, other: "Term") -> "Term":
        return self if other == ZERO else ZERO if self == other else Term("subtract", self, other)

    def __mul__(self, other: "Term | float") -> "Term":
        other = other if isinstance(other, Term) else number(other)
        if ZERO in (self, other):
            return ZERO
        return self if other == ONE else other if self == ONE else Term("multiply", self, other)

    def __truediv__(self, other: "Term") -> "Term":
        return self if other == ONE or self == ZERO else Term("divide", self, other)

    def __str__(self) -> str:
        def spell(term: Term, operands: list[str]) -> str:
            if term.op in SYMBOLS:
                return f"({f' {SYMBOLS[term.op]} '.join(operands)})"[:LONGEST_TEXT]
            if operands:
                return f"{term.op}({', '.join(operands)})"[:LONGEST_TEXT]
            return term.name or f"{term.value:.12g}"

        return fold([self], spell)[self]


def number(value: float) -> Term:
    return Term("number", value=value + 0.0)


def variable(name: str, varies: Varies = Varies.NEVER) -> Term:
    return Term("variable", name=name, varies=varies)


ZERO, ONE = number(0), number(1)


def ordered(roots: Iterable[Term], stop: Callable[[Term], bool] = lambda term: False) -> list[Term]:
    """Each term under `roots` once, after its operands. Those of a `stop` term are left out."""
    done: dict[Term, None] = {}
    pending = list(roots)[::-1]
    while pending:
        term = pending[-1]
        missing = [] if term in done or stop(term) else [t for t in term.operands if t not in done]
        if missing:
            pending += missing[::-1]
        else:
            done[pending.pop()] = None
    return list(done)


def fold(roots: Iterable[Term], visit: Callable[[Term, list[T]], T]) -> dict[Term, T]:
    """`visit` each term with the results of its operands."""
    results: dict[Term, T] = {}
    for term in ordered(roots):
        results[term] = visit(term, [results[operand] for operand in term.operands])
    return results


def substituted(root: Term, old: Term, new: Term) -> Term:
    return fold([root], lambda term, own: new if term == old else term.with_operands(own))[root]


def evaluate(root: Term, lookup: Callable[[str], Any]) -> Field:
    """A term without derivatives, given each variable's values. It may hold NaN or infinity."""
    terms = ordered([root])
    last_use = {operand: term for term in terms for operand in term.operands}
    values: dict[Term, Field] = {}
    with np.errstate(all="ignore"):
        for term in terms:
            result = _applied(term, [values[operand] for operand in term.operands], lookup)
            values = {each: kept for each, kept in values.items() if last_use[each] != term}
            values[term] = np.asarray(result, np.float64)
    return values[root]


def _applied(term: Term, operands: list[Field], lookup: Callable[[str], Any]) -> Any:
    if term.op in ("number", "variable"):
        return lookup(term.name) if term.name else term.value
    if term.op == "tap":
        return operands[0]
    if term.op == "select":
        return np.where(*operands)
    if term.op == "truth":
        return np.where(operands[0], -1.0, 0.0)
    if term.op in ("face_mean", "in_series"):
        grids = (np.array(each, ndmin=3) for each in operands)
        return _face_mean(term.op == "in_series", int(term.value), *grids)
    if term.op in NEIGHBOURS:
        alike = np.broadcast_arrays(*(np.array(each, ndmin=3, copy=None) for each in operands))
        own, beyond = (each.swapaxes(0, int(term.value)) for each in alike)
        pieces = (own[1:], beyond[-1:]) if term.op == "next" else (beyond[:1], own[:-1])
        return np.concatenate(pieces).swapaxes(0, int(term.value))
    return function_named(term.op)(*operands)


def _face_mean(in_series: bool, axis: int, own: Field, on_side: Field | None = None) -> Field:
    """From each cell to the next. The mean of values `in_series`, of one sign, is harmonic."""
    beyond, harmonic = np.roll(own, -1, axis), in_series and not own.min() < 0 < own.max()
    mean: Field = 2 / (1 / own + 1 / beyond) if harmonic else (own + beyond) / 2
    if on_side is not None:
        mean.swapaxes(0, axis)[-1] = on_side.swapaxes(0, axis)[-1]
    return mean
