"""Between an AXI-Stream port and the switch proper. Without options, these are only wires."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import registered
from hopcell.gateware.streams import through_slice
from hopcell.gateware.switch.converters import Fields, PortConverter
from hopcell.gateware.switch.framing import FrameStore, TurnFramer
from hopcell.gateware.switch.layouts import delivered, measured, routed
from hopcell.gateware.switch.parts import decode, drive, members
from hopcell.golden.spec.switch import SwitchParameters


def port_signature(fields: Fields) -> stream.Signature:
    return stream.Signature(StructLayout(fields))


def feed(m: Module, source: Any, sink: Any) -> None:
    drive(m, sink, valid=source.valid, payload=source.payload)
    drive(m, source, ready=sink.ready)


class InputPort(wiring.Component):
    """Converts an input's clock and width, finds each frame's outputs, and stores whole frames.

    Members:
        allowed: The outputs that this input may send to.
        ended, bad, oversize: Pulses for each frame that comes in, and as of `FrameStore`.
    """

    def __init__(self, parameters: SwitchParameters, fields: Fields) -> None:
        self.parameters, self.fields = parameters, fields
        p = parameters
        super().__init__(
            members("port_clock port_resetn" if p.port_clocks else "", "ended bad oversize")
            | {"i": In(port_signature(fields)), "allowed": In(p.outputs), "o": Out(measured(p))}
        )

    def elaborate(self, platform: object) -> Module:
        m, p, beats = Module(), self.parameters, self.i
        if p.port_clocks or self.fields != p.input_fields():
            converter = PortConverter(self.fields, p.input_fields(), True, p.port_clocks)
            m.submodules.converter = converter
            if p.port_clocks:
                drive(m, converter, port_clock=self.port_clock, port_resetn=self.port_resetn)
            feed(m, beats, converter.i)
            beats = converter.o
        if p.no_last:
            m.submodules.framer = framer = TurnFramer(p)
            feed(m, beats, framer.i)
            beats = through_slice(m, framer.o, "turns")
        frame_ended = registered(m, beats.valid & beats.ready & beats.payload.last, reset=True)
        drive(m, self, ended=frame_ended)

        frames = self._route(m, beats)
        if p.dest_ranges:
            frames = through_slice(m, frames, "routes")
        if p.stores_frames:
            m.submodules.store = store = FrameStore(p)
            feed(m, frames, store.i)
            drive(m, self, bad=store.bad, oversize=store.oversize)
            frames = store.o
        feed(m, frames, self.o)
        return m

    def _route(self, m: Module, beats: Any) -> Any:
        p = self.parameters
        tdest = beats.payload.dest if "dest" in p.input_fields() else Const(0, 0)
        dest, priority = tdest[: p.dest_bits], tdest[p.dest_bits :]
        selector = dest[p.selector_shift :]
        outputs: Value = selector[: p.outputs] if p.multicast else decode(selector, p.outputs)
        if p.dest_ranges:
            outputs = Cat(_within(dest, low, high) for low, high in p.dest_ranges)
        if p.priorities != 1 << p.class_bits:
            priority = Mux(priority < p.priorities, priority, p.priorities - 1)
        frames = routed(p).create(path=("routed",))
        drive(m, frames.payload.beat, **{name: beats.payload[name] for name in p.beat_fields})
        drive(m, frames.payload, outputs=outputs & self.allowed, priority=priority)
        drive(m, frames, valid=beats.valid)
        drive(m, beats, ready=frames.ready)
        return frames


def _within(value: Value, low: int, high: int) -> Value:
    """Leaves out a comparison that is always true, which a linter would report."""
    if low == high:
        return value == low
    return (value >= low if low else 1) & (value <= high if high < (1 << len(value)) - 1 else 1)


class OutputPort(wiring.Component):
    """Puts the source's number on top of `tid`, and converts an output's width and clock.

    Members:
        ended: Pulses for each frame that leaves.
    """

    def __init__(self, parameters: SwitchParameters, fields: Fields) -> None:
        self.parameters, self.fields = parameters, fields
        super().__init__(
            members("port_clock port_resetn" if parameters.port_clocks else "", "ended")
            | {"i": In(delivered(parameters)), "o": Out(port_signature(fields))}
        )

    def elaborate(self, platform: object) -> Module:
        m, p, sink = Module(), self.parameters, self.o
        if p.port_clocks or self.fields != p.output_fields():
            converter = PortConverter(p.output_fields(), self.fields, False, p.port_clocks)
            m.submodules.converter = converter
            if p.port_clocks:
                drive(m, converter, port_clock=self.port_clock, port_resetn=self.port_resetn)
            feed(m, converter.o, self.o)
            sink = converter.i
        beat = self.i.payload.beat
        values = {name: beat[name] for name in p.beat_fields}
        values["id"] = Cat(values.get("id", []), self.i.payload.source)
        drive(m, sink.payload, **{name: values[name] for name in p.output_fields()})
        drive(m, sink, valid=self.i.valid)
        drive(m, self.i, ready=sink.ready)
        frame_ended = registered(m, self.i.valid & self.i.ready & beat.last, reset=True)
        drive(m, self, ended=frame_ended)
        return m
