import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from platformdirs import user_cache_path

from hopcell import InputError, RouterParameters, WindowParameters, generate, write_vectors
from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.scheduler.window import WindowWeights
from hopcell.tools.documents import plain
from hopcell.tools.files import read_text
from hopcell.tools.flow import checks, programs, vectors
from hopcell.tools.flow.core import Floorplan
from hopcell.tools.flow.cores import choose, entry_of
from hopcell.tools.flow.design import Design, design_of

TINY = ["scheduler", "--ports", 2, "--window", 1]


def test_header_command_regenerates_the_same_bytes(hopcell, tmp_path):
    (tmp_path / "tuned.toml").write_text("steps = 2\n[weights]\nbias = 9\n")
    hopcell("generate", *TINY, "--config", "tuned.toml", "--name", "mine", "--out", ".")
    first = {path: path.read_bytes() for path in tmp_path.glob("mine.*")}
    header = next(line for line in first[tmp_path / "mine.v"].splitlines() if b"--config" in line)
    (tmp_path / "mine.v").unlink()
    assert hopcell(*header.decode().split()[2:]).code == 0
    assert {path: path.read_bytes() for path in tmp_path.glob("mine.*")} == first
    assert json.loads(first[tmp_path / "mine.json"])["parameters"]["weights"]["bias"] == 9


@pytest.mark.parametrize(
    "name", ["9lives", "a-b", "a b", "../up", "", "é", "wire", "logic", "aclk"]
)
def test_bad_module_names_are_refused(hopcell, tmp_path, name):
    assert hopcell("generate", *TINY, "--name", name, "--out", "core").refused(repr(name))
    assert not (tmp_path / "core").exists()


@pytest.mark.parametrize(
    "words, cause",
    [
        ("generate schedular", "'scheduler'"),
        ("generate scheduler --ports 33", "ports"),
        ("generate scheduler --ports many", "not a valid integer"),
        ("generate scheduler --preset huge", "preset"),
        ("generate scheduler --window 2 --inputs 3", "does not apply"),
        ("sim scheduler --simulator modelsim", "modelsim"),
        ("sim scheduler --waves out.png", ".vcd"),
        ("sim scheduler --count 0", "count"),
        ("synth scheduler --device virtex", "virtex"),
        ("vectors scheduler --count 9999999999 --out v", "count"),
        ("prove rbf", "no properties"),
        ("synht", "'synth'"),
    ],
)
def test_bad_arguments_are_refused(hopcell, words, cause):
    assert hopcell(*words.split()).refused(cause)


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("c.toml", "prts = 3", "'ports'"),
        ("c.toml", "[weights]\nbais = 3", "'bias'"),
        ("c.toml", "ports = 2.5", "int"),
        ("c.toml", "ports = ", "TOML"),
        ("c.toml", "", "no parameters"),
        ("c.json", "[" * 100_000, "nested"),
        ("c.json", '{"format": "hopcell-manifest", "version": 9}', "version 9"),
        ("c.json", '{"format": "hopcell-manifest", "version": 1, "core": "rbf"}', "rbf"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_config_files_are_refused(hopcell, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert hopcell("generate", "scheduler", "--config", name).refused(cause)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "c.toml").write_bytes("# Größe der Zelle\r\nports = 6\r\n".encode(encoding))
    assert choose("scheduler", config=tmp_path / "c.toml").ports == 6


def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path):
    (tmp_path / "names").write_text("橙剐捞哩", encoding="utf-8")
    assert read_text(tmp_path / "names") == "橙剐捞哩"


def test_manifest_spells_out_the_defaults_of_a_partial_config(tmp_path):
    (tmp_path / "c.toml").write_text("[weights]\nbias = 9")
    weights = plain(choose("scheduler", config=tmp_path / "c.toml"))["weights"]
    assert weights == plain(WindowWeights(bias=9))


def test_verilog_that_differs_from_its_manifest_is_caught():
    design = design_of(choose("scheduler", ports=2, window=1))
    ports = [
        port | {"width": 2} if port["name"] == "aclk" else port for port in design.manifest["ports"]
    ]
    with pytest.raises(WorkError, match="port aclk"):
        checks.check_design(Design(design.name, design.verilog, {"ports": ports}))


def test_wrong_vector_is_named_and_fails_the_command(hopcell, tmp_path):
    hopcell("vectors", *TINY, "--count", 5, "--out", "v")
    path = tmp_path / "v" / "m_axis_tdata.hex"
    values = path.read_text().split()
    path.write_text("\n".join([*values[:3], "3f", values[4]]))
    outcome = hopcell("sim", *TINY, "--simulator", "icarus", "--vectors", "v", "--json")
    assert (outcome.code, json.loads(outcome.out)["vectors"]) == (1, 5)
    assert f"vector 3, m_axis_tdata: expected 0x3f, got {int(values[3], 16):#x}" in outcome.err
    assert hopcell("sim", "scheduler", "--vectors", "v").refused("other parameters")


def test_vectors_depend_on_the_seed_alone(hopcell, tmp_path):
    for folder, seed in ("a", 1), ("b", 1), ("c", 2):
        hopcell("vectors", *TINY, "--seed", seed, "--out", folder)
    a, b, c = ((tmp_path / folder / "s_axis_tdata.hex").read_bytes() for folder in "abc")
    assert a == b != c


