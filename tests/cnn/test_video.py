import ctypes
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hopcell.golden.cnn.images.pictures import from_levels, to_levels
from hopcell.golden.cnn.video.iterations import iterations_of
from hopcell.golden.cnn.video.model import Stream, filter_frame, find_frames, stream_of
from hopcell.golden.registers import RegisterPort
from hopcell.golden.spec.cnn.template import Template, around
from hopcell.golden.spec.cnn.template_library import TEMPLATES
from hopcell.golden.spec.cnn.video import COUNTERS, PRESETS, VideoParameters, lasting, size_word
from hopcell.tools.cnn.images.filtering import apply_template
from hopcell.tools.cnn.video.core import CORE
from hopcell.tools.flow.cores import choose, entry_of
from hopcell.tools.flow.design import design_of
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.simulate import simulate

from .drivers import OK, OUT_OF_RANGE, TIMED_OUT, WRONG_CORE, CompiledDriver

PROBLEMS = Path(__file__).parents[2] / "examples/problems"
# Shares its Verilator build with the checks of every core.
SMALL = PRESETS["small"]
ITERATIONS = [2, 1]
# No two weights are alike, and neighbours compete, which takes 28 bits.
LOPSIDED = Template(
    ((0.02, -0.11, 0.05), (0.13, 1.4, 0.07), (-0.03, 0.09, 0.17)),
    ((0.3, -0.2, 0.1), (-0.5, 0.6, 0.4), (0.25, -0.15, -0.35)),
    z=-0.1,
    initial="inverse",
    boundary=0.4,
    step=0.25,
    time=0.25,
)


def noise(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


@pytest.fixture
def device():
    with open_device(SMALL, "verilator") as running:
        yield running


def registers(device):
    return RegisterPort(device, SMALL.registers(ITERATIONS))


def passed(device, stream, pixels, **timing):
    """The next `pixels` that come out."""
    names = [f"m_axis_t{name}" for name in Stream._fields]
    got = device.exchange(stream.beats("s_axis"), dict.fromkeys(names, pixels), **timing)
    return Stream(*(got[name][:, 0] for name in names))


def filtered(frames, iterations=ITERATIONS):
    return stream_of(filter_frame(SMALL, frame, iterations) for frame in frames)


@pytest.mark.parametrize(
    "chain",
    [
        (LOPSIDED, Template(around(0.5), around(0.25), 0.1, 0.3, step=0.5, time=1)),
        (TEMPLATES["edge"], lasting(TEMPLATES["components"], 2)),
        (TEMPLATES["threshold"],),
    ],
    ids=["fine-weights", "binary", "no-line-buffer"],
)
def test_bench_on_icarus(chain):
    assert simulate(VideoParameters(chain, 9, 5), "icarus", count=130).messages == []


def test_the_bench_finds_a_planted_fault(tmp_path):
    faulty, planted = re.subn(r"\bcleaning <= .*;", "cleaning <= 0;", design_of(SMALL).verilog)
    (tmp_path / "faulty.v").write_text(faulty)
    assert planted
    assert simulate(SMALL, "icarus", count=130, verilog=tmp_path / "faulty.v").mismatches


def test_the_core_gives_the_pixels_of_filter(hopcell, device):
    frames = noise(3, 24, 40)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(f"in{number}.png")
    assert hopcell("generate", "cnn", "--video", "--name", "eye", "--out", ".").code == 0
    files = [f"in{number}.png" for number in range(3)]
    # These stages are the template core's, and leave the video core's times alone.
    flags = "--config", "eye.json", "--stages", 1
    assert hopcell("filter", *files, *flags, "--out", "%d.png").code == 0
    wanted = stream_of(np.asarray(Image.open(f"{number}.png")) for number in (1, 2, 3))
    registers(device)["size"] = size_word(40, 24)
    got = passed(device, stream_of(frames), frames.size, idle=0.2, stall=0.3)
    assert np.array_equal(got, wanted)


@pytest.mark.parametrize(
    ("name", "iterations"),
    [("blur", 1), ("sharpen", 1), ("edge", 1), ("corner", 1), ("threshold", 8), ("grey-edge", 9)],
)
def test_a_template_without_a_time_gets_the_iterations_to_settle(name, iterations):
    core = choose("cnn", video=True, template=name)
    assert iterations_of(core) == [iterations]
    frame = np.hstack([noise(64, 64), noise(64, 64) // 8 + 112])
    settled = to_levels(apply_template(from_levels(frame), name).picture, deep=False)
    assert np.array_equal(filter_frame(core, frame, [iterations]), settled)
    assert not np.array_equal(filter_frame(core, frame, [iterations - 1]), settled)


def test_half_way_between_levels_is_the_even_one():
    half_way = np.arange(255) + 0.5
    for one in 65_535, 65_535 << 16:
        codes = one - half_way * 2 * one / 255
        assert np.array_equal(to_levels(codes / one, deep=False), np.rint(half_way))
        assert np.array_equal(to_levels((codes + 1) / one, deep=False), half_way - 0.5)


@pytest.mark.parametrize(
    ("lines", "repaired", "counted"),
    [
        ([[1, 2], [3, 4, 5, 6]], [[1, 2, 2, 2], [3, 4, 5, 6]], "short_lines"),
        ([[1, 2, 3, 4, 5], [6, 7, 8, 9]], [[1, 2, 3, 4], [6, 7, 8, 9]], "long_lines"),
        ([[1, 2, 3, 4]], [[1, 2, 3, 4], [4, 4, 4, 4]], "short_frames"),
        ([[1, 2, 3, 4], [5, 6, 7, 8], [9]], [[1, 2, 3, 4], [5, 6, 7, 8]], "long_frames"),
    ],
)
def test_repairs(lines, repaired, counted):
    frames, counts = find_frames(stream_of([map(np.array, lines), noise(2, 4)]), 4, 2)
    assert [frame.tolist() for frame in frames] == [repaired, noise(2, 4).tolist()]
    assert +counts == {"frames_in": 2, "frames_out": 2, counted: 1}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9), st.integers(0, 3)), max_size=60))
