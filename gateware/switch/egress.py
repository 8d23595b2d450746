"""One output of the switch: its column of the crossbar, and a FIFO of a few pages."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout, StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import pick
from hopcell.gateware.pipeline import delayed
from hopcell.gateware.streams import axis
from hopcell.gateware.switch.buffer import FIRST_BEAT
from hopcell.gateware.switch.parts import (
    beat_fields,
    clocks_from,
    lane_layout,
    ram,
    select,
)
from hopcell.golden.spec.switch import OUTPUT_PAGES, PAGE_BEATS, SwitchParameters


def output_port(p: SwitchParameters) -> wiring.Signature:
    return axis(**beat_fields(p), id=p.id_bits)


class Egress(wiring.Component):
    """Takes a page from the input in `served` at each `tick`, and sends it as the sink allows.

    Bit k of `credits` says that there is room for more than k further pages.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                "tick": In(1),
                "served": In(p.inputs),
                "lanes": In(ArrayLayout(lane_layout(p), p.inputs)),
                "credits": Out(OUTPUT_PAGES, init=(1 << OUTPUT_PAGES) - 1),
                "m_axis": Out(output_port(p)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, port = Module(), self.m_axis
        entry = StructLayout({"payload": port.payload.shape(), "closes": 1})
        m.submodules.fifo = fifo = ram(entry, OUTPUT_PAGES * PAGE_BEATS)
        writer, reader = fifo.write_port(), fifo.read_port(domain="comb")
        newest, oldest = (Signal(len(writer.addr) + 1, name=name) for name in ("newest", "oldest"))
        lane, source, live = self._cross(m)
        m.d.comb += [writer.en.eq(live), writer.addr.eq(newest), reader.addr.eq(oldest)]
        m.d.comb += writer.data.eq(Cat(lane.beat, source, lane.closes))
        with m.If(live):
            m.d.sync += newest.eq(newest + 1)

        shown = Signal(entry, reset_less=True)
        advances, popped = ~port.valid | port.ready, Signal()
        m.d.comb += port.payload.eq(shown.payload)
        m.d.sync += popped.eq(advances & (newest != oldest))
        with m.If(advances):
            m.d.sync += [shown.eq(reader.data), port.valid.eq(newest != oldest)]
            with m.If(newest != oldest):
                m.d.sync += oldest.eq(oldest + 1)

        spent = delayed(m, self.served.any(), reset=True)
        earned = delayed(m, popped & shown.closes, reset=True)
        with m.If(spent != earned):
            m.d.sync += self.credits.eq(Mux(spent, self.credits[1:], Cat(1, self.credits)))
        return m

    def _cross(self, m: Module) -> tuple[Value, Value, Value]:
        """The served input's lane a clock later, its number, and whether a beat is live."""
        p = self.parameters
        numbers = [Const(source, p.id_bits) for source in range(p.inputs)]
        coming, source = (Signal(p.id_bits, reset_less=True, name=n) for n in ("coming", "source"))
        expected, connected = Signal(), Signal()
        with m.If(self.tick):
            m.d.sync += [coming.eq(pick(self.served, numbers)), expected.eq(self.served.any())]
        with m.If(clocks_from(m, self.tick, FIRST_BEAT - 1)[-1]):
            m.d.sync += [source.eq(coming), connected.eq(expected)]
        lane = lane_layout(p)(select(source, [lane.as_value() for lane in self.lanes]))
        return delayed(m, lane), delayed(m, source), delayed(m, connected & lane.live, reset=True)
