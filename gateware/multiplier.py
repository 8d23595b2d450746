"""A multiplier that fits one DSP block, with the block's own registers."""

from amaranth import Module, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware import ecp5
from hopcell.gateware.pipeline import registered


class Multiplier(wiring.Component):
    """`product` is `a * b`, two clocks later. The operands are signed and have 18 bits.

    Vendors' tools move both registers into the DSP block. Yosys does not on an ECP5, so there the
    block is instantiated.
    """

    latency = 2

    def __init__(self) -> None:
        operand = signed(ecp5.OPERAND_BITS)
        members = {"a": In(operand), "b": In(operand), "product": Out(signed(2 * operand.width))}
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        if ecp5.is_target(platform):
            return ecp5.registered_multiplier(self)
        m = Module()
        a, b = registered(m, self.a, "a_register"), registered(m, self.b, "b_register")
        m.d.comb += self.product.eq(registered(m, a * b, "product_register"))
        return m
