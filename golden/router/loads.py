"""References for load balancing: equal-cost multipath, and the linear program's optimum.

`demand[row, node]` is the traffic from a node to `goals[row]`, and has a route.
"""

from typing import Any

import numpy as np

from hopcell.golden.router import splitting
from hopcell.golden.router.arcs import Arcs, Indices, Reals
from hopcell.golden.router.exact import least_prices
from hopcell.golden.router.probes import ROUNDING


def ecmp_tables(arcs: Arcs, weight: Reals, goals: Indices) -> splitting.Tables:
    """Each node splits evenly over the arcs that start a shortest path, as OSPF does."""
    distance = least_prices(arcs, weight, goals.tolist())
    here, ahead = distance[:, arcs.tail], distance[:, arcs.head]
    used = (weight + ahead <= here * (1 + ROUNDING)) & (ahead < here)
    count = used.astype(np.float64) @ _incidence(arcs, arcs.tail).T
    share = np.ascontiguousarray(used / np.maximum(count[:, arcs.tail], 1))
    order, routed = np.argsort(distance, axis=1), np.isfinite(distance).sum(axis=1)
    return splitting.Tables(share, np.zeros(share.shape), np.zeros(distance.shape), order, routed)


def arc_loads(arcs: Arcs, tables: splitting.Tables, demand: Reals) -> Reals:
    """The load of each arc when `demand` runs by the tables' shares."""
    tables.traffic[:], tables.flow[:] = demand, 0
    splitting.forward(arcs, tables)
    return np.asarray(tables.flow.sum(axis=0))


def least_peak(
    arcs: Arcs, capacity: Reals, goals: Indices, demand: Reals, known_peak: float, seconds: float
) -> float | None:
    """The least peak utilisation of any routing, by the multicommodity flow program, or None.

    The variables are each destination's flow on each arc, then the peak. `known_peak`, that of any
    one routing, only scales them.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    if not known_peak:
        return 0.0
    rows = np.flatnonzero(demand.any(axis=1))
    unit = demand.max() / 100
    supply = demand[rows] / unit
    supply[np.arange(len(rows)), goals[rows]] = -supply.sum(axis=1)
    balance = _incidence(arcs, arcs.tail) - _incidence(arcs, arcs.head)
    balances = sparse.block_diag([balance] * len(rows))
    room = sparse.csr_array(-(capacity * known_peak / unit)[:, np.newaxis])
    solve: Any = linprog  # Its stubs lack sparse matrices.
    result = solve(
        np.append(np.zeros(balances.shape[1]), 1),
        A_ub=sparse.hstack([*[sparse.eye_array(len(capacity))] * len(rows), room]),
        b_ub=np.zeros(len(capacity)),
        A_eq=sparse.hstack([balances, sparse.csr_array((balances.shape[0], 1))]),
        b_eq=supply.ravel(),
        method="highs-ipm",
        options={"time_limit": seconds},
    )
    return float(result.x[-1] * known_peak) if result.success and result.x is not None else None


def _incidence(arcs: Arcs, ends: Indices) -> Any:
    """`[node, arc]`: 1 where the node is the arc's end."""
    from scipy import sparse

    count = len(ends)
    return sparse.csr_array((np.ones(count), (ends, np.arange(count))), shape=(arcs.nodes, count))
