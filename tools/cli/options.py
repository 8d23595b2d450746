"""Options that mean the same in every command."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F")

IN_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUT_FILE = click.Path(dir_okay=False, path_type=Path)
OUT_FOLDER = click.Path(file_okay=False, path_type=Path)

SIMULATORS = ("verilator", "icarus")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=1, help="Seed of all random choices."
)
backend_option = click.option(
    "--backend",
    type=click.Choice(["golden", *SIMULATORS], case_sensitive=False),
    default="golden",
    show_default=True,
    help="Run the model, or the generated Verilog in a simulator.",
)
preset_option = click.option("--preset", help="A named set of core parameters.")
config_option = click.option(
    "--config", type=IN_FILE, help="Core parameters as TOML or JSON, or a generated manifest."
)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several of click's decorators as one."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)
