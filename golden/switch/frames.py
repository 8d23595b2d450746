"""Streams of frames, as the beats on a port."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.beats import Beats, words_for
from hopcell.golden.spec.switch import SwitchParameters

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Stream:
    """The beats of one port. `peer` is each beat's `tdest` at an input, or `tid` at an output."""

    fields: dict[str, Beats]
    peer: Integers

    def __len__(self) -> int:
        return len(self.peer)

    def flow(self, peer: int) -> dict[str, Beats]:
        """The beats to or from one other port."""
        chosen = np.flatnonzero(self.peer == peer)
        return {name: beats[chosen] for name, beats in self.fields.items()}

    def ports(self, prefix: str, peer: str) -> dict[str, Beats]:
        """The beats by Verilog port name, with `peer` as `dest` or `id`."""
        fields = self.fields | {peer: self.peer.astype(np.uint64)[:, np.newaxis]}
        return {f"{prefix}_t{name}": beats for name, beats in fields.items()}


def field_names(parameters: SwitchParameters) -> list[str]:
    return ["data", "keep", "last", *(["user"] if parameters.user_width else [])]


def random_frames(
    parameters: SwitchParameters, sizes: Integers, dests: Integers, rng: np.random.Generator
) -> Stream:
    """Frames of `sizes` bytes for the outputs `dests`, with random contents."""
    p = parameters
    lengths = -(-sizes // p.beat_bytes)
    ends, count = np.cumsum(lengths) - 1, int(lengths.sum())
    unused = np.zeros((count, 1), dtype=np.uint64)
    unused[ends, 0] = lengths * p.beat_bytes - sizes
    last = np.zeros_like(unused)
    last[ends] = 1
    fields = {
        "data": _random_bits(count, p.data_width, rng),
        "keep": np.uint64((1 << p.beat_bytes) - 1) >> unused,
        "last": last,
    }
    if p.user_width:
        fields["user"] = _random_bits(count, p.user_width, rng)
    return Stream(fields, np.repeat(dests, lengths))


def _random_bits(count: int, width: int, rng: np.random.Generator) -> Beats:
    beats = rng.integers(0, 1 << 64, (count, words_for(width)), dtype=np.uint64)
    beats[:, -1] >>= np.uint64(-width % 64)
    return beats
