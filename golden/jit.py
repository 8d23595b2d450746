"""Numba's decorator with Hopcell's defaults, keeping the function's type."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba

F = TypeVar("F", bound=Callable[..., Any])


@overload
def jit(function: F, /) -> F: ...
@overload
def jit(**options: Any) -> Callable[[F], F]: ...
def jit(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Compile on first use and keep the result on disk. Use as `@jit` or `@jit(option=...)`."""
    defaults = {"cache": True, "nogil": True, "error_model": "numpy"}
    compiler = cast(Callable[[F], F], numba.njit(**(defaults | options)))
    return compiler if function is None else compiler(function)
