"""Runs in fixed point, and the search for a cell that comes close enough to the trial run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import pairwise
from math import lcm
from operator import sub

import numpy as np

from hopcell.golden.cnn.cells.model import CellEngine, encode
from hopcell.golden.cnn.cells.wavefront import Integers
from hopcell.golden.cnn.equations.bands import SPLIT_STAGES, BandedStepper, faint_layers, runs_for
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
# More bits that leave this share of the error have not helped.
NO_BETTER = 0.75
# The numbers of bands to try for faint values, for as long as more help.
BAND_COUNTS = (2, 6, 18, 72)
# Stages between two reports of progress: a few batches of the model's, or a 64th of the run.
FEWEST_STAGES, REPORTS = 384, 64
ADVICE = "generate a core for this problem"


@dataclass(frozen=True)
class Run:
    """At each of the trial's marks: the `fields`, and their `errors` as shares of the range.

    Faint values were stepped in so many `bands`.
    """

    parameters: CellParameters
    fields: list[Field]
    errors: Field
    overflows: int = 0
    bands: int = 0


def run_cell(trial: Trial, engine: CellEngine, progress: Progress, bands: int = 0) -> Run | None:
    """The trial's steps on an array, or None if a cell overflowed."""
    stepping, parameters, cell = trial.stepping, engine.parameters, engine.parameters.cell
    codes = [encode(*pair) for pair in zip(stepping.coefficients, cell.coefficients, strict=True)]
    starts = zip(stepping.start, cell.layers, strict=True)
    count, registers = len(stepping.equations.fields), _Dither(cell.registers)
    scales = np.ldexp(1.0, [-layer.fraction for layer in cell.layers[:count]]).reshape(-1, 1, 1, 1)
    domain = stepping.equations.domain
    if engine.whole_job:
        if bands:
            raise WorkError("these equations grow from values so faint that they need a host")
        first = np.array([np.broadcast_to(encode(*pair), domain.shape) for pair in starts])
        each = [registers.codes(stepping.registers(*pair)) for pair in pairwise(trial.marks)]
        if (later := engine.whole_job(domain, codes, list(first), each)) is None:
            return None
        fields = [layers[:count] * scales for layers in (first, *later)]
        return Run(parameters, fields, trial.gaps(fields))
    stepper = engine.stepper(domain, codes)
    if bands:
        stepper = BandedStepper(stepper, cell, faint_layers(trial, cell), bands)
        stepper.load([np.ldexp(values, layer.fraction) for values, layer in starts])
    else:
        stepper.load([encode(*pair) for pair in starts])
    fields = [stepper.layers[:count] * scales]
    for start, stop in _stretches(trial, parameters):
        if stepper.advance(registers.codes(stepping.registers(start, stop))):
            return None
        if stop in trial.marks:
            fields.append(stepper.layers[:count] * scales)
        progress(stop / stepping.steps)
    return Run(parameters, fields, trial.gaps(fields), bands=bands)


