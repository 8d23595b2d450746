"""The last replies, and the three medians that the network measures them by."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from hopcell.gateware.rbf.median import RunningMedian
from hopcell.gateware.rbf.timing import registered
from hopcell.golden.spec.rbf import ANCHOR_LENGTH


class Window(wiring.Component):
    """Takes `sample` on a `push`. The outputs mean nothing until `full`.

    `lagged` is the reply `lag` pushes ago, `lag_latency` clocks after `lag`. The medians are right
    `anchor_latency` and `latency` clocks after a push, and `level` two clocks before `jitter`.
    """

    lag_latency = 2

    def __init__(self, width: int, length: int) -> None:
        self._length = length
        self._anchor = RunningMedian(width, ANCHOR_LENGTH)
        self._level = RunningMedian(width, length - 1)
        self._jitter = RunningMedian(width, length - 1)
        self.anchor_latency = self._anchor.latency
        self.latency = 2 + self._jitter.latency
        outputs = ("newest", "lagged", "anchor", "level", "jitter")
        super().__init__(
            {"push": In(1), "sample": In(width), "lag": In(range(length)), "full": Out(1)}
            | dict.fromkeys(outputs, Out(width))
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.anchor, m.submodules.level = self._anchor, self._level
        m.submodules.jitter = self._jitter
        m.submodules.ring = ring = Memory(shape=len(self.sample), depth=1 << len(self.lag), init=[])
        read, write = ring.read_port(domain="comb"), ring.write_port()
        head, count = Signal.like(self.lag), Signal(range(self._length))
        m.d.comb += [write.addr.eq(head), write.data.eq(self.sample), write.en.eq(self.push)]
        m.d.comb += read.addr.eq(registered(m, head + ~self.lag, "address", head.shape()))
        m.d.comb += self.lagged.eq(registered(m, read.data, "looked_up"))
        with m.If(self.push):
            m.d.sync += [head.eq(head + 1), count.eq(count + 1), self.newest.eq(self.sample)]
            with m.If(count == self._length - 1):
                m.d.sync += self.full.eq(1)

        pushed = Signal(2)
        m.d.sync += pushed.eq(pushed << 1 | self.push)
        change = registered(m, abs(registered(m, self.sample - self.newest, "change")), "step")
        for median, push, value, output in (
            (self._anchor, self.push, self.sample, self.anchor),
            (self._level, self.push, self.sample, self.level),
            (self._jitter, pushed[-1], change, self.jitter),
        ):
            m.d.comb += [median.push.eq(push), median.value.eq(value), output.eq(median.median)]
        return m
