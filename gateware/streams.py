"""AXI-Stream ports as Amaranth streams, and the register slice that bounds them."""

from amaranth import Module, ShapeLike, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out


def axis(data: ShapeLike, **sidebands: ShapeLike) -> stream.Signature:
    """An AXI-Stream port.

    A member `s_axis = In(axis(8, last=1))` has `payload.data` and `payload.last` in Amaranth, and
    becomes `s_axis_tdata`, `s_axis_tlast`, `s_axis_tvalid` and `s_axis_tready` in Verilog.
    """
    return stream.Signature(StructLayout({"data": data, **sidebands}))


class RegisterSlice(wiring.Component):
    """Passes stream `i` to stream `o` with `valid`, `ready` and the payload all from registers.

    Latency is one clock, at one beat per clock.
    """

    def __init__(self, payload: ShapeLike) -> None:
        signature = stream.Signature(payload)
        super().__init__({"i": In(signature), "o": Out(signature)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held = Signal.like(self.i.payload, reset_less=True, name="held")
        shown = Signal.like(self.i.payload, reset_less=True, name="shown")
        room = Signal(init=1)
        m.d.comb += [self.i.ready.eq(room), self.o.payload.eq(shown)]

        with m.If(room):
            m.d.sync += held.eq(self.i.payload)
        with m.If(self.o.ready | ~self.o.valid):
            m.d.sync += [room.eq(1), self.o.valid.eq(self.i.valid | ~room)]
            with m.If(room):
                m.d.sync += shown.eq(self.i.payload)
            with m.Else():
                m.d.sync += shown.eq(held)
        with m.Elif(self.i.valid):
            m.d.sync += room.eq(0)
        return m
