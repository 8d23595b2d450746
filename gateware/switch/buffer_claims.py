"""The properties of an input's buffer, as components whose output `holds` must always be 1.

They are two halves of one proof, each of which assumes what the other shows: the queues keep their
beats if they are given only unused pages, and the free list hands out only those. A model checker
does not find the invariants of a linked list, so each property states them too, and is `inductive`.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In

from hopcell.gateware.pipeline import delayed, pulse_history, registered
from hopcell.gateware.properties import always
from hopcell.gateware.switch.buffer import FETCH_CLOCKS, Buffer, Geometry
from hopcell.gateware.switch.parts import decode, drive, masked, members, update
from hopcell.gateware.switch.storage import FreePages

# The proof's queues and pages must be powers of two.
SMALL_BUFFER = Geometry(width=1, queues=2, pages=4, page_beats=2, reserve=1)
CLEARING_CLOCKS = 3


def _implies(condition: Value, *facts: Value) -> Value:
    return ~condition | Cat(facts).all()


def _open_up(m: Module, name: str, block: Any) -> Any:
    """Add `block`, and give its submodules."""
    block._MustUse__used = True  # Or Amaranth warns, since it did not elaborate the block itself.
    m.submodules[name] = inside = block.elaborate(None)
    return inside.submodules


def _clear_at_first(m: Module) -> tuple[Value, Value]:
    """Gives `clearing`, and whether it was over a clock ago."""
    clocks = Signal(range(CLEARING_CLOCKS + 1))
    clearing = clocks != CLEARING_CLOCKS
    m.d.sync += clocks.eq(clocks + clearing)
    running = registered(m, ~clearing)
    return clearing, running


def _words(m: Module, ram: Any) -> Any:
    """A copy of what `ram` holds."""
    return _memory(m, ram.depth, ram.write.en, ram.write.addr, ram.write.data)


def _memory(m: Module, depth: int, enable: Value, address: Value, data: Value) -> Any:
    words = Signal(ArrayLayout(data.shape(), depth))
    for place, word in enumerate(words):
        with m.If(enable & (address == place)):
            m.d.sync += word.eq(data)
    return words


def _pages_in_use(m: Module, free: Any) -> tuple[Value, Value, Value]:
    """Gives a bit for each page, whether `spare` is unused, and whether `given` may return."""
    in_use = Signal(free.pages, init=(1 << free.used) - 1)
    spare, given = decode(free.spare, free.pages), decode(free.given, free.pages)
    m.d.sync += in_use.eq(in_use & ~masked(given, free.give) | masked(spare, free.take))
    return in_use, (spare & ~in_use).any(), (given & in_use).any() & (sum(in_use) > free.used)


class HandsOutUnusedPages(wiring.Component):
    """While it has `room`, a free list hands out no page that is in use."""

    inductive = True

    def __init__(self, pages: int = 7) -> None:
        self.pages = pages
        super().__init__(members("take give", "holds") | {"given": In(range(pages))})

    def elaborate(self, platform: object) -> Module:
        m, pages = Module(), self.pages
        free = FreePages(pages, used=2, reserve=2)
        ring = _open_up(m, "free", free).ring
        clearing, running = _clear_at_first(m)
        wiping = registered(m, clearing)
        in_use, is_unused, may_return = _pages_in_use(m, free)
        drive(m, free, clearing=clearing, wiping=wiping, take=self.take & running & free.room)
        drive(m, free, give=self.give & running & may_return, given=self.given)

        # Each page is in exactly one place, and the count of free ones is right.
        first, end = ring.read.addr, ring.write.addr
        has_lapped = Signal()
        with m.If(free.take | wiping):
            update(m, has_lapped, has_lapped | free.is_last(first), clearing)
        places = [(1, free.spare), (ring.write.en, ring.write.data)]
        for slot, word in enumerate(_words(m, ring)):
            is_filled = (first <= slot) ^ (slot >= end) ^ (first > end)
            places.append((is_filled, Mux(has_lapped | (slot < first), word, slot)))
        took = registered(m, free.take)
        returned = registered(m, ring.write.en)
        in_ring = sum(is_filled for is_filled, _ in places[2:])
        facts = [first < pages, end < pages, has_lapped | (end < first), sum(in_use) >= free.used]
        facts.append(free.free_pages - took + returned == in_ring + 1 - free.reserve)
        facts += [(page < pages) | (is_filled == 0) for is_filled, page in places]
        for number in range(pages):
            copies = sum(is_filled & (page == number) for is_filled, page in places)
            facts.append(in_use[number] + copies == 1)
        drive(m, self, holds=_implies(running, is_unused, *facts))
        return m


class AnyPage(FreePages):
    """Stands in for a free list, and leaves `spare` for the proof to drive."""

    def elaborate(self, platform: object) -> Module:
        return Module()


class KeepsOrder(wiring.Component):
    """A buffer loses, repeats and reorders no beat, and returns only pages that are in use.

    That holds if it is used as its docstring says. The buffer never looks at its data, so it is
    enough to follow one beat (Wolper, 1986). Any one beat carries a 1 and all others a 0, and the 1
    must come out in its turn.
    """

    inductive = True

    def __init__(self, geometry: Geometry = SMALL_BUFFER) -> None:
        self.geometry = g = geometry
        super().__init__(
            members("store marks load fetch", "holds")
            | dict.fromkeys(("store_queue", "load_queue"), In(range(g.queues)))
            | {"spare": In(range(g.pages))}
        )

    def elaborate(self, platform: object) -> Module:
        m, g = Module(), self.geometry
        self._free = free = AnyPage(g.pages, g.queues, g.reserve)
        self._buffer = buffer = Buffer(g, free)
        self._inside = _open_up(m, "buffer", buffer)
        clearing, running = _clear_at_first(m)
        drive(m, buffer, clearing=clearing, store=self.store & running)
        drive(m, buffer, store_queue=self.store_queue, load_queue=self.load_queue)
        drive(m, free, spare=self.spare)

        # The beats of each queue are numbered. These are the next numbers at each stage.
        numbers = ArrayLayout(range(g.pages * g.page_beats), g.queues)
        self._stored = Signal(numbers)
        self._placed = registered(m, self._stored)
        self._written = registered(m, self._placed)
        self._fetched = Signal(numbers)
        self._saved = registered(m, self._fetched)
        self._fetch(m, running)
        for q, (stored, fetched) in enumerate(zip(self._stored, self._fetched, strict=True)):
            m.d.sync += stored.eq(stored + (buffer.store & (self.store_queue == q)))
            m.d.sync += fetched.eq(fetched + (buffer.fetch & (self._queue == q)))

        in_use, is_unused, may_return = _pages_in_use(m, free)
        facts = [_implies(free.give, may_return), *self._list_facts(m, in_use), *self._follow(m)]
        drive(m, self, holds=_implies(running & always(m, ~free.take | is_unused), *facts))
        return m

    def _fetch(self, m: Module, running: Value) -> None:
        """Load and fetch in any way that the rules allow."""
        loading = registered(m, self._buffer.load)
        next_queue = registered(m, self.load_queue)
        self._queue = queue = registered(m, next_queue, "queue", enable=loading)
        self._has_queue = registered(m, loading, enable=loading)
        has_beat = self._has_queue & (self._written[queue] != self._fetched[queue])
        fetches = self.fetch & has_beat & ~(loading & (next_queue == queue))
        is_too_soon = loading | fetches & (self.load_queue == queue)
        drive(m, self._buffer, fetch=fetches, load=self.load & running & ~is_too_soon)

    def _list_facts(self, m: Module, in_use: Value) -> list[Value]:
        """Keep each queue's pages in a plain list, and say that the buffer's pointers agree."""
        g, inside, free, head = self.geometry, self._inside, self._free, self._buffer.head
        offsets, tails, heads = inside.tail_offsets, inside.tail_pages, inside.heads
        links, low = _words(m, inside.links), g.offset_bits
        self._lists = Signal(ArrayLayout(ArrayLayout(range(g.pages), g.pages), g.queues))
        just_fetched = registered(m, self._buffer.fetch)
        had_queue = registered(m, self._has_queue)
        last_queue = registered(m, self._queue)
        facts = [heads.write.en == had_queue, _implies(had_queue, heads.write.addr == last_queue)]
        listed = []
        for q, (offset, tail, start) in enumerate(
            zip(*(_words(m, ram) for ram in (offsets, tails, heads)), strict=True)
        ):
            stored, placed, written = self._stored[q], self._placed[q], self._written[q]
            fetched, saved = self._fetched[q], self._saved[q]
            is_written, is_saved = tails.write.addr == q, heads.write.addr == q
            writes, gives = inside.beats.write & is_written, free.give & is_saved
            pages, last = self._lists[q], (written[low:] - saved[low:])[: len(free.spare)]
            for at, page in enumerate(pages):
                moved = Mux(gives, pages[(at + 1) % g.pages], page)
                is_new = free.take & is_written & (last + 1 - gives == at)
                m.d.sync += page.eq(Mux(self._buffer.clearing, q, Mux(is_new, free.spare, moved)))
                facts.append(_implies(at < last, links[page] == pages[(at + 1) % g.pages]))
                listed.append((at <= last, page))
            facts += [
                stored == (placed + (offsets.write.en & (offsets.write.addr == q)))[: len(stored)],
                placed == (written + writes)[: len(stored)],
                fetched == (saved + (just_fetched & is_saved))[: len(stored)],
                (written - saved)[: len(stored)] >= (just_fetched & is_saved),
                (last != 0) | (written[:low] >= saved[:low]),
                offset == placed[:low],
                tail == pages[last],
                _implies(writes, self._buffer.written.offset == written[:low]),
                (free.take & is_written) == (writes & written[:low].all()),
                gives == (just_fetched & is_saved & saved[:low].all()),
                _implies(gives, free.given == pages[0]),
                start.as_value() == Cat(pages[0], saved[:low]),
                _implies(
                    heads.write.en & is_saved,
                    heads.write.data.as_value() == Cat(pages[gives], fetched[:low]),
                ),
                _implies(
                    self._has_queue & (self._queue == q),
                    Cat(head.page, head.position[:low]) == Cat(pages[0], fetched[:low]),
                ),
            ]
        for number in range(g.pages):
            copies = sum(is_listed & (page == number) for is_listed, page in listed)
            facts.append(in_use[number] == copies)
        return facts

    def _follow(self, m: Module) -> list[Value]:
        """Mark any one beat. It keeps its place and its word, and leaves in its turn."""
        buffer, beats, low = self._buffer, self._inside.beats, self.geometry.offset_bits
        was_marked = Signal()
        waits = Signal()
        is_written = Signal()
        marks = buffer.store & self.marks & ~was_marked
        queue = registered(m, self.store_queue, "marked_queue", enable=marks)
        number = registered(m, self._stored[self.store_queue], enable=marks)
        address = registered(m, beats.write_address, enable=beats.write_data)
        leaves = waits & buffer.fetch & (self._queue == queue) & (self._fetched[queue] == number)
        m.d.sync += [
            was_marked.eq(was_marked | marks),
            waits.eq(marks | waits & ~leaves),
            is_written.eq(beats.write_data | is_written & ~leaves),
        ]
        drive(m, buffer, store_data=marks)
        is_read = registered(m, leaves)
        is_due = delayed(m, is_read, FETCH_CLOCKS - 1)

        saved, bits = self._saved[queue], len(number)
        page = self._lists[queue][(number[low:] - saved[low:])[: bits - low]]
        fetched, written = self._fetched[queue], self._written[queue]
        port = (
            registered(m, each) for each in (beats.write, beats.write_address, beats.write_data)
        )
        word = _memory(m, beats.depth, *port)[address]
        return [
            _implies(waits, was_marked, is_written | pulse_history(m, marks, 2)[1:].any()),
            _implies(is_written & registered(m, is_written), word),
            _implies(is_due, buffer.lane),
            _implies(is_read, beats.read_address == address),
            _implies(beats.write_data, beats.write, number == written),
            _implies(
                is_written,
                waits,
                (number - fetched)[:bits] < (written - fetched)[:bits],
                address == Cat(number[:low], page),
            ),
        ]
