"""Whole numbers as Python's own. NumPy's overflow in shifts, and Amaranth refuses them."""

from dataclasses import fields
from numbers import Integral
from typing import Any

from hopcell.golden.spec.errors import InputError


def integer(name: str, value: object) -> int:
    """`value` as Python's own integer, if it is any kind of one."""
    if not isinstance(value, Integral):
        raise InputError(f"{name} must be an integer, not {value!r}")
    return int(value)


def settle_integers(parameters: Any) -> None:
    """Apply `integer` to the integer fields of a frozen dataclass, as it is built."""
    for field in fields(parameters):
        value = getattr(parameters, field.name)
        if field.type is int or (field.type == int | None and value is not None):
            object.__setattr__(parameters, field.name, integer(field.name, value))
