"""A heat problem as a linear system with inputs and outputs, in float64.

    C·dT/dt = fixed + Σ gain · input − A·T

Temperatures are absolute here, and every array is indexed as a `System`'s.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Literal

import numpy as np

from hopcell.golden.cnn.live.meshing import GRID_ERROR, choose_grid
from hopcell.golden.cnn.live.steady import free_cells
from hopcell.golden.cnn.pde.discretisation.readings import Gauges, Readings
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.definition import DEFAULTS, Problem, Quantities
from hopcell.golden.cnn.pde.problem.quantities import Constant, Field, Quantity, Series
from hopcell.golden.spec.cnn.live import MAX_CELLS, MAX_INPUTS, MAX_READINGS
from hopcell.golden.spec.errors import InputError, check_range

# Times at which an expression is looked at for its largest value.
SAMPLES = 1025


@dataclass(frozen=True)
class Drive:
    """An input: its value at time 0, the `extremes` that the problem gives it, and its effect.

    `interval` is the usual time between the rows of its series, if it has one. For each unit of
    it, `gain` flows into each cell and `probes` is added to each probe.
    """

    role: Literal["ambient", "power"]
    name: str
    start: float
    extremes: tuple[float, float]
    interval: float
    gain: Field
    probes: Field


class Plant:
    """Every power is an input, and so is each different ambient that is the same all over.

    `grid_error` is how far the grid may move a steady reading, and then how far it does.
    """

    def __init__(self, problem: Problem, grid_error: float = GRID_ERROR) -> None:
        check_range("grid_error", grid_error, 0, 10)
        self.problem = problem
        system = System(problem, explicit=True)
        _check(system)
        grid, self.grid_error = choose_grid(System(self._at_full_power(), system.grid), grid_error)
        self.system = system = system if grid is system.grid else System(problem, grid)
        self.gauges, self.network, self.free = (
            Gauges(system),
            system.network(0.0),
            free_cells(system),
        )
        self.capacity = np.broadcast_to(system.capacity(0.0), grid.shape)
        if not self.free.any():
            raise InputError("every cell is held or void, so there is nothing to model")
        self.fixed, self.fixed_probes = self._effects(None)
        self.drives = [*self._ambients(), *self._powers()]

    def _at_full_power(self) -> Problem:
        def loaded(table: Quantities) -> Quantities:
            if "power" not in table:
                return table
            _, extremes, _ = self._course(table["power"])
            return {**table, "power": Constant("power", max(extremes, key=abs))}

        regions = (replace(r, quantities=loaded(r.quantities)) for r in self.problem.regions)
        return replace(self.problem, regions=tuple(regions))

    def _effects(self, unit: object) -> tuple[Field, Field]:
        """The inflow and the probes of a body at 0, with one ambient at 1 and other inputs at 0."""

        def silenced(table: Quantities) -> Quantities:
            inputs = {"power": 0.0} if "power" in table else {}
            if "ambient" in table and (key := _key(table["ambient"])) is not None:
                inputs["ambient"] = float(key == unit)
            return {**table, **{name: Constant(name, value) for name, value in inputs.items()}}

        problem = replace(
            self.problem,
            equation=silenced(self.problem.equation),
            sides={name: silenced(table) for name, table in self.problem.sides.items()},
            regions=tuple(
                replace(r, quantities=silenced(r.quantities)) for r in self.problem.regions
            ),
        )
        system = System(problem, self.system.grid)
        probes = Readings(Gauges(system), np.where(self.free, -system.offset, 0.0), 0.0).probes()
        inflow = system.inflow(0.0) + system.offset * self.network.sink
        return inflow, np.array([*probes.values()])

    def _ambients(self) -> Iterator[Drive]:
        """The first has no name, and each other that of its first side or region."""
        problem, found = self.problem, 0
        regions = ((region.name or region.label, region.quantities) for region in problem.regions)
        distinct: dict[object, tuple[str, Quantity]] = {}
        for name, table in [("", problem.equation), *problem.sides.items(), *regions]:
            if "ambient" in table and (key := _key(table["ambient"])) is not None:
                distinct.setdefault(key, (name, table["ambient"]))
        inputs = len(distinct) + len(self.system.powers)
        check_range("the number of powers and ambients", inputs, 0, MAX_INPUTS - 1)
        for key, (name, quantity) in distinct.items():
            inflow, probes = self._effects(key)
            gain = inflow - self.fixed
            # The difference of two inflows has their rounding errors too.
            gain[abs(gain) <= 1e-9 * self.network.sink] = 0
            if gain.any():
                course = self._course(quantity)
                yield Drive(
                    "ambient", name * bool(found), *course, gain, probes - self.fixed_probes
                )
                found += 1

    def _powers(self) -> Iterator[Drive]:
        regions = [each for each in self.system.geometry.regions if "power" in each.quantities]
        for region, (quantity, cells, shares) in zip(regions, self.system.powers, strict=True):
            gain = np.zeros(self.free.shape)
            gain.reshape(-1)[cells] = shares
            name, course = region.name or region.label, self._course(quantity)
            yield Drive("power", name, *course, gain * self.free, 0 * self.fixed_probes)

    def _course(self, quantity: Quantity) -> tuple[float, tuple[float, float], float]:
        """A drive's start, extremes and interval."""
        end = self.problem.time.end if self.problem.time else 0.0
        values = every = quantity.at({}, np.linspace(0, end, SAMPLES)).ravel()
        interval = np.inf
        if isinstance(quantity, Series):
            every, gaps = quantity.values, np.diff(np.unique(quantity.times))
            interval = float(np.median(gaps)) if len(gaps) else np.inf
        return float(values[0]), (float(every.min()), float(every.max())), interval

    @cached_property
    def initial(self) -> float:
        """The problem's own, or else the first ambient, or else about what is held."""
        if self.problem.time is None:
            ambients = (each.start for each in self.drives if each.role == "ambient")
            return next(ambients, self.system.offset)
        values = self.system.initial()[self.free]
        if self.problem.time.initial is None or np.ptp(values) > 0:
            raise InputError(
                "a live model starts from one temperature, so initial must be a number"
            )
        return float(values[0] + self.system.offset)

    def probe_weights(self) -> list[dict[int, float]]:
        """For each probe, the weight of each free cell around it, by the cell's flat number."""
        grid, result = self.system.grid, []

        def read(x: Field, name: str) -> float:
            return Readings(self.gauges, x, 0.0).probes()[name]

        for name, point in self.gauges.probes.items():
            pairs = zip(grid.lines.values(), point, strict=True)
            own = [int(lines[1:-1].searchsorted(place[0], "right")) for lines, place in pairs]
            near = [
                range(max(i - 1, 0), min(i + 2, n)) for i, n in zip(own, grid.cells, strict=True)
            ]
            base, weights = read(np.zeros(grid.shape), name), {}
            # So large a step keeps its digits beside the temperatures of the sides.
            size = 1e3 * max(abs(base), 1)
            for index in product(*near):
                x, cell = np.zeros(grid.shape), int(np.ravel_multi_index(index, grid.cells))
                x.flat[cell] = size * self.free.flat[cell]
                weights[cell] = (read(x, name) - base) / size
            result.append(weights)
        return result


