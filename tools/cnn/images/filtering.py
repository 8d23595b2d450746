"""Running a template on a picture, in the model, in a simulator or on a board."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hopcell.golden.cnn.images.network import Cells, cell_type, drive_of
from hopcell.golden.cnn.images.pictures import Picture, starting_pictures
from hopcell.golden.cnn.images.settling import Report, settle
from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_parameters import PRESETS, TemplateParameters
from hopcell.golden.spec.errors import WorkError, check_range
from hopcell.tools.board.backends import check_backend, open_backend
from hopcell.tools.cnn.images.templates import load_template

MAX_TIME = 1e9


@dataclass(frozen=True)
class Filtered:
    """`picture` is the settled output y, and `state` the codes of x behind it.

    `iterations` of `step` time constants moved a cell. `clocks` is None without a simulator.
    """

    picture: Picture
    state: Cells
    iterations: int
    step: float
    clocks: int | None


def apply_template(
    image: ArrayLike,
    template: Template | str | Path,
    *,
    initial: ArrayLike | None = None,
    core: TemplateParameters = PRESETS["small"],
    backend: str = "golden",
    max_time: float | None = None,
    report: Report = lambda share: None,
) -> Filtered:
    """Run `template`, or the one of that name or file, on `image` until the network settles.

    `image` and `initial` are `[row, column]`, from −1 (white) to +1 (black), or True for black.
    `core` gives the lanes, stages and word lengths. A template that never settles raises
    `WorkError`, and one that `core` would distort raises `InputError`.
    """
    check_backend(backend)
    if max_time is not None:
        check_range("max_time", max_time, 1, MAX_TIME)
    parameters = replace(core, template=load_template(template))
    one = parameters.codes.one
    source, start = (
        np.rint(picture * one).astype(cell_type(parameters.codes))
        for picture in starting_pictures(parameters.template, image, initial)
    )
    # The model goes first on every backend: it finds in seconds what would never settle.
    drive = drive_of(parameters.codes, source)
    state, iterations = settle(parameters, start, drive, max_time, report)
    clocks = None
    if backend != "golden":
        from hopcell.golden.cnn.images.passes import settle_on

        modelled = state
        with open_backend(parameters.circuit, backend) as device:
            state = settle_on(device, parameters, source, start, iterations, report)
            clocks = device.clocks or None
        if differing := np.count_nonzero(state != modelled):
            raise WorkError(f"the core differs from its model in {differing:,} cells")
    step = 2.0**-parameters.codes.shift
    return Filtered(state.clip(-one, one) / one, state, iterations, step, clocks)
