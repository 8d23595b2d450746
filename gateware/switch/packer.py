"""The front of an input, which decides where the pages of each queue end."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import pick
from hopcell.gateware.pipeline import delayed
from hopcell.gateware.streams import axis
from hopcell.gateware.switch.parts import (
    OFFSET_BITS,
    Loader,
    beat_fields,
    incremented,
)
from hopcell.golden.spec.switch import BURST_BEATS, SwitchParameters

BURST_BITS = (BURST_BEATS - 1).bit_length()


def input_port(p: SwitchParameters) -> wiring.Signature:
    return axis(**beat_fields(p), dest=p.dest_bits)


class Packer(wiring.Component):
    """Gives each beat an offset in its queue's open page, three clocks after it came. Never stalls.

    A frame's end closes the page if the queue is short or the burst is long. Otherwise the page is
    parked for the next frame to fill, and closed in a spare clock once the queue runs short.

    Members:
        room: Whether new frames may come in. A frame for a short queue may always go on, or one
            that is longer than the buffer would never end.
        tick: Once a slot, when the packer may pause the source to close a parked page.
        queue, offset: The open page of this clock, and how many beats it held before.
        stores: `beat` goes in that page.
        closed, final: The queue whose page is complete, and whether a burst ends with it.
        active: A beat is on its way through.
        ended, discarded: A frame has come in, and its `tdest` was out of range.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                "s_axis": In(input_port(p)),
                "room": In(1),
                "short": In(p.outputs),
                "tick": In(1),
                "queue": Out(p.outputs),
                "offset": Out(OFFSET_BITS),
                "stores": Out(1),
                "beat": Out(sum(beat_fields(p).values())),
                "closed": Out(p.outputs),
                "final": Out(1),
                "active": Out(1),
                "ended": Out(1),
                "discarded": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        self._load = Loader(m)
        parked = [Signal(reset_less=True, name=f"parked{q}") for q in range(p.outputs)]
        scan, flush_due = self._scan(m, Cat(parked))
        taken, dest = self._admit(m, flush_due)
        offered = self.s_axis.payload
        m.d.comb += self.beat.eq(delayed(m, Cat(offered[name] for name in beat_fields(p)), 3))

        last = delayed(m, offered.last)
        known = dest.any()
        queue, boundary = delayed(m, Mux(taken, dest, scan)), delayed(m, ~taken | last)
        stores = delayed(m, taken & known, reset=True)
        m.d.sync += [self.ended.eq(taken & last), self.discarded.eq(taken & last & ~known)]
        m.d.comb += self.active.eq(taken | stores | self.stores)

        offsets = [
            self._fill(m, q, queue[q], stores, boundary, parked[q]) for q in range(p.outputs)
        ]
        m.d.sync += self.stores.eq(stores)
        m.d.comb += [
            self.queue.eq(delayed(m, queue)),
            self.offset.eq(delayed(m, pick(queue, offsets))),
            self.final.eq(delayed(m, boundary)),
        ]
        return m

    def _admit(self, m: Module, flush_due: Value) -> tuple[Value, Value]:
        """Drive `ready`. Gives whether a beat came a clock ago, and its frame's queue, one-hot."""
        port, outputs = self.s_axis, self.parameters.outputs
        moves = port.valid & port.ready
        mid_frame, dest = Signal(), Signal.like(port.payload.dest, reset_less=True, name="dest")
        queue = Cat(dest == output for output in range(outputs))
        stays_mid_frame = Mux(moves, ~port.payload.last, mid_frame)
        starving = delayed(m, mid_frame & (queue & self.short).any())
        pause = delayed(m, flush_due & self.tick)
        m.d.sync += mid_frame.eq(stays_mid_frame)
        m.d.sync += port.ready.eq(~pause & (self.room | stays_mid_frame & starving))
        with m.If(~mid_frame):
            m.d.sync += dest.eq(port.payload.dest)
        return delayed(m, moves, reset=True), queue

    def _scan(self, m: Module, parked: Value) -> tuple[Value, Value]:
        """Go round the queues, and wait at one whose parked page is due to close."""
        scan = Signal(len(parked), init=1, reset_less=True)
        due = (scan & parked & self.short).any()
        self._load(scan, scan.rotate_left(1), ~due)
        return scan, due

    def _fill(
        self, m: Module, queue: int, chosen: Value, stores: Value, boundary: Value, parked: Signal
    ) -> Value:
        """Track one queue's burst, and give the offset of its next beat."""
        # Starts so that it carries out after `BURST_BEATS`.
        beats = Signal(BURST_BITS, init=(1 << BURST_BITS) - BURST_BEATS, reset_less=True)
        is_long = Signal(reset_less=True)
        fills = stores & beats[:OFFSET_BITS].all()
        ends = boundary & (stores | parked) & (fills | is_long | self.short[queue])
        m.d.comb += self.closed[queue].eq(delayed(m, chosen & (fills | ends)))
        changes = (beats, incremented(beats)), (is_long, is_long | beats.all()), (parked, boundary)
        for register, value in changes:
            self._load(register, value, chosen & stores, chosen & ends)
        return beats[:OFFSET_BITS]
