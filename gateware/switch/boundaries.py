"""Finds the end of a frame before it is read, so that a connection can stop right there."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In

from hopcell.gateware.logic import greater
from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.switch.buffer import Geometry
from hopcell.gateware.switch.parts import drive, members
from hopcell.golden.spec.switch import TAIL_BEATS


class BoundaryFinder(wiring.Component):
    """Marks the last end of a frame in each page, and watches the loaded queue's next mark.

    The beats' own `tlast` leaves the block RAM five clocks too late for that. The marks of the
    head page and of the one after it are read in turn. What they say is right from ten clocks
    after the queue was loaded and the beat was stored.

    Members:
        written, written_last: A beat that `Buffer` writes, and whether it ends a frame.
        fetch, head: As of `Buffer`.
        queue_long: The marks are right for a tail beyond the next beat, too.
        near_boundary: The first beat that is not being fetched yet has just a tail behind it, up
            to a mark.
        at_boundary: So it has, or it is marked itself.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            members("written_last fetch queue_long", "at_boundary near_boundary")
            | {"written": In(geometry.written), "head": In(geometry.head)}
        )

    def elaborate(self, platform: object) -> Module:
        m, g, head, written = Module(), self.geometry, self.head, self.written
        entry = StructLayout({"offset": g.offset_bits, "valid": 1})
        m.submodules.marks = marks = Ram(entry, g.pages, latency=0)
        # A page's first beat wipes the mark of its last use.
        new_mark = Cat(written.offset, self.written_last)
        drive(m, marks.write, en=written.notable, addr=written.page, data=new_mark)

        parity = head.position[-1]
        page_parity = registered(m, parity)
        link_parity = registered(m, page_parity)
        looks_ahead = Signal(reset_less=True)
        m.d.sync += looks_ahead.eq(~looks_ahead)
        lookup_page = registered(m, Mux(looks_ahead, head.next_page, head.page))
        m.d.comb += marks.read.addr.eq(lookup_page)
        found = registered(m, marks.read.data)
        found_parity = delayed(m, Mux(looks_ahead, ~link_parity, page_parity), 2)

        # The head page's mark comes first, unless it has been passed.
        is_ahead = greater(found.offset, head.position[:-1], or_equal=True)
        is_nearest = registered(m, ~looks_ahead & found.valid & (found_parity == parity) & is_ahead)
        had_nearest = registered(m, is_nearest)
        candidate = registered(m, Cat(found.offset, found_parity, found.valid))
        mark = registered(m, candidate, enable=Mux(looks_ahead, is_nearest, ~had_nearest))

        # These are a clock old, so one fetch may have passed since.
        distance = registered(m, (mark[:-1] - head.position)[: len(head.position)])
        has_mark = registered(m, mark[-1])
        fetched = registered(m, self.fetch)
        is_near = has_mark & ~distance[3:].any()

        def is_marked(beats: int) -> Value:
            """For the beat that many after the first which the last clock did not fetch."""
            one, two = fetched ^ self.fetch, fetched & self.fetch
            at = [distance[:3] == beats + passed for passed in range(3)]
            return is_near & Mux(two, at[2], Mux(one, at[1], at[0]))

        # Whether this clock has a fetch is known too late, so each case has its registers.
        near = [self.queue_long & is_marked(TAIL_BEATS + fetches) for fetches in range(2)]
        near_by_fetch = registered(m, Cat(near))
        at_by_fetch = registered(m, Cat(near[fetches] | is_marked(fetches) for fetches in range(2)))
        drive(m, self, near_boundary=near_by_fetch.bit_select(self.fetch, 1))
        drive(m, self, at_boundary=at_by_fetch.bit_select(self.fetch, 1))
        return m
