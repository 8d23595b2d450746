"""A command group that imports a command only to run it, which keeps `--help` quick."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, cast

import click

from hopcell.golden.spec.errors import check_known


class LazyGroup(click.Group):
    """`entries` maps a name to its `module:attribute` under `hopcell.tools`, and its summary."""

    def __init__(self, name: str, entries: Mapping[str, tuple[str, str]], **settings: Any) -> None:
        super().__init__(name, context_settings={"help_option_names": ["-h", "--help"]}, **settings)
        self.entries = entries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.entries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        check_known("name", cmd_name, self.entries)
        return self.load(cmd_name)

    def load(self, name: str) -> click.Command:
        return cast(click.Command, resolve_name(f"hopcell.tools.{self.entries[name][0]}"))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in self.entries.items()])