def test_a_good_frame_comes_out_right_after_anything(beats):
    good = stream_of(noise(1, 3, 5))
    rubbish = np.array([(200 * p, user == 0, last == 0) for p, user, last in beats]).reshape(-1, 3)
    stream = Stream(
        *(np.append(a.astype(b.dtype), b) for a, b in zip(rubbish.T, good, strict=True))
    )
    frames, counts = find_frames(stream, 5, 3)
    with open_device(SMALL, "verilator") as device:
        port = registers(device)
        port["size"] = size_word(5, 3)
        got = passed(device, stream, sum(map(np.size, frames)), idle=0.3, stall=0.3)
        assert {name: port[name] for name in COUNTERS} == {name: counts[name] for name in COUNTERS}
    assert np.array_equal(got, filtered(frames))
    assert np.array_equal(np.array(got)[:, -15:], filtered(noise(1, 3, 5)))


def test_a_source_with_blanking_is_never_held_up(device):
    """The lines of 1080p60 take 2,200 clocks. Three empty ones are enough for this chain."""
    frames = noise(2, 20, 1920)
    registers(device)["size"] = size_word(1920, 20)
    frame, row, column = np.indices(frames.shape).reshape(3, -1)
    due = 1000 + (frame * 23 + row) * 2200 + column
    start = device.clocks
    got = passed(device, stream_of(frames), frames.size, not_before={"s_axis_t": due})
    assert np.array_equal(device.times["s_axis_t"] - start, due)
    assert np.array_equal(got, filtered(frames))


def test_latency_and_rate(device):
    registers(device)["size"] = size_word(1920, 4)
    frames = noise(3, 4, 1920)
    due = np.full(frames.size, 1000)
    passed(device, stream_of(frames), frames.size, not_before={"s_axis_t": due})
    entered, left = device.times["s_axis_t"], device.times["m_axis_t"]
    assert entered[-1] - entered[0] == frames.size - 1
    assert left[0] - entered[0] == design_of(SMALL).manifest["latency"]


def test_settings_wait_for_the_next_frame(device):
    port, old, new = registers(device), noise(1, 4, 6), noise(1, 2, 9)
    port["size"] = size_word(6, 4)
    stream = np.hstack([stream_of(old), stream_of(new)])
    passed(device, Stream(*stream[:, :8]), 0)
    port["size"], port["iterations0"] = size_word(9, 2), 1
    got = passed(device, Stream(*stream[:, 8:]), old.size + new.size)
    assert np.array_equal(got, np.hstack([filtered(old), filtered(new, [1, 1])]))


@pytest.mark.parametrize(("word", "shape"), [(0, (1, 4)), (size_word(65_535, 2), (2, 1920))])
def test_a_size_out_of_range_counts_as_the_nearest(word, shape, device):
    registers(device)["size"] = word
    frames = noise(2, *shape)
    assert np.array_equal(passed(device, stream_of(frames), frames.size), filtered(frames))


