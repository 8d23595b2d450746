"""The reward rule as the paper gives it, with its gaps filled as in Gelenbe's packet network.

Every node draws each probe's next hop, the gain is the reward itself, and the reference follows
all rewards, good or bad.
"""

import numpy as np

from hopcell.golden.router.arcs import NONE, Arcs, Indices, Reals
from hopcell.golden.router.probes import Probe, new_probe, walk
from hopcell.golden.router.rule import Weights, blank_weights, kernel, reinforce, rescale, reward

SMOOTHING = 0.2


def learn_as_published(
    arcs: Arcs, price: Reals, probes: int, gain: float, rng: np.random.Generator
) -> Indices:
    """`[destination, node]`: the strongest arcs after `probes` probes between random nodes."""
    weights = blank_weights(arcs, arcs.nodes)
    goals, launches = rng.integers(arcs.nodes, size=probes), rng.integers(len(price), size=probes)
    references = np.zeros((arcs.nodes, arcs.nodes))
    _send(arcs, price, weights, references, new_probe(arcs.nodes), goals, launches, gain)
    np.fill_diagonal(weights.strongest, NONE)
    return weights.strongest


@kernel
def _send(
    arcs: Arcs,
    price: Reals,
    weights: Weights,
    references: Reals,
    probe: Probe,
    goals: Indices,
    launches: Indices,
    gain: float,
) -> None:
    for index, goal in enumerate(goals):
        # The references of `weights` stay at 0, which makes every node draw.
        length = walk(arcs, price, weights, probe, goal, goal, launches[index])
        cost = 0.0
        for step in range(length - 1, -1, -1):
            arc = probe.trail[step]
            node = arcs.tail[arc]
            cost += price[arc]
            earned = reward(cost)
            reinforce(arcs, weights, goal, arc, gain * earned, earned >= references[goal, node])
            rescale(arcs, weights, goal, node)
            references[goal, node] += SMOOTHING * (earned - references[goal, node])
