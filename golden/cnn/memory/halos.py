"""Halos that are shorter than a pass's steps can reach, for heat.

A step looks one cell further, but heat spreads only with the square root of the steps. So what a
tile's edge gets wrong fades below the rounding long before it has crossed a full halo.
"""

from dataclasses import dataclass

import numpy as np

from hopcell.golden.cnn.memory.tiles import Layout
from hopcell.golden.spec.cnn.memory import bits_of

# The codes by which a pass's edges may move a cell, for each step. Its rounding may be half a code.
CODES_PER_STEP = 1 / 32


@dataclass(frozen=True)
class Halo:
    """It is as wide as so many `steps` reach. A pass's edges move a cell by at most `codes`."""

    steps: int
    codes: float = 0.0


@dataclass(frozen=True)
class Spread:
    """A step draws a cell to a neighbour by at `most` this share of their gap, and at `least`."""

    most: float
    least: float = 0.0


class Halos:
    """The halo of a pass for each count of steps, up to the `depth` that takes the fewest clocks.

    They are full unless the steps only `spread` heat.
    """

    def __init__(self, layout: Layout, spread: Spread | None = None) -> None:
        self.depth = layout.depth
        self._halos = {n: Halo(n) for n in range(1, self.depth + 1)}
        if spread is None:
            return
        core, stages = layout.parameters, layout.parameters.array.stages
        tilings = {n: tiling for n in range(stages, 0, -1) if (tiling := layout.tiling(n))}
        clocks = {n: layout.clocks(tiling) for n, tiling in tilings.items()}
        reads = {n: layout.groups_read(tiling) for n, tiling in tilings.items()}
        # Each side of a tile may be wrong by the state's whole range.
        edge = 2 * np.count_nonzero(core.reach) * 2.0 ** bits_of(core.state_fields)
        # The worst case, in one dimension: the edge stays so wrong, and each cell is drawn towards
        # it by the most and away by the least.
        line = np.zeros(stages + 3)
        line[0], moved = edge, line[1:-1]
        for depth in range(1, stages + 1):
            moved += spread.most * (line[:-2] - moved) + spread.least * (line[2:] - moved)
            # Of those that are wide enough, the widest that reads the least.
            wide = [n for n in reads if n <= depth and moved[n] <= CODES_PER_STEP * depth]
            if not wide:
                break
            steps = min(wide, key=reads.__getitem__)
            self._halos[depth] = Halo(steps, float(moved[steps]))
        self.depth = min(self._halos, key=lambda n: clocks[self[n].steps] / n)

    def __getitem__(self, depth: int) -> Halo:
        return self._halos[depth]
