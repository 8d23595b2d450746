"""The scheduler for virtual output queues: Hopfield, or iSLIP to compare it with."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import registered
from hopcell.gateware.scheduler.drives import Drives, lengths_layout
from hopcell.gateware.scheduler.guard import Guard
from hopcell.gateware.scheduler.matching import Matcher, matrix
from hopcell.gateware.scheduler.network import PriceNetwork
from hopcell.gateware.streams import axis
from hopcell.golden.spec.scheduler.voq import VoqParameters


class Arbiter(wiring.Component):
    """Answers each beat of requests with a legal schedule, whatever the network says.

    It takes one beat at a time. The schedule follows after `parameters.latency` clocks, and the
    next beat can come in the clock after the schedule has left.

    Members:
        firing: The pairs that may ask in the next slot's first round, read when `settled` is high.
        last_match: Each input's latest match, in any round of any slot.
        sending: The pairs of the last schedule, and earlier ones whose ports have both been busy
            since, as they are in the middle of a frame.
    """

    def __init__(self, parameters: VoqParameters) -> None:
        self.parameters = p = parameters
        self.pairs = pairs = matrix(p.inputs, p.outputs)
        fields = {"requests": pairs, "busy_inputs": p.inputs, "busy_outputs": p.outputs}
        super().__init__(
            {
                "i": In(stream.Signature(StructLayout(fields))),
                "o": Out(stream.Signature(pairs)),
                "settled": In(1),
                "firing": In(pairs),
                "last_match": Out(pairs),
                "sending": Out(pairs),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        m.submodules.matcher = matcher = Matcher(
            p.inputs, p.outputs, p.round_count, "loyal" if p.is_neural else "first round"
        )
        idle = Signal(init=1)
        offered = self.i.payload
        request = registered(m, offered, enable=idle)
        m.d.comb += [self.i.ready.eq(idle), matcher.start.eq(self.i.valid & idle)]
        m.d.comb += self.o.payload.eq(matcher.match)
        m.d.sync += idle.eq(idle & ~self.i.valid | self.o.valid & self.o.ready)
        m.d.sync += self.o.valid.eq(matcher.finishing | self.o.valid & ~self.o.ready)

        first, reserved = self._favour(m, matcher, request)
        m.d.comb += [
            matcher.busy_inputs.eq(offered.busy_inputs),
            matcher.one_try.eq(reserved),
            matcher.busy_outputs.eq(request.busy_outputs),
            matcher.requests.eq(request.requests),
        ]
        for i in range(p.inputs):
            m.d.comb += matcher.first_requests[i].eq(offered.requests[i] & first[i])
            continues = Mux(request.busy_inputs[i], self.sending[i] & request.busy_outputs, 0)
            with m.If(matcher.done):
                m.d.sync += self.sending[i].eq(matcher.match[i] | continues)
        return m

    def _favour(self, m: Module, matcher: Matcher, request: Value) -> tuple[list[Value], Value]:
        """Each input's first-round mask, and the inputs that sit out the later rounds."""
        p = self.parameters
        if not p.is_neural:
            return [(1 << p.outputs) - 1] * p.inputs, 0
        m.submodules.guard = guard = Guard(p)
        m.d.comb += [
            guard.start.eq(matcher.start),
            guard.requests.eq(request.requests),
            guard.served.eq(self.sending),
            self.last_match.eq(matcher.last_match),
        ]
        first = Signal(self.pairs, name="first_round")
        for i in range(p.inputs):
            firing = Mux(guard.reserved[i], 0, self.firing[i])
            with m.If(self.settled):
                m.d.sync += first[i].eq(guard.claimed & guard.watched[i] | ~guard.claimed & firing)
        return list(first), guard.reserved


def add_network(m: Module, arbiter: Arbiter, lengths: Value) -> None:
    """Steer `arbiter` by `lengths`, which must come with its requests. iSLIP has no network."""
    p, start = arbiter.parameters, arbiter.i.ready & arbiter.i.valid
    if not p.is_neural:
        return
    m.submodules.drives = drives = Drives(p)
    m.submodules.network = network = PriceNetwork(
        p.inputs, p.outputs, p.weight_bits, p.bonus, p.price_limits, relax_columns=True
    )
    m.d.comb += [
        drives.idle.eq(arbiter.i.ready),
        drives.start.eq(start),
        drives.lengths.eq(lengths),
        drives.busy_outputs.eq(arbiter.i.payload.busy_outputs),
        drives.served.eq(arbiter.sending),
        network.start.eq(start),
        network.weights.eq(drives.weights),
        network.urgent.eq(drives.urgent),
        network.enabled.eq(drives.eligible),
        network.connected.eq(arbiter.last_match),
        arbiter.settled.eq(network.settled),
        arbiter.firing.eq(network.firing),
    ]


class VoqScheduler(wiring.Component):
    """Takes queue lengths and busy ports on `s_axis`, and gives a matching on `m_axis`."""

    def __init__(self, parameters: VoqParameters) -> None:
        self.parameters = p = parameters
        self.request = StructLayout(
            {"lengths": lengths_layout(p), "busy_inputs": p.inputs, "busy_outputs": p.outputs}
        )
        super().__init__(
            {"s_axis": In(axis(self.request.size)), "m_axis": Out(axis(p.inputs * p.outputs))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.arbiter = arbiter = Arbiter(self.parameters)
        request = self.request(self.s_axis.payload.data)
        add_network(m, arbiter, request.lengths)
        waiting = Cat(length.any() for row in request.lengths for length in row)
        m.d.comb += [
            arbiter.i.payload.eq(Cat(waiting, request.busy_inputs, request.busy_outputs)),
            arbiter.i.valid.eq(self.s_axis.valid),
            self.s_axis.ready.eq(arbiter.i.ready),
            self.m_axis.payload.data.eq(arbiter.o.payload),
            self.m_axis.valid.eq(arbiter.o.valid),
            arbiter.o.ready.eq(self.m_axis.ready),
        ]
        return m
