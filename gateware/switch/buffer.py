"""An input's buffer: one linked list of pages for each queue, filled and emptied beat by beat."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.switch.parts import drive, incremented, masked, members, update
from hopcell.gateware.switch.storage import BeatMemory, FreePages

# Clocks from `fetch` to the beat on `lane`.
FETCH_CLOCKS = 4


@dataclass(frozen=True)
class Geometry:
    """The sizes of a buffer. `reserve` pages are free when `room` falls."""

    width: int
    queues: int
    pages: int
    page_beats: int
    reserve: int
    longest_quantum: int = 1
    can_rewind: bool = False

    @property
    def offset_bits(self) -> int:
        return (self.page_beats - 1).bit_length()

    @property
    def written(self) -> StructLayout:
        """Where a beat goes, two clocks after `store`. One that ends a frame or starts a page is
        `notable`."""
        return StructLayout({"notable": 1, "page": range(self.pages), "offset": self.offset_bits})

    @property
    def head(self) -> StructLayout:
        """Where the loaded queue is read.

        `position` is the offset of the next beat to fetch, with one more bit that changes with
        each page. `page` follows it by a clock, and `next_page` by two.
        """
        page = range(self.pages)
        return StructLayout({"position": self.offset_bits + 1, "page": page, "next_page": page})


class Buffer(wiring.Component):
    """Holds the queues of one input. Frames lie end to end in a queue's pages, with no gaps.

    It counts nothing: its user fetches only beats that were stored at least three clocks before.
    A placer puts it far from that user, so each input goes almost straight into a register.

    Members:
        clearing: Empties the queues. It must last for at least as many clocks as
            `load_queue` has values.
        store, store_queue, store_data, store_last: Appends a beat to any queue, in any clock.
        load, load_queue: Chooses the queue that is read from two clocks later on. Its last
            `fetch` before was at least a clock ago.
        fetch: Removes a beat, which is on `lane` four clocks later.
        quantum, charge: `charge` pulses, two clocks after a `fetch`, each time that the loaded
            queue has sent another `quantum` + 1 pages.
        remember, restart: With `load`, notes where the queue starts, or reads from there again.
        keep_pages: The page of the last clock's `fetch` stays in use.
        room, free_pages, congested: As of `FreePages`.
    """

    def __init__(self, geometry: Geometry, free: FreePages | None = None) -> None:
        self.geometry = g = geometry
        self._free = free  # A proof brings its own.
        super().__init__(
            members("clearing store store_last load fetch", "room congested charge")
            | (members("remember restart keep_pages") if g.can_rewind else {})
            | {
                "store_queue": In(range(g.queues)),
                "store_data": In(g.width),
                "load_queue": In(range(g.queues)),
                "quantum": In(range(g.longest_quantum)),
                "free_pages": Out(range(-g.pages, g.pages)),
                "written": Out(g.written),
                "head": Out(g.head),
                "lane": Out(g.width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, g = Module(), self.geometry
        m.submodules.beats = beats = BeatMemory(g.width, g.pages * g.page_beats)
        m.submodules.links = links = Ram(range(g.pages), g.pages, latency=0)
        m.submodules.free = free = self._free or FreePages(g.pages, g.queues, g.reserve)
        drive(m, self, room=free.room, free_pages=free.free_pages, congested=free.congested)
        drive(m, self, lane=beats.read_data)
        # While clearing, each queue in turn gets the page of its own number.
        self._queue = Signal(range(g.queues), name="queue", reset_less=True)
        self._wiping = registered(m, self.clearing, "wiping")
        drive(m, free, clearing=self.clearing, wiping=self._wiping)
        self._write(m, beats, links, free)
        self._read(m, beats, links, free)
        return m

    def _per_queue(self, m: Module, name: str, shape: object, read: Value, write: Value) -> Ram:
        """A word for each queue, with the addresses `read` and `write`."""
        m.submodules[name] = words = Ram(shape, 1 << len(read), latency=0)
        m.d.comb += [words.read.addr.eq(read), words.write.addr.eq(write)]
        return words

    def _write(self, m: Module, beats: BeatMemory, links: Ram, free: FreePages) -> None:
        """A queue always has an open page: the beat that fills one links the next."""
        g, wiping = self.geometry, self._wiping
        storing = registered(m, self.store)
        ending = registered(m, self.store_last)
        tail_queue = registered(m, Mux(self.clearing, self._queue, self.store_queue))
        offsets = self._per_queue(m, "tail_offsets", g.offset_bits, tail_queue, tail_queue)
        offset = offsets.read.data
        drive(m, offsets.write, en=storing | wiping, data=masked(incremented(offset), ~wiping))

        writing = registered(m, storing)
        write_queue = registered(m, tail_queue)
        write_offset = registered(m, offset)
        fills_page = registered(m, storing & offset.all())
        notable = registered(m, storing & (ending | ~offset.any()))
        pages = self._per_queue(m, "tail_pages", range(g.pages), write_queue, write_queue)
        write_page = pages.read.data
        drive(m, pages.write, en=fills_page | wiping, data=Mux(wiping, write_queue, free.spare))
        drive(m, links.write, en=fills_page, addr=write_page, data=free.spare)
        drive(m, free, take=fills_page)
        drive(m, self.written, notable=notable, page=write_page, offset=write_offset)
        write_data = delayed(m, self.store_data, 2)
        address = Cat(write_offset, write_page)
        drive(m, beats, write=writing, write_address=address, write_data=write_data)

    def _read(self, m: Module, beats: BeatMemory, links: Ram, free: FreePages) -> None:
        """The loaded queue's head is in registers. A copy follows a clock behind, and is written
        back in every clock, so the last fetch of one queue can overlap the load of the next."""
        g, queue = self.geometry, self._queue
        loading = registered(m, self.load)
        next_queue = registered(m, self.load_queue)
        with m.If(self.clearing):
            m.d.sync += queue.eq(incremented(queue))
        with m.Elif(loading):
            m.d.sync += queue.eq(next_queue)
        last_queue = registered(m, queue)
        saved = StructLayout({"page": range(g.pages), "offset": g.offset_bits})
        heads = self._per_queue(m, "heads", saved, next_queue, last_queue)
        start = heads.read.data
        if g.can_rewind:
            remembering = registered(m, self.remember)
            remembered = registered(m, start, enable=remembering)
            restarting = registered(m, self.restart)
            start = saved(Mux(restarting, remembered, start))

        position = Signal(g.offset_bits + 1, reset_less=True)
        page = Signal(range(g.pages), reset_less=True)
        offset = position[:-1]
        drive(m, links.read, addr=page)
        next_page = registered(m, links.read.data)
        fetched = registered(m, self.fetch & ~self.clearing)
        was_at_end = registered(m, offset.all())
        still_at_end = registered(m, offset.all() & ~loading)
        current_page = Mux(fetched & still_at_end, next_page, page)
        m.d.sync += page.eq(Mux(loading, start.page, current_page))
        with m.If(loading | self.fetch):
            m.d.sync += position.eq(
                masked(Cat(start.offset, 0), loading) | masked(incremented(position), ~loading)
            )
        read_address = registered(m, Cat(offset, current_page))
        drive(m, beats, read_address=read_address)
        drive(m, self.head, position=position, page=page, next_page=next_page)

        last_page = registered(m, Mux(self.clearing, queue, current_page))
        last_offset = registered(m, masked(offset, ~self.clearing))
        left_page = fetched & was_at_end
        has_queue = Signal(reset_less=True)
        update(m, has_queue, has_queue | loading, self.clearing)
        saving = registered(m, has_queue | self.clearing)
        head = Cat(Mux(left_page, next_page, last_page), incremented(last_offset, fetched))
        drive(m, heads.write, en=saving, data=head)
        freeing = left_page & ~self.keep_pages if g.can_rewind else left_page
        drive(m, free, give=freeing, given=last_page)
        self._charge(m, left_page, last_queue)

    def _charge(self, m: Module, left_page: Value, queue: Value) -> None:
        """Count the pages that each queue sends, unless a quantum is just one."""
        quantum_ends: Value | int = 1
        if len(self.quantum):
            counts = self._per_queue(m, "pages_sent", len(self.quantum), queue, queue)
            quantum_ends = counts.read.data == self.quantum
            count = masked(incremented(counts.read.data), ~quantum_ends & ~self._wiping)
            drive(m, counts.write, en=left_page | self._wiping, data=count)
        charging = registered(m, left_page & quantum_ends)
        drive(m, self, charge=charging)
