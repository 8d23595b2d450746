"""Streams of frames, as the beats on a port."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.beats import Beats, words_for
from hopcell.golden.spec.switch import SwitchParameters

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Stream:
    """The beats of one port, by signal. Without `last`, each beat is a frame."""

    fields: dict[str, Beats]

    def __len__(self) -> int:
        return len(self.fields["data"])

    def __getitem__(self, chosen: Integers | slice) -> "Stream":
        return Stream({name: beats[chosen] for name, beats in self.fields.items()})

    def column(self, name: str) -> Integers:
        """A signal of less than 64 bits, which is 0 if the port lacks it."""
        if name not in self.fields:
            return np.zeros(len(self), np.int64)
        return self.fields[name][:, 0].astype(np.int64)

    @cached_property
    def starts(self) -> Integers:
        """The first beat of each frame."""
        if "last" not in self.fields or not len(self):
            return np.arange(len(self))
        return np.flatnonzero(np.concatenate([[1], self.column("last")[:-1]]))

    @cached_property
    def lengths(self) -> Integers:
        """The beats of each frame."""
        return np.diff(self.starts, append=len(self))

    def beats_of(self, frames: NDArray[np.bool_]) -> Integers:
        return np.flatnonzero(np.repeat(frames, self.lengths))

    def ports(self, prefix: str) -> dict[str, Beats]:
        """The beats by Verilog port name."""
        return {f"{prefix}_t{name}": beats for name, beats in self.fields.items()}


def as_beats(values: ArrayLike) -> Beats:
    return np.asarray(values).astype(np.uint64).reshape(-1, 1)


def tdest_of(parameters: SwitchParameters, outputs: ArrayLike, classes: ArrayLike = 0) -> Integers:
    """The `tdest` that sends a frame of a class to one output."""
    p, outputs = parameters, np.asarray(outputs, np.int64)
    if p.dest_ranges:
        dests = np.array([low for low, _ in p.dest_ranges])[outputs]
    else:
        dests = (1 << outputs if p.multicast else outputs) << p.selector_shift
    return np.asarray(dests | np.asarray(classes, np.int64) << p.dest_bits)


def random_frames(
    parameters: SwitchParameters,
    port: int,
    sizes: Integers,
    tdests: Integers,
    rng: np.random.Generator,
    bad_share: float = 0.0,
) -> Stream:
    """Frames of `sizes` bytes for an input, with random contents.

    An output does not show a frame's class, so the lowest bits of the data repeat it. If the switch
    drops bad frames, `bad_share` of these are bad.
    """
    p, widths = parameters, parameters.input_fields(port)
    beat_bytes = -(-widths["data"] // 8)
    lengths = -(-sizes // beat_bytes)
    ends, count = np.cumsum(lengths) - 1, int(lengths.sum())
    fields = {name: _random_bits(count, width, rng) for name, width in widths.items()}
    dests = np.repeat(tdests, lengths)
    if "dest" in widths:
        fields["dest"] = as_beats(dests)
    if "last" in widths:
        fields["last"][:] = 0
        fields["last"][ends] = 1
    if "keep" in widths:
        fields["keep"][:] = _low_bits(np.array([beat_bytes]), beat_bytes)
        fields["keep"][ends] = _low_bits(sizes - (lengths - 1) * beat_bytes, beat_bytes)
    if p.class_bits:
        classes = np.minimum(dests >> p.dest_bits, p.priorities - 1)
        fields["data"][:, 0] &= ~np.uint64((1 << p.class_bits) - 1)
        fields["data"][:, 0] |= classes.astype(np.uint64)
    if p.drop_bad_frames:
        fields["user"][:, 0] &= ~np.uint64(1)
        fields["user"][ends, 0] |= rng.random(len(ends)) < bad_share
    return Stream(fields)


def resized(stream: Stream, old_width: int, new_width: int) -> Stream:
    """`stream` after a width converter."""
    if old_width == new_width:
        return stream
    old, new = old_width // 8, new_width // 8
    data = _bytes(stream.fields["data"])[:, :old]
    keep = np.unpackbits(_bytes(stream.fields["keep"]), axis=1, bitorder="little")[:, :old]
    if new < old:
        data, keep, ratio = data.reshape(-1, new), keep.reshape(-1, new), old // new
        # A beat is sent up to its last segment that has a byte to keep.
        counts = (keep.any(axis=1).reshape(-1, ratio) * np.arange(ratio)).max(axis=1) + 1
        sent = (np.arange(ratio) < counts[:, np.newaxis]).ravel()
        data, keep = data[sent], keep[sent]
        fields = {name: np.repeat(beats, counts, axis=0) for name, beats in stream.fields.items()}
        fields["last"][:] = 0
        fields["last"][np.cumsum(counts) - 1] = stream.fields["last"]
    else:
        ratio = new // old
        places = (np.arange(len(stream)) - np.repeat(stream.starts, stream.lengths)) % ratio
        firsts, rows = np.flatnonzero(places == 0), np.cumsum(places == 0) - 1
        packed = np.zeros((2, len(firsts), ratio, old), np.uint8)
        packed[:, rows, places] = data, keep
        data, keep = packed.reshape(2, len(firsts), new)
        fields = stream[firsts].fields
        for name in {"user", "last"} & fields.keys() if len(stream) else ():
            fields[name] = np.bitwise_or.reduceat(stream.fields[name], firsts)
    keep = np.packbits(keep, axis=1, bitorder="little")
    return Stream(fields | {"data": _words(data), "keep": _words(keep)})


def _bytes(beats: Beats) -> NDArray[np.uint8]:
    return np.ascontiguousarray(beats).view(np.uint8)


def _words(rows: NDArray[np.uint8]) -> Beats:
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)


def _low_bits(counts: Integers, width: int) -> Beats:
    return _words(np.packbits(np.arange(width) < counts[:, np.newaxis], axis=1, bitorder="little"))


def _random_bits(count: int, width: int, rng: np.random.Generator) -> Beats:
    beats = rng.integers(0, 1 << 64, (count, words_for(width)), dtype=np.uint64)
    beats[:, -1] >>= np.uint64(-width % 64)
    return beats


def stream_of(beats: Mapping[str, Beats], prefix: str, names: Mapping[str, int]) -> Stream:
    """One port's stream, from beats by Verilog port name."""
    return Stream({name: beats[f"{prefix}_t{name}"] for name in names})
