"""Exact references, and networkx's Steiner heuristic. Routes run along arcs towards a goal.

A group given to a solver must be known to have a route.
"""

import ctypes
import heapq
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.router.arcs import NONE, Arcs, Indices, Reals, follow, route_prices
from hopcell.golden.router.group import Group
from hopcell.golden.spec.errors import WorkError

MAX_LABELS = 2_000_000
# The largest tree problem, in terminals times arcs.
MAX_FLOWS = 500_000
# The solver's tolerances are absolute, so prices and delays are brought near this.
SCALE = 1000


def _cheapest(arcs: Arcs, price: Reals) -> Indices:
    """The cheapest working arc between each pair of nodes."""
    order = np.argsort(price, kind="stable")
    order = order[np.isfinite(price[order])]
    return order[np.unique((arcs.tail * arcs.nodes + arcs.head)[order], return_index=True)[1]]


def least_prices(arcs: Arcs, price: Reals, goals: Sequence[int]) -> Reals:
    """`[row, node]`: the least price of a route to `goals[row]`, by Dijkstra's method."""
    order = np.argsort(arcs.head)
    first = np.searchsorted(arcs.head[order], np.arange(arcs.nodes + 1))
    tail, price = arcs.tail[order], price[order].astype(np.float64)
    least = np.full((len(goals), arcs.nodes), np.inf)
    for goal, row in zip(goals, least, strict=True):
        _dijkstra(first, tail, price, int(goal), row)
    return least


@jit
def _dijkstra(first: Indices, tail: Indices, price: Reals, goal: int, least: Reals) -> None:
    """Over arcs grouped by their heads. Importing SciPy's takes longer than most jobs."""
    least[goal] = 0
    heap = [(0.0, goal)]
    while heap:
        distance, node = heapq.heappop(heap)
        if distance == least[node]:
            for arc in range(first[node], first[node + 1]):
                if distance + price[arc] < least[tail[arc]]:
                    least[tail[arc]] = distance + price[arc]
                    heapq.heappush(heap, (distance + price[arc], tail[arc]))


def best_path(group: Group, max_labels: int = MAX_LABELS) -> list[int]:
    """The arcs of the cheapest path within the delay bound, for a group of one member.

    Labels leave the heap cheapest first, so one counts only if it is faster than all before it at
    its node.
    """
    arcs, price, delay, max_delay, goal, (start,) = group
    price_left, delay_left = (
        least_prices(arcs, each, [goal])[0].tolist() for each in (price, delay)
    )
    first = arcs.first.tolist()
    steps = list(zip(arcs.head.tolist(), price.tolist(), delay.tolist(), strict=True))
    fastest = [np.inf] * arcs.nodes
    labels: list[tuple[int, int]] = []
    heap = [(price_left[start], 0.0, 0.0, start, NONE, NONE)]
    while heap:
        _, lag, cost, node, arc, before = heapq.heappop(heap)
        if lag >= fastest[node]:
            continue
        fastest[node] = lag
        labels.append((arc, before))
        if node == goal:
            return _unwind(labels)
        if len(labels) > max_labels:
            raise WorkError(f"a path exists, but the exact search gave up at {max_labels:,} labels")
        for arc in range(first[node], first[node + 1]):
            head, step_price, step_delay = steps[arc]
            bound, later = cost + step_price + price_left[head], lag + step_delay
            if bound < np.inf and later < fastest[head] and later + delay_left[head] <= max_delay:
                heapq.heappush(heap, (bound, later, cost + step_price, head, arc, len(labels) - 1))
    raise WorkError("no path meets the bounds")


def _unwind(labels: list[tuple[int, int]]) -> list[int]:
    path = []
    arc, before = labels[-1]
    while arc != NONE:
        path.append(arc)
        arc, before = labels[before]
    return path[::-1]


