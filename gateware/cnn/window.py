"""Line buffers and neighbourhoods for a grid that streams by, several cells a beat.

Nothing here stalls or is reset. A `mark` says whether a clock holds a beat and where the beat
lies. An `early` mark is the same mark `LEAD` clocks before its cells, which gives block RAM time
to answer and saves the registers in which the cells would wait.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.data import StructLayout
from amaranth.utils import ceil_log2

from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered

LEAD = 2


def mark_layout(lanes: int) -> StructLayout:
    """Where a beat lies.

    `end` has the bit set of the lane that holds a row's last cell. `real` is 0 in the rows that
    only push others out. `top` and `bottom` are a plane's first and last row, and `final` is a
    frame's last plane.
    """
    return StructLayout({"valid": 1, "end": lanes, "real": 1, "top": 1, "bottom": 1, "final": 1})


def split(bits: Value, like: Sequence[Any]) -> list[Any]:
    """`bits` cut into values with the shapes of `like`."""
    names = [str(index) for index in range(len(like))]
    view = StructLayout({name: item.shape() for name, item in zip(names, like, strict=True)})(bits)
    return [view[name] for name in names]


def amend(m: Module, mark: Any, name: str, **fields: Any) -> Any:
    """`mark` with some fields replaced."""
    result = Signal(mark.shape(), name=name)
    m.d.comb += result.eq(Cat(fields.get(field, mark[field]) for field, _ in mark.shape()))
    return result


def line_address(m: Module, mark: Any, beats: int, planes: bool) -> Value:
    """Each beat's place in its row of at most `beats`, or in its plane."""
    name = "plane_address" if planes else "row_address"
    address = Signal(ceil_log2(max(beats, 2)), reset_less=True, name=name)
    with m.If(mark.valid):
        m.d.sync += address.eq(Mux(_ends_line(mark, planes), 0, address + 1))
    return address


def line_tags(m: Module, mark: Any, planes: bool, name: str) -> Any:
    """The mark of the beat that came a row earlier, or a plane."""
    kept = ("real", "final") if planes else ("real", "final", "top", "bottom")
    ends = mark.valid & _ends_line(mark, planes)
    tags = registered(m, Cat(mark[field] for field in kept), f"{name}_tags", enable=ends)
    return amend(m, mark, name, **dict(zip(kept, tags, strict=True)))


def _ends_line(mark: Any, planes: bool) -> Value:
    return mark.end.any() & mark.bottom if planes else mark.end.any()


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
    in_blocks: bool = False,
) -> Lines:
    """Delay a stream by one row of at most `beats`, or by one plane, and show both neighbours.

    `cells` has a value for each lane. `carried` values are needed at the centre only. Lines must
    start at least `LEAD + 1` clocks apart. No clocks are added. `in_blocks` puts the words read
    into the block RAMs' own output registers, which is faster where there are many.
    """
    address = line_address(m, early, beats, planes)
    stored = [*cells, *carried, *cells]
    line = "plane" if planes else "row"
    buffer = Ram(len(Cat(stored)), 1 << len(address), latency=2 if in_blocks else 1)
    m.submodules[f"{line}_buffer"], write, read = buffer, buffer.write, buffer.read
    words = split(read.data if in_blocks else registered(m, read.data, f"{line}_word"), stored)
    centre, before = words[: len(cells)], words[-len(cells) :]
    m.d.comb += [
        read.addr.eq(address),
        write.addr.eq(delayed(m, address, LEAD)),
        write.en.eq(delayed(m, early.valid, LEAD, name=f"{line}_write")),
        write.data.eq(Cat(*cells, *carried, *centre)),
    ]
    mark = line_tags(m, early, planes, f"{line}_mark")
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

    def hold(value: Any, name: str) -> Any:
        return delayed(m, value, enable=mark.valid, name=name)

    held = hold(mark, "held_mark")
    ends = held.end.any()
    valid = Mux(ends, registered(m, mark.valid, "was_valid"), mark.valid)
    wide = []
    for number, row in enumerate(rows):
        cells = [hold(cell, f"row{number}_lane{lane}") for lane, cell in enumerate(row)]
        wide.append([hold(cells[-1], f"row{number}_west"), *cells, row[0]])
    kept = [hold(item, f"carried{number}") for number, item in enumerate(carried)]
    return Columns(amend(m, held, "window_mark", valid=valid), hold(ends, "starts_row"), wide, kept)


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
    m: Module,
    early: Any,
    cells: Sequence[Any],
    carried: Sequence[Any],
    beats: int,
    *,
    in_blocks: bool = False,
) -> tuple[Any, list[Window], list[Any]]:
    """The mark, each lane's window and the `carried` values, all in step, a row and a clock on."""
    three = lines(m, early, cells, carried, beats, in_blocks=in_blocks)
    rows = [three.before, three.centre, three.after]
    wide = columns(m, delayed(m, three.early, LEAD), rows, three.carried)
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
