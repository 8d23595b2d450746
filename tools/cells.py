"""What the cells of a table mean: names, gaps, and numbers with either decimal mark."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# How programs and people mark a value that is absent, or a measurement that failed.
_MISSING = re.compile(
    r"[-\u2013\u2014*?]*|#?n/?a|nan|null|none|lost|failed|(request )?time[d ]*out\.?|unreachable",
    re.I,
)
_GROUPING = re.compile(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(?!\d))")
_EXPONENT = r"([eE][-+]?\d+)?"
_WITH_POINT = re.compile(rf"[-+]?((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}")
_WITH_COMMA = re.compile(rf"[-+]?(\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d+)?{_EXPONENT}")


def name_key(name: str) -> str:
    """A column's name without case, spacing, punctuation or a unit in brackets."""
    return re.sub(r"[(\[][^)\]]{0,20}[)\]]|[\W_]", "", name).casefold()


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_number(cell: str) -> bool:
    tidy = _tidy(cell)
    return bool(_WITH_POINT.fullmatch(tidy) or _WITH_COMMA.fullmatch(tidy))


def to_numbers(cells: Sequence[str]) -> tuple[NDArray[np.float64], dict[int, str]]:
    """The numbers of one column, and what is wrong with each cell that gave NaN."""
    values = np.array([_plain_number(cell) for cell in cells])
    odd = {row: _tidy(cells[row]) for row in np.flatnonzero(np.isnan(values)).tolist()}
    faults = {}
    # Only the whole column can tell whether 1,234 is about one or about a thousand.
    commas = [cell for cell in odd.values() if "," in cell and is_number(cell)]
    has_comma = any(not _WITH_POINT.fullmatch(cell) for cell in commas)
    has_point = bool(commas) and not has_comma and any("." in cell for cell in cells)
    unclear = bool(commas) and not (has_comma or has_point) and len(odd) < len(cells) / 2
    for row, cell in odd.items():
        if "," in cell and unclear and is_number(cell):
            faults[row] = "may hold a decimal comma or a thousands mark; write it without the comma"
        elif "," in cell and not has_point and _WITH_COMMA.fullmatch(cell):
            values[row] = float(cell.replace(".", "").replace(",", "."))
        elif _WITH_POINT.fullmatch(cell):
            values[row] = float(cell.replace(",", ""))
    if has_comma:
        for row, cell in enumerate(cells):
            if "." in cell and "," not in cell and _WITH_COMMA.fullmatch(cell):
                values[row] = math.nan
                faults[row] = "has a point among decimal commas; use one decimal mark"
    bad = np.flatnonzero(~np.isfinite(values)).tolist()
    return values, {row: faults.get(row, "is not a finite number") for row in bad}


def _plain_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _tidy(cell: str) -> str:
    return _GROUPING.sub("", cell).replace("−", "-")
