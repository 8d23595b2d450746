"""Train the network that `delay watch` starts from, on many made-up paths at once.

Usage: python benchmarks/rbf_start.py MODEL [--units 0]

The stored model is `golden/vectors/models/rbf_start.json`. No measured series goes into it.
"""

import argparse
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np

from hopcell.golden.rbf.network import Layer, Network, as_rows
from hopcell.golden.rbf.regression import least_absolute
from hopcell.golden.rbf.robust import MAX_JUMP, empty_layer
from hopcell.golden.rbf.series import Reals, examples
from hopcell.tools.rbf.models import save_model

WINDOW, SPREAD, JITTER_FLOOR_MS = 20, 0.5, 2.0**-10
CENTRES = as_rows(list(product([-1, -0.3, 0.3, 1], repeat=2)))
BYPASS_RIDGE, UNIT_RIDGE = 300.0, 10.0
PATHS, REPLIES = 48, 2500


def made_up_path(seed: int) -> Reals:
    """Skewed noise, wander, spikes, changes of route and spells of congestion, in a random mix."""
    chance = np.random.default_rng(seed)

    def between(least: float, most: float) -> float:
        return float(least * (most / least) ** chance.random())

    def events(rate: float, size: float) -> Reals:
        return (chance.random(REPLIES) < rate) * size * chance.lognormal(0, 1, REPLIES)

    def fading(pushes: Reals, kept: float) -> Reals:
        return np.convolve(pushes, kept ** np.arange(200))[:REPLIES]

    noise = chance.lognormal(0, between(0.2, 1.2), REPLIES)
    noise /= np.median(np.abs(np.diff(noise)))
    wander = fading(chance.normal(0, between(0.03, 0.6), REPLIES), 1 - between(0.01, 0.5))
    spikes = fading(events(between(0.002, 0.05), between(3, 20)), between(0.01, 0.4))
    route = np.cumsum(chance.random(REPLIES) < between(0.002, 0.03))
    routes = chance.normal(0, between(2, 40), REPLIES)[route]
    spell = np.minimum(2 * np.hanning(round(between(8, 80))), 1)
    queue = np.convolve(events(between(0.0005, 0.006), between(3, 30)), spell, "same")
    queue *= chance.lognormal(0, between(0.05, 0.5), REPLIES)
    return 1000 + noise + wander + spikes + routes + queue


def fit_pooled(paths: Iterable[Reals], with_units: bool = True) -> Network:
    """Least absolute error over all paths, each in its own jitters."""
    layer = Layer("robust", WINDOW, SPREAD, JITTER_FLOOR_MS, centres=CENTRES * with_units)
    terms, targets, emphases = [], [], []
    for replies in paths:
        windows, following = examples(replies, WINDOW, 1, len(replies))
        view = layer.view(windows)
        scale = view.scale + empty_layer(replies, WINDOW, SPREAD).scale_ms
        terms.append(layer.terms(view) / scale[:, None])
        targets.append((following - view.base) / scale)
        surprise = np.maximum(np.abs(following - windows[:, 0]) / scale / MAX_JUMP, 1)
        emphases.append(scale / scale.mean() / surprise * 2)
    ridge = np.repeat([BYPASS_RIDGE, UNIT_RIDGE], [2 * WINDOW + 2, 2 * len(layer.centres)])
    target = np.concatenate(targets)
    pooled = np.vstack(terms)
    weights = least_absolute(pooled, target, np.concatenate(emphases), ridge).round(4)
    margins = np.quantile(target - pooled @ weights, [0.05, 0.95]).round(4)
    return Network(layer, as_rows([weights]), as_rows([margins]), 0.9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("--units", type=int, choices=(0, len(CENTRES)), default=len(CENTRES))
    parser.add_argument("--tiny", action="store_true", help="Use one path, and save nothing.")
    arguments = parser.parse_args()
    if arguments.tiny:
        print(fit_pooled([made_up_path(0)]).weights[0])
    elif arguments.model:
        paths = map(made_up_path, range(PATHS))
        save_model(fit_pooled(paths, bool(arguments.units)), arguments.model)
    else:
        parser.error("give MODEL")


if __name__ == "__main__":
    main()
