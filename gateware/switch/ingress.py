"""One input of the switch, and the state of its queues that the scheduler sees."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import delayed
from hopcell.gateware.switch.buffer import Buffer
from hopcell.gateware.switch.packer import Packer, input_port
from hopcell.gateware.switch.parts import Loader, lane_layout, step
from hopcell.golden.spec.switch import SHORT_PAGES, SwitchParameters


class Ingress(wiring.Component):
    """Queues frames by `tdest`, and sends a page on `lane` for each bit of `serving`.

    Members:
        serving: The queue that loses a page, in the clock before `tick` and `served`.
        waiting, lengths: Each queue's closed pages: whether it has any, and how many. The
            count follows `served`, so it falls a clock later.
        final: Whether each queue's first page ends a burst.
        active: The input holds something to send, or soon will.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                "s_axis": In(input_port(p)),
                "serving": In(p.outputs),
                "tick": In(1),
                "served": In(p.outputs),
                "waiting": Out(p.outputs),
                "lengths": Out(ArrayLayout(p.scheduling.length_bits, p.outputs)),
                "final": Out(p.outputs),
                "active": Out(1),
                "lane": Out(lane_layout(p)),
                "ended": Out(1),
                "discarded": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        m.submodules.packer = packer = Packer(p)
        m.submodules.buffer = buffer = Buffer(p, packer)
        wiring.connect(m, wiring.flipped(self.s_axis), packer.s_axis)
        m.d.comb += [
            packer.tick.eq(self.tick),
            packer.room.eq(delayed(m, buffer.room & ~self._capped(m))),
            packer.short.eq(delayed(m, Cat(~_at_least(n, SHORT_PAGES) for n in self.lengths))),
            buffer.tick.eq(self.tick),
            buffer.served.eq(self.served),
            buffer.waiting.eq(self.waiting),
            self.lane.eq(buffer.lane),
            self.ended.eq(packer.ended),
            self.discarded.eq(packer.discarded),
        ]
        m.d.sync += self.active.eq(packer.active | self.waiting.any())

        load = Loader(m)
        for q, length in enumerate(self.lengths):
            waiting, final = (Signal(reset_less=True, name=name) for name in ("waiting", "final"))
            m.d.comb += [self.waiting[q].eq(waiting), self.final[q].eq(final)]
            m.d.sync += length.eq(length + step(packer.closed[q], self.served[q]))
            remains = Mux(self.serving[q], _at_least(length, 2), waiting)
            load(waiting, packer.closed[q] | remains)
            with m.If(~waiting):
                m.d.sync += final.eq(packer.final)
            with m.Elif(buffer.renewed[q]):
                m.d.sync += final.eq(buffer.next_final)
        return m

    def _capped(self, m: Module) -> Signal:
        p, capped = self.parameters, Signal()
        if p.queue_bytes is not None:
            cap = p.pages_for(p.queue_bytes)
            m.d.sync += capped.eq(delayed(m, Cat(n >= cap for n in self.lengths)).any())
        return capped


def _at_least(value: Value, power_of_two: int) -> Value:
    return value[power_of_two.bit_length() - 1 :].any()
