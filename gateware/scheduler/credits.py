"""The credits by which an output shares itself among its queues."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import registered
from hopcell.gateware.scheduler.matching import RoundRobin, position
from hopcell.golden.spec.scheduler.voq import DEBT_BITS, PLENTY_BITS, VoqParameters

# Bit k of a `phase` is high k clocks after a slot has started.
PHASES = 9
# A change of a count takes five clocks from these: address, read, add, write, and show its weight.
DEBIT, CREDIT = 1, 4


class Credits(wiring.Component):
    """Counts the credits of one output's queues, after Kumar, Pan and Shah.

    In each slot the queue that sent a cell pays a credit or owes one, and the next hungry queue
    in round-robin order gets one. Only those two counts change, so all share a small RAM and one
    adder. If none sent a cell and every hungry queue has plenty, no credit is handed out.

    Members:
        phase: Bit k is high k clocks after the slot has started.
        served: The queue that sent a cell in the slot before, if any. Steady in phases 1 to 5.
        hungry: The queues that have more cells than credits, read in phase 3.
        withhold: Hand out no credit in this slot. Read in phase 3.
        weights: The number of bits in each queue's count. Steady in phases 1 to 5.
        covered: The same in ones: bit k says that a count is at least 2 ** k.
        owing: The queues whose count is negative. Their `weights` mean nothing.
    """

    def __init__(self, parameters: VoqParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                "phase": In(PHASES),
                "served": In(p.inputs),
                "hungry": In(p.inputs),
                "withhold": In(1),
                "weights": Out(ArrayLayout(p.weight_bits, p.inputs)),
                "covered": Out(ArrayLayout(p.length_bits, p.inputs)),
                "owing": Out(p.inputs),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p, phase = Module(), self.parameters, self.phase
        # The top bit is the sign.
        count_bits = max(p.length_bits, DEBT_BITS + 1) + 1
        m.submodules.counts = counts = Ram(count_bits, p.inputs)
        read, write = counts.read, counts.write

        address = Signal(range(p.inputs))
        selected = Signal()
        credited = self._choose(m, was_idle=~selected)
        with m.If(phase[DEBIT]):
            m.d.sync += [address.eq(position(self.served)), selected.eq(self.served.any())]
        with m.Elif(phase[CREDIT]):
            m.d.sync += [address.eq(position(credited)), selected.eq(credited.any())]

        # A count is zero until it is `stored`, so a reset need not clear the RAM.
        stored = Signal(p.inputs)
        adding = phase[CREDIT + 2]
        just_debited = registered(m, selected & phase[CREDIT]) & (address == registered(m, address))
        was_stored = registered(m, stored.bit_select(address, 1) | just_debited)
        step = Cat(1, ~adding).as_signed()
        count = registered(m, Mux(was_stored, read.data + step, step)[:count_bits])
        beyond_debt = count[-1] & ~count[DEBT_BITS]
        m.d.comb += [
            read.addr.eq(address),
            write.addr.eq(address),
            write.data.eq(count),
            write.en.eq(selected & ~beyond_debt & (phase[DEBIT + 3] | phase[CREDIT + 3])),
        ]

        weight = registered(m, bit_length(count[: p.length_bits]))
        places = range(p.length_bits)
        reached = registered(m, Cat(count[place:-1].any() & ~count[-1] for place in places))
        negative = registered(m, count[-1])
        for i in range(p.inputs):
            with m.If(phase[DEBIT + 4] & self.served[i] | phase[CREDIT + 4] & credited[i]):
                m.d.sync += [
                    self.weights[i].eq(weight),
                    self.covered[i].eq(reached),
                    self.owing[i].eq(negative),
                    stored[i].eq(1),
                ]
        return m

    def _choose(self, m: Module, was_idle: Value) -> Value:
        """The queue that gets this slot's credit, from phase 4."""
        m.submodules.turns = turns = RoundRobin(self.parameters.inputs)
        plenty = Cat(bits[PLENTY_BITS : PLENTY_BITS + 1].any() for bits in self.covered)
        withheld = self.withhold | was_idle & ~(self.hungry & ~plenty).any()
        credited = registered(m, Mux(withheld, 0, turns.choice), enable=self.phase[CREDIT - 1])
        m.d.comb += [
            turns.requests.eq(self.hungry),
            turns.matched.eq(credited),
            turns.move.eq(self.phase[CREDIT]),
        ]
        return credited


def bit_length(value: Value) -> Value:
    length: Value = Const(0)
    for place, bit in enumerate(value, 1):
        length = Mux(bit, place, length)
    return length
