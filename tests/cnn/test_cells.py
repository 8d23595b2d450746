"""Random graphs: the model against plain Python integers, and the Verilog against the model."""

from dataclasses import replace

import numpy as np
import pytest

from hopcell.gateware.cnn.cell_stage import CellArray
from hopcell.golden.cnn.cells import model as models
from hopcell.golden.cnn.cells.arithmetic import Care
from hopcell.golden.cnn.cells.builder import Builder
from hopcell.golden.cnn.cells.floats import float_products
from hopcell.golden.cnn.cells.heat import heat_cell
from hopcell.golden.cnn.cells.link import DeviceStepper
from hopcell.golden.cnn.cells.model import CellModel, Domain
from hopcell.golden.cnn.cells.vectors import cell_vectors, job_exchange
from hopcell.golden.machine_code import has_fma
from hopcell.golden.spec.cnn.cell import INPUTS, NEIGHBOURS, CellParameters, Input, Node
from hopcell.golden.spec.errors import InputError
from hopcell.tools.flow.devices import open_device

KINDS = (
    *("add", "subtract", "multiply", "multiply", "round", "shift", "narrow", "low", "select"),
    *("lookup", "next", "next", "previous", "previous"),
)


def random_cell(seed, size=24):
    """Every operation, at any width, with each result depending on many of them."""
    random = np.random.default_rng(seed)
    widest, axes = (32, 32, 62)[seed % 3], range(seed // 3 % 3, 3)
    builder = Builder(widest)

    def draw(low, high):
        return int(random.integers(low, high + 1))

    values = [
        builder.input(kind, Input(kind, draw(4, widest - 2), draw(10, 20)))
        for kind in ("register", "register", "coefficient", "layer", "layer")
    ]
    layers, unused, stencils = values[-2:], [], 0
    values.append(builder.constant(draw(-99, 99), 12))
    for _ in range(size):
        a, b, c = (values[draw(0, len(values) - 1)] for _ in "abc")
        a, kind = unused.pop() if unused and draw(0, 1) else a, random.choice(KINDS)
        if kind == "multiply":
            value = builder.multiply(a, b, draw(0, 20))
        elif kind in ("round", "shift"):
            value = builder.rounded(a, a.fraction - draw(1, 5), str(kind))
        elif kind in ("narrow", "low"):
            cut = builder.narrowed if kind == "narrow" else builder.low_bits
            value = cut(a, max(builder.width(a) - draw(1, 3), 2))
        elif kind == "select":
            value = builder.select(builder.combine("less", a, b), b, c)
        elif kind == "lookup":
            value = builder.lookup(random.integers(-999, 999, 8).tolist(), a, 12)
        elif kind in NEIGHBOURS and (stencils := stencils + 1) <= 4:
            value = builder.combine(str(kind), a, b, int(random.choice(axes)))
        else:
            value = builder.combine("add" if kind == "add" else "subtract", a, b)
        values.append(value)
        unused.append(value)
    for number, value in enumerate(unused):
        own = layers[number % 2]
        small = value._replace(fraction=own.fraction + max(builder.width(value) - 6, 0))
        layers[number % 2] = builder.combine("add", own, builder.rounded(small, own.fraction))
    return builder.finish(layers)


def by_the_table(cell, layers, coefficients, registers, periodic):
    """One step as the specification words it, and whether it overflowed."""
    values, overflowed = [], False
    given = dict(zip(INPUTS, (layers, coefficients, registers), strict=True))
    for node in cell.nodes:
        a, b, c = [*(values[operand] for operand in node.operands), 0, 0, 0][:3]
        places, half = node.value, 1 << node.width - 1
        if node.op in NEIGHBOURS:
            exact = np.roll(a, -NEIGHBOURS[node.op], node.value)
            edge = (*[slice(None)] * node.value, -1 if node.op == "next" else 0)
            exact[edge] = exact[edge] if periodic[node.value] else b[edge]
        else:
            exact = {
                **{kind: lambda n=node: given[n.op][n.value] for kind in INPUTS},
                "constant": lambda p=places: p,
                "add": lambda a=a, b=b: a + b,
                "subtract": lambda a=a, b=b: a - b,
                "multiply": lambda a=a, b=b, p=places: (2 * a * b + 2**p) // 2 ** (p + 1),
                "round": lambda a=a, p=places: (2 * a + 2**p) // 2 ** (p + 1),
                "shift": lambda a=a, p=places: a * 2**62 // 2 ** (62 + p),
                "low": lambda a=a, h=half: (a + h) % (2 * h) - h,
                "less": lambda a=a, b=b: -(a < b).astype(int),
                "select": lambda a=a, b=b, c=c: np.where(a != 0, b, c),
                "lookup": lambda a=a, p=places: np.take(cell.tables[p], (a % 8).astype(int)),
            }[node.op]()
        exact = np.broadcast_to(exact, layers.shape[1:]).astype(object)
        values.append((exact + half) % (2 * half) - half)
        overflowed |= (values[-1] != exact).any()
    return np.array([values[result] for result in cell.results]), overflowed


def codes(random, inputs, shape, spare):
    sizes = [1 << max(each.width - 1 - spare, 0) for each in inputs]
    found = [random.integers(-size, size, shape) for size in sizes]
    return np.array(found, np.int64).reshape(len(sizes), *shape)


@pytest.mark.parametrize("seed", range(18))
def test_the_model_follows_the_specification_in_any_tiles_and_threads(seed, monkeypatch):
    cell, random = random_cell(seed), np.random.default_rng(seed)
    for kind in ("FLAT", "SOLID"):
        monkeypatch.setattr(models, f"{kind}_ROW_BYTES", 128)
        monkeypatch.setattr(models, f"{kind}_STEPS", 4 if kind == "FLAT" else 2)
    monkeypatch.setattr(models, "SOLID_SLAB_BYTES", 512)
    monkeypatch.setattr(models, "DEEP_CELLS", seed % 2 << 20)
    monkeypatch.setattr(models, "DEEP_NODES", 99)
    # Two slabs in a call, or four, whatever the processor.
    monkeypatch.setattr(models, "vector_bits", lambda: 256 << seed // 2 % 2)
    shape = tuple(
        int(random.integers(1, most)) if r else 1
        for r, most in zip(cell.reach, (18, 24, 50), strict=True)
    )
    periodic, spare = tuple(random.integers(0, 2, 3) == 1), (0, 12, 24)[seed // 2 % 3]
    layers, given = (codes(random, each, shape, spare) for each in (cell.layers, cell.coefficients))
    registers = codes(random, cell.registers, (7,), spare).T
    # Rows that repeat are stored once.
    given = given[:, np.arange(shape[0]) // (1 + seed % 2)][:, :, np.arange(shape[1]) // 2]
    domain = Domain(shape, periodic)
    model = CellModel(cell, domain, given, threads=1 + seed % 4, care=Care.THOROUGH)
    model.load(layers)
    flags = []
    for row in registers:
        layers, flag = by_the_table(cell, layers, given, row, periodic)
        flags.append(flag)
    assert model.advance(registers) == any(flags)
    assert np.array_equal(model.layers, layers)


@pytest.mark.parametrize("shape", [(1, 1, 70), (1, 9, 70), (9, 5, 70)])
def test_steps_in_place_overwrite_no_cell_before_its_last_use(shape):
    builder = Builder(32)
    state = corner = builder.input("layer", Input("u", 20))
    for axis in 2 * np.flatnonzero(np.array(shape) > 1).tolist():
        corner = builder.combine("previous", corner, builder.constant(1), axis)
    cell = builder.finish([builder.combine("subtract", state, corner)])
    model = CellModel(cell, Domain(shape), [])
    model.load(layers := codes(np.random.default_rng(1), cell.layers, shape, 8))
    assert not model.advance(np.zeros((3, 0), np.int64))
    for _ in range(3):
        layers = by_the_table(cell, layers, [], [], [False] * 3)[0]
    assert np.array_equal(model.layers, layers)


@pytest.mark.parametrize("places", [1, 13, 24])
def test_narrow_products_in_floats_round_ties_up_and_flag_what_does_not_fit(places):
    builder, random = Builder(25), np.random.default_rng(places)
    widths = {"layer": 25, "coefficient": min(places + 4, 25), "register": min(places + 4, 25)}
    state, *gains = (builder.input(kind, Input(kind, bits)) for kind, bits in widths.items())
    first, second = (builder.multiply(state, gain, -places) for gain in gains)
    cell = builder.finish([builder.combine("next", first, second, 2).scaled(-places)])
    assert len(float_products(cell)) == 2 * has_fma()
    # Operands with many low bits clear make ties, and those at the ends just fit or just do not.
    layers = codes(random, cell.layers, (1, 400, 2), 0)
    layers[..., ::2, :] &= -(1 << places - 1)
    layers[0, 0, :2] = [[-(2**24)], [2**24 - 1]]
    given = codes(random, cell.coefficients, (1, 400, 2), 4)
    one = min(2**places, 2**24 - 1)
    for register in (one // 2 + 1, -3, one, -(2**places), 2 ** (widths["register"] - 1) - 1):
        model = CellModel(cell, Domain((1, 400, 2)), given)
        model.load(layers)
        exact, overflowed = by_the_table(cell, layers, given, [register], [False] * 3)
        assert model.advance(np.array([[register]])) == overflowed
        assert overflowed or np.array_equal(model.layers, exact)
    assert np.float32(1) + np.float32(0.75 * 2**-23) > 1, "the rounding was not put back"


def mismatches(device, exchange, **pressure):
    counts = {name: len(beats) for name, beats in exchange.expect.items()}
    got = device.exchange(exchange.send, counts, **pressure)
    return sum(int((got[name] != beats).sum()) for name, beats in exchange.expect.items())


@pytest.mark.parametrize("seed", [0, 2, 4, 6])
def test_the_verilog_matches_the_model_under_back_pressure(seed):
    parameters = CellParameters(random_cell(seed), 1 + seed % 3, stages=2, columns=16, rows=16)
    with open_device(parameters, "icarus") as device:
        for number, exchange in enumerate(cell_vectors(parameters, 40, seed)):
            idle, stall = ((0, 0), (0.5, 0), (0, 0.8))[number % 3]
            assert mismatches(device, exchange, idle=idle, stall=stall) == 0


HEAT = CellParameters(heat_cell(range(3), True, 1), lanes=2, stages=2, columns=8, rows=4)


def test_latency_rate_tiles_and_the_halo_of_the_heat_cell():
    cell, random = HEAT.cell, np.random.default_rng(1)
    cells = codes(random, (*cell.layers, *cell.coefficients), (3, 4, 4, 8), 5)
    active = np.ones((2, 1), np.int64)
    with open_device(HEAT, "icarus") as device:
        assert mismatches(device, job_exchange(HEAT, cells, active)) == 0
        entered, left = device.times["s_axis_t"], device.times["m_axis_t"]
        assert set(np.diff(left)) == {1}
        # The first beats wait in the port's registers while the settings load.
        assert set((left - entered)[4:]) == {CellArray(HEAT).latency}

        # One cell's source overflows it: in a corner, and then in the middle.
        cells[[0, 1, -1], 0, 0, 0, 0] = [2**28 - 1, 2**28 - 1, 2**26]
        for halo, flagged in ((0, 0, 0), True), ((1, 1, 1), False):
            exchange = job_exchange(HEAT, cells[:, :1], active * [[1], [0]], halo)
            assert exchange.expect["m_axis_tuser"].any() == flagged
            assert mismatches(device, exchange) == 0

        domain = Domain((2, 5, 9), (False, False, True))
        layers, given = (
            codes(random, each, domain.shape, 5) for each in (cell.layers, cell.coefficients)
        )
        steppers = CellModel(cell, domain, given), DeviceStepper(HEAT, device, domain, given)
        for stepper in steppers:
            stepper.load(layers)
            assert not stepper.advance(np.zeros((2, 0), np.int64))
        assert np.array_equal(*(stepper.layers for stepper in steppers))


def test_the_flux_form_conserves_heat_to_the_bit():
    cell, random = heat_cell((1, 2), False, None), np.random.default_rng(1)
    given = abs(codes(random, cell.coefficients, (1, 30, 40), 1))
    given[0] = 0
    model = CellModel(cell, Domain((1, 30, 40), (False, True, True)), given)
    model.load(start := codes(random, cell.layers, (1, 30, 40), 1))
    assert not model.advance(np.zeros((100, 0), np.int64))
    assert model.layers.sum() == start.sum()
    assert model.layers.std() < start.std() / 5


def test_the_model_refuses_a_value_one_past_its_port():
    cell = random_cell(0)
    model = CellModel(cell, Domain((1, 1, 4)), [0])
    with pytest.raises(InputError, match="its port carries"):
        model.advance(np.array([[1 << cell.registers[0].width - 1, 0]]))
    with pytest.raises(InputError, match="its port carries"):
        model.load([1 << cell.layers[0].width - 1, 0])


@pytest.mark.parametrize(
    "node",
    [
        Node("exec", (0,), 8),
        Node("add", (0, 999), 8),
        Node("add", (0,), 8),
        Node("layer", (), 29, 5),
        Node("layer", (), 29),
        Node("lookup", (0,), 8),
        Node("next", (0, 0), 8, 3),
        Node("constant", (), 4, 8),
        Node("shift", (0,), 99),
    ],
)
def test_a_damaged_graph_is_refused(node):
    with pytest.raises(InputError):
        replace(HEAT.cell, nodes=(*HEAT.cell.nodes, node))
