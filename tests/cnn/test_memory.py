"""The memory core: its programs on the model, `solve`, the Verilog and the C driver."""

import ctypes
import json
import threading
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hopcell
from hopcell.golden.cnn.cells.builder import Builder
from hopcell.golden.cnn.cells.model import CellModel, Domain, RealModel
from hopcell.golden.cnn.memory import halos
from hopcell.golden.cnn.memory.host import Host
from hopcell.golden.cnn.memory.model import MemoryModel, _Block
from hopcell.golden.cnn.memory.program import Job, Pass, cell_job, compile_job
from hopcell.golden.cnn.memory.storage import tabulate
from hopcell.golden.cnn.memory.tiles import Layout, equal_spans
from hopcell.golden.cnn.memory.vectors import random_job
from hopcell.golden.cnn.model import ArrayModel, Frame
from hopcell.golden.spec.cnn.array import PRESETS
from hopcell.golden.spec.cnn.cell import CellParameters, Input
from hopcell.golden.spec.cnn.memory import COUNT_BITS, SMALL, Command, MemoryParameters, Status
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.registers import addresses
from hopcell.tools.cnn.memory.simulated import Timing, open_simulated
from hopcell.tools.cnn.memory.sizing import Sizing, block_rams_of, updates_per_second

from .drivers import FAULT, OK, OUT_OF_RANGE, READ, TIMED_OUT, WRITE, Bus, CompiledDriver

REGISTERS = addresses(SMALL.registers)


def solid_cell():
    """Adds up a neighbour on each of three axes, two coefficients and a register."""
    builder = Builder(32)
    u = builder.input("layer", Input("u", 19))
    terms = [builder.input("coefficient", Input(name, 7)) for name in ("tabled", "streamed")]
    terms.append(builder.input("register", Input("offset", 5)))
    for op, axis in ("next", 0), ("previous", 1), ("next", 2), ("previous", 2):
        terms.append(builder.combine(op, u, builder.constant(0), axis))
    total = terms[0]
    for term in terms[1:]:
        total = builder.combine("add", total, term)
    return builder.finish([builder.narrowed(total, 19)])


# Beats wider than the bus, short FIFOs, and tiles along every axis.
SOLID = MemoryParameters(
    generated=CellParameters(solid_cell(), lanes=2, stages=2, columns=24, rows=12),
    bus_width=32,
    group=2,
    fifo_words=16,
    table_rows=4,
    tabled=(0,),
)


@pytest.fixture
def slow_memory():
    """`SOLID` in Verilator, on a memory that is slow and far away."""
    with open_simulated(SOLID, "verilator", Timing(0.6, latency=150)) as system:
        yield system


def on_model(core, job):
    return Host(core, MemoryModel(core)).run(job)


def solid_steps(shape, periodic, counts=(3, 1), size=50, offsets=(-16, 16)):
    """What `cell_job` takes, and the layers that one huge array gives after each stretch."""
    random, domain = np.random.default_rng(1), Domain(shape, periodic)
    coefficients = [random.choice([-64, 5, 63], shape), random.integers(-64, 64, shape)]
    start = random.integers(-size, size, (1, *shape))
    stretches = [random.integers(*offsets, (count, 1)) for count in counts]
    model, expected = CellModel(SOLID.generated.cell, domain, coefficients), []
    model.load(start)
    for registers in stretches:
        model.advance(registers)
        expected.append(model.layers.copy())
    return (domain, coefficients, start, stretches), expected


def plate(cells=(20, 17), steps=40, **tables):
    """One material, with steps at 0.8 of the stable one."""
    initial = np.random.default_rng(2).random(cells)
    time = {"end": 0.2 * steps, "step": 0.2, "method": "explicit", "initial": initial}
    problem = {"grid": {"size": list(cells), "cells": list(cells)}, "time": time}
    return problem | {"boundary": {"all": {"value": 0}}} | tables


