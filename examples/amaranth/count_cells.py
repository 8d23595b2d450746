"""A Hopcell core inside your own Amaranth design: count the cells that a scheduler sends."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from hopcell import WindowParameters
from hopcell.gateware.scheduler.window import WindowScheduler


class CellCounter(wiring.Component):
    def __init__(self, parameters: WindowParameters) -> None:
        self.scheduler = WindowScheduler(parameters)
        super().__init__({"requests": In(self.scheduler.s_axis.signature.flip()), "sent": Out(16)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.scheduler = scheduler = self.scheduler
        wiring.connect(m, wiring.flipped(self.requests), scheduler.s_axis)
        m.d.comb += scheduler.m_axis.ready.eq(1)
        with m.If(scheduler.m_axis.valid):
            choices = scheduler.m_axis.payload.data
            m.d.sync += self.sent.eq(self.sent + sum(choice.sends for choice in choices))
        return m


parameters = WindowParameters(ports=3, window=2)
design = CellCounter(parameters)


async def bench(ctx: Any) -> None:
    # Every oldest cell wants output 0. Two inputs can bypass theirs.
    queues = [{"length": 2, "outputs": outputs} for outputs in ([0, 0], [0, 1], [0, 2])]
    ctx.set(design.requests.payload, {"data": queues})
    ctx.set(design.requests.valid, 1)
    await ctx.tick()
    ctx.set(design.requests.valid, 0)
    await ctx.tick().repeat(parameters.latency)
    print(f"{ctx.get(design.sent)} cells sent")


simulator = Simulator(design)
simulator.add_clock(1e-8)
simulator.add_testbench(bench)
simulator.run()
