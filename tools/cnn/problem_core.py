"""The iteration array as a core of the flow."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.board import Feedback
from hopcell.golden.spec.cnn.array import PRESETS, RUN_FIELDS, STATUS_FIELDS, ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.cnn.job import JOB_FIELDS
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fixed import Format
from hopcell.tools.cnn.capacity import shortfall
from hopcell.tools.cnn.floorplan import ring_floorplan
from hopcell.tools.flow.core import Core, Facts, Flag, Floorplan, allow_unused_components

SIZE_FLAGS = (
    Flag("lanes", int, "Cells in each clock."),
    Flag("stages", int, "Sweeps in each pass."),
)
FILL_FLAG = Flag("fill", bool, "Take as many lanes and stages as fit an ECP5-85F.")
MEMORY_FLAG = Flag("memory", bool, "Run whole transients from memory, as an AXI4 master.")
PROBLEM_FLAGS = (
    Flag("problem", Path, "Suit the array to this problem file."),
    Flag("tolerance", float, "What the problem's array must meet, relative to the range."),
    FILL_FLAG,
)


class ProblemCore(Core[ArrayParameters]):
    parameters = ArrayParameters
    bench = "cnn"
    presets = tuple(PRESETS)
    flags = (
        *PROBLEM_FLAGS,
        *SIZE_FLAGS,
        Flag(
            "self_contained",
            bool,
            "Keep the problem's grid in block RAM, and solve it without a host.",
        ),
    )
    sim_count = 100

    def preset(self, name: str) -> ArrayParameters:
        return PRESETS[name]

    def customise(self, base: ArrayParameters, flags: Mapping[str, Any]) -> Any:
        """A problem may need a generated array, which is another variant's."""
        resized = flags.keys() & {"lanes", "stages"} or flags.get("fill")
        if "problem" not in flags and (flags.get("self_contained") or (base.resident and resized)):
            raise InputError("a self-contained solver is made for a problem: give --problem")
        is_default = "problem" in flags and base == PRESETS["small"]
        return customised(None if is_default else base, flags)

    def component(self, parameters: ArrayParameters) -> Any:
        from hopcell.gateware.cnn.array import IterationArray
        from hopcell.gateware.cnn.resident import ResidentSolver

        resident = parameters.resident
        return ResidentSolver(parameters, resident) if resident else IterationArray(parameters)

    def feedback(self, parameters: ArrayParameters) -> Feedback | None:
        cell, result = parameters.lane_bits
        return None if parameters.resident else Feedback(parameters.lanes, result, cell, result)

    def facts(self, parameters: ArrayParameters) -> Facts:
        formats = {"state": parameters.state, "gain": parameters.gain}
        formats |= {} if parameters.uniform else {"weight": parameters.weight}
        details: dict[str, Any] = {"cell_fields": field_widths(parameters.cell_fields)}
        details |= {"result_fields": field_widths(parameters.layer_fields)}
        summary = f"A cellular array that sweeps a grid with {parameters.weights} weights."
        latency, resident = _latency(parameters), parameters.resident
        if resident:
            summary += (
                f" It holds the grid, and a state code stands for {resident.offset!r} + "
                f"{resident.scale!r} * code. Its latency is a bound for the whole solve."
            )
            details |= {"run_fields": RUN_FIELDS, "status_fields": STATUS_FIELDS}
            planes, rows, columns = resident.shape
            # Each cell is stored with a second copy of its state.
            width = parameters.lanes * (parameters.lane_bits[0] + parameters.width)
            summary += shortfall([(width, planes * rows * -(-columns // parameters.lanes))])
            beats = planes * rows * max(-(-columns // parameters.lanes), 6)
            latency = resident.passes * (beats + 3 * latency + 40 * parameters.stages + 64)
        else:
            details |= {"job_fields": JOB_FIELDS}
            details |= {"setting_fields": field_widths(parameters.setting_fields)}
        rate = {"updates_per_clock": parameters.lanes * parameters.stages}
        return Facts(summary, latency, formats, rate, details=details)

    def vectors(self, parameters: ArrayParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.cnn.resident import resident_vectors
        from hopcell.golden.cnn.vectors import array_vectors

        if parameters.resident:
            return resident_vectors(parameters, parameters.resident, count, seed)
        return array_vectors(parameters, count, seed)

    def floorplan(self, parameters: ArrayParameters) -> Floorplan | None:
        return ring_floorplan() if parameters == PRESETS["fast"] else None

    def companions(self, parameters: ArrayParameters, name: str) -> Mapping[str, str]:
        if not parameters.resident:
            return {}
        from hopcell.tools.cnn.companions import resident_files

        return resident_files(parameters, parameters.resident, name)


def customised(
    base: ArrayParameters | CellParameters | None, flags: Mapping[str, Any]
) -> ArrayParameters | CellParameters:
    """The array for the flags' problem, or `base` resized and checked against that problem."""
    lanes, stages, fill = flags.get("lanes"), flags.get("stages"), bool(flags.get("fill"))
    if "problem" in flags:
        from hopcell.tools.cnn.arrays import Choice

        choice, resident = Choice(base, lanes, stages, fill), bool(flags.get("self_contained"))
        return choice.for_file(Path(flags["problem"]), flags.get("tolerance"), resident)
    if "tolerance" in flags:
        raise InputError("a tolerance belongs to a problem: give --problem")
    assert base
    sized = replace(base, **{name: flags[name] for name in ("lanes", "stages") if name in flags})
    if fill:
        from hopcell.tools.cnn.fill import filled

        return filled(sized, lanes, stages)
    return sized


def field_widths(fields: Mapping[str, Format]) -> dict[str, int]:
    return {name: form.width for name, form in fields.items()}


def _latency(parameters: ArrayParameters) -> int:
    """From a frame's first beat in to its first beat out, with the line buffers filled."""
    from hopcell.gateware.cnn.array import IterationArray

    allow_unused_components()
    lines = 1 + parameters.rows * (parameters.axes == 3)
    beats = -(-parameters.columns // parameters.lanes)
    return IterationArray(parameters).clocks + parameters.stages * lines * beats


CORE = ProblemCore()