def test_c_driver(device, tmp_path):
    elsewhere = """int eye_check_elsewhere(void) {
        uint32_t memory[1] = {EYE_BUILD + 1};
        hopcell_bus bus = hopcell_mapped_bus(memory);
        return eye_check(&bus);
    }"""
    driver = CompiledDriver(SMALL, "eye", tmp_path, elsewhere).attach(device)
    assert driver.check() == OK
    assert [driver.set_size(*size) for size in [(3, 2), (1921, 2), (8, 0)]] == [OUT_OF_RANGE] * 3
    assert [driver.set_iterations(*each) for each in [(2, 0), (1, 2)]] == [OUT_OF_RANGE] * 2
    assert [driver.set_size(6, 2), driver.set_iterations(0, 1)] == [OK, OK]
    frames = noise(1, 2, 6)
    passed(device, stream_of([[frames[0, 0], np.append(frames[0, 1], frames[0, 0])]]), 0)
    assert driver.stop(3) == TIMED_OUT
    dropped = passed(device, stream_of(255 - frames), frames.size)
    assert np.array_equal(dropped, filtered(frames, [1, 1]))
    assert driver.stop(3) == OK
    driver.start()
    assert np.array_equal(passed(device, stream_of(frames), frames.size), dropped)
    counters = (ctypes.c_uint32 * 6)()
    driver.read_counters(counters)
    assert list(counters) == [2, 2, 0, 1, 0, 0]
    assert driver.check_elsewhere() == WRONG_CORE


def test_flags_make_the_chain():
    timed = choose("cnn", video=True, template=["sharpen", "despeckle"], time=[np.inf, 0.5])
    assert [each["iterations"] for each in CORE.facts(timed).details["templates"]] == [1, 4]
    assert choose("cnn", video=True, template="smooth", stages=16) == PRESETS["fast"]
    assert iterations_of(choose("cnn", "fast", video=True, stages=5)) == [5]


@pytest.mark.parametrize(
    ("template", "time", "iterations", "step"),
    [
        ("smooth", 2, 16, 1 / 8),
        ("smooth", 0.7, 11, 1 / 16),
        ("despeckle", 1, 8, 1 / 8),
        ("blur", np.inf, 1, 1),
        ("threshold", np.inf, 8, 1),
        (Template(around(2, 1), initial="image"), np.inf, 16, 1 / 8),
    ],
)
def test_stages_bound_the_iterations(template, time, iterations, step):
    core = choose("cnn", video=True, template=template, time=time, stages=16)
    assert (iterations_of(core), 2.0 ** -core.chain[0].codes.shift) == ([iterations], step)


def test_a_build_that_outgrows_the_device_says_so():
    assert "not fit" not in CORE.facts(PRESETS["fast"]).summary
    long = choose("cnn", "fast", video=True, stages=40)
    assert "does not fit an ECP5-85F" in CORE.facts(long).summary
    narrow = choose("cnn", video=True, template=LOPSIDED, time=8, columns=320)
    assert re.search(r"needs about [\d,]+ flip-flops", CORE.facts(narrow).summary)
    crowded = choose("cnn", video=True, template=LOPSIDED, time=6, columns=320)
    assert "may not route" in CORE.facts(crowded).summary

    rod = choose("cnn", problem=PROBLEMS / "layered_rod.toml", self_contained=True)
    board = replace(rod, resident=replace(rod.resident, shape=(1, 2000, 20), image=()))
    assert "not fit" not in entry_of(rod).core.facts(rod).summary
    assert re.search(r"needs [\d.]+ Mbit in about", entry_of(rod).core.facts(board).summary)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--video --template smooth", "needs a time"),
        ("--video --template despeckle --time 100", "800 steps of 1/8"),
        ("--video --template blur --template edge --time 1", "once for each"),
        ("--video --template smooth --time 9 --stages 16", "at least 18 stages"),
        ("--video --template wraps.toml", "frame buffer"),
        ("--video --columns 3", "columns must be"),
        ("--video --lanes 2", "--lanes does not apply"),
        ("--template blur --template edge", "takes one --template"),
    ],
)
def test_refusals(hopcell, flags, cause):
    Path("wraps.toml").write_text('B = 1\nboundary = "periodic"')
    assert hopcell("generate", "cnn", *flags.split()).refused(cause)
