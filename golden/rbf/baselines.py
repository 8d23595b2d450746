"""The forecasts that a network has to beat. Like the network, they pass over losses."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate

import numpy as np

from hopcell.golden.rbf.series import Reals, delayed, per_sample, windows_of

# RFC 6298's gain for the smoothed round-trip time.
TCP_GAIN = 1 / 8


def _ewma(series: Reals) -> Reals:
    windows, latest = windows_of(series, np.isnan(series), 1)
    smoothed = accumulate(windows[:, 0].tolist(), lambda old, new: old + TCP_GAIN * (new - old))
    return per_sample(np.fromiter(smoothed, np.float64), latest)


def _median(series: Reals, length: int) -> Reals:
    windows, latest = windows_of(series, np.isnan(series), length)
    parts = np.array_split(windows, len(windows) // 50_000 + 1)
    return per_sample(np.concatenate([np.median(part, axis=1) for part in parts]), latest)


BASELINES: Mapping[str, Callable[[Reals], Reals]] = {
    "last": partial(_median, length=1),
    "ewma": _ewma,
    "median3": partial(_median, length=3),
    "median20": partial(_median, length=20),
}


def baseline(name: str, series: Reals, step: int = 1) -> Reals:
    """Item i is the forecast of sample i from those at least `step` before it."""
    return delayed(BASELINES[name](series), step)
