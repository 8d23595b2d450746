"""Parameters of the scheduler that looks at a window of each input's queue."""

from dataclasses import dataclass, fields, replace

from hopcell.golden.spec.errors import check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.integers import settle_integers

MAX_PORTS = 32
MAX_WINDOW = 16
MAX_WEIGHT = 255
# Terms that one clock of a pipelined sum adds.
SUM_FAN_IN = 4
# An input that has a cell and goes unmatched in this many slots in a row counts as starved.
STARVED_SLOTS = 5


@dataclass(frozen=True)
class WindowWeights:
    """What one step adds to a neuron's potential, in units of its lowest bit.

    Attributes:
        start: The potential before the first step.
        bias: Excites every cell. The paper's A + B.
        row: Inhibits, times the activity of the cell's input. The paper's B.
        column: Inhibits, times the activity of the cell's output. The paper's C.
        feedback: Excites, times the neuron's own activity, which both sums include.
        age: Spread between the oldest cell of a window and the youngest. The paper's 2D.
        length: Times the sign of the input's length less the mean. The paper's F.
        backlog: Excites a cell that has another of its flow behind it in the window.
    """

    start: int = 25
    bias: int = 16
    row: int = 2
    column: int = 4
    feedback: int = 5
    age: int = 5
    length: int = 1
    backlog: int = 5

    def __post_init__(self) -> None:
        for weight in fields(self):
            lowest = -MAX_WEIGHT if weight.name in ("start", "bias") else 0
            check_range(f"weight {weight.name}", getattr(self, weight.name), lowest, MAX_WEIGHT)


@dataclass(frozen=True)
class Tuning:
    """The steps, thresholds and weights of `WindowParameters`, which are tuned together."""

    steps: int
    thresholds: tuple[int, ...]
    weights: WindowWeights


# Seven steps adapt to any window. Two do as well up to a width of `QUICK_WINDOW`, in half the time.
GENERAL = Tuning(7, (3, 2, 1, 0, 0, 0), WindowWeights())
QUICK = Tuning(
    2,
    (3, 2, 1, 0, 0),
    WindowWeights(start=16, bias=26, row=4, column=4, feedback=2, age=0, length=0, backlog=14),
)
QUICK_WINDOW = 8


@dataclass(frozen=True)
class WindowParameters:
    """An array of `ports` by `window` neurons.

    `steps`, `thresholds` and `weights` may be left to `tuning`, which holds the values in force.

    Attributes:
        steps: Updates of all neurons. 0 switches the network off.
        thresholds: For each matching round, the least activity with which a cell takes part.
        guard_period: Every so many slots one input, in turn, is sure to send its oldest cell.
        length_bits: Width of a queue's length. A longer queue counts as the longest that fits.
        sum_bits: Width at which the activity of an input or an output saturates.
    """

    ports: int = 4
    window: int = 4
    steps: int | None = None
    thresholds: tuple[int, ...] | None = None
    guard_period: int = 8
    weights: WindowWeights | None = None
    length_bits: int = 11
    potential_bits: int = 7
    potential_fraction: int = 3
    activity_bits: int = 2
    sum_bits: int = 4

    def __post_init__(self) -> None:
        settle_integers(self)
        check_range("ports", self.ports, 2, MAX_PORTS)
        check_range("window", self.window, 1, MAX_WINDOW)
        check_range("steps", self.tuning.steps, 0, 64)
        check_range("guard_period", self.guard_period, 1, 1024)
        check_range("length_bits", self.length_bits, self.window.bit_length(), 20)
        check_range("activity_bits", self.activity_bits, 1, 4)
        check_range("sum_bits", self.sum_bits, self.activity_bits, 10)
        check_range("potential_fraction", self.potential_fraction, 0, 8)
        least = self.potential_fraction + self.activity_bits + 1
        check_range("potential_bits", self.potential_bits, least, 16)
        limits = self.potential.min_code, self.potential.max_code
        check_range("weight start", self.tuning.weights.start, *limits)
        check_range("the number of thresholds", len(self.tuning.thresholds), 1, 16)
        for threshold in self.tuning.thresholds:
            check_range("a threshold", threshold, 0, self.activity.max_code)

    @property
    def tuning(self) -> Tuning:
        """`QUICK` for a narrow window with nothing set, or else `GENERAL` with what is set."""
        given = {f.name: getattr(self, f.name) for f in fields(Tuning)}
        given = {name: value for name, value in given.items() if value is not None}
        return replace(GENERAL, **given) if given or self.window > QUICK_WINDOW else QUICK

    def without_network(self) -> "WindowParameters":
        """The same matching rounds, with every cell taking part in all of them."""
        return replace(self, steps=0, thresholds=(0,) * len(self.tuning.thresholds))

    @property
    def potential(self) -> Format:
        return Format(self.potential_bits, self.potential_fraction, rounding="floor")

    @property
    def activity(self) -> Format:
        """A neuron's output: its potential, rounded and saturated into this format."""
        return Format(self.activity_bits, signed=False, rounding="floor")

    @property
    def port_sum(self) -> Format:
        return Format(self.sum_bits, signed=False, rounding="floor")

    @property
    def length(self) -> Format:
        return Format(self.length_bits, signed=False, rounding="floor")

    @property
    def port_bits(self) -> int:
        return (self.ports - 1).bit_length()

    @property
    def cell_bits(self) -> int:
        return max((self.window - 1).bit_length(), 1)

    @property
    def age_drive(self) -> tuple[int, ...]:
        """The paper's term in T(j) for each cell, oldest first, signed to favour the oldest."""
        cells = self.window
        return tuple(
            self.tuning.weights.age * (cells - 1 - 2 * j) // (2 * cells) for j in range(cells)
        )

    @property
    def setup_clocks(self) -> int:
        """How much longer the first step takes, to compare the queues' lengths."""
        return int(self.tuning.weights.length > 0)

    @property
    def step_clocks(self) -> int:
        return sum_clocks(max(self.ports, self.window)) + 3

    @property
    def network_clocks(self) -> int:
        """From a request to the network's result."""
        return 2 + (
            self.setup_clocks + self.tuning.steps * self.step_clocks if self.tuning.steps else 1
        )

    @property
    def matching_clocks(self) -> int:
        """From the network's result to the schedule."""
        return 2 * len(self.tuning.thresholds) + 3

    @property
    def latency(self) -> int:
        """Clocks from a request to its schedule."""
        return self.network_clocks + self.matching_clocks

    @property
    def interval(self) -> int:
        """Clocks between requests, so each request can take the last schedule into account."""
        return self.latency + 1

    @property
    def longest_wait(self) -> int:
        """The oldest cell of an input leaves within this many slots."""
        return self.ports * self.guard_period


def sum_clocks(terms: int) -> int:
    """Clocks of a pipelined sum of `terms` values."""
    return 1 if terms <= SUM_FAN_IN else 1 + sum_clocks(-(-terms // SUM_FAN_IN))
