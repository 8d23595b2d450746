"""Schedulers without neurons, to compare with: simple policies, and exact matchings."""

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.scheduler import islip
from hopcell.golden.scheduler.matching import FIRST_ROUND, LOYAL, UNMATCHED, Integers, match_rounds

# Rows of the state of `heaviest_matching`.
PRICE, OWNER, PROFIT, SLACK, BEFORE, REACHED = range(6)
FAR = 1 << 62
TIES = 1024
# How many times over the sticky rule counts the queue that an input served last.
STICKINESS = 8


@jit(_nrt=False)
def sticky_longest_queue(state: islip.State, lengths: Integers, match: Integers) -> None:
    """Round-robin rounds, in the first of which each input asks only for its longest queue.

    `match` comes in as the last slot's, whose queues count `STICKINESS` times their length.
    """
    islip.fill_requests(state.requests, lengths, 0, 0)
    state.requests[0] = 0
    for source, last in enumerate(match):
        best = longest = 0
        for output, length in enumerate(lengths[source]):
            weight = length * STICKINESS if output == last else length
            if weight > longest:
                best, longest = output, weight
        state.requests[0, best] |= int(longest > 0) << source
    match_rounds(state.requests, state.pointers, match, FIRST_ROUND | LOYAL, 0)


@jit
def window_policy(windows: Integers, lengths: Integers, first: int, match: Integers) -> None:
    """Hluchyj and Karol's policy: inputs that lost contend again with their next cell.

    Input `first` wins ties. With a window of one cell this is plain FIFO queueing.
    """
    ports, cells = windows.shape
    match[:] = UNMATCHED
    used = 0
    for cell in range(cells):
        for place in range(first, first + ports):
            source = place - ports if place >= ports else place
            output = windows[source, cell]
            if match[source] == UNMATCHED and cell < lengths[source] and not used >> output & 1:
                match[source] = output
                used |= 1 << output


def new_matching_state(ports: int) -> Integers:
    state = np.zeros((REACHED + 1, ports), np.int64)
    state[OWNER] = UNMATCHED
    return state


@jit
def heaviest_matching(weights: Integers, state: Integers, match: Integers) -> None:
    """The exact maximum-weight matching, by the Hungarian method.

    It starts from the last call's prices and pairs, which is why SciPy's solver is not used:
    queues change little in a slot, so few pairs need repair.
    """
    ports = len(match)
    price, owner, profit = state[PRICE], state[OWNER], state[PROFIT]
    price -= price.min()
    for source in range(ports):
        best = -FAR
        for output in range(ports):
            best = max(best, weights[source, output] - price[output])
        profit[source] = best
    match[:] = UNMATCHED
    for output, source in enumerate(owner):
        if source != UNMATCHED and profit[source] + price[output] == weights[source, output]:
            match[source] = output
        else:
            owner[output] = UNMATCHED
    for source in range(ports):
        if match[source] == UNMATCHED:
            _augment(weights, state, match, source)
    for source in range(ports):
        if weights[source, match[source]] == 0:
            match[source] = UNMATCHED


@jit(inline="always")
def _augment(weights: Integers, state: Integers, match: Integers, root: int) -> None:
    """Match `root` along the cheapest alternating path, and move the prices to keep pairs tight."""
    ports = len(match)
    state[SLACK], state[REACHED] = FAR, 0
    source, distance, nearest = root, 0, 0
    while source != UNMATCHED:
        base, distance = distance + state[PROFIT, source], FAR
        for output in range(ports):
            if not state[REACHED, output]:
                through = base + state[PRICE, output] - weights[source, output]
                if through < state[SLACK, output]:
                    state[SLACK, output], state[BEFORE, output] = through, source
                if state[SLACK, output] < distance:
                    distance, nearest = state[SLACK, output], output
        state[REACHED, nearest] = 1
        source = state[OWNER, nearest]
    state[PROFIT, root] -= distance
    for output in range(ports):
        if state[REACHED, output] and output != nearest:
            state[PRICE, output] += distance - state[SLACK, output]
            state[PROFIT, state[OWNER, output]] -= distance - state[SLACK, output]
    while nearest != UNMATCHED:
        source = state[BEFORE, nearest]
        state[OWNER, nearest] = source
        match[source], nearest = nearest, match[source]


@jit
def window_weights(
    windows: Integers, lengths: Integers, rng: np.random.Generator, weights: Integers
) -> None:
    """Weights under which the heaviest matching is a largest one, with ties broken at random."""
    ports, cells = windows.shape
    weights[:] = 0
    for source in range(ports):
        for cell in range(min(cells, lengths[source])):
            weights[source, windows[source, cell]] = int(TIES * (ports + rng.random()))
