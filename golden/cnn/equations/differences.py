"""Derivatives in space as differences between cells: finite volumes of second order.

A side acts through a ghost cell, which is the mirror image of the last cell about the value on the
face. A derivative of a derivative is the difference of the fluxes through a cell's two faces.

A flow that leaves through a side brings its own value there, whatever the side's condition says,
unless diffusion is strong enough to carry the condition upstream. The test is the weight of the
face's value in the last cell's rate. It is negative where the cell's Péclet number is over 2, and
the value is then extrapolated from inside.
"""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from operator import add

import numpy as np

from hopcell.golden.cnn.equations.definition import Equations, field_term
from hopcell.golden.cnn.equations.terms import (
    ONE,
    ZERO,
    Term,
    Varies,
    fold,
    number,
    ordered,
    substituted,
    variable,
)
from hopcell.golden.cnn.pde.problem.quantities import Field

OPERATIONS = ("laplace", "derivative")
LOW, HIGH = -1, 1
FACE = field_term("<face>")


class Differences:
    """Rewrites the operators of `equations` with `next` and `previous`.

    If `faces` are given, those fields have them on every side, and no flow leaves.
    """

    def __init__(self, equations: Equations, faces: Mapping[Term, Term] = {}) -> None:
        self._equations, self._faces = equations, faces
        sides = next(iter(equations.fields.values())).sides
        # Nothing can vary along a periodic axis of one cell.
        self.axes = [a for a in equations.axes if equations.domain.periodic[a] or (a, LOW) in sides]
        self.discrete: Callable[[Term], Term] = cache(self._discrete)
        self.on_side: Callable[[Term, int, int], Term] = cache(self._on_side)
        self._on_face: Callable[[Term, int], Term] = cache(self._interpolated)

    def limiter(self, name: str, axis: int) -> Term:
        """What keeps central differences of a field from oscillating where it is not resolved.

        This is Jameson's symmetric limited positive (SLIP) scheme, with the monotonised central
        limiter and one wave speed for the whole grid. It is of third order in smooth parts.
        """
        own, sides = self._level(name), self._equations.fields[name].sides
        tap = Term("tap", own)
        # A bed is mirrored at a closed side, as the field is, or the field would leak there.
        closed = {side: sides.get((axis, side), {}).get("flux") == ZERO for side in (LOW, HIGH)}
        mirrored = {side: shut and bool(own.operands) for side, shut in closed.items()}
        mirror = Term("next", tap, tap, value=axis)
        jump = Term("tap", (mirror if mirrored[HIGH] else self._beside(own, axis, HIGH)) - tap)
        first_jump = ZERO if mirrored[LOW] else tap - self._ghost(own, axis, LOW)
        ahead = Term("next", jump, jump, value=axis)
        behind = Term("previous", jump, first_jump, value=axis)
        flux = Term("tap", jump - _limited_mean(ahead, behind))
        first_flux = first_jump - _limited_mean(jump, first_jump)
        first_flux = ZERO if self._equations.domain.periodic[axis] else first_flux
        net = flux - Term("previous", flux, first_flux, value=axis)
        return net * wave_speed(axis) * 0.5 / self._equations.spacing(axis)

    def _level(self, name: str) -> Term:
        """A field, plus the bed that it lies on if it has one.

        Water at rest has a level surface, and its depth must not be smoothed. A bed is a shape
        whose slope is in the equations, and most of whose variation the initial field has too.
        """
        equations, own = self._equations, field_term(name)
        changes = [unknown.change for unknown in equations.fields.values()]
        slopes = (term for term in ordered(changes) if term.op == "derivative")
        shapes = [part for slope in slopes for part in _shapes_added(slope.operands[0])]
        start = equations.at_start(equations.fields[name].initial)

        def variation(values: Field) -> float:
            grid = np.broadcast_to(values, equations.domain.shape)
            return sum(float(abs(np.diff(grid, axis=axis)).sum()) for axis in self.axes)

        for shape in shapes:
            bed = equations.cell_values(shape)
            for level, values in (own + shape, start + bed), (own - shape, start - bed):
                if variation(start) - variation(values) > variation(bed) / 2:
                    return level
        return own

    def _discrete(self, term: Term) -> Term:
        if term.op not in OPERATIONS:
            return term if term.known else term.with_operands(map(self.discrete, term.operands))
        factor, inner = _scalar_factor(term.operands[0])
        if inner.is_scalar or (term.op == "derivative" and term.value not in self.axes):
            return ZERO
        if term.op == "derivative":
            return factor * self._derivative(inner, int(term.value))
        return factor * reduce(add, (self._curvature(inner, axis) for axis in self.axes), ZERO)

    def _curvature(self, term: Term, axis: int) -> Term:
        spacing, own = self._equations.spacing(axis), Term("tap", self.discrete(term))
        around = self._beside(term, axis, HIGH) + self._beside(term, axis, LOW)
        return (around - own * 2) / spacing / spacing

    def _derivative(self, term: Term, axis: int) -> Term:
        spacing = self._equations.spacing(axis)
        if not is_flux(term, axis):
            return (self._beside(term, axis, HIGH) - self._beside(term, axis, LOW)) * 0.5 / spacing
        flux, periodic = Term("tap", self._on_face(term, axis)), self._equations.domain.periodic
        first = ZERO if periodic[axis] else self.discrete(self.on_side(term, axis, LOW))
        return (flux - Term("previous", flux, first, value=axis)) / spacing

    def _interpolated(self, term: Term, axis: int) -> Term:
        """`term` on the face between a cell and the next."""
        if term.is_scalar:
            return term
        if term.known:
            return self._known_on_face("face_mean", term, axis)
        if not is_flux(term, axis):
            return (self._beside(term, axis, HIGH) + Term("tap", self.discrete(term))) * 0.5
        # In series, it is the whole conductivity that counts, however it is written.
        conductivity, rest = _factor_in_space(term)
        if conductivity != ONE:
            return self._known_on_face("in_series", conductivity, axis) * self._on_face(rest, axis)
        if term.op != "derivative":
            return term.with_operands(self._on_face(operand, axis) for operand in term.operands)
        factor, inner = _scalar_factor(term.operands[0])
        jump = self._beside(inner, axis, HIGH) - Term("tap", self.discrete(inner))
        return factor * jump / self._equations.spacing(axis)

    def _known_on_face(self, mean: str, term: Term, axis: int) -> Term:
        side = [] if self._equations.domain.periodic[axis] else [self.on_side(term, axis, HIGH)]
        return Term(mean, term, *side, value=axis)

    def _beside(self, term: Term, axis: int, side: int) -> Term:
        own, periodic = Term("tap", self.discrete(term)), self._equations.domain.periodic
        # The host joins periodic sides with a halo, so what lies beyond does not matter.
        beyond = ZERO if periodic[axis] else self._ghost(term, axis, side)
        return Term("next" if side == HIGH else "previous", own, beyond, value=axis)

    def _ghost(self, term: Term, axis: int, side: int) -> Term:
        own = self.discrete(term)
        if self._equations.domain.periodic[axis]:
            return Term("tap", own)
        face = self.discrete(self.on_side(term, axis, side))
        if Varies.WITH_FIELDS in face.varies:
            return Term("tap", own) + (face - own) * 2 + self._bend(term, axis, side)
        return face * 2 - Term("tap", own)

    def _bend(self, term: Term, axis: int, side: int) -> Term:
        """What a nonlinear `term` adds beyond a side that gives its fields' slopes.

        With it, the term's ghost is the term of the fields' ghosts, which is of second order.
        """
        fields, inside = self._equations.fields, ordered([term])
        used = [each.name for each in inside if each.name in fields]
        held = any("value" in fields[name].sides[axis, side] for name in used)
        if held or any(each.op in OPERATIONS for each in inside) or not term.operands:
            return ZERO

        def moved(half_cells: int) -> Term:
            def visit(each: Term, operands: list[Term]) -> Term:
                if each.name not in fields:
                    return each.with_operands(operands)
                face = self.on_side(each, axis, side)
                return face if half_cells == 1 else face + (face - each)

            return fold([term], visit)[term]

        return (moved(2) - moved(1)) - (moved(1) - term)

    def _on_side(self, term: Term, axis: int, side: int) -> Term:
        """`term` on a side of the grid, from the values in the cell beside it."""
        equations = self._equations
        if term.is_scalar:
            return term
        if term == equations.coordinate(axis):
            return number(equations.length(axis) * (side == HIGH))
        if term.name in equations.fields:
            return self._field_on_side(term, axis, side)
        if term.op == "laplace":
            # Where the fields are held, their curvature is 0, as at a hinge.
            held = [
                "value" in equations.fields[each.name].sides[axis, side]
                for each in ordered([term])
                if each.name in equations.fields
            ]
            return ZERO if held and all(held) else term
        if term.op == "derivative" and term.value == axis:
            rise = self.on_side(term.operands[0], axis, side) - term.operands[0]
            rise += self._bend(term.operands[0], axis, side) * 0.5
            return rise * (2 * side) / equations.spacing(axis)
        return term.with_operands(self.on_side(operand, axis, side) for operand in term.operands)

    def _field_on_side(self, field: Term, axis: int, side: int) -> Term:
        given = self._given_on_side(field, axis, side)
        if self._faces or not self._is_carried(field, axis, side):
            return self._faces.get(field, given)
        pull = self._pull(field, axis, side)
        if pull is None:
            return given
        inner = Term("previous" if side == HIGH else "next", field, field, value=axis)
        free = field + (field - inner) * 0.5
        if (weight := _linear_part(pull, {FACE: ONE})) is not None:
            leaves = Term("less", weight, ZERO)
        else:
            # The secant's slope. For a shock, that is its speed by Rankine and Hugoniot.
            a, b = (substituted(pull, FACE, face) for face in (free, given))
            leaves = Term(
                "where", Term("less", free, given), Term("less", b, a), Term("less", a, b)
            )
        return field + Term("where", leaves, free - field, given - field)

    def _is_carried(self, field: Term, axis: int, side: int) -> bool:
        """Whether a field just drifts with a flow. If others answer its slopes, it makes waves."""
        others = dict(self._equations.fields)
        own = others.pop(field.name)
        if own.order == 2 or "transfer" in own.sides[axis, side]:
            return False
        slopes = _operators(transport(own.change, axis))
        answers = [each for other in others.values() for each in _operators(other.change)]
        return field in ordered(slopes) and field not in ordered(answers)

    def _pull(self, field: Term, axis: int, side: int) -> Term | None:
        """What the side adds to the last cell's rate, if the field is `FACE` there.

        None if the equation is of higher order, or is not linear in its derivatives.
        """
        change, spacing = self._equations.fields[field.name].change, self._equations.spacing(axis)
        on_side, shares = Differences(self._equations, {field: FACE}).on_side, {}
        for term in _operators(change):
            inner = _operators(term.operands[0])
            if any(each.op == "laplace" or each.value != term.value for each in inner):
                return None
            if inner and (term.op == "laplace" or any(_operators(t.operands[0]) for t in inner)):
                return None
            if term.op == "laplace":
                shares[term] = on_side(term.operands[0], axis, side) * 2 / spacing / spacing
            elif term.value == axis:
                shares[term] = on_side(term.operands[0], axis, side) * side / spacing
        pull = _linear_part(change, shares)
        return None if pull is None or _operators(pull) else pull

    def _given_on_side(self, field: Term, axis: int, side: int) -> Term:
        condition = self._equations.fields[field.name].sides[axis, side]
        given = {key: self.on_side(term, axis, side) for key, term in condition.items()}
        half_cell = self._equations.spacing(axis) * 0.5
        if "value" in given:
            return given["value"]
        if "flux" in given:
            return field + given["flux"] * half_cell
        biot = given["transfer"] * half_cell
        return field + (given["ambient"] - field) * (biot / (ONE + biot))


