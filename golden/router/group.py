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
FIRST_EXPLORE = 0.6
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


class Workspace(NamedTuple):
    """Scratch arrays, by node. A mark holds the number of its probe, so none is ever cleared."""

    detour: Indices  # The arc that the probe last left each node by.
    on_detour: Indices
    visits: Indices
    measured: Indices
    to_root: Reals  # The delay from each node.
    nodes: Indices  # Those of the tree being measured.
    tree: Indices  # Those of the tree that the weights hold.
    on_tree: Indices
    # The last probe, the one that made the present tree, and the sizes of `nodes` and `tree`.
    counts: Indices


STAMP, TREE_STAMP, SIZE, TREE_SIZE = range(4)


def new_workspace(nodes: int) -> Workspace:
    def marks(size: int = nodes) -> Indices:
        return np.zeros(size, dtype=np.int64)

    visits = marks(nodes + MAX_DETOUR)
    return Workspace(
        marks(), marks(), visits, marks(), np.zeros(nodes), marks(), marks(), marks(), marks(4)
    )


@kernel
def _random_index(count: int) -> int:
    return int(np.random.random() * count)


@kernel
def _tree_price(group: Group, parent: Indices, work: Workspace, limit: float) -> float:
    """The price of the tree with the detour, or infinity once it is above `limit` or too slow."""
    stamp, head = work.counts[STAMP], group.arcs.head
    work.measured[group.root] = stamp
    cost, size = 0.0, 0
    for node in group.members:
        start, branch_delay = size, 0.0
        while work.measured[node] != stamp:
            arc = work.detour[node] if work.on_detour[node] == stamp else parent[node]
            work.measured[node], work.to_root[node], work.nodes[size] = stamp, -branch_delay, node
            size += 1
            cost += group.price[arc]
            branch_delay += group.delay[arc]
            node = head[arc]
        to_root = branch_delay + work.to_root[node]
        if cost > limit or to_root > group.max_delay:
            return np.inf
        for index in range(start, size):
            work.to_root[work.nodes[index]] += to_root
    work.counts[SIZE] = size
    return cost


@kernel
def _accept_tree(work: Workspace) -> None:
    """Make the tree that was last measured the one that probes start from."""
    work.counts[TREE_STAMP], work.counts[TREE_SIZE] = work.counts[STAMP], work.counts[SIZE]
    for index in range(work.counts[SIZE]):
        work.tree[index] = work.nodes[index]
        work.on_tree[work.nodes[index]] = work.counts[STAMP]


@kernel
def _extend_detour(work: Workspace, node: int, arc: int, visits: int) -> int:
    work.detour[node], work.on_detour[node], work.visits[visits] = arc, work.counts[STAMP], node
    return visits + 1


@kernel
def _rejoins(group: Group, parent: Indices, work: Workspace, node: int) -> bool:
    """Whether the tree leads from `node` to the root without meeting the detour."""
    if work.on_tree[node] != work.counts[TREE_STAMP]:
        return False
    while node != group.root and work.on_detour[node] != work.counts[STAMP]:
        node = group.arcs.head[parent[node]]
    return node == group.root


@kernel
def _reverse_branch(group: Group, parent: Indices, work: Workspace, node: int) -> int:
    """Reverse some arcs from `node` towards the root, so that its detour carries that branch."""
    visits = 0
    for _ in range(int(work.counts[TREE_SIZE] ** np.random.random())):
        down, node = group.arcs.twin[parent[node]], group.arcs.head[parent[node]]
        if node == group.root or down == NONE:
            break
        visits = _extend_detour(work, node, down, visits)
    return visits


@kernel
def _draw_another(group: Group, weights: Weights, work: Workspace, node: int) -> int:
    """Draw an arc off the detour. The strongest would teach nothing, so it is the last resort."""
    usual = weights.strongest[0, node]
    arc = draw(group.arcs, group.price, weights, 0, node, work.on_detour, work.counts[STAMP], usual)
    return usual if arc == NONE else arc


@kernel
def _walk_detour(group: Group, guides: Indices, weights: Weights, work: Workspace) -> int:
    """Walk one detour. Returns the number of its visits, or 0 if it did not rejoin the tree."""
    arcs, parent = group.arcs, weights.strongest[0]
    node = work.tree[_random_index(work.counts[TREE_SIZE])]
    visits = _reverse_branch(group, parent, work, node) if np.random.random() < 0.5 else 0
    guide, explore = _random_index(len(guides)), FIRST_EXPLORE
    turn = 2 * TURN * np.random.random()
    for _ in range(MAX_DETOUR):
        arc = guides[guide, node]
        if arc == NONE or np.random.random() < explore:
            arc = _draw_another(group, weights, work, node)
        if arc == NONE:
            return 0
        visits = _extend_detour(work, node, arc, visits)
        node, explore = arcs.head[arc], turn / 2
        if node == group.root or (
            np.random.random() < STOP and _rejoins(group, parent, work, node)
        ):
            return visits
        if guides[guide, node] == NONE or np.random.random() < turn:
            guide = _random_index(len(guides))
    return 0


@kernel
def _reinforce_detour(
    arcs: Arcs, weights: Weights, work: Workspace, visits: int, won: bool
) -> None:
    """Reward every new arc of a detour, or punish the last and confirm what it would replace."""
    for index in range(visits - 1, -1, -1):
        node = work.visits[index]
        arc, usual = work.detour[node], weights.strongest[0, node]
        if arc != usual and won:
            praise(arcs, weights, 0, arc)
        elif arc != usual and work.on_tree[node] == work.counts[TREE_STAMP]:
            punish(arcs, weights, 0, arc, 1.0)
            praise(arcs, weights, 0, usual)
            break


@kernel
def probe_group(
    group: Group,
    guides: Indices,
    weights: Weights,
    work: Workspace,
    probes: int,
    temperature: float,
    best_cost: float,
) -> tuple[int, float]:
    """Send probes until one's tree costs less than `best_cost`. Returns their number and the cost.

    Probes steer by `guides[row, node]`, the strongest arcs of rows that were learned before.
    A tree is accepted by Metropolis's rule: if it costs no more than the present one plus an
    exponential random amount whose mean is `temperature`.
    """
    parent = weights.strongest[0]
    work.counts[STAMP] += 1
    cost = _tree_price(group, parent, work, np.inf)
    _accept_tree(work)
    for sent in range(probes):
        if cost < best_cost:
            return sent, cost
        work.counts[STAMP] += 1
        visits = _walk_detour(group, guides, weights, work)
        if visits:
            limit = cost - temperature * np.log(1 - np.random.random())
            tried = _tree_price(group, parent, work, limit)
            _reinforce_detour(group.arcs, weights, work, visits, tried < np.inf)
            if tried < np.inf:
                cost = tried
                _accept_tree(work)
    return probes, cost
