"""Checks that generated Verilog passes before a user gets it."""

import re
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.ports import Port
from hopcell.tools.flow.cache import cached, code_digest, library_version
from hopcell.tools.flow.design import Design
from hopcell.tools.flow.export.declarations import INSTANCE
from hopcell.tools.flow.programs import Program, locate

MAX_NAME_LENGTH = 64
MODULE = re.compile(r"^module (\w+).*?^endmodule\n", re.M | re.S)
PARSER_TABLES = "pyverilog.vparser.parsetab"


def check_name(name: str) -> None:
    """Refuse what cannot name a top module. The exporter refuses reserved words."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{name!r} is not a module name: use up to {MAX_NAME_LENGTH} letters, digits and "
            "underscores, starting with a letter"
        )


def check_design(design: Design) -> None:
    """Compare the modules and ports with the manifest, and lint if Verilator is at hand."""
    if design.name in [port.name for port in design.ports]:
        raise InputError(f"{design.name!r} is one of the core's ports, so it cannot name it")
    cached("checked", (design.verilog, design.manifest, code_digest()), lambda _: _compare(design))
    # Verilator has no model of a vendor's primitives.
    if not design.manifest.get("primitives") and (verilator := locate("verilator")):
        _lint(verilator, design)


def _lint(verilator: Program, design: Design) -> None:
    flags = ["--lint-only", "--top-module", design.name, "design.v"]
    verilog = _without_twins(design.logic)

    def build(folder: Path) -> None:
        (folder / "design.v").write_text(verilog)
        verilator.run(flags, folder, "lint.log")
        (folder / "design.v").unlink()

    cached("linted", (verilog, flags, verilator.version), build)


def _without_twins(verilog: str) -> str:
    """Lint's time goes with the instances, so each module keeps its first one of each block.

    The exporter has already refused loops and second drivers among the instances.
    """

    def thinned(module: re.Match[str]) -> str:
        first = {match[2]: match[0] for match in reversed([*INSTANCE.finditer(module[0])])}
        return INSTANCE.sub(lambda match: first.pop(match[2], ""), module[0])

    return MODULE.sub(thinned, verilog)


def _compare(design: Design) -> None:
    from pyverilog.vparser import ast

    modules = {match[1]: match[0] for match in MODULE.finditer(design.verilog)}
    if strays := [m for m in modules if m != design.name and not m.startswith(f"{design.name}__")]:
        raise WorkError(f"module {strays[0]} lacks the prefix {design.name}")
    # Only the top module has ports to compare, and pyverilog is slow on the rest.
    (top,) = verilog_parser().parse(modules[design.name]).description.definitions
    declared = [port.first for port in top.portlist.ports]
    found = {Port(n.name, "input", _width(n)) for n in declared if isinstance(n, ast.Input)}
    found |= {Port(n.name, "output", _width(n)) for n in declared if isinstance(n, ast.Output)}
    if differing := sorted(port.name for port in found ^ set(design.ports)):
        raise WorkError(f"port {differing[0]} differs between the Verilog and its manifest")


def verilog_parser() -> Any:
    """pyverilog's parser. Its tables take a second to build, so they are kept."""
    from pyverilog.vparser.parser import VerilogParser

    def parser(folder: Path) -> Any:
        return VerilogParser(outputdir=str(folder), debug=False)

    folder = cached("parser", (library_version("pyverilog"), library_version("ply")), parser)
    spec = spec_from_file_location(PARSER_TABLES, folder / "parsetab.py")
    if spec and spec.loader and (folder / "parsetab.py").exists():
        sys.modules[PARSER_TABLES] = tables = module_from_spec(spec)
        spec.loader.exec_module(tables)
    return parser(folder)


def _width(node: Any) -> int:
    return 1 if node.width is None else int(node.width.msb.value) - int(node.width.lsb.value) + 1
