"""Where training starts, and the gradient descent that follows."""

from collections.abc import Iterator

import numpy as np

from hopcell.golden.fnn.dragonfly import Optimum, minimise
from hopcell.golden.fnn.inference import Reals
from hopcell.golden.fnn.model import MAX_WIDTH
from hopcell.golden.fnn.network import MEAN, WIDTH, FuzzyNetwork, even_sets

START_WIDTHS = (0.15, 0.6)
# Narrower sets could leave gaps in which no rule fires.
TRAINED_WIDTHS = (0.12, MAX_WIDTH)
# How far a mean may move under a grid that the user wrote, as a share of its range.
LEEWAY = 1 / 10
SWARM_SAMPLES = 200
LEARNING_RATE = 0.04
# A start with less than this error warms up with shorter steps, which do not spoil it.
LARGE_ERROR, WARM_EPOCHS = 0.02, 50
MOMENTUM, SQUARES_MOMENTUM = 0.5, 0.9


def score_span(targets: Reals) -> tuple[float, float]:
    """Where the means of a score's sets may lie: the span of `targets`, with a margin."""
    margin = np.ptp(targets) / 4
    return max(targets.min() - margin, 0.0), min(targets.max() + margin, 1.0)


def box(targets: Reals, widths: tuple[float, float]) -> Reals:
    """Lower and upper bounds on the sets. Each mean keeps to its third, so that "low" stays low.

    For a score, the thirds are those of its `score_span`.
    """
    networks = len(targets)
    limits = np.empty((2, 2, 3 * networks, 3))
    limits[:, MEAN] = np.array([[[0, 1, 2]], [[1, 2, 3]]]) / 3
    limits[:, WIDTH] = np.reshape(widths, (2, 1, 1))
    low, high = np.array([score_span(scores) for scores in targets]).T[..., np.newaxis]
    limits[:, MEAN, -networks:] = low + (high - low) * limits[:, MEAN, -networks:]
    return limits


def faithful_box(networks: int, span: tuple[float, float] = (0, 1)) -> Reals:
    """Bounds on the sets that keep the meaning of a grid that the user wrote.

    They stay near the even sets, and all networks' scores share one `span`, so that one network's
    "high" beats another's "medium".
    """
    limits = np.stack([even_sets(networks)] * 2)
    limits[:, MEAN] = (limits[:, MEAN] + np.reshape([-LEEWAY, LEEWAY], (2, 1, 1))).clip(0, 1)
    limits[0, WIDTH, :-networks] *= 1 - 2 * LEEWAY
    limits[:, MEAN, -networks:] = np.interp(limits[:, MEAN, -networks:], (0, 1), span)
    return limits


def swarm_start(
    network: FuzzyNetwork,
    limits: Reals,
    inputs: Reals,
    targets: Reals,
    random: np.random.Generator,
    scouts: bool,
) -> Optimum:
    """The dragonflies' search for the sets with the least error on the first few samples."""
    low, high = limits
    few = inputs[:, :SWARM_SAMPLES].copy(), targets[:, :SWARM_SAMPLES].copy()

    def errors(positions: Reals) -> list[float]:
        return [network.error(position.reshape(low.shape), *few) for position in positions]

    return minimise(errors, low.ravel(), high.ravel(), seed=random, scouts=scouts)


def descend(
    network: FuzzyNetwork, sets: Reals, limits: Reals, inputs: Reals, targets: Reals, epochs: int
) -> Iterator[Reals]:
    """`sets`, and then the sets after each epoch: one step of Adam (Kingma and Ba 2015)."""
    low, high = limits
    mean, squares = np.zeros_like(sets), np.zeros_like(sets)
    first_pace = np.sqrt(network.error(sets, inputs, targets) / LARGE_ERROR)
    yield sets
    for epoch in range(1, epochs + 1):
        gradient = network.gradient(sets, inputs, targets)
        mean += (1 - MOMENTUM) * (gradient - mean)
        squares += (1 - SQUARES_MOMENTUM) * (gradient**2 - squares)
        spread = np.sqrt(squares / (1 - SQUARES_MOMENTUM**epoch)) + 1e-9
        rate = LEARNING_RATE * min(1.0, first_pace + (epoch - 1) / WARM_EPOCHS)
        rate *= 1 - (epoch - 1) / epochs
        sets = np.clip(sets - rate * mean / (1 - MOMENTUM**epoch) / spread, low, high)
        yield sets
