"""How many iterations of each template a video core must have."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from hopcell.golden.cnn.images.network import Cells, Network, cell_type
from hopcell.golden.cnn.images.pictures import from_levels, starting_cells, to_levels
from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_parameters import TemplateParameters
from hopcell.golden.spec.cnn.video import MAX_ITERATIONS, VideoParameters, lasting
from hopcell.golden.spec.errors import InputError

# The most pairs of a starting state and a drive that are tried.
MAX_CASES = 1 << 21


def iterations_of(parameters: VideoParameters) -> list[int]:
    """For each template, those of its time, or else enough to settle any 8-bit picture."""
    counts = []
    for number, link in enumerate(parameters.chain, 1):
        count = _settling_iterations(link) if link.iterations is None else link.iterations
        if count is None:
            raise InputError(
                f"template {number} needs a time or a number of stages: "
                "how long it takes to settle depends on the picture"
            )
        if count > MAX_ITERATIONS:
            raise InputError(
                f"template {number} takes {count:,} steps of 1/{2**link.codes.shift} to reach its "
                f"time, and the limit is {MAX_ITERATIONS}; a number of stages lengthens the steps"
            )
        counts.append(count)
    return counts


def in_stages(template: Template, stages: int) -> Template:
    """`template` in at most `stages` iterations: in longer steps to its time, or cut short."""
    time, own_step = template.time, 2.0**-template.shift
    # In a longer step, some pattern would overshoot.
    longest = max(2.0 ** -math.ceil(math.log2(max(abs(template.rates).max(), 1)) - 1e-9), own_step)
    if time is None:
        settling = _settling_iterations(TemplateParameters(template))
        if settling is not None and settling <= stages:
            return template
        # The steps that follow a contest between cells are so short that a few would do nothing.
        is_contest = template.step is None and template.safe_step < template.coarse_step
        return lasting(replace(template, step=longest) if is_contest else template, stages)
    if round(time / own_step) <= stages:
        return template
    if (step := 2.0 ** math.ceil(math.log2(time / stages))) > longest:
        raise InputError(
            f"a time of {time:g} takes at least {math.ceil(time / longest):,} stages, since steps "
            f"longer than {longest:g} would overshoot"
        )
    return replace(template, step=step, time=round(time / step) * step)


@lru_cache(64)
def _settling_iterations(link: TemplateParameters) -> int | None:
    """A cell that ignores its neighbours' outputs has few enough cases to try them all."""
    template = link.template
    if any(template.couples) or 2.0**-link.codes.shift > template.coarse_step:
        return None
    codes = link.codes
    if not any(codes.feedback) and not codes.shift:
        return 1
    starts = np.unique(starting_cells(link, from_levels(np.arange(256)[np.newaxis]))[1])
    drives = _possible_drives(link)
    if len(starts) * len(drives) > MAX_CASES:
        return None
    cases = np.meshgrid(np.array(drives, cell_type(codes)), starts)[::-1]
    resting, moving = Network(codes, *cases), Network(codes, *cases)
    resting.advance(MAX_ITERATIONS)
    if not resting.settled:
        return None

    def levels(network: Network) -> Cells:
        return to_levels(network.state / codes.one, deep=False)

    # Each cell moves one way only, so it keeps its final level once it has reached it.
    final = levels(resting)
    while not np.array_equal(levels(moving), final):
        moving.advance(1)
    return moving.iterations


def _possible_drives(link: TemplateParameters) -> range:
    """Evenly spaced codes, among which is every B*u + z that an 8-bit picture can give."""
    codes, unit = link.codes, 1 << link.codes.weight_fraction
    level = 2 * codes.one // (1 if link.template.binary else 255)
    if codes.border == "fixed" and any(codes.control[:4] + codes.control[5:]):
        level = math.gcd(level, codes.one - codes.boundary)
    reach, spacing = sum(map(abs, codes.control)) * codes.one, math.gcd(*codes.control) * level
    is_whole = spacing and not (reach % unit or spacing % unit)
    most = -(-reach // unit)
    return range(codes.bias - most, codes.bias + most + 1, spacing // unit if is_whole else 1)
