"""The user's own equations: exact answers, random equations, and what must be refused."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.integrate import quad, solve_ivp
from scipy.special import erf, exprel

from hopcell.golden.cnn.cells.vectors import cell_vectors
from hopcell.golden.cnn.equations.compiler import Stepping
from hopcell.golden.cnn.equations.planning import plan_steps
from hopcell.golden.cnn.equations.schemes import RUNGE_KUTTA
from hopcell.golden.cnn.equations.timeline import cuts_in_time
from hopcell.golden.cnn.equations.trial import run_trial
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.cnn.equations.reader import parse_equations
from hopcell.tools.cnn.solve import solve
from hopcell.tools.flow.design import design_of

EXAMPLES = Path(__file__).parents[2] / "examples" / "equations"


def problem(fields, cells=(32,), end=1.0, boundary="periodic", size=None, **more):
    fields = {"u": fields} if not isinstance(next(iter(fields.values())), dict) else fields
    return {
        "grid": {"size": size or [1] * len(cells), "cells": list(cells)},
        "fields": fields,
        "boundary": boundary if isinstance(boundary, dict) else {"all": boundary},
        "time": {"end": end, **more.pop("time", {})},
        **more,
    }


def centres(count):
    return (np.arange(count) + 0.5) / count


@pytest.mark.parametrize(
    ("name", "exact", "within"),
    [
        ("burgers_front", 0.268941, 1e-4),
        ("fisher_front", 0.293756, 3e-4),
        ("membrane", -0.858216, 1e-4),
        ("plume", 0.555556, 4e-4),
    ],
)
def test_the_examples_give_their_exact_answers(name, exact, within):
    solution = solve(EXAMPLES / f"{name}.toml")
    ((probe,),), report = ([*each.values()] for each in solution.probes.values()), solution.report()
    assert abs(probe - exact) < min(within, 3 * (report["error_estimate"] + report["solver_error"]))
    assert report["solver_error"] <= 1e-4 * report["range"]


def test_gray_scott_follows_numpy_and_reports_its_true_error():
    document = tomllib.loads((EXAMPLES / "gray_scott.toml").read_text())
    document["grid"]["cells"], document["time"]["end"] = [128, 128], 500
    solution = solve(document, estimate=False)
    x, y = np.meshgrid(*[256 * centres(128)] * 2, indexing="ij")
    u = 1 - 0.5 * np.exp(-((x - 128) ** 2 + (y - 120) ** 2) / 200)
    v = 0.5 * np.exp(-((x - 124) ** 2 + (y - 128) ** 2) / 150)

    def laplace(f):
        return (sum(np.roll(f, shift, axis) for shift in (-1, 1) for axis in (0, 1)) - 4 * f) / 4

    for _ in range(500):
        growth = u * v * v
        u, v = (
            u + 0.16 * laplace(u) - growth + 0.035 * (1 - u),
            v + 0.08 * laplace(v) + growth - 0.095 * v,
        )
    pairs = zip(solution.fields.values(), (u, v), solution.readings.values(), strict=True)
    error = max(abs(own - exact).max() / reading.range for own, exact, reading in pairs)
    assert 0 < error < 1e-4
    assert solution.rounding_error == pytest.approx(error, rel=1e-3)


TERMS = (
    *("u * v", "v^3", "u / (2 + v^2)", "sin(3 * u)", "exp(-v)", "tanh(u - v)", "sqrt(2 + u)"),
    *("abs(v)", "max(u, v)", "where(x < 0.5, u, v^2)", "cos(2 * pi * x) * v", "sin(5 * t)"),
    *("sin(x - t)", "(2 + v)^k", "hypot(u, 1)", "log(3 + u)", "k * (1 - u)", "u * x * t"),
)
NUMPY = {
    name: getattr(np, name) for name in ("sin", "cos", "exp", "tanh", "sqrt", "where", "hypot")
}
NUMPY |= {"log": np.log, "max": np.maximum, "abs": np.abs, "pi": np.pi, "k": 0.7}


def random_equations(seed):
    """Two periodic fields, and their twenty steps of Euler's in NumPy."""
    random = np.random.default_rng(seed)
    cells = [int(count) for count in random.integers(4, 9, 1 + seed % 3)]
    moved = ("d_dx(u)", "d_dx(u * v)", f"d_d{'xyz'[len(cells) - 1]}(d_dx(v^2 + u))")
    rates = {
        name: f"0.01 * laplace({name}) + 0.05 * {random.choice(moved[: 1 + min(len(cells), 2)])}"
        + "".join(f" + {random.normal():.3f} * {term}" for term in random.choice(TERMS, 3))
        for name in "uv"
    }
    values = {name: random.uniform(-0.5, 0.5, cells) for name in "uv"}
    fields = {name: {"rate": rates[name], "initial": values[name]} for name in "uv"}
    steps = {"step": 0.005, "method": "explicit"}
    document = problem(fields, cells, 0.1, time=steps, constants={"k": 0.7})

    def slope(axis):
        return lambda f: (np.roll(f, -1, axis) - np.roll(f, 1, axis)) * cells[axis] / 2

    def laplace(f):
        return sum(
            (np.roll(f, 1, a) + np.roll(f, -1, a) - 2 * f) * n * n for a, n in enumerate(cells)
        )

    names = NUMPY | {f"d_d{name}": slope(axis) for axis, name in enumerate("xyz")}
    names |= {"laplace": laplace, "x": centres(cells[0]).reshape(-1, *[1] * (len(cells) - 1))}
    for step in range(20):
        known = names | values | {"t": step * 0.005}
        texts = {name: rate.replace("^", "**") for name, rate in rates.items()}
        values = {n: values[n] + 0.005 * eval(texts[n], known) for n in "uv"}  # noqa: S307
    return document, values


