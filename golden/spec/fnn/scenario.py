"""A place with overlapping networks, and the users who walk and call in it."""

import math
from dataclasses import dataclass

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fnn.rulebook import (
    MAX_MEASUREMENT,
    MIN_SPAN,
    Service,
    check_members,
    usual_services,
)

PAPER_RATES = (1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0)
MAX_METRES = 10_000_000
MAX_STEPS = 100_000
MAX_PLACES = 10_000_000


@dataclass(frozen=True)
class Cell:
    """A network's disc of coverage in metres, its capacity in Mbit/s and its idle delay in ms."""

    name: str
    centre: tuple[float, float]
    radius: float
    capacity: float
    idle_delay: float

    def __post_init__(self) -> None:
        for coordinate in self.centre:
            check_range(f"{self.name}'s centre", coordinate, -MAX_METRES, MAX_METRES)
        check_range(f"{self.name}'s radius", self.radius, MIN_SPAN, MAX_METRES)
        check_range(f"{self.name}'s capacity", self.capacity, MIN_SPAN, MAX_MEASUREMENT)
        check_range(f"{self.name}'s idle_delay", self.idle_delay, MIN_SPAN, 100_000)


CELLS = (
    Cell("LTE", (0.0, 0.0), 200.0, 120.0, 40.0),
    Cell("WLAN1", (-70.0, 0.0), 120.0, 90.0, 10.0),
    Cell("WLAN2", (70.0, 0.0), 120.0, 90.0, 20.0),
)


@dataclass(frozen=True)
class Scenario:
    """Users walk at `speed` m/s in the widest network's disc. Times are in seconds.

    `mix` has each service's relative share of the calls, equal if empty. A network's delay is
    `idle_delay / (1 - congestion * utilisation)`. A turn at the edge takes a step, unless
    `turn_at_once`.
    """

    networks: tuple[Cell, ...] = CELLS
    services: tuple[Service, ...] = ()
    mix: tuple[float, ...] = ()
    users: int = 100
    speed: float = 3.0
    mean_call: float = 15.0
    step: float = 5.0
    duration: float = 600.0
    congestion: float = 0.8
    turn_at_once: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "services", self.services or usual_services(self.names))
        check_members(self.names, self.services)
        for share in self.mix:
            check_range("a share in mix", share, 0, 1_000_000)
        if self.mix and (len(self.mix) != len(self.services) or not any(self.mix)):
            raise InputError("mix needs one share for each service, and one above 0")
        check_range("users", self.users, 1, MAX_PLACES)
        check_range("step", self.step, MIN_SPAN, 86_400)
        check_range("speed", self.speed, 0, self.area.radius / self.step)
        check_range("mean_call", self.mean_call, MIN_SPAN, 1_000_000)
        check_range("duration", self.duration, self.step, self.step * MAX_STEPS)
        check_range("congestion", self.congestion, 0, 0.99)
        check_range("users times steps", self.users * self.steps, 1, MAX_PLACES)

    @property
    def names(self) -> list[str]:
        return [cell.name for cell in self.networks]

    @property
    def area(self) -> Cell:
        """The network in whose disc the users stay."""
        return max(self.networks, key=lambda cell: cell.radius)

    @property
    def steps(self) -> int:
        return math.floor(self.duration / self.step + 0.5)

    @property
    def full_delays(self) -> list[float]:
        """Each network's delay when it is full."""
        return [round(cell.idle_delay / (1 - self.congestion), 6) for cell in self.networks]
