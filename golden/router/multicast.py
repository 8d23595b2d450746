"""Learns a multicast tree or a delay-bounded path, in two stages.

First come *guides*: ordinary routes to single nodes. Then simulated annealing improves the tree,
with detours that follow the guides.
"""

from collections.abc import Mapping

import numpy as np

from hopcell.golden.router import rule
from hopcell.golden.router.arcs import NONE, Indices, Reals, follow, route_prices
from hopcell.golden.router.group import Group, new_workspace, probe_group
from hopcell.golden.router.learner import MAX_WEIGHTS, Learner, Session
from hopcell.golden.router.probes import ROUNDING

# Arcs times guides. A network small enough has a guide to every node.
GUIDE_BUDGET = 200_000
MIN_GUIDES = 16
BLENDS = 6
# A group's probes: for each node of its tree, and for each of the network up to a limit.
PER_TREE_NODE = 2500
PER_NETWORK_NODE = 400
MAX_FOR_NETWORK = 300_000
MIN_PROBES = 100_000
# Probes times the tree's nodes and its largest degree, which bounds the time of a large job.
MAX_WORK = 250_000_000
DEGREE_WORK = 8
# Each cycle's first temperature, in mean link prices of the tree. It falls through `LEVELS`.
CYCLES = (0.3, 1.0, 0.15, 0.5, 0.3, 2.0, 0.2, 0.4)
# A link this many times dearer than a tree's cheapest tenth does not count towards that mean.
OUTLIER = 100
LEVELS = np.geomspace(1, 0.08, 12)
LEARNED_PATHS, ANNEALING = "learned-paths", "annealing"


