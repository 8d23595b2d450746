"""The `fnn` core: the layers between two streams."""

from itertools import accumulate as running_totals

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from hopcell.gateware.fnn.centroids import defuzzify
from hopcell.gateware.fnn.choice import choose
from hopcell.gateware.fnn.grades import fuzzify
from hopcell.gateware.fnn.rules import accumulate, fire
from hopcell.gateware.fnn.timeline import Timeline
from hopcell.gateware.streams import RegisterSlice, axis
from hopcell.golden.spec.fnn.core import FIELD_BITS, FnnParameters


class Selector(wiring.Component):
    """Gives a decision on `m_axis` for each request on `s_axis`, in order.

    It takes a request every `parameters.interval` clocks, and answers `parameters.latency` clocks
    later. The layers never stall: a request enters only if the output queue has a place for it.
    """

    def __init__(self, parameters: FnnParameters) -> None:
        self._parameters = parameters
        self._places = parameters.latency // parameters.interval + 2
        request, decision = sum(parameters.request_fields), sum(parameters.decision_fields)
        super().__init__({"s_axis": In(axis(request)), "m_axis": Out(axis(decision))})

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self._parameters
        start = Signal()
        t = Timeline(m, start, p.latency, p.interval)
        beat = t.register(self.s_axis.payload.data, "request", self.s_axis.ready)
        ends = running_totals(p.request_fields)
        request = [beat[end - n : end] for end, n in zip(ends, p.request_fields, strict=True)]

        lanes = fire(t, p, *fuzzify(t, p, request[:-2]))
        scores = defuzzify(t, p, *accumulate(t, p, lanes))
        choice, done = choose(t, p, request, scores)
        kept = [t.register(score, "score", t.at(time)) for time, score in scores.items()]
        fields = [Cat(score, Const(0, FIELD_BITS - len(score))) for score in kept]
        freed = self._deliver(m, Cat(*fields, choice), t.at(done))
        self._admit(t, start, freed)
        return m

    def _deliver(self, m: Module, decision: Value, valid: Value) -> Value:
        """Queue the decisions for the output. The result is high when one leaves the queue."""
        m.submodules.queue = queue = SyncFIFO(width=len(decision), depth=self._places)
        m.submodules.outlet = outlet = RegisterSlice(self.m_axis.payload.shape())
        wiring.connect(m, outlet.o, wiring.flipped(self.m_axis))
        m.d.comb += [
            queue.w_data.eq(decision),
            queue.w_en.eq(valid),
            queue.r_en.eq(outlet.i.ready),
            outlet.i.valid.eq(queue.r_rdy),
            outlet.i.payload.eq(queue.r_data),
        ]
        return queue.r_rdy & queue.r_en

    def _admit(self, t: Timeline, start: Signal, freed: Value) -> None:
        taken = self.s_axis.valid & self.s_axis.ready
        busy = Signal()
        promised = Signal(range(self._places + 1))
        t.m.d.sync += [
            start.eq(taken),
            busy.eq(taken | (busy & ~t.at(self._parameters.interval - 3))),
            promised.eq(promised + start - freed),
            self.s_axis.ready.eq(~taken & ~busy & (promised < self._places)),
        ]
