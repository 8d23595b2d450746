"""The stage that makes a legal schedule of whatever the neurons settled on."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from hopcell.gateware.scheduler import window_layouts as layouts
from hopcell.gateware.scheduler.matching import Matcher
from hopcell.golden.spec.scheduler.window import WindowParameters


class WindowRounds(wiring.Component):
    """Matches the most active neurons first. `o` is valid `matching_clocks` after `i` was taken."""

    def __init__(self, parameters: WindowParameters) -> None:
        self.p = p = parameters
        super().__init__(
            {
                "i": In(stream.Signature(layouts.settled(p))),
                "o": Out(stream.Signature(layouts.schedule(p))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.p
        m.submodules.matcher = matcher = Matcher(p.ports, p.ports, len(p.thresholds))
        settled = Signal(layouts.settled(p), reset_less=True)
        idle, loaded, starting, encoded = Signal(init=1), Signal(), Signal(), Signal()
        with m.If(idle):
            m.d.sync += settled.eq(self.i.payload)
        m.d.comb += [self.i.ready.eq(idle), matcher.start.eq(starting)]
        m.d.sync += [
            loaded.eq(self.i.valid & idle),
            starting.eq(loaded),
            encoded.eq(matcher.done),
            self.o.valid.eq(encoded | self.o.valid & ~self.o.ready),
            idle.eq(idle & ~self.i.valid | self.o.valid & self.o.ready),
        ]
        self._request(m, matcher, settled, *self._guard(m, settled, loaded))
        for source in range(p.ports):
            self._choose(m, source, matcher.match[source], settled, encoded)
        return m

    def _guard(self, m: Module, settled: View, loaded: Value) -> tuple[Value, Value]:
        """The input whose oldest cell owns the first round, and that cell's output, or zeros."""
        p = self.p
        turn, slots_since = Signal(p.ports, init=1), Signal(range(p.guard_period))
        claimant, claimed = Signal(p.ports), Signal(p.ports)
        due = (
            turn
            & Cat(cells[0] for cells in settled.eligible)
            & (slots_since == 0).replicate(p.ports)
        )
        wanted = reduce(or_, [Mux(turn[at], settled.outputs[at][0], 0) for at in range(p.ports)])
        m.d.sync += [claimant.eq(0), claimed.eq(0)]
        with m.If(loaded):
            m.d.sync += [
                claimant.eq(due),
                claimed.eq(Cat(due.any() & (wanted == output) for output in range(p.ports))),
                slots_since.eq(slots_since + 1),
            ]
            with m.If(slots_since == p.guard_period - 1):
                m.d.sync += [slots_since.eq(0), turn.eq(turn.rotate_left(1))]
        return claimant, claimed

    def _request(
        self, m: Module, matcher: Matcher, settled: View, claimant: Value, claimed: Value
    ) -> None:
        p = self.p
        threshold = Signal(p.activity_bits, init=p.thresholds[0])
        for turn, following in enumerate([*p.thresholds[1:], p.thresholds[0]]):
            with m.If(matcher.sampling[turn]):
                m.d.sync += threshold.eq(following)
        for source in range(p.ports):
            # In plain logic, since a comparison of so few bits would waste a carry chain.
            active = Cat(_at_least(level, threshold) for level in settled.activity[source])
            asking = active & settled.waiting[source] & ~claimed
            m.d.comb += matcher.requests[source].eq(Mux(claimant[source], claimed, asking))

    def _choose(self, m: Module, source: int, match: Value, settled: View, encoded: Value) -> None:
        """Only an eligible cell can be sent, which keeps flow order whatever the match is."""
        matched, output = Signal(reset_less=True), Signal(self.p.port_bits, reset_less=True)
        m.d.sync += [matched.eq(match.any()), output.eq(_position(match))]
        wanting = Cat(matched & (want == output) for want in settled.outputs[source])
        chosen = wanting & settled.eligible[source]
        choice = self.o.payload[source]
        with m.If(encoded):
            m.d.sync += [
                choice.sends.eq(chosen.any()),
                choice.cell.eq(_position(chosen)),
                choice.output.eq(output),
            ]


def _position(one_hot: Value) -> Value:
    places = range(len(one_hot))
    return Cat(
        Cat(one_hot[at] for at in places if at >> bit & 1).any()
        for bit in range((len(one_hot) - 1).bit_length())
    )


def _at_least(value: Value, bound: Value) -> Value:
    result = Value.cast(1)
    for bit, limit in zip(value, bound, strict=True):
        result = Mux(bit ^ limit, bit, result)
    return result
