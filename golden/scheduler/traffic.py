"""A slotted, input-queued switch under load, and what it measures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from hopcell.golden.scheduler import queues as q
from hopcell.golden.scheduler.arrivals import RandomArrivals, Reals, Trace
from hopcell.golden.scheduler.fairness import jain_index, max_min_shares
from hopcell.golden.scheduler.matching import Integers
from hopcell.golden.scheduler.models import SETTLING_SLOTS, Scheduler
from hopcell.golden.spec.errors import InputError, WorkError, check_known, check_range

MAX_SLOTS = 100_000_000
MAX_BUFFER = 1_000_000_000
DEFAULT_SLOTS = 100_000
DEFAULT_BUFFER = 1024

# What a full buffer loses: the arriving cell, or the oldest cell of its longest queue.
Drop = Literal["arriving", "longest"]


@dataclass(frozen=True)
class Flows:
    """Counts and delays for each `[input, output]`.

    `longest_wait` includes cells still queued. `fair_share` is the number of the offered cells that
    max-min fair outputs would carry.
    """

    offered: Integers
    delivered: Integers
    dropped: Integers
    mean_delay: Reals
    longest_wait: Integers
    fair_share: Reals


@dataclass(frozen=True)
class Statistics:
    """Measured over `slots` slots, after the warm-up.

    Rates are cells per input and slot. Delays are in slots, 0 for a cell that leaves in the slot
    it arrives in, and None if no cell left. `fairness` is Jain's index over the share of its
    offered cells that each flow delivered, and `max_min_fairness` that over the part of its fair
    share.
    """

    slots: int
    offered: float
    throughput: float
    mean_delay: float | None
    p99_delay: int | None
    longest_wait: int
    dropped: int
    queued: int
    fairness: float | None
    max_min_fairness: float | None
    flows: Flows


def run_switch(
    scheduler: Scheduler,
    arrivals: RandomArrivals | Trace,
    window: int,
    buffer: int = DEFAULT_BUFFER,
    slots: int | None = None,
    warmup: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
    drop: Drop | None = None,
) -> Statistics:
    """Run `slots` slots, the first `warmup` of them not counted. `window` is 0 in VOQ mode.

    Random arrivals warm up for a tenth of the run. A trace has no warm-up, and without `slots` it
    runs until its last cell has left. Unless `drop` says otherwise, virtual output queues drop from
    the longest, so that a flow to an overloaded output cannot crowd out its input's other flows.
    """
    check_range("buffer", buffer, 1, MAX_BUFFER)
    drop = drop or ("arriving" if window else "longest")
    check_known("drop rule", drop, get_args(Drop))
    if window and drop == "longest":
        raise InputError("only virtual output queues can drop from the longest queue")
    if isinstance(arrivals, Trace):
        ports, usual = arrivals.ports, int(arrivals.slots[-1]) + 1
        drain_slots = 0 if slots else 3 * len(arrivals.slots)
    else:
        ports, usual, drain_slots = len(arrivals.rates), DEFAULT_SLOTS, 0
    slots = usual if slots is None else slots
    check_range("slots", slots, 1, MAX_SLOTS)
    if warmup is None:
        warmup = 0 if isinstance(arrivals, Trace) else slots // 10
    check_range("warmup", warmup, 0, slots - 1)

    queues = q.new_queues(ports, window, buffer, slots + drain_slots, drop == "longest")
    for chunk in arrivals.chunks(slots):
        left = warmup - int(queues.now[0])
        if 0 <= left < (chunk if isinstance(chunk, int) else len(chunk)):
            _run(scheduler, queues, left if isinstance(chunk, int) else chunk[:left])
            queues.delays[: queues.flows[q.DELAY_MAX].max() + 1] = 0
            queues.flows[q.OFFERED :] = 0
            chunk = chunk - left if isinstance(chunk, int) else chunk[left:]
        _run(scheduler, queues, chunk)
        progress(queues.now[0] / slots)
    # No queue empties sooner than the longest one has cells, so this stops on the very slot.
    while drain_slots and (longest := int(queues.inputs[q.BACKLOG].max())):
        if queues.now[0] + longest > slots + drain_slots:
            raise WorkError("the scheduler leaves cells waiting in an idle switch")
        _run(scheduler, queues, longest)
    return _statistics(queues, int(queues.now[0]) - warmup)


def _run(scheduler: Scheduler, queues: q.Queues, chunk: q.Arrivals | int) -> None:
    """Run a chunk of arrivals, or a number of slots without any, skipping what it can of those."""
    if not isinstance(chunk, int):
        scheduler.run(queues, chunk)
        return
    backlogs = queues.inputs[q.BACKLOG]
    while chunk:
        longest = int(backlogs.max())
        count = min(longest or SETTLING_SLOTS, chunk)
        scheduler.run(queues, np.full((count, len(backlogs)), q.NO_CELL, np.int8))
        skipped = 0 if longest else scheduler.skip_idle(chunk - count)
        queues.now[0] += skipped
        chunk -= count + skipped


def _statistics(queues: q.Queues, slots: int) -> Statistics:
    counts = queues.flows
    offered, delivered, dropped = counts[q.OFFERED], counts[q.DELIVERED], counts[q.DROPPED]
    cells, chances = int(delivered.sum()), slots * len(delivered)
    waits = np.maximum(counts[q.DELAY_MAX], q.oldest_waits(queues))
    delays = np.where(delivered > 0, counts[q.DELAY_SUM] / np.maximum(delivered, 1), np.nan)
    within = np.cumsum(queues.delays[: counts[q.DELAY_MAX].max() + 1])
    carried, fair_shares = np.minimum(delivered, offered), max_min_shares(offered, slots)
    return Statistics(
        slots=slots,
        offered=int(offered.sum()) / chances,
        throughput=cells / chances,
        mean_delay=float(counts[q.DELAY_SUM].sum(dtype=float)) / cells if cells else None,
        p99_delay=int(np.searchsorted(100 * within, 99 * cells)) if cells else None,
        longest_wait=int(waits.max()),
        dropped=int(dropped.sum()),
        queued=int(counts[q.LENGTH].sum()),
        fairness=jain_index(carried, offered),
        max_min_fairness=jain_index(carried, fair_shares),
        flows=Flows(offered, delivered, dropped, delays, waits, fair_shares),
    )
