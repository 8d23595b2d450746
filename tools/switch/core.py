"""The switch core."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.switch import LATENCY, PAGE_BEATS, SwitchParameters
from hopcell.tools.flow.core import Core, Facts
from hopcell.tools.scheduler.voq_core import (
    METHOD_OPTION,
    SIZE_OPTIONS,
    starvation_proofs,
    with_both_sizes,
)


class SwitchCore(Core[SwitchParameters]):
    parameters = SwitchParameters
    bench = "switch"
    options = (
        *SIZE_OPTIONS,
        click.Option(["--data-width"], type=int, help="Bits of tdata."),
        click.Option(["--buffer-bytes"], type=int, help="Each input's buffer."),
        click.Option(["--queue-bytes"], type=int, help="A cap on each queue of a buffer."),
        click.Option(["--user-width"], type=int, help="Bits of tuser, if there is to be one."),
        click.Option(["--dest-width"], type=int, help="Bits of tdest, if more than needed."),
        click.Option(["--counters"], is_flag=True, default=None, help="Count frames on AXI4-Lite."),
        METHOD_OPTION,
    )
    # The default placer leaves registers too far from the block RAMs, which cover the whole die.
    placer = "static"
    sim_count = 96
    kept_count = 24

    def preset(self, name: str) -> SwitchParameters:
        return SwitchParameters()

    def customise(self, base: SwitchParameters, flags: Mapping[str, Any]) -> SwitchParameters:
        return replace(base, **with_both_sizes(flags))

    def component(self, parameters: SwitchParameters) -> Any:
        from hopcell.gateware.switch.switch import Switch

        return Switch(parameters)

    def facts(self, parameters: SwitchParameters) -> Facts:
        p = parameters
        page_bytes = PAGE_BEATS * p.beat_bytes
        return Facts(
            f"{p.inputs} x {p.outputs} AXI-Stream switch with virtual output queues.",
            LATENCY,
            {},
            {"clocks_per_decision": PAGE_BEATS},
            p.registers,
            {
                "memory_bytes_per_input": p.pages * page_bytes,
                "usable_bytes_per_input": (p.pages - p.spare_pages) * page_bytes,
            },
        )

    def vectors(self, parameters: SwitchParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.switch.traffic import golden_exchanges

        return golden_exchanges(parameters, count, seed)

    def proofs(self, parameters: SwitchParameters) -> Mapping[str, Any]:
        """Each holds for a block whatever its neighbours do, and so for the whole switch."""
        from hopcell.gateware.scheduler.voq_claims import KeepsHandshake
        from hopcell.gateware.switch.claims import LegalTransfers
        from hopcell.gateware.switch.dispatcher import Dispatcher
        from hopcell.gateware.switch.egress import Egress

        return {
            "legal_schedules": LegalTransfers(Dispatcher(parameters)),
            "handshake": KeepsHandshake(Egress(parameters)),
            **starvation_proofs(parameters.scheduling),
        }


CORE = SwitchCore()
