"""A made-up network path, for examples and for trying things without a log."""

import numpy as np

from hopcell.golden.rbf.series import Reals


def synthetic_series(count: int, seed: int = 1) -> Reals:
    """Round-trip times with jitter, spikes, changes of route, a busy period a day and 0.5% loss.

    A day is 1,440 samples, as with the paper's ping a minute.
    """
    chance = np.random.default_rng(seed)
    routes = chance.choice([24.0, 27.5, 33.0], count)[np.cumsum(chance.random(count) < 1 / 250)]
    load = np.maximum(np.sin(2 * np.pi * np.arange(count) / 1440) - 0.6, 0)
    queue = np.convolve(chance.exponential(3, count), 0.7 ** np.arange(20))[:count]
    spikes = (chance.random(count) < 0.02) * chance.exponential(12, count)
    series = routes + load * queue * 2 + chance.gamma(2, 0.25, count) + spikes
    return np.where(chance.random(count) < 0.005, np.nan, series.round(2))
