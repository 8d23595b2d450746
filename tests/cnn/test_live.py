import ctypes
import re
import tomllib
from ctypes import c_double
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import given
from hypothesis import strategies as st

from hopcell import InputError, LiveModel, WorkError
from hopcell.gateware.cnn.live.banks import BankedRam
from hopcell.golden.cnn.live.compiler import compile_live
from hopcell.golden.cnn.live.plant import Plant
from hopcell.golden.cnn.live.steady import steady_rise
from hopcell.golden.cnn.pde.discretisation.readings import Gauges, Readings
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.registers import RegisterPort, writes
from hopcell.golden.spec.cnn.live import LATE, RUN, STREAM, WORD, Probe
from hopcell.golden.spec.registers import addresses
from hopcell.tools.cnn.live.core import CORE
from hopcell.tools.cnn.problem_file import parse_problem, read_problem
from hopcell.tools.flow.cores import choose
from hopcell.tools.flow.design import design_of
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.simulate import simulate

from .drivers import FAULT, OK, OUT_OF_RANGE, TIMED_OUT, CompiledDriver

BOARD = Path(__file__).parents[2] / "examples/problems/circuit_board.toml"
CHIP = Path(__file__).parent / "cases/live_chip.toml"
# Shares its Verilator build with the checks of every core.
SMALL = CORE.preset("small")
READINGS = len(SMALL.reading_names)

ROD = """
grid = { size = [1], cells = [6] }
region = [{ from = [0], to = [0.5], power = "1 + (t > 0.3)" }]
boundary = { all = { flux = 0 } }
time = { end = 1, initial = -40 }
"""
BLOCK = """
grid = { size = [0.02, 0.04, 0.02], cells = [2, 4, 2] }
equation = { conductivity = [5, 20, 9], capacity = 2e6, loss = 1e4, ambient = "300 + 5 * (t > 30)" }
region = [
  { name = "die", from = [0, 0, 0], to = [0.01, 0.02, 0.01], power = "4*(t<50)", capacity = 1e6 },
  { name = "die", from = [0, 0.01, 0], to = [0.02, 0.02, 0.02], power = 1 },
  { from = [0.01, 0.03, 0.01], to = [0.02, 0.04, 0.02], void = true },
]
boundary = { top = { transfer = 500, ambient = 280 }, left = { value = 310 }, all = { flux = 50 } }
time = { end = 100, initial = 295 }
probes = { inside = [0.012, 0.013, 0.007], lid = [0.006, 0.04, 0.004] }
"""
TUBE = """
grid = { size = [0.01, 0.03], cells = [5, 9], axisymmetric = true }
equation = { conductivity = 2, capacity = 1e6, source = "1e5 * y / 0.03" }
region = [
  { name = "wire", from = [0, 0.01], to = [0.002, 0.02], power = "0.2 * (t > 40)", contact = 1e-3 },
  { name = "clamp", from = [0.008, 0], to = [0.01, 0.01], value = 20 },
]
boundary = { right = { transfer = 30, ambient = "20 + 100 * y" }, all = { flux = 0 } }
time = { end = 200, initial = 20 }
probes = { axis = [0, 0.015], beside_clamp = [0.0075, 0.005] }
"""


# The even cells would hold all of the one that the screw lies in, which cools the chip by 21%.
SCREW = """
grid = { size = [0.1, 0.1], cells = [20, 20] }
equation = { conductivity = 0.1, capacity = 3000, loss = 10, ambient = 25 }
region = [
  { name = "chip", from = [0.04, 0.04], to = [0.06, 0.06], power = 3 },
  { from = [0.0345, 0.0445], to = [0.0355, 0.0455], value = 25 },
]
boundary = { all = { flux = 0 } }
"""
# As HotSpot's: a sheet on a die, grease and a sink. It rises by 1e6 * (1e-6 + 5e-6 + 1e-5) = 16.
STACK = """
grid = { size = [0.0021], cells = [4] }
region = [
  { from = [0], to = [0.0021], conductivity = 200, capacity = 2.4e6 },
  { from = [0], to = [0.0001], conductivity = 100, capacity = 1.6e6, contact = 5e-6 },
  { name = "core", from = [0], to = [0], power = 1e6 },
]
boundary = { left = { flux = 0 }, right = { value = 300 } }
"""
WALL = """
grid = { size = [0.4], cells = [8] }
equation = { conductivity = 1.4, capacity = 2e6 }
region = [{ from = [0], to = [0.05], power = 60 }]
boundary = { all = { transfer = 8, ambient = 20 } }
"""


