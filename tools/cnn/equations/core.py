"""The array that is generated from a cell's graph, as a core of the flow."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.board import Feedback
from hopcell.golden.spec.cnn.cell import COLUMNS, PLANES, ROWS, CellParameters
from hopcell.golden.spec.cnn.job import JOB_FIELDS
from hopcell.tools.cnn.floorplan import chain_floorplan
from hopcell.tools.cnn.problem_core import PROBLEM_FLAGS, SIZE_FLAGS, customised, field_widths
from hopcell.tools.flow.core import Core, Facts, Floorplan, allow_unused_components

# A shorter chain has too few stages to get tangled.
FLOORPLAN_STAGES = 8


class CellCore(Core[CellParameters]):
    parameters = CellParameters
    bench = "cnn"
    flags = (*PROBLEM_FLAGS, *SIZE_FLAGS)
    sim_count = 100

    def preset(self, name: str) -> CellParameters:
        from hopcell.golden.cnn.cells.heat import heat_cell

        return CellParameters(heat_cell((ROWS, COLUMNS), sink=False, response_bits=1), stages=2)

    def customise(self, base: CellParameters, flags: Mapping[str, Any]) -> Any:
        return customised(base, flags)

    def component(self, parameters: CellParameters) -> Any:
        from hopcell.gateware.cnn.cell_stage import CellArray

        return CellArray(parameters)

    def feedback(self, parameters: CellParameters) -> Feedback:
        cell, result = parameters.lane_bits
        return Feedback(parameters.lanes, result, cell, result)

    def facts(self, parameters: CellParameters) -> Facts:
        allow_unused_components()
        cell, (given, result) = parameters.cell, parameters.lane_bits
        details = {
            "job_fields": JOB_FIELDS,
            "setting_fields": field_widths(parameters.setting_fields),
            "cell_fields": field_widths(parameters.cell_fields),
            "result_fields": field_widths(parameters.layer_fields),
            "bits_per_clock": {"in": parameters.lanes * given, "out": parameters.lanes * result},
            "halo_per_stage": cell.reach,
        }
        return Facts(
            f"A cellular array generated from equations ({cell.scheme}). The manifest has its "
            "cell's graph, and what each layer, coefficient and register stands for.",
            self.component(parameters).latency,
            parameters.layer_fields,
            {"updates_per_clock": parameters.lanes * parameters.stages},
            details=details,
        )

    def vectors(self, parameters: CellParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.cnn.cells.vectors import cell_vectors

        return cell_vectors(parameters, count, seed)

    def floorplan(self, parameters: CellParameters) -> Floorplan | None:
        from hopcell.tools.cnn.fill import BLOCK_RAMS, MULTIPLIERS, queue_rams, stage_area

        area, stages = stage_area(replace(parameters, stages=1))[0], parameters.stages
        share = stages * max(area.block_rams / BLOCK_RAMS, area.multipliers / MULTIPLIERS)
        if stages < FLOORPLAN_STAGES or not 0.5 < share <= 1:
            return None
        plan = chain_floorplan(stages, area.block_rams, area.multipliers, queue_rams(parameters))
        if parameters.cell.reach[PLANES]:
            # Such stages are so dense with distributed RAM that HeAP's placement is hard to route.
            return replace(plan, flags=(*plan.flags, "--placer", "static"))
        return plan


CORE = CellCore()
