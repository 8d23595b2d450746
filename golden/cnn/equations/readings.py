"""What is read off the fields: probes, and the gap to a solution on another grid."""

from collections.abc import Mapping
from itertools import product
from math import prod

import numpy as np

from hopcell.golden.cnn.equations.definition import Equations, field_term
from hopcell.golden.cnn.equations.differences import HIGH, LOW, Differences
from hopcell.golden.cnn.pde.problem.quantities import Field

# By probe, then by field.
Probes = dict[str, dict[str, float]]


def read_probes(equations: Equations, fields: Field, time: float) -> Probes:
    """Linear between the centres of cells, and from the last centre to the value on the side."""
    named = dict(zip(equations.fields, fields, strict=True))
    return {
        probe: {name: _probe(equations, named, name, point, time) for name in named}
        for probe, point in equations.probes.items()
    }


def _probe(
    equations: Equations,
    fields: Mapping[str, Field],
    name: str,
    point: tuple[float, ...],
    time: float,
) -> float:
    domain, values = equations.domain, fields[name]
    corners = [[(0, 1.0)]] * equations.axes.start
    towards_sides = []
    for axis, coordinate in zip(equations.axes, point, strict=True):
        count = domain.shape[axis]
        place = coordinate / equations.length(axis) * count - 0.5
        inside = place if domain.periodic[axis] else min(max(place, 0), count - 1)
        below, share = divmod(inside, 1)
        corners.append([(int(below) % count, 1 - share), (int(below + 1) % count, share)])
        side = HIGH if place > inside else LOW
        if place != inside and (axis, side) in equations.fields[name].sides:
            face = on_side(equations, fields, name, (axis, side), time)
            towards_sides.append((2 * abs(place - inside), face))

    def interpolated(grid: Field) -> float:
        cells = (tuple(zip(*corner, strict=True)) for corner in product(*corners))
        return float(sum(grid[index] * prod(shares) for index, shares in cells))

    own = interpolated(values)
    return own + sum(share * (interpolated(face) - own) for share, face in towards_sides)


def on_side(
    equations: Equations, fields: Mapping[str, Field], name: str, side: tuple[int, int], time: float
) -> Field:
    """A field's values on a side. Only those in the cells beside it have a meaning."""
    face = Differences(equations).on_side(field_term(name), *side)
    return np.broadcast_to(equations.values(face, {**fields, "t": time}), fields[name].shape)


def with_sides(equations: Equations, fields: Field, axis: int, time: float) -> Field:
    """`fields` with the two cells at each end of `axis` halfway to the value on that side."""
    named, result = dict(zip(equations.fields, fields, strict=True)), fields.copy()
    for (name, unknown), values in zip(equations.fields.items(), result, strict=True):
        for side, cells in (LOW, slice(2)), (HIGH, slice(-2, None)):
            if "value" in unknown.sides.get((axis, side), ()):
                face = on_side(equations, named, name, (axis, side), time)
                near = values.swapaxes(0, axis)[cells]
                near += (face.swapaxes(0, axis)[-(side == HIGH)] - near) / 2
    return result


def resampled(fields: Field, shape: tuple[int, ...]) -> Field:
    """Linear interpolation at the centres of a coarser grid."""
    for axis, count in enumerate(shape, 1):
        if count < fields.shape[axis]:
            place = (np.arange(count) + 0.5) * fields.shape[axis] / count - 0.5
            below, above = (fields.take(place.astype(int) + k, axis, mode="clip") for k in (0, 1))
            fields = below + (place % 1).reshape(-1, *[1] * (3 - axis)) * (above - below)
    return fields
