"""The bench of the memory core, against cocotbext-axi's RAM.

The vectors run at full rate. Then come a stop, bus errors and a reset in mid-job, and the vectors
again with pauses on every channel and the array on other clocks.
"""

import logging
from collections.abc import Iterator, Mapping
from itertools import count, cycle
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, First, RisingEdge, Timer
from cocotbext.axi import AxiBus, AxiRam

from hopcell.cocotb_tests.bench import Bench, changing_pressure, full_rate
from hopcell.cocotb_tests.driver import CLOCK_NS, Pressure
from hopcell.golden.beats import Exchange, to_integers
from hopcell.golden.spec.cnn.memory import PAGE_BYTES, Status
from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.ports import Channel

# The array's clock periods under pressure: faster than the bus, and slower.
ARRAY_NS = (6, 14)
REGION = "m_axi_rdata"


class MemoryBench(Bench):
    """The RAM drives `m_axi`, and the driver only `s_axil`."""

    def __init__(self, dut: Any) -> None:
        super().__init__(dut)
        channels = self.driver.channels
        self.driver.channels = [each for each in channels if each.prefix.startswith("s_axil")]
        self._offsets = {each["name"]: each["address"] for each in self.manifest["registers"]}
        self._word_bytes = len(dut.m_axi_rdata) // 8
        logging.getLogger(f"cocotb.{dut._name}.m_axi").setLevel(logging.ERROR)
        bus, size = AxiBus.from_prefix(dut, "m_axi"), 1 << min(len(dut.m_axi_araddr), 40)
        self._ram = AxiRam(bus, dut.aclk, dut.aresetn, reset_active_level=False, size=size)
        self._seen: dict[str, list[int]] = {}
        self._beats = 0
        for channel in channels:
            if channel.prefix.startswith("m_axi") and not channel.is_input:
                cocotb.start_soon(self._watch(channel))

    async def _watch(self, channel: Channel) -> None:
        """Record a channel's beats, and check that none is withdrawn or crosses a page."""
        dut, edge = self.dut, RisingEdge(self.dut.aclk)
        valid, ready = getattr(dut, channel.valid), getattr(dut, channel.ready)
        waiting = None
        while True:
            if waiting is None and valid.value != 1:
                await RisingEdge(valid)
            await edge
            offer = None
            if valid.value == 1:
                offer = {port.name: int(getattr(dut, port.name).value) for port in channel.payload}
            if waiting not in (None, offer) and dut.aresetn.value == 1:
                self.fail(f"{channel.valid} withdrew or changed a beat before it was taken")
            waiting = None if ready.value == 1 else offer
            if offer is None or waiting:
                continue
            self._beats += 1
            for name, value in offer.items():
                self._seen.setdefault(name, []).append(value)
            if (address := offer.get(f"{channel.prefix}addr")) is not None:
                last = address + offer[f"{channel.prefix}len"] * self._word_bytes
                if last // PAGE_BYTES != address // PAGE_BYTES:
                    self.fail(f"the burst at {address:#x} crosses a 4 KiB boundary")

    async def _start(self, job: Exchange, pressure: Pressure, **changed: int) -> None:
        """Load the region, and make the job's writes to the registers with some `changed`."""
        send = {name: to_integers(beats) for name, beats in job.send.items()}
        offsets, words = send["s_axil_awaddr"], send["s_axil_wdata"]
        for name, value in changed.items():
            words[offsets.index(self._offsets[name])] = value
        low, high = (words[offsets.index(self._offsets[name])] for name in ("base", "base_high"))
        region = b"".join(word.to_bytes(self._word_bytes, "little") for word in send.pop(REGION))
        self._ram.write(high << 32 | low, region)
        self._seen = {}
        got = await self.driver.exchange(send, {"s_axil_bresp": len(words)}, pressure)
        self.compare("s_axil_bresp", [0] * len(words), got["s_axil_bresp"])

    async def _interrupt(self) -> None:
        patience, beats = self.driver.patience, -1
        while self.dut.irq.value != 1:
            if beats == self._beats:
                raise WorkError(f"no beat moved for {patience} clocks, and no interrupt came")
            beats = self._beats
            await First(RisingEdge(self.dut.irq), Timer(patience * CLOCK_NS, "ns"))
        await RisingEdge(self.dut.aclk)

    async def _expect(self, end: Exchange, pressure: Pressure) -> None:
        send = {name: to_integers(beats) for name, beats in end.send.items()}
        wanted = {name: len(beats) for name, beats in end.expect.items()}
        for name, got in (await self.driver.exchange(send, wanted, pressure)).items():
            self.compare(name, to_integers(end.expect[name]), got)

    async def _write(self, values: Mapping[str, int]) -> None:
        send = {"s_axil_awaddr": [self._offsets[name] for name in values]}
        send |= {"s_axil_wdata": list(values.values()), "s_axil_wstrb": [0b1111] * len(values)}
        await self.driver.exchange(send, {"s_axil_bresp": len(values)}, full_rate)

    async def _ends_with(self, flag: Status) -> None:
        await self._interrupt()
        send = {"s_axil_araddr": [self._offsets["status"]]}
        got = await self.driver.exchange(send, {"s_axil_rdata": 1}, full_rate)
        self.compare("status", [flag], [got["s_axil_rdata"][0] & ~int(Status.SATURATED)])

    async def replay(self, pressure: Pressure) -> None:
        await self.driver.reset()
        done: dict[str, int] = {}
        periods = cycle(ARRAY_NS)
        for job, end in zip(self.exchanges[::2], self.exchanges[1::2], strict=True):
            if pressure is not full_rate:
                self._clock_array(next(periods))
            await self._start(job, pressure)
            await self._interrupt()
            for name in (name for name in job.expect if name.startswith("m_axi")):
                got = self._seen.get(name, [])
                self.compare(name, to_integers(job.expect[name]), got, done.get(name, 0))
                done[name] = done.get(name, 0) + len(got)
            await self._expect(end, pressure)

    def _clock_array(self, period: int) -> None:
        self.driver.clock_drivers["array_aclk"].stop()
        self.driver.clock_drivers["array_aclk"] = clock = Clock(self.dut.array_aclk, period, "ns")
        clock.start(start_high=False)

    async def disturb(self) -> None:
        """Jobs that are cut short. Each must say why, and leave the bus fit for the next."""
        job, ram = self.exchanges[0], self._ram

        async def fail(*_: object) -> bytes:
            raise OSError

        await self.driver.reset()
        await self._start(job, full_rate)
        await self._write({"stop": 1})
        await self._ends_with(Status.STOPPED)
        for number, side, method in (2, ram.read_if, "_read"), (3, ram.write_if, "_write"):
            setattr(side, method, fail)
            await self._start(job, full_rate, acknowledged=number - 1, start=number)
            await self._ends_with(Status.BUS_ERROR)
            delattr(side, method)
        await self._start(job, full_rate, acknowledged=3, start=4, size=PAGE_BYTES)
        await self._ends_with(Status.BAD_PROGRAM)
        await self._start(job, full_rate, acknowledged=4, start=5)
        await ClockCycles(self.dut.aclk, 200)

    def press(self) -> None:
        """From now on, each of the RAM's channels pauses by phases."""

        def pauses(shift: int) -> Iterator[bool]:
            return (self.driver.random.random() < max(changing_pressure(n)) for n in count(shift))

        writes, reads = self._ram.write_if, self._ram.read_if
        channels = writes.aw_channel, writes.w_channel, writes.b_channel
        for index, channel in enumerate((*channels, reads.ar_channel, reads.r_channel)):
            channel.set_pause_generator(pauses(131 * index))


@cocotb.test()
async def matches_model(dut: Any) -> None:
    bench = MemoryBench(dut)

    async def under_stress() -> None:
        # A core that is wrong at its ease would only say so again.
        if not bench.mismatches:
            await bench.disturb()
            bench.press()
            await bench.replay(changing_pressure)

    await bench.judge(lambda: bench.replay(full_rate), under_stress)
