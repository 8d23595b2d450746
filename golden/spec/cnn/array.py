"""Parameters of the iteration array, and the fields of its beats."""

from dataclasses import dataclass
from math import prod
from typing import Literal, get_args

from hopcell.golden.spec.cnn.job import MAX_COLUMNS
from hopcell.golden.spec.errors import InputError, check_known, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.integers import settle_integers

Weights = Literal["variable", "uniform"]

SOLVERS = ("multigrid", "two-layer", "richardson")
MAX_PLANE_CELLS = 1 << 16
MAX_RESIDENT_CELLS = 1 << 16
# A uniform cell drops one of this many numbers of bits to fit a narrow multiplier.
RANGES = 4
RUN_FIELDS = {"passes": 32, "threshold": 32, "load": 1, "read": 1}
STATUS_FIELDS = {"passes": 32, "residual": 32, "saturated": 1}


@dataclass(frozen=True)
class Resident:
    """A grid that stays in block RAM, with the problem that it was made for.

    `shape` is planes, rows and columns. `image` holds the codes of each cell field in turn. A
    state code stands for `offset + scale * code`. `passes` and `threshold` solve the problem to
    within `error` of its range.
    """

    shape: tuple[int, int, int]
    gain: int
    momentum: int = 0
    passes: int = 1
    threshold: int = 0
    offset: float = 0.0
    scale: float = 1.0
    error: float = 0.0
    image: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        check_range("the shortest side of a resident grid", min(self.shape), 1, MAX_COLUMNS)
        check_range("the cells of a resident grid", prod(self.shape), 1, MAX_RESIDENT_CELLS)
        check_range("passes", self.passes, 0, 2**32 - 1)
        check_range("threshold", self.threshold, 0, 2**32 - 1)


@dataclass(frozen=True)
class ArrayParameters:
    """An array `lanes` cells wide and `stages` sweeps deep.

    With `variable` weights each cell streams in with its own source and weights. With `uniform`
    weights only the state streams, and a stage is one step of five-point diffusion.

    The line buffers hold `columns` cells a row and, with three `axes`, `rows` rows a plane.
    `operand_width` is how much of the Laplacian a uniform cell's multiplier takes. A second
    layer keeps each cell's last change, for Chebyshev's iteration.
    """

    weights: Weights = "variable"
    axes: int = 2
    lanes: int = 1
    stages: int = 4
    columns: int = 256
    rows: int = 64
    width: int = 32
    weight_width: int = 18
    operand_width: int = 32
    layers: int = 1
    resident: Resident | None = None

    def __post_init__(self) -> None:
        settle_integers(self)
        check_known("weights", self.weights, get_args(Weights))
        check_range("axes", self.axes, 2, 2 if self.uniform else 3)
        check_range("layers", self.layers, 1, 1 if self.uniform else 2)
        check_range("lanes", self.lanes, 1, 16)
        check_range("stages", self.stages, 1, 256)
        check_range("columns", self.columns, 4, MAX_COLUMNS)
        check_range("rows", self.rows, 4, MAX_PLANE_CELLS)
        check_range("width", self.width, 16, 29 if self.uniform else 32)
        check_range("weight_width", self.weight_width, 12, 28)
        check_range("operand_width", self.operand_width, 12, 32)
        if self.axes == 3:
            check_range("columns times rows", self.columns * self.rows, 1, MAX_PLANE_CELLS)
        if self.resident:
            self._check_resident(self.resident)

    def _check_resident(self, resident: Resident) -> None:
        planes, rows, columns = resident.shape
        fits = rows <= self.rows if self.axes == 3 else planes == 1
        if self.uniform or columns > self.columns or not fits:
            raise InputError("a resident grid needs variable weights and line buffers that hold it")
        if len(resident.image) not in (0, prod(resident.shape) * len(self.cell_fields)):
            raise InputError("the resident image does not match the grid and the cell's fields")
        for name in ("gain", "momentum"):
            check_range(name, getattr(resident, name), 0, self.gain.max_code)

    @property
    def uniform(self) -> bool:
        return self.weights == "uniform"

    @property
    def state(self) -> Format:
        """States and sources. Stable diffusion cannot grow, so a uniform cell does not clamp."""
        return Format(self.width, self.width - 1, overflow="wrap" if self.uniform else "saturate")

    @property
    def weight(self) -> Format:
        """A variable cell's weights. They leave a multiplier's sign bit free."""
        return Format(self.weight_width - 1, self.weight_width - 2, signed=False)

    @property
    def gain(self) -> Format:
        """A stage's gain and momentum."""
        if self.uniform:
            return Format(self.weight_width - 1, self.weight_width, signed=False)
        return Format(17, 14, signed=False)

    @property
    def shifts(self) -> tuple[int, ...]:
        """The numbers of low bits that a uniform cell may drop from its Laplacian."""
        excess = max(self.width + 3 - self.operand_width, 0)
        return tuple(-(-excess // (RANGES - 1)) * index for index in range(RANGES))

    @property
    def layer_fields(self) -> dict[str, Format]:
        """What a sweep changes in a cell. Like all fields, lowest bits first."""
        return dict.fromkeys(("state", "change")[: self.layers], self.state)

    @property
    def cell_fields(self) -> dict[str, Format]:
        """A cell on its way in."""
        if self.uniform:
            return self.layer_fields
        weights = ("centre", "west", "east", "north", "south", "back", "front")[: 2 * self.axes + 1]
        return self.layer_fields | {"source": self.state} | dict.fromkeys(weights, self.weight)

    @property
    def lane_bits(self) -> tuple[int, int]:
        """The width of a cell on its way in, and on its way out."""
        return sum(form.width for form in self.cell_fields.values()), self.layers * self.width

    @property
    def setting_fields(self) -> dict[str, Format]:
        """What a stage keeps for a whole job. `odd` has a bit for west, east, north and south."""
        if self.uniform:
            return {"gain": self.gain, "odd": Format(4, signed=False)}
        return dict.fromkeys(("gain", "momentum")[: self.layers], self.gain)


PRESETS = {
    "small": ArrayParameters(),
    "fast": ArrayParameters(
        "uniform", lanes=2, stages=64, columns=1024, width=27, operand_width=18
    ),
}
