"""The Hopfield scheduler for virtual output queues, bit for bit as the gateware runs it.

This is the paper's Lagrange-multiplier form: a neuron fires when its drive exceeds its row's price
plus its column's. Drives follow credits and not lengths (Kumar, Pan and Shah), so that an
overloaded output is shared max-min fairly. The network works while the matching rounds do, so a
slot's first round goes to the neurons that fired in the slot before.

Sets of inputs are bit masks, one for each output.
"""

from typing import NamedTuple

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.scheduler.islip import fill_requests
from hopcell.golden.scheduler.matching import (
    EVERY_ROUND,
    LOYAL,
    MAX_PORTS,
    UNMATCHED,
    Integers,
    extend_match,
    match_rounds,
    new_pointers,
    next_from,
)
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.scheduler.voq import (
    AGE_PERIOD,
    DEBT_BITS,
    EARLY_ROUNDS,
    LEAK_PERIOD,
    PLENTY_BITS,
    SLACK_SLOTS,
    VoqParameters,
)


class Settings(NamedTuple):
    """The parameters as compiled code takes them."""

    longest: int
    bonus: int
    max_row_price: int
    max_column_price: int
    grace: int
    patience: int


class Network(NamedTuple):
    """The prices, and each output's firing neurons."""

    row_prices: Integers
    column_prices: Integers
    firing: Integers


class Credits(NamedTuple):
    """What sets the drives.

    Attributes:
        counts: The credits of each `[input, output]`. A debt is negative.
        weights: The number of bits in each count, or 0 for a debt.
        pointers: For each output, the input that is next in line for a credit.
        senders: For each output, the input that sent it a cell in the last slot, or `UNMATCHED`.
        stalled: For each output, whether it was busy in the last slot with no sender.
        hungry: The queues that are in debt, or whose length has more bits than their count.
        owing: The queues that are in debt.
        occupied: The queues that hold a cell.
        waited: The queues that have wanted no credit and had no service since the last age tick.
        urgent: Those that did so for a whole period in which their input had time to spare.
        idle_slots: For each input, the slots since the last age tick in which it sent nothing.
    """

    counts: Integers
    weights: Integers
    pointers: Integers
    senders: Integers
    stalled: Integers
    hungry: Integers
    owing: Integers
    occupied: Integers
    waited: Integers
    urgent: Integers
    idle_slots: Integers


class Guard(NamedTuple):
    """The starvation guard. Each field has one item.

    Attributes:
        turn: The diagonal that is watched: input i's queue for output i + turn.
        elapsed: Slots since the turn began.
        owed: The inputs whose watched queue has waited all that time.
    """

    turn: Integers
    elapsed: Integers
    owed: Integers


class State(NamedTuple):
    """All that carries over from slot to slot.

    Attributes:
        slot: The number of slots since reset, as one item.
        pointers: The round-robin pointers of the matching rounds. An input's is its last match.
        requests: Scratch space for `[round, output]`.
    """

    slot: Integers
    pointers: Integers
    requests: Integers
    network: Network
    credits: Credits
    guard: Guard


def new_settings(parameters: VoqParameters) -> Settings:
    p = parameters
    return Settings(p.length.max_code, p.bonus, *p.price_limits, p.grace, p.patience)


def new_state(parameters: VoqParameters) -> State:
    """The state after reset."""
    inputs, outputs = parameters.inputs, parameters.outputs

    def zeros(*shape: int) -> Integers:
        return np.zeros(shape, np.int64)

    return State(
        slot=zeros(1),
        pointers=new_pointers(inputs, outputs),
        requests=zeros(parameters.round_count, outputs),
        network=Network(zeros(inputs), zeros(outputs), zeros(outputs)),
        credits=Credits(
            counts=zeros(inputs, outputs),
            weights=zeros(inputs, outputs),
            pointers=zeros(outputs),
            senders=zeros(outputs) + UNMATCHED,
            stalled=zeros(outputs),
            hungry=zeros(outputs),
            owing=zeros(outputs),
            occupied=zeros(outputs),
            waited=zeros(outputs),
            urgent=zeros(outputs),
            idle_slots=zeros(inputs),
        ),
        guard=Guard(turn=zeros(1), elapsed=zeros(1), owed=zeros(1) - 1),
    )


