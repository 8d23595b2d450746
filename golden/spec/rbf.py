"""Parameters and number formats of the `rbf` core."""

from dataclasses import dataclass

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.gaussian import GaussianTable
from hopcell.golden.spec.integers import settle_integers
from hopcell.golden.spec.registers import Register

MIN_WINDOW, MAX_WINDOW = 4, 64
MAX_CORE_UNITS = 64
# The anchor is the median of this many replies.
ANCHOR_LENGTH = 3
# A gap of 2**REACH_BITS jitters or more is at the edge of the units' input space.
REACH_BITS = 3

# Learning online. A weight's first steps are 2**-BITS of its direction.
BYPASS_RATE_BITS, GATE_RATE_BITS = 9, 5
# The steps are halved after each of these numbers of updates.
RATE_HALVINGS = (128, 512)
# The smallest step is then one code.
MIN_ADAPTIVE_FRACTION = BYPASS_RATE_BITS + len(RATE_HALVINGS)
# The slow median moves by 2**-BITS jitters, and an expert's loss decays by 2**-BITS a reply.
SLOW_MEDIAN_BITS, LOSS_MEMORY_BITS = 6, 8
# The sum of the errors may exceed the last value's by 2**-BITS of it.
ALLOWANCE_BITS = 6
# The forecasts that compete to be the answer. `blend` is the mean of `network` and `slow_median`.
EXPERTS = ("network", "last", "slow_median", "blend")

# The two gaps that the units see and gate.
AXES = ("newest", "level")

POSITION = Format(9, 8)
SHARPNESS = Format(16, 10, signed=False)
SQUARED_DISTANCE = Format(17, 13, signed=False, rounding="floor")
ACTIVATION = GaussianTable(Format(10, 6, signed=False), Format(15, 14, signed=False), power=1)


_SINGLE_WORDS = {"sharpness": "1 / spread^2", "jitter_floor": "Added to the jitter, in ms"}
_MEANINGS = _SINGLE_WORDS | {
    "linear": "A weight of the bypass",
    "gate_newest": "A unit's weight for the newest reply's gap",
    "gate_level": "A unit's weight for the level's gap",
    "centre_newest": "A unit's centre along the newest reply's gap",
    "centre_level": "A unit's centre along the level's gap",
}


@dataclass(frozen=True)
class RbfParameters:
    """A quantised network for one step ahead. All values are integer codes.

    `centres` and `gates` have a pair per unit: one for the newest reply's gap from the anchor,
    and one for the level's. `sharpness` is 1 / spread². `linear` weighs, newest first, the
    window's gaps from the anchor, the same gaps clipped to the jitter, the level's gap and the
    jitter. With `adapt`, the weights are only where learning starts.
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
    adapt: bool = False

    def __post_init__(self) -> None:
        settle_integers(self)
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
        if self.adapt and self.steps_ahead > 1:
            raise InputError("a core can adapt only if it forecasts one step ahead")
        if self.adapt and self.weight_fraction < MIN_ADAPTIVE_FRACTION:
            raise InputError(f"to adapt, weight_fraction must be at least {MIN_ADAPTIVE_FRACTION}")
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

    @property
    def gate_direction(self) -> Format:
        """An activation times a position, in the units of a gate weight's first steps."""
        fraction = self.weight_fraction - GATE_RATE_BITS
        return Format(fraction + 1, fraction, rounding="floor")

    @property
    def banks(self) -> dict[str, tuple[tuple[int, ...], Format]]:
        """The codes that a host can write and their formats, in the order of their addresses."""
        banks = {"linear": (self.linear, self.weight)}
        if self.units:
            for kind, pairs, word in (
                ("gate", self.gates, self.weight),
                ("centre", self.centres, POSITION),
            ):
                for axis, codes in zip(AXES, zip(*pairs, strict=True), strict=True):
                    banks[f"{kind}_{axis}"] = codes, word
            banks["sharpness"] = (self.sharpness,), SHARPNESS
            banks["jitter_floor"] = (self.jitter_floor,), self.sample
        return banks

    @property
    def registers(self) -> list[Register]:
        """The AXI4-Lite map, whose reset values are this network."""
        return [
            Register(
                f"{bank}_{index}" if bank not in _SINGLE_WORDS else bank,
                f"{_MEANINGS[bank]}, {word}",
                word.width,
                writable=True,
                signed=word.signed,
                reset=code,
            )
            for bank, (codes, word) in self.banks.items()
            for index, code in enumerate(codes)
        ]
