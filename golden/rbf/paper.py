"""The paper's training: MATLAB's `newrb`, by incremental orthogonal least squares."""

from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from hopcell.golden.rbf.network import Layer, as_rows
from hopcell.golden.rbf.regression import forward_selection
from hopcell.golden.rbf.series import Reals, thinned

SPREAD = 1.0
UNITS = 25
MAX_EXAMPLES = 6000
MAX_CANDIDATES = 3000


def empty_layer(replies: Reals, window: int, spread: float) -> Layer:
    """A layer without units that scales the replies to [0, 1]."""
    return Layer("paper", window, spread, max(float(np.ptp(replies)), 1e-6), float(replies.min()))


def add_units(layer: Layer, windows: Reals, targets: Reals, units: int, goal: float) -> Layer:
    """Make centres of training windows until the scaled mean squared error is at most `goal`."""
    view = layer.view(windows)
    points = view.position[thinned(len(windows), MAX_CANDIDATES)]
    picks = forward_selection(view.bypass, layer.unit_terms(view, points), targets - view.base)
    needed = takewhile(lambda pick: pick[1] > max(goal, 1e-24) * layer.scale_ms**2, picks)
    return replace(layer, centres=as_rows([points[index] for index, _ in islice(needed, units)]))


def output_weights(layer: Layer, windows: Reals, targets: Reals) -> Reals:
    view = layer.view(windows)
    return np.asarray(np.linalg.lstsq(layer.terms(view), targets - view.base)[0], np.float64)