def best_tree(group: Group, seconds: float) -> list[int]:
    """The arcs of the cheapest tree within the delay bound, by SciPy's MILP solver."""
    from scipy.optimize import Bounds, milp

    arcs, price = group.arcs, group.price
    flows = len(price) * len(group.members)
    if flows > MAX_FLOWS:
        raise WorkError(
            f"a tree exists, but the exact solver is limited to {MAX_FLOWS:,} terminals times arcs"
        )
    typical = np.median(price[price > 0]) if price.any() else 1.0
    with _silenced():
        result = milp(
            np.append(price * (SCALE / typical), np.zeros(flows)),
            constraints=_flow_rules(group),
            integrality=np.repeat([1, 0], [len(price), flows]),
            bounds=Bounds(0, 1),
            options={"time_limit": seconds, "mip_rel_gap": 0},
        )
    choice = np.full(arcs.nodes, NONE)
    if result.success and result.x is not None:
        taken = np.flatnonzero(result.x[: len(price)] > 0.5)
        choice[arcs.tail[taken]] = taken
    lags = route_prices(arcs, group.delay, choice[np.newaxis], np.array([group.root]))
    tree = follow(arcs, choice, group.members.tolist(), group.root)
    if tree is None or lags[0, group.members].max() > group.max_delay:
        raise WorkError(
            f"a tree exists, but the exact solver proved none best within {seconds:g} s"
        )
    return tree


@contextmanager
def _silenced() -> Iterator[None]:
    """The solver prints a stray line from C for some problems, which would spoil JSON output."""
    kept = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


def _flow_rules(group: Group) -> list[Any]:
    """Each node takes at most one arc, and each member sends a unit of flow along taken arcs.

    The variables are whether each arc is taken, then each member's flow on each arc.
    """
    from scipy import sparse
    from scipy.optimize import LinearConstraint

    arcs, count, members = group.arcs, len(group.price), len(group.members)
    leaves, enters = (
        sparse.csr_array((np.ones(count), (ends, np.arange(count))), shape=(arcs.nodes, count))
        for ends in (arcs.tail, arcs.head)
    )
    supply = np.zeros((members, arcs.nodes))
    supply[np.arange(members), group.members], supply[:, group.root] = 1, -1

    def per_member(on_flow: Any, on_taken: Any = None) -> Any:
        on_taken = sparse.csr_array(on_flow.shape) if on_taken is None else on_taken
        columns = sparse.vstack([on_taken] * members), sparse.block_diag([on_flow] * members)
        return sparse.hstack(columns)

    identity, no_flow = sparse.eye_array(count), sparse.csr_array((arcs.nodes, count * members))
    rules = [
        LinearConstraint(sparse.hstack([leaves, no_flow]), ub=1),
        LinearConstraint(per_member(leaves - enters), supply.ravel(), supply.ravel()),
        LinearConstraint(per_member(identity, -identity), ub=0),
    ]
    if group.max_delay < np.inf:
        scale = SCALE / (group.max_delay or group.delay[group.delay > 0].min(initial=1.0))
        lag = sparse.csr_array(scale * group.delay[np.newaxis])
        rules.append(LinearConstraint(per_member(lag), ub=scale * group.max_delay))
    return rules


def least_tree_price(group: Group) -> float:
    """The price of the cheapest tree without a bound, by Dreyfus and Wagner's method.

    `least[subset, node]` is the price of joining a subset of the members to a node.
    """
    towards = least_prices(group.arcs, group.price, range(group.arcs.nodes))
    subsets = np.arange(1 << len(group.members))
    least = np.zeros((len(subsets), group.arcs.nodes))
    for subset in subsets[1:].tolist():
        if subset.bit_count() == 1:
            least[subset] = towards[:, group.members[subset.bit_length() - 1]]
        else:
            parts = subsets[subsets & subset == subsets][1:-1]
            least[subset] = (towards + (least[parts] + least[subset - parts]).min(axis=0)).min(
                axis=1
            )
    return float(least[-1, group.root])


def networkx_tree_price(group: Group) -> float:
    """The price of the tree that networkx's heuristic finds, on two-way links without a bound."""
    import networkx as nx

    arcs, price, terminals = group.arcs, group.price, [group.root, *group.members.tolist()]
    kept = _cheapest(arcs, price)
    graph = nx.Graph()
    graph.add_weighted_edges_from(
        zip(arcs.tail[kept].tolist(), arcs.head[kept].tolist(), price[kept].tolist(), strict=True)
    )
    part = graph.subgraph(nx.node_connected_component(graph, terminals[0])).copy()
    return float(nx.approximation.steiner_tree(part, terminals).size(weight="weight"))
