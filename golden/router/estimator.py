"""Estimates of the cost through each neighbour, from the back-propagation network.

The network's inputs place a neighbour and a destination by the costs that each has learned to a
few landmark nodes. Its examples are the returns of probes to a few more destinations.
"""

import numpy as np

from hopcell.golden.router import backprop
from hopcell.golden.router.arcs import Arcs, Indices, Reals

LANDMARKS = 8
EXAMPLES = 4
MAX_SAMPLES = 4000


def _features(landmark_costs: Reals, nodes: Indices, goals: Indices | int) -> Reals:
    """Bounds on the cost from `nodes` to `goals`, by the triangle inequality at each landmark."""
    here, there = landmark_costs[nodes], landmark_costs[goals]
    return np.column_stack([np.sort(np.abs(here - there), axis=1), (here + there).min(axis=1)])


def fit(
    arcs: Arcs,
    price: Reals,
    landmark_costs: Reals,
    goals: Indices,
    returned: Reals,
    rng: np.random.Generator,
) -> backprop.Network | None:
    """A network fitted to `returned[row, arc]`, the returns from `goals[row]`, if there are any."""
    rows, over = rng.permutation(np.argwhere((returned > 0) & np.isfinite(price)))[:MAX_SAMPLES].T
    if not len(rows):
        return None
    inputs = _features(landmark_costs, arcs.head[over], goals[rows])
    return backprop.train(inputs, returned[rows, over] - price[over], rng)


def estimate(
    network: backprop.Network, arcs: Arcs, price: Reals, landmark_costs: Reals, goal: int
) -> Reals:
    """The cost to `goal` over each arc."""
    remaining = np.maximum(
        network.predict(_features(landmark_costs, np.arange(arcs.nodes), goal)), 0
    )
    remaining[goal] = 0
    return price + remaining[arcs.head]
