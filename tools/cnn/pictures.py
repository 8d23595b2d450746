"""Pictures of a solution."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from hopcell.golden.cnn.pde.problem.definition import AXES
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.solution import Solution
from hopcell.tools.cnn.field_files import Fields
from hopcell.tools.files import replacing
from hopcell.tools.plots import literal, plot

# More cells than a picture has pixels for are thinned out.
MAX_PIXELS = 1024
FRAME_MILLISECONDS = 100
# A legend names only so many of the highest curves.
MAX_NAMED = 9


@dataclass(frozen=True)
class View:
    """A grid's `lines`, the point `through` which a solid is cut, and the `probes` to mark."""

    lines: Sequence[Field]
    through: Sequence[float]
    probes: Mapping[str, Sequence[float]] = field(default_factory=dict)


def plot_fields(
    path: Path, view: View, fields: Fields, title: str, readings: Mapping[str, Mapping[str, float]]
) -> None:
    """A row for each field, with the `readings` of its probes. A solid is cut across each axis."""
    cuts = (2, 1, 0) if len(view.lines) == 3 else (2,)
    with plot(path, rows=len(fields), columns=len(cuts)) as axes:
        panels = iter(axes)
        for name, values in fields.items():
            for across, panel in zip(cuts, panels, strict=False):
                _draw(panel, view, name, across, _limits(values))(values, title)
                if len(cuts) == 1:
                    _mark_probes(panel, view, readings.get(name, {}))


def animate(
    path: Path, view: View, times: Sequence[float], fields_at: Callable[[int], Fields]
) -> None:
    """A GIF with a frame for each of the `times`, whose fields `fields_at` gives by its number."""
    from matplotlib.figure import Figure
    from PIL import Image

    names = list(fields_at(0))
    limits = np.array([list(map(_limits, fields_at(n).values())) for n in range(len(times))])
    figure = Figure(figsize=(5.4 * len(names), 4), dpi=90, layout="constrained")
    panels = figure.subplots(1, len(names), squeeze=False).flat
    shows = [
        _draw(panel, view, name, 2, _limits(limits[:, number]))
        for number, (panel, name) in enumerate(zip(panels, names, strict=True))
    ]

    def frames() -> Iterator[Image.Image]:
        for number, time in enumerate(times):
            for show, values in zip(shows, fields_at(number).values(), strict=True):
                show(values, f"t = {time:.4g}")
            figure.savefig(picture := BytesIO(), format="rgba")
            figure.set_layout_engine("none")
            image = Image.frombytes("RGBA", figure.canvas.get_width_height(), picture.getvalue())
            yield image.convert("RGB").quantize()

    rest = frames()
    with replacing(path) as scratch:
        first = next(rest)
        first.save(scratch, save_all=True, append_images=rest, duration=FRAME_MILLISECONDS, loop=0)


def plot_convergence(solution: Solution, path: Path) -> None:
    """The estimated error against the array's work."""
    with plot(path) as (panel,):
        updates, errors = np.array(solution.history or [(0, 0.0)]).T
        relative = np.maximum(errors / (solution.range or 1), 1e-18)
        stepped = solution.problem.time and solution.method != "krylov"
        label = "along the run" if stepped else "after each correction"
        panel.semilogy(updates, relative, marker="o" if len(errors) < 100 else "", label=label)
        panel.axhline(solution.tolerance, color="grey", linestyle="--", label="tolerance")
        panel.set(xlabel="cell updates on the array", ylabel="estimated error / range")
        panel.set_title(f"Convergence, {solution.method}")
        panel.legend()


def plot_traces(traces: Mapping[str, Field], path: Path) -> None:
    """The peak, each probe and each region's mean over time, or each field's peak and probes."""
    is_heat = "peak" in traces
    names = [n for n in traces if (n.startswith(("probe ", "mean ")) if is_heat else n != "time")]
    names.sort(key=lambda name: -traces[name].max())
    with plot(path) as (panel,):
        if is_heat:
            panel.plot(traces["time"], traces["peak"], "k--", linewidth=1, label="peak")
        for rank, name in enumerate(names):
            faint = {"color": "0.8", "linewidth": 0.6, "zorder": 1}
            style = {"label": literal(name)} if rank < MAX_NAMED else faint
            panel.plot(traces["time"], traces[name], **style)
        panel.set(xlabel="t", ylabel="u" if is_heat else "value")
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _limits(values: Field) -> tuple[float, float]:
    known = values[~np.isnan(values)]
    return (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)


def _draw(
    panel: Any, view: View, name: str, across: int, limits: tuple[float, float]
) -> Callable[[Field, str], None]:
    """Prepare a panel, and return the function that shows a field and a title in it."""
    from matplotlib.image import PcolorImage

    shown = [axis for axis in range(len(view.lines)) if axis != across]
    cut, where = _cut(view, across) if len(view.lines) == 3 else ((), "")
    strides = [-(-(len(view.lines[axis]) - 1) // MAX_PIXELS) for axis in shown]
    lines = [
        np.r_[view.lines[a][:-1:n], view.lines[a][-1]] for a, n in zip(shown, strides, strict=True)
    ]
    if len(shown) == 1:
        centres = (view.lines[0][:-1] + view.lines[0][1:]) / 2
        (curve,) = panel.plot(centres, np.full(len(centres), limits[0]))
        panel.update_datalim([(0, limits[0]), (lines[0][-1], limits[1])])
        panel.autoscale_view()
        panel.set(xlabel="x", ylabel=name)
    else:
        width, height = lines[0][-1], lines[1][-1]
        image = PcolorImage(panel, cmap="inferno", extent=(0, width, 0, height))
        image.set_clim(*limits)
        panel.add_image(image)
        panel.figure.colorbar(image, ax=panel, label=name)
        panel.set(xlabel=AXES[shown[0]], ylabel=AXES[shown[1]], xlim=(0, width), ylim=(0, height))
        panel.set_aspect("equal" if 1 / 5 <= width / height <= 5 else "auto")

    def show(values: Field, title: str) -> None:
        if len(shown) == 1:
            curve.set_ydata(values)
        else:
            image.set_data(lines[0], lines[1], values[cut][:: strides[0], :: strides[1]].T)
        panel.set_title(title + where)

    return show


def _cut(view: View, axis: int) -> tuple[tuple[Any, ...], str]:
    """The index of the layer of cells through the view's point, and words for it."""
    lines = view.lines[axis]
    index = int(lines[1:-1].searchsorted(view.through[axis], "right"))
    return (*[slice(None)] * axis, index), f", {AXES[axis]} = {lines[index : index + 2].mean():.3g}"


def _mark_probes(panel: Any, view: View, readings: Mapping[str, float]) -> None:
    label = {"fontsize": "small", "bbox": {"facecolor": "white", "alpha": 0.8, "pad": 1, "lw": 0}}
    for name, value in readings.items():
        point = view.probes[name]
        place = (*point, value)[:2]
        side = "right" if point[0] > 0.6 * view.lines[0][-1] else "left"
        offset = {"xytext": (-7 if side == "right" else 7, 5), "textcoords": "offset points"}
        panel.plot(*place, "o", color="white", markeredgecolor="black", clip_on=False)
        panel.annotate(f"{literal(name)}: {value:.5g}", place, ha=side, **offset, **label)
