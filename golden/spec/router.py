"""The parameters of the router core, which is one node of a network."""

from dataclasses import dataclass

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.integers import settle_integers

MAX_PORTS = 16
# A win first cuts the row's weights down to its reward, then shifts them right by this much.
FORGET_SHIFT = 2
# The bits of the look-up's `user` output, and of the verdict.
FOUND, KNOWN, SPLIT = 1, 2, 4
WON, MOVED = 1, 2
# With a split table, a look-up takes one clock more.
LOOKUP_LATENCY = 4
REWARD_LATENCY = 8
# Clocks between two rewards for one destination.
REWARD_TURNAROUND = 7
HASH_BITS = 8
# A port's bound is from 0 to 2 ** HASH_BITS.
BOUND_BITS = HASH_BITS + 1
# The five-tuple of IPv6.
MAX_FLOW_BITS = 296
# The key of the verification suite for receive-side scaling, which network cards start with.
RSS_KEY = 0x6D5A56DA255B0EC24167253D43A38FB0D0CA2BCBAE7B30B477CB2DA38030F20C6A42B73BBEAC01FA
RSS_KEY_BITS = 320


@dataclass(frozen=True)
class RouterParameters:
    """A node with `ports` neighbours, and a row of weights for each of `destinations`.

    With `flow_bits`, it also has a table that splits traffic by a hash of a flow label that wide.
    """

    ports: int = 4
    destinations: int = 256
    reward_bits: int = 18
    flow_bits: int = 0

    def __post_init__(self) -> None:
        settle_integers(self)
        check_range("ports", self.ports, 1, MAX_PORTS)
        check_range("destinations", self.destinations, 2, 16384)
        check_range("reward_bits", self.reward_bits, 8, 32)
        check_range("flow_bits", self.flow_bits, 0, MAX_FLOW_BITS)
        if self.destinations.bit_count() != 1:
            raise InputError(f"destinations must be a power of two, not {self.destinations}")

    @property
    def reward(self) -> Format:
        """The format of rewards, references and weights."""
        return Format(self.reward_bits, self.reward_bits - 2, signed=False)

    @property
    def port_bits(self) -> int:
        return max((self.ports - 1).bit_length(), 1)

    @property
    def destination_bits(self) -> int:
        return (self.destinations - 1).bit_length()

    @property
    def share_shift(self) -> int:
        """Stands for dividing a reward among the other ports."""
        return max(self.ports - 2, 0).bit_length()

    @property
    def lookup_latency(self) -> int:
        return LOOKUP_LATENCY + (self.flow_bits > 0)

    @property
    def key_bits(self) -> int:
        return self.flow_bits + HASH_BITS - 1

    @property
    def first_key(self) -> int:
        """The hash's key after reset."""
        return RSS_KEY >> (RSS_KEY_BITS - self.key_bits)
