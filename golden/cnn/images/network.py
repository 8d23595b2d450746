"""The bit-exact model of the template core.

One iteration moves every cell by `(A*y + drive − x) * 2**-shift`, rounded towards zero. A cell
whose neighbourhood did not change cannot move, so the model visits only the segments of rows
where something did. That gives the same bits as visiting all of them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.jit import jit
from hopcell.golden.spec.cnn.template_codes import Codes

Cells = NDArray[Any]

SEGMENT = 64
UNLIMITED = 1 << 62


class _Grid(NamedTuple):
    """Cell arrays are flat. Each row has a spare segment before it, and a spare row ends them.

    A segment's number is its offset over `SEGMENT`. The cells beside a row hold its boundary,
    and the spare row is a fixed boundary above and below.
    """

    state: Cells
    output: Cells
    drive: Cells
    # By segment: the segments above and below, and how many cells of the image it holds.
    above: NDArray[np.int32]
    below: NDArray[np.int32]
    filled: NDArray[np.uint8]
    width: int
    row_segments: int
    # The columns that appear left and right of a row, or -1 for a fixed boundary.
    left: int
    right: int


class _Agenda(NamedTuple):
    """The first `due[0]` of `segments` are due. `moves` counts the iterations each moved in."""

    segments: NDArray[np.int32]
    moved: NDArray[np.int32]
    listed: NDArray[np.bool_]
    moves: NDArray[np.int32]
    due: NDArray[np.int64]


class _Rule(NamedTuple):
    """Weights and `one` have the type of the cells."""

    weights: tuple[Any, ...]
    one: Any
    fraction: int
    shift: int


class Network:
    """Cells at `state` under a constant `drive`, both as codes. Sums have the type of `state`."""

    def __init__(self, codes: Codes, state: Cells, drive: Cells | int) -> None:
        self._codes = codes
        self._height, self._width = state.shape
        self._kind = state.dtype.type
        self._row_segments = -(-self._width // SEGMENT) + 1
        states = self._spread(state)
        outputs = states.clip(-codes.one, codes.one)
        self._grid = _Grid(states, outputs, self._spread(drive), *self._geometry())
        due = self._grid.filled > 0
        order = np.argsort(~due, kind="stable").astype(np.int32)
        moves = np.zeros_like(order)
        self._agenda = _Agenda(order, moves.copy(), due, moves, np.array([due.sum()]))
        # Iterations in which any cell moved.
        self.iterations = 0

    @property
    def state(self) -> Cells:
        return self._gather(self._grid.state)

    @property
    def settled(self) -> bool:
        return not self._agenda.due[0]

    @property
    def most_moves(self) -> int:
        """In how many iterations the most restless part of the image has moved."""
        return int(self._agenda.moves.max())

    @property
    def most_restless(self) -> tuple[int, int]:
        """The row and the first column of that part."""
        row, segment = divmod(int(self._agenda.moves.argmax()), self._row_segments)
        return row, (segment - 1) * SEGMENT

    def advance(
        self, iterations: int = UNLIMITED, moves: int = UNLIMITED, visits: int = UNLIMITED
    ) -> None:
        """Iterate until settled, `most_moves` exceeds `moves`, or `visits` cells were visited."""
        self._run(self._codes.feedback, self._codes.shift, iterations, moves, visits // SEGMENT)

    def _run(self, weights: tuple[int, ...], shift: int, *limits: int) -> None:
        codes, kind = self._codes, self._kind
        rule = _Rule(tuple(map(kind, weights)), kind(codes.one), codes.weight_fraction, shift)
        self.iterations += _iterate(self._grid, self._agenda, rule, *limits)

    def _spread(self, values: Cells | int) -> Cells:
        size = ((self._height + 1) * self._row_segments + 1) * SEGMENT
        cells = np.full(size, self._codes.boundary, self._kind)
        self._gather(cells)[:] = values
        return cells

    def _gather(self, cells: Cells) -> Cells:
        return cells[SEGMENT:].reshape(self._height + 1, -1)[:-1, : self._width]

    def _geometry(self) -> tuple[Cells, Cells, Cells, int, int, int, int]:
        height, width, across = self._height, self._width, self._row_segments
        outside = {
            "zero-flux": (0, height - 1, 0, width - 1),
            "periodic": (height - 1, 0, width - 1, 0),
        }
        top, bottom, left, right = outside.get(self._codes.border, (height, height, -1, -1))
        numbers = np.arange((height + 1) * across, dtype=np.int32).reshape(-1, across)
        rows = np.array([top, *range(height), bottom])
        filled = np.zeros((height + 1) * across + 1, np.uint8)
        filled[numbers[:-1, 1:]] = np.minimum(width - SEGMENT * np.arange(across - 1), SEGMENT)
        above, below = numbers[rows[:-2]].ravel(), numbers[rows[2:]].ravel()
        return above, below, filled, width, across, left, right


def drive_of(codes: Codes, image: Cells) -> Cells:
    """B*u + z, rounded towards zero: one whole step from x = 0, with B for A and u for y."""
    network = Network(codes, image, codes.bias)
    network.state[:] = 0
    network._run(codes.control, 0, 1, UNLIMITED, UNLIMITED)
    return network.state


def cell_type(codes: Codes) -> type[np.signedinteger[Any]]:
    """The narrowest type that holds every sum, since narrow ones run faster."""
    bits = max(codes.largest_state.bit_length(), codes.shift) + codes.weight_fraction + 2
    return np.int16 if bits <= 16 else np.int32 if bits <= 32 else np.int64


# Nothing here allocates, and counting references would take longer than the arithmetic.
@jit(_nrt=False)
def _iterate(
    grid: _Grid, agenda: _Agenda, rule: _Rule, iterations: int, most_moves: int, visits: int
) -> int:
    """Returns the number of iterations that moved a cell."""
    segments, moved, listed, moves, due = agenda
    across_rows = False
    for column in range(3):
        across_rows |= rule.weights[column] != 0 or rule.weights[6 + column] != 0
    if grid.left >= 0:
        for row in range(len(grid.above) // grid.row_segments):
            _reflect(grid, row * grid.row_segments + 1)
    done, restless = 0, False
    while done < iterations and visits > 0 and not restless:
        moving = 0
        for segment in segments[: due[0]]:
            listed[segment] = False
            moved[moving] = segment
            moving += _move(grid, segment, rule)
        visits -= due[0]
        due[0] = 0
        if not moving:
            break
        for segment in moved[:moving]:
            moves[segment] += 1
            restless |= moves[segment] > most_moves
            _publish(grid, agenda, segment, rule.one, across_rows)
        done += 1
    return done


@jit(inline="always")
def _move(grid: _Grid, segment: int, rule: _Rule) -> bool:
    """Step one segment's states, and say whether any changed.

    Numba widens every result to 64 bits. Narrowing them again lets one instruction take more cells.
    """
    x, y, kind, at = grid.state, grid.output, grid.state.dtype.type, np.uint64
    here, filled = segment * SEGMENT, kind(grid.filled[segment])
    rows = grid.above[segment] * SEGMENT, here, grid.below[segment] * SEGMENT
    scale, dropped = kind(1 << rule.fraction), kind(rule.fraction + rule.shift)
    towards_zero = kind((1 << dropped) - 1)
    changes = kind(0)
    for j in range(SEGMENT):
        old = x[at(here + j)]
        total = np.multiply(np.subtract(grid.drive[at(here + j)], old), scale)
        for row in range(3):
            for column in range(3):
                neighbour = y[at(rows[row] + j + column - 1)]
                total = np.add(total, np.multiply(rule.weights[3 * row + column], neighbour))
        step = np.right_shift(kind(total + (towards_zero if total < 0 else kind(0))), dropped)
        step = step if kind(j) < filled else kind(0)
        x[at(here + j)] = old + step
        changes = np.bitwise_or(changes, step)
    return bool(changes)


@jit(inline="always")
def _publish(grid: _Grid, agenda: _Agenda, segment: int, one: Any, across_rows: bool) -> None:
    """Clip a segment's new states to its outputs, and list the segments that this can move."""
    x, y, kind, at = grid.state, grid.output, grid.state.dtype.type, np.uint64
    first = segment * SEGMENT
    last = first + grid.filled[segment] - 1
    old_first, old_last = y[first], y[last]
    for j in range(SEGMENT):
        y[at(first + j)] = min(max(x[at(first + j)], kind(-one)), one)
    before, after = segment - 1, segment + 1
    if grid.left >= 0 and not (grid.filled[before] and grid.filled[after]):
        start = segment - segment % grid.row_segments + 1
        _reflect(grid, start)
        before = before if grid.filled[before] else start + grid.left // SEGMENT
        after = after if grid.filled[after] else start + grid.right // SEGMENT
    if y[first] != old_first:
        _wake(grid, agenda, before, across_rows)
    _wake(grid, agenda, segment, across_rows)
    if y[last] != old_last:
        _wake(grid, agenda, after, across_rows)


@jit(inline="always")
def _reflect(grid: _Grid, start: int) -> None:
    """Set the outputs on both sides of the row that begins with segment `start`."""
    first = start * SEGMENT
    grid.output[first - 1] = grid.output[first + grid.left]
    grid.output[first + grid.width] = grid.output[first + grid.right]


@jit(inline="always")
def _wake(grid: _Grid, agenda: _Agenda, segment: int, across_rows: bool) -> None:
    if not grid.filled[segment]:
        return
    for neighbour in (np.int32(segment), grid.above[segment], grid.below[segment]):
        if grid.filled[neighbour] and not agenda.listed[neighbour]:
            agenda.listed[neighbour] = True
            agenda.segments[agenda.due[0]] = neighbour
            agenda.due[0] += 1
        if not across_rows:
            break