def problem_of(text):
    return parse_problem(tomllib.loads(text))


@pytest.fixture
def device():
    with open_device(SMALL, "verilator") as running:
        yield running


@pytest.mark.parametrize("text", [ROD, BLOCK, TUBE], ids=["rod", "block", "tube"])
def test_the_model_follows_the_same_steps_in_float64(text):
    """The reference takes the problem's own powers and ambients, and knows nothing of inputs."""
    problem = problem_of(text)
    core, system = compile_live(Plant(problem), 1e-4, stages=25), System(problem, explicit=True)
    model, x, gauges = LiveModel(core), system.initial(), Gauges(system)
    powers = [quantity for quantity, _, _ in system.powers]
    worst, coldest, warmest = 0, np.inf, -np.inf
    while model.time < problem.time.end:
        time = model.time
        for name, power in zip(core.input_names[-len(powers) :], powers, strict=True):
            model.set(name, power.at({}, time).item())
        if text is BLOCK:
            model.set("ambient", problem.equation["ambient"].at({}, time).item())
        model.advance()
        for _ in range(core.stages):
            heat = system.network(time).residual(x, system.inflow(time))
            x = x + core.step * heat / system.capacity(time)
        wanted = Readings(gauges, x, time)
        field = wanted.sample(list(system.grid.centres.values()))
        assert np.array_equal(np.isnan(model.field), np.isnan(field))
        errors = [np.nanmax(abs(model.field - field)), model.readings["peak"] - np.nanmax(field)]
        errors += [model.readings[f"probe_{name}"] - at for name, at in wanted.probes().items()]
        for name, (cells, _) in gauges.covers.items():
            errors.append(model.readings[f"peak_{name}"] - field.flat[cells].max())
        worst = max(worst, *map(abs, errors))
        coldest, warmest = min(coldest, np.nanmin(field)), max(warmest, np.nanmax(field))
    assert worst < 1e-4 * (warmest - coldest)


def test_small_increments_are_not_lost():
    """This body takes half a million steps to warm by 63% of 1 K, 300 K from zero."""
    slow = """
    grid = { size = [1], cells = [2] }
    equation = { capacity = 1, conductivity = 1e5, loss = 1, ambient = 300 }
    region = [{ from = [0], to = [1], power = 1 }]
    boundary = { all = { flux = 0 } }
    time = { end = 1, initial = 300 }
    """
    model = LiveModel(compile_live(Plant(problem_of(slow))))
    model.advance(round(3 / model.parameters.stages / model.parameters.step))
    assert model.readings["peak"] == pytest.approx(301 - np.exp(-model.time), abs=1e-3)


@pytest.mark.parametrize(("text", "rise"), [(SCREW, 15.37), (STACK, 16)], ids=["screw", "stack"])
def test_the_grid_is_refined_until_readings_are_those_of_solve(text, rise):
    system = (plant := Plant(problem_of(text))).system
    assert steady_rise(system, system.inflow(0.0)).max() == pytest.approx(rise, rel=0.02)
    core = compile_live(plant)
    assert 0 < core.grid_error <= 0.02
    assert tuple(len(each) - 1 for each in core.lines) == system.grid.cells


