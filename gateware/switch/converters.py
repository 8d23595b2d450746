"""Converters that give a port a width and a clock of its own."""

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout

from hopcell.gateware.streams import RegisterSlice
from hopcell.gateware.switch.crossings import (
    RESET_CROSSING_CLOCKS,
    ClockCrossing,
    FrameGuard,
    ResetCrossing,
)
from hopcell.gateware.switch.layouts import ends
from hopcell.gateware.switch.parts import drive, members

Fields = Mapping[str, int]


class Upsizer(wiring.Component):
    """Packs narrow beats into wide ones, the first at the bottom. A frame starts a new beat.

    A wide beat has the `tid` and `tdest` of its first narrow one, and the OR of their `tuser`.
    """

    def __init__(self, narrow: Fields, wide: Fields) -> None:
        self.narrow, self.ratio = narrow, wide["data"] // narrow["data"]
        super().__init__(ends(narrow, wide))

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        segment = Signal(self.ratio, init=1)
        packed = Signal.like(o.payload, reset_less=True)
        drive(m, o, payload=packed)
        drive(m, i, ready=~o.valid | o.ready)
        completes = segment[-1] | i.payload.last
        with m.If(i.ready):
            m.d.sync += o.valid.eq(i.valid & completes)
        with m.If(i.ready & i.valid):
            m.d.sync += segment.eq(Mux(completes, 1, segment << 1))
            for name, width in self.narrow.items():
                if name in ("data", "keep"):
                    for place, is_next in enumerate(segment):
                        with m.If(is_next | segment[0]):
                            lanes = packed[name].word_select(place, width)
                            m.d.sync += lanes.eq(Mux(is_next, i.payload[name], 0))
                elif name in ("user", "last"):
                    m.d.sync += packed[name].eq(i.payload[name] | Mux(segment[0], 0, packed[name]))
                else:
                    m.d.sync += packed[name].eq(Mux(segment[0], i.payload[name], packed[name]))
        return m


class Downsizer(wiring.Component):
    """Sends a wide beat as narrow ones, from the bottom up to the last that has a byte to keep.

    Each has the wide beat's `tuser`, `tid` and `tdest`.
    """

    def __init__(self, wide: Fields, narrow: Fields) -> None:
        self.narrow = narrow
        super().__init__(ends(wide, narrow))

    def elaborate(self, platform: object) -> Module:
        m, i, o, narrow = Module(), self.i, self.o, self.narrow
        remainder = Signal.like(i.payload, reset_less=True)
        is_final = ~remainder.keep[narrow["keep"] :].any()
        drive(m, o.payload, **{name: remainder[name] for name in narrow if name != "last"})
        drive(m, o.payload, last=remainder.last & is_final)
        drive(m, i, ready=~o.valid | o.ready & is_final)
        with m.If(i.ready):
            m.d.sync += [o.valid.eq(i.valid), remainder.eq(i.payload)]
        with m.Elif(o.ready):
            for name in ("data", "keep"):
                m.d.sync += remainder[name].eq(remainder[name] >> narrow[name])
        return m


class PortConverter(wiring.Component):
    """Changes a stream's width, its clock, or both. The port is `i` or `o`, as `is_input` says.

    The FIFO between the clocks is on the wider side, so a narrow port may have a fast clock.
    `port_resetn` is the reset of what is attached to the port, and leaves the FIFO as it is.
    """

    def __init__(self, source: Fields, sink: Fields, is_input: bool, has_clock: bool) -> None:
        self.source, self.sink, self.is_input, self.has_clock = source, sink, is_input, has_clock
        super().__init__(ends(source, sink) | members("port_clock port_resetn" * has_clock))

    def elaborate(self, platform: object) -> Module:
        m, source, sink = Module(), self.source, self.sink
        port_fields = source if self.is_input else sink
        port, switch = ("port", "switch") if self.has_clock else ("sync", "sync")
        # The stages from the port inwards, each with its domain. Every port has registers.
        stages: list[tuple[str, Any, Any]] = [
            ("registers", RegisterSlice(StructLayout(port_fields)), port)
        ]
        switch_runs: Value | int = 1
        if self.has_clock:
            guard = FrameGuard(port_fields)
            switch_runs = self._add_domains(m, guard)
            if self.is_input:
                stages.insert(0, ("guard", guard, port))
            else:
                # A beat that the sink has been shown must outlast a reset of the switch alone.
                stages = [("registers", stages[0][1], "attached"), ("guard", guard, port)]
            crossing = ClockCrossing(max(source, sink, key=lambda fields: fields["data"]))
            write, read = (port, switch) if self.is_input else (switch, port)
            stages.append(("crossing", crossing, {"write": write, "read": read}))
        if source["data"] != sink["data"]:
            widens = source["data"] < sink["data"]
            name, kind = ("upsizer", Upsizer) if widens else ("downsizer", Downsizer)
            if widens == self.is_input:
                stages.insert(len(stages) - self.has_clock, (name, kind(source, sink), port))
            else:
                stages.append((name, kind(source, sink), switch))

        upstream, runs = self.i, 1 if self.is_input else switch_runs
        for name, stage, domains in stages if self.is_input else reversed(stages):
            m.submodules[name] = DomainRenamer(domains)(stage)
            drive(m, stage.i, valid=upstream.valid & runs, payload=upstream.payload)
            drive(m, upstream, ready=stage.i.ready & runs)
            upstream, runs = stage.o, 1
        runs = switch_runs if self.is_input else 1
        drive(m, self.o, valid=upstream.valid & runs, payload=upstream.payload)
        drive(m, upstream, ready=self.o.ready & runs)
        return m

    def _add_domains(self, m: Module, guard: FrameGuard) -> Value:
        """Gives whether the switch's side is out of reset.

        The switch's reset clears `port` and `switch`, and the port's own reset clears `attached`.
        """
        m.domains.port = port = ClockDomain(local=True)
        m.domains.switch = switch = ClockDomain(local=True)
        m.domains.attached = attached = ClockDomain(local=True)
        m.submodules.resets = resets = ResetCrossing()
        drive(m, port, clk=self.port_clock, rst=resets.port_reset)
        drive(m, switch, clk=ClockSignal(), rst=resets.switch_reset)
        drive(m, attached, clk=self.port_clock, rst=~self.port_resetn)
        # If both were reset, the port waits until the switch's reset has arrived.
        clocks_awake = Signal(RESET_CROSSING_CLOCKS)
        m.d.attached += clocks_awake.eq(Cat(1, clocks_awake))
        outer, inner = self.port_resetn & clocks_awake[-1], ~port.rst
        source_runs, sink_runs = (outer, inner) if self.is_input else (inner, outer)
        drive(m, guard, source_runs=source_runs, sink_runs=sink_runs)
        return resets.switch_runs
