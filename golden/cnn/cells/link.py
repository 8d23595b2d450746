"""A grid of cells as the beats on a generated array's ports, and the stepper that sends them."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from hopcell.golden.beats import Beats, Device, Looping
from hopcell.golden.cnn.cells.model import Domain, Fields, check_inputs
from hopcell.golden.cnn.cells.wavefront import Integers
from hopcell.golden.cnn.link import beats_grid, grid_beats, job_beat, setting_beats, widths
from hopcell.golden.cnn.tiling import Span, spans
from hopcell.golden.spec.cnn.cell import PLANES, CellParameters
from hopcell.golden.spec.cnn.job import MAX_EXTENT


def job_inputs(parameters: CellParameters, cells: Fields, settings: Integers) -> dict[str, Beats]:
    """What the ports carry for `cells[field, frame, plane, row, column]`, the first stage first."""
    return {
        "s_axis_job_tdata": job_beat(cells.shape[2:], cells.shape[1]),
        **setting_beats(parameters, settings),
        "s_axis_tdata": grid_beats(cells, widths(parameters.cell_fields), parameters.lanes),
    }


class DeviceStepper:
    """The `Stepper` of a running core. Long and periodic axes are cut into tiles with halos."""

    def __init__(
        self,
        parameters: CellParameters,
        device: Device,
        domain: Domain,
        coefficients: Sequence[Fields] | Fields,
    ) -> None:
        cell, self._parameters, self._device = parameters.cell, parameters, device
        check_inputs(coefficients, cell.coefficients)
        self._cells = np.zeros((len(parameters.cell_fields), *domain.shape), np.int64)
        self.layers = self._cells[: len(cell.layers)]
        for target, codes in zip(self._cells[len(cell.layers) : -1], coefficients, strict=True):
            target[...] = codes
        limits = (
            MAX_EXTENT,
            parameters.rows if cell.reach[PLANES] else MAX_EXTENT,
            parameters.columns,
        )
        self._axes = list(zip(domain.shape, limits, cell.reach, domain.periodic, strict=True))
        # Halos may take half of a tile. With a smaller tile, some stages stay idle.
        cut = [
            limit // (4 * reach)
            for length, limit, reach, periodic in self._axes
            if reach and (periodic or length > limit)
        ]
        self._depth = min([parameters.stages, *cut])
        planes, rows, columns = domain.shape
        beats = planes * rows * -(-columns // parameters.lanes)
        self._stays = not cut and isinstance(device, Looping) and beats <= device.grid_beats

    def load(self, layers: Sequence[Fields] | Fields) -> None:
        check_inputs(layers, self._parameters.cell.layers)
        for target, codes in zip(self.layers, layers, strict=True):
            target[...] = codes

    def load_coefficient(self, index: int, codes: Fields) -> None:
        check_inputs([codes], [self._parameters.cell.coefficients[index]])
        self._cells[len(self.layers) + index] = codes

    def advance(self, registers: Integers) -> bool:
        check_inputs(registers.T, self._parameters.cell.registers)
        runs = [registers[at : at + self._depth] for at in range(0, len(registers), self._depth)]
        # A grid without halos can stay beside the core for all its passes.
        for group in [runs] if runs and self._stays else [[steps] for steps in runs]:
            steps, result = len(group[0]), np.empty_like(self.layers)
            each = [spans(n, limit, reach * steps, p) for n, limit, reach, p in self._axes]
            passes = [self._settings(rows) for rows in group]
            if any(self._passes(tile, passes, result) for tile in product(*each)):
                return True
            self.layers[...] = result
        return False

    def _settings(self, registers: Integers) -> Integers:
        """For a pass in which the first stages take these steps, and the others are idle."""
        settings = np.zeros((self._parameters.stages, 1 + registers.shape[1]), np.int64)
        settings[: len(registers), 0], settings[: len(registers), 1:] = 1, registers
        return settings

    def _passes(self, tile: Sequence[Span], passes: Sequence[Integers], result: Fields) -> bool:
        parameters, device, cells = self._parameters, self._device, self._cells
        for axis, span in enumerate(tile, 1):
            cells = cells.take(np.arange(span.read.start, span.read.stop), axis, mode="wrap")
        inner = tuple(span.inner for span in tile)
        # Beside a cut, values are wrong and may well overflow.
        cells[-1] = 1
        cells[-1][inner] = 0
        send = job_inputs(parameters, cells[:, np.newaxis], passes[0])
        receive = dict.fromkeys(("m_axis_tdata", "m_axis_tuser"), len(send["s_axis_tdata"]))
        if self._stays and isinstance(device, Looping):
            grid = send.pop("s_axis_tdata")
            each = [send | setting_beats(parameters, settings) for settings in passes]
            got, overflowed = device.loop(grid, each, receive)
        else:
            got, overflowed = device.exchange(send, receive), False
        fields = widths(parameters.layer_fields)
        layers = beats_grid(got["m_axis_tdata"], fields, parameters.lanes, cells.shape[1:])
        result[:, *(span.target for span in tile)] = layers[:, *inner]
        return overflowed or bool(got["m_axis_tuser"][-1, 0])
