"""A core as its receiver sees it: `aclk`, `aresetn` and flat AXI names."""

from collections.abc import Iterator

from amaranth import ClockDomain, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from hopcell.golden.spec.ports import Port

AXI_LITE_CHANNELS = ("aw", "w", "b", "ar", "r")


class Top(wiring.Component):
    """Wraps `core` with a synchronous, active-low reset and one plain port per signal."""

    def __init__(self, core: wiring.Component) -> None:
        self._core = core
        self._inner = {name: (flow, value) for name, flow, value in _flatten(core) if len(value)}
        members = {name: flow(len(value)) for name, (flow, value) in self._inner.items()}
        super().__init__({"aclk": In(1), "aresetn": In(1), **members})

    @property
    def ports(self) -> list[Port]:
        return [
            Port(name, "input" if member.flow == In else "output", member.shape)
            for name, member in self.signature.members.items()
        ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain(local=True)
        m.submodules.core = self._core
        m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        for name, (flow, inner) in self._inner.items():
            outer: Signal = getattr(self, name)
            m.d.comb += outer.eq(inner) if flow == Out else inner.eq(outer)
        return m


def _flatten(core: wiring.Component) -> Iterator[tuple[str, wiring.Flow, Value]]:
    for path, member, value in core.signature.flatten(core):
        *parents, leaf = (str(part) for part in path)
        if not parents or leaf not in ("payload", "valid", "ready"):
            yield "_".join([*parents, leaf]), member.flow, Value.cast(value)
            continue
        prefix = "_".join(parents) + ("" if parents[-1] in AXI_LITE_CHANNELS else "_t")
        if leaf != "payload":
            yield prefix + leaf, member.flow, value
        elif isinstance(value, View):
            for field, _ in value.shape():
                yield prefix + field, member.flow, Value.cast(value[field])
        else:
            yield prefix + "data", member.flow, value
