"""A series of round-trip times in milliseconds, NaN for a loss, and its windows."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.spec.errors import InputError

Reals = NDArray[np.float64]
Indices = NDArray[np.int64]

MAX_SAMPLES = 20_000_000
MAX_RTT_MS = 3_600_000


def as_series(rtt_ms: ArrayLike) -> Reals:
    """A checked series from a sequence of milliseconds, with None or NaN for a loss."""
    try:
        series = np.asarray(rtt_ms, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError("round-trip times must be numbers, or None for a loss") from None
    if series.ndim != 1 or len(series) > MAX_SAMPLES:
        raise InputError(f"round-trip times must be one sequence of at most {MAX_SAMPLES:,}")
    for index in np.flatnonzero((series < 0) | (series > MAX_RTT_MS))[:1]:
        limits = f"a round-trip time must be from 0 to {MAX_RTT_MS:,} ms"
        raise InputError(f"sample {index + 1} is {series[index]:g} ms, but {limits}")
    return series


def need_replies(series: Reals, count: int, purpose: str) -> None:
    """Refuse a series that has fewer than `count` replies."""
    replies = np.count_nonzero(~np.isnan(series))
    if len(series) and not replies:
        raise InputError(f"all {len(series):,} pings were lost; {purpose} needs {count} replies")
    if replies < count:
        raise InputError(f"the log is too short: {purpose} needs {count} replies, not {replies}")


def windows_of(values: NDArray[Any], lost: NDArray[np.bool], length: int) -> tuple[Any, Indices]:
    """Every run of `length` replies, newest first, and the latest such row after each sample.

    A loss leaves the window as it was, so nothing is filled in. The row is negative until there
    are enough replies.
    """
    replies = values[~lost]
    latest = np.cumsum(~lost) - length
    if len(replies) < length:
        return np.empty((0, length), values.dtype), latest
    return sliding_window_view(replies, length)[:, ::-1], latest


def per_sample(by_window: Reals, latest: Indices) -> Reals:
    """Spread a value per window over the samples, with NaN before the first window."""
    padded = np.concatenate([by_window, np.full((1, *by_window.shape[1:]), np.nan)])
    return padded[np.maximum(latest, -1)]


def delayed(issued: Reals, steps: int) -> Reals:
    """Move forecasts from the sample after which they were issued to the one they are for."""
    return np.concatenate([np.full(steps, np.nan), issued])[: len(issued)]


def examples(series: Reals, window: int, step: int, limit: int) -> tuple[Reals, Reals]:
    """Windows, and the reply `step` samples after each. At most `limit`, evenly over the series."""
    windows, latest = windows_of(series, np.isnan(series), window)
    origins = np.flatnonzero((latest[:-step] >= 0) & ~np.isnan(series[step:]))
    if not len(origins):
        raise InputError(f"the log is too short: no reply comes {step} samples after a window")
    origins = origins[thinned(len(origins), limit)]
    return windows[latest[origins]], series[origins + step]


def thinned(count: int, limit: int) -> Indices:
    """At most `limit` of `count` indices, in order, and in step with no period of a series."""
    if count <= limit:
        return np.arange(count)
    golden_offsets = np.arange(limit) * (5**0.5 - 1) / 2 % 1
    return np.array((np.arange(limit) + golden_offsets) * (count / limit), dtype=np.int64)
