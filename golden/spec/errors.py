"""The two ways a job stops short, and the checks that raise them."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's parameters or files are wrong. Commands exit with 2."""


class WorkError(RuntimeError):
    """The input was fine, but the work failed. Commands exit with 1."""


def check_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside `low` to `high` inclusive, and NaN."""
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}")


def check_known(kind: str, name: str, known: Iterable[str]) -> None:
    """Refuse a name that is not among `known`, and suggest the nearest one."""
    names = list(known)
    if name not in names:
        nearest = get_close_matches(str(name), names, n=1, cutoff=0)
        hint = f"; the nearest known one is {nearest[0]!r}" if nearest else ""
        raise InputError(f"unknown {kind} {name!r}{hint}")
