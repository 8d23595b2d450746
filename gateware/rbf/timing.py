"""Registers for a datapath that runs to a fixed timetable."""

from collections.abc import Mapping

from amaranth import Module, Shape, Signal, Value


def registered(m: Module, value: Value, name: str, shape: Shape | None = None) -> Signal:
    """`value` one clock later, without reset."""
    signal = Signal(shape or value.shape(), reset_less=True, name=name)
    m.d.sync += signal.eq(value)
    return signal


def scheduled(
    m: Module, clock: Value, values: Mapping[int, int], shape: Shape, name: str
) -> Signal:
    """A register that holds `values[clock]`, or 0. The counter `clock` must rise by 1 a clock."""
    signal = Signal(shape, reset_less=True, name=name)
    m.d.sync += signal.eq(0)
    with m.Switch(clock):
        for when, value in values.items():
            with m.Case(when - 1):
                m.d.sync += signal.eq(value)
    return signal


def flag(m: Module, clock: Value, first: int, count: int, name: str) -> Signal:
    """A register that is high for `count` clocks from `first`."""
    return scheduled(m, clock, dict.fromkeys(range(first, first + count), 1), Shape(1), name)
