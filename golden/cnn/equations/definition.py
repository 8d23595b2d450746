"""Coupled fields on a box, each with its own equation, and the values of their known terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from operator import add, mul
from typing import Any

import numpy as np

from hopcell.golden.cnn.cells.model import Domain
from hopcell.golden.cnn.equations.terms import (
    STENCILS,
    ZERO,
    Term,
    Varies,
    evaluate,
    fold,
    number,
    ordered,
    substituted,
    variable,
)
from hopcell.golden.cnn.pde.discretisation.averages import CENTRES_MAY_MISS, quadrature
from hopcell.golden.cnn.pde.discretisation.grid import WHOLE, Grid
from hopcell.golden.cnn.pde.problem import expressions
from hopcell.golden.cnn.pde.problem.quantities import Field, Formula, Quantity
from hopcell.golden.spec.cnn.cell import MAX_REACH
from hopcell.golden.spec.errors import InputError

AXES = "xyz"
MAX_FIELDS = 4
# With their numbers of arguments.
OPERATORS = dict.fromkeys(("laplace", "d_dx", "d_dy", "d_dz", "gradient", "divergence"), 1)
OPERATORS["dot"] = 2
TIME = variable("t", Varies.IN_TIME)
# Operations whose operands cannot be averaged: a choice, and the values beside a face.
AT_CENTRES = ("truth", "in_series", "face_mean")

# A `value`, a `flux`, or `transfer` and `ambient`.
Condition = Mapping[str, Term]


@dataclass(frozen=True)
class Unknown:
    """A field whose derivative of `order` 1 or 2 in time is `change`.

    `sides` is by the array's axis, and by -1 for the low side or 1 for the high one.
    """

    order: int
    change: Term
    initial: Term = ZERO
    velocity: Term = ZERO
    sides: Mapping[tuple[int, int], Condition] = field(default_factory=dict)


@dataclass(frozen=True)
class Equations:
    """What a problem file with `[fields]` says. `given` has the value of each named variable.

    `step` is the longest allowed. If it is `fixed`, the user asked for plain explicit steps of it.
    Arrays have three axes, as a frame does, and a problem with fewer uses the last ones.
    """

    size: tuple[float, ...]
    cells: tuple[int, ...]
    fields: Mapping[str, Unknown]
    given: Mapping[str, float | Field | Quantity]
    end: float
    step: float | None = None
    fixed: bool = False
    probes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)

    @property
    def axes(self) -> range:
        return range(3 - len(self.cells), 3)

    @cached_property
    def domain(self) -> Domain:
        shape, sides = (1,) * self.axes.start + self.cells, next(iter(self.fields.values())).sides
        periodic = tuple(shape[axis] > 1 and (axis, 1) not in sides for axis in range(3))
        return Domain(shape, periodic)

    def length(self, axis: int) -> float:
        return self.size[axis - self.axes.start]

    def coordinate(self, axis: int) -> Term:
        return variable(AXES[axis - self.axes.start], Varies.IN_SPACE)

    def spacing(self, axis: int) -> Term:
        """Axes with the same spacing share a variable, so their terms share a multiplier."""
        own = self._spacings[axis]
        first = next(a for a, other in self._spacings.items() if abs(other / own - 1) < 1e-14)
        return variable(f"<d{self.coordinate(first).name}>")

    def values(self, term: Term, more: Mapping[str, Any] = {}) -> Field:
        """A term without derivatives, given `more` variables, such as `t`."""

        def lookup(name: str) -> Any:
            found = more[name] if name in more else self._variables[name]
            if not isinstance(found, Quantity):
                return found
            if "t" in found.variables:
                return found.at(self._centres, more["t"]).reshape(np.shape(more["t"]))
            return found.at(self._centres, 0.0)

        result = evaluate(term, lookup)
        if not np.isfinite(result).all():
            raise InputError(f"{term} is not a finite number everywhere")
        return result

    def cell_values(self, term: Term, more: Mapping[str, Any] = {}) -> Field:
        """As `values`, but a shape that the cells' centres miss is averaged over each cell."""
        means: dict[str, Field] = {}
        spacings = set(map(self.spacing, self.axes))

        def is_shape(each: Term) -> bool:
            inside = ordered([each])
            plain = not any(t.op in AT_CENTRES or self._is_data(t) for t in inside)
            # A test of a cell's Péclet number is about its centre, however close the call.
            by_cell = {t.op for t in inside} & {"less"} and spacings.intersection(inside)
            return plain and not by_cell and each.varies == Varies.IN_SPACE

        def averaged(each: Term) -> Term:
            if not is_shape(each) or (found := self._means(each, more)) is None:
                return each
            means[name := each.key.hex()] = found
            return variable(name, Varies.IN_SPACE)

        rebuilt: dict[Term, Term] = {}
        for each in ordered([term], is_shape):
            operands = () if is_shape(each) else tuple(rebuilt[t] for t in each.operands)
            if each.op in AT_CENTRES and operands != each.operands:
                raise InputError(
                    f"the shape in {each.operands[0]} is too narrow for the grid; use more cells"
                )
            rebuilt[each] = each.with_operands(operands) if operands else averaged(each)
        return self.values(rebuilt[term], {**more, **means})

    def at_start(self, term: Term) -> Field:
        if term not in self._starts:
            self._starts[term] = self.cell_values(substituted(term, TIME, ZERO), {"t": 0.0})
        return self._starts[term]

    def tree(
        self, root: Term, more: Mapping[str, Any] = {}, leaves: Varies = Varies.NEVER
    ) -> tuple[expressions.Tree, dict[str, Field]]:
        """`root` for interval arithmetic, with its constants worked out.

        Parts that vary only as `leaves` says become variables, whose values come with the tree.
        """
        places: dict[Term, int] = {}
        nodes: list[expressions.Node] = []
        values = {}
        for term in ordered([root], lambda each: each.varies in leaves):
            if not term.varies:
                node = expressions.Node("number", value=self.values(term, more).item())
            elif term.varies in leaves:
                node = expressions.Node("variable", name=term.key.hex())
                values[node.name] = self.values(term, more)
            else:
                operands = tuple(places[each] for each in term.operands)
                node = expressions.Node(term.op, operands, name=term.name)
            places[term] = len(nodes)
            nodes.append(node)
        return tuple(nodes), values

    def _is_data(self, term: Term) -> bool:
        return bool(term.name and term.varies) and term.name not in self._centres

    def _means(self, shape: Term, more: Mapping[str, Any]) -> Field | None:
        """The mean over each cell of a term in the coordinates, or None if the centres will do."""
        if not shape.operands:
            return None
        tree = self.tree(shape, more)[0]
        if tree not in self._known_means:
            pairs = zip(self.size, self.cells, strict=True)
            grid = Grid([np.linspace(0, size, count + 1) for size, count in pairs])
            rule = quadrature(Formula(str(shape), tree), grid, WHOLE)
            self._known_means[tree] = (
                rule.means(partial(expressions.evaluate, tree), self._centres)
                if rule and rule.miss > CENTRES_MAY_MISS
                else None
            )
        return self._known_means[tree]

    @cached_property
    def _known_means(self) -> dict[expressions.Tree, Field | None]:
        return {}

    @cached_property
    def _starts(self) -> dict[Term, Field]:
        return {}

    @cached_property
    def _spacings(self) -> dict[int, float]:
        return {axis: self.length(axis) / self.domain.shape[axis] for axis in self.axes}

    @cached_property
    def _centres(self) -> dict[str, Field]:
        centres = {}
        for axis, spacing in self._spacings.items():
            along = (np.arange(self.domain.shape[axis]) + 0.5) * spacing
            centres[self.coordinate(axis).name] = along.reshape(-1, *[1] * (2 - axis))
        return {name: np.array(each, ndmin=3) for name, each in centres.items()}

    @cached_property
    def _variables(self) -> dict[str, Any]:
        spacings = {self.spacing(axis).name: self._spacings[axis] for axis in self.axes[::-1]}
        return {**self.given, **self._centres, **spacings}


