"""The starvation guard of the scheduler for virtual output queues."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import pulse_history, registered
from hopcell.gateware.scheduler.matching import matrix
from hopcell.golden.spec.scheduler.voq import VoqParameters

# Clocks after `start` in which the guard notes who is served, ends a turn, and moves on.
NOTE, DECIDE, MOVE = 1, 2, 3


class Guard(wiring.Component):
    """Watches the queues of one diagonal in each turn, and steps in for those left unserved.

    After `grace` slots such a queue's input is `reserved` for it, and its output is `claimed` in
    the first round. An output is never left idle, so a stalled input cannot hold up another.

    Members:
        requests, served: This slot's requests and the pairs that sent a cell in the last, read a
            clock after `start`.
        watched, reserved, claimed: For the next slot, from six clocks after `start`.
    """

    def __init__(self, parameters: VoqParameters) -> None:
        self.parameters = p = parameters
        pairs = matrix(p.inputs, p.outputs)
        super().__init__(
            {
                "start": In(1),
                "requests": In(pairs),
                "served": In(pairs),
                "watched": Out(pairs),
                "reserved": Out(p.inputs),
                "claimed": Out(p.outputs),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        clock = pulse_history(m, self.start, MOVE, "phase")
        turn = Signal(p.ports, init=1)
        owed = Signal(p.inputs, init=-1 % (1 << p.inputs))
        slots = Signal(range(p.grace + p.patience + 1))
        overdue = Signal()
        expired = registered(m, slots == p.grace + p.patience, reset=True)
        turn_ends = registered(m, clock[DECIDE] & (expired | overdue & ~owed.any()), reset=True)

        for i in range(p.inputs):
            m.d.comb += self.watched[i].eq(turn.rotate_left(i))
        with m.If(clock[NOTE]):
            waiting = self.requests.as_value() & ~self.served.as_value()
            rows = self.watched.shape()(self.watched.as_value() & waiting)
            m.d.sync += owed.eq(owed & Cat(row.any() for row in rows))
        with m.If(turn_ends):
            m.d.sync += [turn.eq(turn.rotate_left(1)), owed.eq(-1), slots.eq(0), overdue.eq(0)]
        with m.Elif(clock[MOVE]):
            m.d.sync += [slots.eq(slots + 1), overdue.eq(overdue | (slots == p.grace - 1))]

        m.d.sync += self.reserved.eq(Mux(overdue, owed, 0))
        for j in range(p.outputs):
            claims = Cat(self.reserved[i] & self.watched[i][j] for i in range(p.inputs))
            m.d.sync += self.claimed[j].eq(claims.any())
        return m
