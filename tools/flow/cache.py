"""Builds kept between runs, within a size limit, and safe against concurrent commands."""

import fcntl
import hashlib
import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from platformdirs import user_cache_path

from hopcell.golden.spec.errors import InputError

# It holds the build's size, its time is that of the last use, and each user keeps it locked.
FINISHED = ".finished"
PROGRAMS = "programs"
# What the size limit covers. The installed programs and other folders of the cache are left alone.
KINDS = (
    *("designs", "parser", "checked", "linted", "runtime", "verilator", "icarus"),
    *("netlists", "routed", "proofs", "bitstreams"),
)
LIMIT_VARIABLE, DEFAULT_LIMIT_MB = "HOPCELL_CACHE_MB", 4000
# A process keeps hold of this many of the builds that it used last.
MAX_HELD = 128
SOURCE_SUFFIXES = (".py", ".cpp", ".toml")

_held: dict[Path, BinaryIO] = {}
_holding = threading.Lock()


def cache_root() -> Path:
    return user_cache_path("hopcell")


@cache
def code_digest() -> str:
    """Changes with any of Hopcell's own code or shipped models, so an edited checkout rebuilds."""
    from hopcell import cocotb_tests, gateware, golden, tools

    digest = hashlib.sha256()
    for package in cocotb_tests, gateware, golden, tools:
        root = Path(package.__path__[0])
        for path in sorted(root.rglob("*")):
            if path.suffix in SOURCE_SUFFIXES or (path.parent.name == "models" and path.is_file()):
                digest.update(f"{path.relative_to(root)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


def library_version(name: str) -> str:
    from importlib.metadata import version  # Slow to import, and many jobs build nothing.

    return version(name)


def entry_path(kind: str, key: object) -> Path:
    """Where the build of `key` lives. A key is made of strings, numbers and sequences of them."""
    return cache_root() / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:20]


def cached(kind: str, key: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for `key`, building it now if no earlier run finished it."""
    folder = entry_path(kind, key)
    if hold(folder):
        return folder
    limit = limit_bytes()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _build_lock(folder):
        if not hold(folder):
            # Built in place, not renamed into it, because installed programs cannot move.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / FINISHED).write_text(str(_measure(folder)) if kind in KINDS else "")
            hold(folder)
    prune(limit)
    return folder


def hold(folder: Path) -> bool:
    """Whether the build is finished. If so, no process will remove it while this one uses it."""
    try:
        marker = (folder / FINISHED).open("rb")
    except FileNotFoundError:
        return False
    fcntl.flock(marker, fcntl.LOCK_SH)
    if not os.fstat(marker.fileno()).st_nlink:  # Removed while this process waited.
        marker.close()
        return False
    with suppress(OSError):  # The cache may be read-only.
        os.utime(marker.fileno())
    with _holding:
        if earlier := _held.pop(folder, None):
            earlier.close()
        _held[folder] = marker
        if len(_held) > MAX_HELD:
            _held.pop(next(iter(_held))).close()
    return True


def limit_bytes() -> int:
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise InputError(f"{LIMIT_VARIABLE} must be a whole number of megabytes, not {text!r}")
    return int(text) * 10**6


def builds() -> list[tuple[float, int, Path]]:
    """The time of last use, size and folder of each build, the least recently used first."""
    found = []
    for folder in (folder for kind in KINDS for folder in (cache_root() / kind).glob("*/")):
        with suppress(OSError):  # Another process is removing it.
            marker = folder / FINISHED
            size = marker.read_text() if marker.exists() else ""
            used = (marker if marker.exists() else folder).stat().st_mtime
            found.append((used, int(size) if size.isdecimal() else _measure(folder), folder))
    return sorted(found)


def prune(limit: int) -> None:
    """Remove the least recently used builds that nobody is using, down to `limit` bytes."""
    found = builds()
    excess = sum(size for _, size, _ in found) - limit
    for _, size, folder in found:
        if excess <= 0:
            return
        with suppress(OSError), _build_lock(folder).acquire(blocking=False):
            with suppress(FileNotFoundError), (folder / FINISHED).open("r+b") as marker:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
                (folder / FINISHED).unlink()
            shutil.rmtree(folder)
            excess -= size


def _build_lock(folder: Path) -> Any:
    from filelock import FileLock

    return FileLock(folder.with_suffix(".lock"))


def _measure(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))
