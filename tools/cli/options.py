"""Options that mean the same in every command."""

import re
from collections.abc import Callable, Iterable
from functools import reduce, wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from hopcell.golden.spec.board import DEFAULT_BAUD
from hopcell.golden.spec.errors import InputError
from hopcell.tools.board.backends import BACKENDS, join_backend
from hopcell.tools.files import reserve
from hopcell.tools.flow.core import Flag
from hopcell.tools.flow.simulators import SIMULATORS

F = TypeVar("F")


class _OutFile(click.Path):
    """Reserves the name, so that a clash is refused before the work and not after it."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        path = Path(str(super().convert(value, param, ctx)))
        reserve(path)
        return path


IN_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUT_FILE = _OutFile(dir_okay=False)
OUT_FOLDER = click.Path(file_okay=False, path_type=Path)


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
count_option = click.option("--count", type=int, help="How many golden cases.")
preset_option = click.option("--preset", help="A named set of core parameters.")
config_option = click.option(
    "--config", type=IN_FILE, help="Core parameters as TOML or JSON, or a generated manifest."
)


def list_items(text: str) -> list[str]:
    """The items of `a,b` or `a;b`."""
    return [item.strip() for item in re.split(";" if ";" in text else ",", text)]


def numbers(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    """The callback of an option that takes a list such as `1,2.5` or `1;2,5`."""
    if text is None:
        return None
    values = []
    for place, item in enumerate(list_items(text), 1):
        try:
            values.append(float(item.replace(",", ".")))
        except ValueError:
            fault = f"is {item!r}, not a number" if item else "is missing"
            raise InputError(f"value {place} of {option.opts[0]} {fault}") from None
    return values


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several of click's decorators as one."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


def flag_options(flags: Iterable[Flag]) -> list[click.Parameter]:
    """A core's flags as options, each None unless it is given."""

    def option(flag: Flag) -> click.Option:
        names = [f"--{flag.name.replace('_', '-')}"]
        if flag.kind is bool:
            return click.Option(names, is_flag=True, default=None, help=flag.help)
        kind = IN_FILE if flag.kind is Path else flag.kind
        choice = click.Choice(flag.choices, case_sensitive=False)
        return click.Option(
            names, type=choice if flag.choices else kind, multiple=flag.repeated, help=flag.help
        )

    return [option(flag) for flag in flags]


def board_backend_option(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--backend` and the flags of boards, which reach `command` as its one `backend`."""

    @click.option(
        "--backend",
        type=click.Choice(BACKENDS, case_sensitive=False),
        default="golden",
        show_default=True,
        help="Run the model, the generated Verilog in a simulator, or a board.",
    )
    @click.option("--port", help="The board's serial port.")
    @click.option("--baud", default=DEFAULT_BAUD, show_default=True, help="The board's bit rate.")
    @click.option(
        "--address", help="For etherbone: the board's IPv4 address, and :PORT if need be."
    )
    @wraps(command)
    def joined(backend: str, port: str | None, baud: int, address: str | None, **rest: Any) -> None:
        command(backend=join_backend(backend, port, baud, address), **rest)

    return joined
