"""A RAM that is deeper than one block."""

from collections.abc import Sequence

from amaranth import Array, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.ecp5 import MAX_DEPTH
from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered

BANK_BITS = MAX_DEPTH.bit_length() - 1


def bank_depths(depth: int) -> list[int]:
    return [max(min(depth - first, MAX_DEPTH), 2) for first in range(0, depth, MAX_DEPTH)]


class BankedRam(wiring.Component):
    """A simple dual-port RAM in banks, with registers on every side since they lie far apart.

    `read_data` is the word at `read_address`, four clocks later. A write takes two clocks.
    """

    latency = 4

    def __init__(self, width: int, depth: int, init: Sequence[int] = ()) -> None:
        self._depth, self._init = depth, init
        members = {"read_address": In(range(depth)), "read_data": Out(width)}
        if not init:
            members |= {"write": In(1), "write_address": In(range(depth)), "write_data": In(width)}
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        address = registered(m, self.read_address, "bank_read_address")
        banks = []
        for number, depth in enumerate(bank_depths(self._depth)):
            words = self._init[number * MAX_DEPTH :][:depth]
            bank = m.submodules[f"bank{number}"] = Ram(
                len(self.read_data), depth, latency=2, init=words
            )
            m.d.comb += bank.read.addr.eq(address)
            banks.append(bank)
        word = banks[0].read.data
        if len(banks) > 1:
            chosen = delayed(m, address[BANK_BITS:], banks[0].latency, name="bank_read")
            word = Array(bank.read.data for bank in banks)[chosen]
        m.d.comb += self.read_data.eq(registered(m, word, "word"))
        if not self._init:
            address = registered(m, self.write_address, "bank_write_address")
            data = registered(m, self.write_data, "bank_write_data")
            for number, bank in enumerate(banks):
                writes = self.write & (self.write_address[BANK_BITS:] == number)
                m.d.comb += [
                    bank.write.en.eq(registered(m, writes, f"bank{number}_writes")),
                    bank.write.addr.eq(address),
                    bank.write.data.eq(data),
                ]
        return m
