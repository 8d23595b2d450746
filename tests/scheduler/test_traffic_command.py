import pytest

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
        ("--trace", "0,0,1\n0,0,0\n", "already has a cell"),
        ("--trace", "0,0,1\n1,0,2\n", "from 0 to 1"),
        ("--trace", "0.5,0,1\n", "whole number"),
        ("--trace", "0,1\n", "three columns"),
    ],
)
def test_bad_files_are_refused(hopcell, saved, flag, text, cause):
    assert hopcell("traffic", "--ports", 2, flag, saved(text)).refused(cause)
