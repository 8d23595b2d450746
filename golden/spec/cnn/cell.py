"""A cell as a graph of fixed-point operations, and the array that is generated from it.

Every value is a signed integer. With `a`, `b` and `c` for a node's operands:

| `op` | Result |
|---|---|
| `layer`, `coefficient`, `register` | The input of that kind whose index is `value` |
| `constant` | `value` |
| `add`, `subtract` | `a + b`, `a − b` |
| `multiply` | `a · b / 2**value`, rounded half up |
| `round` | `a / 2**value`, rounded half up |
| `shift` | `a / 2**value`, rounded down. `value` may be 0 or negative |
| `low` | The lowest `width` bits of `a` |
| `less` | −1 if `a < b`, and otherwise 0 |
| `select` | `b` if `a` is not 0, and otherwise `c` |
| `next`, `previous` | `a` in that neighbour along the axis `value`, or `b` if there is none |
| `lookup` | The item of table `value` at `a`, modulo the table's length |

A result that does not fit the node's `width` wraps, and the cell reports an overflow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from hopcell.golden.spec.cnn.array import MAX_PLANE_CELLS
from hopcell.golden.spec.cnn.job import MAX_COLUMNS
from hopcell.golden.spec.errors import InputError, check_known, check_range
from hopcell.golden.spec.fixed import MAX_WIDTH, Format
from hopcell.golden.spec.integers import settle_integers

# The least and the greatest code.
Bounds = tuple[int, int]

INPUTS = ("layer", "coefficient", "register")
NEIGHBOURS = {"next": 1, "previous": -1}
OPERAND_COUNTS = (
    dict.fromkeys((*INPUTS, "constant"), 0)
    | dict.fromkeys(("round", "shift", "low", "lookup"), 1)
    | dict.fromkeys(("add", "subtract", "multiply", "less", *NEIGHBOURS), 2)
    | {"select": 3}
)
# A frame's axes.
PLANES, ROWS, COLUMNS = range(3)
MAX_NODES, MAX_REACH, MAX_TABLE_LENGTH = 4000, 4, 1 << 12


@dataclass(frozen=True)
class Node:
    """One operation. `operands` are the indices of earlier nodes."""

    op: str
    operands: tuple[int, ...]
    width: int
    value: int = 0


@dataclass(frozen=True)
class Input:
    """A signed code of `width` bits that stands for `code / 2**fraction` of its `meaning`."""

    meaning: str
    width: int
    fraction: int = 0

    @property
    def port(self) -> Format:
        return Format(self.width, overflow="wrap")


@dataclass(frozen=True)
class Cell:
    """One step of one cell: `results` names the node that gives each layer its next value.

    Layers and coefficients stream in with each cell. Registers hold still in a stage for a whole
    job. `scheme` and `signature` say which equations the graph was compiled from.
    """

    layers: tuple[Input, ...]
    coefficients: tuple[Input, ...]
    registers: tuple[Input, ...]
    nodes: tuple[Node, ...]
    results: tuple[int, ...]
    tables: tuple[tuple[int, ...], ...] = ()
    scheme: str = ""
    signature: str = ""

    def __post_init__(self) -> None:
        check_range("the number of a cell's layers", len(self.layers), 1, 16)
        check_range("the number of a cell's nodes", len(self.nodes), 1, MAX_NODES)
        for each in (*self.layers, *self.coefficients, *self.registers):
            check_range("an input's width", each.width, 1, MAX_WIDTH)
            check_range("an input's fraction", each.fraction, -1000, 1000)
        for table in self.tables:
            if not 2 <= len(table) <= MAX_TABLE_LENGTH or len(table).bit_count() != 1:
                raise InputError(f"a table's length must be a power of 2 up to {MAX_TABLE_LENGTH}")
        for index, node in enumerate(self.nodes):
            self._check_node(index, node)
        named = sorted((node.op, node.value) for node in self.nodes if node.op in INPUTS)
        if named != sorted((kind, n) for kind in INPUTS for n in range(len(self.inputs(kind)))):
            raise InputError("a cell needs one node for each of its inputs")
        widths = [self.nodes[n].width for n in self.results if 0 <= n < len(self.nodes)]
        if len(widths) != len(self.results) or widths != [each.width for each in self.layers]:
            raise InputError("a cell needs a result of the same width for each layer")
        check_range("how many cells away a step looks", max(self.reach), 0, MAX_REACH)

    def _check_node(self, index: int, node: Node) -> None:
        name = f"node {index}"
        check_known("operation", node.op, OPERAND_COUNTS)
        check_range(f"the width of {name}", node.width, 1, MAX_WIDTH)
        earlier = all(0 <= operand < index for operand in node.operands)
        if not earlier or len(node.operands) != OPERAND_COUNTS[node.op]:
            raise InputError(f"{name} needs {OPERAND_COUNTS[node.op]} earlier nodes as operands")
        values = {kind: (0, len(self.inputs(kind)) - 1) for kind in INPUTS}
        values |= dict.fromkeys(NEIGHBOURS, (PLANES, COLUMNS))
        values |= {"constant": full_range(node.width), "lookup": (0, len(self.tables) - 1)}
        values |= {"multiply": (0, 2 * MAX_WIDTH), "round": (1, MAX_WIDTH)}
        values |= {"shift": (-MAX_WIDTH, MAX_WIDTH)}
        check_range(f"the value of {name}", node.value, *values.get(node.op, (0, 0)))
        if node.op in INPUTS and node.width != self.inputs(node.op)[node.value].width:
            raise InputError(f"{name} must be as wide as its input")
        if node.op == "lookup" and width_of(exact_bounds(node, [], self.tables)) > node.width:
            raise InputError(f"{name} must be as wide as its table")

    def inputs(self, kind: str) -> tuple[Input, ...]:
        """The layers, the coefficients or the registers."""
        return (self.layers, self.coefficients, self.registers)[INPUTS.index(kind)]

    @cached_property
    def exact_widths(self) -> list[int]:
        """The bits that each result can need. A node with fewer has to watch for overflow."""
        bounds: list[Bounds] = []
        widths = []
        for node in self.nodes:
            exact = exact_bounds(node, [bounds[n] for n in node.operands], self.tables)
            widths.append(width_of(exact))
            bounds.append(exact if widths[-1] <= node.width else full_range(node.width))
        return widths

    @cached_property
    def reach(self) -> tuple[int, ...]:
        return reach_of(self.nodes)


class Operation(Protocol):
    """A node of a cell, in fixed point or not."""

    @property
    def op(self) -> str: ...
    @property
    def operands(self) -> tuple[int, ...]: ...
    @property
    def value(self) -> float: ...


def depths(nodes: Sequence[Operation], op: str, axis: int) -> list[int]:
    """For each node, the most `next` or `previous` steps along `axis` that lead to it."""
    found: list[int] = []
    for node in nodes:
        each = [found[operand] for operand in node.operands]
        if node.op == op and node.value == axis:
            each[0] += 1
        found.append(max(each, default=0))
    return found


def reach_of(nodes: Sequence[Operation]) -> tuple[int, ...]:
    """How many cells away a step looks, along each axis."""
    return tuple(max(max(depths(nodes, op, axis)) for op in NEIGHBOURS) for axis in range(3))


def full_range(width: int) -> Bounds:
    return -(1 << width - 1), (1 << width - 1) - 1


def width_of(bounds: Bounds) -> int:
    return max((code if code >= 0 else ~code).bit_length() for code in bounds) + 1


def exact_bounds(node: Node, operands: Sequence[Bounds], tables: Sequence[Sequence[int]]) -> Bounds:
    """Interval arithmetic: what a node can give before it is cut to its width."""
    if node.op in ("select", *NEIGHBOURS):
        codes = [*operands[-2], *operands[-1]]
    elif node.op in ("add", "subtract"):
        codes = [a + (b if node.op == "add" else -b) for a in operands[0] for b in operands[1]]
    elif node.op == "multiply":
        half = 1 << node.value >> 1
        codes = [a * b + half >> node.value for a in operands[0] for b in operands[1]]
    elif node.op == "round":
        codes = [a + (1 << node.value - 1) >> node.value for a in operands[0]]
    elif node.op == "shift":
        codes = [a >> node.value if node.value > 0 else a << -node.value for a in operands[0]]
    elif node.op == "lookup":
        codes = list(tables[node.value])
    else:
        known = {"constant": [node.value], "less": [-1, 0]}
        codes = known.get(node.op, list(full_range(node.width)))
    return min(codes), max(codes)


@dataclass(frozen=True)
class CellParameters:
    """An array of `cell`s, `lanes` wide and `stages` steps deep.

    The line buffers hold `columns` cells a row and, if the cell looks across planes, `rows` rows a
    plane.
    """

    cell: Cell
    lanes: int = 1
    stages: int = 4
    columns: int = 256
    rows: int = 64

    def __post_init__(self) -> None:
        settle_integers(self)
        check_range("lanes", self.lanes, 1, 16)
        check_range("stages", self.stages, 1, 256)
        check_range("columns", self.columns, 4 * max(self.cell.reach[COLUMNS], 1), MAX_COLUMNS)
        check_range("rows", self.rows, 4 * max(self.cell.reach[ROWS], 1), MAX_PLANE_CELLS)
        if self.cell.reach[PLANES]:
            check_range("columns times rows", self.columns * self.rows, 1, MAX_PLANE_CELLS)

    @property
    def row_beats(self) -> int:
        return -(-self.columns // self.lanes)

    @property
    def layer_fields(self) -> dict[str, Format]:
        """A cell on its way out. Like all fields, lowest bits first."""
        return _numbered("layer", self.cell.layers)

    @property
    def cell_fields(self) -> dict[str, Format]:
        """A cell on its way in. One that is marked as `halo` reports no overflow."""
        coefficients = _numbered("coefficient", self.cell.coefficients)
        return self.layer_fields | coefficients | {"halo": Format(1, signed=False)}

    @property
    def setting_fields(self) -> dict[str, Format]:
        """What a stage keeps for a whole job. Unless it is `active`, it passes cells on."""
        return {"active": Format(1, signed=False)} | _numbered("register", self.cell.registers)

    @property
    def lane_bits(self) -> tuple[int, int]:
        """The width of a cell on its way in, and on its way out."""
        given, result = self.cell_fields.values(), self.layer_fields.values()
        return sum(form.width for form in given), sum(form.width for form in result)


def _numbered(kind: str, inputs: Sequence[Input]) -> dict[str, Format]:
    return {f"{kind}{index}": each.port for index, each in enumerate(inputs)}
