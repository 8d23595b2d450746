import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hopcell.golden.scheduler.continuous import ContinuousNetwork, read_schedule


def random_slot(ports, window, seed):
    rng = np.random.default_rng(seed)
    return rng.integers(0, ports, (ports, window)), rng.integers(0, 2 * window, ports), rng


@given(st.integers(2, 8), st.integers(1, 6), st.integers(0, 10_000), st.floats(5, 60))
def test_energy_never_rises_without_annealing(ports, window, seed, gain):
    windows, lengths, rng = random_slot(ports, window, seed)
    network = ContinuousNetwork(gain=gain, duration=4)
    energy = network.energy(windows, lengths, network.run(windows, lengths, rng))
    assert np.diff(energy).max() <= 1e-12
    assert energy[-1] < energy[0]


def test_annealing_lets_the_energy_rise_and_still_settles():
    windows, lengths, rng = random_slot(8, 4, 3)
    network = ContinuousNetwork(temperature=0.1)
    changes = np.diff(network.energy(windows, lengths, network.run(windows, lengths, rng)))
    assert changes.max() > 1e-3
    assert changes[-len(changes) // 5 :].max() <= 1e-12


def test_network_settles_on_the_only_full_matching():
    windows, lengths = np.array([[0, 0, 0], [0, 1, 2], [1, 1, 1]]), np.array([1, 3, 1])
    levels = ContinuousNetwork().run(windows, lengths, np.random.default_rng(0))[-1]
    match, broken = read_schedule(levels, windows, lengths)
    assert (match.tolist(), broken) == ([0, 2, 1], False)


def test_reading_drops_the_weaker_of_two_rivals():
    match, broken = read_schedule(np.array([[0.7], [0.9]]), np.array([[1], [1]]), np.array([1, 1]))
    assert (match.tolist(), broken) == ([-1, 1], True)


def test_reproduce_runs_both_networks_and_plots(hopcell, tmp_path):
    result = hopcell("reproduce", "scheduler", "--slots", 100, "--json").json
    for name in ("paper's network", "fixed-point array"):
        assert result["throughput"][name][-1] > 0.85
    assert result["energy_rises"]["paper's network"] == 0
    assert (tmp_path / result["plot"]).read_bytes().startswith(b"\x89PNG")
