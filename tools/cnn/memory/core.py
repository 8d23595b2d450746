"""The memory variant of the `cnn` core."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.cnn import memory
from hopcell.golden.spec.cnn.memory import SMALL, Command, MemoryParameters, Status
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fixed import Format
from hopcell.tools.cnn.problem_core import MEMORY_FLAG, PROBLEM_FLAGS, SIZE_FLAGS, field_widths
from hopcell.tools.flow.core import Constant, Core, Driver, Facts, Flag
from hopcell.tools.flow.cores import entry_of

# What `--fill` plans for without a problem.
USUAL_GRID = (1, 1024, 1024)
FILL_GUIDES = (
    Flag("memory_rate", float, "For --memory --fill, the MB/s that the memory sustains in all."),
    Flag("array_mhz", float, "For --memory --fill, the array's clock."),
    Flag("reserved_rams", int, "For --memory --fill, the block RAMs to leave free."),
    Flag("reserved_luts", int, "For --memory --fill, the LUTs to leave free."),
)


class MemoryCore(Core[MemoryParameters]):
    parameters = MemoryParameters
    bench = "cnn_memory"
    flags = (
        MEMORY_FLAG,
        *PROBLEM_FLAGS,
        *SIZE_FLAGS,
        Flag("columns", int, "The longest row that the line buffers hold."),
        Flag("bus_width", int, "For --memory, the bits of the AXI4 bus's data."),
        *FILL_GUIDES,
    )
    sim_count = 4
    kept_count = 1

    def preset(self, name: str) -> MemoryParameters:
        return SMALL

    def upgrade(self, stored: dict[str, Any], revision: int | None) -> dict[str, Any]:
        """A config that gives a generated array need not say that it has no uniform one."""
        return {"uniform": None} | stored if stored.get("generated") else stored

    def customise(self, base: MemoryParameters, flags: Mapping[str, Any]) -> MemoryParameters:
        given = {key: flags[key] for key in flags.keys() - {"memory", "problem", "tolerance"}}
        if "tolerance" in flags and "problem" not in flags:
            raise InputError("a tolerance belongs to a problem: give --problem")
        if not given and "problem" not in flags:
            return base
        from hopcell.golden.cnn.cells.model import Domain
        from hopcell.tools.cnn.memory.sizing import Sizing

        sizing = Sizing(**given)
        for guide in (flag.name for flag in FILL_GUIDES if flag.name in given and not sizing.fill):
            raise InputError(f"--{guide.replace('_', '-')} guides --fill, which is not given")
        if "problem" in flags:
            from hopcell.tools.cnn.memory.solve import core_for_file

            given_core = None if base == SMALL else base
            return core_for_file(Path(flags["problem"]), given_core, sizing, flags.get("tolerance"))
        if sizing.fill:
            return sizing.fitted(base, Domain(USUAL_GRID), has_constants=base.uniform is None)
        return sizing.resized(base)

    def component(self, parameters: MemoryParameters) -> Any:
        from hopcell.gateware.cnn.memory.core import MemoryArray

        return MemoryArray(parameters)

    def facts(self, parameters: MemoryParameters) -> Facts:
        from hopcell.tools.cnn.memory.sizing import shortfall_of

        array = parameters.array
        inner = entry_of(array).core.facts(array)
        streams = {"state": parameters.state_fields, "constant": parameters.constant_fields}
        bits = {name: parameters.stored_bits(each) / array.lanes for name, each in streams.items()}
        summary = (
            f"An AXI4 master of {parameters.bus_width} bits that runs whole jobs from memory, on a "
            f"{'uniform' if parameters.uniform else 'generated'} array of {array.lanes} x "
            f"{array.stages} cells with rows of up to {array.columns:,}. In memory, a cell's state "
            f"takes {bits['state']:g} bits and its constants {bits['constant']:g}."
        )
        details = {
            "job_fields": inner.details["job_fields"],
            "setting_fields": inner.details["setting_fields"],
            "table_fields": field_widths(parameters.table_fields),
            **{f"{name}_fields": field_widths(each) for name, each in streams.items()},
            "group_words": {name: parameters.group_words(each) for name, each in streams.items()},
            "longest_burst": parameters.longest_burst,
            "halo_per_stage": parameters.reach,
        }
        summary += shortfall_of(parameters)
        return replace(inner, summary=summary, registers=parameters.registers, details=details)

    def driver(self, parameters: MemoryParameters) -> Driver:
        array = parameters.array

        def listed(name: str, what: str, given: Mapping[str, Format]) -> Constant:
            widths = [form.width * (-1 if form.signed else 1) for form in given.values()]
            description = f"The bits of each field of {what}, negative if it is signed, and then 0"
            return Constant(f"{name}_fields", description, [*widths, 0])

        streams = {"state": parameters.state_fields, "constant": parameters.constant_fields}
        constants = (
            Constant("build", "What the checksum reads", parameters.registers[0].reset),
            Constant("lanes", "Cells in a beat", array.lanes),
            Constant("stages", "The most steps in a pass", array.stages),
            Constant("limits", "The most planes, rows and columns of a tile", parameters.limits),
            Constant("reach", "The halo of a step along each of those", parameters.reach),
            Constant("address_width", "Of the bus", parameters.address_width),
            Constant("word_bytes", "Of the bus", parameters.word_bytes),
            Constant("group", "The beats that fill whole words", parameters.group),
            Constant(
                "table_rows",
                "0 if there is no table",
                parameters.table_rows * bool(parameters.tabled),
            ),
            *(
                Constant(f"{name}_words", f"Of a group of {name}s", parameters.group_words(each))
                for name, each in streams.items()
            ),
            *(listed(name, f"a cell's {name}", each) for name, each in streams.items()),
            listed("table", "a row of the table", parameters.table_fields),
            listed("setting", "a step's setting", array.setting_fields),
            Constant("count_bits", "Below the command in its first word", memory.COUNT_BITS),
            *(Constant(f"command_{each.name}", "A command", each.value) for each in Command),
            *(Constant(f"status_{each.name}", "A bit of status", each.value) for each in Status),
        )
        return Driver(Path(__file__).parent, constants)

    def vectors(self, parameters: MemoryParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.cnn.memory.vectors import memory_vectors

        return memory_vectors(parameters, count, seed)


CORE = MemoryCore()
