"""The Hopfield scheduler for virtual output queues, bit for bit as the gateware runs it.

A neuron fires when its queue's weight exceeds its row's price plus its column's. The network
works while the matching rounds do, so a slot's first round goes to the neurons that fired in the
slot before.
"""

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.scheduler.islip import fill_requests
from hopcell.golden.scheduler.matching import UNMATCHED, Integers, match_rounds
from hopcell.golden.spec.scheduler.voq import VoqParameters

# Items of the settings.
ROUNDS, LONGEST, BONUS, GRACE, PATIENCE = range(5)
# The state is a flat table with an item for each port in these rows, then one row for each round.
# Sets of ports are bit masks, and the pointers take two rows.
ROW_PRICE, COLUMN_PRICE, PARTNER, FIRING, GUARD, POINTERS = range(6)
REQUESTS = POINTERS + 2
# Items of the guard's row.
TURN, ELAPSED, SETTLED = range(3)


def new_settings(parameters: VoqParameters) -> Integers:
    p = parameters
    return np.array([p.round_count, p.length.max_code, p.bonus, p.grace, p.patience], np.int64)


def new_state(parameters: VoqParameters) -> Integers:
    """The state after reset."""
    table = np.zeros((REQUESTS + parameters.round_count, max(parameters.ports, 3)), np.int64)
    table[PARTNER] = UNMATCHED
    return table.ravel()


@jit
def step(
    settings: Integers,
    state: Integers,
    lengths: Integers,
    busy_inputs: int,
    busy_outputs: int,
    match: Integers,
) -> None:
    """One slot: fill `match[input]` with an output or `UNMATCHED`, and advance `state`.

    `lengths[input, output]` counts waiting cells. Bit k of a busy mask keeps port k unmatched.
    """
    inputs, outputs = lengths.shape
    rounds = settings[ROUNDS]
    table = state.reshape(REQUESTS + rounds, -1)
    width = table.shape[1]
    requests = state[REQUESTS * width :][: rounds * outputs].reshape(rounds, outputs)
    fill_requests(requests, lengths, busy_inputs, busy_outputs)
    _favour(settings, table, requests, inputs)
    match_rounds(requests, state[POINTERS * width :], match, True)
    _watch(settings, table, lengths)
    _settle(settings, table, lengths)
    for source in range(inputs):
        if not busy_inputs >> source & 1:
            table[PARTNER, source] = match[source]


@jit(inline="always")
def _favour(settings: Integers, table: Integers, requests: Integers, inputs: int) -> None:
    """Keep the first round for firing neurons, and an overdue queue's input for that queue."""
    rounds, outputs = requests.shape
    ports = max(inputs, outputs)
    overdue = ~table[GUARD, SETTLED] if table[GUARD, ELAPSED] >= settings[GRACE] else 0
    for output in range(outputs):
        watched = output - table[GUARD, TURN]
        claim = overdue & 1 << (watched + ports if watched < 0 else watched)
        requests[0, output] &= claim if claim else table[FIRING, output] & ~overdue
        for later in range(1, rounds):
            requests[later, output] &= ~overdue


@jit(inline="always")
def _watch(settings: Integers, table: Integers, lengths: Integers) -> None:
    """The starvation guard, which watches the queues of one diagonal in each turn."""
    inputs, outputs = lengths.shape
    ports = max(inputs, outputs)
    owed = 0
    for source in range(inputs):
        output = source + table[GUARD, TURN]
        output -= ports if output >= ports else 0
        if output < outputs and lengths[source, output] > 0 and table[PARTNER, source] != output:
            owed |= 1 << source
    table[GUARD, SETTLED] |= ~owed
    overtime = table[GUARD, ELAPSED] - settings[GRACE]
    table[GUARD, ELAPSED] += 1
    if overtime == settings[PATIENCE] or (overtime >= 0 and table[GUARD, SETTLED] == ~0):
        table[GUARD, TURN] = (table[GUARD, TURN] + 1) % ports
        table[GUARD, ELAPSED] = table[GUARD, SETTLED] = 0


@jit(inline="always")
def _settle(settings: Integers, table: Integers, lengths: Integers) -> None:
    """Two updates of all neurons: the first moves the row prices and the second the columns'."""
    inputs, outputs = lengths.shape
    table[FIRING] = 0
    for source in range(inputs):
        count = 0
        for output in range(outputs):
            count += _fires(settings[LONGEST], table, lengths, source, output, settings[BONUS])
        table[ROW_PRICE, source] = _moved(table[ROW_PRICE, source], count > 0, count > 1)
        for output in range(outputs):
            fires = _fires(settings[LONGEST], table, lengths, source, output, settings[BONUS] - 1)
            table[FIRING, output] |= fires << source
    for output in range(outputs):
        firing = table[FIRING, output]
        several = firing & firing - 1 != 0
        table[COLUMN_PRICE, output] = _moved(table[COLUMN_PRICE, output], firing != 0, several)


@jit(inline="always")
def _fires(
    longest: int, table: Integers, lengths: Integers, source: int, output: int, bonus: int
) -> int:
    """A queue's weight is the number of bits in its length, so a shift compares it."""
    price = table[ROW_PRICE, source] + table[COLUMN_PRICE, output]
    price -= bonus if table[PARTNER, source] == output else 0
    return int((price < 0) | (min(lengths[source, output], longest) >> (price & 63) != 0))


@jit(inline="always")
def _moved(price: int, some: bool, several: bool) -> int:
    """A price integrates the violation of its port's limit of one match."""
    return price + several if some else max(price - 1, 0)
