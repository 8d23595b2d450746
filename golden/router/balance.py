"""Load balancing through a series of traffic matrices and link failures."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hopcell.golden.router import loads, splitting
from hopcell.golden.router.arcs import Arcs, Flags, Indices, Reals, arcs_of, reversed_arcs
from hopcell.golden.router.recovery import arcs_joining
from hopcell.golden.router.topology import NodeId, Topology
from hopcell.golden.spec.errors import InputError, WorkError, check_range

ROUNDS = 500
MAX_LAG = 100
MIN_IDLE_DELAY = 1e-6
# Destinations times arcs, and the most of them, over all steps, whose optimum is cheap to find.
MAX_SHARES = 10_000_000
CHEAP_SHARES = 120_000
CHEAP_STEPS = 300
CHEAP_SECONDS = 20.0
EXACT_SECONDS = 300.0


@dataclass(frozen=True)
class Matrix:
    """Traffic of `rate[i]` Mbit/s from the node at position `source[i]` to that at `target[i]`."""

    source: Indices
    target: Indices
    rate: Reals
    label: str = ""


@dataclass(frozen=True)
class Outage:
    """The links between two nodes are down from step `first` to step `last`, counted from 1."""

    one: NodeId
    other: NodeId
    first: int
    last: float = math.inf


@dataclass(frozen=True)
class Step:
    """One matrix under one set of failures. Utilisations are load over bandwidth, at the peak."""

    label: str
    failed: list[tuple[NodeId, NodeId]]
    # With the splits of the step before, and then after each round.
    curve: list[float]
    optimum: float | None
    baselines: dict[str, float]
    # Whether a round passed in which no node changed its splits.
    settled: bool
    probes: int
    # The mean hops of the traffic, over those of its shortest paths.
    stretch: float
    # The Mbit/s that failures left without a route.
    cut_off: float

    @property
    def peak_utilisation(self) -> float:
        return self.curve[-1]


@dataclass(frozen=True)
class Balance:
    """The steps, and the last one's `share[row, arc]` and `demand[row, node]` for `goals[row]`."""

    steps: list[Step]
    arcs: Arcs
    goals: Indices
    share: Reals
    demand: Reals


class Meters:
    """What the links know of their own loads.

    A reading is `lag` rounds old, and off by a random factor whose logarithm has the standard
    deviation `noise`. To that a link adds the moves that probes have announced to it since.
    """

    def __init__(self, noise: float, lag: int, seed: int) -> None:
        check_range("the noise", noise, 0, 1)
        check_range("the lag", lag, 0, MAX_LAG)
        self.noise, self.lag, self.rng = noise, lag, np.random.default_rng([seed, 1])
        self.readings: deque[Reals] = deque(maxlen=lag + 1)

    def read(self, load: Reals) -> Reals:
        """Take a reading of the true `load`, and return what the links now believe."""
        error = self.rng.lognormal(0, self.noise, len(load)) if self.noise else 1
        self.readings.append(load * error)
        return np.maximum(self.readings[0], 0)

    def announce(self, moved: Reals) -> None:
        for reading in self.readings:
            reading += moved


class Balancer:
    """The nodes of a network, which keep their splits from one step to the next."""

    def __init__(self, arcs: Arcs, goals: Indices, meters: Meters, seed: int) -> None:
        self.meters, self.inward = meters, arcs
        self.every_arc, self.arcs, self.goals = arcs, arcs, goals
        self.working = np.zeros(len(arcs.link), dtype=np.bool_)
        self.rng = np.random.default_rng(seed)
        order = np.repeat(goals, arcs.nodes).reshape(len(goals), -1)
        blank = np.zeros((len(goals), 0))
        self.tables = splitting.Tables(blank, blank, np.zeros(order.shape), order, goals * 0 + 1)

    def shares(self) -> Reals:
        """`[row, arc]` over all arcs, with 0 on those that are down."""
        share = np.zeros((len(self.goals), len(self.working)))
        share[:, self.working] = self.tables.share
        return share

    def use(self, working: Flags) -> None:
        """Go on with these arcs alone."""
        share = np.ascontiguousarray(self.shares()[:, working])
        self.tables = self.tables._replace(share=share, flow=np.zeros(share.shape))
        ends = np.column_stack([self.every_arc.tail, self.every_arc.head])
        self.working, one_way = working, np.ones(len(working), dtype=np.bool_)
        self.arcs = arcs_of(self.arcs.nodes, ends, one_way, working)
        self.inward = reversed_arcs(self.arcs)
        has_route = np.zeros(self.arcs.nodes, dtype=np.bool_)
        for row in range(len(self.goals)):
            splitting.mend(self.arcs, self.inward, self.tables, row, has_route)

    def routed(self) -> Flags:
        """`[row, node]`: whether the node has a route."""
        found = np.zeros(self.tables.order.shape, dtype=np.bool_)
        for row, (order, count) in enumerate(zip(*self.tables[-2:], strict=True)):
            found[row, order[:count]] = True
        return found

    def learn(self, demand: Reals, capacity: Reals, rounds: int) -> tuple[list[float], int, bool]:
        """Returns the peak before and after each round, the probes, and whether they settled."""
        labels = splitting.new_labels(self.arcs.nodes)
        trails = np.zeros((2, self.arcs.nodes), dtype=np.int64)
        # The time to send a packet, where the narrowest link takes 1.
        idle_delay = np.maximum(capacity.min(initial=np.inf) / capacity, MIN_IDLE_DELAY)
        curve: list[float] = []
        probes = quiet_rounds = 0
        every_load = np.zeros(len(self.working))
        while True:
            every_load[self.working] = load = loads.arc_loads(self.arcs, self.tables, demand)
            curve.append(float((load / capacity).max(initial=0)))  # For the record only.
            settled = quiet_rounds > self.meters.lag or not curve[-1]
            if settled or len(curve) > rounds:
                return curve, probes, settled
            believed = self.meters.read(every_load)[self.working]
            full = capacity * self._peaks_heard(believed / capacity)[self.arcs.tail]
            links = splitting.Links(idle_delay, full, believed.copy(), np.empty(len(load)))
            rows = self.rng.permutation(len(self.goals))
            state = self.arcs, links, self.tables, rows, labels, trails
            changes, sent = splitting.learn_round(*state)
            moved = np.zeros(len(self.working))
            moved[self.working] = links.load - believed
            self.meters.announce(moved)
            probes, quiet_rounds = probes + sent, 0 if changes else quiet_rounds + 1

    def _peaks_heard(self, utilisation: Reals) -> Reals:
        """The highest utilisation that each node hears of from its neighbours, or 1 if none."""
        heard = np.zeros(self.arcs.nodes)
        np.maximum.at(heard, self.arcs.tail, utilisation)
        sources = np.argsort(-heard)
        splitting.flood(self.arcs, self.inward, heard, sources, np.empty_like(sources))
        return np.where(heard > 0, heard, 1)


