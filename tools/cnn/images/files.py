"""Image files to and from pictures, in which black is +1 and white −1."""

import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from hopcell.golden.cnn.images.pictures import MAX_PIXELS, Picture, to_levels
from hopcell.golden.spec.errors import InputError
from hopcell.tools.cnn.images.decoding import FULL_PAGE, pillow_frames, tiff_frames
from hopcell.tools.files import MAX_TEXT_BYTES, opened, replacing

WRITE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
MAX_JPEG_SIDE = 65_500
TIFF_MARKS = (b"II", b"MM")
# Marked as one page of several, or a small one could pass for a preview.
PAGE: dict[str, Any] = {
    "photometric": "minisblack",
    "compression": "lzw",
    "metadata": None,
    "subfiletype": FULL_PAGE,
}
# As in ffmpeg's `frame_%04d.png`.
FRAME_NUMBER = re.compile(r"%(0\d)?d")


def read_frames(path: Path | str, levels: Sequence[float] | None = None) -> Iterator[Picture]:
    """The brightness of each page or frame as a viewer shows it: upright, and over white.

    `levels` are the values of black and of white, in place of those that the format implies.
    """
    if levels is not None and (len(levels) != 2 or not 0 < np.ptp(levels) < np.inf):
        raise InputError("--levels needs two different numbers: black, then white")
    with opened(Path(path)) as stream:
        file = stream if stream.seekable() else io.BytesIO(stream.read(MAX_TEXT_BYTES))
        decode = tiff_frames if file.read(2) in TIFF_MARKS else pillow_frames
        file.seek(0)
        try:
            yield from decode(file, levels)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except UnidentifiedImageError:
            raise InputError(f"{path} is not a PNG, JPEG or TIFF image that can be read") from None
        except Image.DecompressionBombError:
            raise InputError(f"{path} has more than {MAX_PIXELS:,} pixels") from None
        except Exception as error:  # The decoders raise many kinds.
            raise InputError(f"{path} is damaged: {error}") from None


def read_image(path: Path | str, levels: Sequence[float] | None = None) -> Picture:
    """The one picture in a file. See `read_frames`."""
    frames = read_frames(path, levels)
    picture = next(frames)
    if more := sum(1 for _ in frames):
        raise InputError(f"{path} has {1 + more} pages; save one in a file of its own")
    return picture


def output_format(path: Path) -> str:
    """The format that the suffix of `path` names."""
    if (name := WRITE_FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"{path} must end in one of {', '.join(WRITE_FORMATS)}")
    return name


def is_deep(picture: Picture) -> bool:
    """Whether 8 bits cannot hold every level."""
    return bool((to_levels(picture, deep=True) % 257).any())


def write_image(path: Path | str, picture: Picture, *, deep: bool = False) -> None:
    """Write 8-bit grey, or with `deep` 16-bit grey where the format has it."""
    with image_writer(Path(path), numbered=False) as write:
        write(picture, deep)


@contextmanager
def image_writer(path: Path, numbered: bool = True) -> Iterator[Callable[[Picture, bool], None]]:
    """A function that writes one picture after another, as `write_image` does.

    They become pages of a TIFF, or files numbered from 1 if `path` has a `FRAME_NUMBER`. Nothing
    appears until the block ends.
    """
    kind, written = output_format(path), 0
    numbered = numbered and bool(FRAME_NUMBER.search(path.name))
    with ExitStack() as results:
        scratch = path if numbered else results.enter_context(replacing(path))
        if kind == "TIFF" and not numbered:
            from tifffile import TiffWriter

            depths: set[int] = set()
            results.callback(lambda: _deepen(scratch) if len(depths) > 1 else None)
            pages = results.enter_context(closing(TiffWriter(scratch)))

        def write(picture: Picture, deep: bool) -> None:
            nonlocal written
            written += 1
            levels = to_levels(picture, deep and kind != "JPEG")
            if numbered:
                name = FRAME_NUMBER.sub(lambda field: field[0] % written, path.name)
                _save(levels, results.enter_context(replacing(path.with_name(name))), kind)
            elif kind == "TIFF":
                pages.write(levels, **PAGE)
                depths.add(levels.itemsize)
            elif written == 1:
                _save(levels, scratch, kind)
            else:
                example = f"{path.stem}_%04d{path.suffix}"
                raise InputError(f"there are several frames; give --out a TIFF, or {example}")

        yield write


def _deepen(path: Path) -> None:
    """Give all pages of a TIFF 16 bits, since a stack of two depths reads as two stacks."""
    from tifffile import TiffFile, TiffWriter

    with TiffFile(io.BytesIO(path.read_bytes())) as mixed, TiffWriter(path) as pages:
        for page in mixed.pages:
            levels = page.asarray()
            pages.write(levels if levels.itemsize > 1 else levels * np.uint16(257), **PAGE)


def _save(levels: np.ndarray, path: Path, kind: str) -> None:
    if kind == "JPEG" and max(levels.shape) > MAX_JPEG_SIDE:
        raise InputError(f"a JPEG has at most {MAX_JPEG_SIDE:,} pixels on a side; use PNG")
    # After PNG's prediction, runs pack a picture as well as zlib's search does, in far less time.
    options = {"quality": 95, "compression": "tiff_lzw", "compress_type": zlib.Z_RLE}
    Image.fromarray(levels).save(path, kind, **options)
