"""A delay of a fixed number of clocks, in distributed RAM."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.memory import Ram

DEPTH = 16
# A shorter delay is smaller in flip-flops.
SHORTEST = 4


class DelayLine(wiring.Component):
    """`o` is `i` of a fixed number of clocks ago, and comes from a register.

    The words go round a ring of 16. That takes far fewer sites than a shift register does, on a
    device whose LUTs cannot shift.
    """

    def __init__(self, width: int, clocks: int) -> None:
        assert 2 <= clocks <= DEPTH
        self._clocks = clocks
        super().__init__({"i": In(width), "o": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ring = ring = Ram(len(self.i), DEPTH, latency=0)
        newest = Signal(range(DEPTH), reset_less=True)
        oldest = Signal(range(DEPTH), reset_less=True, init=(1 - self._clocks) % DEPTH)
        oldest_word = Signal(len(self.o), reset_less=True)
        m.d.sync += [
            newest.eq(newest + 1),
            oldest.eq(newest + (2 - self._clocks) % DEPTH),
            oldest_word.eq(ring.read.data),
        ]
        m.d.comb += [
            ring.write.en.eq(1),
            ring.write.addr.eq(newest),
            ring.write.data.eq(self.i),
            ring.read.addr.eq(oldest),
            self.o.eq(oldest_word),
        ]
        return m
