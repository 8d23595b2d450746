"""The parameters of the live core: a heat problem in whole numbers, and its registers."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Literal

from hopcell.golden.spec.cnn.cell import Cell, CellParameters, full_range
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.integers import settle_integers
from hopcell.golden.spec.registers import WORD_BITS, Register, signature_register

MAX_CELLS, MAX_KINDS, MAX_STAGES = 1 << 17, 1 << 13, 32
MAX_INPUTS, MAX_READINGS = 128, 128
LONGEST_NAME = 40

# A weighted sum is a sequence of terms, each an operand and its weight. The operands are numbered
# through the inputs, then the constant `ONE`, then the cells as readings. The sum is divided by
# 2**SUM_FRACTION and rounded half up.
Terms = tuple[tuple[int, int], ...]
ONE, SUM_FRACTION, MAX_WEIGHT_BITS = 1 << 30, 32, 96
# The places of two of the cell's coefficients. The others belong to the material.
SOURCE, KIND = 0, 1
WORD = Format(WORD_BITS)
# The bits of the `control` and `status` registers.
RUN, STREAM = 1, 2
BUSY, OVERFLOW, LATE = 1, 2, 4


@dataclass(frozen=True)
class LiveInput:
    """What the user writes: its `role`, the name of its region, and its code after reset."""

    role: Literal["initial", "ambient", "power"]
    name: str
    reset: int


@dataclass(frozen=True)
class Probe:
    name: str
    terms: Terms


@dataclass(frozen=True)
class CellKind:
    """What cells that are alike have in common.

    `material` has the codes of the cell's coefficients after the source and the kind. `source` is
    the heat that the inputs give it in a step. `held` is the reading of a cell that never changes.
    `peaks` numbers the peaks that it counts in.
    """

    material: tuple[int, ...]
    source: Terms
    held: int | None
    peaks: tuple[int, ...]


@dataclass(frozen=True)
class LiveParameters:
    """A grid that takes `stages` explicit steps of `step` in each pass. `choose` makes these.

    `runs` gives each of the `kinds` in turn with its number of cells, through a grid of `shape`
    planes, rows and columns. Those are the problem's `axes`, where the last is 2 and any that the
    problem lacks come first. `lines` has the cells' faces along x, y and z, and `grid_error` is how
    far they move a steady reading from that on a fitted grid, as a share of the range.

    A temperature's code counts in `2**-temperature_fraction`, and a power's likewise. The first
    input is the initial temperature, and the first peak is the body's.
    """

    cell: Cell
    shape: tuple[int, int, int]
    axes: tuple[int, int, int]
    lines: tuple[tuple[float, ...], ...]
    grid_error: float
    kinds: tuple[CellKind, ...]
    runs: tuple[tuple[int, int], ...]
    inputs: tuple[LiveInput, ...]
    peaks: tuple[str, ...]
    probes: tuple[Probe, ...]
    step: float
    temperature_fraction: int
    power_fraction: int
    stages: int = 1

    def __post_init__(self) -> None:
        settle_integers(self)
        check_range("stages", self.stages, 1, MAX_STAGES)
        check_range("the number of cells", self.cells * (min(self.shape) > 0), 2, MAX_CELLS)
        check_range("the number of different cells", len(self.kinds), 1, MAX_KINDS)
        check_range("the number of powers and ambients", len(self.inputs) - 1, 0, MAX_INPUTS - 1)
        check_range("the number of peaks", len(self.peaks), 1, MAX_READINGS)
        check_range("the number of probes", len(self.probes), 0, MAX_READINGS)
        check_range("step", self.step, 1e-300, 1e300)
        for fraction in self.temperature_fraction, self.power_fraction:
            check_range("a register's fraction", fraction, -900, 900)
        if not (self._has_its_cell() and self._has_its_grid()):
            raise InputError("these parameters do not belong together; make them from the problem")
        self.array  # noqa: B018  It checks the sizes of the line buffers.

    def _has_its_cell(self) -> bool:
        cell = self.cell
        if len(cell.layers) != 1 or cell.registers or len(cell.coefficients) <= KIND:
            return False
        forms = cell.coefficients[KIND + 1 :]
        return (
            self.spare_bits >= 0
            and _fit([len(self.kinds) - 1], cell.coefficients[KIND].width)
            and all(
                len(kind.material) == len(forms)
                and all(_fit([code], f.width) for code, f in zip(kind.material, forms, strict=True))
                and _are_terms(kind.source, len(self.inputs) + 1)
                and _fit([largest_sum(kind.source)], cell.coefficients[SOURCE].width)
                and _fit([kind.held or 0], WORD_BITS)
                and all(0 <= peak < len(self.peaks) for peak in kind.peaks)
                for kind in self.kinds
            )
        )

    def _has_its_grid(self) -> bool:
        roles = [each.role for each in self.inputs]
        return (
            sorted(self.axes) == [0, 1, 2]
            and prod(len(each) - 1 for each in self.lines) == self.cells
            and sum(count for _, count in self.runs) == self.cells
            and all(0 <= kind < len(self.kinds) and count > 0 for kind, count in self.runs)
            and roles == ["initial", *sorted(role for role in roles if role != "initial")]
            and _fit((each.reset for each in self.inputs), WORD_BITS)
            and all(_are_terms(each.terms, self.first_cell + self.cells) for each in self.probes)
        )

    @property
    def cells(self) -> int:
        return prod(self.shape)

    @property
    def first_cell(self) -> int:
        """The number of the first cell as an operand."""
        return len(self.inputs) + 1

    @property
    def spare_bits(self) -> int:
        """The bits that a cell's state has below those of its reading."""
        return self.cell.layers[0].width - WORD_BITS

    @cached_property
    def array(self) -> CellParameters:
        _, rows, columns = self.shape
        return CellParameters(self.cell, 1, self.stages, max(columns, 4), max(rows, 4))

    @cached_property
    def input_names(self) -> list[str]:
        """The names of the inputs' registers."""
        return _identifiers((each.role, each.name) for each in self.inputs)

    @cached_property
    def reading_names(self) -> list[str]:
        """The names of the readings' registers, in the order of the stream."""
        peaks = [("peak", name) for name in self.peaks]
        return _identifiers([*peaks, *(("probe", each.name) for each in self.probes)])

    @cached_property
    def registers(self) -> list[Register]:
        degrees, watts = (f"2**{-n}" for n in (self.temperature_fraction, self.power_fraction))
        meanings = {
            "initial": f"Writing it starts the next pass from this temperature, in {degrees}",
            "ambient": f"An ambient temperature, in {degrees}",
            "power": f"A region's total power, in {watts}",
        }
        return [
            signature_register(self),
            Register("control", "Bit 0 runs passes, and bit 1 streams readings", 2, writable=True),
            Register(
                "period", "Clocks from one pass to the next, or 0. Clears late", writable=True
            ),
            Register("advance", "Writing it makes so many passes", writable=True),
            Register("status", "Bit 0 is busy, bit 1 overflow and bit 2 late", 3),
            Register("passes", "Passes since the initial temperature"),
            *(
                Register(name, meanings[each.role], writable=True, signed=True, reset=each.reset)
                for name, each in zip(self.input_names, self.inputs, strict=True)
            ),
            *(
                Register(name, f"A reading, in {degrees}", signed=True, reset=self.inputs[0].reset)
                for name in self.reading_names
            ),
        ]


def largest_sum(terms: Terms) -> int:
    """A bound on a weighted sum's magnitude, whatever the operands are."""
    return (sum(abs(weight) for _, weight in terms) << WORD_BITS - 1 >> SUM_FRACTION) + 1


def _fit(codes: Iterable[int], width: int) -> bool:
    least, most = full_range(width)
    return all(least <= code <= most for code in codes)


def _are_terms(terms: Terms, operands: int) -> bool:
    is_known = all(0 <= operand < operands for operand, _ in terms)
    return bool(terms) and is_known and _fit((weight for _, weight in terms), MAX_WEIGHT_BITS)


def _identifiers(labels: Iterable[tuple[str, str]]) -> list[str]:
    """For each role and user's name, a different name that Verilog and C both take."""
    found: list[str] = []
    for role, name in labels:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        stem = "_".join([role, *re.findall(r"[a-z0-9]+", letters)])[:LONGEST_NAME].rstrip("_")
        choices = [stem, *(f"{stem}_{number}" for number in range(2, len(found) + 2))]
        found.append(next(each for each in choices if each not in found))
    return found
