"""What crosses a core's ports: beats, and the protocol of anything that runs a core."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

# The values of one port: a row per beat, in 64-bit words with the lowest first.
Beats = NDArray[np.uint64]


@dataclass(frozen=True)
class Exchange:
    """Beats to send and the beats they must cause, by Verilog port name.

    Ports of one channel have equally many beats. An input that is left out is driven with 0, and
    an output that is left out is not compared. An exchange ends before the next one starts.
    """

    send: Mapping[str, Beats]
    expect: Mapping[str, Beats]


class Device(Protocol):
    """A running core, out of reset, that keeps its state from one exchange to the next."""

    @property
    def clocks(self) -> int:
        """Clocks run so far."""

    def exchange(
        self,
        send: Mapping[str, Beats],
        receive: Mapping[str, int],
        *,
        idle: float = 0.0,
        stall: float = 0.0,
    ) -> dict[str, Beats]:
        """Send every beat, and collect the given number of beats from each `receive` port.

        Sources pause with chance `idle` and sinks with chance `stall` in each clock.
        """


@runtime_checkable
class Looping(Device, Protocol):
    """A cellular array beside a memory of `grid_beats`, in which a grid stays between passes."""

    grid_beats: int

    def loop(
        self, grid: Beats, passes: Sequence[Mapping[str, Beats]], receive: Mapping[str, int]
    ) -> tuple[dict[str, Beats], bool]:
        """Send `grid` on `s_axis_tdata` once for each of `passes`, with the states it last gave.

        Each pass has the beats of the other ports. Returns what the last pass gives on the
        `receive` ports, and whether an earlier one raised `m_axis_tuser`.
        """


def words_for(width: int) -> int:
    """How many words hold a port of `width` bits."""
    return -(-width // 64)


def to_integers(beats: Beats) -> list[int]:
    """Each beat as one Python integer."""
    return [int.from_bytes(row.tobytes(), "little") for row in beats]


def from_integers(values: list[int], width: int) -> Beats:
    """Beats from unsigned Python integers."""
    words = words_for(width)
    raw = bytearray().join(value.to_bytes(8 * words, "little") for value in values)
    return np.frombuffer(raw, dtype=np.uint64).reshape(-1, words)
