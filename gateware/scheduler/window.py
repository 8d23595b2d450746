"""The Hopfield scheduler for windows."""

from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.scheduler import window_layouts as layouts
from hopcell.gateware.scheduler.window_network import WindowNetwork
from hopcell.gateware.scheduler.window_rounds import WindowRounds
from hopcell.gateware.streams import axis
from hopcell.golden.spec.scheduler.window import WindowParameters


class WindowScheduler(wiring.Component):
    """One request on `s_axis` gives one schedule on `m_axis`, `parameters.latency` clocks later.

    The next request can come in the clock after the schedule has left.
    """

    def __init__(self, parameters: WindowParameters) -> None:
        self.parameters = parameters
        self.rounds = WindowRounds(parameters)
        request, schedule = layouts.request(parameters), layouts.schedule(parameters)
        super().__init__({"s_axis": In(axis(request)), "m_axis": Out(axis(schedule))})

    def elaborate(self, platform: object) -> Module:
        m, request, schedule = Module(), self.s_axis, self.m_axis
        m.submodules.network = network = WindowNetwork(self.parameters)
        m.submodules.rounds = rounds = self.rounds
        idle = Signal(init=1)
        m.d.sync += [
            idle.eq(idle & ~request.valid | schedule.valid & schedule.ready),
            schedule.valid.eq(rounds.finishing | schedule.valid & ~schedule.ready),
        ]
        m.d.comb += [
            request.ready.eq(idle),
            network.release.eq(schedule.valid & schedule.ready),
            network.start.eq(idle & request.valid),
            network.request.eq(request.payload.data),
            rounds.prepare.eq(network.settling),
            rounds.cells.eq(self.cells(network)),
            rounds.activity.eq(self.activity(network)),
            schedule.payload.data.eq(rounds.schedule),
        ]
        return m

    def cells(self, network: WindowNetwork) -> Value:
        """What the rounds choose from. Some proofs put free inputs here."""
        return network.cells

    def activity(self, network: WindowNetwork) -> Value:
        """What steers the rounds. The proofs put free inputs here."""
        return network.activity
