"""A UART with 8 data bits, no parity and 1 stop bit. `divisor` is clocks per bit, 4 or more."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

FRAME_BITS = 10


class Transmitter(wiring.Component):
    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"i": In(stream.Signature(8)), "line": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timer, left = Signal(range(self._divisor)), Signal(range(FRAME_BITS))
        waiting = Signal(FRAME_BITS - 1)
        with m.If(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.Elif(left != 0):
            m.d.sync += [Cat(self.line, waiting).eq(waiting), left.eq(left - 1)]
            m.d.sync += timer.eq(self._divisor - 1)
        with m.Else():
            m.d.comb += self.i.ready.eq(1)
            with m.If(self.i.valid):
                m.d.sync += [self.line.eq(0), waiting.eq(Cat(self.i.payload, 1))]
                m.d.sync += [left.eq(FRAME_BITS - 1), timer.eq(self._divisor - 1)]
        return m


class Receiver(wiring.Component):
    """`valid` is high for one clock with each `byte` whose stop bit is right."""

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"line": In(1, init=1), "byte": Out(8), "valid": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        level = Signal(init=1)
        m.submodules.synchronizer = FFSynchronizer(self.line, level, init=1)
        timer, left = Signal(range(self._divisor)), Signal(range(FRAME_BITS + 1))
        m.d.sync += self.valid.eq(0)
        with m.If(left == 0):
            m.d.sync += timer.eq(self._divisor // 2 - 1)
            with m.If(~level):
                m.d.sync += left.eq(FRAME_BITS)
        with m.Elif(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.Elif(left == 1):
            m.d.sync += [self.valid.eq(level), left.eq(0)]
        with m.Elif((left == FRAME_BITS) & level):
            m.d.sync += left.eq(0)  # A glitch, not a start bit.
        with m.Else():
            m.d.sync += [self.byte.eq(Cat(self.byte[1:], level)), left.eq(left - 1)]
            m.d.sync += timer.eq(self._divisor - 1)
        return m
