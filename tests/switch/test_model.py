"""The switch's parameters, frames and scoreboard."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopcell.golden.spec.switch import PAGE_BEATS, SwitchParameters
from hopcell.golden.switch.frames import Stream, random_frames
from hopcell.golden.switch.model import faults

TWO = SwitchParameters(2, 2, data_width=32)


def frames(sizes, dests, seed=0):
    return random_frames(TWO, np.array(sizes), np.array(dests), np.random.default_rng(seed))


def arrival(sent, order):
    """An output's stream from (input, beat) pairs."""
    fields = {n: np.array([sent[i].fields[n][k] for i, k in order]) for n in sent[0].fields}
    return Stream(fields, np.array([source for source, _ in order]))


def test_frames_end_with_the_bytes_that_are_left():
    stream = frames([9, 4, 2], [1, 0, 1])
    assert stream.fields["keep"].ravel().tolist() == [15, 15, 1, 15, 3]
    assert stream.fields["last"].ravel().tolist() == [0, 0, 1, 1, 1]
    assert stream.peer.tolist() == [1, 1, 1, 0, 1]


@pytest.mark.parametrize(
    ("order", "complaint"),
    [
        ([(0, 0), (0, 1), (1, 0), (0, 2)], None),
        ([(1, 0), (0, 0), (0, 1), (0, 2)], None),
        ([(0, 0), (1, 0), (0, 1), (0, 2)], "middle of a frame"),
        ([(0, 2), (0, 0), (0, 1), (1, 0)], "vector 0, m00_axis_tdata: expected"),
        ([(0, 0), (0, 1), (0, 2)], "expected 4 beats, got 3"),
        ([(0, 0), (0, 1), (1, 0), (1, 0)], "expected 3 beats from input 0, got 2"),
    ],
)
def test_the_scoreboard_allows_only_whole_frames_in_flow_order(order, complaint):
    sent = [frames([8, 3], [0, 0]), frames([4], [0], seed=1)]
    found = list(faults(sent, [arrival(sent, order)]))
    assert complaint in found[0] if complaint else not found


@given(st.integers(2, 32), st.integers(1, 64), st.integers(64, 65_536))
def test_at_least_half_of_any_buffer_is_usable(outputs, beat_bytes, size):
    p = replace(TWO, outputs=outputs, data_width=8 * beat_bytes, buffer_bytes=size)
    assert (p.pages - p.spare_pages) * PAGE_BEATS * beat_bytes >= size / 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--ports", 1], "from 2 to 32"),
        (["--outputs", 33], "from 2 to 32"),
        (["--data-width", 12], "multiple of 8"),
        (["--data-width", 1024], "from 8 to 512"),
        (["--buffer-bytes", 0], "buffer"),
        (["--buffer-bytes", 1 << 40], "buffer"),
        (["--queue-bytes", 1 << 20], "queue"),
        (["--dest-width", 1], "dest width"),
    ],
)
def test_impossible_parameters_are_refused(hopcell, flags, cause):
    assert hopcell("generate", "switch", *flags, "--name", "s", "--out", ".").refused(cause)
