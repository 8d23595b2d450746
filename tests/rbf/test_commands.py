import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hopcell.golden.rbf.baselines import BASELINES
from hopcell.golden.rbf.training import Recipe, fit
from hopcell.tools.rbf.forecasts import follow
from hopcell.tools.rbf.logs import follow_log, read_log
from hopcell.tools.rbf.models import load_model, save_model
from hopcell.tools.rbf.track import Choices

LOG = Path(__file__).parents[2] / "examples/delay/ping.txt"
LINES = LOG.read_text().splitlines(keepends=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("rbf") / "model"
    save_model(fit(read_log(LOG), Recipe(steps=2)), path)
    return path


def test_read_and_read_back(hopcell):
    result = hopcell("delay", "read", LOG, "--out", "rtt.csv", "--json").json
    assert len(result["rtt_ms"]) == 3000
    assert result["rtt_ms"].count(None) == result["lost"] > 0
    assert hopcell("delay", "read", "rtt.csv", "--json").json == result
    Path("marked").write_text("20\n9999\n21\n")
    assert hopcell("delay", "read", "marked", "--lost-at", 9999, "--json").json["lost"] == 1
    assert hopcell("delay", "read", "rtt.csv", "--out", "rtt.csv").refused("overwrite")


def test_fit_and_predict(hopcell, model):
    assert hopcell("delay", "fit", LOG, "--out", "m.json", "--steps", 2, "--seed", 3).code == 0
    assert load_model("m.json") == load_model(model)
    result = hopcell("delay", "predict", "m.json", LOG, "--json", "--out", "p.csv").json
    assert [value is None for value in result["predicted_ms"]] == [True] * 20 + [False] * 2980
    assert [each["step"] for each in result["ahead"]] == [1, 2]
    assert result["ahead"][0]["low_ms"] < result["next_ms"] < result["ahead"][0]["high_ms"]
    assert len(Path("p.csv").read_text().splitlines()) == 3001


def test_the_simulated_core_gives_the_fixed_point_forecasts(hopcell, model):
    Path("log").write_text("".join(LINES[:40]))
    arguments = "delay", "predict", model, "log", "--json"
    exact, fixed = hopcell(*arguments).json, hopcell(*arguments, "--fixed-point").json
    assert hopcell(*arguments, "--backend", "icarus").json == fixed != exact
    assert fixed["next_ms"] == pytest.approx(exact["next_ms"], abs=0.02)


def test_a_version_1_model_still_opens(hopcell):
    layer = {"method": "paper", "window": 4, "spread": 1, "scale_ms": 10, "offset_ms": 5}
    network = {"layer": layer | {"centres": [[0, 0, 0, 0]]}, "weights": [[1, 2]]}
    network |= {"margins": [[-0.1, 0.2]], "coverage": 0.9, "format": "hopcell-rbf", "version": 1}
    Path("m.json").write_text(json.dumps(network))
    Path("log").write_text("5\n5\n5\n15\n")
    result = hopcell("delay", "predict", "m.json", "log", "--json").json
    assert result["ahead"] == [{"step": 1, "ms": 25, "low_ms": 24, "high_ms": 27}]
    assert hopcell("generate", "rbf", "--model", "m.json", "--out", "x").refused("robust")
    for change, cause in (({"version": 2}, "version 2"), ({"weights": [[1]]}, "2 finite numbers")):
        Path("m.json").write_text(json.dumps(network | change))
        assert hopcell("delay", "predict", "m.json", "log").refused(cause)


def test_a_live_ping_is_answered_line_by_line(hopcell, model):
    command = [Path(sys.executable).with_name("hopcell"), "delay", "predict", model, "--json-lines"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as live:
        live.stdin.write(LINES[0])
        answers = []
        for line in LINES[1:26]:
            live.stdin.write(line)
            live.stdin.flush()
            answers.append(json.loads(live.stdout.readline())["next_ms"])
    assert live.returncode == 0
    whole = hopcell("delay", "predict", model, LOG, "--json").json["predicted_ms"]
    assert answers == pytest.approx(whole[1:26])


def test_a_late_reply_revises_a_live_loss(model):
    lines = [*LINES[:22], "no answer yet for icmp_seq=22\n", LINES[22], LINES[25]]
    updates = list(follow(load_model(model), follow_log(lines, "input", Choices())))[21:]
    seen = [(update.sample, bool(np.isnan(update.rtt_ms))) for update in updates]
    assert seen == [(21, True), (21, False), (22, True), (23, True), (24, False)]


def test_each_late_reply_gets_a_forecast(model):
    lines = (Path(__file__).parent / "logs/late_replies.txt").read_text().splitlines()
    updates = follow(load_model(model), follow_log(lines, "input", Choices()))
    replies = [update for update in updates if update.rtt_ms > 0]
    assert len(replies) == sum("bytes from" in line for line in lines)
    assert all(600 < update.next_ms < 700 for update in replies[19:])


def test_evaluate_names_the_winner(hopcell):
    result = hopcell("delay", "evaluate", LOG, "--json", "--plot", "e.png").json
    assert list(result["scores"]) == ["rbf", "no_units", *BASELINES]
    assert result["train_samples"] == 2100
    assert result["scores"]["rbf"]["ratio"] < 0.85
    Path("sawtooth").write_text("\n".join(str(20 + n % 7) for n in range(600)))
    assert "The network wins" in hopcell("delay", "evaluate", "sawtooth").out
    assert Path("e.png").stat().st_size > 10_000
    Path("ramp").write_text("\n".join(map(str, range(300))))
    assert (
        "A baseline wins: last value"
        in hopcell("delay", "evaluate", "ramp", "--method", "paper").out
    )


def test_a_model_is_loaded_into_a_core_that_exists(hopcell, model):
    assert hopcell("generate", "rbf", "--name", "core", "--out", ".").code == 0
    writes = hopcell("delay", "weights", model, "core.json", "--out", "w.csv", "--json").json
    manifest = json.loads(Path("core.json").read_text())
    places = [
        [(r["name"], r["address"]) for r in each]
        for each in (writes["writes"], manifest["registers"])
    ]
    assert places[0] == places[1]
    assert len(Path("w.csv").read_text().splitlines()) == 1 + 42 + 4 * 16 + 2
    assert hopcell("delay", "fit", LOG, "--window", 10, "--out", "short.json").code == 0
    assert hopcell("delay", "weights", "short.json", "core.json").refused("a window of 20")


def test_reproduce(hopcell):
    trials = hopcell("reproduce", "rbf", "--json").json["trials"]
    errors = [trial["score"]["mae_ms"] for trial in trials]
    assert errors[0] < errors[1] / 2, "scoring on the mean flatters the network"
    assert errors[4] < errors[3]
    assert Path("out/rbf.png").exists()


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("".join(LINES[:10]), [], "too short"),
        ("Request timed out.\n" * 80, [], "all 80 pings were lost"),
        ("1\n" * 80, ["--goal", 0.1], "paper method"),
        ("1\n" * 80, ["--spread", "nan"], "spread"),
        ("1\n" * 80, ["--window", 2], "window"),
        ("1\n" * 80, ["--column", "rtt"], "no column 'rtt'"),
    ],
)
def test_bad_input_writes_nothing(hopcell, text, flags, cause):
    Path("log").write_text(text)
    assert hopcell("delay", "fit", "log", "--out", "m.json", *flags).refused(cause)
    assert hopcell("delay", "evaluate", "log", *flags).refused(cause)
    assert not Path("m.json").exists()


def test_bad_forecasts(hopcell, model):
    Path("log").write_text("1\n2\n")
    assert hopcell("delay", "predict", model, "log").refused("needs 20 replies")
    assert hopcell("delay", "predict", model, LOG, "--step", 3).refused("for 3 steps")
    assert hopcell("delay", "predict", model, LOG, "--step", 0).refused("from 1 to 100")
    assert hopcell("delay", "predict", LOG, model).refused("not a model")
    onto_itself = hopcell("delay", "predict", model, LOG, "--out", model)
    assert onto_itself.refused("overwrite")
    assert "not a model" not in onto_itself.err
