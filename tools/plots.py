"""The one way Hopcell makes a plot file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hopcell.golden.spec.errors import InputError
from hopcell.tools.files import replacing

PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_plot_path(path: Path) -> None:
    """Refuse a plot's file name before the work that it would show."""
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"a plot's name must end in {', '.join(PLOT_SUFFIXES)}: {path}")


@contextmanager
def plot(path: Path, rows: int = 1, columns: int = 1) -> Iterator[list[Any]]:
    """Matplotlib axes, row by row, which are saved to `path` when the block ends."""
    # Matplotlib takes half a second to import, which jobs without a plot should not pay.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    check_plot_path(path)
    with rc_context({"legend.fontsize": "small"}), replacing(path) as scratch:
        figure = Figure(figsize=(5.4 * columns, 4.0 * rows), dpi=110, layout="constrained")
        yield list(figure.subplots(rows, columns, squeeze=False).flat)
        figure.savefig(scratch)


def literal(text: str) -> str:
    """A user's text for a title or label, kept from being read as mathematics."""
    return text.replace("$", r"\$")
