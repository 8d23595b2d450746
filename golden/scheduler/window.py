"""The Hopfield scheduler for windows, bit for bit as the gateware runs it."""

from typing import NamedTuple

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.scheduler.matching import EVERY_ROUND, Integers, match_rounds, new_pointers
from hopcell.golden.spec.scheduler.window import STARVED_SLOTS, WindowParameters


class Settings(NamedTuple):
    """The parameters as compiled code takes them."""

    start: int
    bias: int
    row: int
    column: int
    feedback: int
    length: int
    backlog: int
    steps: int
    guard_period: int
    longest: int
    potential_max: int
    fraction: int
    activity_max: int
    sum_max: int
    age_drive: Integers
    thresholds: Integers


class State(NamedTuple):
    """The first five carry over. The rest describes the last slot."""

    slot: Integers
    pointers: Integers
    # For each input, the slots in a row in which it had a cell and lost, and whether it is starved.
    losses: Integers
    starved: Integers
    # For each input, the slots in a row in which its oldest cell was passed over.
    oldest_waits: Integers
    overdue: Integers
    # These four are indexed [input, cell]. `eligible` marks the oldest cell of each flow.
    eligible: Integers
    drive: Integers
    potential: Integers
    activity: Integers
    output_sums: Integers
    requests: Integers


def new_settings(p: WindowParameters) -> Settings:
    w = p.tuning.weights
    return Settings(
        *(w.start, w.bias, w.row, w.column, w.feedback, w.length, w.backlog),
        *(p.tuning.steps, p.guard_period, p.length.max_code, p.potential.max_code),
        *(p.potential.fraction, p.activity.max_code, p.port_sum.max_code),
        np.array(p.age_drive, np.int64),
        np.array(p.tuning.thresholds, np.int64),
    )


def new_state(p: WindowParameters) -> State:
    """The state after reset."""
    eligible, drive, potential, activity = np.zeros((4, p.ports, p.window), np.int64)
    return State(
        slot=np.zeros(1, np.int64),
        pointers=new_pointers(p.ports, p.ports),
        losses=np.zeros(p.ports, np.int64),
        starved=np.zeros(p.ports, np.int64),
        oldest_waits=np.zeros(p.ports, np.int64),
        overdue=np.zeros(p.ports, np.int64),
        eligible=eligible,
        drive=drive,
        potential=potential,
        activity=activity,
        output_sums=np.zeros(1 << p.port_bits, np.int64),
        requests=np.zeros((len(p.tuning.thresholds), p.ports), np.int64),
    )


@jit(_nrt=False)
def step(
    settings: Settings, state: State, windows: Integers, lengths: Integers, match: Integers
) -> None:
    """One slot: fill `match[input]` with an output or -1. The flow's oldest cell is the one sent.

    `windows[input, cell]` holds outputs, oldest first, and `lengths[input]` counts all cells
    queued there.
    """
    _prepare(settings, state, windows, lengths)
    for _ in range(settings.steps):
        _update(settings, state, windows)
    _request(settings, state, windows)
    # A claim is out of turn, so its output's round robin goes on from where it was.
    claimed = _guard(settings, state, windows)
    match_rounds(state.requests, state.pointers, match, EVERY_ROUND, claimed)
    state.slot[0] += 1
    _note_losses(settings, state, windows, match)


