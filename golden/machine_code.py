"""Machine code for this processor: made from LLVM modules, kept on disk, and loaded."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from platformdirs import user_cache_path

ENTRY = "kernel"
UNUSED_SECONDS = 30 * 24 * 3600


class Library:
    """An object file in memory. Its addresses hold while this object lives."""

    def __init__(self, object_file: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()

    def address_of(self, symbol: str) -> int:
        return int(self._engine.get_global_value_address(symbol))


class MachineCode(Library):
    """The function `ENTRY` of an LLVM module, at `address`.

    Going straight to llvmlite takes a twentieth of the time of compiling Python source, lets a
    kernel spell out its vectors, and means that no source text is ever generated or run.
    """

    def __init__(self, make_module: Callable[[], Any], key: object) -> None:
        """`key` holds all that the module depends on, so a stored one need not be made again."""
        if (object_file := recall(key)) is None:
            keep(key, object_file := _assemble(str(make_module())))
        super().__init__(object_file)
        self.address = self.address_of(ENTRY)


@cache
def vector_bits() -> int:
    """The width of the vectors to work in. LLVM splits them where the processor's are narrower."""
    return 512 if "+avx512f" in _processor()[1] else 256


def has_fma() -> bool:
    """Whether this is an x86 processor with a fused multiply-add."""
    return "+fma" in _processor()[1].split(",")


def recall(key: object) -> bytes | None:
    """What was kept for `key`, if it is there and whole."""
    with suppress(OSError):
        stored = _path(key).read_bytes()
        if sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    return None


def keep(key: object, code: bytes) -> None:
    """Store `code`, if the cache can be written, and remove what has long been unused."""
    path = _path(key)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        scratch.write_bytes(sha256(code).digest() + code)
        scratch.replace(path)
        _remove_unused(path.parent)


@cache  # Once in a process is enough.
def _remove_unused(folder: Path) -> None:
    for path in folder.iterdir():
        if path.stat().st_atime < time.time() - UNUSED_SECONDS:
            path.unlink()


def _path(key: object) -> Path:
    name = sha256(repr((key, _processor(), llvm.llvm_version_info)).encode()).hexdigest()
    return user_cache_path("hopcell") / "kernels" / name[:32]


@cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    with suppress(RuntimeError):
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.get_host_cpu_name(), ""


def _machine() -> Any:
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, jit=True)


def _assemble(assembly: str) -> bytes:
    machine, module = _machine(), llvm.parse_assembly(assembly)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    # Only variables need turning into registers. More would undo the choice of instructions.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))
