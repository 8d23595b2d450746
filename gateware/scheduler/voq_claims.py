"""Properties of the VOQ scheduler, as components whose output `holds` must always be 1."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.properties import always, keeps_handshake
from hopcell.gateware.scheduler.matching import after_first, column, matrix
from hopcell.gateware.scheduler.network import SETTLED
from hopcell.gateware.scheduler.voq import Arbiter, VoqScheduler
from hopcell.golden.spec.scheduler.voq import VoqParameters


def is_matching(pairs: Value) -> Value:
    """Whether no row and no column of a `matrix` has two bits set."""
    ports = [*pairs, *(column(pairs, j) for j in range(len(pairs[0])))]
    return ~Cat(bits & after_first(bits) for bits in ports).any()


class Claim(wiring.Component):
    """A property of `subject`, all of whose inputs are free."""

    def __init__(self, subject: wiring.Component) -> None:
        self.subject = subject
        members = subject.signature.flatten(subject)
        self._inputs = Cat(value for _, member, value in members if member.flow == In)
        super().__init__({"free": In(len(self._inputs)), "holds": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.subject = self.subject
        m.d.comb += self._inputs.eq(self.free)
        m.d.comb += self.holds.eq(self.condition(m))
        return m

    def condition(self, m: Module) -> Value:
        raise NotImplementedError


class KeepsHandshake(Claim):
    """The subject's `m_axis` never withdraws or changes a beat before it is taken."""

    def condition(self, m: Module) -> Value:
        return keeps_handshake(m, self.subject.m_axis)


class LegalSchedules(Claim):
    """Each request gets one schedule: a matching of free ports with a cell between them."""

    subject: VoqScheduler

    def condition(self, m: Module) -> Value:
        core, p = self.subject, self.subject.parameters
        request = core.request(core.s_axis.payload.data)
        allowed, pending = Signal(matrix(p.inputs, p.outputs)), Signal()
        with m.If(core.s_axis.valid & core.s_axis.ready):
            m.d.sync += pending.eq(1)
            for i, lengths in enumerate(request.lengths):
                waiting = Cat(length != 0 for length in lengths) & ~request.busy_outputs
                m.d.sync += allowed[i].eq(Mux(request.busy_inputs[i], 0, waiting))
        with m.Elif(core.m_axis.valid & core.m_axis.ready):
            m.d.sync += pending.eq(0)
        schedule = core.m_axis.payload.data
        legal = is_matching(allowed.shape()(schedule)) & ~(schedule & ~allowed.as_value()).any()
        return (pending != core.s_axis.ready) & (~core.m_axis.valid | pending & legal)


class BoundedWait(Claim):
    """No request goes unmatched for more than `slots` in a row, whichever neurons fire.

    It assumes that a port is busy only in the `busy_slots` after one of its matches. Slots follow
    each other without a pause, so that the prover can take one in each step.
    """

    def __init__(self, parameters: VoqParameters, busy_slots: int, slots: int) -> None:
        self.busy_slots, self.slots = busy_slots, slots
        self.period = parameters.latency + 1
        super().__init__(Arbiter(parameters))

    def condition(self, m: Module) -> Value:
        arbiter = self.subject
        # The network is left out, all but its timing.
        elapsed = Signal(SETTLED)
        starts, ends = arbiter.i.valid & arbiter.i.ready, arbiter.o.valid & arbiter.o.ready
        m.d.sync += elapsed.eq(Cat(starts, elapsed))
        m.d.comb += [arbiter.settled.eq(elapsed[-1]), arbiter.i.valid.eq(1), arbiter.o.ready.eq(1)]

        offered, match = arbiter.i.payload, arbiter.o.payload
        ports = [*match, *(column(match, j) for j in range(len(offered.busy_outputs)))]
        may_be_busy = []
        for matches in ports:
            recent = Signal(self.busy_slots)
            with m.If(ends):
                m.d.sync += recent.eq(Cat(matches.any(), recent))
            may_be_busy.append(recent.any())
        fair = ~starts | ~(Cat(offered.busy_inputs, offered.busy_outputs) & ~Cat(may_be_busy)).any()

        in_time = []
        for asks, matched in zip(offered.requests.as_value(), match.as_value(), strict=True):
            # Counted in ones, which the prover relates to the guard's state far more easily.
            asked, waited = Signal(), Signal(self.slots + 1)
            with m.If(starts):
                m.d.sync += asked.eq(asks)
            with m.If(ends):
                m.d.sync += waited.eq(Mux(asked & ~matched, Cat(1, waited), 0))
            in_time.append(~waited[-1])
        return ~always(m, fair) | Cat(in_time).all()
