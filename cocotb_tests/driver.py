"""Drives every channel of a core from one coroutine, and watches the handshake rules."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.ports import Channel, Port, channels

# The chances that a source idles and that a sink stalls, at a given clock.
Pressure = Callable[[int], tuple[float, float]]
Columns = Mapping[str, Sequence[int]]

CLOCK_NS = 10
RESET_CLOCKS = 4


class Driver:
    """Owns the clock and the reset. Raises `WorkError` when the core breaks a rule or hangs."""

    def __init__(self, dut: Any, ports: Sequence[Port], patience: int, seed: int) -> None:
        self.dut = dut
        self.ports = ports
        self.channels = channels(ports)
        self.patience = patience
        self.random = random.Random(seed)
        self.clocks = 0
        # The clock of each beat of the last exchange, by channel prefix.
        self.times: dict[str, list[int]] = {}
        # All in step. A bench may stop one and start it again at another rate.
        self.clock_drivers = {
            port.name: Clock(getattr(dut, port.name), CLOCK_NS, "ns")
            for port in ports
            if port.is_clock
        }
        for clock in self.clock_drivers.values():
            clock.start(start_high=False)

    async def reset(self) -> None:
        for port in self.ports:
            if port.direction == "input" and not port.is_clock:
                getattr(self.dut, port.name).value = 0
        await ClockCycles(self.dut.aclk, RESET_CLOCKS)
        for port in self.ports:
            if port.is_reset:
                getattr(self.dut, port.name).value = 1
        await RisingEdge(self.dut.aclk)
        for port in self.ports:
            _read(getattr(self.dut, port.name))

    async def exchange(
        self, send: Columns, receive: Mapping[str, int], pressure: Pressure
    ) -> dict[str, list[int]]:
        """Send every beat, and collect the given number from each `receive` port."""
        counts = {**{name: len(values) for name, values in send.items()}, **receive}
        ends: list[_Source | _Sink] = []
        for channel in self.channels:
            if count := max((counts.get(port.name, 0) for port in channel.payload), default=0):
                end = _Source if channel.is_input else _Sink
                ends.append(end(self.dut, channel, count, send))
        edge = RisingEdge(self.dut.aclk)
        last_beat = self.clocks
        while True:
            idle, stall = pressure(self.clocks)
            for each in ends:
                each.drive(self.random.random() >= (idle if each.channel.is_input else stall))
            if not (unfinished := [each for each in ends if len(each.times) < each.count]):
                break
            await edge
            for each in unfinished:
                if each.sample():
                    each.times.append(last_beat := self.clocks)
            self.clocks += 1
            if self.clocks - last_beat > self.patience:
                raise WorkError(_hung(unfinished, self.patience))
        self.times = {each.channel.prefix: each.times for each in ends}
        taken = {n: v for each in ends if isinstance(each, _Sink) for n, v in each.taken.items()}
        return {name: taken.get(name, []) for name in receive}

    async def expect_silence(self, clocks: int) -> None:
        await ClockCycles(self.dut.aclk, clocks)
        for channel in self.channels:
            if not channel.is_input and _read(getattr(self.dut, channel.valid)):
                raise WorkError(f"{channel.valid} offers a beat after the last expected one")


class _End:
    """One side of a channel during one exchange."""

    def __init__(self, dut: Any, channel: Channel, count: int, send: Columns) -> None:
        self.channel, self.count, self.send = channel, count, send
        self.valid, self.ready = getattr(dut, channel.valid), getattr(dut, channel.ready)
        self.payload = {port.name: getattr(dut, port.name) for port in channel.payload}
        self.times: list[int] = []
        self.taken: dict[str, list[int]] = {name: [] for name in self.payload}
        self.offer: list[int] | None = None
        self.active = False


class _Source(_End):
    def __init__(self, dut: Any, channel: Channel, count: int, send: Columns) -> None:
        super().__init__(dut, channel, count, send)
        self.noise = random.Random(channel.prefix)
        self.shows_beat = True

    def drive(self, willing: bool) -> None:
        if self.active:
            return
        beat = len(self.times)
        self.valid.value = self.active = willing and beat < self.count
        if self.active:
            for name, handle in self.payload.items():
                handle.value = self.send[name][beat] if name in self.send else 0
        elif self.shows_beat:
            # Noise on the idle bus, so that a core which reads it goes wrong.
            for handle in self.payload.values():
                handle.value = self.noise.getrandbits(len(handle))
        self.shows_beat = self.active

    def sample(self) -> bool:
        moved = bool(_read(self.ready)) and self.active
        self.active &= not moved
        return moved


class _Sink(_End):
    def drive(self, willing: bool) -> None:
        self.ready.value = self.active = willing and len(self.times) < self.count

    def sample(self) -> bool:
        offer = [_read(handle) for handle in self.payload.values()] if _read(self.valid) else None
        if self.offer not in (None, offer):
            raise WorkError(
                f"{self.channel.valid} withdrew or changed vector {len(self.times)} "
                "before it was taken"
            )
        self.offer = None if self.active else offer
        if offer is None or not self.active:
            return False
        for values, value in zip(self.taken.values(), offer, strict=True):
            values.append(value)
        return True


def _read(handle: Any) -> int:
    try:
        return int(handle.value)
    except ValueError:
        raise WorkError(f"{handle._name} is {handle.value} after reset") from None


def _hung(ends: Sequence[_End], patience: int) -> str:
    where = ", ".join(f"{e.channel.valid} at vector {len(e.times)} of {e.count}" for e in ends)
    return f"no beat moved for {patience} clocks: {where}"
