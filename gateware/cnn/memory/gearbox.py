"""A stream of bits, cut into words of another width."""

from math import gcd

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


class Gearbox(wiring.Component):
    """`o` carries the bits of `i`, lowest first. The narrower side can move in every clock.

    The latest bits wait in a window, and a shifter picks the next word out of it.
    """

    def __init__(self, given: int, taken: int) -> None:
        super().__init__({"i": In(stream.Signature(given)), "o": Out(stream.Signature(taken))})

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        unit = gcd(len(i.payload), len(o.payload))
        given, taken = len(i.payload) // unit, len(o.payload) // unit
        window = Signal((given + taken - 1) * unit, reset_less=True)
        # The first unit in the window that has not left. Below `given`, a whole word follows it.
        position = Signal(range(given + taken), init=given + taken - 1)
        is_last_word = position >= given - taken if given > taken else Const(1)
        leaves = o.valid & o.ready
        m.d.comb += i.ready.eq(~o.valid | o.ready & is_last_word)
        with m.If(i.ready):
            m.d.sync += o.valid.eq(0)
        with m.If(i.valid & i.ready):
            m.d.sync += window.eq(Cat(window[len(i.payload) :], i.payload))
            with m.If(leaves):
                m.d.sync += position.eq(position + (taken - given))
                m.d.sync += o.valid.eq(_below(position, 2 * given - taken))
            with m.Else():
                m.d.sync += position.eq(position - given)
                m.d.sync += o.valid.eq(_below(position, 2 * given))
        with m.Elif(leaves):
            m.d.sync += position.eq(position + taken)

        word: Value = window
        for bit in reversed(range((given - 1).bit_length())):
            # The later shifts can reach no further than this.
            width = (taken + (1 << bit) - 1) * unit
            shifted = Signal(width, name=f"shifted_by_bit{bit}")
            m.d.comb += shifted.eq(Mux(position[bit], word[unit << bit :], word))
            word = shifted
        m.d.comb += o.payload.eq(word)
        return m


def _below(value: Value, bound: int) -> Value:
    """`value < bound`, or a constant if it cannot be otherwise, which lint would object to."""
    return value < bound if 0 < bound < 1 << len(value) else Const(bound > 0)
