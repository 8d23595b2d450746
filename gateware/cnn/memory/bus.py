"""The two halves of the AXI4 master."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.memory.bursts import LENGTH_BITS, burst_layout
from hopcell.gateware.cnn.memory.fifo import Fifo
from hopcell.gateware.cnn.memory.tokens import repeated
from hopcell.gateware.cnn.memory.walker import offset_bits
from hopcell.gateware.pipeline import registered
from hopcell.gateware.streams import RegisterSlice
from hopcell.golden.spec.cnn.memory import PAGE_BYTES, MemoryParameters

ID_BITS = 2
# Incrementing bursts to normal memory, not cached, from an unprivileged and non-secure master.
INCREMENTING, NORMAL_MEMORY, NON_SECURE = 0b01, 0b0011, 0b010
WRITES_IN_FLIGHT = 16
PAGE_BITS = (PAGE_BYTES - 1).bit_length()


def axi(parameters: MemoryParameters) -> wiring.Signature:
    """AXI4 as five streams. A member `m_axi = Out(axi(...))` is a master port."""

    def channel(**fields: int) -> stream.Signature:
        return stream.Signature(StructLayout(fields))

    width = parameters.bus_width
    request = channel(
        addr=parameters.address_width, len=8, size=3, burst=2, id=ID_BITS, cache=4, prot=3
    )
    return wiring.Signature(
        {
            "aw": Out(request),
            "w": Out(channel(data=width, strb=width // 8, last=1)),
            "b": In(channel(resp=2, id=ID_BITS)),
            "ar": Out(request),
            "r": In(channel(data=width, resp=2, id=ID_BITS, last=1)),
        }
    )


class _Half(wiring.Component):
    """What reading and writing share."""

    def __init__(self, parameters: MemoryParameters, names: Sequence[str], **own: Any) -> None:
        self._parameters, members = parameters, axi(parameters).members
        super().__init__(
            {
                **{name: members[name] for name in names},
                **own,
                "page": In(parameters.address_width - PAGE_BITS),
                "is_halted": In(1),
                "is_quiet": Out(1),
                "has_failed": Out(1),
            }
        )

    def _request(self, m: Module, channel: Any, sources: Sequence[Any], allowed: Any = 1) -> Value:
        """Offer the bursts of `sources`, each with its index as the ID. Says when one begins."""
        low, request = (self._parameters.word_bytes - 1).bit_length(), channel.payload
        burst = Signal(sources[0].payload.shape(), name="chosen_burst")
        source_id = Signal(ID_BITS, name="chosen_id")
        is_free = ~channel.valid & ~self.is_halted & allowed
        for index, source in enumerate(sources):
            earlier = Cat(each.valid for each in sources[:index]).any() if index else Const(0)
            m.d.comb += source.ready.eq(is_free & ~earlier)
            with m.If(source.valid & ~earlier):
                m.d.comb += [burst.eq(source.payload), source_id.eq(index)]
        begins = is_free & Cat(source.valid for source in sources).any()
        within = PAGE_BITS - low
        address = Cat(burst.offset[:within], (self.page + burst.offset[within:])[: len(self.page)])
        m.d.sync += channel.valid.eq(begins | channel.valid & ~channel.ready)
        m.d.comb += [
            request.addr[low:].eq(registered(m, address, "word_address", enable=begins)),
            request.len.eq(registered(m, (burst.words - 1)[:8], "length", enable=begins)),
            request.id.eq(registered(m, source_id, "stream_id", enable=begins)),
            request.size.eq(low),
            request.burst.eq(INCREMENTING),
            request.cache.eq(NORMAL_MEMORY),
            request.prot.eq(NON_SECURE),
        ]
        return begins

    def _count_open(self, m: Module, begins: Value, ends: Value, most: int) -> None:
        open_bursts = Signal(range(most + 1))
        began, ended = (
            registered(m, each, name, reset=True)
            for each, name in ((begins, "burst_began"), (ends, "burst_ended"))
        )
        with m.If(began != ended):
            m.d.sync += open_bursts.eq(open_bursts + Cat(1, ended).as_signed())
        m.d.sync += self.is_quiet.eq(open_bursts == 0)


class Reader(_Half):
    """Reads the `bursts` of several streams, the first first, and hands each its `words` by the ID.

    A stream must have room for what it asks for. `page` is where the region starts. No burst begins
    while it `is_halted`, and it `is_quiet` three clocks after the last has ended.
    """

    def __init__(self, parameters: MemoryParameters, streams: int) -> None:
        super().__init__(
            parameters,
            ("ar", "r"),
            bursts=In(stream.Signature(burst_layout(offset_bits(parameters)))).array(streams),
            word=Out(parameters.bus_width),
            arrives=Out(streams),
        )

    def elaborate(self, platform: object) -> Module:
        m, answer = Module(), self.r.payload
        begins = self._request(m, self.ar, self.bursts)
        m.d.comb += [self.r.ready.eq(1), self.word.eq(registered(m, answer.data, "read_word"))]
        for index, arrives in enumerate(self.arrives):
            m.d.sync += arrives.eq(self.r.valid & (answer.id == index))
        m.d.sync += self.has_failed.eq(self.r.valid & answer.resp[1])
        most = len(self.bursts) * self._parameters.fifo_words
        self._count_open(m, begins, self.r.valid & answer.last, most)
        return m


class Writer(_Half):
    """Writes `words` in `bursts`, which must not be offered before their words are there.

    `confirmed` is the length of a burst in the clock after its response, and otherwise 0. `page` is
    where the region starts. No burst begins while it `is_halted`, and it `is_quiet` three clocks
    after the last has ended.
    """

    def __init__(self, parameters: MemoryParameters) -> None:
        super().__init__(
            parameters,
            ("aw", "w", "b"),
            bursts=In(stream.Signature(burst_layout(offset_bits(parameters)))),
            words=In(stream.Signature(parameters.bus_width)),
            confirmed=Out(LENGTH_BITS),
        )

    def elaborate(self, platform: object) -> Module:
        m, length = Module(), self.bursts.payload.words
        count = StructLayout({"count": LENGTH_BITS})
        m.submodules.unsent = unsent = Fifo(count, WRITES_IN_FLIGHT, "sync", "sync", credits=True)
        m.submodules.unanswered = unanswered = Fifo(LENGTH_BITS, WRITES_IN_FLIGHT, "sync", "sync")
        begins = self._request(m, self.aw, [self.bursts], unanswered.i.ready)
        m.d.comb += [
            unsent.i.valid.eq(begins),
            unsent.i.payload.count.eq(length - 2),
            unanswered.i.valid.eq(begins),
            unanswered.i.payload.eq(length),
        ]

        beats = repeated(m, unsent.o, "beats")
        m.submodules.data_slice = data = RegisterSlice(len(self.words.payload) + 1)
        m.d.comb += [
            data.i.valid.eq(beats.valid & self.words.valid),
            data.i.payload.eq(Cat(self.words.payload, beats.payload.count[-1])),
            beats.ready.eq(data.i.ready & self.words.valid),
            self.words.ready.eq(data.i.ready & beats.valid),
            self.w.valid.eq(data.o.valid),
            Cat(self.w.payload.data, self.w.payload.last).eq(data.o.payload),
            self.w.payload.strb.eq(-1),
            data.o.ready.eq(self.w.ready),
        ]

        m.d.comb += [self.b.ready.eq(unanswered.o.valid), unanswered.o.ready.eq(self.b.valid)]
        ends = self.b.valid & self.b.ready
        m.d.sync += [self.confirmed.eq(0), self.has_failed.eq(ends & self.b.payload.resp[1])]
        with m.If(ends):
            m.d.sync += self.confirmed.eq(unanswered.o.payload)
        self._count_open(m, begins, ends, WRITES_IN_FLIGHT + 1)
        return m