def wave_speed(axis: int) -> Term:
    return variable(f"<speed{axis}>")


def is_flux(term: Term, axis: int) -> bool:
    """Whether `term` is made from a first derivative along `axis`."""

    def visit(each: Term, operands: list[bool]) -> bool:
        if each.op in OPERATIONS:
            return each.op == "derivative" and each.value == axis
        return any(operands)

    return fold([term], visit)[term]


def transport(term: Term, axis: int) -> Term:
    """The part of `term` that carries fields along `axis`: its first derivatives that way."""

    def visit(each: Term, operands: list[Term]) -> Term:
        if each.op not in OPERATIONS:
            return _rebuilt(each, operands)
        carried = fluxes[each.operands[0]]
        moves = any(t.op == "variable" and not t.known for t in ordered([carried]))
        along = each.op == "derivative" and each.value == axis and moves
        return Term("derivative", carried, value=axis) if along else ZERO

    def flux(each: Term, operands: list[Term]) -> Term:
        """The slope of a given shape stays, since a potential drives a drift."""
        if each.op not in OPERATIONS:
            return _rebuilt(each, operands)
        return each if each.operands[0].known else ZERO

    fluxes = fold([term], flux)
    without = fold([term], lambda t, parts: ZERO if t.op in OPERATIONS else _rebuilt(t, parts))
    return fold([term], visit)[term] - without[term]


