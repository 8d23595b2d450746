"""Layouts and small idioms that the blocks of the switch share."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, ShapeLike, Signal, Value
from amaranth.lib.data import StructLayout
from amaranth.lib.memory import Memory

from hopcell.golden.spec.switch import PAGE_BEATS, SwitchParameters

OFFSET_BITS = (PAGE_BEATS - 1).bit_length()


def beat_fields(p: SwitchParameters) -> dict[str, int]:
    """What is stored and passed on unchanged."""
    return {"data": p.data_width, "keep": p.beat_bytes, "last": 1, "user": p.user_width}


def lane_layout(p: SwitchParameters) -> StructLayout:
    """What an input shows the crossbar. `closes` marks the last live beat of a page."""
    return StructLayout({"beat": StructLayout(beat_fields(p)), "live": 1, "closes": 1})


def link_layout(p: SwitchParameters) -> StructLayout:
    """A closed page: its successor, the offset of its last beat, and whether a burst ends there."""
    return StructLayout({"next": range(p.pages), "top": OFFSET_BITS, "final": 1})


def delayed(m: Module, value: Value, clocks: int = 1, *, reset: bool = False) -> Value:
    """`value` after a chain of registers. Only what starts an action needs a `reset`."""
    for _ in range(clocks):
        later = Signal(value.shape(), reset_less=not reset, name="delayed")
        m.d.sync += later.eq(value)
        value = later
    return value


def clocks_from(m: Module, pulse: Value, count: int) -> Value:
    """Bit k is `pulse` k clocks later, for k up to `count`."""
    elapsed = Signal(count)
    m.d.sync += elapsed.eq(Cat(pulse, elapsed))
    return Cat(pulse, elapsed)


def pick(one_hot: Value, values: Iterable[Value]) -> Value:
    """The value whose bit is set, or 0."""
    return reduce(or_, (Mux(bit, value, 0) for bit, value in zip(one_hot, values, strict=True)))


def ram(shape: ShapeLike, depth: int) -> Memory:
    """A memory whose users never need a word in the clock of its write, so it has no bypass."""
    return Memory(shape=shape, depth=depth, init=[], attrs={"no_rw_check": 1})


def step(up: Value, down: Value) -> Value:
    """`up - down` of two bits, without a subtractor."""
    return Cat(up ^ down, down & ~up).as_signed()


def select(index: Value, values: list[Value]) -> Value:
    """`values[index]` as a tree of two-way choices, which maps to the fewest LUTs."""
    for bit in index:
        pairs = [values[at : at + 2] for at in range(0, len(values), 2)]
        values = [Mux(bit, pair[-1], pair[0]) for pair in pairs]
    return values[0]
