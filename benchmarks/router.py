"""The figures of docs/route.md: python benchmarks/router.py [PART ...] [--steiner FOLDER]."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import networkx as nx
import numpy as np

from hopcell.golden.router.exact import networkx_tree_price
from hopcell.golden.router.qrouting import SCHEDULES, Tuning
from hopcell.golden.router.routes import Request, find_tree, group_of
from hopcell.golden.router.table import find_table, priced_arcs
from hopcell.golden.router.topology import Topology
from hopcell.golden.router.trials import bounded_jobs, incidents
from hopcell.tools.console import print_table
from hopcell.tools.router.topologies import read_topology

SEED = 2027
# None of these was used in choosing the learner's constants.
NETWORKS = (
    *(f"sndlib/{name}" for name in ("cost266", "janos-us-ca", "pioro40", "ta2", "zib54")),
    *(f"topozoo/{name}" for name in ("Bellcanada", "Surfnet", "Uninett2010")),
    "gabriel/75/3",
)
# The learning rates and chances of exploring that Q-routing is tried with.
SETTINGS = [(1.0, 0.0), (0.8, 0.0), (1.0, 0.05)]


def with_random_costs(name: str) -> Topology:
    topology = read_topology(name)
    costs = np.random.default_rng(SEED).integers(1, 101, len(topology.ends))
    return replace(topology, cost=costs.astype(float))


def with_switching_delay(name: str) -> Topology:
    """Q-routing circles for ever on links of no delay, which would flatter the learner."""
    topology = read_topology(name)
    return replace(topology, delay_ms=topology.delay_ms + 0.1)


def summary(gaps: list[float]) -> tuple[int, str, str]:
    return len(gaps), f"{np.mean(gaps):.3%}", f"{max(gaps):.2%}"


def tables() -> None:
    data = Path(str(files("topohub"))) / "data"
    paths = [path for group in ("sndlib", "topozoo") for path in (data / group).glob("*.json")]
    topologies = [read_topology(path) for path in paths]
    rows = []
    for metric in "hops", "delay":
        shares = [find_table(topology, metric, seed=SEED).optimal for topology in topologies]
        rows.append((metric, len(shares), f"{np.mean(shares):.3%}", f"{min(shares):.3%}"))
    print_table("Pairs with an optimal route", ("metric", "networks", "mean", "worst"), rows)


def bounded() -> None:
    gaps = defaultdict(list)
    jobs = [(name, 1, 10) for name in NETWORKS] + [(name, 6, 2) for name in NETWORKS]
    for name, terminals, count in [*jobs, ("gabriel/500/3", 1, 20), ("backbone/eurasia", 1, 10)]:
        for costs, topology in ("hops", read_topology(name)), ("random", with_random_costs(name)):
            kind = "path" if terminals == 1 else "tree"
            size = "500 or more" if len(topology.ids) >= 500 else "under 100"
            for *job, bound in bounded_jobs(topology, count, terminals, SEED):
                route = find_tree(topology, *job, Request(max_delay=bound, gap=True))
                assert route.method == "learner" and route.gap is not None
                gaps[kind, size, costs].append(route.gap)
    header = "job", "nodes", "costs", "cases", "mean", "worst"
    rows = [(*key, *summary(values)) for key, values in gaps.items()]
    print_table("Above the optimum, under a delay bound that binds", header, rows)


def generated_trees() -> Iterator[tuple[Topology, list[int | str] | None]]:
    rng = np.random.default_rng(SEED)
    with TemporaryDirectory() as folder:
        grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(10, 10))
        graphs = grid, nx.random_regular_graph(5, 100, SEED), nx.barabasi_albert_graph(100, 2, SEED)
        topologies = []
        for graph in graphs:
            nx.write_gml(graph, path := Path(folder) / "graph.gml")
            topologies.append(with_random_costs(str(path)))
    for name in "gabriel/100/3", "gabriel/100/4":
        topology = read_topology(name)
        topologies.append(replace(topology, cost=topology.delay_ms))
    for topology, terminals in product(topologies, (5, 10, 17, 25, 35, 50)):
        yield topology, topology.named(rng.permutation(100)[:terminals])


def trees(folder: Path | None) -> None:
    suites = {"generated, 100 nodes": list(generated_trees())}
    if folder:
        paths = sorted(path for path in folder.iterdir() if path.suffix in (".gr", ".stp"))
        suites["files"] = [(read_topology(path), None) for path in paths]
    find_tree(read_topology("polska"), 0, [3, 5])  # Loads the compiled code.
    rows = []
    for suite, jobs in suites.items():
        ours, theirs, seconds = [], [], []
        for topology, terminals in jobs:
            start = time.process_time()
            cost = find_tree(topology, None, terminals, Request(gap=False)).cost
            seconds.append(time.process_time() - start)
            best = find_tree(topology, None, terminals, Request(effort=0, gap=True)).optimum
            assert best is not None
            ours.append(cost / best - 1)
            theirs.append(
                networkx_tree_price(group_of(topology, None, terminals, Request())) / best - 1
            )
        rows += [
            (suite, "learner", *summary(ours), max(seconds)),
            (suite, "networkx", *summary(theirs), ""),
        ]
    header = "instances", "method", "cases", "mean", "worst", "most CPU seconds"
    print_table("Trees above the optimum", header, rows)


def recovery(title: str, factor: float, share: float, settings: list[tuple[float, float]]) -> None:
    """On each network and metric, Q-routing gets the tuning that needs the fewest probes there."""
    rng = np.random.default_rng(SEED)
    tunings = [Tuning(each, *rest) for each in SCHEDULES for rest in settings]
    ratios = defaultdict(list)
    for name, metric in product(NETWORKS, ("hops", "delay")):
        spent = defaultdict(list)
        for incident in incidents(
            *priced_arcs(with_switching_delay(name), metric, None), 8, SEED, factor, share
        ):
            runs = {tuning: incident.q_route(tuning, rng) for tuning in tunings}
            for key, progress in (*runs.items(), ("learner", incident.relearn())):
                spent[key].append((progress.probes, progress.hops))
        totals = {
            key: np.nan_to_num(np.array(runs, float), nan=np.inf).sum(axis=0)
            for key, runs in spent.items()
        }
        for schedule in *SCHEDULES, "the best of these":
            rivals = [
                totals[each]
                for each in tunings
                if schedule not in SCHEDULES or each.schedule == schedule
            ]
            best = min(rivals, key=lambda total: total[0])
            assert best[0] < np.inf, f"Q-routing never recovered on {name}"
            ratios[schedule].append(totals["learner"] / best)
    rows = [
        (
            schedule,
            *(f"{value:.3f}" for value in (*np.mean(values, axis=0), np.max(values, axis=0)[0])),
        )
        for schedule, values in ratios.items()
    ]
    header = "Q-routing's schedule", "probes", "hops", "probes, worst network"
    print_table(f"{title}: the learner's effort over Q-routing's", header, rows)


def clocks() -> np.ndarray:
    """Seconds on the wall, and of finished child processes."""
    now = os.times()
    return np.array([now.elapsed, now.children_user + now.children_system])


def times() -> None:
    far = ["backbone/eurasia", "--source", "Lisbon", "--target", "Seoul"]
    many = ",".join(map(str, range(1, 100, 2)))
    commands = {
        "table, 200 nodes": ["table", "gabriel/200/3", "--metric", "delay"],
        "path, 2,031 nodes": ["path", *far],
        "path, 2,031 nodes, bounded": ["path", *far, "--max-delay", "70"],
        "tree, 100 nodes, 10 terminals": ["tree", "gabriel/100/3", "--terminals", many[:24]],
        "tree, 100 nodes, 50 terminals": ["tree", "gabriel/100/3", "--terminals", many],
    }
    rows = []
    for name, arguments in commands.items():
        command = [str(Path(sys.executable).with_name("hopcell")), "route", *arguments, "--json"]
        for _ in range(2):  # The first run may have to compile.
            start = clocks()
            result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        rows.append((name, *(clocks() - start).round(2), f"{result['probes']:,}"))
    print_table("Whole commands", ("job", "seconds", "CPU seconds", "probes"), rows)


@click.command(help=__doc__)
@click.argument(
    "parts", nargs=-1, type=click.Choice(["tables", "bounded", "trees", "recovery", "times"])
)
@click.option("--steiner", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(parts: tuple[str, ...], steiner: Path | None) -> None:
    def recoveries() -> None:
        recovery("A link fails, 95% mended", np.inf, 0.95, SETTINGS)
        recovery("A link fails, all mended", np.inf, 1.0, SETTINGS[:1])
        recovery("A link slows five times, 95% mended", 5.0, 0.95, SETTINGS[:1])

    runs = {
        "tables": tables,
        "bounded": bounded,
        "trees": lambda: trees(steiner),
        "recovery": recoveries,
        "times": times,
    }
    for part in parts or runs:
        runs[part]()


if __name__ == "__main__":
    main()
