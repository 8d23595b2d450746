"""Datapath registers. They have no reset unless asked, which spares its net."""

from typing import Any

from amaranth import Module, Shape, Signal, Value


def registered(m: Module, value: Value, name: str, shape: Shape | None = None) -> Signal:
    """`value` one clock later, in a register of its own name."""
    signal = Signal(shape or value.shape(), reset_less=True, name=name)
    m.d.sync += signal.eq(value)
    return signal


def delayed(
    m: Module,
    value: Any,
    clocks: int = 1,
    *,
    enable: Any = None,
    reset: bool = False,
    name: str = "delayed",
) -> Any:
    """`value`, of any shape, after a chain of registers. What starts an action needs a `reset`."""
    # A signal of no bits would fail Verilator's lint.
    for _ in range(clocks if len(Value.cast(value)) else 0):
        later = Signal(value.shape(), reset_less=not reset, name=name)
        if enable is None:
            m.d.sync += later.eq(value)
        else:
            with m.If(enable):
                m.d.sync += later.eq(value)
        value = later
    return value
