"""The floating-point network and its forecasts.

The `paper` network feeds the window, scaled to [0, 1], to Gaussian units and a linear output.

The `robust` network adds corrections to an anchor, the median of the last three replies. A linear
bypass weighs each reply's gap from the anchor. The Gaussian units see two gaps, the newest
reply's and that of the window's median (the level), in units of the jitter, and decide how much
of each to add. That is how it tells a spike from a change of route, at any scale.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.rbf.series import Reals, as_series, delayed, per_sample, windows_of
from hopcell.golden.spec.errors import InputError, check_known, check_range
from hopcell.golden.spec.rbf import ANCHOR_LENGTH, MAX_WINDOW, MIN_WINDOW, REACH_BITS

Method = Literal["robust", "paper"]

MAX_STEPS = 100
MAX_UNITS = 500
MAX_WEIGHT = 1e18
# Times closer than a nanosecond count as equal.
TIE_MS = 1e-6
# Windows are expanded this many at a time, so that memory does not grow with the log.
CHUNK = 1 << 14


class View(NamedTuple):
    """What a network sees of each window, a row for each."""

    base: Reals
    bypass: Reals
    position: Reals
    # Each unit's activation is multiplied by each of these.
    gated: Reals
    # The size of error to expect, which intervals are multiples of.
    scale: Reals


@dataclass(frozen=True)
class Layer:
    """The hidden layer. A unit is at one half at distance `spread` from its centre.

    `scale_ms` is the floor under the jitter for `robust`, and the training range above
    `offset_ms` for `paper`.
    """

    method: Method
    window: int
    spread: float
    scale_ms: float
    offset_ms: float = 0.0
    centres: tuple[tuple[float, ...], ...] = ()

    def __post_init__(self) -> None:
        check_known("method", self.method, get_args(Method))
        check_range("the window", self.window, MIN_WINDOW, MAX_WINDOW)
        check_range("the spread", self.spread, 1e-6, 1e6)
        check_range("scale_ms", self.scale_ms, 1e-9, 1e9)
        check_range("offset_ms", self.offset_ms, 0, 1e9)
        check_range("the number of units", len(self.centres), 0, MAX_UNITS)
        _check_rows("a centre", self.centres, self.window if self.method == "paper" else 2)

    @property
    def term_count(self) -> int:
        units = len(self.centres)
        return 1 + units if self.method == "paper" else 2 * (self.window + 1 + units)

    def view(self, windows: Reals) -> View:
        if self.method == "paper":
            span = np.full((len(windows), 1), self.scale_ms)
            position = (windows - self.offset_ms) / self.scale_ms
            return View(np.full(len(windows), self.offset_ms), span, position, span, span[:, 0])
        anchor = _middle(windows[:, :ANCHOR_LENGTH])
        jitter = _middle(np.abs(np.diff(windows)))
        gaps = windows - anchor
        gated = np.hstack([gaps[:, :1], _middle(gaps[:, :-1])])
        bypass = np.hstack([gaps, np.clip(gaps, -jitter, jitter), gated[:, 1:], jitter])
        floored = jitter + self.scale_ms
        position = np.clip(gated / (floored * 2**REACH_BITS), -1, 1)
        return View(anchor[:, 0], bypass, position, gated, floored[:, 0])

    def unit_terms(self, view: View, centres: Reals) -> Reals:
        """Each centre's activation times each gated value, centre by centre."""
        # Measured from the centres' mean, the expanded square loses no digits to a large offset.
        origin = centres.mean(axis=0)
        position, centres = view.position - origin, centres - origin
        exponent = position @ (2 * centres.T)
        exponent -= (position**2).sum(axis=1, keepdims=True)
        exponent -= (centres**2).sum(axis=1)
        exponent /= self.spread**2
        activation: Reals = np.exp2(exponent, out=exponent)
        if self.method == "paper":  # In place, since training has a candidate for each window.
            activation *= view.gated
            return activation
        return np.reshape(activation[:, :, None] * view.gated[:, None, :], (len(position), -1))

    def terms(self, view: View) -> Reals:
        """What the output layer weighs: the bypass, then the units."""
        if not self.centres:
            return view.bypass
        return np.hstack([view.bypass, self.unit_terms(view, np.array(self.centres))])


