"""The size of an array: a handy one, or the largest that an ECP5-85F holds."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from hopcell.golden.spec.cnn.array import MAX_PLANE_CELLS, PRESETS, ArrayParameters
from hopcell.golden.spec.cnn.cell import COLUMNS, PLANES, ROWS, Cell, CellParameters
from hopcell.golden.spec.errors import InputError
from hopcell.tools.cnn.floorplan import most_in_rows
from hopcell.tools.flow.core import allow_unused_components

if TYPE_CHECKING:
    from hopcell.golden.cnn.cells.model import Domain
    from hopcell.golden.cnn.equations.solution import Search

Array = TypeVar("Array", bound=ArrayParameters | CellParameters)

MULTIPLIERS, BLOCK_RAMS, SITES = 156, 208, 83_640
# Beyond these shares of the flip-flops and LUTs, a design routes slowly or not at all.
FLIP_FLOP_SHARE, LUT_SHARE = 0.72, 0.7
# What the feeder and the output queue take of each, beside their registers for the data.
FIXED_SITES = 900
MOST_LANES, STAGES = 4, 4
# Each lane needs as much bandwidth again, so fewer are better if they hold this share of the cells.
NEARLY = 0.9
# Line buffers hold at most so many cells of a row, or of each side of a plane. Tiles do the rest.
LONGEST_ROW, LONGEST_SIDE = 2048, 128
# The share of the tolerance that a narrowed cell may use. The rest is for later runs on the same
# core, with snapshots or with other constants.
NARROW_SHARE = 0.7
# From the cheapest up. An operand of up to 22 bits takes one multiplier, and of 32 bits two.
NARROW_PRECISIONS = [
    (state, operand, coefficient, 18)
    for operand, coefficient in ((18, 18), (18, 22), (20, 20), (22, 22), (32, 22), (32, 28))
    for state in (22, 24, 26, 28)
]


@dataclass(frozen=True)
class Area:
    """One stage's. Multipliers and block RAMs are counted, and the others are estimates."""

    multipliers: int
    block_rams: int
    flip_flops: int
    luts: int


def search_for(domain: "Domain", fill: bool, lanes: int | None, stages: int | None) -> "Search":
    """How to find the array for a grid. With `fill`, the narrowest cell that will do is taken."""
    from hopcell.golden.cnn.equations.fitting import PRECISIONS
    from hopcell.golden.cnn.equations.formats import Precision
    from hopcell.golden.cnn.equations.solution import Search

    def size(cell: Cell) -> CellParameters | None:
        return (filled_cells if fill else array_for)(cell, domain, lanes, stages)

    narrow = [Precision(*bits) for bits in NARROW_PRECISIONS if fill]
    return Search(size, [*narrow, *PRECISIONS], NARROW_SHARE if fill else 1.0)


