"""The hidden layer: two gaps in, a weight for each of them out, at one unit per clock."""

from amaranth import Cat, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.fixed import fit, requantise, round_to, shape
from hopcell.gateware.gaussian import Gaussian
from hopcell.gateware.mac import Multiplier, MultiplyAccumulate
from hopcell.gateware.rbf.timing import flag, registered, scheduled
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.rbf import (
    ACTIVATION,
    POSITION,
    REACH_BITS,
    SHARPNESS,
    SQUARED_DISTANCE,
    RbfParameters,
)

# One step finds an overflow, and each of the others a bit.
DIVISION_STEPS = POSITION.fraction + 1
DISTANCE_LATENCY = 2 * Multiplier.latency + 4


class Units(wiring.Component):
    """Reads `jitter` and `gaps` from clock `start` on, and has `gates` from clock `done`."""

    def __init__(self, parameters: RbfParameters, clock: Shape, start: int) -> None:
        self._parameters, self._start = parameters, start
        self._first_centre = start + DIVISION_STEPS + 3
        self._first_weight = self._first_centre + DISTANCE_LATENCY + Gaussian.latency
        self.done = self._first_weight + parameters.units + MultiplyAccumulate.latency + 1
        width = parameters.sample_width
        super().__init__(
            {
                "clock": In(clock),
                "jitter": In(width),
                "gaps": In(signed(width + 1)).array(2),
                "gates": Out(shape(parameters.weight)).array(2),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        p = self._parameters
        reach = registered(m, self.jitter + p.jitter_floor, "reach").shift_left(REACH_BITS)
        load = flag(m, self.clock, self._start, 1, "load")
        dividing = flag(m, self.clock, self._start + 1, DIVISION_STEPS, "dividing")
        positions = [_position(m, gap, reach, load, dividing) for gap in self.gaps]
        m.submodules.gaussian = gaussian = Gaussian(ACTIVATION)
        m.d.comb += gaussian.argument.eq(self._distance(m, positions))

        first = flag(m, self.clock, self._first_weight, 1, "first")
        valid = flag(m, self.clock, self._first_weight, p.units, "valid")
        for axis, gate in enumerate(self.gates):
            mac = MultiplyAccumulate(gaussian.value.shape(), gate.shape(), p.units)
            m.submodules[f"gate{axis}"] = mac
            weights = {when: pair[axis] for when, pair in enumerate(p.gates, self._first_weight)}
            m.d.comb += [mac.a.eq(gaussian.value), mac.first.eq(first), mac.valid.eq(valid)]
            m.d.comb += mac.b.eq(scheduled(m, self.clock, weights, gate.shape(), "weight"))
            fraction = ACTIVATION.value.fraction + p.weight_fraction
            m.d.comb += gate.eq(settle(m, mac.total, fraction, p.weight, "gate"))
        return m

    def _distance(self, m: Module, positions: list[Value]) -> Value:
        """Each centre's squared distance in spreads, `DISTANCE_LATENCY` clocks after its turn."""
        p, squares = self._parameters, []
        for axis, position in enumerate(positions):
            centres = {when: pair[axis] for when, pair in enumerate(p.centres, self._first_centre)}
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


def settle(m: Module, value: Value, fraction: int, target: Format, name: str) -> Value:
    """`value` in `target` two clocks later: one to round and one to saturate."""
    rounded = registered(m, round_to(value, fraction, target), f"rounded_{name}")
    return registered(m, fit(rounded, target), name)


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
