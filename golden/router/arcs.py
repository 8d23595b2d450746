"""A network as the learners see it: numbered nodes, and the one-way arcs that leave each.

Throughout this package, an arc's *price* is its cost in the metric that is minimised, a *goal* is
a destination, and a *row* holds all nodes' weights for one goal.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Reals = NDArray[np.float64]
Flags = NDArray[np.bool_]

NONE = -1


class Arcs(NamedTuple):
    """Node `i` owns arcs `first[i]` up to `first[i + 1]`."""

    first: Indices
    tail: Indices
    head: Indices
    # The link that an arc runs along, and an arc that runs back, or NONE.
    link: Indices
    twin: Indices

    @property
    def nodes(self) -> int:
        return len(self.first) - 1


def arcs_of(nodes: int, ends: Indices, one_way: Flags, usable: Flags) -> Arcs:
    """The arcs along the `usable` links, whose nodes are `ends[link]`. Self-loops have none."""
    links = np.flatnonzero(usable & (ends[:, 0] != ends[:, 1]))
    paired = np.flatnonzero(~one_way[links])
    link = np.concatenate([links, links[paired]])
    tail = np.concatenate([ends[links, 0], ends[links[paired], 1]])
    head = np.concatenate([ends[links, 1], ends[links[paired], 0]])
    twin = np.concatenate([np.full(len(links), NONE), paired])
    twin[paired] = np.arange(len(links), len(link))
    # A one-way link's twin is one that leads the other way, if there is any.
    lone = np.flatnonzero(twin == NONE)
    ways, firsts = np.unique(tail[lone] * nodes + head[lone], return_index=True)
    back = head[lone] * nodes + tail[lone]
    found = np.minimum(np.searchsorted(ways, back), len(ways) - 1)
    twin[lone] = np.where(ways[found] == back, lone[firsts[found]], NONE)
    order = np.argsort(tail, kind="stable")
    place = np.append(np.argsort(order), NONE)
    first = np.searchsorted(tail[order], np.arange(nodes + 1))
    return Arcs(first, tail[order], head[order], link[order], place[twin[order]])


def reversed_arcs(arcs: Arcs) -> Arcs:
    """The arcs turned round, so that a node owns those entering it. `link` is the arc's number."""
    every = np.ones(len(arcs.link), dtype=np.bool_)
    return arcs_of(arcs.nodes, np.column_stack([arcs.head, arcs.tail]), every, every)


def follow(arcs: Arcs, choice: Indices, starts: list[int], goal: int) -> list[int] | None:
    """The arcs met by taking `choice[node]` from every start, or None if one misses the goal."""
    joined = {goal}
    taken: list[int] = []
    for node in starts:
        branch = set()
        while node not in joined:
            if node in branch or choice[node] == NONE:
                return None
            branch.add(node)
            taken.append(int(choice[node]))
            node = int(arcs.head[choice[node]])
        joined |= branch
    return taken


def route_prices(arcs: Arcs, price: Reals, choices: Indices, goals: Indices) -> Reals:
    """`[row, node]`: the price of taking `choices[row]` to `goals[row]`, infinite if it misses."""
    rows = np.arange(len(goals))
    total = np.append(price, np.inf)[choices]
    ahead = np.where(choices == NONE, np.arange(arcs.nodes), np.append(arcs.head, 0)[choices])
    total[rows, goals], ahead[rows, goals] = 0, goals
    # Pointer jumping: each pass doubles the number of hops covered.
    starts = rows[:, np.newaxis] * arcs.nodes
    ahead += starts
    for _ in range(arcs.nodes.bit_length()):
        total += total.take(ahead)
        ahead = ahead.take(ahead)
    return np.where(ahead - starts == goals[:, np.newaxis], total, np.inf)
