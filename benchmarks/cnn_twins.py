"""The three hand-written stages beside the same arithmetic generated from a cell's graph.

    python benchmarks/cnn_twins.py [--tiny]

Each twin is checked against the hand-written stage's model, bit for bit. Both are then mapped to an
ECP5 by Yosys, which takes a minute or two. `--tiny` stops after the check.
"""

import json
import sys
from dataclasses import replace
from functools import partial, reduce
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hopcell
from hopcell.golden.cnn.cells.builder import Builder, Fixed
from hopcell.golden.cnn.cells.diffusion import SIDES, diffusion_cell
from hopcell.golden.cnn.cells.model import CellModel, Domain
from hopcell.golden.cnn.images.network import Network
from hopcell.golden.cnn.model import ArrayModel, Frame
from hopcell.golden.cnn.tiling import seal
from hopcell.golden.spec.cnn import array, template_parameters
from hopcell.golden.spec.cnn.cell import COLUMNS, ROWS, Cell, CellParameters, Input
from hopcell.tools.console import print_table
from hopcell.tools.flow.programs import require

STAGES, SHAPE = 2, (1, 6, 7)
UNIFORM, VARIABLE = (replace(array.PRESETS[name], stages=STAGES) for name in ("fast", "small"))
# A fixed core has one stage more, for B.
TEMPLATE = replace(template_parameters.PRESETS["small"], stages=STAGES - 1)
RANDOM = np.random.default_rng(1)


def clamped(builder: Builder, value: Fixed, least: int, most: int, width: int) -> Fixed:
    return builder.low_bits(builder.at_most(builder.at_least(value, least), most), width)


def variable_cell() -> Cell:
    """It clamps as the hand-written stage does, but a graph has no way to flag that."""
    builder, state, weight, gain = Builder(), VARIABLE.state, VARIABLE.weight, VARIABLE.gain
    add = partial(builder.combine, "add")
    saturated = partial(
        clamped, builder, least=state.min_code, most=state.max_code, width=state.width
    )
    own = builder.input("layer", Input("state", state.width))
    source = builder.input("coefficient", Input("source", state.width))
    terms = []
    for value in own, *(builder.combine(op, own, own, axis) for op, axis in SIDES):
        factor = builder.input("coefficient", Input("weight", weight.width + 1, weight.fraction))
        terms.append(builder.multiply(value, factor, weight.fraction))
    net = builder.combine("subtract", add(add(*terms[1:3]), add(*terms[3:])), terms[0])
    drive = saturated(add(source, builder.rounded(net, 0)))
    factor = builder.input("register", Input("gain", gain.width + 1, gain.fraction))
    return builder.finish([saturated(add(own, builder.multiply(drive, factor, 0)))])


def template_cell() -> Cell:
    """One iteration under a drive. It leaves out the `moved` bit, so it can only be smaller."""
    builder, codes = Builder(), TEMPLATE.codes
    add, subtract = (partial(builder.combine, op) for op in ("add", "subtract"))
    state = builder.input("layer", Input("x", TEMPLATE.state.width))
    slope = subtract(builder.input("coefficient", Input("drive", TEMPLATE.drive.width)), state)
    output = clamped(builder, state, -codes.one, codes.one, TEMPLATE.pixel.width)

    def beside(value: Fixed, axis: int, step: int) -> Fixed:
        beyond = value if codes.border == "zero-flux" else builder.constant(codes.boundary)
        op = "next" if step > 0 else "previous"
        return builder.combine(op, value, beyond, axis) if step else value

    groups: dict[int, list[Fixed]] = {}
    for (row, column), weight in zip(product((-1, 0, 1), repeat=2), codes.feedback, strict=True):
        groups.setdefault(weight, []).append(beside(beside(output, ROWS, row), COLUMNS, column))
    for weight, cells in groups.items():
        for bit in (bit for bit in range(abs(weight).bit_length()) if abs(weight) >> bit & 1):
            term = reduce(add, cells).scaled(bit - codes.weight_fraction)
            slope = add(slope, term) if weight > 0 else subtract(slope, term)
    # Towards zero: a negative step is rounded up.
    step, zero = slope.scaled(-codes.shift), builder.constant(0)
    almost_one = builder.constant((1 << step.fraction) - 1, step.fraction)
    step = add(step, builder.select(builder.combine("less", step, zero), almost_one, zero))
    moved = add(state, builder.rounded(step, 0, "shift"))
    return builder.finish([builder.low_bits(moved, TEMPLATE.state.width)])


def stepped(cell: Cell, layers: np.ndarray, given: np.ndarray, registers: list[int]) -> np.ndarray:
    model = CellModel(cell, Domain(SHAPE), given)
    model.load(layers)
    model.advance(np.array([registers] * STAGES, np.int64))
    return model.layers


def check_twins() -> None:
    """The uniform twin needs none: it is the hand-written stage's model."""
    layers, source = RANDOM.integers(-(2**31), 2**31, (2, 1, *SHAPE), np.int32)
    weights = seal(RANDOM.integers(0, 2**15, (5, *SHAPE), np.int32))
    twin = stepped(variable_cell(), layers, np.concatenate([source, weights]), [20_000])
    own = ArrayModel(VARIABLE).run(Frame(layers, source, weights), [np.full((STAGES, 1), 20_000)])
    assert np.array_equal(twin, own[0])

    state, drive = RANDOM.integers(-1, 2, (2, 1, *SHAPE)) * TEMPLATE.codes.one * 3 // 4
    network = Network(TEMPLATE.codes, 2 * state[0, 0], drive[0, 0])
    network.advance(STAGES)
    assert np.array_equal(stepped(template_cell(), 2 * state, drive, [])[0, 0], network.state)


def area(parameters: object) -> list[int]:
    """LUT sites, flip-flops, multipliers and block RAMs."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        hopcell.generate(parameters, out=folder, name="core", device="ecp5-85f")
        script = "read_verilog core.v; synth_ecp5 -top core; tee -q -o cells.json stat -json"
        require("yosys").run(["-q", "-p", script], folder, "yosys.log")
        cells = json.loads((folder / "cells.json").read_bytes())["design"]["num_cells_by_type"]
    sizes = {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6}
    luts = sum(size * cells.get(kind, 0) for kind, size in sizes.items())
    return [luts, *(cells.get(kind, 0) for kind in ("TRELLIS_FF", "MULT18X18D", "DP16KD"))]


def main() -> None:
    check_twins()
    if "--tiny" in sys.argv:
        return
    pairs = {
        "uniform": (UNIFORM, diffusion_cell(UNIFORM)),
        "variable": (VARIABLE, variable_cell()),
        "template": (TEMPLATE, template_cell()),
    }
    rows = []
    for name, (own, cell) in pairs.items():
        twin = CellParameters(cell, own.lanes, STAGES, own.columns)
        rows += [(name, "hand-written", *area(own)), (name, "generated", *area(twin))]
    header = ("Stage", "", "LUTs", "Flip-flops", "Multipliers", "Block RAMs")
    print_table(f"Arrays of {STAGES} stages, synthesized", header, rows)


if __name__ == "__main__":
    main()
