"""Each scheduler's model as a `Scheduler`, with its slot loop compiled."""

from collections.abc import Callable

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.scheduler import islip, references, voq, window
from hopcell.golden.scheduler.matching import Integers
from hopcell.golden.scheduler.queues import BACKLOG, LENGTH, Arrivals, Queues, arrive, depart
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.golden.spec.scheduler.window import WindowParameters

# Runs one slot for each row of arrivals, and keeps its own state between calls.
Scheduler = Callable[[Queues, Arrivals], None]


def core_model(parameters: WindowParameters | VoqParameters) -> Scheduler:
    """The bit-exact model of a scheduler core, just out of reset."""
    if isinstance(parameters, WindowParameters):
        array = window.new_settings(parameters), window.new_state(parameters)
        return lambda queues, arrivals: _run_window(queues, arrivals, *array)
    model, run = (voq, _run_voq) if parameters.is_neural else (islip, _run_islip)
    settings, state = model.new_settings(parameters), model.new_state(parameters)
    return lambda queues, arrivals: run(queues, arrivals, settings, state)


def exact_matching(ports: int) -> Scheduler:
    """Maximum weight by queue length in VOQ mode, and maximum size in window mode."""
    state, ties = references.new_matching_state(ports), np.random.default_rng(0)
    return lambda queues, arrivals: _run_exact(queues, arrivals, state, ties)


def slot_by_slot(decide: Callable[[Queues], Integers]) -> Scheduler:
    """A scheduler from any function that gives each input's output, or -1, for one slot."""

    def run(queues: Queues, arrivals: Arrivals) -> None:
        for outputs in arrivals:
            arrive(queues, outputs)
            depart(queues, decide(queues))

    return run


@jit
def window_policy(queues: Queues, arrivals: Arrivals) -> None:
    """The sequential window policy, which is FIFO queueing when the window is one cell."""
    match = np.empty(arrivals.shape[1], np.int64)
    for outputs in arrivals:
        arrive(queues, outputs)
        first = queues.now[0] % len(match)
        references.window_policy(queues.windows, queues.inputs[BACKLOG], first, match)
        depart(queues, match)


@jit
def _run_window(
    queues: Queues, arrivals: Arrivals, settings: window.Settings, state: window.State
) -> None:
    match = np.empty(arrivals.shape[1], np.int64)
    for outputs in arrivals:
        arrive(queues, outputs)
        window.step(settings, state, queues.windows, queues.inputs[BACKLOG], match)
        depart(queues, match)


@jit
def _run_voq(queues: Queues, arrivals: Arrivals, settings: Integers, state: Integers) -> None:
    match = np.empty(arrivals.shape[1], np.int64)
    for outputs in arrivals:
        arrive(queues, outputs)
        voq.step(settings, state, queues.flows[LENGTH], 0, 0, match)
        depart(queues, match)


@jit
def _run_islip(queues: Queues, arrivals: Arrivals, settings: Integers, state: Integers) -> None:
    match = np.empty(arrivals.shape[1], np.int64)
    for outputs in arrivals:
        arrive(queues, outputs)
        islip.step(settings, state, queues.flows[LENGTH], 0, 0, match)
        depart(queues, match)


@jit
def _run_exact(
    queues: Queues, arrivals: Arrivals, state: Integers, ties: np.random.Generator
) -> None:
    match = np.empty(arrivals.shape[1], np.int64)
    windowed = queues.windows.size > 0
    weights = np.zeros_like(queues.flows[LENGTH]) if windowed else queues.flows[LENGTH]
    for outputs in arrivals:
        arrive(queues, outputs)
        if windowed:
            references.window_weights(queues.windows, queues.inputs[BACKLOG], ties, weights)
        references.heaviest_matching(weights, state, match)
        depart(queues, match)
