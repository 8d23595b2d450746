"""Bounds on an expression and on its slope over a range of its variables.

This is Moore's interval arithmetic with forward differentiation (Interval Analysis, 1966). Bounds
are not rounded outwards: they enclose what float64 itself computes, to a few units in the last
place. Outside a function's domain its value at the edge stands in, since evaluation refuses such
a point if it is ever used.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from math import log, pi
from typing import Any, NamedTuple

import numpy as np

from hopcell.golden.cnn.pde.problem.expressions import (
    COMPARISONS,
    LOGIC,
    Node,
    Tree,
    fold,
    function_named,
)

# The operations whose result can jump.
SWITCHES = (*COMPARISONS, *LOGIC, "floor", "ceil", "sign", "mod", "floor_divide")
_TINY = 5e-324


class Interval(NamedTuple):
    """Numbers, or arrays of them that broadcast against each other."""

    low: Any
    high: Any


class Bounds(NamedTuple):
    """Where the value may jump, the slope is unbounded."""

    value: Interval
    slope: Interval


ZERO, ONE, ANY = Interval(0.0, 0.0), Interval(1.0, 1.0), Interval(-np.inf, np.inf)


def exactly(value: Any) -> Bounds:
    return Bounds(Interval(value, value), ZERO)


def between(low: Any, high: Any) -> Bounds:
    """The variable that slopes are taken along."""
    return Bounds(Interval(low, high), ONE)


def bound(tree: Tree, variables: Mapping[str, Bounds], kinks: bool = False) -> Bounds:
    """The bounds of an expression. With `kinks`, a corner counts as a jump."""

    def visit(node: Node, operands: list[Bounds]) -> Bounds:
        if node.op == "number":
            return exactly(np.float64(node.value))
        if node.op == "variable":
            return variables[node.name]
        if node.op in ("abs", "minimum", "maximum"):
            value, slope = _extreme(node.op, operands, kinks)
        else:
            value, slope = _operate(node.op, *operands)
        value = _widened(value)
        slope = _pick(value.high - value.low == np.inf, ANY, _widened(slope))
        return Bounds(value, _pick(value.low == value.high, ZERO, slope))

    with np.errstate(all="ignore"):
        return fold(tree, visit)


def _operate(op: str, a: Bounds, *others: Bounds) -> tuple[Interval, Interval]:
    if op in _SMOOTH:
        function, derivative = _SMOOTH[op]
        return function(a.value), _multiply(derivative(a.value), a.slope)
    if op in ("floor", "ceil", "sign"):
        return _rising(getattr(np, op))(a.value), ANY
    if op == "logical_not":
        return _subtract(ONE, _truth(a.value)), ANY
    if op == "where":
        truth, (b, c) = _truth(a.value), others
        value = _pick(truth.low, b.value, _pick(truth.high, _hull(b.value, c.value), c.value))
        return value, _pick(truth.low, b.slope, _pick(truth.high, ANY, c.slope))
    (b,) = others
    if op in COMPARISONS:
        return _compare(op, a.value, b.value), ANY
    if op in LOGIC:
        join = np.minimum if op == "logical_and" else np.maximum
        return Interval(*map(join, _truth(a.value), _truth(b.value))), ANY
    return _BINARY[op](a, b)


def _widened(a: Interval) -> Interval:
    """With no bound in place of one that is not a number."""
    return Interval(np.fmax(a.low, -np.inf), np.fmin(a.high, np.inf))


def _pick(condition: Any, a: Interval, b: Interval) -> Interval:
    return Interval(np.where(condition, a.low, b.low), np.where(condition, a.high, b.high))


def _hull(a: Interval, b: Interval) -> Interval:
    return Interval(np.minimum(a.low, b.low), np.maximum(a.high, b.high))


def _spanning(*values: Any) -> Interval:
    return Interval(reduce(np.fmin, values), reduce(np.fmax, values))


def _add(a: Interval, b: Interval) -> Interval:
    return Interval(a.low + b.low, a.high + b.high)


def _negate(a: Interval) -> Interval:
    return Interval(-a.high, -a.low)


def _subtract(a: Interval, b: Interval) -> Interval:
    return _add(a, _negate(b))


def _multiply(a: Interval, b: Interval) -> Interval:
    if a is ZERO or b is ZERO:
        return ZERO
    # Zero times no bound is zero.
    products = [np.multiply(x, y) for x in a for y in b]
    return _spanning(*(np.where(np.isnan(product), 0.0, product) for product in products))


def _divide(a: Interval, b: Interval) -> Interval:
    quotients = _spanning(*(np.divide(x, y) for x in a for y in b))
    inverse = Interval(
        np.where(b.low == 0, np.divide(1, b.high), -np.inf),
        np.where(b.high == 0, np.divide(1, b.low), np.inf),
    )
    return _pick((b.low <= 0) & (b.high >= 0), _multiply(a, inverse), quotients)


def _absolute(a: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(a.low, -a.high), 0), np.maximum(-a.low, a.high))


def _square(a: Interval) -> Interval:
    return Interval(*(end * end for end in _absolute(a)))


def _rising(
    function: Callable[[Any], Any], least: float = -np.inf, most: float = np.inf
) -> Callable[[Interval], Interval]:
    return lambda a: Interval(*(function(np.clip(end, least, most)) for end in a))


def _passes(a: Interval, place: float, period: float) -> Any:
    return np.floor((a.high - place) / period) >= np.ceil((a.low - place) / period)


def _wave(function: Callable[[Any], Any], crest: float) -> Callable[[Interval], Interval]:
    def bounds(a: Interval) -> Interval:
        ends = _spanning(function(a.low), function(a.high))
        low = np.where(_passes(a, crest + pi, 2 * pi), -1.0, ends.low)
        return Interval(low, np.where(_passes(a, crest, 2 * pi), 1.0, ends.high))

    return bounds


_sin, _cos, _exp = _wave(np.sin, pi / 2), _wave(np.cos, 0.0), _rising(np.exp)
_sqrt, _log = _rising(np.sqrt, 0.0), _rising(np.log, _TINY)


def _tan(a: Interval) -> Interval:
    return _pick(_passes(a, pi / 2, pi), ANY, _rising(np.tan)(a))


def _cosh(a: Interval) -> Interval:
    return _rising(np.cosh)(_absolute(a))


def _over(top: float, a: Interval) -> Interval:
    return _divide(Interval(top, top), a)


def _circle(a: Interval) -> Interval:
    return _sqrt(_subtract(ONE, _square(a)))


def _bell(a: Interval) -> Interval:
    return Interval(*(end * 2 / pi**0.5 for end in _exp(_negate(_square(a)))))


# Each function's bounds, and those of its derivative.
_SMOOTH: dict[str, tuple[Callable[[Interval], Interval], Callable[[Interval], Interval]]] = {
    "negative": (_negate, lambda a: _negate(ONE)),
    "sin": (_sin, _cos),
    "cos": (_cos, lambda a: _negate(_sin(a))),
    "tan": (_tan, lambda a: _add(ONE, _square(_tan(a)))),
    "arcsin": (_rising(np.arcsin, -1, 1), lambda a: _over(1, _circle(a))),
    "arccos": (
        lambda a: _spanning(*_rising(np.arccos, -1, 1)(a)),
        lambda a: _over(-1, _circle(a)),
    ),
    "arctan": (_rising(np.arctan), lambda a: _over(1, _add(ONE, _square(a)))),
    "sinh": (_rising(np.sinh), _cosh),
    "cosh": (_cosh, _rising(np.sinh)),
    "tanh": (_rising(np.tanh), lambda a: _over(1, _square(_cosh(a)))),
    "exp": (_exp, _exp),
    "expm1": (_rising(np.expm1), _exp),
    "log": (_log, lambda a: _over(1, a)),
    "log2": (_rising(np.log2, _TINY), lambda a: _over(1 / log(2), a)),
    "log10": (_rising(np.log10, _TINY), lambda a: _over(1 / log(10), a)),
    "log1p": (_rising(np.log1p, 2.0**-53 - 1), lambda a: _over(1, _add(ONE, a))),
    "erf": (lambda a: _rising(function_named("erf"))(a), _bell),
    "erfc": (lambda a: _spanning(*map(function_named("erfc"), a)), lambda a: _negate(_bell(a))),
    "sqrt": (_sqrt, lambda a: _over(0.5, _sqrt(a))),
}


def _truth(a: Interval) -> Interval:
    return _compare("not_equal", a, ZERO)


def _compare(op: str, a: Interval, b: Interval) -> Interval:
    if op in ("equal", "not_equal"):
        surely = (a.low == b.high) & (a.high == b.low)
        equal = Interval(surely * 1.0, ((a.low <= b.high) & (b.low <= a.high)) * 1.0)
        return equal if op == "equal" else _subtract(ONE, equal)
    test = getattr(np, op)
    return _spanning(test(a.low, b.high) * 1.0, test(a.high, b.low) * 1.0)


def _extreme(op: str, operands: list[Bounds], kinks: bool) -> tuple[Interval, Interval]:
    a = operands[0]
    b = Bounds(*map(_negate, a)) if op == "abs" else operands[1]
    value = _absolute(a.value) if op == "abs" else Interval(*map(getattr(np, op), a.value, b.value))
    above, below = a.value.low >= b.value.high, a.value.high <= b.value.low
    first, second = (below, above) if op == "minimum" else (above, below)
    either = ANY if kinks else _hull(a.slope, b.slope)
    return value, _pick(first, a.slope, _pick(second, b.slope, either))


def _product(a: Bounds, b: Bounds) -> Bounds:
    slope = _add(_multiply(a.slope, b.value), _multiply(a.value, b.slope))
    return Bounds(_multiply(a.value, b.value), slope)


def _quotient(a: Bounds, b: Bounds) -> Bounds:
    value = _divide(a.value, b.value)
    return Bounds(value, _divide(_subtract(a.slope, _multiply(value, b.slope)), b.value))


def _floor_quotient(a: Bounds, b: Bounds) -> Bounds:
    value = _rising(np.floor)(_divide(a.value, b.value))
    # A quotient may round up to a whole number that `//` stays below.
    lowest = _spanning(*(np.floor_divide(x, y) for x in a.value for y in b.value)).low
    return Bounds(Interval(value.low - (lowest == value.low - 1), value.high), ANY)


def _remainder(a: Bounds, b: Bounds) -> Bounds:
    whole = _floor_quotient(a, b).value
    value, slope = (_subtract(x, _multiply(whole, y)) for x, y in zip(a, b, strict=True))
    settled = whole.low == whole.high
    return Bounds(_pick(settled, value, _hull(ZERO, b.value)), _pick(settled, slope, ANY))


def _raised(base: Interval, exponent: Interval) -> Interval:
    whole = (exponent.low == exponent.high) & (exponent.low % 1 == 0)
    ends = [np.where(whole, end, np.maximum(end, 0.0)) for end in base]
    nearest_zero = np.clip(0.0, *ends)
    value = _spanning(*(np.power(x, y) for x in (*ends, nearest_zero) for y in exponent))
    return _pick((nearest_zero == 0) & (exponent.low < 0) & (ends[0] < 0), ANY, value)


def _power(a: Bounds, b: Bounds) -> Bounds:
    value = _raised(a.value, b.value)
    by_base = _multiply(_multiply(b.value, _raised(a.value, _subtract(b.value, ONE))), a.slope)
    slope = _add(by_base, _multiply(_multiply(value, _log(a.value)), b.slope))
    # A negative base has a power, of either sign, wherever a changing exponent is whole.
    flips = (a.value.low < 0) & (b.value.low < b.value.high) & _passes(b.value, 0.0, 1.0)
    size = _raised(_absolute(a.value), b.value).high
    return Bounds(_pick(flips, Interval(-size, size), value), _pick(flips, ANY, slope))


def _hypot(a: Bounds, b: Bounds) -> Bounds:
    value = Interval(*map(np.hypot, _absolute(a.value), _absolute(b.value)))
    within_one = _rising(np.positive, -1, 1)
    parts = [_multiply(within_one(_widened(_divide(c.value, value))), c.slope) for c in (a, b)]
    return Bounds(value, _add(*parts))


def _angle(y: Bounds, x: Bounds) -> Bounds:
    corners = _spanning(*(np.arctan2(up + 0.0, along + 0.0) for up in y.value for along in x.value))
    turn = _subtract(_multiply(x.value, y.slope), _multiply(y.value, x.slope))
    slope = _divide(turn, _add(_square(x.value), _square(y.value)))
    on_cut = (x.value.low < 0) & (y.value.low < 0) & (y.value.high >= 0)
    at_origin = (_absolute(x.value).low == 0) & (_absolute(y.value).low == 0)
    return Bounds(_pick(on_cut, Interval(-pi, pi), corners), _pick(on_cut | at_origin, ANY, slope))


_BINARY: dict[str, Callable[[Bounds, Bounds], Bounds]] = {
    "add": lambda a, b: Bounds(*map(_add, a, b)),
    "subtract": lambda a, b: Bounds(*map(_subtract, a, b)),
    "multiply": _product,
    "divide": _quotient,
    "floor_divide": _floor_quotient,
    "mod": _remainder,
    "power": _power,
    "hypot": _hypot,
    "arctan2": _angle,
}
