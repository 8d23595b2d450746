"""The iteration array."""

from hopcell.gateware.cnn.chain import Chain, Stage
from hopcell.gateware.cnn.uniform import UniformStage
from hopcell.gateware.cnn.variable import VariableStage
from hopcell.golden.spec.cnn.array import ArrayParameters


class IterationArray(Chain):
    """`stages` sweeps of `U ← U + gain · (I − G·U)` in one pass. `Chain` describes the ports."""

    def __init__(self, parameters: ArrayParameters) -> None:
        stages: list[Stage] = [
            UniformStage(parameters, negated=index % 2 == 1)
            if parameters.uniform
            else VariableStage(parameters)
            for index in range(parameters.stages)
        ]
        super().__init__(stages, parameters.layers * parameters.width)
