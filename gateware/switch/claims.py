"""Properties of the switch, as components whose output `holds` must always be 1."""

from amaranth import Cat, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from hopcell.gateware.pipeline import registered
from hopcell.gateware.properties import always, keeps_handshake
from hopcell.gateware.scheduler.voq_claims import Claim
from hopcell.gateware.switch.egress import Egress
from hopcell.gateware.switch.input_arbiter import InputArbiter
from hopcell.gateware.switch.output_arbiter import OutputArbiter
from hopcell.gateware.switch.parts import drive, members, several
from hopcell.golden.spec.switch import SwitchParameters


class KeepsHandshake(Claim):
    """An output never withdraws or changes a beat before it is taken."""

    def __init__(self, parameters: SwitchParameters) -> None:
        super().__init__(Egress(parameters))

    def condition(self, m: Module) -> Value:
        return ~always(m, ~self.subject.clearing) | keeps_handshake(m, self.subject.o)


class LegalSchedules(wiring.Component):
    """No output ever has two owners, and only the latest sends to it. No input sends two beats.

    That holds whatever the network fires and whatever the sources, sinks and buffers do. With
    multicast an input does send to several outputs, so the last part is left out.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        self._inputs = [InputArbiter(p) for _ in range(p.inputs)]
        self._outputs = [OutputArbiter(p) for _ in range(p.outputs)]
        self._free = Cat(
            getattr(arbiter, name)
            for arbiter in self._inputs + self._outputs
            for name, member in arbiter.signature.members.items()
            if member.flow == In
            and name not in ("clearing", "free", "outputs", "granted", "requests")
        )
        super().__init__({"free": In(len(self._free))} | members("", "holds"))

    def elaborate(self, platform: object) -> Module:
        m, inputs, outputs = Module(), self._inputs, self._outputs
        m.d.comb += self._free.eq(self.free)
        faults = []
        for i, arbiter in enumerate(inputs):
            m.submodules[f"input{i}"] = arbiter
            drive(m, arbiter, free=Cat(each.free for each in outputs))
            drive(m, arbiter, outputs=Cat(each.state for each in outputs))
            drive(m, arbiter, granted=Cat(each.granted[i] for each in outputs))
            if not self.parameters.multicast:
                faults.append(several(Cat(request.took for request in arbiter.requests)))
        for j, arbiter in enumerate(outputs):
            m.submodules[f"output{j}"] = arbiter
            drive(m, arbiter, requests=Cat(each.requests[j] for each in inputs))
            owners = Cat(request.owner for request in arbiter.requests)
            last_owner = registered(m, owners, enable=owners.any())
            faults += [several(owners), (arbiter.took & ~last_owner).any()]
        drive(m, self, holds=~Cat(faults).any())
        return m