def in_file(path, text=""):
    path.write_text(
        "[grid]\nsize = [6, 5]\ncells = [6, 5]\n[boundary]\nall = { value = 1 }\n"
        f'[time]\nend = 1.8\nstep = 0.2\ninitial = "x * y"\nmethod = "explicit"\n{text}'
    )
    return path


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.data())
def test_spans_are_equal_and_keep_each_place_once_behind_a_full_halo(data):
    unit, grain = data.draw(st.integers(1, 5)), 1 << data.draw(st.integers(0, 4))
    length, limit, halo = (unit * data.draw(st.integers(1, most)) for most in (200, 60, 12))
    periodic = data.draw(st.booleans())
    spans = equal_spans(length, limit, halo, periodic, grain, unit)
    assert spans or limit < 2 * halo + grain + unit
    start = 0
    for span in spans:
        assert span.length == spans[0].length <= limit
        assert (span.first + span.before) % length == start
        assert start % grain == span.first % unit == span.length % unit == 0
        for own, side in (span.before, start), (span.after, length - start - span.kept):
            assert own >= halo if periodic else min(halo, side) <= own <= side
        start += span.kept
    assert start == (length if spans else 0)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.data())
def test_any_packing_and_tiling_gives_the_bits_of_one_huge_array(data):
    lanes, stages = data.draw(st.integers(1, 3)), data.draw(st.integers(1, 5))
    array = replace(SMALL.uniform, lanes=lanes, stages=stages, columns=64 * lanes)
    width, group = 32 << data.draw(st.integers(0, 4)), 1 << data.draw(st.integers(0, 4))
    core = MemoryParameters(array, bus_width=width, group=group)
    shape = 1, data.draw(st.integers(1, 30)), data.draw(st.integers(32, 220))
    periodic = False, data.draw(st.booleans()), data.draw(st.booleans())
    job = random_job(core, Domain(shape, periodic), np.random.default_rng(1))
    state, expected = job.start, []
    padding = [(0, 0), *((stages * wraps,) * 2 for wraps in periodic)]
    for each in job.passes:
        state = np.pad(
            state + (0 if each.constants is None else job.constants[0][0]), padding, "wrap"
        )
        state, _ = ArrayModel(array).run(Frame(state.astype(np.int32)), [each.settings])
        state = state[*(slice(halo, -halo or None) for halo, _ in padding)]
        expected += [state] * each.is_snapshot
    assert np.array_equal(on_model(core, job), expected)


