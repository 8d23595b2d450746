"""Where the array's block RAMs and multipliers go on an ECPIX-5, beside the rest of the system.

The DRAM's pins are on the lower half of the die's left edge, so the RAMs nearest to them are left
to the system. The chain of stages winds along the four rows of RAMs, and both its ends are on the
left, where the core's FIFOs are. No stage has RAMs in two rows, which would not route.
"""

import re
from collections import Counter
from collections.abc import Mapping

from hopcell.tools.cnn.floorplan import (
    MULTIPLIER_ROWS,
    MULTIPLIERS,
    RAM_ROWS,
    RAMS,
    Site,
    site_names,
    wire_cost,
)
from hopcell.tools.flow.pin import Sites

RAM, MULTIPLIER = "DP16KD", "MULT18X18D"
DRAM_ROW = 66
STAGE = re.compile(r"(?:^|\.)stage(\d+)\.")


def winding_sites(cells: Mapping[str, str]) -> Sites:
    """The sites for a netlist whose `cells` have these types, by name.

    An array that takes under a quarter of the RAMs gets none, and nor does one that cannot fit.
    """
    from scipy.optimize import linear_sum_assignment

    totals = Counter(cells.values())
    owners: dict[str, list[int]] = {RAM: [], MULTIPLIER: []}
    for name, kind in sorted(cells.items()):
        if kind in owners and (stage := STAGE.search(name)):
            owners[kind].append(int(stage[1]))
    multipliers = [(x, y, name) for y in MULTIPLIER_ROWS for x, name in MULTIPLIERS]
    if len(owners[RAM]) < len(RAMS) or totals[MULTIPLIER] > len(multipliers):
        return {}
    stages = sorted({*owners[RAM], *owners[MULTIPLIER]})
    runs = _runs(max(Counter(owners[RAM]).values()), totals[RAM] - len(owners[RAM]))
    if len(runs) < len(stages):
        return {}
    rams = {stage: runs[n * len(runs) // len(stages)] for n, stage in enumerate(stages)}
    sites = {f"stage{stage}": {RAM: site_names(run)} for stage, run in rams.items()}
    costs = [
        [sum(wire_cost(ram, site) for ram in rams[stage]) for site in multipliers]
        for stage in owners[MULTIPLIER]
    ]
    for block, at in zip(*linear_sum_assignment(costs), strict=True) if costs else ():
        own = sites[f"stage{owners[MULTIPLIER][block]}"]
        own.setdefault(MULTIPLIER, []).extend(site_names([multipliers[at]]))
    return sites


def _runs(length: int, spared: int) -> list[list[Site]]:
    """Runs of `length` RAMs in the chain's order, which leave at least `spared` RAMs free."""
    runs = []
    for turn, y in enumerate(RAM_ROWS):
        row = [(x, y, name) for x, name in RAMS]
        starts = range(len(row) % length, len(row), length)
        runs += [row[start : start + length] for start in starts][:: -1 if turn % 2 else 1]
    count = max(len(RAM_ROWS) * len(RAMS) - spared, 0) // length
    # Rows count half, so that the chain turns from one row to the next in nearly the same column.
    kept = sorted(runs, key=lambda run: -run[0][0] - abs(run[0][1] - DRAM_ROW) / 2)[:count]
    return [run for run in runs if run in kept]
