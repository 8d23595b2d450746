"""An interval and a timeout around any forecast, which learn from each reply.

Each margin is a multiple of the recent error. Its logarithm grows after a miss and shrinks after a
hit, in the proportion that makes the share of misses the one asked for. This is adaptive
conformal inference (Gibbs and Candès, 2021) applied to the margin itself, and it assumes nothing
of the replies.
"""

import math

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.rbf.network import TIE_MS
from hopcell.golden.rbf.series import Reals
from hopcell.golden.spec.errors import check_range

# The recent error is the mean of two moving averages with these gains.
FAST_GAIN, SLOW_GAIN = 1 / 4, 1 / 64
# One error counts as at most this many times the average.
MAX_SURPRISE = 16
MIN_ERROR_MS = 1e-3
# Steps start large, and fall as one over the root of the count.
FIRST_STEP, LAST_STEP = 0.45, 0.005
# Without limits, a stretch of equal replies would shrink a margin without end.
MIN_LOGARITHM, MAX_LOGARITHM, MAX_SKEW = -4.0, 12.0, 2.0

_COUNT, _FORECAST, _FAST, _SLOW, _WIDTH, _SKEW, _TIMEOUT = range(7)


class Bounds:
    """The interval should hold the share `coverage` of the replies, and the timeout its own."""

    def __init__(self, coverage: float, timeout_coverage: float) -> None:
        check_range("the coverage", coverage, 0.01, 0.999)
        check_range("the timeout's coverage", timeout_coverage, 0.6, 0.9999)
        self._misses = 1 - coverage, 1 - timeout_coverage
        self._state = np.zeros(7)

    def start(self, error_ms: float) -> None:
        """Begin with the margins that suit Laplace errors of this mean size."""
        self._state[[_FAST, _SLOW]] = max(error_ms, MIN_ERROR_MS)
        self._state[[_WIDTH, _TIMEOUT]] = np.log(-np.log(self._misses))

    def advance(self, replies: Reals, forecasts: Reals) -> Reals:
        """The low end, the high end and the timeout, for the forecast issued after each reply."""
        return _track(replies, forecasts, self._state, *self._misses)


@jit
def _track(replies: Reals, forecasts: Reals, state: Reals, outside: float, late: float) -> Reals:
    bounds = np.empty((len(replies), 3))
    for row in range(len(replies)):
        count, rtt = state[_COUNT], replies[row]
        if count:
            low, high, timeout = _bounds(state)
            below, above = int(rtt < low - TIE_MS), int(rtt > high + TIE_MS)
            step = max(FIRST_STEP / math.sqrt(count + 16), LAST_STEP)
            interval_step, timeout_step = min(step / outside**0.5, 1.0), min(step / late**0.5, 1.0)
            state[_WIDTH] += interval_step * (below + above - outside)
            state[_SKEW] += interval_step * (above - below)
            state[_TIMEOUT] += timeout_step * (int(rtt > timeout + TIE_MS) - late)
            state[_WIDTH] = min(max(state[_WIDTH], MIN_LOGARITHM), MAX_LOGARITHM)
            state[_SKEW] = min(max(state[_SKEW], -MAX_SKEW), MAX_SKEW)
            state[_TIMEOUT] = min(max(state[_TIMEOUT], MIN_LOGARITHM), MAX_LOGARITHM)
            error = max(abs(rtt - state[_FORECAST]), MIN_ERROR_MS)
            state[_FAST] = _averaged(state[_FAST], error, FAST_GAIN)
            state[_SLOW] = _averaged(state[_SLOW], error, max(SLOW_GAIN, 1 / (count + 4)))
        state[_COUNT], state[_FORECAST] = count + 1, forecasts[row]
        bounds[row, 0], bounds[row, 1], bounds[row, 2] = _bounds(state)
    return bounds


@jit
def _averaged(average: float, error: float, gain: float) -> float:
    return average + gain * (min(error, MAX_SURPRISE * average) - average)


@jit
def _bounds(state: Reals) -> tuple[float, float, float]:
    forecast, error = state[_FORECAST], (state[_FAST] + state[_SLOW]) / 2
    return (
        max(forecast - error * math.exp(state[_WIDTH] - state[_SKEW]), 0.0),
        forecast + error * math.exp(state[_WIDTH] + state[_SKEW]),
        forecast + error * math.exp(state[_TIMEOUT]),
    )
