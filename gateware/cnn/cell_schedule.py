"""A cell's graph as operations that fit a clock, each with its place in the stream and in time.

An operation's lag is how many planes, rows and beats its cell is behind the stage's input. Looking
at a next neighbour takes a lag of one more than the neighbour's. Everything is scheduled as late as
possible, since the inputs have to wait for the results anyway.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from amaranth import Const, Mux, Value, signed

from hopcell.gateware.multiplier import Multiplier
from hopcell.golden.spec.cnn.cell import COLUMNS, INPUTS, NEIGHBOURS, Cell, Node, depths

Lag = tuple[int, ...]

# A clock has time for two adders in a row.
CLOCK_TICKS, ADDER_TICKS, MUX_TICKS = 4, 2, 1
# The way to a multiplier, or back, can be a third of the die. A block RAM is nearer.
DSP_TICKS, RAM_TICKS = 2, 1
LONG_ADDER_BITS = 40
# What one multiplier takes of an operand, beside the sign.
PIECE_BITS = 17
# So many more bits of an operand are multiplied with adders, to save a multiplier.
MOST_SPARE_BITS = 4
NAMES = {"add": "sum", "subtract": "difference", "round": "rounded", "shift": "shifted"}


@dataclass
class Operation:
    """`kind` is an input's, a neighbour's, "lookup", "multiplier", or "logic" for a `function`.

    Logic of no `ticks` is only wires. `fitted_to` is the width that the result is checked against.
    A multiplier's `clock` is that of its result, and its `function` takes the whole product.
    """

    kind: str
    name: str
    operands: tuple[int, ...] = ()
    ticks: int = 0
    function: Callable[..., Value] | None = None
    node: Node | None = None
    fitted_to: int | None = None
    # Whether it is the same for every cell of a job.
    static: bool = False
    lag: Lag = (0, 0, 0)
    clock: int = 0

    @property
    def is_wiring(self) -> bool:
        return self.kind == "logic" and not self.ticks

    @property
    def operand_clock(self) -> int:
        return self.clock - Multiplier.latency * (self.kind == "multiplier")


class Schedule:
    """The `results` are ready, at `lag`, in the last of `clocks`."""

    def __init__(self, cell: Cell) -> None:
        self.operations: list[Operation] = []
        places: list[int] = []
        for index, (node, exact) in enumerate(zip(cell.nodes, cell.exact_widths, strict=True)):
            name = f"{NAMES.get(node.op, node.op)}{node.value if node.op in INPUTS else index}"
            operands = tuple(places[operand] for operand in node.operands)
            widths = [cell.nodes[operand].width for operand in node.operands]
            if node.op == "multiply":
                place = self._product(name, operands, widths, node.value)
            else:
                place = self._plain(name, node, operands, max([exact, *widths]))
            if exact > node.width:
                place = self._logic(f"{name}_exact", (place,), 0, _resizing(exact))
                self.operations[place].fitted_to = node.width
            places.append(self._logic(name, (place,), 0, _resizing(node.width)))
        self.results = [places[result] for result in cell.results]
        self.lag = tuple(max(depths(cell.nodes, "next", axis)) for axis in range(3))
        self._place_in_stream()
        self.clocks = self._place_in_time()

    def _add(self, operation: Operation) -> int:
        operands = [self.operations[operand] for operand in operation.operands]
        operation.static = operation.kind not in ("layer", "coefficient", *NEIGHBOURS) and all(
            operand.static for operand in operands
        )
        self.operations.append(operation)
        return len(self.operations) - 1

    def _logic(
        self, name: str, operands: tuple[int, ...], ticks: int, function: Callable[..., Value]
    ) -> int:
        return self._add(Operation("logic", name, operands, ticks, function))

    def _plain(self, name: str, node: Node, operands: tuple[int, ...], bits: int) -> int:
        if node.op in INPUTS or node.op in NEIGHBOURS:
            from_ram = node.op == "previous" and node.value != COLUMNS
            ticks = MUX_TICKS * bool(operands) + RAM_TICKS * from_ram
            return self._add(Operation(node.op, name, operands, ticks, node=node))
        if node.op == "lookup":
            # The table may become block RAM, whose output needs a clock of its own.
            item = self._add(Operation("lookup", name, operands, CLOCK_TICKS, node=node))
            return self._logic(f"{name}_item", (item,), CLOCK_TICKS, lambda value: value)
        adder = _adder_ticks(bits)
        functions: dict[str, tuple[int, Callable[..., Value]]] = {
            "constant": (0, lambda: Const(node.value, signed(node.width))),
            "add": (adder, lambda a, b: a + b),
            "subtract": (adder, lambda a, b: a - b),
            "round": (adder, lambda a: _halved(a.shift_right(node.value - 1))),
            "shift": (0, lambda a: a.shift_right(node.value)),
            "low": (0, _resizing(node.width)),
            "less": (adder, lambda a, b: (a < b).as_signed()),
            "select": (MUX_TICKS, lambda test, a, b: Mux(test.any(), a, b)),
        }
        ticks, function = functions[node.op]
        return self._logic(name, operands, ticks, lambda *given: _resizing(bits)(function(*given)))

    def _product(self, name: str, operands: tuple[int, ...], widths: list[int], places: int) -> int:
        """Long multiplication. Bits that cannot reach the rounding bit are dropped at once."""
        parts = sorted(self._partial_products(name, operands, widths))
        dropped, adder = max(places - 1, 0), _adder_ticks(sum(widths) - places)
        # Each sum is kept down to the place of the next part.
        lowest = [min(place, dropped) for place, *_ in parts[1:]] + [dropped]
        total = 0
        for number, (place, pair, is_bit) in enumerate(parts):
            label, drop = f"{name}_part{number}", lowest[0] if number == 0 else 0
            if is_bit:
                part = self._logic(label, pair, MUX_TICKS, _gated(drop))
            else:
                part = self._add(Operation("multiplier", label, pair, DSP_TICKS, _dropping(drop)))
            if number:
                below = lowest[number - 1]
                step = _accumulating(place - below, lowest[number] - below)
                part = self._logic(f"{name}_sum{number}", (total, part), adder, step)
            total = part
        return self._logic(name, (total,), adder, _halved) if places else total

    def _partial_products(
        self, name: str, operands: tuple[int, ...], widths: list[int]
    ) -> Iterator[tuple[int, tuple[int, int], bool]]:
        """Each one's place and two factors, and whether the first of those is a single bit."""
        (left, right), spare = operands, [_spare_bits(width) for width in widths]
        left_top = self._bits(f"{name}_left", left, spare[0], None)
        for bit in range(spare[0]):
            yield bit, (self._bits(f"{name}_left", left, bit, 1), right), True
        for bit in range(spare[1]):
            yield spare[0] + bit, (self._bits(f"{name}_right", right, bit, 1), left_top), True
        pieces = [
            [
                (
                    at,
                    self._bits(
                        name, operand, at, PIECE_BITS if at + PIECE_BITS + 1 < width else None
                    ),
                )
                for at in range(start, max(width - 1, 1), PIECE_BITS)
            ]
            for operand, width, start in zip(operands, widths, spare, strict=True)
        ]
        yield from ((i + j, (a, b), False) for i, a in pieces[0] for j, b in pieces[1])

    def _bits(self, name: str, operand: int, start: int, count: int | None) -> int:
        """`count` bits without a sign, or all from `start` up with theirs."""

        def cut(value: Any) -> Value:
            return value[start : start + count] if count else value.shift_right(start)

        return self._logic(f"{name}_from{start}", (operand,), 0, cut)

    def _place_in_stream(self) -> None:
        for operation in self.operations:
            operation.lag = self.lag
        for operation in reversed(self.operations):
            for position, index in enumerate(operation.operands):
                lag = operation.lag
                if operation.node and operation.kind == "next" and position == 0:
                    lag = moved(lag, operation.node.value, -1)
                operand = self.operations[index]
                operand.lag = tuple(map(min, operand.lag, lag))

    def _place_in_time(self) -> int:
        """Ticks count back from the end, where a last choice lets an idle stage pass cells on."""
        finishes = [-MUX_TICKS] * len(self.operations)
        for index in reversed(range(len(self.operations))):
            operation, finish = self.operations[index], finishes[index]
            if operation.static:
                continue
            boundary = finish // CLOCK_TICKS * CLOCK_TICKS
            # What goes into a line buffer leaves from a register.
            waits = operation.ticks and operation.lag != self.lag and self._waits(index)
            if waits or finish - operation.ticks < boundary:
                finish = boundary
            start = finish - operation.ticks
            start -= RAM_TICKS * (operation.kind in INPUTS and any(self.lag[:COLUMNS]))
            operation.clock = start // CLOCK_TICKS
            if operation.kind == "multiplier":
                start = (operation.operand_clock + 1) * CLOCK_TICKS - DSP_TICKS
            for operand in operation.operands:
                finishes[operand] = min(finishes[operand], start)
        first = min(operation.clock for operation in self.operations)
        for operation in self.operations:
            operation.clock -= first
            if operation.kind in INPUTS:
                operation.lag, operation.clock = (0, 0, 0), 0
        return -first

    def _waits(self, index: int) -> bool:
        """Whether a result is needed at a greater lag than its own."""
        own, wires = self.operations[index].lag, {index}
        for place, operation in enumerate(self.operations[index + 1 :], index + 1):
            if wires.intersection(operation.operands):
                if operation.lag != own:
                    return True
                wires |= {place} if operation.is_wiring else set()
        return bool(wires.intersection(self.results))


