"""Saving a solution, in the form that a file's name asks for."""

from contextlib import ExitStack
from pathlib import Path

from hopcell.golden.cnn.pde.solution import Solution
from hopcell.golden.spec.errors import InputError
from hopcell.tools.cnn.field_files import WRITERS, series_index
from hopcell.tools.cnn.pictures import animate, plot_field
from hopcell.tools.files import replacing
from hopcell.tools.plots import PLOT_SUFFIXES

ANIMATION = ".gif"
SUFFIXES = (*WRITERS, *PLOT_SUFFIXES, ANIMATION)


def check_output(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"an output's name must end in {', '.join(SUFFIXES)}: {path}")


def save(solution: Solution, path: Path | str, *, series: bool = False) -> list[Path]:
    """Write the last field as data or a picture, or the snapshots as an animation.

    With `series`, data also goes to a numbered file for each snapshot. Returns the paths.
    """
    path = Path(path)
    check_output(path)
    suffix = path.suffix.lower()
    if suffix == ANIMATION and not solution.snapshots:
        raise InputError("an animation needs a problem with [time], solved with snapshots")
    if suffix not in WRITERS:
        (animate if suffix == ANIMATION else plot_field)(solution, path)
        return [path]
    snapshots = solution.snapshots if series else []
    numbered = {path.with_stem(f"{path.stem}_{n:04}"): s.field for n, s in enumerate(snapshots)}
    written = [path, *numbered]
    with ExitStack() as stack:
        for target, field in ({path: solution.field} | numbered).items():
            WRITERS[suffix](stack.enter_context(replacing(target)), field, solution.problem.size)
        if numbered:
            written.append(path.with_name(f"{path.name}.series"))
            index = series_index(solution, list(numbered))
            stack.enter_context(replacing(written[-1])).write_text(index, encoding="utf-8")
    return written
