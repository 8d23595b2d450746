"""Priority classes: which one an output favours, and which one a crosspoint reads."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import pulse_history
from hopcell.gateware.scheduler.matching import after_first
from hopcell.gateware.switch.layouts import input_state
from hopcell.gateware.switch.parts import control, drive, masked, members, stepped
from hopcell.golden.spec.switch import QUANTUM_BEATS, REST_CLOCKS, SwitchParameters


def below_highest(classes: Value) -> Value:
    return after_first(classes[::-1])[::-1]


def highest(classes: Value) -> Value:
    return classes & ~below_highest(classes)


class ClassPrecedence(wiring.Component):
    """Picks the highest class that is `waiting`, except that one which has just run out rests.

    A change of class takes about 8 clocks, so short frames of a high class could otherwise fill all
    the time with changes. Instead the lower classes get a turn, and the high frames that gather
    meanwhile leave together. This is exhaustive polling (Takagi, 1986), which costs a high class
    some latency but none of its rate.

    Members:
        lagging: The classes with a long queue, which must not rest.
    """

    def __init__(self, classes: int) -> None:
        super().__init__(
            dict.fromkeys(("waiting", "lagging"), In(classes))
            | dict.fromkeys(("first", "resting"), Out(classes))
        )

    def elaborate(self, platform: object) -> Module:
        m, waiting, resting = Module(), self.waiting, self.resting
        rested_clocks = Signal(range(REST_CLOCKS))
        # The lowest class has nobody to give way to.
        runs_out = self.first & ~waiting & ~self.lagging & ~resting & ~1
        with m.If(runs_out.any()):
            m.d.sync += [resting.eq(resting | runs_out), rested_clocks.eq(0)]
        with m.Else():
            m.d.sync += rested_clocks.eq(rested_clocks + 1)
            with m.If(rested_clocks == REST_CLOCKS - 1):
                m.d.sync += resting.eq(0)
        awake = waiting & ~resting
        m.d.sync += self.first.eq(Mux(awake.any(), highest(awake), highest(waiting)))
        return m


class ClassSelector(wiring.Component):
    """Selects the queue that a crosspoint reads: the output's favoured class, or else its highest.

    Members:
        occupied: The classes that have beats here.
        ran_out: The connection has ended for lack of beats, although more may have come since.
        switching: The selection is about to change, so the input must not choose this crosspoint.
        outranked: The input or the output would rather serve another class.
        offers: The classes that could be sent soon. An output favours only such a class, and so
            does not stand idle for an input that is busy elsewhere.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        count = parameters.priorities
        super().__init__(
            members("chosen owner urgent ran_out", "switching outranked")
            | dict.fromkeys(("occupied", "favoured"), In(count))
            | {"input": In(input_state(parameters)), "selected": Out(count, init=1)}
            | {"offers": Out(count)}
        )

    def elaborate(self, platform: object) -> Module:
        m, row, selected = Module(), self.input, self.selected
        favoured_here = self.favoured & self.occupied
        wanted = control(m, Mux(favoured_here.any(), favoured_here, highest(self.occupied)))
        differs = (wanted & ~selected).any() & ~self.owner
        changing = control(m, differs & ~self.chosen)
        with m.If(changing & differs & ~self.chosen):
            m.d.sync += selected.eq(wanted)
        # The crosspoint takes two more clocks to learn whether it owes in the new class.
        changed = pulse_history(m, changing, 2)
        drive(m, self, switching=differs | changed.any())

        is_soon = Mux(self.urgent, -1, row.higher_classes)[: len(selected)] & ~row.lower_classes
        offered = Mux(self.owner, self.occupied, self.occupied & is_soon)
        offers = control(m, offered & ~masked(selected, self.ran_out))
        is_passed_over = (self.favoured & ~selected).any() | (row.lower_classes & selected).any()
        outranked = control(m, is_passed_over)
        drive(m, self, offers=offers, outranked=outranked)
        return m


class ClassArbiter(wiring.Component):
    """Names the class that one output favours, among those on offer.

    `ClassPrecedence` picks it, with weights from those that are not in debt. A class runs up a debt
    for each quantum times its weight that it sends, and a round ends when all on offer have one.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters, count = parameters, parameters.priorities
        super().__init__(
            dict.fromkeys(("offers", "lagging", "took"), In(count))
            | {"slot": In(1), "favoured": Out(count)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.precedence = precedence = ClassPrecedence(self.parameters.priorities)
        waiting = on_offer = control(m, self.offers)
        if self.parameters.class_weights:
            in_credit = on_offer & ~self._debts(m, on_offer)
            # Between two rounds the choice stays, so that a lone class is not interrupted.
            waiting = Mux(in_credit.any(), in_credit, self.favoured & on_offer)
        lagging = control(m, self.lagging)
        drive(m, precedence, waiting=waiting, lagging=lagging)
        drive(m, self, favoured=precedence.first)
        return m

    def _debts(self, m: Module, on_offer: Value) -> Value:
        p = self.parameters
        in_debt = Signal(p.priorities)
        refund = control(m, self.slot & on_offer.any() & ~(on_offer & ~in_debt).any())
        class_took = control(m, self.took)
        for number, weight in enumerate(p.class_weights):
            quantum = weight * QUANTUM_BEATS
            beats = Signal(range(quantum), name=f"class{number}_beats")
            debt = Signal(p.debt_bits, name=f"class{number}_debt")
            with m.If(class_took[number]):
                m.d.sync += beats.eq(Mux(beats == quantum - 1, 0, beats + 1))
            charge = class_took[number] & (beats == quantum - 1)
            charge = control(m, charge, f"class{number}_charge")
            up, down = charge & ~refund & ~debt.all(), refund & ~charge & debt.any()
            m.d.sync += [debt.eq(stepped(debt, up, down)), in_debt[number].eq(debt.any())]
        return in_debt
