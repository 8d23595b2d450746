"""Probes that reshape the routes of a group: a multicast tree, or one path with a delay bound.

The group has its own row of weights, and its tree is what the strongest arcs make of the way from
each member to the root. A probe leaves the tree somewhere, wanders until it meets the tree again,
and earns the reward of the whole tree with that detour in it. This is simulated annealing, with
the tree kept in the weights and the moves steered by learned routes.
"""

from typing import NamedTuple

import numpy as np

from hopcell.golden.router.arcs import NONE, Arcs, Indices, Reals
from hopcell.golden.router.rule import Weights, draw, kernel, praise, punish

# The chance that a probe turns to another guide at a step, on average. It leaves its guide for a
# step half as often, and more often at its start.
TURN = 0.15
FIRST_ASTRAY = 0.6
# The chance that it ends at a node of the tree where it could.
STOP = 0.8
MAX_DETOUR = 200


class Group(NamedTuple):
    """Each of `members` needs a route along `arcs` to `root`, within `max_delay`."""

    arcs: Arcs
    price: Reals
    delay: Reals
    max_delay: float
    root: int
    members: Indices


class Trial(NamedTuple):
    """Room for a probe's work. Marks hold the number of the probe that set them."""

    detour: Indices  # The arc that the probe last left each node by.
    on_detour: Indices
    visits: Indices
    measured: Indices
    lag: Reals
    nodes: Indices  # Those of the tree being measured.
    tree: Indices  # Those of the tree that the weights hold.
    on_tree: Indices
    # The last probe, the one that made the present tree, and the sizes of `nodes` and `tree`.
    counts: Indices


STAMP, TREE_STAMP, SIZE, TREE_SIZE = range(4)


def new_trial(nodes: int) -> Trial:
    def marks(size: int = nodes) -> Indices:
        return np.zeros(size, dtype=np.int64)

    visits = marks(nodes + MAX_DETOUR)
    return Trial(
        marks(), marks(), visits, marks(), np.zeros(nodes), marks(), marks(), marks(), marks(4)
    )


@kernel
def _any_of(count: int) -> int:
    return int(np.random.random() * count)


@kernel
def _measure(group: Group, parent: Indices, trial: Trial, most: float) -> float:
    """The price of the tree with the detour, or infinity once it is above `most` or too slow."""
    stamp, head = trial.counts[STAMP], group.arcs.head
    trial.measured[group.root] = stamp
    cost, size = 0.0, 0
    for node in group.members:
        start, climbed = size, 0.0
        while trial.measured[node] != stamp:
            arc = trial.detour[node] if trial.on_detour[node] == stamp else parent[node]
            trial.measured[node], trial.lag[node], trial.nodes[size] = stamp, -climbed, node
            size += 1
            cost += group.price[arc]
            climbed += group.delay[arc]
            node = head[arc]
        lag = climbed + trial.lag[node]
        if cost > most or lag > group.max_delay:
            return np.inf
        for index in range(start, size):
            trial.lag[trial.nodes[index]] += lag
    trial.counts[SIZE] = size
    return cost


@kernel
def _keep(trial: Trial) -> None:
    """Make the tree that was last measured the one that probes start from."""
    trial.counts[TREE_STAMP], trial.counts[TREE_SIZE] = trial.counts[STAMP], trial.counts[SIZE]
    for index in range(trial.counts[SIZE]):
        trial.tree[index] = trial.nodes[index]
        trial.on_tree[trial.nodes[index]] = trial.counts[STAMP]


@kernel
def _leave(trial: Trial, node: int, arc: int, visits: int) -> int:
    trial.detour[node], trial.on_detour[node], trial.visits[visits] = arc, trial.counts[STAMP], node
    return visits + 1


