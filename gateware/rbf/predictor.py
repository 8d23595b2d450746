"""The `rbf` core."""

from amaranth import Module, Mux, Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.fixed import shape
from hopcell.gateware.mac import MultiplyAccumulate
from hopcell.gateware.pipeline import registered
from hopcell.gateware.rbf.pipeline import flag, scheduled, settle
from hopcell.gateware.rbf.timetable import CLOCK, LAG_LATENCY, TERM_LATENCY, Timetable
from hopcell.gateware.rbf.units import Units
from hopcell.gateware.rbf.window import Window
from hopcell.gateware.streams import axis
from hopcell.golden.spec.rbf import RbfParameters

# A term is cut here, so that each part fits one 18-bit signed multiplier.
LOW_BITS = 17


class Predictor(wiring.Component):
    """One forecast for each round-trip time, `Timetable.latency` clocks later, and one at a time.

    `user` marks a beat without a value: a loss on `s_axis`, and on `m_axis` a forecast asked for
    before the window has filled. After a loss the forecast is that of the beat before.
    """

    def __init__(self, parameters: RbfParameters) -> None:
        self._parameters, self._times = parameters, Timetable(parameters)
        self._window = Window(parameters.sample_width, parameters.window)
        port = axis(parameters.sample_width, user=1)
        super().__init__({"s_axis": In(port), "m_axis": Out(port)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.window = window = self._window
        clock, busy, ready = Signal(CLOCK, init=self._times.done + 1), Signal(), Signal(init=1)
        take = self.s_axis.valid & ready
        m.d.comb += self.s_axis.ready.eq(ready)
        m.d.comb += window.sample.eq(registered(m, self.s_axis.payload.data, "sample"))
        m.d.sync += [window.push.eq(take & ~self.s_axis.payload.user), clock.eq(clock + busy)]
        with m.If(take):
            m.d.sync += [clock.eq(0), busy.eq(1), ready.eq(0)]

        forecast = self._weigh(m, clock, self._term(m, clock), self._weight(m, clock))
        with m.If(flag(m, clock, self._times.done, 1, "done") & busy):
            m.d.sync += [busy.eq(0), self.m_axis.valid.eq(1)]
            m.d.sync += self.m_axis.payload.data.eq(Mux(window.full, forecast, 0))
            m.d.sync += self.m_axis.payload.user.eq(~window.full)
        with m.If(self.m_axis.valid & self.m_axis.ready):
            m.d.sync += [self.m_axis.valid.eq(0), ready.eq(1)]
        return m

    def _term(self, m: Module, clock: Value) -> Value:
        """The terms in the order of `linear`, then the newest reply's gap and the level's."""
        window, times, length = self._window, self._times, self._parameters.window
        lags = dict(enumerate([*range(length)] * 2, times.first_term))
        m.d.comb += window.lag.eq(scheduled(m, clock, lags, window.lag.shape(), "lag"))

        level_term = times.first_term + 2 * length
        levels = {level_term + LAG_LATENCY: 1, times.first_gated + 1 + LAG_LATENCY: 1}
        is_level = scheduled(m, clock, levels, Shape(1), "is_level")
        value = registered(m, Mux(is_level, window.level, window.lagged), "value")
        gap = registered(m, value - window.anchor, "gap")

        clips = flag(m, clock, times.first_term + length + LAG_LATENCY + 3, length, "clips")
        is_jitter = flag(m, clock, level_term + 1 + LAG_LATENCY + 3, 1, "is_jitter")
        lowest = registered(m, -window.jitter, "lowest")
        above = registered(m, gap > window.jitter, "above")
        below = registered(m, (gap + window.jitter) < 0, "below")
        unclipped = Mux(clips & below, lowest, registered(m, gap, "compared"))
        term = Mux(clips & above | is_jitter, window.jitter, unclipped)
        return registered(m, term, "term", gap.shape())

    def _weight(self, m: Module, clock: Value) -> Value:
        """Each term's weight, in step with it."""
        p, window, times = self._parameters, self._window, self._times
        weights = dict(enumerate(p.linear, times.first_term + TERM_LATENCY - 1))
        weight = scheduled(m, clock, weights, shape(p.weight), "linear_weight")
        if p.units:
            m.submodules.units = units = Units(p)
            m.d.comb += [units.clock.eq(clock), units.jitter.eq(window.jitter)]
            for index, value in enumerate((window.newest, window.level)):
                m.d.comb += units.gaps[index].eq(registered(m, value - window.anchor, "gated_gap"))
                turn = flag(m, clock, times.first_gated + index + TERM_LATENCY - 1, 1, "turn")
                weight = Mux(turn, units.gates[index], weight)
        return registered(m, weight, "weight")

    def _weigh(self, m: Module, clock: Value, term: Value, weight: Value) -> Value:
        """The anchor plus the weighted terms, four clocks after the last has been summed."""
        p, times = self._parameters, self._times
        start = times.first_term + TERM_LATENCY
        first = flag(m, clock, start, 1, "first")
        valid = flag(m, clock, start, times.terms_end - times.first_term, "valid")
        cut = min(LOW_BITS, len(term) - 1)
        totals = []
        for name, part in (("low", term[:cut]), ("high", term[cut:].as_signed())):
            mac = MultiplyAccumulate(part.shape(), weight.shape(), len(p.linear) + 2)
            m.submodules[name] = mac
            m.d.comb += [mac.a.eq(part), mac.b.eq(weight), mac.first.eq(first), mac.valid.eq(valid)]
            totals.append(mac.total)
        anchor = self._window.anchor.shift_left(p.weight_fraction)
        low = registered(m, totals[0] + anchor, "anchored")
        total = registered(m, low + totals[1].shift_left(cut), "total")
        return settle(m, total, p.sample_fraction + p.weight_fraction, p.sample, "forecast")