def _key(ambient: Quantity) -> object:
    """The same for ambients that are one input, and None for one that varies in space."""
    if ambient.variables - {"t"}:
        return None
    if isinstance(ambient, Series):
        return ambient.times.tobytes(), ambient.values.tobytes(), ambient.interpolate
    return ambient.at({}, 2.0 ** np.arange(-20, 20, 0.3) if ambient.variables else 0.0).tobytes()


def _check(system: System) -> None:
    problem = system.problem
    check_range("the number of a live model's cells", prod(system.grid.shape), 2, MAX_CELLS)
    check_range("the number of probes", len(problem.probes), 0, MAX_READINGS)
    names = {region.name for region in problem.regions} - {None}
    check_range("the number of named regions", len(names), 0, MAX_READINGS - 1)
    if any(system.periodic):
        raise InputError("a live model cannot have periodic sides")
    for kind, quantity in problem.quantities():
        is_input = kind == "power" or (kind == "ambient" and not quantity.variables - {"t"})
        if "u" in quantity.variables:
            raise InputError(f"a live model is linear, but {quantity.name} depends on u")
        if "t" in quantity.variables and not is_input:
            raise InputError(
                f"only powers and ambients of a live model can vary, not {quantity.name}"
            )
    capacity = problem.equation["capacity"]
    is_default = isinstance(capacity, Constant) and capacity.value == DEFAULTS["capacity"]
    if is_default and problem.time is None:
        # Regions may give every part a capacity of its own.
        equation = {**problem.equation, "capacity": Constant("capacity", 2 * DEFAULTS["capacity"])}
        heavier = System(replace(problem, equation=equation), system.grid)
        if not np.allclose(heavier.capacity(0.0), system.capacity(0.0), atol=0):
            raise InputError("a live model needs a heat capacity: set capacity in [equation]")