def field_term(name: str) -> Term:
    return variable(name, Varies.WITH_FIELDS)


def term_of(where: str, text: str, names: Mapping[str, Term], axes: Sequence[int] = ()) -> Term:
    """The expression `text` in `names`. Given the array's `axes`, it may use the `OPERATORS`."""
    along = dict(zip((f"d_d{name}" for name in AXES), axes, strict=False))

    # A scalar is a list of one term, which broadcasts against the components of a gradient.
    def visit(node: expressions.Node, given: list[tuple[bool, list[Term]]]) -> Any:
        if node.op in ("number", "variable"):
            return False, [names[node.name] if node.name else number(node.value)]
        vectors, first = [is_vector for is_vector, _ in given], given[0][1]
        if node.op == "divergence" and vectors[0]:
            slopes = (Term("derivative", t, value=a) for t, a in zip(first, axes, strict=True))
            return False, [reduce(add, slopes)]
        if node.op == "dot" and all(vectors):
            return False, [reduce(add, map(mul, first, given[1][1]))]
        if node.op in ("divergence", "dot") or (any(vectors) and not _is_linear(node.op, vectors)):
            raise InputError(
                f"{where}: a gradient can only be scaled, or added to another; divergence needs "
                "one and dot two; write other uses with d_dx, d_dy and d_dz"
            )
        if node.op == "gradient":
            return True, [Term("derivative", *first, value=axis) for axis in axes]
        if node.op.startswith("d_d"):
            if node.op not in along:
                raise InputError(f"{where}: a grid with {len(axes)} axes has no {node.op}")
            return False, [Term("derivative", *first, value=along[node.op])]
        parts = range(max(len(terms) for _, terms in given))
        return any(vectors), [Term(node.op, *(t[k % len(t)] for _, t in given)) for k in parts]

    tree = expressions.parse(where, text, names, calls=OPERATORS if axes else None)
    is_vector, (result, *_) = expressions.fold(tree, visit)
    nesting: dict[Term, int] = fold(
        [result], lambda term, inner: max(inner, default=0) + (term.op in STENCILS)
    )
    if nesting[result] > 2 * MAX_REACH:
        raise InputError(f"{where}: its operators look over {MAX_REACH} cells away")
    if is_vector:
        raise InputError(f"{where} is a gradient, not a number; take its divergence")
    return result


def _is_linear(op: str, vectors: Sequence[bool]) -> bool:
    if op in ("add", "subtract", "negative"):
        return all(vectors)
    return (op == "multiply" and not all(vectors)) or (op == "divide" and not vectors[1])
