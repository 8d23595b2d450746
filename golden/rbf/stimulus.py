"""Samples that exercise the `rbf` core, the same on every machine."""

import random

import numpy as np

from hopcell.golden.beats import Exchange
from hopcell.golden.rbf.fixed import exchange
from hopcell.golden.spec.rbf import RbfParameters


def vectors(parameters: RbfParameters, count: int, seed: int) -> Exchange:
    """`count` forecasts, after the beats that fill the window.

    Stretches of ordinary jitter with spikes, shifts and losses come between stretches of equal
    samples and of jumps across the whole range.
    """
    draw = random.Random(seed).getrandbits
    top, floor = parameters.sample.max_code, parameters.jitter_floor
    filling = parameters.window - 1
    level, noise, kind = top >> 8, 4 * floor, 0
    samples, lost = [], []
    for index in range(filling + count):
        if index > filling and draw(16) % parameters.window == 0:
            kind, noise = draw(3), max(floor << draw(3) >> 1, 1)
            level = draw(parameters.sample_width) >> draw(4)
        value = level + noise * (draw(8) + draw(8) - 255) // 128
        if draw(3) == 0:
            jump = noise * (draw(8) - 96) // 8
            value += jump
            level += jump * draw(1)
        wild = (0, top, draw(parameters.sample_width), top * (index & 1))[draw(2)]
        samples.append(min(max({6: level, 7: wild}.get(kind, value), 0), top))
        lost.append(draw(4) == 0)
    return exchange(parameters, np.array(samples, dtype=np.int64), np.array(lost))
