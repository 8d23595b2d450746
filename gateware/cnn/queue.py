"""The FIFO at the end of the pipeline."""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from hopcell.gateware.cnn.window import block_ram, delay
from hopcell.gateware.streams import RegisterSlice

SKID = 8
SPARE = 16


class Queue(wiring.Component):
    """Takes `word` whenever `valid` is set, and up to `promised` more after `room` falls.

    Block RAM is too slow to feed logic, so its words go through a register into a short FIFO.
    """

    def __init__(self, width: int, promised: int) -> None:
        self._promised = promised
        members = {"word": In(width), "valid": In(1), "room": Out(1)}
        super().__init__(members | {"o": Out(stream.Signature(width))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width, bits = len(self.word), ceil_log2(self._promised + SPARE)
        write, read = block_ram(m, width, 1 << bits)
        m.submodules.skid = skid = SyncFIFO(width=width, depth=SKID)
        m.submodules.exit = exit_ = RegisterSlice(width)
        head, tail = Signal(bits + 1), Signal(bits + 1)
        reads = Signal(2)
        fetch = (head != tail) & (skid.level < SKID - len(reads))
        with m.If(self.valid):
            m.d.sync += head.eq(head + 1)
        with m.If(fetch):
            m.d.sync += tail.eq(tail + 1)
        m.d.sync += reads.eq(reads << 1 | fetch)
        level = delay(m, (head - tail)[: bits + 1])
        m.d.comb += [
            self.room.eq(delay(m, level < (1 << bits) - self._promised)),
            write.en.eq(self.valid),
            write.addr.eq(head),
            write.data.eq(self.word),
            read.addr.eq(tail),
            skid.w_en.eq(reads[-1]),
            skid.w_data.eq(delay(m, read.data)),
        ]
        wiring.connect(m, skid.r_stream, exit_.i)
        wiring.connect(m, exit_.o, wiring.flipped(self.o))
        return m
