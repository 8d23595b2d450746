"""What the switch must deliver.

Each flow, from one input to one output, arrives whole and in order. How the frames of different
flows alternate at an output depends on timing, so that is the one freedom the model leaves.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from hopcell.golden.beats import Beats, to_integers
from hopcell.golden.spec.switch import input_name, output_name
from hopcell.golden.switch.frames import Stream


def input_ports(sent: Sequence[Stream]) -> dict[str, Beats]:
    """The beats of each input's stream, by Verilog port name."""
    return {
        port: beats
        for source, stream in enumerate(sent)
        for port, beats in stream.ports(input_name(source), "dest").items()
    }


def beats_due(sent: Sequence[Stream], output: int) -> int:
    return sum(int((stream.peer == output).sum()) for stream in sent)


def faults(sent: Sequence[Stream], received: Sequence[Stream]) -> Iterator[str]:
    """Each way in which the outputs' streams break the rules. This is the scoreboard."""
    for output, stream in enumerate(received):
        name = output_name(output)
        if len(stream) != (due := beats_due(sent, output)):
            yield f"{name}: expected {due} beats, got {len(stream)}"
        mid_frame = stream.fields["last"][:-1, 0] == 0
        for beat in np.flatnonzero(mid_frame & (np.diff(stream.peer) != 0))[:1]:
            yield f"vector {beat + 1}, {name}_tid: changed in the middle of a frame"
        for source, offered in enumerate(sent):
            yield from _flow_faults(offered.flow(output), stream, source, name)


def _flow_faults(flow: dict[str, Beats], stream: Stream, source: int, name: str) -> Iterator[str]:
    places = np.flatnonzero(stream.peer == source)
    if len(places) != len(flow["last"]):
        yield f"{name}: expected {len(flow['last'])} beats from input {source}, got {len(places)}"
        return
    for field, expected in flow.items():
        actual = stream.fields[field][places]
        for beat in np.flatnonzero((expected != actual).any(axis=1))[:1]:
            want, got = to_integers(np.stack([expected[beat], actual[beat]]))
            yield f"vector {places[beat]}, {name}_t{field}: expected {want:#x}, got {got:#x}"
