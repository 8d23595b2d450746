"""Collecting terms, so that a cell needs few multipliers and only operations that it has.

Each expression is held as a sum of products of a number, known factors and one unknown part.
Parts with the same factors are then added before they are multiplied.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from math import frexp, isclose, isfinite
from operator import add, mul

from hopcell.golden.cnn.cells.real import FUNCTIONS, GUARDS
from hopcell.golden.cnn.equations.terms import ONE, STENCILS, ZERO, Term, Varies, number, ordered
from hopcell.golden.spec.errors import InputError

Factors = tuple[Term, ...]
# Numbers, by their unknown part, which may be `ONE`, and their sorted known factors.
Sum = dict[tuple[Term, Factors], float]
Signed = tuple[bool, Term]

LINEAR = ("add", "subtract", "negative", "multiply", "divide")
BOUNDED = ("sin", "cos", "tanh", "arctan", "erf", "erfc")
PARTIAL = ("divide", "power", "sqrt", "log", "log2", "log10", "log1p", "arcsin", "arccos")
# Multiples that two shifts and an adder make.
CHEAP_MULTIPLES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16)
MAX_PRODUCT_POWER, MAX_SUMMANDS = 16, 256


def simplified(root: Term) -> Term:
    """`root` in the operations of a `RealCell`, with known terms as its leaves."""
    sums: dict[Term, Sum] = {}
    for term in ordered([root], lambda each: each.known and each.op not in LINEAR):
        found = _sum_of(term, [sums.get(operand, {}) for operand in term.operands])
        if not all(map(isfinite, found.values())):
            raise InputError(f"{term} is not a finite number")
        sums[term] = found if len(found) <= MAX_SUMMANDS else _single(_written(found))
    return _written(sums[root])


def power_of_two(value: float) -> int | None:
    mantissa, exponent = frexp(abs(value))
    return exponent - 1 if mantissa == 0.5 else None


def _sum_of(term: Term, operands: Sequence[Sum]) -> Sum:
    if term.op not in LINEAR or (term.known and term.op in ("add", "subtract")):
        return _single(term if term.known else _nonlinear(term, operands))
    if term.op == "multiply":
        return _product(*operands)
    if term.op == "divide":
        return _product(operands[0], _power(operands[1], -1))
    total = {} if term.op == "negative" else dict(operands[0])
    for key, value in operands[-1].items():
        total[key] = total.get(key, 0.0) + (value if term.op == "add" else -value)
    return {key: value for key, value in total.items() if value}


def _single(term: Term) -> Sum:
    if term.op == "number":
        return {(ONE, ()): term.value} if term.value else {}
    return {(ONE, (term,)) if term.known else (term, ()): 1.0}


def _factored(whole: Sum) -> tuple[float, Factors, Term]:
    """A sum as one product."""
    factors = {key[1] for key in whole}
    if len(factors) != 1:
        ((part, common),) = _single(term) if (term := _written(whole)) != ZERO else [(ZERO, ())]
        return (1.0, common, part) if term.op != "number" else (term.value, (), ONE)
    unit = min(whole.values(), key=abs)
    rest: Sum = {(part, ()): value / unit for (part, _), value in whole.items()}
    return unit, factors.pop(), _written(rest)


def _product(a: Sum, b: Sum) -> Sum:
    if not a or not b:
        return {}
    for known, other in (a, b), (b, a):
        if len(known) == 1 and (key := next(iter(known)))[0] == ONE:
            scaled = {(part, tuple(sorted(own + key[1]))): v for (part, own), v in other.items()}
            return {each: value * known[key] for each, value in scaled.items()}
    (a_unit, a_factors, a_part), (b_unit, b_factors, b_part) = _factored(a), _factored(b)
    part = min(a_part, b_part) * max(a_part, b_part)
    return {(part, tuple(sorted(a_factors + b_factors))): a_unit * b_unit}


def _power(base: Sum, exponent: int) -> Sum:
    """By repeated squaring."""
    if exponent < 0:
        unit, factors, part = _factored(_power(base, -exponent))
        if not unit:
            raise InputError("an equation divides by 0")
        inverse = ONE if part == ONE else Term("power", part, value=-1)
        return {(inverse, tuple(sorted(ONE / factor for factor in factors))): 1 / unit}
    if exponent < 2:
        return base if exponent else _single(ONE)
    half = _power(base, exponent // 2)
    return _product(_product(half, half), base) if exponent % 2 else _product(half, half)


def _nonlinear(term: Term, sums: Sequence[Sum]) -> Term:
    operands = [_written(each) for each in sums]
    # If the fields have cancelled, the host works it out.
    rebuilt = term.with_operands(operands)
    if rebuilt.known or term.op in ("variable", "tap", "next", "previous", "floor", *FUNCTIONS):
        return rebuilt
    if term.op == "power":
        return _raised(sums[0], *operands)
    if term.op in ("floor_divide", "mod"):
        a, b = term.operands
        quotient = Term("floor", a / b)
        return simplified(quotient if term.op == "floor_divide" else a - b * quotient)
    if term.op == "hypot":
        return Term("sqrt", _total((False, Term("multiply", each, each)) for each in operands))
    if term.op == "ceil":
        return Term("subtract", ZERO, Term("floor", Term("subtract", ZERO, *operands)))
    if term.op == "arctan2":
        raise InputError("atan2 cannot take a field, or both a place and the time")
    chosen = _choice(term.op, *operands)
    if term.op != "where":
        return chosen
    test, then, otherwise = chosen.operands
    fails = Term("select", test, ZERO, ONE)
    return Term("select", test, _guarded(then, test), _guarded(otherwise, fails))


def _guarded(branch: Term, test: Term) -> Term:
    """A branch whose functions see only the cells that take it, as in `where(h > 0, q / h, 0)`."""

    def is_kept(term: Term) -> bool:
        return term.known or term.op in STENCILS

    guarded: dict[Term, Term] = {}
    for term in ordered([branch], is_kept):
        own = term if is_kept(term) else term.with_operands(guarded[t] for t in term.operands)
        is_function = term.op in ("power", *FUNCTIONS) and not (term.known or term.op in BOUNDED)
        if term.known and term.varies == test.varies and _may_fail(term):
            own = Term("select", test, term, ZERO)
        elif term.op in GUARDS:
            own = Term(term.op, Term("select", test, own.operands[0], ZERO), own.operands[1])
        elif is_function and term.operands[0].op != "gate":
            own = Term("mask", test, own.with_operands([Term("gate", test, *own.operands)]))
        guarded[term] = own
    return guarded[branch]


def _may_fail(term: Term) -> bool:
    """Whether a known term could lack a value at some place or time."""
    return any(
        each.op in PARTIAL and each.operands[-(each.op == "divide")].varies
        for each in ordered([term])
    )


def _raised(base_sum: Sum, base: Term, exponent: Term) -> Term:
    if exponent.op != "number":
        return Term("exp", Term("multiply", exponent, Term("log", base)))
    if exponent.value.is_integer() and abs(exponent.value) <= MAX_PRODUCT_POWER:
        return _written(_power(base_sum, int(exponent.value)))
    return Term("power", base, value=exponent.value)


def _choice(op: str, a: Term, b: Term = ZERO, c: Term = ZERO) -> Term:
    """Comparisons and logic, whose truth is 1, from `below` and `select`."""

    def if_below(left: Term, right: Term, then: Term, otherwise: Term) -> Term:
        return Term("select", Term("below", left, right), then, otherwise)

    def where(test: Term, then: Term, otherwise: Term) -> Term:
        if test.op == "select" and test.operands[1:] in ((ONE, ZERO), (ZERO, ONE)):
            pair = (then, otherwise) if test.operands[1] == ONE else (otherwise, then)
            return Term("select", test.operands[0], *pair)
        return Term("select", Term("truth", test) if test.known else test, then, otherwise)

    below, above = if_below(a, b, ONE, ZERO), if_below(b, a, ONE, ZERO)
    differ = where(below, ONE, above)
    return {
        "less": below,
        "greater": above,
        "less_equal": where(above, ZERO, ONE),
        "greater_equal": where(below, ZERO, ONE),
        "not_equal": differ,
        "equal": where(differ, ZERO, ONE),
        "logical_not": where(a, ZERO, ONE),
        "logical_and": where(a, where(b, ONE, ZERO), ZERO),
        "logical_or": where(a, ONE, where(b, ONE, ZERO)),
        "minimum": where(below, a, b),
        "maximum": where(below, b, a),
        "abs": where(below, Term("subtract", ZERO, a), a),
        "sign": where(below, number(-1), above),
        "where": where(a, b, c),
    }[op]


def _written(whole: Sum) -> Term:
    """A sum as operations, with one multiplication for each group of like coefficients."""
    groups: dict[tuple[Factors, float], dict[Term, float]] = {}
    # Numbers without an unknown part come last, and join any group that has their factors.
    for (part, factors), value in sorted(whole.items(), key=lambda i: (i[0][0] == ONE, abs(i[1]))):
        units = (unit for own, unit in groups if own == factors)
        unit = next((u for u in units if part == ONE or _is_cheap(value / u)), abs(value))
        groups.setdefault((factors, unit), {})[part] = value / unit
    summands: list[Signed] = []
    # A part that stands alone in several groups takes the sum of their coefficients.
    alone: dict[tuple[Term, Varies], list[tuple[float, Factors]]] = {}
    for (factors, unit), parts in groups.items():
        if len(parts) == 1:
            ((part, multiple),) = parts.items()
            kind = reduce(mul, factors, ONE).varies
            alone.setdefault((part, kind), []).append((unit * multiple, factors))
        elif not factors and unit == 1:
            summands += _multiples(parts)
        else:
            summands.append((False, _times(unit, factors, _total(_multiples(parts)))))
    for (part, kind), each in alone.items():
        if len(each) > 1 and kind != Varies.IN_SPACE | Varies.IN_TIME:
            each = [(1.0, (reduce(add, (reduce(mul, own, number(v)) for v, own in each)),))]
        summands += [(value < 0, _times(abs(value), factors, part)) for value, factors in each]
    return _total(summands)


def _is_cheap(multiple: float) -> bool:
    return any(isclose(abs(multiple), cheap, rel_tol=1e-14) for cheap in CHEAP_MULTIPLES)


def _multiples(parts: dict[Term, float]) -> list[Signed]:
    found = [(parts[ONE] < 0, number(abs(parts[ONE])))] if ONE in parts else []
    for part, multiple in parts.items():
        bits = [bit for bit in range(5) if part != ONE and round(abs(multiple)) >> bit & 1]
        found += [(multiple < 0, _times(2.0**bit, (), part)) for bit in bits]
    return found


def _times(unit: float, factors: Factors, part: Term) -> Term:
    """What is the same in every step is folded into a coefficient, if there is one."""
    timed = [factor for factor in factors if factor.varies == Varies.IN_TIME]
    steady = reduce(mul, (factor for factor in factors if factor not in timed), number(unit))
    if steady.is_scalar:
        steady, timed = reduce(mul, timed, steady), []
    if steady.op == "number" and part != ONE and (power := power_of_two(unit)) is not None:
        return Term("scale", part, value=power) if power else part
    return part * steady * reduce(mul, timed, ONE)


def _total(summands: Iterable[Signed]) -> Term:
    """A balanced tree of adders, for terms that are each negative or not."""
    level = sorted(summands, key=lambda summand: summand[0]) or [(False, ZERO)]
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        joined = [(a[0], a[1] + b[1] if a[0] == b[0] else a[1] - b[1]) for a, b in pairs]
        level = joined + level[2 * len(joined) :]
    negative, total = level[0]
    return (number(-total.value) if total.op == "number" else ZERO - total) if negative else total
