"""The live variant of the `cnn` core."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import hopcell.golden.vectors
from hopcell.golden.beats import Exchange
from hopcell.golden.spec.cnn import live
from hopcell.golden.spec.cnn.live import LiveParameters
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fixed import MAX_WIDTH
from hopcell.golden.spec.registers import addresses
from hopcell.tools.cnn.capacity import shortfall
from hopcell.tools.documents import read_document, structure
from hopcell.tools.flow.core import Constant, Core, Driver, Facts, Flag, allow_unused_components

# Made from tests/cnn/cases/live_chip.toml, and stored since floats differ between machines.
SMALL = Path(hopcell.golden.vectors.__file__).parent / "models" / "live_small.json"
# About the clock at which the core routes on an ECP5.
ECP5_CLOCK = 145e6


class LiveCore(Core[LiveParameters]):
    parameters = LiveParameters
    bench = "cnn_live"
    flags = (
        Flag(
            "live", bool, "Keep the problem's grid in block RAM, and follow powers as they change."
        ),
        Flag("problem", Path, "The heat problem to model."),
        Flag("tolerance", float, "What rounding may add up to, relative to the range."),
        Flag("max_temperature", float, "For --live, the greatest magnitude of a temperature."),
        Flag("grid_error", float, "For --live, how far the grid may move a reading, by the range."),
        Flag("stages", int, "Steps in each pass."),
    )
    sim_count = 6
    kept_count = 4

    def preset(self, name: str) -> LiveParameters:
        return _small()

    def customise(self, base: LiveParameters, flags: Mapping[str, Any]) -> LiveParameters:
        settings = {key: flags[key] for key in flags.keys() - {"live", "problem"}}
        if "problem" in flags:
            return _compiled(flags["problem"], settings)
        if settings.keys() - {"stages"}:
            raise InputError("--tolerance, --max-temperature and --grid-error need --problem")
        return replace(base, **settings)

    def component(self, parameters: LiveParameters) -> Any:
        from hopcell.gateware.cnn.live.twin import ThermalTwin

        return ThermalTwin(parameters)

    def facts(self, parameters: LiveParameters) -> Facts:
        clocks, memories, multipliers = _size(parameters)
        time = parameters.stages * parameters.step
        fractions = parameters.temperature_fraction, parameters.power_fraction
        degrees, watts = (2.0 ** (live.WORD.width - 1 - each) for each in fractions)
        grid = " x ".join(str(len(each) - 1) for each in parameters.lines)
        summary = (
            f"A thermal model of {grid} cells in block RAM. A pass covers a time of "
            f"{time:.6g} in at most {clocks:,} clocks, so if that is in seconds, real time needs "
            f"{clocks / time / 1e6:.3g} MHz"
            + ", which is beyond an ECP5" * (clocks / time > ECP5_CLOCK)
            + f". Temperatures reach +-{degrees:g} and powers +-{watts:g}."
        )
        if parameters.grid_error:
            summary += (
                f" Steady readings differ by up to {parameters.grid_error:.1%} of the range from "
                "those on the finer grid of solve."
            )
        return Facts(
            summary + shortfall(memories, multipliers),
            latency=clocks,
            # The details have the fractions in any units, which may be beyond a format's.
            formats={
                role: replace(live.WORD, fraction=fraction)
                for role, fraction in zip(("temperature", "power"), fractions, strict=True)
                if abs(fraction) <= MAX_WIDTH
            },
            rate={"updates_per_clock": parameters.stages * parameters.cells / clocks},
            registers=parameters.registers,
            details={
                "time_per_pass": time,
                "clocks_per_pass": clocks,
                "temperature_fraction": parameters.temperature_fraction,
                "power_fraction": parameters.power_fraction,
                "readings": parameters.reading_names,
            },
        )

    def driver(self, parameters: LiveParameters) -> Driver:
        registers, roles = parameters.registers, [each.role for each in parameters.inputs]
        first_power = addresses(registers)["initial"] + 4 * (len(roles) - roles.count("power"))
        flags = {"run": live.RUN, "stream": live.STREAM}
        states = {"busy": live.BUSY, "overflow": live.OVERFLOW, "late": live.LATE}
        constants = (
            Constant("build", "What the checksum reads", registers[0].reset),
            Constant("time_per_pass", "In the problem's unit", parameters.stages * parameters.step),
            Constant("clocks_per_pass", "At most", _size(parameters)[0]),
            Constant("unit_temperature", "The code of 1", 2.0**parameters.temperature_fraction),
            Constant("unit_power", "The code of 1", 2.0**parameters.power_fraction),
            Constant("first_power", "The offset that follows the ambients'", first_power),
            Constant("reading_count", "Peaks and probes", len(parameters.reading_names)),
            *(Constant(f"control_{name}", "A bit of control", bit) for name, bit in flags.items()),
            *(Constant(f"status_{name}", "A bit of status", bit) for name, bit in states.items()),
        )
        return Driver(Path(__file__).parent, constants)

    def vectors(self, parameters: LiveParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.cnn.live.vectors import live_vectors

        return live_vectors(parameters, count, seed)


@cache
def _small() -> LiveParameters:
    return structure(read_document(SMALL), LiveParameters, SMALL)


def _compiled(path: Path, settings: Mapping[str, Any]) -> LiveParameters:
    from hopcell.golden.cnn.live.compiler import compile_live
    from hopcell.golden.cnn.live.meshing import GRID_ERROR
    from hopcell.golden.cnn.live.plant import Plant
    from hopcell.golden.cnn.pde.problem.definition import Problem
    from hopcell.tools.cnn.solve import read_any_problem, within_float64

    if not isinstance(problem := read_any_problem(path), Problem):
        raise InputError("a live model is for a heat problem, and not for [fields]")
    others = dict(settings)
    with within_float64():
        return compile_live(Plant(problem, others.pop("grid_error", GRID_ERROR)), **others)


@lru_cache(8)
def _size(parameters: LiveParameters) -> tuple[int, list[tuple[int, int]], int]:
    """The clocks of a pass, the memories and the multipliers."""
    allow_unused_components()
    twin = CORE.component(parameters)
    return twin.clocks, *twin.usage()


CORE = LiveCore()
