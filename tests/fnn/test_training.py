from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hopcell.golden.fnn.targets import draw_measurements, target_scores
from hopcell.golden.fnn.training import GOAL, Samples, train
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fnn.rulebook import NETWORKS, Rulebook
from hopcell.tools.fnn.storage import read_rulebook, shipped_model

EXAMPLES = Path(__file__).parents[2] / "examples/access"
FRESH = draw_measurements(Rulebook(), 1000, np.random.default_rng(99))
GRIDLESS = Rulebook(tuple(replace(each, grid=None) for each in NETWORKS))


def fresh_error(model):
    return np.square(model.scores(FRESH) - target_scores(Rulebook(), FRESH)).mean()


def test_both_starts_reach_the_goal_and_the_swarm_in_half_the_epochs():
    swarm, plain = train(seed=5), train(start="random", seed=5)
    assert 2 * swarm.epochs_to() < plain.epochs_to() < 100
    assert (swarm.swarm_passes, plain.swarm_passes) == (pytest.approx(5000 * 200 / 1500), 0)
    for training in swarm, plain:
        assert training.mse < GOAL / 2
        assert fresh_error(training.model) == pytest.approx(training.mse, rel=0.3)


@pytest.mark.parametrize("start", ["dragonfly", "random"])
def test_shipped_models_fit_the_default_rulebook_and_targets(start):
    assert shipped_model(start).rulebook == Rulebook()
    assert fresh_error(shipped_model(start)) < GOAL / 2


def test_the_reported_error_is_on_unseen_samples():
    noise = np.random.default_rng(1).random((8, 3))
    training = train(GRIDLESS, Samples(FRESH[:8], noise), start="random")
    assert training.mse > 2 * np.square(training.model.scores(FRESH[:8]) - noise).mean()


def test_a_grid_is_read_off_the_samples():
    training = train(GRIDLESS, Samples(FRESH, FRESH[:, 1::2] / 200), start="random")
    assert training.model.rulebook.networks[1].grid == (("low", "medium", "high"),) * 3
    assert not training.model.rulebook.rules
    assert training.mse < GOAL


def test_scores_that_depend_on_another_network_get_rules_of_their_own():
    training = train(GRIDLESS, Samples(FRESH, 1 - FRESH[:, [3, 5, 1]] / 200), start="random")
    assert training.model.rulebook.rules
    assert training.mse < GOAL


def test_scores_in_a_narrow_band_fit_as_well():
    scores = 0.8 + FRESH[:, ::2] / 1000
    assert train(GRIDLESS, Samples(FRESH, scores), start="random").mse < scores.var() / 20


def test_four_networks_train():
    training = train(read_rulebook(EXAMPLES / "four-networks.toml"), start="random", epochs=40)
    assert training.mse < GOAL
    assert len(training.model.rulebook.rules) == 1


@pytest.mark.parametrize("scores", [np.full((1000, 3), np.nan), FRESH[:, :3], np.zeros((1000, 2))])
def test_bad_scores_are_refused(scores):
    with pytest.raises(InputError, match="score"):
        train(samples=Samples(FRESH, scores))
