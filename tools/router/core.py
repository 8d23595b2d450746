"""The router core's registration with the flow."""

from typing import Any

import click

from hopcell.golden.beats import Exchange
from hopcell.golden.spec import router as spec
from hopcell.golden.spec.router import RouterParameters
from hopcell.tools.flow.core import Core, Facts


class RouterCore(Core[RouterParameters]):
    parameters = RouterParameters
    bench = "router"
    options = (
        click.Option(["--ports"], type=int, help="The node's neighbours."),
        click.Option(["--destinations"], type=int, help="Rows of weights, a power of two."),
        click.Option(["--reward-bits"], type=int, help="The width of rewards and weights."),
    )
    sim_count = 400
    kept_count = 100

    def preset(self, name: str) -> RouterParameters:
        return RouterParameters()

    def component(self, parameters: RouterParameters) -> Any:
        from hopcell.gateware.router.router import Router

        return Router(parameters)

    def facts(self, parameters: RouterParameters) -> Facts:
        return Facts(
            summary=(
                f"Learning router node with {parameters.ports} ports "
                f"and {parameters.destinations} destinations"
            ),
            latency=spec.LOOKUP_LATENCY,
            formats={"reward": parameters.reward},
            rate={"clocks_per_decision": 1},
            details={
                "reward_latency": spec.REWARD_LATENCY,
                "reward_turnaround": spec.REWARD_TURNAROUND,
                "clearing_clocks": parameters.destinations,
            },
        )

    def vectors(self, parameters: RouterParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.router.node import vectors

        return vectors(parameters, count, seed)


CORE = RouterCore()
