"""Reading users' files, and writing results whole or not at all."""

import csv
import logging
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hopcell.golden.spec.errors import InputError

MAX_TEXT_BYTES = 1 << 30
FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a file of at most `limit` bytes, in any encoding, with `\\n` line ends."""
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
    from bs4.dammit import UnicodeDammit  # Slow to import, and most commands read no file.

    logging.getLogger("bs4.dammit").disabled = True  # It warns even of an empty file.
    # It trusts a byte-order mark, then valid UTF-8, and guesses only after that.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file with the suffix of `path`, which becomes `path` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file")
    if path.exists() and not path.is_file():
        yield path  # A device or a pipe cannot be replaced, only written to.
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write in {path.parent}")
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_texts(texts: Mapping[Path, str]) -> None:
    """Write several files. None appears until all have been written."""
    with ExitStack() as stack:
        for path, text in texts.items():
            stack.enter_context(replacing(path)).write_text(text, encoding="utf-8", newline="\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """A table in which no text can run as a spreadsheet's formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_MARKS) else cell

    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(inert, row) for row in rows)


def check_not_input(out: Path | None, *inputs: Path | None) -> None:
    """Refuse to write a result over one of the job's own inputs."""
    if (
        out
        and out.exists()
        and any(path and path.exists() and out.samefile(path) for path in inputs)
    ):
        raise InputError(f"{out} is an input, and the result would overwrite it")
