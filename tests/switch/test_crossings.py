"""A port with its own clock and reset never passes on a damaged frame as a good one."""

from functools import partial

import pytest
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator

from hopcell.gateware.switch.converters import PortConverter

FIELDS = {"data": 8, "keep": 1, "last": 1, "user": 1}
OLD, NEW = [0xEE] * 40, [1, 2, 3, 4]
CUT = "cut"


async def send(converter, source_domain, context):
    for frame in OLD, NEW:
        for place, byte in enumerate(frame):
            last = place == len(frame) - 1
            context.set(converter.i.payload, {"data": byte, "keep": 1, "last": last})
            context.set(converter.i.valid, 1)
            ready = reset = False
            while not (ready or reset):
                _, reset, ready = await context.tick(source_domain).sample(converter.i.ready)
            if reset and frame is OLD:
                break
        context.set(converter.i.valid, 0)
        while context.get(source_domain.rst):
            await context.tick(source_domain)


def frames_after_reset(is_input, port_period, reset_switch, reset_port):
    """A reset of one clock comes in the middle of `OLD`. The source then sends `NEW`.

    A side that is reset forgets its frame, and the source otherwise sends all of it.
    """
    m = Module()
    m.domains.sync, m.domains.own = sync, own = ClockDomain("sync"), ClockDomain("own")
    m.submodules.converter = converter = PortConverter(FIELDS, FIELDS, is_input, has_clock=True)
    m.d.comb += [converter.port_clock.eq(own.clk), converter.port_resetn.eq(~own.rst)]
    source_domain, sink_domain = (own, sync) if is_input else (sync, own)
    received, beats = [], []

    async def receive(context):
        context.set(converter.o.ready, 1)
        while True:
            tick = context.tick(sink_domain).sample(converter.o.valid, converter.o.payload)
            _, reset, valid, beat = await tick
            if reset:
                beats.clear()
            elif valid:
                beats.extend([beat.data] * beat.keep)
                if beat.last:
                    received.append(CUT if beat.user else beats.copy())
                    beats.clear()

    async def reset(context):
        while len(beats) < 2:
            await context.tick(sync)
        context.set(sync.rst, reset_switch)
        context.set(own.rst, reset_port)
        await context.tick(sync)
        context.set(sync.rst, 0)
        await context.tick(sync)
        await context.tick(own)
        context.set(own.rst, 0)
        await context.delay(90 * max(port_period, 10) * 1e-9)

    simulator = Simulator(m)
    simulator.add_clock(10e-9, domain=sync)
    simulator.add_clock(port_period * 1e-9, domain=own)
    simulator.add_testbench(partial(send, converter, source_domain), background=True)
    simulator.add_testbench(receive, background=True)
    simulator.add_testbench(reset)
    simulator.run()
    return received


@pytest.mark.parametrize("port_period", [3, 11, 83])
@pytest.mark.parametrize("is_input", [True, False])
@pytest.mark.parametrize("reset", ["source", "sink", "both"])
def test_a_frame_that_a_reset_cuts_is_marked_or_gone(is_input, port_period, reset):
    sides = reset != "sink", reset != "source"
    reset_port, reset_switch = sides if is_input else sides[::-1]
    received = frames_after_reset(is_input, port_period, reset_switch, reset_port)
    assert received == ([CUT, NEW] if reset == "source" else [NEW])
