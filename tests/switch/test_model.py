"""The switch's parameters, frames and scoreboard."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.switch import SwitchParameters
from hopcell.golden.switch.fairness import lossless_shares
from hopcell.golden.switch.frames import Stream, as_beats, random_frames, resized
from hopcell.golden.switch.model import Scoreboard, routes
from hopcell.tools.flow.cores import choose

TWO = SwitchParameters(2, 2, data_width=32)


def frames(sizes, dests, seed=0, parameters=TWO):
    rng = np.random.default_rng(seed)
    return random_frames(parameters, 0, np.array(sizes), np.array(dests), rng)


def arrival(sent, order):
    """An output's stream from (input, beat) pairs."""
    names = ("data", "keep", "last")
    fields = {name: np.array([sent[i].fields[name][k] for i, k in order]) for name in names}
    return Stream(fields | {"id": as_beats([source for source, _ in order])})


def test_frames_end_with_the_bytes_that_are_left():
    stream = frames([9, 4, 2], [1, 0, 1])
    assert stream.column("keep").tolist() == [15, 15, 1, 15, 3]
    assert stream.column("last").tolist() == [0, 0, 1, 1, 1]
    assert stream.column("dest").tolist() == [1, 1, 1, 0, 1]


@pytest.mark.parametrize(
    ("order", "complaint"),
    [
        ([(0, 0), (0, 1), (1, 0), (0, 2)], None),
        ([(1, 0), (0, 0), (0, 1), (0, 2)], None),
        ([(0, 0), (1, 0), (0, 1), (0, 2)], "middle of a frame"),
        ([(0, 2), (0, 0), (0, 1), (1, 0)], "vector 0, m00_axis_tdata: expected"),
        ([(0, 0), (0, 1), (0, 2)], "expected 1 beats from input 1, got 0"),
        ([(0, 0), (0, 1), (1, 0), (1, 0)], "expected 3 beats from input 0, got 2"),
    ],
)
def test_the_scoreboard_allows_only_whole_frames_in_flow_order(order, complaint):
    sent = [frames([8, 3], [0, 0]), frames([4], [0], seed=1)]
    found = list(Scoreboard(TWO, sent).faults([arrival(sent, order)]))
    assert complaint in found[0] if complaint else not found


@pytest.mark.parametrize(
    ("beats", "is_allowed"), [([0, 1, 3], True), ([2], True), ([3, 2], False), ([1, 2], False)]
)
def test_a_switch_that_drops_may_lose_whole_frames_only(beats, is_allowed):
    sent = [frames([8, 4, 4], [0, 0, 0])]
    scoreboard = Scoreboard(replace(TWO, drop_when_full=True), sent)
    found = list(scoreboard.faults([arrival(sent, [(0, beat) for beat in beats])]))
    assert bool(found) != is_allowed


def test_the_scoreboard_refuses_a_value_that_its_port_cannot_carry():
    with pytest.raises(InputError, match="tdest"):
        Scoreboard(TWO, [frames([4], [2])])


def test_tdest_names_the_outputs_and_the_class():
    ranged = replace(TWO, dest_ranges=((1, 4), (4, 5)), multicast=True, priorities=3)
    masks, classes = routes(ranged, 0, np.array([0, 1, 4, 5 | 1 << 3, 6 | 3 << 3]))
    assert (masks.tolist(), classes.tolist()) == ([0, 1, 3, 2, 0], [0, 0, 0, 1, 2])


@pytest.mark.parametrize(
    ("outputs", "dest_width", "masks"),
    [(4, 3, [1, 1, 2, 2, 4, 4, 8, 8]), (3, 2, [1, 2, 4, 0]), (1, 2, [1, 1, 1, 1])],
)
def test_flat_ports_route_by_the_top_bits_as_axis_switch_does(outputs, dest_width, masks):
    p = SwitchParameters(2, outputs, dest_width=dest_width, output_dest_width=1, flat_ports=True)
    assert routes(p, 0, np.arange(1 << dest_width))[0].tolist() == masks


@given(st.lists(st.integers(1, 300), min_size=1, max_size=5), st.sampled_from([8, 16, 96, 1024]))
def test_a_frame_is_the_same_after_a_change_of_width_and_back(sizes, width):
    stream = frames(sizes, [0] * len(sizes))
    again = resized(resized(stream, 32, width), width, 32)
    assert again.column("keep").tolist() == stream.column("keep").tolist()
    assert again.lengths.tolist() == stream.lengths.tolist()
    whole = stream.column("keep") == 15
    assert (again.column("data")[whole] == stream.column("data")[whole]).all()


def test_a_held_back_source_frees_room_at_its_other_outputs():
    rates = [[0.8, 0.2], [1, 0], [0, 1]]
    assert lossless_shares(rates) == pytest.approx(np.array([[0.5, 0.125], [0.5, 0], [0, 0.875]]))


@given(st.integers(1, 32), st.integers(1, 128), st.integers(128, 65_536), st.integers(1, 8))
def test_at_least_half_of_any_buffer_is_usable(outputs, beat_bytes, size, priorities):
    p = SwitchParameters(2, outputs, 8 * beat_bytes, size, priorities=priorities)
    assert p.usable_beats * beat_bytes >= size / 2


@pytest.mark.parametrize(("ports", "beats"), [(2, 512), (4, 1024), (8, 1536), (16, 2048)])
@pytest.mark.parametrize("width", [8, 30, 512])
def test_the_default_buffer_holds_as_many_beats_at_any_width(ports, beats, width):
    assert choose("switch", ports=ports, data_width=width).buffer_beats == beats


def test_generate_says_what_buffer_it_built(hopcell):
    result = hopcell("generate", "switch", "--ports", 2, "--buffer-bytes", 64, "--out", ".")
    assert "1,280 bytes of buffer" in " ".join(result.out.split())


def test_lists_are_read_in_any_base():
    p = choose("switch", dest_ranges="0-3, 0x10-0x1f,08", connections="0b011 7 1")
    assert (p.dest_ranges, p.connections) == (((0, 3), (16, 31), (8, 8)), (3, 7, 1))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--ports", 1], "two inputs or two outputs"),
        (["--outputs", 33], "from 1 to 32"),
        (["--data-width", 1025], "from 1 to 1,024"),
        (["--buffer-bytes", 0], "buffer"),
        (["--buffer-bytes", 1 << 40], "buffer"),
        (["--queue-bytes", 1 << 20], "queue"),
        (["--dest-width", 1], "dest width"),
        (["--priorities", 9], "priorities"),
        (["--dest-ranges", "0-2,2-3,4"], "overlap"),
        (["--dest-ranges", "0,1"], "3 outputs but 2"),
        (["--input-weights", "1,x,2"], "whole numbers"),
        (["--class-weights", "1,2"], "1 priorities but 2"),
        (["--class-weights", "3"], "two priorities"),
        (["--connections", "011,001,010"], "0b011"),
        (["--turn-beats", 8], "without no_last"),
        (["--idle-clocks", 8], "without no_last"),
        (["--max-frame-bytes", 9000], "without whole frames"),
        (["--drop-bad-frames"], "tuser"),
        (["--input-widths", "64,24,64"], "multiple or a divisor"),
    ],
)
def test_impossible_parameters_are_refused(hopcell, flags, cause):
    assert hopcell("generate", "switch", *flags, "--name", "s", "--out", ".").refused(cause)
