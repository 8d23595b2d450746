"""The control of a pipeline in which every request follows the same schedule."""

from collections.abc import Iterable, Sequence

from amaranth import Cat, Const, Module, Signal, Value

from hopcell.gateware.logic import pick


class Timeline:
    """Passes a token down a shift register. A time is a number of clocks since `start` was high.

    Starts are at least `interval` clocks apart, so a value may stay in a register for that long.
    Only the tokens have a reset.
    """

    def __init__(self, m: Module, start: Value, length: int, interval: int) -> None:
        self.m = m
        self._interval = interval
        later = Signal(length, name="timeline")
        self._tokens = Cat(start, later)
        m.d.sync += later.eq(self._tokens)
        self._delays: dict[int, tuple[Value, Signal]] = {}

    def at(self, time: int) -> Value:
        """High at `time`."""
        return self._tokens[time]

    def during(self, times: Iterable[int], name: str) -> Signal:
        """High at each of `times`, straight from a register."""
        return self.register(self._before(times), name)

    def constants(self, first: int, codes: Sequence[int], name: str) -> Signal:
        """`codes` in turn from time `first`."""
        bits = range(max(*codes, 1).bit_length())
        times = ([first + i for i, code in enumerate(codes) if code >> bit & 1] for bit in bits)
        return self.register(Cat(self._before(each) for each in times), name)

    def pick(self, values: dict[int, Value]) -> Value:
        """Each value at its time, and 0 otherwise."""
        return pick(map(self.at, values), values.values())

    def register(self, value: Value, name: str, when: Value | int = 1) -> Signal:
        """`value` a clock later, taken in the clocks in which `when` is high."""
        held = Signal(value.shape(), reset_less=True, name=name)
        with self.m.If(when):
            self.m.d.sync += held.eq(value)
        return held

    def delay(self, value: Value, clocks: int) -> Value:
        """`value`, `clocks` later. All who delay one signal share its registers."""
        for _ in range(clocks):
            if id(value) not in self._delays:
                self._delays[id(value)] = value, self.register(value, "delayed")
            value = self._delays[id(value)][1]
        return value

    def carry(self, value: Value, since: int, until: int, name: str) -> Value:
        """What `value` is at time `since`, for `interval` clocks from time `until`."""
        for time in since, *reversed(range(until - 1, since, -self._interval)):
            value = self.register(value, name, self.at(time))
        return value

    def _before(self, times: Iterable[int]) -> Value:
        return Cat(Const(0, 1), *(self.at(time - 1) for time in times)).any()
