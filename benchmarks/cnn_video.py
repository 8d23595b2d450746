"""Sixteen iterations at 1080p60: routed on the ECP5-85F, or simulated with a camera's timing.

python benchmarks/cnn_video.py [--tiny | --simulate]

`--simulate` sends two frames through Verilator in place of routing. `--tiny` only runs the model.
"""

import sys

import numpy as np

import hopcell
from hopcell.golden.cnn.video.iterations import iterations_of
from hopcell.golden.cnn.video.model import filter_frame, stream_of
from hopcell.tools.console import print_table

# CTA-861's 1080p60, with its blanking.
PIXEL_MHZ, LINE_CLOCKS, FRAME_LINES = 148.5, 2200, 1125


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


if __name__ == "__main__":
    core = hopcell.choose("cnn", video=True, template="smooth", stages=16)
    if "--tiny" in sys.argv:
        ramp = np.arange(0, 256, 16, dtype=np.uint8).reshape(4, 4)
        print(filter_frame(core, ramp, iterations_of(core)))
    elif "--simulate" in sys.argv:
        print_table("Simulated", ("pixels", "unlike the model", "held up"), [simulated(core)])
    else:
        print_table("Routed", ("LUTs", "FFs", "BRAMs", "MHz", "frames/s"), [routed(core)])
