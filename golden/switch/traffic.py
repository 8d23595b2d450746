"""Traffic for the switch: golden vectors, hostile mixtures, and the benchmark's loads."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.beats import Beats, Exchange
from hopcell.golden.spec.switch import PAGE_BEATS, SwitchParameters, output_name
from hopcell.golden.switch.frames import Integers, Stream, random_frames
from hopcell.golden.switch.model import input_ports

FRAMES_PER_EXCHANGE = 24


def golden_exchanges(parameters: SwitchParameters, count: int, seed: int) -> list[Exchange]:
    """`count` frames. In an exchange each output has one source, so timing cannot reorder them."""
    p, rng = parameters, np.random.default_rng(seed)
    exchanges = []
    for first in range(0, count, FRAMES_PER_EXCHANGE):
        owners = rng.permutation(max(p.inputs, p.outputs))[: p.outputs] % p.inputs
        owners[rng.integers(p.outputs)] = owners[0]
        dests = rng.integers(0, p.outputs, min(FRAMES_PER_EXCHANGE, count - first))
        sizes = _sizes_up_to(rng.choice([2, 3 * PAGE_BEATS], len(dests)) * p.beat_bytes, rng)
        mine = [owners[dests] == source for source in range(p.inputs)]
        sent = [random_frames(p, sizes[chosen], dests[chosen], rng) for chosen in mine]
        expect: dict[str, Beats] = {}
        for output, source in enumerate(owners):
            flow = sent[source].flow(output)
            stream = Stream(flow, np.full(len(flow["last"]), source))
            expect |= stream.ports(output_name(output), "id")
        exchanges.append(Exchange(input_ports(sent), expect))
    return exchanges


def hostile_streams(
    parameters: SwitchParameters, beats: int, rng: np.random.Generator
) -> list[Stream]:
    """About `beats` for each input, in one random mood.

    Frames run from one byte to more than the buffer, and some have a `tdest` out of range.
    """
    p = parameters
    usual = rng.choice([1, 2, PAGE_BEATS + 2, 4 * PAGE_BEATS, 25 * PAGE_BEATS])
    oversize = min(2 * p.pages * PAGE_BEATS, beats)
    # From all frames for one output, to an even spread.
    shares = rng.dirichlet(np.full(p.outputs, rng.choice([0.2, 1, 50])))
    streams = []
    for _ in range(p.inputs):
        longest = np.where(rng.random(beats) < usual / oversize / 8, oversize, usual)
        sizes = _filling(p, _sizes_up_to(longest * p.beat_bytes, rng), beats)
        dests = rng.choice(p.outputs, len(sizes), p=shares)
        stray = rng.integers(0, 1 << p.dest_bits, len(sizes))
        dests = np.where(rng.random(len(sizes)) < 0.05, stray, dests)
        streams.append(random_frames(p, sizes, dests, rng))
    return streams


def steady_streams(
    parameters: SwitchParameters,
    sizes: Sequence[int],
    rates: NDArray[np.float64],
    beats: int,
    rng: np.random.Generator,
) -> list[Stream]:
    """About `beats` for each input, with sizes drawn from `sizes` and outputs by `rates[input]`."""
    p, streams = parameters, []
    for row in rates:
        drawn = _filling(p, rng.choice(sizes, beats), beats)
        dests = rng.choice(p.outputs, len(drawn), p=row / row.sum())
        streams.append(random_frames(p, drawn, dests, rng))
    return streams


def _sizes_up_to(largest: Integers, rng: np.random.Generator) -> Integers:
    return rng.integers(1, largest, endpoint=True)


def _filling(p: SwitchParameters, sizes: Integers, beats: int) -> Integers:
    """The first of `sizes` that together make at least `beats`."""
    return sizes[: np.searchsorted(np.cumsum(-(-sizes // p.beat_bytes)), beats) + 1]
