"""The `route` commands as functions. Parameters are named as the flags, which docs/route.md lists.

`topology` is a file, a topohub name, or what `read_topology` returned.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from hopcell.golden.router import recovery
from hopcell.golden.router.balance import ROUNDS, Matrix, Outage, balance
from hopcell.golden.router.routes import Request, find_tree
from hopcell.golden.router.table import find_table
from hopcell.golden.router.topology import NodeId, Topology, UnknownQuantityError
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.tools.files import job
from hopcell.tools.flow.simulators import Backend
from hopcell.tools.plots import check_plot_path
from hopcell.tools.router import drawing
from hopcell.tools.router.demands import own_demands, read_demands
from hopcell.tools.router.results import BalanceResult, RelearnResult, RouteResult, TableResult
from hopcell.tools.router.simulated import forward_on_cores, learn_on_cores
from hopcell.tools.router.topologies import read_topology

Metric = Literal["cost", "hops", "delay"]
Method = Literal["learner", "exact"]

# For each demand, where a simulator runs the cores and the user names no number.
HASHED_FLOWS = 1000
MAX_STEPS = 100_000
EQUAL_LINKS = "No link has a bandwidth, so all get the one that ECMP just fills."


@job()
def route_path(
    topology: Topology | Path | str,
    source: NodeId,
    target: NodeId,
    *,
    metric: Metric = "cost",
    max_delay: float | None = None,
    min_bandwidth: float | None = None,
    method: Method = "learner",
    effort: float = 1.0,
    max_probes: int | None = None,
    gap: bool | None = None,
    column: Sequence[str] = (),
    unit: Sequence[str] = (),
    directed: bool | None = None,
    assume_cost: float | None = None,
    assume_delay: float | None = None,
    assume_bandwidth: float | None = None,
    plot: Path | str | None = None,
    seed: int = 1,
) -> RouteResult:
    """Learn the best path between two nodes."""
    request = Request(metric, max_delay, min_bandwidth, method, seed, effort, max_probes, gap)
    with _opened(topology, column, unit, directed, assume_cost, plot) as network:
        network = network.assuming(assume_delay, assume_bandwidth)
        return _route(network, source, [target], request, plot, is_path=True)


@job()
def route_tree(
    topology: Topology | Path | str,
    source: NodeId | None = None,
    terminals: Sequence[NodeId] = (),
    *,
    metric: Metric = "cost",
    max_delay: float | None = None,
    min_bandwidth: float | None = None,
    method: Method = "learner",
    effort: float = 1.0,
    max_probes: int | None = None,
    gap: bool | None = None,
    column: Sequence[str] = (),
    unit: Sequence[str] = (),
    directed: bool | None = None,
    assume_cost: float | None = None,
    assume_delay: float | None = None,
    assume_bandwidth: float | None = None,
    plot: Path | str | None = None,
    seed: int = 1,
) -> RouteResult:
    """Learn a least-cost multicast tree. The terminals default to the file's."""
    request = Request(metric, max_delay, min_bandwidth, method, seed, effort, max_probes, gap)
    terminals = split_names(terminals) if isinstance(terminals, str) else terminals
    with _opened(topology, column, unit, directed, assume_cost, plot) as network:
        if not terminals and not network.terminals:
            raise InputError("the topology lists no terminals; name them with --terminals")
        network = network.assuming(assume_delay, assume_bandwidth)
        return _route(network, source, terminals or None, request, plot, is_path=False)


@job()
def route_table(
    topology: Topology | Path | str,
    *,
    metric: Metric = "cost",
    min_bandwidth: float | None = None,
    backend: Backend = "golden",
    column: Sequence[str] = (),
    unit: Sequence[str] = (),
    directed: bool | None = None,
    assume_cost: float | None = None,
    assume_delay: float | None = None,
    assume_bandwidth: float | None = None,
    out: Path | str | None = None,
    plot: Path | str | None = None,
    seed: int = 1,
) -> TableResult:
    """Learn the next hop from every node to every other."""
    teacher = None
    if backend != "golden":
        if plot:
            raise InputError("only the golden backend records a learning curve for --plot")
        teacher = partial(learn_on_cores, simulator=backend, seed=seed)
    with _opened(topology, column, unit, directed, assume_cost, plot) as network:
        network = network.assuming(assume_delay, assume_bandwidth)
        table = find_table(
            network,
            metric,
            min_bandwidth=min_bandwidth,
            seed=seed,
            curve=bool(plot),
            teacher=teacher,
        )
    result = TableResult(network, table)
    if out:
        result.write(Path(out))
    if plot:
        drawing.draw_table(Path(plot), table)
    return result


@job()
def route_relearn(
    topology: Topology | Path | str,
    *,
    fail: Sequence[str] = (),
    slow: Sequence[str] = (),
    metric: Metric = "cost",
    column: Sequence[str] = (),
    unit: Sequence[str] = (),
    directed: bool | None = None,
    assume_cost: float | None = None,
    assume_delay: float | None = None,
    assume_bandwidth: float | None = None,
    plot: Path | str | None = None,
    seed: int = 1,
) -> RelearnResult:
    """Mend a learned table as links `fail` ("A,B") and then `slow` down ("A,B,FACTOR")."""
    links = [_link(text, "--fail takes A,B", 0, 0) for text in _listed(fail)]
    links += [_link(text, "--slow takes A,B,FACTOR", 1, 1) for text in _listed(slow)]
    changes = [recovery.Change(one, other, *factor) for one, other, factor in links]
    with _opened(topology, column, unit, directed, assume_cost, plot) as network:
        network = network.assuming(assume_delay, assume_bandwidth)
        recoveries = recovery.relearn(network, changes, metric, seed=seed)
    if plot:
        drawing.draw_recoveries(Path(plot), recoveries)
    return RelearnResult(recoveries)


