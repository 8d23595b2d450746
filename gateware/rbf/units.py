"""The hidden layer: two gaps in, a weight for each of them out, at one unit per clock."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.fixed import requantise, shape
from hopcell.gateware.gaussian import Gaussian
from hopcell.gateware.mac import Multiplier, MultiplyAccumulate
from hopcell.gateware.pipeline import registered
from hopcell.gateware.rbf.pipeline import flag, scheduled, settle
from hopcell.gateware.rbf.timetable import CLOCK, DIVISION_STEPS, Timetable
from hopcell.golden.spec.rbf import (
    ACTIVATION,
    POSITION,
    REACH_BITS,
    SHARPNESS,
    SQUARED_DISTANCE,
    RbfParameters,
)


class Units(wiring.Component):
    """Turns `jitter` and `gaps` into `gates`, at the times that `Timetable` sets by `clock`."""

    def __init__(self, parameters: RbfParameters) -> None:
        self._parameters, self._times = parameters, Timetable(parameters)
        width = parameters.sample_width
        super().__init__(
            {
                "clock": In(CLOCK),
                "jitter": In(width),
                "gaps": In(signed(width + 1)).array(2),
                "gates": Out(shape(parameters.weight)).array(2),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        p, times = self._parameters, self._times
        reach = registered(m, self.jitter + p.jitter_floor, "reach").shift_left(REACH_BITS)
        load = flag(m, self.clock, times.jitter_ready, 1, "load")
        dividing = flag(m, self.clock, times.jitter_ready + 1, DIVISION_STEPS, "dividing")
        positions = [_position(m, gap, reach, load, dividing) for gap in self.gaps]
        m.submodules.gaussian = gaussian = Gaussian(ACTIVATION)
        m.d.comb += gaussian.argument.eq(self._distance(m, positions))

        first = flag(m, self.clock, times.first_activation, 1, "first")
        valid = flag(m, self.clock, times.first_activation, p.units, "valid")
        for axis, gate in enumerate(self.gates):
            mac = MultiplyAccumulate(gaussian.value.shape(), gate.shape(), p.units)
            m.submodules[f"gate{axis}"] = mac
            weights = {
                when: pair[axis] for when, pair in enumerate(p.gates, times.first_activation)
            }
            m.d.comb += [mac.a.eq(gaussian.value), mac.first.eq(first), mac.valid.eq(valid)]
            m.d.comb += mac.b.eq(scheduled(m, self.clock, weights, gate.shape(), "weight"))
            fraction = ACTIVATION.value.fraction + p.weight_fraction
            m.d.comb += gate.eq(settle(m, mac.total, fraction, p.weight, "gate"))
        return m

    def _distance(self, m: Module, positions: list[Value]) -> Value:
        """Each centre's squared distance in spreads, one centre per clock."""
        p, squares = self._parameters, []
        for axis, position in enumerate(positions):
            centres = {
                when: pair[axis] for when, pair in enumerate(p.centres, self._times.first_centre)
            }
            centre = scheduled(m, self.clock, centres, shape(POSITION), "centre")
            offset = registered(m, position - centre, "offset")
            m.submodules[f"square{axis}"] = square = Multiplier(offset.shape(), offset.shape())
            m.d.comb += [square.a.eq(offset), square.b.eq(offset)]
            squares.append(square.product.as_unsigned())
        total = registered(m, squares[0] + squares[1], "squared")
        m.submodules.sharpen = sharpen = Multiplier(shape(SQUARED_DISTANCE), shape(SHARPNESS))
        m.d.comb += sharpen.a.eq(requantise(total, 2 * POSITION.fraction, SQUARED_DISTANCE))
        m.d.comb += sharpen.b.eq(p.sharpness)
        fraction = SQUARED_DISTANCE.fraction + SHARPNESS.fraction
        return settle(m, sharpen.product, fraction, ACTIVATION.argument, "argument")


def _position(m: Module, gap: Value, reach: Value, load: Value, dividing: Value) -> Value:
    """`gap / reach` by long division, cut towards zero and saturated just inside ±1."""
    remainder = Signal(len(reach) + 1, reset_less=True)
    quotient = Signal(DIVISION_STEPS, reset_less=True)
    reduced = remainder - reach
    short = reduced[-1]
    with m.If(load):
        m.d.sync += remainder.eq(abs(gap))
    with m.Elif(dividing):
        m.d.sync += remainder.eq(Mux(short, remainder, reduced) << 1)
        m.d.sync += quotient.eq(Cat(~short, quotient))
    size = registered(m, Mux(quotient[-1], POSITION.max_code, quotient[:-1]), "size")
    return registered(m, Mux(gap[-1], -size, size), "position", shape(POSITION))
