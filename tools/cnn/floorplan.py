"""Where the `fast` array's block RAMs and multipliers go on an ECP5-85F.

Left alone, nextpnr draws a long chain of stages into a knot, far from the RAMs that it needs. These
sites lead the chain down the die's left half and up its right, so that both ends meet at the top.
"""

from collections.abc import Sequence

from hopcell.tools.flow.core import Floorplan

RAM_ROWS, MULTIPLIER_ROWS = (22, 46, 70, 82), (10, 34, 58)
# Each row has 13 groups of four, which start at these columns.
GROUPS = (*range(4, 59, 9), *range(69, 115, 9))
RAMS = [(x + 2 * k, f"EBR{k}") for x in GROUPS for k in range(4)]
MULTIPLIERS = [(x + k, f"MULT18_{k}") for x in GROUPS for k in (0, 1, 4, 5)]
STAGES_PER_RUN, RAMS_PER_STAGE = 8, 3
FLAGS = ("--placer-heap-timingweight", "30")


def ring_floorplan() -> Floorplan:
    """For 64 stages, each with three RAMs and two multipliers."""
    from scipy.optimize import linear_sum_assignment

    ring = _ring()
    rams = [ring[start : start + RAMS_PER_STAGE] for start in range(0, len(ring), RAMS_PER_STAGE)]
    free = [(x, y, name) for y in MULTIPLIER_ROWS for x, name in MULTIPLIERS]
    pairs = list(zip(free[::2], free[1::2], strict=True))
    # There are fewer rows of multipliers than of RAMs, so some stages have to reach further.
    costs = [[(abs(x - u) + abs(y - v)) ** 2 for (u, v, _), _ in pairs] for _, (x, y, _), _ in rams]
    sites = {
        f"stage{stage}": {"DP16KD": _names(rams[stage]), "MULT18X18D": _names(pairs[pair])}
        for stage, pair in zip(*linear_sum_assignment(costs), strict=True)
    }
    return Floorplan("ecp5-85f", sites, FLAGS)


def _names(sites: Sequence[tuple[int, int, str]]) -> list[str]:
    return [f"X{x}/Y{y}/{name}" for x, y, name in sites]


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
