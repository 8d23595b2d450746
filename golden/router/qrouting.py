"""Q-routing (Boyan and Littman), the learner that recovery is measured against."""

from dataclasses import dataclass

import numpy as np

from hopcell.golden.router.arcs import NONE, Arcs, Indices, Reals
from hopcell.golden.router.rule import kernel

# So generous that a probe all but always arrives, and learns the most that one probe can.
HOPS_PER_NODE = 100
SCHEDULES = ("all", "hit", "farthest")


@dataclass(frozen=True)
class Tuning:
    """Probes go between all pairs, between those hit by a change, or to those farthest first.

    The defaults measure best. Old estimates lie below the truth after a failure, which makes a
    greedy probe explore by itself, and costs without noise need no averaging.
    """

    schedule: str = "hit"
    rate: float = 1.0
    exploration: float = 0.0


class QRouter:
    """Starts from perfect estimates: those of `least` at the old prices, on the routes `best`."""

    def __init__(self, arcs: Arcs, price: Reals, least: Reals, best: Indices) -> None:
        self.arcs, self.price, self.best = arcs, price, best.copy()
        self.estimates = price + least[:, arcs.head]
        self.hops = 0
        # The ends of a changed link know of it at once.
        dearer = np.take_along_axis(self.estimates, best, axis=1) > least
        for goal, node in np.argwhere(dearer & (best != NONE)).tolist():
            _choose(arcs, self.estimates, self.best, goal, node)

    def send(self, pairs: Indices, tuning: Tuning) -> None:
        """Send a probe for each row (destination, source)."""
        state = self.arcs, self.price, self.estimates, self.best
        self.hops += _send(*state, np.ascontiguousarray(pairs), tuning.rate, tuning.exploration)


@kernel
def _choose(arcs: Arcs, estimates: Reals, best: Indices, goal: int, node: int) -> None:
    for arc in range(arcs.first[node], arcs.first[node + 1]):
        if estimates[goal, arc] < estimates[goal, best[goal, node]]:
            best[goal, node] = arc


@kernel
def _send(
    arcs: Arcs,
    price: Reals,
    estimates: Reals,
    best: Indices,
    pairs: Indices,
    rate: float,
    exploration: float,
) -> int:
    hops = 0
    for pair in range(len(pairs)):
        goal, node = pairs[pair, 0], pairs[pair, 1]
        for _ in range(HOPS_PER_NODE * len(best)):
            arc = best[goal, node]
            if arc == NONE:
                break
            if np.random.random() < exploration:
                arc = np.random.randint(arcs.first[node], arcs.first[node + 1])
            if estimates[goal, arc] < np.inf:
                ahead = arcs.head[arc]
                rest = 0.0 if ahead == goal else estimates[goal, best[goal, ahead]]
                estimates[goal, arc] += rate * (price[arc] + rest - estimates[goal, arc])
                _choose(arcs, estimates, best, goal, node)
                node = ahead
                hops += 1
    return hops
