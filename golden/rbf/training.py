"""Fitting a network to a log."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from hopcell.golden.rbf import paper, robust
from hopcell.golden.rbf.network import MAX_STEPS, MAX_UNITS, Layer, Method, Network, as_rows
from hopcell.golden.rbf.series import Reals, as_series, examples, need_replies
from hopcell.golden.spec.errors import InputError, check_known, check_range
from hopcell.golden.spec.rbf import MAX_CORE_UNITS, MAX_WINDOW, MIN_WINDOW
from hopcell.golden.threads import one_blas_thread

MIN_EXAMPLES = 20


@dataclass(frozen=True)
class Recipe:
    """How to train. `units` is the most to use; None is the method's own choice, as for `spread`.

    `goal` stops the `paper` method at a mean squared error of the samples scaled to [0, 1].
    """

    method: Method = "robust"
    window: int = 20
    units: int | None = None
    spread: float | None = None
    goal: float = 0.0
    steps: int = 1
    coverage: float = 0.9

    def __post_init__(self) -> None:
        check_known("method", self.method, get_args(Method))
        is_paper = self.method == "paper"
        check_range("the window", self.window, MIN_WINDOW, MAX_WINDOW)
        check_range("units", self.units or 0, 0, MAX_UNITS if is_paper else MAX_CORE_UNITS)
        if self.spread is not None:
            check_range("the spread", self.spread, *((1e-6, 1e6) if is_paper else (0.15, 4)))
        check_range("the goal", self.goal, 0, 1)
        check_range("steps", self.steps, 1, MAX_STEPS)
        check_range("the coverage", self.coverage, 0.01, 0.999)
        if self.goal and not is_paper:
            raise InputError("a goal applies only to the paper method")

    @property
    def min_replies(self) -> int:
        return self.window + self.steps - 1 + MIN_EXAMPLES


@one_blas_thread()
def fit(rtt_ms: ArrayLike, recipe: Recipe | None = None) -> Network:
    """Train on round-trip times in milliseconds, with None or NaN for a loss."""
    series, recipe = as_series(rtt_ms), recipe or Recipe()
    need_replies(series, recipe.min_replies, "training")
    is_paper = recipe.method == "paper"
    limit = paper.MAX_EXAMPLES if is_paper else robust.MAX_EXAMPLES
    layer = hidden_layer(series, recipe, *examples(series, recipe.window, 1, limit))
    weights, margins = [], []
    for step in range(1, recipe.steps + 1):
        windows, targets = examples(series, recipe.window, step, limit)
        if is_paper:
            weights.append(paper.output_weights(layer, windows, targets))
        else:
            weights.append(robust.output_weights(layer, windows, targets, step))
        view = layer.view(windows)
        errors = (targets - view.base - layer.terms(view) @ weights[-1]) / view.scale
        margins.append(_margins(errors, recipe.coverage))
    return Network(layer, as_rows(weights), as_rows(margins), recipe.coverage)


def hidden_layer(series: Reals, recipe: Recipe, windows: Reals, targets: Reals) -> Layer:
    replies = series[~np.isnan(series)]
    if recipe.method == "paper":
        layer = paper.empty_layer(replies, recipe.window, recipe.spread or paper.SPREAD)
        units = paper.UNITS if recipe.units is None else recipe.units
        return paper.add_units(layer, windows, targets, units, recipe.goal)
    layer = robust.empty_layer(replies, recipe.window, recipe.spread or robust.SPREAD)
    units = robust.UNITS if recipe.units is None else recipe.units
    return robust.add_units(layer, windows, targets, units)


def _margins(errors: Reals, coverage: float) -> tuple[float, float]:
    """Equal tails of the training errors, around 0. Weibull's ranks allow for a short log."""
    low, high = np.quantile(errors, [(1 - coverage) / 2, (1 + coverage) / 2], method="weibull")
    return min(low, 0), max(high, 0)
