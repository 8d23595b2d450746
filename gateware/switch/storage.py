"""An input's memory of beats, and its list of free pages."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import greater
from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.switch.parts import drive, incremented, members, step, update
from hopcell.golden.spec.switch import BLOCK_RAM_DEPTH


class BeatMemory(wiring.Component):
    """A simple dual-port memory. A write takes two clocks, and a read three.

    A depth that is no power of two is split into two banks, so that it wastes no block RAM.
    """

    def __init__(self, width: int, depth: int) -> None:
        self.depth = depth
        super().__init__(
            {
                "write": In(1),
                "write_address": In(range(depth)),
                "write_data": In(width),
                "read_address": In(range(depth)),
                "read_data": Out(width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        half = 1 << len(self.read_address) - 1
        is_split = half >= BLOCK_RAM_DEPTH and self.depth - half <= half // 2
        depths = [half, self.depth - half] if is_split else [self.depth]
        bank_address = registered(m, self.write_address)
        bank_data = registered(m, self.write_data)
        words = []
        for number, depth in enumerate(depths):
            m.submodules[f"bank{number}"] = bank = Ram(len(bank_data), depth, latency=2)
            is_chosen = self.write_address[-1] == number if is_split else 1
            enable = registered(m, self.write & is_chosen, f"write_bank{number}")
            drive(m, bank.write, en=enable, addr=bank_address, data=bank_data)
            drive(m, bank.read, addr=self.read_address)
            words.append(bank.read.data)
        word = words[0]
        if is_split:
            read_bank = delayed(m, self.read_address[-1], 2)
            word = Mux(read_bank, words[1], word)
        m.d.comb += self.read_data.eq(registered(m, word, "lane"))
        return m


class FreePages(wiring.Component):
    """A FIFO of free pages, which starts with all but the first `used`.

    It is not filled after a reset. In its first lap, each word is taken to hold its own address.

    Members:
        spare, take: The next page to hand out, and a pulse that takes it.
        wiping: `clearing`, a clock later.
        give, given: Returns a page.
        room: More than `reserve` pages are free, `spare` among them. It is two clocks late.
        free_pages: How many more.
        congested: A third of the pages that can be used are in use.
    """

    def __init__(self, pages: int, used: int, reserve: int) -> None:
        self.pages, self.used, self.reserve = pages, used, reserve
        super().__init__(
            members("clearing wiping take give", "room congested")
            | {"spare": Out(range(pages)), "given": In(range(pages))}
            | {"free_pages": Out(range(-pages, pages))}
        )

    def elaborate(self, platform: object) -> Module:
        m, pages, clearing = Module(), self.pages, self.clearing
        m.submodules.ring = ring = Ram(range(pages), pages, latency=0)
        write_pointer = Signal(range(pages), reset_less=True)
        read_pointer = Signal(range(pages), init=self.used, reset_less=True)
        returning = registered(m, self.give)
        returned_page = registered(m, self.given)
        drive(m, ring.write, en=returning, addr=write_pointer, data=returned_page)
        drive(m, ring.read, addr=read_pointer)
        update(m, write_pointer, self._after(write_pointer), clearing, enable=returning)

        advances = self.take | self.wiping
        has_lapped = Signal(reset_less=True)
        spare_page = registered(m, Mux(has_lapped, ring.read.data, read_pointer), enable=advances)
        with m.If(advances):
            update(m, read_pointer, self._after(read_pointer), clearing)
            update(m, has_lapped, has_lapped | self.is_last(read_pointer), clearing)

        # Pages in use less the limit, so that its sign says whether there is room.
        change = registered(m, step(self.take, returning))
        usable = pages - self.used - self.reserve
        excess = Signal(range(-usable, self.reserve + 1), reset_less=True)
        m.d.sync += excess.eq(Mux(self.wiping, -usable, excess + change))
        congested_excess = Const(-max(2 * usable // 3, 1), len(excess))[:-1]
        is_congested = registered(m, ~excess[-1] | ~greater(congested_excess, excess[:-1]))
        drive(m, self, spare=spare_page, congested=is_congested)
        drive(m, self, room=excess[-1], free_pages=-excess)
        return m

    def is_last(self, pointer: Value) -> Value:
        """No smaller number has all the ones of the last."""
        return Cat(bit for at, bit in enumerate(pointer) if self.pages - 1 >> at & 1).all()

    def _after(self, pointer: Value) -> Value:
        # Only the ones of `pages` need to be cleared at the end of a lap.
        is_last = self.is_last(pointer)
        bits = enumerate(incremented(pointer))
        return Cat(bit & ~is_last if self.pages >> at & 1 else bit for at, bit in bits)