def count_passes(trial: Trial, parameters: CellParameters, bands: int = 0) -> int:
    """The passes of the grid through the array in such a run."""
    stepping = trial.stepping
    steps = (len(stepping.edges(*stretch)) - 1 for stretch in _stretches(trial, parameters))
    lengths = [count * stepping.scheme.stages for count in steps]
    if bands:
        lengths = [min(SPLIT_STAGES, n - at) for n in lengths for at in range(0, n, SPLIT_STAGES)]
    return runs_for(bands) * sum(-(-length // parameters.stages) for length in lengths)


def _stretches(trial: Trial, parameters: CellParameters) -> Iterator[tuple[int, int]]:
    """Each is of whole passes, but for the last before a mark."""
    whole, stages = lcm(FEWEST_STAGES, parameters.stages), parameters.stages
    longest = -(-trial.stepping.steps // (REPORTS * whole)) * whole
    return stretches(trial.marks, min(longest, LONGEST_STRETCH // stages * stages))


def run_given(
    trial: Trial, engine: CellEngine, progress: Progress = lambda share: None, bands: int = 0
) -> Run:
    """The trial's steps on an array that was made earlier, perhaps for other constants."""
    if engine.parameters.cell.signature != trial.stepping.signature:
        raise InputError(f"this core was made for equations or sides of another form; {ADVICE}")
    try:
        run = run_cell(trial, engine, progress, bands)
    except InputError as error:
        raise InputError(
            f"a value is too large for this core: as a code, {error}; {ADVICE}"
        ) from None
    if run is None:
        raise WorkError(f"a cell of this core overflowed; {ADVICE}")
    return run


def with_bands(trial: Trial, run: Run, allowed: float, progress: Progress) -> Run:
    """The `run`, or a closer one of its cell on the model if it is not `allowed` and bands help."""

    def mean_error(each: Run) -> float:
        """Unlike the largest error, this tells a front that lags far from one that lags more."""
        gaps = abs(each.fields[-1] - trial.fields[-1]).mean(axis=(1, 2, 3))
        return float((gaps / np.maximum(trial.spans, 1e-300)).max())

    for bands in BAND_COUNTS if faint_layers(trial, run.parameters.cell) else ():
        if run.errors.max() <= allowed:
            break
        other = run_cell(trial, CellEngine(run.parameters), progress, bands)
        if not other or mean_error(other) > NO_BETTER * mean_error(run):
            break
        run = other
    return run


def fit_cell(
    trial: Trial,
    allowed: float,
    size: Sizer,
    precisions: Iterable[Precision] = PRECISIONS,
    progress: Progress = lambda share: None,
) -> Run:
    """The run of the first of `precisions` whose error is `allowed`, on the model."""
    overflows, errors, tried = 0, dict[Precision, float](), dict[Cell, float]()
    for precision in precisions:
        is_last = precision == PRECISIONS[-1]
        cell = fixed_cell(trial.stepping, trial.ranges, precision, HEADROOMS[0])
        if not is_last and cell in tried:
            errors[precision] = tried[cell]
            continue
        if not is_last and (
            _is_coarse(trial, cell, allowed) or _is_ruled_out(precision, errors, allowed)
        ):
            continue
        # Once all steps have been surveyed, only rounding can overflow, and more bits mend that.
        is_sampled = not (overflows or trial.stepping.cuts.size)
        for attempt, headroom in enumerate(HEADROOMS if is_last else HEADROOMS[: 1 + is_sampled]):
            cell = (
                fixed_cell(trial.stepping, trial.ranges, precision, headroom) if attempt else cell
            )
            if run := run_cell(trial, CellEngine(CellParameters(cell)), progress):
                break
            if (overflows := overflows + 1) == 1 and is_sampled:
                trial = run_trial(trial.stepping, len(trial.marks) - 1, thorough=True)
        if run is None:
            continue
        run = with_bands(trial, run, allowed, progress) if is_last else run
        if run.errors.max() <= allowed:
            if (parameters := size(cell)) is None:
                raise WorkError("so many cells of these equations do not fit the device")
            return replace(run, parameters=parameters, overflows=overflows)
        errors[precision] = tried[cell] = float(run.errors.max())
    refuse_chaos(trial, allowed)
    if not errors:
        raise WorkError("the cell overflows in every format; is there a pole near the solution?")
    raise WorkError(
        f"no cell comes closer to float64 than {min(errors.values()):.1e} of the range, where "
        f"{allowed:.1e} is left of the tolerance; the usual causes are a jump, a function near its "
        "pole, and an unstable equation"
    )


def _is_coarse(trial: Trial, cell: Cell, allowed: float) -> bool:
    """Whether merely rounding a field to its format may cost more than is `allowed`."""
    fields = zip(cell.layers, trial.spans, strict=False)
    return any(0 < allowed * span < 2.0 ** -(layer.fraction + 1) for layer, span in fields)


def _is_ruled_out(precision: Precision, errors: Mapping[Precision, float], allowed: float) -> bool:
    """Whether the `errors` of cells that failed show that one of this precision would too."""
    for other, error in errors.items():
        more = list(map(sub, astuple(precision), astuple(other)))
        # A bit more at best halves the error, give or take some luck.
        if max(more) <= 0 or error / 2 ** max(more) > 2 * allowed:
            return True
        narrower = errors.get(replace(other, state=other.state - 2), np.inf)
        if max(more[1:]) <= 0 and error > NO_BETTER * narrower:
            return True
    return False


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
