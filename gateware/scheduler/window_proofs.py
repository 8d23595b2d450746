"""What `prove` shows of the window scheduler."""

from itertools import combinations

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from hopcell.gateware.properties import keeps_handshake
from hopcell.gateware.scheduler import window_layouts as layouts
from hopcell.gateware.scheduler.window_network import WindowNetwork
from hopcell.gateware.scheduler.window_rounds import WindowRounds
from hopcell.golden.spec.scheduler.window import WindowParameters


class WindowProof(wiring.Component):
    """The scheduler with its neurons' activities cut loose, so that they may be anything.

    `name` is `legal_schedule`, `flow_order`, `handshake` or `no_starvation`.
    """

    def __init__(self, parameters: WindowParameters, name: str) -> None:
        self.p, self.name = parameters, name
        noise = layouts.settled(parameters)["activity"].shape
        free = {"request": In(layouts.request(parameters)), "valid": In(1), "ready": In(1)}
        super().__init__({**free, "noise": In(noise), "holds": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.p
        m.submodules.network = network = WindowNetwork(p)
        m.submodules.rounds = rounds = WindowRounds(p)
        wiring.connect(m, network.o, rounds.i)
        m.d.comb += [
            network.i.payload.eq(self.request),
            network.i.valid.eq(self.valid),
            rounds.i.payload.activity.eq(self.noise),
            rounds.o.ready.eq(self.ready),
        ]
        # The request in each stage.
        first, request = Signal(layouts.request(p)), Signal(layouts.request(p))
        with m.If(network.i.ready):
            m.d.sync += first.eq(self.request)
        with m.If(rounds.i.ready):
            m.d.sync += request.eq(first)

        schedule, shown = rounds.o.payload, rounds.o.valid
        if self.name == "handshake":
            holds = keeps_handshake(m, rounds.o)
        elif self.name == "no_starvation":
            holds = self._served_in_time(m, request, schedule, shown & self.ready)
        elif self.name == "flow_order":
            holds = ~shown | Cat(map(_is_oldest_of_flow, request, schedule)).all()
        else:
            clashes = [
                a.sends & b.sends & (a.output == b.output) for a, b in combinations(schedule, 2)
            ]
            absent = [choice.sends & (choice.output >= p.ports) for choice in schedule]
            holds = ~shown | ~Cat(*clashes, *absent).any()
        m.d.comb += self.holds.eq(holds)
        return m

    def _served_in_time(self, m: Module, request: View, schedule: View, taken: Value) -> Value:
        in_time = []
        for queue, choice in zip(request, schedule, strict=True):
            waited = Signal(range(self.p.longest_wait + 1))
            has_cell = (queue.length != 0) & (queue.outputs[0] < self.p.ports)
            with m.If(taken & has_cell & ~(choice.sends & (choice.cell == 0))):
                m.d.sync += waited.eq(waited + 1)
            with m.Elif(taken):
                m.d.sync += waited.eq(0)
            in_time.append(waited < self.p.longest_wait)
        return Cat(in_time).all()


def _is_oldest_of_flow(queue: View, choice: View) -> Value:
    """Whether the chosen cell exists, wants the chosen output, and has none like it ahead."""
    right, ahead = Const(0), Const(0)
    for cell, want in enumerate(queue.outputs):
        same = want == choice.output
        right |= (choice.cell == cell) & (queue.length > cell) & same & ~ahead
        ahead |= same
    return ~choice.sends | right
