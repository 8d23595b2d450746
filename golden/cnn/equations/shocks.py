"""Whether a run with central differences has met something that needs a limiter."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from hopcell.golden.cnn.equations.compiler import discrete_rates
from hopcell.golden.cnn.equations.definition import Equations
from hopcell.golden.cnn.equations.differences import HIGH, LOW, steepens
from hopcell.golden.cnn.equations.readings import on_side
from hopcell.golden.cnn.equations.terms import ZERO, Term
from hopcell.golden.cnn.equations.trial import Trial
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import MAX_REACH
from hopcell.golden.spec.errors import InputError

# A zigzag of this share of the span means that central differences have failed.
ZIGZAG = 1e-3
# A zigzag has turns that lie so many cells apart, so many of them in a row.
SWINGS = ((1, 2), (2, 3), (3, 3))
# A jump is this share of the span, and so many times each rise at these distances from it.
JUMP, SHARPNESS, AROUND = 0.02, 4, (2, 3, 4)


def needs_limiter(
    trial: Trial, transports: Mapping[int, Mapping[str, Term]], speed: Callable[[int], float]
) -> bool:
    """`transports` has the part of each rate that carries its field along an axis, at `speed`.

    Central differences zigzag behind a jump. They may also keep a jump that should open into a fan,
    or move it at a wrong speed, without any zigzag.
    """
    equations, speed = trial.stepping.equations, cache(speed)
    later = [
        (mark * trial.stepping.step, dict(zip(equations.fields, fields, strict=True)))
        for mark, fields in zip(trial.marks[1:], trial.fields[1:], strict=True)
    ]
    for axis, rates in transports.items():
        for index, (name, carrying) in enumerate(rates.items()):
            if carrying == ZERO or index in trial.still:
                continue
            span = trial.spans[index]
            for time, fields in later:
                rough = zigzags(fields[name], axis, span) or (
                    steepens(name, carrying)
                    and _jumps(_continued(equations, fields, name, axis, time), span)
                )
                if rough and not _is_resolved(
                    equations, fields, (name, carrying, span), axis, time, speed(axis)
                ):
                    return True
    return False


def zigzags(values: Field, axis: int, span: float) -> bool:
    """Whether a field swings in waves too short for the grid."""
    rises = np.diff(values, axis=axis).swapaxes(0, axis)
    signs = (rises > ZIGZAG * span).astype(np.int8) - (rises < -ZIGZAG * span)
    for apart, turns in SWINGS:
        turned = signs[:-apart] * signs[apart:] < 0
        for _ in range(turns - 1):
            turned = turned[:-apart] & turned[apart:]
        if turned.any():
            return True
    return False


def _continued(
    equations: Equations, fields: Mapping[str, Field], name: str, axis: int, time: float
) -> Field:
    """A field with `axis` first, which goes on beyond each side for as far as `_jumps` looks."""
    values, far = fields[name].swapaxes(0, axis), max(AROUND) + 1
    if equations.domain.periodic[axis]:
        return np.pad(values, [(far, far), (0, 0), (0, 0)], "wrap")
    low, high = (on_side(equations, fields, name, (axis, side), time) for side in (LOW, HIGH))
    ends = low.swapaxes(0, axis)[:1], high.swapaxes(0, axis)[-1:]
    return np.concatenate([*[ends[0]] * far, values, *[ends[1]] * far])


def _jumps(values: Field, span: float) -> bool:
    rises, far = abs(np.diff(values, axis=0)), max(AROUND)
    own = rises[far:-far]
    sharp = own > JUMP * span
    for distance in (*AROUND, *np.negative(AROUND)):
        sharp &= own > SHARPNESS * rises[far + distance :][: len(own)]
    return bool(sharp.any())


def _is_resolved(
    equations: Equations,
    fields: Mapping[str, Field],
    carried: tuple[str, Term, float],
    axis: int,
    time: float,
    speed: float,
) -> bool:
    """Whether a field's own higher derivatives outweigh its transport between any two cells.

    For diffusion, that is a cell Péclet number below 2. Short waves then belong to the solution, as
    solitons and patterns do, and a limiter would wipe them out.
    """
    name, carrying, span = carried
    rest = discrete_rates(equations, {name: equations.fields[name].change - carrying})[name]
    places = np.arange(equations.domain.shape[axis])
    # Every fourth cell is raised, so an odd one answers just one of its neighbours.
    comb = (places % 4 == 0).reshape(-1, *[1] * (2 - axis)) * (rise := 1e-6 * (span or 1))
    try:
        before, after = (
            equations.values(rest, {**fields, name: values, "t": time})
            for values in (fields[name], fields[name] + comb)
        )
    except InputError:
        return False
    inside = (places % 2 == 1) & (places >= MAX_REACH) & (places[::-1] >= MAX_REACH)
    weights = np.broadcast_to(abs(after - before), fields[name].shape).compress(inside, axis) / rise
    spacing = equations.values(equations.spacing(axis)).item()
    return bool(weights.size and weights.min() >= speed / (2 * spacing))
