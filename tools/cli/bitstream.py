"""`hopcell bitstream`."""

from typing import Any

import click

from hopcell.golden.spec.board import DEFAULT_BAUD
from hopcell.tools.board.bitstream import BOARDS, build_bitstream
from hopcell.tools.board.litex_designs import ARRAY_MHZ, BOARD_IP, SYSTEM_MHZ
from hopcell.tools.cli.cores import core_command
from hopcell.tools.cli.options import OUT_FOLDER, json_option, seed_option
from hopcell.tools.console import print_json, print_table
from hopcell.tools.flow.parameters import CoreParameters


@core_command
@click.option("--board", type=click.Choice(list(BOARDS), False), required=True)
@click.option("--out", type=OUT_FOLDER, default="out", show_default=True, help="The folder.")
@click.option("--baud", default=DEFAULT_BAUD, show_default=True, help="The UART's bit rate.")
@click.option("--grid-beats", type=int, help="For cnn: beats of the grid that block RAM holds.")
@click.option(
    "--ip", default=BOARD_IP, show_default=True, help="For --memory: the board's address."
)
@click.option(
    "--system-clock", default=SYSTEM_MHZ, show_default=True, help="For --memory: the bus's MHz."
)
@click.option(
    "--array-clock", default=ARRAY_MHZ, show_default=True, help="For --memory: the array's MHz."
)
@seed_option
@json_option
def bitstream(parameters: CoreParameters, as_json: bool, **settings: Any) -> None:
    """Build a design that runs a core's golden vectors at power-up and shows the verdict.

    With `cnn --memory`, build a whole system instead, with DRAM and Ethernet.
    """
    result = build_bitstream(parameters, **settings)
    if as_json:
        print_json(result.report())
    else:
        fields = result.report()
        clocks = {
            f"{name} clock": f"{clock['mhz']:g} MHz, routed for {clock['fmax_mhz']:g}"
            for name, clock in fields.pop("clocks", {}).items()
        }
        print_table("Routed, and meets timing", (), (fields | clocks).items())