@jit(inline="always")
def _prepare(settings: Settings, state: State, windows: Integers, lengths: Integers) -> None:
    ports, cells = windows.shape
    eligible, drive, ages = state.eligible, state.drive, settings.age_drive
    total = 0
    for length in lengths:
        total += min(length, settings.longest)
    for source in range(ports):
        length = min(lengths[source], settings.longest)
        bias = settings.bias + settings.length * np.sign(ports * length - total)
        seen = repeated = 0
        for cell in range(cells):
            output = windows[source, cell]
            flow = ((cell < length) & (output < ports)) << output
            eligible[source, cell] = flow & ~seen != 0
            repeated |= seen & flow
            seen |= flow
        # Unless such a cell is favoured, an input with no other choice always outranks it, and
        # its flow clogs the window.
        is_backlogged = repeated >> windows[source, 0] & 1 != 0
        state.overdue[source] = is_backlogged and state.oldest_waits[source] >= cells
        for cell in range(cells):
            backlog = settings.backlog * (repeated >> windows[source, cell] & 1)
            drive[source, cell] = bias + ages[cell] + backlog
            state.potential[source, cell] = settings.start
            # With all activities at 1, the first sums count each port's choices.
            state.activity[source, cell] = eligible[source, cell]


@jit(inline="always")
def _update(settings: Settings, state: State, windows: Integers) -> None:
    """All neurons at once: each sees only the activities from before this step."""
    ports, cells = windows.shape
    potential, activity, sums = state.potential, state.activity, state.output_sums
    sums[:] = 0
    for source in range(ports):
        for cell in range(cells):
            sums[np.uint64(windows[source, cell])] += activity[source, cell]
    for output in range(ports):
        sums[output] = settings.column * min(sums[output], settings.sum_max)
    for source in range(ports):
        input_sum = 0
        for cell in range(cells):
            input_sum += activity[source, cell]
        from_row = settings.row * min(input_sum, settings.sum_max)
        for cell in range(cells):
            excited = state.drive[source, cell] + settings.feedback * activity[source, cell]
            moved = potential[source, cell] + excited - from_row
            moved -= sums[np.uint64(windows[source, cell])]
            moved = min(max(moved, ~settings.potential_max), settings.potential_max)
            potential[source, cell] = moved
            level = min(max(moved >> settings.fraction, 0), settings.activity_max)
            activity[source, cell] = level * state.eligible[source, cell]


@jit(inline="always")
def _request(settings: Settings, state: State, windows: Integers) -> None:
    ports, cells = windows.shape
    requests = state.requests
    requests[:] = 0
    for source in range(ports):
        for cell in range(cells):
            if state.eligible[source, cell]:
                output, activity = windows[source, cell], state.activity[source, cell]
                if state.starved[source] or (cell == 0 and state.overdue[source]):
                    activity = settings.activity_max
                for turn, threshold in enumerate(settings.thresholds):
                    requests[turn, output] |= (activity >= threshold) << source


@jit(inline="always")
def _guard(settings: Settings, state: State, windows: Integers) -> int:
    """Give the first round to one input's oldest cell, if it is due. Returns its output's bit."""
    turns, slots_since = divmod(state.slot[0], settings.guard_period)
    guarded = turns % len(windows)
    if slots_since or not state.eligible[guarded, 0]:
        return 0
    for output in range(len(windows)):
        state.requests[0, output] &= ~(1 << guarded)
    claimed: int = windows[guarded, 0]
    state.requests[0, claimed] = 1 << guarded
    return 1 << claimed


@jit(inline="always")
def _note_losses(settings: Settings, state: State, windows: Integers, match: Integers) -> None:
    """Row inhibition would hold back an input with many choices for ever, so find such inputs.

    One stays starved until the guard has ended a lap of all inputs, or until it runs empty.
    """
    lap_ends = state.slot[0] % (len(match) * settings.guard_period) == 0
    for source, output in enumerate(match):
        has_cell = False
        for eligible in state.eligible[source]:
            has_cell |= eligible != 0
        lost = has_cell and output < 0
        # Sending an overdue cell now and then does not end a run of losses.
        if lost:
            state.losses[source] += 1
        elif not state.overdue[source]:
            state.losses[source] = 0
        passed_over = state.eligible[source, 0] != 0 and output != windows[source, 0]
        state.oldest_waits[source] = state.oldest_waits[source] + 1 if passed_over else 0
        stays = state.starved[source] != 0 and has_cell and not lap_ends
        state.starved[source] = stays or (lost and state.losses[source] >= STARVED_SLOTS)
