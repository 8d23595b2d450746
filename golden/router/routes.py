"""Paths and multicast trees: learned, checked against their bounds, and set beside the optimum."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from hopcell.golden.router import exact
from hopcell.golden.router.arcs import NONE, follow, route_prices
from hopcell.golden.router.group import Group
from hopcell.golden.router.heuristics import simple_routes
from hopcell.golden.router.learner import Session
from hopcell.golden.router.multicast import GroupLearner
from hopcell.golden.router.probes import ROUNDING
from hopcell.golden.router.topology import MAX_QUANTITY, NodeId, Topology
from hopcell.golden.spec.errors import InputError, WorkError, check_known, check_range

METHODS = ("learner", "exact")
# An optimum is cheap within this many labels, steps over subsets, or terminals times arcs.
CHEAP_LABELS = 100_000
CHEAP_STEPS = 30_000_000
CHEAP_FLOWS = 1500
CHEAP_SECONDS = 1.0
EXACT_SECONDS = 300.0


@dataclass(frozen=True)
class Request:
    """What to minimise, within which bounds (in ms and Mbit/s), and how."""

    metric: str = "cost"
    max_delay: float | None = None
    min_bandwidth: float | None = None
    method: str = "learner"
    seed: int = 1
    # Multiplies all the probes of a tree, or of a path that a delay bound keeps from the cheapest.
    effort: float = 1.0
    max_probes: int | None = None
    # Whether to find the optimum too. None means where that is cheap.
    gap: bool | None = None

    def __post_init__(self) -> None:
        check_known("method", self.method, METHODS)
        check_range("the delay bound", self.max_delay or 0, 0, MAX_QUANTITY)
        check_range("the effort", self.effort, 0, 1000)
        check_range("the limit on probes", self.max_probes or 0, 0, MAX_QUANTITY)


@dataclass(frozen=True)
class Route:
    """A path or a tree. `cost` is the sum of the request's metric over its links."""

    method: str
    cost: float
    # Each pair leads away from the source, and follows the pair that leads to it.
    edges: list[tuple[NodeId, NodeId]]
    # The place of each edge among the file's links, which tells parallel links apart.
    links: list[int]
    # To the farthest terminal, and of the narrowest link. None if a link's value is unknown.
    delay_ms: float | None
    bandwidth_mbps: float | None
    optimum: float | None
    probes: int
    # Probes sent, and the cost of the best route within the bounds by then.
    curve: list[tuple[int, float]]
    source: NodeId
    terminals: list[NodeId]
    # What gave the answer: learned-paths, annealing, annealing from a rule, a rule, or exact.
    stage: str = "exact"
    # The cost that each simple rule gives, if it meets the bounds.
    baselines: dict[str, float] = field(default_factory=dict)

    @property
    def path(self) -> list[NodeId]:
        """The nodes from the source on."""
        return [self.source, *(node for _, node in self.edges)]

    @property
    def gap(self) -> float | None:
        """How far the cost lies above the optimum, as a share of it."""
        if self.optimum is None or (self.optimum == 0 and self.cost > 0):
            return None
        return max(self.cost / self.optimum - 1, 0.0) if self.optimum else 0.0


def find_path(
    topology: Topology, source: NodeId, target: NodeId, request: Request | None = None
) -> Route:
    """The learned path between two nodes. Raises `WorkError` only if none meets the bounds."""
    return find_tree(topology, source, [target], request)


def find_tree(
    topology: Topology,
    source: NodeId | None = None,
    terminals: Sequence[NodeId] | None = None,
    request: Request | None = None,
) -> Route:
    """The learned tree from `source` to `terminals`, which default to those of the file.

    Without a source, the first terminal is the source.
    """
    request = request or Request()
    group = group_of(topology, source, terminals, request)
    if not len(group.members):
        return _describe(topology, group, request.method, [], 0.0, 0, [])
    _check_possible(topology, group, request)
    rivals = simple_routes(group)
    learner = GroupLearner(group, Session(request.seed, request.max_probes), request.effort, rivals)
    taken = learner.learn() if request.method == "learner" else None
    if taken is None:
        method, taken = "exact", _exact(group)
        optimum: float | None = _tidy(math.fsum(group.price[taken]))
    else:
        method, optimum = "learner", _optimum(group, request.gap)
    probes, members = learner.session.probes, group.members.tolist()
    baselines = {
        name: _tidy(math.fsum(group.price[follow(group.arcs, choice, members, group.root)]))
        for name, choice in rivals.items()
    }
    route = _describe(topology, group, method, taken, optimum, probes, learner.curve)
    stage = learner.stage if method == "learner" else method
    return replace(route, stage=stage, baselines=baselines)


