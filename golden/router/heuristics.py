"""The simple rules that a learned path or tree is set beside."""

import heapq

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.router.arcs import (
    NONE,
    Arcs,
    Flags,
    Indices,
    Reals,
    follow,
    reversed_arcs,
    route_prices,
)
from hopcell.golden.router.group import Group

TAKAHASHI_MATSUYAMA = "takahashi-matsuyama"
# The most starting terminals times arcs that the heuristic may try.
STARTS_BUDGET = 5_000_000


def simple_routes(group: Group) -> dict[str, Indices]:
    """The arc that each node takes, for each rule whose routes meet the delay bound."""
    inward, members = reversed_arcs(group.arcs), np.zeros(group.arcs.nodes, dtype=np.bool_)
    rules = {"shortest-paths": group.price}
    if group.max_delay < np.inf:
        rules["fastest-paths"] = group.delay
    found = {
        name: [_grow(inward, group.arcs.head, price, group.root, members)[1]]
        for name, price in rules.items()
    }
    if len(group.members) > 1:
        found[TAKAHASHI_MATSUYAMA] = takahashi_matsuyama(group)
    chosen = {
        name: next((choice for choice in choices if is_within_bound(group, choice)), None)
        for name, choices in found.items()
    }
    return {name: choice for name, choice in chosen.items() if choice is not None}


def takahashi_matsuyama(group: Group) -> list[Indices]:
    """Trees by Takahashi and Matsuyama's shortest-path heuristic (1980), the cheapest first.

    A tree grows from one terminal, and the nearest other one joins it, again and again. If all
    links are alike both ways, each terminal in turn is the first.
    """
    arcs, terminals = group.arcs, np.append(group.root, group.members)
    is_symmetric = (arcs.twin != NONE).all() and (group.price[arcs.twin] == group.price).all()
    count = max(STARTS_BUDGET // max(len(group.price), arcs.nodes), 1)
    inward, is_terminal = reversed_arcs(arcs), np.isin(np.arange(arcs.nodes), terminals)
    trees = []
    for first in terminals[: count if is_symmetric else 1].tolist():
        cost, choice = _grow(inward, arcs.head, group.price, first, is_terminal)
        way = follow(arcs, choice, [group.root], first) or []
        choice[arcs.head[way]], choice[group.root] = arcs.twin[way], NONE
        trees.append((cost, choice))
    return [choice for _, choice in sorted(trees, key=lambda tree: tree[0])]


def is_within_bound(group: Group, choice: Indices) -> bool:
    """Whether taking `choice[node]` brings every member to the root in time."""
    lags = route_prices(group.arcs, group.delay, choice[np.newaxis], np.array([group.root]))
    worst = float(lags[0, group.members].max())
    return worst < np.inf and worst <= group.max_delay


@jit
def _grow(
    inward: Arcs, head: Indices, price: Reals, first: int, is_terminal: Flags
) -> tuple[float, Indices]:
    """Dijkstra's search from a tree, which each terminal joins as it is reached.

    Returns the tree's price, and the arc by which each node reaches it or runs in it.
    """
    distance, choice = np.full(len(is_terminal), np.inf), np.full(len(is_terminal), NONE)
    on_tree = np.zeros(len(is_terminal), dtype=np.bool_)
    distance[first], on_tree[first], total = 0, True, 0.0
    heap = [(0.0, first)]
    while heap:
        reached, node = heapq.heappop(heap)
        if reached > distance[node]:
            continue
        if is_terminal[node] and not on_tree[node]:
            while not on_tree[node]:
                distance[node], on_tree[node] = 0, True
                heapq.heappush(heap, (0.0, node))
                total += price[choice[node]]
                node = head[choice[node]]
            continue
        for entry in range(inward.first[node], inward.first[node + 1]):
            arc, tail = inward.link[entry], inward.head[entry]
            if reached + price[arc] < distance[tail]:
                distance[tail], choice[tail] = reached + price[arc], arc
                heapq.heappush(heap, (distance[tail], tail))
    return total, choice
