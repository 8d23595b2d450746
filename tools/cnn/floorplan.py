"""Where a deep array's block RAMs and multipliers go on an ECP5-85F.

Left alone, nextpnr draws a long chain of stages into a knot, far from the RAMs that it needs. These
sites lead the chain down the die's left half and up its right, so that both ends meet at the top.
"""

from collections.abc import Sequence

from hopcell.tools.flow.core import Floorplan

# A column, a row and a name.
Site = tuple[int, int, str]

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

    ring = _ring(RAM_ROWS, RAMS, STAGES_PER_RUN * RAMS_PER_STAGE)
    rams = [ring[start : start + RAMS_PER_STAGE] for start in range(0, len(ring), RAMS_PER_STAGE)]
    free = [(x, y, name) for y in MULTIPLIER_ROWS for x, name in MULTIPLIERS]
    pairs = list(zip(free[::2], free[1::2], strict=True))
    # There are fewer rows of multipliers than of RAMs, so some stages have to reach further.
    costs = [[wire_cost(middle, first) for first, _ in pairs] for _, middle, _ in rams]
    sites = {
        f"stage{stage}": {"DP16KD": site_names(rams[stage]), "MULT18X18D": site_names(pairs[pair])}
        for stage, pair in zip(*linear_sum_assignment(costs), strict=True)
    }
    return Floorplan("ecp5-85f", sites, FLAGS)


def chain_floorplan(stages: int, rams: int, multipliers: int, queue_rams: int) -> Floorplan:
    """For `stages` that each have so many RAMs and multipliers, and the queue after them.

    The kind of block that is scarcer is spread evenly along the ring. The other kind comes as close
    as it can, by a least-cost assignment.
    """
    from scipy.optimize import linear_sum_assignment

    names = [*(f"stage{stage}" for stage in range(stages)), "queue"]
    kinds = {
        "DP16KD": ([rams] * stages + [queue_rams], RAM_ROWS, RAMS),
        "MULT18X18D": ([multipliers] * stages + [0], MULTIPLIER_ROWS, MULTIPLIERS),
    }
    # With more RAMs than three rows hold, the chain has to visit all four.
    if stages * rams > min(stages * multipliers * 4 / 3, 3 * len(RAMS)):
        anchors = _along_ram_rows(stages)
    else:
        ring = _multiplier_ring()
        anchors = [ring[int((stage + 0.5) / stages * len(ring))] for stage in range(stages)]
        anchors.append(ring[-1])
    sites: dict[str, dict[str, list[str]]] = {}
    for kind, (counts, rows, row) in kinds.items():
        free = [(x, y, name) for y in rows for x, name in row]
        owners = [owner for owner, count in enumerate(counts) for _ in range(count)]
        costs = [[wire_cost(anchors[owner], site) for site in free] for owner in owners]
        for block, site in zip(*linear_sum_assignment(costs), strict=True) if owners else ():
            own = sites.setdefault(names[owners[block]], {})
            own.setdefault(kind, []).extend(site_names([free[site]]))
    return Floorplan("ecp5-85f", sites, FLAGS)


def most_in_rows(rams: int) -> int:
    """The most stages of so many RAMs each that fit with none across two rows of RAMs.

    The RAMs of such a stage lie up to 24 tiles apart, and their wires can leave no way through.
    Very large stages span rows anyway.
    """
    if 4 * rams > len(RAMS):
        return len(RAM_ROWS) * len(RAMS) // rams
    return len(RAM_ROWS) * (len(RAMS) // rams)


def _along_ram_rows(stages: int) -> list[Site]:
    """The middle of each stage, and then of the queue. Each row takes whole stages."""
    left: list[Site] = []
    right: list[Site] = []
    for turn, y in enumerate(RAM_ROWS):
        count = (stages + turn) // len(RAM_ROWS)
        places = (RAMS[int((k + 0.5) / count * len(RAMS))] for k in range(count))
        middles = [(x, y, name) for x, name in places]
        half, outwards = (count + 1) // 2, -1 if turn % 2 else 1
        left += middles[:half][::-1][::outwards]
        right += middles[half:][::outwards]
    x, name = RAMS[len(RAMS) // 2]
    return [*left, *right[::-1], (x, RAM_ROWS[0], name)]


def _multiplier_ring() -> list[Site]:
    """Three rows make no ring, so the lower two are taken together, along the line between them."""
    top, between = MULTIPLIER_ROWS[0], sum(MULTIPLIER_ROWS[1:]) // 2
    ring = _ring((top, between), MULTIPLIERS, len(MULTIPLIERS) // 2)
    return [site for site in ring for _ in range(1 + (site[1] == between))]


def wire_cost(a: Site, b: Site) -> int:
    return (abs(a[0] - b[0]) + abs(a[1] - b[1])) ** 2


def site_names(sites: Sequence[Site]) -> list[str]:
    return [f"X{x}/Y{y}/{name}" for x, y, name in sites]


def _ring(rows: Sequence[int], row: Sequence[tuple[int, str]], run: int) -> list[Site]:
    """The sites in the order of the chain, which takes a `run` at each end of each row."""
    halves = (row[:run][::-1], rows), (row[-run:], rows[::-1])
    return [
        (x, y, name)
        for outwards, order in halves
        for turn, y in enumerate(order)
        for x, name in outwards[:: -1 if turn % 2 else 1]
    ]