@dataclass(frozen=True)
class Network:
    """A trained predictor. `weights` and `margins` have a row for each step ahead.

    The margins, times the view's scale, reach from the forecast to the ends of an interval that
    is meant to hold the share `coverage` of the replies.
    """

    layer: Layer
    weights: tuple[tuple[float, ...], ...]
    margins: tuple[tuple[float, ...], ...]
    coverage: float

    def __post_init__(self) -> None:
        check_range("the number of steps", self.steps, 1, MAX_STEPS)
        check_range("the coverage", self.coverage, 0.01, 0.999)
        _check_rows("a row of weights", self.weights, self.layer.term_count)
        _check_rows("a row of margins", self.margins, 2)
        if len(self.margins) != self.steps:
            raise InputError("weights and margins must have equally many rows")

    @property
    def steps(self) -> int:
        return len(self.weights)

    def check_step(self, step: int) -> None:
        check_range("the step", step, 1, MAX_STEPS)
        if step > self.steps:
            raise InputError(f"the model cannot forecast step {step}; fit one for {step} steps")

    def apply(self, windows: Reals, step: int) -> Reals:
        """The forecast `step` samples after each window, and its interval's low and high end."""
        self.check_step(step)
        weights, offsets = np.array(self.weights[step - 1]), (0, *self.margins[step - 1])
        result = np.empty((len(windows), 3))
        for start in range(0, len(windows), CHUNK):
            view = self.layer.view(windows[start : start + CHUNK])
            centre = view.base + self.layer.terms(view) @ weights
            result[start : start + CHUNK] = centre[:, None] + np.outer(view.scale, offsets)
        return np.maximum(result, 0, out=result)


@dataclass(frozen=True)
class Outlook:
    """The forecast `step` samples past the end of a log."""

    step: int
    ms: float
    low_ms: float
    high_ms: float


@dataclass(frozen=True)
class Forecast:
    """Item i forecasts sample i from earlier ones, and is NaN until there are enough."""

    predicted_ms: Reals
    low_ms: Reals
    high_ms: Reals
    next_ms: float
    ahead: list[Outlook]

    def holds(self, series: Reals) -> NDArray[np.bool]:
        """Whether each sample lies inside its interval."""
        return (self.low_ms - TIE_MS <= series) & (series <= self.high_ms + TIE_MS)


def predict(network: Network, rtt_ms: ArrayLike, step: int = 1) -> Forecast:
    """Forecast each sample from those at least `step` before it, and the samples to come."""
    series = as_series(rtt_ms)
    windows, latest = windows_of(series, np.isnan(series), network.layer.window)
    issued = per_sample(network.apply(windows, step), latest)
    predicted, low, high = (delayed(column, step) for column in issued.T)
    ahead = outlook(network, windows[-1]) if len(windows) else []
    return Forecast(predicted, low, high, ahead[0].ms if ahead else math.nan, ahead)


def outlook(network: Network, window: Reals) -> list[Outlook]:
    """Every step's forecast from one window of replies, newest first."""
    steps = range(1, network.steps + 1)
    return [Outlook(step, *network.apply(window[None], step)[0].tolist()) for step in steps]


def as_rows(table: ArrayLike) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, np.asarray(table).tolist()))


def _middle(rows: Reals) -> Reals:
    """Each row's median as a column; the upper one if the length is even."""
    middle = rows.shape[1] // 2
    return np.sort(rows)[:, middle : middle + 1]


def _check_rows(name: str, rows: tuple[tuple[float, ...], ...], length: int) -> None:
    if not all(len(row) == length and all(abs(x) < MAX_WEIGHT for x in row) for row in rows):
        raise InputError(f"{name} must have {length} finite numbers")
