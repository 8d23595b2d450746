"""Registers for a datapath that runs to a fixed timetable."""

from collections.abc import Mapping

from amaranth import Module, Shape, Signal, Value

from hopcell.gateware.fixed import fit, round_to
from hopcell.gateware.pipeline import registered
from hopcell.golden.spec.fixed import Format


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


def settle(m: Module, value: Value, fraction: int, target: Format, name: str) -> Signal:
    """`value` in `target` two clocks later: one to round and one to saturate."""
    rounded = registered(m, round_to(value, fraction, target), f"rounded_{name}")
    return registered(m, fit(rounded, target), name)