@pytest.mark.parametrize("seed", range(6))
def test_random_equations_meet_the_tolerance_against_numpy(seed):
    (document, exact), tolerance = random_equations(seed), (1e-4, 1e-9)[seed == 3]
    solution = solve(document, tolerance=tolerance, estimate=False)
    for name, values in exact.items():
        assert (
            abs(solution.fields[name] - values).max() <= tolerance * solution.readings[name].range
        )


def test_a_simulator_gives_the_same_bits_on_random_equations():
    document = random_equations(0)[0]
    document["time"]["end"] = 0.015
    model, core = (
        solve(document, backend=backend, stages=2, estimate=False)
        for backend in ("golden", "icarus")
    )
    assert all(np.array_equal(model.fields[name], core.fields[name]) for name in "uv")


def test_a_generated_cell_has_vectors_with_and_without_an_overflow():
    core = solve(problem({"rate": "u^2", "initial": 1}, [4], 0.5), estimate=False).parameters
    flags = {job.expect["m_axis_tuser"].any() for job in cell_vectors(core, 60, 1)}
    assert flags == {True, False}


SIDES = {
    "value": ({"value": "exp(-t) * cos(x)"}, {"value": "exp(-t) * cos(x)"}),
    "flux": ({"flux": 0}, {"flux": "-exp(-t) * sin(1)"}),
    "transfer": ({"flux": 0}, {"transfer": 2, "ambient": "exp(-t) * (cos(1) - sin(1) / 2)"}),
}


@pytest.mark.parametrize("kind", SIDES)
@pytest.mark.parametrize(
    "rate",
    [
        "laplace(u)",
        "divergence((1 + x) * gradient(u)) + x * u - d_dx(u)",
        "d_dx((1 + u^2) * d_dx(u)) + u^3 - 2 * u * (exp(-t) * sin(x))^2",
    ],
)
def test_every_side_and_operator_is_of_second_order(rate, kind):
    sides, errors = dict(zip(("left", "right"), SIDES[kind], strict=True)), []
    for count in (8, 16):
        document = problem({"rate": rate, "initial": "cos(x)"}, [count], 0.2, sides)
        solution = solve(document | {"probes": {"end": [1]}}, tolerance=1e-6, estimate=False)
        found = [*solution.fields["u"], solution.probes["end"]["u"]]
        errors.append(abs(found - np.exp(-0.2) * np.cos([*centres(count), 1])).max())
    assert errors[1] < 1e-3
    assert errors[0] / errors[1] > 3.2


def test_a_hinged_beam_and_a_mixed_system_keep_time():
    beam = {"acceleration": "-laplace(laplace(u))", "velocity": "pi^2 * sin(pi * x)"}
    solution = solve(problem(beam, [24], 0.1, {"all": {"value": 0}}), estimate=False)
    exact = np.sin(np.pi**2 * 0.1) * np.sin(np.pi * centres(24))
    assert abs(solution.fields["u"] - exact).max() < 2e-3
    fields = {"u": {"acceleration": "-u", "initial": 1}, "area": {"rate": "u"}}
    solution = solve(problem(fields, [1], 2), tolerance=1e-7)
    assert solution.fields["area"].item() == pytest.approx(np.sin(2), abs=2e-7)


def test_runge_kutta_is_of_fourth_order():
    equations = parse_equations(problem({"rate": "u * cos(t)", "initial": 1}, [1], 2))
    ends = [run_trial(Stepping(equations, RUNGE_KUTTA, n), 1).fields[-1].item() for n in (20, 40)]
    coarse, fine = np.abs(np.array(ends) - np.exp(np.sin(2)))
    assert 13 < coarse / fine < 19


