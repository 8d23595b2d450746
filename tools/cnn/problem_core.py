"""The iteration array as a core of the flow."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.cnn.array import PRESETS, ArrayParameters
from hopcell.tools.cli.options import IN_FILE
from hopcell.tools.flow.core import Core, Facts


class ProblemCore(Core[ArrayParameters]):
    parameters = ArrayParameters
    bench = "cnn"
    presets = tuple(PRESETS)
    options = (
        click.Option(["--problem"], type=IN_FILE, help="Fit the array to this problem file."),
        click.Option(["--lanes"], type=int, help="Cells in a beat."),
        click.Option(["--stages"], type=int, help="Sweeps in a pass."),
    )

    def preset(self, name: str) -> ArrayParameters:
        return PRESETS[name]

    def component(self, parameters: ArrayParameters) -> Any:
        from hopcell.gateware.cnn.array import IterationArray

        return IterationArray(parameters)

    def facts(self, parameters: ArrayParameters) -> Facts:
        return Facts("x", 1000, {}, {"updates_per_clock": parameters.lanes * parameters.stages})

    def vectors(self, parameters: ArrayParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.cnn.vectors import array_vectors

        return array_vectors(parameters, count, seed)


CORE = ProblemCore()
