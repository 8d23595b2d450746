"""A board in Verilator, behind a pseudo-terminal."""

import os
import select
import sys
import threading
import tty
from contextlib import ExitStack
from functools import cache

import litex.soc.interconnect
import numpy as np
import pytest
from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.streams import axis
from hopcell.tools.board.system import system_of
from hopcell.tools.flow.design import design_of_component
from hopcell.tools.flow.devices import open_device

# This stand-in prints a notice and sleeps when anything looks through the loaded modules.
sys.modules.pop(f"{litex.soc.interconnect.__name__}.stream_sim", None)

DIVISOR = 4
IDLE = np.ones(400, np.uint8)


class Pins(wiring.Component):
    """The levels of a system's pins, a beat for each clock."""

    def __init__(self, system):
        self.system = system
        super().__init__({"s_axis": In(axis(1)), "m_axis": Out(axis(3))})

    def elaborate(self, platform):
        m = Module()
        m.submodules.system = system = self.system
        m.d.comb += [self.s_axis.ready.eq(1), self.m_axis.valid.eq(1)]
        m.d.comb += system.rx.eq(self.s_axis.payload.data | ~self.s_axis.valid)
        m.d.comb += self.m_axis.payload.eq(Cat(system.tx, system.passed, system.failed))
        return m


class SimulatedBoard:
    """Does its own UART framing, so that the gateware's is not checked against itself."""

    def __init__(self, device):
        self.device, self.unread, self.leds = device, np.empty(0, np.uint8), None
        self.towards_board = self.towards_host = lambda data: data

    def run(self, data=b""):
        """Send `data`, wait a little, and return the bytes that the board finished meanwhile."""
        bits = np.unpackbits(np.frombuffer(data, np.uint8)[:, None], axis=1, bitorder="little")
        frames = np.pad(bits, ((0, 0), (1, 1)), constant_values=((0, 0), (0, 1)))
        levels = np.concatenate([frames.ravel().repeat(DIVISOR), IDLE]).astype(np.uint64)
        got = self.device.exchange({"s_axis_tdata": levels[:, None]}, {"m_axis_tdata": len(levels)})
        pins = got["m_axis_tdata"].ravel().astype(np.uint8)
        self.leds = {"passed": bool(pins[-1] & 2), "failed": bool(pins[-1] & 4)}
        line, received, at = np.concatenate([self.unread, pins & 1]), bytearray(), 0
        text = line.tobytes()
        while 0 <= (at := text.find(0, at)) <= len(line) - 10 * DIVISOR:
            samples = line[at + DIVISOR // 2 :: DIVISOR][:10]
            assert samples[9] == 1
            received += np.packbits(samples[1:9], bitorder="little").tobytes()
            at += 10 * DIVISOR
        self.unread = line[at:] if at >= 0 else line[:0]
        return bytes(received)

    def verdict(self):
        text = b""
        for _ in range(500):
            if (text := text + self.run()).endswith(b"\n"):
                break
        return text

    def serve(self, terminal, stop):
        while not stop.is_set():
            waiting = select.select([terminal], [], [], 0)[0]
            data = self.towards_board(os.read(terminal, 4096)) if waiting else b""
            if answer := self.run(data):
                os.write(terminal, self.towards_host(answer))


@cache
def shared_design(parameters, **settings):
    return design_of_component(Pins(system_of(parameters, DIVISOR, **settings)))


@pytest.fixture
def simulated_board():
    with ExitStack() as stack:

        def power_up(parameters, simulator="verilator", **settings):
            # Only Verilator's builds are slow enough to share, and Icarus's have planted faults.
            build = shared_design if simulator == "verilator" else shared_design.__wrapped__
            device = stack.enter_context(open_device(build(parameters, **settings), simulator))
            return SimulatedBoard(device)

        yield power_up


@pytest.fixture
def plug_in(simulated_board):
    """Puts a board behind a pseudo-terminal, and gives the terminal's name."""
    with ExitStack() as stack:

        def plug(board):
            terminal, port = os.openpty()
            tty.setraw(port)
            stop = threading.Event()
            thread = threading.Thread(target=board.serve, args=(terminal, stop))
            thread.start()
            for end in terminal, port:
                stack.callback(os.close, end)
            stack.callback(thread.join)
            stack.callback(stop.set)
            return os.ttyname(port)

        yield plug