@kernel
def _rejoins(group: Group, parent: Indices, trial: Trial, node: int) -> bool:
    """Whether the tree leads from `node` to the root without meeting the detour."""
    if trial.on_tree[node] != trial.counts[TREE_STAMP]:
        return False
    while node != group.root and trial.on_detour[node] != trial.counts[STAMP]:
        node = group.arcs.head[parent[node]]
    return node == group.root


@kernel
def _turn_branch(group: Group, parent: Indices, trial: Trial, node: int) -> int:
    """Let some of the nodes above `node` route down to it, so that it carries their branch."""
    visits = 0
    for _ in range(int(trial.counts[TREE_SIZE] ** np.random.random())):
        down, node = group.arcs.twin[parent[node]], group.arcs.head[parent[node]]
        if node == group.root or down == NONE:
            break
        visits = _leave(trial, node, down, visits)
    return visits


@kernel
def _draw_another(group: Group, weights: Weights, trial: Trial, node: int) -> int:
    """Draw an arc off the detour. The strongest would teach nothing, so it is the last resort."""
    usual = weights.strongest[0, node]
    arc = draw(
        group.arcs, group.price, weights, 0, node, trial.on_detour, trial.counts[STAMP], usual
    )
    return usual if arc == NONE else arc


@kernel
def _wander(group: Group, guides: Indices, weights: Weights, trial: Trial) -> int:
    """Walk one detour. Returns the number of its visits, or 0 if it did not rejoin the tree."""
    arcs, parent = group.arcs, weights.strongest[0]
    node = trial.tree[_any_of(trial.counts[TREE_SIZE])]
    visits = _turn_branch(group, parent, trial, node) if np.random.random() < 0.5 else 0
    guide, astray = _any_of(len(guides)), FIRST_ASTRAY
    turn = 2 * TURN * np.random.random()
    for _ in range(MAX_DETOUR):
        arc = guides[guide, node]
        if arc == NONE or np.random.random() < astray:
            arc = _draw_another(group, weights, trial, node)
        if arc == NONE:
            return 0
        visits = _leave(trial, node, arc, visits)
        node, astray = arcs.head[arc], turn / 2
        if node == group.root or (
            np.random.random() < STOP and _rejoins(group, parent, trial, node)
        ):
            return visits
        if guides[guide, node] == NONE or np.random.random() < turn:
            guide = _any_of(len(guides))
    return 0


@kernel
def _judge(arcs: Arcs, weights: Weights, trial: Trial, visits: int, won: bool) -> None:
    """Reward every new arc of a detour, or punish the last and confirm what it would replace."""
    for index in range(visits - 1, -1, -1):
        node = trial.visits[index]
        arc, usual = trial.detour[node], weights.strongest[0, node]
        if arc != usual and won:
            praise(arcs, weights, 0, arc)
        elif arc != usual and trial.on_tree[node] == trial.counts[TREE_STAMP]:
            punish(arcs, weights, 0, arc, 1.0)
            praise(arcs, weights, 0, usual)
            break


@kernel
def probe_group(
    group: Group,
    guides: Indices,
    weights: Weights,
    trial: Trial,
    probes: int,
    slack: float,
    record: float,
) -> tuple[int, float]:
    """Send probes until one's tree costs less than `record`. Returns their number and the cost.

    Probes steer by `guides[row, node]`, the strongest arcs of rows that were learned before.
    The reference is the reward of the present tree, eased for each probe by a random cost whose
    mean is `slack`. Without that, no tree could pass through a worse one to a better.
    """
    parent = weights.strongest[0]
    trial.counts[STAMP] += 1
    cost = _measure(group, parent, trial, np.inf)
    _keep(trial)
    for sent in range(probes):
        if cost < record:
            return sent, cost
        trial.counts[STAMP] += 1
        visits = _wander(group, guides, weights, trial)
        if visits:
            tried = _measure(group, parent, trial, cost - slack * np.log(1 - np.random.random()))
            _judge(group.arcs, weights, trial, visits, tried < np.inf)
            if tried < np.inf:
                cost = tried
                _keep(trial)
    return probes, cost
