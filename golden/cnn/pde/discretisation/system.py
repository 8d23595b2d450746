"""A problem on its grid, by finite volumes: `C·dx/dt = b − A·x`, where `u = offset + x`.

Two cells are joined by their halves in series (Patankar, Numerical Heat Transfer and Fluid Flow).
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np

from hopcell.golden.cnn.pde.discretisation.averages import quadrature
from hopcell.golden.cnn.pde.discretisation.geometry import Geometry
from hopcell.golden.cnn.pde.discretisation.grid import WHOLE, Grid, layer
from hopcell.golden.cnn.pde.discretisation.materials import (
    FREE,
    HELD,
    VOID,
    Flags,
    Indices,
    Materials,
    checked,
)
from hopcell.golden.cnn.pde.discretisation.meshing import make_grid, style_for
from hopcell.golden.cnn.pde.discretisation.network import Network, Uniform
from hopcell.golden.cnn.pde.discretisation.sides import Side, Wall, linearised
from hopcell.golden.cnn.pde.problem.definition import SIDES, Problem
from hopcell.golden.cnn.pde.problem.quantities import Field, Quantity
from hopcell.golden.spec.errors import InputError

T = TypeVar("T")

# The kinds of quantity behind the links, a cell's own gain, the sides, and `A` and `C`.
CONDUCTION = frozenset({"conductivity", "contact"})
GAIN = frozenset({"source", "power", "loss", "ambient"})
SURFACE = CONDUCTION | {"value", "flux", "transfer", "ambient"}
MATERIAL = CONDUCTION | {"capacity", "loss", "transfer"}


class System:
    """Held and void cells are joined to nothing, and their `x` stays 0.

    If a quantity depends on `u`, the system is that of the problem linearised about the last `x`
    given to `linearise`. Arrays that the methods return are kept, and must not be written.
    """

    def __init__(self, problem: Problem, grid: Grid | None = None, explicit: bool = False) -> None:
        self.problem, self.geometry = problem, Geometry(problem)
        self.grid = grid = grid or make_grid(self.geometry, style_for(problem, explicit))
        self.materials = materials = Materials(self.geometry, grid)
        held, empty = materials.volume_of(HELD) > 0, materials.volume_of(FREE) == 0
        self.held, self.void = self._flags(held), self._flags(empty & ~held)
        self.inactive = self._flags(held | empty)
        if self.void is not None and self.void.all():
            raise InputError("the void regions leave nothing of the body")
        self.sides = [
            self._side(name, axis, index)
            for axis, names in zip(grid.axes, SIDES, strict=False)
            for name, index in zip(names, (0, -1), strict=True)
            if name in problem.sides
        ]
        walled = {side.axis for side in self.sides}
        self.periodic = tuple(n > 1 and a not in walled for a, n in enumerate(grid.shape))
        self.varying = {kind for kind, own in problem.quantities() if "t" in own.variables}
        self.nonlinear = {kind for kind, own in problem.quantities() if "u" in own.variables}
        self.varies = bool(self.varying or self.nonlinear)
        self.material_varies = bool(self.varying & MATERIAL or self.nonlinear)
        self._kept: dict[object, tuple[object, Any]] = {}
        self._about: Field | None = None
        self._revision = 0

    def _flags(self, flags: Flags) -> Flags | None:
        return np.broadcast_to(flags, self.grid.shape) if flags.any() else None

    def _side(self, name: str, axis: int, index: int) -> Side:
        grid, cells = self.grid, layer(axis, index)
        area = np.broadcast_to(grid.face_areas(axis)[index], grid.shape)[cells]
        if self.inactive is not None or not self.materials.fitted:
            solid = 1 - self.materials.volume_of(VOID) / grid.volume
            area = area * self._free(np.broadcast_to(solid, grid.shape).copy())[cells]
        table = self.problem.sides[name]
        rules = {
            key: self.materials.adopted(quadrature(table[key], grid, WHOLE, (axis, index)))
            for key in table.keys() & {"flux", "transfer"}
        }
        return Side(name, axis, index, table, grid.side_points(axis, index), area, rules)

    def _free(self, values: Field) -> Field:
        if self.inactive is not None:
            values[self.inactive] = 0
        return values

    def linearise(self, x: Field, time: float) -> None:
        if self.nonlinear:
            u = self.complete(x, time) + self.offset
            # Quantities are worked out in void cells too, so these need a value that occurs.
            self._about = u if self.void is None else np.where(self.void, u[~self.void][0], u)
            self._revision += 1

    @property
    def u(self) -> Field | None:
        """The solution that a nonlinear system is linearised about."""
        if self.nonlinear and self._about is None:
            self.linearise(self.initial(), 0.0)
        return self._about

    def _keep(self, name: object, kinds: frozenset[str], time: float, make: Callable[[], T]) -> T:
        """`make()`, or its last result if none of the `kinds` of quantity has changed since."""
        follows_u = bool(kinds & self.nonlinear) and self.u is not None
        stamp = time * bool(kinds & self.varying), self._revision * follows_u
        if name not in self._kept or self._kept[name][0] != stamp:
            self._kept[name] = stamp, make()
        return cast(T, self._kept[name][1])

    def halves(self, axis: int, time: float, contacts: bool = True) -> tuple[Field, Field]:
        """The resistance from each cell to its low and its high face."""
        contacts |= not self._has_contacts

        def make() -> tuple[Field, Field]:
            u = self.u
            if u is None or "conductivity" not in self.nonlinear:
                low, high = self.materials.halves(axis, time, u, contacts)
            else:
                below, above = (self._towards(u, axis, end, time) for end in (0, -1))
                low = self.materials.halves(axis, time, below, contacts)[0]
                high = self.materials.halves(axis, time, above, contacts)[1]
            return np.broadcast_to(low, self.grid.shape), np.broadcast_to(high, self.grid.shape)

        return self._keep(("halves", axis, contacts), CONDUCTION, time, make)

    def _towards(self, u: Field, axis: int, end: int, time: float) -> Field:
        """The mean of each cell's `u` and that beyond its low (0) or high (-1) face.

        A conductivity is taken there. At a cold cell's own `u`, it would let no heat in.
        """
        beyond = np.roll(u, 1 + 2 * end, axis)
        for side in self.sides:
            if (side.axis, side.index) == (axis, end):
                holds = "value" in side.quantities
                beyond[side.cells] = side.at("value", time) if holds else u[side.cells]
        return (u + beyond) / 2

    @cached_property
    def _has_contacts(self) -> bool:
        return any("contact" in region.kinds for region in self.geometry.regions)

    def capacity(self, time: float) -> Field:
        """`C`. An inactive cell has its volume, so that every cell can be divided by it."""

        def make() -> Field:
            capacity = self.materials.total(time, self.u, "capacity")
            if self.inactive is None:
                return capacity
            return np.where(self.inactive, self.grid.volume, capacity)

        return self._keep("capacity", frozenset({"capacity"}), time, make)

    def conductivity(self, axis: int, time: float) -> Field:
        """Each cell's mean conductivity along `axis`. It is 0 in a held or void cell."""
        key = f"conductivity {self.grid.names[axis]}"
        return self.materials.total(time, self.u, key) / self.grid.volume

    def held_values(self, time: float) -> Field:
        make = partial(self.materials.mean, time, None, "value")
        return self._keep("held", frozenset({"value"}), time, make)

    def fixed_values(self, time: float) -> list[Field]:
        """What sides and regions hold."""

        def make() -> list[Field]:
            sides = [side for side in self.sides if "value" in side.quantities]
            values = [side.at("value", time) for side in sides]
            return values if self.held is None else [*values, self.held_values(time)[self.held]]

        return self._keep("fixed", frozenset({"value"}), time, make)

    @cached_property
    def offset(self) -> float:
        """A value close to the solution, so that small changes on top of it keep their digits."""
        values = self.fixed_values(0.0)
        if not values and self._initial is not None:
            values = [self._initial]
        if not values and self.nonlinear & (GAIN | SURFACE - CONDUCTION):
            return self._balancing_level()
        if not values:
            cooled = [side for side in self.sides if "transfer" in side.quantities]
            values = [side.at("ambient", 0.0) for side in cooled if side.at("transfer", 0.0).any()]
        if not values and self.materials.total(0.0, None, "loss").any():
            values = [self.materials.mean(0.0, None, "ambient", "loss")]
        low = min((value.min() for value in values), default=0.0)
        return float(low + (max((value.max() for value in values), default=0.0) - low) / 2)

    def _balancing_level(self) -> float:
        """The level nearest 0 below which an evenly warm body gains, and above which it loses.

        With nothing fixed, as under radiation alone, the iteration needs this start.
        """

        def net(level: float) -> float:
            u = np.full(self.grid.shape, level)
            with suppress(InputError):
                sides = sum(side.gain(0.0, u[side.cells]).sum() for side in self.sides)
                return float(sides + self._gain(0.0, u).sum())
            return np.nan

        for sign in (1, -1):
            before, gain = 0.0, net(0.0)
            for level in sign * 2.0 ** np.arange(-10, 40, 0.25):
                now = net(level)
                if sign * gain >= 0 > sign * now:
                    for _ in range(20):
                        middle = (before + level) / 2
                        before, level = (
                            (middle, level) if sign * net(middle) > 0 else (before, middle)
                        )
                    return float(level)
                before, gain = level, now
        raise InputError("there is no steady state: the gains and losses balance at no value of u")

    @cached_property
    def _initial(self) -> Field | None:
        time = self.problem.time
        if not (time and time.initial):
            return None
        rule = self.materials.adopted(quadrature(time.initial, self.grid, WHOLE))
        return checked("initial", time.initial, self.grid.points(), 0.0, rule)

    def start_from(self, x: Field) -> None:
        self._initial = x + self.offset

    def initial(self) -> Field:
        if self._initial is None:
            return np.zeros(self.grid.shape)
        return self._free(np.subtract(self._initial, self.offset, out=np.empty(self.grid.shape)))

    def complete(self, x: Field, time: float) -> Field:
        """`x` with the held cells filled in."""
        if self.held is None:
            return x
        return np.where(self.held, self.held_values(time) - self.offset, x)

    def wall(self, side: Side, time: float) -> Wall:
        def make() -> Wall:
            resistance, u = self.halves(side.axis, time)[side.index][side.cells], self.u
            return side.wall(time, resistance, self.offset, None if u is None else u[side.cells])

        return self._keep(side.name, CONDUCTION | side.quantities.keys(), time, make)

    def links(self, time: float) -> tuple[Field, ...]:
        """By axis, the conductance from each cell to the next. Held cells have theirs too."""

        def link(axis: int) -> Field:
            if self.grid.shape[axis] == 1:
                return np.zeros(self.grid.shape)
            low, high = self.halves(axis, time)
            both = high + np.roll(low, -1, axis)
            if self.held is not None:
                both[self.held & np.roll(self.held, -1, axis)] = np.inf
            np.divide(1, both, out=both)
            both[layer(axis, -1)] *= self.periodic[axis]
            return both

        return self._keep("links", CONDUCTION, time, lambda: tuple(map(link, range(3))))

    def _from_held(self, values: Field | float, time: float) -> Field:
        """For each cell, the sum of its held neighbours' `values` times their links."""
        total = np.zeros(self.grid.shape)
        if self.held is not None:
            held = self.held * values
            for axis, link in enumerate(self.links(time)):
                total += link * np.roll(held, -1, axis) + np.roll(link * held, 1, axis)
        return total

    @cached_property
    def powers(self) -> list[tuple[Quantity, Indices, Field]]:
        """Each power, with the flat numbers of the cells that it heats and the share of each."""
        result = []
        for index, region in enumerate(self.geometry.regions):
            if "power" in region.quantities:
                cells, volumes = self.materials.cover([index])
                if not len(cells):
                    raise InputError(f"{region.label} has a power, but holds none of the body")
                result.append((region.quantities["power"], cells, volumes / volumes.sum()))
        return result

    def _sources(self, time: float, u: Field | None) -> Field:
        make = partial(self.materials.total, time, u, "source")
        fresh = "source" in self.nonlinear
        return make() if fresh else self._keep("source", frozenset({"source"}), time, make)

    def _heating(self, time: float, u: Field | None) -> Field:
        heating = self._sources(time, u)
        if self.powers:
            heating = np.broadcast_to(heating, self.grid.shape).copy()
        for power, cells, shares in self.powers:
            own = {"u": u.flat[cells]} if u is not None and "u" in power.variables else {}
            heating.reshape(-1)[cells] += power.at(own, time).ravel() * shares
        return heating

    def heating(self, time: float) -> Field:
        """What sources and powers put into each cell."""
        kinds = frozenset({"source", "power"})
        return self._keep("heating", kinds, time, lambda: self._heating(time, self.u))

    def generated(self, times: Field) -> Field:
        """The total of `heating` at each of many times."""
        if "source" in self.nonlinear or "power" in self.nonlinear:
            return np.array([self._sum(self.heating(time)) for time in times])
        distinct = times if "source" in self.varying else times[:1]
        totals = np.array([self._sum(self._sources(time, self.u)) for time in distinct])
        return sum((power.at({}, times).ravel() for power, _, _ in self.powers), totals + 0 * times)

    def _sum(self, values: Field) -> float:
        return float(values.mean() * np.prod(self.grid.shape))

    def _gain(self, time: float, u: Field) -> Field:
        loss = self.materials.total(time, u, "loss")
        return self._heating(time, u) + loss * (self.materials.mean(time, u, "ambient", "loss") - u)

    def bulk(self, time: float) -> Wall:
        """What each cell gains by itself, from sources, powers and loss."""

        def make() -> Wall:
            u = self.u
            if u is not None and self.nonlinear & GAIN:
                gain, fall = linearised(lambda at: self._gain(time, at), u)
                return Wall(fall, u - self.offset, gain)
            loss, level = self._keep("loss", frozenset({"loss", "ambient"}), time, cooling)
            return Wall(loss, level, self.heating(time))

        def cooling() -> tuple[Field, Field]:
            loss = self.materials.total(time, self.u, "loss")
            if not loss.any():
                return np.zeros((1, 1, 1)), np.zeros((1, 1, 1))
            return loss, self.materials.mean(time, self.u, "ambient", "loss") - self.offset

        return self._keep("bulk", GAIN, time, make)

    def network(self, time: float) -> Network:
        """The conductances between cells and to the outside, which make up the matrix `A`."""

        def make() -> Network:
            links = list(self.links(time))
            if self.held is not None:
                for axis, link in enumerate(links):
                    links[axis] = link * ~(self.held | np.roll(self.held, -1, axis))
            walls = {(s.axis, s.index): self.wall(s, time).conductance for s in self.sides}
            leak = self._from_held(1.0, time) + self.bulk(time).conductance
            return Network(tuple(links), walls, self._free(leak), self.periodic)

        return self._keep("network", MATERIAL.union(self.nonlinear), time, make)

    def fastest_rate(self, time: float) -> float:
        """A bound on how fast any pattern decays, from Gershgorin's circles."""

        def make() -> float:
            network = self.network(time)
            return float(((2 * network.diagonal - network.sink) / self.capacity(time)).max())

        return self._keep("fastest rate", MATERIAL.union(self.nonlinear), time, make)

    def inflow(self, time: float) -> Field:
        """`b`: what flows into each cell when `x` is 0."""

        def from_held() -> Field:
            return self._from_held(self.held_values(time) - self.offset, time)

        def make() -> Field:
            held = self._keep("from held", CONDUCTION | {"value"}, time, from_held)
            inflow = held + self.bulk(time).flow(0.0)
            for side in self.sides:
                inflow[side.cells] += self.wall(side, time).flow(0.0)
            return self._free(inflow)

        return self._keep("inflow", GAIN | SURFACE, time, make)

    @cached_property
    def uniform(self) -> Uniform | None:
        """The network as a uniform array sees it, if it can."""
        grid = self.grid
        if (
            self.material_varies
            or self.inactive is not None
            or any("transfer" in side.quantities for side in self.sides)
            or self.bulk(0.0).conductance.any()
            or not _all_near(self.capacity(0.0), self.capacity(0.0).flat[0])
        ):
            return None
        fixed = [side for side in self.sides if "value" in side.quantities]
        axes = [a for a in grid.axes if grid.shape[a] > 1 or any(s.axis == a for s in fixed)]
        halves = [h for axis in axes or [2] for h in self.materials.halves(axis, 0.0, None)]
        if 0 in axes or not all(_all_near(half, halves[0].flat[0]) for half in halves):
            return None
        odd = sum(1 << 2 * (2 - side.axis) - side.index for side in fixed)
        return Uniform(0.5 / float(halves[0].flat[0]), odd, grid.shape, self.periodic)


def _all_near(values: Field, value: float) -> bool:
    return bool(
        value < np.inf
        and value * (1 - 1e-10) <= values.min() <= values.max() <= value * (1 + 1e-10)
    )
