"""What one template of a video chain is made of: its drive, its iterations and its rounding.

A stage has line buffers only if it looks at neighbours, and they hold no more than it needs.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Shape, ShapeLike, Value, signed
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.template_step import (
    CLIP_CLOCKS,
    bounded,
    clipped,
    euler_step,
    fixed_rules,
)
from hopcell.gateware.cnn.window import LEAD, mark_layout, windows
from hopcell.gateware.pipeline import delayed, registered
from hopcell.golden.spec.cnn.template_codes import Codes
from hopcell.golden.spec.cnn.template_parameters import TemplateParameters
from hopcell.golden.spec.cnn.video import PIXEL_BITS

CENTRE = 4
# Black is 255 * 257 units, or that times a power of two.
UNIT_BITS = 16


def cell_layout(codes: Codes) -> StructLayout:
    """x, and the drive unless it is the same in every cell."""
    drive = {"drive": _holding(codes.picture_drive)} if any(codes.control) else {}
    return StructLayout({"state": _holding(codes.picture_state), **drive})


def _holding(largest: int) -> Shape:
    return signed(largest.bit_length() + 1)


def _looks_around(weights: Sequence[int]) -> bool:
    return any(weight for place, weight in enumerate(weights) if place != CENTRE)


class VideoStage(wiring.Component):
    """Turns `i` into `o` in `clocks`, and a row later if it has `buffer_bits` for each column.

    `i_early` and `o_early` mark them two clocks ahead.
    """

    def __init__(
        self, given: ShapeLike, result: ShapeLike, clocks: int, buffer_bits: int = 0, **more: Any
    ) -> None:
        self.clocks, self.buffer_bits = clocks + bool(buffer_bits), buffer_bits
        marks = {"i_early": In(mark_layout(1)), "o_early": Out(mark_layout(1))}
        super().__init__({"i": In(given), "o": Out(result), **marks, **more})

    def _window(
        self, m: Module, value: Value, carried: list[Any], columns: int, clocks_before: int = 0
    ) -> tuple[Any, list[Any]]:
        """The neighbourhood of `value`, with `carried` at its centre. Drives `o_early`."""
        early = delayed(m, self.i_early, clocks_before, name="early_mark")
        mark, (window,), carried = windows(m, early, [value], carried, columns, in_blocks=True)
        self._pass_mark(m, mark, self.clocks - clocks_before - 1 - LEAD)
        return window, carried

    def _pass_mark(self, m: Module, mark: Any, clocks: int) -> None:
        m.d.comb += self.o_early.eq(delayed(m, mark, clocks, name="mark_out"))


class DriveStage(VideoStage):
    """Makes a cell of each pixel: the state x that it starts from, and its drive B*u + z."""

    def __init__(self, link: TemplateParameters, columns: int) -> None:
        self._link, self._columns, codes = link, columns, link.codes
        self._rule, _ = fixed_rules(link)
        # A binary template needs only a pixel's top bit.
        self._kept_bits = 1 if link.template.binary else PIXEL_BITS
        buffer_bits = 2 * self._kept_bits * _looks_around(codes.control)
        self._step_clocks = self._rule.clocks if any(codes.control) else 0
        super().__init__(PIXEL_BITS, cell_layout(codes), self._step_clocks, buffer_bits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        codes, initial, pixel = self._link.codes, self._link.template.initial, self.i
        pixel = pixel[-self._kept_bits :]
        if self.buffer_bits:
            window, _ = self._window(m, pixel, [], self._columns)
            pixel = window.cells[1][1]
            window.cells[:] = [[self._code(each) for each in row] for row in window.cells]
            inputs = bounded(m, self._rule, window, "image")
        else:
            self._pass_mark(m, self.i_early, self.clocks)
        if any(codes.control):
            if not self.buffer_bits:
                inputs = [registered(m, self._code(pixel), "image_centre")] * 9
            zero = Const(0, self.o.drive.shape())
            drive, _ = euler_step(m, self._rule, inputs, zero, zero, "drive")
            m.d.comb += self.o.drive.eq(drive)
        if isinstance(initial, str):
            pixel = delayed(m, pixel, self._step_clocks, name="kept_pixel")
            m.d.comb += self.o.state.eq(self._code(pixel if initial == "image" else ~pixel))
        else:
            m.d.comb += self.o.state.eq(round(initial * codes.one))
        return m

    def _code(self, pixel: Value) -> Value:
        one = self._link.codes.one
        if self._link.template.binary:
            return Mux(pixel, -one, one)
        # 65,535 − 514 * pixel is the inverted byte twice over, and so takes no adder.
        code = Cat(Const(1, 1), ~pixel, ~pixel[:-1], pixel[-1]).as_signed()
        return code.shift_left(one.bit_length() - UNIT_BITS)


class IterationStage(VideoStage):
    """Moves x by `(A*y + drive − x) * 2**-shift`, rounded towards zero, unless told to `hold`."""

    def __init__(self, link: TemplateParameters, columns: int) -> None:
        self._link, self._columns, codes = link, columns, link.codes
        _, self._rule = fixed_rules(link)
        cell = cell_layout(codes)
        # Where x can never pass black or white, it is its own y.
        self._clip_clocks = CLIP_CLOCKS * (codes.picture_state > codes.one)
        self._carried = [name for name, _ in cell if name != "state" or self._clip_clocks]
        bits = 2 * link.pixel.width + sum(cell[name].width for name in self._carried)
        clocks = self._clip_clocks + self._rule.clocks
        super().__init__(cell, cell, clocks, bits * _looks_around(codes.feedback), hold=In(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        codes, rule = self._link.codes, self._rule.holding(registered(m, self.hold, "is_held"))
        output = clipped(m, self.i.state, codes.one, "cell") if self._clip_clocks else self.i.state
        carried = [
            delayed(m, self.i[name], self._clip_clocks, name=f"entering_{name}")
            for name in self._carried
        ]
        if self.buffer_bits:
            window, carried = self._window(m, output, carried, self._columns, self._clip_clocks)
            output, outputs = window.cells[1][1], bounded(m, rule, window, "cell")
        else:
            self._pass_mark(m, self.i_early, self.clocks)
            outputs = [registered(m, output, "cell_output_c")] * 9
        cell = {"state": output, "drive": rule.bias} | dict(
            zip(self._carried, carried, strict=True)
        )
        state, _ = euler_step(m, rule, outputs, cell["state"], cell["drive"], "cell")
        m.d.comb += self.o.state.eq(state)
        if "drive" in self._carried:
            m.d.comb += self.o.drive.eq(delayed(m, cell["drive"], rule.clocks, name="kept_drive"))
        return m


class RoundingStage(VideoStage):
    """Gives the grey level that is nearest to each cell's y. Of two, it takes the even one."""

    def __init__(self, link: TemplateParameters) -> None:
        self._one = link.codes.one
        super().__init__(cell_layout(link.codes), PIXEL_BITS, CLIP_CLOCKS + 3)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._pass_mark(m, self.i_early, self.clocks)
        output, one = clipped(m, self.i.state, self._one, "cell"), self._one
        if one == 1:
            output, one = Mux(output[0], Mux(output[-1], -65_535, 65_535), 0), 65_535
        # A level is 2 * 257 units. Half a level is added, and the sum is divided by both factors.
        fraction = one.bit_length() - UNIT_BITS
        raised = registered(m, (one + (257 << fraction) - output)[: fraction + 18], "raised")
        halved = raised[fraction + 1 :]
        nearest = registered(m, (halved - halved[8:])[8:16], "nearest_level")
        is_tie = registered(m, ~raised[: fraction + 1].any() & (halved[8:] == halved[:8]))
        m.d.comb += self.o.eq(registered(m, Cat(nearest[0] & ~is_tie, nearest[1:]), "level"))
        return m
