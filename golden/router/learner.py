"""The nodes of a network, learning their next hops to a list of destinations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from hopcell.golden.router import estimator, rule
from hopcell.golden.router.arcs import NONE, Arcs, Indices, Reals, route_prices
from hopcell.golden.router.backprop import Network
from hopcell.golden.router.probes import (
    HOPS,
    PROBES,
    ROUNDING,
    new_probe,
    probe_for_all,
    probe_round,
)
from hopcell.golden.spec.errors import InputError

# Destinations times arcs. Each takes 16 bytes.
MAX_WEIGHTS = 50_000_000
TRAINING_GOALS = estimator.LANDMARKS + estimator.EXAMPLES
# The network's share in the estimates that restart a route after a failure.
TRUST = 0.2

Watch = Callable[[], object]


def _nothing() -> None:
    pass


@dataclass
class Session:
    """The random choices and the probes of one job, which may use several learners."""

    seed: int = 1
    limit: int | None = None
    probes: int = 0
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)
        rule.seed_probes(self.seed)

    def allow(self, wanted: int) -> int:
        """How many of the `wanted` probes may still be sent."""
        return wanted if self.limit is None else max(min(wanted, self.limit - self.probes), 0)


def positive(price: Reals) -> Reals:
    """Prices whose rewards are finite: a free link costs a billionth of the cheapest other."""
    return np.maximum(price, max(1e-9 * price[price > 0].min(initial=1.0), 1e-200))


def _mix(one: Reals, other: Reals, share: float) -> Reals:
    """`share` of `other` in `one`. Both are infinite on failed arcs."""
    return (1 - share) * one + share * np.nan_to_num(other) if share < 1 else other


class Learner:
    """Row `i` of the weights leads to `goals[i]`. An arc of infinite price has failed."""

    def __init__(self, arcs: Arcs, price: Reals, goals: Sequence[int], session: Session) -> None:
        if len(goals) * max(len(price), arcs.nodes) > MAX_WEIGHTS:
            raise InputError(
                f"{len(goals):,} destinations on {arcs.nodes:,} nodes and {len(price):,} arcs "
                f"need more than the limit of {MAX_WEIGHTS:,} weights"
            )
        self.arcs, self.price, self.session = arcs, positive(price), session
        self.goals = np.array(goals, dtype=np.int64)
        self.weights = rule.blank_weights(arcs, len(goals))
        self.notices = 0
        self._probe = new_probe(arcs.nodes)
        self._rows = session.rng.permutation(len(goals))
        self.network: Network | None = None

    @property
    def probes(self) -> int:
        return int(self._probe.counts[PROBES])

    @property
    def hops(self) -> int:
        """The links that probes have crossed on their way out."""
        return int(self._probe.counts[HOPS])

    def choices(self) -> Indices:
        """`[row, node]`: the strongest arc, or NONE at a node that no probe has returned to."""
        return np.where(self.weights.reference > 0, self.weights.strongest, NONE)

    def learn(self, *, guided: bool = True, watch: Watch = _nothing) -> "Learner":
        """Probe until a whole round moves no reference, and call `watch` after each round.

        When `guided`, a few destinations go first and train the network that starts the others.
        """
        if guided and len(self.goals) > 2 * TRAINING_GOALS:
            self.settle(self._rows[:TRAINING_GOALS], watch)
            examples = self._rows[estimator.LANDMARKS : TRAINING_GOALS]
            landmark_costs, returned = self._landmark_costs(), self.weights.returned[examples]
            self.network = estimator.fit(
                self.arcs,
                self.price,
                landmark_costs,
                self.goals[examples],
                returned,
                self.session.rng,
            )
            for row in self._rows[TRAINING_GOALS:].tolist():
                self._restart(row, self._estimate(row, landmark_costs))
            self.settle(self._rows[TRAINING_GOALS:], watch)
        else:
            self.settle(self._rows, watch)
        return self

    def settle(self, rows: Indices, watch: Watch = _nothing) -> None:
        """Send rounds of one probe per arc until the references of `rows` stand still."""
        stranded = {row: np.zeros(self.arcs.nodes, dtype=np.bool_) for row in rows.tolist()}
        while stranded:
            launches = self.session.rng.permutation(len(self.price))
            for row in list(stranded):
                before = self.probes
                allowed = launches[: self.session.allow(len(launches))]
                state = self.arcs, self.price, self.weights, self._probe
                if not probe_round(*state, row, self.goals[row], allowed, stranded[row]):
                    del stranded[row]
                self.session.probes += self.probes - before
            watch()

    def repair(self, price: Reals, watch: Watch = _nothing, trust: float = TRUST) -> None:
        """Take new prices and mend the routes that cross a changed arc, calling `watch` per probe.

        Row `i` must lead to node `i`. Each node on such a route gets a notice, and restarts its
        weights from past returns mixed with the network's estimates, whose share is `trust`. The
        farthest nodes probe first, since their trails teach the most. Then every node tries the
        neighbours whose past returns beat its present route. Only `settle` finds the rest.
        """
        price = positive(price)
        costs, landmark_costs, past_costs = (
            self._costs(),
            self._landmark_costs(),
            self._past_returns(price),
        )
        changed = (price != self.price).astype(np.float64)
        affected = (route_prices(self.arcs, changed, self.choices(), self.goals) > 0) & (costs > 0)
        self.price = price
        self.notices += int(affected.sum())
        self.weights.reference[affected] = 0
        for row in np.flatnonzero(affected.any(axis=1)).tolist():
            guess = self._estimate(row, landmark_costs)
            self._restart(row, _mix(past_costs[row], guess, trust))
        back = np.zeros(self.arcs.nodes, dtype=np.int64)
        state = self.arcs, price, self.weights, self._probe
        farthest_first = np.argwhere(affected)[np.argsort(-costs[affected], kind="stable")].tolist()
        cut_off = np.zeros_like(affected)
        for goal, node in farthest_first:
            if self.weights.reference[goal, node] == 0 and not cut_off[goal, node]:
                if not probe_for_all(*state, goal, self.arcs.first[node], back):
                    cut_off[goal] |= self._probe.seen == self.probes
                watch()
        moved = 1
        while moved:
            moved = 0
            for goal, arc in self._promising(farthest_first, past_costs):
                moved += probe_for_all(*state, goal, arc, back)
                watch()

    def _past_returns(self, price: Reals) -> Reals:
        """What each arc last returned, had its own price been `price`."""
        returned = self.weights.returned
        # An arc that returned nothing leads to a neighbour that routes back through its node.
        beyond = self._costs()[:, self.arcs.tail] + price
        np.subtract(returned, self.price, beyond, where=(returned > 0) & np.isfinite(self.price))
        return np.asarray(np.maximum(beyond, 0) + price)

    def _promising(self, entries: list[list[int]], past_costs: Reals) -> Iterator[tuple[int, int]]:
        """The arcs of each (destination, node) that may beat its route when their turn comes."""
        weights = self.weights
        for goal, node in entries:
            for arc in range(self.arcs.first[node], self.arcs.first[node + 1]):
                to_beat = rule.ALPHA * weights.reference[goal, node] * (1 + ROUNDING)
                if (
                    to_beat
                    and to_beat * past_costs[goal, arc] < 1
                    and arc != weights.strongest[goal, node]
                ):
                    yield goal, arc

    def _costs(self, rows: Indices | slice = slice(None)) -> Reals:
        reference = self.weights.reference[rows]
        return np.divide(1 / rule.ALPHA, reference, np.zeros(reference.shape), where=reference > 0)

    def _landmark_costs(self) -> Reals:
        return self._costs(self._rows[: estimator.LANDMARKS]).T

    def _estimate(self, row: int, landmark_costs: Reals) -> Reals:
        """The network's estimates. Without a network, all working arcs look alike."""
        if self.network is None:
            return np.where(np.isinf(self.price), np.inf, self.price.min(initial=1.0))
        return estimator.estimate(
            self.network, self.arcs, self.price, landmark_costs, self.goals[row]
        )

    def _restart(self, row: int, estimates: Reals) -> None:
        lost = self.weights.reference[row] == 0
        lost[self.goals[row]] = False
        rule.restart(self.arcs, self.weights, row, np.flatnonzero(lost), estimates)
