"""The models among which tuning searches, each as a function of a point in a box."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hopcell.golden.fnn.comparison import serving
from hopcell.golden.fnn.descent import faithful_box
from hopcell.golden.fnn.inference import Reals
from hopcell.golden.fnn.model import Model
from hopcell.golden.fnn.network import MEAN, even_sets
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fnn.rulebook import MIN_SPAN, Grid, Network, Rulebook
from hopcell.golden.spec.fnn.scenario import Scenario

T = TypeVar("T")

# More room raises a network's level, and a delay that load cannot explain lowers it.
LOAD_GRID: Grid = (("low", "low", "low"), ("medium", "low", "low"), ("high", "medium", "low"))
# The medium set has died away at the start of the range, where the scenario's own delays lie.
DELAY_SETS = ((0.0, 0.6, 1.0), (0.4, 0.18, 0.3))
# The largest natural logarithm of the ratio of a level's score to that of the level below.
# It also bounds the ratio of 1 to the high level's score.
DEPTH = 1.5
LEAST_REACH = 1 / 16
LEAST_EMPHASIS, MOST_EMPHASIS = 0.01, 2.0


@dataclass(frozen=True)
class Family(Generic[T]):
    """The box from `low` to `high`, good points to start from, and what each point stands for."""

    low: Reals
    high: Reals
    starts: Reals
    member: Callable[[Reals], T]


def emphasised(scenario: Scenario, emphases: Reals) -> Reals:
    """`preference[service, network]` in the user's order, at a strength that tuning sets.

    Each step down a service's ranking costs the factor `exp(-emphasis)`. `emphases` has the
    logarithm of that for the smallest service and for the largest, and the others lie between.
    """
    sizes = np.log([service.mbps for service in scenario.services])
    emphasis = np.exp(np.interp(sizes, (sizes.min(), sizes.max()), emphases))
    wanted = np.array([service.preference for service in scenario.services])
    ranks = (wanted[:, np.newaxis] > wanted[..., np.newaxis]).sum(axis=2)
    return np.asarray(np.exp(-emphasis[:, np.newaxis] * ranks) * (wanted > 0))


def size_ranks(scenario: Scenario) -> Reals:
    """For each network, the share of the others that are smaller."""
    radii = np.array([cell.radius for cell in scenario.networks])
    return np.asarray((radii[:, np.newaxis] > radii).sum(axis=1) / (len(radii) - 1))


def load_family(scenario: Scenario) -> Family[Model]:
    """Models whose scores rise with free bandwidth, along a curve for each network.

    A point holds, for each network, the reach of its bandwidth range and the depths of its high,
    medium and low scores, and then the two emphases of preference.
    """
    count, longest = len(scenario.networks), max(scenario.full_delays)
    delay = longest, 2 * longest

    def member(point: Reals) -> Model:
        curves = point[:-2].reshape(4, count)
        networks = tuple(
            Network(
                cell.name, (0.0, max(_short(cell.capacity * reach), MIN_SPAN)), delay, LOAD_GRID
            )
            for cell, reach in zip(scenario.networks, np.exp(curves[0]), strict=True)
        )
        preferences = emphasised(scenario, point[-2:]).round(6).tolist()
        services = tuple(
            replace(service, preference=tuple(preference))
            for service, preference in zip(scenario.services, preferences, strict=True)
        )
        sets = even_sets(count)
        sets[:, 1 : 2 * count : 2] = np.array(DELAY_SETS)[:, np.newaxis]
        sets[MEAN, -count:] = np.exp(-curves[1:].cumsum(axis=0))[::-1].T
        return Model.of(Rulebook(networks, services), sets, scenario)

    def point(reach: Reals, depths: Sequence[Reals], emphases: ArrayLike) -> Reals:
        return np.concatenate([np.log(reach), *depths, np.log(emphases)])

    ones, zeros, sizes = np.ones(count), np.zeros(count), size_ranks(scenario)
    least = point(LEAST_REACH * ones, [zeros] * 3, [LEAST_EMPHASIS] * 2)
    most = point(ones, [DEPTH * ones] * 3, [MOST_EMPHASIS] * 2)
    # The smallest network, the preferred one, and the emptiest.
    starts = [
        point(ones, [DEPTH * sizes, zeros, zeros], [LEAST_EMPHASIS] * 2),
        point(ones, [zeros] * 3, [1, 1]),
        point(ones, [zeros, ones / 2, ones], [0.1, 0.1]),
    ]
    # Trunk reservation: preference, for as long as the wider networks have a reserve.
    for reach, emphasis, share, slope in product(
        (1, 0.7, 0.45, 0.25), (0.15, 0.3, 0.6), (1, 0.2), (0, 0.2)
    ):
        small_reach = reach / 2 if slope else 2 * LEAST_REACH
        depth = slope + (1 - slope) * sizes
        reaches = small_reach + (reach - small_reach) * sizes
        starts.append(point(reaches, [zeros, depth, depth], [emphasis, emphasis * share]))
    return Family(least, most, np.array(starts), member)


def rulebook_family(scenario: Scenario, rulebook: Rulebook) -> Family[Model]:
    """Models that keep the ranges, grids and rules of `rulebook` and the scenario's preferences.

    A point holds the sets. The scores' sets are free unless the user wrote grids.
    """
    if rulebook.bounded_sum:
        raise InputError("a rulebook with bounded_sum cannot be tuned on outcomes")
    count = len(rulebook.networks)
    limits, even = faithful_box(count), even_sets(count)
    starts = [even]
    if not rulebook.has_own_grids:
        limits[:, MEAN, -count:] = np.reshape([0.01, 1], (2, 1, 1))
        for depth in 1, 3:
            starts.append(even.copy())
            starts[-1][MEAN, -count:] = np.outer(
                np.exp(-depth * size_ranks(scenario)), (0.8, 0.9, 1)
            )
    networks = tuple(replace(each, grid=each.grid or LOAD_GRID) for each in rulebook.networks)
    served = serving(Model.of(replace(rulebook, networks=networks), even), scenario).rulebook

    def member(point: Reals) -> Model:
        sets = point.reshape(even.shape).copy()
        sets[MEAN].sort(axis=1)
        return Model.of(served, sets, scenario)

    low, high = limits.reshape(2, -1)
    return Family(low, high, np.reshape(starts, (len(starts), -1)).clip(low, high), member)


def _short(value: float) -> float:
    return float(f"{value:.4g}")
