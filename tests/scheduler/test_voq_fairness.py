"""The VOQ scheduler when outputs are offered more than they can send."""

from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopcell.golden.scheduler import voq
from hopcell.golden.scheduler.arrivals import RandomArrivals, Trace
from hopcell.golden.scheduler.fairness import max_min_shares
from hopcell.golden.scheduler.models import core_model
from hopcell.golden.scheduler.queues import BACKLOG, NO_CELL
from hopcell.golden.scheduler.traffic import run_switch
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.tools.scheduler.traffic import simulate_traffic

SLOTS = 20_000


def run(rates, scheduler=None, burst=1, slots=SLOTS, **options):
    rates = np.asarray(rates, float)
    arrivals = RandomArrivals(rates, min(rates.sum(axis=1).max(), 1), burst)
    core = VoqParameters(len(rates), len(rates))
    return simulate_traffic(core, arrivals, scheduler, slots=slots, **options)


def random_rates(ports, seed, least_load=0.6):
    """Sparse or dense, with some outputs far more popular than others."""
    rng = np.random.default_rng(seed)
    used = rng.random((ports, ports)) < rng.uniform(0.2, 1)
    rates = rng.random((ports, ports)) * used * rng.random(ports) ** 2 + 1e-9
    return rates / rates.sum(axis=1, keepdims=True) * rng.uniform(least_load, 1, (ports, 1))


def worst_error(result):
    """The largest gap between a flow's rate and its fair one, as a share of that or of 0.1."""
    rates, fair = result.flows.delivered / result.slots, result.flows.fair_share / result.slots
    return (abs(rates - fair) / np.maximum(fair, 0.1)).max()


def test_max_min_shares_of_the_textbook_example():
    shares = max_min_shares([[2, 1], [2.6, 1], [4, 0], [5, 3]], capacity=10)
    assert shares == pytest.approx(np.array([[2, 1], [2.6, 1], [2.7, 0], [2.7, 3]]))


@given(st.integers(2, 9), st.integers(0, 10**6))
def test_no_share_can_grow_but_at_the_cost_of_a_smaller_one(ports, seed):
    demands = random_rates(ports, seed)
    shares = max_min_shares(demands)
    assert shares.sum(axis=0) == pytest.approx(np.minimum(demands.sum(axis=0), 1))
    assert (np.isclose(shares, demands) | np.isclose(shares, shares.max(axis=0))).all()


@settings(max_examples=20)
@given(st.integers(2, 16), st.integers(0, 10**6), st.sampled_from([0.6, 0.9]))
def test_random_rate_matrices_get_their_max_min_shares(ports, seed, least_load):
    result = run(random_rates(ports, seed, least_load), slots=30_000)
    assert worst_error(result) < 0.1
    assert result.max_min_fairness > 0.97


@pytest.mark.parametrize(("ports", "seed"), [(6, 1384), (13, 1376)])
def test_an_input_that_has_to_win_nearly_every_slot_gets_its_shares(ports, seed):
    result = run(random_rates(ports, seed), slots=30_000)
    assert result.flows.fair_share.sum(axis=1).max() > 0.97 * result.slots
    assert worst_error(result) < 0.1


@pytest.mark.parametrize("seed", [0, 1])
def test_shares_hold_in_a_long_run(seed):
    rng, rates = np.random.default_rng(seed), np.zeros((6, 6))
    for row in rates:
        row[rng.choice(6, 3, replace=False)] = 0.95 * rng.dirichlet([0.6] * 3)
    assert worst_error(run(rates, slots=300_000, warmup=200_000)) < 0.1


def test_an_input_with_a_small_buffer_gets_its_shares_of_three_saturated_outputs():
    rates = np.eye(4, k=-1)
    rates[0, :3] = 0.33
    flows = run(rates, buffer=16).flows
    assert (flows.delivered[0] >= 0.9 * flows.offered[0]).all()


@pytest.mark.parametrize("rivals", [1, 4])
def test_a_light_flow_from_a_busy_input_waits_little_beside_saturating_ones(rivals):
    rates = np.zeros((6, 6))
    rates[1 : rivals + 1, 0], rates[0, :2] = 1, [0.01, 0.9]
    assert run(rates).flows.mean_delay[0, 0] < 20


