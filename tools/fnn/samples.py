"""A user's table of measurements and scores, as samples to train on."""

import re
from pathlib import Path

import numpy as np

from hopcell.golden.fnn.inference import Reals
from hopcell.golden.fnn.training import Samples
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fnn.rulebook import ATTRIBUTES, MIN_NETWORKS, MIN_SPAN, Network, Rulebook
from hopcell.tools.cells import name_key
from hopcell.tools.tables import Table, read_table

ROLES = (*ATTRIBUTES, "score")
WORDS = {"bandwidth": "bandwidth|bw", "delay": "delay|latency", "score": "score|target"}
# Factors to Mbit/s and ms.
UNITS = {
    "bandwidth": {"": 1e-6, "k": 1e-3, "m": 1.0, "g": 1e3},
    "delay": {"": 1e3, "m": 1.0, "u": 1e-3, "µ": 1e-3, "μ": 1e-3},
}
UNIT_PATTERNS = {
    "bandwidth": r"[\W_]([kmg]?)(?:bps|bit[/_ ]?s|b/s)\W*$",
    "delay": r"[\W_]([muµμ]?)s(?:ec)?\W*$",
}

# A column's number and the factor of its unit, by role, for each network's name.
Columns = dict[str, dict[str, tuple[int, float]]]


def read_samples(path: Path | str, rulebook: Rulebook | None = None) -> tuple[Rulebook, Samples]:
    """The samples in a table, and `rulebook` or else one with the table's names and ranges.

    Each network has columns such as `LTE bandwidth`, `LTE delay` and `LTE score`. Without a header,
    the measurements come first and the scores last. Scores above 1 are all scaled to fit.
    """
    table = read_table(Path(path))
    columns = _named_columns(table) if table.header else _plain_columns(table, rulebook)
    names = rulebook.names if rulebook else list(columns)
    by_key = {name_key(name): roles for name, roles in columns.items()}
    values = np.array(
        [[_column(table, by_key, name, role) for role in ROLES] for name in names]
    ).transpose(2, 0, 1)
    scores = values[..., 2] / max(values[..., 2].max(), 1)
    samples = Samples(values[..., :2].reshape(len(values), -1), scores)
    return rulebook or _rulebook(names, values), samples


def _named_columns(table: Table) -> Columns:
    columns: Columns = {}
    for number, title in enumerate(table.header or ()):
        if parts := _parse_title(title):
            name, role, factor = parts
            name = next((known for known in columns if name_key(known) == name_key(name)), name)
            if role in columns.setdefault(name, {}):
                raise InputError(f"{table.source} has two columns for {name}'s {role}")
            columns[name][role] = number, factor
    if len(columns) < MIN_NETWORKS:
        example = "'LTE bandwidth', 'LTE delay' and 'LTE score'"
        raise InputError(f"{table.source} needs columns like {example} for 2 to 4 networks")
    return columns


def _parse_title(title: str) -> tuple[str, str, float] | None:
    """The network, the role and the unit's factor in a title such as `wlan1_delay_ms`."""
    for role in ROLES:
        text, factor = title, 1.0
        if unit := role in UNITS and re.search(UNIT_PATTERNS[role], title, re.IGNORECASE):
            text, factor = title[: unit.start()], UNITS[role][unit[1].lower()]
        text = re.sub(r"[(\[].*", "", text).strip()
        name, found = re.subn(rf"^({WORDS[role]})|({WORDS[role]})$", "", text, flags=re.IGNORECASE)
        if found and (name := name.strip(" _-.:/")):
            _check_unit(title, role, has_known_unit=bool(unit))
            return name, role, factor
    return None


def _check_unit(title: str, role: str, has_known_unit: bool) -> None:
    if role == "bandwidth" and re.search(r"B(ps|/s)", title):
        raise InputError(f"the column {title!r} seems to be in bytes; give bandwidth in Mbit/s")
    if role in UNITS and not has_known_unit and re.search(r"[(\[]", title):
        raise InputError(f"the column {title!r} has an unknown unit; use Mbit/s and ms")


def _plain_columns(table: Table, rulebook: Rulebook | None) -> Columns:
    count, rest = divmod(table.width, len(ROLES))
    known = rulebook or Rulebook()
    if rest or (rulebook and count != len(known.names)):
        found = f"has no header and {table.width} columns"
        raise InputError(f"{table.source} {found}; each network needs three")
    names = known.names if count == len(known.names) else [f"net{k + 1}" for k in range(count)]
    return {
        name: {"bandwidth": (2 * k, 1.0), "delay": (2 * k + 1, 1.0), "score": (2 * count + k, 1.0)}
        for k, name in enumerate(names)
    }


def _column(table: Table, columns: Columns, name: str, role: str) -> Reals:
    if role not in columns.get(name_key(name), {}):
        raise InputError(f"{table.source} has no column for {name}'s {role}")
    number, factor = columns[name_key(name)][role]
    values = table.numbers(number)
    if values.min() < 0:
        raise table.error(int(np.argmax(values < 0)), number, "is negative")
    return values * factor


def _rulebook(names: list[str], values: Reals) -> Rulebook:
    """The paper's networks get its spelling of their names, and so its preferences."""
    paper = {name_key(name): name for name in Rulebook().names}
    if set(map(name_key, names)) == set(paper):
        names = [paper[name_key(name)] for name in names]
    networks = (
        Network(name, _span(values[:, k, 0]), _span(values[:, k, 1]))
        for k, name in enumerate(names)
    )
    return Rulebook(tuple(networks))


def _span(values: Reals) -> tuple[float, float]:
    """The range of a column. One that hardly varies starts at 0."""
    low, high = float(values.min()), float(values.max())
    return (low, high) if high - low > max(high / 16, 2 * MIN_SPAN) else (0.0, max(high, MIN_SPAN))
