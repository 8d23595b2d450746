"""The whole switch: inputs, scheduler, crossbar and outputs."""

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import delayed
from hopcell.gateware.registers import RegisterFile, axi_lite
from hopcell.gateware.scheduler.matching import column
from hopcell.gateware.switch.dispatcher import Dispatcher
from hopcell.gateware.switch.egress import Egress, output_port
from hopcell.gateware.switch.ingress import Ingress
from hopcell.gateware.switch.packer import input_port
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name

FLUSH_CLOCKS = 2


class Switch(wiring.Component):
    """Moves one page from each matched input to its output in every slot of eight clocks."""

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        members = {input_name(i): In(input_port(p)) for i in range(p.inputs)}
        members |= {output_name(j): Out(output_port(p)) for j in range(p.outputs)}
        super().__init__(members | ({"s_axil": In(axi_lite())} if p.counters else {}))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.inner = inner = ClockDomain()
        # Clears the registers that only follow others, however short the reset is.
        lingering = Signal(FLUSH_CLOCKS, init=(1 << FLUSH_CLOCKS) - 1)
        m.d.sync += lingering.eq(lingering >> 1)
        m.d.comb += [inner.clk.eq(ClockSignal()), inner.rst.eq(ResetSignal() | lingering[0])]
        blocks = Module()
        inputs, outputs = self._connect(blocks)
        m.submodules.blocks = DomainRenamer("inner")(blocks)
        if self.parameters.counters:
            self._count(m, inputs, outputs)
        return m

    def _connect(self, m: Module) -> tuple[list[Ingress], list[Egress]]:
        p = self.parameters
        inputs = [Ingress(p) for _ in range(p.inputs)]
        outputs = [Egress(p) for _ in range(p.outputs)]
        m.submodules.dispatcher = dispatcher = Dispatcher(p)
        tick, served = dispatcher.tick, dispatcher.served
        for i, ingress in enumerate(inputs):
            m.submodules[f"input{i}"] = ingress
            wiring.connect(m, wiring.flipped(getattr(self, input_name(i))), ingress.s_axis)
            m.d.comb += [ingress.tick.eq(tick), ingress.served.eq(served[i])]
            m.d.comb += ingress.serving.eq(dispatcher.serving[i])
            for name in ("active", "waiting", "lengths", "final"):
                m.d.comb += getattr(dispatcher, name)[i].eq(getattr(ingress, name))
        for j, egress in enumerate(outputs):
            m.submodules[f"output{j}"] = egress
            wiring.connect(m, egress.m_axis, wiring.flipped(getattr(self, output_name(j))))
            m.d.comb += [egress.tick.eq(tick), egress.served.eq(column(served, j))]
            m.d.comb += egress.lanes.eq(Cat(ingress.lane for ingress in inputs))
            m.d.comb += dispatcher.credits[j].eq(egress.credits)
        return inputs, outputs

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
