"""From a heat problem to the live core's parameters: the step, the formats and the tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log2, log10

import numpy as np

from hopcell.golden.cnn.cells.builder import Builder
from hopcell.golden.cnn.cells.heat import CONDUCTANCES, RESPONSE, SINK, net_inflow
from hopcell.golden.cnn.cells.model import encode
from hopcell.golden.cnn.cells.wavefront import Integers
from hopcell.golden.cnn.live.meshing import stable_step
from hopcell.golden.cnn.live.plant import Plant
from hopcell.golden.cnn.live.steady import steady_rise
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import Cell, Input, width_of
from hopcell.golden.spec.cnn.live import (
    MAX_KINDS,
    ONE,
    SUM_FRACTION,
    CellKind,
    LiveInput,
    LiveParameters,
    Probe,
    Terms,
    largest_sum,
)
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.registers import WORD_BITS

TOLERANCE = 1e-3
# The share of the longest stable step that is taken, so that the finest ripple dies away.
STEP_SHARE = 0.9
# Registers reach so many times the problem's greatest power. Temperatures reach so many times its
# greatest level, and so many times its span beyond that.
POWER_HEADROOM, LEVEL_HEADROOM, SPAN_HEADROOM = 16, 2, 4
# What a multiplier sees of the state. A difference of two then has 32 bits.
OPERAND_BITS, MAX_STATE_BITS = 31, 52
# By default, there are stages for this many times real time, in seconds, at this clock.
WANTED_SPEED, MODEST_CLOCK, MOST_CHOSEN_STAGES = 10, 100e6, 4
# About the clocks that a pass takes beside one for each cell.
PASS_OVERHEAD = 150
# Inputs are read once a pass, so a slow body still steps each second, unless it would then take
# more than so many steps to settle.
LONGEST_STEP, MOST_PACED_STEPS = 1.0, 1e8


@dataclass(frozen=True)
class Scales:
    """The `step`, and the fractional bits of a temperature register and of the state.

    `span` is how far temperatures spread in the problem, and `memory` about how many steps its
    slowest pattern lasts.
    """

    step: float
    span: float
    memory: float
    register_fraction: int
    state_fraction: int


def compile_live(
    plant: Plant,
    tolerance: float = TOLERANCE,
    max_temperature: float | None = None,
    stages: int | None = None,
) -> LiveParameters:
    """A core whose rounding stays within `tolerance` of the span, however long it runs."""
    check_range("a live model's tolerance", tolerance, 1e-6, 0.1)
    scales, shape = _scales(plant, tolerance, max_temperature), plant.free.shape
    axes = _frame_axes(shape)
    fractions = dict.fromkeys(("initial", "ambient"), scales.register_fraction)
    fractions["power"] = _power_fraction(plant, tolerance * scales.span)
    inputs = [LiveInput("initial", "", _code(plant.initial, scales.register_fraction))]
    inputs += [LiveInput(d.role, d.name, _code(d.start, fractions[d.role])) for d in plant.drives]

    # Heat counts in what warms the lightest cell by one unit.
    lightest = plant.capacity[plant.free].min()
    per_step = scales.step / lightest
    materials = _materials(plant, axes, scales, tolerance, lightest)
    # The sink is rounded, and a body at its initial temperature must not gain by that.
    sinks = (np.ldexp(codes, -form.fraction) for form, codes in materials if form.meaning == SINK)
    fixed = (
        per_step * plant.fixed + (next(sinks, 0) - per_step * plant.network.sink) * plant.initial
    )
    weights = [np.ldexp(per_step * d.gain, -fractions[d.role]) for d in plant.drives]
    weights = [_weights(each, scales.state_fraction) for each in (*weights, fixed / ONE)]
    kinds, numbers = _kinds(plant, [codes for _, codes in materials], weights, scales)

    forms = [form for form, _ in materials]
    stream = numbers.transpose(axes).ravel()
    starts = np.flatnonzero(np.diff(stream, prepend=-1))
    lengths = np.diff(starts, append=stream.size)
    needed = ceil(_shortest_pass(plant) / scales.step)
    planes, rows, columns = (shape[axis] for axis in axes)
    return LiveParameters(
        _cell(scales, kinds, forms),
        (planes, rows, columns),
        axes,
        tuple(tuple(each.tolist()) for each in plant.system.grid.lines.values()),
        round(plant.grid_error, 3),
        kinds,
        tuple(zip(stream[starts].tolist(), lengths.tolist(), strict=True)),
        tuple(inputs),
        ("", *plant.gauges.covers),
        _probes(plant, axes, scales.register_fraction),
        scales.step,
        scales.register_fraction,
        fractions["power"],
        min(needed, MOST_CHOSEN_STAGES) if stages is None else stages,
    )


def _scales(plant: Plant, tolerance: float, max_temperature: float | None) -> Scales:
    ambients = [each for each in plant.drives if each.role == "ambient"]
    system, network = plant.system, plant.network
    # Every input at its greatest, and what the rest adds to or takes from the initial temperature.
    heating = [d.gain * max(map(abs, d.extremes)) for d in plant.drives if d.role == "power"]
    imbalance = plant.fixed + sum(d.gain * d.start for d in ambients) - network.sink * plant.initial
    swings = [d.gain * (d.extremes[1] - d.extremes[0]) for d in ambients]
    span = float(steady_rise(system, sum([*heating, *swings], abs(imbalance))).max())
    held = [float(abs(each).max()) for each in system.fixed_values(0.0)]
    level = max([abs(plant.initial), *held, *(abs(e) for d in ambients for e in d.extremes)])
    if span <= 1e-9 * level or not span:
        raise InputError("nothing warms or cools this body; give it a power of its usual size")

    slowest = float(steady_rise(system, plant.capacity).max())
    step = _step(plant, tolerance, slowest)
    reach = LEVEL_HEADROOM * level + SPAN_HEADROOM * span
    if max_temperature is not None:
        check_range("max_temperature", max_temperature, float(f"{level + span:.3g}"), 1e80)
        reach = max(max_temperature, level + span)
    fraction = _fraction_for(reach)
    # A step rounds up to four times by half a unit, and errors last as the slowest pattern does.
    state_fraction = max(ceil(log2(8 * slowest / step / (tolerance * span))), fraction)
    if tolerance * span * 2.0**fraction < 64:
        raise InputError(
            f"temperatures up to {reach:.3g} leave too few bits for a span of {span:.3g} at this "
            "tolerance; count them from a nearer zero"
        )
    if state_fraction - fraction + WORD_BITS > MAX_STATE_BITS:
        raise InputError(
            f"this body takes {slowest / step:.1e} steps to settle, too many for a live model at "
            "this tolerance; use larger cells"
        )
    return Scales(step, span, slowest / step, fraction, state_fraction)


def _step(plant: Plant, tolerance: float, slowest: float) -> float:
    # Euler's error in the slowest pattern is under step / slowest of it.
    longest = min(STEP_SHARE * stable_step(plant.system), tolerance * slowest)
    if (time := plant.problem.time) and time.step:
        return min(_two_digits(longest), time.step)
    pace = min([LONGEST_STEP, *(each.interval for each in plant.drives)])
    return _two_digits(min(longest, max(pace, _shortest_pass(plant), slowest / MOST_PACED_STEPS)))


def _shortest_pass(plant: Plant) -> float:
    """The time that a pass must cover for the wanted speed."""
    return WANTED_SPEED * (plant.free.size + PASS_OVERHEAD) / MODEST_CLOCK


def _power_fraction(plant: Plant, allowed: float) -> int:
    """The fractional bits of the powers, whose rounding must stay well within `allowed`."""
    powers = [each for each in plant.drives if each.role == "power"]
    greatest = max((abs(value) for each in powers for value in each.extremes), default=1)
    if not greatest:
        raise InputError("every power is 0; give each its usual value, which sets the ranges")
    fraction = _fraction_for(POWER_HEADROOM * greatest)
    rounding = sum((each.gain for each in powers), 0 * plant.fixed) * 2.0 ** -(fraction + 1)
    if steady_rise(plant.system, rounding).max() > allowed / 4:
        raise InputError(
            f"beside a power of {greatest:.3g}, registers count in {2.0**-fraction:.3g}, which is "
            "too coarse for the others at this tolerance"
        )
    return fraction


def _two_digits(value: float) -> float:
    """Rounded down to two significant digits."""
    exponent = floor(log10(value)) - 1
    return float(f"{floor(value / 10.0**exponent * (1 + 1e-9))}e{exponent}")


def _fraction_for(reach: float) -> int:
    """The most fractional bits with which a register holds ±`reach`."""
    return WORD_BITS - 2 - floor(log2(reach))


def _code(value: float, fraction: int) -> int:
    return round(float(np.ldexp(value, fraction)))


def _weights(values: Field, fraction: int) -> Field:
    """The weights of a sum whose result has `fraction` bits. Whole, but maybe beyond 64 bits."""
    return np.rint(np.ldexp(values, fraction + SUM_FRACTION))


def _frame_axes(shape: Sequence[int]) -> tuple[int, int, int]:
    """The longest axis goes outermost and the next along the rows, which keeps buffers short."""
    short, middle, long = sorted(range(3), key=lambda axis: shape[axis])
    if shape[short] > 1:
        return long, short, middle
    return (short, long, middle) if shape[middle] > 1 else (short, middle, long)


def _materials(
    plant: Plant, axes: Sequence[int], scales: Scales, tolerance: float, lightest: float
) -> list[tuple[Input, Integers]]:
    """The coefficients that the problem needs, each with every cell's code."""
    network, per_step = plant.network, scales.step / lightest
    values = {CONDUCTANCES[own]: network.links[axis] * per_step for own, axis in enumerate(axes)}
    values[SINK] = network.sink * per_step
    # No error of a conductance below this adds up to anything.
    negligible = tolerance / (128 * scales.memory)
    units = {
        meaning: max(each[each > 0].min() * tolerance / 8, negligible)
        for meaning, each in values.items()
        if each.any()
    }
    response = lightest / plant.capacity * plant.free
    if (least := response[plant.free].min()) < 1 - tolerance / 16:
        values[RESPONSE], units[RESPONSE] = response, least * tolerance / 8
    result = []
    for meaning, unit in units.items():
        fraction = ceil(-log2(unit))
        codes = encode(values[meaning], Input(meaning, 1, fraction))
        result.append((Input(meaning, width_of((0, int(codes.max()))), fraction), codes))
    return result


