"""The video variant of the `cnn` core."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.cnn.video import (
    MAX_ITERATIONS,
    MAX_ROWS,
    MIN_COLUMNS,
    PIXEL_BITS,
    PRESETS,
    VideoParameters,
)
from hopcell.golden.spec.errors import check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.registers import signature_register
from hopcell.tools.cnn.capacity import flip_flops_of, shortfall
from hopcell.tools.cnn.images.templates import load_template, with_times
from hopcell.tools.cnn.template_core import TEMPLATE_FLAG
from hopcell.tools.flow.core import Constant, Core, Driver, Facts, Flag, allow_unused_components


class VideoCore(Core[VideoParameters]):
    parameters = VideoParameters
    bench = "cnn_video"
    flags = (
        Flag("video", bool, "Filter AXI4-Stream video with a chain of templates."),
        replace(TEMPLATE_FLAG, help=f"{TEMPLATE_FLAG.help} Video takes several.", repeated=True),
        Flag("time", float, "For video, each template's time. inf lets one settle.", repeated=True),
        Flag("stages", int, "For video, the most iterations of each template."),
        Flag("columns", int, "For video, the pixels in a line, at most.  [default: 1920]"),
        Flag("rows", int, "For video, the lines in a frame.  [default: 1080]"),
    )
    presets = tuple(PRESETS)
    sim_count = 1000
    kept_count = 130

    def preset(self, name: str) -> VideoParameters:
        return PRESETS[name]

    def customise(self, base: VideoParameters, flags: Mapping[str, Any]) -> VideoParameters:
        from hopcell.golden.cnn.video.iterations import in_stages

        named = [load_template(source) for source in flags.get("template", ())]
        templates = with_times(named or base.templates, flags.get("time", ()))
        if (stages := flags.get("stages")) is not None:
            check_range("stages", stages, 1, MAX_ITERATIONS)
            # A preset's own times give way, and those that the user gave do not.
            if not (named or "time" in flags):
                templates = [replace(each, time=None) for each in templates]
            templates = [in_stages(each, stages) for each in templates]
        size = {name: flags[name] for name in ("columns", "rows") if name in flags}
        parameters = replace(base, templates=tuple(templates), **size)
        _iterations(parameters)
        return parameters

    def component(self, parameters: VideoParameters) -> Any:
        from hopcell.gateware.cnn.video.filter import VideoFilter

        return VideoFilter(parameters, _iterations(parameters))

    def facts(self, parameters: VideoParameters) -> Facts:
        allow_unused_components()
        core, iterations = self.component(parameters), _iterations(parameters)
        columns, lines = parameters.columns, len(core.buffers)
        queue = PIXEL_BITS + 3, 2 * core.clocks
        steps = [2.0**-link.codes.shift for link in parameters.chain]
        times = (f"{count * step:g}" for count, step in zip(iterations, steps, strict=True))
        # Each bit that an adder gives is registered, so flip-flops run out before LUTs do.
        flip_flops = sum(count * flip_flops_of(stage) for stage, count in core.distinct_stages)
        summary = (
            f"A filter for 8-bit grey AXI4-Stream video of up to {columns} pixels a line. Its "
            f"Chua-Yang templates run for {' + '.join(times)} time constants in "
            f"{' + '.join(map(str, iterations))} iterations, which delays the picture by {lines} "
            f"line{'s' * (lines != 1)}."
        ) + shortfall([queue, *((bits, columns) for bits in core.buffers)], flip_flops=flip_flops)
        templates = [
            {"iterations": count, "step": step, "codes": link.codes}
            for link, count, step in zip(parameters.chain, iterations, steps, strict=True)
        ]
        return Facts(
            summary,
            latency=core.clocks + lines * columns,
            formats={"pixel": Format(PIXEL_BITS, signed=False, rounding="half-even")},
            rate={"updates_per_clock": sum(iterations)},
            registers=parameters.registers(iterations),
            details={"lines": lines, "templates": templates},
        )

    def driver(self, parameters: VideoParameters) -> Driver:
        constants = (
            Constant("build", "What the checksum reads", signature_register(parameters).reset),
            Constant("min_columns", "The shortest line", MIN_COLUMNS),
            Constant("max_columns", "The longest line", parameters.columns),
            Constant("max_rows", "The most lines in a frame", MAX_ROWS),
            Constant("templates", "The length of the chain", len(parameters.templates)),
            Constant("max_iterations", "Those built for each template", _iterations(parameters)),
        )
        return Driver(Path(__file__).parent, constants)

    def vectors(self, parameters: VideoParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.cnn.video.vectors import video_vectors

        return video_vectors(parameters, count, seed)


def _iterations(parameters: VideoParameters) -> list[int]:
    from hopcell.golden.cnn.video.iterations import iterations_of

    return iterations_of(parameters)


CORE = VideoCore()
