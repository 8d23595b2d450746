"""Long runs of the generated switch, with every beat checked by the scoreboard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.beats import Beats
from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name
from hopcell.golden.switch.frames import Integers, Stream, random_frames, stream_of
from hopcell.golden.switch.model import Mismatch, Scoreboard, input_ports
from hopcell.golden.switch.traffic import Offers, hostile_streams, poisson_offers
from hopcell.tools.flow.design import Design
from hopcell.tools.flow.devices import Simulation, open_device

# Chances that a source pauses and that a sink stalls, in each clock.
PRESSURES = (0.0, 0.0, 0.05, 0.5, 0.9)
LONG_RUN_CLOCKS, LONG_RUN_REPEATS = 10**6, 6
# The part of a run that is left out of its figures, while the buffers fill.
WARMUP_SHARE = 0.2
# Longer than an output stays silent while the switch holds a frame for it.
QUIET_CLOCKS = 1000
# A clock that no run reaches.
NEVER = 1 << 60


@dataclass(frozen=True)
class Soak:
    clocks: int
    frames: int
    beats: int


@dataclass(frozen=True)
class Deliveries:
    """The frames that left the switch from clock `start` to clock `end`, an item for each.

    `beats` counts those in that time, at the switch's own width.
    `latencies` runs from the clock in which a frame's first
    beat was offered at the input to the one in which it left. `delays` also counts the time for
    which it waited at its source, behind other frames.
    """

    shape: tuple[int, int]
    start: int
    end: int
    sources: Integers
    outputs: Integers
    numbers: Integers
    beats: Integers
    latencies: Integers
    delays: Integers

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        """Beats per clock, indexed `[input, output]`."""
        totals = np.zeros(self.shape)
        np.add.at(totals, (self.sources, self.outputs), self.beats)
        return totals / (self.end - self.start)

    @property
    def throughput(self) -> float:
        """The share of line rate, of the side that has fewer ports."""
        return float(self.rates.sum() / min(self.shape))

    def latencies_of(self, source: int, output: int) -> Integers:
        return np.extract((self.sources == source) & (self.outputs == output), self.latencies)


def deliver(
    parameters: SwitchParameters,
    device: Simulation,
    sent: Sequence[Stream],
    idle: float = 0.0,
    stall: float = 0.0,
) -> list[Stream]:
    """What each output gives for the inputs' streams. Raises `WorkError` if it breaks a rule."""
    return _deliver(Scoreboard(parameters, sent), device, sent, idle, stall)


def _deliver(
    scoreboard: Scoreboard, device: Simulation, sent: Sequence[Stream], idle: float, stall: float
) -> list[Stream]:
    p = scoreboard.parameters
    due = _due(scoreboard)
    if p.drop_when_full:
        beats = _exchange_until_quiet(p, device, sent, due, idle, stall)
    else:
        beats = device.exchange(input_ports(sent), due, idle=idle, stall=stall)
    received = _streams(p, beats)
    for fault in scoreboard.faults(received):
        raise WorkError(fault)
    return received