def test_lines_of_the_users_own_are_kept_only_if_good_enough_or_allowed(hopcell):
    Path("own.toml").write_text(STACK.replace("cells = [4]", "x = [0.001]"))
    assert hopcell("generate", "cnn", "--live", "--problem", "own.toml").refused("grid_error of")
    core = choose("cnn", live=True, problem="own.toml", grid_error=0.5)
    assert core.lines == ((0, 0.001, 0.0021),)
    assert f"differ by up to {core.grid_error:.1%}" in CORE.facts(core).summary


def test_a_slow_body_still_reads_its_inputs_often(tmp_path):
    (tmp_path / "bursts.csv").write_text("time,watts\n0,60\n0.05,0\n0.1,60\n7,0")
    bursts = WALL.replace("60", f"{{ series = '{tmp_path}/bursts.csv' }}") + "time.end = 10"
    texts = WALL, bursts, WALL + "time = { end = 1e6, step = 20 }"
    assert [compile_live(Plant(problem_of(text))).step for text in texts] == [1, 0.05, 20]


def test_an_insulated_part_has_until_the_end():
    island = """
    grid = { size = [1], cells = [5] }
    region = [{ from = [0.4], to = [0.6], void = true }, { from = [0.6], to = [1], power = 2 }]
    boundary = { left = { value = 0 }, all = { flux = 0 } }
    """
    # It warms by 50, and four such spans take eight whole bits beside the sign.
    core = compile_live(Plant(problem_of(island + "time.end = 10")))
    assert core.temperature_fraction == 31 - 8
    with pytest.raises(InputError, match="a part of this body loses no heat"):
        compile_live(Plant(problem_of(island + "equation.capacity = 2")))


def test_a_power_below_what_the_registers_resolve_is_refused():
    unequal = """
    grid = { size = [3], cells = [3] }
    equation = { capacity = 1e6, loss = 1e6 }
    region = [
      { from = [0], to = [1], power = 1e7 },
      { from = [1], to = [2], void = true },
      { from = [2], to = [3], power = 0.01, capacity = 1e-3, loss = 1e-3 },
    ]
    boundary = { all = { flux = 0 } }
    """
    with pytest.raises(InputError, match="too coarse for the others"):
        compile_live(Plant(problem_of(unequal)))


def test_the_small_preset_is_its_problem():
    stored, fresh = LiveModel(SMALL), LiveModel(choose("cnn", live=True, problem=CHIP, stages=2))
    for model in stored, fresh:
        model.advance(200)
    assert stored.readings == pytest.approx(fresh.readings, rel=1e-5)


def test_the_board_fits_and_keeps_ahead_of_real_time():
    core = choose("cnn", live=True, problem=BOARD)
    facts = CORE.facts(core)
    assert "not fit" not in facts.summary
    assert facts.details["time_per_pass"] * 100e6 / facts.details["clocks_per_pass"] > 10
    assert core.input_names == ["initial", "ambient", "power_fpga", "power_regulator"]
    assert (core.shape, core.grid_error) == ((1, 200, 160), 0)
    summary = CORE.facts(replace(core, stages=16, step=1e-5)).summary
    assert "multipliers, where the device has 156" in summary
    assert "MHz, which is beyond an ECP5" in summary


@pytest.mark.parametrize("text", [ROD, BLOCK], ids=["rod", "block"])
def test_bench_on_icarus(text):
    core = compile_live(Plant(problem_of(text)), stages=1)
    assert simulate(core, "icarus", count=4).messages == []


def test_the_bench_finds_a_planted_fault(tmp_path):
    verilog = design_of(SMALL).verilog
    faulty, planted = re.subn(r"\bhas_overflowed <= .*;", "has_overflowed <= 0;", verilog)
    (tmp_path / "faulty.v").write_text(faulty)
    assert planted
    assert simulate(SMALL, "icarus", count=4, verilog=tmp_path / "faulty.v").mismatches


