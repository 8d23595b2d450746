"""Tables with a link in each row."""

import math
import unicodedata

import numpy as np

from hopcell.golden.router.arcs import Reals
from hopcell.golden.spec.errors import InputError
from hopcell.tools.router.attributes import Draft, meaning, split_unit
from hopcell.tools.tables import Table, parse_table

ENDS = (
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dst"),
    ("src", "dest"),
    ("from", "to"),
    ("node1", "node2"),
    ("node a", "node b"),
    ("source node", "target node"),
    ("from node", "to node"),
    ("tail", "head"),
    ("start", "end"),
)
# These could be nodes as well, so they count only in a row that is a header anyway.
SHORT_ENDS = (("u", "v"), ("a", "b"), ("i", "j"))
# What follows the two ends in a table without a header.
COLUMNS = ("cost", "delay", "bandwidth")


def read_edge_list(text: str, source: str) -> Draft:
    """Links are two-way, except in rows whose `type` is `directed`, as Gephi writes them."""
    table = parse_table(text, source, [*(name for pair in ENDS for name in pair), "cost", "weight"])
    one, other, columns = _columns(table)
    values = {name: _values(table, name, column).tolist() for name, column in columns.items()}
    kind = table.find("type")
    draft = Draft()
    spellings: dict[str, str] = {}
    for index, row in enumerate(table.rows):
        for column in (one, other):
            if row[column] not in draft.positions:
                _check_name(table, index, column, spellings)
                draft.add_node(row[column], {})
        known = {name: each[index] for name, each in values.items() if not math.isnan(each[index])}
        draft.add_link(
            row[one], row[other], known, kind is not None and row[kind].lower() == "directed"
        )
    return draft


def _check_name(table: Table, row: int, column: int, spellings: dict[str, str]) -> None:
    """Refuse a new name that looks like an earlier one. Names as short as a and A may differ."""
    name = table.rows[row][column]
    if not name:
        raise table.error(row, column, "is empty")
    earlier = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
    if earlier != name and len(name) > 2:
        raise table.error(row, column, f"is another spelling of {earlier!r}; use one of them")


def _columns(table: Table) -> tuple[int, int, dict[str, int]]:
    """The columns of the two ends, and of each quantity."""
    if table.header is None:
        if not 2 <= table.width <= 2 + len(COLUMNS):
            raise InputError(
                f"{table.source} needs 2 to 5 columns (source, target, {', '.join(COLUMNS)}) "
                f"or a header; it has {table.width}"
            )
        return 0, 1, dict(zip(COLUMNS, range(2, table.width), strict=False))
    senses = sorted((sense, at) for at, name in enumerate(table.header) if (sense := meaning(name)))
    columns = {sense[0]: at for sense, at in reversed(senses)}
    for at in columns.values():
        table.find(table.header[at])  # Refuses a name that stands twice.
    for pair in (*ENDS, *SHORT_ENDS):
        one, other = map(table.find, pair)
        if one is not None and other is not None:
            return one, other, columns
    rest = [at for at, name in enumerate(table.header) if name and not meaning(name)]
    if not columns or len(rest) != 2:
        raise InputError(f"{table.source}: name the columns of each link's ends source and target")
    return rest[0], rest[1], columns


def _values(table: Table, quantity: str, column: int) -> Reals:
    """A column in its quantity's default unit, with NaN for an empty cell."""
    sense = meaning(table.header[column]) if table.header else None
    cells, units = zip(*(split_unit(quantity, text) for text in table.texts(column)), strict=True)
    numbers = table.numbers(column, missing=True, cells=cells)
    for row in np.flatnonzero(np.isnan(numbers)).tolist():
        if quantity == "cost" and cells[row]:
            raise table.error(row, column, "is not a finite number")
    return np.multiply(numbers, [unit or (sense[2] if sense else 1.0) for unit in units])
