import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hopcell.golden.cnn.images.frames import RESULT_PORT, job_beats
from hopcell.golden.spec.cnn.template import Template, middle_row
from hopcell.golden.spec.cnn.template_library import TEMPLATES
from hopcell.golden.spec.cnn.template_parameters import TemplateParameters
from hopcell.tools.cnn.images.filtering import apply_template
from hopcell.tools.flow.design import design_of
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.simulate import simulate

spiral = runpy.run_path(Path(__file__).parents[2] / "benchmarks/filter_answers.py")["spiral"]
# No two weights are alike, so a window that is turned or mirrored shows.
LOPSIDED = Template(
    ((0.02, -0.11, 0.05), (0.13, -0.4, 0.07), (-0.03, 0.09, 0.17)),
    ((0.3, -0.2, 0.1), (-0.5, 1.1, 0.4), (0.25, -0.15, -0.35)),
    z=-0.1,
    initial="inverse",
    boundary=0.4,
)
# The line buffers are short, so that the test images need tiles.
RUN_TIME = TemplateParameters(Template(binary=True), 2, stages=3, columns=20, run_time=True)
FIXED = TemplateParameters(TEMPLATES["fill-holes"], lanes=1, stages=2, columns=16)


def photo(*shape):
    return 1 - np.random.default_rng(1).integers(0, 256, shape) * 2 / 255


def agrees(image, template, core, backend):
    model, simulated = (
        apply_template(image, template, core=core, backend=each) for each in ("golden", backend)
    )
    return simulated.clocks > 0 and np.array_equal(model.state, simulated.state)


@pytest.mark.parametrize(
    "core",
    [
        TemplateParameters(LOPSIDED, lanes=3, stages=1, columns=12),
        TemplateParameters(TEMPLATES["components"], lanes=2, stages=3, columns=10),
        TemplateParameters(replace(LOPSIDED, boundary="periodic"), 1, 1, 8, run_time=True),
    ],
    ids=["fine-weights", "binary", "run-time"],
)
def test_bench_on_icarus(core):
    verdict = simulate(core, "icarus", count=120)
    assert verdict.vectors >= 120
    assert verdict.messages == []


def test_run_time_bench_on_verilator():
    assert simulate(RUN_TIME, "verilator", count=1500).messages == []


def test_the_bench_finds_a_planted_fault(tmp_path):
    verilog = design_of(FIXED).verilog
    (tmp_path / "faulty.v").write_text(re.sub(r"(assign .*) < ", r"\1 > ", verilog))
    assert simulate(FIXED, "icarus", count=40, verilog=tmp_path / "faulty.v").mismatches


@pytest.mark.parametrize("name", TEMPLATES)
def test_one_run_time_core_runs_every_template(name):
    assert agrees(photo(11, 45), name, RUN_TIME, "verilator")


@pytest.mark.parametrize("boundary", [0.4, "zero-flux", "periodic"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 19), (25, 1), (17, 20), (9, 21)])
def test_tiles_and_boundaries(shape, boundary):
    assert agrees(photo(*shape), replace(LOPSIDED, boundary=boundary), RUN_TIME, "verilator")


def test_a_wave_that_wraps_around():
    spread = Template(middle_row(0, 2, 2), z=2, initial="image", boundary="periodic", step=1)
    dot = np.zeros((3, 50), bool)
    dot[1, 20] = True
    assert apply_template(dot, spread, core=RUN_TIME, backend="verilator").picture.sum() == -50


def test_passes_follow_the_front():
    corridor = spiral(41)
    result = apply_template(corridor, "fill-holes", core=RUN_TIME, backend="verilator")
    assert np.array_equal(result.picture > 0, corridor)
    assert result.clocks < result.iterations / RUN_TIME.stages * corridor.size / RUN_TIME.lanes / 2


def test_filter_on_icarus():
    assert agrees(photo(5, 19), "fill-holes", FIXED, "icarus")
    wrapped = replace(TEMPLATES["edge"], boundary="periodic")
    assert agrees(photo(4, 15), wrapped, FIXED, "icarus")
    assert agrees(photo(3, 4), "sharpen", RUN_TIME, "icarus")


@pytest.mark.parametrize(("core", "simulator"), [(FIXED, "icarus"), (RUN_TIME, "verilator")])
def test_latency_and_rate(core, simulator):
    frames = np.zeros((2, 6, core.columns), int)
    send = job_beats(core, frames, frames)
    beats = frames.size // core.lanes
    with open_device(core, simulator) as device:
        device.exchange(send, {RESULT_PORT: beats})
    entered, left = device.times["s_axis_t"], device.times["m_axis_t"]
    manifest = design_of(core).manifest
    assert left[-1] - left[0] == beats - 1
    assert left[-1] - entered[-1] == manifest["latency"]
    assert manifest["updates_per_clock"] == core.lanes * core.stages


def test_multipliers():
    def products(core):
        bodies = dict(re.findall(r"(?ms)^module (\w+)(.*?)^endmodule", design_of(core).verilog))

        def within(body):
            instances = re.findall(r"(?m)^  (hopcell_top__\w+) ", body)
            return len(re.findall(r"(?m)^  (?:assign|wire) .* \* ", body)) + sum(
                within(bodies[m]) for m in instances
            )

        return within(bodies["hopcell_top"])

    assert products(FIXED) == 0
    assert products(RUN_TIME) == 9 * RUN_TIME.lanes * RUN_TIME.stages


def test_filter_takes_a_generated_manifest(hopcell):
    flags = ("--template", "edge", "--run-time", "--stages", 1)
    assert hopcell("generate", "cnn", *flags, "--name", "eye", "--out", ".").code == 0
    assert "#define EYE_B_C 0x034u" in Path("eye.h").read_text()
    Image.new("L", (3, 3)).save("in.png")
    assert hopcell("filter", "in.png", "--config", "eye.json", "--out", "out.png").code == 0
    assert np.asarray(Image.open("out.png")).tolist() == [[0, 0, 0], [0, 255, 0], [0, 0, 0]]