class GroupLearner:
    """`curve` holds the probes sent and the price of the best routes within the bound so far.

    `stage` names what gave the answer. `rivals` are the routes of simple rules, by name. If the
    best of them is ahead after the first cycle of annealing, the other cycles start from it.
    Clearing `steered` or `eased` leaves out the guides or annealing, to show what each adds.
    """

    def __init__(
        self,
        group: Group,
        session: Session,
        effort: float = 1.0,
        rivals: Mapping[str, Indices] | None = None,
        *,
        steered: bool = True,
        eased: bool = True,
    ) -> None:
        self.group, self.session, self.effort = group, session, effort
        self.steered, self.eased = steered, eased
        self.rivals, self.stage = rivals or {}, LEARNED_PATHS
        self.guides: list[Indices] = []
        self.curve: list[tuple[int, float]] = []

    def learn(self) -> list[int] | None:
        """The arcs of the learned tree or path, or None if no probe found one within the bound."""
        group = self.group
        start = self._learn_root_guides()
        if start is None:
            return None
        if len(group.members) == len(self.guides) == 1:
            return self._arcs(start)  # The cheapest path is fast enough, and cannot be bettered.
        # What the job takes at an effort of 1. The guides get their share, and annealing the rest.
        usual = self.session.probes + self._usual_detours(start)
        if len(group.members) > 1:
            usual += self._learn_waypoint_guides()
        probes = max(round(self.effort * usual) - self.session.probes, 0)
        return self._arcs(self._anneal(start, probes))

    def _arcs(self, choice: Indices) -> list[int] | None:
        return follow(self.group.arcs, choice, self.group.members.tolist(), self.group.root)

    def _totals(self, choice: Indices, each: Reals) -> Reals:
        """The sum of `each` along every member's route."""
        group = self.group
        totals = route_prices(group.arcs, each, choice[np.newaxis], np.array([group.root]))
        return np.asarray(totals[0, group.members])

    def _extend_curve(self, choice: Indices) -> None:
        """Add a point to the curve, if the routes are whole and within the bound."""
        taken = self._arcs(choice)
        if taken and self._totals(choice, self.group.delay).max() <= self.group.max_delay:
            best = self.curve[-1][1] if self.curve else np.inf
            self.curve.append((self.session.probes, min(self.group.price[taken].sum(), best)))

    def _learn_guide(self, blend: Reals) -> tuple[float, float]:
        """Learn a row to the root. Returns its members' mean price and worst delay."""
        learner = Learner(self.group.arcs, blend, [self.group.root], self.session)
        choice = learner.learn(watch=lambda: self._extend_curve(learner.choices()[0])).choices()[0]
        self.guides.append(choice)
        prices, delays = (
            self._totals(choice, each) for each in (self.group.price, self.group.delay)
        )
        return float(prices.mean()), float(delays.max())

    def _learn_root_guides(self) -> Indices | None:
        """Lagrangian relaxation (LARAC) of the delay bound. Returns the last row that meets it."""
        _, price, delay, max_delay, *_ = self.group
        cheap = self._learn_guide(price)
        if cheap[1] == np.inf:
            return None
        if cheap[1] <= max_delay:
            return self.guides[0]
        fast = self._learn_guide(delay)
        if fast[1] > max_delay:
            return None
        start = self.guides[1]
        for _ in range(BLENDS):
            # At this price of delay, the cheap and the fast routes are equally good.
            rate = max(fast[0] - cheap[0], 0) / (cheap[1] - fast[1])
            found = self._learn_guide(price + rate * delay)
            if found in (cheap, fast) or found[1] == np.inf:
                break
            if found[1] <= max_delay:
                fast, start = found, self.guides[-1]
            else:
                cheap = found
        return start

    def _learn_waypoint_guides(self) -> float:
        """Learn rows for the members, then for other nodes while the budget lasts.

        Returns the probes that this would take at an effort of 1.
        """
        group, rng = self.group, self.session.rng
        others = np.setdiff1d(np.flatnonzero(self.guides[0] != NONE), group.members)
        goals = np.append(rng.permutation(group.members), rng.permutation(others)).tolist()
        usual = min(max(GUIDE_BUDGET // len(group.price), MIN_GUIDES), len(goals))
        most = min(len(goals), MAX_WEIGHTS // max(len(group.price), group.arcs.nodes))
        count = max(min(int(self.effort * usual), most), 1)
        # The estimator would save less here than it takes to compile.
        learner = Learner(group.arcs, group.price, goals[:count], self.session)
        session, limit = self.session, self.session.limit
        if limit is not None:  # Half of what is left is kept for the group's own probes.
            session.limit = (session.probes + limit) // 2
        self.guides.extend(learner.learn(guided=False).choices())
        session.limit = limit
        return learner.probes * usual / count

    def _usual_detours(self, start: Indices) -> float:
        arcs, taken = self.group.arcs, self._arcs(start) or []
        size = min(len(self._arcs(choice) or ()) for choice in (start, *self.rivals.values()))
        wanted = PER_TREE_NODE * size + min(PER_NETWORK_NODE * arcs.nodes, MAX_FOR_NETWORK)
        degree = int(np.diff(arcs.first)[arcs.head[taken]].max())
        return min(max(wanted, MIN_PROBES), MAX_WORK / (size + DEGREE_WORK * degree))

    def _price(self, choice: Indices) -> float:
        return float(self.group.price[self._arcs(choice) or []].sum())

    def _typical_price(self, choice: Indices) -> float:
        """The mean price of a tree's links, without dear ones that would drown all others."""
        prices = self.group.price[self._arcs(choice) or []]
        prices = prices[prices > 0] if prices.any() else prices
        return float(prices[prices <= OUTLIER * np.quantile(prices, 0.1)].mean())

    def _make_strongest(self, weights: rule.Weights, choice: Indices) -> None:
        """Make the arcs of `choice` the strongest."""
        for arc in choice[(choice != NONE) & (choice != weights.strongest[0])].tolist():
            rule.praise(self.group.arcs, weights, 0, arc)

    def _anneal(self, start: Indices, probes: int) -> Indices:
        """The strongest arcs of the group's weights, at the time when they earned the most."""
        weights = rule.blank_weights(self.group.arcs, 1)
        guides = np.array(self.guides) if self.steered else np.full((1, len(start)), NONE)
        state = self.group, guides, weights, new_workspace(self.group.arcs.nodes)
        best, best_cost, improver = start, self._price(start), ANNEALING
        self._make_strongest(weights, start)
        marks = np.linspace(0, self.session.allow(probes), len(CYCLES) * len(LEVELS) + 1).round()
        for cycle, counts in zip(CYCLES, np.diff(marks).reshape(len(CYCLES), -1), strict=True):
            temperatures = self.eased * cycle * self._typical_price(best) * LEVELS
            for temperature, probes_left in zip(
                temperatures, counts.astype(int).tolist(), strict=True
            ):
                while probes_left:
                    sent, cost = probe_group(
                        *state, probes_left, temperature, best_cost * (1 - ROUNDING)
                    )
                    probes_left -= sent
                    self.session.probes += sent
                    if cost < best_cost * (1 - ROUNDING):
                        best, best_cost, self.stage = weights.strongest[0].copy(), cost, improver
                        self.curve.append((self.session.probes, min(cost, self.curve[-1][1])))
            for name, rival in self.rivals.items():
                if self._price(rival) < best_cost * (1 - ROUNDING):
                    best, best_cost, self.stage = rival, self._price(rival), name
                    improver = f"{ANNEALING} from {name}"
                    self._extend_curve(best)
            self._make_strongest(weights, best)
        self._extend_curve(best)
        return best
