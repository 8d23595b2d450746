"""Generated measurements, their target scores, and how often a model is not monotonic."""

from dataclasses import replace

import numpy as np

from hopcell.golden.fnn.inference import Reals
from hopcell.golden.fnn.model import Model
from hopcell.golden.fnn.network import FuzzyNetwork, even_sets, scale
from hopcell.golden.spec.fnn.rulebook import GRID, Rulebook


def draw_measurements(rulebook: Rulebook, count: int, random: np.random.Generator) -> Reals:
    """`measurements[sample, input]`, uniform over the ranges."""
    low, high = np.transpose(rulebook.ranges)
    return random.uniform(low, high, (count, len(low)))


def target_scores(rulebook: Rulebook, measurements: Reals) -> Reals:
    """`scores[sample, network]`, on one scale for all networks.

    A short delay hardly counts, so idle networks go by preference. Then it counts steeply, which
    moves calls off a wide, slow network as it fills, and keeps it for users who have no other.
    Among slow networks, bandwidth still counts. If the user wrote grids, they give the scores.
    """
    bandwidth = measurements[:, ::2] / max(network.bandwidth[1] for network in rulebook.networks)
    delay = measurements[:, 1::2] / max(network.delay[1] for network in rulebook.networks)
    scores = 0.15 * bandwidth + (0.4 + 0.45 * bandwidth) / (1 + (delay / 0.36) ** 4)
    if rulebook.has_own_grids:
        networks = tuple(replace(each, grid=each.grid or GRID) for each in rulebook.networks)
        written = FuzzyNetwork(replace(rulebook, networks=networks)).scores(
            even_sets(len(networks)), scale(rulebook, measurements)
        )
        scores = np.where([each.grid is None for each in rulebook.networks], scores, written.T)
    return scores


def reversal_rate(model: Model, count: int = 20_000, seed: int = 1) -> float:
    """How often more bandwidth or less delay costs the chosen network the choice.

    Each request is uniform over the ranges, and one of the chosen network's two measurements then
    improves by up to a quarter of its range.
    """
    random = np.random.default_rng(seed)
    rulebook = model.rulebook
    measurements = draw_measurements(rulebook, count, random)
    service = random.integers(len(rulebook.services), size=count)
    chosen = model.choose(measurements, service=service)
    is_delay = random.integers(2, size=count)
    changed = 2 * chosen + is_delay
    gain = np.ptp(rulebook.ranges, axis=1)[changed] * random.random(count) / 4
    measurements[np.arange(count), changed] += np.where(is_delay, -gain, gain)
    return float(np.mean(model.choose(measurements.clip(0), service=service) != chosen))
