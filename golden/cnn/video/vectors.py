"""Golden vectors for the video core."""

from collections import Counter
from collections.abc import Iterator
from itertools import count

import numpy as np

from hopcell.golden.beats import Exchange
from hopcell.golden.cnn.video.iterations import iterations_of
from hopcell.golden.cnn.video.model import Frame, Stream, filter_frame, find_frames, stream_of
from hopcell.golden.registers import reads, writes
from hopcell.golden.spec.cnn.video import COUNTERS, MIN_COLUMNS, VideoParameters, size_word

LONGEST_SIDE = 9
# For each beat of a damaged stream: the chances that its tlast flips, and that its tuser does.
LAST_FAULTS, USER_FAULTS = 0.08, 0.02


def video_vectors(parameters: VideoParameters, pixels: int, seed: int) -> list[Exchange]:
    """Bursts of frames, about `pixels` in all, each with its own size and times.

    Every second burst is damaged. All end with a whole frame, and then the counters are read.
    """
    random, built = np.random.default_rng(seed), iterations_of(parameters)
    registers, counted = parameters.registers(built), Counter(dict.fromkeys(COUNTERS, 0))
    exchanges = []
    for number, (frames, rows, columns) in enumerate(_shapes(parameters, pixels, random)):
        asked = [int(random.integers(most + 2)) if number % 3 == 2 else most for most in built]
        times = {f"iterations{index}": each for index, each in enumerate(asked)}
        exchanges.append(writes(registers, {"size": size_word(columns, rows), **times}))
        stream = stream_of(_random_frame(random, rows, columns) for _ in range(frames))
        if number == 1:
            # A line that is split, two that are joined, and a start in the middle of a line.
            stream.last[[1, (rows + 1) * columns - 1]] ^= True
            stream.user[(2 * rows + 1) * columns + 2] = True
        elif number % 2:
            damaged = len(stream.data) - rows * columns
            stream.last[:damaged] ^= random.random(damaged) < LAST_FAULTS
            stream.user[1:damaged] ^= random.random(max(damaged - 1, 0)) < USER_FAULTS
        exchange, counts = _burst(parameters, stream, columns, rows, [*map(min, asked, built)])
        counted.update(counts)
        exchanges += [exchange, reads(registers, counted)]
    return exchanges


def _burst(
    parameters: VideoParameters, stream: Stream, columns: int, rows: int, iterations: list[int]
) -> tuple[Exchange, Counter[str]]:
    frames, counts = find_frames(stream, columns, rows)
    results = stream_of(filter_frame(parameters, frame, iterations) for frame in frames)
    return Exchange(stream.beats("s_axis"), results.beats("m_axis")), counts


def _shapes(
    parameters: VideoParameters, pixels: int, random: np.random.Generator
) -> Iterator[tuple[int, int, int]]:
    """Frames, rows and columns. A run that has the pixels for it ends with the longest line."""
    longest, has_widest = min(LONGEST_SIDE, parameters.columns), pixels >= parameters.columns
    extremes = [(1, 3, MIN_COLUMNS), (4, 3, longest), (3, 1, MIN_COLUMNS)]
    for number in count():
        drawn = random.integers((1, 1, MIN_COLUMNS), (5, LONGEST_SIDE, longest), endpoint=True)
        frames, rows, columns = extremes[number] if number < len(extremes) else drawn.tolist()
        yield frames, rows, columns
        if (pixels := pixels - frames * rows * columns) <= 0:
            break
    if has_widest:
        yield 1, 2, parameters.columns


def _random_frame(random: np.random.Generator, rows: int, columns: int) -> Frame:
    """Any grey, black and white, or the middle greys, where a threshold takes longest."""
    kinds = [range(256), (0, 255), range(126, 130)]
    levels = kinds[random.choice([0, 0, 0, 1, 2])]
    return np.array(random.choice(levels, (rows, columns)), np.uint8)
