"""Images as the network sees them: `[row, column]` from the top left, black +1 and white −1."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.cnn.images.network import Cells, cell_type
from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_parameters import TemplateParameters
from hopcell.golden.spec.errors import InputError

Picture = NDArray[np.float64]

MAX_PIXELS = 80_000_000
MAX_SIDE = 200_000
# Adding this drops a level's bits below 2**-32. They are only the error of floats, which would
# otherwise send a cell that lies exactly half-way to either side.
TIE_GUARD = 2.0**20


def check_size(name: object, width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise InputError(
            f"{name} is {width:,} × {height:,}; an image has 1 to {MAX_PIXELS:,} pixels, "
            f"and at most {MAX_SIDE:,} on a side"
        )


def to_levels(picture: Picture, deep: bool) -> NDArray[np.uint8 | np.uint16]:
    """The nearest grey levels of 8 bits, or with `deep` of 16, in which black is 0.

    Half-way between two, it is the even one.
    """
    kind = np.uint16 if deep else np.uint8
    levels = np.subtract(1, np.clip(picture, -1, 1), dtype=np.float64)
    levels *= np.iinfo(kind).max / 2
    levels += TIE_GUARD
    levels -= TIE_GUARD
    return np.asarray(np.rint(levels, out=levels), kind)


def from_levels(levels: NDArray[Any], deep: bool = False) -> Picture:
    """The picture of these grey levels."""
    return np.asarray(1 - 2 * (levels / (65_535 if deep else 255)), np.float64)


def to_depth(picture: Picture, deep: bool) -> Picture:
    """`picture` as a file of 8 or 16 bits would hold it."""
    return from_levels(to_levels(picture, deep), deep)


def starting_cells(
    parameters: TemplateParameters, image: ArrayLike, initial: ArrayLike | None = None
) -> tuple[Cells, Cells]:
    """`starting_pictures` as a core's codes."""
    codes = parameters.codes
    source, start = (
        np.rint(picture * codes.one).astype(cell_type(codes))
        for picture in starting_pictures(parameters.template, image, initial)
    )
    return source, start


def starting_pictures(
    template: Template, image: ArrayLike, initial: ArrayLike | None = None
) -> tuple[Picture, Picture]:
    """The input u and the state x at time 0. A picture `initial` overrides the template's."""
    source = _picture("the image", image, template.binary)
    if initial is not None:
        start = _picture("the initial state", initial, template.binary)
        if start.shape != source.shape:
            sizes = [" × ".join(map(str, each.shape[::-1])) for each in (start, source)]
            raise InputError(f"the initial state is {sizes[0]}, but the image is {sizes[1]}")
        return source, start
    if isinstance(template.initial, str):
        return source, source if template.initial == "image" else -source
    return source, np.broadcast_to(template.initial, source.shape)


def _picture(name: str, values: ArrayLike, binary: bool) -> Picture:
    array = np.asarray(values)
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a two-dimensional array of numbers or booleans")
    check_size(name, *array.shape[::-1])
    if not (array.min() >= -1 and array.max() <= 1):
        raise InputError(f"{name} must lie from -1 (white) to +1 (black)")
    if binary or array.dtype == bool:
        return (array > 0) * 2.0 - 1
    return np.asarray(array, np.float64)
