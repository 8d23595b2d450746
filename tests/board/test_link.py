"""The board's top level behind a pseudo-terminal, with the real host code on the other side."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopcell.golden.beats import Looping
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.board import wire
from hopcell.tools.board.device import Board, open_board
from hopcell.tools.cnn.images.filtering import apply_template
from hopcell.tools.cnn.solve import solve
from hopcell.tools.flow.cores import choose, entry_of

ARRAY = choose("cnn", stages=2)
GRID_BEATS = 256
PLATE = """
grid = { size = [1, 1], cells = [6, 5] }
equation = { source = "1 + x" }
boundary = { all = { value = 0 } }
time = { end = 0.05, step = 0.002, method = "explicit" }
probes = { centre = [0.5, 0.5] }
"""


@pytest.fixture
def board(simulated_board):
    board = simulated_board(ARRAY, grid_beats=GRID_BEATS)
    assert board.verdict() == b"PASS\r\n"
    return board


def spoiling(seed):
    """Flips a bit in, cuts short, or loses about a quarter of what goes by."""
    rng = random.Random(seed)

    def spoil(data):
        at, luck = rng.randrange(len(data)), rng.randrange(12)
        flipped = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        return {0: flipped, 1: data[:at], 2: b""}.get(luck, data)

    return spoil


def replay(device):
    for exchange in entry_of(ARRAY).core.vectors(ARRAY, 200, 3):
        got = device.exchange(exchange.send, {name: len(b) for name, b in exchange.expect.items()})
        for name, beats in exchange.expect.items():
            np.testing.assert_array_equal(got[name], beats, name)


@given(st.binary(min_size=1, max_size=40), st.data())
def test_any_packet_comes_through_and_a_flipped_bit_does_not(packet, data):
    framed = bytearray(wire.frame(packet)[1:-1])
    assert wire.END not in framed
    assert wire.unframe(bytes(framed)) == packet
    framed[data.draw(st.integers(0, len(framed) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    assert wire.unframe(bytes(framed)) is None


def test_board_matches_the_model(board, plug_in):
    with open_board(ARRAY, plug_in(board)) as device:
        assert isinstance(device, Looping)
        replay(device)


def test_damaged_and_truncated_packets_change_no_result(board, plug_in, monkeypatch):
    monkeypatch.setattr(wire, "SPARE_SECONDS", 0.03)
    monkeypatch.setattr(wire, "ATTEMPTS", 1000)
    board.towards_board = spoiling(1)
    spoil = spoiling(2)
    board.towards_host = lambda data: spoil(data) if wire.END in data else data
    with open_board(ARRAY, plug_in(board)) as device:
        replay(device)
    assert device.wire.resent > 5


def test_board_with_another_core_is_refused(board, plug_in):
    with pytest.raises(InputError, match="another core"):
        with open_board(choose("cnn", stages=3), plug_in(board)):
            pass


def test_silent_board_is_an_error(board, plug_in, monkeypatch):
    monkeypatch.setattr(wire, "SPARE_SECONDS", 0.01)
    board.towards_board = lambda data: b""
    with pytest.raises(WorkError, match="no board answers"), open_board(ARRAY, plug_in(board)):
        pass


def test_solve_gives_the_models_bits_and_keeps_the_grid_on_the_board(
    hopcell, simulated_board, plug_in, tmp_path, monkeypatch
):
    (tmp_path / "plate.toml").write_text(PLATE)
    board = simulated_board(ARRAY, grid_beats=GRID_BEATS)
    loops, loop = [], Board.loop
    monkeypatch.setattr(Board, "loop", lambda *call: loops.append(len(call[2])) or loop(*call))
    job = ["solve", "plate.toml", "--preset", "small", "--stages", 2, "--json"]
    on_board = hopcell(*job, "--backend", "serial", "--port", plug_in(board), "--out", "board.npy")
    assert on_board.json["probes"] == hopcell(*job, "--out", "model.npy").json["probes"]
    assert (tmp_path / "board.npy").read_bytes() == (tmp_path / "model.npy").read_bytes()
    assert max(loops) > 2


def test_a_generated_array_keeps_the_grid_on_the_board_too(simulated_board, plug_in, monkeypatch):
    wave = {"acceleration": "(1 + x) * laplace(u)", "initial": "sin(pi * x)"}
    problem = {
        "grid": {"size": [1], "cells": [7]},
        "fields": {"u": wave},
        "boundary": {"all": {"value": 0}},
        "time": {"end": 0.25, "step": 0.05, "method": "explicit"},
    }
    model = solve(problem, lanes=2, stages=2, estimate=False)
    port = plug_in(simulated_board(model.parameters, grid_beats=16))
    loops, loop = [], Board.loop
    monkeypatch.setattr(Board, "loop", lambda *call: loops.append(len(call[2])) or loop(*call))
    board = solve(problem, parameters=model.parameters, backend=f"serial:{port}", estimate=False)
    assert np.array_equal(board.fields["u"], model.fields["u"])
    assert loops == [3]


def test_one_run_time_board_filters_with_any_template(simulated_board, plug_in):
    core = choose("cnn", template="edge", run_time=True, stages=1)
    backend = f"serial:{plug_in(simulated_board(core, grid_beats=64))}"
    ring = np.pad(np.pad(np.zeros((3, 4), bool), 1, constant_values=True), 1)
    filled = apply_template(ring, "fill-holes", core=core, backend=backend).picture > 0
    assert np.array_equal(filled, np.pad(np.ones((5, 6), bool), 1))
    shadow = apply_template(ring, "shadow", core=core, backend=backend).picture > 0
    assert np.array_equal(shadow, np.logical_or.accumulate(ring[:, ::-1], axis=1)[:, ::-1])


@pytest.mark.parametrize(
    "flags, cause", [([], "--port"), (["--port", "absent"], "cannot open the serial port")]
)
def test_missing_port_is_refused(hopcell, tmp_path, flags, cause):
    (tmp_path / "plate.toml").write_text(PLATE)
    assert hopcell("solve", "plate.toml", "--backend", "serial", *flags).refused(cause)
