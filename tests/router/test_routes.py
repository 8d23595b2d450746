import itertools
import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopcell.golden.router import exact, probes, routes
from hopcell.golden.router.arcs import arcs_of
from hopcell.golden.router.learner import Learner, Session
from hopcell.golden.router.routes import Request, find_path, find_tree, group_of
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.router.topologies import read_topology

NODES = 5
# Parallel links, self-loops, free links and separate parts all come up.
LINKS = st.lists(
    st.tuples(*[st.integers(0, NODES - 1)] * 2, *[st.integers(0, 6)] * 2, st.integers(1, 3)),
    min_size=5,
    max_size=10,
)


def lags(links, directed, edges):
    """The delay from node 0 to each node of a tree of `edges`, or None if it is no such tree."""
    found = {0: 0}
    for link, (parent, child) in edges:
        one, other, _, delay, _ = links[link]
        along = (parent, child) == (one, other) or (
            not directed and (child, parent) == (one, other)
        )
        if not along or parent not in found or child in found:
            return None
        found[child] = found[parent] + delay
    return found


def brute_force(links, directed, terminals, bound, width):
    """The least cost over all sets of links in which each terminal has a route within the bound."""
    best, usable = math.inf, [link for link in links if link[4] >= width]
    for size in range(NODES):
        for chosen in itertools.combinations(usable, size):
            lag = [0] + [math.inf] * (NODES - 1)
            for one, other, _, delay, _ in chosen * size:
                lag[other] = min(lag[other], lag[one] + delay)
                lag[one] = lag[one] if directed else min(lag[one], lag[other] + delay)
            if all(lag[node] <= bound for node in terminals):
                best = min(best, sum(link[2] for link in chosen))
    return best


@settings(max_examples=120)
@given(
    LINKS,
    st.booleans(),
    st.sampled_from([[1], [1, 2], [2, 3, 4]]),
    st.sampled_from([None, 0, 4, 7]),
    st.sampled_from([0, 0, 2]),
)
def test_every_method_agrees_with_brute_force(build, links, directed, terminals, bound, width):
    topology = build(NODES, links, directed)
    best = brute_force(links, directed, terminals, 99 if bound is None else bound, width)
    for method in routes.METHODS:
        request = Request(max_delay=bound, min_bandwidth=width, method=method, effort=0.03)
        if best == math.inf:
            with pytest.raises(WorkError, match="no route"):
                find_tree(topology, 0, terminals, request)
            continue
        route = find_tree(topology, 0, terminals, request)
        reached = lags(links, directed, zip(route.links, route.edges, strict=True))
        assert route.method == method
        assert route.cost == route.optimum == best == sum(links[i][2] for i in route.links)
        assert route.delay_ms == max(reached[node] for node in terminals)
        assert bound is None or route.delay_ms <= bound
        assert route.bandwidth_mbps >= width
        assert route.cost <= min(route.baselines.values())


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.integers(0, 9), st.booleans())))
def test_least_prices_match_networkx(links):
    table = np.array(links, np.int64).reshape(-1, 4)
    arcs = arcs_of(8, table[:, :2], table[:, 3] == 1, np.ones(len(table), np.bool_))
    price = table[arcs.link, 2].astype(float)
    graph = nx.empty_graph(8, nx.MultiDiGraph)
    graph.add_weighted_edges_from(zip(arcs.head, arcs.tail, price, strict=True))
    known = nx.single_source_dijkstra_path_length(graph, 3)
    least = exact.least_prices(arcs, price, [0, 3])[1]
    assert least.tolist() == [known.get(node, math.inf) for node in range(8)]


def test_the_learner_needs_no_reference(grid, monkeypatch):
    topology = grid(6)
    best = find_tree(topology, 0, [5, 17, 30, 35], Request(method="exact")).cost
    monkeypatch.setattr(routes, "exact", None)
    monkeypatch.setattr(routes, "simple_routes", lambda _: {})
    monkeypatch.setattr(routes, "_check_possible", lambda *_: None)
    assert find_tree(topology, 0, [5, 17, 30, 35], Request(gap=False)).cost == best


def test_trees_are_within_one_percent_and_beat_networkx(grid):
    ours, theirs, rule = [], [], []
    for seed in range(4):
        job = grid(10, seed), None, np.random.default_rng(seed).permutation(100)[:10].tolist()
        route = find_tree(*job)
        ours.append(route.gap)
        theirs.append(exact.networkx_tree_price(group_of(*job, Request())) / route.optimum - 1)
        rule.append(route.baselines["takahashi-matsuyama"] / route.optimum - 1)
    assert np.mean(ours) < 0.01 < np.mean(theirs)
    assert np.mean(ours) <= np.mean(rule) < np.mean(theirs)


def nearest_first(topology, terminals):
    """Takahashi and Matsuyama's heuristic in plain networkx."""
    graph = nx.Graph()
    graph.add_weighted_edges_from(zip(*topology.ends.T.tolist(), topology.cost, strict=True))
    tree, total = {terminals[0]}, 0
    while left := set(terminals) - tree:
        distance, paths = nx.multi_source_dijkstra(graph, tree)
        nearest = min(left, key=distance.get)
        tree, total = tree | {*paths[nearest]}, total + distance[nearest]
    return total


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("effort", [0, 0.05])
def test_takahashi_and_matsuyama_never_win(grid, seed, effort):
    rng = np.random.default_rng(seed)
    topology = replace(grid(9), cost=rng.uniform(1, 9, 144))
    terminals = rng.permutation(81)[:12].tolist()
    route = find_tree(topology, None, terminals, Request(effort=effort, gap=False))
    peer = min(nearest_first(topology, terminals[i:] + terminals[:i]) for i in range(12))
    assert route.baselines["takahashi-matsuyama"] == pytest.approx(peer)
    assert route.cost <= route.baselines["takahashi-matsuyama"]
    assert effort or route.stage == "takahashi-matsuyama"


