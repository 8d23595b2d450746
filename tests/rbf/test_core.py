import random
from dataclasses import replace

import numpy as np
import pytest

from hopcell.golden.rbf.fixed import quantise_network, run_core
from hopcell.golden.rbf.network import predict
from hopcell.golden.rbf.series import delayed
from hopcell.golden.rbf.synthetic import synthetic_series
from hopcell.golden.rbf.training import Recipe, fit
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.rbf import RbfParameters
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.simulate import simulate
from hopcell.tools.rbf.core import CORE

SMALL = CORE.preset("small")


def random_core(window, units, sample_width, weight_width):
    chance = random.Random(window)

    def codes(count, width):
        extremes = -(1 << width - 1), (1 << width - 1) - 1
        return [chance.choice([*extremes, *[chance.randint(*extremes)] * 4]) for _ in range(count)]

    return RbfParameters(
        linear=tuple(code >> 3 for code in codes(2 * window + 2, weight_width)),
        centres=tuple(zip(codes(units, 9), codes(units, 9), strict=True)),
        gates=tuple(zip(codes(units, weight_width), codes(units, weight_width), strict=True)),
        sharpness=chance.randint(200, 9000),
        jitter_floor=3,
        sample_width=sample_width,
        sample_fraction=4,
        weight_width=weight_width,
        weight_fraction=weight_width - 1,
    )


@pytest.mark.parametrize("scale", [0.002, 1, 300])
@pytest.mark.parametrize("step", [1, 2])
def test_fixed_point_is_within_one_percent_of_float(scale, step):
    series = synthetic_series(1500, seed=4) * scale
    network = fit(series[:1000], Recipe(steps=step))
    fixed = delayed(run_core(quantise_network(network, step), series), step)
    exact = predict(network, series, step).predicted_ms
    np.testing.assert_array_equal(np.isnan(fixed), np.isnan(exact))
    assert np.nanmean(np.abs(fixed - exact)) < 0.01 * np.nanmean(np.abs(exact - series))


def test_a_known_answer():
    # The anchor is 20; half the newest gap of 10 and a quarter of the jitter of 8 are added.
    core = RbfParameters((2048, *[0] * 8, 1024), (), (), sharpness=1, jitter_floor=1)
    np.testing.assert_equal(run_core(core, [10, 12, None, 20, 30, None]), [np.nan] * 4 + [27, 27])


@pytest.mark.parametrize("shape", [(4, 0, 8, 8), (5, 1, 17, 12), (9, 64, 18, 18), (64, 3, 32, 18)])
def test_other_shapes_match_the_model(shape):
    verdict = simulate(random_core(*shape), "icarus", count=20 if shape[0] > 20 else 60)
    assert (verdict.mismatches, verdict.messages) == (0, [])


def test_a_long_run_with_the_stated_latency_and_rate():
    (beats,), facts = CORE.vectors(SMALL, 20_000, seed=3), CORE.facts(SMALL)
    with open_device(SMALL, "verilator") as device:
        got = device.exchange(
            beats.send, dict.fromkeys(beats.expect, len(beats.send["s_axis_tdata"]))
        )
    np.testing.assert_equal(got, dict(beats.expect))
    taken, given = device.times["s_axis_t"], device.times["m_axis_t"]
    assert set(given - taken) == {facts.latency}
    assert set(np.diff(taken)) == {facts.rate["clocks_per_decision"]}
    assert {0, SMALL.sample.max_code} <= set(got["m_axis_tdata"][100:, 0].tolist())


def test_a_sample_beyond_the_format_is_refused():
    with pytest.raises(InputError, match="sample 2 is above"):
        run_core(SMALL, [1, 70_000])


@pytest.mark.parametrize(
    "change",
    [{"linear": (0,) * 11}, {"gates": ()}, {"jitter_floor": 0}, {"linear": (1 << 17,) * 42}],
)
def test_bad_parameters(change):
    with pytest.raises(InputError):
        replace(SMALL, **change)
