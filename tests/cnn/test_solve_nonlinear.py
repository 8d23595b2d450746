"""Quantities that depend on the solution, and named constants."""

from math import cosh, log
from pathlib import Path

import pytest

from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.cnn.solve import solve

EXAMPLES = Path(__file__).parents[2] / "examples" / "problems"
CLOSED = {"all": {"flux": 0}}


def rod(boundary, cells=40, time=None, **equation):
    problem = {"grid": {"size": [1], "cells": [cells]}, "equation": equation, "boundary": boundary}
    return problem | {"probes": {"p": [0.5]}} | ({"time": time} if time else {})


@pytest.mark.parametrize(
    ("name", "value", "error"), [("nafems_t2", 927.008, 2e-6), ("hot_conductor", 58.1139, 2e-5)]
)
def test_examples(name, value, error):
    solution = solve(EXAMPLES / f"{name}.toml")
    assert list(solution.probes.values()) == pytest.approx([value], rel=error)
    assert solution.energy.imbalance <= 1e-6


@pytest.mark.parametrize(
    ("problem", "value"),
    [
        (
            rod({"all": {"flux": "5.67e-8 * (3^4 - u^4)"}}, conductivity=1e9, source=2e3),
            (1e3 / 5.67e-8) ** 0.25,
        ),
        (
            rod(
                {"all": {"transfer": "abs(u - 20)^0.25", "ambient": 20}},
                conductivity=1e9,
                source=64,
            ),
            36,
        ),
        (rod(CLOSED, source=8, loss="u^2"), 2),
        (rod(CLOSED, loss=1) | {"region": [{"from": [0], "to": [1], "power": "1 + 0.9 * u"}]}, 10),
        (
            rod({"left": {"value": 0}, "right": {"value": 1}}, 400, conductivity="exp(3 * u)"),
            log(10.5428) / 3,
        ),
        # Bratu's problem, on its lower branch.
        (rod({"all": {"value": 0}}, 400, source="3 * exp(u)"), 2 * log(cosh(3.3735078 / 4))),
    ],
)
def test_steady_states(problem, value):
    assert solve(problem, estimate=False).probes["p"] == pytest.approx(value, rel=1e-4)


def test_a_contact_that_depends_on_u():
    problem = rod({"left": {"value": 1}, "right": {"value": 0}}, conductivity=1e6)
    problem["region"] = [{"from": [1], "to": [1], "contact": "1 + u"}]
    assert solve(problem).flows["left"] == pytest.approx(0.5, rel=1e-4)


def test_a_front_runs_into_a_cold_body_that_hardly_conducts():
    sides, time = {"left": {"value": 1}, "right": {"flux": 0}}, {"end": 0.2, "initial": 0.01}
    problem = rod(sides, 10, time, conductivity="u^2") | {"probes": {"p": [0.2]}}
    solution = solve(problem, tolerance=1e-2, estimate=False)
    assert solution.probes["p"] == pytest.approx(0.80, abs=0.02)


def test_runaway_is_no_answer():
    with pytest.raises(WorkError, match="run away"):
        solve(rod({"all": {"value": 0}}, 10, source="4 * exp(u)"))
    with pytest.raises(InputError, match="no steady state"):
        solve(rod(CLOSED, 2, source="1 + u^2"))


@pytest.mark.parametrize("method", [None, "explicit", "implicit", "crank-nicolson"])
def test_each_method_follows_a_logistic_source(method):
    time = {"end": 2, "initial": 0.1} | ({"method": method, "step": 0.01} if method else {})
    solution = solve(rod(CLOSED, 1, time, source="u * (1 - u)"), estimate=False)
    within = 5e-3 if method in ("explicit", "implicit") else 1e-4
    assert solution.peak == pytest.approx(0.450853, rel=within)


@pytest.mark.parametrize(
    "capacity", ["1 + 500 * (abs(u - 3) < 0.005)", "1 + 500 / sqrt(pi) * exp(-((u - 3) / 0.01)^2)"]
)
def test_no_step_skips_a_latent_heat(capacity):
    solution = solve(rod(CLOSED, 1, {"end": 12}, source=1, capacity=capacity), estimate=False)
    assert solution.peak == pytest.approx(7, abs=0.005)
    assert solution.energy.stored == pytest.approx(12, abs=0.01)


def test_constants_keep_their_case_and_build_on_each_other():
    problem = rod({"left": {"value": "T"}, "right": {"flux": "q"}}, conductivity="lambda")
    problem["constants"] = {"T": 20, "Q": 3, "q": "2 * Q", "lambda": 2, "L": 4}
    problem["grid"]["size"] = ["L"]
    assert solve(problem).peak == pytest.approx(32)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"constants": {"x": 1}}, "cannot have the name 'x'"),
        ({"constants": {"a": "b", "b": 1}}, "unknown name 'b'"),
        ({"constants": {"K": 1}, "equation": {"source": "k"}}, "unknown name 'k'"),
        ({"boundary": {"all": {"value": "u / 2"}}}, "cannot depend on u"),
    ],
)
def test_bad_names(change, cause):
    with pytest.raises(InputError, match=cause):
        solve(rod({"all": {"value": 0}}) | change)


def test_no_answer_lies_beyond_a_pole():
    """Oxygen that is used up 0.2 into a tissue, and a membrane that is pulled in."""
    sides = {"left": {"value": 1}, "right": {"flux": 0}}
    oxygen = solve(rod(sides, source="-50 * u / (0.001 + u)"), estimate=False).field
    assert oxygen.min() > -1e-6
    assert oxygen[:2].mean() == pytest.approx((1 - 0.025 / 0.2) ** 2, abs=0.01)
    with pytest.raises(WorkError, match="a quantity is infinite"):
        solve(rod({"all": {"value": 0}}, 8, source="3 / (1 - u)^2"))
    passing = rod({"all": {"value": 1}}, source="-20 * u / (1 - exp(-u))")
    assert solve(passing, estimate=False).probes["p"] == pytest.approx(-0.864, abs=5e-3)


def test_a_source_with_a_pole_on_a_side_is_taken_at_the_centres():
    found = solve(rod({"all": {"value": 0}}, source="1 / x"), estimate=False).probes["p"]
    assert found == pytest.approx(log(2) / 2, abs=1e-4)
