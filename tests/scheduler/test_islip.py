"""iSLIP against its published behaviour."""

import numpy as np
import pytest

from hopcell.golden.scheduler.arrivals import RandomArrivals, pattern_rates
from hopcell.golden.scheduler.voq_cases import schedules
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.tools.scheduler.traffic import simulate_traffic

# Meng, Gong and Xu, arXiv 2010.08620: 64 ports and unbounded queues.
PUBLISHED = {
    "uniform": 0.9956,
    "quasi-diagonal": 0.8043,
    "log-diagonal": 0.8316,
    "diagonal": 0.8296,
}


def test_one_round_falls_into_step_and_then_fills_every_slot():
    idle = np.zeros(8, dtype=np.int64)
    parameters = VoqParameters(4, 4, "islip", rounds=1)
    matches = schedules(parameters, np.ones((8, 4, 4), dtype=np.int64), idle, idle)
    assert (matches >= 0).sum(axis=1).tolist() == [1, 2, 3, 4, 4, 4, 4, 4]


@pytest.mark.parametrize(("pattern", "throughput"), PUBLISHED.items())
def test_saturation_matches_the_published_table(pattern, throughput):
    arrivals = RandomArrivals(pattern_rates(pattern, 64), load=1)
    result = simulate_traffic(VoqParameters(64, 64, "islip"), arrivals, buffer=10**9, slots=50_000)
    assert result.throughput == pytest.approx(throughput, abs=0.01)
