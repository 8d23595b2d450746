"""Data in time: bounds on expressions, pulses that sampling would miss, series and histories."""

from math import exp, pi, sqrt
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.expressions import FUNCTIONS, evaluate, parse
from hopcell.golden.cnn.pde.problem.intervals import between, bound
from hopcell.golden.cnn.pde.stepping import transient
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.cnn.problem_file import parse_problem
from hopcell.tools.cnn.solve import solve

EXAMPLES = Path(__file__).parents[2] / "examples" / "problems"
OPERATORS = ("+", "-", "*", "/", "%", "//", "^", "<", ">=", "==", "and", "or")


def random_expression(random, depth):
    if not depth or random.random() < 0.2:
        return random.choice(["t", "t", "(-t)", "2", "(-3)", "0.7"])
    name = random.choice([*FUNCTIONS, *OPERATORS, *OPERATORS[:4]])
    parts = [random_expression(random, depth - 1) for _ in range(FUNCTIONS.get(name, 2))]
    return f"{name}({', '.join(parts)})" if name in FUNCTIONS else f"({f' {name} '.join(parts)})"


@settings(max_examples=400, deadline=None)
@given(st.integers(0), st.floats(-4, 4), st.floats(1e-3, 3))
@example(32840, 0.0, 1.0)  # An angle between two signed zeros.
@example(8816, -1.0, 1.0)  # An angle that jumps at the origin.
@example(14263, -1.0, 2.2)  # A negative base under a changing whole exponent.
def test_bounds_hold_every_value_and_slope(seed, start, length):
    text = random_expression(Random(seed), 3)
    try:
        tree = parse("q", text, "t")
    except InputError:
        return
    times = np.linspace(start, start + length, 41)
    parts = [evaluate(tree[: n + 1], {"t": times}) for n in range(len(tree))]
    if not all(np.abs(part).max() < 1e6 for part in parts):
        return
    values = parts[-1] + 0 * times
    value, slope = bound(tree, {"t": between(times[0], times[-1])})
    slack = 1e-9 * (1 + np.abs(values).max())
    assert value.low - slack <= values.min() <= values.max() <= value.high + slack
    slopes = np.diff(values) / np.diff(times)
    assert slope.low - 1e5 * slack <= slopes.min() <= slopes.max() <= slope.high + 1e5 * slack


def insulated(source, cells=(4,), **time):
    return {
        "grid": {"size": [1] * len(cells), "cells": list(cells)},
        "equation": {"source": source},
        "boundary": {"all": {"flux": 0}},
        "time": {"end": 1} | time,
    }


@pytest.mark.parametrize(
    ("source", "heat"),
    [
        ("exp(-((t - 0.6180339) / 1e-7)^2)", 1e-7 * sqrt(pi)),
        ("1 + 1e6 * exp(-((t - sqrt(0.1)) / 1e-6)^2)", 1 + sqrt(pi)),
        ("t^2 + 1e9 * (abs(t - pi / 7) < 5e-10)", 4 / 3),
        ("max(0, 1 - 1e6 * abs(t - 1 / 3))", 1e-6),
        ("1 / (1 + exp(-1e6 * (t - 0.25)))", 0.75),
        ("where(t > 0.5, sqrt(t - 0.5), 0)", 2 / 3 * 0.5**1.5),
        ("sin(20 * pi * t) > 0.9999", np.arccos(0.9999) / pi),
        ("where(abs(t - x) < 1e-5, 1, 0)", 2e-5),
        ("exp(-((t - x) / 1e-5)^2)", 1e-5 * sqrt(pi)),
        ("x * t * (t - 0.5) * (t - 1) + t", 0.5),
    ],
)
def test_nothing_hides_between_samples(source, heat):
    solution = solve(insulated(source, cells=(2,)), estimate=False)
    assert solution.field.mean() == pytest.approx(heat, rel=2e-4)
    assert solution.energy.generated == pytest.approx(heat, rel=2e-4)


def test_what_cannot_be_bounded_needs_a_step():
    source = "1 + (t * t > t^2 + 1e-13)"
    with pytest.raises(InputError, match=r"time\.step"):
        solve(insulated(source))
    assert solve(insulated(source, step=0.25), estimate=False).peak == pytest.approx(1)


def test_the_energy_balance_catches_a_missed_pulse(monkeypatch):
    meet = transient._meet_tolerance

    def without_jumps(request, timeline, chosen):
        blind = transient.make_timeline(System(parse_problem(insulated(0))), 1.0, False)
        return meet(request, blind, chosen)

    monkeypatch.setattr(transient, "_meet_tolerance", without_jumps)
    with pytest.raises(WorkError, match="unaccounted"):
        solve(insulated("1 + 1e6 * (0.3 < t < 0.300001)"), estimate=False)


