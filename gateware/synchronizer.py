"""The only way by which a signal enters another clock, but for the words in a FIFO's RAM."""

from amaranth import Module, Signal, Value

# These keep a synchronizer's flip-flops side by side and out of shift registers.
SYNCHRONIZER = {
    "async_reg": "true",
    "shreg_extract": "no",
    "altera_attribute": "-name SYNCHRONIZER_IDENTIFICATION FORCED_IF_ASYNCHRONOUS",
}


def synchronized(
    m: Module, value: Value, domain: str, name: str, *, reset: bool = False, init: int = 0
) -> Signal:
    """`value` in another `domain`, after the flip-flops `NAME_sync1` and `NAME_sync2`.

    `value` must come from a register, and at most one of its bits may change at a time.
    """
    for stage in ("sync1", "sync2"):
        register = Signal(
            len(value), name=f"{name}_{stage}", init=init, reset_less=not reset, attrs=SYNCHRONIZER
        )
        m.d[domain] += register.eq(value)
        value = register
    return register
