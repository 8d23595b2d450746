"""Small idioms that the blocks of the switch share."""

from functools import partial
from typing import Any

from amaranth import Cat, Const, Module, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import pick
from hopcell.gateware.pipeline import registered
from hopcell.gateware.scheduler.matching import after_first

# The flip-flops of an ECP5 tile share one reset, so a placer pushes those that have one to the edge
# of the design. The switch proper does without: it clears its state in gates, and a long reset
# flushes the rest. The optional blocks use these registers, which have a reset.
control = partial(registered, reset=True)


def masked(value: Value, enable: Value) -> Value:
    """`value` or 0, in gates. Synthesis would turn a multiplexer into a reset of its own."""
    return value & enable.replicate(len(value))


def members(inputs: str = "", outputs: str = "") -> dict[str, wiring.Member]:
    """Members of one bit, from their names."""
    return {name: In(1) for name in inputs.split()} | {name: Out(1) for name in outputs.split()}


def drive(m: Module, component: Any, **values: Any) -> None:
    """Drive each named member of `component`."""
    m.d.comb += [getattr(component, name).eq(value) for name, value in values.items()]


def update(m: Module, register: Signal, value: Value, clearing: Value, enable: Any = None) -> None:
    """Give a `register` without a reset its next `value`, or while `clearing` its initial one."""
    initial = Const(register.init, len(register))
    cleared = masked(value, ~clearing)
    if register.init:
        cleared |= masked(initial, clearing)
    if enable is None:
        m.d.sync += register.eq(cleared)
    else:
        with m.If(enable | clearing):
            m.d.sync += register.eq(cleared)


def count(m: Module, counter: Signal, up: Value, down: Value, clearing: Value) -> None:
    """`update` a counter by `up - down`."""
    update(m, counter, stepped(counter, up, ~up), clearing, enable=up ^ down)


def encode(one_hot: Value) -> Value:
    """The number of the bit that is set."""
    if len(one_hot) < 2:
        return Const(0, 0)
    width = (len(one_hot) - 1).bit_length()
    return pick(one_hot, [Const(number, width) for number in range(len(one_hot))])[:width]


def decode(number: Value, width: int) -> Value:
    return Cat(number == each for each in range(width))


def several(bits: Value) -> Value:
    return (bits & after_first(bits)).any()


def incremented(value: Value, carry: Value | int = 1) -> Value:
    """`value + carry` in gates: for a few bits they beat a carry chain."""
    return Cat(bit ^ (value[:place].all() & carry) for place, bit in enumerate(value))


def stepped(value: Value, up: Value, down: Value) -> Value:
    """`value + up - down` in gates. `up` and `down` are never both high."""
    return Cat(
        bit ^ (up & value[:place].all() | down & ~value[:place].any())
        for place, bit in enumerate(value)
    )


def step(up: Value, down: Value) -> Value:
    """`up - down` of two bits, without a subtractor."""
    return Cat(up ^ down, down & ~up).as_signed()


class ResetCopy(wiring.Component):
    """Holds `resetting` from the clock after a reset begins until `extended` has fallen.

    One reset net for the whole switch would be its slowest path, so each port has a copy. The
    feedback stops synthesis from merging the copies.
    """

    def __init__(self) -> None:
        super().__init__(members("extended", "resetting"))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        holding = Signal(init=1, reset_less=True)
        m.d.sync += holding.eq(ResetSignal() | holding & self.extended)
        drive(m, self, resetting=holding)
        return m
