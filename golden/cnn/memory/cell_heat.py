"""A heat problem's steps as one job on a generated cell, measured against float64."""

from dataclasses import replace
from math import frexp

import numpy as np

from hopcell.golden.cnn.cells import heat
from hopcell.golden.cnn.cells.model import encode
from hopcell.golden.cnn.equations.compiler import Stepping
from hopcell.golden.cnn.equations.fitting import ADVICE, HEADROOMS
from hopcell.golden.cnn.equations.schemes import EULER
from hopcell.golden.cnn.memory.halos import Halos, Spread
from hopcell.golden.cnn.memory.steps import UNSEEN_MARGIN, Result, Steps
from hopcell.golden.cnn.memory.tiles import Layout
from hopcell.golden.cnn.pde.array.flux_form import FluxForm
from hopcell.golden.cnn.pde.array.flux_sweeper import check_coefficient
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.sweeps import Integers
from hopcell.golden.spec.cnn.cell import CellParameters, Input
from hopcell.golden.spec.errors import InputError, WorkError

# After each overflow, the next job has so many times the room.
MORE_ROOM = (2, 4, 16, 64)
OTHER_EQUATIONS = f"this core was made for other equations; {ADVICE}"


class CellSteps:
    """On the general cell, or on one that was narrowed for some problem.

    Heat is linear, so either takes a field of any size, in `unit`s of the cell's own.
    """

    def __init__(self, steps: Steps, array: CellParameters) -> None:
        self._steps, self._array, cell = steps, array, array.cell
        self._inputs = inputs = {each.meaning: each for each in cell.coefficients}
        self._is_general = cell.scheme == heat.SCHEME
        form = FluxForm.of(steps.network, steps.norm, sink=heat.SINK in inputs)
        if heat.SOURCE not in inputs:
            raise InputError(OTHER_EQUATIONS)
        for meaning in sorted(form.coefficients.keys() - inputs.keys()):
            raise InputError(f"this core has no {meaning}; {ADVICE}")
        # A cell may have more than this problem needs.
        spare = inputs.keys() & {*heat.CONDUCTANCES, heat.SINK, heat.RESPONSE}
        shape = form.domain.shape
        idle = {name: np.broadcast_to(float(name == heat.RESPONSE), shape) for name in spare}
        self._form = form = replace(form, coefficients=idle | form.coefficients)
        self._source = form.heat_of(steps.source)
        if not self._is_general:
            equations = form.equations(steps.start, steps.source, steps.total)
            if Stepping(equations, EULER, steps.total).signature != cell.signature:
                raise InputError(OTHER_EQUATIONS)

    def result(self) -> Result:
        steps, exact = self._steps, self._steps.exact()

        def seen() -> float:
            return max(map(peak, [steps.start, *exact.result()]))

        # A narrowed cell has room for the growth that its own problem had, so it need not wait.
        unit = self._unit_for(seen() if self._is_general else peak(steps.start))
        rooms = list(MORE_ROOM)
        spread: Spread | None = self._spread()
        while True:
            if (fields := self._attempt(unit, spread)) is None:
                steps.meter.saturations += 1
                if not rooms:
                    raise WorkError(f"a cell of this core overflowed at every scale; {ADVICE}")
                unit = max(unit * rooms.pop(0), self._unit_for(seen()))
            else:
                result, allowed = steps.measured(fields), steps.allowed(exact.result())
                if result.error <= allowed or not self._shortens_halos(spread):
                    return result
            # A narrowed cell can overflow unseen at a tile's edge, which may then spread faster.
            spread = None

    def _unit_for(self, size: float) -> float:
        """That in which a field of this `size` and the source just fit."""
        forms = self._array.cell.layers[0], self._inputs[heat.SOURCE]
        pairs = zip((size, peak(self._source)), forms, strict=True)
        least = max(own / 2.0 ** (form.width - 1 - form.fraction) for own, form in pairs)
        if self._is_general:
            return max(least, 1e-290) * UNSEEN_MARGIN
        # As the formats were fitted, so that the cell's own problem gets a unit of 1.
        return 2.0 ** frexp(least * HEADROOMS[0])[1]

    def _spread(self) -> Spread:
        network, norm = self._steps.network, self._steps.norm
        pulls = (
            each * norm
            for axis in network.axes
            for each in (network.links[axis], np.roll(network.links[axis], 1, axis))
        )
        return Spread(max(map(peak, pulls), default=0.0))

    def _shortens_halos(self, spread: Spread | None) -> bool:
        assert self._steps.engine.core
        halos = Halos(Layout(self._steps.engine.core, self._form.domain), spread)
        return any(halos[depth].steps < depth for depth in range(1, halos.depth + 1))

    def _attempt(self, unit: float, spread: Spread | None) -> list[Field] | None:
        steps, form, state = self._steps, self._form, self._array.cell.layers[0]
        values = form.coefficients | {heat.SOURCE: self._source / unit}
        codes = [_codes(values[name], each) for name, each in self._inputs.items()]
        start = encode(form.padded(steps.start) / unit, state)
        registers = [np.zeros((count, 0), np.int64) for count in steps.counts]
        with steps.metered():
            later = steps.engine.run_cells(
                self._array, form.domain, codes, [start], registers, spread
            )
        if later is None:
            return None
        scale = unit * 2.0**-state.fraction
        return [np.multiply(form.cropped(each[0]), scale, order="C") for each in later]


def _codes(values: Field, form: Input) -> Integers:
    """As `coefficient_codes`, for formats of any width."""
    check_coefficient(values, form)
    return np.minimum(encode(values, form), form.port.max_code)