def _kinds(
    plant: Plant, materials: Sequence[Integers], weights: Sequence[Field], scales: Scales
) -> tuple[tuple[CellKind, ...], Integers]:
    """The different cells, and the number of each cell's kind."""
    system, shape = plant.system, plant.free.shape
    held = np.zeros(shape) if system.held is None else system.held_values(0.0) * system.held
    held = np.rint(np.ldexp(held, scales.register_fraction))
    members = [np.ones(shape, bool) if system.void is None else ~system.void]
    for cells, _ in plant.gauges.covers.values():
        members.append(np.zeros(shape, bool))
        members[-1].flat[cells] = True
    numbers = np.zeros(plant.free.size, np.int64)
    for column in (*materials, *weights, plant.free, held, *members):
        distinct, which = np.unique(column.ravel(), return_inverse=True)
        _, firsts, numbers = np.unique(numbers * len(distinct) + which, True, True)
    if len(firsts) > MAX_KINDS:
        raise InputError(
            f"a live model holds {MAX_KINDS:,} different cells, and this problem has "
            f"{len(firsts):,}; use regions in place of quantities that vary smoothly"
        )
    kinds = tuple(
        CellKind(
            tuple(int(codes.flat[cell]) for codes in materials),
            _terms(enumerate((each.flat[cell] for each in weights), 1)),
            None if plant.free.flat[cell] else int(held.flat[cell]),
            tuple(peak for peak, member in enumerate(members) if member.flat[cell]),
        )
        for cell in firsts
    )
    return kinds, numbers.reshape(shape)


