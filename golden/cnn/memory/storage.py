"""Cells as the bytes of memory."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.beats import words_for
from hopcell.golden.cnn.cells.model import Fields
from hopcell.golden.cnn.link import widths
from hopcell.golden.cnn.memory.tiles import Layout
from hopcell.golden.cnn.sweeps import Integers
from hopcell.golden.fixed import check_codes
from hopcell.golden.packing import pack, unpack
from hopcell.golden.spec.cnn.memory import MemoryParameters
from hopcell.golden.spec.fixed import Format

Bytes = NDArray[np.uint8]


class Packing:
    """Groups of beats whose lanes have `fields`. Cells are indexed `[..., beat, lane, field]`."""

    def __init__(self, parameters: MemoryParameters, fields: Mapping[str, Format]) -> None:
        self._fields, self._group, self._lanes = fields, parameters.group, parameters.array.lanes
        self.group_bytes = parameters.group_words(fields) * parameters.word_bytes
        used = widths(fields) * self._lanes
        whole, rest = divmod(parameters.stored_bits(fields) - sum(used), 32)
        self._used, self._beat = len(used), used + [32] * whole + [rest] * bool(rest)

    def encode(self, cells: Integers) -> Bytes:
        """`bytes[line, group, byte]` of `cells[line, ...]`. Each line is padded to whole groups."""
        lines, beats = cells.shape[:2]
        table = np.zeros((lines, -(-beats // self._group) * self._group, len(self._beat)), np.int64)
        table[:, :beats, : self._used] = cells.reshape(lines, beats, -1)
        words = pack(table.reshape(-1, self._group * len(self._beat)), self._beat * self._group)
        return words.view(np.uint8)[:, : self.group_bytes].reshape(lines, -1, self.group_bytes)

    def decode(self, groups: Bytes) -> Integers:
        """The cells of `groups[line, group, byte]`, with their padding."""
        lines, count = groups.shape[:2]
        words = np.zeros((lines * count, words_for(8 * self.group_bytes)), np.uint64)
        words.view(np.uint8)[:, : self.group_bytes] = groups.reshape(-1, self.group_bytes)
        table = unpack(words, self._beat * self._group, signed=True).reshape(-1, len(self._beat))
        return table[:, : self._used].reshape(lines, -1, self._lanes, len(self._fields))

    def grid_bytes(self, layout: Layout, codes: Sequence[Fields] | Fields) -> bytes:
        """A whole grid, from each field's codes."""
        planes, rows, columns = layout.domain.shape
        cells = np.zeros((planes, rows, layout.row_beats * self._lanes, len(codes)), np.int64)
        for index, ((name, form), values) in enumerate(
            zip(self._fields.items(), codes, strict=True)
        ):
            check_codes(name, values, form)
            for start in range(0, layout.repeats * columns, columns):
                cells[:, :, start : start + columns, index] = values
        return self.encode(cells.reshape(-1, layout.sizes[0], self._lanes, len(codes))).tobytes()

    def grid_codes(self, layout: Layout, data: bytes) -> Integers:
        """The codes of a whole grid, as `[field, plane, row, column]`."""
        planes, rows, columns = layout.domain.shape
        groups = np.frombuffer(data, np.uint8).reshape(-1, layout.line_groups, self.group_bytes)
        cells = self.decode(groups)[:, : layout.sizes[0]]
        cells = cells.reshape(planes, rows, -1, len(self._fields))[:, :, :columns]
        return np.ascontiguousarray(np.moveaxis(cells, -1, 0))


def tabulate(codes: Sequence[Fields], shape: Sequence[int]) -> tuple[Integers, Integers]:
    """The distinct rows of the fields' `codes`, and the number of each cell's row."""
    columns = [np.broadcast_to(each, shape).reshape(-1) for each in codes]
    # Materials come in long runs, so only the cells that start one need sorting.
    is_new = np.append(True, np.any([each[1:] != each[:-1] for each in columns], axis=0))
    starts = np.column_stack([each[is_new] for each in columns]).astype(np.int64)
    numbers = np.zeros(len(starts), np.int64)
    for column in starts.T:
        values, own = np.unique(column, return_inverse=True)
        _, first, numbers = np.unique(numbers * len(values) + own, True, True)
    return starts[first], numbers[is_new.cumsum() - 1].reshape(shape)
