"""The only way by which a signal enters another clock, but for the words in a FIFO's RAM."""

from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Synchronizer(wiring.Component):
    """`o` is `i`, which comes from a register on another clock, after two flip-flops.

    At most one bit may change at a time. One that `holds_reset` starts high and has no reset.
    """

    def __init__(self, width: int, domain: str, holds_reset: bool) -> None:
        self._domain, self._holds_reset = domain, holds_reset
        super().__init__({"i": In(width), "o": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m, holds = Module(), self._holds_reset
        metastable, settled = (
            Signal(
                len(self.i), name=name, init=holds, reset_less=holds, attrs={"ASYNC_REG": "TRUE"}
            )
            for name in ("metastable", "settled")
        )
        m.d[self._domain] += [metastable.eq(self.i), settled.eq(metastable)]
        m.d.comb += self.o.eq(settled)
        return m


def synchronized(
    m: Module, value: Value, name: str, domain: str = "sync", holds_reset: bool = False
) -> Value:
    """`value` as `domain` sees it."""
    m.submodules[f"{name}_synchronizer"] = stages = Synchronizer(len(value), domain, holds_reset)
    m.d.comb += stages.i.eq(value)
    return stages.o
