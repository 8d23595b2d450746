"""A problem in time, by the steps that were planned for it."""

from dataclasses import replace
from math import ceil

import numpy as np

from hopcell.golden.cnn.pde.balance import Energy, check_energy
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.linear.fixed_point import DivergenceError
from hopcell.golden.cnn.pde.problem.definition import Time
from hopcell.golden.cnn.pde.steady import steady_start
from hopcell.golden.cnn.pde.stepping.adaptive import step_adaptively
from hopcell.golden.cnn.pde.stepping.explicit import step_explicitly
from hopcell.golden.cnn.pde.stepping.implicit import step_implicitly
from hopcell.golden.cnn.pde.stepping.krylov import project
from hopcell.golden.cnn.pde.stepping.plan import Plan, plan
from hopcell.golden.cnn.pde.stepping.schedule import (
    TRACE_ROWS,
    EqualSteps,
    count_steps,
    equal_steps,
)
from hopcell.golden.cnn.pde.stepping.timeline import Timeline, make_timeline
from hopcell.golden.cnn.pde.trajectory import Request, Trajectory
from hopcell.golden.spec.errors import InputError


def solve_transient(request: Request, time: Time) -> tuple[Trajectory, Energy]:
    chosen = plan(request.system, time, request.array.parameters.uniform)
    timeline = make_timeline(request.system, time.end, time.step is not None)
    if time.initial is None:
        request.system.start_from(steady_start(request, timeline))
    if chosen.fixed:
        run = _take_equal_steps(request, timeline.between_jumps(), chosen)
    else:
        stops = timeline.split(np.linspace(0, time.end, request.snapshots + 1), keep=True)
        run = _meet_tolerance(request, stops, chosen)
    return run, check_energy(run, timeline, strict=not chosen.fixed and run.method != "explicit")


def _take_equal_steps(request: Request, timeline: Timeline, chosen: Plan) -> Trajectory:
    """The user's steps, which stop at jumps in the data. A snapshot is at the nearest step."""
    end = float(timeline.edges[-1])
    longest = end / count_steps(end, chosen.step)
    whole, edges = equal_steps(timeline, longest), timeline.edges
    passed = np.cumsum([0, *(steps.count for steps in whole)])
    for marks, keep in ((request.snapshots, True), (TRACE_ROWS * request.traces, False)):
        numbers = np.rint(np.interp(np.linspace(0, end, marks + 1), edges, passed))
        timeline = timeline.split(np.interp(numbers, passed, edges), keep)
    counts = np.diff(np.rint(np.interp(timeline.edges, edges, passed))).astype(int).tolist()
    lengths = [whole[index].length for index in np.cumsum(timeline.jumps[:-1]) - 1]
    schedule = list(map(EqualSteps, timeline, lengths, counts))
    if chosen.method == "explicit":
        return step_explicitly(request, schedule)
    return step_implicitly(request, schedule, chosen.method or "implicit")


def _meet_tolerance(request: Request, timeline: Timeline, chosen: Plan) -> Trajectory:
    end = float(timeline.edges[-1])
    if chosen.method == "explicit":
        rows = np.linspace(0, end, TRACE_ROWS * request.traces + 1)
        return _refine_explicit(request, timeline.split(rows), chosen.step)
    count_steps(end, chosen.step)
    if chosen.method is None and (run := project(request, timeline, chosen.step)):
        return run
    longest = min(chosen.step, end / TRACE_ROWS if request.traces else np.inf)
    # The tolerance is relative to a range that may not be known yet, so a rough run goes first.
    span = 0.8 * request.span or _rough_span(request, timeline, chosen.step) / 2
    while True:
        run = step_adaptively(request, timeline, chosen.method, longest, span)
        if run.allowed(span) <= 1.25 * run.allowed():
            return run
        span = run.span


def _rough_span(request: Request, timeline: Timeline, step: float) -> float:
    rough = replace(request, tolerance=0.1, snapshots=0, traces=False, progress=lambda share: None)
    longest = min(float(timeline.edges[-1]) / 4, np.inf if timeline.complete else step)
    try:
        return step_implicitly(rough, equal_steps(timeline, longest, 2), "implicit").span
    except (DivergenceError, InputError):
        if not request.system.nonlinear:
            raise
    # Long steps can fail where short ones do not. The first rate of change then gives a scale.
    system, x = request.system, request.system.initial()
    system.linearise(x, 0.0)
    network = system.network(0.0)
    inertia = system.capacity(0.0) / longest + network.diagonal
    return peak(network.residual(x, system.inflow(0.0)) / inertia) or peak(x + system.offset)


def _refine_explicit(request: Request, timeline: Timeline, longest: float) -> Trajectory:
    """Split the steps until two runs agree. The error is in proportion to the step."""

    def take(split: int) -> Trajectory:
        return step_explicitly(request, equal_steps(timeline, longest, 8, split), 0.2)

    longest = min(longest, float(timeline.edges[-1]) / 64)
    coarse, split, finer = take(1), 1, 2
    while True:
        run = take(finer)
        pairs = zip(run.snapshots, coarse.snapshots, strict=True)
        gaps = [peak(np.nan_to_num(new.field - old.field)) for new, old in pairs]
        error = max([peak(run.x - coarse.x), *gaps]) / (finer / split - 1)
        if error <= 0.7 * run.allowed():
            run.error += error
            return run
        coarse, split, finer = run, finer, ceil(finer * max(2, error / (0.6 * run.allowed())))
