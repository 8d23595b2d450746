"""The commands that every core gets."""

from pathlib import Path
from typing import Any, get_args

import click

from hopcell.golden.spec.errors import WorkError
from hopcell.tools.cli.cores import core_command
from hopcell.tools.cli.options import (
    IN_FILE,
    OUT_FILE,
    OUT_FOLDER,
    count_option,
    json_option,
    seed_option,
)
from hopcell.tools.console import print_json, print_table, say
from hopcell.tools.flow.fpgas import FPGAS, FpgaName
from hopcell.tools.flow.generate import generate as generate_core
from hopcell.tools.flow.parameters import CoreParameters
from hopcell.tools.flow.prove import prove as prove_core
from hopcell.tools.flow.simulate import simulate
from hopcell.tools.flow.simulators import SIMULATORS
from hopcell.tools.flow.synthesize import Placer, Router, synthesize

DEVICE = click.Choice(list(FPGAS), False)


@core_command
@click.option("--name", help="The top module's name.  [default: hopcell_CORE]")
@click.option("--out", type=OUT_FOLDER, default="out", show_default=True, help="The folder.")
@click.option("--device", type=DEVICE, help="Allow this device's primitives.  [default: portable]")
@json_option
def generate(
    parameters: CoreParameters, name: str | None, out: Path, device: FpgaName | None, as_json: bool
) -> None:
    """Write a core's Verilog, its manifest, and its FuseSoC and IP-XACT files."""
    result = generate_core(parameters, name, out, device=device)
    if as_json:
        print_json(result.report())
    else:
        say("\n".join([*(f"written: {path}" for path in result), result.summary]))


@core_command
@click.option("--simulator", type=click.Choice(SIMULATORS, False), default="verilator")
@click.option("--waves", type=OUT_FILE, help="Write waveforms to this .vcd or .fst file.")
@click.option("--vectors", type=OUT_FOLDER, help="Use the vectors stored in this folder.")
@click.option("--verilog", type=IN_FILE, help="Test this file in place of the generated one.")
@count_option
@seed_option
@json_option
def sim(parameters: CoreParameters, as_json: bool, **settings: Any) -> None:
    """Run a core's cocotb bench against golden vectors."""
    verdict = simulate(parameters, **settings)
    if as_json:
        print_json(verdict.report())
    else:
        say(f"{verdict.simulator}: {verdict.vectors} vectors, {verdict.mismatches} mismatches")
        for message in verdict.messages:
            say(f"  {message}")
    if verdict.mismatches:
        raise WorkError(f"the core differs from its model: {verdict.messages[0]}")


@core_command
@click.option("--device", type=DEVICE, default="ecp5-85f")
@click.option("--portable", is_flag=True, help="Use none of the device's primitives.")
@click.option("--placer", type=click.Choice(get_args(Placer), False), help="For nextpnr on ECP5.")
@click.option("--router", type=click.Choice(get_args(Router), False), help="For nextpnr.")
@click.option("--target-mhz", type=int, help="Route the paths that miss this clock again.")
@seed_option
@json_option
def synth(parameters: CoreParameters, as_json: bool, **settings: Any) -> None:
    """Place and route a core, and report its area, Fmax and critical path."""
    report = synthesize(parameters, **settings).report()
    if as_json:
        print_json(report)
        return
    path = report.pop("critical_path")
    print_table("Result", (), [row for row in report.items() if row[1] is not None])
    if path:
        path["nets"] = "\n".join(path["nets"])
        print_table("Critical path", (), path.items())


@core_command
@click.option("--seconds", default=120, show_default=True, help="Time for each property.")
@json_option
def prove(parameters: CoreParameters, seconds: int, as_json: bool) -> None:
    """Prove a core's properties by induction. Use small sizes."""
    proofs = prove_core(parameters, seconds)
    if as_json:
        print_json(proofs.report())
    else:
        rows = [*((name, "proved") for name in proofs.proved), *proofs.reasons.items()]
        print_table("Properties", (), rows)
    if proofs.failed:
        raise WorkError(f"not proved: {', '.join(proofs.failed)}")
