"""The default training: least absolute error, on the log and on a *rehearsal*.

The rehearsal is data augmentation: a synthetic series of the rare events that a log may lack.
"""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from hopcell.golden.rbf.network import Layer, View, as_rows
from hopcell.golden.rbf.regression import forward_selection, least_absolute
from hopcell.golden.rbf.series import Reals, examples, thinned

SPREAD = 0.6
UNITS = 16
MAX_EXAMPLES = 100_000
MAX_SELECTION_EXAMPLES = 6000
CANDIDATES = np.array(list(product(np.linspace(-1, 1, 9), repeat=2)))
MIN_JITTER_FLOOR_MS = 2.0**-14

REHEARSAL_LENGTH = 4000
# The whole rehearsal counts as much as this many samples of the log.
REHEARSAL_WEIGHT = 400
# How many of each event it has, and the smallest and the largest in jitters.
SHIFTS_EACH_WAY = 40, 3, 200
UPWARD_SPIKES, DOWNWARD_SPIKES = (22, 3, 90), (8, 3, 90)
CONGESTIONS = 8, 10, 100
BYPASS_RIDGE, UNIT_RIDGE = 50.0, 5.0
# However far a sample is from the one before, it counts as at most this many jitters away.
MAX_JUMP = 30


def empty_layer(replies: Reals, window: int, spread: float) -> Layer:
    """A layer without units, whose jitter floor is a quarter of the usual change."""
    changes = np.abs(np.diff(replies))
    usual = float(np.median(changes) or changes.mean())
    return Layer("robust", window, spread, max(usual / 4, MIN_JITTER_FLOOR_MS))


def add_units(layer: Layer, windows: Reals, targets: Reals, units: int) -> Layer:
    """Choose the centres that best explain what the bypass alone gets wrong."""
    some = thinned(len(windows), MAX_SELECTION_EXAMPLES)
    view, target, emphasis = _training_set(layer, windows[some], targets[some], step=1)
    error = target - view.bypass @ least_absolute(view.bypass, target, emphasis, _ridge(layer))
    # Under these row weights, squared error stands in for absolute error.
    root = np.sqrt(emphasis / np.maximum(np.abs(error), 1))[:, None]
    candidates = layer.unit_terms(view, CANDIDATES) * root
    chosen: dict[int, None] = {}
    for column, _ in forward_selection(view.bypass * root, candidates, target * root[:, 0]):
        if len(chosen) == units:
            break
        chosen[column // view.gated.shape[1]] = None
    return replace(layer, centres=as_rows(CANDIDATES[list(chosen)]))


def output_weights(layer: Layer, windows: Reals, targets: Reals, step: int) -> Reals:
    view, target, emphasis = _training_set(layer, windows, targets, step)
    return least_absolute(layer.terms(view), target, emphasis, _ridge(layer))


@cache
def rehearsal() -> Reals:
    """A made-up series with a jitter near 1, spikes, level shifts and spells of congestion.

    A log that is calm while the network trains would leave it unready for the first of each.
    Shifts outweigh spikes, so that a jump is followed unless the log teaches otherwise.
    """
    chance = np.random.default_rng(5)

    def events(count: int, smallest: float, largest: float) -> Reals:
        # Sizes are spread evenly, so that chance does not decide which kind outweighs which.
        sizes = np.geomspace(smallest, largest, count)
        return chance.permutation(np.pad(sizes, (0, REHEARSAL_LENGTH - count)))

    noise = 0.7 * chance.standard_t(4, REHEARSAL_LENGTH)
    wander = np.convolve(chance.normal(0, 0.2, REHEARSAL_LENGTH), 0.9 ** np.arange(50), "same")
    spikes = events(*UPWARD_SPIKES) - events(*DOWNWARD_SPIKES)
    shifts = events(*SHIFTS_EACH_WAY) - events(*SHIFTS_EACH_WAY)
    # Routes often change again before the level has caught up.
    shifts += np.roll(shifts, 6) * chance.uniform(-1, 1, REHEARSAL_LENGTH)
    queue = np.convolve(events(*CONGESTIONS), np.minimum(2 * np.hanning(40), 1), "same")
    queue *= chance.normal(1, 0.1, REHEARSAL_LENGTH)
    return noise + wander + spikes + np.cumsum(shifts) + queue


def _training_set(
    layer: Layer, windows: Reals, targets: Reals, step: int
) -> tuple[View, Reals, Reals]:
    """The log's examples and the rehearsal's in units of their jitter, and each one's emphasis."""
    synthetic = examples(rehearsal() * 4 * layer.scale_ms, layer.window, step, REHEARSAL_LENGTH)
    view = layer.view(np.vstack([windows, synthetic[0]]))
    target = (np.concatenate([targets, synthetic[1]]) - view.base) / view.scale
    # Halfway between errors in milliseconds, which a few wild stretches rule, and in jitters.
    emphasis = np.sqrt(view.scale)
    emphasis /= emphasis[: len(targets)].mean()
    # Otherwise one huge spike would teach the network to ignore every change of route.
    emphasis /= np.maximum(np.abs(target - view.gated[:, 0] / view.scale) / MAX_JUMP, 1)
    emphasis[len(targets) :] = REHEARSAL_WEIGHT / REHEARSAL_LENGTH
    scale = view.scale[:, None]
    return view._replace(bypass=view.bypass / scale, gated=view.gated / scale), target, emphasis


def _ridge(layer: Layer) -> Reals:
    unit_terms = 2 * len(layer.centres)
    return np.repeat([BYPASS_RIDGE, UNIT_RIDGE], [layer.term_count - unit_terms, unit_terms])