def test_a_shock_and_a_step_do_not_oscillate():
    sides = {"left": {"value": 1}, "right": {"flux": 0}}
    shock = {"rate": "-d_dx(u^2 / 2)", "initial": "where(x < 0.25, 1, 0)"}
    solution = solve(problem(shock, [100], 0.8, sides), estimate=False)
    assert solution.method == "runge-kutta with a limiter"
    assert solution.fields["u"].mean() == pytest.approx(0.25 + 0.8 / 2, abs=1e-3)
    inflow = solve(problem({"rate": shock["rate"]}, [64], 1, sides), estimate=False).fields["u"]
    step = {"rate": "-d_dx(u)", "initial": "where(0.2 < x < 0.5, 1, 0)"}
    for values in (
        solution.fields["u"],
        inflow,
        solve(problem(step, [100]), estimate=False).fields["u"],
    ):
        assert -2e-3 < values.min() < 0.01
        assert 0.99 < values.max() < 1.002


def test_a_short_pulse_and_a_series_are_not_missed(tmp_path):
    pulse = problem({"rate": "where(0.4001 < t < 0.4021, 500, 0)"}, [1])
    assert solve(pulse).fields["u"].item() == pytest.approx(1, abs=1e-4)
    kick = problem({"acceleration": "1e8 * exp(-((t - 0.3) * 1e8)^2)"}, [1])
    assert solve(kick).fields["u"].item() == pytest.approx(0.7 * np.sqrt(np.pi), rel=1e-4)
    (tmp_path / "feed.csv").write_text("time,feed\n0,1\n0.5,3\n")
    fed = problem({"rate": "feed"}, [1], constants={"feed": {"series": str(tmp_path / "feed.csv")}})
    assert solve(fed).fields["u"].item() == pytest.approx(2, abs=2e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e6)])
def test_units_and_offsets_do_not_matter(scale, offset):
    field = {"rate": "laplace(T)", "initial": f"{offset} + {scale} * sin(2 * pi * x)"}
    solution = solve(problem({"T": field}, end=0.01), estimate=False)
    values = solution.fields["T"]
    assert not solution.saturations
    decay = np.exp(-0.01 * (64 * np.sin(np.pi / 32)) ** 2)
    assert abs((values - offset) / scale - decay * np.sin(2 * np.pi * centres(32))).max() < 2e-4


def test_an_unstable_step_is_shortened():
    field = {"rate": "laplace(u)", "initial": "where(x < 0.5, 1, 0)"}
    solution = solve(problem(field, end=0.01, time={"step": 1e-3, "method": "explicit"}))
    assert solution.steps > 10
    assert 0 < solution.fields["u"].min() < solution.fields["u"].max() < 1


def test_steps_that_overshoot_a_reaction_are_shortened():
    steps = {"step": 1, "method": "explicit"}
    document = problem({"rate": "2.3 * u * (1 - u)", "initial": 0.5}, [4], 40, time=steps)
    assert solve(document, estimate=False).fields["u"] == pytest.approx(1, abs=1e-4)


def test_an_overflow_is_flagged_and_run_again_wider(monkeypatch):
    monkeypatch.setattr("hopcell.golden.cnn.equations.fitting.HEADROOMS", (0.2, 2))
    solution = solve(problem({"rate": "1"}, [4]), estimate=False)
    assert solution.saturations == 1
    assert solution.fields["u"] == pytest.approx(1, abs=1e-4)


LORENZ = {
    "u": {"rate": "10 * (v - u)", "initial": 1},
    "v": {"rate": "u * (28 - w) - v"},
    "w": {"rate": "u * v - 8 / 3 * w"},
}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (problem({"rate": "u^2", "initial": 1}, [2], 2), r"blows up by t = 1\b"),
        (problem({"rate": "-1 + 0.01 * sqrt(u)", "initial": 1}, [2], 2), "blows up"),
        (problem(LORENZ, [1], 60), "chaotic"),
        (problem({"rate": "-1e12 * u", "initial": 1}, [2]), "too stiff"),
    ],
)
def test_what_cannot_be_solved_gets_a_plain_message(document, cause):
    with pytest.raises(WorkError, match=cause):
        solve(document)


