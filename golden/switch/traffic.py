"""Traffic for the switch: golden vectors, hostile mixtures, and timed loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.beats import Beats, Exchange
from hopcell.golden.spec.switch import SwitchParameters, output_name
from hopcell.golden.switch.frames import Integers, Stream, random_frames, tdest_of
from hopcell.golden.switch.model import Scoreboard, input_ports, routes

FRAMES_PER_EXCHANGE = 24
# The simple Internet mix of frame sizes, in bytes.
IMIX = (64,) * 7 + (576,) * 4 + (1500,)
# A source whose rates add up to this never pauses.
SATURATED = 1 - 1e-9


@dataclass(frozen=True)
class Offers:
    """The frames of one input: the clock at which each is ready, its bytes and its `tdest`."""

    clocks: Integers
    sizes: Integers
    tdests: Integers


def golden_exchanges(parameters: SwitchParameters, count: int, seed: int) -> list[Exchange]:
    """`count` frames. In an exchange each output has one flow, so timing cannot reorder them."""
    p, rng = parameters, np.random.default_rng(seed)
    # A switch that drops when full gets so little at a time that it never is.
    batch = 1 if p.drop_when_full else FRAMES_PER_EXCHANGE
    exchanges = []
    for first in range(0, count, batch):
        owners = rng.permutation(max(p.inputs, p.outputs))[: p.outputs] % p.inputs
        owners[rng.integers(p.outputs)] = owners[0]
        outputs = rng.integers(0, p.outputs, min(batch, count - first))
        longest = rng.choice([2, 24], len(outputs)) * p.beat_bytes
        sizes = rng.integers(1, longest, endpoint=True)
        tdests = tdest_of(p, outputs, rng.integers(_classes(p)) if p.class_bits else 0)
        sent = []
        for source in range(p.inputs):
            owned = sum(1 << int(output) for output in np.flatnonzero(owners == source))
            if p.multicast and not p.dest_ranges:
                others = rng.integers(0, 1 << p.outputs, len(outputs)) & owned
                tdests |= np.where(owners[outputs] == source, others, 0) << p.output_dest_width
            mine = (owners[outputs] == source) & (routes(p, source, tdests)[0] & ~owned == 0)
            sent.append(random_frames(p, source, sizes[mine], tdests[mine], rng))
        expect: dict[str, Beats] = {}
        for output, flows in enumerate(Scoreboard(p, sent).flows):
            for flow in flows:
                expect |= flow.stream.ports(output_name(output))
        exchanges.append(Exchange(input_ports(sent), expect))
    return exchanges


def hostile_streams(
    parameters: SwitchParameters, beats: int, rng: np.random.Generator
) -> list[Stream]:
    """About `beats` for each input, in one random mood.

    Frames run from one byte to more than the buffer. Some are bad, and some have any `tdest`.
    """
    p = parameters
    usual = rng.choice([1, 2, 10, 32, 200])
    oversize = min(2 * p.buffer_beats, beats)
    # From all frames for one output, to an even spread.
    shares = rng.dirichlet(np.full(p.outputs, rng.choice([0.2, 1, 50])))
    stray_share = rng.choice([0.05, 0.5, 1.0]) if p.multicast or p.dest_ranges else 0.05
    repeats, classes = rng.choice([1, 1, 20]), rng.integers(_classes(p)) + 1
    streams = []
    for source in range(p.inputs):
        longest = np.where(rng.random(beats) < usual / oversize / 8, oversize, usual)
        sizes = rng.integers(1, longest * p.beat_bytes, endpoint=True)
        sizes = sizes[: np.searchsorted(np.cumsum(-(-sizes // p.beat_bytes)), beats) + 1]
        count = len(sizes)
        dests = tdest_of(p, rng.choice(p.outputs, count, p=shares))
        if not p.dest_ranges:
            dests |= rng.integers(0, 1 << p.output_dest_width, count)
        strays = rng.integers(0, 1 << p.dest_bits, count)
        dests = np.where(rng.random(count) < stray_share, strays, dests)
        tdests = np.repeat(dests | rng.integers(0, classes, count) << p.dest_bits, repeats)[:count]
        streams.append(random_frames(p, source, sizes, tdests, rng, bad_share=0.1))
    return streams


def poisson_offers(
    parameters: SwitchParameters,
    sizes: Sequence[int] | Sequence[Sequence[int]],
    rates: ArrayLike,
    clocks: int,
    rng: np.random.Generator,
) -> list[Offers]:
    """Frames that offer `rates[input][output]` of line rate for `clocks`, at random times.

    An input whose rates add up to 1 or more never pauses. Sizes are drawn from `sizes`, which may
    be a list for each input.
    """
    p, offers = parameters, []
    for source, row in enumerate(np.asarray(rates, float)):
        mix = np.array(sizes if np.isscalar(sizes[0]) else sizes[source], np.int64)
        load, mean_beats = row.sum(), np.mean(-(-mix // p.beat_bytes))
        expected = min(load, 1) * clocks / mean_beats
        count = int(expected + 6 * expected**0.5 + 6) if load else 0
        gaps = (
            rng.exponential(mean_beats / load, count) if 0 < load < SATURATED else np.zeros(count)
        )
        outputs = rng.choice(p.outputs, count, p=row / load if load else None)
        times = np.cumsum(gaps).astype(np.int64)
        offers.append(Offers(times, rng.choice(mix, count), tdest_of(p, outputs)))
    return offers


def offered_rates(
    parameters: SwitchParameters, offers: Sequence[Offers], start: int, end: int
) -> NDArray[np.float64]:
    """The beats per clock `[input, output]` of the frames that are ready from `start` to `end`."""
    p = parameters
    rates = np.zeros((p.inputs, p.outputs))
    for i, each in enumerate(offers):
        wanted = routes(p, i, each.tdests)[0][:, np.newaxis] >> np.arange(p.outputs) & 1
        beats = -(-each.sizes // p.beat_bytes) * ((start <= each.clocks) & (each.clocks < end))
        rates[i] = beats @ wanted / (end - start)
    return rates


def in_class(parameters: SwitchParameters, offers: Offers, classes: ArrayLike) -> Offers:
    """`offers`, of class 0, moved to `classes`."""
    return replace(offers, tdests=offers.tdests | np.asarray(classes) << parameters.dest_bits)


def _classes(p: SwitchParameters) -> int:
    """Those that `tdest` can name, and that the data is wide enough to repeat."""
    return 1 << min(p.class_bits, p.data_width)
