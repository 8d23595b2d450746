"""The length of one queue."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import Out

from hopcell.gateware.pipeline import registered
from hopcell.gateware.switch.layouts import EXACT_BITS, flags
from hopcell.gateware.switch.parts import drive, members, update

TOP_BITS = 4
# `occupied`: the queue holds a beat. `grows`: one is being added. `ends_now` and `ends_soon`: it
# does not grow, its newest beat ends a frame, and it holds one beat, or one and a tail. `long`:
# there were at least 16 two clocks ago. `top_bits` are those of its length.
LEVEL = StructLayout(flags("occupied grows ends_now ends_soon long") | {"top_bits": TOP_BITS})


class Backlog(wiring.Component):
    """Counts the beats of one queue, of which one can come and one can go in each clock.

    The length modulo eight is a Johnson counter, in which two bits tell any state.

    Members:
        stores: A beat will be added in the next clock.
        ends: The beat that is being added is a frame's last.
        take: A beat is removed.
        eights: The length divided by eight, a clock late.
    """

    def __init__(self, bits: int) -> None:
        super().__init__(
            members("clearing stores ends take")
            | {"level": Out(LEVEL), "eights": Out(bits - EXACT_BITS)}
        )

    def elaborate(self, platform: object) -> Module:
        m, take = Module(), self.take
        arrives = registered(m, self.stores)
        units = Signal(1 << EXACT_BITS - 1, reset_less=True)
        up, down = Cat(~units[-1], units[:-1]), Cat(units[1:], ~units[0])
        update(m, units, Mux(arrives, up, down), self.clearing, enable=arrives ^ take)
        carry = registered(m, arrives & ~take & units[3] & ~units[2])
        borrow = registered(m, take & ~arrives & ~units[3] & ~units[0])
        # A carry chain fills its tiles, so here a real reset does no harm.
        eights = Signal(len(self.eights), name="eights_count", reset_less=True)
        change = Cat(carry | borrow, borrow).as_signed()
        m.d.sync += eights.eq(Mux(self.clearing, 0, eights + change))
        is_long = registered(m, eights[1:].any())

        # Only read with 1 to 4 units, which is too far from a carry for it to be out of date.
        has_eights = registered(m, carry | eights[:2].any() | is_long)
        has_one, has_four = (~has_eights & units[0] & bit for bit in (~units[1], units[3]))
        occupied = Signal(reset_less=True)
        closed = Signal(reset_less=True)
        update(m, occupied, arrives | occupied & ~(take & has_one), self.clearing)
        m.d.sync += closed.eq(~self.stores & (arrives & self.ends | ~arrives & closed))
        drive(m, self, eights=eights)
        drive(m, self.level, occupied=occupied, grows=arrives, long=is_long)
        drive(m, self.level, ends_now=closed & has_one, ends_soon=closed & has_four)
        drive(m, self.level, top_bits=eights[-TOP_BITS:])
        return m
