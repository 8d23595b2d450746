"""Values too faint for any format, such as the leading edge that pulls a reaction front along.

Where a field is that faint, its equation is linear. So the host splits the faint values into bands
by their size, the array steps each band scaled up, and the host adds the results. The host keeps
the sum in float64 for its exponents, but takes no step itself.
"""

from collections.abc import Sequence

import numpy as np

from hopcell.golden.cnn.cells.model import Fields, Stepper
from hopcell.golden.cnn.cells.wavefront import Integers
from hopcell.golden.cnn.equations.trial import Trial
from hopcell.golden.spec.cnn.cell import Cell

# Values that are so many bits below their format's range count as linear. Below a band's least
# value lie guard bits, for its rounding and for what spreads out from it before the next split.
LINEAR_BITS, GUARD_BITS, FEWEST_BAND_BITS = 21, 22, 8
# The stages from one split to the next.
SPLIT_STAGES = 16


def band_bits(cell: Cell) -> int:
    return cell.layers[0].width - LINEAR_BITS - GUARD_BITS


def faint_layers(trial: Trial, cell: Cell) -> list[int]:
    """The fields that start near 0 somewhere, and their changes, if the cell is wide enough."""
    stepping = trial.stepping
    faint = [
        index
        for index, layer in enumerate(stepping.layers)
        if abs(stepping.start[own := layer.scale_of]).min()
        < 2.0 ** (GUARD_BITS - cell.layers[own].fraction)
    ]
    return faint if band_bits(cell) >= FEWEST_BAND_BITS else []


def runs_for(bands: int) -> int:
    """The array's runs of each step: the bands, the rest, and one without the faint fields."""
    return bands + 2 if bands else 1


class BandedStepper:
    """A `Stepper` whose `faint` layers hold fractions of a code, in so many `bands`."""

    def __init__(self, stepper: Stepper, cell: Cell, faint: Sequence[int], bands: int) -> None:
        self._stepper, self._faint = stepper, list(faint)
        self._scales = np.ldexp(1.0, band_bits(cell) * np.arange(1, bands + 1))
        self.layers = np.empty_like(stepper.layers, np.float64)

    def load(self, layers: Sequence[Fields] | Fields) -> None:
        for target, values in zip(self.layers, layers, strict=True):
            target[...] = values

    def load_coefficient(self, index: int, codes: Fields) -> None:
        self._stepper.load_coefficient(index, codes)

    def advance(self, registers: Integers) -> bool:
        starts = range(0, len(registers), SPLIT_STAGES)
        return any(self._in_bands(registers[at : at + SPLIT_STAGES]) for at in starts)

    def _in_bands(self, registers: Integers) -> bool:
        stepper, faint, rest = self._stepper, self._faint, self.layers[self._faint]
        codes = np.rint(self.layers).astype(np.int64)

        def overflows(values: Fields | float) -> bool:
            codes[faint] = np.rint(values)
            stepper.load(codes)
            return stepper.advance(registers)

        if overflows(np.where(taken := abs(rest) >= 2.0**GUARD_BITS, rest, 0)):
            return True
        self.layers[...] = stepper.layers
        # What sources and sides add is in every run, and must count only once.
        if overflows(0):
            return True
        background = stepper.layers[faint]
        for scale in self._scales:
            rest[taken] = 0
            taken = (abs(rest) >= 2.0**GUARD_BITS / scale) | (scale == self._scales[-1])
            if overflows(np.where(taken, rest * scale, 0)):
                return True
            self.layers[faint] += (stepper.layers[faint] - background) / scale
        return False
