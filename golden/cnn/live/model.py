"""The bit-exact model of the live core."""

from collections.abc import Callable

import numpy as np

from hopcell.golden.cnn.cells.model import CellModel, Domain
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.live import ONE, SOURCE, SUM_FRACTION, WORD, LiveParameters, Terms
from hopcell.golden.spec.errors import InputError, WorkError, check_known, check_range
from hopcell.golden.spec.integers import integer

# The model comes back this often, so that Ctrl-C works and an overflow ends the work.
STEPS_PER_CALL = 1 << 12
MAX_PASSES = (1 << WORD.width) - 1


class LiveModel:
    """The live core on the processor: `set` inputs, `advance` by passes, and take `readings`.

    Inputs and readings go by the names of their registers. `inputs` and `codes` hold what those
    registers do.
    """

    def __init__(self, parameters: LiveParameters) -> None:
        self.parameters = parameters
        named = zip(parameters.input_names, parameters.inputs, strict=True)
        self.inputs = {name: each.reset for name, each in named}
        self.codes = dict.fromkeys(parameters.reading_names, self.inputs["initial"])
        self.passes, self.overflowed = 0, False
        kinds, lengths = np.array(parameters.runs).T
        self._kinds = np.repeat(kinds, lengths).reshape(parameters.shape)
        materials = np.array([kind.material for kind in parameters.kinds], np.int64).T
        coefficients = [0 * self._kinds, 0 * self._kinds, *materials[:, self._kinds]]
        self._grid = CellModel(parameters.cell, Domain(parameters.shape), coefficients)
        self._members = [
            np.flatnonzero(np.array([peak in kind.peaks for kind in parameters.kinds])[self._kinds])
            for peak in range(len(parameters.peaks))
        ]
        self._sources_for: list[int] = []
        self._restarts = True
        self._start()

    def set(self, name: str, value: float) -> None:
        """Give an input a value in the problem's units. `initial` starts the next pass afresh."""
        parameters = self.parameters
        check_known("input", name, self.inputs)
        is_power = parameters.inputs[parameters.input_names.index(name)].role == "power"
        scale = 2.0 ** (parameters.power_fraction if is_power else parameters.temperature_fraction)
        if not abs(value * scale) <= WORD.max_code:
            raise InputError(f"{name} must be within ±{WORD.max_code / scale:.4g}, not {value}")
        self.write(name, round(value * scale))

    def write(self, name: str, code: int) -> None:
        """Write an input's register."""
        check_known("input", name, self.inputs)
        check_range(name, code := integer(name, code), WORD.min_code, WORD.max_code)
        self.inputs[name] = code
        self._restarts |= name == "initial"

    def advance(self, passes: int = 1) -> None:
        """Make so many passes, each of the parameters' `stages` steps."""
        check_range("passes", passes := integer("passes", passes), 0, MAX_PASSES)
        if not passes:
            return
        parameters, operands = self.parameters, [*self.inputs.values(), ONE]
        if self._restarts:
            self._start()
            self.passes, self.overflowed, self._restarts = 0, False, False
        if operands != self._sources_for:
            sources = [_sum(kind.source, operands.__getitem__) for kind in parameters.kinds]
            self._grid.load_coefficient(SOURCE, np.array(sources)[self._kinds])
            self._sources_for = operands
        steps = passes * parameters.stages
        while steps and not self.overflowed:
            count = min(steps, STEPS_PER_CALL)
            self.overflowed = self._grid.advance(np.zeros((count, 0), np.int64))
            steps -= count
        self.passes += passes
        self._read(operands)

    def _start(self) -> None:
        initial = self.inputs["initial"]
        starts = [initial if kind.held is None else kind.held for kind in self.parameters.kinds]
        self._grid.load([np.array(starts)[self._kinds] << self.parameters.spare_bits])

    def _read(self, operands: list[int]) -> None:
        parameters = self.parameters
        cells = self._grid.layers[0].ravel() >> parameters.spare_bits

        def operand(number: int) -> int:
            cell = number - parameters.first_cell
            return operands[number] if cell < 0 else int(cells[cell])

        codes = [int(cells[each].max(initial=WORD.min_code)) for each in self._members]
        codes += [max(_sum(probe.terms, operand), WORD.min_code) for probe in parameters.probes]
        codes = [WORD.max_code if self.overflowed else min(code, WORD.max_code) for code in codes]
        self.codes = dict(zip(self.codes, codes, strict=True))

    @property
    def time(self) -> float:
        return self.passes * self.parameters.stages * self.parameters.step

    @property
    def readings(self) -> dict[str, float]:
        """The peaks and the probes after the last pass."""
        return {name: code * self._degree() for name, code in self.codes.items()}

    @property
    def field(self) -> Field:
        """Every cell's temperature, indexed `[x, y, z]` without axes of one cell. A void is NaN."""
        parameters = self.parameters
        values = np.full(parameters.cells, np.nan)
        body = self._members[0]
        values[body] = (
            self._grid.layers[0].ravel()[body] * self._degree() / 2**parameters.spare_bits
        )
        return values.reshape(parameters.shape).transpose(np.argsort(parameters.axes)).squeeze()

    def _degree(self) -> float:
        """What a reading's lowest bit stands for, while readings mean anything."""
        unit = 2.0**-self.parameters.temperature_fraction
        if self.overflowed:
            limit = WORD.max_code * unit
            raise WorkError(f"a temperature passed ±{limit:.4g}; raise max_temperature")
        return unit


def _sum(terms: Terms, operand: Callable[[int], int]) -> int:
    total = sum(weight * operand(number) for number, weight in terms)
    return total + (1 << SUM_FRACTION - 1) >> SUM_FRACTION
