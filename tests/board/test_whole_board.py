"""The bitstream of the whole system, short of its BIOS and its route, which take minutes."""

import json
import re
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import pytest

from hopcell.golden.spec.cnn.memory import SMALL
from hopcell.golden.spec.ports import Port
from hopcell.tools.board import whole_board
from hopcell.tools.board.floorplan import winding_sites
from hopcell.tools.board.litex_designs import BOARD_IP, CORE_NAME, Clocks, written_system
from hopcell.tools.flow.cores import choose
from hopcell.tools.flow.design import design_of

COMMAND = ["bitstream", "cnn", "--memory", "--board", "ecpix5"]
CLOCKS = Clocks()
# Named as nextpnr names them.
TIMING = {
    "$glbnet$array_clk": (CLOCKS.array_mhz, 150),
    "$glbnet$clk100$TRELLIS_IO_IN": (100, 400),
    "$glbnet$ecpix5_hopcell_aclk": (CLOCKS.system_mhz, 101),
    "$glbnet$eth_clocks_rx$TRELLIS_IO_IN": (125, 180),
    "$glbnet$ecpix5_clkout1": (50, 60),
    "$glbnet$ecpix5_crg_clkout1": (25, 380),
}


def test_litexs_target_keeps_its_dram_ethernet_and_processor():
    settings = {"is_simulated": False, "with_bios": False, "ip": BOARD_IP, **vars(CLOCKS)}
    folder = written_system(design_of(SMALL, CORE_NAME), settings)
    verilog, pins = (folder / "top.v").read_text(), (folder / "top.lpf").read_text()
    instances = Counter(re.findall(r"^(\w+) (?:#\(|\w+\()$", verilog, re.M))
    expected = {"hopcell": 1, "VexRiscv": 1, "EHXPLLL": 2, "DQSBUFM": 2, "IDDRX1F": 5}
    assert {name: instances[name] for name in expected} == expected
    assert 'FREQUENCY PORT "eth_clocks_rx" 125.0 MHz' in pins
    assert "network_clk" in verilog
    # The BIOS reports on the DRAM only if it finds this name.
    assert "CSR_DDRCTRL_BASE" in (folder / "software/include/generated/csr.h").read_text()


def test_netlist_has_the_cells_of_stages_that_are_mapped_apart(tmp_path):
    (tmp_path / "top.v").write_text(
        "module top(input network_clk, d, output reg q); wire y; hopcell core(network_clk, d, y);"
        "always @(posedge network_clk) q <= y ^ d; endmodule"
    )
    logic = (
        "(* keep_hierarchy *) module stage(input aclk, d, output reg q);"
        "always @(posedge aclk) q <= d; endmodule module hopcell(input aclk, d, output q);"
        "wire y; stage stage0(aclk, d, y); stage stage1(aclk, y, q); endmodule"
    )
    ports = Port("aclk", "input", 1), Port("d", "input", 1), Port("q", "output", 1)
    folder = whole_board._netlist(tmp_path, SimpleNamespace(ports=ports, logic=logic))
    cells = json.loads((folder / "netlist.json").read_bytes())["modules"]["top"]["cells"]
    kinds = Counter(cell["type"] for cell in cells.values())
    assert (kinds["TRELLIS_FF"], kinds["stage"]) == (3, 0)


@pytest.fixture
def routed(monkeypatch, tmp_path_factory):
    """Stands in for LiteX and nextpnr, with these changes to a report that meets timing."""

    def route(changes):
        logs = tmp_path_factory.mktemp("logs")
        timing = {net: pair for net, pair in (TIMING | changes).items() if pair}
        cells = "TRELLIS_COMB", "TRELLIS_FF", "MULT18X18D", "DP16KD"
        report = {
            "fmax": {net: {"constraint": a, "achieved": b} for net, (a, b) in timing.items()},
            "utilization": {cell: {"used": used} for used, cell in enumerate(cells)},
        }
        (logs / "report.json").write_text(json.dumps(report))
        (logs / "top.bit").write_bytes(b"bits")
        monkeypatch.setattr(whole_board, "COMPILERS", ("sh",))
        monkeypatch.setattr(whole_board, "written_system", lambda *_: logs)
        monkeypatch.setattr(whole_board, "_route", lambda *_: logs)
        monkeypatch.setattr(whole_board, "design_of", lambda core, name, _: design_of(core, name))

    return route


def test_bitstream_comes_with_the_manifest_that_solve_needs(hopcell, routed, tmp_path):
    routed({})
    result = hopcell(*COMMAND, "--json").json
    assert " ".join(result["clocks"]) == "array input system ethernet network dram_start"
    assert (result["clocks"]["system"]["fmax_mhz"], result["brams"]) == (101, 3)
    assert (tmp_path / result["file"]).read_bytes() == b"bits"
    assert choose("cnn", config=result["manifest"]) == SMALL
    assert "routed for 180" in hopcell(*COMMAND, "--config", result["manifest"]).out


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"$glbnet$eth_clocks_rx$TRELLIS_IO_IN": (125, 102)}, "ethernet clock reaches 102 of 125"),
        ({"$glbnet$other": (25, 24)}, "other clock reaches 24 of 25"),
        ({"$glbnet$ecpix5_hopcell_aclk": (12, 60)}, "did not time the system clock"),
        ({"$glbnet$array_clk": None}, "did not time the array clock"),
    ],
)
def test_no_bitstream_is_written_unless_every_clock_is_met(
    hopcell, routed, tmp_path, changes, cause
):
    routed(changes)
    outcome = hopcell(*COMMAND)
    assert (outcome.code, cause in outcome.err) == (1, True)
    assert not (tmp_path / "out").exists()


def test_missing_compiler_is_named_at_once(hopcell, monkeypatch):
    monkeypatch.setattr(whole_board, "COMPILERS", ())
    assert "gcc-riscv64-unknown-elf" in hopcell(*COMMAND).err


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([*COMMAND[:-1], "ulx3s"], "no Ethernet"),
        ([*COMMAND, "--ip", "192.0.2"], "not an IPv4 address"),
        ([*COMMAND, "--system-clock", "nan"], "48 to 100 MHz"),
        ([*COMMAND, "--grid-beats", 64], "do not apply"),
        (["bitstream", "router", "--board", "ecpix5", "--seed", 2], "only to --memory"),
    ],
)
def test_flags_that_do_not_fit_are_refused(hopcell, arguments, cause):
    assert hopcell(*arguments).refused(cause)


@pytest.mark.parametrize("stages, rams, multipliers", [(84, 2, 1), (56, 3, 1), (41, 4, 3)])
def test_floorplan_keeps_each_stage_in_a_row_and_near_the_next(stages, rams, multipliers):
    cells = {f"rom.{n}": "DP16KD" for n in range(36)}
    for kind, count in ("DP16KD", rams), ("MULT18X18D", multipliers):
        cells |= {f"core.stage{s}.{kind}{n}": kind for s in range(stages) for n in range(count)}
    sites = list(winding_sites(cells).values())
    taken = [site for stage in sites for kind in stage.values() for site in kind]
    assert len(set(taken)) == len(taken) == stages * (rams + multipliers)
    places = [[tuple(map(int, re.findall(r"\d+", s)[:2])) for s in own["DP16KD"]] for own in sites]
    assert all(len({y for _, y in stage}) == 1 for stage in places)
    for (x, y), (next_x, next_y) in pairwise(stage[0] for stage in places):
        assert abs(x - next_x) + abs(y - next_y) <= 40
    assert all(x > 12 for stage in places for x, y in stage if y > 60)
