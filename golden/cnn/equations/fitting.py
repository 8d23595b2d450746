"""Runs in fixed point, and the search for a cell that comes close enough to the trial run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from math import lcm
from operator import le

import numpy as np

from hopcell.golden.cnn.cells.model import CellEngine, encode
from hopcell.golden.cnn.cells.wavefront import Integers
from hopcell.golden.cnn.equations.formats import Precision, fixed_cell
from hopcell.golden.cnn.equations.planning import refuse_chaos
from hopcell.golden.cnn.equations.trial import (
    LONGEST_STRETCH,
    Progress,
    Trial,
    run_trial,
    stretches,
)
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import Cell, CellParameters, Input
from hopcell.golden.spec.errors import InputError, WorkError

# Gives the array for a cell, or None if none can be built.
Sizer = Callable[[Cell], CellParameters | None]

# The first fits 32-bit words, on which the model is several times as fast.
PRECISIONS = (
    Precision(28, 32, 28, 18),
    Precision(31, 32, 32, 32),
    Precision(42, 52, 42, 35),
    Precision(56, 60, 56, 52),
)
# Formats hold this many times the trial's ranges. After each overflow, the next is taken.
HEADROOMS = (1.25, 2.5, 10.0, 160.0)
# Stages between two reports of progress: a few batches of the model's, or a 64th of the run.
FEWEST_STAGES, REPORTS = 384, 64
ADVICE = "generate a core for this problem"


@dataclass(frozen=True)
class Run:
    """At each of the trial's marks: the `fields`, and their `errors` as shares of the range."""

    parameters: CellParameters
    fields: list[Field]
    errors: Field
    overflows: int = 0


def run_cell(trial: Trial, engine: CellEngine, progress: Progress) -> Run | None:
    """The trial's steps on an array, or None if a cell overflowed."""
    stepping, parameters, cell = trial.stepping, engine.parameters, engine.parameters.cell
    codes = [encode(*pair) for pair in zip(stepping.coefficients, cell.coefficients, strict=True)]
    stepper = engine.stepper(stepping.equations.domain, codes)
    stepper.load([encode(*pair) for pair in zip(stepping.start, cell.layers, strict=True)])
    count, registers = len(stepping.equations.fields), _Dither(cell.registers)
    scales = np.ldexp(1.0, [-layer.fraction for layer in cell.layers[:count]]).reshape(-1, 1, 1, 1)
    fields = [stepper.layers[:count] * scales]
    for start, stop in _stretches(trial, parameters):
        if stepper.advance(registers.codes(stepping.registers(start, stop))):
            return None
        if stop in trial.marks:
            fields.append(stepper.layers[:count] * scales)
        progress(stop / stepping.steps)
    return Run(parameters, fields, trial.gaps(fields))


def count_passes(trial: Trial, parameters: CellParameters) -> int:
    """The passes of the grid through the array in such a run."""
    stepping = trial.stepping
    steps = (len(stepping.edges(*stretch)) - 1 for stretch in _stretches(trial, parameters))
    return sum(-(-count * stepping.scheme.stages // parameters.stages) for count in steps)


def _stretches(trial: Trial, parameters: CellParameters) -> Iterator[tuple[int, int]]:
    """Each is of whole passes, but for the last before a mark."""
    whole, stages = lcm(FEWEST_STAGES, parameters.stages), parameters.stages
    longest = -(-trial.stepping.steps // (REPORTS * whole)) * whole
    return stretches(trial.marks, min(longest, LONGEST_STRETCH // stages * stages))


def run_given(trial: Trial, engine: CellEngine, progress: Progress = lambda share: None) -> Run:
    """The trial's steps on an array that was made earlier, perhaps for other constants."""
    if engine.parameters.cell.signature != trial.stepping.signature:
        raise InputError(f"this core was made for equations or sides of another form; {ADVICE}")
    try:
        run = run_cell(trial, engine, progress)
    except InputError as error:
        raise InputError(
            f"a value is too large for this core: as a code, {error}; {ADVICE}"
        ) from None
    if run is None:
        raise WorkError(f"a cell of this core overflowed; {ADVICE}")
    return run


def fit_cell(
    trial: Trial,
    allowed: float,
    size: Sizer,
    precisions: Iterable[Precision] = PRECISIONS,
    progress: Progress = lambda share: None,
) -> Run:
    """The run of the first of `precisions` whose error is `allowed`, on the model."""
    overflows, failed, best = 0, list[Precision](), None
    for precision in precisions:
        if any(all(map(le, astuple(precision), astuple(other))) for other in failed):
            continue
        for attempt, headroom in enumerate(HEADROOMS):
            cell = fixed_cell(trial.stepping, trial.ranges, precision, headroom)
            if run := run_cell(trial, CellEngine(CellParameters(cell)), progress):
                break
            overflows += 1
            if overflows == 1:
                # The first trial only sampled the steps.
                trial = run_trial(trial.stepping, len(trial.marks) - 1, thorough=True)
            elif attempt == 1 and precision != PRECISIONS[-1]:
                break
        if run and run.errors.max() <= allowed:
            if (parameters := size(cell)) is None:
                raise WorkError("so many cells of these equations do not fit the device")
            return Run(parameters, run.fields, run.errors, overflows)
        failed.append(precision)
        best = min(best or np.inf, run.errors.max()) if run else best
    refuse_chaos(trial, allowed)
    if best is None:
        raise WorkError("the cell overflows in every format; is there a pole near the solution?")
    raise WorkError(
        f"no cell comes closer to float64 than {best:.1e} of the range, where {allowed:.1e} is "
        "left of the tolerance; the usual causes are a jump, a function near its pole, an unstable "
        "equation, and a front that grows from values too small for fixed point"
    )


class _Dither:
    """Error diffusion: each register's codes add up to the sum of its values, stage by stage."""

    def __init__(self, registers: Sequence[Input]) -> None:
        self._fractions = np.array([register.fraction for register in registers], int)
        self._owed = np.zeros(len(registers))

    def codes(self, values: Field) -> Integers:
        rests, wholes = np.modf(np.ldexp(values, self._fractions).clip(-(2.0**62), 2.0**62))
        # Sums of these are exact, so the codes do not depend on how a run is cut into stretches.
        rests = np.rint(rests * 2.0**32) / 2.0**32
        totals = self._owed + rests.cumsum(axis=0)
        paid = np.floor(totals + 0.5)
        self._owed = totals[-1] - paid[-1]
        codes: Integers = (wholes + np.diff(paid, axis=0, prepend=0)).astype(np.int64)
        return codes