def array_for(
    cell: Cell, domain: "Domain", lanes: int | None = None, stages: int | None = None
) -> CellParameters:
    """A few stages, with line buffers that hold the grid and its periodic halos if they can."""
    stages = STAGES if stages is None else stages

    def held(axis: int, most: int) -> int:
        halo = 2 * stages * cell.reach[axis] * domain.periodic[axis]
        return min(max(domain.shape[axis] + halo, 4 * cell.reach[axis], 4), most)

    if cell.reach[PLANES]:
        columns = held(COLUMNS, LONGEST_SIDE)
        rows = held(ROWS, min(LONGEST_SIDE**2 // columns, MAX_PLANE_CELLS))
    else:
        columns, rows = held(COLUMNS, LONGEST_ROW if cell.reach[ROWS] else 16 * LONGEST_ROW), 64
    return CellParameters(cell, 1 if lanes is None else lanes, stages, columns, rows)


def filled_cells(
    cell: Cell, domain: "Domain", lanes: int | None, stages: int | None
) -> CellParameters | None:
    array = _fullest(array_for(cell, domain, lanes, stages), lanes, stages)
    if array and any(domain.periodic):
        # A deeper array needs wider halos.
        return _fullest(array_for(cell, domain, lanes, array.stages), lanes, stages)
    return array


def filled(base: Array, lanes: int | None = None, stages: int | None = None) -> Array:
    """The most cells that fit, in the fewest lanes. A size that is given is kept."""
    if base == PRESETS["fast"]:
        return base  # Its floorplan fits it tighter than the estimate here would.
    if (array := _fullest(base, lanes, stages)) is None:
        raise InputError("so many of these cells do not fit an ECP5-85F")
    return array


def _fullest(base: Array, lanes: int | None, stages: int | None) -> Array | None:
    # A row of under three beats cannot stream at the full rate.
    choices = range(1, max(min(MOST_LANES, (base.columns - 1) // 2), 1) + 1)
    arrays, chosen = [], None
    for each in choices if lanes is None else [lanes]:
        most = _most_stages(single := replace(base, lanes=each, stages=1))
        if 1 <= (count := most if stages is None else stages) <= most:
            arrays.append(replace(base, lanes=each, stages=count))
        cells = max((array.lanes * array.stages for array in arrays), default=0)
        chosen = next((a for a in arrays if a.lanes * a.stages >= NEARLY * cells), None)
        # Working out an area is slow, so stop once the multipliers leave more lanes no chance.
        room = MULTIPLIERS * each // max(stage_area(single)[0].multipliers, 1)
        if room <= each or (chosen and chosen.lanes * chosen.stages >= NEARLY * room):
            break
    return chosen


@lru_cache(256)
def stage_area(parameters: ArrayParameters | CellParameters) -> tuple[Area, int]:
    """A stage's area and its clocks."""
    if isinstance(parameters, ArrayParameters):
        return _hand_written_area(parameters)
    from hopcell.gateware.cnn.cell_schedule import Schedule
    from hopcell.gateware.cnn.cell_stage import CellStage

    allow_unused_components()
    stage = CellStage(parameters, Schedule(parameters.cell))
    usage = stage.usage()
    settings = sum(form.width for form in parameters.setting_fields.values())
    rams = sum(block_rams(*memory) for memory in usage.memories)
    return Area(
        usage.multipliers, rams, usage.register_bits + settings, usage.logic_bits
    ), stage.clocks


def _hand_written_area(parameters: ArrayParameters) -> tuple[Area, int]:
    """The registers and logic are scaled from routed builds."""

    def pieces(bits: int) -> int:
        return -(-(bits - 1) // 17)

    lanes, width, (cell, _) = parameters.lanes, parameters.width, parameters.lane_bits
    weight, beats = pieces(parameters.weight_width), -(-parameters.columns // lanes)
    if parameters.uniform:
        multipliers, clocks = pieces(min(parameters.operand_width, width + 3)) * weight, 6
    else:
        multipliers = pieces(width) * ((2 * parameters.axes + 1) * weight + parameters.layers)
        clocks = 16
    rams = block_rams(lanes * (cell + width), beats)
    if parameters.axes == 3:
        rams = block_rams(lanes * (cell + width), beats * parameters.rows)
        rams += block_rams(lanes * (cell + 3 * width), beats)
    flip_flops = cell * (clocks + 8) + (100 if parameters.uniform else 30) * multipliers
    luts = 14 * width + 50 * multipliers
    return Area(lanes * multipliers, rams, lanes * flip_flops, lanes * luts), clocks


def _most_stages(parameters: ArrayParameters | CellParameters) -> int:
    area, clocks = stage_area(parameters)
    given, result = (parameters.lanes * bits for bits in parameters.lane_bits)
    ends = FIXED_SITES + 6 * (given + result)
    for stages in range(most_in_rows(area.block_rams) if area.block_rams else 256, 0, -1):
        queue = _queue_rams(result, stages * clocks)
        if (
            stages * area.multipliers <= MULTIPLIERS
            and stages * area.block_rams + queue <= BLOCK_RAMS
            and stages * area.flip_flops + ends <= FLIP_FLOP_SHARE * SITES
            and stages * area.luts + ends <= LUT_SHARE * SITES
        ):
            return stages
    return 0


def queue_rams(parameters: CellParameters) -> int:
    """The block RAMs of the output queue."""
    clocks = stage_area(replace(parameters, stages=1))[1]
    return _queue_rams(parameters.lanes * parameters.lane_bits[1], parameters.stages * clocks)


def _queue_rams(result_bits: int, clocks: int) -> int:
    return block_rams(result_bits + 2, clocks + 32)


def block_rams(width: int, depth: int) -> int:
    from hopcell.gateware.ecp5 import DEPTHS, MAX_DEPTH

    block_width = next((bits for bits, words in DEPTHS.items() if words >= depth), 1)
    return -(-width // block_width) * -(-depth // MAX_DEPTH)
