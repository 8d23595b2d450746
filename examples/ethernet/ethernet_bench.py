"""Tests the Ethernet switch with cocotbext-eth's 10G MACs. Run this file to start them.

The last three tests follow RFC 2889: fully meshed throughput (5.1), congestion control and
head-of-line blocking (5.5), and the filtering of errored frames (5.9).
"""

import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSource
from cocotbext.eth.eth_mac import EthMacFrame, EthMacRx, EthMacTx

PORTS = 4
BROADCAST = b"\xff" * 6
PAUSE = bytes.fromhex("0180c2000001")


def host(number: int) -> bytes:
    return bytes([2, 0, 0, 0, 0, number])


def frame(source: int, target: bytes, size: int = 64, serial: int = 0, priority: int = -1) -> bytes:
    """`size` bytes with the checksum, and with a VLAN tag if it has a `priority`."""
    tag = b"" if priority < 0 else bytes([0x81, 0, priority << 5, 1])
    header = target + host(source) + tag + b"\x88\xb5" + serial.to_bytes(2)
    return bytes(EthMacFrame.from_payload(header, min_len=size - 4))


class Network:
    """A MAC on each port of the switch."""

    def __init__(self, dut: Any) -> None:
        self.dut = dut
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        Clock(dut.aclk, 6400, "ps").start()
        self.senders = [self._mac(EthMacRx, f"rx{n}_axis") for n in range(PORTS)]
        self.receivers = [self._mac(EthMacTx, f"tx{n}_axis") for n in range(PORTS)]

    def _mac(self, kind: Any, prefix: str) -> Any:
        bus = AxiStreamBus.from_prefix(self.dut, prefix)
        return kind(bus, self.dut.aclk, self.dut.aresetn, reset_active_level=False, speed=10**10)

    async def reset(self) -> None:
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, 2)
        self.dut.aresetn.value = 1
        await ClockCycles(self.dut.aclk, 30)

    async def introduce_hosts(self) -> None:
        """Host N is on port N."""
        await self.reset()
        await self.run({n: [frame(n, BROADCAST)] for n in range(PORTS)})

    async def run(self, frames: dict[int, list[bytes]]) -> list[list[bytes]]:
        """Send each port's frames at line rate, and give what each port has received at the end."""
        for port, sequence in frames.items():
            for each in sequence:
                self.senders[port].send_nowait(each)
        while not all(mac.empty() for mac in self.senders):
            await ClockCycles(self.dut.aclk, 100)
        longest = max((len(each) for sequence in frames.values() for each in sequence), default=0)
        counts = None
        while counts != (counts := [mac.count() for mac in self.receivers]):
            await ClockCycles(self.dut.aclk, 100 + longest // 2)
        return [[bytes(mac.recv_nowait()) for _ in range(mac.count())] for mac in self.receivers]


@cocotb.test()
async def floods_until_it_has_learned(dut: Any) -> None:
    network = Network(dut)
    await network.reset()
    call, answer = frame(10, host(11)), frame(11, host(10))
    assert await network.run({0: [call]}) == [[], [call], [call], [call]]
    assert await network.run({2: [answer]}) == [[answer], [], [], []]
    assert await network.run({0: [call]}) == [[], [], [call], []]
    # The host moves, and then both are on one port.
    assert await network.run({0: [answer, call]}) == [[], [], [], []]


@cocotb.test()
async def keeps_floods_in_order_with_other_frames(dut: Any) -> None:
    network = Network(dut)
    await network.introduce_hosts()
    targets = [host(1), BROADCAST, host(2), BROADCAST, PAUSE, host(1)] * 2
    frames = [frame(0, target, 64 + 30 * n, n) for n, target in enumerate(targets)]
    assert await network.run({0: frames}) == [
        [each for each in frames if port and each[:6] in (host(port), BROADCAST)]
        for port in range(PORTS)
    ]


@cocotb.test()
async def a_congested_port_loses_only_the_low_priority(dut: Any) -> None:
    network = Network(dut)
    await network.introduce_hosts()
    urgent = [frame(0, host(3), 512, n, priority=6) for n in range(50)]
    bulk = [frame(1, host(3), 512, n) for n in range(50)]
    received = (await network.run({0: urgent, 1: bulk}))[3]
    assert [each for each in received if each in urgent] == urgent
    assert len(received) < 100


@cocotb.test()
async def loses_nothing_in_a_full_mesh_at_line_rate(dut: Any) -> None:
    network = Network(dut)
    await network.introduce_hosts()
    for size, count in (64, 60), (1518, 3):
        sent = {
            n: [frame(n, host((n + 1 + k % (PORTS - 1)) % PORTS), size, k) for k in range(count)]
            for n in range(PORTS)
        }
        for port, received in enumerate(await network.run(sent)):
            due = [each for frames in sent.values() for each in frames if each[:6] == host(port)]
            assert sorted(received) == sorted(due)


@cocotb.test()
async def a_congested_port_blocks_no_other(dut: Any) -> None:
    """Port 0 sends half of its frames to port 2 and half to port 3, which port 1 fills.

    Some of the first half are broadcasts, whose copies for port 3 must not hold the others up.
    """
    network = Network(dut)
    await network.introduce_hosts()
    split = [frame(0, host(2 + n % 2) if n % 10 else BROADCAST, 512, n) for n in range(80)]
    full = [frame(1, host(3), 512, n) for n in range(80)]
    _, _, uncongested, congested = await network.run({0: split, 1: full})
    assert uncongested == split[::2]
    assert 80 <= len(congested) < 120
    assert all(EthMacFrame(each).check_fcs() for each in congested)


@cocotb.test()
async def filters_errored_frames(dut: Any) -> None:
    network = Network(dut)
    await network.introduce_hosts()
    good, tagged = frame(0, host(1), 1518), frame(0, host(1), 1522, priority=0)
    giants = [frame(0, host(1), 1519), frame(0, host(1), 1523, priority=0)]
    runts = [good[:8], good[:17], good[:63]]
    assert (await network.run({0: [*giants, *runts, good, tagged]}))[1] == [good, tagged]
    # A MAC flags a wrong checksum on `tuser`. Such a frame is not forwarded, and teaches nothing.
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "rx2_axis"), dut.aclk)
    await source.send(AxiStreamFrame(frame(1, host(0)), tuser=1))
    assert await network.run({}) == [[], [], [], []]
    assert (await network.run({0: [good]}))[1] == [good]


def main() -> int:
    from cocotb_tools.check_results import get_results
    from ethernet_switch import design

    from hopcell.tools.flow.builds import cocotb_launch

    launch = cocotb_launch(design(), "verilator", "")
    environment = {**launch.environment, "COCOTB_TEST_MODULES": Path(__file__).stem}
    environment["PYTHONPATH"] += os.pathsep + str(Path(__file__).resolve().parent)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(launch.command, cwd=folder, env=environment, check=True)
        tests, failures = get_results(Path(folder, "results.xml"))
    return int(failures > 0 or tests == 0)


if __name__ == "__main__":
    sys.exit(main())
