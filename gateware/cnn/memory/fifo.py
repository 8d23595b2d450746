"""A FIFO within one clock or between two."""

from amaranth import Cat, Module, ShapeLike, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.memory import BLOCK_DEPTH, Ram
from hopcell.gateware.synchronizer import synchronized


class Fifo(wiring.Component):
    """Passes stream `i` to `o`, at a word a clock. Its counts cross clocks in Gray code.

    `stored` counts the words that came in, as the reader sees them. `freed` counts those that were
    fetched, as the writer sees them. Both wrap at twice the depth. A writer that has `credits`
    reserves its room by those counts, and always finds `i` ready.
    """

    def __init__(
        self, shape: ShapeLike, depth: int, writer: str, reader: str, credits: bool = False
    ) -> None:
        self._depth, self._writer, self._reader, self._credits = depth, writer, reader, credits
        port, count = stream.Signature(shape), depth.bit_length()
        super().__init__({"i": In(port), "o": Out(port), "stored": Out(count), "freed": Out(count)})

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        writer, reader, in_blocks = self._writer, self._reader, self._depth >= BLOCK_DEPTH
        m.submodules.words = words = Ram(
            i.payload.shape(),
            self._depth,
            latency=2 if in_blocks else 0,
            write_domain=writer,
            read_domain=reader,
        )
        write_count = Signal.like(self.stored, name="write_count")
        read_count = Signal.like(self.freed, name="read_count")
        writes, advances = i.valid & i.ready, ~o.valid | o.ready
        has_word = read_count != self.stored
        m.d.comb += [
            self.stored.eq(_crossed(m, write_count, writer, reader)),
            self.freed.eq(_crossed(m, read_count, reader, writer)),
            words.write.en.eq(writes),
            words.write.addr.eq(write_count),
            words.write.data.eq(i.payload),
            words.read.addr.eq(read_count),
        ]
        with m.If(writes):
            m.d[writer] += write_count.eq(write_count + 1)
        with m.If(advances & has_word):
            m.d[reader] += read_count.eq(read_count + 1)
        if self._credits:
            m.d.comb += i.ready.eq(1)
        else:
            level = (write_count - self.freed)[: len(write_count)]
            m.d[writer] += i.ready.eq(~level[-1] & ~level[:-1].all())

        if in_blocks:
            is_fetching = Signal()
            m.d.comb += [words.read.en.eq(advances), o.payload.eq(words.read.data)]
            with m.If(advances):
                m.d[reader] += [is_fetching.eq(has_word), o.valid.eq(is_fetching)]
        else:
            oldest_word = Signal.like(o.payload, reset_less=True, name="oldest_word")
            m.d.comb += o.payload.eq(oldest_word)
            with m.If(advances):
                m.d[reader] += [oldest_word.eq(words.read.data), o.valid.eq(has_word)]
        return m


def _crossed(m: Module, count: Signal, source: str, sink: str) -> Value:
    """A count that rises by at most one in a clock of `source`, as `sink` sees it."""
    if source == sink:
        return count
    gray, seen = (Signal.like(count, name=f"{count.name}_{name}") for name in ("gray", "seen"))
    m.d[source] += gray.eq(count ^ count >> 1)
    gray_seen = synchronized(m, gray, sink, f"{count.name}_gray", reset=True)
    m.d[sink] += seen.eq(Cat(gray_seen[bit:].xor() for bit in range(len(count))))
    return seen
