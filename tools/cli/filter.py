"""`hopcell filter`."""

from typing import Any

import click

from hopcell.tools.cli.options import (
    IN_FILE,
    OUT_FILE,
    board_backend_option,
    config_option,
    flag_options,
    json_option,
    numbers,
    preset_option,
)
from hopcell.tools.cnn.template_core import CORE
from hopcell.tools.console import note, print_json, progress, say

TEMPLATE, *CORE_FLAGS = CORE.flags


@click.command("filter", params=flag_options(CORE_FLAGS))
@click.argument("image", type=IN_FILE, nargs=-1, required=True)
@click.option("--template", multiple=True, help=f"{TEMPLATE.help} Several run in order.")
@click.option(
    "--time",
    type=float,
    multiple=True,
    help="Stop after so many time constants. Once for each template; inf lets one settle.",
)
@click.option(
    "--out",
    type=OUT_FILE,
    required=True,
    help="A PNG, JPEG or TIFF. For several frames, a TIFF or a name such as out_%04d.png.",
)
@click.option("--initial", type=IN_FILE, help="An image to start from, in place of the template's.")
@click.option("--levels", callback=numbers, help="The values of black and white, as 0,4095.")
@click.option("--max-time", type=float, help="Time constants for which any part may keep changing.")
@board_backend_option
@preset_option
@config_option
@json_option
def filter_image(as_json: bool, **flags: Any) -> None:
    """Run Chua-Yang templates on each IMAGE, for a set time or until the network settles."""
    from hopcell.tools.cnn.images.filtering import filter_images

    with progress("Filtering") as advance:
        result = filter_images(progress=advance, **flags)
    for text in result.notes:
        note(text)
    report = result.report()
    if as_json:
        print_json(report)
        return
    frames = f"{result.frames:,} frames of " * (result.frames > 1)
    size = f"{frames}{report['width']} × {report['height']}"
    say(f"{result.out}: {size}, after {report['iterations']:,} iterations")
