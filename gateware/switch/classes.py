"""Priority classes: which one an output favours, and which one a crosspoint reads."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import pulse_history
from hopcell.gateware.scheduler.matching import after_first
from hopcell.gateware.switch.layouts import input_state
from hopcell.gateware.switch.parts import control, drive, members, stepped
from hopcell.golden.spec.switch import QUANTUM_BEATS, SwitchParameters


def below_highest(classes: Value) -> Value:
    return after_first(classes[::-1])[::-1]


def highest(classes: Value) -> Value:
    return classes & ~below_highest(classes)


class ClassSelector(wiring.Component):
    """Selects the queue that a crosspoint reads: the output's favoured class, or else its highest.

    Members:
        occupied: The classes that have beats here.
        switching: The selection is about to change, so the input must not choose this crosspoint.
        outranked: The input or the output would rather serve another class.
        offers: The classes that could be sent soon. An output favours only such a class, and so
            does not stand idle for an input that is busy elsewhere.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        count = parameters.priorities
        super().__init__(
            members("chosen owner urgent", "switching outranked")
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

        is_soon = Mux(self.owner | self.urgent, -1, row.higher_classes)
        offers = control(m, self.occupied & ~row.lower_classes & is_soon[: len(selected)])
        is_passed_over = (self.favoured & ~selected).any() | (row.lower_classes & selected).any()
        outranked = control(m, is_passed_over)
        drive(m, self, offers=offers, outranked=outranked)
        return m


class ClassArbiter(wiring.Component):
    """Names the class that one output favours, among those on offer.

    That is the highest, or with weights the highest that is not in debt. A class runs up a debt
    for each quantum times its weight that it sends, and a round ends when all on offer have one.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters, count = parameters, parameters.priorities
        super().__init__(
            {"slot": In(1), "offers": In(count), "took": In(count), "favoured": Out(count)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        on_offer = control(m, self.offers)
        if self.parameters.class_weights:
            in_credit = on_offer & ~self._debts(m, on_offer)
            # Between two rounds the choice stays, so that a lone class is not interrupted.
            with m.If(in_credit.any() | ~(self.favoured & on_offer).any()):
                m.d.sync += self.favoured.eq(highest(in_credit))
        else:
            m.d.sync += self.favoured.eq(highest(on_offer))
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
