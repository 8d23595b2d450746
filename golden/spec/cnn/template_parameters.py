"""The parameters of the template core, its number formats and its registers."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from hopcell.golden.spec.cnn.job import MAX_COLUMNS
from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_codes import Codes, distortion, encode
from hopcell.golden.spec.cnn.template_library import TEMPLATES
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import MAX_WIDTH, Format
from hopcell.golden.spec.integers import settle_integers
from hopcell.golden.spec.registers import WORD_BITS, Register

GREY_PRECISION = 16
# Where neighbours compete, cells pass near unstable balances, and rounding can stop one there.
# In a halftone that leaves 1 pixel in 13,000 grey at 16 bits.
COMPETING_PRECISION = 28
MAX_PRECISION = 32
# Weights that no shorter fraction holds exactly get at least this one.
FINE_FRACTION = 20
# A run-time core's weights fill one input of an 18 × 18 multiplier, and reach ±16.
RUN_TIME_FRACTION = 13
RUN_TIME_SHIFT_BITS = 3

PLACES = ("nw", "n", "ne", "w", "c", "e", "sw", "s", "se")


@dataclass(frozen=True)
class TemplateParameters:
    """A core that takes `lanes` cells a clock through `stages` iterations of `template`.

    The line buffers hold `columns` cells a row. With `run_time`, the template sits in registers,
    and `template` is what they hold after reset.

    `precision` is the bits of a cell value's magnitude. It and `weight_fraction` are chosen when
    absent. `weight_width` is the size of a run-time core's weight registers.
    """

    template: Template
    lanes: int = 1
    stages: int = 4
    columns: int = 512
    run_time: bool = False
    precision: int | None = None
    weight_fraction: int | None = None
    weight_width: int = 18

    def __post_init__(self) -> None:
        settle_integers(self)
        check_range("lanes", self.lanes, 1, 16)
        check_range("stages", self.stages, 1, 128)
        # A tile must keep some cells between its two halos.
        check_range("columns", self.columns, 2 * self.stages + 2 + self.lanes, MAX_COLUMNS)
        check_range("weight_width", self.weight_width, 2, WORD_BITS)
        if self.precision is not None:
            check_range("precision", self.precision, 1, MAX_PRECISION)
        if self.weight_fraction is not None:
            check_range("weight_fraction", self.weight_fraction, 0, MAX_PRECISION)

    @cached_property
    def codes(self) -> Codes:
        """The template in the shortest words that leave it unchanged.

        A template that the core cannot hold is refused here and not on construction, so that a
        file may set word lengths for a template that is named later.
        """
        *finer, coarsest = self._shifts()
        for shift in finer:
            with suppress(InputError):
                return self._codes_for(shift)
        return self._codes_for(coarsest)

    def _codes_for(self, shift: int) -> Codes:
        for precision, fraction in self._word_lengths():
            codes = replace(encode(self.template, precision, fraction), shift=shift)
            if not (fault := distortion(self.template, codes)):
                self._check_sizes(codes)
                return codes
        can_grow = precision < MAX_PRECISION and fraction < MAX_PRECISION
        raise InputError(
            f"a core with precision {precision} and weight_fraction {fraction} cannot hold this "
            f"template: {fault}" + ("; give it longer words" if can_grow else "")
        )

    def _shifts(self) -> range:
        """The steps to try, finest first. The words may be too short for the best one."""
        best = self.template.shift
        if self.template.step is not None:
            return range(best, best + 1)
        needed = self.template.coarse_shift if self.template.time is None else best
        finest = min(best, max(needed, (1 << RUN_TIME_SHIFT_BITS) - 1)) if self.run_time else best
        return range(finest, min(needed, finest) - 1, -1)

    def _word_lengths(self) -> list[tuple[int, int]]:
        least = COMPETING_PRECISION if self.template.competes else GREY_PRECISION
        precisions = [1, *range(least, MAX_PRECISION + 1)]
        weights = np.array([self.template.A, self.template.B])
        exact = [bits for bits in range(FINE_FRACTION) if not (np.ldexp(weights, bits) % 1).any()]
        fractions = exact[:1] or list(range(FINE_FRACTION, MAX_PRECISION + 1))
        if self.run_time:
            precisions, fractions = [GREY_PRECISION], [RUN_TIME_FRACTION]
        if self.precision is not None:
            precisions = [self.precision]
        if self.weight_fraction is not None:
            fractions = [self.weight_fraction]
        return sorted(product(precisions, fractions), key=sum)

    @property
    def iterations(self) -> int | None:
        """How many reach the template's time, if it has one."""
        time = self.template.time
        return None if time is None else round(time * 2**self.codes.shift)

    @property
    def stopping_on_time(self) -> "TemplateParameters":
        """This core, or the largest with fewer stages whose passes end at the template's time."""
        fitting = (n for n in range(self.stages, 0, -1) if not (self.iterations or 0) % n)
        return replace(self, stages=next(fitting))

    @property
    def circuit(self) -> "TemplateParameters":
        """The same for all cores that differ only in what their registers hold after reset."""
        return replace(self, template=Template(binary=True)) if self.run_time else self

    @property
    def pixel(self) -> Format:
        """The format of u and y."""
        return _holding(self.codes.one)

    @property
    def bias(self) -> Format:
        """The format of a run-time core's z, which reaches as far as its weights do."""
        return Format(self._bias_width(self.codes))

    @property
    def drive(self) -> Format:
        """The format of B*u + z. In a run-time core it holds ten terms of any size."""
        return Format(self.bias.width + 4) if self.run_time else _holding(self.codes.largest_drive)

    @property
    def state(self) -> Format:
        """The format of x. No template that the core accepts can leave it."""
        return self._state(self.codes)

    @property
    def result_fields(self) -> dict[str, Format]:
        """A cell on its way out, lowest bits first. `moved` is set if the last stage changed x."""
        return {"state": self.state, "moved": Format(1, signed=False)}

    @property
    def cell_fields(self) -> dict[str, Format]:
        """A cell on its way in. `source` is the image, or its drive in a run-time core."""
        return self.result_fields | {"source": self.drive}

    def registers(self, codes: Codes, control: bool = False) -> list[Register]:
        """A run-time core's registers, each with what `codes` need of it as its reset value."""
        zero_flux = int(codes.border == "zero-flux")
        weights = [
            (f"{name.lower()}_{place}", f"Weight {place} of {name}", self.weight_width, True, code)
            for name, matrix in (("A", codes.feedback), ("B", codes.control))
            for place, code in zip(PLACES, matrix, strict=True)
        ]
        others = [
            ("z", "The bias", self.bias.width, True, codes.bias),
            ("boundary", "u and y outside the frame", self.pixel.width, True, codes.boundary),
            ("zero_flux", "1 repeats the frame's edge outside it instead", 1, False, zero_flux),
            ("shift", "The time step is 2**-shift", RUN_TIME_SHIFT_BITS, False, codes.shift),
            ("control", "1 makes a pass turn an image into its drive", 1, False, int(control)),
        ]
        return [
            Register(name, text, width, writable=True, signed=signed, reset=code)
            for name, text, width, signed, code in weights + others
        ]

    def _bias_width(self, codes: Codes) -> int:
        return codes.one.bit_length() + max(self.weight_width - codes.weight_fraction, 1)

    def _check_sizes(self, codes: Codes) -> None:
        if self.run_time:
            self._check_registers(codes)
        if (bits := self._state(codes).width + codes.weight_fraction + 1) > MAX_WIDTH:
            raise InputError(f"this template's sums need {bits} bits; the limit is {MAX_WIDTH}")

    def _state(self, codes: Codes) -> Format:
        # A run-time core's x holds nineteen terms of any size.
        return (
            Format(self._bias_width(codes) + 5) if self.run_time else _holding(codes.largest_state)
        )

    def _check_registers(self, codes: Codes) -> None:
        if (bits := self._bias_width(codes)) > WORD_BITS:
            raise InputError(f"z would need {bits} bits, but a register has {WORD_BITS}")
        if codes.shift >> RUN_TIME_SHIFT_BITS:
            raise InputError(
                f"this template needs a step of 1/{2**codes.shift}, too small for a run-time core"
            )
        largest = max(map(abs, codes.feedback + codes.control))
        if largest >> (self.weight_width - 1) or abs(codes.bias) >> (bits - 1):
            reach = 2.0 ** (self.weight_width - 1 - codes.weight_fraction)
            raise InputError(
                f"this run-time core holds only numbers between -{reach:g} and {reach:g}; "
                "raise weight_width or lower weight_fraction"
            )


def _holding(largest: int) -> Format:
    return Format(largest.bit_length() + 1)


PRESETS = {
    "small": TemplateParameters(TEMPLATES["smooth"]),
    "fast": TemplateParameters(TEMPLATES["smooth"], lanes=2, stages=16, columns=1024),
}
