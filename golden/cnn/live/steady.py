"""Where a body's temperatures end up, roughly: enough to size formats and to compare grids."""

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.cnn.pde.discretisation.network import Network
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.errors import InputError

# The residual at which conjugate gradients stop, relative to the inflow.
ROUGH = 1e-4
MAX_ITERATIONS = 20_000


def free_cells(system: System) -> NDArray[np.bool_]:
    """Those that are neither held nor void."""
    return np.ones(system.grid.shape, bool) if system.inactive is None else ~system.inactive


def steady_rise(system: System, inflow: Field) -> Field:
    """The steady rise under `inflow`. A part that loses no heat has until the problem's end."""
    from scipy.sparse.linalg import LinearOperator, cg

    network, free, time = system.network(0.0), free_cells(system), system.problem.time
    shape, size = free.shape, free.size
    if (insulated := _insulated(network) & free).any():
        if time is None:
            part = "this body" if insulated[free].all() else "a part of this body"
            raise InputError(f"{part} loses no heat, so [time] must say how long it is to run")
        network = network.shifted(insulated * system.capacity(0.0) / time.end)
    zero = np.zeros(shape)
    matrix = LinearOperator(
        (size, size), lambda x: -network.residual(x.reshape(shape), zero).ravel()
    )
    jacobi = LinearOperator((size, size), lambda x: x * network.inverse_diagonal.ravel())
    try:
        with np.errstate(all="raise", under="ignore"):
            rise, failed = cg(
                matrix, (inflow * free).ravel(), rtol=ROUGH, M=jacobi, maxiter=MAX_ITERATIONS
            )
    except FloatingPointError:
        failed = True
    if failed:
        raise InputError("a part of this body loses too little heat for a live model")
    return np.asarray(rise).reshape(shape)


def _insulated(network: Network) -> NDArray[np.bool_]:
    """The cells from which no path leads outside."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    cells = np.arange(network.sink.size).reshape(network.shape)
    pairs = [
        (cells[link > 0], np.roll(cells, -1, axis)[link > 0])
        for axis, link in enumerate(network.links)
    ]
    starts, ends = np.concatenate(pairs, axis=1)
    graph = coo_array((np.ones(len(starts)), (starts, ends)), (cells.size, cells.size))
    parts = connected_components(graph, directed=False)[1].reshape(network.shape)
    return ~np.isin(parts, parts[network.sink > 0])
