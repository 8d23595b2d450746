"""The one reader of tables as users save them: CSV, TSV or columns set apart by spaces."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.spec.errors import InputError
from hopcell.tools.cells import (
    decimal_mark,
    is_garbled_number,
    is_missing,
    is_number,
    name_key,
    to_numbers,
)
from hopcell.tools.files import read_text

MAX_TABLE_BYTES = 1 << 28
MAX_COLUMNS = 10_000
# The layout is judged on this many lines from the top.
SAMPLE_LINES = 200
COMMENT_MARKS = ("#", "//", "%")
NO_SEPARATOR = "\0"
# "12.5 ms" is one cell.
_UNIT = re.compile(r"(?<=\d) ([mµμun]?s|msec)\s*$")
_UNIT_CELL = re.compile(r"[(\[].*[)\]]|[mµμun]?s|sec|[%$€£]|km|[kMG]?(bit/s|bps|B|bytes)")
# What a program leaves in place of a number. It is data, and never a name or a comment.
_FAULT = re.compile(r"[-+]?(?i:inf|infinity)|#N/A|#[A-Z/0]+[!?]")
_OPEN_QUOTE = re.compile(r'(^|[,;\t])"[^"]*$')

Row = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """Equally wide rows of text cells, stripped. `lines` has each row's line number in `source`."""

    source: str
    header: Row | None
    rows: list[Row]
    lines: Sequence[int]
    separator: str

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @cached_property
    def _decimal_mark(self) -> str:
        """The mark that all columns agree on, as far as they show one."""
        marks = set(map(decimal_mark, zip(*self.rows[:SAMPLE_LINES], strict=True))) - {""}
        return marks.pop() if len(marks) == 1 else ""

    def find(self, *aliases: str) -> int | None:
        """The column of the first alias in the header, whatever its case, spacing or (unit)."""
        keys = [name_key(name) for name in self.header or ()]
        for alias in aliases:
            if keys.count(name_key(alias)) > 1:
                raise InputError(f"{self.source} has more than one column named {alias!r}")
            if name_key(alias) in keys:
                return keys.index(name_key(alias))
        return None

    def texts(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def numbers(
        self, column: int, *, missing: bool = False, cells: Sequence[str] | None = None
    ) -> NDArray[np.float64]:
        """A column's finite numbers. With `missing`, a cell that is empty or like `NA` gives NaN.

        `cells` stands in for the column's text, for a caller that has taken units off it.
        """
        cells = self.texts(column) if cells is None else cells
        values, faults = to_numbers(cells, self._decimal_mark, self.separator)
        for row, fault in faults.items():
            if not (missing and is_missing(cells[row])):
                raise self.error(row, column, fault)
        return values

    def matrix(self) -> NDArray[np.float64]:
        """All cells as numbers, without a first column that only labels the rows."""
        unnamed = self.header is not None and not self.header[0]
        labelled = self.width > 1 and (unnamed or not any(map(is_number, self.texts(0))))
        return np.column_stack([self.numbers(column) for column in range(labelled, self.width)])

    def error(self, row: int, column: int, fault: str) -> InputError:
        """An error that names a cell's line, column and value, followed by `fault`."""
        name = (self.header and self.header[column]) or column + 1
        place = f"{self.source}, line {self.lines[row]}, column {name}"
        cell = self.rows[row][column]
        return InputError(f"{place}: {cell[:40]!r} {fault}" if cell else f"{place} is empty")


def read_table(path: Path, names: Iterable[str] = ()) -> Table:
    """The table in a file. See `parse_table`."""
    return parse_table(read_text(path, MAX_TABLE_BYTES), str(path), names)


def parse_table(text: str, source: str, names: Iterable[str] = ()) -> Table:
    """The table in `text`, which has at least one row. Errors name it `source`.

    The header is the first row that holds one of `names`, or else the row of text above the
    numbers. A table without numbers needs `names` to have a header.
    """
    lines = text.removeprefix("\ufeff").split("\n")
    kept = [number for number, line in enumerate(lines, 1) if _has_content(line)]
    if not kept:
        raise InputError(f"{source} has no rows")
    for number in kept:
        if lines[number - 1].count('"') % 2 and _OPEN_QUOTE.search(lines[number - 1]):
            raise InputError(f"{source}, line {number}: a quoted cell must end on its own line")
    keys = {name_key(name) for name in names}
    try:
        separator = _separator([lines[number - 1] for number in kept[:SAMPLE_LINES]])
        if separator == NO_SEPARATOR:
            kept = sorted(kept + _quoted_gaps(lines, kept))
        rows = [_split(lines[number - 1], separator) for number in kept]
        if max(map(len, rows)) > MAX_COLUMNS:
            raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns")
        header, start = _layout(rows[:SAMPLE_LINES], keys)
        if header is None and kept[0] > 1:  # NumPy and gnuplot put the header in a comment.
            comment = _split(lines[kept[0] - 2].lstrip("#/% "), separator)
            header = comment if len(comment) == len(rows[0]) and _names(comment, keys) else None
    except csv.Error as error:
        raise InputError(f"{source} is not a table: {error}") from None
    end = len(rows) - (len(rows) > start + 1 and _is_footer(rows[-1], rows[-2]))
    # Files that were joined repeat their header.
    body = [index for index in range(start, end) if rows[index] != header]
    if not body:
        raise InputError(f"{source} has a header but no rows")
    return _rectangle(source, header, [rows[i] for i in body], [kept[i] for i in body], separator)


def _has_content(line: str) -> bool:
    text = line.strip(' \t,;|"\x1a\xa0')
    if text.startswith(COMMENT_MARKS):
        # A column of row numbers is often headed "#".
        return text[:2] in ("#,", "#;") or bool(_FAULT.match(text))
    return bool(text) and not text.startswith(("sep=", "---", "```"))


def _quoted_gaps(lines: list[str], kept: list[int]) -> list[int]:
    """The lines where a single column has a gap, which pandas writes as two quotes."""
    first = next((number for number in kept if is_number(lines[number - 1].strip())), len(lines))
    return [number for number, line in enumerate(lines, 1) if line == '""' and number > first]


def _is_footer(row: Row, above: Row) -> bool:
    """A row of totals, or a remark below the numbers."""
    if name_key(row[0]) in ("total", "totals", "grandtotal", "sum", "average", "mean"):
        return all(is_number(cell) or not cell for cell in row[1:])
    is_remark = _filled(row) == 1 and re.match(r"[^\W\d]+:? [^\W\d]", row[0])
    return bool(is_remark) and len(row) < len(above) and any(map(is_number, above))


def _split(line: str, separator: str) -> Row:
    if separator == " ":
        if '"' not in line and "(" not in line and "[" not in line:
            return tuple(line.partition(" #")[0].split())
        cells = re.findall(r'"[^"]*"|\S+(?:\s+[(\[][^)\]]{0,20}[)\]])?', line)
        return tuple(cell.strip('"') for cell in cells)
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return tuple(map(str.strip, cells))


def _separator(sample: list[str]) -> str:
    """The first separator that splits most lines."""
    for separator in "\t;|, ":
        body = sample[len(sample) // 3 :]
        if separator == " ":
            body = ["" if is_missing(line.strip()) else _UNIT.sub("", line) for line in body]
        if 2 * sum(len(_split(line, separator)) > 1 for line in body) <= len(body):
            continue
        if separator == "," and _commas_are_decimal(sample):
            continue
        return separator
    return NO_SEPARATOR


def _commas_are_decimal(sample: list[str]) -> bool:
    """Whether commas stand only inside numbers, and something else shows that they part nothing."""
    body = [line.split() for line in sample if re.search(r"\d,\d", line)]
    words = [word for line in body for word in line if "," in word]
    if not words or not all(re.fullmatch(r"[-+]?[\d.]+,\d+([eE][-+]?\d+)?", w) for w in words):
        return False
    if all(len(line) > 1 for line in body) or any(re.search(r",0\d", word) for word in words):
        return True
    others = [line for line in sample if not re.search(r"\d,\d", line)]
    if not all(map(is_number, words)) or any("," in line for line in others[-1:]):
        return False
    wholes = [word.partition(",")[0] for word in words]
    counts_up = wholes in ([str(n + first) for n in range(len(wholes))] for first in (0, 1))
    return bool(others) and not counts_up


def _names(row: Row, keys: set[str]) -> bool:
    return not any(map(is_number, row)) and any(name_key(cell) in keys for cell in row)


def _filled(row: Row) -> int:
    """The width of a row without its trailing empty cells."""
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width


def _layout(sample: list[Row], keys: set[str]) -> tuple[Row | None, int]:
    """The header, and the index of the first row of data."""
    body = sample[len(sample) // 2 :]
    width = Counter(map(_filled, reversed(body))).most_common(1)[0][0]
    numeric = [
        column
        for column in range(max(map(len, body)))
        if any(column < len(row) and is_number(row[column]) for row in body)
    ]
    start = next((i for i, row in enumerate(sample) if _is_data(row, numeric, width)), len(sample))
    # Lines like "count,100" above a header look like data, so a named header may follow them.
    named = [i for i, row in enumerate(sample[: start + 10]) if _names(row, keys)]
    named = [i for i in named if _filled(sample[i]) >= width and (numeric or i <= start)]
    if named:
        return _header_at(sample, max((i for i in named if i < start), default=named[0]))
    above = [i for i in range(start) if _filled(sample[i]) >= width]
    if above and (len(sample[above[-1]]) <= max(map(len, body)) or start == len(sample)):
        return _header_at(sample, above[-1] - (len(above) > 1 and _is_units(sample[above[-1]])))
    return None, start


def _header_at(sample: list[Row], index: int) -> tuple[Row, int]:
    """The names in row `index`, with the units from a row below them, and the row after that."""
    if index + 1 == len(sample) or not _is_units(sample[index + 1]):
        return sample[index], index + 1
    pairs = zip_longest(sample[index], (unit.strip("()[]-") for unit in sample[index + 1]))
    return tuple(
        f"{name} ({unit})" if name and unit else name or "" for name, unit in pairs
    ), index + 2


def _is_units(row: Row) -> bool:
    units = [cell for cell in row if cell not in ("", "-")]
    # A lone dash is a gap in the data.
    return all(map(_UNIT_CELL.fullmatch, units)) if units else len(row) > 1 and all(row)


def _is_data(row: Row, numeric: list[int], width: int) -> bool:
    if not numeric:
        return _filled(row) >= width
    # A spreadsheet or pandas numbers the columns of a matrix, and leaves the corner without one.
    numbered = row[1:] in (tuple(str(n + first) for n in range(len(row) - 1)) for first in (0, 1))
    if len(row) > 1 and numbered and not is_number(row[0]) and (0 in numeric or not row[0]):
        return False
    known = sum(_is_value(row[column]) for column in numeric if column < len(row))
    if known and known == _filled(row):
        return True
    return len(row) >= width and known >= math.ceil(len(numeric) / 2)


def _is_value(cell: str) -> bool:
    """A number, or what stands in place of one, as opposed to a name."""
    is_gap = bool(_FAULT.fullmatch(cell) or (cell and is_missing(cell)))
    return is_gap or is_number(cell.split(" ")[0]) or is_garbled_number(cell)


def _rectangle(
    source: str, header: Row | None, rows: list[Row], lines: list[int], separator: str
) -> Table:
    """Pad short rows, drop empty columns at either side, and refuse rows that are too long."""
    width = _filled(header) if header else max(map(_filled, rows[:SAMPLE_LINES]))
    for index, row in enumerate(rows):
        if len(row) != width:
            if any(row[width:]):
                found = f"{_filled(row)} cells where {width} are expected"
                raise InputError(f"{source}, line {lines[index]}: {found}")
            rows[index] = (row + ("",) * width)[:width]
    margin = 0
    while margin < width - 1 and not any(row[margin] for row in [header or rows[0], *rows]):
        margin += 1
    if margin:
        rows = [row[margin:] for row in rows]
    return Table(source, header[margin:width] if header else None, rows, lines, separator)
