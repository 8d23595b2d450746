"""Where a deep array's block RAMs and multipliers go on an ECP5-85F.

Left alone, nextpnr draws a long chain of stages into a knot, far from the RAMs that it needs. These
sites lead the chain down the die's left half and up its right, so that both ends meet at the top.
"""

import re
from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment

RAM_ROWS, MULTIPLIER_ROWS = (22, 46, 70, 82), (10, 34, 58)
# Each row has 13 groups of four, which start at these columns.
GROUPS = (*range(4, 59, 9), *range(69, 115, 9))
RAMS = [(x + 2 * k, f"EBR{k}") for x in GROUPS for k in range(4)]
MULTIPLIERS = [(x + k, f"MULT18_{k}") for x in GROUPS for k in (0, 1, 4, 5)]
STAGES_PER_RUN, RAMS_PER_STAGE, MULTIPLIERS_PER_STAGE = 8, 3, 2


def ring_sites(cells: Mapping[str, str]) -> dict[str, str]:
    """Sites by cell name, given each cell's type. Empty unless the array is shaped like `fast`."""
    rams, multipliers = (_by_stage(cells, kind) for kind in ("DP16KD", "MULT18X18D"))
    ring = _ring()
    if (
        len(rams) != len(ring)
        or len(multipliers) * RAMS_PER_STAGE != len(ring) * MULTIPLIERS_PER_STAGE
    ):
        return {}
    sites = dict(zip(rams, ring, strict=True))
    # There are fewer rows of multipliers than of RAMs, so some stages have to reach further.
    free = [(x, y, name) for y in MULTIPLIER_ROWS for x, name in MULTIPLIERS]
    wanted = np.repeat(
        [site[:2] for site in ring[1::RAMS_PER_STAGE]], MULTIPLIERS_PER_STAGE, axis=0
    )
    pairs = np.array([site[:2] for site in free[::2]])
    distances = np.abs(wanted[::2, np.newaxis] - pairs).sum(axis=2)
    for stage, pair in zip(*linear_sum_assignment(distances**2), strict=True):
        sites |= {multipliers[2 * stage + k]: free[2 * pair + k] for k in range(2)}
    return {cell: f"X{x}/Y{y}/{name}" for cell, (x, y, name) in sites.items()}


def _by_stage(cells: Mapping[str, str], kind: str) -> list[str]:
    found = {name: re.search(r"\.stage(\d+)\.", name) for name in cells if cells[name] == kind}
    return [name for _, name in sorted((int(at[1]), name) for name, at in found.items() if at)]


def _ring() -> list[tuple[int, int, str]]:
    """The RAMs in the order of the chain. Those in the middle of each row stay free."""
    run = STAGES_PER_RUN * RAMS_PER_STAGE
    halves = (RAMS[:run][::-1], RAM_ROWS), (RAMS[-run:], RAM_ROWS[::-1])
    return [
        (x, y, name)
        for outwards, rows in halves
        for turn, y in enumerate(rows)
        for x, name in outwards[:: -1 if turn % 2 else 1]
    ]
