import csv
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from distributed import LocalCluster
from hypothesis import given
from hypothesis import strategies as st

from hopcell.tools.sweep.report import _series, front
from hopcell.tools.sweep.run import run_sweep


def plan(folder, grid, slots=2000):
    path = folder / "plan.toml"
    path.write_text(f'command = "traffic"\n[fixed]\nvoq = true\nslots = {slots}\n[grid]\n{grid}\n')
    return path


def finished(folder):
    return list((folder / "out" / "plan" / "points").glob("[!.]*.json"))


@pytest.fixture
def long_sweep(tmp_path):
    """A running sweep of eight slow points, of which at least one has finished."""
    path = plan(tmp_path, f"seed = {list(range(8))}", slots=1_000_000)
    command = [sys.executable, "-m", "hopcell.tools.cli", "sweep", path, "--jobs", "1", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # Tests that run in the background would pass on an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=heed, **pipes) as process:
        while not finished(tmp_path) and process.poll() is None:
            time.sleep(0.02)
        yield process
        process.kill()


def test_rows_equal_single_runs_and_a_failed_point_loses_nothing_else(hopcell, tmp_path):
    (tmp_path / "=rates.csv").write_text("1,2\n2,1\n")
    path = plan(tmp_path, 'matrix = ["=rates.csv"]\nload = [0.5, 7, 0.9]')
    outcome = hopcell("sweep", path, "--jobs", 1, "--json")
    result = json.loads(outcome.out)
    assert (outcome.code, result["failed"]) == (1, 1)
    with (tmp_path / result["table"]).open() as table:
        rows = list(csv.DictReader(table))
    single = ["traffic", "--voq", "--slots", 2000, "--matrix", "=rates.csv", "--json"]
    assert float(rows[2]["mean_delay"]) == hopcell(*single, "--load", 0.9).json["mean_delay"]
    assert "load must be" in rows[1]["error"]
    assert rows[0]["matrix"] == "'=rates.csv"
    assert (tmp_path / result["plot"]).read_bytes().startswith(b"\x89PNG")

    path = plan(tmp_path, 'load = [0.9, 0.5]\nmatrix = ["=rates.csv"]')
    assert hopcell("sweep", path, "--json").json["reused"] == 2
    (tmp_path / "=rates.csv").write_text("1,0\n2,1\n")
    assert hopcell("sweep", path, "--jobs", 1, "--json").json["reused"] == 0


def test_interrupted_sweep_resumes(long_sweep, hopcell, tmp_path):
    long_sweep.send_signal(signal.SIGINT)
    assert "Traceback" not in long_sweep.communicate()[1]
    kept = {path: path.stat().st_mtime_ns for path in finished(tmp_path)}
    assert long_sweep.returncode == 130
    assert 0 < len(kept) < 8
    result = hopcell("sweep", "plan.toml", "--jobs", 1, "--json").json
    assert (result["reused"], result["failed"]) == (len(kept), 0)
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in kept.items())


def test_lost_local_worker_loses_no_point(long_sweep):
    children = psutil.Process(long_sweep.pid).children()
    (worker,) = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
    worker.kill()
    result = json.loads(long_sweep.communicate()[0])
    assert (result["points"], result["failed"]) == (8, 0)


def test_cluster_gives_the_same_rows_though_it_loses_a_worker(hopcell, tmp_path):
    path = plan(tmp_path, f"seed = {list(range(6))}", slots=300_000)
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        victims = [cluster.workers[0].pid]

        def lose_a_worker(share):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)

        result = run_sweep(path, cluster=cluster.scheduler_address, progress=lose_a_worker)
    assert (result.failed, victims) == (0, [])
    single = hopcell("traffic", "--voq", "--slots", 300_000, "--seed", 5, "--json").json
    assert result.rows[5]["throughput"] == single["throughput"]


def test_each_method_is_a_series_and_its_interval_is_not():
    rows = [{"rate": 7, "methods.saw.blocking": 0.1, "methods.saw.intervals.blocking": 0.01}]
    assert _series(rows, [], "rate", "blocking") == {"saw": [(7, 0.1)]}


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1))
def test_front_is_the_points_that_none_beats(points):
    beaten = {p for p in points for q in points if q != p and q[0] <= p[0] and q[1] >= p[1]}
    assert front(points) == sorted(set(points) - beaten)


@pytest.mark.parametrize(
    "text, cause",
    [
        ('command = "traffic"\n[grid]\nlod = [1]', "'load'"),
        ('command = "traffic"\n[grid]\nload = ["high"]', "not a valid float"),
        ('command = "traffic"\n[grid]\nload = []', "at least one value"),
        ('command = "traffic"\n[grid]\nload = 1', "array"),
        ('command = "traffic"\n[grid]\nplot = ["a.png"]', "overwrite"),
        ('command = "traffic"\n[grid]\nmatrix = ["absent.csv"]', "absent.csv"),
        ('command = "traffic"\n[grid]\nload = [1]\n[fixed]\nload = 1', "both"),
        ('command = "synth"\n[grid]\nseed = [1]', "core"),
        ('command = "solve"\n[grid]\nseed = [1]', "solve"),
        ('command = "traffic"\nversion = 2\n[grid]\nseed = [1]', "version"),
        (f'command = "traffic"\n[grid]\nseed = {[1] * 999}\nslots = {[9] * 999}', "100,000"),
        ("command = ", "TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_plans_are_refused_before_any_work(hopcell, tmp_path, text, cause):
    (tmp_path / "plan.toml").write_text(text)
    assert hopcell("sweep", "plan.toml").refused(cause)
    assert not (tmp_path / "out").exists()
