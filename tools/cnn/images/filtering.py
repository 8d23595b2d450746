"""Running templates on pictures, in the model, in a simulator or on a board."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hopcell.golden.cnn.images.network import Cells, drive_of
from hopcell.golden.cnn.images.pictures import Picture, starting_cells, to_depth
from hopcell.golden.cnn.images.settling import Report, run_for_time, settle
from hopcell.golden.spec.board import DEFAULT_BAUD
from hopcell.golden.spec.cnn.template import MAX_TIME, Template
from hopcell.golden.spec.cnn.template_parameters import PRESETS, TemplateParameters
from hopcell.golden.spec.cnn.video import VideoParameters
from hopcell.golden.spec.errors import InputError, WorkError, check_range
from hopcell.tools.board.backends import check_backend, open_backend
from hopcell.tools.cnn.images.files import image_writer, is_deep, read_frames, read_image
from hopcell.tools.cnn.images.templates import load_template, with_times
from hopcell.tools.files import job, opened
from hopcell.tools.flow.cores import choose

TemplateSource = Template | Path | str


@dataclass(frozen=True)
class Filtered:
    """`picture` is the final output y, and `state` the codes of x behind it.

    `iterations` of `step` time constants moved a cell. `clocks` is None without a simulator.
    """

    picture: Picture
    state: Cells
    iterations: int
    step: float
    clocks: int | None


@dataclass(frozen=True)
class FilteredImages:
    """What `filter_images` did. `chain` has each template's result for the last frame.

    `notes` tell of results that the user may not expect.
    """

    out: Path
    backend: str
    frames: int
    chain: list[Filtered]
    notes: list[str] = field(default_factory=list)

    def report(self) -> dict[str, Any]:
        height, width = self.chain[-1].picture.shape
        return {
            "out": str(self.out),
            "width": width,
            "height": height,
            "backend": self.backend,
            "iterations": sum(link.iterations for link in self.chain),
            "step": self.chain[-1].step,
            "clocks": sum(link.clocks or 0 for link in self.chain) or None,
            "frames": self.frames,
            "templates": [
                {"iterations": link.iterations, "step": link.step} for link in self.chain
            ],
        }


@job()
def filter_images(
    image: Path | str | Sequence[Path | str],
    *,
    out: Path | str,
    template: TemplateSource | Sequence[TemplateSource] = (),
    time: float | Sequence[float] = (),
    initial: Path | str | None = None,
    levels: Sequence[float] | None = None,
    max_time: float | None = None,
    backend: str = "golden",
    port: str | None = None,
    baud: int = DEFAULT_BAUD,
    preset: str | None = None,
    config: Path | str | None = None,
    lanes: int | None = None,
    stages: int | None = None,
    run_time: bool | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> FilteredImages:
    """Run each `template` in turn on every frame of every `image`, and write the results.

    `time` has an item for each template, in time constants, or infinity to let it settle.
    `initial` is the first template's starting state.
    """
    backend = f"{backend}:{port}@{baud}" if port else backend
    paths = [image] if isinstance(image, Path | str) else list(image)
    if not paths:
        raise InputError("give at least one image")
    flags = {"lanes": lanes, "stages": stages, "run_time": run_time}
    cores = _chain(template, time, preset, Path(config) if config else None, flags)
    for path in paths:
        if Path(path).is_file():
            opened(Path(path)).close()  # Known as an input before any frame is written.
    start = read_image(initial, levels) if initial else None
    surprises: Counter[str] = Counter()
    frames = 0
    chain: list[Filtered] = []

    def advance(share: float) -> None:
        progress(min((frames + (len(chain) + share) / len(cores)) / len(paths), 1))

    with image_writer(Path(out)) as write:
        for picture in (frame for path in paths for frame in read_frames(path, levels)):
            chain, deep = [], is_deep(picture)
            for core in cores:
                # Rounded as a file between two commands would be.
                source = to_depth(picture, deep) if chain else picture
                result = apply_template(
                    source,
                    core.template,
                    initial=None if chain else start,
                    core=core,
                    backend=backend,
                    max_time=max_time,
                    report=advance,
                )
                picture = result.picture
                surprises.update(_surprises(core.template, source, picture))
                chain.append(result)
            write(picture, deep and is_deep(picture))
            frames += 1
    notes = [text.format(count) for text, count in surprises.items() if count]
    if any(core.template.conserves and core.template.time is None for core in cores):
        notes.append("Diffusion ends in one flat grey. To stop it sooner, give --time.")
    return FilteredImages(Path(out), backend, frames, chain, notes)


def _chain(
    template: TemplateSource | Sequence[TemplateSource],
    time: float | Sequence[float],
    preset: str | None,
    config: Path | None,
    flags: dict[str, Any],
) -> list[TemplateParameters]:
    """The core for each template, checked before any work."""
    sources = [template] if isinstance(template, TemplateSource) else list(template)
    times = list(time) if isinstance(time, Sequence) else [time]
    if not sources and config is None:
        raise InputError("give --template with a name or a file")
    if config and not sources:
        # Without the flags, which size the template core and would change a video core's times.
        stored = choose("cnn", preset, config)
        if isinstance(stored, VideoParameters):
            sources, preset, config = [*stored.templates], None, None
    named: Sequence[TemplateSource | None] = [*sources] or [None]
    chosen = [choose("cnn", preset, config, template=each, **flags) for each in named]
    if isinstance(chosen[0], VideoParameters):
        raise InputError(f"{config} gives a video core's whole chain; leave out --template")
    if not (cores := [core for core in chosen if isinstance(core, TemplateParameters)]):
        raise InputError(f"{config} describes no template core; give --template")
    timed = with_times([core.template for core in cores], times)
    return [replace(core, template=each) for core, each in zip(cores, timed, strict=True)]


def _surprises(template: Template, source: Picture, result: Picture) -> dict[str, int]:
    cut = template.binary and np.count_nonzero(abs(source) < 1)
    decides = template.A[1][1] > 1 and template.time is None
    tied = decides and np.count_nonzero(abs(result) < 1)
    return {
        "This template is binary, so {:,} grey pixels counted as black or white.": int(cut),
        "{:,} pixels stayed grey, balanced between black and white.": int(tied),
    }


def apply_template(
    image: ArrayLike,
    template: TemplateSource,
    *,
    initial: ArrayLike | None = None,
    core: TemplateParameters = PRESETS["small"],
    backend: str = "golden",
    max_time: float | None = None,
    report: Report = lambda share: None,
) -> Filtered:
    """Run `template`, or the one of that name or file, for its `time` or until `image` settles.

    `image` and `initial` are `[row, column]`, from −1 (white) to +1 (black), or True for black.
    `core` gives the lanes, stages and word lengths. A template that never settles raises
    `WorkError`, and one that `core` would distort raises `InputError`.
    """
    check_backend(backend)
    if max_time is not None:
        check_range("max_time", max_time, 1, MAX_TIME)
    parameters = replace(core, template=load_template(template))
    one = parameters.codes.one
    source, start = starting_cells(parameters, image, initial)
    # The model goes first on every backend: it finds in seconds what would never settle.
    drive = drive_of(parameters.codes, source)
    if parameters.iterations is None:
        state, iterations = settle(parameters, start, drive, max_time, report)
    else:
        state, iterations = run_for_time(parameters, start, drive, report)
    clocks = None
    if backend != "golden":
        from hopcell.golden.cnn.images.passes import settle_on

        modelled, parameters = state, parameters.stopping_on_time
        with open_backend(parameters.circuit, backend) as device:
            state = settle_on(device, parameters, source, start, iterations, report)
            clocks = device.clocks or None
        if differing := np.count_nonzero(state != modelled):
            raise WorkError(f"the core differs from its model in {differing:,} cells")
    step = 2.0**-parameters.codes.shift
    return Filtered(state.clip(-one, one) / one, state, iterations, step, clocks)
