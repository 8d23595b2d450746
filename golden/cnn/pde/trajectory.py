"""What all drivers share: the request, and the record of a solution as it is worked out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from hopcell.golden.cnn.pde.array.sweepers import MeteredEngine
from hopcell.golden.cnn.pde.discretisation.readings import Flows, Gauges, Readings
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.linear.conjugate_gradients import ROUNDING, Solvers
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.snapshots import FieldStore, Snapshot

if TYPE_CHECKING:
    from hopcell.golden.cnn.pde.stepping.schedule import EqualSteps

# Takes the place of `step_explicitly`, for a core that runs all the steps by itself.
WholeJob = Callable[["Request", Sequence["EqualSteps"], float], "Trajectory"]


@dataclass(frozen=True)
class Request:
    """What to solve, and what to record.

    `snapshots` counts the fields to keep after the first, at the coordinates `places`. With
    `traces`, probes and regions are read at every step. `progress` is called with the share done.
    `span` is the range that the field is expected to reach, if that is known.
    """

    gauges: Gauges
    array: MeteredEngine
    tolerance: float
    solver: str
    places: list[Field]
    snapshots: int = 0
    traces: bool = False
    progress: Callable[[float], None] = lambda share: None
    span: float = 0.0
    whole_job: WholeJob | None = None

    @property
    def system(self) -> System:
        return self.gauges.system

    def solvers(self, time: float) -> Solvers:
        return Solvers(self.array, self.system.network(time), self.solver, self.system.uniform)


@dataclass(frozen=True)
class Highest:
    value: float
    at: tuple[float, ...]
    time: float


@dataclass
class Trajectory:
    """The solution `x` so far, with the lowest and highest `x` that it has had.

    `error` is the estimated distance from the grid's exact solution. `history` pairs a count of
    updates with an error: that of each correction of a steady solve, or of each stretch of time.
    `moment` is when the data that goes with `x` was taken, which is just before a jump and not on
    it. `entered` is the heat that has come through sides, held regions and loss, give or take
    `entered_spread`; `generated` is what the steps saw of sources and powers.
    """

    request: Request
    method: str
    x: Field = field(default_factory=lambda: np.zeros(0))
    moment: float = 0.0
    steps: int = 0
    error: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    highest: Highest = Highest(-np.inf, (), 0.0)
    history: list[tuple[int, float]] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    traces: dict[str, list[float]] = field(default_factory=dict)
    flows: Flows | None = None
    generated: float = 0.0
    entered: float = 0.0
    entered_spread: float = 0.0
    stored: float = 0.0
    _store: FieldStore = field(default_factory=FieldStore)

    @staticmethod
    def begin(request: Request, method: str) -> "Trajectory":
        """At the initial field."""
        trajectory = Trajectory(request, method)
        trajectory.record(request.system.initial(), 0.0, 0.0, keep=True)
        return trajectory

    @property
    def span(self) -> float:
        return max(self.high - self.low, 0.0)

    def allowed(self, span: float = 0.0) -> float:
        """The error that the tolerance allows, if the range is at least `span`."""
        size = max(abs(self.low), abs(self.high)) if self.high >= self.low else 0.0
        floor = ROUNDING * size + ROUNDING / 32 * abs(self.request.system.offset)
        return max(self.request.tolerance * max(self.span, span), floor)

    def widen(self, x: Field, moment: float) -> None:
        """Widen the range to take in `x` and the fixed values."""
        system = self.request.system
        fixed = [values - system.offset for values in system.fixed_values(moment)]
        for values in (x if system.inactive is None else x[~system.inactive], *fixed):
            self.low = min(self.low, float(values.min(initial=np.inf)))
            self.high = max(self.high, float(values.max(initial=-np.inf)))

    def watch(self, x: Field, time: float, moment: float) -> Readings:
        """Take `x` into the range and the highest value."""
        self.widen(x, moment)
        readings = Readings(self.request.gauges, x, moment)
        # At the start, no heat has yet crossed the half cell that lies behind a side.
        value, place = readings.peak(sides=time > 0 or not self.request.system.problem.time)
        if value > self.highest.value:
            self.highest = Highest(value, place, time)
        return readings

    def record(self, x: Field, time: float, moment: float, keep: bool = False) -> None:
        """Move on to `x`. With `keep`, it is a snapshot, if any were asked for."""
        request = self.request
        if self.x.size and self.capacity_varies:
            self._store_heat(x, moment)
        self.x, self.moment = x, moment
        readings = self.watch(x, time, moment)
        if keep and request.snapshots:
            number = self._store.add(readings.sample(request.places))
            self.snapshots.append(Snapshot(time, readings.probes(), self._store, number))
        if request.traces:
            row = {"time": time, "peak": readings.peak(sides=time > 0)[0]}
            row |= {f"probe {name}": value for name, value in readings.probes().items()}
            for name, reading in readings.regions().items():
                row |= {f"mean {name}": reading.mean, f"peak {name}": reading.peak}
            for name, value in row.items():
                self.traces.setdefault(name, []).append(value)

    @property
    def capacity_varies(self) -> bool:
        return "capacity" in self.request.system.varying | self.request.system.nonlinear

    def _store_heat(self, x: Field, moment: float) -> None:
        """Add a step's `∫ C·dx`, by Gauss's rule with two points."""
        system, change = self.request.system, x - self.x
        for share in (0.5 - 12**-0.5, 0.5 + 12**-0.5):
            time = self.moment + share * (moment - self.moment)
            system.linearise(self.x + share * change, time)
            self.stored += float((system.capacity(time) * change).sum()) / 2

    def supply(self, x: Field, moment: float) -> Field:
        """The rates at which heat is generated and enters, with the system linearised about `x`."""
        system = self.request.system
        generated = float(system.generated(np.array([moment]))[0])
        net = system.inflow(moment).sum() - np.vdot(system.network(moment).sink, x)
        return np.array([generated, net - generated])

    def add_heat(self, heat: Field) -> None:
        """Add an integral of `supply`."""
        self.generated += float(heat[0])
        self.entered += float(heat[1])

    def note(self, error: float) -> None:
        self.history.append((self.request.array.updates, error))
