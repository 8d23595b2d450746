"""Runs of words as AXI4 bursts."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import registered

LENGTH_BITS = 9


def burst_layout(offset_bits: int) -> StructLayout:
    """`words` from the word at `offset` in the region."""
    return StructLayout({"offset": offset_bits, "words": LENGTH_BITS})


class Bursts(wiring.Component):
    """Cuts `runs` of groups into `bursts` that end at multiples of the longest.

    A burst is offered only when its FIFO can serve all of it at once: `supply` counts the places
    that have come free for a read, or the words that have arrived for a write. A run that goes
    beyond `limit` words gives no burst, and raises `is_outside`.
    """

    def __init__(self, run: StructLayout, group_words: int, longest: int, depth: int) -> None:
        self._group_words, self._longest = group_words, longest
        bits = run["grid"].width
        super().__init__(
            {
                "runs": In(stream.Signature(run)),
                "supply": In(depth.bit_length()),
                "limit": In(bits),
                "bursts": Out(stream.Signature(burst_layout(bits))),
                "is_outside": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, run, bits = Module(), self.runs.payload, len(self.limit)
        low = (self._longest - 1).bit_length()
        skipped, clocks = _times(m, run.first, self._group_words, bits, "skipped_words")
        run_words, _ = _times(m, run.groups, self._group_words, bits, "run_words")
        waited = Signal(clocks + 1, name="run_has_waited")
        m.d.sync += waited.eq(Mux(self.runs.valid & ~self.runs.ready, Cat(1, waited), 0))

        offset = Signal(bits, reset_less=True)
        left = Signal(bits, reset_less=True, name="words_left")
        length = Signal(low + 1, reset_less=True, name="burst_words")
        claimed = Signal.like(self.supply, name="claimed")
        unclaimed = registered(m, (self.supply - claimed)[: len(claimed)])
        run_end = registered(m, offset + left)
        m.d.comb += [self.bursts.payload.offset.eq(offset), self.bursts.payload.words.eq(length)]
        with m.FSM(name="cut"):
            with m.State("take"):
                m.d.sync += [offset.eq(run.grid + skipped), left.eq(run_words)]
                with m.If(waited[-1]):
                    m.d.comb += self.runs.ready.eq(1)
                    m.next = "measure"
            with m.State("measure"):
                is_short = ~left[low:].any() & ~(offset[:low] + left[:low])[low] if low else 0
                m.d.sync += length.eq(Mux(is_short, left, self._longest - offset[:low]))
                with m.If(left.any()):
                    m.next = "wait"
                with m.Else():
                    m.next = "take"
            with m.State("wait"):
                with m.If(run_end > self.limit):
                    m.d.sync += self.is_outside.eq(1)
                with m.Elif(unclaimed >= length):
                    m.next = "offer"
            with m.State("offer"):
                m.d.comb += self.bursts.valid.eq(1)
                with m.If(self.bursts.ready):
                    m.d.sync += [offset.eq(offset + length), left.eq(left - length)]
                    m.d.sync += claimed.eq(claimed + length)
                    m.next = "measure"
        return m


def _times(m: Module, value: Value, factor: int, bits: int, name: str) -> tuple[Value, int]:
    """A `value` that holds still, times `factor`, and the clocks that it takes.

    Each signed digit of the factor (Reitwiesner's form) takes an adder, and no multiplier is used.
    """
    digits, place = [], 0
    while factor:
        if factor & 1:
            digits.append((place, 2 - factor % 4))
            factor -= digits[-1][1]
        factor, place = factor >> 1, place + 1
    product = value.shift_left(digits.pop()[0])
    for place, sign in reversed(digits):
        term = value.shift_left(place)
        total = product + term if sign > 0 else product - term
        product = registered(m, total[:bits], f"{name}_to_bit{place}")
    return product, len(digits)
