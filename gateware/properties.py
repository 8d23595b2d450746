"""Monitors that proofs are built from."""

from amaranth import Cat, ClockDomain, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


def keeps_handshake(m: Module, port: stream.Interface) -> Value:
    """1 unless `port` withdrew or changed a beat that was not taken in the last clock."""
    waiting = Signal()
    offered = Signal(len(Value.cast(port.payload)))
    m.d.sync += [waiting.eq(port.valid & ~port.ready), offered.eq(port.payload)]
    return ~waiting | (port.valid & (Value.cast(port.payload).as_unsigned() == offered))


def always(m: Module, condition: Value) -> Value:
    """1 if `condition` has held in every clock up to this one. `~always(...) | p` assumes it."""
    so_far = Signal(init=1)
    m.d.sync += so_far.eq(so_far & condition)
    return so_far & condition


class Refutation(wiring.Component):
    """What a model checker takes: the inputs of `claim` free, and `broken` when it fails."""

    def __init__(self, claim: wiring.Component) -> None:
        self._claim = claim
        members = claim.signature.flatten(claim)
        self._inputs = Cat(value for _, member, value in members if member.flow == In)
        super().__init__({"clock": In(1), "free": In(len(self._inputs)), "broken": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        m.submodules.claim = self._claim
        m.d.comb += [
            sync.clk.eq(self.clock),
            self._inputs.eq(self.free),
            self.broken.eq(~self._claim.holds),
        ]
        return m