@job()
def route_balance(
    topology: Topology | Path | str,
    demands: Path | str | Matrix | Sequence[Path | str | Matrix] = (),
    *,
    fail: Sequence[str] = (),
    rounds: int = ROUNDS,
    noise: float = 0.0,
    lag: int = 0,
    gap: bool | None = None,
    hashed_flows: int | None = None,
    backend: Backend = "golden",
    column: Sequence[str] = (),
    unit: Sequence[str] = (),
    directed: bool | None = None,
    assume_bandwidth: float | None = None,
    out: Path | str | None = None,
    plot: Path | str | None = None,
    seed: int = 1,
    progress: Callable[[float], None] | None = None,
) -> BalanceResult:
    """Learn splits that minimise the peak utilisation, through a series of demands.

    Each of `fail` is "A,B", "A,B,FIRST" or "A,B,FIRST,LAST", with steps counted from 1.
    """
    if hashed_flows is not None:
        check_range("--hashed-flows", hashed_flows, 1, 10**6)
    is_read = isinstance(topology, Topology)  # Then `column` and `unit` are for the demands.
    reading = ((), ()) if is_read else (column, unit)
    with _opened(topology, *reading, directed, None, plot) as network:
        network = network.assuming(None, assume_bandwidth)
        matrices = [
            matrix
            for each in ([demands] if isinstance(demands, Path | str | Matrix) else demands)
            for matrix in (
                [each] if isinstance(each, Matrix) else read_demands(each, network, column, unit)
            )
        ]
        is_relative = not matrices and bool(np.isnan(network.bandwidth_mbps).all())
        matrices = matrices or own_demands(network)
        if not matrices:
            raise InputError("the topology holds no demands; give them with --demands")
        if is_relative:
            network = _with_equal_links(network, matrices)
        outages = _outages(fail, len(matrices))
        found = balance(
            network,
            matrices,
            outages,
            rounds=rounds,
            noise=noise,
            lag=lag,
            gap=gap,
            seed=seed,
            progress=progress,
        )
    hashed = None
    if hashed_flows or backend != "golden":
        load = forward_on_cores(found, hashed_flows or HASHED_FLOWS, backend, seed)
        capacity = network.bandwidth_mbps[found.arcs.link]
        hashed = float((load[load > 0] / capacity[load > 0]).max(initial=0))
    result = BalanceResult(network, found, hashed, [EQUAL_LINKS] * is_relative)
    if out:
        result.write(Path(out))
    if plot:
        drawing.draw_balance(Path(plot), found.steps)
    return result


def _with_equal_links(topology: Topology, matrices: Sequence[Matrix]) -> Topology:
    """The network with the one bandwidth at which ECMP just fills its busiest link."""
    (step,) = balance(topology.assuming(None, 1), matrices, rounds=0, gap=False).steps
    return topology.assuming(None, step.baselines["ecmp"] or 1)


def _outages(fail: Sequence[str], matrices: int) -> list[Outage]:
    """A failure without a step gets one of its own, after the last matrix."""
    outages, form = [], "--fail takes A,B or A,B,FIRST or A,B,FIRST,LAST"
    for text in _listed(fail):
        one, other, steps = _link(text, form, 0, 2)
        if steps != sorted(steps) or not all(1 <= s <= MAX_STEPS and s == int(s) for s in steps):
            raise InputError(f"{form}, with steps from 1 to {MAX_STEPS:,} in order, not {text!r}")
        matrices += not steps
        outages.append(Outage(one, other, *map(int, steps or [matrices])))
    return outages


def split_names(text: str) -> list[str]:
    """The names in a list with commas. Double quotes keep a name with a comma whole."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


@contextmanager
def _opened(
    topology: Topology | Path | str,
    column: Sequence[str],
    unit: Sequence[str],
    directed: bool | None,
    assume_cost: float | None,
    plot: Path | str | None,
) -> Iterator[Topology]:
    """A job's topology. Within the block, an error about a missing value names the flags for it."""
    if plot:
        check_plot_path(Path(plot))
    if not isinstance(topology, Topology):
        topology = read_topology(topology, column, unit, directed, assume_cost)
    elif column or unit or directed is not None or assume_cost is not None:
        raise InputError("give column, unit, directed and assume_cost to read_topology")
    try:
        yield topology
    except UnknownQuantityError as error:
        flags = f"--assume-{error.quantity}, or --column {error.quantity}=NAME"
        raise InputError(f"{error}; give it in the file, or use {flags}") from None


def _route(
    topology: Topology,
    source: NodeId | None,
    terminals: Sequence[NodeId] | None,
    request: Request,
    plot: Path | str | None,
    *,
    is_path: bool,
) -> RouteResult:
    route = find_tree(topology, source, terminals, request)
    notes = []
    if route.method != request.method:
        notes.append("The learner found no route within the bounds; this is the exact method's.")
    if plot:
        drawing.draw_route(Path(plot), topology, route)
    return RouteResult(topology, route, request.metric, is_path, notes)


def _listed(items: Sequence[str]) -> Sequence[str]:
    return [items] if isinstance(items, str) else items


def _link(text: str, form: str, fewest: int, most: int) -> tuple[str, str, list[float]]:
    """The two nodes in a text such as `A,B,5`, and the numbers after them."""
    try:
        one, other, *rest = split_names(text)
        if fewest <= len(rest) <= most:
            return one, other, [*map(float, rest)]
    except ValueError:
        pass
    raise InputError(f"{form}, not {text!r}")
