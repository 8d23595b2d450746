import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopcell.golden.fnn.dragonfly import Swarm, behaviours, fly, minimise
from hopcell.golden.spec.errors import InputError


def sphere(x):
    return np.square(x - 1.5).sum(axis=1)


def rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def rastrigin(x):
    return (10 + (x - 1.5) ** 2 - 10 * np.cos(2 * np.pi * (x - 1.5))).sum(axis=1)


@pytest.mark.parametrize(("function", "limit"), [(sphere, 1e-6), (rosenbrock, 5), (rastrigin, 2)])
def test_standard_functions(function, limit):
    found = [minimise(function, [-5] * 5, [5] * 5, seed=seed).value for seed in range(5)]
    assert np.median(found) < limit


def test_the_flock_alone_descends_a_bowl_but_needs_scouts_among_many_minima():
    box = [-5] * 5, [5] * 5
    assert minimise(sphere, *box, scouts=False).value < 1e-3
    assert minimise(rastrigin, *box, scouts=False).value > 2 * minimise(rastrigin, *box).value


def test_the_five_behaviours_of_a_neighbourhood():
    positions = np.array([[0.5], [0.6], [0.7], [0.0]])
    swarm = Swarm(positions, np.array([[9.0], [0.02], [0.04], [9.0]]), np.ones(1), np.full(1, 0.2))
    pulls = np.empty((5, 1))
    assert behaviours(swarm, 0, 0.25, pulls) == 2
    assert pulls.ravel() == pytest.approx([-0.3, 0.03, 0.15, 0.5, 0.3])


def test_a_lone_dragonfly_makes_a_heavy_tailed_flight():
    positions = np.repeat([[0.25], [0.75]], 5000, axis=1)
    fly(Swarm(positions, np.zeros_like(positions), np.ones(5000), np.zeros(5000)), 0.0, False, 1)
    flights = positions[0] - 0.25
    assert abs(np.median(flights)) < 1e-3
    assert abs(flights).max() > 30 * np.median(abs(flights)) > 0


@given(st.integers(0, 1000), st.integers(1, 6), st.floats(-9, 9), st.floats(0, 9))
def test_a_search_stays_in_its_box_and_repeats(seed, axes, low, size):
    seen = []

    def objective(points):
        seen.append(points)
        return sphere(points)

    box = [low] * axes, [low + size] * axes
    found = minimise(objective, *box, steps=20, seed=seed)
    assert low <= np.min(seen) and np.max(seen) <= low + size + 1e-12
    assert found.evaluations == len(np.vstack(seen))
    assert found.value == sphere(np.vstack(seen)).min() == sphere(found.position[np.newaxis])
    assert (found.history == minimise(sphere, *box, steps=20, seed=seed).history).all()


@pytest.mark.parametrize(
    "problem",
    [
        (sphere, [1], [0]),
        (sphere, [0], [np.inf]),
        (sphere, [0, 0], [1]),
        (lambda x: np.where(x[:, 0] > 0.5, np.nan, 0), [0], [1]),
        (lambda x: 0.0, [0], [1]),
    ],
)
def test_bad_problems_are_refused(problem):
    with pytest.raises(InputError):
        minimise(*problem)
