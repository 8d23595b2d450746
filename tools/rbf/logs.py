"""Reading a delay log of any kind, from a file or as it arrives."""

import re
import sys
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice, takewhile, tee
from pathlib import Path

import numpy as np

from hopcell.golden.rbf.series import MAX_RTT_MS, Reals, as_series
from hopcell.golden.spec.errors import InputError
from hopcell.tools.cells import is_missing
from hopcell.tools.files import decode, read_bytes
from hopcell.tools.rbf.json_logs import json_samples
from hopcell.tools.rbf.ping import PingReader
from hopcell.tools.rbf.table_logs import LOSS_MARKS, log_table, table_samples
from hopcell.tools.rbf.track import Choices, Order, Unit, Zero, choose_track
from hopcell.tools.rbf.units import split_unit
from hopcell.tools.tables import SAMPLE_LINES

MAX_LOG_BYTES = 1 << 28
# A log is ping's output if ping's lines appear among this many.
PROBED_LINES = 2000
STANDARD_INPUT = "standard input"
_JSON = re.compile(r"\s*(\{|\[\s*(\{|\]|(null|None|NaN|nan|[-+.\deE]+)\s*(,|\]\s*$)))")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# The start of JSON, or two numbers on a line.
_ROW = re.compile(r"^[\[{]|\d[,;\s]+\d")

Log = Path | str | Sequence[float | None] | Reals


def read_log(
    path: Path | str,
    *,
    host: str | None = None,
    column: str | None = None,
    unit: Unit | None = None,
    order: Order | None = None,
    zero: Zero | None = None,
    lost_at: float | None = None,
) -> Reals:
    """The round-trip times of a log in milliseconds, with NaN for a loss. See `Choices`."""
    return series_of(Path(path), Choices(host, column, unit, order, zero, lost_at))


def series_of(log: Log, choices: Choices) -> Reals:
    """The samples of a file, of standard input if `log` is `-`, or of a sequence."""
    if not isinstance(log, Path | str):
        return as_series(log)  # type: ignore[arg-type]
    if str(log) == "-":
        return parse_log("\n".join(standard_input()), STANDARD_INPUT, choices)
    return parse_log(_text(read_bytes(Path(log), MAX_LOG_BYTES), log), str(log), choices)


def log_name(log: Log) -> str:
    return Path(log).name if isinstance(log, Path | str) else "the samples"


def standard_input() -> Iterator[str]:
    """Each line as soon as it is whole."""
    if sys.stdin.isatty():
        raise InputError("give a log, or pipe one in from ping")
    while data := sys.stdin.buffer.readline(MAX_LOG_BYTES):
        if b"\0" in data or len(data) == MAX_LOG_BYTES:  # UTF-16 cannot be cut at a byte.
            data += sys.stdin.buffer.read(MAX_LOG_BYTES - len(data))
        is_plain = data.isascii() and b"\0" not in data and b"\r" not in data[:-2]
        text = data.decode() if is_plain else _text(data, STANDARD_INPUT)
        yield from text.removesuffix("\n").removesuffix("\r").split("\n")


def _text(data: bytes, source: object) -> str:
    try:
        return decode(data, source)
    except InputError:  # Windows' ping writes in any code page, and only its shape matters.
        return decode(data.decode("ascii", "replace").encode(), source)


def parse_log(text: str, source: str, choices: Choices) -> Reals:
    """As `read_log`, for text that errors call `source`."""
    text = text.removeprefix("\ufeff")
    if _JSON.match(text):
        return as_series(json_samples(text.strip(), source, choices))
    top = text.split("\n", PROBED_LINES)[:PROBED_LINES]
    probe = PingReader(top, source)
    has_samples = any(track.samples for track in probe)
    # A header alone may be a table's title, unless only ping's complaint follows it.
    has_rows = sum(bool(re.search(r"\d", line)) for line in top) > 2
    if not has_samples and (has_rows or not probe.tracks):
        return as_series(table_samples(log_table(text, source, choices), choices))
    choices.refuse_table_choices(source)
    reader = PingReader(text.split("\n"), source)
    deque(reader, maxlen=0)  # Read to the end.
    return as_series(choose_track(reader.tracks, choices.host, source).samples)


def follow_log(lines: Iterable[str], source: str, choices: Choices) -> Iterator[tuple[int, float]]:
    """Each sample's index and value, as soon as they are known.

    A loss comes again as a reply if that was only late. Ping's lines and plain numbers are
    followed one by one, and any other log is read to its end.
    """
    lines, copy = tee(line.removeprefix("\ufeff") for line in lines)
    top = takewhile(_may_be_ping, islice(copy, PROBED_LINES))
    is_ping = any(track.samples for track in PingReader(top, source))
    del copy, top  # Otherwise they would keep every line.
    if not is_ping:
        yield from enumerate(_follow_table(lines, source, choices))
        return
    choices.refuse_table_choices(source)
    reader = PingReader(lines, source)
    for track in reader:
        if choices.host is None or track.has_name(choices.host):
            yield from choose_track(reader.tracks, choices.host, source).news()
    yield from choose_track(reader.tracks, choices.host, source).news()


def _may_be_ping(line: str) -> bool:
    """Neither JSON nor a lone number, unless that is a Unix time."""
    number = split_unit(line := line.strip())[0]
    is_lone = _PLAIN_NUMBER.fullmatch(number) and float(number) < 1e9 and "=" not in line
    return not (is_lone or line == "[" or _JSON.match(line))


def _follow_table(lines: Iterator[str], source: str, choices: Choices) -> Iterator[float]:
    """Follow plain numbers. The table reader gives the unit of the first line of each kind."""
    kept: list[str] = []
    given: list[float] = []
    scales: dict[Hashable, float] = {}
    padding: list[str] = []
    for line in () if choices.host or choices.order == "newest-first" else lines:
        kept.append(line)
        number, kind = _number_and_kind(cell := line.strip(), choices)
        if number and not padding:  # Its copies outnumber the titles, as the rows of a file do.
            padding = [line] * SAMPLE_LINES
        if kind in scales and not (rtt := (number or 1) * scales[kind]) > MAX_RTT_MS:
            given.append(rtt)
            yield rtt
        elif kind and padding:
            samples = parse_log("\n".join(kept + padding), source, choices)[: -len(padding)]
            if not (news := samples[len(given) :].tolist()):
                break
            scales[kind] = float(f"{news[-1] / (number or 1):.12g}")  # Without rounding error.
            given += news
            yield from news
        elif not kind and cell[:1] not in ("", "#") and (given or _ROW.search(cell)):
            if given:  # Name a bad line now, not at the end.
                parse_log("\n".join(kept), source, choices)
            break
    whole = parse_log("\n".join([*kept, *lines]), source, choices)
    if not np.array_equal(whole[: len(given)], given, equal_nan=True):
        fault = "began as plain numbers and went on otherwise; give it as a file"
        raise InputError(f"{source} {fault}")
    yield from whole[len(given) :].tolist()


def _number_and_kind(cell: str, choices: Choices) -> tuple[float | None, Hashable]:
    """Numbers of one kind have the same unit, and are all replies or all losses.

    A word for a loss, a 0 or a number that may mark a loss is its own kind. Other lines have none.
    """
    text, unit = split_unit(cell)
    if not _PLAIN_NUMBER.fullmatch(text):
        return None, cell if is_missing(cell) and not cell.startswith("---") else None
    if (number := float(text)) in (0, np.inf, *LOSS_MARKS):
        return None, cell
    return number, (unit, 0 < number < (choices.lost_at or np.inf))
