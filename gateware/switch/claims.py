"""Properties of the switch, as components whose output `holds` must always be 1."""

from amaranth import Cat, Module, Signal, Value

from hopcell.gateware.scheduler.voq_claims import Claim, is_matching
from hopcell.gateware.switch.dispatcher import Dispatcher


class LegalTransfers(Claim):
    """Each slot moves a matching, and no port changes partner in the middle of a burst."""

    subject: Dispatcher

    def condition(self, m: Module) -> Value:
        serving, final = self.subject.serving.as_value(), self.subject.final.as_value()
        mid_burst = Signal(len(serving))
        m.d.sync += mid_burst.eq(serving & ~final | ~serving & mid_burst)
        return is_matching(self.subject.serving.shape()(Cat(serving | mid_burst)))
