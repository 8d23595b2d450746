"""A trace's long gaps are skipped, and nothing else changes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopcell.golden.scheduler import models
from hopcell.golden.scheduler.arrivals import Trace
from hopcell.golden.scheduler.traffic import run_switch
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.golden.spec.scheduler.window import WindowParameters

PORTS = 3
QUICK_GUARD = VoqParameters(PORTS, PORTS, grace=4)
SCHEDULERS = {
    "voq": (0, lambda: models.core_model(QUICK_GUARD)),
    "voq by periods": (
        0,
        lambda: replace(
            models.core_model(QUICK_GUARD),
            skip_idle=models.whole_periods(
                models.idle_period(QUICK_GUARD), models.repayment_slots(QUICK_GUARD)
            ),
        ),
    ),
    "islip": (0, lambda: models.core_model(VoqParameters(PORTS, PORTS, "islip"))),
    "sticky": (0, lambda: models.sticky_longest_queue(PORTS, 3)),
    "mwm": (0, lambda: models.exact_matching(PORTS)),
    "array": (2, lambda: models.core_model(WindowParameters(PORTS, 2))),
    "policy": (2, models.window_policy),
}


def figures(result):
    return {**vars(result), "flows": str(result.flows)}


@pytest.mark.parametrize("name", SCHEDULERS)
@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(0, 9000))
def test_skipping_gives_the_same_result_as_running_every_slot(name, seed, warmup):
    rng, (window, new) = np.random.default_rng(seed), SCHEDULERS[name]
    times = (np.cumsum(rng.integers(3000, 9000, 4))[:, None] + np.arange(150)).repeat(PORTS)
    outputs = rng.integers(0, PORTS, (2, len(times))).min(axis=0)
    trace = Trace(times, np.arange(len(times)) % PORTS, outputs, PORTS)
    every_slot = replace(new(), skip_idle=lambda slots: 0)
    quick, slow = (run_switch(s, trace, window, warmup=warmup) for s in (new(), every_slot))
    assert figures(quick) == figures(slow)


@pytest.mark.parametrize("name", SCHEDULERS)
def test_two_cells_far_apart_take_few_slots(name):
    window, new = SCHEDULERS[name]
    scheduler, counts = new(), []

    def counting(queues, arrivals):
        counts.append(len(arrivals))
        scheduler.run(queues, arrivals)

    trace = Trace(np.array([0, 3_000_000]), np.array([0, 1]), np.array([1, 0]), PORTS)
    result = run_switch(replace(scheduler, run=counting), trace, window)
    assert (result.slots, result.mean_delay, result.queued) == (3_000_001, 0, 0)
    assert sum(counts) < 4000
