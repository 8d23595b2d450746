"""Golden vectors for the template core."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count

import numpy as np

from hopcell.golden.beats import Exchange
from hopcell.golden.cnn.images.frames import (
    RESPONSE_PORT,
    RESULT_PORT,
    job_beats,
    register_writes,
)
from hopcell.golden.cnn.images.network import Cells, Network, drive_of
from hopcell.golden.cnn.link import grid_beats, widths
from hopcell.golden.packing import pack
from hopcell.golden.spec.cnn.template_codes import Codes
from hopcell.golden.spec.cnn.template_parameters import RUN_TIME_SHIFT_BITS, TemplateParameters
from hopcell.golden.spec.fixed import Format

LONGEST_SIDE = 9
RESTING_ITERATIONS = 1000


def template_vectors(parameters: TemplateParameters, beats: int, seed: int) -> list[Exchange]:
    """Jobs of about `beats` in all. A run-time core gets a new template after the first few."""
    random = np.random.default_rng(seed)
    codes, control = parameters.codes, False
    # Wrapping around is the host's work.
    codes = replace(codes, border="fixed") if codes.border == "periodic" else codes
    exchanges: list[Exchange] = []
    for number, shape in enumerate(_shapes(parameters, beats, random)):
        if parameters.run_time and number > 1:
            codes, control = _random_codes(parameters, random), number % 4 == 2
            writes = register_writes(parameters, codes, control)
            responses = np.zeros_like(writes["s_axil_awaddr"])
            exchanges.append(Exchange(writes, {RESPONSE_PORT: responses}))
        state = _random_cells(random, shape, parameters.state, codes.one)
        source = _random_cells(random, shape, parameters.drive, codes.one)
        if number % 3 == 1:
            # At or near rest, few cells move.
            state = _run(parameters, codes, state, source, RESTING_ITERATIONS)
        exchanges.append(_job(parameters, codes, control, state, source))
    return exchanges


def _shapes(
    parameters: TemplateParameters, beats: int, random: np.random.Generator
) -> Iterator[tuple[int, ...]]:
    """Frames, rows and columns. A run that has the beats for it ends with the longest row."""
    lanes, columns = parameters.lanes, parameters.columns
    longest = min(LONGEST_SIDE * lanes, columns)
    extremes = [(1, 4, longest), (1, 3, 4), (2, 1, 1), (1, 1, longest), (1, 5, 1)]
    has_widest = beats * lanes >= columns
    largest = 2, LONGEST_SIDE, longest
    others = (tuple(random.integers(1, largest, endpoint=True)) for _ in count())
    for shape in chain(extremes, others):
        yield shape
        beats -= shape[0] * shape[1] * -(-shape[2] // lanes)
        if beats <= 0:
            break
    if has_widest:
        yield 1, 2, columns


def _random_cells(
    random: np.random.Generator, shape: tuple[int, ...], form: Format, one: int
) -> Cells:
    """Mostly grey, black or white, and sometimes anything that `form` holds."""
    kinds = [
        random.integers(-one, one, shape, endpoint=True),
        random.choice([-one, one], shape),
        random.integers(form.min_code, form.max_code, shape, endpoint=True),
        random.choice([form.min_code, form.max_code], shape),
    ]
    return np.choose(random.choice([0, 0, 0, 1, 1, 1, 2, 3], shape), kinds)


def _random_codes(parameters: TemplateParameters, random: np.random.Generator) -> Codes:
    one, unit = parameters.codes.one, 1 << parameters.codes.weight_fraction
    weight = Format(parameters.weight_width)
    weights = _random_cells(random, (2, 9), weight, min(unit, weight.max_code))
    feedback, control = (weights >> random.choice([0, 4])).tolist()
    return replace(
        parameters.codes,
        feedback=tuple(feedback),
        control=tuple(control),
        bias=_random_cells(random, (1,), parameters.bias, one).item(),
        border=str(random.choice(["fixed", "zero-flux"])),
        boundary=int(random.integers(-one, one, endpoint=True)),
        shift=int(random.integers(1 << RUN_TIME_SHIFT_BITS)),
    )


def _run(
    parameters: TemplateParameters, codes: Codes, state: Cells, source: Cells, iterations: int
) -> Cells:
    frames = []
    for start, beside in zip(state, source, strict=True):
        network = Network(codes, start, beside if parameters.run_time else drive_of(codes, beside))
        network.advance(iterations)
        frames.append(network.state)
    return np.array(frames)


def _job(
    parameters: TemplateParameters, codes: Codes, control: bool, state: Cells, source: Cells
) -> Exchange:
    if control:
        result = np.array([drive_of(codes, frame) for frame in state])
        before = result if parameters.stages > 1 else np.zeros_like(result)
    else:
        before = _run(parameters, codes, state, source, parameters.stages - 1)
        result = _run(parameters, codes, before, source, 1)
    cells = np.stack([result, result != before])
    beats = grid_beats(cells, widths(parameters.result_fields), parameters.lanes)
    ends = np.arange(1, len(beats) + 1)
    expect = {
        RESULT_PORT: beats,
        "m_axis_tlast": pack(ends % (len(beats) // len(state)) == 0, 1),
        "m_axis_tuser": pack((ends == len(beats)) & (result != before).any(), 1),
    }
    return Exchange(job_beats(parameters, state, source), expect)
