"""The array of neurons, one for each cell of each input's window."""

from collections.abc import Sequence

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.fixed import fit, requantise, shape
from hopcell.gateware.logic import pick
from hopcell.gateware.pipeline import registered
from hopcell.gateware.scheduler import window_layouts as layouts
from hopcell.golden.spec.scheduler.window import SUM_FAN_IN, WindowParameters


class WindowNetwork(wiring.Component):
    """Takes a request on `i`, runs the steps, and offers the activities on `o`.

    A step is a loop of register stages. They run freely, and the neurons take their result once
    it has passed through all of them. `o` is valid `interval - 1` clocks after the request.
    """

    def __init__(self, parameters: WindowParameters) -> None:
        self.p = p = parameters
        super().__init__(
            {
                "i": In(stream.Signature(layouts.request(p))),
                "o": Out(stream.Signature(layouts.settled(p))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p, result = Module(), self.p, self.o.payload
        request = Signal(layouts.request(p), reset_less=True)
        with m.If(self.i.ready):
            m.d.sync += request.eq(self.i.payload)
        start, update, counted = self._sequence(m)
        total = _pipelined_sum(m, [queue.length for queue in request], "total_length")

        rows = [WindowRow(p) for _ in range(p.ports)]
        output_sums = [
            _pipelined_sum(m, [row.by_output[output] for row in rows], f"output_sum{output}", p)
            for output in range(p.ports)
        ]
        waiting = Signal.like(result.waiting, reset_less=True)
        with m.If(counted):
            m.d.sync += waiting.eq(Cat(level[0] for row in rows for level in row.by_output))
        m.d.comb += result.waiting.eq(waiting)
        for source, row in enumerate(rows):
            m.submodules[f"input{source}"] = row
            m.d.comb += [
                row.queue.eq(request[source]),
                row.total_length.eq(total),
                row.output_sums.eq(Cat(output_sums)),
                row.start.eq(start),
                row.update.eq(update),
                result.outputs[source].eq(request[source].outputs),
                result.eligible[source].eq(row.eligible),
                result.activity[source].eq(row.by_output),
            ]
        return m

    def _sequence(self, m: Module) -> tuple[Value, Value, Value]:
        """Strobes: start the neurons, update them, and read their starting activities."""
        p = self.p
        # Bit k is high k + 1 clocks after a request was taken.
        elapsed = Signal(p.interval - 2)
        idle, update = Signal(init=1), Signal()
        last_steps = [p.setup_clocks + p.step_clocks * (step + 1) for step in range(p.steps)]
        m.d.comb += self.i.ready.eq(idle)
        m.d.sync += [
            elapsed.eq(Cat(self.i.valid & idle, elapsed)),
            update.eq(Cat(elapsed[clock - 1] for clock in last_steps).any()),
            self.o.valid.eq(elapsed[-1] | self.o.valid & ~self.o.ready),
            idle.eq(idle & ~self.i.valid | self.o.valid & self.o.ready),
        ]
        return elapsed[p.setup_clocks], update, elapsed[p.setup_clocks + 2]


class WindowRow(wiring.Component):
    """The neurons of one input. `by_output` is their activity, sorted by the output they want."""

    def __init__(self, p: WindowParameters) -> None:
        self.p = p
        super().__init__(
            {
                "queue": In(layouts.request(p).elem_shape),
                "total_length": In(p.length_bits + p.port_bits),
                "output_sums": In(ArrayLayout(p.sum_bits, p.ports)),
                "start": In(1),
                "update": In(1),
                "eligible": Out(p.window),
                "by_output": Out(ArrayLayout(p.activity_bits, p.ports)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p, wanted = Module(), self.p, list(self.queue.outputs)
        activities = [
            Signal(shape(p.activity), reset_less=True, name=f"activity{cell}")
            for cell in range(p.window)
        ]
        for output in range(p.ports):
            asking = [want == output for want in wanted]
            level = registered(m, pick(asking, activities), f"to_output{output}")
            m.d.comb += self.by_output[output].eq(level)

        scaled = registered(m, _times(self.queue.length, p.ports), "scaled_length")
        longer = registered(m, scaled > self.total_length, "longer")
        shorter = registered(m, scaled < self.total_length, "shorter")
        bias, length = p.weights.bias, p.weights.length
        drive = Mux(longer, bias + length, Mux(shorter, bias - length, bias))
        input_sum = _pipelined_sum(m, activities, "input_sum", p)
        shared = registered(m, drive - _times(input_sum, p.weights.row), "shared_drive")

        occupied = [self.queue.length > cell for cell in range(p.window)]
        occupied = [registered(m, bit, f"occupied{cell}") for cell, bit in enumerate(occupied)]
        for cell, want in enumerate(wanted):
            older = Cat(want == other for other in wanted[:cell]).any()
            younger = [(want == wanted[at]) & occupied[at] for at in range(cell + 1, p.window)]
            eligible = registered(m, occupied[cell] & ~older & (want < p.ports), f"eligible{cell}")
            backlog = registered(m, Cat(younger).any(), f"backlog{cell}")
            m.d.comb += self.eligible[cell].eq(eligible)
            self._neuron(m, cell, activities[cell], backlog, shared)
        return m

    def _neuron(
        self, m: Module, cell: int, activity: Signal, backlog: Value, shared: Value
    ) -> None:
        p, weights, eligible = self.p, self.p.weights, self.eligible[cell]
        potential = Signal(shape(p.potential), reset_less=True, name=f"potential{cell}")
        # Three terms of few input bits cost less as one table than as adders.
        table = Array(
            Const(p.age_drive[cell] + weights.backlog * extra + weights.feedback * level)
            for extra in (0, 1)
            for level in range(p.activity.max_code + 1)
        )
        own = registered(m, potential + table[Cat(activity, backlog)], f"own{cell}")
        excited = registered(m, own + shared, f"excited{cell}")
        output_sum = self.output_sums.as_value().word_select(self.queue.outputs[cell], p.sum_bits)
        rivals = registered(m, output_sum, f"rivals{cell}")
        moved = excited - _times(rivals, weights.column)
        with m.If(self.start):
            m.d.sync += [potential.eq(weights.start), activity.eq(eligible)]
        with m.Elif(self.update):
            level = requantise(moved, p.potential.fraction, p.activity)
            m.d.sync += [
                potential.eq(fit(moved, p.potential)),
                activity.eq(Mux(eligible, level, 0)),
            ]


def _times(value: Value, constant: int) -> Value:
    """A product from shifts and adds, so that no multiplier is inferred."""
    terms = [value.shift_left(bit) for bit in range(constant.bit_length()) if constant >> bit & 1]
    return sum(terms[1:], terms[0]) if terms else Const(0, 1)


def _pipelined_sum(
    m: Module, terms: Sequence[Value], name: str, saturate: WindowParameters | None = None
) -> Value:
    """The sum, `sum_clocks(len(terms))` clocks later."""
    groups = [_balanced(terms[at : at + SUM_FAN_IN]) for at in range(0, len(terms), SUM_FAN_IN)]
    groups = [fit(group, saturate.port_sum) for group in groups] if saturate else groups
    held = [registered(m, group, f"{name}_{len(terms)}_{at}") for at, group in enumerate(groups)]
    return held[0] if len(held) == 1 else _pipelined_sum(m, held, name, saturate)


def _balanced(terms: Sequence[Value]) -> Value:
    half = len(terms) // 2
    return _balanced(terms[:half]) + _balanced(terms[half:]) if half else terms[0]
