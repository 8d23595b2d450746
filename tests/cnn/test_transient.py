"""Problems in time against exact integration, mode by mode."""

import numpy as np
import pytest

from hopcell.golden.spec.cnn.array import PRESETS
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.cnn.solve import solve


def plate(cells, boundary, source=0, **time):
    return {
        "grid": {"size": [1] * len(cells), "cells": cells},
        "equation": {"source": source},
        "boundary": boundary,
        "time": time,
    }


def stable_step(reference):
    return 1 / (reference.a.diagonal() / reference.capacity).max()


@pytest.mark.parametrize("seed", range(25))
def test_random_problems(seed, random_problem, exact):
    problem = random_problem(seed, 300, timed=True)
    assert exact(problem).error(solve(problem, estimate=False).field) <= 1e-4


@pytest.mark.parametrize("seed", [1, 4, 6, 9])
@pytest.mark.parametrize("given_step", [False, True])
@pytest.mark.parametrize("method", ["explicit", "implicit", "crank-nicolson"])
def test_each_method(seed, given_step, method, random_problem, exact):
    problem = random_problem(seed, 200, timed=True)
    time = problem["time"]
    time["method"] = method
    if method == "explicit":
        time["end"] = 300 * stable_step(exact(problem))
    if given_step:
        time["step"] = time["end"] / (310 if method == "explicit" else 17)
    solution = solve(problem, estimate=False)
    assert exact(problem).error(solution.field) <= 1e-4
    assert solution.method == method


def pulse(start, length):
    def response(rates, t):
        on = np.clip(t - start, 0, length)
        return -np.expm1(-rates * on) / rates * np.exp(-rates * max(t - start - length, 0))

    return response


def wave(rates, t):
    return (rates * np.sin(300 * t) - 300 * (np.cos(300 * t) - np.exp(-rates * t))) / (
        rates**2 + 300**2
    )


@pytest.mark.parametrize("method", [None, "explicit", "crank-nicolson"])
@pytest.mark.parametrize(
    ("signal", "drive"),
    [
        ("sin(300 * t)", wave),
        ("where(0.0613 < t < 0.0713, 1, 0)", pulse(0.0613, 0.01)),
        ("where(abs(t - 0.0775) < 5e-8, 1, 0)", pulse(0.0775 - 5e-8, 1e-7)),
    ],
)
def test_data_that_varies_in_time(method, signal, drive, exact):
    def problem(flux):
        sides = {"left": {"flux": flux}, "right": {"value": 0}}
        return plate([8], sides, end=0.1, initial=0, **({"method": method} if method else {}))

    if method == "explicit" and drive is wave:
        solution = solve(problem(signal), tolerance=1e-2, estimate=False)
    else:
        solution = solve(problem(signal), estimate=False)
    assert exact(problem(1)).error(solution.field, drive) <= solution.tolerance


@pytest.mark.parametrize("method", [None, "explicit"])
def test_a_material_that_varies_in_time(method):
    """Conductivity 2t runs the clock as t², so at t = 1 nothing differs from conductivity 1."""
    time = {"end": 1, "initial": "x"} | ({"method": method} if method else {})
    problems = [plate([4], {"all": {"value": 0}}, **time) for _ in range(2)]
    for problem, conductivity in zip(problems, ("0.02 * t + 1e-12", 0.01), strict=True):
        problem["equation"]["conductivity"] = conductivity
    changing, fixed = (solve(problem, estimate=False).field for problem in problems)
    assert changing == pytest.approx(fixed, abs=2e-4)


def test_an_unstable_step_is_reduced(exact):
    problem = plate([16, 16], {"all": {"value": 1}}, end=0.05, initial=0)
    reference = exact(problem)
    solution = solve(problem | {"time": problem["time"] | {"method": "explicit", "step": 0.01}})
    assert reference.error(solution.field) <= 1e-4


def test_too_many_steps_are_refused():
    with pytest.raises(WorkError, match="leave out method"):
        solve(plate([1000], {"all": {"value": 1}}, end=1e6, method="explicit"))


@pytest.mark.parametrize("parameters", [None, *PRESETS.values()])
def test_a_long_run_of_small_increments(parameters, exact):
    time = {"end": 3e-4, "step": 1e-8, "method": "explicit", "initial": 1e6 + np.eye(6)}
    problem = plate([6, 6], {"all": {"flux": 0}}, source=0.5, **time)
    solution = solve(problem, parameters=parameters, estimate=False)
    assert exact(problem).error(solution.field) <= 1e-4
    assert solution.steps == 30_000


@pytest.mark.parametrize("coefficient", [0.25, 0.1234567, 1e-3, 1e-6])
@pytest.mark.parametrize(("left", "passes"), [(0, 63), (3, 69)])
def test_the_fast_preset_takes_4000_steps_without_corrections(coefficient, left, passes, exact):
    step, initial = coefficient / 24**2, np.random.default_rng(1).random((24, 24))
    time = {"end": 4000 * step, "step": step, "method": "explicit", "initial": initial}
    problem = plate([24, 24], {"left": {"value": left}, "all": {"value": 0}}, **time)
    solution = solve(problem, parameters=PRESETS["fast"], estimate=False)
    assert exact(problem).error(solution.field) <= 1e-4
    assert solution.passes == passes


def test_the_fast_preset_is_right_on_a_checkerboard_that_never_fades(exact):
    step, initial = 0.25 / 16**2, np.indices((16, 16)).sum(axis=0) % 2 * 1.0
    time = {"end": 2000 * step, "step": step, "method": "explicit", "initial": initial}
    problem = plate([16, 16], {"all": "periodic"}, **time)
    assert exact(problem).error(solve(problem, parameters=PRESETS["fast"]).field) <= 1e-4


def test_the_fast_preset_refuses_convection():
    problem = plate([8, 8], {"all": {"transfer": 1, "ambient": 0}}, end=1)
    with pytest.raises(InputError, match="uniform weights"):
        solve(problem, parameters=PRESETS["fast"])


def test_snapshots():
    problem = plate([8], {"all": {"flux": 0}}, source=2, end=3, initial=1)
    snapshots = solve(problem | {"probes": {"p": [0.3]}}, snapshots=3).snapshots
    assert [item.time for item in snapshots] == [0, 1, 2, 3]
    assert [item.probes["p"] for item in snapshots] == pytest.approx([1, 3, 5, 7], abs=6e-4)


@pytest.mark.parametrize("offset", [1e6, 1e9])
def test_a_small_swing_on_a_large_offset(offset):
    def field(level):
        sides = {"left": {"value": f"{level} + 1e-3 * sin(5 * t)"}, "right": {"flux": 0}}
        return solve(plate([20], sides, end=1, initial=level), estimate=False).field - level

    assert field(offset) == pytest.approx(field(0), abs=2e-7 + 2 * np.spacing(offset))
