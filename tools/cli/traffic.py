"""`hopcell traffic`."""

from typing import Any, get_args

import click

from hopcell.golden.scheduler.arrivals import PATTERNS
from hopcell.golden.scheduler.traffic import DEFAULT_BUFFER, Drop
from hopcell.tools.cli.frames import frame_options, ran_frames
from hopcell.tools.cli.options import (
    IN_FILE,
    OUT_FILE,
    backend_option,
    config_option,
    json_option,
    preset_option,
    seed_option,
)
from hopcell.tools.console import print_json, print_table, progress
from hopcell.tools.scheduler.traffic import METHODS
from hopcell.tools.scheduler.traffic_job import run_traffic


@click.command()
@click.option("--ports", type=int, help="Inputs and outputs.")
@click.option("--window", type=int, help="Each input shows this many of its oldest cells.")
@click.option("--voq", is_flag=True, default=None, help="Each input has a queue for each output.")
@click.option("--scheduler", type=click.Choice(list(METHODS), False), help="[default: hopfield]")
@click.option("--pattern", type=click.Choice(list(PATTERNS), False), help="[default: uniform]")
@click.option("--matrix", type=IN_FILE, help="N rows of N relative rates.")
@click.option("--trace", type=IN_FILE, help="Recorded cells: rows of slot, input, output.")
@click.option("--load", type=float, help="Cells a slot at the busiest input.  [default: 1]")
@click.option("--burst", type=float, help="Mean cells in a burst.  [default: 1; bursty: 16]")
@click.option("--buffer", default=DEFAULT_BUFFER, show_default=True, help="Cells an input holds.")
@click.option(
    "--drop",
    type=click.Choice(get_args(Drop), False),
    help="What a full buffer loses: the arriving cell, or one of its longest queue.  "
    "[default: longest with --voq]",
)
@click.option("--slots", type=int, help="Slots to run.  [default: 100000, or the whole trace]")
@click.option("--warmup", type=int, help="Slots not counted.  [default: a tenth; trace: 0]")
@click.option("--flows", type=OUT_FILE, help="Write each flow's counts and delay as CSV.")
@click.option("--plot", type=OUT_FILE, help="Plot delay against load, beside the baselines.")
@frame_options
@preset_option
@config_option
@backend_option
@seed_option
@json_option
def traffic(as_json: bool, **flags: Any) -> None:
    """Simulate an input-queued cell switch, and report its throughput, delay and fairness."""
    if ran_frames(flags, as_json):
        return
    with progress("Simulating") as advance:
        result = run_traffic(**flags, progress=advance)
    report = result.report()
    if as_json:
        print_json(report)
        return
    title = f"{METHODS[result.scheduler]}: {result.title}, on {flags['backend']}"
    print_table(title, (), [row for row in report.items() if row[0] not in ("scheduler", "ports")])
