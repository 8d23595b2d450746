"""The arbiter of one output."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import pulse_history, registered
from hopcell.gateware.scheduler.matching import after_first
from hopcell.gateware.switch.classes import ClassArbiter
from hopcell.gateware.switch.layouts import output_state, request
from hopcell.gateware.switch.parts import drive, members
from hopcell.golden.spec.switch import SLOT_CLOCKS, SwitchParameters

# A change of partner leaves an output free for up to this many clocks.
HANDOVER_CLOCKS = 3


class OutputArbiter(wiring.Component):
    """Grants one output to one input at a time, and runs the rounds in which they share it.

    A round ends, and every debt falls by one, when all that want the output are in debt. A lone
    sender is kept one quantum in debt, so a newcomer need not wait for it.

    Members:
        room: The output can take a burst of beats.
        free: Nobody is connected to the output.
        took: The input that took a beat a clock ago.
        state: It is `locked` while its owner is suspended, and otherwise `vacant` if it has been
            free for longer than a change of partner takes. It is `claimed` if a queue without debt
            claims it. It is `contested` if any queue does, and `pressed` if one presses.
            `refund` says that a round ends, and `favoured` which class goes next. The
            `claimed_classes` are those of the claims without debt.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            members("slot room", "free")
            | dict.fromkeys(("granted", "took"), Out(p.inputs))
            | {"requests": In(ArrayLayout(request(p), p.inputs)), "state": Out(output_state(p))}
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        chosen, owner, claims, in_debt = map(self._each, ("chosen", "owner", "claims", "in_debt"))
        drive(m, self, granted=Mux(self.free, chosen & ~after_first(chosen), 0))
        drive(m, self, took=self._each("took"))
        # By the time that a suspended owner's output is free, `locked` has barred the others.
        connected = self._each("connected")
        suspends = self._each("suspends").any()
        suspended = registered(m, suspends)
        suspending = registered(m, suspends | suspended)
        locked = registered(m, (owner & ~connected).any())
        free = Signal(reset_less=True)
        m.d.sync += free.eq(~connected.any() & ~suspending & ~(free & chosen.any()))
        drive(m, self, free=free)

        was_free = pulse_history(m, free, HANDOVER_CLOCKS, reset=False)
        vacant = registered(m, was_free.all() & ~locked)
        claimed = registered(m, (claims & ~in_debt).any())
        contested = registered(m, claims.any())
        owner_has_credit = registered(m, (owner & ~in_debt).any())
        owner_deep_in_debt = registered(m, (owner & self._each("deep_in_debt")).any())
        round_ends = ~claimed & (contested & ~owner_has_credit | owner_deep_in_debt)
        may_refund = self.slot
        if p.priorities > 1:
            # A higher class could take every slot, so wait only for the last refund to show.
            refunds = pulse_history(m, self.state.refund, SLOT_CLOCKS - 2)
            may_refund = ~refunds.any()
        refund = registered(m, may_refund & round_ends)
        drive(m, self.state, room=self.room, vacant=vacant, locked=locked, claimed=claimed)
        drive(m, self.state, contested=contested, refund=refund)

        if p.cuts_turns:
            pressed = registered(m, self._each("presses").any())
            drive(m, self.state, pressed=pressed)
        if p.priorities > 1:
            m.submodules.classes = classes = ClassArbiter(p)
            drive(m, classes, slot=self.slot, offers=self._any("offers"))
            drive(m, classes, lagging=self._any("lagging"), took=self._any("took_class"))
            claimed_classes = registered(m, self._any("claimed_classes"))
            drive(m, self.state, favoured=classes.favoured, claimed_classes=claimed_classes)
        return m

    def _each(self, name: str) -> Value:
        return Cat(each[name] for each in self.requests)

    def _any(self, name: str) -> Value:
        return reduce(or_, (each[name] for each in self.requests))
