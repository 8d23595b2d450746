"""The Hopfield network for virtual output queues, in price form."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.scheduler.matching import after_first, column, matrix
from hopcell.golden.spec.scheduler.voq import VoqParameters

# Clocks after `start`. An update takes four: add the prices, compare, count, move a price.
ROWS_MOVE, SECOND_UPDATE, SETTLED, COLUMNS_MOVE = 4, 5, 7, 8


def lengths_layout(parameters: VoqParameters) -> ArrayLayout:
    """A length for each queue, indexed `[input][output]`."""
    return ArrayLayout(ArrayLayout(parameters.length_bits, parameters.outputs), parameters.inputs)


class PriceNetwork(wiring.Component):
    """Updates all neurons twice in a slot of eight clocks.

    A neuron fires when its weight exceeds its row's price plus its column's. The first update
    moves the row prices and the second the columns', and both carry over to the next slot.

    Members:
        idle: High in the clock of `start`, and low for the seven after. `lengths` is read then.
        connected: The pairs that get the bonus. Steady for five clocks after `start`.
        settled: High seven clocks after `start`, when `firing` shows the second update.
    """

    def __init__(self, parameters: VoqParameters) -> None:
        self.parameters = parameters
        pairs = matrix(parameters.inputs, parameters.outputs)
        super().__init__(
            {
                "idle": In(1),
                "start": In(1),
                "lengths": In(lengths_layout(parameters)),
                "connected": In(pairs),
                "settled": Out(1),
                "firing": Out(pairs),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        elapsed = Signal(COLUMNS_MOVE)
        clock = Cat(self.start, elapsed)
        firing = Signal.like(self.firing, reset_less=True, name="fires")
        m.d.sync += elapsed.eq(clock)
        m.d.comb += [self.settled.eq(clock[SETTLED]), self.firing.eq(firing)]
        rows = [self._price(m, row, clock[ROWS_MOVE]) for row in firing]
        columns = [self._price(m, column(firing, j), clock[COLUMNS_MOVE]) for j in range(p.outputs)]
        for i, row_price in enumerate(rows):
            for j, column_price in enumerate(columns):
                connected = self.connected[i][j]
                drive = self._drive(m, self.lengths[i][j], connected)
                price = Signal(p.price.width + 1, reset_less=True)
                # The carry makes the bonus one less in the second update.
                fade = connected & clock[SECOND_UPDATE]
                m.d.sync += price.eq(_add(row_price, column_price, fade))
                m.d.sync += firing[i][j].eq(_exceeds(drive, price))
        return m

    def _drive(self, m: Module, length: Value, connected: Value) -> Value:
        """A neuron's weight, which is the number of bits in its queue's length, and its bonus."""
        p = self.parameters
        weight = Const(0)
        # The weight is the top bit's place in `2 * length`, found in groups that fit a LUT.
        doubled = length.shift_left(1)
        for group, low in enumerate(range(0, len(doubled), 4)):
            bits = doubled[low : low + 4]
            some, place = Signal(reset_less=True), Signal(2, reset_less=True)
            with m.If(self.idle):
                m.d.sync += [some.eq(bits.any()), place.eq(_top_place(bits))]
            weight = Mux(some, Cat(place, Const(group)), weight) if group else place
        drive = Signal(range(p.length_bits + p.bonus + 1), reset_less=True)
        m.d.sync += drive.eq(_add(weight, Mux(connected, p.bonus, 0), Const(0)))
        return drive

    def _price(self, m: Module, firing: Value, moves: Value) -> Signal:
        """Rises when several of a port's neurons fire, and falls towards zero when none does."""
        price = Signal(self.parameters.price.width)
        several, falls = Signal(reset_less=True), Signal(reset_less=True)
        m.d.sync += several.eq((firing & after_first(firing)).any())
        m.d.sync += falls.eq(~firing.any() & price.any())
        with m.If(moves):
            m.d.sync += price.eq(_add(price, falls.replicate(len(price)), several))
        return price


def _top_place(bits: Value) -> Value:
    """The place of the highest one among four bits."""
    return Mux(bits[2:].any(), Cat(bits[3:].any(), 1), bits[1:2].any())


def _add(a: Value, b: Value, carry: Value) -> Value:
    """A sum spelled out in gates: at four bits a carry chain takes more LUTs than logic does."""
    digits = []
    for x, y in _paired(a, b):
        digits.append(x ^ y ^ carry)
        carry = Mux(x ^ y, carry, x)
    return Cat(*digits, carry)


def _exceeds(a: Value, b: Value) -> Value:
    """`a > b`, in gates for the same reason."""
    greater = Const(0)
    for x, y in _paired(a, b):
        greater = x & ~y | greater & (x | ~y)
    return greater


def _paired(a: Value, b: Value) -> list[tuple[Value, Value]]:
    width = max(len(a), len(b))
    return list(zip(*(Cat(value, Const(0, width - len(value))) for value in (a, b)), strict=True))
