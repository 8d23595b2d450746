"""The scheduler core in VOQ mode."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.errors import check_range
from hopcell.golden.spec.scheduler.voq import MAX_CORE_PORTS, Method, VoqParameters
from hopcell.tools.flow.core import Core, Facts, Flag

SIZE_FLAGS = (
    Flag("ports", int, "Inputs, and as many outputs."),
    Flag("inputs", int, "Inputs, if they differ from the outputs."),
    Flag("outputs", int, "Outputs, if they differ from the inputs."),
)
METHOD_FLAG = Flag(
    "scheduler", str, "The Hopfield network, or iSLIP to compare it with.", get_args(Method)
)


def with_both_sizes(flags: Mapping[str, Any]) -> dict[str, Any]:
    """`flags` with `ports` spelled as `inputs` and `outputs`, unless those are given too."""
    rest = dict(flags)
    ports = rest.pop("ports", None)
    return rest if ports is None else {"inputs": ports, "outputs": ports} | rest


class VoqCore(Core[VoqParameters]):
    parameters = VoqParameters
    bench = "scheduler"
    revision = 3
    flags = (
        *SIZE_FLAGS,
        Flag("voq", bool, "One queue for each output."),
        METHOD_FLAG,
    )
    # Several turns of the starvation guard.
    sim_count = 600
    # The other one is very slow to find legal sites for 16 ports.
    placer = "static"

    def preset(self, name: str) -> VoqParameters:
        return VoqParameters()

    def customise(self, base: VoqParameters, flags: Mapping[str, Any]) -> VoqParameters:
        fields = with_both_sizes(flags)
        fields.pop("voq", None)
        return replace(base, **fields)

    def component(self, parameters: VoqParameters) -> Any:
        from hopcell.gateware.scheduler.voq import VoqScheduler

        _check_size(parameters)
        return VoqScheduler(parameters)

    def facts(self, parameters: VoqParameters) -> Facts:
        p = parameters
        name = "Hopfield" if p.is_neural else "iSLIP"
        details = {"rounds": p.round_count}
        formats = {"length": p.length}
        if p.is_neural:
            details["longest_wait_slots"] = p.longest_wait()
            formats["price"] = p.price
        return Facts(
            f"{name} scheduler for {p.inputs} x {p.outputs} virtual output queues.",
            p.latency,
            formats,
            {"clocks_per_decision": p.latency + 1},
            details=details,
        )

    def vectors(self, parameters: VoqParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.scheduler.voq_cases import random_exchange

        _check_size(parameters)
        return [random_exchange(parameters, count, seed)]

    def proofs(self, parameters: VoqParameters) -> Mapping[str, Any]:
        from hopcell.gateware.scheduler.voq_claims import KeepsHandshake, LegalSchedules

        return {
            "legal_schedules": LegalSchedules(self.component(parameters)),
            "handshake": KeepsHandshake(self.component(parameters)),
            **starvation_proofs(parameters),
        }


def starvation_proofs(parameters: VoqParameters) -> dict[str, Any]:
    """The bound on a request's wait, at a size and a grace small enough to search. Named so."""
    from hopcell.gateware.scheduler.voq_claims import BoundedWait

    if not parameters.is_neural:
        return {}
    small = replace(parameters, inputs=min(parameters.inputs, 3), outputs=2, grace=1, patience=3)
    name = f"starvation_bound_at_{small.inputs}x{small.outputs}_grace_{small.grace}"
    return {name: BoundedWait(small, busy_slots=1, slots=small.longest_wait(busy_slots=1))}


def _check_size(parameters: VoqParameters) -> None:
    check_range("the number of ports of a core", parameters.ports, 2, MAX_CORE_PORTS)


CORE = VoqCore()
