"""Weighted sums from a fixed list of terms, one term a clock."""

from collections.abc import Iterator, Sequence
from typing import Any

from amaranth import Array, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout, StructLayout
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from hopcell.gateware.cnn.cell_schedule import PIECE_BITS
from hopcell.gateware.cnn.template_sums import Term, add_up
from hopcell.gateware.memory import Ram
from hopcell.gateware.multiplier import Multiplier
from hopcell.gateware.pipeline import delayed, registered
from hopcell.golden.spec.cnn.cell import width_of
from hopcell.golden.spec.cnn.live import ONE, SUM_FRACTION, Terms, largest_sum
from hopcell.golden.spec.registers import WORD_BITS

WORD = signed(WORD_BITS)


class WeightedSums(wiring.Component):
    """After `start`, gives each sum in turn on `total`, with `valid`. `done` follows the last.

    A term's operand is one of the `inputs`, a constant, or the `cell` that answers `cell_address`
    a fixed number of clocks later. The terms lie in a ROM.
    """

    def __init__(self, sums: Sequence[Terms], inputs: int, cell_clocks: int = 0) -> None:
        self._cell_clocks = cell_clocks
        self._rows = [
            {
                "weight": weight,
                "is_cell": operand > inputs,
                "index": operand - (inputs + 1) * (operand > inputs),
                "ends_sum": place == len(terms),
            }
            for terms in sums
            for place, (operand, weight) in enumerate(terms, 1)
        ]
        weights = [row["weight"] for row in self._rows]
        index_bits = max(inputs, *(row["index"] for row in self._rows)).bit_length()
        weight = signed(width_of((min(weights), max(weights))))
        self._row = StructLayout(
            {"weight": weight, "is_cell": 1, "index": index_bits, "ends_sum": 1}
        )
        self.multipliers = _piece_count(weight.width) * _piece_count(WORD_BITS)
        self.memory = self._row.size, len(self._rows) + 1
        # From a row of the ROM to its operand, and from there to the product.
        self._operand_clocks = max(cell_clocks, 1) + 1
        self._product_clocks = Multiplier.latency + ceil_log2(self.multipliers)
        # From `start` to `done`.
        self.clocks = len(self._rows) + self._operand_clocks + self._product_clocks + 5
        total = signed(width_of((0, max(map(largest_sum, sums)))))
        members = {"start": In(1), "inputs": In(ArrayLayout(WORD, inputs))}
        members |= {"total": Out(total), "valid": Out(1), "done": Out(1)}
        if cell_clocks:
            members |= {"cell_address": Out(index_bits), "cell": In(WORD)}
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = len(self._rows)
        rows = [self._row.const(row).as_value().value for row in self._rows]
        m.submodules.terms = rom = Ram(self._row.size, count + 1, latency=2, init=rows)
        place, is_reading = Signal(range(count + 1), name="term_address"), Signal()
        is_last = is_reading & (place == count - 1)
        m.d.sync += is_reading.eq(self.start | is_reading & ~is_last)
        m.d.sync += place.eq(Mux(is_reading, place + 1, 0))
        m.d.comb += rom.read.addr.eq(place)
        row = self._row(registered(m, rom.read.data, "term"))

        weight = delayed(m, row.weight, self._operand_clocks, name="weight")
        product = self._product(m, self._operand(m, row), weight)
        row_clocks, clocks = rom.latency + 1, self._operand_clocks + self._product_clocks
        adds = delayed(m, is_reading, row_clocks + clocks, reset=True, name="product_valid")
        ends = delayed(m, row.ends_sum, clocks, name="ends_sum")
        valid = registered(m, adds & ends, "total_valid", reset=True)
        half = 1 << SUM_FRACTION - 1
        total = Signal(signed(len(self.total) + SUM_FRACTION), reset_less=True, name="running_sum")
        starts = registered(m, ends | ~adds, "starts_sum")
        m.d.sync += total.eq(Mux(starts, half, total) + product)
        done = delayed(m, is_last, row_clocks + clocks + 2, reset=True, name="is_done")
        m.d.comb += [self.total.eq(total[SUM_FRACTION:]), self.valid.eq(valid), self.done.eq(done)]
        return m

    def _operand(self, m: Module, row: Any) -> Value:
        choices = Array([*self.inputs, Const(ONE, WORD)])
        given = choices[row.index[: ceil_log2(len(choices))]]
        given = delayed(m, Value.cast(given), self._operand_clocks - 1, name="chosen_input")
        if self._cell_clocks:
            m.d.comb += self.cell_address.eq(Mux(row.is_cell, row.index, 0))
            is_cell = delayed(m, row.is_cell, self._cell_clocks, name="takes_cell")
            given = Mux(is_cell, self.cell, given)
        return registered(m, given, "operand")

    def _product(self, m: Module, operand: Value, weight: Value) -> Value:
        """Long multiplication, with a multiplier for each pair of pieces."""
        parts: list[Term] = []
        for operand_place, a in _pieces(operand):
            for weight_place, b in _pieces(weight):
                m.submodules[f"multiplier{len(parts)}"] = multiplier = Multiplier()
                m.d.comb += [multiplier.a.eq(a), multiplier.b.eq(b)]
                parts.append(Term(multiplier.product, operand_place + weight_place))
        return add_up(m, parts, self._product_clocks - Multiplier.latency, "product").value


def _piece_count(width: int) -> int:
    return max(-(-(width - 1) // PIECE_BITS), 1)


def _pieces(value: Any) -> Iterator[tuple[int, Value]]:
    """Each piece with its place. Only the top one has a sign."""
    *lower, top = range(0, PIECE_BITS * _piece_count(len(value)), PIECE_BITS)
    yield from ((place, value[place : place + PIECE_BITS]) for place in lower)
    yield top, value[top:].as_signed()