def group_of(
    topology: Topology, source: NodeId | None, terminals: Sequence[NodeId] | None, request: Request
) -> Group:
    """The job as the learner and the references take it: terminals reach back to the source."""
    find = topology.finder([source, *(() if terminals is None else terminals)])
    members = list(topology.terminals if terminals is None else map(find, terminals))
    if not members:
        raise InputError("no terminals are named, and the topology lists none")
    root = members[0] if source is None else find(source)
    price = topology.prices(request.metric)
    arcs = topology.arcs(
        min_bandwidth=request.min_bandwidth,
        needs_delay=request.max_delay is not None or request.metric == "delay",
        near=root,
        backwards=True,
    )
    bound = math.inf if request.max_delay is None else request.max_delay * (1 + ROUNDING)
    others = np.array([node for node in dict.fromkeys(members) if node != root], dtype=np.int64)
    delay = np.nan_to_num(topology.delay_ms)[arcs.link]
    return Group(arcs, price[arcs.link], delay, bound, root, others)


def _check_possible(topology: Topology, group: Group, request: Request) -> None:
    """Refuse a job that has no answer. The fastest routes make a tree, so they decide it."""
    delays = exact.least_prices(group.arcs, group.delay, [group.root])[0, group.members]
    worst = float(delays.max())
    ends = topology.name(group.root), topology.name(group.members[delays.argmax()])
    message = "no route from {} to {}".format(*ends)
    if request.min_bandwidth:
        message += f" with {request.min_bandwidth:g} Mbit/s"
    if worst == math.inf:
        raise WorkError(message)
    if worst > group.max_delay:
        raise WorkError(f"{message} within {request.max_delay} ms; the fastest takes {worst:.10g}")


def _exact(
    group: Group, labels: int = exact.MAX_LABELS, seconds: float = EXACT_SECONDS
) -> list[int]:
    if len(group.members) == 1:
        return exact.best_path(group, labels)
    return exact.best_tree(group, seconds)


def _optimum(group: Group, wanted: bool | None) -> float | None:
    """The least cost, if it is wanted or cheap, and found within the solvers' limits."""
    members, nodes = len(group.members), group.arcs.nodes
    if wanted is False:
        return None
    steps = 2**members * nodes**2 + 3**members * nodes
    if members > 1 and group.max_delay == math.inf and steps <= CHEAP_STEPS:
        return _tidy(exact.least_tree_price(group))
    with suppress(WorkError):
        if wanted:
            return _tidy(math.fsum(group.price[_exact(group)]))
        if members == 1 or members * len(group.price) <= CHEAP_FLOWS:
            return _tidy(math.fsum(group.price[_exact(group, CHEAP_LABELS, CHEAP_SECONDS)]))
    return None


def _describe(
    topology: Topology,
    group: Group,
    method: str,
    taken: list[int],
    optimum: float | None,
    probes: int,
    curve: list[tuple[int, float]],
) -> Route:
    arcs, root = group.arcs, np.array([group.root])
    choice = np.full((1, arcs.nodes), NONE)
    choice[0, arcs.tail[taken]] = taken
    depth = route_prices(arcs, np.ones(len(arcs.link)), choice, root)[0]
    taken = sorted(taken, key=lambda arc: depth[arcs.tail[arc]])
    links = arcs.link[taken]
    worst_delay = route_prices(arcs, group.delay, choice, root)[0, group.members].max(initial=0)
    narrowest = float(topology.bandwidth_mbps[links].min(initial=math.inf))
    return Route(
        method=method,
        cost=_tidy(math.fsum(group.price[taken])),
        edges=[(topology.ids[arcs.head[arc]], topology.ids[arcs.tail[arc]]) for arc in taken],
        links=links.tolist(),
        delay_ms=None if np.isnan(topology.delay_ms[links]).any() else _tidy(worst_delay),
        bandwidth_mbps=narrowest if math.isfinite(narrowest) else None,
        optimum=optimum,
        probes=probes,
        curve=curve,
        source=topology.ids[group.root],
        terminals=topology.named(group.members),
    )


def _tidy(total: float) -> float:
    """A sum without its rounding noise, so that 0.1 and 0.2 make 0.3."""
    return float(f"{total:.14g}")
