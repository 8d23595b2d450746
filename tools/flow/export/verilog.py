"""An Amaranth component as the modules of one Verilog-2005 file."""

import gc
import re
import resource
import subprocess
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.flow.export.hierarchy import distinct_modules
from hopcell.tools.flow.export.tidy import tidy

MODULE = re.compile(r"^module (\\?)(\w+) ?\(.*?^endmodule\n", re.M | re.S)
KEEP_HIERARCHY = '(* keep_hierarchy = "yes" *)\n'
SYMBOLS = str.maketrans({"×": "x", "−": "-", "·": "*", "≤": "<=", "≥": ">=", "`": "", "\\": "/"})
# Amaranth's own script, without the attributes that are only for its tools.
SCRIPT = """proc -nomux -norom
memory_collect
attrmap -modattr -remove generator -remove top
attrmap -remove src -remove amaranth.decoding
write_verilog -norename
"""
# That Yosys is WebAssembly, whose runtime reserves more than `ulimit -v` may allow.
WITH_LITTLE_ADDRESS_SPACE = """import runpy, wasmtime
config = wasmtime.Config()
config.memory_reservation = config.memory_guard_size = 0
config.memory_reservation_for_growth = 1 << 28
config.parallel_compilation = False
wasmtime.Config = lambda: config
runpy.run_module("amaranth_yosys")
"""


def convert(top: Any, name: str, platform: object = None) -> str:
    """The module `name` for `top`, and then each distinct block in it once, as `name__CLASS`."""
    with _without_collection():
        modules = distinct_modules(top, name, platform)
        text = _yosys("".join(module.rtlil for module in modules))
    written = {match[2]: match for match in MODULE.finditer(text)}
    # Yosys escapes the reserved words of both Verilog and SystemVerilog.
    if written[name][1]:
        raise InputError(f"{name!r} is a reserved word, so it cannot name a module")
    ports = {module.name: module.ports for module in modules}
    return "\n".join(
        _comment(m.docstring) + KEEP_HIERARCHY * m.keep_hierarchy + tidy(written[m.name][0], ports)
        for m in modules
    )


def _yosys(rtlil: str) -> str:
    """Always the pinned Yosys, since another would write other bytes."""
    is_limited = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    start = ["-c", WITH_LITTLE_ADDRESS_SPACE] if is_limited else ["-m", "amaranth_yosys"]
    done = subprocess.run(
        [sys.executable, *start, "-q", "-"],
        input=f"read_rtlil <<rtlil\n{rtlil}\nrtlil\n{SCRIPT}",
        capture_output=True,
        encoding="utf-8",
        cwd="/",
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].strip() or f"status {done.returncode}"
        raise WorkError(f"Yosys could not write the Verilog: {cause}")
    return done.stdout


def _comment(docstring: str) -> str:
    """Three slashes, so that no tool takes a line that starts with its name for a directive."""
    text = unicodedata.normalize("NFKC", docstring).translate(SYMBOLS)
    text = text.encode("ascii", "namereplace").decode()
    text = re.sub(r"\\N\{(?:GREEK \w+ LETTER )?(.*?)\}", lambda match: match[1].lower(), text)
    return "".join(f"/// {line}".rstrip() + "\n" for line in text.splitlines())


@contextmanager
def _without_collection() -> Iterator[None]:
    """A netlist is millions of live objects, and scanning them would take much of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
