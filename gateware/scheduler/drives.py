"""What each virtual output queue bids for its ports: its credits and its urgency."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import pulse_history, registered
from hopcell.gateware.scheduler.credits import PHASES, Credits
from hopcell.gateware.scheduler.matching import column, matrix
from hopcell.gateware.scheduler.network import SECOND_UPDATE
from hopcell.golden.spec.scheduler.voq import AGE_PERIOD, LEAK_PERIOD, SLACK_SLOTS, VoqParameters

# The clock after `start` in which each length has been compared with its credits.
COMPARED = 2


def lengths_layout(parameters: VoqParameters) -> ArrayLayout:
    """A length for each queue, indexed `[input][output]`."""
    return ArrayLayout(ArrayLayout(parameters.length_bits, parameters.outputs), parameters.inputs)


class Drives(wiring.Component):
    """Turns queue lengths into the drives of the neurons, so that outputs are shared fairly.

    A drive follows the credits that a queue's output has handed to it, and not its length. Credits
    go round robin, so the network never sees more than one cell a slot for any output.

    Members:
        idle: High in the clock of `start`, and low for the seven after.
        lengths, busy_outputs: This slot's, read at `start`.
        served: The queues that sent a cell in the slot before, at most one for each output.
            Steady from one to five clocks after `start`, and so are the next two.
        weights: The number of bits in each queue's count of credits.
        urgent: The queues that have waited with all the credits that they can use.
        eligible: The queues that have a cell and no debt, from two to six clocks after `start`.
    """

    def __init__(self, parameters: VoqParameters) -> None:
        self.parameters = p = parameters
        pairs = matrix(p.inputs, p.outputs)
        super().__init__(
            {
                "idle": In(1),
                "start": In(1),
                "lengths": In(lengths_layout(p)),
                "busy_outputs": In(p.outputs),
                "served": In(pairs),
                "eligible": Out(pairs),
                "weights": Out(ArrayLayout(ArrayLayout(p.weight_bits, p.outputs), p.inputs)),
                "urgent": Out(pairs),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        phase = pulse_history(m, self.start, PHASES - 1)
        # The network has read the drives for the last time in this slot.
        advance = phase[SECOND_UPDATE]
        busy = registered(m, self.busy_outputs, enable=self.idle)
        was_busy = registered(m, busy, enable=advance, reset=True)
        slot = Signal(range(LEAK_PERIOD))
        with m.If(advance):
            m.d.sync += slot.eq(slot + 1)
        age_tick = registered(m, slot[: AGE_PERIOD.bit_length() - 1].all())
        leak = registered(m, slot.all())

        credits = [Credits(p) for _ in range(p.outputs)]
        # A stalled output would only pile up credits that nobody can spend.
        unserved = Cat(~column(self.served, j).any() for j in range(p.outputs))
        stalled = registered(m, was_busy & unserved)
        for j, counter in enumerate(credits):
            m.submodules[f"credits{j}"] = counter
            m.d.comb += [
                counter.phase.eq(phase),
                counter.served.eq(column(self.served, j)),
                counter.withhold.eq(stalled[j] | leak),
            ]
        for i in range(p.inputs):
            # Counted in ones, so the top bit says that the input has time to spare.
            idle_slots = Signal(SLACK_SLOTS, name=f"idle_slots{i}")
            with m.If(advance & (age_tick | ~self.served[i].any())):
                m.d.sync += idle_slots.eq(Mux(age_tick, 0, Cat(1, idle_slots)))
            promote = registered(m, age_tick & idle_slots[-1], f"promote{i}")
            for j, counter in enumerate(credits):
                m.submodules[f"queue{i}_{j}"] = queue = QueueState(p)
                m.d.comb += [
                    queue.load.eq(self.idle),
                    queue.compared.eq(phase[COMPARED]),
                    queue.length.eq(self.lengths[i][j]),
                    queue.covered.eq(counter.covered[i]),
                    queue.owing.eq(counter.owing[i]),
                    queue.served.eq(self.served[i][j]),
                    queue.advance.eq(advance),
                    queue.age_tick.eq(age_tick),
                    queue.promote.eq(promote),
                    queue.stalled.eq(stalled[j]),
                    counter.hungry[i].eq(queue.hungry),
                    self.eligible[i][j].eq(queue.eligible),
                    self.weights[i][j].eq(counter.weights[i]),
                    self.urgent[i][j].eq(queue.urgent),
                ]
        return m


class QueueState(wiring.Component):
    """Whether one queue is `eligible` to fire, `hungry` for a credit, and `urgent`.

    A queue waits while it has a cell, wants no credit and is not served, unless its output is
    `stalled`. One that has waited since an earlier `age_tick` becomes urgent on `promote`.

    Members:
        load: Notes whether `length` is 0.
        compared: High two clocks after the last clock of `load`.
        covered: The number of bits in the queue's count of credits, in ones.
        advance: High for one clock in a slot, in which the queue ages.
        hungry: Whether it is `owing`, or its length had more bits than its count, after `compared`.
    """

    def __init__(self, parameters: VoqParameters) -> None:
        self.parameters = p = parameters
        flags = ("load", "compared", "owing", "served", "stalled", "advance", "age_tick", "promote")
        super().__init__(
            {name: In(1) for name in flags}
            | {
                "length": In(p.length_bits),
                "covered": In(p.length_bits),
                "eligible": Out(1),
                "hungry": Out(1),
                "urgent": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # An enable for every bit of every length would be the slowest net of the core.
        cells = registered(m, self.length)
        occupied = registered(m, self.length.any(), enable=self.load)
        # Two bits of each side fill a LUT.
        beyond = cells & ~self.covered
        pairs = registered(m, Cat(beyond[low : low + 2].any() for low in range(0, len(cells), 2)))
        wants_credit = registered(m, pairs.any() | self.owing, enable=self.compared)

        waits = registered(m, occupied & ~wants_credit & ~self.served & ~self.stalled)
        waited = Signal()
        with m.If(self.advance):
            m.d.sync += [
                waited.eq(waits & (waited | self.age_tick)),
                self.urgent.eq(waits & (self.urgent | waited & self.promote)),
            ]
        may_fire = registered(m, occupied & ~self.owing)
        m.d.comb += [self.hungry.eq(wants_credit), self.eligible.eq(may_fire)]
        return m
