"""The Hopfield network for virtual output queues, in its Lagrange-multiplier form."""

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import greater
from hopcell.gateware.pipeline import pulse_history, registered
from hopcell.gateware.scheduler.matching import after_first, column, matrix

# Clocks after `start`. An update takes four: add the prices, compare, count, move a price.
ROWS_MOVE, SECOND_UPDATE, SETTLED, COLUMNS_MOVE = 4, 5, 7, 8


class PriceNetwork(wiring.Component):
    """Approximates a maximum-weight matching, updating all neurons twice in eight clocks.

    A neuron fires when its drive exceeds its row's price plus its column's. The first update
    moves the row prices and the second the columns', and both carry over to the next `start`. A
    price rises only while it is below some drive, so it cannot overflow, whatever the weights do.

    `limits` hold a row's price and a column's lower than that. `urgent` needs them, and their sum
    plus 1 must have as many bits as any drive plus 1. With `relax_columns`, the first update too
    lowers the price of a column in which nothing fires.

    Members:
        start: Begins the two updates. At most once in eight clocks.
        weights: Each pair's weight, indexed `[input][output]`.
        connected: The pairs whose drive is `bonus` more than their weight. This and `weights` are
            read one and five clocks after `start`.
        urgent: The pairs that fire at any price. Read at the same times.
        enabled: The pairs that may fire, by default all. Read two and six clocks after `start`.
        settled: High seven clocks after `start`, when `firing` shows the second update.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        weight_bits: int,
        bonus: int,
        limits: tuple[int, int] | None = None,
        *,
        relax_columns: bool = False,
    ) -> None:
        self.limits, self.relax_columns = limits, relax_columns
        self.outputs, self.weight_bits, self.bonus = outputs, weight_bits, bonus
        super().__init__(
            {
                "start": In(1),
                "weights": In(ArrayLayout(ArrayLayout(weight_bits, outputs), inputs)),
                "enabled": In(matrix(inputs, outputs), init=[(1 << outputs) - 1] * inputs),
                "connected": In(matrix(inputs, outputs)),
                "urgent": In(matrix(inputs, outputs)),
                "settled": Out(1),
                "firing": Out(matrix(inputs, outputs)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        phase = pulse_history(m, self.start, COLUMNS_MOVE)
        m.d.comb += self.settled.eq(phase[SETTLED])
        heaviest = (1 << self.weight_bits) - 1 + self.bonus
        row_limit, column_limit = self.limits or (None, None)

        def price(
            name: str, firing: Value, move: Value, relax: Value | int, limit: int | None
        ) -> Value:
            bits = (limit or heaviest).bit_length()
            m.submodules[name] = multiplier = Price(len(firing), bits, limit)
            m.d.comb += [
                multiplier.firing.eq(firing),
                multiplier.move.eq(move),
                multiplier.relax.eq(relax),
            ]
            return multiplier.value

        rows = [
            price(f"row_price{i}", row, phase[ROWS_MOVE], 0, row_limit)
            for i, row in enumerate(self.firing)
        ]
        relax = phase[ROWS_MOVE] if self.relax_columns else 0
        columns = [
            price(
                f"column_price{j}", column(self.firing, j), phase[COLUMNS_MOVE], relax, column_limit
            )
            for j in range(self.outputs)
        ]
        sum_bits = (sum(self.limits or (heaviest, heaviest)) + 1).bit_length()
        for i, row_price in enumerate(rows):
            for j, column_price in enumerate(columns):
                neuron = m.submodules[f"neuron{i}_{j}"] = Neuron(
                    self.weight_bits, self.bonus, len(row_price), len(column_price), sum_bits
                )
                m.d.comb += [
                    neuron.weight.eq(self.weights[i][j]),
                    neuron.enabled.eq(self.enabled[i][j]),
                    neuron.connected.eq(self.connected[i][j]),
                    neuron.row_price.eq(row_price),
                    neuron.column_price.eq(column_price),
                    neuron.urgent.eq(self.urgent[i][j]),
                    self.firing[i][j].eq(neuron.fires),
                ]
        return m


class Neuron(wiring.Component):
    """Fires, two clocks later, when its weight and bonus exceed the sum of its two prices."""

    def __init__(
        self, weight_bits: int, bonus: int, row_bits: int, column_bits: int, sum_bits: int
    ) -> None:
        self.bonus, self.sum_bits = bonus, sum_bits
        super().__init__(
            {
                "weight": In(weight_bits),
                "enabled": In(1),
                "connected": In(1),
                "row_price": In(row_bits),
                "column_price": In(column_bits),
                "urgent": In(1),
                "fires": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # One more on each side, since 4 and a carry take fewer gates to add than 3 does.
        boost = Mux(self.connected, self.bonus + 1, 0)
        drive = registered(m, add_in_gates(self.weight, boost)[: self.sum_bits])
        total = add_in_gates(self.row_price, self.column_price, self.connected)
        price = registered(m, total[: self.sum_bits])
        was_urgent = registered(m, self.urgent)
        firing = registered(m, self.enabled & (was_urgent | greater(drive, price)))
        m.d.comb += self.fires.eq(firing)
        return m


class Price(wiring.Component):
    """The Lagrange multiplier of one port's limit of one match.

    On `move` it rises by 1 if several of the port's neurons were `firing` a clock earlier, and
    falls by 1 if none was. On `relax` it can only fall. It stays from 0 to `limit`.
    """

    def __init__(self, neurons: int, width: int, limit: int | None) -> None:
        self.limit = limit
        super().__init__(
            {"firing": In(neurons), "move": In(1), "relax": In(1), "value": Out(width)}
        )

    def elaborate(self, platform: object) -> Module:
        m, price = Module(), self.value
        several = (self.firing & after_first(self.firing)).any()
        rises = registered(m, several if self.limit is None else several & (price != self.limit))
        falls = registered(m, ~self.firing.any() & price.any())
        with m.If(self.move | self.relax & falls):
            m.d.sync += price.eq(add_in_gates(price, falls.replicate(len(price)), rises))
        return m


def add_in_gates(a: Value, b: Value, carry: Value | int = 0) -> Value:
    """An unsigned ripple-carry sum. At four bits a carry chain takes more LUTs than logic does."""
    width, digits, carry = max(len(a), len(b)), [], Value.cast(carry)
    for x, y in zip(*(Cat(each, Const(0, width - len(each))) for each in (a, b)), strict=True):
        digits.append(x ^ y ^ carry)
        carry = Mux(x ^ y, carry, x)
    return Cat(*digits, carry)
