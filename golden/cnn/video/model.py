"""The bit-exact model of the video core: how it finds frames in a stream, and filters each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.beats import Beats
from hopcell.golden.cnn.images.network import Network, drive_of
from hopcell.golden.cnn.images.pictures import from_levels, starting_cells, to_levels
from hopcell.golden.spec.cnn.video import VideoParameters

# Grey levels as `[row, column]`, with 0 for black.
Frame = NDArray[np.uint8]


class Stream(NamedTuple):
    """AXI4-Stream video, with an item for each beat."""

    data: NDArray[np.uint8]
    user: NDArray[np.bool_]
    last: NDArray[np.bool_]

    def beats(self, port: str) -> dict[str, Beats]:
        """As the signals of `port`, which is `s_axis` or `m_axis`."""
        signals = zip(self._fields, self, strict=True)
        return {f"{port}_t{name}": each.astype(np.uint64)[:, np.newaxis] for name, each in signals}


def stream_of(frames: Iterable[Iterable[NDArray[np.uint8]]]) -> Stream:
    """Frames of lines, each line as long as it is given."""
    lines = [(row == 0, line) for frame in frames for row, line in enumerate(frame)]
    return Stream(
        np.concatenate([line for _, line in lines]),
        np.concatenate([is_top & (np.arange(len(line)) == 0) for is_top, line in lines]),
        np.concatenate([np.arange(len(line)) == len(line) - 1 for _, line in lines]),
    )


def find_frames(stream: Stream, columns: int, rows: int) -> tuple[list[Frame], Counter[str]]:
    """The frames that the core takes from `stream`, and what its counters gain.

    A short line is filled with its last pixel, and a long line or frame is cut. A short frame ends
    with the line in which the next one starts, filled likewise. The last frame must not be short.
    """
    frames, counts = [], Counter[str]()
    for pixels, ends in zip(*(_cut(each, stream.user)[1:] for each in stream[::2]), strict=True):
        given = _cut(pixels, np.append(False, ends[:-1]))
        # The lines that have a tlast. Only the final one can lack it.
        ended = len(given) - (not ends[-1])
        lines = []
        for row, line in enumerate(given[:rows]):
            counts["short_lines"] += row < ended and len(line) < columns
            counts["long_lines"] += len(line) + (row >= ended) > columns
            lines.append(np.pad(line[:columns], (0, max(columns - len(line), 0)), "edge"))
        whole = ended + (not ends[-1] and len(given[-1]) >= columns)
        if whole < rows and whole == len(given):
            lines.append(np.full(columns, lines[-1][-1]))
        counts.update(frames_in=1, frames_out=1)
        counts.update(short_frames=int(whole < rows), long_frames=int(len(given) > rows))
        frames.append(np.array(lines))
    return frames, counts


def _cut(values: NDArray[np.generic], before: NDArray[np.bool_]) -> list[Frame]:
    return np.split(values, np.flatnonzero(before))


def filter_frame(parameters: VideoParameters, frame: Frame, iterations: Sequence[int]) -> Frame:
    """`frame` after so many `iterations` of each template, rounded to 8 bits after each."""
    for link, count in zip(parameters.chain, iterations, strict=True):
        image, state = starting_cells(link, from_levels(frame))
        network = Network(link.codes, state, drive_of(link.codes, image))
        network.advance(count)
        frame = to_levels(network.state / link.codes.one, deep=False).astype(np.uint8)
    return frame
