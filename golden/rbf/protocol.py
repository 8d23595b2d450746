"""The paper's own experiment, and the same network with its data leaks removed in turn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hopcell.golden.rbf import paper
from hopcell.golden.rbf.evaluation import Evaluation, Score, evaluate, score
from hopcell.golden.rbf.series import Reals, as_series, examples, need_replies
from hopcell.golden.rbf.training import Recipe, hidden_layer

PAPER_SAMPLES = 2891


@dataclass(frozen=True)
class Trial:
    """The score's ratio compares with repeating the last value of what is `scored_on`."""

    method: str
    split: str
    trained_on: str
    scored_on: str
    units: int
    score: Score


@dataclass(frozen=True)
class Protocol:
    """The trials, and the paper's network's forecasts of the even samples and the later replies."""

    trials: list[Trial]
    measured_ms: Reals
    predicted_ms: Reals
    later_ms: Reals
    later_predicted_ms: Reals


def fill_from_neighbours(series: Reals) -> Reals:
    """The paper's repair of a loss, which uses the reply after it."""
    replied = np.flatnonzero(~np.isnan(series))
    after = np.searchsorted(replied, np.arange(len(series)))
    before, after = replied[np.maximum(after - 1, 0)], replied[np.minimum(after, len(replied) - 1)]
    return np.where(np.isnan(series), (series[before] + series[after]) / 2, series)


def run_protocol(rtt_ms: ArrayLike, recipe: Recipe) -> Protocol:
    """Train on odd samples and test on even ones, as published, and then on a split in time."""
    series = as_series(rtt_ms)
    need_replies(series, 2 * recipe.min_replies, "the paper's protocol")
    filled = fill_from_neighbours(series)
    odd, even = (
        examples(filled[first::2], recipe.window, 1, paper.MAX_EXAMPLES) for first in (0, 1)
    )
    # Each target, and its last value. The mean is that of the window which ends in the next sample.
    goals = {
        "window mean": (_next_mean(*even), even[0].mean(axis=1)),
        "next sample": (even[1], even[0][:, 0]),
    }
    trials, forecasts = [], {}
    for trained_on, targets in (("window mean", _next_mean(*odd)), ("next sample", odd[1])):
        layer = hidden_layer(filled[0::2], recipe, odd[0], targets)
        view, weights = layer.view(even[0]), paper.output_weights(layer, odd[0], targets)
        forecasts[trained_on] = view.base + layer.terms(view) @ weights
        for scored_on in dict.fromkeys([trained_on, "next sample"]):
            actual, last = goals[scored_on]
            result = score(forecasts[trained_on], actual, float(np.abs(last - actual).mean()))
            units = len(layer.centres)
            trials.append(Trial("paper", "odd/even", trained_on, scored_on, units, result))
    paper_in_time = evaluate(series, recipe)
    trials += map(_trial, (paper_in_time, evaluate(series)))
    later = np.flatnonzero(~np.isnan(series))[-paper_in_time.scored_replies :]
    later_forecasts = paper_in_time.forecasts["rbf"][later]
    return Protocol(trials, even[1], forecasts["window mean"], series[later], later_forecasts)


def _next_mean(windows: Reals, following: Reals) -> Reals:
    return np.asarray(np.column_stack([following, windows[:, :-1]]).mean(axis=1))


def _trial(result: Evaluation) -> Trial:
    layer, target = result.network.layer, "next sample"
    return Trial(layer.method, "in time", target, target, len(layer.centres), result.scores["rbf"])
