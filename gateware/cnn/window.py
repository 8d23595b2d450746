"""Line buffers and neighbourhoods for a grid that streams by, several cells a beat.

Nothing here stalls or is reset. A `mark` says whether a clock holds a beat and where the beat
lies. An `early` mark is the same mark `LEAD` clocks before its cells, which gives block RAM time
to answer and saves the registers in which the cells would wait.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.data import StructLayout
from amaranth.lib.memory import Memory
from amaranth.utils import ceil_log2

from hopcell.gateware.pipeline import delayed

LEAD = 2
# A deep array has thousands of these, so a short name keeps its Verilog small.
delay = partial(delayed, name="r")


def mark_layout(lanes: int) -> StructLayout:
    """Where a beat lies.

    `end` has the bit set of the lane that holds a row's last cell. `real` is 0 in the rows that
    only push others out. `top` and `bottom` are a plane's first and last row, and `final` is a
    frame's last plane.
    """
    return StructLayout({"valid": 1, "end": lanes, "real": 1, "top": 1, "bottom": 1, "final": 1})


def block_ram(m: Module, width: int, depth: int, init: Sequence[int] = ()) -> tuple[Any, Any]:
    """The write and read port of a memory. A word that is read while it is written is undefined."""
    memory = Memory(shape=width, depth=depth, init=init, attrs={"no_rw_check": 1})
    m.submodules += memory
    return memory.write_port(), memory.read_port()


def split(bits: Value, like: Sequence[Any]) -> list[Any]:
    """`bits` cut into values with the shapes of `like`."""
    names = [str(index) for index in range(len(like))]
    view = StructLayout({name: item.shape() for name, item in zip(names, like, strict=True)})(bits)
    return [view[name] for name in names]


def amend(m: Module, mark: Any, **fields: Any) -> Any:
    """`mark` with some fields replaced."""
    result = Signal(mark.shape(), name="mark")
    m.d.comb += result.eq(Cat(fields.get(name, mark[name]) for name, _ in mark.shape()))
    return result


@dataclass(frozen=True)
class Lines:
    """Three lines of a grid, side by side. `carried` and the `early` mark go with `centre`."""

    early: Any
    before: list[Any]
    centre: list[Any]
    after: list[Any]
    carried: list[Any]


def lines(
    m: Module,
    early: Any,
    cells: Sequence[Any],
    carried: Sequence[Any],
    beats: int,
    *,
    planes: bool = False,
) -> Lines:
    """Delay a stream by one row of at most `beats`, or by one plane, and show both neighbours.

    `cells` has a value for each lane. `carried` values are needed at the centre only. Lines must
    start at least `LEAD + 1` clocks apart. No clocks are added.
    """
    wraps = early.end.any() & early.bottom if planes else early.end.any()
    address = Signal(ceil_log2(max(beats, 2)), reset_less=True)
    with m.If(early.valid):
        m.d.sync += address.eq(Mux(wraps, 0, address + 1))
    kept = ("real", "final") if planes else ("real", "final", "top", "bottom")
    tags = delay(m, Cat(early[name] for name in kept), enable=early.valid & wraps)

    stored = [*cells, *carried, *cells]
    write, read = block_ram(m, len(Cat(stored)), 1 << len(address))
    words = split(delay(m, read.data), stored)
    centre, before = words[: len(cells)], words[-len(cells) :]
    m.d.comb += [
        read.addr.eq(address),
        write.addr.eq(delay(m, address, LEAD)),
        write.en.eq(delay(m, early.valid, LEAD)),
        write.data.eq(Cat(*cells, *carried, *centre)),
    ]
    mark = amend(m, early, **dict(zip(kept, tags, strict=True)))
    return Lines(mark, before, centre, list(cells), words[len(cells) : -len(cells)])


@dataclass(frozen=True)
class Columns:
    """Rows with one more cell at each end: lane `k` is at index `k + 1`.

    `first` is set in a row's first beat. The mark is in step with the cells.
    """

    mark: Any
    first: Value
    rows: list[list[Any]]
    carried: list[Any]


def columns(m: Module, mark: Any, rows: Sequence[Sequence[Any]], carried: Sequence[Any]) -> Columns:
    """Hold each beat until the next one shows its east neighbour, or for a clock at a row's end."""

    def hold(value: Any) -> Any:
        return delay(m, value, enable=mark.valid)

    held = hold(mark)
    ends = held.end.any()
    valid = Mux(ends, delay(m, mark.valid), mark.valid)
    wide = []
    for row in rows:
        cells = [hold(cell) for cell in row]
        wide.append([hold(cells[-1]), *cells, row[0]])
    return Columns(amend(m, held, valid=valid), hold(ends), wide, [hold(item) for item in carried])


@dataclass(frozen=True)
class Window:
    """The 3×3 neighbourhood of one lane, as `cells[row][column]`, north-west first.

    A flag is set where that side lies outside the frame, and the cells there mean nothing.
    """

    cells: list[list[Any]]
    west: Value
    east: Value
    north: Value
    south: Value


def windows(
    m: Module, early: Any, cells: Sequence[Any], carried: Sequence[Any], beats: int
) -> tuple[Any, list[Window], list[Any]]:
    """The mark, each lane's window and the `carried` values, all in step, a row and a clock on."""
    three = lines(m, early, cells, carried, beats)
    rows = [three.before, three.centre, three.after]
    wide = columns(m, delay(m, three.early, LEAD), rows, three.carried)
    mark = wide.mark
    each = [
        Window(
            [row[lane : lane + 3] for row in wide.rows],
            wide.first & (lane == 0),
            mark.end[lane],
            mark.top,
            mark.bottom,
        )
        for lane in range(len(cells))
    ]
    return mark, each, wide.carried
