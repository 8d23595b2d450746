"""Running what Numba compiled in an earlier process, without importing Numba.

The import takes longer than most small jobs. A compiled function needs only three of Numba's C
modules, which load in a millisecond. This file alone knows how they fit together.
"""

import ctypes
import json
import pickle
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any, cast

import llvmlite.binding as llvm
import numpy as np

from hopcell.golden.machine_code import ENTRY, Library, MachineCode

# Compiled code names the classes of its results and errors by pickles among its constants. Numba's
# reader of those would import Numba. One written in Python could be interrupted, and crash.
CONSTANT_READER = f"""
@hopcell_loads = external global i8
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare ptr @PyObject_CallOneArg(ptr, ptr)
declare void @Py_DecRef(ptr)
define ptr @{ENTRY}(ptr %data, i32 %size, ptr %hash) {{
  %length = sext i32 %size to i64
  %bytes = call ptr @PyBytes_FromStringAndSize(ptr %data, i64 %length)
  %value = call ptr @PyObject_CallOneArg(ptr @hopcell_loads, ptr %bytes)
  call void @Py_DecRef(ptr %bytes)
  ret ptr %value
}}"""
_loads = cache(pickle.loads)


@cache
def numba_version() -> str:
    """The text of the file that states it."""
    return (_numba_folder() / "_version.py").read_text()


def serialize(compiled: Any) -> bytes | None:
    """Numba's `CompileResult` for `load`, or None if it needs more of Numba than its C modules."""
    library, constants = compiled.library, compiled.environment.consts
    module = library._final_module
    needed = {
        value.name
        for value in (*module.functions, *module.global_variables)
        if value.is_declaration and not value.name.startswith("llvm.")
    }
    if (
        library.has_dynamic_globals
        or not all(isinstance(constant, np.dtype) and constant.isbuiltin for constant in constants)
        or not all(hasattr(ctypes.pythonapi, name) for name in needed - _helpers().keys())
    ):
        return None
    symbols = compiled.fndesc.llvm_cpython_wrapper_name, compiled.fndesc.env_name
    header = json.dumps([*symbols, [constant.str for constant in constants]])
    return header.encode() + b"\n" + bytes(library._get_compiled_object())


def load(code: bytes) -> Callable[..., Any]:
    """The function that `serialize` stored. It trusts its arguments' types."""
    header, object_file = code.split(b"\n", 1)
    wrapper_symbol, environment_symbol, dtypes = json.loads(header)
    _link_helpers()
    library, functions = Library(object_file), _c_module("_dynfunc")
    environment = functions.Environment({})
    environment.consts.extend(map(np.dtype, dtypes))
    ctypes.c_void_p.from_address(library.address_of(environment_symbol)).value = id(environment)
    wrapper = library.address_of(wrapper_symbol)
    function = functions.make_function(functions, "kernel", "", wrapper, environment, (library,))
    return cast(Callable[..., Any], function)


@cache
def _link_helpers() -> MachineCode:
    """Make known to LLVM what compiled code calls. The cache keeps the result alive."""
    _c_module("core.runtime._nrt_python").memsys_use_cpython_allocator()
    llvm.add_symbol("hopcell_loads", id(_loads))
    reader = MachineCode(lambda: CONSTANT_READER, CONSTANT_READER)
    for name, address in (_helpers() | {"numba_unpickle": reader.address}).items():
        llvm.add_symbol(name, address)
    return reader


@cache
def _helpers() -> dict[str, int]:
    """The addresses of Numba's C functions, by the names that compiled code gives them."""
    general = _c_module("_helperlib").c_helpers | _c_module("_dynfunc").c_helpers
    memory = _c_module("core.runtime._nrt_python").c_helpers
    return {f"numba_{name}": address for name, address in general.items()} | {
        name if name.startswith("_") else f"NRT_{name}": address for name, address in memory.items()
    }


@cache
def _c_module(name: str) -> Any:
    folder = _numba_folder().joinpath(*name.split(".")[:-1])
    spec: Any = PathFinder.find_spec(f"numba.{name}", [str(folder)])
    return module_from_spec(spec)


@cache
def _numba_folder() -> Path:
    spec: Any = find_spec("numba")
    return Path(spec.origin).parent
