"""The generated array against its model: bits, flags, latency and rate."""

import json
from dataclasses import replace

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.sim import Simulator
from hypothesis import given
from hypothesis import strategies as st

from hopcell.gateware.cnn.feeder import long_division
from hopcell.golden.cnn.link import job_inputs
from hopcell.golden.cnn.model import ArrayModel, Frame
from hopcell.golden.cnn.tiling import TiledGrid, spans
from hopcell.golden.cnn.vectors import array_vectors, job_exchange, random_frame, random_settings
from hopcell.golden.spec.cnn.array import PRESETS, ArrayParameters
from hopcell.golden.spec.errors import InputError
from hopcell.tools.cnn.problem_core import CORE
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.pin import pin

BUILDS = {
    "fast": replace(PRESETS["fast"], stages=3, columns=16),
    "exact": ArrayParameters("uniform", lanes=3, stages=2, columns=12, width=29, weight_width=28),
    "solid": ArrayParameters(axes=3, lanes=2, stages=2, columns=8, rows=4, weight_width=28),
    "layers": ArrayParameters(stages=2, columns=12, width=18, layers=2),
}


def mismatches(device, exchange, **pressure):
    counts = {name: len(beats) for name, beats in exchange.expect.items()}
    got = device.exchange(exchange.send, counts, **pressure)
    return sum(int((got[name] != beats).sum()) for name, beats in exchange.expect.items())


@pytest.mark.parametrize("name", BUILDS)
def test_matches_the_model_under_back_pressure(name):
    parameters = BUILDS[name]
    exchanges = array_vectors(parameters, 60, seed=3)
    checkered = np.indices((1, 1, 4, 5)).sum(axis=0) % 2 * parameters.state.max_code
    if parameters.uniform:
        unstable = np.tile([parameters.gain.max_code, 15], (parameters.stages, 1))
        exchanges.append(job_exchange(parameters, [Frame(checkered.astype(np.int32))], unstable))
    assert {bool(exchange.expect["m_axis_tuser"].any()) for exchange in exchanges} == {True, False}
    with open_device(parameters, "icarus") as device:
        for number, exchange in enumerate(exchanges):
            idle, stall = ((0, 0), (0.5, 0), (0, 0.8))[number % 3]
            assert mismatches(device, exchange, idle=idle, stall=stall) == 0


def test_a_stalled_output_loses_nothing():
    parameters, random = BUILDS["fast"], np.random.default_rng(1)
    frame = random_frame(parameters, (1, 40, 16), random, wild=False)
    exchange = job_exchange(parameters, [frame], random_settings(parameters, random, False))
    with open_device(parameters, "icarus") as device:
        assert mismatches(device, exchange, stall=0.9) == 0


def test_a_wrong_gain_is_noticed():
    parameters = BUILDS["fast"]
    exchange = array_vectors(parameters, 40, seed=3)[5]
    exchange.send["s_axis_setting_tdata"][0] ^= np.uint64(1 << 10)
    with open_device(parameters, "icarus") as device:
        assert mismatches(device, exchange) > 0


@pytest.mark.parametrize("name", ["fast", "solid"])
def test_latency_and_one_beat_a_clock_across_frames(name):
    parameters, random = BUILDS[name], np.random.default_rng(1)
    shape = (5, parameters.rows, parameters.columns) if name == "solid" else (1, 8, 16)
    frames = [random_frame(parameters, shape, random, wild=False) for _ in range(3)]
    send = job_inputs(parameters, frames, random_settings(parameters, random, False))
    with open_device(parameters, "icarus") as device:
        device.exchange(send, {"m_axis_tdata": len(send["s_axis_tdata"])})
        entered, left = device.times["s_axis_t"], device.times["m_axis_t"]
    assert set(np.diff(left)) == {1}
    # The first beats wait in the port's registers while the settings load.
    assert set((left - entered)[4:]) == {CORE.facts(parameters).latency}