def skip_idle(settings: Settings, state: State, slots: int) -> int:
    """Jump over nearly `slots` more slots of a switch that has long been empty. Says how many.

    Only the slot count and the guard still move then, but for what repeats every `AGE_PERIOD`.
    """
    if state.credits.owing.any():
        return 0
    slots -= slots % AGE_PERIOD
    guard, ports = state.guard, max(state.credits.counts.shape)
    state.slot[0] += slots
    turns, guard.elapsed[0] = divmod(guard.elapsed[0] + slots, settings.grace + 1)
    guard.turn[0] = (guard.turn[0] + turns) % ports
    guard.owed[0] = 0 if guard.elapsed[0] else -1
    return slots


# These allocate nothing, and without reference counts a tuple of arrays is free to pass.
@jit(_nrt=False)
def step(
    settings: Settings,
    state: State,
    lengths: Integers,
    busy_inputs: int,
    busy_outputs: int,
    match: Integers,
) -> None:
    """One slot: fill `match[input]` with an output or `UNMATCHED`, and advance `state`.

    `lengths[input, output]` counts waiting cells. Bit k of a busy mask keeps port k unmatched.
    """
    if lengths.shape != state.credits.counts.shape or len(match) != len(lengths):
        raise InputError("the lengths or the match are not of the scheduler's size")
    fill_requests(state.requests, lengths, busy_inputs, busy_outputs)
    _favour(settings, state.guard, state.network.firing, state.requests, len(match))
    network, credits, partners = state.network, state.credits, state.pointers[: len(match)]
    _watch(settings, state.guard, credits.senders, lengths)
    _read_lengths(settings, credits, lengths)
    _fire(settings, network, credits, partners)
    _move_row_prices(network, settings.max_row_price)
    _relax_column_prices(network)
    match_rounds(state.requests[:EARLY_ROUNDS], state.pointers, match, EVERY_ROUND | LOYAL, 0)
    _fire(settings, network, credits, partners)
    _move_column_prices(network, settings.max_column_price)
    extend_match(state.requests[EARLY_ROUNDS:], state.pointers, match, EVERY_ROUND | LOYAL, 0)
    _age(credits, state.slot[0] % AGE_PERIOD == AGE_PERIOD - 1)
    _trade_credits(credits, state.slot[0] % LEAK_PERIOD == LEAK_PERIOD - 1)
    _note_senders(credits, match, busy_inputs, busy_outputs)
    state.slot[0] += 1


@jit(inline="always")
def _favour(
    settings: Settings, guard: Guard, firing: Integers, requests: Integers, inputs: int
) -> None:
    """Keep the first round for firing neurons, and an overdue queue's input for that queue."""
    rounds, outputs = requests.shape
    ports = max(inputs, outputs)
    overdue = guard.owed[0] if guard.elapsed[0] >= settings.grace else 0
    for output in range(outputs):
        watched = output - guard.turn[0]
        claim = overdue & 1 << (watched + ports if watched < 0 else watched)
        requests[0, output] &= claim if claim else firing[output] & ~overdue
        for later in range(1, rounds):
            requests[later, output] &= ~overdue


@jit(inline="always")
def _watch(settings: Settings, guard: Guard, senders: Integers, lengths: Integers) -> None:
    """The starvation guard, which watches the queues of one diagonal in each turn."""
    inputs, outputs = lengths.shape
    ports = max(inputs, outputs)
    waiting = 0
    for source in range(inputs):
        output = source + guard.turn[0]
        output -= ports if output >= ports else 0
        if output < outputs and lengths[source, output] > 0 and senders[output] != source:
            waiting |= 1 << source
    guard.owed[0] &= waiting
    overtime = guard.elapsed[0] - settings.grace
    guard.elapsed[0] += 1
    if overtime == settings.patience or (overtime >= 0 and not guard.owed[0]):
        guard.turn[0] = (guard.turn[0] + 1) % ports
        guard.elapsed[0], guard.owed[0] = 0, -1


@jit(inline="always")
def _read_lengths(settings: Settings, credits: Credits, lengths: Integers) -> None:
    inputs, outputs = lengths.shape
    for output in range(outputs):
        credits.hungry[output], credits.occupied[output] = credits.owing[output], 0
    for source in range(inputs):
        bit = 1 << source
        for output in range(outputs):
            length = min(lengths[source, output], settings.longest)
            credits.hungry[output] |= bit if length >> credits.weights[source, output] else 0
            credits.occupied[output] |= bit if length else 0


