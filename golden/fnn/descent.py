"""Where training starts, and the gradient descent that follows."""

from collections.abc import Iterator

import numpy as np

from hopcell.golden.fnn.dragonfly import Optimum, minimise
from hopcell.golden.fnn.inference import Reals
from hopcell.golden.fnn.model import MAX_WIDTH
from hopcell.golden.fnn.network import MEAN, WIDTH, FuzzyNetwork

START_WIDTHS = (0.15, 0.6)
# Narrower sets could leave gaps in which no rule fires.
TRAINED_WIDTHS = (0.12, MAX_WIDTH)
SWARM_SAMPLES = 200
LEARNING_RATE = 0.04
# A start with less than this error warms up with shorter steps, which do not spoil it.
LARGE_ERROR, WARM_EPOCHS = 0.02, 50
MOMENTUM, SQUARES_MOMENTUM = 0.5, 0.9


def box(targets: Reals, widths: tuple[float, float]) -> Reals:
    """The least and greatest sets. Each mean keeps to its third, so that "low" stays low.

    For a score, the thirds are those of its targets' span, with a margin.
    """
    networks = len(targets)
    limits = np.empty((2, 2, 3 * networks, 3))
    limits[:, MEAN] = np.array([[[0, 1, 2]], [[1, 2, 3]]]) / 3
    limits[:, WIDTH] = np.reshape(widths, (2, 1, 1))
    margin = np.ptp(targets, axis=1) / 4
    span = np.clip([targets.min(axis=1) - margin, targets.max(axis=1) + margin], 0, 1)
    low, high = span[..., np.newaxis]
    limits[:, MEAN, -networks:] = low + (high - low) * limits[:, MEAN, -networks:]
    return limits


def random_start(targets: Reals, random: np.random.Generator) -> Reals:
    """One point of the box that the swarm searches."""
    low, high = box(targets, START_WIDTHS)
    return np.asarray(random.uniform(low, high))


def swarm_start(
    network: FuzzyNetwork, inputs: Reals, targets: Reals, random: np.random.Generator, scouts: bool
) -> Optimum:
    """The dragonflies' search for the sets with the least error on the first few samples."""
    low, high = box(targets, START_WIDTHS)
    few = inputs[:, :SWARM_SAMPLES].copy(), targets[:, :SWARM_SAMPLES].copy()

    def errors(positions: Reals) -> list[float]:
        return [network.error(position.reshape(low.shape), *few) for position in positions]

    return minimise(errors, low.ravel(), high.ravel(), seed=random, scouts=scouts)


def descend(
    network: FuzzyNetwork, sets: Reals, inputs: Reals, targets: Reals, epochs: int
) -> Iterator[Reals]:
    """`sets`, and then the sets after each epoch: one step of Adam on all the samples."""
    low, high = box(targets, TRAINED_WIDTHS)
    mean, squares = np.zeros_like(sets), np.zeros_like(sets)
    boldness = np.sqrt(network.error(sets, inputs, targets) / LARGE_ERROR)
    yield sets
    for epoch in range(1, epochs + 1):
        gradient = network.gradient(sets, inputs, targets)
        mean += (1 - MOMENTUM) * (gradient - mean)
        squares += (1 - SQUARES_MOMENTUM) * (gradient**2 - squares)
        spread = np.sqrt(squares / (1 - SQUARES_MOMENTUM**epoch)) + 1e-9
        rate = LEARNING_RATE * min(1.0, boldness + (epoch - 1) / WARM_EPOCHS)
        rate *= 1 - (epoch - 1) / epochs
        sets = np.clip(sets - rate * mean / (1 - MOMENTUM**epoch) / spread, low, high)
        yield sets
