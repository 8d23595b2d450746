"""Round-trip times in a table: which column holds them, in what unit, and for which host."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hopcell.golden.rbf.series import MAX_RTT_MS, Reals
from hopcell.golden.spec.errors import InputError
from hopcell.tools.cells import is_missing, is_number, name_key, to_numbers
from hopcell.tools.rbf.track import LOSS, Track
from hopcell.tools.tables import SAMPLE_LINES, Table, parse_table

UNITS: Mapping[str, float] = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis(econds?)?",
    "us": "[uµμ]s|[uµμ]secs?|micros(econds?)?",
    "ns": "ns|nsecs?|nanos(econds?)?",
}
_DELAY_NAME = re.compile(r"rtt|laten[czt]|delay|roundtrip|re(sponse|ply)time|^ping(time)?(.?s)?$")
_OTHER_NAME = re.compile(r"seq|ttl|hlim|bytes|size|stamp|epoch|date|jitter|los[st]|^(id|port|cp)$")
_HEADER_NAMES = ("rtt", "rtt_ms", "latency", "latency_ms", "delay", "delay_ms", "time_ms")
_HOST_NAMES = ("host", "hostname", "target", "destination", "dst", "dst_addr", "address", "ip")
_PROBE_NAMES = ("prb_id", "probe", "probe_id", "source", "src")
_SEQUENCE_NAMES = ("seq", "icmp_seq", "sequence", "seq_no", "seq_num", "sequence_number")
_LOSS_WORD = re.compile(r"time[d ]*out|unreachable|^(lost|loss|fail(ed|ure)?|error|x|u)$", re.I)
# Columns that say whether a ping was answered, and how each says that it was not.
_OUTCOMES = (
    (("status",), _LOSS_WORD),
    (("success", "ok", "reachable", "alive"), re.compile(r"^(false|no|0)$", re.I)),
    (("lost", "timeout", "timed_out"), re.compile(r"^(true|yes|1)$", re.I)),
)
_CLOCK = re.compile(r"\d{9,}(\.\d+)?$|\d+([-/.])\d+\2\d+(?![.\d])|\d?\d:\d\d")
_HOST = re.compile(r"\d+(\.\d+){3}|[\da-f:]*::[\da-f:]*|([a-z][\w-]*\.)+[a-z]+", re.I)


def table_tracks(text: str, source: str, column: str | None, unit: str | None) -> list[Track]:
    """A track for each host in the table. Empty, negative and `timeout` cells are losses."""
    names = (*_HEADER_NAMES, column) if column and not column.isdecimal() else _HEADER_NAMES
    table = parse_table(text, source, names)
    chosen = _guess_column(table) if column is None else _given_column(table, column)
    if _is_newest_first(table, chosen):
        table = replace(table, rows=table.rows[::-1], lines=table.lines[::-1])
    rtts = _milliseconds(table, chosen, unit)
    for aliases, failure in _OUTCOMES:
        if (outcome := table.find(*aliases)) not in (None, chosen):
            rtts[[bool(failure.search(cell)) for cell in table.texts(outcome)]] = LOSS
    numbers = _sequence_numbers(table, chosen)
    tracks = []
    for host, rows in _rows_by_host(table).items():
        tracks.append(track := Track("@".join(host), *host))
        if numbers is None or not _counts_pings(numbers[rows]):
            track.samples = rtts[rows].tolist()
            continue
        for number, rtt in zip(numbers[rows].tolist(), rtts[rows].tolist(), strict=True):
            track.record(int(number), rtt, responder="table")
    return tracks


def _given_column(table: Table, column: str) -> int:
    if table.header and column in table.header:
        return table.header.index(column)
    if (found := table.find(column)) is not None:
        return found
    if column.isdecimal() and 1 <= int(column[:9]) <= table.width:
        return int(column) - 1
    known = _listed(table, list(range(table.width)))
    raise InputError(f"{table.source} has no column {column!r}; it has {known}")


def _guess_column(table: Table) -> int:
    """The one column named like a delay, or else the one that can be nothing else."""
    if table.width == 1:
        return 0
    keys = [name_key(name) for name in table.header or [""] * table.width]
    samples = {column: _sample(table, column) for column in range(table.width)}
    if not table.header and all(values is None for values in samples.values()):
        raise InputError(f"{table.source} has no replies from ping, and no column of numbers")
    # A column headed "ping" may only number them.
    named = [c for c, key in enumerate(keys) if _DELAY_NAME.search(key)]
    named = [c for c in named if keys[c] != "ping" or not _counts(samples[c])]
    columns = [c for c, values in samples.items() if values is not None]
    columns = [c for c in columns if c in named or not _OTHER_NAME.search(keys[c])]
    if len(named or columns) == 1:
        return (named or columns)[0]
    columns = [c for c in columns if c in named] or columns
    columns = [c for c in columns if not _counts(samples[c])]
    if len(columns) == table.width == 2 and not table.header and "".join(table.rows[0]).isdigit():
        raise InputError(
            f"{table.source} may have two columns or one with decimal commas; choose one with "
            "--column 1 or --column 2, or put the header `rtt` above a single column"
        )
    if len(columns) > 1 and not named:
        columns = [c for c in columns if not _is_flat(samples[c])] or columns
    if len(columns) == 1:
        return columns[0]
    known = _listed(table, columns or list(range(table.width)))
    problem = "several columns that could be" if columns else "no column that looks like"
    raise InputError(
        f"{table.source} has {problem} the round-trip time; choose one with --column: {known}"
    )


def _is_newest_first(table: Table, chosen: int) -> bool:
    """Whether the clock runs backwards, and no usual order of a date's fields makes it run on."""
    clocks = [c for c, cell in enumerate(table.rows[0]) if c != chosen and _CLOCK.match(cell)]
    rows = table.rows[:: len(table.rows) // SAMPLE_LINES + 1]
    stamps = [_clock_fields(" ".join(row[column] for column in clocks)) for row in rows]
    readings = [
        [[stamp[i] for i in order if i < len(stamp)] + stamp[3:] for stamp in stamps]
        for order in ((0, 1, 2), (2, 1, 0), (2, 0, 1))
    ]
    runs_on = any(times == sorted(times) for times in readings)
    return not runs_on and any(times == sorted(times, reverse=True) for times in readings)


def _clock_fields(stamp: str) -> list[float]:
    # A point starts a fraction only after seconds. Elsewhere it parts a date.
    return [float(field) for field in re.findall(r"(?:\d{9,}|(?<=:)\d\d)\.\d+|\d+", stamp)]


def _sample(table: Table, column: int) -> Reals | None:
    """Some of a column's numbers, or None if it is mostly text."""
    rows = table.rows[:: len(table.rows) // SAMPLE_LINES + 1]
    cells = [_split_unit(row[column])[0] for row in rows]
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers or len(numbers) < sum(not is_missing(cell) for cell in cells) / 2:
        return None
    return to_numbers(numbers)[0]


def _counts(values: Reals | None) -> bool:
    """Whether a column looks like a counter or a clock, and so cannot be a delay."""
    if values is None or np.nanmin(values, initial=np.inf) > 1e8:
        return True
    steps = np.diff(values)
    if len(steps) >= 8:
        return bool(np.mean(steps >= 0) >= 0.98 and np.mean(steps > 0) > 0.2)
    is_even = len(steps) and np.all(np.abs(steps - steps[0]) < steps[0] / 100)
    return bool(is_even or (values[0] in (0, 1) and np.all(steps >= 1)))


def _is_flat(values: Reals | None) -> bool:
    """Whether a column looks like a setting or a flag."""
    return values is None or len(set(values)) == 1 or set(values) == {0, 1}


def _listed(table: Table, columns: list[int]) -> str:
    first = table.rows[0]
    return ", ".join(
        table.header[c] if table.header and table.header[c] else f"{c + 1} (starts {first[c][:20]})"
        for c in columns[:20]
    )


def _split_unit(cell: str) -> tuple[str, str | None]:
    """A cell such as `<1 ms` as its number and unit. A word for a loss gives an empty cell."""
    if not cell[-1:].isalpha() and not cell.endswith("."):
        return cell.removeprefix("<"), None
    if _LOSS_WORD.search(cell):
        return "", None
    for unit, words in _UNIT_WORDS.items():
        if found := re.fullmatch(rf"<?(.*\d) ?(?:{words})", cell, re.I):
            return found[1], unit
    return cell, None


def _milliseconds(table: Table, column: int, unit: str | None) -> Reals:
    name = table.header[column] if table.header else ""
    for known, words in _UNIT_WORDS.items():
        if re.search(rf"(?:[\W_](?i:{words})|[a-z](?=[A-Z][a-z])(?i:{words}))\W*$", name):
            unit = unit or known
    cells, scales = [], []
    for cell, own_unit in map(_split_unit, table.texts(column)):
        cells.append(cell)
        scales.append(UNITS[own_unit or unit or "ms"])
    rtts = table.numbers(column, missing=True, cells=cells) * scales
    for row in np.flatnonzero(rtts > MAX_RTT_MS).tolist():
        raise table.error(row, column, "is more than an hour; see --column and --unit")
    return np.where(rtts < 0, LOSS, rtts)


def _rows_by_host(table: Table) -> dict[tuple[str, ...], list[int]]:
    columns = [c for c in (table.find(*_PROBE_NAMES), table.find(*_HOST_NAMES)) if c is not None]
    columns = columns or [c for c, cell in enumerate(table.rows[0]) if _HOST.fullmatch(cell)]
    groups: dict[tuple[str, ...], list[int]] = {}
    host: tuple[str, ...] = ()
    for index, row in enumerate(table.rows):
        # A lost ping often has no address beside it.
        if all(row[column] for column in columns):
            host = tuple(row[column] for column in columns)
        groups.setdefault(host, []).append(index)
    if len(groups) == 2 and () in groups:
        return {host: list(range(len(table.rows)))}
    return groups


def _sequence_numbers(table: Table, chosen: int) -> Reals | None:
    """The column named as a sequence number or, without a header, the one that counts pings."""
    if table.header:
        column = table.find(*_SEQUENCE_NAMES)
        return None if column is None else to_numbers(table.texts(column))[0]
    for column in range(table.width):
        top = [row[column] for row in table.rows[:SAMPLE_LINES]]
        if column != chosen and _counts_pings(to_numbers(top)[0]):
            numbers = to_numbers(table.texts(column))[0]
            # Whole seconds also rise by 1, but may repeat.
            if np.all(np.diff(numbers) != 0):
                return numbers
    return None


def _counts_pings(numbers: Reals) -> bool:
    is_whole = np.all((numbers >= 0) & (numbers < 1e8) & (numbers == np.floor(numbers)))
    return bool(is_whole and 4 * np.count_nonzero(np.diff(numbers) == 1) >= len(numbers) - 1)
