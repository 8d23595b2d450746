"""How nodes learn to split their traffic: by probes that feel the links slow down as they fill.

A node sends one probe along its slowest trail in use and one along its quickest, until the two
meet, and traffic moves from the first to the second. No step needs more than a node's neighbours
or its probes can tell it. This is Dial's Algorithm B (2006) for a Wardrop equilibrium, run by the
nodes in turn. With a delay that is steep enough, that equilibrium all but minimises the peak load.
"""

from typing import NamedTuple

import numpy as np

from hopcell.golden.router.arcs import NONE, Arcs, Flags, Indices, Reals
from hopcell.golden.router.rule import kernel

# A link's delay is its idle delay, at most 1, plus PEAK_DELAY * (utilisation / peak) ** STEEPNESS.
PEAK_DELAY = 1000.0
STEEPNESS = 64
# A node leaves two trails alone if their delays differ by less than this share.
DEAD_BAND = 0.02
# A share this small is rounding.
MIN_SHARE = 1e-9
MAX_OFFERS = 60
# In one turn a node sends a pair of probes for each of its other arcs, up to this many.
MAX_PAIRS = 64


class Links(NamedTuple):
    """The state of each arc. `full` is the load at which it would be as busy as the busiest."""

    idle_delay: Reals
    full: Reals
    load: Reals
    delay: Reals


class Tables(NamedTuple):
    """What the nodes hold, with a row for each destination."""

    share: Reals  # [row, arc]
    flow: Reals  # [row, arc]
    traffic: Reals  # [row, node]: its own, and what it passes on.
    # [row, place]: the destination, then the other nodes with a route, each after its next hops.
    order: Indices
    routed: Indices  # [row]: how many places of `order` are filled.


class Labels(NamedTuple):
    """What each node tells its neighbours about one destination."""

    slowest: Reals
    quickest: Reals
    quickest_arc: Indices
    place: Indices


def new_labels(nodes: int) -> Labels:
    return Labels(*(np.zeros(nodes, dtype) for dtype in (float, float, np.int64, np.int64)))


@kernel
def _queueing(load: float, full: float) -> float:
    return PEAK_DELAY * min(max(load / full, 0.0), 100.0) ** STEEPNESS


@kernel
def _add_flow(links: Links, flow: Reals, arc: int, amount: float) -> None:
    flow[arc] += amount
    links.load[arc] += amount
    links.delay[arc] = links.idle_delay[arc] + _queueing(links.load[arc], links.full[arc])


@kernel
def forward(arcs: Arcs, tables: Tables) -> None:
    """Let the nodes' own traffic run by the shares. Fills the flows, and adds what passes by."""
    for row in range(len(tables.routed)):
        for place in range(tables.routed[row] - 1, 0, -1):
            node = tables.order[row, place]
            for arc in range(arcs.first[node], arcs.first[node + 1]):
                tables.flow[row, arc] = tables.traffic[row, node] * tables.share[row, arc]
                tables.traffic[row, arcs.head[arc]] += tables.flow[row, arc]


@kernel
def flood(arcs: Arcs, inward: Arcs, heard: Reals, sources: Indices, pending: Indices) -> None:
    """Flood the maximum: each node passes on the largest figure that it has heard.

    `heard` starts with the nodes' own figures. Any order of `sources` gives the same result, and
    the largest figure first takes the fewest messages. `pending` has room for every node.
    """
    for source in sources:
        pending[0], count = source, 1
        while count:
            count -= 1
            node = pending[count]
            for side in (arcs, inward):
                for neighbour in side.head[side.first[node] : side.first[node + 1]]:
                    if heard[neighbour] < heard[node]:
                        heard[neighbour], pending[count] = heard[node], neighbour
                        count += 1


