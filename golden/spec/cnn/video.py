"""The parameters of the video core, and its registers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_library import TEMPLATES
from hopcell.golden.spec.cnn.template_parameters import TemplateParameters
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.integers import settle_integers
from hopcell.golden.spec.registers import Register, signature_register

PIXEL_BITS, SIDE_BITS = 8, 16
# A line buffer needs three clocks to write a word back, and the row counter as many to move on.
MIN_COLUMNS, MAX_COLUMNS, MAX_ROWS = 4, 1 << 14, (1 << SIDE_BITS) - 1
MAX_TEMPLATES, MAX_ITERATIONS = 16, 255

COUNTERS = {
    "frames_in": "Frames begun",
    "frames_out": "Frames whose last pixel has left",
    "short_lines": "Lines whose tlast came early",
    "long_lines": "Lines whose tlast came late or never",
    "short_frames": "Frames that the next tuser cut short",
    "long_frames": "Frames that were followed by pixels without tuser",
}


@dataclass(frozen=True)
class VideoParameters:
    """A core that runs each of `templates` in turn on 8-bit grey video, one pixel a clock.

    `columns` and `rows` are the frame's size after reset, and no frame can have more `columns`.
    A template runs for its `time`. One that is sure to settle soon needs none.
    """

    templates: tuple[Template, ...]
    columns: int = 1920
    rows: int = 1080

    def __post_init__(self) -> None:
        settle_integers(self)
        object.__setattr__(self, "templates", tuple(self.templates))
        check_range("the number of templates", len(self.templates), 1, MAX_TEMPLATES)
        check_range("columns", self.columns, MIN_COLUMNS, MAX_COLUMNS)
        check_range("rows", self.rows, 1, MAX_ROWS)
        if any(template.boundary == "periodic" for template in self.templates):
            raise InputError("a periodic boundary needs a frame buffer, and video has none")

    @cached_property
    def chain(self) -> list[TemplateParameters]:
        """Each template with the step and the word lengths that `filter` gives it."""
        return [TemplateParameters(template) for template in self.templates]

    def registers(self, iterations: Sequence[int]) -> list[Register]:
        """The register map of a core that has so many `iterations` of each template."""
        size = size_word(self.columns, self.rows)
        return [
            signature_register(self),
            Register("enable", "0 drops every frame that begins", 1, writable=True, reset=1),
            Register(
                "size", "Columns in the low half, rows in the high", writable=True, reset=size
            ),
            *(Register(name, description) for name, description in COUNTERS.items()),
            *(
                Register(
                    f"iterations{index}",
                    f"Iterations of template {index}, up to {count}",
                    MAX_ITERATIONS.bit_length(),
                    writable=True,
                    reset=count,
                )
                for index, count in enumerate(iterations)
            ),
        ]


def size_word(columns: int, rows: int) -> int:
    return rows << SIDE_BITS | columns


def lasting(template: Template, iterations: int) -> Template:
    """`template`, stopped after so many of the steps that it would take to settle."""
    step = 2.0**-template.shift
    return replace(template, step=step, time=iterations * step)


PRESETS = {
    "small": VideoParameters((lasting(TEMPLATES["smooth"], 2), lasting(TEMPLATES["blur"], 1))),
    "fast": VideoParameters((lasting(TEMPLATES["smooth"], 16),)),
}
