"""The parameters of the `fnn` core: a quantised model, its word widths and its lanes."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.fnn.rulebook import (
    ATTRIBUTES,
    GRADE_BITS,
    MAX_NETWORKS,
    MAX_SERVICES,
    MIN_NETWORKS,
)
from hopcell.golden.spec.gaussian import GaussianTable
from hopcell.golden.spec.integers import settle_integers

# Each measurement and score has a field of this width in a beat; other fields are bytes.
FIELD_BITS = 16
NO_CHOICE = 255
SLOPE_BITS = 17
SUM_BITS = 17
WEIGHT = Format(13, 12, signed=False)
DISTANCE = Format(10, 8, signed=False)
MAX_LANES, MAX_STEPS = 81, 243
LETTERS = "LMH"
# In a firm rule: no condition on this input, or no level for this network.
ANY = "-"
MAX_FIRM_RULES = 256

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

    @property
    def thirds(self) -> tuple[int, int]:
        """The codes at which a firm rule's "medium" and "high" begin."""
        return (2 * self.low + self.high) // 3, (self.low + 2 * self.high) // 3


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
    """The core evaluates `lanes` fuzzy rules in each clock.

    A firm rule has a letter for each input's condition and then one for each network's level. With
    `run_time`, the model sits in registers, with room for at least `slots` services and as many
    firm rules.
    """

    networks: tuple[NetworkCodes, ...]
    services: tuple[str, ...]
    slope_fraction: int
    bounded_sum: bool = False
    lanes: int = 27
    grade_bits: int = GRADE_BITS
    score_bits: int = 12
    firm_rules: tuple[str, ...] = ()
    run_time: bool = False
    slots: int = 4

    def __post_init__(self) -> None:
        settle_integers(self)
        check_range("the number of networks", len(self.networks), MIN_NETWORKS, MAX_NETWORKS)
        check_range("the number of services", len(self.services), 1, MAX_SERVICES)
        check_range("slope_fraction", self.slope_fraction, DISTANCE.fraction, 32)
        check_range("grade_bits", self.grade_bits, 8, 14)
        check_range("score_bits", self.score_bits, 8, FIELD_BITS)
        check_range("slots", self.slots, 1, MAX_SERVICES)
        if len(self.firm_rules) > MAX_FIRM_RULES:
            most = f"a core holds at most {MAX_FIRM_RULES} firm rules"
            raise InputError(f"{most}; write firm = false in the rulebook, and train again")
        for rule in self.firm_rules:
            if not re.fullmatch(f"[{LETTERS}{ANY}]{{{3 * len(self.networks)}}}", rule):
                raise InputError(f"a firm rule needs 3 of L, M, H or - a network, not {rule!r}")
        if self.lanes not in (allowed := self.allowed_lanes(len(self.networks))):
            raise InputError(f"lanes must be one of {allowed}, not {self.lanes}")
        for network in self.networks:
            if len(network.conclusions) != self.rules or set(network.conclusions) - set(LETTERS):
                raise InputError(f"{network.name} needs {self.rules} conclusions, each L, M or H")
            if not len(network.needs) == len(network.preferences) == len(self.services):
                raise InputError(f"{network.name} needs a need and a preference for each service")

    def with_model(self, other: "FnnParameters", lanes: int) -> "FnnParameters":
        """This core's word lengths and kind, around the model of `other`."""
        kept = {
            key: getattr(self, key) for key in ("grade_bits", "score_bits", "run_time", "slots")
        }
        return replace(other, lanes=lanes, **kept)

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
    def service_slots(self) -> int:
        return max(len(self.services), self.slots * self.run_time)

    @property
    def rule_slots(self) -> int:
        return max(len(self.firm_rules), self.slots * self.run_time)

    def cell_of(self, network: int, rule: int) -> int:
        """A fuzzy rule's place in the network's grid: 3 × its bandwidth's level + its delay's."""
        return int(rule // 9 ** (len(self.networks) - 1 - network) % 9)

    @cached_property
    def grids(self) -> list[str]:
        """For each network, the letter that most rules of each cell conclude."""
        votes: list[list[Counter[str]]] = [[Counter() for _ in range(9)] for _ in self.networks]
        for index, network in enumerate(self.networks):
            for rule, letter in enumerate(network.conclusions):
                votes[index][self.cell_of(index, rule)][letter] += 1
        return ["".join(cell.most_common(1)[0][0] for cell in grid) for grid in votes]

    @cached_property
    def exceptions(self) -> list[dict[int, str]]:
        """For each network, the fuzzy rules that go against its grid. They are always built in."""
        return [
            {n: c for n, c in enumerate(network.conclusions) if c != grid[self.cell_of(index, n)]}
            for index, (network, grid) in enumerate(zip(self.networks, self.grids, strict=True))
        ]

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
    def input_names(self) -> list[str]:
        return [f"{attribute}_{k}" for k in range(len(self.networks)) for attribute in ATTRIBUTES]

    @property
    def request_fields(self) -> dict[str, int]:
        """The width of each field of a request, lowest first."""
        return dict.fromkeys(self.input_names, FIELD_BITS) | {"coverage": 8, "service": 8}

    @property
    def decision_fields(self) -> dict[str, int]:
        """The width of each field of a decision, lowest first."""
        return {f"score_{k}": FIELD_BITS for k in range(len(self.networks))} | {"choice": 8}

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
        fixed = 24 + 2 * self.run_time + bool(self.rule_slots)
        return fixed + 9 * len(self.networks) + self.tree_clocks + self.steps + self.score_bits
