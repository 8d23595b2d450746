"""The array of neurons, one for each cell of each input's window."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.fixed import fit, requantise, shape
from hopcell.gateware.logic import greater, pick
from hopcell.gateware.pipeline import pulse_history, registered
from hopcell.gateware.scheduler import window_layouts as layouts
from hopcell.gateware.scheduler.matching import select
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.scheduler.window import SUM_FAN_IN, WindowParameters

# The clock after `start` in which the activities, sorted by output, are still the starting ones.
SORTED = 2


class WindowNetwork(wiring.Component):
    """Runs the steps of the Hopfield network on one request.

    A step is a loop of register stages. They run freely, and the neurons take their result once
    it has passed through all of them.

    Members:
        start: Takes `request`. Low from then until after `release`.
        release: The results have been used.
        settling: High in the last clock before `cells` and `activity` are final.
    """

    def __init__(self, parameters: WindowParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                "start": In(1),
                "release": In(1),
                "request": In(layouts.request(p)),
                "settling": Out(1),
                "cells": Out(layouts.cells(p)),
                "activity": Out(layouts.activity(p)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        phase = pulse_history(m, self.start, p.network_clocks - 1)
        step_ends = [p.setup_clocks + p.step_clocks * (step + 1) for step in range(p.tuning.steps)]
        step_ending = registered(m, Cat(phase[clock - 2] for clock in step_ends).any(), reset=True)
        m.d.comb += self.settling.eq(phase[-1])

        rows = [WindowRow(p) for _ in range(p.ports)]
        output_sums = [
            _sum(m, f"output_sum{output}", [row.by_output[output] for row in rows], p.port_sum)
            for output in range(p.ports)
        ]
        for source, row in enumerate(rows):
            m.submodules[f"input{source}"] = row
            m.d.comb += [
                row.start.eq(self.start),
                row.release.eq(self.release),
                row.queue.eq(self.request[source]),
                row.output_sums.eq(Cat(output_sums)),
                row.sorted.eq(phase[SORTED]),
                row.step_ending.eq(step_ending),
                self.cells[source].eq(row.cells),
                self.activity[source].eq(row.by_output),
            ]
        if p.tuning.weights.length:
            self._compare_lengths(m, rows)
        return m

    def _compare_lengths(self, m: Module, rows: list["WindowRow"]) -> None:
        """The paper's P: whether each input's queue is longer or shorter than the mean."""
        p = self.parameters
        lengths = [
            registered(m, queue.length, f"length{source}", enable=row.idle)
            for source, (row, queue) in enumerate(zip(rows, self.request, strict=True))
        ]
        total = _sum(m, "total_length", lengths, Format(p.length_bits + p.port_bits, signed=False))
        for source, (row, length) in enumerate(zip(rows, lengths, strict=True)):
            # At least two ports, so the total takes a clock too.
            scaled = registered(m, _times(length, p.ports), f"scaled_length{source}")
            m.d.comb += row.longer.eq(registered(m, scaled > total, f"longer{source}"))
            m.d.comb += row.shorter.eq(registered(m, scaled < total, f"shorter{source}"))


class WindowRow(wiring.Component):
    """The neurons of one input. `by_output` is their activity, sorted by the output they want.

    Each row has its own `idle` and `update` registers, because one for the whole array would be too
    slow to reach every neuron. The neurons update in the clock after `step_ending`.
    """

    def __init__(self, parameters: WindowParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                name: In(1)
                for name in ("start", "release", "sorted", "step_ending", "longer", "shorter")
            }
            | {
                "idle": Out(1, init=1),
                "queue": In(layouts.request(p).elem_shape),
                "output_sums": In(ArrayLayout(p.sum_bits, p.ports)),
                "cells": Out(layouts.cells(p).elem_shape),
                "by_output": Out(layouts.activity(p).elem_shape),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        m.d.sync += self.idle.eq(self.idle & ~self.start | self.release)
        update = registered(m, self.step_ending & ~self.idle)
        outputs = registered(m, self.queue.outputs, enable=self.idle)
        filled = Cat(greater(self.queue.length, Const(cell)) for cell in range(p.window))
        occupied = registered(m, filled, enable=self.idle)
        wanted = list(outputs)

        oldest, repeated = [], []
        for cell, want in enumerate(wanted):
            older = Cat(want == other for other in wanted[:cell]).any()
            younger = [(want == wanted[at]) & occupied[at] for at in range(cell + 1, p.window)]
            oldest.append(occupied[cell] & ~older & (want < p.ports))
            repeated.append(Cat(younger).any())
        eligible = registered(m, Cat(oldest))
        backlog = registered(m, Cat(repeated))

        # Every cell starts at 1, to save a clock. Sorting by output merges those of a flow, and
        # the input's sum leaves out all but the oldest.
        neurons = [WindowNeuron(p) for _ in wanted]
        activities = [neuron.activity for neuron in neurons]
        for output in range(p.ports):
            asking = [want == output for want in wanted]
            level = registered(m, pick(asking, activities), f"to_output{output}")
            m.d.comb += self.by_output[output].eq(level)
        waiting = registered(m, Cat(level[0] for level in self.by_output), enable=self.sorted)
        counted = [Cat(level[0] & eligible[at], level[1:]) for at, level in enumerate(activities)]
        input_sum = _sum(m, "input_sum", counted, p.port_sum)
        length_drive = Mux(
            self.longer, p.tuning.weights.length, Mux(self.shorter, -p.tuning.weights.length, 0)
        )

        for cell, neuron in enumerate(neurons):
            m.submodules[f"neuron{cell}"] = neuron
            own = p.tuning.weights.bias + p.age_drive[cell]
            drive = Mux(backlog[cell], own + p.tuning.weights.backlog, own)
            m.d.comb += [
                neuron.load.eq(self.idle),
                neuron.update.eq(update),
                neuron.occupied.eq(filled[cell]),
                neuron.eligible.eq(eligible[cell]),
                neuron.drive.eq(drive + length_drive if p.tuning.weights.length else drive),
                neuron.input_sum.eq(input_sum),
                neuron.output_sum.eq(select(wanted[cell], list(self.output_sums))),
            ]
        m.d.comb += [
            self.cells.outputs.eq(outputs),
            self.cells.eligible.eq(eligible),
            self.cells.waiting.eq(waiting),
            self.cells.backlogged.eq(backlog[0] & eligible[0]),
        ]
        return m


class WindowNeuron(wiring.Component):
    """An integrator, whose `activity` is its potential, floored and saturated.

    `load` starts it, with activity 1 if its place in the window is `occupied`. `update` adds
    `drive` and its own feedback, and subtracts the weighted sums of its input and its output. The
    drive must have been steady for two clocks by then, and the sums for one.
    """

    def __init__(self, parameters: WindowParameters) -> None:
        self.parameters = p = parameters
        w = p.tuning.weights
        lowest, highest = (w.bias + extreme(p.age_drive) for extreme in (min, max))
        super().__init__(
            {name: In(1) for name in ("load", "update", "occupied", "eligible")}
            | {
                "drive": In(range(lowest - w.length, highest + w.backlog + w.length + 1)),
                "input_sum": In(p.sum_bits),
                "output_sum": In(p.sum_bits),
                "activity": Out(p.activity_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p, weights = Module(), self.parameters, self.parameters.tuning.weights
        potential = Signal(shape(p.potential), reset_less=True)
        level = Signal(p.activity_bits, reset_less=True)
        excited = registered(m, potential + (self.drive + _times(level, weights.feedback)))
        inhibited = registered(m, excited - _times(self.input_sum, weights.row))
        rivals = registered(m, self.output_sum)
        moved = inhibited - _times(rivals, weights.column)
        with m.If(self.load):
            m.d.sync += [potential.eq(weights.start), level.eq(self.occupied)]
        with m.Elif(self.update):
            m.d.sync += [
                potential.eq(fit(moved, p.potential)),
                level.eq(
                    Mux(self.eligible, requantise(moved, p.potential.fraction, p.activity), 0)
                ),
            ]
        m.d.comb += self.activity.eq(level)
        return m


class PipelinedSum(wiring.Component):
    """The saturated sum of unsigned terms, four of them in a clock: an adder tree."""

    def __init__(self, count: int, width: int, total: Format) -> None:
        self._format = total
        super().__init__({"terms": In(ArrayLayout(width, count)), "total": Out(total.width)})

    def elaborate(self, platform: object) -> Module:
        m, terms, stage = Module(), list(self.terms), 0
        while len(terms) > 1 or not stage:
            groups = [terms[at : at + SUM_FAN_IN] for at in range(0, len(terms), SUM_FAN_IN)]
            terms = [
                registered(m, fit(_balanced(group), self._format), f"partial_sum{stage}_{at}")
                for at, group in enumerate(groups)
            ]
            stage += 1
        m.d.comb += self.total.eq(terms[0])
        return m


def _sum(m: Module, name: str, terms: Sequence[Value], total: Format) -> Value:
    m.submodules[name] = tree = PipelinedSum(len(terms), len(terms[0]), total)
    m.d.comb += tree.terms.eq(Cat(terms))
    return tree.total


def _balanced(terms: Sequence[Value]) -> Value:
    half = len(terms) // 2
    return _balanced(terms[:half]) + _balanced(terms[half:]) if half else terms[0]


def _times(value: Value, constant: int) -> Value:
    """A product from shifts and adds, so that no multiplier is inferred."""
    terms = [value.shift_left(bit) for bit in range(constant.bit_length()) if constant >> bit & 1]
    return sum(terms[1:], terms[0]) if terms else Const(0, 1)