def test_one_core_serves_a_parameter_study():
    def decay(k, rate="0.01 * laplace(u) - k * u"):
        return problem({"rate": rate, "initial": 1}, constants={"k": k})

    core = solve(decay(1.0), estimate=False).parameters
    for k in (0.3, 1.7, 3.0):
        solution = solve(decay(k), parameters=core, estimate=False)
        assert solution.parameters == core
        assert solution.fields["u"] == pytest.approx(np.exp(-k), abs=1e-4)
    with pytest.raises(InputError, match="too large for this core"):
        solve(
            decay(1.0) | {"fields": {"u": {**decay(1.0)["fields"]["u"], "initial": 9}}},
            parameters=core,
        )
    with pytest.raises(InputError, match="another form"):
        solve(decay(1.0, "-k * u^2"), parameters=core)


def test_names_stay_out_of_the_verilog():
    document = problem({"endmodule": {"rate": "-θ * endmodule", "initial": 1}}, constants={"θ": 2})
    verilog = design_of(replace(solve(document).parameters, stages=1)).verilog
    assert verilog.isascii()
    assert verilog.count("endmodule") == verilog.count("\nendmodule")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fields": {"u": {"rate": "__import__('os')"}}}, "unknown function"),
        ({"fields": {"u": {"rate": "laplacian(u)"}}}, "nearest known one is 'laplace'"),
        ({"fields": {"u": {"rate": "U"}}}, "unknown name 'U'"),
        ({"fields": {"u": {"rate": "d_dy(u)"}}}, "has no d_dy"),
        ({"fields": {"u": {"rate": "gradient(u)"}}}, "take its divergence"),
        ({"fields": {"u": {"rate": "divergence(u)"}}}, "divergence needs one"),
        ({"fields": {"u": {"rate": "u / (u - u)"}}}, "divides by 0"),
        ({"fields": {"u": {"rate": "u * log(x - 2)"}}}, "not a finite number"),
        ({"fields": {"u": {"rate": "laplace(" * 5 + "u" + ")" * 5}}}, "over 4 cells away"),
        ({"fields": {"u": {"rate": "laplace(" * 150 + "u" + ")" * 150}}}, "over 4 cells away"),
        ({"fields": {"u": {"rate": 1, "acceleration": 1}}}, "not both"),
        ({"fields": {"u": {"rate": 1, "velocity": 1}}}, "cannot have a velocity"),
        ({"fields": {"u": {"rate": 1, "initial": "u"}}}, "cannot use a field"),
        ({"fields": {"u": {"rate": "d_dt(u)"}}}, "there is no d_dt"),
        ({"fields": {"u": {"rate": "1 / u"}}}, "not a finite number at the start"),
        ({"fields": {"x": {"rate": 1}}}, "cannot have the name 'x'"),
        ({"fields": {name: {"rate": 1} for name in "abcde"}}, "number of fields"),
        (
            {"fields": {"u": {"rate": 1}, "v": {"rate": 1, "boundary": {"all": {"flux": 0}}}}},
            "for all",
        ),
        ({"equation": {"source": 1}}, "do not mix"),
        ({"time": {"end": 1, "method": "implicit"}}, "stepped explicitly"),
        ({"time": {"end": 1, "initial": 1}}, "its own initial"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        solve(problem({"rate": "u"}) | change)


def test_the_command_writes_each_field_and_generates_a_filled_core(hopcell):
    text = (EXAMPLES / "gray_scott.toml").read_text().replace("end = 2000", "end = 30")
    Path("spots.toml").write_text(text.replace("cells = [256, 256]", "cells = [32, 32]"))
    files = "--out", "f.csv", "--out", "f.png", "--out", "f.gif", "--history", "h.csv"
    files += "--history", "h.png"
    report = hopcell("solve", "spots.toml", *files, "--snapshots", 3, "--json").json
    assert list(report["probes"]["middle"]) == list(report["fields"]) == ["u", "v"]
    assert [snapshot["time"] for snapshot in report["snapshots"]] == [0, 10, 20, 30]
    assert Path("f_0003.csv").read_text().startswith("x,y,u,v\n")
    assert Path("h.csv").read_text().startswith("time,peak u,middle u,peak v,middle v\n")
    assert Image.open("f.gif").n_frames == 4
    sizes = "--fill", "--lanes", 1, "--tolerance", 0.01
    assert (
        hopcell(
            "generate", "cnn", "--problem", "spots.toml", *sizes, "--name", "spots", "--out", "."
        ).code
        == 0
    )
    assert '"stages": 26' in Path("spots.json").read_text()
    assert hopcell("solve", "spots.toml", "--config", "spots.json", "--tolerance", 0.01).code == 0
    too_tight = hopcell("solve", "spots.toml", "--config", "spots.json", "--tolerance", 1e-9)
    assert too_tight.code == 1
    assert "from float64" in too_tight.err


CLOSED = {"all": {"flux": 0}}


@pytest.mark.parametrize(
    ("pulse", "total"),
    [
        ("1e6 * exp(-(x - 1e6 * (t - 0.31))^2)", np.sqrt(np.pi)),
        ("1e6 * (abs(t - 0.31 - 1e-6 * x) < 1e-7)", 0.2),
    ],
)
def test_a_short_pulse_in_a_place_and_the_time_is_not_missed(pulse, total):
    values = solve(problem({"rate": pulse}, [8]), estimate=False).fields["u"]
    assert values == pytest.approx(total, rel=2e-4)


def test_a_pulse_in_one_spot_of_many_cells_is_among_those_followed():
    spot = "exp(-1e4 * ((x - 0.3)^2 + (y - 0.7)^2) - (1e7 * (t - 0.31))^2)"
    cuts = cuts_in_time(parse_equations(problem({"rate": spot}, [128, 128])), 0.1)
    assert (abs(cuts - 0.31) < 2e-7).sum() > 10


@pytest.mark.parametrize(
    "pulse",
    [
        "1 / (1 + (1e7 * (t - 0.1 - x / 2))^2) > 0.5",
        "(0 < t - 0.1 - x / 2 < 1e-7)",
        "u * (t > 0.1 + x / 2) * (t < 0.1 + 1e-7 + x / 2)",
    ],
)
def test_a_pulse_that_comes_to_each_cell_at_its_own_time_is_followed_in_all(pulse):
    cuts = cuts_in_time(parse_equations(problem({"rate": pulse}, [400])), 0.1)
    moments = 0.1 + centres(400) / 2
    assert (np.diff(cuts.searchsorted([moments - 2e-7, moments + 2e-7]), axis=0) >= 2).all()


def test_a_lone_jump_and_a_smooth_wave_do_not_stop_the_steps_for_every_cell():
    rate = "(t > x + y / 100) + sin(3 * (x + y - t))"
    assert len(cuts_in_time(parse_equations(problem({"rate": rate}, [64, 64])), 0.01)) <= 256


def test_a_shape_between_the_centres_keeps_its_total_or_is_refused():
    spot = "(hypot(x - 0.5, y - 0.5) < 0.01)"
    fields = {"u": {"rate": 0, "initial": f"1000 * {spot}"}, "v": {"rate": f"t * 2000 * {spot}"}}
    for values in solve(problem(fields, [16, 16]), estimate=False).fields.values():
        assert values.mean() == pytest.approx(0.1 * np.pi, rel=1e-3)
    with pytest.raises(InputError, match="too narrow for the grid"):
        solve(problem({"rate": f"where({spot}, 1 - u, -u)"}, [16, 16]))


def test_the_limiter_leaves_alone_what_is_not_carried_and_a_lake_at_rest():
    fields = {
        "u": {"rate": "-d_dx(u)", "initial": "x < 0.25"},
        "s": {"rate": "-s", "initial": "0.5 < x < 0.75"},
    }
    solution = solve(problem(fields, end=0.5), estimate=False)
    assert "limiter" in solution.method
    assert solution.fields["s"] == pytest.approx(np.repeat([0, 0, np.exp(-0.5), 0], 8), abs=1e-4)
    lake = {
        "h": {"rate": "-d_dx(q)", "initial": "1 - bed"},
        "q": {"rate": "-9.81 * h * d_dx(h + bed)"},
    }
    bed = {"bed": "0.3 * sin(pi * x)^2"}
    solution = solve(problem(lake, end=0.1, constants=bed), estimate=False)
    assert abs(solution.fields["q"]).max() < 1e-5


def test_a_lake_that_is_all_but_at_rest_is_not_called_chaotic():
    lake = {
        "h": {"rate": "-d_dx(q)", "initial": "1 - bed", "boundary": CLOSED},
        "q": {"rate": "-d_dx(q^2 / h) - 9.81 * h * d_dx(h + bed)"},
    }
    # The bed still slopes by 1e-11 at the walls, which stirs the water that much.
    bed = {"bed": "0.3 * exp(-(x - 5)^2)"}
    document = problem(lake, [200], 5, {"all": {"value": 0}}, [10], constants=bed)
    solution = solve(document, estimate=False)
    assert solution.method == "runge-kutta"
    assert abs(solution.fields["q"]).max() < 1e-10


def in_float64(rate, sides, count, end, initial=0):
    document = problem({"rate": rate, "initial": initial}, [count], end, sides)
    stepping = Stepping(parse_equations(document), RUNGE_KUTTA, 4 * count)
    return run_trial(stepping, 1).fields[-1].ravel()


@pytest.mark.parametrize(
    ("rate", "exact", "outlet"),
    [
        ("-d_dx(u)", "sin(3 * (x - t))", {"right": {"flux": 0}}),
        ("d_dx(1e-5 * d_dx(u) + (1 + x) * u)", "exp(2 * t) * (1 + x)", {"left": {"value": 0}}),
        ("-d_dx(u^2 / 2)", "(1 + x) / (1 + t)", {"right": {"flux": 0}}),
        ("-u * d_dx(u)", "(1 + x) / (1 + t)", {"right": {"value": 0}}),
    ],
)
def test_a_flow_leaves_through_a_side_to_second_order(rate, exact, outlet):
    errors = []
    for count in (32, 64):
        found = in_float64(rate, {"all": {"value": exact}} | outlet, count, 0.5, exact)
        errors.append(abs(found - eval(exact, NUMPY | {"x": centres(count), "t": 0.5})).max())  # noqa: S307
    assert errors[1] < max(errors[0] / 3.2, 1e-6)
    assert errors[1] < 2e-3


def test_a_pulse_at_the_outlet_is_read_right_and_diffusion_keeps_its_condition():
    pulse = {"rate": "-d_dx(u)", "initial": "exp(-30 * (x - 0.5)^2)"}
    document = problem(pulse, [100], 0.4, {"all": {"value": 0}}, probes={"outlet": [1]})
    solution = solve(document, estimate=False)
    assert solution.probes["outlet"]["u"] == pytest.approx(np.exp(-0.3), abs=5e-3)
    sides = {"left": {"value": 0}, "right": {"value": 1}}
    layer = in_float64("0.1 * laplace(u) - d_dx(u)", sides, 16, 1, "expm1(10 * x) / expm1(10)")
    assert layer[-1] == pytest.approx(np.exp(-10 / 32), abs=0.05)


def test_a_long_front_is_pulled_by_values_below_any_format():
    front = {"rate": "laplace(u) + u * (1 - u)"}
    sides = {"left": {"value": 1}, "right": {"flux": 0}}
    solution = solve(problem(front, [400], 160, sides, [400]), estimate=False)
    assert solution.bands
    assert solution.report()["solver_error"] <= 1e-4

    def rate(_, u):
        return np.diff(u, 2, prepend=2 - u[0], append=u[-1]) + u * (1 - u)

    exact = solve_ivp(rate, (0, 160), np.zeros(400), "DOP853", [160], max_step=0.2).y[:, -1]
    assert 300 < exact.sum() < 350
    assert abs(solution.fields["u"] - exact).max() < 1e-4


def test_a_table_has_room_for_half_and_twice_a_constant():
    def uptake(k):
        return problem({"rate": "-u / (k + u)", "initial": 1}, [1], constants={"k": k})

    core = solve(uptake(1), estimate=False).parameters
    for k in (0.5, 2):
        left = solve(uptake(k), parameters=core, estimate=False).fields["u"].item()
        assert k * np.log(left) + left == pytest.approx(0, abs=2e-4)


def test_the_error_function_takes_a_place_the_time_and_a_field():
    fields = {"u": {"rate": "erfc(u) + erf(u) + erf(t)", "initial": "erf(4 * x - 2)"}}
    gained = 1 + erf(1) + (np.exp(-1) - 1) / np.sqrt(np.pi)
    found = solve(problem(fields, [8]), estimate=False).fields["u"]
    assert found == pytest.approx(erf(4 * centres(8) - 2) + gained, abs=1e-4)


@pytest.mark.parametrize(
    ("rate", "sides", "steady"),
    [
        (
            "divergence(gradient(u) / where(x < 0.5, 1, 3))",
            ({"value": 0}, {"value": 2}),
            lambda x: np.where(x < 0.5, x, 3 * x - 1),
        ),
        (
            "d_dx(d_dx(u) - (x < 0.5))",
            ({"value": 0}, {"value": 0.5}),
            lambda x: np.minimum(x, 0.5),
        ),
        ("laplace((1 + u)^2)", ({"flux": 0.5}, {"value": 0}), None),
    ],
)
def test_a_flux_is_right_however_it_is_written(rate, sides, steady):
    document = problem({"rate": rate}, [8], 6, dict(zip(("left", "right"), sides, strict=True)))
    values = run_trial(Stepping(parse_equations(document), RUNGE_KUTTA, 2000), 1).fields[-1].ravel()
    if steady:
        assert values == pytest.approx(steady(centres(8)), abs=1e-9)
    else:
        slope = (1 + np.sqrt(5)) / 2
        assert values == pytest.approx(np.sqrt(1 + slope * (1 - centres(8))) - 1, abs=3e-4)


def test_fields_in_far_apart_units_take_the_same_steps():
    def plasma(unit):
        n = {"rate": f"0.1 * laplace(n) - n^2 * T / {unit}", "initial": f"{unit} * (1 + x)"}
        return problem({"n": n, "T": {"rate": f"n / {unit} - T^3", "initial": 1}}, [8], 1, CLOSED)

    assert solve(plasma(1e20), estimate=False).steps == solve(plasma(1), estimate=False).steps


def test_eulers_steps_are_not_taken_where_they_feed_a_wave():
    steps = {"step": 0.02, "method": "explicit"}
    wave = problem({"rate": "-d_dx(u)", "initial": "sin(4 * pi * x)"}, time=steps)
    solution = solve(wave, estimate=False)
    assert solution.method == "runge-kutta"
    assert abs(solution.fields["u"]).max() < 1


def test_the_range_and_the_estimate_hold_on_a_thin_grid():
    wave = {"acceleration": "laplace(u)", "initial": "cos(pi * y)"}
    solution = solve(problem(wave, [8, 4], 1.5, CLOSED))
    error = abs(solution.fields["u"] - np.cos(1.5 * np.pi) * np.cos(np.pi * centres(4))).max()
    assert solution.readings["u"].error_estimate == pytest.approx(error, rel=0.2)
    cooling = problem({"rate": "laplace(u)", "initial": 1}, [32], 0.1, {"all": {"value": 0}})
    assert 0.95 < solve(cooling, estimate=False).readings["u"].range <= 1


def test_solitons_are_not_taken_for_a_zigzag():
    """Zabusky and Kruskal's wave breaks into solitons that are a few cells wide."""
    wave = {"rate": "-u * d_dx(u) - 0.022^2 * d_dx(laplace(u))", "initial": "cos(pi * x)"}
    solution = solve(problem(wave, [128], 1.1, size=[2]), estimate=False)
    assert solution.method == "runge-kutta"
    assert solution.readings["u"].peak == pytest.approx(2.4, abs=0.2)


def test_noise_that_diffuses_takes_no_limiter():
    noise = np.random.default_rng(1).uniform(-1, 1, 32)
    field = {"rate": "0.5 * laplace(u) - 0.3 * d_dx(u)", "initial": noise}
    found = solve(problem(field, [32], 2, size=[32]), estimate=False).fields["u"]
    angles = 2 * np.pi * np.fft.fftfreq(32)
    exact = np.fft.ifft(
        np.fft.fft(noise) * np.exp(2 * (np.cos(angles) - 1 - 0.3j * np.sin(angles)))
    )
    assert found == pytest.approx(exact.real, abs=2e-4)


def planned(document):
    return plan_steps(parse_equations(document), 1e-2, 1).trial.fields[-1][:, 0, 0]


INLET = {"left": {"value": 1}, "right": {"flux": 0}}


def test_a_jump_that_central_differences_leave_standing_opens_or_moves():
    (traffic,) = planned(problem({"rate": "-d_dx(u * (1 - u))", "initial": "x < 0.5"}, [64], 0.25))
    assert traffic[20:44] == pytest.approx(1.5 - 2 * centres(64)[20:44], abs=0.02)
    (inflow,) = planned(problem({"rate": "-u * d_dx(u)"}, [64], 1, INLET))
    assert inflow.mean() == pytest.approx(0.5, abs=0.03)


def test_the_limiter_keeps_a_lake_level_over_a_step_and_lets_none_out():
    lake = {
        "h": {"rate": "-d_dx(q)", "initial": "1 - bed + 0.01 * (0.2 < x < 0.3)"},
        "q": {"rate": "-h * d_dx(h + bed)", "boundary": {"all": {"value": 0}}},
    }
    bed = 0.5 * (centres(64) > 0.7) + 0.1 * centres(64)
    constants = {"bed": "0.5 * (x > 0.7) + 0.1 * x"}
    depth, flow = planned(problem(lake, [64], 0.1, CLOSED, constants=constants))
    assert abs(flow[36:54]).max() < 1e-5
    assert (depth + bed).mean() == pytest.approx(1 + 0.01 * 6 / 64, abs=1e-12)


def test_a_pole_on_a_side_is_not_averaged():
    ball = {"rate": "d_dx(x^2 * d_dx(u)) / x^2", "initial": "sin(pi * x) / x"}
    (found,) = planned(problem(ball, [50], 0.1, {"left": {"flux": 0}, "right": {"value": 0}}))
    assert found == pytest.approx(np.pi * np.sinc(centres(50)) * np.exp(-0.1 * np.pi**2), abs=5e-3)


def test_a_rate_may_pass_through_zero_over_zero():
    """Hodgkin and Huxley's sodium gate, under a ramp that crosses −40 mV."""
    opening = "0.1 * (V + 40) / (1 - exp(-(V + 40) / 10))"
    fields = {"V": {"rate": 30, "initial": -65}, "m": {"rate": "alpha * (1 - m)"}}
    solution = solve(problem(fields, [1], 1.5, constants={"alpha": opening}), estimate=False)
    opened = quad(lambda t: 1 / exprel(-(30 * t - 25) / 10), 0, 1.5)[0]
    assert solution.fields["m"].item() == pytest.approx(-np.expm1(-opened), abs=1e-4)
    assert solution.parameters.cell.layers[0].width == 28


def test_a_function_may_range_over_many_decades():
    fields = {"h": {"rate": 0, "initial": "10^(-7 * x)"}, "u": {"rate": "sin(h) / h"}}
    found = solve(problem(fields, [16]), estimate=False).fields
    assert found["u"] == pytest.approx(np.sinc(10 ** (-7 * centres(16)) / np.pi), abs=1e-4)


def test_a_constant_may_name_a_part_of_an_equation():
    def parsed(rate, **constants):
        document = problem({"rate": rate}, [4, 4], constants={"k": 2} | constants)
        return parse_equations(document).fields["u"].change

    named = parsed("k * twice", slope="dot(gradient(u), gradient(u))", twice="2 * slope")
    assert named == parsed("k * (2 * (d_dx(u) * d_dx(u) + d_dy(u) * d_dy(u)))")
    chain = {"a0": "u"} | {f"a{n + 1}": f"laplace(a{n})" for n in range(150)}
    with pytest.raises(InputError, match="over 4 cells away"):
        parsed("a150", **chain)


def test_a_branch_that_is_not_taken_does_no_harm():
    rate = "where(u > 0, w / u + log(u), where(u < -0.3, sqrt(-u), 0)) + where(x < 2, 0, log(u))"
    u = np.array([-2, -0.5, -0.1, 0, 0, 0.25, 1, 3])
    fields = {"u": {"rate": 0, "initial": u}, "w": {"rate": 0, "initial": 1}, "v": {"rate": rate}}
    solution = solve(problem(fields, [8]), estimate=False)
    exact = np.r_[np.sqrt(-u[:2]), 0, 0, 0, 1 / u[5:] + np.log(u[5:])]
    assert solution.fields["v"] == pytest.approx(exact, abs=3e-4)
    assert not solution.saturations


@pytest.mark.parametrize("rate", ["w / u", "min(1 / u, 1)"])
def test_a_huge_reciprocal_does_not_make_a_field_look_at_rest(rate):
    tail = {"rate": 0, "initial": "exp(-100 * x)"}
    document = problem({"u": tail, "w": tail, "v": {"rate": rate}}, [8])
    trial = run_trial(Stepping(parse_equations(document), RUNGE_KUTTA, 1), 1)
    assert trial.spans[2] == pytest.approx(1)


def test_equations_that_turn_stiff_do_not_blow_up():
    oregonator = {
        "u": {"rate": "20 * (u - u^2 - 1.4 * v * (u - 0.002) / (u + 0.002))", "initial": 0.8},
        "v": {"rate": "u - v", "initial": 0.012},
    }
    assert planned(problem(oregonator, [1], 2))[0] == pytest.approx(0.0021, abs=1e-4)


def test_a_potential_carries_a_field_and_a_close_call_is_no_narrow_shape():
    drift = {"rate": "-divergence(u * gradient(well))", "initial": "0.1 < x < 0.3"}
    (found,) = planned(problem(drift, [32], 0.3, CLOSED, constants={"well": "x"}))
    assert found.min() > -1e-3
    mode = {"rate": "laplace(u) + d_dx(u) / x - u / x^2", "initial": "x * exp(-x^2 / 4)"}
    (found,) = planned(problem(mode, [40], 1, {"all": {"value": 0}}, [20]))
    x = 20 * centres(40)
    assert found == pytest.approx(x / 4 * np.exp(-(x**2) / 8), abs=5e-3)


def test_a_function_takes_a_step_and_a_branch_takes_its_own_places():
    rate = "1 / (1 + 3 * (u > 0.5)) + where(x > 0.5, u * sqrt(x - 0.5), max(u - u, x))"
    fields = {"u": {"rate": 0, "initial": "x"}, "v": {"rate": rate}}
    x = centres(8)
    exact = np.where(x > 0.5, 0.25 + x * np.sqrt(abs(x - 0.5)), 1 + x)
    assert solve(problem(fields, [8]), estimate=False).fields["v"] == pytest.approx(exact, abs=2e-4)
