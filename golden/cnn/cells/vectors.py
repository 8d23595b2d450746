"""Random jobs for a generated array, with the model's answers."""

from collections.abc import Sequence

import numpy as np

from hopcell.golden.beats import Exchange
from hopcell.golden.cnn.cells.arithmetic import Care
from hopcell.golden.cnn.cells.link import job_inputs
from hopcell.golden.cnn.cells.model import CellModel, Domain
from hopcell.golden.cnn.cells.wavefront import Integers
from hopcell.golden.cnn.link import grid_beats, result_beats, widths
from hopcell.golden.spec.cnn.cell import PLANES, CellParameters, Input


def cell_vectors(parameters: CellParameters, count: int, seed: int) -> list[Exchange]:
    """Jobs with at least `count` rows in all. One has the longest rows, and some overflow."""
    random, exchanges = np.random.default_rng(seed), list[Exchange]()
    cell = parameters.cell
    while count > 0:
        columns = parameters.columns if len(exchanges) == 5 else int(random.integers(1, 12))
        planes = int(random.integers(1, 5)) if cell.reach[PLANES] else 1
        shape = (
            1 + count % 2,
            planes,
            int(random.integers(1, 5)),
            min(columns, parameters.columns),
        )
        # Codes of every size, from those that fill their formats to those that cannot overflow.
        spare = (1, 0.5, 0, 0.25, 0.75)[len(exchanges) % 5]
        cells = _codes(random, (*cell.layers, *cell.coefficients), shape, spare)
        registers = _codes(random, cell.registers, (parameters.stages,), spare / 2).T
        active = random.integers(0, 5, parameters.stages) > 0
        halo = [int(random.integers(0, 3) == 0 and length > 2) for length in shape[1:]]
        exchanges.append(
            job_exchange(parameters, cells, np.column_stack([active, registers]), halo)
        )
        count -= shape[0] * shape[1] * shape[2]
    return exchanges


def job_exchange(
    parameters: CellParameters, cells: Integers, settings: Integers, halo: Sequence[int] = (0, 0, 0)
) -> Exchange:
    """A job and what it must cause. `cells[field, frame, ...]` holds layers and coefficients."""
    layers, coefficients = np.split(cells, [len(parameters.cell.layers)])
    domain, results, overflowed = Domain(cells.shape[2:]), np.empty_like(layers), False
    for frame in range(cells.shape[1]):
        given = coefficients[:, frame]
        model = CellModel(parameters.cell, domain, given, care=Care.THOROUGH, halo=halo)
        model.load(layers[:, frame])
        overflowed |= model.advance(settings[settings[:, 0] > 0, 1:])
        results[:, frame] = model.layers
    marks = np.ones_like(cells[:1])
    marks[:, :, *(slice(h, n - h) for h, n in zip(halo, domain.shape, strict=True))] = 0
    data = grid_beats(results, widths(parameters.layer_fields), parameters.lanes)
    send = job_inputs(parameters, np.concatenate([cells, marks]), settings)
    return Exchange(send, result_beats(data, cells.shape[1], overflowed))


def _codes(
    random: np.random.Generator, inputs: Sequence[Input], shape: tuple[int, ...], spare: float
) -> Integers:
    """Codes that leave a share of up to half of their bits `spare`."""
    codes = np.empty((len(inputs), *shape), np.int64)
    for target, each in zip(codes, inputs, strict=True):
        size = 1 << each.width - 1 - int(spare * (each.width - 1) / 2)
        target[...] = random.integers(-size, size, shape)
    return codes
