import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopcell.golden.router.learner import Learner, Session
from hopcell.golden.router.qrouting import Tuning
from hopcell.golden.router.recovery import Change, relearn
from hopcell.golden.router.table import find_table, priced_arcs
from hopcell.golden.router.trials import incidents
from hopcell.golden.spec.errors import InputError
from hopcell.tools.router.topologies import read_topology

ENDS = st.tuples(st.integers(0, 7), st.integers(1, 7)).map(lambda e: (e[0], sum(e) % 8))
LINKS = st.lists(st.builds(lambda e, c: (*e, c), ENDS, st.integers(0, 5)), min_size=1, max_size=16)


@given(LINKS, st.booleans())
def test_a_table_agrees_with_networkx(build, links, directed):
    graph = nx.empty_graph(8, nx.MultiDiGraph if directed else nx.MultiGraph)
    graph.add_weighted_edges_from(links)
    table = find_table(build(8, links, directed))
    for node, least in nx.all_pairs_dijkstra_path_length(graph):
        assert table.cost[node].tolist() == [least.get(other, math.inf) for other in range(8)]
        assert set(np.flatnonzero(table.next_hop[node] >= 0)) == least.keys() - {node}
        assert set(table.next_hop[node]) - {-1} <= set(graph[node])


@pytest.mark.parametrize("name", ["sndlib/france", "topozoo/TataNld", "gabriel/200/7"])
def test_minimum_hop_routes_are_optimal(name):
    assert find_table(read_topology(name), "hops").optimal == 1


def test_routes_are_the_strongest_weights(grid):
    arcs, price = priced_arcs(grid(6), "cost", None)
    learner = Learner(arcs, price, range(36), Session()).learn()
    strength = learner.weights.positive - learner.weights.negative
    strongest = np.maximum.reduceat(strength, arcs.first[:-1], axis=1)
    chosen = np.take_along_axis(strength, learner.choices(), axis=1)
    assert (chosen == strongest)[~np.eye(36, dtype=bool)].all()


def test_the_network_saves_probes():
    arcs, price = priced_arcs(read_topology("gabriel/100/7"), "delay", None)
    plain, guided = (
        Learner(arcs, price, range(100), Session()).learn(guided=each) for each in (False, True)
    )
    assert guided.probes < 0.9 * plain.probes


def test_learning_ends_when_routes_differ_only_by_rounding(grid):
    arcs, price = priced_arcs(grid(12), "cost", None)
    session = Session(limit=5_000_000)
    Learner(arcs, (1 + price % 3) * 0.1, range(144), session).learn()
    assert session.probes < 1_000_000


def test_a_table_too_large_is_refused(build):
    with pytest.raises(InputError, match="limit"):
        find_table(build(8000, []))


@settings(max_examples=30)
@given(LINKS, st.booleans(), st.data())
def test_tables_settle_on_the_optimum_after_any_changes(build, links, directed, data):
    change = st.tuples(st.sampled_from(links), st.sampled_from([math.inf, math.inf, 4, 1, 0.25]))
    drawn = data.draw(st.lists(change, min_size=1, max_size=4))
    changes = [Change(link[0], link[1], factor) for link, factor in drawn]
    for recovery in relearn(build(8, links, directed), changes):
        assert recovery.optimal == 1
        assert recovery.learner.probes is not None


def test_what_a_failure_does_to_a_ring_with_a_tail(build):
    ring = build(6, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (4, 5)])
    cut, stranded = relearn(ring, [Change(1, 2), Change(4, 5)])
    assert (cut.spoiled, cut.cut_off) == (6, 0)
    assert (stranded.spoiled, stranded.cut_off) == (0, 10)


def test_recovery_takes_half_the_probes_of_tuned_q_routing():
    rng = np.random.default_rng(0)
    tunings = [Tuning(), Tuning("farthest"), Tuning(rate=0.8)]
    spent = [
        [*(incident.q_route(each, rng).probes for each in tunings), incident.relearn().probes]
        for incident in incidents(*priced_arcs(read_topology("cost266"), "delay", None), 8, 1)
    ]
    *rivals, ours = np.sum(spent, axis=0)
    assert 0 < ours <= min(rivals) / 2
