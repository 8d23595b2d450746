"""A slotted, input-queued switch under load, and what it measures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hopcell.golden.scheduler import queues as q
from hopcell.golden.scheduler.arrivals import RandomArrivals, Reals, Trace
from hopcell.golden.scheduler.matching import Integers
from hopcell.golden.scheduler.models import Scheduler
from hopcell.golden.spec.errors import WorkError, check_range

MAX_SLOTS = 100_000_000
MAX_BUFFER = 1_000_000_000
DEFAULT_SLOTS = 100_000


@dataclass(frozen=True)
class Flows:
    """Counts and delays for each `[input, output]`. `longest_wait` includes cells still queued."""

    offered: Integers
    delivered: Integers
    dropped: Integers
    mean_delay: Reals
    longest_wait: Integers


@dataclass(frozen=True)
class Statistics:
    """Measured over `slots` slots, after the warm-up.

    Rates are cells per input and slot. Delays are in slots, 0 for a cell that leaves in the slot
    it arrives in, and None if no cell left. `fairness` is Jain's index over the share of its
    offered cells that each flow delivered.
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
    flows: Flows


def run_switch(
    scheduler: Scheduler,
    arrivals: RandomArrivals | Trace,
    window: int,
    buffer: int = 1024,
    slots: int | None = None,
    warmup: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Statistics:
    """Run `slots` slots, the first `warmup` of them not counted. `window` is 0 in VOQ mode.

    Random arrivals warm up for a tenth of the run. A trace has no warm-up, and without `slots` it
    runs until its last cell has left.
    """
    check_range("buffer", buffer, 1, MAX_BUFFER)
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

    queues = q.new_queues(ports, window, buffer, slots + drain_slots)
    for chunk in arrivals.chunks(slots):
        left = warmup - int(queues.now[0])
        if 0 <= left < len(chunk):
            scheduler(queues, chunk[:left])
            queues.flows[q.OFFERED :], queues.delays[:warmup] = 0, 0
            chunk = chunk[left:]
        scheduler(queues, chunk)
        progress(queues.now[0] / slots)
    # No queue empties sooner than the longest one has cells, so this stops on the very slot.
    while drain_slots and (longest := queues.inputs[q.BACKLOG].max()):
        if queues.now[0] + longest > slots + drain_slots:
            raise WorkError("the scheduler leaves cells waiting in an idle switch")
        scheduler(queues, np.full((longest, ports), q.NO_CELL, np.int8))
    return _statistics(queues, int(queues.now[0]) - warmup)


def _statistics(queues: q.Queues, slots: int) -> Statistics:
    counts = queues.flows
    offered, delivered, dropped = counts[q.OFFERED], counts[q.DELIVERED], counts[q.DROPPED]
    cells, chances = int(delivered.sum()), slots * len(delivered)
    waits = np.maximum(counts[q.DELAY_MAX], q.oldest_waits(queues))
    delays = np.where(delivered > 0, counts[q.DELAY_SUM] / np.maximum(delivered, 1), np.nan)
    within = np.cumsum(queues.delays[: counts[q.DELAY_MAX].max() + 1])
    shares = np.minimum(delivered[offered > 0] / offered[offered > 0], 1)
    return Statistics(
        slots=slots,
        offered=int(offered.sum()) / chances,
        throughput=cells / chances,
        mean_delay=float(counts[q.DELAY_SUM].sum(dtype=float)) / cells if cells else None,
        p99_delay=int(np.searchsorted(100 * within, 99 * cells)) if cells else None,
        longest_wait=int(waits.max()),
        dropped=int(dropped.sum()),
        queued=int(counts[q.LENGTH].sum()),
        fairness=float(shares.mean() ** 2 / np.mean(shares**2)) if shares.any() else None,
        flows=Flows(offered, delivered, dropped, delays, waits),
    )
