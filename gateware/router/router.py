"""One node of a learning network."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.router.learning import Learning, block_ram, reward_stream, summary_layout
from hopcell.gateware.router.order import strongest
from hopcell.gateware.streams import RegisterSlice, axis
from hopcell.golden.spec.router import RouterParameters


class Router(wiring.Component):
    """Answers one look-up a clock, whatever rewards arrive meanwhile.

    Look-ups read their own memory, which holds only the order of each row's ports.

    s_axis_lookup: a destination in `dest`, and a mask of ports to avoid in `data`.
    m_axis_hop: the strongest other port in `data`, and the flags FOUND and KNOWN in `user`.
    s_axis_reward: a destination in `dest`, a port in `id`, and its reward in `data`.
    m_axis_verdict: the flags WON and MOVED, once look-ups see the reward's effect.
    """

    def __init__(self, parameters: RouterParameters) -> None:
        self.parameters = parameters
        super().__init__(
            {
                "s_axis_lookup": In(axis(parameters.ports, dest=parameters.destination_bits)),
                "m_axis_hop": Out(axis(parameters.port_bits, user=2)),
                "s_axis_reward": In(reward_stream(parameters)),
                "m_axis_verdict": Out(axis(2)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, parameters = Module(), self.parameters
        m.submodules.learning = learning = Learning(parameters)
        m.submodules.lookups = lookups = RegisterSlice(self.s_axis_lookup.payload.shape())
        m.submodules.hops = hops = RegisterSlice(self.m_axis_hop.payload.shape())
        m.submodules.rewards = rewards = RegisterSlice(self.s_axis_reward.payload.shape())
        m.submodules.verdicts = verdicts = RegisterSlice(self.m_axis_verdict.payload.shape())
        wiring.connect(m, wiring.flipped(self.s_axis_lookup), lookups.i)
        wiring.connect(m, hops.o, wiring.flipped(self.m_axis_hop))
        wiring.connect(m, wiring.flipped(self.s_axis_reward), rewards.i)
        wiring.connect(m, rewards.o, learning.rewards)
        wiring.connect(m, learning.verdicts, verdicts.i)
        wiring.connect(m, verdicts.o, wiring.flipped(self.m_axis_verdict))

        m.submodules.orders = orders = block_ram(
            summary_layout(parameters), parameters.destinations
        )
        read, write = orders.read_port(), orders.write_port()
        m.d.comb += [
            write.en.eq(learning.write),
            write.addr.eq(learning.address),
            write.data.eq(learning.summary),
            read.en.eq(hops.i.ready),
            read.addr.eq(lookups.o.payload.dest),
            lookups.o.ready.eq(hops.i.ready & ~learning.clearing),
        ]

        reading = Signal()
        asked, allowed = (Signal(parameters.ports, reset_less=True) for _ in range(2))
        summary = Signal(summary_layout(parameters), reset_less=True)
        with m.If(hops.i.ready):
            m.d.sync += [
                reading.eq(lookups.o.valid & lookups.o.ready),
                asked.eq(~lookups.o.payload.data),
                hops.i.valid.eq(reading),
                allowed.eq(asked),
                summary.eq(read.data),
            ]
        best = strongest(summary.order, allowed)
        number = Cat(
            Cat(best[port] for port in range(parameters.ports) if port >> bit & 1).any()
            for bit in range(parameters.port_bits)
        )
        m.d.comb += [
            hops.i.payload.data.eq(number),
            hops.i.payload.user.eq(Cat(allowed.any(), summary.known)),
        ]
        return m