def run_lossless(rates, slots=12_000, buffer=128):
    """Each flow's rate, and the inputs that were held back, when sources wait for room in order."""
    core = VoqParameters(len(rates), len(rates))
    waiting = [deque() for _ in rates]

    def run(queues, arrivals):
        for outputs in arrivals:
            for source in np.flatnonzero(outputs != NO_CELL):
                waiting[source].append(outputs[source])
            has_room = queues.inputs[BACKLOG] < buffer
            taken = [
                c.popleft() if c and r else NO_CELL for c, r in zip(waiting, has_room, strict=True)
            ]
            model.run(queues, np.array([taken], np.int8))

    model = core_model(core)
    arrivals = RandomArrivals(rates, rates.sum(axis=1).max())
    result = run_switch(replace(model, run=run), arrivals, 0, buffer, slots, warmup=slots // 4)
    assert result.dropped == 0
    return result.flows.delivered / result.slots, np.array([len(c) > 0.03 * slots for c in waiting])


@pytest.mark.parametrize(("ports", "seed"), [(4, 2), (8, 1)])
def test_a_lossless_input_is_held_back_only_where_no_rival_gets_more(ports, seed):
    carried, held_back = run_lossless(random_rates(ports, seed))
    is_bottleneck = (carried.sum(axis=0) > 0.97) & (carried > 0.9 * carried.max(axis=0))
    assert held_back.any()
    assert is_bottleneck[held_back].any(axis=1).all()


def test_weights_by_length_do_not():
    assert worst_error(run(random_rates(8, 1), "mwm", buffer=10**9)) > 0.3


def test_a_modest_input_gets_all_it_offers_beside_a_saturating_one():
    flows = run([[0.2, 0.5, 0, 0], [1, 0, 0, 0], [0] * 4, [0] * 4]).flows
    assert flows.delivered[0] == pytest.approx(flows.offered[0], abs=20)
    assert flows.delivered[:, 0].sum() == 0.9 * SLOTS


@pytest.mark.parametrize(("ports", "senders"), [(8, 3), (16, 16), (32, 31)])
@pytest.mark.parametrize("burst", [1, 32])
def test_incast_is_shared_equally(ports, senders, burst):
    rates = np.zeros((ports, ports))
    rates[:senders, 0] = np.linspace(0.6, 1, senders)
    delivered = run(rates, burst=burst).flows.delivered[:senders, 0]
    assert delivered.sum() >= 0.999 * 0.9 * SLOTS
    assert delivered.max() <= 1.1 * delivered.min()


@pytest.mark.parametrize("other_load", [0, 0.07])
def test_a_light_flow_waits_little_beside_heavy_ones(other_load):
    rates = np.full((8, 8), float(other_load))
    rates[:, 0] = [0.01, *[0.5] * 7]
    flows = run(rates).flows
    assert flows.mean_delay[0, 0] < 40
    assert flows.dropped[0, 0] == 0


def test_a_burst_from_every_input_drains_without_a_gap():
    slots, inputs = np.divmod(np.arange(8 * 100), 8)
    result = simulate_traffic(VoqParameters(8, 8), Trace(slots, inputs, 0 * inputs, 8))
    assert (result.slots, result.dropped) == (800, 0)
    assert result.flows.longest_wait[:, 0].min() > 600


@pytest.mark.parametrize("frames", [(1, 24), (3, 140), (1, 1, 8), (1, 2, 3, 4, 5, 24)])
def test_frames_of_different_sizes_share_an_output_in_cells(frames):
    core = VoqParameters(6, 6)
    model, match = (voq.new_settings(core), voq.new_state(core)), np.empty(6, np.int64)
    lengths, sent = np.zeros((6, 6), np.int64), np.zeros(len(frames))
    lengths[: len(frames), 0] = 500
    sender = left = 0
    for slot in range(14_000):
        voq.step(*model, lengths, (left > 0) << sender, int(left > 0), match)
        if not left and match.max() == 0:
            sender = int(match.argmax())
            left = frames[sender]
        # A long frame is ahead by a few turns until its rivals have gathered credits.
        sent[sender] += left > 0 and slot >= 2000
        left -= left > 0
    assert sent.sum() > 11_900
    assert sent.max() <= 1.1 * sent.min()
