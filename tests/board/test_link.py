"""The board's top level behind a pseudo-terminal, with the real host code on the other side."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopcell.golden.beats import Looping
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.board import wire
from hopcell.tools.board.device import open_board
from hopcell.tools.flow.cores import choose, entry_of

ARRAY = choose("cnn", stages=2)
GRID_BEATS = 256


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
