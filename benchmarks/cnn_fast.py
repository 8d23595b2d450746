"""The `fast` preset: its accuracy and passes on 4,000 steps, its busy clocks, and its routed rate.

`accuracy` takes a minute, `clocks` a few, and `routed` about half an hour. All run by default.
`--tiny` runs only `accuracy`, on a small grid.
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.fft import dstn, idstn

from hopcell.golden.cnn.link import beats_grid, job_beat, job_inputs
from hopcell.golden.cnn.model import ArrayModel, Frame
from hopcell.golden.spec.cnn.array import PRESETS
from hopcell.tools.cnn.problem_core import CORE
from hopcell.tools.cnn.solve import solve
from hopcell.tools.console import print_table, say
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.synthesize import synthesize

TINY = "--tiny" in sys.argv
FAST, CELLS, STEPS = PRESETS["fast"], *((16, 128) if TINY else (1024, 4000))
CENTRES = (np.arange(CELLS) + 0.5) / CELLS
SINE = np.outer(np.sin(np.pi * CENTRES), np.sin(np.pi * CENTRES))
NOISE = np.random.default_rng(1).random((CELLS, CELLS))
BLOCK = np.outer(abs(CENTRES - 0.4) < 0.2, abs(CENTRES - 0.5) < 0.1) * 1.0
# The initial field, the left side's value, and what the source adds over the run.
CASES = {
    "sine": (SINE, 0, 0),
    "noise": (NOISE, 0, 0),
    "block": (BLOCK, 0, 0),
    "hot side": (0 * SINE, 1, 0),
    "source": (0 * SINE, 0, 1),
}


def exact_steps(initial, left, heating, coefficient):
    """The explicit steps in float64, mode by mode."""
    added = np.full_like(initial, heating / STEPS)
    added[0] += 2 * coefficient * left
    wave = 4 * np.sin(np.pi * np.arange(1, CELLS + 1) / (2 * CELLS)) ** 2
    fall = coefficient * np.add.outer(wave, wave)
    with np.errstate(invalid="ignore", divide="ignore"):
        lost = np.where(fall < 0.5, -np.expm1(STEPS * np.log1p(-fall)), 1 - (1 - fall) ** STEPS)
    return idstn(dstn(initial) * (1 - lost) + dstn(added) * lost / fall)


def accuracy() -> None:
    rows = []
    for name, (initial, left, heating) in CASES.items():
        errors, passes = [], 0
        for coefficient in (0.25, 0.1234567, 1e-3, 1e-6):
            step = coefficient / CELLS**2
            timing = {"end": STEPS * step, "step": step, "method": "explicit", "initial": initial}
            problem = {
                "grid": {"size": [1, 1], "cells": [CELLS, CELLS]},
                "equation": {"source": heating / (STEPS * step)},
                "boundary": {"left": {"value": left}, "all": {"value": 0}},
                "time": timing,
            }
            solution = solve(problem, parameters=FAST, estimate=False)
            gap = np.abs(solution.field - exact_steps(initial, left, heating, coefficient)).max()
            errors.append(f"{gap / solution.range:.1e}")
            passes = max(passes, solution.passes)
        rows.append((name, *errors, passes, f"{STEPS / FAST.stages / passes:.3f}"))
    header = ("", "0.25", "0.1234567", "0.001", "1e-6", "Passes", "Useful share")
    print_table(f"Error over range after {STEPS:,} steps, by coefficient", header, rows)


def clocks(passes: int = 4) -> None:
    """Each pass takes in the results of the one before as soon as they have come out."""
    state = np.rint(np.ldexp(SINE, FAST.width - 2)).astype(np.int32)[np.newaxis, np.newaxis]
    settings = np.tile([50_000, 15], (FAST.stages, 1))
    send = job_inputs(FAST, [Frame(state)], settings)
    send["s_axis_job_tdata"] = job_beat(state.shape[1:], passes)
    beats, lag = len(send["s_axis_tdata"]), CORE.facts(FAST).latency
    results, unsent = [], passes * beats
    with open_device(FAST, "verilator") as device:
        while unsent := unsent - len(send["s_axis_tdata"]):
            count = len(send["s_axis_tdata"]) - (0 if results else lag)
            results.append(device.exchange(send, {"m_axis_tdata": count})["m_axis_tdata"])
            send = {"s_axis_tdata": results[-1][:unsent]}
        count = len(send["s_axis_tdata"]) + lag
        results.append(device.exchange(send, {"m_axis_tdata": count})["m_axis_tdata"])
        total = device.clocks
    got = beats_grid(np.concatenate(results)[-beats:], [FAST.width], FAST.lanes, state.shape[1:])
    same = np.array_equal(got, ArrayModel(FAST).run(Frame(state), [settings] * passes)[0])
    say(f"{passes} passes took {total:,} clocks from reset and match the model: {same}")
    say(f"Useful clocks: {passes * beats / total:.1%}; a job loses {total - passes * beats:,}")


def routed() -> None:
    small = PRESETS["small"]
    builds = {
        "fast": (FAST, None),
        "fast, for 156 MHz": (FAST, 156),
        "small": (small, None),
        "3-D": (replace(small, axes=3, stages=2, columns=32, rows=32), None),
    }
    rows = []
    for name, (parameters, target_mhz) in builds.items():
        report = synthesize(parameters, target_mhz=target_mhz)
        rate = report.fmax_mhz * report.rate["updates_per_clock"] / 1000
        rows.append(
            (name, report.luts, report.ffs, report.dsps, report.brams, report.fmax_mhz, rate)
        )
    print_table("ECP5-85F", ("", "LUTs", "FFs", "DSPs", "RAMs", "MHz", "G updates/s"), rows)


if __name__ == "__main__":
    PARTS = {"accuracy": accuracy, "clocks": clocks, "routed": routed}
    for part in ["accuracy"] if TINY else sys.argv[1:] or PARTS:
        PARTS[part]()
