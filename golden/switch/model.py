"""The switch's model, which is a scoreboard and not a copy of its timing.

Each flow, of one class from one input to one output, must arrive whole and in order. How the frames
of different flows alternate at an output is left open, and so is which of them a switch that drops
when full loses.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.beats import Beats, to_integers
from hopcell.golden.fixed import check_codes
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name
from hopcell.golden.switch.frames import Integers, Stream, as_beats, resized

# An odd constant that spreads the bits of a word: 2^64 over the golden ratio.
MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Flow:
    """What an output must show for one input and class. `frames` numbers them at the input."""

    source: int
    priority: int
    frames: Integers
    stream: Stream


def input_ports(sent: Sequence[Stream]) -> dict[str, Beats]:
    """The beats of each input's stream, by Verilog port name."""
    return {
        port: beats
        for source, stream in enumerate(sent)
        for port, beats in stream.ports(input_name(source)).items()
    }


def routes(
    parameters: SwitchParameters, source: int, tdests: Integers
) -> tuple[Integers, Integers]:
    """The mask of outputs and the class that each `tdest` names at an input."""
    p = parameters
    dests = tdests & (1 << p.dest_bits) - 1
    selectors = dests >> p.selector_shift
    if p.dest_ranges:
        masks = np.zeros_like(dests)
        for output, (low, high) in enumerate(p.dest_ranges):
            masks[(low <= dests) & (dests <= high)] |= 1 << output
    else:
        masks = selectors if p.multicast else 1 << np.minimum(selectors, p.outputs)
    return masks & p.allowed_outputs(source), np.minimum(tdests >> p.dest_bits, p.priorities - 1)


class Scoreboard:
    """Knows what each output owes for the streams `sent`, and checks what it gave."""

    def __init__(self, parameters: SwitchParameters, sent: Sequence[Stream]) -> None:
        self.parameters = parameters
        self.flows: list[list[Flow]] = [[] for _ in range(parameters.outputs)]
        for source, stream in enumerate(sent):
            self._expect(source, stream)

    def beats_due(self, output: int) -> int:
        """The most that an output can give. Only dropping when full makes it fewer."""
        return sum(len(flow.stream) for flow in self.flows[output])

    def faults(self, received: Sequence[Stream], finished: bool = True) -> Iterator[str]:
        """Each way in which the outputs' streams break the rules. A run cut short may lack ends."""
        for output, stream in enumerate(received):
            try:
                self.origins(output, stream, finished)
            except Mismatch as fault:
                yield str(fault)

    def origins(
        self, output: int, stream: Stream, finished: bool = True
    ) -> tuple[Integers, Integers]:
        """The input and the number there of each frame in `stream`. Raises `Mismatch`."""
        p, name = self.parameters, output_name(output)
        beat_sources = stream.column("id") >> p.id_width
        sources = beat_sources[stream.starts]
        for beat in np.flatnonzero(beat_sources != np.repeat(sources, stream.lengths))[:1]:
            raise Mismatch(f"vector {beat}, {name}_tid: changed in the middle of a frame")
        classes = stream.fields["data"][stream.starts, 0] & np.uint64((1 << p.class_bits) - 1)
        numbers = np.full(len(sources), -1)
        for flow in self.flows[output]:
            chosen = (sources == flow.source) & (classes == flow.priority)
            numbers[chosen] = self._compare(flow, stream, stream.beats_of(chosen), name, finished)
        for frame in np.flatnonzero(numbers < 0)[:1]:
            raise Mismatch(f"vector {stream.starts[frame]}, {name}: a frame that nobody sent")
        return sources, numbers

    def _expect(self, source: int, stream: Stream) -> None:
        p, widths = self.parameters, self.parameters.input_fields(source)
        for name, beats in stream.fields.items():
            if widths[name] % 64:
                check_codes(f"t{name}", beats[:, -1], widths[name] % 64)
        stream = resized(stream, widths["data"], p.data_width)
        masks, classes = routes(p, source, stream.column("dest")[stream.starts])
        if p.drop_bad_frames:
            masks[stream.column("user")[stream.starts + stream.lengths - 1] & 1 == 1] = 0
        must_fit = p.is_lossy | (masks & masks - 1 != 0)
        masks[must_fit & (stream.lengths > p.max_frame_beats)] = 0
        labels = {
            "id": as_beats(stream.column("id") | source << p.id_width),
            "dest": as_beats(stream.column("dest") & (1 << p.output_dest_width) - 1),
        }
        shown = Stream({name: (stream.fields | labels)[name] for name in p.output_fields()})
        for output, flows in enumerate(self.flows):
            for priority in range(p.priorities):
                chosen = (masks >> output & 1 == 1) & (classes == priority)
                if chosen.any():
                    flow = shown[stream.beats_of(chosen)]
                    flow = resized(flow, p.data_width, p.output_fields(output)["data"])
                    flows.append(Flow(source, priority, np.flatnonzero(chosen), flow))

    def _compare(
        self, flow: Flow, stream: Stream, places: Integers, name: str, finished: bool
    ) -> Integers:
        """The numbers of the flow's frames that lie at `places` of `stream`."""
        expected, numbers, actual = flow.stream, flow.frames, stream[places]
        if self.parameters.drop_when_full:
            kept = _subsequence(_digests(expected), _digests(actual))
            if kept.sum() < len(actual.starts):
                beat = places[actual.starts[kept.sum()]]
                raise Mismatch(f"vector {beat}, {name}: a frame that is changed or out of order")
            expected, numbers = expected[expected.beats_of(kept)], numbers[kept]
        if len(actual) > len(expected) or (finished and len(actual) < len(expected)):
            counts = f"expected {len(expected)} beats from input {flow.source}, got {len(actual)}"
            raise Mismatch(f"{name}: {counts}")
        for field, beats in actual.fields.items():
            wanted = expected.fields[field][: len(actual)]
            for beat in np.flatnonzero((wanted != beats).any(axis=1))[:1]:
                want, got = to_integers(np.stack([wanted[beat], beats[beat]]))
                where = f"vector {places[beat]}, {name}_t{field}"
                raise Mismatch(f"{where}: expected {want:#x}, got {got:#x}")
        return numbers[: len(actual.starts)]


class Mismatch(Exception):
    """An output broke a rule."""


def _digests(stream: Stream) -> list[int]:
    """A hash of each frame."""
    if not len(stream):
        return []
    mixed = as_beats(np.arange(len(stream)) - np.repeat(stream.starts, stream.lengths))[:, 0]
    for name in sorted(stream.fields):
        for words in stream.fields[name].T:
            mixed = (mixed ^ mixed >> np.uint64(29)) * MIXER + words
    digests: list[int] = np.add.reduceat(mixed * mixed + mixed * MIXER, stream.starts).tolist()
    return digests


def _subsequence(whole: list[int], part: list[int]) -> NDArray[np.bool_]:
    """The earliest items of `whole` that spell out `part`, or as much of it as they can."""
    kept, found = np.zeros(len(whole), bool), 0
    for place, item in enumerate(whole):
        if found < len(part) and item == part[found]:
            kept[place], found = True, found + 1
    return kept
