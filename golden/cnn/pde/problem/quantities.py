"""The kinds of quantity in a problem: numbers, arrays, time series and expressions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.cnn.pde.problem.expressions import Tree, evaluate, parse, variables_in
from hopcell.golden.spec.errors import InputError

Field = NDArray[np.float64]
# Coordinates by name, and `u` where it is needed, as arrays that broadcast against each other.
Points = Mapping[str, Field]


@dataclass(frozen=True)
class Quantity:
    """A value at every point and time. `name` is its key in the problem, for messages."""

    name: str

    @property
    def variables(self) -> frozenset[str]:
        """What it depends on, among the coordinates, the time `t` and the solution `u`."""
        return frozenset()

    def at(self, points: Points, time: float | Field) -> Field:
        """The values, in an array that broadcasts against the points."""
        raise NotImplementedError


@dataclass(frozen=True)
class Constant(Quantity):
    value: float

    def at(self, points: Points, time: float | Field) -> Field:
        return np.full((1, 1, 1), self.value, np.float64)


@dataclass(frozen=True)
class Sampled(Quantity):
    """A value for each cell. `sizes` gives the box's extent for each of the array's three axes."""

    values: Field
    sizes: Mapping[str, float]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(self.sizes)

    def at(self, points: Points, time: float | Field) -> Field:
        values = self.values
        for axis, (name, size) in enumerate(self.sizes.items(), 3 - len(self.sizes)):
            count = values.shape[axis]
            place = points[name].ravel() * (count / size)
            # A point on a face, as the centres of a coarser grid are, takes both cells.
            low, high = (np.floor(place + nudge).astype(int) for nudge in (-1e-6, 1e-6))
            below, above = (values.take(index, axis, mode="clip") for index in (low, high))
            values = below + (above - below) / 2
        return values


@dataclass(frozen=True)
class Series(Quantity):
    """Values at rising `times`. Each holds until the next, unless lines `interpolate` them."""

    times: Field
    values: Field
    interpolate: bool = False

    @property
    def variables(self) -> frozenset[str]:
        return frozenset("t")

    def at(self, points: Points, time: float | Field) -> Field:
        if self.interpolate:
            return np.array(np.interp(time, self.times, self.values), ndmin=3)
        return np.array(self.values[self.times[1:].searchsorted(time, "right")], ndmin=3)


class Formula(Quantity):
    """Arithmetic, as a tree."""

    def __init__(self, name: str, tree: Tree) -> None:
        super().__init__(name)
        self.tree, self._variables = tree, variables_in(tree)[-1]

    @property
    def variables(self) -> frozenset[str]:
        return self._variables

    def at(self, points: Points, time: float | Field) -> Field:
        values = evaluate(self.tree, {**points, "t": np.asarray(time, np.float64)})
        if not np.isfinite(values).all():
            raise InputError(f"{self.name} is not a finite number everywhere")
        return np.array(values, np.float64, copy=None, ndmin=3)


class Expression(Formula):
    """The arithmetic that `text` spells in the `variables`, which may use named `constants`."""

    def __init__(
        self,
        name: str,
        text: str,
        variables: Iterable[str],
        constants: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(name, parse(name, text, variables, constants))
