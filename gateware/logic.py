"""Combinational pieces that several cores use."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from amaranth import Mux, Value


def pick(one_hot: Iterable[Value], values: Iterable[Value]) -> Value:
    """The value whose bit is set, or 0."""
    return reduce(or_, (Mux(bit, value, 0) for bit, value in zip(one_hot, values, strict=True)))
