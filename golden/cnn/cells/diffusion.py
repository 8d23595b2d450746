"""The hand-written uniform stage as a graph, from which its model is generated."""

from functools import reduce

import numpy as np

from hopcell.golden.cnn.cells.arithmetic import Care
from hopcell.golden.cnn.cells.builder import Builder, Fixed
from hopcell.golden.cnn.cells.model import CellModel, Domain
from hopcell.golden.cnn.sweeps import Codes, Integers
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import COLUMNS, ROWS, Cell, Input

SIDES = (("previous", COLUMNS), ("next", COLUMNS), ("previous", ROWS), ("next", ROWS))


def diffusion_cell(parameters: ArrayParameters) -> Cell:
    """One step, and then the state's complement.

    Every second stage of the core works on the negated Laplacian. That is a plain step of the
    complement, so one cell serves for both kinds.
    """
    builder, gain_format = Builder(), parameters.gain

    def add(a: Fixed, b: Fixed) -> Fixed:
        return builder.combine("add", a, b)

    state = builder.input("layer", Input("state", parameters.width))
    gain = builder.input("register", Input("gain", gain_format.width + 1, gain_format.fraction))
    complement = builder.combine("subtract", builder.constant(-1), state)
    neighbours = []
    for op, axis in SIDES:
        odd = builder.input("register", Input(f"odd towards the {op} of axis {axis}", 1))
        neighbours.append(builder.combine(op, state, builder.select(odd, complement, state), axis))
    laplacian = operand = builder.combine("subtract", reduce(add, neighbours), state.scaled(2))
    # A Laplacian that is too wide for the multiplier loses its lowest bits.
    for fitting, dropped in zip(parameters.shifts, parameters.shifts[1:], strict=False):
        top = builder.rounded(laplacian, 1 - parameters.operand_width - fitting, "shift")
        too_wide = builder.rounded(top, top.fraction - 1)
        if dropped:
            operand = builder.select(
                too_wide, builder.rounded(laplacian, -dropped, "shift"), operand
            )
    change = builder.multiply(operand, gain, 0)
    return builder.finish([builder.combine("subtract", complement, change)], "uniform")


class DiffusionModel:
    """Passes of the uniform array over planes of any size."""

    def __init__(self, parameters: ArrayParameters) -> None:
        self._stages, self._cell = parameters.stages, diffusion_cell(parameters)
        self._models: dict[tuple[int, ...], CellModel] = {}
        self._bounded_gain = 0 if any(parameters.shifts) else 1 << parameters.gain.fraction - 2

    def run(self, layers: Codes, settings: Integers) -> tuple[Codes, bool]:
        """`settings` has a row of gain and odd sides for each stage of each pass."""
        active = np.flatnonzero(settings[:, 0])
        gains, odd = settings[active].T
        rows = np.column_stack([gains, *(-(odd >> side & 1) for side in range(len(SIDES)))])
        # A step without gain takes the complement, wherever a stage needs the other one.
        negated = np.concatenate([[1], active % self._stages % 2, [0]])
        rows = np.insert(rows, np.flatnonzero(negated[1:] == negated[:-1]), 0, axis=0)
        if (shape := layers.shape[1:]) not in self._models:
            self._models[shape] = CellModel(self._cell, Domain(shape), [])
        model = self._models[shape]
        # By the maximum principle, exact stable steps stay within the range that they start in.
        is_bounded = gains.max(initial=0) <= self._bounded_gain
        for model.care in [Care.NONE] if is_bounded else [Care.FLAGS, Care.THOROUGH]:
            model.load(layers)
            if not (overflowed := model.advance(rows)):
                break
        layers[...] = model.layers
        return layers, overflowed
