"""Parameters and number formats of the `rbf` core."""

from dataclasses import dataclass

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.gaussian import GaussianTable

MIN_WINDOW, MAX_WINDOW = 4, 64
MAX_CORE_UNITS = 64
# The anchor is the median of this many replies.
ANCHOR_LENGTH = 3
# A gap of 2**REACH_BITS jitters or more is at the edge of the units' input space.
REACH_BITS = 3

POSITION = Format(9, 8)
SHARPNESS = Format(16, 10, signed=False)
SQUARED_DISTANCE = Format(17, 13, signed=False, rounding="floor")
ACTIVATION = GaussianTable(Format(10, 6, signed=False), Format(15, 14, signed=False), power=1)


@dataclass(frozen=True)
class RbfParameters:
    """A quantised network for one step ahead. All values are integer codes.

    `centres` and `gates` have a pair per unit: one for the newest reply's gap from the anchor,
    and one for the level's. `sharpness` is 1 / spread². `linear` weighs, newest first, the
    window's gaps from the anchor, the same gaps clipped to the jitter, the level's gap and the
    jitter.
    """

    linear: tuple[int, ...]
    centres: tuple[tuple[int, int], ...]
    gates: tuple[tuple[int, int], ...]
    sharpness: int
    jitter_floor: int
    steps_ahead: int = 1
    sample_width: int = 32
    sample_fraction: int = 16
    weight_width: int = 18
    weight_fraction: int = 12

    def __post_init__(self) -> None:
        check_range("sample_width", self.sample_width, 8, 32)
        check_range("sample_fraction", self.sample_fraction, 0, 24)
        check_range("weight_width", self.weight_width, 8, 18)
        check_range("weight_fraction", self.weight_fraction, 1, self.weight_width - 1)
        check_range("sharpness", self.sharpness, 1, SHARPNESS.max_code)
        check_range("jitter_floor", self.jitter_floor, 1, self.sample.max_code)
        check_range("steps_ahead", self.steps_ahead, 1, 1000)
        check_range("the window", self.window, MIN_WINDOW, MAX_WINDOW)
        check_range("the number of units", self.units, 0, MAX_CORE_UNITS)
        if len(self.linear) % 2 or len(self.gates) != self.units:
            raise InputError("linear needs 2 × window + 2 weights, and gates a pair per centre")
        for code in sum(self.centres, ()):
            check_range("a centre", code, POSITION.min_code, POSITION.max_code)
        for code in sum(self.gates, self.linear):
            check_range("a weight", code, self.weight.min_code, self.weight.max_code)

    @property
    def window(self) -> int:
        return len(self.linear) // 2 - 1

    @property
    def units(self) -> int:
        return len(self.centres)

    @property
    def sample(self) -> Format:
        """Round-trip times and forecasts, in milliseconds."""
        return Format(self.sample_width, self.sample_fraction, signed=False)

    @property
    def weight(self) -> Format:
        return Format(self.weight_width, self.weight_fraction)
