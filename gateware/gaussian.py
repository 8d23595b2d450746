"""A Gaussian unit's activation, looked up in a table."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from hopcell.gateware.fixed import shape
from hopcell.golden.spec.gaussian import GaussianTable


class Gaussian(wiring.Component):
    """`value` is `table.codes[argument]`, `latency` clocks later, at one look-up per clock.

    The pipeline has no reset; wrap it in `EnableInserter` to stall it. A table of 1,024 entries of
    up to 18 bits fills one block RAM.
    """

    latency = 2

    def __init__(self, table: GaussianTable) -> None:
        self._table = table
        super().__init__({"argument": In(shape(table.argument)), "value": Out(shape(table.value))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        codes = self._table.codes
        m.submodules.table = table = Memory(shape=self.value.shape(), depth=len(codes), init=codes)
        port = table.read_port()
        # Block RAM is slow to drive its outputs, so nothing but a register follows it.
        value = Signal.like(self.value, reset_less=True, name="looked_up")
        m.d.sync += value.eq(port.data)
        m.d.comb += [port.addr.eq(self.argument), self.value.eq(value)]
        return m
