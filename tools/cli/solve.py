"""`hopcell solve`."""

from pathlib import Path
from typing import Any

import click

from hopcell.golden.spec.cnn.array import SOLVERS
from hopcell.tools.cli.options import (
    IN_FILE,
    OUT_FILE,
    board_backend_option,
    config_option,
    flag_options,
    json_option,
    preset_option,
)
from hopcell.tools.cnn.problem_core import FILL_FLAG, MEMORY_FLAG, SIZE_FLAGS
from hopcell.tools.console import note, print_json, print_table, progress


@click.command("solve", params=flag_options([*SIZE_FLAGS, FILL_FLAG, MEMORY_FLAG]))
@click.argument("problem", type=IN_FILE)
@click.option(
    "--out",
    "--plot",
    "out",
    type=OUT_FILE,
    multiple=True,
    help="The field as .npy, .csv, .vtk or .vti, a picture such as .png, or a .gif. May repeat.",
)
@click.option(
    "--history-out",
    "--history",
    "history_out",
    type=OUT_FILE,
    multiple=True,
    help="The peak, probes and regions over time, as .csv or a picture. May repeat.",
)
@click.option("--convergence", type=OUT_FILE, help="Plot the error against the array's work.")
@click.option("--snapshots", type=int, default=0, help="Also write the field at so many times.")
@click.option(
    "--tolerance", type=float, help="Relative to the range. [default: 1e-6, in time 1e-4]"
)
@click.option(
    "--solver",
    type=click.Choice(SOLVERS, case_sensitive=False),
    default=SOLVERS[0],
    show_default=True,
    help="How steady and implicit systems are solved.",
)
@click.option(
    "--estimate/--no-estimate", default=True, help="Solve a second grid, for the grid's error."
)
@board_backend_option
@preset_option
@config_option
@json_option
def solve(problem: Path, as_json: bool, **options: Any) -> None:
    """Solve the heat problem or the equations in the TOML file PROBLEM on the cellular array."""
    from hopcell.tools.cnn import solve as solving

    with progress("Solving") as report:
        solution = solving.solve(problem, progress=report, **options)
    for path in filter(None, (*options["out"], *options["history_out"], options["convergence"])):
        note(f"Wrote {path}")
    if as_json:
        print_json(solution.report())
    else:
        print_table(f"{problem}, {options['backend']} backend", (), solution.rows())