def test_a_step_of_diffusion_by_hand():
    parameters = replace(BUILDS["fast"], stages=1)
    state = np.zeros((1, 1, 3, 3), np.int32)
    state[..., 1, 1] = 800
    eighth = np.array([[1 << parameters.gain.fraction - 3, 0]])
    result, overflow = ArrayModel(parameters).run(Frame(state), [eighth])
    assert result[0, 0].tolist() == [[0, 100, 0], [100, 400, 100], [0, 100, 0]]
    assert not overflow


@pytest.mark.parametrize("part", ["gain", "state", "source", "weight"])
def test_the_model_refuses_a_value_one_past_its_port(part):
    parameters, random = BUILDS["layers"], np.random.default_rng(1)
    frame = random_frame(parameters, (1, 3, 3), random, wild=False)
    settings = random_settings(parameters, random, wild=False)
    codes, port = {
        "gain": (settings, parameters.gain),
        "state": (frame.layers, parameters.state),
        "source": (frame.source, parameters.state),
        "weight": (frame.weights, parameters.weight),
    }[part]
    codes.flat[0] = port.max_code + 1
    with pytest.raises(InputError, match=f"{part} is .* its port carries"):
        ArrayModel(parameters).run(frame, [settings])


@given(st.integers(1, 200), st.integers(0, 9), st.integers(1, 40), st.booleans())
def test_spans_keep_each_cell_once(length, halo, spare, periodic):
    found = spans(length, 2 * halo + spare, halo, periodic)
    assert [cell for span in found for cell in span.keep] == list(range(length))
    for span in found:
        assert len(span.read) <= 2 * halo + spare
        assert span.keep.start - span.read.start >= halo or not (periodic or span.read.start)
        assert span.read.stop - span.keep.stop >= halo or (span.read.stop, periodic) == (length, 0)


@given(st.sampled_from(list(BUILDS)), st.integers(0, 1000), st.integers(4, 9), st.booleans())
def test_tiles_give_the_bits_of_one_frame(name, seed, limit, periodic):
    parameters, random = replace(BUILDS[name], stages=5), np.random.default_rng(seed)
    shape = (3 if parameters.axes == 3 else 1, *random.integers(2, 20, 2))
    frame = random_frame(parameters, shape, random, wild=False)
    settings = random_settings(parameters, random, wild=False)
    results = []
    for limits in (ArrayModel.limits, (99, limit, limit)):
        model = ArrayModel(parameters)
        model.limits = limits
        grid = TiledGrid(model, shape, (False, False, periodic), frame.weights)
        results.append(grid.run(frame.layers.copy(), frame.source, [settings])[0])
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    "change", [{"lanes": 0}, {"stages": 999}, {"width": 40}, {"weights": "uniform", "axes": 3}]
)
def test_impossible_parameters(change):
    with pytest.raises(InputError):
        ArrayParameters(**change)


def test_the_floorplan_gives_each_cell_a_site_of_its_own(tmp_path):
    sites = CORE.floorplan(PRESETS["fast"]).sites
    kinds = ["DP16KD"] * 3 + ["MULT18X18D"] * 2 + ["LUT4"]
    cells = {
        f"core.stage{stage}.cell{number}": {"type": kind, "attributes": {}}
        for stage in range(PRESETS["fast"].stages)
        for number, kind in enumerate(kinds)
    }
    (tmp_path / "in.json").write_text(json.dumps({"modules": {"top": {"cells": cells}}}))
    pin(sites, tmp_path / "in.json", tmp_path / "out.json")
    pinned = json.loads((tmp_path / "out.json").read_text())["modules"]["top"]["cells"]
    assert len({cell["attributes"].get("BEL") for cell in pinned.values()} - {None}) == 64 * 5
    assert pinned["core.stage1.cell0"]["attributes"] == {"BEL": "X49/Y22/EBR0"}


@pytest.mark.parametrize("lanes", [3, 7, 12])
def test_a_row_is_divided_among_any_number_of_lanes_within_eight_clocks(lanes):
    m, cells = Module(), Signal(16)
    results = long_division(m, cells, lanes)

    async def bench(ctx):
        for count in (0, lanes - 1, lanes, 1023, 32_767, 65_535):
            ctx.set(cells, count)
            await ctx.tick().repeat(8)
            assert tuple(map(ctx.get, results)) == divmod(count, lanes)

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