def test_check_finds_stale_files_and_refresh_mends_them(hopcell, tmp_path, monkeypatch):
    kept = shutil.copytree(vectors.KEPT_VECTORS, tmp_path / "kept")
    monkeypatch.setattr(vectors, "KEPT_VECTORS", kept)
    monkeypatch.setattr(vectors, "CHECKOUT", tmp_path)
    (kept / "scheduler" / "m_axis_tdata.hex").write_text("0\n")
    (kept / "scheduler" / "stray.hex").touch()
    outcome = hopcell("vectors", "--check", "--only", "scheduler")
    assert (outcome.code, outcome.out.count("stale: ")) == (1, 2)
    assert hopcell("vectors", "--only", "scheduler").code == 0
    assert hopcell("vectors", "--check", "--only", "scheduler").code == 0


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_waveforms_are_written_on_request(hopcell, tmp_path, simulator):
    hopcell("sim", *TINY, "--simulator", simulator, "--count", 2, "--waves", "w/run.vcd")
    assert "m_axis_tvalid" in (tmp_path / "w" / "run.vcd").read_text()


@pytest.mark.parametrize("device", ["ecp5-85f", "ice40-hx8k", "xc7"])
def test_synth_reports_area_and_speed(hopcell, device):
    report = hopcell("synth", *TINY, "--device", device, "--json").json
    assert 50 < report["luts"] < 1000
    assert 50 < report["ffs"] < 500
    assert (report["dsps"], report["brams"]) == (0, 0)
    assert report["clocks_per_decision"] == WindowParameters(ports=2, window=1).interval
    if device == "xc7":
        assert (report["method"], report["fmax_mhz"]) == ("synthesized", None)
    else:
        path = report["critical_path"]
        assert 1000 / (path["logic_ns"] + path["routing_ns"]) == pytest.approx(
            report["fmax_mhz"], rel=0.02
        )


def test_a_target_clock_needs_a_router_and_a_sensible_figure(hopcell):
    assert hopcell("synth", *TINY, "--target-mhz", 0).refused("from 1 to 1,000")
    assert hopcell("synth", *TINY, "--target-mhz", 200, "--device", "xc7").refused("no router")


def test_the_second_router_can_be_chosen(hopcell):
    report = hopcell("synth", *TINY, "--router", "router2", "--json").json
    assert "Router2 time" in (Path(report["logs"]) / "nextpnr.log").read_text()
    assert hopcell("synth", *TINY, "--router", "router2", "--device", "xc7").refused("no router")


def test_a_floorplan_chooses_the_placer_unless_the_user_does(hopcell, monkeypatch):
    plan = Floorplan("ecp5-85f", {}, ("--placer", "static"))
    core = entry_of(WindowParameters(ports=2, window=1)).core
    monkeypatch.setattr(type(core), "floorplan", lambda self, parameters: plan)
    for flags, placer in (([], "static"), (["--placer", "heap"], "heap")):
        report = hopcell("synth", *TINY, *flags, "--json").json
        used_heap = "HeAP Placer Time" in (Path(report["logs"]) / "nextpnr.log").read_text()
        assert (report["placer"], used_heap) == (placer, placer == "heap")


def test_doctor_names_the_programs(hopcell):
    assert float(programs.require("verilator").version) >= 5.036
    found = hopcell("doctor", "--json").json["programs"]
    assert found["verilator"]["path"] == programs.require("verilator").command[0]
    assert {"iverilog", "yosys", "nextpnr-ecp5"} <= found.keys()


@pytest.mark.parametrize("version, is_used", [("5.006", False), ("5.040", True)])
def test_program_on_path_is_used_only_if_suitable(tmp_path, monkeypatch, version, is_used):
    for name in ("verilator", "make", "g++"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho Verilator {version} 2025-01-01\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    found = programs.locate("verilator")
    assert (found is not None and found.origin == "PATH") == is_used


def test_help_imports_nothing_heavy():
    script = "import sys, hopcell.tools.cli.main as m; m.run(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "traffic" in loaded
    assert not {"numpy", "numba", "amaranth", "rich"} & set(loaded.split())


def test_numpy_integers_are_sizes_and_other_numbers_are_not(tmp_path):
    core = RouterParameters(ports=np.int64(2), destinations=np.int32(4))
    usual = choose("router", ports=np.int64(2), destinations=4)
    first, second = (generate(p, "a", tmp_path / str(n))[0] for n, p in enumerate([core, usual]))
    assert first.read_text() == second.read_text()
    assert write_vectors(core, np.int64(2), tmp_path, np.int64(3))
    assert WindowParameters(window=np.int64(4)) == WindowParameters(window=4)
    for call in (
        lambda: WindowParameters(window=4.0),
        lambda: choose("scheduler", ports="4"),
        lambda: generate(RouterParameters(ports=2.0), out=tmp_path),
        lambda: write_vectors(usual, 2.5, tmp_path),
        lambda: write_vectors(usual, 2, tmp_path, seed=-1),
    ):
        with pytest.raises(InputError, match="must"):
            call()


def test_generate_needs_neither_simulators_nor_much_address_space(tmp_path):
    script = (
        'ulimit -v 4000000; exec "$0" -m hopcell.tools.cli generate scheduler --ports 2 --window 1'
    )
    # Compiling Yosys takes 20 s, so wasmtime keeps its usual cache.
    (compiled := user_cache_path("wasmtime")).mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "wasmtime").symlink_to(compiled)
    bare = os.environ | {"PATH": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = subprocess.run(
        ["/bin/sh", "-c", script, sys.executable], cwd=tmp_path, env=bare, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert not (tmp_path / "cache" / "hopcell" / "programs").exists()
