"""A core as its receiver sees it: `aclk`, `aresetn` and flat AXI names."""

from collections.abc import Iterator

from amaranth import ClockDomain, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In

from hopcell.golden.spec.ports import Port

AXI_LITE_CHANNELS = ("aw", "w", "b", "ar", "r")


class Top(wiring.Component):
    """The core with a synchronous, active-low reset and one plain port for each AXI signal.

    No `valid` or `ready` output is high unless `aresetn` is. Each `tdata` is a whole number of
    bytes: the bits added at the top are 0 on an output and ignored on an input.
    """

    def __init__(self, core: wiring.Component) -> None:
        self._core = core
        self._inner = {name: (flow, value) for name, flow, value in _flatten(core) if len(value)}
        members = {
            name: flow(-(-len(value) // 8) * 8 if name.endswith("_tdata") else len(value))
            for name, (flow, value) in self._inner.items()
        }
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
            if flow == In:
                m.d.comb += inner.eq(outer)
            elif name.endswith(("valid", "ready")):
                # An `if`, unlike an AND, also gives 0 while a bench leaves the reset undriven.
                # A port with a reset of its own is gated by that instead.
                with m.If(getattr(self, f"{name.rpartition('_')[0]}_aresetn", self.aresetn)):
                    m.d.comb += outer.eq(inner)
            else:
                m.d.comb += outer.eq(inner.as_unsigned())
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
