"""The template variant of the `cnn` core."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.board import Feedback
from hopcell.golden.spec.cnn.job import JOB_FIELDS
from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_library import TEMPLATES
from hopcell.golden.spec.cnn.template_parameters import PRESETS, TemplateParameters
from hopcell.tools.cnn.images.templates import load_template
from hopcell.tools.documents import structure
from hopcell.tools.flow.core import Core, Facts, Flag, allow_unused_components

TEMPLATE_FLAG = Flag("template", str, f"A template file, or one of {', '.join(TEMPLATES)}.")


class TemplateCore(Core[TemplateParameters]):
    parameters = TemplateParameters
    bench = "cnn"
    flags = (
        TEMPLATE_FLAG,
        Flag("lanes", int, "Cells in each clock."),
        Flag("stages", int, "Iterations in each pass."),
        Flag("run_time", bool, "Hold the template in AXI4-Lite registers."),
    )
    presets = tuple(PRESETS)
    sim_count = 600
    kept_count = 100

    def preset(self, name: str) -> TemplateParameters:
        return PRESETS[name]

    def customise(self, base: TemplateParameters, flags: Mapping[str, Any]) -> TemplateParameters:
        named = {"template": load_template(flags["template"])} if "template" in flags else {}
        return super().customise(base, {**flags, **named})

    def upgrade(self, stored: dict[str, Any], revision: int | None) -> dict[str, Any]:
        """A core stored before templates had a `time` keeps the coarser step that it was given."""
        given = stored.get("template")
        if revision is None or not isinstance(given, dict) or "time" in given:
            return stored
        template = structure(given, Template, "the stored template")
        if template.step is not None or template.shift == template.coarse_shift:
            return stored
        return stored | {"template": given | {"step": 2.0**-template.coarse_shift}}

    def component(self, parameters: TemplateParameters) -> Any:
        from hopcell.gateware.cnn.template import FixedTemplateArray, RunTimeTemplateArray

        return (RunTimeTemplateArray if parameters.run_time else FixedTemplateArray)(parameters)

    def facts(self, parameters: TemplateParameters) -> Facts:
        allow_unused_components()
        codes = parameters.codes
        kind = "held in registers" if parameters.run_time else "built from shifts and adds"
        wrapping = " The host adds the periodic boundary as a halo." * (codes.border == "periodic")
        fields = {name: form.width for name, form in parameters.cell_fields.items()}
        lines = parameters.stages + (not parameters.run_time)
        beats = -(-parameters.columns // parameters.lanes)
        return Facts(
            summary=f"A Chua-Yang cellular network with its 3x3 template {kind}. "
            f"Black is the code {codes.one} and white its negative.{wrapping}",
            latency=self.component(parameters).clocks + lines * beats,
            formats={
                # No template that the core accepts can make either wrap.
                role: replace(form, rounding="towards-zero", overflow="wrap")
                for role, form in (("state", parameters.state), ("source", parameters.drive))
            },
            rate={"updates_per_clock": parameters.lanes * parameters.stages},
            registers=parameters.registers(codes) if parameters.run_time else (),
            details={"codes": codes, "job_fields": JOB_FIELDS, "cell_fields": fields}
            | {"iterations": parameters.iterations},
        )

    def circuit(self, parameters: TemplateParameters) -> TemplateParameters:
        return parameters.circuit

    def feedback(self, parameters: TemplateParameters) -> Feedback:
        cell, result = (
            sum(form.width for form in fields.values())
            for fields in (parameters.cell_fields, parameters.result_fields)
        )
        return Feedback(parameters.lanes, parameters.state.width, cell, result)

    def vectors(self, parameters: TemplateParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.cnn.images.vectors import template_vectors

        return template_vectors(parameters, count, seed)


CORE = TemplateCore()
