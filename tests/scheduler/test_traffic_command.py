import numpy as np
import pytest

from hopcell import InputError, run_traffic
from hopcell.golden.scheduler.arrivals import Trace

TRACE = "slot,input,output\n0,0,1\n0,1,1\n0,2,1\n5,2,0\n"
MATRIX = "2,1,0\n0,2,1\n1,0,2\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file.csv").write_text(text)
        return "file.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        TRACE,
        TRACE.replace("slot,input,output\n", "").replace(",", " "),
        "Captured cells\n\nDst;Time;Src\n0;5;2\n1;0;0\n\n1;0;1\n1;0;2\n",
    ],
)
def test_trace_runs_until_its_last_cell_has_left(hopcell, saved, text):
    result = hopcell("traffic", "--voq", "--trace", saved(text), "--json").json
    assert (result["ports"], result["slots"], result["queued"]) == (3, 6, 0)
    assert (result["mean_delay"], result["p99_delay"]) == ((0 + 1 + 2 + 0) / 4, 2)


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        "0,5;0,25;0\r\n0;0,5;0,25\r\n0,25;0;0,5\r\n",
        "Rates\n,0,1,2\n0,2,1,0\n1,0,2,1\n2,1,0,2\n",
        "from,to A,to B,to C\n0,2,1,0\n1,0,2,1\n2,1,0,2\n",
    ],
)
def test_matrix_gives_the_result_of_its_pattern(hopcell, saved, text):
    job = ["traffic", "--voq", "--load", 0.7, "--slots", 2000, "--json"]
    named = hopcell(*job, "--ports", 3, "--pattern", "diagonal").json
    assert hopcell(*job, "--matrix", saved(text)).json == named


def test_flows_and_plot_are_written(hopcell, saved, tmp_path):
    job = ["traffic", "--voq", "--matrix", saved(MATRIX), "--slots", 1000, "--load", 0.5]
    result = hopcell(*job, "--flows", "flows.csv", "--plot", "load.png", "--json").json
    rows = [line.split(",") for line in (tmp_path / "flows.csv").read_text().splitlines()[1:]]
    assert len(rows) == 6
    assert sum(int(row[3]) for row in rows) == round(result["throughput"] * 3 * 900)
    assert (tmp_path / "load.png").read_bytes().startswith(b"\x89PNG")


def test_fairness_shows_a_flow_that_is_held_back(hopcell, saved):
    # Inputs 0 and 1 share an output and get half of what they offer; input 2 gets all.
    job = ["traffic", "--voq", "--matrix", saved("1,0,0\n1,0,0\n0,0,1\n"), "--buffer", 8]
    result = hopcell(*job, "--scheduler", "islip", "--slots", 5000, "--json").json
    assert result["fairness"] == pytest.approx(2**2 / (3 * 1.5))
    assert result["max_min_fairness"] == pytest.approx(1)


def test_the_job_gives_what_the_command_prints(hopcell, saved):
    printed = hopcell("traffic", "--voq", "--matrix", saved(MATRIX), "--slots", 500, "--json").json
    rates = np.loadtxt(MATRIX.splitlines(), delimiter=",")
    assert run_traffic(voq=True, matrix=rates, slots=500).report() == printed


def test_dropping_from_the_longest_queue_spares_a_flow_to_an_idle_output():
    rates = np.array([[0.7, 0.3], [1, 0]])
    lost = {
        drop: run_traffic(voq=True, matrix=rates, buffer=64, drop=drop, slots=5000).flows.dropped
        for drop in ("arriving", "longest", None)
    }
    assert lost[None][0, 1] == lost["longest"][0, 1] == 0 < lost["arriving"][0, 1]


@pytest.mark.parametrize(
    "cells", [[[1, 0], [0, 0], [0, 0]], [[0], [0], [2]], [[0, 0], [1, 1], [0, 1]], [[], [], []]]
)
def test_an_impossible_trace_from_python_is_refused(cells):
    with pytest.raises(InputError):
        Trace(*np.array(cells, np.int64), ports=2)


def test_idle_switch_has_no_delay_to_report(hopcell):
    result = hopcell("traffic", "--load", 0, "--slots", 10, "--json").json
    assert (result["throughput"], result["mean_delay"]) == (0, None)


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--ports 1", "ports"),
        ("--load 1.5", "load"),
        ("--load nan", "load"),
        ("--buffer 0", "buffer"),
        ("--slots 0", "slots"),
        ("--slots 10 --warmup 10", "warmup"),
        ("--voq --window 4", "--window"),
        ("--voq --scheduler window", "--window"),
        ("--window 2 --scheduler sticky", "--voq"),
        ("--window 2 --drop longest", "virtual output queues"),
        ("--scheduler mwm --backend verilator", "no gateware"),
        ("--plot load.txt", ".png"),
    ],
)
def test_bad_flags_are_refused(hopcell, flags, cause):
    assert hopcell("traffic", *flags.split()).refused(cause)


@pytest.mark.parametrize(
    "flag, text, cause",
    [
        ("--matrix", "1,2\n3,4\n5,6\n", "N rows of N"),
        ("--matrix", "1,2\n-3,4\n", "line 2"),
        ("--matrix", "0,0\n0,0\n", "is 0"),
        ("--matrix", MATRIX, "3 ports"),
        ("--matrix", "0,1\n5,2\n2,5\n", "lines 1 to 3"),
        ("--matrix", "from,to A\n0,1\n1,2\n", "lines 2 to 3"),
        ("--matrix", "src,dst,rate\n0,1,5\n1,0,2\n1,1,3\n", "lists flows"),
        ("--matrix", "1,2\n3,\n", "line 2"),
        ("--trace", "time,cycle,in,out\n0,5,0,1\n", "call the right one 'slot'"),
        ("--trace", "time (ns),in,out\n0,0,1\n64,0,1\n", "in slots"),
        ("--trace", "slot,in,out,cells\n0,0,1,1\n1,0,1,4\n", "line 3"),
        ("--trace", "0,0,1\n0,0,0\n", "already has a cell"),
        ("--trace", "0,0,1\n1,0,2\n", "from 0 to 1"),
        ("--trace", "0.5,0,1\n", "whole number"),
        ("--trace", "0,1\n", "three columns"),
    ],
)
def test_bad_files_are_refused(hopcell, saved, flag, text, cause):
    assert hopcell("traffic", "--ports", 2, flag, saved(text)).refused(cause)
