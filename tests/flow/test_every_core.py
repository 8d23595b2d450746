"""What each registered core gets from the flow, on its small preset."""

import json
import re

import pytest
from pyverilog.vparser.parser import VerilogParser

from hopcell.golden.spec.ports import channels
from hopcell.tools.flow.cores import CORES, choose, variants
from hopcell.tools.flow.design import design_of
from hopcell.tools.flow.generate import generate
from hopcell.tools.flow.programs import require
from hopcell.tools.flow.simulate import simulate
from hopcell.tools.flow.vectors import KEPT_VECTORS

ENTRIES = [entry for name in CORES for entry in variants(name)]
each_core = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.label)


def small(entry):
    return entry.core.preset("small")


@each_core
def test_new_vectors_match_on_verilator(entry):
    verdict = simulate(small(entry), "verilator", seed=7)
    assert verdict.vectors > 0
    assert verdict.mismatches == 0, verdict.messages


@each_core
def test_kept_vectors_match_on_icarus(entry):
    verdict = simulate(small(entry), "icarus", vectors=KEPT_VECTORS / entry.label)
    assert verdict.vectors > 0
    assert verdict.mismatches == 0, verdict.messages


@each_core
def test_bench_finds_a_planted_fault(entry, tmp_path):
    design = design_of(small(entry))
    port = next(c.payload[0] for c in channels(design.ports) if c.prefix.startswith("m"))
    declared = [f"{p.direction} [{p.width - 1}:0] {p.name}" for p in design.ports]
    joined = [f".{p.name}({'good' if p == port else p.name})" for p in design.ports]
    faulty = tmp_path / "faulty.v"
    faulty.write_text(
        f"`timescale 1ns / 1ps\nmodule faulty({', '.join(declared)});\n"
        f"wire [{port.width - 1}:0] good; assign {port.name} = good ^ 1;\n"
        f"{design.name} core({', '.join(joined)});\nendmodule\n{design.verilog}"
    )
    verdict = simulate(small(entry), "icarus", count=2, verilog=faulty)
    want, got = re.fullmatch(
        rf"vector 0, {port.name}: expected (\w+), got (\w+)", verdict.messages[0]
    ).groups()
    assert int(want, 16) ^ int(got, 16) == 1


@each_core
def test_verilog_is_clean_and_its_manifest_gives_it_again(entry, tmp_path):
    name = f"hopcell_{entry.label}"
    generate(small(entry), name, tmp_path)
    text = (tmp_path / f"{name}.v").read_text()
    parser = VerilogParser(outputdir=str(tmp_path), debug=False)
    modules = [module.name for module in parser.parse(text).description.definitions]
    assert modules[0] == name
    assert all(module.startswith(f"{name}__") for module in modules[1:])
    assert not re.search(r"\\|Yosys|\.(py|cc)\b|__payload,.*\baclk\);", text)
    assert choose(entry.name, config=tmp_path / f"{name}.json") == small(entry)
    manifest = json.loads((tmp_path / f"{name}.json").read_text())
    assert {"clocks_per_decision", "updates_per_clock"} & manifest.keys()


def test_all_cores_build_together_in_one_design(tmp_path):
    names = [f"hopcell_{entry.label}" for entry in ENTRIES]
    for entry, name in zip(ENTRIES, names, strict=True):
        generate(small(entry), name, tmp_path)
    instances = "".join(f"{name} u_{name} (.aclk(aclk));\n" for name in names)
    (tmp_path / "top.v").write_text(f"module top(input aclk);\n{instances}endmodule\n")
    files = [f"{name}.v" for name in [*names, "top"]]
    assert require("iverilog").run(["-g2005", "-s", "top", *files], tmp_path, "build.log") == ""
