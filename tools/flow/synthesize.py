"""Yosys and nextpnr: a core's area, Fmax and critical path."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from hopcell.golden.spec.errors import InputError, WorkError, check_known, check_range
from hopcell.tools.console import note
from hopcell.tools.documents import plain
from hopcell.tools.files import job
from hopcell.tools.flow.cache import cached
from hopcell.tools.flow.core import Floorplan
from hopcell.tools.flow.cores import entry_of
from hopcell.tools.flow.design import Design, design_of
from hopcell.tools.flow.fpgas import FPGAS, Fpga, FpgaName
from hopcell.tools.flow.ice40_timing import longest_path
from hopcell.tools.flow.parameters import CoreParameters
from hopcell.tools.flow.pin import pin
from hopcell.tools.flow.programs import require, yowasp

Placer = Literal["heap", "static"]
Router = Literal["router1", "router2"]

# Above what any core reaches, so that the placer always works on the worst path.
TARGET_MHZ = 250
# LUT sites of a Xilinx distributed RAM, and 18-kbit halves of a block RAM. Other cells count 1.
CELL_SIZES = {"RAM32M": 4, "RAM64M": 4, "RAM32X1D": 2, "RAM64X1D": 2, "RAM128X1D": 4}
CELL_SIZES |= {"RAM128X1S": 2, "RAM256X1S": 4, "RAMB36E1": 2}


@dataclass(frozen=True)
class CriticalPath:
    start: str
    end: str
    logic_ns: float
    routing_ns: float
    nets: list[str]


@dataclass(frozen=True)
class Report:
    """`method` is `routed`, or `synthesized` where there is no router and so no Fmax."""

    device: str
    method: str
    fmax_mhz: float | None
    luts: int
    ffs: int
    dsps: int
    brams: int
    rate: Mapping[str, float]
    critical_path: CriticalPath | None
    logs: Path
    placer: str | None = None
    # Whether the core's floorplan pinned cells.
    floorplanned: bool = False
    # The family whose primitives the Verilog instantiates, or None if it is portable.
    primitives: str | None = None

    def report(self) -> dict[str, Any]:
        fields: dict[str, Any] = plain(self)
        rate = fields.pop("rate")
        return {**fields, **rate}


@job()
def synthesize(
    parameters: CoreParameters | Design,
    device: FpgaName = "ecp5-85f",
    seed: int = 1,
    *,
    portable: bool = False,
    placer: Placer | None = None,
    router: Router | None = None,
    target_mhz: int | None = None,
) -> Report:
    """Place and route the core with a register on every port, so that its port paths are timed.

    The area leaves those registers out. The Verilog is what `generate` gives for the same
    `device`, or with `portable` for none. `placer` overrides the core's choice for nextpnr on ECP5,
    and `router` on any device. With `target_mhz`, the router rips up the paths that miss that
    clock, and routes them again.
    """
    check_known("device", device, FPGAS)
    if placer is not None:
        check_known("placer", placer, get_args(Placer))
        if FPGAS[device].architecture != "ecp5":
            raise InputError(f"there is no choice of placer on {device}")
    fpga = FPGAS[device]
    if target_mhz is not None:
        check_range("the target's MHz", target_mhz, 1, 1000)
    if router is not None:
        check_known("router", router, get_args(Router))
    if (target_mhz or router) and not fpga.architecture:
        raise InputError(f"there is no router for {device}, to choose or to give a target clock")
    rate: Mapping[str, float] = {}
    if isinstance(parameters, Design):
        design, plan, usual_placer = parameters, None, "heap"
    else:
        core = entry_of(parameters).core
        design = design_of(parameters, device=None if portable else device)
        plan, usual_placer, rate = (
            core.floorplan(parameters),
            core.placer,
            core.facts(parameters).rate,
        )
    netlist = _netlist(design, fpga)
    counts = json.loads((netlist / "cells.json").read_bytes())["design"]["num_cells_by_type"]
    logs, fmax, path = netlist, None, None
    plan = plan if plan and plan.device == device else None
    # The user's choice overrides the floorplan's, and that overrides the core's.
    options = {"--placer": usual_placer if fpga.architecture == "ecp5" else "heap"}
    options |= plan.options if plan else {}
    options |= {"--placer": placer} if placer else {}
    options |= {"--router": router} if router else {}
    if fpga.architecture:
        logs = _route(netlist, fpga, seed, options, plan, target_mhz)
        routed = json.loads((logs / "report.json").read_bytes())
        counts |= {cell: use["used"] for cell, use in routed["utilization"].items()}
        fmax = round(min(clock["achieved"] for clock in routed["fmax"].values()), 2)
        path = _critical_path(routed)
        if counts.get("SB_MAC16"):
            path = _path_through_multipliers(logs)
            fmax = round(1000 / (path.logic_ns + path.routing_ns), 2)
    area = {
        kind: sum(
            n * CELL_SIZES.get(cell, 1) for cell, n in counts.items() if re.fullmatch(p, cell)
        )
        for kind, p in fpga.cells.items()
    }
    port_bits = sum(port.width for port in design.ports if not port.is_clock)
    area["ffs"] -= port_bits
    area["luts"] -= (
        port_bits if fpga.architecture == "ice40" else 0
    )  # Its registers fill LUT sites.
    method = "routed" if fpga.architecture else "synthesized"
    luts, ffs, dsps, brams = (area[kind] for kind in ("luts", "ffs", "dsps", "brams"))
    return Report(
        device,
        method,
        fmax,
        luts,
        ffs,
        dsps,
        brams,
        rate,
        path,
        logs,
        options["--placer"] if fpga.architecture else None,
        bool(plan),
        design.manifest.get("primitives"),
    )


def _netlist(design: Design, fpga: Fpga) -> Path:
    yosys = require("yosys")
    script = ["read_verilog design.v", f"{fpga.synthesis} -top harness"]
    script += ["setattr -mod -unset keep_hierarchy", "flatten", "tee -q -o cells.json stat -json"]
    if fpga.architecture == "ice40":
        # It has no out-of-context mode, and too few pins.
        script += ["delete -port harness/x:* harness/aclk %d"]
    script += ["write_json netlist.json"]
    verilog = design.logic + _harness(design)

    def build(folder: Path) -> None:
        note("Synthesizing. With place and route, a large core takes minutes.")
        (folder / "design.v").write_text(verilog)
        yosys.run(["-p", "; ".join(script)], folder, "yosys.log")

    return cached("netlists", (verilog, script, yosys.version), build)


def _harness(design: Design) -> str:
    ports = [port for port in design.ports if not port.is_clock]
    lines = [
        "(* keep_hierarchy *)",
        "module port_register #(parameter W = 1)",
        "  (input aclk, input [W-1:0] d, output reg [W-1:0] q);",
        "  always @(posedge aclk) q <= d;",
        "endmodule",
        "module harness (input aclk",
        *(f"  , {port.direction} [{port.width - 1}:0] {port.name}" for port in ports),
        ");",
    ]
    for port in ports:
        ends = [port.name, f"{port.name}_core"][:: 1 if port.direction == "input" else -1]
        lines.append(f"  wire [{port.width - 1}:0] {port.name}_core;")
        lines.append(f"  port_register #({port.width}) {port.name}_port (aclk, {', '.join(ends)});")
    connections = "".join(f", .{port.name}({port.name}_core)" for port in ports)
    # One clock for all, so Fmax covers the paths between domains too.
    clocks = ", ".join(f".{port.name}(aclk)" for port in design.ports if port.is_clock)
    return "\n".join([*lines, f"  {design.name} top ({clocks}{connections});", "endmodule\n"])


def _route(
    netlist: Path,
    fpga: Fpga,
    seed: int,
    options: Mapping[str, str],
    plan: Floorplan | None,
    target_mhz: int | None,
) -> Path:
    nextpnr = yowasp(f"yowasp_nextpnr_{fpga.architecture}", f"nextpnr-{fpga.architecture}")
    flags = [*fpga.placement, "--freq", target_mhz or TARGET_MHZ, "--timing-allow-fail"]
    flags += ["--seed", seed, *(["--tmg-ripup"] if target_mhz else [])]
    flags += [word for option in options.items() for word in option]
    flags += ["--sdf", "delays.sdf"] if fpga.architecture == "ice40" else []

    def build(folder: Path) -> None:
        if plan:
            pin(plan.sites, netlist / "netlist.json", folder / "netlist.json")
        else:
            (folder / "netlist.json").hardlink_to(netlist / "netlist.json")
        files = ["--json", "netlist.json", "--report", "report.json"]
        with explain_overflow(folder / "nextpnr.log"):
            nextpnr.run([*flags, *files], folder, "nextpnr.log")

    pinned = [plan.sites, inspect.getsource(pin)] if plan else []
    return cached("routed", (netlist.name, flags, nextpnr.version, *pinned), build)


@contextmanager
def explain_overflow(log: Path) -> Iterator[None]:
    """If nextpnr fails in the block for want of room, say what its `log` shows was lacking."""
    try:
        yield
    except WorkError:
        text = log.read_text(errors="replace") if log.exists() else ""
        for cell, used, room in re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", text):
            if int(used) > int(room):
                raise WorkError(
                    f"the design does not fit: it needs {used} {cell} of {room}"
                ) from None
        raise


def _critical_path(routed: dict[str, Any]) -> CriticalPath:
    clocked = [p for p in routed["critical_paths"] if "<async>" not in (p["from"], p["to"])]
    steps = max((path["path"] for path in clocked), key=lambda p: sum(s["delay"] for s in p))
    routing = sum(step["delay"] for step in steps if step["type"] == "routing")
    logic = sum(step["delay"] for step in steps) - routing
    nets = [_signal(step["net"]) for step in steps if step["type"] == "routing"]
    start, end = _signal(steps[0]["to"]["cell"]), _signal(steps[-1]["to"]["cell"])
    return CriticalPath(start, end, round(logic, 2), round(routing, 2), list(dict.fromkeys(nets)))


def _path_through_multipliers(logs: Path) -> CriticalPath:
    cells = json.loads((logs / "netlist.json").read_bytes())["modules"]["harness"]["cells"]
    multipliers = {f"{n}_DSP": c["parameters"] for n, c in cells.items() if c["type"] == "SB_MAC16"}
    path = longest_path((logs / "delays.sdf").read_text(), multipliers)
    nets = list(dict.fromkeys(filter(None, map(_signal, path.cells))))
    start, end = _signal(path.cells[0]), _signal(path.cells[-1])
    return CriticalPath(start, end, round(path.logic_ns, 2), round(path.routing_ns, 2), nets)


def _signal(name: str) -> str:
    """The design's signal that Yosys named a cell or a net after."""
    return re.split(r"_(?:TRELLIS|LUT4|CCU2C|PFUMX|L6MUX|SB_)|\$", name.removeprefix("top."))[0]
