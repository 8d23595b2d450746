"""The steady state."""

from dataclasses import replace
from functools import partial
from math import log, prod

import numpy as np

from hopcell.golden.cnn.pde.balance import Energy, refine_flows, steady_energy
from hopcell.golden.cnn.pde.discretisation.meshing import rescaled
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.discretisation.passage import way_to_pole
from hopcell.golden.cnn.pde.discretisation.readings import Gauges, Readings
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.linear.conjugate_gradients import Allowance, LinearSolver, Outcome
from hopcell.golden.cnn.pde.linear.fixed_point import iterate
from hopcell.golden.cnn.pde.linear.graphs import graph_of
from hopcell.golden.cnn.pde.problem.definition import MAX_CELLS
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.stepping.timeline import Timeline
from hopcell.golden.cnn.pde.trajectory import Request, Trajectory
from hopcell.golden.spec.errors import InputError

# The share of all flows that may be left over when they balance but for rounding.
BALANCED = 1e-9
MAX_LINEARISATIONS = 200


def solve_steady(request: Request) -> tuple[Trajectory, Energy]:
    system, trajectory = request.system, Trajectory(request, request.solver)
    fixed = [values - system.offset for values in system.fixed_values(0.0)]
    low = min((values.min() for values in fixed), default=np.inf)
    high = max((values.max() for values in fixed), default=-np.inf)
    counts: list[int] = []

    def allowed(x: Field) -> float:
        counts.append(request.array.updates)
        # A correction gains about a digit.
        request.progress(min(len(counts) / (2 - log(request.tolerance, 10)), 1))
        own = x if system.inactive is None or system.inactive.all() else x[~system.inactive]
        return trajectory.allowed(max(high, own.max()) - min(low, own.min()))

    _check_parts(system)
    if system.nonlinear:
        outcome = _solve_nonlinear(request, allowed)
        system.linearise(outcome.values, 0.0)
        solver = LinearSolver(request.solvers(0.0))
    else:
        solver = LinearSolver(request.solvers(0.0))
        outcome = solver.solve(steady_inflow(system), allowed)
    trajectory.record(_levelled(system, outcome.values), 0.0, 0.0)
    trajectory.error = outcome.errors[-1]
    trajectory.history = list(zip(reversed(counts), reversed(outcome.errors), strict=False))[::-1]
    trajectory.flows = refine_flows(trajectory, solver)
    return trajectory, steady_energy(trajectory, trajectory.flows)


def steady_start(request: Request, timeline: Timeline) -> Field:
    """The steady state under the mean of the data over a run."""
    system = request.system
    if system.material_varies and system.varying:
        raise InputError(
            'time.initial = "steady" needs data that is constant in time, '
            "or else materials that depend on neither t nor u"
        )
    exact = replace(request, tolerance=request.tolerance / 100, traces=False)
    if not system.varying:
        return solve_steady(exact)[0].x
    _check_parts(system)
    if _floats(system):
        raise InputError('time.initial = "steady" needs a value, convection or loss')
    times, weights = timeline.quadrature()
    mean = sum(system.inflow(t) * w for t, w in zip(times, weights / weights.sum(), strict=True))
    solver = LinearSolver(request.solvers(0.0))
    return solver.solve(np.asarray(mean), lambda x: exact.tolerance * float(np.ptp(x))).values


def _solve_nonlinear(request: Request, allowed: Allowance) -> Outcome:
    """Picard's iteration for conductances, and Newton's for gains that fall with `u`."""
    system = request.system

    def correct(x: Field) -> Field:
        system.linearise(x, 0.0)
        residual = request.array.residual(system.network(0.0), x, steady_inflow(system))
        solver = LinearSolver(request.solvers(0.0))
        return _levelled(system, solver.solve(residual, lambda own: 1e-2 * peak(own)).values)

    guard = partial(way_to_pole, system, 0.0)
    return iterate(correct, system.initial(), allowed, MAX_LINEARISATIONS, guard)


def _floats(system: System) -> bool:
    return system.held is None and not system.network(0.0).sink.any()


def _levelled(system: System, x: Field) -> Field:
    """Where nothing fixes the level, the solution is the one with a mean of 0."""
    if not _floats(system):
        return x
    volume = _body_volume(system)
    return np.asarray(x - (volume > 0) * np.average(x, weights=volume))


def _body_volume(system: System) -> Field:
    volume = np.broadcast_to(system.grid.volume, system.grid.shape)
    return volume if system.void is None else volume * ~system.void


def _check_parts(system: System) -> None:
    """Refuse a body that voids cut into parts, if nothing fixes the level of one of them."""
    if not any(region.void for region in system.problem.regions):
        return
    network = system.network(0.0)
    parts = graph_of(network).components()
    free = np.ones(len(parts), bool) if system.inactive is None else ~system.inactive.ravel()
    adrift = free & (np.bincount(parts, network.sink.ravel()) == 0)[parts]
    if adrift.any() and (np.ptp(parts[free]) or system.held is not None):
        place = system.grid.place(np.unravel_index(adrift.argmax(), network.shape))
        where = ", ".join(f"{each:g}" for each in place)
        raise InputError(
            f"there is no steady state: voids cut the part at ({where}) "
            "off from every value, convection and loss"
        )


def steady_inflow(system: System) -> Field:
    """`b`. Where nothing fixes the level, the flows must balance, and rounding is spread evenly."""
    inflow = system.inflow(0.0)
    if not _floats(system):
        return inflow
    net = float(inflow.sum())
    turnover = 2 * Readings(Gauges(system), system.initial(), 0.0).flows().turnover
    if abs(net) > BALANCED * turnover and not _is_grid_error(system, net):
        raise InputError(
            f"there is no steady state: a net {net:.6g} flows in, the fluxes do not balance, "
            "and no value, convection or loss makes up for it"
        )
    volume = _body_volume(system)
    return np.asarray(inflow - net * volume / volume.sum())


def _is_grid_error(system: System, net: float) -> bool:
    """Whether the net flow falls to a quarter on a grid twice as fine, as the grid's errors do."""
    grid = system.grid
    finer = prod(grid.shape) << len(grid.axes) <= MAX_CELLS
    other = float(System(system.problem, rescaled(system.geometry, grid, finer)).inflow(0.0).sum())
    expected = net / 4 if finer else net * 4
    return abs(other - expected) <= 0.1 * abs(other - net)
