"""Each scheduler's model as a `Scheduler`, with its slot loop compiled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import lcm

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.scheduler import islip, references, voq, window
from hopcell.golden.scheduler.matching import UNMATCHED, Integers, new_pointers
from hopcell.golden.scheduler.queues import BACKLOG, LENGTH, Arrivals, Queues, arrive, depart
from hopcell.golden.spec.scheduler.voq import DEBT_BITS, LEAK_PERIOD, VoqParameters
from hopcell.golden.spec.scheduler.window import WindowParameters

# After this many slots in an empty switch, every price has fallen to 0 and every age is forgotten.
SETTLING_SLOTS = 80


@dataclass(frozen=True)
class Scheduler:
    """A scheduler with its state.

    Attributes:
        run: Runs one slot for each row of arrivals.
        skip_idle: Once the switch has been empty for `SETTLING_SLOTS`, jumps over at most the given
            number of further empty slots as if it had run them, and returns how many.
    """

    run: Callable[[Queues, Arrivals], None]
    skip_idle: Callable[[int], int]


def whole_periods(period: int, settling: int = 0) -> Callable[[int], int]:
    """`skip_idle` for a scheduler whose state repeats after `period` empty slots.

    It leaves `settling` slots to be run.
    """
    return lambda slots: max(slots - settling, 0) // period * period


def repayment_slots(parameters: WindowParameters | VoqParameters) -> int:
    """Empty slots within which a core's outputs have been repaid every debt of credits."""
    has_credits = isinstance(parameters, VoqParameters) and parameters.is_neural
    return (parameters.ports + 1 << DEBT_BITS) if has_credits else 0


def idle_period(parameters: WindowParameters | VoqParameters) -> int:
    """The number of empty slots after which a core's state repeats."""
    if isinstance(parameters, WindowParameters):
        return parameters.ports * parameters.guard_period
    turns = parameters.ports * (parameters.grace + 1)
    return lcm(LEAK_PERIOD, turns) if parameters.is_neural else 1


def core_model(parameters: WindowParameters | VoqParameters) -> Scheduler:
    """The bit-exact model of a scheduler core, just out of reset."""
    skip = whole_periods(idle_period(parameters))
    if isinstance(parameters, WindowParameters):
        array = window.new_settings(parameters), window.new_state(parameters)
        return Scheduler(partial(_run_window, *array), skip)
    if not parameters.is_neural:
        return Scheduler(partial(_run_islip, islip.new_state(parameters)), skip)
    network = voq.new_settings(parameters), voq.new_state(parameters)
    return Scheduler(partial(_run_voq, *network), partial(voq.skip_idle, *network))


def exact_matching(ports: int) -> Scheduler:
    """Maximum weight by queue length in VOQ mode, and maximum size in window mode."""
    state, ties = references.new_matching_state(ports), np.random.default_rng(0)
    return Scheduler(partial(_run_exact, state, ties), whole_periods(1))


def sticky_longest_queue(ports: int, rounds: int) -> Scheduler:
    """Each input offers its longest queue in the first of `rounds` rounds. It has no prices."""
    state = islip.State(new_pointers(ports, ports), np.zeros((rounds, ports), np.int64))
    return Scheduler(partial(_run_sticky, state, np.full(ports, UNMATCHED)), whole_periods(1))


def window_policy() -> Scheduler:
    """The sequential window policy, which is FIFO queueing when the window is one cell."""
    return Scheduler(_run_window_policy, whole_periods(1))


def slot_by_slot(
    decide: Callable[[Queues], Integers], period: int | None = None, settling: int = 0
) -> Scheduler:
    """A scheduler from any function that gives each input's output, or -1, for one slot.

    It is asked in every slot, unless its state is known to repeat after `period` empty ones,
    once another `settling` have passed.
    """

    def run(queues: Queues, arrivals: Arrivals) -> None:
        for outputs in arrivals:
            arrive(queues, outputs)
            depart(queues, decide(queues))

    return Scheduler(run, whole_periods(period, settling) if period else lambda slots: 0)


@jit
def _run_window_policy(queues: Queues, arrivals: Arrivals) -> None:
    match = np.empty(arrivals.shape[1], np.int64)
    for outputs in arrivals:
        arrive(queues, outputs)
        first = queues.now[0] % len(match)
        references.window_policy(queues.windows, queues.inputs[BACKLOG], first, match)
        depart(queues, match)


@jit
def _run_window(
    settings: window.Settings, state: window.State, queues: Queues, arrivals: Arrivals
) -> None:
    match = np.empty(arrivals.shape[1], np.int64)
    for outputs in arrivals:
        arrive(queues, outputs)
        window.step(settings, state, queues.windows, queues.inputs[BACKLOG], match)
        depart(queues, match)


@jit
def _run_voq(settings: voq.Settings, state: voq.State, queues: Queues, arrivals: Arrivals) -> None:
    match = np.empty(arrivals.shape[1], np.int64)
    for outputs in arrivals:
        arrive(queues, outputs)
        voq.step(settings, state, queues.flows[LENGTH], 0, 0, match)
        depart(queues, match)


@jit
def _run_islip(state: islip.State, queues: Queues, arrivals: Arrivals) -> None:
    match = np.empty(arrivals.shape[1], np.int64)
    for outputs in arrivals:
        arrive(queues, outputs)
        islip.step(state, queues.flows[LENGTH], 0, 0, match)
        depart(queues, match)


@jit
def _run_sticky(state: islip.State, match: Integers, queues: Queues, arrivals: Arrivals) -> None:
    for outputs in arrivals:
        arrive(queues, outputs)
        references.sticky_longest_queue(state, queues.flows[LENGTH], match)
        depart(queues, match)


@jit
def _run_exact(
    state: Integers, ties: np.random.Generator, queues: Queues, arrivals: Arrivals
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
