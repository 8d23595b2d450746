"""An input's buffer: one linked list of pages for each output."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import ReadPort, WritePort
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import pick
from hopcell.gateware.pipeline import delayed
from hopcell.gateware.switch.packer import Packer
from hopcell.gateware.switch.parts import (
    OFFSET_BITS,
    Loader,
    clocks_from,
    incremented,
    lane_layout,
    link_layout,
    ram,
)
from hopcell.gateware.switch.storage import BeatMemory, FreePages
from hopcell.golden.spec.switch import PAGE_BEATS, SwitchParameters

# Clocks after `tick` in which these are at hand: the page to send, its link, and the link of the
# page after. A link is next to its block RAM one clock sooner.
PAGE, LINK, NEXT_LINK = 1, 4, 6
# The clock in which `lane` shows the first beat.
FIRST_BEAT = PAGE + BeatMemory.LATENCY


class Buffer(wiring.Component):
    """Stores what `packer` passes on, and sends one page in each slot.

    Each list ends in an open page that only the writing side touches, so the two sides never race.

    Members:
        tick, served: The queue to send a page of, if any.
        waiting: The queues that hold a closed page, not counting the one served.
        renewed, next_final: Whether the page after the one served ends a burst. It comes in time
            for the next slot, and only if that page was closed by then.
    """

    def __init__(self, parameters: SwitchParameters, packer: Packer) -> None:
        self.parameters, self.packer = parameters, packer
        super().__init__(
            {
                "tick": In(1),
                "served": In(parameters.outputs),
                "waiting": In(parameters.outputs),
                "renewed": Out(parameters.outputs),
                "next_final": Out(1),
                "room": Out(1),
                "lane": Out(lane_layout(parameters)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        self._load = Loader(m)
        m.submodules.beats = beats = BeatMemory(len(self.packer.beat), p.pages * PAGE_BEATS)
        m.submodules.links = links = ram(link_layout(p), p.pages)
        m.submodules.free = free = FreePages(p)
        m.d.comb += self.room.eq(free.room)
        self._write(m, beats, links.write_port(), free)
        self._read(m, beats, links.read_port(), free)
        return m

    def _list_ends(self, name: str) -> list[Signal]:
        p = self.parameters
        return [
            Signal(range(p.pages), init=q, reset_less=True, name=f"{name}{q}")
            for q in range(p.outputs)
        ]

    def _write(self, m: Module, beats: BeatMemory, links: WritePort, free: FreePages) -> None:
        packer, tails = self.packer, self._list_ends("tail")
        closing = delayed(m, packer.closed.any(), reset=True)
        for tail, closed in zip(tails, delayed(m, packer.closed), strict=True):
            self._load(tail, free.spare, closed)
        page = delayed(m, pick(delayed(m, packer.queue), tails))
        top = (packer.offset - ~packer.stores)[:OFFSET_BITS]
        m.d.comb += [
            free.take.eq(closing),
            beats.write.eq(delayed(m, packer.stores, 2)),
            beats.write_address.eq(Cat(delayed(m, packer.offset, 2), page)),
            beats.write_data.eq(delayed(m, packer.beat, 2)),
            links.en.eq(delayed(m, closing)),
            links.addr.eq(page),
            links.data.next.eq(delayed(m, free.spare)),
            links.data.top.eq(delayed(m, top, 2)),
            links.data.final.eq(delayed(m, packer.final, 2)),
        ]

    def _read(self, m: Module, beats: BeatMemory, links: ReadPort, free: FreePages) -> None:
        heads = self._list_ends("head")
        clock = clocks_from(m, self.served.any(), NEXT_LINK)
        queue, more = (Signal.like(self.served, reset_less=True, name=n) for n in ("queue", "more"))
        page, offset = Signal.like(heads[0], reset_less=True), Signal(OFFSET_BITS, reset_less=True)
        fetched = delayed(m, links.data)
        link = delayed(m, fetched)
        with m.If(self.tick):
            m.d.sync += [queue.eq(self.served), more.eq(self.served & self.waiting)]
            m.d.sync += page.eq(pick(self.served, heads))
        self._load(offset, incremented(offset), clear=self.tick)
        for head, chosen in zip(heads, queue, strict=True):
            self._load(head, link.next, clock[LINK] & chosen)
        m.d.comb += [
            beats.read_address.eq(Cat(offset, page)),
            links.addr.eq(Mux(clock[LINK - 1], fetched.next, page)),
            self.renewed.eq(Mux(clock[NEXT_LINK], more, 0)),
            self.next_final.eq(link.final),
            # The page is read before any write can catch up with it.
            free.give.eq(clock[PAGE]),
            free.given.eq(page),
        ]

        live, left = Signal(), Signal(OFFSET_BITS, reset_less=True)
        m.d.sync += live.eq(clock[LINK] | live & left.any())
        m.d.sync += left.eq(Mux(clock[LINK], link.top, left - 1))
        m.d.comb += [
            self.lane.beat.eq(beats.read_data),
            self.lane.live.eq(delayed(m, live, FIRST_BEAT - LINK - 1)),
            self.lane.closes.eq(delayed(m, ~left.any(), FIRST_BEAT - LINK - 1)),
        ]
