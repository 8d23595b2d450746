"""The bundles of signals between the blocks of the switch."""

from collections.abc import Mapping
from typing import Any

from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout

from hopcell.golden.spec.switch import RUN_BEATS, SwitchParameters

WEIGHT_BITS = 3
# The bits of a queue's length that are exact in every clock. The others follow a clock later.
EXACT_BITS = 3


def flags(names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), 1)


# The pulses of `Timers`.
TICKS = StructLayout(flags("slot idle_age busy_age congested_idle_age congested_busy_age patience"))


def ends(source: Mapping[str, int], sink: Mapping[str, int]) -> dict[str, wiring.Member]:
    """The streams `i` and `o` of a stage at a port, from the widths of their signals."""
    first, second = (stream.Signature(StructLayout(fields)) for fields in (source, sink))
    return {"i": wiring.In(first), "o": wiring.Out(second)}


def routed(p: SwitchParameters) -> stream.Signature:
    """A beat, with the mask of its outputs and its class. Those count in a frame's first beat."""
    return stream.Signature(StructLayout(_routed_fields(p)))


def measured(p: SwitchParameters) -> stream.Signature:
    """As `routed`. If frames are dropped when full, `last_eight` is their last beat's place / 8."""
    bits = (p.max_frame_beats >> EXACT_BITS).bit_length()
    length = {"last_eight": max(bits, 1)} if p.drop_when_full else {}
    return stream.Signature(StructLayout(_routed_fields(p) | length))


def _routed_fields(p: SwitchParameters) -> dict[str, Any]:
    return {"beat": StructLayout(p.beat_fields), "outputs": p.outputs, "priority": p.class_bits}


def delivered(p: SwitchParameters) -> stream.Signature:
    """A beat, and the input that it came from."""
    fields = {"beat": StructLayout(p.beat_fields), "source": p.id_bits}
    return stream.Signature(StructLayout(fields))


def length_bits(p: SwitchParameters) -> int:
    return (p.buffer_beats - 1).bit_length()


def run_bits(p: SwitchParameters) -> int:
    return (RUN_BEATS + p.max_frame_beats).bit_length()


def class_set(p: SwitchParameters) -> int:
    """The width of a set of classes, which is nothing if there is only one."""
    return p.priorities if p.priorities > 1 else 0


def input_state(p: SwitchParameters) -> StructLayout:
    """What an input tells all of its crosspoints. `InputArbiter` explains each."""
    fields = flags(
        "clearing last_arrives idle short_idle long_idle rested had_turn at_boundary "
        "near_boundary tail_ends marks_trusted source_paused move_on has_better has_urgent "
        "overstays ages ages_if_vacant"
    )
    fields |= dict.fromkeys(("store_class", "lower_classes", "higher_classes"), class_set(p))
    if p.cuts_turns:
        fields |= flags("had_short_turn slot")
    if p.multicast:
        fields |= flags("stores_last stores_shared run_starts part_running part_room")
        fields |= {"run_class": class_set(p), "run_beats": run_bits(p)}
        fields |= {"quantum": (p.quantum_pages() - 1).bit_length()}
    if p.drop_when_full:
        fields |= {"queue_limit": length_bits(p) - EXACT_BITS}
    return StructLayout(fields)


def output_state(p: SwitchParameters) -> StructLayout:
    """What an output tells all of its crosspoints. `OutputArbiter` explains each."""
    fields = flags("room vacant locked claimed contested refund" + " pressed" * p.cuts_turns)
    return StructLayout(fields | dict.fromkeys(("favoured", "claimed_classes"), class_set(p)))


def request(p: SwitchParameters) -> StructLayout:
    """What a crosspoint tells its output. `Crosspoint` explains each."""
    fields = flags("chosen owner connected suspends took claims in_debt deep_in_debt")
    fields |= flags("presses" * p.cuts_turns)
    classes = ("offers", "lagging", "took_class", "claimed_classes")
    return StructLayout(fields | dict.fromkeys(classes, class_set(p)))
