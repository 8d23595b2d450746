"""Builds kept between runs, safe against concurrent commands and interruption."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

FINISHED = ".finished"


def cache_root() -> Path:
    return user_cache_path("hopcell")


def entry_path(kind: str, key: object) -> Path:
    """Where the build of `key` lives. A key is made of strings, numbers and sequences of them."""
    return cache_root() / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:20]


def is_finished(folder: Path) -> bool:
    return (folder / FINISHED).exists()


def cached(kind: str, key: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for `key`, building it now if no earlier run finished it."""
    folder = entry_path(kind, key)
    if not is_finished(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not is_finished(folder):
                # Built in place, not renamed into it, because installed programs cannot move.
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                (folder / FINISHED).touch()
    return folder