@given(st.tuples(*(st.integers(1, most) for most in (9, 40, 90))), st.tuples(*[st.booleans()] * 3))
def test_no_block_reads_what_may_not_have_been_written(shape, periodic):
    """A simulated memory writes too soon to show a missing wait, so this reads the program."""
    passes = [Pass(np.ones((2, 2), np.int64), 1)] * 3
    image = compile_job(SOLID, Job(Domain(shape, periodic), [np.zeros(1, int)], passes))
    words = np.frombuffer(image.parts[image.program], "<u4").tolist()
    # For each grid's groups, the count of words written by which they are in memory.
    ready, written, waited = defaultdict(lambda: np.zeros(image.layout.groups)), 0, 0
    while words:
        command, count = divmod(words[0], 1 << COUNT_BITS)
        own, words = words[1 : 1 + count], words[1 + count :]
        if command == Command.WAIT:
            (waited,) = own
        elif command == Command.BLOCK:
            block = _Block.of(own, SOLID.group)
            groups = np.add.outer(block.lines, block.positions // SOLID.group)
            assert ready[block.source][groups].max() <= waited
            kept = np.unique(groups[np.ix_(block.own_lines, block.own_positions)])
            written += len(kept) * SOLID.group_words(SOLID.state_fields)
            ready[block.target][kept] = written
    assert written == image.words


def test_table_has_each_kind_of_cell_once():
    codes = np.random.default_rng(1).integers(-2, 2, (3, 1, 9, 11))
    table, rows = tabulate([*codes, np.array(7)], (1, 9, 11))
    assert len(table) == len({tuple(cell) for cell in codes.reshape(3, -1).T})
    assert np.array_equal(np.moveaxis(table[rows], -1, 0), [*codes, np.full((1, 9, 11), 7)])


def test_verilog_tiles_a_solid_grid_on_a_slow_and_distant_memory(slow_memory):
    cases = [((9, 5, 40), (False,) * 3), ((3, 14, 9), (True,) * 3), ((24, 4, 6), (False,) * 3)]
    host = Host(SOLID, slow_memory)
    for shape, periodic in cases:
        given_steps, expected = solid_steps(shape, periodic)
        job = cell_job(SOLID, *given_steps)
        assert np.array_equal(host.run(job), expected)
        assert np.array_equal(on_model(SOLID, cell_job(SOLID, *given_steps)), expected)
    # Equal passes follow each other through the array, and never wait in vain.
    for case in cases[2], ((5, 3, 60), (False,) * 3), ((5, 3, 60), (False, False, True)):
        equal, expected_later = solid_steps(*case, counts=(6,), offsets=(1, 2), size=5)
        assert np.array_equal(host.run(cell_job(SOLID, *equal)), expected_later)
    overflowing, _ = solid_steps(*cases[0], size=1 << 17)
    assert host.run(cell_job(SOLID, *overflowing)) is None
    assert on_model(SOLID, cell_job(SOLID, *overflowing)) is None
    # A frame that is one row short never leaves the array. The core must still stop.
    short = compile_job(SOLID, cell_job(SOLID, *given_steps))
    words = np.frombuffer(short.parts[short.program], "<u4").copy()
    words[np.flatnonzero(words == Command.JOB << 28 | 3)[0] + 1] += 1 << 16
    with pytest.raises(WorkError, match="stalled"):
        host.run_image(replace(short, parts=short.parts | {short.program: words.tobytes()}))
    assert np.array_equal(host.run(cell_job(SOLID, *given_steps)), expected)


@pytest.mark.parametrize(("shape", "frames"), [((1, 64, 100), 10), ((1, 25, 256), 30)])
def test_equal_passes_are_one_job_of_the_array(shape, frames):
    equal = np.tile([1 << 15, 0], (4, 1))
    passes = [Pass(equal, 4, is_snapshot=number == 9) for number in range(10)]
    image = compile_job(SMALL, Job(Domain(shape), [np.zeros(1, int)], passes))
    words = np.frombuffer(image.parts[image.program], "<u4")
    (start,) = np.flatnonzero(words == Command.JOB << 28 | 3)
    assert words[start + 3] == frames
    # 28 bits for each cell, with no padding between the rows.
    assert image.words * SMALL.bus_width == 10 * 64 * 100 * 28


@pytest.mark.parametrize(
    "tables",
    [
        {},
        {"boundary": {"left": {"value": 3}, "top": {"flux": 0.1}, "all": {"value": -1}}},
        {"boundary": {"all": "periodic"}, "equation": {"source": np.eye(20, 17)}},
        {"equation": {"conductivity": 1 - 0.9 * np.eye(20, 17), "source": np.tri(20, 17)}},
    ],
    ids=["plain", "sides", "periodic source", "materials"],
)
def test_solve_is_one_job_within_the_tolerance(exact, tables):
    problem = plate(**tables)
    solution = hopcell.solve(problem, memory=True, stages=6, snapshots=3, estimate=False)
    error = exact(problem).error(solution.field)
    assert error <= solution.solver_error / solution.range * 1.01 + 1e-12 < 1e-6
    assert solution.report()["memory"]["jobs"] == 1
    assert (solution.core.uniform is None) == ("conductivity" in tables.get("equation", {}))
    assert bool(solution.core.tabled) == (solution.core.uniform is None)
    earlier = plate(steps=13, **tables)
    assert exact(earlier).error(solution.snapshots[1].field) < 1e-6


def test_a_short_halo_reads_less_and_hides_the_worst_edge():
    core = replace(SMALL, uniform=replace(SMALL.uniform, stages=76, columns=512))
    domain, code = Domain((1, 2, 1024)), core.uniform.state.max_code
    layout = Layout(core, domain)
    halo = halos.Halos(layout, halos.Spread(0.2, 0.2))[76]
    assert layout.groups_read(layout.tiling(halo.steps)) / layout.groups == 9 / 8
    # A full field, and tiles that end as if they were held at 0.
    settings = np.tile([round(0.2 / core.uniform.gain.step), 0b0011], (76, 1))
    short, shorter, full = (
        on_model(core, Job(domain, [np.array(code)], [Pass(settings, steps, is_snapshot=True)]))[0]
        for steps in (halo.steps, halo.steps - 8, 76)
    )
    assert abs(short - full).max() <= halo.codes < 76 / 32 < abs(shorter - full).max()


def two_materials(steps=40, power=1.0, **tables):
    """Smooth enough for a narrow cell, and wider than a tile of 128."""
    across = np.arange(150) + np.zeros((3, 1))
    equation = {"conductivity": 1 - 0.6 * (across > 80), "source": power * (across % 50 < 30)}
    problem = plate((3, 150), steps, equation=equation, boundary={"all": {"flux": 0}}) | tables
    problem["time"]["initial"] = 0
    return problem


@pytest.fixture(scope="module")
def narrowed():
    core = hopcell.solve(two_materials(), memory=True, fill=True, estimate=False).core
    assert core.generated.cell.signature
    return replace(core, generated=replace(core.generated, stages=32, columns=128), group=2)


@pytest.mark.parametrize(
    ("changes", "jobs"),
    [
        ({"power": 1e4}, 1),
        ({"power": -1e-4}, 2),
        ({"steps": 120}, 2),
        ({"equation": {"conductivity": 0.7, "source": np.tri(3, 150, 40)}}, 1),
        ({"boundary": {"all": "periodic"}}, 1),
    ],
)
def test_a_narrowed_core_takes_other_powers_times_and_materials(exact, narrowed, changes, jobs):
    problem = two_materials(**changes)
    solution = hopcell.solve(problem, parameters=narrowed, estimate=False)
    assert exact(problem).error(solution.field) <= solution.solver_error / solution.range * 1.01
    assert solution.solver_error < 1e-4 * solution.range
    assert solution.memory.jobs == jobs


def test_halos_that_prove_too_short_are_made_whole(exact, narrowed, monkeypatch):
    usual = hopcell.solve(two_materials(), parameters=narrowed, estimate=False)
    monkeypatch.setattr(halos, "CODES_PER_STEP", 0)
    whole = hopcell.solve(two_materials(), parameters=narrowed, estimate=False)
    assert usual.memory.bytes_read < whole.memory.bytes_read
    monkeypatch.setattr(halos, "CODES_PER_STEP", np.inf)
    mended = hopcell.solve(two_materials(), parameters=narrowed, estimate=False)
    assert mended.memory.jobs == 2
    assert np.array_equal(mended.field, whole.field)


def test_float64_is_stepped_while_the_core_runs(narrowed, monkeypatch):
    advance, wait = RealModel.advance, MemoryModel.wait
    runs, has_stepped = threading.Event(), threading.Event()

    def step(model, registers):
        if len(registers) > 1:
            assert runs.wait(10)
            has_stepped.set()
        advance(model, registers)

    def run(model):
        runs.set()
        assert has_stepped.wait(10)
        wait(model)

    monkeypatch.setattr(RealModel, "advance", step)
    monkeypatch.setattr(MemoryModel, "wait", run)
    hopcell.solve(two_materials(), parameters=narrowed, estimate=False)


def test_chosen_steps_get_a_cell_for_capacities_that_are_far_apart(exact):
    problem = plate((6, 5), equation={"capacity": 1 + 999 * np.eye(6, 5), "source": 1})
    problem["time"] = {"end": 0.02}
    solution = hopcell.solve(problem, memory=True, tolerance=1e-3, estimate=False)
    assert exact(problem).error(solution.field) < 1e-3


@pytest.mark.parametrize(("step", "tolerance"), [(2e-3, 1e-2), (0.2, 1e-4)])
def test_without_a_method_the_step_is_only_an_upper_limit(exact, step, tolerance):
    problem = plate((6, 5))
    problem["time"] = {"end": 1, "initial": problem["time"]["initial"]}
    limited = problem | {"time": problem["time"] | {"step": step}}
    solution = hopcell.solve(limited, memory=True, tolerance=tolerance, estimate=False)
    assert solution.steps >= 1 / step
    assert exact(problem).error(solution.field) < tolerance


def test_a_small_source_is_run_again_at_the_scale_that_it_reached(exact):
    source = np.zeros((20, 17))
    source[9, 8] = 1
    problem = plate(steps=2000, equation={"source": source})
    solution = hopcell.solve(problem, parameters=SMALL, estimate=False)
    assert solution.memory.jobs == 2
    assert exact(problem).error(solution.field) < solution.solver_error / solution.range < 1e-4
    assert solution.host_updates < solution.updates / 100


def test_a_core_that_misses_the_tolerance_fails_and_fill_takes_a_wider_one(exact):
    with pytest.raises(WorkError, match=r"beyond the tolerance; generate a core"):
        hopcell.solve(plate(), parameters=SMALL, tolerance=1e-8, estimate=False)
    solution = hopcell.solve(plate(), memory=True, fill=True, tolerance=1e-5, estimate=False)
    assert solution.core.uniform.width == 29
    assert exact(plate()).error(solution.field) < 1e-5


def test_equations_give_the_bits_of_the_plain_array():
    wave = {"acceleration": "(1 + (x > 9)) / 2 * laplace(u)", "initial": "exp(-(x - 20)^2 / 9)"}
    problem = {"grid": {"size": [40], "cells": [40]}, "fields": {"u": wave}}
    problem |= {"boundary": {"all": "periodic"}, "time": {"end": 9, "step": 0.3}}
    problem["time"]["method"] = "explicit"
    plain, whole = (hopcell.solve(problem, memory=m, snapshots=3, estimate=False) for m in (0, 1))
    for ours, theirs in zip(whole.snapshots, plain.snapshots, strict=True):
        assert np.array_equal(ours.fields["u"], theirs.fields["u"])
    assert whole.memory.jobs == 1


def test_commands_generate_a_core_that_solves_alike_on_icarus(hopcell, tmp_path):
    problem = in_file(tmp_path / "p.toml", "[equation]\nsource = 0.5\n[probes]\nmiddle = [3, 2]\n")
    made = hopcell("generate", "cnn", "--memory", "--stages", 2, "--name", "whole", "--out", ".")
    assert made.code == 0
    reports = [
        json.loads(
            hopcell("solve", problem, "--config", "whole.json", "--backend", on, "--json").out
        )
        for on in ("golden", "icarus")
    ]
    assert reports[0]["probes"] == reports[1]["probes"]
    assert reports[0]["memory"]["bytes_written"] == reports[1]["memory"]["bytes_written"]
    assert reports[0]["memory"]["clocks"] is None
    assert reports[1]["memory"]["clocks"] > 0


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ('[equation]\nsource = "t"', ["solve"], "depends on neither t nor u"),
        ("", ["solve", "--preset", "small"], "variable weights"),
        ("", ["generate", "cnn", "--memory-rate", 100, "--problem"], "guides --fill"),
        ("", ["generate", "cnn", "--bus-width", 48, "--problem"], "power of 2"),
        ("", ["generate", "cnn", "--fill", "--stages", 200, "--problem"], "do not fit"),
    ],
)
def test_what_a_memory_core_cannot_do_is_refused(hopcell, tmp_path, text, flags, message):
    outcome = hopcell(*flags, in_file(tmp_path / "p.toml", text), "--memory")
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


