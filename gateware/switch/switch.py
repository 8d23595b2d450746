"""The whole switch: inputs, scheduler, crossbar and outputs."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.registers import RegisterFile, axi_lite
from hopcell.gateware.scheduler.matching import column, matrix
from hopcell.gateware.scheduler.voq import Arbiter, add_network
from hopcell.gateware.switch.egress import Egress, output_port
from hopcell.gateware.switch.ingress import Ingress
from hopcell.gateware.switch.packer import input_port
from hopcell.gateware.switch.parts import delayed
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name


class Switch(wiring.Component):
    """Moves one page from each matched input to its output in every slot of eight clocks.

    A match lasts until a page that ends a burst of whole frames. That page is known a slot ahead,
    so its ports are matched again while it is still on its way.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        members = {input_name(i): In(input_port(p)) for i in range(p.inputs)}
        members |= {output_name(j): Out(output_port(p)) for j in range(p.outputs)}
        super().__init__(members | ({"s_axil": In(axi_lite())} if p.counters else {}))

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        inputs = [Ingress(p) for _ in range(p.inputs)]
        outputs = [Egress(p) for _ in range(p.outputs)]
        tick, served = self._schedule(m, inputs, outputs)
        for i, ingress in enumerate(inputs):
            m.submodules[f"input{i}"] = ingress
            wiring.connect(m, wiring.flipped(getattr(self, input_name(i))), ingress.s_axis)
            m.d.comb += [ingress.tick.eq(tick), ingress.served.eq(served[i])]
        for j, egress in enumerate(outputs):
            m.submodules[f"output{j}"] = egress
            wiring.connect(m, egress.m_axis, wiring.flipped(getattr(self, output_name(j))))
            m.d.comb += [egress.tick.eq(tick), egress.served.eq(column(served, j))]
            m.d.comb += egress.lanes.eq(Cat(ingress.lane for ingress in inputs))
        if p.counters:
            self._count(m, inputs, outputs)
        return m

    def _schedule(
        self, m: Module, inputs: list[Ingress], outputs: list[Egress]
    ) -> tuple[Value, Value]:
        """A pulse for each slot, and with it the pairs that move a page."""
        p = self.parameters
        m.submodules.arbiter = arbiter = Arbiter(p.scheduling)
        add_network(m, arbiter, Cat(ingress.lengths for ingress in inputs))
        request, decided = arbiter.i.payload, arbiter.o.valid
        m.d.comb += request.requests.eq(Cat(ingress.waiting for ingress in inputs))
        m.d.comb += arbiter.o.ready.eq(1)
        # Slots stop while the switch is empty, so a lone frame never waits for one to end.
        active = Cat(ingress.active for ingress in inputs).any()
        m.d.comb += arbiter.i.valid.eq(delayed(m, active, reset=True))
        busy_inputs, busy_outputs = Signal(p.inputs), Signal(p.outputs)
        m.d.comb += [request.busy_inputs.eq(busy_inputs), request.busy_outputs.eq(busy_outputs)]

        pairs = matrix(p.inputs, p.outputs)
        held, resumes, moving, stays, served = (
            Signal(pairs, name=name) for name in ("held", "resumes", "moving", "stays", "served")
        )
        has_credit = Cat(egress.credits[0] for egress in outputs)
        for i, ingress in enumerate(inputs):
            m.d.sync += resumes[i].eq(held[i] & ingress.waiting & has_credit)
            m.d.comb += [
                moving[i].eq(arbiter.o.payload[i] | resumes[i]),
                stays[i].eq(moving[i] & ~ingress.final | ~moving[i] & held[i]),
                ingress.serving.eq(Mux(decided, moving[i], 0)),
            ]
            m.d.sync += served[i].eq(ingress.serving)
        with m.If(decided):
            m.d.sync += [held.eq(stays), busy_inputs.eq(Cat(row.any() for row in stays))]
            for j, egress in enumerate(outputs):
                has_room = Mux(column(moving, j).any(), egress.credits[1], egress.credits[0])
                m.d.sync += busy_outputs[j].eq(column(stays, j).any() | ~has_room)
        return delayed(m, decided, reset=True), served

    def _count(self, m: Module, inputs: list[Ingress], outputs: list[Egress]) -> None:
        registers = self.parameters.registers
        m.submodules.registers = file = RegisterFile(registers)
        wiring.connect(m, wiring.flipped(self.s_axil), file.s_axil)
        sinks = [egress.m_axis for egress in outputs]
        events = [
            *(ingress.ended for ingress in inputs),
            *(ingress.discarded for ingress in inputs),
            *(
                delayed(m, sink.valid & sink.ready & sink.payload.last, reset=True)
                for sink in sinks
            ),
        ]
        for register, event in zip(registers, events, strict=True):
            counter = getattr(file.fields, register.name)
            with m.If(event):
                m.d.sync += counter.eq(counter + 1)
