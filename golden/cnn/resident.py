"""The model of the self-contained solver."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from itertools import count, islice

import numpy as np

from hopcell.golden.beats import Exchange
from hopcell.golden.cnn.link import grid_beats, widths
from hopcell.golden.cnn.model import ArrayModel, Frame
from hopcell.golden.cnn.sweeps import Codes
from hopcell.golden.cnn.vectors import random_frame
from hopcell.golden.packing import pack
from hopcell.golden.spec.cnn.array import RUN_FIELDS, STATUS_FIELDS, ArrayParameters, Resident


@dataclass(frozen=True)
class Status:
    passes: int = 0
    residual: int = 0
    saturated: bool = False


def image_frame(parameters: ArrayParameters, resident: Resident) -> Frame:
    """What the memory starts with."""
    shape = len(parameters.cell_fields), *resident.shape
    cells = np.array(resident.image, np.int32).reshape(shape) if resident.image else None
    cells = np.zeros(shape, np.int32) if cells is None else cells
    return Frame(*np.split(cells, [parameters.layers, parameters.layers + 1]))


def each_pass(
    parameters: ArrayParameters, resident: Resident, frame: Frame
) -> Iterator[tuple[Codes, Status]]:
    """The layers and the status after each pass, without end."""
    model, layers, saturated = ArrayModel(parameters), frame.layers, False
    setting = [resident.gain, resident.momentum][: parameters.layers]
    settings = np.tile(setting, (parameters.stages, 1))
    for number in count(1):
        swept, flag = model.run(replace(frame, layers=layers), [settings])
        residual = int(np.abs(swept[0].astype(np.int64) - layers[0]).max())
        layers, saturated = swept, saturated or flag
        yield layers, Status(number, residual, saturated)


def run_resident(
    parameters: ArrayParameters, resident: Resident, frame: Frame
) -> tuple[Codes, Status]:
    """The result of a run with the `passes` and `threshold` of `resident`."""
    result = frame.layers, Status()
    for result in islice(each_pass(parameters, resident, frame), resident.passes):
        if result[1].residual <= resident.threshold:
            break
    return result


def resident_exchange(
    parameters: ArrayParameters, resident: Resident, frame: Frame, load: bool, read: bool
) -> tuple[Exchange, Frame]:
    """One order to a solver that holds `frame` or loads it, and what it holds afterwards."""
    layers, status = run_resident(parameters, resident, frame)
    order = [[resident.passes, resident.threshold, load, read]]
    send = {"s_axis_run_tdata": pack(order, list(RUN_FIELDS.values()))}
    expect = {"m_axis_status_tdata": pack([astuple(status)], list(STATUS_FIELDS.values()))}
    if load:
        cells = np.concatenate(frame.parts)
        send["s_axis_tdata"] = grid_beats(cells, widths(parameters.cell_fields), parameters.lanes)
    if read:
        data = grid_beats(layers, widths(parameters.layer_fields), parameters.lanes)
        expect |= {"m_axis_tdata": data, "m_axis_tlast": pack(np.arange(len(data))[::-1] == 0, 1)}
    return Exchange(send, expect), replace(frame, layers=layers)


def resident_vectors(
    parameters: ArrayParameters, resident: Resident, rows: int, seed: int
) -> list[Exchange]:
    """Short runs on the image and then on random grids, until about `rows` rows were loaded."""
    random, exchanges = np.random.default_rng(seed), []
    frame = image_frame(parameters, resident)
    for number in range(min(-(-rows // (resident.shape[0] * resident.shape[1])), 8)):
        if number:
            frame = random_frame(parameters, resident.shape, random, wild=number % 3 == 2)
        _, early = next(islice(each_pass(parameters, resident, frame), 1, None))
        # The first order stops on its threshold, and the second goes on from there by count.
        for passes, threshold, load in (3, early.residual, True), ((number + 1) % 3, 0, False):
            order = replace(resident, passes=passes, threshold=threshold, image=())
            exchange, frame = resident_exchange(parameters, order, frame, load, not load)
            exchanges.append(exchange)
    return exchanges
