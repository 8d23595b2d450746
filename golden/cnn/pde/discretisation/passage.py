"""What the quantities that depend on `u` go through on the way from one field to another."""

from collections.abc import Iterator, Sequence

import numpy as np

from hopcell.golden.cnn.pde.discretisation.materials import Flags
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.definition import Quantities
from hopcell.golden.cnn.pde.problem.expressions import Tree, evaluate, variables_in
from hopcell.golden.cnn.pde.problem.intervals import between, bound, exactly
from hopcell.golden.cnn.pde.problem.quantities import Expression, Field, Points

# After so many bisections, a pole is this many times as high as what lies so many intervals on.
BISECTIONS, POLE_HEIGHT, FURTHER = 36, 10, 1000


def passages(
    system: System, times: Sequence[float], fields: Sequence[Field]
) -> Iterator[tuple[str, Expression, Points, Points]]:
    """Each such quantity with its key, and its points under the first field and the last."""
    ends = [system.complete(x, t) + system.offset for x, t in zip(fields, times, strict=True)]
    tables: list[tuple[Quantities, Points, Points]] = [
        (s.quantities, {**s.points, "u": ends[0][s.cells]}, {**s.points, "u": ends[1][s.cells]})
        for s in system.sides
    ]
    for (table, first), (_, last) in zip(*map(system.materials.tables, ends), strict=True):
        tables.append((table, first, last))
    for table, first, last in tables:
        for key, quantity in table.items():
            if isinstance(quantity, Expression) and "u" in quantity.variables:
                yield key, quantity, first, last


def way_to_pole(system: System, time: float, start: Field, stop: Field) -> float:
    """The share of the way at which a quantity first becomes infinite, or else infinity.

    The equations have solutions beyond a pole that no real field can reach, such as the negative
    concentrations of the uptake `u / (K + u)`.
    """
    trees = (own.tree for _, own in system.problem.quantities() if isinstance(own, Expression))
    if not any(map(_may_have_pole, trees)):
        return np.inf
    shares = (
        _first_pole(quantity.tree, {**first, "t": np.array(time)}, last["u"])
        for _, quantity, first, last in passages(system, (time, time), (start, stop))
    )
    return min(shares, default=np.inf)


def _may_have_pole(tree: Tree) -> bool:
    uses = variables_in(tree)
    for node in tree:
        if node.op in ("divide", "tan") and "u" in uses[node.operands[-1]]:
            return True
        if node.op == "power" and "u" in uses[node.operands[0]]:
            exponent = tree[node.operands[1]]
            if exponent.op != "number" or exponent.value < 0:
                return True
    return False


def _first_pole(tree: Tree, start: Points, stop: Field) -> float:
    """Bisection tells a pole from a loose bound, and from 0/0 as in `u / expm1(u)`."""
    ranges, way = {name: exactly(values) for name, values in start.items()}, stop - start["u"]

    def is_unbounded(share: Field, length: float) -> Flags:
        ends = start["u"] + share * way, start["u"] + (share + length) * way
        value = bound(tree, ranges | {"u": between(np.minimum(*ends), np.maximum(*ends))}).value
        return np.asarray(np.isinf(value.low) | np.isinf(value.high))

    def size(share: Field) -> Field:
        return abs(evaluate(tree, {**start, "u": start["u"] + share * way}))

    share, length = np.zeros(()), 1.0
    if not is_unbounded(share, length).any():
        return np.inf
    for _ in range(BISECTIONS):
        length /= 2
        share = np.where(is_unbounded(share, length), share, share + length)
    is_high = size(share) > POLE_HEIGHT * size(share + FURTHER * length)
    return float(np.where(is_unbounded(share, length) & is_high, share, np.inf).min())
