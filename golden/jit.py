"""Numba's decorators with Hopcell's defaults. Numba itself is imported only to compile."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Hashable
from functools import cache, cached_property, update_wrapper
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

GOLDEN = Path(__file__).parent
GOLDEN_IMPORT = re.compile(rb"from hopcell\.golden([\w.]*) import (\([^)]*|.*)")
DEFAULT_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Numba's variables that change the code that it makes.
COMPILER_VARIABLES = ("NUMBA_BOUNDSCHECK", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_OPT")
# NumPy's bits for C order and Fortran order, and for aligned and writable.
C_ORDER, FORTRAN_ORDER, ACCESS = 0x1, 0x2, 0x500
NUMBERS = float, bool, np.number, np.bool_


@overload
def jit(function: F, /) -> F: ...
@overload
def jit(**options: Any) -> Callable[[F], F]: ...
def jit(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Compile on first use and keep the result on disk. Use as `@jit` or `@jit(option=...)`.

    From Python, the function takes arrays, numbers, random generators, None, and tuples of those.
    """

    def decorate(function: F) -> F:
        if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
            return function
        return cast(F, Kernel(function, DEFAULT_OPTIONS | options))

    return decorate if function is None else decorate(function)


class Kernel:
    """A function that is compiled for each mix of argument types that it meets."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        # Numba inlines a function by these two names.
        self.py_func, self.targetoptions = function, options
        self._compiled: dict[Hashable, Callable[..., Any]] = {}
        self._argument_count = function.__code__.co_argcount
        update_wrapper(self, function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords or len(arguments) != self._argument_count:
            bound = self._signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            arguments = bound.args
        types = tuple(map(_type_of, arguments))
        if (function := self._compiled.get(types)) is None:
            function = self._compiled[types] = self._load_or_compile(types, arguments)
        return function(*arguments)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @property
    def _numba_type_(self) -> Any:
        """What Numba sees when compiled code calls this kernel."""
        return self._callee._numba_type_

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.py_func)

    @cached_property
    def _callee(self) -> Any:
        import numba

        return numba.njit(**self.targetoptions, no_cpython_wrapper=True)(self.py_func)

    def _load_or_compile(self, types: Hashable, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        from hopcell.golden.machine_code import keep, recall
        from hopcell.golden.numba_code import load, numba_version, serialize

        source = digest_with_imports(Path(self.py_func.__code__.co_filename))
        compiler = numba_version(), np.__version__, sys.version, *map(os.getenv, COMPILER_VARIABLES)
        key = self.py_func.__module__, self.py_func.__qualname__, types, source, compiler
        if (code := recall(key)) is None:
            import numba

            dispatcher = numba.njit(**self.targetoptions)(self.py_func)
            signature = tuple(map(numba.typeof, arguments))
            dispatcher.compile(signature)
            if (code := serialize(dispatcher.overloads[signature])) is None:
                return cast(Callable[..., Any], dispatcher)
            keep(key, code)
        return load(code)


class Intrinsic:
    """A decorator like Numba's `intrinsic`, for a function that writes LLVM instructions itself."""

    def __init__(self, definition: Callable[..., Any]) -> None:
        self._definition = definition

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"only compiled code can call {self._definition.__name__}")

    @cached_property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target
        from numba.extending import intrinsic

        self._registered = intrinsic(self._definition)
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(self._registered)


def _type_of(value: Any) -> Any:
    """Equal only for values that Numba gives the same type."""
    kind = type(value)
    if kind is np.ndarray:
        flags = value.flags.num
        return value.dtype, value.ndim, flags & C_ORDER or flags & FORTRAN_ORDER, flags & ACCESS
    if kind is int:
        return "unsigned" if value >> 63 > 0 else "signed"
    if isinstance(value, tuple):
        return kind, getattr(kind, "_fields", None), tuple(map(_type_of, value))
    # NumPy imports `random` on first use, so it is asked for last.
    if value is None or isinstance(value, NUMBERS) or kind is np.random.Generator:
        return kind.__module__, kind.__name__
    raise TypeError(f"a compiled function cannot take {kind.__name__}")


@cache
def digest_with_imports(source: Path) -> bytes:
    """Compiled code holds the functions and constants of other files, so they count too."""
    digests: dict[Path, bytes] = {}
    unread = [source]
    while unread:
        if (path := unread.pop()) not in digests:
            digests[path], imports = _scan(path)
            unread += imports
    return sha256(b"".join(sorted(digests.values()))).digest()


@cache
def _scan(source: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the files under `golden` that it imports."""
    text = source.read_bytes()
    paths = []
    for module, names in GOLDEN_IMPORT.findall(text):
        base = GOLDEN.joinpath(*module.decode().split("."))
        if base.is_dir():
            paths += [base / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
        paths += [base.with_suffix(".py"), base / "__init__.py"]
    return sha256(text).digest(), [path for path in paths if path.is_file()]
