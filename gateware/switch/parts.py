"""Layouts and small idioms that the blocks of the switch share."""

from amaranth import Cat, Const, Module, Mux, ResetSignal, ShapeLike, Signal, Value
from amaranth.lib.data import StructLayout
from amaranth.lib.memory import Memory

from hopcell.gateware.pipeline import delayed
from hopcell.golden.spec.switch import PAGE_BEATS, SwitchParameters

OFFSET_BITS = (PAGE_BEATS - 1).bit_length()


def beat_fields(p: SwitchParameters) -> dict[str, int]:
    """What is stored and passed on unchanged."""
    widths = {"data": p.data_width, "keep": p.beat_bytes, "last": 1, "user": p.user_width}
    return {name: width for name, width in widths.items() if width}


def lane_layout(p: SwitchParameters) -> StructLayout:
    """What an input shows the crossbar. `closes` marks the last live beat of a page."""
    return StructLayout({"beat": StructLayout(beat_fields(p)), "live": 1, "closes": 1})


def link_layout(p: SwitchParameters) -> StructLayout:
    """A closed page: its successor, the offset of its last beat, and whether a burst ends there."""
    return StructLayout({"next": range(p.pages), "top": OFFSET_BITS, "final": 1})


class Loader:
    """Drives reset-less registers, and returns them to their initial values in a reset.

    It does so in gates, to keep off the flip-flops' reset pins. A tile's flip-flops share that pin,
    so each use narrows where a placer can put the others.
    """

    def __init__(self, m: Module) -> None:
        self._m = m
        # The reset, two clocks longer. Feedback stops synthesis from merging each block's own copy.
        self._resetting = resetting = Signal(init=1)
        m.d.sync += resetting.eq(resetting & delayed(m, ResetSignal()))

    def __call__(self, register: Signal, value: Value, enable: Value = 1, clear: Value = 0) -> None:
        """Load `value` on `enable`, or the initial value on `clear`."""
        m, clears = self._m, (clear | self._resetting).replicate(len(register))
        with m.If(enable | clears[0]):
            m.d.sync += register.eq(value & ~clears | Const(register.init, len(register)) & clears)


def clocks_from(m: Module, pulse: Value, count: int) -> Value:
    """Bit k is `pulse` k clocks later, for k up to `count`."""
    elapsed = Signal(count)
    m.d.sync += elapsed.eq(Cat(pulse, elapsed))
    return Cat(pulse, elapsed)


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


def incremented(value: Value) -> Value:
    """`value + 1` in gates, which can share their LUTs with those of `load`."""
    return Cat(bit ^ value[:place].all() for place, bit in enumerate(value))
