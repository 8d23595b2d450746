"""The parameters of the router core, which is one node of a network."""

from dataclasses import dataclass

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import Format

MAX_PORTS = 16
# A win first cuts the row's weights down to its reward, then shifts them right by this much.
FORGET_SHIFT = 2
# The bits of the look-up's `user` output, and of the verdict.
FOUND, KNOWN = 1, 2
WON, MOVED = 1, 2
LOOKUP_LATENCY = 4
REWARD_LATENCY = 8
# Clocks between two rewards for one destination.
REWARD_TURNAROUND = 7


@dataclass(frozen=True)
class RouterParameters:
    """A node with `ports` neighbours, and a row of weights for each of `destinations`."""

    ports: int = 4
    destinations: int = 256
    reward_bits: int = 18

    def __post_init__(self) -> None:
        check_range("ports", self.ports, 1, MAX_PORTS)
        check_range("destinations", self.destinations, 2, 16384)
        check_range("reward_bits", self.reward_bits, 8, 32)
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
