"""The grid of a live model.

A fitted grid, which has a line on every face, suits implicit steps, but its slivers would make
explicit ones far too short. So a live model takes a coarser grid, and checks it against that one.
"""

import heapq
from collections.abc import Callable, Iterator
from itertools import pairwise
from math import ceil, prod

import numpy as np

from hopcell.golden.cnn.live.steady import steady_rise
from hopcell.golden.cnn.pde.discretisation.geometry import SHEET
from hopcell.golden.cnn.pde.discretisation.grid import Grid
from hopcell.golden.cnn.pde.discretisation.meshing import make_grid
from hopcell.golden.cnn.pde.discretisation.readings import Gauges, Readings
from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.live import MAX_CELLS, MAX_KINDS
from hopcell.golden.spec.errors import InputError

# Errors, as shares of the range: the most that is accepted by default, and what ends the search.
GRID_ERROR, GOOD_ENOUGH = 0.1, 0.02
# An acceptable grid is bettered only within about what an ECP5-85F holds and does in real time.
HANDY_CELLS, HANDY_UPDATES = 32_768, 3e8
# The least widths of cells that are tried, as shares of the widest in the usual grid.
WIDTHS = 2.0 ** -np.arange(0, 10, 0.25)

# From a fitted grid's lines across one layer, and a least width, to the lines after the first.
Spacing = Callable[[Field, float], Field]


def choose_grid(usual: System, allowed: float) -> tuple[Grid, float]:
    """A grid whose steady readings are within `allowed` of a fitted one's, and how far they are.

    Grids are tried from the `usual` one for explicit steps on. Errors are shares of the range.
    """
    problem = usual.problem
    lines = make_grid(usual.geometry, "fitted" if problem.fit else "even")
    if all(map(np.array_equal, lines.lines.values(), usual.grid.lines.values())):
        return usual.grid, 0.0
    fitted = System(problem, lines)
    wanted, span = _steady_readings(fitted)
    best, least = usual.grid, np.inf
    for system in _candidates(usual, fitted):
        is_handy = prod(system.grid.cells) <= HANDY_CELLS and _updates(system) <= HANDY_UPDATES
        if least <= allowed and not is_handy:
            break
        # A peak is right if it lies between the warmest centre and the warmest face.
        gaps = [
            max(wanted[name][0] - centre, centre - wanted[name][1], 0.0)
            for name, (centre, _) in _steady_readings(system)[0].items()
            if name in wanted
        ]
        if (error := max(gaps) / span if span else 0.0) < least:
            best, least = system.grid, error
        if least <= min(GOOD_ENOUGH, allowed):
            break
    if least > allowed:
        raise InputError(
            f"on a grid that suits explicit steps, readings are off by {least:.1%} of the range; "
            f"place its lines in [grid], or allow a grid_error of {ceil(100 * least) / 100:g}"
        )
    return best, least


def stable_step(system: System) -> float:
    """The longest explicit step in which no cell overshoots its neighbours."""
    rate = float((system.network(0.0).diagonal / system.capacity(0.0)).max())
    return 1 / rate if rate else np.inf


def _updates(system: System) -> float:
    """Those of cells, for each unit of time."""
    return prod(system.grid.cells) / stable_step(system)


def _steady_readings(system: System) -> tuple[dict[object, tuple[float, float]], float]:
    """Each probe and peak, at cells' centres alone and with their faces, and then the range."""
    start = system.initial()
    x = start + steady_rise(system, system.network(0.0).residual(start, system.inflow(0.0)))
    gauges = Gauges(system)
    readings, cells = Readings(gauges, x, 0.0), system.complete(x, 0.0) + system.offset
    found: dict[object, tuple[float, float]] = {
        "body": (readings.peak(sides=False)[0], readings.peak()[0])
    }
    for name, region in readings.regions().items():
        found["peak", name] = float(cells.flat[gauges.covers[name][0]].max()), region.peak
    found |= {("probe", name): (value, value) for name, value in readings.probes().items()}
    body = cells if system.void is None else cells[~system.void]
    return found, float(max(np.ptp(body), abs(x - start).max()))


def _candidates(usual: System, fitted: System) -> Iterator[System]:
    """`usual`, and unless the user placed its lines, finer grids by their work."""
    yield usual
    if not usual.problem.lines:
        # No axis gets much coarser than it is in the usual grid.
        widest = np.array([np.diff(each).max() for each in usual.grid.lines.values()])
        widths = np.minimum(widest.max() * WIDTHS[:, np.newaxis], widest)
        # Even cells are of few kinds, where each graded cell may be one of its own.
        families = (
            _family(fitted, widths, _even, MAX_CELLS),
            _family(fitted, widths, _graded, MAX_KINDS),
        )
        yield from heapq.merge(*families, key=_updates)


def _family(fitted: System, widths: Field, spacing: Spacing, most: int) -> Iterator[System]:
    """A grid for each row of `widths`, up to `most` cells, with lines where materials change."""
    layers = []
    for axis, own in enumerate(fitted.grid.lines.values()):
        lines, planes = _closing_in_on_sheets(own), fitted.geometry.planes(axis, structural=True)
        layers.append([np.r_[a, lines[(a < lines) & (lines < b)], b] for a, b in pairwise(planes)])
    cells = None
    for row in widths:
        chosen = [
            np.concatenate([[0], *(spacing(layer, width) for layer in own)])
            for own, width in zip(layers, row, strict=True)
        ]
        grid = Grid(chosen, fitted.grid.axisymmetric)
        if prod(grid.cells) > most:
            return
        if grid.cells != cells and prod(grid.cells) > 1:
            cells = grid.cells
            yield System(fitted.problem, grid)


def _closing_in_on_sheets(lines: Field) -> Field:
    """More lines in each cell beside a sliver, since without it that cell stands for the sheet."""
    widths, halves = np.diff(lines), 0.5 ** np.arange(1, 5)[:, np.newaxis]
    is_sliver = widths < 2 * SHEET * lines[-1]
    above, below = ~is_sliver[1:] & is_sliver[:-1], ~is_sliver[:-1] & is_sliver[1:]
    added = (
        lines[1:-1][above] + halves * widths[1:][above],
        lines[1:-1][below] - halves * widths[:-1][below],
    )
    return np.unique(np.concatenate([lines, *added], axis=None))


def _even(lines: Field, width: float) -> Field:
    count = min(len(lines) - 1, max(int((lines[-1] - lines[0]) / width), 1))
    return np.linspace(lines[0], lines[-1], count + 1)[1:]


def _graded(lines: Field, width: float) -> Field:
    kept = [lines[0]]
    for line in lines[1:-1]:
        if min(line - kept[-1], lines[-1] - line) >= width:
            kept.append(line)
    return np.array([*kept[1:], lines[-1]])
