"""Layer 5: each network's score, as the moment of its three sums over their area."""

from collections.abc import Sequence

from amaranth import Cat, Mux, Signal, Value

from hopcell.gateware.fixed import requantise, shape
from hopcell.gateware.fnn.timeline import Timeline
from hopcell.gateware.mac import MultiplyAccumulate
from hopcell.golden.spec.fnn.core import FnnParameters


def defuzzify(t: Timeline, p: FnnParameters, sums: Sequence[Value], time: int) -> dict[int, Value]:
    """Each network's score, by the one time at which it holds, from the `sums` at `time`."""
    queue = [Signal(shape(p.sum_format), reset_less=True, name="queued") for _ in sums]
    for held, total, behind in zip(queue, sums, [*queue[1:], queue[-1]], strict=True):
        t.m.d.sync += held.eq(
            Mux(t.at(time), requantise(total, p.grade_bits, p.sum_format), behind)
        )
    first = time + 1
    starts = range(first, first + len(sums), 3)
    begins = t.during(starts, "begins")

    def weigh(weights: list[int], name: str) -> Value:
        weight = t.constants(first, weights, f"{name}_weight")
        t.m.submodules[name] = mac = MultiplyAccumulate(queue[0].shape(), weight.shape(), 3)
        t.m.d.comb += [mac.a.eq(queue[0]), mac.b.eq(weight), mac.valid.eq(1), mac.first.eq(begins)]
        return mac.total

    moment = weigh([code for network in p.networks for code in network.moments], "moment")
    area = weigh([code for network in p.networks for code in network.areas], "area")
    loads = [start + 2 + MultiplyAccumulate.latency for start in starts]
    return {load + 1 + p.score_bits: _divide(t, moment, area, load, p.score_bits) for load in loads}


def _divide(t: Timeline, moment: Value, area: Value, load: int, bits: int) -> Value:
    """Long division, a bit in each clock. A moment never exceeds its area, so nothing overflows."""
    divisor = t.register(area, "divisor", t.at(load))
    rest = Signal.like(divisor, reset_less=True, name="rest")
    quotient = Signal(bits, reset_less=True, name="quotient")
    trial = rest.shift_left(1) - divisor
    fits = ~trial[-1]
    t.m.d.sync += [
        rest.eq(Mux(t.at(load), moment, Mux(fits, trial, rest.shift_left(1)))),
        quotient.eq(Cat(fits, quotient)),
    ]
    return quotient