@kernel
def mend(arcs: Arcs, inward: Arcs, tables: Tables, row: int, has_route: Flags) -> None:
    """Give a route to every node that can have one, after arcs have gone or come.

    A node whose next hops are all lost tells its neighbours so, and then takes the first of them
    that announces a route. `inward` has the arcs reversed, with each one's number as `link`.
    """
    share, order, routed = tables.share[row], tables.order[row], 0
    has_route.fill(False)
    for node in order[: tables.routed[row]]:
        total = 0.0
        for arc in range(arcs.first[node], arcs.first[node + 1]):
            share[arc] *= has_route[arcs.head[arc]]
            total += share[arc]
        if total or not routed:
            order[routed], has_route[node] = node, True
            routed += 1
        for arc in range(arcs.first[node], arcs.first[node + 1]):
            share[arc] = share[arc] / total if total else 0.0
    place = 0
    while place < routed:
        for entry in range(inward.first[order[place]], inward.first[order[place] + 1]):
            node = inward.head[entry]
            if not has_route[node]:
                order[routed], has_route[node], share[inward.link[entry]] = node, True, 1.0
                routed += 1
        place += 1
    tables.routed[row] = routed


@kernel
def _label_nodes(arcs: Arcs, links: Links, share: Reals, order: Indices, labels: Labels) -> None:
    """Sort the nodes by the delay of their slowest trail, and find each one's quickest.

    A node may send only to neighbours that come before it, which is why no loop can form.
    """
    slowest = labels.slowest
    slowest[order[0]] = labels.quickest[order[0]] = 0
    for place in range(1, len(order)):
        node, worst = order[place], 0.0
        for arc in range(arcs.first[node], arcs.first[node + 1]):
            if share[arc] > 0:
                worst = max(worst, links.delay[arc] + slowest[arcs.head[arc]])
        slowest[node] = worst
        while slowest[order[place - 1]] > worst:
            order[place] = order[place - 1]
            place -= 1
        order[place] = node
    labels.place.fill(len(order))
    for place, node in enumerate(order):
        labels.place[node] = place
        _find_quickest(arcs, links, labels, node)


@kernel
def _find_quickest(arcs: Arcs, links: Links, labels: Labels, node: int) -> None:
    best = np.inf
    for arc in range(arcs.first[node], arcs.first[node + 1]):
        delay = links.delay[arc] + labels.quickest[arcs.head[arc]]
        if labels.place[arcs.head[arc]] < labels.place[node] and delay < best:
            labels.quickest[node] = best = delay
            labels.quickest_arc[node] = arc


@kernel
def _slowest_arc(arcs: Arcs, links: Links, flow: Reals, labels: Labels, node: int) -> int:
    chosen, worst = NONE, 0.0
    for arc in range(arcs.first[node], arcs.first[node + 1]):
        delay = links.delay[arc] + labels.slowest[arcs.head[arc]]
        if flow[arc] > 0 and delay > worst:
            chosen, worst = arc, delay
    return chosen


@kernel
def _trail_delay(links: Links, trail: Indices, extra: float) -> tuple[float, float]:
    """The delay of a trail if it carried `extra` more traffic, and that delay's derivative."""
    delay = slope = 0.0
    for arc in trail:
        load = links.load[arc] + extra
        queueing = _queueing(load, links.full[arc])
        delay += links.idle_delay[arc] + queueing
        slope += STEEPNESS * queueing / load if queueing else 0.0
    return delay, slope


@kernel
def _shift_flow(links: Links, flow: Reals, slow: Indices, quick: Indices) -> tuple[float, int]:
    """Move traffic until two trails are about as quick. Returns the amount, and the probes sent.

    The first trial is Newton's step on the logarithms of the delays. It is cut until it would not
    make the quick trail the slow one.
    """
    slow_delay, slow_slope = _trail_delay(links, slow, 0.0)
    quick_delay, quick_slope = _trail_delay(links, quick, 0.0)
    gap, least_gap = slow_delay - quick_delay, DEAD_BAND * slow_delay
    if gap <= least_gap:
        return 0.0, 2
    amount = np.log(slow_delay / quick_delay) / (
        slow_slope / slow_delay + quick_slope / quick_delay
    )
    for arc in slow:
        amount = min(amount, flow[arc])
    for offers in range(1, MAX_OFFERS):
        gap_after = _trail_delay(links, slow, -amount)[0] - _trail_delay(links, quick, amount)[0]
        if gap_after >= -least_gap / 2:
            for arc in slow:
                _add_flow(links, flow, arc, -amount)
            for arc in quick:
                _add_flow(links, flow, arc, amount)
            return amount, 2 + 2 * offers
        amount *= max(gap / (gap - gap_after), 0.5)
    return 0.0, 2 * MAX_OFFERS


