"""Layers 1 and 2: one Gaussian grade in each clock, from a single multiplier and table."""

from collections.abc import Sequence

from amaranth import Mux, Value

from hopcell.gateware.fixed import requantise
from hopcell.gateware.fnn.timeline import Timeline
from hopcell.gateware.gaussian import Gaussian
from hopcell.gateware.mac import Multiplier
from hopcell.golden.spec.fnn.core import DISTANCE, FnnParameters


def fuzzify(t: Timeline, p: FnnParameters, measurements: Sequence[Value]) -> tuple[Value, int]:
    """Low, medium and high of each measurement in turn, and the time of the first.

    The measurements must hold from time 0 until their turn.
    """
    turns = {3 * index: value for index, value in enumerate(measurements)}
    value = t.register(t.pick(turns), "measurement", t.pick(dict.fromkeys(turns, 1)))
    low = t.constants(1, [each.low for each in p.inputs for _ in range(3)], "low")
    high = t.constants(1, [each.high for each in p.inputs for _ in range(3)], "high")
    below, above = t.register(value < low, "below"), t.register(value > high, "above")
    limited = Mux(below, t.delay(low, 1), Mux(above, t.delay(high, 1), t.delay(value, 1)))
    mean = t.constants(3, [code for each in p.inputs for code in each.means], "mean")
    offset = t.register(t.register(limited, "limited") - mean, "offset")
    distance = t.register(abs(offset)[: len(value)], "distance")
    slope = t.constants(5, [code for each in p.inputs for code in each.slopes], "slope")

    t.m.submodules.scale = scale = Multiplier(distance.shape(), slope.shape())
    t.m.submodules.gaussian = gaussian = Gaussian(p.gaussian)
    argument = t.register(requantise(scale.product, p.slope_fraction, DISTANCE), "argument")
    t.m.d.comb += [scale.a.eq(distance), scale.b.eq(slope), gaussian.argument.eq(argument)]
    # The lowest bit is always set, so that some rule always fires.
    return gaussian.value | 1, 6 + scale.latency + gaussian.latency
