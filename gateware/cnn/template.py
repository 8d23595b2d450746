"""The template core, with its template built in or in registers."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from hopcell.gateware.cnn.chain import Chain
from hopcell.gateware.cnn.fields import layout
from hopcell.gateware.cnn.template_stage import TemplateStage
from hopcell.gateware.cnn.template_step import NO, Rule, fixed_rules
from hopcell.gateware.cnn.template_sums import RunTimeWeights
from hopcell.gateware.pipeline import registered
from hopcell.gateware.registers import RegisterFile, axi_lite
from hopcell.golden.spec.cnn.template_parameters import PLACES, TemplateParameters


class FixedTemplateArray(Chain):
    """A stage that turns the image into its drive, then `stages` iterations. No multipliers.

    `Chain` describes the ports.
    """

    def __init__(self, parameters: TemplateParameters) -> None:
        control, feedback = fixed_rules(parameters)
        stages = [TemplateStage(parameters, control, "source")]
        stages += _iterations(parameters, [feedback] * parameters.stages)
        super().__init__(stages, layout(parameters.result_fields).size)


class RunTimeTemplateArray(wiring.Component):
    """`stages` iterations of the template in the registers, with nine multipliers a cell each.

    B has no multipliers of its own. While the `control` register is set, the first stage applies B
    and z to what comes in as x, and the others pass the result on. That is the drive, which later
    passes take in beside x. Write the registers between jobs. `Chain` describes the other ports.
    """

    def __init__(self, parameters: TemplateParameters) -> None:
        self._registers = RegisterFile(parameters.registers(parameters.codes))
        # Each signal that the rules use, with the value that it copies.
        self._copies: list[tuple[Signal, Value]] = []
        self._chain = Chain(
            _iterations(parameters, self._rules(parameters)),
            layout(parameters.result_fields).size,
        )
        self.clocks = self._chain.clocks
        super().__init__({**self._chain.signature.members, "s_axil": In(axi_lite())})

    def _rules(self, parameters: TemplateParameters) -> list[Rule]:
        fields, copy = self._registers.fields, self._copy
        feedback = [getattr(fields, f"a_{place}") for place in PLACES]
        either = [
            copy(
                f"first_weight_{place}", Mux(fields.control, getattr(fields, f"b_{place}"), weight)
            )
            for place, weight in zip(PLACES, feedback, strict=True)
        ]
        shared = (
            copy("boundary", fields.boundary),
            copy("zero_flux", fields.zero_flux),
            copy("z", fields.z),
        )
        control = copy("control", fields.control)
        shift = copy("shift", Mux(fields.control, 0, fields.shift))
        fraction = parameters.codes.weight_fraction
        first = Rule(RunTimeWeights(either), fraction, shift, *shared, control=control, hold=NO)
        later = Rule(RunTimeWeights(feedback), fraction, shift, *shared, control=NO, hold=control)
        return [first] + [later] * (parameters.stages - 1)

    def _copy(self, name: str, value: Value) -> Any:
        signal = Signal(value.shape(), name=name)
        self._copies.append((signal, value))
        return signal

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.registers, m.submodules.chain = self._registers, self._chain
        m.d.comb += [
            signal.eq(registered(m, value, f"{signal.name}_copy")) for signal, value in self._copies
        ]
        wiring.connect(m, wiring.flipped(self.s_axil), self._registers.s_axil)
        for name in self._chain.signature.members:
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(self._chain, name))
        return m


def _iterations(parameters: TemplateParameters, rules: list[Rule]) -> list[TemplateStage]:
    return [
        TemplateStage(parameters, rule, last=number == len(rules))
        for number, rule in enumerate(rules, 1)
    ]
