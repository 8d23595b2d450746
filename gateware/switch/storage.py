"""An input's memory of beats, and its list of free pages."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import delayed
from hopcell.gateware.switch.parts import ram, select, step
from hopcell.golden.spec.switch import PREFETCHED_PAGES, SwitchParameters

# Synthesis would join deeper block RAMs with a multiplexer in the slow clock of their read.
BANK_BITS = 11
MAX_BANK_SELECT_BITS = 2


class BeatMemory(wiring.Component):
    """A simple dual-port memory with registers on all sides. A read takes `LATENCY` clocks."""

    LATENCY = 5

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
        low = max(BANK_BITS, len(self.read_address) - MAX_BANK_SELECT_BITS)
        write_address = delayed(m, self.write_address[:low])
        write_data = delayed(m, self.write_data)
        read_address = delayed(m, self.read_address)
        words = []
        for bank, first in enumerate(range(0, self.depth, 1 << low)):
            memory = ram(len(write_data), min(1 << low, self.depth - first))
            m.submodules[f"bank{bank}"] = memory
            writer, reader = memory.write_port(), memory.read_port()
            m.d.comb += [
                writer.en.eq(delayed(m, self.write & (self.write_address[low:] == bank))),
                writer.addr.eq(write_address),
                writer.data.eq(write_data),
                reader.addr.eq(read_address[:low]),
            ]
            # Two registers, so that nothing draws the first away from its block RAM.
            words.append(delayed(m, reader.data, 2))
        bank = delayed(m, read_address[low:], 3)
        m.d.comb += self.read_data.eq(delayed(m, select(bank, words)))
        return m


class FreePages(wiring.Component):
    """Hands out a page in any clock: first those never used, then those that came back, in order.

    The queues start with the lowest pages. `room` falls while `parameters.spare_pages` are left.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                "take": In(1),
                "spare": Out(range(p.pages), init=p.outputs),
                "give": In(1),
                "given": In(range(p.pages)),
                "room": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        give, unused = delayed(m, self.give, reset=True), Signal(init=1)
        used = self._used(m, give)
        with m.If(self.take):
            m.d.sync += self.spare.eq(Mux(unused, self.spare + 1, used))
            m.d.sync += unused.eq(unused & (self.spare != p.pages - 2))

        # Pages in use, less the limit, so that its sign is the answer.
        excess = Signal(range(-p.pages, p.pages), init=p.spare_pages - p.pages)
        m.d.sync += excess.eq(excess + step(self.take, give))
        m.d.comb += self.room.eq(excess[-1])
        return m

    def _used(self, m: Module, give: Value) -> Value:
        """The oldest page that came back, read ahead from a ring into a small window on it."""
        p, bits = self.parameters, len(self.spare)
        m.submodules.ring = ring = ram(bits, 1 << bits)
        m.submodules.window = window = ram(bits, 2 * PREFETCHED_PAGES)
        # The ring's first entry reaches `spare` just as the unused pages run out.
        ahead = Signal(bits, init=(PREFETCHED_PAGES + 1 + p.outputs - p.pages) % (1 << bits))
        newest = Signal(bits)
        with m.If(give):
            m.d.sync += newest.eq(newest + 1)
        with m.If(self.take):
            m.d.sync += ahead.eq(ahead + 1)
        returned, fetched = ring.write_port(), ring.read_port()
        copied, oldest = window.write_port(), window.read_port(domain="comb")
        m.d.comb += [
            returned.en.eq(give),
            returned.addr.eq(newest),
            returned.data.eq(delayed(m, self.given)),
            fetched.addr.eq(ahead),
            copied.en.eq(1),
            copied.addr.eq(delayed(m, ahead[: len(copied.addr)], 3)),
            copied.data.eq(delayed(m, fetched.data, 2)),
            oldest.addr.eq(ahead ^ PREFETCHED_PAGES),
        ]
        return oldest.data
