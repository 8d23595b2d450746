"""The scheduler core in VOQ mode."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import click

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.errors import check_range
from hopcell.golden.spec.scheduler.voq import MAX_CORE_PORTS, Method, VoqParameters
from hopcell.tools.flow.core import Core, Facts

SIZE_OPTIONS = (
    click.Option(["--ports"], type=int, help="Inputs, and as many outputs."),
    click.Option(["--inputs"], type=int, help="Inputs, if they differ from the outputs."),
    click.Option(["--outputs"], type=int, help="Outputs, if they differ from the inputs."),
)
METHOD_OPTION = click.Option(
    ["--scheduler"],
    type=click.Choice(get_args(Method), case_sensitive=False),
    help="The Hopfield network, or iSLIP to compare it with.",
)


def with_both_sizes(flags: Mapping[str, Any]) -> dict[str, Any]:
    """`flags` with `ports` spelled as `inputs` and `outputs`, unless those are given too."""
    rest = dict(flags)
    ports = rest.pop("ports", None)
    return rest if ports is None else {"inputs": ports, "outputs": ports} | rest


class VoqCore(Core[VoqParameters]):
    parameters = VoqParameters
    bench = "scheduler"
    options = (
        *SIZE_OPTIONS,
        click.Option(["--voq"], is_flag=True, default=None, help="One queue for each output."),
        METHOD_OPTION,
    )
    # Several turns of the starvation guard.
    sim_count = 600

    def preset(self, name: str) -> VoqParameters:
        return VoqParameters()

    def customise(self, base: VoqParameters, flags: Mapping[str, Any]) -> VoqParameters:
        fields = with_both_sizes(flags)
        fields.pop("voq", None)
        return replace(base, **fields)

    def component(self, parameters: VoqParameters) -> Any:
        from hopcell.gateware.scheduler.voq import VoqScheduler

        check_range("the number of ports of a core", parameters.ports, 2, MAX_CORE_PORTS)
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

        check_range("the number of ports of a core", parameters.ports, 2, MAX_CORE_PORTS)
        return [random_exchange(parameters, count, seed)]


CORE = VoqCore()
