"""The whole switch: inputs, network, crossbar and outputs."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import registered
from hopcell.gateware.registers import RegisterFile, axi_lite
from hopcell.gateware.scheduler.network import PriceNetwork
from hopcell.gateware.switch.egress import Egress
from hopcell.gateware.switch.ingress import Ingress
from hopcell.gateware.switch.layouts import WEIGHT_BITS
from hopcell.gateware.switch.output_arbiter import OutputArbiter
from hopcell.gateware.switch.parts import ResetCopy, drive
from hopcell.gateware.switch.ports import InputPort, OutputPort, feed, port_signature
from hopcell.gateware.switch.timers import Timers
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name

# The highest price of a row and of a column. Higher ones match no better, and take more logic.
PRICE_LIMITS = (3, 3)


@dataclass(frozen=True)
class _Input:
    port: InputPort
    ingress: Ingress


@dataclass(frozen=True)
class _Output:
    arbiter: OutputArbiter
    egress: Egress
    port: OutputPort


class Switch(wiring.Component):
    """An input-queued crossbar with virtual output queues, matched by a Hopfield network."""

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        ports = {input_name(i): In(port_signature(p.input_fields(i))) for i in range(p.inputs)}
        ports |= {output_name(j): Out(port_signature(p.output_fields(j))) for j in range(p.outputs)}
        if p.port_clocks:
            ports |= {f"{name}_{pin}": In(1) for name in ports for pin in ("aclk", "aresetn")}
        super().__init__(ports | ({"s_axil": In(axi_lite())} if p.counters else {}))

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        reset_countdown = Signal(range(-1, p.clearing_clocks), init=p.clearing_clocks - 3)
        self._reset_extended = reset_extended = Signal(init=1)
        m.d.sync += [
            reset_countdown.eq(reset_countdown - 1),
            reset_extended.eq(reset_extended & ~reset_countdown[-1]),
        ]
        inputs = [self._input(m, i) for i in range(p.inputs)]
        outputs = [self._output(m, j) for j in range(p.outputs)]
        self._match(m, [each.ingress for each in inputs], outputs)
        if p.counters:
            self._count(m, inputs, outputs)
        return m

    def _add(self, m: Module, group: str, with_reset: dict[str, Any], **others: Any) -> Value:
        """Add a group of blocks with a long reset of its own, and give that reset."""
        m.submodules[f"{group}_reset"] = copy = ResetCopy()
        domain = ClockDomain(group, local=True)
        m.domains += domain
        drive(m, copy, extended=self._reset_extended)
        drive(m, domain, clk=ClockSignal(), rst=copy.resetting)
        # Only classes and multicast give the other blocks registers that have a reset.
        for name, block in (with_reset | others).items():
            needs_reset = name in with_reset or self.parameters.cuts_turns
            m.submodules[f"{group}_{name}"] = DomainRenamer(group)(block) if needs_reset else block
        return copy.resetting

    def _attach(self, m: Module, name: str, port: Any, ends: tuple[Any, Any], quiet: Value) -> None:
        """Join a port to its block. No beat passes while the block is `quiet`, in its reset."""
        source, sink = ends
        if self.parameters.port_clocks:
            drive(m, port, port_clock=getattr(self, f"{name}_aclk"))
            drive(m, port, port_resetn=getattr(self, f"{name}_aresetn"))
            feed(m, source, sink)
        else:
            is_input = isinstance(port, InputPort)
            drive(m, sink, valid=source.valid & (1 if is_input else ~quiet), payload=source.payload)
            drive(m, source, ready=sink.ready & (~quiet if is_input else 1))

    def _input(self, m: Module, number: int) -> _Input:
        p, name = self.parameters, input_name(number)
        port, ingress = InputPort(p, p.input_fields(number)), Ingress(p)
        resetting = self._add(m, f"input{number}", {"port": port}, ingress=ingress)
        self._attach(m, name, port, (getattr(self, name), port.i), resetting)
        feed(m, port.o, ingress.i)
        drive(m, port, allowed=p.allowed_outputs(number))
        drive(m, ingress, clearing=resetting, quantum=p.quantum_pages(number) - 1)
        return _Input(port, ingress)

    def _output(self, m: Module, number: int) -> _Output:
        p, name = self.parameters, output_name(number)
        output = _Output(OutputArbiter(p), Egress(p), OutputPort(p, p.output_fields(number)))
        blocks = {"arbiter": output.arbiter, "egress": output.egress}
        resetting = self._add(m, f"output{number}", {"port": output.port}, **blocks)
        self._attach(m, name, output.port, (output.port.o, getattr(self, name)), resetting)
        feed(m, output.egress.o, output.port.i)
        drive(m, output.arbiter, room=output.egress.room)
        drive(m, output.egress, clearing=resetting, took=output.arbiter.took)
        return output

    def _match(self, m: Module, inputs: list[Ingress], outputs: list[_Output]) -> None:
        p = self.parameters
        timers, arbiters = Timers(p), [output.arbiter for output in outputs]
        blocks: dict[str, Any] = {"timers": timers}
        if p.scheduler == "hopfield":
            network = PriceNetwork(p.inputs, p.outputs, WEIGHT_BITS, bonus=0, limits=PRICE_LIMITS)
            blocks["network"] = network
            drive(m, network, start=timers.ticks.slot, weights=Cat(each.weights for each in inputs))
            for i, ingress in enumerate(inputs):
                settled = registered(m, network.firing[i], f"firing{i}", enable=network.settled)
                drive(m, ingress, firing=settled)
        self._add(m, "matcher", blocks)
        for i, ingress in enumerate(inputs):
            drive(m, ingress, ticks=timers.ticks, free=Cat(each.free for each in arbiters))
            drive(m, ingress, outputs=Cat(each.state for each in arbiters))
            drive(m, ingress, granted=Cat(each.granted[i] for each in arbiters))
        for j, output in enumerate(outputs):
            requests = Cat(ingress.requests[j] for ingress in inputs)
            drive(m, output.arbiter, slot=timers.ticks.slot, requests=requests)
            drive(m, output.egress, lanes=Cat(ingress.lane for ingress in inputs))

    def _count(self, m: Module, inputs: list[_Input], outputs: list[_Output]) -> None:
        registers = self.parameters.registers
        m.submodules.registers = file = RegisterFile(registers)
        wiring.connect(m, wiring.flipped(self.s_axil), file.s_axil)
        events = {f"m{j:02}_frames": output.port.ended for j, output in enumerate(outputs)}
        for i, each in enumerate(inputs):
            events |= {
                f"s{i:02}_frames": each.port.ended,
                f"s{i:02}_discards": each.ingress.discarded,
                f"s{i:02}_bad_frames": each.port.bad,
                f"s{i:02}_oversize_frames": each.port.oversize,
                f"s{i:02}_full_drops": each.ingress.refused,
            }
        for register in registers:
            counter = getattr(file.fields, register.name)
            with m.If(events[register.name] & ~self._reset_extended):
                m.d.sync += counter.eq(counter + 1)
