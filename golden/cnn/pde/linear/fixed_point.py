"""Problems that depend on their own solution, as a sequence of linear ones."""

from collections.abc import Callable

import numpy as np

from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.linear.conjugate_gradients import Allowance, Outcome
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.errors import InputError, WorkError

# The least and the greatest share of a correction that is taken.
RELAXATION = (1 / 64, 8.0)
# The share of the way to a pole that a step may go.
TOWARDS_POLE = 0.9


class DivergenceError(WorkError):
    """The corrections did not die away."""


def iterate(
    correct: Callable[[Field], Field],
    x: Field,
    allowed: Allowance,
    limit: int,
    way_to_pole: Callable[[Field, Field], float],
) -> Outcome:
    """Add `correct(x)` to `x` until it is small, by Aitken's relaxation (Irons and Tuck, 1969).

    A step that leads to where a quantity is undefined, or not allowed, is halved. One that
    would pass a pole stops short of it.
    """
    correction, relaxation, errors = correct(x), 1.0, []
    cause = ""
    for _ in range(limit):
        errors.append(2 * max(relaxation, 1) * peak(correction))
        if errors[-1] <= allowed(x + correction):
            return Outcome(x + correction, errors)
        if (share := way_to_pole(x, x + relaxation * correction)) <= 1:
            relaxation, cause = (
                relaxation * share * TOWARDS_POLE,
                " to where a quantity is infinite",
            )
        try:
            following = correct(x + relaxation * correction)
        except (InputError, FloatingPointError) as error:
            relaxation, cause = relaxation / 2, f" ({error})"
            continue
        x, change = x + relaxation * correction, following - correction
        size = peak(change) or 1.0
        slope = float(np.vdot(correction / size, change / size))
        best = -relaxation * slope / float(np.vdot(change / size, change / size) or 1)
        # Corrections that grow are followed, since going against them leads to an unstable state.
        relaxation = float(np.clip(best, *RELAXATION)) if best > 0 else 1.0
        correction = following
    raise DivergenceError(f"the solution does not settle, and may run away{cause}")
