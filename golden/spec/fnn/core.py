"""The parameters of the `fnn` core: a quantised model, its word widths and its lanes."""

from dataclasses import dataclass

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.fnn.rulebook import GRADE_BITS, MAX_NETWORKS, MAX_SERVICES, MIN_NETWORKS
from hopcell.golden.spec.gaussian import GaussianTable

# Each measurement and score has a field of this width in a beat; other fields are bytes.
FIELD_BITS = 16
NO_CHOICE = 255
SLOPE_BITS = 17
SUM_BITS = 17
WEIGHT = Format(13, 12, signed=False)
DISTANCE = Format(10, 8, signed=False)
MAX_LANES, MAX_STEPS = 81, 243
LETTERS = "LMH"

Triple = tuple[int, int, int]


@dataclass(frozen=True)
class InputCodes:
    """One measurement, in units of `2**-fraction` Mbit/s or ms, held within `low` to `high`.

    Its distance from a mean, times that slope, is 1 where the grade is one half.
    """

    fraction: int
    low: int
    high: int
    means: Triple
    slopes: Triple

    def __post_init__(self) -> None:
        check_range("a measurement's fraction", self.fraction, -32, 32)
        check_range("the start of a range", self.low, 0, self.high)
        for code in self.high, *self.means:
            check_range("a measurement's code", code, 0, self.format.max_code)
        for code in self.slopes:
            check_range("a slope's code", code, 0, (1 << SLOPE_BITS) - 1)

    @property
    def format(self) -> Format:
        return Format(FIELD_BITS, self.fraction, signed=False, rounding="floor")


@dataclass(frozen=True)
class NetworkCodes:
    """A network's inputs, the letter that each rule concludes for it, and its three output sets.

    `areas` are the sets' widths, and `moments` their widths times their means. `needs` (in the
    bandwidth's format) and `preferences` have an item for each service.
    """

    name: str
    bandwidth: InputCodes
    delay: InputCodes
    conclusions: str
    areas: Triple
    moments: Triple
    needs: tuple[int, ...]
    preferences: tuple[int, ...]

    def __post_init__(self) -> None:
        for area, moment in zip(self.areas, self.moments, strict=True):
            check_range("an area's code", area, 1, WEIGHT.max_code)
            check_range("a moment's code", moment, 0, area)
        for code in self.needs:
            check_range("a need's code", code, 0, self.bandwidth.format.max_code)
        for code in self.preferences:
            check_range("a preference's code", code, 0, WEIGHT.max_code)


@dataclass(frozen=True)
class FnnParameters:
    """The core evaluates `lanes` rules in each clock."""

    networks: tuple[NetworkCodes, ...]
    services: tuple[str, ...]
    slope_fraction: int
    bounded_sum: bool = False
    lanes: int = 27
    grade_bits: int = GRADE_BITS
    score_bits: int = 12

    def __post_init__(self) -> None:
        check_range("the number of networks", len(self.networks), MIN_NETWORKS, MAX_NETWORKS)
        check_range("the number of services", len(self.services), 1, MAX_SERVICES)
        check_range("slope_fraction", self.slope_fraction, DISTANCE.fraction, 32)
        check_range("grade_bits", self.grade_bits, 8, 14)
        check_range("score_bits", self.score_bits, 8, FIELD_BITS)
        if self.lanes not in (allowed := self.allowed_lanes(len(self.networks))):
            raise InputError(f"lanes must be one of {allowed}, not {self.lanes}")
        for network in self.networks:
            if len(network.conclusions) != self.rules or set(network.conclusions) - set(LETTERS):
                raise InputError(f"{network.name} needs {self.rules} conclusions, each L, M or H")
            if not len(network.needs) == len(network.preferences) == len(self.services):
                raise InputError(f"{network.name} needs a need and a preference for each service")

    @staticmethod
    def allowed_lanes(networks: int) -> list[int]:
        rules = 9**networks
        return [n for n in (3, 9, 27, MAX_LANES) if n < rules <= n * MAX_STEPS]

    @property
    def inputs(self) -> list[InputCodes]:
        return [codes for network in self.networks for codes in (network.bandwidth, network.delay)]

    @property
    def rules(self) -> int:
        return int(9 ** len(self.networks))

    @property
    def steps(self) -> int:
        """The clocks that all the rules take."""
        return self.rules // self.lanes

    @property
    def gaussian(self) -> GaussianTable:
        return GaussianTable(DISTANCE, Format(self.grade_bits, self.grade_bits, signed=False))

    @property
    def sum_format(self) -> Format:
        """Layer 4. A bounded sum saturates just under 1; otherwise only low bits are dropped."""
        whole = 0 if self.bounded_sum else self.rules.bit_length()
        width = min(whole + self.grade_bits, SUM_BITS)
        return Format(width, width - whole, signed=False, rounding="floor")

    @property
    def score_format(self) -> Format:
        return Format(self.score_bits, self.score_bits, signed=False, rounding="floor")

    @property
    def request_fields(self) -> list[int]:
        """The widths of the measurements, the coverage and the service, lowest first."""
        return [FIELD_BITS] * len(self.inputs) + [8, 8]

    @property
    def decision_fields(self) -> list[int]:
        """The widths of the scores and the choice, lowest first."""
        return [FIELD_BITS] * len(self.networks) + [8]

    @property
    def tree_clocks(self) -> int:
        """The clocks that the deepest sum of one step's rules can take."""
        return self.lanes.bit_length() + 2

    @property
    def interval(self) -> int:
        """The clocks from one request to the next, set by the rules, the grades or the division."""
        return max(self.steps, 3 * len(self.inputs), self.score_bits + 1)

    @property
    def latency(self) -> int:
        """The clocks from a request's beat to its decision's."""
        return 24 + 9 * len(self.networks) + self.tree_clocks + self.steps + self.score_bits
