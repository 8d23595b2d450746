"""Parameters of the scheduler for virtual output queues."""

from dataclasses import dataclass
from typing import Literal, get_args

from hopcell.golden.spec.errors import check_known, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.integers import settle_integers

Method = Literal["hopfield", "islip"]

MAX_MODEL_PORTS = 64
MAX_CORE_PORTS = 32
# The network takes eight clocks a slot, and so do three rounds.
NETWORK_ROUNDS = 3
MAX_SLOTS = 1 << 20
# No credits are handed out in one slot of this many, so that a surplus drains. A power of two.
LEAK_PERIOD = 256
# A cell that is sent without a credit is owed, up to 2 ** DEBT_BITS of them.
DEBT_BITS = 4
# A count of more bits than this is plenty. An output that stood idle adds to no such counts, or
# they would all creep up to the queues' lengths, and it would be shared by length.
PLENTY_BITS = 5
# A waiting queue is looked at once in this many slots, a smaller power of two. It can become urgent
# if its input was idle in `SLACK_SLOTS` of those between.
AGE_PERIOD = 8
SLACK_SLOTS = 4
# A row's price only has to choose among the input's queues. If it could rise to their drives, it
# would at times silence them all, and an input far behind on its shares would lose those slots.
MAX_ROW_PRICE = 3
# The matching rounds that have ended when the network's second update starts.
EARLY_ROUNDS = 2


@dataclass(frozen=True)
class VoqParameters:
    """A scheduler for `inputs` by `outputs` queues.

    Attributes:
        scheduler: `hopfield`, or plain `islip`, which sees only whether a queue is empty.
        rounds: Matching rounds, or None to let the size choose.
        length_bits: Width of a queue's length. A longer queue counts as the longest that fits.
        bonus: Weight added to the queue that each input was last matched for.
        grace: Slots for which the starvation guard watches a set of queues before it steps in.
        patience: Slots for which it then waits on busy ports.
    """

    inputs: int = 4
    outputs: int = 4
    scheduler: Method = "hopfield"
    rounds: int | None = None
    length_bits: int = 10
    bonus: int = 3
    grace: int = 128
    patience: int = 1024

    def __post_init__(self) -> None:
        settle_integers(self)
        check_range("the number of input ports", self.inputs, 2, MAX_MODEL_PORTS)
        check_range("the number of output ports", self.outputs, 2, MAX_MODEL_PORTS)
        check_known("scheduler", self.scheduler, get_args(Method))
        check_range("rounds", self.round_count, NETWORK_ROUNDS if self.is_neural else 1, 8)
        check_range("length_bits", self.length_bits, 1, 20)
        check_range("bonus", self.bonus, 1, 16)
        check_range("grace", self.grace, 1, MAX_SLOTS)
        check_range("patience", self.patience, 2, MAX_SLOTS)

    @property
    def is_neural(self) -> bool:
        return self.scheduler == "hopfield"

    @property
    def ports(self) -> int:
        """The larger of the two port counts."""
        return max(self.inputs, self.outputs)

    @property
    def round_count(self) -> int:
        if self.rounds is not None:
            return self.rounds
        if self.is_neural:
            return NETWORK_ROUNDS + (self.ports > 16)
        return (self.ports - 1).bit_length()

    @property
    def latency(self) -> int:
        """Clocks from a request to its schedule. The next request can follow one clock later."""
        return 2 * self.round_count + 1

    @property
    def length(self) -> Format:
        return Format(self.length_bits, signed=False)

    @property
    def weight_bits(self) -> int:
        """Width of a queue's weight, which is the number of bits in its count of credits."""
        return self.length_bits.bit_length()

    @property
    def price(self) -> Format:
        """The format of a neuron's drive, and of the sum of its two prices."""
        return Format(max((self.length_bits + self.bonus + 1).bit_length(), 3), signed=False)

    @property
    def price_limits(self) -> tuple[int, int]:
        """The highest price of a row and of a column. Their sum and a carry fit the format."""
        return MAX_ROW_PRICE, self.price.max_code - MAX_ROW_PRICE - 1

    def longest_wait(self, busy_slots: int = 0) -> int:
        """Slots in a row that a request can go unmatched by the `hopfield` scheduler.

        A port may be busy for up to `busy_slots` after each of its matches, and twice that must
        be less than `patience`.
        """
        return (self.ports + 1) * (self.grace + 2 * busy_slots + 2)
