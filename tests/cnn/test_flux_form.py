"""Explicit heat steps on generated cells, against the same steps in float64."""

from itertools import pairwise

import numpy as np
import pytest

from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.stepping.plan import stable_step
from hopcell.golden.spec.cnn.array import PRESETS
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.errors import InputError
from hopcell.tools.cnn.fill import MULTIPLIERS, filled, stage_area
from hopcell.tools.cnn.floorplan import RAMS, chain_floorplan, most_in_rows
from hopcell.tools.cnn.problem_file import parse_problem
from hopcell.tools.cnn.solve import solve
from hopcell.tools.flow.cores import entry_of

SIDES = ({"value": 3}, {"flux": 0}, {"flux": 2}, {"transfer": 40, "ambient": -1})


def materials(seed, steps):
    """A random problem, and its field after `steps` of nearly the longest stable length."""
    random = np.random.default_rng(seed)
    cells = [int(count) for count in random.integers(3, 9, 1 + seed % 3)]
    equation = {"conductivity": 10 ** random.uniform(0, 1 + seed % 4, cells)}
    equation |= {"capacity": random.uniform(1, 3, cells) if seed % 5 else 2.0}
    equation |= {"source": random.normal(0, 50, cells), "loss": 30 * (seed % 4 == 1)}
    names = ("left", "right", "bottom", "top", "back", "front")[: 2 * len(cells)]
    sides = {name: SIDES[random.integers(4)] for name in names}
    sides |= dict.fromkeys(names[:2], "periodic") if seed % 7 == 3 else {}
    timing = {"end": 1, "method": "explicit", "initial": random.random(cells)}
    document = {"grid": {"size": [1] * len(cells), "cells": cells}, "equation": equation}
    document |= {"boundary": sides, "time": timing}
    system = System(parse_problem(document))
    step = 0.999 * stable_step(system, 1)
    timing |= {"end": steps * step, "step": step}
    x, network, inflow = system.initial(), system.network(0.0), system.inflow(0.0)
    for _ in range(steps):
        x = x + step * network.residual(x, inflow) / system.capacity(0.0)
    return document, (x + system.offset).reshape(cells)


@pytest.mark.parametrize("seed", range(11))
def test_the_flux_form_meets_the_tolerance_and_bounds_its_error(seed):
    (document, exact), tolerance = materials(seed, 600), (1e-4, 1e-6)[seed % 4 == 2]
    solution = solve(document, tolerance=tolerance, estimate=False)
    assert solution.parameters.cell.scheme == "flux form"
    assert abs(solution.field - exact).max() <= solution.solver_error <= tolerance * solution.range


def test_the_simulator_gives_the_same_bits():
    document, _ = materials(1, 5)
    model, core = (
        solve(document, backend=b, stages=2, estimate=False) for b in ("golden", "icarus")
    )
    assert np.array_equal(model.field, core.field)


def test_a_filled_array_has_three_multipliers_a_cell_and_a_floorplan():
    document, exact = materials(4, 100)
    solution = solve(document, fill=True, lanes=2, estimate=False)
    array = solution.parameters
    assert stage_area(array)[0].multipliers == 3 * array.lanes
    assert array.stages >= 16
    assert abs(solution.field - exact).max() == pytest.approx(solution.solver_error, rel=0.01)
    sites = entry_of(array).core.floorplan(array).sites
    pinned = [site for stage in sites.values() for site in stage.get("MULT18X18D", [])]
    assert len(set(pinned)) == len(pinned) == 3 * array.lanes * array.stages <= MULTIPLIERS


def test_a_filled_array_of_three_axes_asks_for_the_static_placer():
    array = solve(materials(8, 100)[0], fill=True, estimate=False).parameters
    assert entry_of(array).core.floorplan(array).options["--placer"] == "static"


def test_filling_the_hand_written_arrays():
    assert filled(PRESETS["fast"]) == PRESETS["fast"]
    array = filled(PRESETS["small"])
    assert 12 * array.lanes * array.stages == MULTIPLIERS
    with pytest.raises(InputError, match="do not fit"):
        filled(PRESETS["small"], stages=14)


def test_a_core_without_a_needed_part_is_refused():
    core = solve(materials(4, 2)[0], estimate=False).parameters
    assert isinstance(core, CellParameters)
    with pytest.raises(InputError, match="has no conductance to the outside"):
        solve(materials(1, 2)[0], parameters=core)
    with pytest.raises(InputError, match='only method = "explicit"'):
        solve(
            {"grid": {"size": [1], "cells": [4]}, "boundary": {"all": {"value": 1}}},
            parameters=core,
        )


@pytest.mark.parametrize("rams", range(7, 14))
def test_a_full_chain_keeps_each_stage_in_one_row_of_rams(rams):
    stages = most_in_rows(rams) - (len(RAMS) % rams < 2)
    sites = chain_floorplan(stages, rams, 3, queue_rams=2).sites
    rows = [{site.split("/")[1] for site in sites[f"stage{k}"]["DP16KD"]} for k in range(stages)]
    assert all(len(row) == 1 for row in rows)
    assert sum(a != b for a, b in pairwise(rows)) == 6