def steepens(name: str, carrying: Term) -> bool:
    """Whether the speed at which that `transport` carries a field depends on the field itself."""

    def visit(each: Term, operands: list[Term]) -> Term:
        return operands[0] if each.op == "derivative" else each.with_operands(operands)

    return _linear_part(fold([carrying], visit)[carrying], {field_term(name): ONE}) is None


def _shapes_added(term: Term) -> list[Term]:
    """The sum of the parts of a sum that vary in space alone, if there are any."""

    def visit(each: Term, operands: list[Term]) -> Term:
        if each.varies == Varies.IN_SPACE:
            return each
        return _rebuilt(each, operands) if each.op in ("add", "subtract") else ZERO

    return [shape] if (shape := fold([term], visit)[term]) != ZERO else []


def _operators(term: Term) -> list[Term]:
    """The outermost ones in `term`."""
    return [each for each in ordered([term], lambda t: t.op in OPERATIONS) if each.op in OPERATIONS]


def _linear_part(term: Term, changes: Mapping[Term, Term]) -> Term | None:
    """How `term` changes with such `changes` of its parts, or None if that is not linear."""

    def visit(each: Term, parts: list[Term | None]) -> Term | None:
        if each in changes or all(part == ZERO for part in parts):
            return changes.get(each, ZERO)
        first, last = parts[0], parts[-1]
        if first is None or last is None:
            return None
        if each.op in ("add", "subtract", "negative"):
            return each.with_operands([first, last][: len(parts)])
        if each.op in ("multiply", "divide") and last == ZERO:
            return each.with_operands([first, each.operands[1]])
        return each.operands[0] * last if each.op == "multiply" and first == ZERO else None

    return fold([term], visit)[term]


