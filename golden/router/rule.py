"""The reward rule that every node runs: reinforcement as in Gelenbe's Cognitive Packet Network."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.jit import jit
from hopcell.golden.router.arcs import NONE, Arcs, Indices, Reals

ALPHA = 0.5
# The share of a row that is spread evenly, so that every neighbour can still be drawn.
FLOOR = 1e-3
# Above this degree, the shares of a loss take long to add and come to nothing. Such a node leaves
# them out, and rescales at its next win.
HUB = 16
# After a restart, a neighbour estimated to be 1% dearer is drawn 1/e times as often.
SHARPNESS = 100.0

# For functions that allocate nothing. Counting references to arrays would take most of their time.
kernel = jit(_nrt=False)


class Weights(NamedTuple):
    """What the nodes have learned, with a row for each destination."""

    positive: NDArray[np.float32]  # [row, arc]
    negative: NDArray[np.float32]  # [row, arc]
    # [row, node]: the reward to beat, or 0 where the node knows no route.
    reference: Reals
    # [row, node]: the arc whose positive weight most exceeds its negative one, kept by `rescale`.
    strongest: Indices
    # [row, arc]: the cost that a probe last brought back over the arc, or 0.
    returned: Reals


def blank_weights(arcs: Arcs, rows: int) -> Weights:
    """Weights that favour no neighbour."""
    even = np.tile((0.5 / np.diff(arcs.first)[arcs.tail]).astype(np.float32), (rows, 1))
    by_node = (rows, arcs.nodes)
    return Weights(
        even, even.copy(), np.zeros(by_node), np.full(by_node, NONE), np.zeros(even.shape)
    )


@kernel
def seed_probes(seed: int) -> None:
    np.random.seed(seed)


@kernel
def reward(cost: float) -> float:
    """The reward of a cost. The function is its own inverse."""
    return 1 / (ALPHA * cost)


@kernel
def reinforce(arcs: Arcs, weights: Weights, row: int, arc: int, gain: float, won: bool) -> None:
    """The paper's update: the chosen arc gains on one side, and the rest share it on the other."""
    low, high = arcs.first[arcs.tail[arc]], arcs.first[arcs.tail[arc] + 1]
    chosen = weights.positive if won else weights.negative
    others = weights.negative if won else weights.positive
    chosen[row, arc] += gain
    share = gain / max(high - low - 1, 1)
    for other in range(low, high):
        others[row, other] += share * (other != arc)


@kernel
def rescale(arcs: Arcs, weights: Weights, row: int, node: int) -> None:
    """Bring a node's weights back to a sum of 1, and note its strongest arc."""
    low, high = arcs.first[node], arcs.first[node + 1]
    positive, negative = weights.positive, weights.negative
    total = 0.0
    for arc in range(low, high):
        total += positive[row, arc] + negative[row, arc]
    scale, floor = (1 - FLOOR) / total, FLOOR / (2 * (high - low))
    best = -np.inf
    for arc in range(low, high):
        positive[row, arc] = positive[row, arc] * scale + floor
        negative[row, arc] = negative[row, arc] * scale + floor
        if positive[row, arc] - negative[row, arc] > best:
            best = positive[row, arc] - negative[row, arc]
            weights.strongest[row, node] = arc


@kernel
def praise(arcs: Arcs, weights: Weights, row: int, arc: int) -> None:
    """Reward an arc. The gain equals the sum of the weights, so the arc becomes the strongest."""
    node = arcs.tail[arc]
    if arcs.first[node + 1] - arcs.first[node] > HUB:
        rescale(arcs, weights, row, node)
    reinforce(arcs, weights, row, arc, 1.0, True)
    rescale(arcs, weights, row, node)


@kernel
def punish(arcs: Arcs, weights: Weights, row: int, arc: int, ratio: float) -> None:
    """Punish an arc, other than the strongest, that returned `ratio` times the reference.

    The gain is divided by the node's degree, or one loss on each arc would erase what it knows.
    """
    node = arcs.tail[arc]
    degree = arcs.first[node + 1] - arcs.first[node]
    if degree > HUB:
        weights.negative[row, arc] += ratio / degree
    else:
        reinforce(arcs, weights, row, arc, ratio / degree, False)
        rescale(arcs, weights, row, node)


@kernel
def restart(arcs: Arcs, weights: Weights, row: int, nodes: Indices, estimates: Reals) -> None:
    """Start the weights of `nodes` from positive `estimates` of the cost over each arc."""
    for node in nodes:
        low, high = arcs.first[node], arcs.first[node + 1]
        least = np.inf
        for arc in range(low, high):
            least = min(least, estimates[arc])
        if least < np.inf:
            for arc in range(low, high):
                weights.positive[row, arc] = (least / estimates[arc]) ** SHARPNESS
                weights.negative[row, arc] = 1 - weights.positive[row, arc]
            rescale(arcs, weights, row, node)


@kernel
def draw(
    arcs: Arcs,
    price: Reals,
    weights: Weights,
    row: int,
    node: int,
    seen: Indices,
    stamp: int,
    skip: int,
) -> int:
    """A random arc, by positive against negative weight, or NONE.

    Failed arcs, `skip` and those to a node that is `seen` at `stamp` are left out.
    """
    low, high = arcs.first[node], arcs.first[node + 1]
    # A probe may come back to a hub from each neighbour, so a hub first tries rejection sampling.
    for _ in range(high - low if high - low > HUB else 0):
        arc = low + int(np.random.random() * (high - low))
        is_open = seen[arcs.head[arc]] != stamp and price[arc] < np.inf and arc != skip
        if is_open and np.random.random() < _odds(weights, row, arc):
            return int(arc)
    chosen, total = NONE, 0.0
    for arc in range(low, high):
        if seen[arcs.head[arc]] != stamp and price[arc] < np.inf and arc != skip:
            odds = _odds(weights, row, arc)
            total += odds
            if chosen == NONE or np.random.random() * total < odds:
                chosen = arc
    return chosen


@kernel
def _odds(weights: Weights, row: int, arc: int) -> float:
    positive = weights.positive[row, arc]
    return float(positive / (positive + weights.negative[row, arc]))
