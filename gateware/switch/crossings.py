"""What a port with a clock and a reset of its own needs."""

from collections.abc import Mapping

from amaranth import Cat, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import wiring

from hopcell.gateware.memory import Ram
from hopcell.gateware.switch.layouts import ends
from hopcell.gateware.switch.parts import drive, members
from hopcell.gateware.synchronizer import synchronized

CROSSING_BEATS = 16
# A reset of the switch reaches a port in fewer of its clocks than this.
RESET_CROSSING_CLOCKS = 4


class ClockCrossing(wiring.Component):
    """An asynchronous FIFO with Gray-coded pointers, from domain `write` to domain `read`."""

    def __init__(self, fields: Mapping[str, int]) -> None:
        super().__init__(ends(fields, fields))

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        beats = Ram(i.payload.shape(), CROSSING_BEATS, latency=0, write_domain="write")
        m.submodules.beats = beats

        def pointer(domain: str, other: str, moves: Value) -> tuple[Signal, Signal, Signal]:
            """A count, its Gray code, and that code as the other side sees it."""
            count, gray = (
                Signal(CROSSING_BEATS.bit_length(), name=f"{domain}_{name}")
                for name in ("count", "gray")
            )
            with m.If(moves):
                following = (count + 1)[:-1]
                m.d[domain] += [count.eq(following), gray.eq(following ^ following >> 1)]
            seen = synchronized(m, gray, other, f"{domain}_gray", reset=True)
            return count, gray, seen

        writes = i.valid & i.ready
        advances = ~o.valid | o.ready
        has_beat = Signal()
        write_count, write_gray, write_seen = pointer("write", "read", writes)
        read_count, read_gray, read_seen = pointer("read", "write", advances & has_beat)
        drive(m, i, ready=write_gray != Cat(read_seen[:-2], ~read_seen[-2:]))
        drive(m, beats.write, en=writes, addr=write_count, data=i.payload)
        drive(m, beats.read, addr=read_count)
        m.d.comb += has_beat.eq(read_gray != write_seen)
        output_beat = Signal.like(o.payload, reset_less=True)
        with m.If(advances):
            m.d.read += [o.valid.eq(has_beat), output_beat.eq(beats.read.data)]
        drive(m, o, payload=output_beat)
        return m


class ResetCrossing(wiring.Component):
    """Passes a reset of any length to the domain `port` and back, by a four-phase handshake.

    Members:
        port_reset, switch_reset: For the two sides of a FIFO. They overlap.
        switch_runs: The switch's side may use the FIFO.
    """

    def __init__(self) -> None:
        super().__init__(members("", "port_reset switch_reset switch_runs"))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        reset_due = Signal(init=1)
        request = Signal(init=1, reset_less=True)
        port_reset = synchronized(m, request, "port", "request", init=1)
        answer = synchronized(m, port_reset, "sync", "answer")
        m.d.sync += [
            reset_due.eq(reset_due & ~request),
            request.eq(Mux(answer, request & ResetSignal(), request | reset_due | ResetSignal())),
            self.switch_runs.eq(~reset_due & ~request & ~answer),
        ]
        drive(m, self, port_reset=port_reset, switch_reset=answer)
        return m


class FrameGuard(wiring.Component):
    """Keeps frames apart when only one side of a stream is reset, in mid-frame.

    If the source is, the frame is ended by a beat that keeps no byte and has bit 0 of `tuser` set.
    If the sink is, the rest of the frame is discarded. No beat passes while either is in reset.
    """

    def __init__(self, fields: Mapping[str, int]) -> None:
        self.fields = fields
        super().__init__(ends(fields, fields) | members("source_runs sink_runs"))

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        source_mid_frame = Signal(reset_less=True)
        sink_mid_frame = Signal(reset_less=True)
        if "last" in self.fields:
            for mid_frame, side, runs in (
                (source_mid_frame, i, self.source_runs),
                (sink_mid_frame, o, self.sink_runs),
            ):
                moves = side.valid & side.ready
                m.d.sync += mid_frame.eq(runs & Mux(moves, ~side.payload.last, mid_frame))
        closes, discards = sink_mid_frame & ~source_mid_frame, source_mid_frame & ~sink_mid_frame
        drive(m, o, valid=self.sink_runs & (closes | self.source_runs & i.valid & ~discards))
        drive(m, i, ready=self.source_runs & (discards | self.sink_runs & o.ready & ~closes))
        for name, width in self.fields.items():
            closing: Value | int = int(name in ("last", "user"))
            if name in ("id", "dest"):
                closing = Signal(width, name=f"frame_{name}", reset_less=True)
                with m.If(~sink_mid_frame):
                    m.d.sync += closing.eq(i.payload[name])
            m.d.comb += o.payload[name].eq(Mux(closes, closing, i.payload[name]))
        return m