def test_host_names_what_went_wrong():
    job = random_job(SMALL, Domain((1, 5, 40)), np.random.default_rng(1))
    with pytest.raises(InputError, match="other parameters"):
        Host(replace(SMALL, burst=16), MemoryModel(SMALL))
    with pytest.raises(InputError, match="MiB of memory"):
        Host(SMALL, MemoryModel(SMALL, size=3 * 4096)).run(job)
    with pytest.raises(InputError, match=r"needs \[time\]"):
        hopcell.solve({key: plate()[key] for key in ("grid", "boundary")}, memory=True)
    image = compile_job(SMALL, job)
    wiped = replace(image, parts=image.parts | {image.program: bytes(16)})
    with pytest.raises(WorkError, match="program damaged"):
        Host(SMALL, MemoryModel(SMALL)).run_image(wiped)
    (domain, (tabled, streamed), *rest), _ = solid_steps((2, 3, 4), (False,) * 3)
    with pytest.raises(InputError, match="kinds of cell"):
        cell_job(SOLID, domain, [streamed, tabled], *rest)


def test_fill_follows_the_memory_and_the_room():
    domain = Domain((1, 1024, 1024))
    sizings = [Sizing(fill=True, memory_rate=rate) for rate in (500, 5000)]
    sizings.append(Sizing(fill=True, reserved_rams=120))
    slow, quick, tight = cores = [each.core_for(PRESETS["fast"], domain, []) for each in sizings]
    for sizing, core in zip(sizings, cores, strict=True):
        assert block_rams_of(core) + sizing.reserved_rams <= 208
        assert Layout(core, domain).depth == core.array.stages
    assert slow.array.lanes == 1 < quick.array.lanes
    assert tight.array.stages < slow.array.stages
    assert min(updates_per_second(sizings[0], slow, domain, False)) > 4.5e9


