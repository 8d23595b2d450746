from pathlib import Path

import pytest

from hopcell.tools.demo import POISSON


def test_demo_runs_both_arrays_without_a_mismatch(hopcell, tmp_path):
    result = hopcell("demo", "--json").json
    assert result["mismatches"] == 0
    assert result["poisson"]["series"] == pytest.approx(0.0736713533, abs=1e-10)
    assert result["poisson"]["centre"] == pytest.approx(0.0736713533, rel=1e-3)
    throughput = result["scheduler"]["throughput"]
    assert sorted(throughput, key=throughput.get) == ["fifo", "window", "islip", "hopfield", "mwm"]
    for part in ("scheduler", "poisson"):
        assert (tmp_path / result[part]["plot"]).read_bytes().startswith(b"\x89PNG")


def test_installed_problem_is_the_example():
    example = Path(__file__).parents[1] / "examples" / "problems" / POISSON.name
    assert POISSON.read_text() == example.read_text()
