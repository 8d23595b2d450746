"""How the 8 x 8 switch shares its ports under overload, incast, bursts and stalls."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopcell.golden.scheduler.arrivals import pattern_rates
from hopcell.golden.switch.fairness import lossless_shares
from hopcell.golden.switch.model import input_ports
from hopcell.golden.switch.traffic import IMIX, Offers, offered_rates, poisson_offers
from hopcell.tools.flow.devices import open_device
from hopcell.tools.switch.runs import measure, saturation

from .builds import HEADLINE, offer, offers_of, streams


@pytest.mark.parametrize("pattern", ["uniform", "log-diagonal", "diagonal"])
@pytest.mark.parametrize(("sizes", "least"), [([64], 0.95), (IMIX, 0.9)])
def test_saturated_traffic_flows_at_close_to_line_rate(pattern, sizes, least):
    assert saturation(HEADLINE, sizes, pattern_rates(pattern, 8), clocks=50_000) > least


def test_jumbo_frames_flow_at_least_as_well_as_through_one_queue():
    assert saturation(HEADLINE, [9000], np.ones((8, 8)), clocks=100_000) > 0.62


@pytest.mark.parametrize(("heavy", "light", "rate"), [(0, 1, 0.2), (0, 1, 0.4), (1, 0, 0.4)])
def test_a_saturated_output_leaves_a_modest_input_all_that_it_offers(heavy, light, rate):
    flows = {(heavy, 0): 1, (light, 0): rate, (light, 1): 0.5}
    offers = offers_of(HEADLINE, flows, [64], 50_000)
    run = measure(HEADLINE, offers, 50_000, warmup=10_000)
    offered = offered_rates(HEADLINE, offers, 10_000, 50_000)
    assert run.rates[light] == pytest.approx(offered[light], abs=0.015)
    assert run.rates[:, 0].sum() > 0.97
    assert run.latencies_of(light, 0).max() < {0.2: 1000, 0.4: 4000}[rate]


@pytest.mark.parametrize("senders", [3, 8])
def test_saturated_inputs_get_equal_shares(senders):
    run = offer(HEADLINE, {(i, 5): 1 for i in range(senders)}, clocks=30_000)
    assert run.rates[:senders, 5] == pytest.approx(1 / senders, rel=0.1)
    # A change of partner leaves no gap.
    assert run.rates.sum() > 0.998


@pytest.mark.parametrize("sizes", [(64, 1500), (9000, 1)])
def test_shares_are_in_beats_whatever_the_frame_sizes(sizes):
    run = offer(HEADLINE, {(0, 0): 1, (1, 0): 1}, [[size] for size in sizes * 4], clocks=40_000)
    assert run.rates[:2, 0] == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize(("heavy_bytes", "light"), [(64, (1, 0)), (1500, (1, 0)), (64, (0, 1))])
def test_a_light_flow_is_not_kept_waiting_by_a_saturating_one(heavy_bytes, light):
    sizes = [[heavy_bytes], *[[64]] * 7]
    run = offer(HEADLINE, {(0, 0): 1, light: 0.01}, sizes, clocks=50_000)
    assert len(run.latencies_of(*light)) > 30
    assert run.latencies_of(*light).max() <= 400


def test_a_light_flow_gets_through_although_both_of_its_ports_are_always_busy():
    run = offer(HEADLINE, {(0, 0): 0.99, (0, 1): 0.01, (1, 1): 1}, clocks=30_000)
    assert len(run.latencies_of(0, 1)) > 15
    assert run.latencies_of(0, 1).max() < 8 * HEADLINE.grace + 200


@pytest.mark.parametrize("size", [64, 1500, 9000])
def test_an_input_goes_on_while_one_of_its_frames_waits_for_a_stalled_sink(size):
    first, *others = offers_of(HEADLINE, {(0, 1): 1}, [64], 20_000)
    first.sizes[:5], first.tdests[:5] = [size, 64, 64, 64, 64], 0
    run = measure(HEADLINE, [first, *others], 20_000, sink_rates={0: 0})
    assert run.rates[0, 1] > 0.99


def test_one_input_keeps_four_slow_sinks_busy():
    slow = dict.fromkeys(range(4), 0.2)
    run = offer(HEADLINE, {(0, j): 0.25 for j in slow}, sink_rates=slow, clocks=40_000)
    assert run.rates.sum() > 0.75


@pytest.mark.parametrize("burst", [1, 3, 6, 20])
def test_a_source_that_never_pauses_between_frames_still_gives_way(burst):
    """Each of its bursts ends one beat into a frame, so its queue never runs out at an end."""
    slow, light, *_ = streams(HEADLINE, [(8 * max(burst, 2), 0)] * 400, [(8, 0)])
    bursts = (np.arange(len(slow)) + burst - 1) // burst
    not_before = {"s00_axis_t": bursts * (burst + 12), "s01_axis_t": np.array([100])}
    with open_device(HEADLINE, "verilator") as device:
        due = {"m00_axis_tid": len(slow) + 1}
        ids = device.exchange(input_ports([slow, light]), due, not_before=not_before)
    assert np.flatnonzero(ids["m00_axis_tid"])[0] < 400


def test_a_slow_sink_is_shared_fairly_too():
    run = offer(HEADLINE, {(0, 0): 1, (1, 0): 1}, sink_rates={0: 0.3}, clocks=40_000)
    assert run.rates[:2, 0] == pytest.approx(0.15, rel=0.1)


@pytest.mark.parametrize("beats", [1, 2, 9, 17, 57, 188, 1125])
def test_a_lone_flow_runs_at_line_rate_at_every_length(beats):
    assert offer(HEADLINE, {(3, 4): 1}, [8 * beats], clocks=4000).rates[3, 4] == 1


def test_bursts_from_every_input_at_once_are_taken_in_without_a_pause():
    """Each burst fits its buffer, so the other flow of each input never notices."""
    burst = Offers(np.zeros(120, int), np.full(120, 64), np.repeat([0, 1], [100, 20]))
    offers = [replace(burst, tdests=burst.tdests * i) for i in range(8)]
    run = measure(HEADLINE, offers, 7000, warmup=0)
    assert run.beats.sum() == 8 * 8 * 120
    assert run.latencies[run.outputs > 0].max() < 400


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 1 << 32))
def test_random_rate_matrices_get_close_to_their_max_min_shares(seed):
    rng = np.random.default_rng(seed)
    rates = np.zeros((8, 8))
    rates[:5, :3] = rng.dirichlet(np.full(3, 0.5), 5) * rng.choice([0.2, 0.5, 0.8], (5, 1))
    offers = poisson_offers(HEADLINE, [64], rates, 60_000, rng)
    run = measure(HEADLINE, offers, 60_000, warmup=25_000)
    shares = lossless_shares(offered_rates(HEADLINE, offers, 25_000, 60_000))
    assert run.rates == pytest.approx(shares, abs=0.03)