@kernel
def _probe(
    arcs: Arcs, links: Links, flow: Reals, labels: Labels, trails: Indices, node: int
) -> tuple[float, int]:
    """Send a node's two probes. Returns the traffic that they moved, and the probes sent."""
    slow_end = quick_end = node
    slow_hops = quick_hops = 0
    while slow_end != quick_end or not quick_hops:
        if labels.place[slow_end] >= labels.place[quick_end]:
            arc = _slowest_arc(arcs, links, flow, labels, slow_end)
            if arc == NONE or (not slow_hops and arc == labels.quickest_arc[node]):
                return 0.0, 0
            trails[0, slow_hops], slow_end = arc, arcs.head[arc]
            slow_hops += 1
        else:
            arc = labels.quickest_arc[quick_end]
            trails[1, quick_hops], quick_end = arc, arcs.head[arc]
            quick_hops += 1
    slow, quick = trails[0, :slow_hops], trails[1, :quick_hops]
    amount, sent = _shift_flow(links, flow, slow, quick)
    if amount:
        _return_along(arcs, links, flow, labels, slow)
        _return_along(arcs, links, flow, labels, quick)
    return amount, sent


@kernel
def _return_along(arcs: Arcs, links: Links, flow: Reals, labels: Labels, trail: Indices) -> None:
    """A probe on its way back tells each node of its trail the new delays ahead."""
    for hop in range(len(trail) - 1, -1, -1):
        node = arcs.tail[trail[hop]]
        _find_quickest(arcs, links, labels, node)
        arc = _slowest_arc(arcs, links, flow, labels, node)
        if arc != NONE:
            labels.slowest[node] = links.delay[arc] + labels.slowest[arcs.head[arc]]


@kernel
def _update_shares(
    arcs: Arcs, flow: Reals, share: Reals, traffic: float, labels: Labels, node: int
) -> int:
    """Set a node's shares from its flows, or without traffic give all to its quickest arc.

    Returns 1 if that arc is a new one, which may open a way for a neighbour in the next round.
    """
    low, high, quickest = arcs.first[node], arcs.first[node + 1], labels.quickest_arc[node]
    was_taken, total = share[quickest] == 1, 0.0
    for arc in range(low, high):
        share[arc] = flow[arc] if flow[arc] > MIN_SHARE * traffic else 0.0
        total += share[arc]
    for arc in range(low, high):
        share[arc] = share[arc] / total if total else arc == quickest
    return 0 if total or was_taken else 1


@kernel
def learn_round(
    arcs: Arcs, links: Links, tables: Tables, rows: Indices, labels: Labels, trails: Indices
) -> tuple[int, int]:
    """Give every node one turn for each of `rows`. Returns the changes made, and the probes."""
    changes = probes = 0
    for arc in range(len(links.load)):
        links.delay[arc] = links.idle_delay[arc] + _queueing(links.load[arc], links.full[arc])
    for row in rows:
        share, flow = tables.share[row], tables.flow[row]
        order = tables.order[row, : tables.routed[row]]
        _label_nodes(arcs, links, share, order, labels)
        for place in range(len(order) - 1, 0, -1):
            node = order[place]
            for _ in range(min(arcs.first[node + 1] - arcs.first[node] - 1, MAX_PAIRS)):
                amount, sent = _probe(arcs, links, flow, labels, trails, node)
                changes, probes = changes + (amount > 0), probes + sent
                if not amount:
                    break
        for node in order[1:]:
            changes += _update_shares(arcs, flow, share, tables.traffic[row, node], labels, node)
    return changes, probes