def test_a_memory_of_two_banks():
    ram, words = BankedRam(8, 16_390), {0: 1, 5: 2, 16_383: 3, 16_384: 4, 16_389: 5}

    async def bench(context):
        context.set(ram.write, 1)
        for address, word in words.items():
            context.set(ram.write_address, address)
            context.set(ram.write_data, word)
            await context.tick()
        got = []
        for address in [*words, *[0] * (ram.latency - 1)]:
            context.set(ram.read_address, address)
            await context.tick()
            got.append(context.get(ram.read_data))
        assert got[ram.latency - 1 :] == list(words.values())

    simulator = Simulator(ram)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def streamed(device, passes, **written):
    order = writes(SMALL.registers, written)
    got = device.exchange(
        order.send, {"s_axil_bresp": len(written), "m_axis_tdata": passes * READINGS}
    )
    return got["m_axis_tdata"].astype(np.int32).reshape(passes, READINGS)


def test_passes_keep_their_period_or_say_that_they_are_late(device):
    port, bound = RegisterPort(device, SMALL.registers), design_of(SMALL).manifest["latency"]
    streamed(device, 5, period=0, control=RUN | STREAM)
    assert 0.8 * bound < np.diff(device.times["m_axis_t"][::READINGS]).max() <= bound
    assert not port["status"] & LATE

    with open_device(SMALL, "verilator") as paced:
        streamed(paced, 8, period=bound, control=RUN | STREAM)
        assert set(np.diff(paced.times["m_axis_t"][::READINGS])) == {bound}
        assert not RegisterPort(paced, SMALL.registers)["status"] & LATE
    with open_device(SMALL, "verilator") as hurried:
        streamed(hurried, 8, period=bound // 2, control=RUN | STREAM)
        port = RegisterPort(hurried, SMALL.registers)
        # Stopping does not make up for the time that was lost.
        port["control"] = 0
        assert port["status"] & LATE
        port["period"] = bound
        assert not port["status"] & LATE


@given(st.integers(0, 400), st.sampled_from(["power_chip", "ambient", "initial"]))
def test_a_write_at_any_time_applies_to_whole_passes(delay, name):
    send = writes(SMALL.registers, {"control": RUN | STREAM, name: 1 << 28}).send
    due = dict.fromkeys(("s_axil_aw", "s_axil_w"), np.array([0, delay]))
    with open_device(SMALL, "verilator") as device:
        got = device.exchange(
            send, {"s_axil_bresp": 2, "m_axis_tdata": 6 * READINGS}, not_before=due
        )
    passes = got["m_axis_tdata"].astype(np.int32).reshape(6, READINGS).tolist()
    # The passes that had begun when the write came.
    finished = int(np.sum(device.times["m_axis_t"][::READINGS] < device.times["s_axil_b"][1]))

    def written_before(number):
        model, codes = LiveModel(SMALL), []
        for each in range(6):
            if each == number:
                model.write(name, 1 << 28)
            model.advance()
            codes.append(list(model.codes.values()))
        return codes

    assert passes in (written_before(finished), written_before(finished + 1))


def test_the_model_refuses_what_the_registers_cannot_hold():
    model = LiveModel(SMALL)
    for name, value in ("power_chip", 17), ("ambient", np.nan), ("power", 1):
        with pytest.raises(InputError):
            model.set(name, value)
    for call, *arguments in (model.advance, 2.5), (model.advance, -1), (model.write, "peak", 1):
        with pytest.raises(InputError):
            call(*arguments)
    model.set("power_chip", 15)
    model.advance(1000)
    assert set(model.codes.values()) == {WORD.max_code}
    with pytest.raises(WorkError, match="passed ±256"):
        model.readings  # noqa: B018


class DriverReadings(ctypes.Structure):
    _fields_ = (
        ("passes", ctypes.c_uint32),
        ("is_late", ctypes.c_int),
        ("values", c_double * READINGS),
    )


def test_c_driver(device, tmp_path):
    user = """int twin_edge(const hopcell_bus *bus) {
        twin_readings now;
        return twin_read(bus, &now, 1) ? -999 : (int)(1000 * TWIN_READING(now, TWIN_PROBE_EDGE));
    }"""
    driver, model = CompiledDriver(SMALL, "twin", tmp_path, user).attach(device), LiveModel(SMALL)
    at, got = addresses(SMALL.registers), DriverReadings()
    assert driver.check() == OK
    for name, value in ("power_chip", 17), ("ambient", np.nan), ("peak", 1), ("period", 1):
        assert driver.set(at[name], c_double(value)) == OUT_OF_RANGE
    for name, value in ("initial", -12.3), ("ambient", 40.1), ("power_chip", 0.7):
        assert driver.set(at[name], c_double(value)) == OK
        model.set(name, value)
    assert driver.advance(30, 1000) == OK
    model.advance(30)
    assert driver.read(ctypes.byref(got), 1) == OK
    assert (got.passes, list(got.values)) == (30, list(model.readings.values()))
    assert driver.edge() == int(1000 * model.readings["probe_edge"])
    assert driver.advance(30, 2) == TIMED_OUT

    assert [driver.run(c_double(1e6), c_double(x)) for x in (100, 0, 1e-9)] == [OUT_OF_RANGE] * 3
    assert driver.run(c_double(1e6), c_double(10)) == OK
    driver.stream(1)
    device.exchange({}, {"m_axis_tdata": 4 * READINGS})
    assert np.diff(device.times["m_axis_t"][::READINGS])[-1] == round(2 * SMALL.step * 1e5)
    driver.stream(0)
    # While passes go on, a read is of one pass or says that it is not.
    results = set()
    for _ in range(12):
        results.add(result := driver.read(ctypes.byref(got), 1))
        model.advance(got.passes - model.passes)
        assert result == TIMED_OUT or list(got.values) == list(model.readings.values())
    assert results == {OK, TIMED_OUT}

    driver.set(at["power_chip"], c_double(15))
    driver.set(at["initial"], c_double(250))
    assert driver.advance(20, 1000) == OK
    assert driver.read(ctypes.byref(got), 1) == FAULT
    driver.set(at["initial"], c_double(25))
    assert [driver.advance(1, 100), driver.read(ctypes.byref(got), 1), got.passes] == [OK, OK, 1]


def test_any_names_become_different_identifiers():
    terms = SMALL.probes[0].terms
    names = "Küche */ 1", "kuche 1", "温度", "", "x" * 99
    core = replace(SMALL, probes=tuple(Probe(name, terms) for name in names))
    wanted = ["probe_kuche_1", "probe_kuche_1_2", "probe", "probe_2", "probe_" + "x" * 34]
    assert core.reading_names[2:] == wanted


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("capacity = 3000", "", "needs a heat capacity"),
        ("conductivity = 0.02", 'conductivity = "0.02 + 1e-4 * u"', "depends on u"),
        ("value = 35", 'value = "35 + t"\n[time]\nend = 1', "only powers and ambients"),
        ("value = 35", 'value = 35\n[time]\nend = 1\ninitial = "x"', "one temperature"),
        ("all =", 'top = "periodic"\nbottom = "periodic"\nall =', "periodic"),
        ("power = 0.5", "power = 0", "usual value"),
        ("cells = [5, 4]", "cells = [500, 400]", "131,072"),
    ],
)
def test_refusals(hopcell, old, new, cause):
    Path("bad.toml").write_text(CHIP.read_text().replace(old, new))
    assert hopcell("generate", "cnn", "--live", "--problem", "bad.toml").refused(cause)


@pytest.mark.parametrize("change", [{"runs": ((0, 19),)}, {"runs": ((9, 20),)}, {"peaks": ("",)}])
def test_parameters_that_do_not_belong_together(change):
    with pytest.raises(InputError, match="do not belong together"):
        replace(SMALL, **change)


def test_a_wider_range_on_request():
    plant = Plant(read_problem(CHIP))
    assert compile_live(plant, max_temperature=1000).temperature_fraction == 21
    with pytest.raises(InputError, match="max_temperature must be"):
        compile_live(plant, max_temperature=30)
