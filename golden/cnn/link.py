"""Frames as the beats on the array's ports, and the engine that sends them to a running core."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.beats import Beats, Device, Looping
from hopcell.golden.cnn.model import Frame
from hopcell.golden.cnn.sweeps import Codes, Integers
from hopcell.golden.packing import pack, unpack
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.cnn.job import JOB_FIELDS, MAX_EXTENT
from hopcell.golden.spec.fixed import Format


def widths(fields: Mapping[str, Format]) -> list[int]:
    return [form.width for form in fields.values()]


def job_beat(shape: Sequence[int], frames: int = 1) -> Beats:
    """The beat that starts a job of `frames` frames, each of `shape`: planes, rows and columns."""
    return pack([[*reversed(shape), frames]], list(JOB_FIELDS.values()))


def grid_beats(grid: NDArray[np.integer], field_widths: Sequence[int], lanes: int) -> Beats:
    """The beats of `grid[field, ..., column]`, with each row padded to whole beats."""
    fields, *lines, columns = grid.shape
    cells = np.zeros((*lines, -(-columns // lanes) * lanes, fields), np.int64)
    cells[..., :columns, :] = np.moveaxis(grid, 0, -1)
    return pack(cells.reshape(-1, lanes * fields), list(field_widths) * lanes)


def beats_grid(
    beats: Beats, field_widths: Sequence[int], lanes: int, shape: Sequence[int]
) -> Integers:
    """The signed codes in `beats`, as `grid[field, *shape]`."""
    cells = unpack(beats, list(field_widths) * lanes, signed=True)
    cells = cells.reshape(*shape[:-1], -1, len(field_widths))[..., : shape[-1], :]
    return np.ascontiguousarray(np.moveaxis(cells, -1, 0))


def result_beats(data: Beats, frames: int, flagged: bool) -> dict[str, Beats]:
    """What the output port carries for a job whose `frames` give `data`."""
    number = np.arange(1, len(data) + 1)
    return {
        "m_axis_tdata": data,
        "m_axis_tlast": pack(number % (len(data) // frames) == 0, 1),
        "m_axis_tuser": pack((number == len(data)) & flagged, 1),
    }


def job_inputs(
    parameters: ArrayParameters, frames: Sequence[Frame], settings: Integers
) -> dict[str, Beats]:
    """Everything that the array's input ports carry for one job."""
    cells = np.stack([np.concatenate(frame.parts) for frame in frames], axis=1)
    return {
        "s_axis_job_tdata": job_beat(cells.shape[2:], len(frames)),
        **setting_beats(parameters, settings),
        "s_axis_tdata": grid_beats(cells, widths(parameters.cell_fields), parameters.lanes),
    }


def setting_beats(
    parameters: ArrayParameters | CellParameters, settings: Integers
) -> dict[str, Beats]:
    """`settings[stage, field]`, of which the last stage's is sent first."""
    return {"s_axis_setting_tdata": pack(settings[::-1], widths(parameters.setting_fields))}


class DeviceEngine:
    """The `Engine` of a running core."""

    def __init__(self, parameters: ArrayParameters, device: Device) -> None:
        self.parameters, self._device = parameters, device
        rows = parameters.rows if parameters.axes == 3 else MAX_EXTENT
        self.limits = (MAX_EXTENT, rows, parameters.columns)

    def run(self, frame: Frame, passes: Sequence[Integers]) -> tuple[Codes, bool]:
        parameters, device = self.parameters, self._device
        send = job_inputs(parameters, [frame], passes[0])
        count = len(send["s_axis_tdata"])
        receive = {"m_axis_tdata": count, "m_axis_tuser": count}
        if isinstance(device, Looping) and count <= device.grid_beats:
            grid = send.pop("s_axis_tdata")
            each = [send | setting_beats(parameters, settings) for settings in passes]
            return self._result(frame, *device.loop(grid, each, receive))
        layers, saturated = self._result(frame, device.exchange(send, receive), False)
        for settings in passes[1:]:
            send = job_inputs(parameters, [replace(frame, layers=layers)], settings)
            layers, saturated = self._result(frame, device.exchange(send, receive), saturated)
        return layers, saturated

    def _result(self, frame: Frame, got: Mapping[str, Beats], earlier: bool) -> tuple[Codes, bool]:
        fields, shape = widths(self.parameters.layer_fields), frame.layers.shape[1:]
        layers = beats_grid(got["m_axis_tdata"], fields, self.parameters.lanes, shape)
        return layers.astype(np.int32), earlier or bool(got["m_axis_tuser"][-1, 0])
