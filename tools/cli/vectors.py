"""`hopcell vectors`."""

from pathlib import Path

import click

from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.cli.cores import CoreGroup
from hopcell.tools.cli.options import (
    OUT_FOLDER,
    count_option,
    json_option,
    seed_option,
)
from hopcell.tools.console import print_json, say
from hopcell.tools.flow.cores import CORES
from hopcell.tools.flow.parameters import CoreParameters
from hopcell.tools.flow.vectors import refresh_files, stale_files, write_vectors


@click.group(cls=CoreGroup, invoke_without_command=True, subcommand_metavar="[CORE [OPTIONS]]")
@click.option("--check", is_flag=True, help="Change nothing, and fail if a kept file is stale.")
@click.option("--only", type=click.Choice(list(CORES)), multiple=True, help="Just this core.")
@json_option
@click.pass_context
def vectors(ctx: click.Context, check: bool, only: tuple[str, ...], as_json: bool) -> None:
    """Write golden vectors for CORE. Without one, refresh the presets' vectors and rtl/."""
    if ctx.invoked_subcommand:
        if check or only or as_json:
            raise InputError("give options after the core's name; --check and --only take none")
        return
    paths = list(stale_files(only)) if check else refresh_files(only)
    _list_files(paths, as_json, "stale" if check else "written")
    if check and paths:
        raise WorkError(f"{len(paths)} kept files are stale; run `hopcell vectors`")


@click.command()
@click.option("--out", type=OUT_FOLDER, required=True, help="The folder.")
@count_option
@seed_option
@json_option
def _vectors_of_core(
    parameters: CoreParameters, out: Path, count: int | None, seed: int, as_json: bool
) -> None:
    """Write golden vectors as files that `$readmemh` reads."""
    _list_files(write_vectors(parameters, count, out, seed), as_json)


vectors.action = _vectors_of_core


def _list_files(paths: list[Path], as_json: bool, state: str = "written") -> None:
    if as_json:
        print_json({state: paths})
    else:
        say("\n".join(f"{state}: {path}" for path in paths) or "All kept files are up to date.")
