import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopcell.golden.scheduler.arrivals import RandomArrivals, pattern_rates
from hopcell.golden.scheduler.window_beats import schedules
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.scheduler.window import WindowParameters, WindowWeights
from hopcell.tools.scheduler.traffic import simulate_traffic


def saturation(ports, window, method, slots=12_000):
    arrivals = RandomArrivals(pattern_rates("uniform", ports), 1.0, seed=5)
    parameters = WindowParameters(ports, window)
    return simulate_traffic(parameters, arrivals, method, buffer=64, slots=slots).throughput


@given(
    ports=st.integers(2, 32),
    window=st.integers(1, 16),
    weights=st.builds(WindowWeights, st.integers(-64, 63), *[st.integers(0, 40)] * 7),
    seed=st.integers(0, 1000),
)
def test_schedules_are_legal_under_any_weights(ports, window, weights, seed):
    rng = np.random.default_rng(seed)
    windows = rng.integers(0, ports, (10, ports, window))
    lengths = rng.integers(0, 2 * window, (10, ports))
    matches = schedules(WindowParameters(ports, window, weights=weights), windows, lengths)
    for match, shown, queued in zip(matches, windows, lengths, strict=True):
        senders = np.flatnonzero(match >= 0)
        assert len(set(match[senders])) == len(senders)
        assert all(match[i] in shown[i, : queued[i]] for i in senders)
        assert len(senders) or not queued.any()


def test_network_finds_the_matching_that_greedy_rounds_miss():
    # Only input 1 has a choice, and all three send only if it takes output 2.
    windows = np.array([[[0, 0, 0], [0, 1, 2], [1, 1, 1]]] * 2)
    lengths = np.full((2, 3), 3)
    assert schedules(WindowParameters(3, 3), windows, lengths).tolist() == [[0, 2, 1]] * 2


def test_longer_queue_wins_a_contested_output():
    windows, lengths = np.zeros((6, 2, 1), np.int64), np.array([[1, 9]] * 6)
    parameters = WindowParameters(2, 1, weights=WindowWeights(length=4))
    winners = np.argmax(schedules(parameters, windows, lengths), axis=1)
    assert winners.tolist() == [0] + [1] * 5  # The first slot is the guard's.


def test_oldest_cell_leaves_within_the_bound_however_weak_its_neuron():
    parameters = WindowParameters(5, 2, weights=WindowWeights(length=40))
    slots = 3 * parameters.longest_wait
    lengths = np.tile([900, 900, 900, 1, 900], (slots, 1))
    served = np.flatnonzero(schedules(parameters, np.zeros((slots, 5, 2), int), lengths)[:, 3] == 0)
    assert np.diff(served, prepend=-1, append=slots).max() <= parameters.longest_wait


@pytest.mark.parametrize(
    ("pattern", "least"), [("quasi-diagonal", 0.92), ("log-diagonal", 0.9), ("diagonal", 0.86)]
)
def test_sixteen_by_eight_on_skewed_patterns(pattern, least):
    arrivals = RandomArrivals(pattern_rates(pattern, 16), 1.0)
    assert simulate_traffic(WindowParameters(16, 8), arrivals, slots=20_000).throughput >= least


def overloaded(ports, window, rows):
    rates = np.zeros((ports, ports))
    rates[: len(rows), :2] = rows
    arrivals = RandomArrivals(rates, rates.sum(axis=1).max())
    return simulate_traffic(WindowParameters(ports, window), arrivals, slots=10_000).flows


@given(st.integers(2, 16), st.integers(1, 8), st.integers(0, 1000))
def test_senders_to_one_output_get_their_max_min_shares(ports, window, seed):
    rng = np.random.default_rng(seed)
    rates = np.append(rng.random(ports - 1) ** 2 * rng.integers(0, 2, ports - 1), 1)
    flows = overloaded(ports, window, np.outer(rng.permutation(rates), [1, 0]))
    assert flows.delivered == pytest.approx(flows.fair_share, rel=0.1, abs=50)


@pytest.mark.parametrize("size", [(4, 4), (16, 8)])
def test_a_modest_input_gets_all_it_offers_beside_a_saturating_one(size):
    flows = overloaded(*size, [[0.2, 0.5], [1, 0]])
    assert flows.delivered[0] == pytest.approx(flows.offered[0], abs=10)
    assert overloaded(*size, [[0.01, 0], [1, 0]]).mean_delay[0, 0] < 3


@pytest.mark.parametrize(("size", "hot"), [((16, 8), 7), ((8, 4), 4), ((16, 16), 15)])
@pytest.mark.parametrize(("heavy", "spread"), [(1, 0.35), (0.85, 0.5)])
def test_an_input_with_many_choices_is_not_starved(size, hot, heavy, spread):
    rates = np.zeros((size[0], size[0]))
    rates[range(hot), range(hot)], rates[-1, :hot] = heavy, spread / hot
    arrivals = RandomArrivals(rates, heavy)
    flows = simulate_traffic(WindowParameters(*size), arrivals, slots=5000).flows
    assert flows.delivered[-1].sum() >= 0.98 * flows.offered[-1].sum()


@pytest.mark.parametrize(("size", "load"), [((16, 8), 0.9), ((8, 4), 0.8), ((4, 4), 0.8)])
def test_an_input_that_saturates_one_output_does_not_hold_up_the_others(size, load):
    rates = np.full((size[0], size[0]), load / size[0])
    rates[0] = np.eye(size[0])[0]
    flows = simulate_traffic(WindowParameters(*size), RandomArrivals(rates, 1), slots=8000).flows
    assert flows.delivered[1:].sum() >= 0.99 * flows.offered[1:].sum()
    assert flows.delivered[0, 0] == pytest.approx(flows.fair_share[0, 0], rel=0.1)


def test_a_cell_for_an_output_that_the_port_cannot_name_is_refused():
    with pytest.raises(InputError, match="its port carries 0 to 3"):
        schedules(WindowParameters(3, 1), np.array([[[0], [1], [4]]]), np.ones((1, 3), int))


def test_sixteen_by_eight_beside_its_baselines():
    assert saturation(16, 8, "hopfield") >= 0.92
    assert saturation(16, 8, "window") == pytest.approx(0.875, abs=0.005)
    assert saturation(16, 8, "mwm") == pytest.approx(0.939, abs=0.005)
    assert saturation(16, 8, "islip") < 0.9


@pytest.mark.parametrize("size", [(8, 4), (8, 16), (11, 5), (16, 8), (23, 13), (32, 4), (32, 16)])
def test_default_weights_close_half_the_gap(size):
    policy, network, best = (saturation(*size, method) for method in ("window", "hopfield", "mwm"))
    assert network - policy >= (best - policy) / 2


@pytest.mark.parametrize(
    "wrong",
    [{"ports": 1}, {"ports": 33}, {"window": 0}, {"window": 17}, {"thresholds": (4,)}],
)
def test_impossible_parameters_are_refused(wrong):
    with pytest.raises(InputError):
        WindowParameters(**wrong)
