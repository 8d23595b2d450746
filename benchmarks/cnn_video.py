"""The video core at 1080p60: routed, simulated with a camera's timing, or beside other filters.

python benchmarks/cnn_video.py [--tiny | --simulate | --compare | CHAIN ...]

By default it routes each chain on the ECP5-85F. `--simulate` sends two frames through Verilator.
`--compare` finds the convolution that does the work of `smooth`, and what longer steps cost in
accuracy. `--tiny` compares on a small picture.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

import hopcell
from hopcell.golden.cnn.images.pictures import from_levels
from hopcell.golden.cnn.images.reference import settle_continuous
from hopcell.golden.cnn.video.iterations import iterations_of
from hopcell.golden.cnn.video.model import filter_frame, stream_of
from hopcell.tools.cnn.fill import block_rams
from hopcell.tools.cnn.images.templates import load_template
from hopcell.tools.console import print_table

# CTA-861's 1080p60, with its blanking.
PIXEL_MHZ, LINE_CLOCKS, FRAME_LINES = 148.5, 2200, 1125
DIFFUSE = Path(__file__).parents[1] / "examples/images/diffuse.toml"
# The costliest kind: no two weights are alike or short in binary, and neighbours compete.
UNEVEN = hopcell.Template(
    ((0.02, -0.11, 0.05), (0.13, 1.4, 0.07), (-0.03, 0.09, 0.17)),
    ((0.3, -0.2, 0.1), (-0.5, 0.6, 0.4), (0.25, -0.15, -0.35)),
)
CHAINS = {
    "smooth": {"template": "smooth", "stages": 16},
    "uneven": {"template": UNEVEN, "stages": 2},
}


def routed(core):
    report = hopcell.synthesize(core)
    rate = report.fmax_mhz / PIXEL_MHZ * 60
    return report.luts, report.ffs, report.brams, report.fmax_mhz, f"{rate:.0f}"


def simulated(core):
    frames = np.random.default_rng(1).integers(0, 256, (2, core.rows, core.columns), np.uint8)
    frame, row, column = np.indices(frames.shape).reshape(3, -1)
    due = {"s_axis_t": 1000 + (frame * FRAME_LINES + row) * LINE_CLOCKS + column}
    send = stream_of(frames).beats("s_axis")
    with hopcell.open_device(core, "verilator") as device:
        got = device.exchange(send, {"m_axis_tdata": frames.size}, not_before=due)
    wanted = stream_of(filter_frame(core, each, iterations_of(core)) for each in frames)
    late = np.count_nonzero(device.times["s_axis_t"] - due["s_axis_t"])
    return frames.size, np.count_nonzero(got["m_axis_tdata"][:, 0] != wanted.data), late


def convolution(core):
    """The smallest square kernel that is within a grey level of the core on any picture."""
    (template,), (count,) = core.templates, iterations_of(core)
    kernel = impulse = np.pad([[1.0]], count)
    for _ in range(count):
        slope = ndimage.correlate(kernel, template.A) + ndimage.correlate(impulse, template.B)
        kernel = kernel + template.step * (slope - kernel)
    inner = {r: kernel[count - r : count + r + 1, count - r : count + r + 1] for r in range(count)}
    reach = next(r for r, part in inner.items() if 255 * (1 - part.sum()) < 1)
    return f"{2 * reach + 1} × {2 * reach + 1}", block_rams(16 * reach, core.columns)


def longer_steps(side):
    """Diffusion for a set time in fewer stages, beside the continuous network on noise."""
    frame = np.random.default_rng(1).integers(0, 256, (side, side), np.uint8)
    exact = 127.5 * (1 - settle_continuous(load_template(DIFFUSE), from_levels(frame)))
    for stages in 8, 16, None:
        core = hopcell.choose("cnn", video=True, template=DIFFUSE, stages=stages)
        counts = iterations_of(core)
        yield counts[0], f"{abs(filter_frame(core, frame, counts) - exact).max():.1f}"


if __name__ == "__main__":
    cores = {name: hopcell.choose("cnn", video=True, **flags) for name, flags in CHAINS.items()}
    if "--tiny" in sys.argv or "--compare" in sys.argv:
        print_table("A convolution", ("kernel", "BRAMs"), [convolution(cores["smooth"])])
        rows = [*longer_steps(8 if "--tiny" in sys.argv else 256)]
        print_table(DIFFUSE.name, ("iterations", "worst error, levels"), rows)
    elif "--simulate" in sys.argv:
        rows = [simulated(cores["smooth"])]
        print_table("Simulated", ("pixels", "unlike the model", "held up"), rows)
    else:
        rows = [(name, *routed(cores[name])) for name in sys.argv[1:] or cores]
        print_table("Routed", ("chain", "LUTs", "FFs", "BRAMs", "MHz", "frames/s"), rows)
