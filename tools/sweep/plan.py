"""A sweep file, and the points that it stands for."""

import hashlib
import math
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Literal

import click

from hopcell.golden.spec.errors import InputError, check_known, check_range
from hopcell.golden.spec.version import VERSION
from hopcell.tools.cli.main import hopcell
from hopcell.tools.documents import read_document, structure

MAX_POINTS = 100_000
Setting = bool | int | float | str


@dataclass(frozen=True)
class Plan:
    """`fixed` and `grid` hold the command's flags by name. `plot` may name its `x` and `y`."""

    command: Literal["traffic", "synth", "access simulate"]
    grid: dict[str, list[Setting]]
    core: str | None = None
    fixed: dict[str, Setting] = field(default_factory=dict)
    plot: dict[Literal["x", "y"], str] = field(default_factory=dict)
    version: Literal[1] = 1


@dataclass(frozen=True)
class Point:
    """One run. It carries its input files, so that a worker needs no shared disk."""

    words: tuple[str, ...]
    varied: dict[str, Setting]
    flags: tuple[str, ...]
    # The name and the bytes of the file for each flag that takes one.
    files: dict[str, tuple[str, bytes]]
    # Equal for runs that must give equal results.
    key: str


def read_plan(path: Path) -> tuple[Plan, list[Point]]:
    """The plan in a file, with its points in order. Files that it names are found beside it."""
    plan = structure(read_document(path), Plan, path)
    if (plan.command == "synth") != (plan.core is not None):
        raise InputError(f"{path}: synth needs the key `core`, and no other command takes it")
    if not plan.grid or not all(plan.grid.values()):
        raise InputError(f"{path}: [grid] needs at least one flag, each with at least one value")
    check_range("the number of points", math.prod(map(len, plan.grid.values())), 1, MAX_POINTS)
    words = (*plan.command.split(), *filter(None, [plan.core]))
    reader = _FlagReader(words, path.parent)
    try:
        if twice := {*map(_spelled, plan.grid)} & {*map(_spelled, plan.fixed)}:
            raise InputError(f"{twice.pop()} is in both [fixed] and [grid]")
        fixed = [reader.read(name, value) for name, value in plan.fixed.items()]
        axes = [[reader.read(name, v) for v in values] for name, values in plan.grid.items()]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return plan, [_point(words, fixed, varied) for varied in product(*axes)]


@dataclass(frozen=True)
class _Flag:
    name: str
    value: Setting
    argument: str | None = None
    file: tuple[str, bytes] | None = None
    digest: str = ""


class _FlagReader:
    """Checks settings against the command's own options."""

    def __init__(self, words: tuple[str, ...], folder: Path) -> None:
        command: click.Command = hopcell
        for word in words:
            assert isinstance(command, click.Group)
            command = command.get_command(click.Context(command), word) or command
        self.folder = folder
        self.options = {
            option.opts[0].removeprefix("--"): option
            for option in command.params
            if isinstance(option, click.Option) and option.name != "as_json"
        }

    def read(self, name: str, value: Setting) -> _Flag:
        check_known("flag", _spelled(name), self.options)
        option = self.options[_spelled(name)]
        if option.is_flag != isinstance(value, bool):
            raise InputError(f"{name} {'must' if option.is_flag else 'cannot'} be true or false")
        if option.is_flag:
            return _Flag(name, value, option.opts[0] if value else None)
        if isinstance(option.type, click.Path):
            if not option.type.exists:
                raise InputError(f"{name} names an output, which every point would overwrite")
            path = self.folder / str(value)
            data = path.read_bytes()
            return _Flag(name, value, None, (path.name, data), hashlib.sha256(data).hexdigest())
        try:
            option.type.convert(str(value), None, None)
        except click.BadParameter as error:
            raise InputError(f"{name}: {error.message}") from None
        return _Flag(name, value, f"{option.opts[0]}={value}")


def _spelled(name: str) -> str:
    return name.lower().replace("_", "-")


def _point(words: tuple[str, ...], fixed: list[_Flag], varied: tuple[_Flag, ...]) -> Point:
    flags = sorted([*fixed, *varied], key=lambda flag: _spelled(flag.name))
    arguments = tuple(flag.argument for flag in flags if flag.argument)
    files = {_spelled(flag.name): flag.file for flag in flags if flag.file}
    digests = [(_spelled(flag.name), flag.digest) for flag in flags if flag.file]
    key = hashlib.sha256(repr((VERSION, words, arguments, digests)).encode()).hexdigest()[:24]
    return Point(words, {flag.name: flag.value for flag in varied}, arguments, files, key)
