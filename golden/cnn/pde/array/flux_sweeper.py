"""Explicit steps of real fields on a generated array of cells in flux form."""

from time import perf_counter

import numpy as np

from hopcell.golden.cnn.cells import heat
from hopcell.golden.cnn.cells.model import CellEngine, Stepper
from hopcell.golden.cnn.equations.compiler import Stepping
from hopcell.golden.cnn.equations.fitting import count_passes, run_given
from hopcell.golden.cnn.equations.schemes import EULER
from hopcell.golden.cnn.equations.trial import run_trial
from hopcell.golden.cnn.pde.array.flux_form import NEAR_ONE, FluxForm
from hopcell.golden.cnn.pde.array.sweepers import (
    ATTEMPTS,
    MORE_ROOM,
    MeteredEngine,
    Tick,
    encode,
    ignore,
    roughness,
)
from hopcell.golden.cnn.pde.discretisation.network import Network, peak
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.sweeps import Codes
from hopcell.golden.spec.cnn.cell import Input
from hopcell.golden.spec.errors import InputError, WorkError

# Steps between two looks at the field. The first look comes early, to find the scale.
FIRST_STEPS, MOST_STEPS = 48, 384
# Room above the largest state for rounding, and for growth when the scale has to change.
MARGIN, GROWTH = 1.01, 1.5


def sweeper_on(
    array: MeteredEngine, cells: CellEngine, network: Network, norm: Field
) -> "FluxSweeper | MeasuredSweeper":
    kind = FluxSweeper if cells.parameters.cell.scheme == heat.SCHEME else MeasuredSweeper
    return kind(array, cells, network, norm)


class FluxSweeper:
    """Steps of `x ← x + source − norm · A·x` on a `heat_cell`. The scale follows the field.

    After a call, `resolution` is what a code stood for, and `error` a bound on the rounding. That
    is at least `least_error` of the range for each step.
    """

    def __init__(self, array: MeteredEngine, cells: CellEngine, network: Network, norm: Field):
        self._array, self._cells, self._network = array, cells, network
        inputs = {each.meaning: each for each in cells.parameters.cell.coefficients}
        self._form = form = FluxForm.of(network, norm, sink=heat.SINK in inputs)
        for meaning in form.coefficients.keys() - inputs.keys():
            raise InputError(f"this core has no {meaning}; generate one for this problem")
        values = {heat.RESPONSE: np.ones(1)} | form.coefficients
        codes = [
            coefficient_codes(values.get(name, np.zeros(1)), each) for name, each in inputs.items()
        ]
        self._stepper: Stepper = cells.stepper(form.domain, codes)
        # Half a code from each face, from the source and the sink, and from the response.
        halves = (len(inputs) + len(network.axes)) * max(form.largest_response, 1)
        self._rounding, self.least_error = halves / 2, halves * 2.0**-heat.STATE_BITS
        self._norm = norm
        self.resolution = self.error = 0.0

    def advance(self, start: Field | None, source: Field, steps: int, tick: Tick = ignore) -> Field:
        """`steps` explicit steps."""
        for attempt in range(ATTEMPTS):
            result = self._attempt(start, source, steps, tick, MORE_ROOM**attempt)
            if result is not None:
                return result
            self._array.saturations += 1
        raise WorkError("the array overflowed at every scale, so its steps are unstable")

    def step_error(self, x: Field) -> float:
        """A bound on what the last call rounded away in a step, for states like `x`."""
        grain = 2.0**-heat.COEFFICIENT_BITS
        weights = grain * (roughness(x, self._network) + 4 * peak(x * (self._network.sink > 0)))
        return self.resolution * self._rounding + weights * self._form.largest_response

    def _attempt(
        self, start: Field | None, source: Field, steps: int, tick: Tick, room: float
    ) -> Field | None:
        form, stepper, array = self._form, self._stepper, self._array
        x = np.zeros(form.domain.shape) if start is None else form.padded(start)
        heat_source, limit = form.heat_of(source), Limit(self._network.sink * self._norm, source)
        size, least = peak(x), peak(heat_source)
        done, count, scale, speed, code_steps = 0, FIRST_STEPS, 0.0, np.inf, 0.0
        while done < steps:
            count = min(count, steps - done)
            # No step moves a cell further than the step before moved any.
            needed = max(min(limit.after(count, size), size + count * speed), least)
            if needed * MARGIN * room > scale * 2 ** (heat.STATE_BITS - 1) or not scale:
                x = stepper.layers[0] * scale if scale else x
                reach = max(min(GROWTH * needed, limit.after(steps - done, size)), needed)
                scale = max(reach * MARGIN * room / 2 ** (heat.STATE_BITS - 1), 1e-300)
                stepper.load(encode(x, scale))
                stepper.load_coefficient(0, encode(heat_source, scale)[0])
            before, started = stepper.layers[0].copy(), perf_counter()
            overflowed = stepper.advance(np.zeros((count, 0), np.int64))
            array.seconds += perf_counter() - started
            array.updates += count * source.size
            array.passes += -(-count // self._cells.parameters.stages)
            if overflowed:
                return None
            codes = stepper.layers[0]
            size, speed = peak(codes) * scale, (peak(codes - before) / count + 8) * scale
            tick(count, form.cropped(stepper.layers), scale)
            done, code_steps = done + count, code_steps + (count + 1) * scale
            count = min(2 * count, MOST_STEPS)
        result: Field = np.multiply(form.cropped(stepper.layers[0]), scale, order="C")
        self.resolution = code_steps / steps
        self.error, self.resolution = steps * self.step_error(result), scale
        return result


class Limit:
    """The maximum principle: a field grows only by the sources that no sink balances."""

    def __init__(self, sink: Field, source: Field) -> None:
        sunk = sink > 0
        self._held = peak(np.append(source[sunk] / sink[sunk], 0))
        self._free, self._any = peak(source * ~sunk), peak(source)

    def after(self, steps: int, size: float) -> float:
        return min(max(size, self._held) + steps * self._free, size + steps * self._any)


def check_coefficient(values: Field, form: Input) -> None:
    if peak(values) > NEAR_ONE * 2.0 ** (form.width - 1 - form.fraction):
        raise InputError(
            f"the {form.meaning} is too large for this core; generate one for this problem"
        )


def coefficient_codes(values: Field, form: Input) -> Codes:
    """A value on the very limit of its format takes the largest code."""
    check_coefficient(values, form)
    largest = form.port.max_code
    codes: Codes = np.minimum(encode(np.ascontiguousarray(values), 2.0**-form.fraction)[0], largest)
    return codes


class MeasuredSweeper:
    """The same steps on a cell that was narrowed for one problem.

    No useful bound holds for such a cell, so its `error` is measured against float64.
    """

    def __init__(self, array: MeteredEngine, cells: CellEngine, network: Network, norm: Field):
        self._array, self._cells, self._form = array, cells, FluxForm.of(network, norm)
        self.error = self.least_error = 0.0

    def advance(self, start: Field | None, source: Field, steps: int, tick: Tick = ignore) -> Field:
        form, array = self._form, self._array
        equations = form.equations(np.zeros_like(source) if start is None else start, source, steps)
        trial, started = run_trial(Stepping(equations, EULER, steps), 1), perf_counter()
        run = run_given(trial, self._cells)
        array.seconds += perf_counter() - started
        array.updates += steps * source.size
        array.host_updates += steps * source.size
        array.passes += count_passes(trial, run.parameters)
        self.error = float(run.errors[-1] * trial.spans[0])
        return np.ascontiguousarray(form.cropped(run.fields[-1][0]))
