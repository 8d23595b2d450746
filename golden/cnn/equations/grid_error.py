"""The error of the grid, by Richardson's extrapolation from runs in float64 on other grids."""

from dataclasses import replace

import numpy as np

from hopcell.golden.cnn.equations.compiler import Stepping
from hopcell.golden.cnn.equations.readings import read_probes, resampled
from hopcell.golden.cnn.equations.trial import Trial, run_trial
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.errors import InputError

# An axis with fewer cells is doubled, and not halved.
FEWEST_TO_HALVE = 8
# The least and the most that halving the spacing is taken to divide the error by.
LEAST_GAIN, MOST_GAIN = 2**0.5, 4.0


def estimate_grid_errors(trial: Trial) -> list[float] | None:
    """For each field, in its units. None if the equations fail on another grid."""
    cells = trial.stepping.equations.cells
    # Of second order, but of first where a limiter is at work.
    most = MOST_GAIN / 2 if trial.stepping.speeds else MOST_GAIN
    errors = np.zeros(len(trial.spans))
    if max(cells) >= FEWEST_TO_HALVE:
        if (half := _on_grid(trial, _halved(cells))) is None:
            return None
        gaps, gains = _gaps(trial, half), np.array(most)
        # A jump or a corner lowers the order, which a third grid shows.
        if max(fewer := _halved(cells)) >= FEWEST_TO_HALVE:
            quarter = _on_grid(trial, _halved(fewer))
            seen = _gaps(half, quarter) / np.maximum(gaps, 1e-300) if quarter else gains
            gains = seen.clip(LEAST_GAIN, most)
        errors += gaps / (gains - 1)
    # One cell stands for an axis along which nothing is to vary.
    doubled = tuple(2 * n if n < FEWEST_TO_HALVE and n >= min(max(cells), 2) else n for n in cells)
    if doubled != cells:
        if (double := _on_grid(trial, doubled, 4) or _on_grid(trial, doubled, 16)) is None:
            return None
        errors += _gaps(double, trial) * most / (most - 1)
    found: list[float] = errors.tolist()
    return found


def _halved(cells: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(n if n < FEWEST_TO_HALVE else -(-n // 2) for n in cells)


def _on_grid(trial: Trial, cells: tuple[int, ...], more_steps: int = 1) -> Trial | None:
    own = trial.stepping
    equations, steps = replace(own.equations, cells=cells), own.steps * more_steps
    try:
        other = run_trial(Stepping(equations, own.scheme, steps, own.speeds, own.cuts), 1)
    except InputError:
        return None
    return None if other.failed_at else other


def _gaps(fine: Trial, coarse: Trial) -> Field:
    """For each field, how far two runs end apart: in any cell, or at any probe."""
    ends, probes = [each.fields[-1] for each in (fine, coarse)], []
    gaps = np.abs(resampled(ends[0], ends[1].shape[1:]) - ends[1]).max(axis=(1, 2, 3))
    for each, end in zip((fine, coarse), ends, strict=True):
        equations = each.stepping.equations
        found = read_probes(equations, end, equations.end)
        probes.append(np.array([[*at.values()] for at in found.values()]))
    largest: Field = np.maximum(gaps, np.abs(probes[0] - probes[1]).max(axis=0, initial=0))
    return largest
