"""A core's cocotb bench, run against golden vectors."""

import json
import shutil
import signal
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hopcell.golden.beats import Exchange, to_integers
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.ports import channels
from hopcell.golden.vectors.files import vector_texts
from hopcell.tools.files import job, replacing
from hopcell.tools.flow.builds import cocotb_launch
from hopcell.tools.flow.cores import entry_of
from hopcell.tools.flow.design import Design, design_of
from hopcell.tools.flow.jobs import LOG, crash, job_folder, patience_for
from hopcell.tools.flow.parameters import CoreParameters
from hopcell.tools.flow.programs import running
from hopcell.tools.flow.simulators import Simulator
from hopcell.tools.flow.sources import read_verilog
from hopcell.tools.flow.vectors import count_and_seed, stored_vectors

# The processor time that a few clocks may take, and more for large designs and vectors.
FROZEN_SECONDS = 10.0
BYTES_PER_SECOND = 100_000


@dataclass(frozen=True)
class Verdict:
    """`vectors` counts output beats compared, and `messages` describes the first mismatches."""

    simulator: str
    vectors: int
    mismatches: int
    messages: list[str]

    def report(self) -> dict[str, Any]:
        return asdict(self)


@job()
def simulate(
    parameters: CoreParameters,
    simulator: Simulator = "verilator",
    *,
    count: int | None = None,
    seed: int = 1,
    waves: Path | str | None = None,
    vectors: Path | str | None = None,
    verilog: Path | str | None = None,
) -> Verdict:
    """Run the bench on `count` new golden cases, or on those stored in the folder `vectors`.

    `verilog` is a file to test in place of the generated one, with its top module first.
    """
    core = entry_of(parameters).core
    count, seed = count_and_seed(core.sim_count if count is None else count, seed)
    if vectors:
        # The user's file may be as old as the vectors.
        exchanges = stored_vectors(Path(vectors), parameters, any_revision=bool(verilog))
    else:
        exchanges = core.vectors(parameters, count, seed)
    design = design_of(parameters)
    if vectors:
        _check_fit(design, exchanges, vectors)
    if not (beats := _expected_beats(design, exchanges)):
        raise InputError("the vectors expect no output, so the bench would compare nothing")
    if verilog:
        name, text = read_verilog(Path(verilog))
        design = replace(design, name=name, verilog=text, source=Path(verilog))
    verdict = _run_bench(
        design, simulator, core.bench, exchanges, seed, Path(waves) if waves else None
    )
    return Verdict(simulator, beats, **verdict)


def _run_bench(
    design: Design,
    simulator: str,
    bench: str,
    exchanges: Sequence[Exchange],
    seed: int,
    waves: Path | None,
) -> dict[str, Any]:
    suffix = (waves.suffix.lower() or waves.name) if waves else ""
    launch = cocotb_launch(design, simulator, bench, suffix)
    texts = vector_texts({}, design.ports, exchanges)
    size = len(design.verilog) + sum(map(len, texts.values()))
    frozen_seconds = FROZEN_SECONDS + size / BYTES_PER_SECOND if design.source else 0
    patience = patience_for(design.manifest["latency"])
    with job_folder(design, seed, patience, frozen_seconds) as folder:
        (folder / "vectors").mkdir()
        for file, text in texts.items():
            (folder / "vectors" / file).write_text(text, encoding="utf-8")
        with running(launch.command, folder, LOG, launch.environment) as process:
            if process.wait() == -signal.SIGPROF:
                raise WorkError(
                    f"simulated time stood still for {frozen_seconds:.0f} s of work: "
                    "the design has a loop without a delay"
                )
        if not (folder / "verdict.json").exists():
            raise crash(folder)
        if waves:
            with replacing(waves) as scratch:
                shutil.copyfile(folder / f"waves{suffix}", scratch)
        verdict: dict[str, Any] = json.loads((folder / "verdict.json").read_bytes())
    return verdict


def _check_fit(design: Design, exchanges: Sequence[Exchange], source: object) -> None:
    """Refuse stored beats that the bench would drop or cut."""
    payloads = {port.name: port for channel in channels(design.ports) for port in channel.payload}
    for exchange in exchanges:
        for direction, side in ("input", exchange.send), ("output", exchange.expect):
            for name, beats in side.items():
                port = payloads.get(name)
                if not port or port.direction != direction:
                    raise InputError(f"{source} has vectors for {name}, no {direction} of the core")
                if max(to_integers(beats)) >> port.width:
                    raise InputError(f"{source} has vectors that are wider than {name}")


def _expected_beats(design: Design, exchanges: Sequence[Exchange]) -> int:
    return sum(
        max((len(exchange.expect.get(port.name, ())) for port in channel.payload), default=0)
        for channel in channels(design.ports)
        for exchange in exchanges
    )
