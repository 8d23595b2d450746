import numpy as np
import pytest

from hopcell.golden.router.backprop import Layers, Scale, descend, forward, random_layers, train


@pytest.mark.parametrize("seed", range(3))
def test_a_step_follows_the_finite_difference_gradient(seed):
    rng = np.random.default_rng(seed)
    layers, inputs, target = random_layers(3, 4, rng), rng.normal(size=(1, 3)), rng.normal(size=1)
    stepped = Layers(*map(np.copy, layers))
    descend(stepped, inputs, target, np.array([0]), 0.3, 0.07, np.empty(4))

    def loss():
        return 0.5 * (forward(layers, inputs) - target).item() ** 2

    for before, after, rate in zip(layers, stepped, (0.3, 0.07, 0.3, 0.07), strict=True):
        for index in np.ndindex(before.shape):
            value = before[index]
            before[index] = value + 1e-6
            above = loss()
            before[index] = value - 1e-6
            slope = (above - loss()) / 2e-6
            before[index] = value
            assert (value - after[index]) / rate == pytest.approx(slope, abs=1e-8)


def test_scaling_spans_minus_one_to_one_and_survives_a_constant():
    samples = np.array([[2.0, 7.0], [4.0, 7.0], [10.0, 7.0]])
    assert Scale.of(samples).apply(samples).tolist() == [[-1, 0], [-0.5, 0], [1, 0]]


def test_it_fits_a_curve_that_no_line_fits():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(100, 300, (400, 2))
    targets = 5000 + (inputs[:, 0] - 200) ** 2 + 20 * inputs[:, 1]
    network = train(inputs[:300], targets[:300], rng, steps=60_000)
    assert np.std(network.predict(inputs[300:]) - targets[300:]) < 0.1 * np.std(targets)
