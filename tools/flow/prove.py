"""Proofs of a core's properties, for every input and all time."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.tools.files import job
from hopcell.tools.flow.cache import cached
from hopcell.tools.flow.cores import entry_of
from hopcell.tools.flow.parameters import CoreParameters
from hopcell.tools.flow.programs import require, run

# The circuit's one output is 1 when the property is broken.
TO_AIGER = (
    "read_verilog design.v; prep -flatten -top proof; memory_map; opt_clean; dffunmap; "
    "setundef -undriven -zero -init; techmap; opt -fast -nodffe -nosdff -keepdc; aigmap; "
    "opt_clean; write_aiger -zinit proof.aig"
)
# The most clocks that a step of k-induction assumes.
INDUCTION_CLOCKS = 8


@dataclass(frozen=True)
class Proofs:
    """`reasons` says of each failed property whether it was refuted or ran out of time."""

    proved: list[str]
    failed: list[str]
    reasons: dict[str, str]

    def report(self) -> dict[str, Any]:
        return asdict(self)


@job()
def prove(parameters: CoreParameters, seconds: int = 120) -> Proofs:
    """Try each property of the core for at most `seconds`."""
    check_range("seconds", seconds, 1, 86_400)
    entry = entry_of(parameters)
    if not (properties := entry.core.proofs(parameters)):
        raise InputError(f"the {entry.label} core has no properties to prove")
    outcomes = {name: refute(component, seconds) for name, component in properties.items()}
    reasons = {name: reason for name, reason in outcomes.items() if reason}
    return Proofs([name for name in outcomes if name not in reasons], list(reasons), reasons)


def refute(component: Any, seconds: int = 120) -> str | None:
    """None if the output `holds` is always 1, and otherwise why that was not proved.

    ABC's property-directed reachability finds an invariant and proves it by induction. A
    component with a `period` is unrolled over that many clocks first, which helps long waits.
    One that is `inductive` states its own invariant, so k-induction is tried before that.
    """
    from hopcell.gateware.properties import Refutation
    from hopcell.tools.flow.export.verilog import convert

    verilog = convert(Refutation(component), "proof")
    yosys = require("yosys")
    period = getattr(component, "period", 1)
    unrolled = f"phase -F {period}; scorr; dc2; " if period > 1 else ""

    def abc(commands: str) -> str:
        search = f"read proof.aig; strash; {commands}"

        def build(folder: Path) -> None:
            (folder / "design.v").write_text(verilog)
            yosys.run(["-q", "-p", TO_AIGER], folder, "yosys.log")
            run(["yosys-abc", "-c", search], folder, "abc.log", yosys.environment)

        folder = cached("proofs", (verilog, TO_AIGER, search, yosys.version), build)
        return (folder / "abc.log").read_text()

    if getattr(component, "inductive", False):
        first_clocks = INDUCTION_CLOCKS + 1
        log = abc(f"lcorr; bmc3 -F {first_clocks}; ind -F {INDUCTION_CLOCKS}")
        if f"No output asserted in {first_clocks} frames" in log and "are equivalent" in log:
            return None
    log = abc(f"{unrolled}pdr -T {seconds}")
    if "Property proved" in log:
        return None
    if counterexample := re.search(r"asserted in frame (\d+)", log):
        return f"broken near clock {int(counterexample[1]) * period}"
    return f"undecided after {seconds} s; try a smaller core or more time"