def balance(
    topology: Topology,
    matrices: Sequence[Matrix],
    outages: Sequence[Outage] = (),
    *,
    rounds: int = ROUNDS,
    noise: float = 0.0,
    lag: int = 0,
    gap: bool | None = None,
    seed: int = 1,
    progress: Callable[[float], None] | None = None,
) -> Balance:
    """Learn splits for each of `matrices` in turn. Each direction of a link has its bandwidth.

    The last matrix goes on until every outage has begun, and each that ends has ended. `noise`
    and `lag` are those of `Meters`.
    """
    check_range("the number of rounds", rounds, 0, 10**6)
    arcs = topology.arcs(needs_bandwidth=True)
    capacity = topology.bandwidth_mbps[arcs.link]
    goals = np.unique(np.concatenate([matrix.target for matrix in matrices]))
    check_range(
        "destinations times arcs", len(goals) * max(len(capacity), arcs.nodes), 1, MAX_SHARES
    )
    hit = [arcs_joining(topology, arcs, outage.one, outage.other) for outage in outages]
    changes = [outage.first if outage.last == math.inf else outage.last + 1 for outage in outages]
    count = int(max([len(matrices), *changes]))
    # Counted from the last step back.
    cheap_steps = min(CHEAP_SHARES // max(len(goals) * len(capacity), 1), CHEAP_STEPS)
    balancer, steps = Balancer(arcs, goals, Meters(noise, lag, seed), seed), []
    balancer.use(capacity > 0)
    possible = balancer.routed()
    for number in range(1, count + 1):
        matrix = matrices[min(number, len(matrices)) - 1]
        demand = _demand(topology, matrix, goals, possible)
        down = [i for i, outage in enumerate(outages) if outage.first <= number <= outage.last]
        working = capacity > 0
        working[[arc for i in down for arc in hit[i]]] = False
        if (working != balancer.working).any():
            balancer.use(working)
        routed = balancer.routed()
        cut_off, demand = float(demand[~routed].sum()), demand * routed
        curve, probes, settled = balancer.learn(demand, capacity[working], rounds)
        is_cheap = gap is None and count - number < cheap_steps
        seconds = EXACT_SECONDS if gap else CHEAP_SECONDS * is_cheap
        failed = [(outages[i].one, outages[i].other) for i in down]
        optimum, baselines, stretch = _references(balancer, capacity[working], demand, seconds)
        steps.append(
            Step(matrix.label, failed, curve, optimum, baselines, settled, probes, stretch, cut_off)
        )
        if progress:
            progress(number / count)
    return Balance(steps, arcs, goals, balancer.shares(), demand)


def _demand(topology: Topology, matrix: Matrix, goals: Indices, possible: Flags) -> Reals:
    """`[row, node]`: the traffic that has to cross a link."""
    if not ((matrix.rate >= 0) & np.isfinite(matrix.rate)).all():
        raise InputError("a demand must be a finite number, and not negative")
    demand = np.zeros(possible.shape)
    np.add.at(demand, (np.searchsorted(goals, matrix.target), matrix.source), matrix.rate)
    demand[np.arange(len(goals)), goals] = 0
    for row, node in np.argwhere((demand > 0) & ~possible)[:1]:
        raise WorkError(f"no route from {topology.name(node)} to {topology.name(goals[row])}")
    return demand


def _references(
    balancer: Balancer, capacity: Reals, demand: Reals, seconds: float
) -> tuple[float | None, dict[str, float], float]:
    """The optimum if `seconds` suffice, the simple rules' peaks, and the learner's stretch."""
    arcs, goals = balancer.arcs, balancer.goals
    weights = {"ecmp": np.ones(len(capacity)), "inverse-capacity": 1 / capacity}
    load = {
        name: loads.arc_loads(arcs, loads.ecmp_tables(arcs, weight, goals), demand)
        for name, weight in weights.items()
    }
    peaks = {name: float((each / capacity).max(initial=0)) for name, each in load.items()}
    optimum = None
    if seconds:
        optimum = loads.least_peak(arcs, capacity, goals, demand, min(peaks.values()), seconds)
    shortest = float(load["ecmp"].sum())
    return optimum, peaks, float(balancer.tables.flow.sum()) / shortest if shortest else 1.0