def test_the_stage_is_named(grid, examples):
    assert find_path(grid(5), 0, 24).stage == "learned-paths"
    assert find_path(grid(5), 0, 24, Request(method="exact")).stage == "exact"
    hub = find_tree(read_topology(examples / "hub.stp"))
    assert (hub.stage, hub.cost, hub.baselines["takahashi-matsuyama"]) == ("annealing", 12, 15)


def test_effort_multiplies_all_probes(grid):
    job = grid(8), 0, [7, 30, 56, 63]
    usual, *others = (find_tree(*job, Request(effort=e, gap=False)).probes for e in (1, 0.1, 2))
    assert np.divide(others, usual) == pytest.approx([0.1, 2], rel=0.1)


def test_a_hub_does_not_go_through_its_neighbours_for_each_probe(build, monkeypatch):
    star, praised = build(200, [(0, leaf) for leaf in range(1, 200)]).arcs(), []
    learner = Learner(star, np.ones(398), [1], Session()).learn()
    monkeypatch.setattr(probes, "praise", lambda *call: praised.append(call))
    for trail in [0], [199 + 5, 0]:
        probes.teach.py_func(star, learner.price, learner.weights, 0, trail, len(trail))
    assert [star.tail[arc] for *_, arc in praised] == [6]


def test_bounded_paths_are_within_two_percent(grid):
    topology, gaps = grid(12), []
    for source, target in enumerate(range(143, 135, -1)):
        # Halfway between the delays of the cheapest path and the fastest.
        ends = (find_path(topology, source, target, Request(each)) for each in ("cost", "delay"))
        bound = np.mean([route.delay_ms for route in ends])
        route = find_path(topology, source, target, Request(max_delay=bound))
        assert route.method == "learner" and route.delay_ms <= bound
        assert len(set(route.path)) == len(route.path) and route.path[-1] == target
        gaps.append(route.gap)
    assert np.mean(gaps) < 0.02


def test_a_path_that_no_blend_of_cost_and_delay_prefers(build):
    topology = build(2, [(0, 1, 1, 10), (0, 1, 9, 5), (0, 1, 10, 1)])
    assert find_path(topology, 0, 1, Request(max_delay=6)).links == [1]


@pytest.mark.parametrize("terminals", [[24], [4, 24]])
def test_the_exact_method_stands_in_and_says_so(grid, terminals):
    route = find_tree(grid(5), 0, terminals, Request(max_probes=0))
    assert (route.method, route.probes, route.gap) == ("exact", 0, 0)


def test_a_tree_beyond_the_exact_solver_is_not_called_impossible(grid, monkeypatch):
    monkeypatch.setattr(exact, "MAX_FLOWS", 10)
    with pytest.raises(WorkError, match="a tree exists"):
        find_tree(grid(5), 0, [4, 24], Request(max_probes=0))


def test_the_limit_on_probes_holds(grid):
    job = grid(8), 0, [7, 30, 56, 63]
    route = find_tree(*job, Request(max_probes=20_000))
    assert route.probes == 20_000
    assert route.cost < route.baselines["shortest-paths"]


def test_a_bound_is_met_exactly_despite_rounding(build):
    topology = build(3, [(0, 1, 1, 0.1), (1, 2, 1, 0.2)])
    assert find_path(topology, 0, 2, Request(max_delay=0.3)).delay_ms == 0.3
    with pytest.raises(WorkError, match=r"the fastest takes 0\.3"):
        find_path(topology, 0, 2, Request(max_delay=0.2999))


def test_metrics(build):
    topology = build(4, [(0, 3, 9, 9), (0, 1, 1, 5), (1, 3, 1, 5), (0, 2, 4, 1), (2, 3, 4, 1)])
    found = [find_path(topology, 0, 3, Request(each)).path for each in ("hops", "cost", "delay")]
    assert found == [[0, 3], [0, 1, 3], [0, 2, 3]]


def test_a_node_reaches_itself(build):
    route = find_path(build(1, []), 0, 0)
    assert (route.path, route.cost, route.gap) == ([0], 0, 0)


def test_only_unknown_values_that_could_matter_are_refused(build):
    topology = build(4, [(0, 1, 1, 2, 5), (2, 3, 1)])
    assert find_path(topology, 0, 1, Request(max_delay=2, min_bandwidth=5)).path == [0, 1]
    assert find_path(topology, 2, 3).delay_ms is None
    for request in Request(max_delay=2), Request("delay"), Request(min_bandwidth=1):
        with pytest.raises(InputError, match="unknown, such as the link from 2 to 3"):
            find_path(topology, 2, 3, request)
    assert find_path(topology.assuming(delay_ms=1), 2, 3, Request(max_delay=2)).delay_ms == 1


def test_a_seed_repeats_a_run(grid):
    first, again, other = (find_tree(grid(5), 0, [4, 24], Request(seed=s)) for s in (5, 5, 6))
    assert first == again
    assert first.curve != other.curve
