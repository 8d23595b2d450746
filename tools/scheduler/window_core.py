"""The `scheduler` core in window mode."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.scheduler.window import WindowParameters
from hopcell.tools.flow.core import Core, Facts, Flag
from hopcell.tools.scheduler.voq_core import METHOD_FLAG


class WindowCore(Core[WindowParameters]):
    parameters = WindowParameters
    bench = "scheduler"
    revision = 3
    flags = (
        Flag("ports", int, "Inputs and outputs, 2 to 32."),
        Flag("window", int, "Cells that each input shows, 1 to 16."),
        METHOD_FLAG,
    )
    sim_count = 100
    # The data sheet's figures were routed with this one.
    placer = "static"

    def preset(self, name: str) -> WindowParameters:
        return WindowParameters()

    def customise(self, base: WindowParameters, flags: Mapping[str, Any]) -> WindowParameters:
        sizes = {flag: value for flag, value in flags.items() if flag != "scheduler"}
        sized = replace(base, **sizes)
        return sized.without_network() if flags.get("scheduler") == "islip" else sized

    def component(self, parameters: WindowParameters) -> Any:
        from hopcell.gateware.scheduler.window import WindowScheduler

        return WindowScheduler(parameters)

    def facts(self, parameters: WindowParameters) -> Facts:
        p = parameters
        return Facts(
            summary=f"Hopfield cell scheduler for {p.ports} ports with windows of {p.window} cells",
            latency=p.latency,
            formats={"length": p.length, "potential": p.potential, "activity": p.activity},
            rate={"clocks_per_decision": p.interval},
            details={"longest_wait_slots": p.longest_wait, "tuning": asdict(p.tuning)},
        )

    def vectors(self, parameters: WindowParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.scheduler.window_beats import random_exchange

        return [random_exchange(parameters, count, seed)]

    def proofs(self, parameters: WindowParameters) -> Mapping[str, Any]:
        from hopcell.gateware.scheduler.window_proofs import WindowProof

        # Longer pipelines and waits leave the last two undecided. Steps change only activities,
        # which the proofs leave free.
        short = replace(
            parameters,
            steps=0,
            thresholds=parameters.tuning.thresholds[:1] + parameters.tuning.thresholds[-1:],
            length_bits=parameters.window.bit_length(),
        )
        tiny = replace(short, ports=2, window=2, guard_period=2, length_bits=2)
        return {
            "legal_schedule": WindowProof(parameters, "legal_schedule"),
            "handshake": WindowProof(parameters, "handshake"),
            "flow_order_with_two_rounds": WindowProof(short, "flow_order"),
            "no_starvation_at_2x2_period_2": WindowProof(tiny, "no_starvation"),
        }


CORE = WindowCore()