def _terms(weights: Iterable[tuple[int, float]]) -> Terms:
    return tuple((operand, int(weight)) for operand, weight in weights if weight) or ((0, 0),)


def _probes(plant: Plant, axes: Sequence[int], fraction: int) -> tuple[Probe, ...]:
    shape, first_cell = plant.free.shape, len(plant.drives) + 2
    places = np.argsort(np.arange(plant.free.size).reshape(shape).transpose(axes).ravel())
    probes = []
    for index, (name, cells) in enumerate(
        zip(plant.gauges.probes, plant.probe_weights(), strict=True)
    ):
        constant = np.ldexp(plant.fixed_probes[index], fraction) / ONE
        shares = [*(each.probes[index] for each in plant.drives), constant, *cells.values()]
        operands = [*range(1, first_cell), *(first_cell + int(places[cell]) for cell in cells)]
        probes.append(
            Probe(name, _terms(zip(operands, _weights(np.array(shares), 0), strict=True)))
        )
    return tuple(probes)


def _cell(scales: Scales, kinds: Sequence[CellKind], materials: Sequence[Input]) -> Cell:
    """The flux form of `heat_cell`, with this problem's widths. The kind only passes through."""
    builder, fraction = Builder(), scales.state_fraction
    state_bits = fraction - scales.register_fraction + WORD_BITS
    state = builder.input("layer", Input("temperature", state_bits, fraction))
    source_bits = width_of((0, max(largest_sum(kind.source) for kind in kinds)))
    heat = builder.input("coefficient", Input("source", source_bits, fraction))
    builder.input("coefficient", Input("kind", width_of((0, len(kinds) - 1))))
    # What is cut off here stays in the state, so these errors do not add up.
    operand = builder.rounded(state, fraction - state_bits + OPERAND_BITS, "shift")
    zero = builder.constant(0)
    for form in materials:
        factor = builder.input("coefficient", form)
        if form.meaning == SINK:
            heat = builder.combine("subtract", heat, builder.multiply(operand, factor, fraction))
        elif form.meaning == RESPONSE:
            heat = builder.multiply(heat, factor, fraction)
        else:
            axis = CONDUCTANCES.index(form.meaning)
            net = net_inflow(builder, operand, zero, factor, axis, fraction)
            heat = builder.combine("add", net, heat)
    return builder.finish([builder.combine("add", state, heat)], "live flux form")
