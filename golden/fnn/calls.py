"""Users' walks and calls, as the list of events that every method then meets."""

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.fnn.inference import Integers, Reals
from hopcell.golden.jit import jit
from hopcell.golden.spec.fnn.scenario import Scenario

# `events[event, field]`. Coverage has a bit for each network.
Events = NDArray[np.int32]
KIND, CALL, SERVICE, COVERAGE, STEP = range(5)
# Within a step, ended calls leave first, moved ones are checked next, and new ones ask last.
ENDS, MOVES, ARRIVES = range(3)


def draw_events(scenario: Scenario, arrival_rate: float, random: np.random.Generator) -> Events:
    """One run's events, in order of time. Calls are numbered from 0."""
    coverage = _coverage(scenario, walk(scenario, random))
    arrivals = random.poisson(arrival_rate * scenario.step, scenario.steps)
    count = int(arrivals.sum())
    mix = np.array(scenario.mix or [1.0] * len(scenario.services))
    services = random.choice(len(mix), count, p=mix / mix.sum())
    users = random.integers(scenario.users, size=count)
    held = 1 + (random.exponential(scenario.mean_call, count) / scenario.step).astype(np.int64)
    return _list_events(coverage, arrivals, users, services, held)


def walk(scenario: Scenario, random: np.random.Generator) -> NDArray[np.complex128]:
    """`places[step, user]`, with x as the real part and y as the imaginary one.

    A user whose next stride would leave the area spends that step turning to a random heading.
    With `turn_at_once`, it strides on at a random one of the headings that stay inside.
    """
    area = scenario.area
    angles = np.exp(2j * np.pi * random.random(scenario.users))
    start = area.radius * np.sqrt(random.random(scenario.users)) * angles
    turns = random.random((scenario.steps + 1, scenario.users))
    stride = scenario.speed * scenario.step
    return complex(*area.centre) + _walk(start, turns, stride, area.radius, scenario.turn_at_once)


def _coverage(scenario: Scenario, places: NDArray[np.complex128]) -> Integers:
    coverage = np.zeros(places.shape, dtype=np.int64)
    for index, cell in enumerate(scenario.networks):
        coverage += (np.abs(places - complex(*cell.centre)) <= cell.radius) << index
    return coverage


@jit
def _walk(
    start: NDArray[np.complex128], turns: Reals, stride: float, radius: float, at_once: bool
) -> NDArray[np.complex128]:
    places = np.empty((len(turns) - 1, len(start)), dtype=np.complex128)
    for user, place in enumerate(start):
        move = stride * np.exp(2j * np.pi * turns[0, user])
        for step in range(len(places)):
            places[step, user] = place
            ahead = place + move
            if ahead.real**2 + ahead.imag**2 <= radius**2:
                place = ahead
            elif at_once:
                cosine = (abs(place) ** 2 + stride**2 - radius**2) / (2 * abs(place) * stride)
                off_centre = np.arccos(min(max(cosine, -1), 1)) * (2 * turns[step + 1, user] - 1)
                move = -stride * place / abs(place) * np.exp(1j * off_centre)
                place += move
            else:
                move = stride * np.exp(2j * np.pi * turns[step + 1, user])
    return places


@jit
def _list_events(
    coverage: Integers, arrivals: Integers, users: Integers, services: Integers, held: Integers
) -> Events:
    events = []
    active = np.empty(len(users), dtype=np.int64)
    ends = np.empty(len(users), dtype=np.int64)
    count = called = 0
    for step in range(len(arrivals)):
        kept = 0
        for call in active[:count]:
            if ends[call] == step:
                events.append((ENDS, call, services[call], 0, step))
            else:
                active[kept] = call
                kept += 1
        count = kept
        for call in active[:count]:
            now = coverage[step, users[call]]
            if coverage[step - 1, users[call]] & ~now:
                events.append((MOVES, call, services[call], now, step))
        for call in range(called, called + arrivals[step]):
            events.append((ARRIVES, call, services[call], coverage[step, users[call]], step))
            ends[call], active[count] = step + held[call], call
            count += 1
        called += arrivals[step]
    table = np.empty((len(events), 5), dtype=np.int32)
    for row, event in enumerate(events):
        for field in range(5):
            table[row, field] = event[field]
    return table