def moved(lag: Lag, axis: int, steps: int) -> Lag:
    return tuple(each + steps * (own == axis) for own, each in enumerate(lag))


def _adder_ticks(bits: int) -> int:
    return ADDER_TICKS if bits <= LONG_ADDER_BITS else CLOCK_TICKS - MUX_TICKS


def _spare_bits(width: int) -> int:
    spare = (width - 1) % PIECE_BITS
    return spare if width > PIECE_BITS and spare <= MOST_SPARE_BITS else 0


def _resizing(width: int) -> Callable[[Any], Value]:
    def resized(value: Any) -> Value:
        if value.shape() == signed(width):
            return value
        return (value if len(value) >= width else value | Const(0, signed(width)))[
            :width
        ].as_signed()

    return resized


def _halved(value: Any) -> Value:
    """Half of `value`, rounded up."""
    return (value + 1).shift_right(1)


def _dropping(dropped: int) -> Callable[[Any], Value]:
    return lambda product: product.shift_right(dropped)


def _gated(dropped: int) -> Callable[[Any, Any], Value]:
    return lambda bit, value: (value & bit.as_signed()).shift_right(dropped)


def _accumulating(place: int, dropped: int) -> Callable[[Any, Any], Value]:
    return lambda total, part: (total + part.shift_left(place)).shift_right(dropped)