@jit(_nrt=False)
def _fire(settings: Settings, network: Network, credits: Credits, partners: Integers) -> None:
    """Update all neurons. Urgent queues fire at any price, and empty or owing ones at none."""
    row_prices, column_prices, firing = network
    for output in range(len(firing)):
        firing[output] = credits.urgent[output]
    for source, partner in enumerate(partners):
        row_price, bit = row_prices[source], 1 << source
        for output in range(len(firing)):
            drive = credits.weights[source, output] + (settings.bonus if output == partner else 0)
            firing[output] |= bit if drive > row_price + column_prices[output] else 0
    for output in range(len(firing)):
        firing[output] &= credits.occupied[output] & ~credits.owing[output]


@jit(inline="always")
def _move_row_prices(network: Network, limit: int) -> None:
    some = several = 0
    for fired in network.firing:
        several |= some & fired
        some |= fired
    for source, price in enumerate(network.row_prices):
        bit = 1 << source
        network.row_prices[source] = _moved(price, some & bit != 0, several & bit != 0, limit)


@jit(inline="always")
def _relax_column_prices(network: Network) -> None:
    """Equal rivals stop firing together, and their output would then go to anyone."""
    for output, fired in enumerate(network.firing):
        if not fired and network.column_prices[output]:
            network.column_prices[output] -= 1


@jit(inline="always")
def _move_column_prices(network: Network, limit: int) -> None:
    prices = network.column_prices
    for output, fired in enumerate(network.firing):
        prices[output] = _moved(prices[output], fired != 0, fired & fired - 1 != 0, limit)


@jit(inline="always")
def _moved(price: int, some: bool, several: bool, limit: int) -> int:
    """A price integrates the violation of its port's limit of one match."""
    return min(price + several, limit) if some else max(price - 1, 0)


@jit(inline="always")
def _age(credits: Credits, tick: bool) -> None:
    """Find the urgent queues. A light flow earns too few credits to outbid a heavy one."""
    served = slack = 0
    for sender in credits.senders:
        served |= 0 if sender == UNMATCHED else 1 << sender
    for source, idle in enumerate(credits.idle_slots):
        slack |= int(idle >= SLACK_SLOTS) << source
        credits.idle_slots[source] = 0 if tick else idle + (~served >> source & 1)
    for output, sender in enumerate(credits.senders):
        waits = credits.occupied[output] & ~credits.hungry[output]
        waits &= -1 if sender == UNMATCHED else ~(1 << sender)
        waits = 0 if credits.stalled[output] else waits
        waited = credits.waited[output]
        credits.urgent[output] = waits & (credits.urgent[output] | (waited & slack if tick else 0))
        credits.waited[output] = waits if tick else waits & waited


@jit(inline="always")
def _trade_credits(credits: Credits, leak: bool) -> None:
    """Each output takes a credit from its last sender, and gives one to its next hungry queue."""
    for output, sender in enumerate(credits.senders):
        hungry = credits.hungry[output]
        withheld = leak or credits.stalled[output] != 0
        if sender == UNMATCHED:
            withheld |= _have_plenty(credits, hungry, output)
        elif credits.counts[sender, output] > -(1 << DEBT_BITS):
            _add_credit(credits, sender, output, -1)
        if hungry and not withheld:
            source = next_from(hungry, credits.pointers[output])
            credits.pointers[output] = (source + 1) % MAX_PORTS
            _add_credit(credits, source, output, 1)


@jit(inline="always")
def _have_plenty(credits: Credits, sources: int, output: int) -> bool:
    for source in range(len(credits.weights)):
        if sources >> source & 1 and credits.weights[source, output] <= PLENTY_BITS:
            return False
    return True


@jit(inline="always")
def _add_credit(credits: Credits, source: int, output: int, change: int) -> None:
    credits.counts[source, output] = count = credits.counts[source, output] + change
    weight = 0
    while count >> weight > 0:
        weight += 1
    credits.weights[source, output] = weight
    credits.owing[output] = credits.owing[output] & ~(1 << source) | int(count < 0) << source


@jit(inline="always")
def _note_senders(credits: Credits, match: Integers, busy_inputs: int, busy_outputs: int) -> None:
    """A pair sends when it is matched, and goes on while both of its ports are busy."""
    for output, sender in enumerate(credits.senders):
        busy = busy_outputs >> output & 1
        continues = busy != 0 and sender != UNMATCHED and busy_inputs >> sender & 1 != 0
        credits.senders[output] = sender if continues else UNMATCHED
        credits.stalled[output] = 0 if continues else busy
    for source, output in enumerate(match):
        if output != UNMATCHED:
            credits.senders[output] = source