def _rebuilt(term: Term, operands: list[Term]) -> Term:
    """`term` with other operands, and without the parts that they make 0."""
    if ZERO in operands and term.op in ("add", "subtract", "multiply", "divide", "negative"):
        a, b = operands[0], operands[-1]
        return {"add": a + b, "subtract": a - b}.get(term.op, ZERO)
    return term.with_operands(operands)


def _scalar_factor(term: Term) -> tuple[Term, Term]:
    """`term` as a product, of which the first part is the same in every cell."""
    factor = ONE
    while not term.known:
        first, last = (term.operands[0], term.operands[-1]) if term.operands else (term, term)
        if term.op == "negative":
            factor, term = factor * -1, first
        elif term.op == "multiply" and first.is_scalar:
            factor, term = factor * first, last
        elif term.op in ("multiply", "divide") and last.is_scalar:
            factor, term = Term(term.op, factor, last), first
        else:
            break
    return factor, term


def _factor_in_space(term: Term) -> tuple[Term, Term]:
    """`term` as a product, of which the first part is all that varies in space alone."""
    if term.varies == Varies.IN_SPACE:
        return term, ONE
    if term.known or term.op not in ("multiply", "divide", "negative"):
        return ONE, term
    (a, a_rest), (b, b_rest) = (_factor_in_space(term.operands[end]) for end in (0, -1))
    if term.op == "negative":
        return a, Term("negative", a_rest)
    return (a * b, a_rest * b_rest) if term.op == "multiply" else (a / b, a_rest / b_rest)


def only_diffuses(name: str, term: Term) -> bool:
    """Whether the only derivatives in `term` are even ones of the field `name`."""

    def visit(each: Term, operands: list[set[tuple[str, int]]]) -> set[tuple[str, int]]:
        if each.op == "variable":
            return {(each.name, 0)} if each.varies == Varies.WITH_FIELDS else set()
        more = {"derivative": 1, "laplace": 2}.get(each.op, 0)
        return {(field, order + more) for field, order in set().union(*operands)}

    found = fold([term], visit)[term]
    return all(field == name and order % 2 == 0 for field, order in found if order)


def _limited_mean(a: Term, b: Term) -> Term:
    """The mean, but at most twice either, and 0 if their signs differ."""
    mean = (a + b) * 0.5
    least, most = (Term(op, Term(op, a, b) * 2, mean) for op in ("minimum", "maximum"))
    return Term("maximum", least, Term("minimum", most, ZERO))
