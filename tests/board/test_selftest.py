from pathlib import Path

import numpy as np
import pytest

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.tools.board import bitstream, system
from hopcell.tools.flow.cores import choose
from hopcell.tools.scheduler.voq_core import CORE

TINY = VoqParameters(2, 2)


@pytest.mark.parametrize("parameters", [TINY, choose("router")], ids=["scheduler", "router"])
def test_good_core_passes(simulated_board, parameters):
    board = simulated_board(parameters, "icarus")
    assert board.verdict() == b"PASS\r\n"
    assert board.leds == {"passed": True, "failed": False}


@pytest.mark.parametrize("fault", ["last bit of last beat", "a beat that never comes"])
def test_planted_fault_fails(simulated_board, monkeypatch, fault):
    (good,) = CORE.vectors(TINY, 8, 1)
    expected = good.expect["m_axis_tdata"].copy()
    if fault == "last bit of last beat":
        expected[-1] ^= np.uint64(8)
    else:
        expected = np.concatenate([expected, expected[:1]])
    monkeypatch.setattr(
        CORE, "vectors", lambda *_: [Exchange(good.send, {"m_axis_tdata": expected})]
    )
    monkeypatch.setattr(system, "patience_for", lambda latency: 100)
    board = simulated_board(TINY, "icarus")
    assert board.verdict() == b"FAIL\r\n"
    assert board.leds == {"passed": False, "failed": True}


def test_bitstream_meets_timing(hopcell, tmp_path):
    flags = ["scheduler", "--voq", "--ports", 2, "--board", "ulx3s", "--json"]
    result = hopcell("bitstream", *flags).json
    assert result["fmax_mhz"] >= result["clock_mhz"] == 25
    assert 'gpio0__io" SITE "L2"' in (Path(result["logs"]) / "top.lpf").read_text()
    assert b"LFE5U" in (tmp_path / result["file"]).read_bytes()[:64]


@pytest.mark.parametrize("baud", [1_700_000, 2_500_000, 2_950_000])
def test_bit_rate_that_the_bridge_lacks_is_refused(hopcell, baud):
    assert hopcell("bitstream", "router", "--board", "ulx3s", "--baud", baud).refused("nearest")


@pytest.mark.parametrize("board, clock", [("ecpix5", 25), ("ulx3s", 6.25)])
def test_clock_is_halved_twice_at_the_default_bit_rate(
    hopcell, tmp_path, monkeypatch, board, clock
):
    (tmp_path / "top.tim").write_text(f"Max frequency for clock 'clk': {clock + 1} MHz")
    (tmp_path / "top.bit").touch()
    monkeypatch.setattr(bitstream, "cached", lambda *_: tmp_path)
    flags = ["scheduler", "--voq", "--ports", 2, "--board", board, "--json"]
    assert hopcell("bitstream", *flags).json["clock_mhz"] == clock
