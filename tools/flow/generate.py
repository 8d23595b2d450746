"""A core's Verilog and the files that go with it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hopcell.golden.spec.errors import InputError, check_known
from hopcell.golden.spec.version import VERSION
from hopcell.tools.documents import json_text
from hopcell.tools.files import allow_update, job, was_read, write_texts
from hopcell.tools.flow.c_driver import driver_texts
from hopcell.tools.flow.checks import check_design, check_name
from hopcell.tools.flow.cores import MANIFEST_FORMAT, entry_of, is_source_of
from hopcell.tools.flow.design import WAIVED, Design, design_of
from hopcell.tools.flow.fpgas import FPGAS, FpgaName
from hopcell.tools.flow.ipxact import ipxact_component
from hopcell.tools.flow.parameters import CoreParameters

FLOORPLAN_FORMAT = {"format": "hopcell-floorplan", "version": 1}


class Written(list[Path]):
    """The paths that a job wrote."""

    def report(self) -> dict[str, Any]:
        return {"written": [str(path) for path in self]}


class Generated(Written):
    """The files of a core, and a `summary` of what was built."""

    def __init__(self, paths: Iterable[Path], summary: str) -> None:
        super().__init__(paths)
        self.summary = summary

    def report(self) -> dict[str, Any]:
        return super().report() | {"summary": self.summary}


@job()
def generate(
    parameters: CoreParameters,
    name: str | None = None,
    out: Path | str = "out",
    *,
    device: FpgaName | None = None,
) -> Generated:
    """Write `out/NAME.v`, whose top module is `name` or `hopcell_CORE`, and its companions.

    The Verilog is portable, unless a `device` allows it that family's primitives.
    """
    if device is not None:
        check_known("device", device, FPGAS)
    name = f"hopcell_{entry_of(parameters).label}" if name is None else name
    files = generated_texts(parameters, name, device)
    texts = {Path(out) / file: text for file, text in files.items()}
    if is_source_of(manifest := Path(out, f"{name}.json"), MANIFEST_FORMAT, parameters):
        allow_update(manifest)
    elif (kind := _format_of(manifest)) not in (None, MANIFEST_FORMAT) and not was_read(manifest):
        raise InputError(f"the manifest would replace {manifest}, a {kind} file; use another name")
    write_texts(texts)
    return Generated(texts, json.loads(files[f"{name}.json"])["summary"])


def generated_texts(
    parameters: CoreParameters, name: str, device: str | None = None
) -> dict[str, str]:
    """The checked text of each file that `generate` writes, by file name."""
    check_name(name)
    design = design_of(parameters, name, device)
    check_design(design)
    core = entry_of(parameters).core
    companions = core.companions(parameters, name)
    texts = {
        f"{name}.v": design.verilog,
        f"{name}.json": json_text(design.manifest),
        f"{name}.vlt": _waivers(name),
        f"{name}.core": _fusesoc_core(design, companions),
        f"{name}.xml": ipxact_component(design),
    }
    if design.manifest["registers"]:
        texts[f"{name}.h"] = _c_header(design)
    if driver := core.driver(parameters):
        texts |= driver_texts(driver, name)
    if plan := core.floorplan(parameters):
        texts[f"{name}_floorplan.json"] = json_text(FLOORPLAN_FORMAT | vars(plan))
        texts[f"{name}_pin.py"] = Path(__file__).with_name("pin.py").read_text(encoding="utf-8")
    return texts | dict(companions)


def _format_of(path: Path) -> str | None:
    """The format of one of Hopcell's own JSON files, such as a trained model."""
    try:
        kind = json.loads(path.read_bytes())["format"] if path.is_file() else ""
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return kind if str(kind).startswith("hopcell-") else None


def _waivers(name: str) -> str:
    rules = "".join(f'lint_off -rule {rule} -file "*{name}.v"\n' for rule in WAIVED)
    return f"`verilator_config\n{rules}"


def _fusesoc_core(design: Design, companions: Iterable[str]) -> str:
    name = design.name
    wrappers = [file for file in companions if file.endswith(".v") and file != f"{name}_tb.v"]
    sources = "".join(
        f"      - {file}: {{file_type: verilogSource-2005}}\n" for file in [f"{name}.v", *wrappers]
    )
    return f"""CAPI=2:
name: hopcell:cores:{name}:{VERSION}
description: {json.dumps(design.manifest["summary"])}

filesets:
  rtl:
    files:
{sources}  waivers:
    files:
      - {name}.vlt: {{file_type: vlt}}

targets:
  default:
    filesets: ["tool_verilator? (waivers)", rtl]
    toplevel: "{name}"
  lint:
    filesets: [waivers, rtl]
    toplevel: "{name}"
    flow: lint
    flow_options: {{tool: verilator}}
"""


def _c_header(design: Design) -> str:
    prefix = design.name.upper()
    lines = [f"/* Byte offsets of the 32-bit registers of {design.name}. Hopcell {VERSION}. */"]
    lines += [f"#ifndef {prefix}_H", f"#define {prefix}_H", ""]
    for register in design.manifest["registers"]:
        access = "read/write" if register["writable"] else "read-only"
        kind = f"{register['width']} bits{', signed' if register['signed'] else ''}, {access}"
        lines.append(f"/* {register['description']} ({kind}) */")
        lines.append(f"#define {prefix}_{register['name'].upper()} {register['address']:#05x}u")
    return "\n".join([*lines, "", "#endif", ""])
