"""A problem: `capacity · du/dt = div(conductivity · grad u) + source − loss · (u − ambient)`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.cnn.pde.problem.quantities import Quantity

AXES = "xyz"
SIDES = (("left", "right"), ("bottom", "top"), ("back", "front"))
METHODS = ("explicit", "implicit", "crank-nicolson")
DEFAULTS = {"conductivity": 1.0, "capacity": 1.0, "source": 0.0, "loss": 0.0, "ambient": 0.0}
MAX_CELLS = 1 << 25

# Quantities by key. Conductivity has a key for each axis, such as `conductivity x`.
Quantities = Mapping[str, Quantity]


def kind_of(key: str) -> str:
    """A key without its axis."""
    return key.partition(" ")[0]


@dataclass(frozen=True)
class Region:
    """A box with keys of the equation, a `value` that it holds, a total `power` or a `contact`.

    A `void` region is not part of the body. A `mask` is stretched over the box, and has an axis
    for each of the problem's. `label` says which region this is, for messages.
    """

    start: tuple[float, ...]
    stop: tuple[float, ...]
    quantities: Quantities
    name: str | None = None
    void: bool = False
    mask: NDArray[np.bool_] | None = None
    label: str = "a region"

    @property
    def kinds(self) -> set[str]:
        return {kind_of(key) for key in self.quantities}


@dataclass(frozen=True)
class Time:
    """With no `initial` field, a run starts from the steady state under its data's mean.

    A method that `is_chosen` was not the user's, so their `step` stays an upper limit.
    """

    end: float
    initial: Quantity | None
    method: str | None = None
    step: float | None = None
    is_chosen: bool = False


@dataclass(frozen=True)
class Problem:
    """What a problem file says. Periodic sides are missing from `sides`.

    A side has a `value`, a `flux`, or `transfer` and `ambient`. `lines` are the user's own grid
    lines, by the name of their axis. With `fit`, the grid gets lines on the faces of regions. In
    an `axisymmetric` problem, x is the radius.
    """

    size: tuple[float, ...]
    cells: tuple[int, ...] | None
    equation: Quantities
    sides: Mapping[str, Quantities]
    regions: tuple[Region, ...] = ()
    time: Time | None = None
    probes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    lines: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    fit: bool = True
    axisymmetric: bool = False

    def quantities(self) -> Iterator[tuple[str, Quantity]]:
        """Every quantity but the initial one, with its kind."""
        for table in (self.equation, *self.sides.values(), *(r.quantities for r in self.regions)):
            yield from ((kind_of(key), quantity) for key, quantity in table.items())
