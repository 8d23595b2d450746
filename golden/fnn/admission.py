"""Plays runs of events against a method, side by side, so that it decides in batches."""

from collections.abc import Callable, Sequence
from time import thread_time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.fnn.calls import CALL, COVERAGE, ENDS, KIND, MOVES, SERVICE, STEP, Events
from hopcell.golden.fnn.inference import Flags, Integers, Reals
from hopcell.golden.jit import jit
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fnn.scenario import Scenario

# From `measurements[request, input]`, `eligible[request, network]` and `service[request]` to the
# number of the network that each request joins.
Method = Callable[[Reals, Flags, Integers], Integers]

REQUESTS, BLOCKED, SATISFIED, HANDOVERS, CARRIED = range(5)
NOWHERE = -1
# Sums of bit rates such as 0.1 leave a rounding error, which must not make a network look full.
SLACK = 1e-9


class Tally(NamedTuple):
    """`counts[run, REQUESTS ... CARRIED]`, and the processor time that the method took."""

    counts: Reals
    decisions: int
    seconds: float


class _Runs(NamedTuple):
    events: Events
    # A run's events are `first[run]` to `first[run + 1]`, and `joined` is indexed like them.
    first: Integers
    joined: NDArray[np.int8]
    cursor: Integers
    free: Reals
    counts: Reals
    mbps: Reals
    preference: Reals
    steps: int


def play(scenario: Scenario, runs: Sequence[Events], method: Method) -> Tally:
    """Admit every call of `runs`. `method` is asked whenever two networks or more could take it."""
    first = np.cumsum([0, *map(len, runs)])
    capacity = np.array([cell.capacity for cell in scenario.networks], dtype=np.float64)
    idle_delay = np.array([cell.idle_delay for cell in scenario.networks])
    state = _Runs(
        events=np.concatenate(runs),
        first=first,
        joined=np.full(first[-1], NOWHERE, dtype=np.int8),
        cursor=first[:-1].copy(),
        free=np.tile(capacity, (len(runs), 1)),
        counts=np.zeros((len(runs), 5)),
        mbps=np.array([service.mbps for service in scenario.services], dtype=np.float64),
        preference=np.array([service.preference for service in scenario.services], np.float64),
        steps=scenario.steps,
    )
    eligible = np.zeros(state.free.shape, dtype=np.bool_)
    answers = np.full(len(runs), NOWHERE)
    decisions, seconds = 0, 0.0
    while True:
        _advance(state, answers, eligible)
        asking = np.flatnonzero(state.cursor < first[1:])
        if not len(asking):
            return Tally(state.counts, decisions, seconds)
        measurements = np.empty((len(asking), 2 * len(capacity)))
        measurements[:, ::2] = free = np.maximum(state.free[asking] + SLACK, 0)
        measurements[:, 1::2] = idle_delay / (1 - scenario.congestion * (1 - free / capacity))
        services = state.events[state.cursor[asking], SERVICE].astype(np.int64)
        start = thread_time()
        answers[asking] = chosen = method(measurements, eligible[asking], services)
        seconds += thread_time() - start
        decisions += len(asking)
        if chosen.min() < 0 or chosen.max() >= len(capacity) or not eligible[asking, chosen].all():
            raise InputError("a method chose a network that is full or out of coverage")


@jit
def _advance(runs: _Runs, answers: Integers, eligible: Flags) -> None:
    """Apply each run's answer, and go on to its next request that leaves a choice."""
    events, first, joined, cursor, free, counts, mbps, preference, steps = runs

    def carry(run: int, at: int, network: int, sign: int) -> None:
        change = sign * mbps[events[at, SERVICE]]
        free[run, network] -= change
        counts[run, CARRIED] += change * (steps - events[at, STEP])
        joined[first[run] + events[at, CALL]] = network if sign > 0 else NOWHERE

    def asks(run: int, at: int) -> bool:
        network = joined[first[run] + events[at, CALL]]
        if network != NOWHERE and not events[at, COVERAGE] >> network & 1:
            carry(run, at, network, -1)
        elif events[at, KIND] in (ENDS, MOVES):
            return False
        return bool(events[at, KIND] != ENDS)

    for run in range(len(cursor)):
        answer = answers[run]
        while cursor[run] < first[run + 1]:
            at = cursor[run]
            if answer != NOWHERE or asks(run, at):
                service = events[at, SERVICE]
                choices, only, favourite = 0, NOWHERE, 0.0
                for network in range(free.shape[1]):
                    covers = events[at, COVERAGE] >> network & 1
                    eligible[run, network] = covers and free[run, network] + SLACK >= mbps[service]
                    favourite = max(favourite, covers * preference[service, network])
                    if eligible[run, network]:
                        choices, only = choices + 1, network
                if choices > 1 and answer == NOWHERE:
                    break
                network, answer = answer if choices > 1 else only, NOWHERE
                counts[run, REQUESTS] += 1
                counts[run, BLOCKED] += network == NOWHERE
                if network != NOWHERE:
                    carry(run, at, network, 1)
                    counts[run, SATISFIED] += preference[service, network] == favourite
                    counts[run, HANDOVERS] += events[at, KIND] == MOVES
            cursor[run] += 1
