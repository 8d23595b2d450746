"""The results of the `route` commands, as JSON objects and as text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hopcell.golden.router.arcs import NONE
from hopcell.golden.router.recovery import Progress, Recovery
from hopcell.golden.router.routes import Request, Route
from hopcell.golden.router.table import NextHops
from hopcell.golden.router.topology import NodeId, Topology
from hopcell.tools.console import print_table, say
from hopcell.tools.files import write_csv

MAX_PRINTED_NODES = 12


def route_record(route: Route, request: Request, *, as_path: bool) -> dict[str, Any]:
    shape = {"path": route.path} if as_path else {"edges": route.edges}
    fields = "links", "delay_ms", "bandwidth_mbps", "optimum", "gap", "probes"
    ends = {} if as_path else {"source": route.source, "terminals": route.terminals}
    head = {"method": route.method, "metric": request.metric, "cost": route.cost}
    return head | shape | ends | {name: getattr(route, name) for name in fields}


def print_route(topology: Topology, route: Route, request: Request, *, as_path: bool) -> None:
    names = {node: topology.name(index) for index, node in enumerate(topology.ids)}
    for nodes in [route.path] if as_path else route.edges:
        say(" -> ".join(names[node] for node in nodes))
    unpriced = request.metric == "cost" and (topology.cost == 1).all()
    rows = {
        "method": route.method,
        "minimised": "hops, as every link costs 1" if unpriced else request.metric,
        "cost": f"{route.cost:.12g}",
        "links": len(route.links),
        "delay, ms": route.delay_ms,
        "bandwidth, Mbit/s": route.bandwidth_mbps,
        "optimum": "not known (see --gap)" if route.optimum is None else f"{route.optimum:.12g}",
        "gap": None if route.gap is None else f"{route.gap:.2%}",
        "probes": f"{route.probes:,}",
    }
    print_table("", (), [row for row in rows.items() if row[1] is not None])


def table_record(topology: Topology, table: NextHops) -> dict[str, Any]:
    hops: dict[str, dict[str, NodeId]] = {str(node): {} for node in topology.ids}
    for node, destination, hop, _ in _entries(topology, table):
        hops[str(node)][str(destination)] = hop
    return {"method": "learner", "optimal": table.optimal, "probes": table.probes, "next_hop": hops}


def print_next_hops(topology: Topology, table: NextHops) -> None:
    pairs = int((table.next_hop != NONE).sum())
    say(f"{pairs:,} routes learned from {table.probes:,} probes; {table.optimal:.2%} are optimal")
    if len(topology.ids) > MAX_PRINTED_NODES:
        say("--out and --json give the table.")
        return
    served = defaultdict(list)
    for node, destination, hop, _ in _entries(topology, table):
        served[node, hop].append(str(destination))
    rows = [(*key, ", ".join(destinations)) for key, destinations in served.items()]
    print_table("", ("node", "next hop", "destinations"), rows)


def write_next_hops(path: Path, topology: Topology, table: NextHops) -> None:
    write_csv(path, ["node", "destination", "next_hop", "cost"], _entries(topology, table))


def recovery_record(recovery: Recovery) -> dict[str, Any]:
    methods = {"learner": recovery.learner, "q_routing": recovery.q_routing}
    counts = {name: {"probes": each.probes, "hops": each.hops} for name, each in methods.items()}
    fields = "change", "spoiled", "cut_off", "optimal"
    return {name: getattr(recovery, name) for name in fields} | counts


def print_recoveries(recoveries: Sequence[Recovery]) -> None:
    def spent(progress: Progress) -> str:
        return "never" if progress.probes is None else f"{progress.probes:,}"

    rows = [
        (r.change, r.spoiled, r.cut_off, spent(r.learner), spent(r.q_routing), f"{r.optimal:.2%}")
        for r in recoveries
    ]
    header = "change", "spoiled", "cut off", "learner", "Q-routing", "optimal at last"
    print_table("Probes until 95% of the spoiled routes are optimal again", header, rows)


def _entries(topology: Topology, table: NextHops) -> Iterator[tuple[NodeId, NodeId, NodeId, float]]:
    for node, hops, costs in zip(topology.ids, table.next_hop, table.cost, strict=True):
        for destination, hop, cost in zip(topology.ids, hops.tolist(), costs.tolist(), strict=True):
            if hop != NONE:
                yield node, destination, topology.ids[hop], cost