def test_c_driver_plans_a_job_and_runs_it_on_the_verilog(tmp_path, slow_memory):
    size_of = "int whole_job_bytes(void) { return (int)sizeof(whole_job); }\n"
    library = CompiledDriver(SOLID, "whole", tmp_path, size_of).library
    shape, periodic = (3, 14, 30), (True, False, True)
    (_, (tabled, streamed), start, stretches), expected = solid_steps(shape, periodic)
    table, rows = tabulate([tabled], shape)
    job = ctypes.create_string_buffer(library.whole_job_bytes())
    memory, system = ctypes.create_string_buffer(1 << 16), slow_memory

    def array(values, kind=np.uint32):
        return np.ctypeslib.as_ctypes(np.ascontiguousarray(values, kind).ravel())

    def read(_, offset):
        system.wait()
        return system.read_register(offset)

    def begin(size, cells=shape):
        return library.whole_begin(job, memory, size, array(cells), array(periodic), 3)

    def put(grid, field, at, code):
        return library.whole_put(job, grid, field, array(at), ctypes.c_int64(code))

    assert begin(4096) == begin(len(memory), (3, 14, 31)) == OUT_OF_RANGE
    assert begin(len(memory)) == library.whole_table(job, array(table, np.int64), len(table)) == OK
    for at in np.ndindex(shape):
        assert put(0, 0, at, start[0][at]) == put(-1, 0, at, rows[at]) == OK
        assert put(-1, 1, at, streamed[at]) == OK
    refused = (3, 0, at, 0), (0, 1, at, 0), (0, 0, shape, 0), (0, 0, at, 1 << 18), (-1, 0, at, -1)
    assert {put(*each) for each in refused} == {OUT_OF_RANGE}
    for (source, target), registers in zip(pairwise(range(3)), stretches, strict=True):
        steps = array(np.column_stack([np.ones(len(registers)), registers]), np.int64)
        # What does not fit leaves the job as it was.
        assert library.whole_steps(job, source, target, 10**6, steps, 1) == OUT_OF_RANGE
        assert library.whole_steps(job, source, target, len(registers), steps, len(registers)) == OK

    bus = ctypes.byref(
        Bus(READ(read), WRITE(lambda _, *write: system.write_register(*write)), None)
    )
    system.write_memory(0, memory.raw)
    assert library.whole_start(bus, job, ctypes.c_uint64(4)) == OUT_OF_RANGE
    assert (
        library.whole_check(bus)
        == library.whole_start(bus, job, ctypes.c_uint64(system.base))
        == OK
    )
    library.whole_stop(bus)
    assert library.whole_wait(bus, 9) == FAULT
    assert system.read_register(REGISTERS["status"]) == Status.STOPPED
    assert library.whole_start(bus, job, ctypes.c_uint64(system.base)) == OK
    assert library.whole_wait(bus, 1) == TIMED_OUT
    assert library.whole_wait(bus, 1000) == OK
    memory.raw, code = system.read_memory(0, len(memory)), ctypes.c_int64()
    for grid, layers in enumerate(expected, 1):
        for at in np.ndindex(shape):
            assert library.whole_get(job, grid, 0, array(at), ctypes.byref(code)) == OK
            assert code.value == layers[0][at]
