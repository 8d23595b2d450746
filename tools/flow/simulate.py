"""A core's cocotb bench, run against golden vectors."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.ports import channels
from hopcell.golden.vectors.files import vector_texts
from hopcell.tools.files import read_text, replacing, write_texts
from hopcell.tools.flow.builds import cocotb_launch
from hopcell.tools.flow.cores import entry_of
from hopcell.tools.flow.design import Design, design_of
from hopcell.tools.flow.jobs import LOG, crash, job_folder, patience_for
from hopcell.tools.flow.programs import running
from hopcell.tools.flow.vectors import MAX_COUNT, stored_vectors


@dataclass(frozen=True)
class Verdict:
    """`vectors` counts output beats compared, and `messages` describes the first mismatches."""

    simulator: str
    vectors: int
    mismatches: int
    messages: list[str]


def simulate(
    parameters: object,
    simulator: str = "verilator",
    *,
    count: int | None = None,
    seed: int = 1,
    waves: Path | None = None,
    vectors: Path | None = None,
    verilog: Path | None = None,
) -> Verdict:
    """Run the bench on `count` new golden cases, or on those stored in the folder `vectors`.

    `verilog` is a file to test in place of the generated one, with its top module first.
    """
    core = entry_of(parameters).core
    count = core.sim_count if count is None else count
    check_range("count", count, 1, MAX_COUNT)
    exchanges = (
        stored_vectors(vectors, parameters) if vectors else core.vectors(parameters, count, seed)
    )
    design = design_of(parameters)
    design = _substitute(design, verilog) if verilog else design
    suffix = (waves.suffix.lower() or waves.name) if waves else ""
    launch = cocotb_launch(design, simulator, core.bench, suffix)
    with job_folder(design, seed, patience_for(design.manifest["latency"])) as folder:
        texts = vector_texts({}, design.ports, exchanges)
        write_texts({folder / "vectors" / file: text for file, text in texts.items()})
        with running(launch.command, folder, LOG, launch.environment) as process:
            process.wait()
        if not (folder / "verdict.json").exists():
            raise crash(folder)
        if waves:
            with replacing(waves) as scratch:
                shutil.copyfile(folder / f"waves{suffix}", scratch)
        verdict = json.loads((folder / "verdict.json").read_bytes())
    return Verdict(simulator, _expected_beats(design, exchanges), **verdict)


def _substitute(design: Design, path: Path) -> Design:
    text = read_text(path)
    if not (first := re.search(r"^\s*module\s+(\w+)", text, re.M | re.ASCII)):
        raise InputError(f"{path} holds no Verilog module")
    return replace(design, name=first[1], verilog=text)


def _expected_beats(design: Design, exchanges: Sequence[Exchange]) -> int:
    return sum(
        max(len(exchange.expect.get(port.name, ())) for port in channel.payload)
        for channel in channels(design.ports)
        for exchange in exchanges
    )
