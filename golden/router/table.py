"""The next hop from every node to every other."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hopcell.golden.router.arcs import NONE, Arcs, Flags, Indices, Reals, route_prices
from hopcell.golden.router.exact import least_prices
from hopcell.golden.router.learner import Learner, Session
from hopcell.golden.router.topology import Topology

# Takes arcs and their prices. Returns the arc chosen for each [destination, node], and the probes.
Teacher = Callable[[Arcs, Reals], tuple[Indices, int]]


@dataclass(frozen=True)
class NextHops:
    """Arrays are indexed [node, destination], by position in the topology."""

    # The next node, or NONE at the destination and where there is no route.
    next_hop: Indices
    cost: Reals
    # The share of the joined pairs whose route is optimal.
    optimal: float
    probes: int
    # Probes sent, and that share by then.
    curve: list[tuple[int, float]]


class Judge:
    """Tells which routes of a table are dearer than Dijkstra's."""

    def __init__(self, arcs: Arcs, price: Reals) -> None:
        self.arcs, self.price, self.goals = arcs, price, np.arange(arcs.nodes)
        self.least = least_prices(arcs, price, range(arcs.nodes))
        self.pairs = int(np.isfinite(self.least).sum()) - arcs.nodes
        # Room for rounding, and for the token price that the learner puts on free links.
        self._limit = self.least * (1 + 1e-9)

    def wrong(self, choices: Indices) -> Flags:
        return route_prices(self.arcs, self.price, choices, self.goals) > self._limit

    def share_optimal(self, choices: Indices) -> float:
        return 1 - int(self.wrong(choices).sum()) / max(self.pairs, 1)


def priced_arcs(topology: Topology, metric: str, min_bandwidth: float | None) -> tuple[Arcs, Reals]:
    price = topology.prices(metric)
    arcs = topology.arcs(min_bandwidth=min_bandwidth, needs_delay=metric == "delay")
    return arcs, price[arcs.link]


def find_table(
    topology: Topology,
    metric: str = "cost",
    *,
    min_bandwidth: float | None = None,
    seed: int = 1,
    curve: bool = False,
    teacher: Teacher | None = None,
) -> NextHops:
    """The learned table. A `teacher` replaces the software learner, as simulated cores do."""
    arcs, price = priced_arcs(topology, metric, min_bandwidth)
    points: list[tuple[int, float]] = []
    if teacher is None:
        learner = Learner(arcs, price, range(arcs.nodes), Session(seed))
        judge = Judge(arcs, price)

        def watch() -> None:
            if curve:
                points.append((learner.probes, judge.share_optimal(learner.choices())))

        choices, probes = learner.learn(watch=watch).choices(), learner.probes
    else:
        choices, probes = teacher(arcs, price)
        judge = Judge(arcs, price)
    cost = route_prices(arcs, price, choices, judge.goals)
    next_hop = np.append(arcs.head, NONE)[choices]
    return NextHops(next_hop.T, cost.T, judge.share_optimal(choices), probes, points)