def _exchange_until_quiet(
    p: SwitchParameters,
    device: Simulation,
    sent: Sequence[Stream],
    due: Mapping[str, int],
    idle: float,
    stall: float,
) -> dict[str, Beats]:
    """For a switch that drops when full, nobody knows how many beats will come."""
    clocks_per_beat = -(-max(p.input_widths or [p.data_width]) // p.data_width)
    clocks = (1.3 * max(map(len, sent)) * clocks_per_beat + 200) / (1 - idle) + p.clearing_clocks
    parts = [device.exchange(input_ports(sent), due, idle=idle, stall=stall, clocks=int(clocks))]
    times = [device.times]
    quiet_clocks = QUIET_CLOCKS + p.latency + 2 * p.max_frame_beats
    while len(parts) < 2 or any(map(len, parts[-1].values())):
        parts.append(device.exchange({}, due, stall=stall, clocks=quiet_clocks))
        times.append(device.times)
    device.times = {name: np.concatenate([each[name] for each in times]) for name in times[0]}
    return {name: np.concatenate([part[name] for part in parts]) for name in due}


def soak(
    parameters: SwitchParameters, clocks: int, seed: int = 1, simulator: str = "verilator"
) -> Soak:
    """Run random lengths, pauses and stalls for at least `clocks`, with no reset in between."""
    rng = np.random.default_rng(seed)
    frames = beats = 0
    # Enough to fill the buffers a few times over.
    most = max(4 * parameters.buffer_beats, 4000)
    # Making frames costs as much as simulating them, so a long run sends each set several times.
    long_run = clocks >= LONG_RUN_CLOCKS
    with open_device(parameters, simulator, seed=seed, long_run=long_run) as device:
        while device.clocks < clocks:
            sent = hostile_streams(parameters, int(rng.integers(1, most)), rng)
            scoreboard = Scoreboard(parameters, sent)
            for idle, stall in rng.choice(PRESSURES, (LONG_RUN_REPEATS if long_run else 1, 2)):
                for stream in _deliver(scoreboard, device, sent, idle, stall):
                    frames += len(stream.starts)
                    beats += len(stream)
        return Soak(device.clocks, frames, beats)


def measure(
    parameters: SwitchParameters,
    offers: Sequence[Offers],
    clocks: int | None,
    *,
    sink_rates: Mapping[int, float] | None = None,
    warmup: int | None = None,
    design: Design | None = None,
) -> Deliveries:
    """Offer timed frames to the Verilog in Verilator for `clocks`, and note what leaves when.

    With no `clocks` it runs until all have left. A sink in `sink_rates` takes at most that share of
    line rate on average, and with 0 it is stalled. `design` is another switch with the same ports,
    to run in place of the generated one.
    """
    p, rng = parameters, np.random.default_rng(0)
    start = p.clearing_clocks + 4
    sent = [random_frames(p, i, each.sizes, each.tdests, rng) for i, each in enumerate(offers)]
    scoreboard, not_before = Scoreboard(p, sent), {}
    for i, each in enumerate(offers):
        lengths = -(-each.sizes // -(-p.input_fields(i)["data"] // 8))
        not_before[f"{input_name(i)}_t"] = start + np.repeat(each.clocks, lengths)
    for j, rate in (sink_rates or {}).items():
        beats_before = np.arange(scoreboard.beats_due(j))
        ready = beats_before / rate if rate else np.full(len(beats_before), NEVER)
        not_before[f"{output_name(j)}_t"] = start + ready.astype(np.int64)
    # Long enough for every beat to cross alone, and the run ends sooner if they all have.
    last_offer = max(each.clocks.max(initial=0) for each in offers)
    beats_in_all = sum(map(len, sent)) + sum(map(scoreboard.beats_due, range(p.outputs)))
    beats_in_all += sum(int(each.sizes.sum()) for each in offers) // p.beat_bytes
    # A switch that drops holds only so many, and its run never ends sooner.
    most_held = p.inputs * p.outputs * p.buffer_beats if p.drop_when_full else beats_in_all
    crossing_clocks = beats_in_all + p.latency * (1 + min(most_held, beats_in_all))
    end = start + (clocks or last_offer + 100 + crossing_clocks)
    with open_device(design or p, "verilator") as device:
        beats = device.exchange(
            input_ports(sent), _due(scoreboard), not_before=not_before, clocks=end
        )
        times = device.times
    if clocks is None:
        end = 1 + int(max(moved.max(initial=start) for moved in times.values()))
    start += int(WARMUP_SHARE * (end - start)) if warmup is None else warmup

    # A beat is offered when it is ready and the one before it has been taken.
    offered = []
    for i, stream in enumerate(sent):
        taken = times[f"{input_name(i)}_t"]
        ready = not_before[f"{input_name(i)}_t"][: len(taken)]
        shown = np.maximum(ready, np.concatenate([[0], taken + 1])[:-1])
        offered.append(np.stack([shown, ready])[:, stream.starts[stream.starts < len(taken)]])
    first_frames = np.cumsum([0, *(each.shape[1] for each in offered)])
    tables = []
    for j, stream in enumerate(_streams(p, beats)):
        if p.drop_when_full and not p.no_last:
            stream = stream[: 1 + np.flatnonzero(stream.column("last")).max(initial=-1)]
        try:
            sources, numbers = scoreboard.origins(j, stream, finished=False)
        except Mismatch as fault:
            raise WorkError(str(fault)) from None
        left = times[f"{output_name(j)}_t"][: len(stream)]
        early = np.searchsorted(left, start)
        counted = np.clip(stream.starts + stream.lengths - early, 0, stream.lengths)
        frames = first_frames[sources] + numbers
        if p.output_widths:
            taken_sizes = (
                each.sizes[: at.shape[1]] for each, at in zip(offers, offered, strict=True)
            )
            sizes = np.concatenate(list(taken_sizes))[frames]
            own_beats, port_beats = (-(-8 * sizes // w) for w in (p.data_width, p.output_widths[j]))
            counted = counted * own_beats // port_beats
        waits = left[stream.starts] - np.hstack(offered)[:, frames]
        table = np.stack([sources, np.full_like(sources, j), numbers, counted, *waits])
        tables.append(table[:, counted > 0])
    return Deliveries((p.inputs, p.outputs), start, end, *np.concatenate(tables, axis=1))


def saturation(
    parameters: SwitchParameters,
    sizes: Sequence[int],
    rates: ArrayLike,
    clocks: int = 100_000,
    seed: int = 1,
) -> float:
    """Beats per clock and output, from sources that never pause into sinks that never stall.

    Frame sizes in bytes are drawn from `sizes`, and outputs in proportion to `rates[input]`.
    """
    shares = np.asarray(rates, float)
    shares = shares / shares.sum(axis=1, keepdims=True)
    offers = poisson_offers(parameters, sizes, shares, clocks, np.random.default_rng(seed))
    return float(measure(parameters, offers, clocks).rates.sum() / parameters.outputs)


def _due(scoreboard: Scoreboard) -> dict[str, int]:
    p = scoreboard.parameters
    return {
        f"{output_name(j)}_t{name}": scoreboard.beats_due(j)
        for j in range(p.outputs)
        for name in p.output_fields(j)
    }


def _streams(p: SwitchParameters, beats: Mapping[str, Beats]) -> list[Stream]:
    return [stream_of(beats, output_name(j), p.output_fields(j)) for j in range(p.outputs)]