@pytest.mark.parametrize("method", [None, "explicit", "implicit", "crank-nicolson"])
def test_every_method_balances_its_heat(method):
    problem = insulated("5 * (t < 0.04)", (6, 5), end=0.1, initial="x")
    problem["time"] |= {"method": method, "step": 1e-3} if method else {}
    problem["boundary"] |= {"left": {"value": 1}, "top": {"transfer": 3, "ambient": 0}}
    solution = solve(problem, estimate=False)
    energy = solution.energy
    assert energy.generated == pytest.approx(0.2)
    assert energy.stored == pytest.approx(solution.field.mean() - 0.5)
    assert energy.generated + energy.entered == pytest.approx(energy.stored, abs=1e-5)
    assert energy.imbalance < 1e-4


@pytest.mark.parametrize(
    ("source", "time", "value"),
    [
        ("cos(7 * t) * exp(-t)", pi / 14, (1 + 7 * exp(-pi / 14)) / 50),
        ("0.4321 - t", 0.4321, 0.4321**2 / 2),
    ],
)
def test_the_highest_value_lies_between_steps(source, time, value):
    solution = solve(insulated(source), estimate=False)
    assert solution.highest.value == pytest.approx(value, abs=2e-4 * solution.range)
    assert solution.highest.time == pytest.approx(time, abs=0.01)


def test_flows_at_the_end_hold_beside_a_good_conductor():
    problem = insulated(0, (32, 8), end=1e4)
    problem["equation"] = {"conductivity": "where(x < 0.5, 1e-3, 1e6)"}
    problem["boundary"] |= {"left": {"value": 0}, "right": {"value": 100}}
    flows = solve(problem, estimate=False).flows
    assert (flows["left"], flows["right"]) == pytest.approx((-0.2, 0.2), rel=1e-3)


def test_a_trace_and_its_history(hopcell):
    arguments = "--history", "h.csv", "--history", "h.png", "--json"
    result = hopcell("solve", EXAMPLES / "power_trace.toml", *arguments).json
    assert result["regions"]["rod"] == pytest.approx({"mean": 14, "peak": 14})
    header, *rows = Path("h.csv").read_text().splitlines()
    assert header == "time,peak,probe middle,mean rod,peak rod"
    time, *columns = np.loadtxt(rows, delimiter=",").T
    for column in columns:
        assert column == pytest.approx(np.interp(time, [0, 2, 2.5, 5, 10], [0, 2, 4, 4, 14]))
    assert Path("h.png").exists()


@pytest.mark.parametrize(
    ("table", "keys", "outcome"),
    [
        ("t;P (W)\n0;1\n0,5;3\n", {}, 2),
        ("time,a,A\n0,1,2\n2,1,9\n", {"column": "A"}, 2),
        ("0 0\n0.5 2\n", {"interpolate": True}, 1.5),
        ("time,p\n0,0\n0.5,2\n0.5,0\n", {"interpolate": True}, 0.5),
        ("time (ms),p\n0,0\n250,4\n", {"time_scale": 1e-3, "scale": 2}, 6),
        ("time (ms),p\n0,0\n250,4\n", {}, "time_scale"),
        ("time,p\n0,1\n2,1\n1,1\n", {}, "earlier"),
        ("time,p\n5,1\n6,1\n", {}, "time 0"),
        ("row,time,p\n0,0,1\n1,6,1\n", {"column": "p"}, "first column"),
        ("time,cpu,gpu\n0,1,1\n", {"column": "cpus"}, "'cpu'"),
        ("time,cpu,gpu\n0,1,1\n", {}, "column must be"),
    ],
)
def test_series(tmp_path, table, keys, outcome):
    (tmp_path / "p.csv").write_text(table)
    problem = insulated({"series": str(tmp_path / "p.csv")} | keys)
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            solve(problem)
    else:
        assert solve(problem, estimate=False).peak == pytest.approx(outcome, rel=1e-6)


def test_a_longer_trace_takes_hardly_more_solves_and_matches_the_steps(tmp_path, monkeypatch):
    def heated(samples):
        watts = np.random.default_rng(0).random((samples, 2))
        np.savetxt(tmp_path / "p.csv", np.c_[np.arange(samples) * 0.01, watts], delimiter=",")
        series = [{"series": str(tmp_path / "p.csv"), "column": column} for column in (2, 3)]
        problem = insulated(0, (9, 7), end=samples * 0.01)
        problem["region"] = [
            {"from": [0.1, 0.2], "to": [0.3, 0.35], "power": series[0], "conductivity": 50}
        ]
        problem["boundary"] |= {"right": {"transfer": 5, "ambient": series[1]}}
        return solve(problem, estimate=False)

    short = heated(3)
    assert heated(1500).updates < 3 * short.updates
    monkeypatch.setattr(transient, "project", lambda *arguments: None)
    stepped = heated(3)
    assert (short.method, stepped.method) == ("krylov", "runge-kutta")
    assert short.field == pytest.approx(stepped.field, abs=2e-4 * short.range)


def test_a_steady_start():
    problem = insulated("4 * (t < 0.25)", initial="steady")
    problem["equation"]["loss"] = 2
    snapshots = solve(problem, snapshots=4, estimate=False).snapshots
    assert snapshots[0].field == pytest.approx(0.5)
    assert snapshots[1].field == pytest.approx(2 - 1.5 * exp(-0.5), abs=1e-4)
