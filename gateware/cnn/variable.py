"""A sweep in which each cell brings its own source and weights."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from hopcell.gateware.cnn.chain import Stage
from hopcell.gateware.cnn.fields import layout
from hopcell.gateware.cnn.window import LEAD, columns, delay, lines
from hopcell.gateware.fixed import fit, overflows
from hopcell.golden.spec.cnn.array import ArrayParameters

# What one multiplier takes of an operand, beside the sign.
PIECE_BITS = 17


class VariableStage(Stage):
    """`change = gain · (source + Σ weight · neighbour − centre · u) + momentum · change`.

    Then `u` grows by `change`. The weights that point out of the frame must be 0. A stage whose
    gain and momentum are 0 passes cells on as they are.
    """

    def __init__(self, parameters: ArrayParameters) -> None:
        self._parameters, self.buffers_planes = parameters, parameters.axes == 3
        state = parameters.state.width - 1
        flux = (2 * parameters.axes + 1) * _count(state) * _count(parameters.weight.width) + 1
        # Each sum has a register for its operands, one for its products, and a tree.
        self._flux_clocks = 2 + (flux - 1).bit_length()
        self._step_clocks = 2 + (parameters.layers * _count(state)).bit_length()
        self._clocks = self._flux_clocks + self._step_clocks + 2
        cell, setting = layout(parameters.cell_fields), layout(parameters.setting_fields)
        super().__init__(cell, parameters.lanes, 1 + self._clocks, setting)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mark, cells, neighbours = self._neighbourhoods(m)
        m.d.comb += self.o_early.eq(delay(m, mark, self._clocks - LEAD))
        for lane, cell in enumerate(cells):
            self._update(m, lane, cell, [delay(m, state) for state in neighbours[lane]])
        return m

    def _neighbourhoods(self, m: Module) -> tuple[Any, list[Any], list[list[Value]]]:
        """The mark, each lane's cell, and its neighbours' states in the order of its weights."""
        parameters, lanes = self._parameters, self._parameters.lanes
        beats = -(-parameters.columns // lanes)
        early, states = self.i_early, [cell.state for cell in self.i]
        # The rest of each cell, then the neighbours found so far, a value for each lane.
        carried = [Value.cast(cell)[parameters.width :] for cell in self.i]
        for planes in (True, False)[3 - parameters.axes :]:
            length = beats * parameters.rows if planes else beats
            three = lines(m, early, states, carried, length, planes=planes)
            early, states = three.early, three.centre
            carried = [*three.carried[:lanes], *three.before, *three.after, *three.carried[lanes:]]
        wide = columns(m, delay(m, early, LEAD), [states], carried)
        row, cell = wide.rows[0], self.i.shape().elem_shape
        cells = [cell(Cat(row[lane + 1], wide.carried[lane])) for lane in range(lanes)]
        around = [[row[k], row[k + 2], *wide.carried[lanes + k :: lanes]] for k in range(lanes)]
        return wide.mark, cells, around

    def _update(self, m: Module, lane: int, cell: Any, neighbours: list[Value]) -> None:
        parameters, state = self._parameters, self._parameters.state
        cell = delay(m, cell)
        names = list(parameters.cell_fields)[-len(neighbours) :]
        fraction = parameters.weight.fraction
        terms = _products(m, cell.state, cell.centre, negated=True)
        for name, neighbour in zip(names, neighbours, strict=True):
            terms += _products(m, neighbour, cell[name])
        source = Cat(1, cell.source).as_signed().shift_left(fraction - 1)
        drive = _total(m, [*terms, (delay(m, source), 0, False)], self._flux_clocks - 2)
        drive = drive.shift_right(fraction)
        clamped = delay(m, overflows(drive, state), self._step_clocks + 1)
        cell = delay(m, cell, self._flux_clocks)

        terms = _products(m, delay(m, fit(drive, state)), self.setting.gain)
        if parameters.layers == 2:
            terms += _products(m, cell.change, self.setting.momentum)
        fraction = parameters.gain.fraction
        step = _total(m, [*terms, (Value.cast(1), fraction - 1, False)], self._step_clocks - 2)
        step = step.shift_right(fraction)
        cell = delay(m, cell, self._step_clocks - 1)
        moved = delay(m, cell.state + step)
        cell = delay(m, cell)

        active = delay(m, Value.cast(self.setting).any())
        result = Signal.like(cell, reset_less=True, name="result")
        clamped |= overflows(moved, state)
        m.d.sync += [result.eq(cell), result.state.eq(fit(moved, state))]
        if parameters.layers == 2:
            step = delay(m, step)
            clamped |= overflows(step, state)
            m.d.sync += result.change.eq(Mux(active, fit(step, state), cell.change))
        m.d.comb += [self.o[lane].eq(result), self.flags[lane].eq(delay(m, clamped & active))]


# A value, the places that it is shifted left, and whether it is to be subtracted.
Term = tuple[Value, int, bool]


def _count(bits: int) -> int:
    return -(-bits // PIECE_BITS)


def _pieces(value: Value) -> list[tuple[Value, int]]:
    """`value` in parts that each fit a multiplier, with their places."""
    signed = value.shape().signed
    *lows, top = range(0, len(value) - signed, PIECE_BITS)
    return [(value[at : at + PIECE_BITS], at) for at in lows] + [(value.shift_right(top), top)]


def _products(m: Module, a: Value, b: Value, negated: bool = False) -> list[Term]:
    """The registered partial products of `a · b`."""
    return [(delay(m, x * y), i + j, negated) for x, i in _pieces(a) for y, j in _pieces(b)]


def _total(m: Module, terms: list[Term], clocks: int) -> Any:
    """The sum of `terms` from a tree with `clocks` registers. Like places meet first."""
    terms = sorted(terms, key=lambda term: (term[1], term[2]))
    for _ in range(clocks):
        terms = [_pair(m, terms[start : start + 2]) for start in range(0, len(terms), 2)]
    ((value, place, _),) = terms
    return value.shift_left(place)


def _pair(m: Module, terms: list[Term]) -> Term:
    place = min(term[1] for term in terms)
    (first, first_negated), *rest = [(x.shift_left(at - place), sign) for x, at, sign in terms]
    if not rest:
        return delay(m, first), place, first_negated
    ((second, second_negated),) = rest
    if first_negated == second_negated:
        return delay(m, first + second), place, first_negated
    return delay(m, second - first if first_negated else first - second), place, False
