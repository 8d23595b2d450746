"""The Hopfield scheduler for windows."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.scheduler import window_layouts as layouts
from hopcell.gateware.scheduler.window_network import WindowNetwork
from hopcell.gateware.scheduler.window_rounds import WindowRounds
from hopcell.gateware.streams import axis
from hopcell.golden.spec.scheduler.window import WindowParameters


class WindowScheduler(wiring.Component):
    """One request on `s_axis` gives one schedule on `m_axis`, `parameters.latency` clocks later.

    It takes a request every `parameters.interval` clocks while `m_axis` is ready.
    """

    def __init__(self, parameters: WindowParameters) -> None:
        self.parameters = parameters
        request, schedule = layouts.request(parameters), layouts.schedule(parameters)
        super().__init__({"s_axis": In(axis(request)), "m_axis": Out(axis(schedule))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.network = network = WindowNetwork(self.parameters)
        m.submodules.rounds = rounds = WindowRounds(self.parameters)
        wiring.connect(m, wiring.flipped(self.s_axis), network.i)
        wiring.connect(m, network.o, rounds.i)
        wiring.connect(m, rounds.o, wiring.flipped(self.m_axis))
        return m
