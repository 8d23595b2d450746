"""What Etherbone reaches of a core: its registers and its memory, with each write applied once."""

from typing import Any

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import Case, If, Signal, log2_int

from hopcell.gateware.litex.dram import WordPort
from hopcell.golden.spec import etherbone as spec
from hopcell.golden.spec.etherbone import Mailbox, Status

OFFSET_BITS, PAGE_BITS, CONTROL_BITS = (
    log2_int(size // spec.WORD_BYTES)
    for size in (spec.LINK_BYTES, spec.PAGE_BYTES, spec.DRAM_START)
)


class Link(LiteXModule):
    """The Wishbone slave `bus`, with the map of `golden/spec/etherbone.py`.

    `registers` is a Wishbone master for the core. `port` is LiteDRAM's own, so no cache stands
    between the host and the core. A write to the DRAM takes two clocks, and so does a read that
    follows on from the last.
    """

    def __init__(self, port: Any, memory: range, dram_state: Any) -> None:
        self.bus, self.registers = bus, registers = wishbone.Interface(), wishbone.Interface()
        self.dram = dram = WordPort(port)
        offset = bus.adr[:OFFSET_BITS]
        index, page = offset[:PAGE_BITS], offset[PAGE_BITS:CONTROL_BITS]
        is_asked = Signal()
        in_dram = Signal()
        self.comb += [
            is_asked.eq(bus.cyc & bus.stb & ~bus.ack),
            in_dram.eq(offset[CONTROL_BITS:] != 0),
        ]

        def in_page(start: int) -> Any:
            return ~in_dram & (page == start // spec.PAGE_BYTES)

        ticket = Signal(32)
        is_admitted = Signal()
        target = Signal(OFFSET_BITS)
        is_mail = Signal()
        has_data = Signal()
        targets_dram = Signal()
        uses_register = Signal()
        self.comb += [
            is_mail.eq(is_asked & bus.we & in_page(spec.MAILBOX)),
            has_data.eq(is_mail & is_admitted & (index >= Mailbox.DATA.value)),
            uses_register.eq(
                has_data & ~targets_dram | is_asked & ~bus.we & in_page(spec.REGISTERS)
            ),
            dram.write.valid.eq(has_data & targets_dram),
            dram.write.address.eq(target),
            dram.write.data.eq(bus.dat_w),
            dram.wants_read.eq(is_asked & ~bus.we & in_dram),
            dram.read_address.eq(offset),
            # A host learns from a register that the core has written, so nothing older is kept.
            dram.forget.eq(is_asked & ~in_dram),
            registers.stb.eq(registers.cyc),
            registers.sel.eq(0b1111),
        ]
        header = {
            Mailbox.TICKET.value: is_admitted.eq(bus.dat_w == ticket),
            Mailbox.NEXT_TICKET.value: If(is_admitted, ticket.eq(bus.dat_w)),
            Mailbox.TARGET.value: [
                target.eq(bus.dat_w[2:]),
                targets_dram.eq(bus.dat_w[2 + CONTROL_BITS :] != 0),
            ],
        }
        status = {
            Status.SIGNATURE: spec.SIGNATURE,
            Status.TICKET: ticket,
            Status.DRAM: dram_state,
            Status.MEMORY_START: memory.start,
            Status.MEMORY_END: memory.stop,
        }
        had_data = Signal()
        self.sync += [
            had_data.eq(has_data),
            If(bus.ack & had_data, target.eq(target + 1)),
            If(is_mail, Case(index, header)),
            # A register may start a job, so the writes before it must have reached the DRAM.
            registers.cyc.eq(uses_register & dram.has_written & ~registers.ack),
            registers.we.eq(bus.we),
            registers.dat_w.eq(bus.dat_w),
            registers.adr.eq(index),
            If(bus.we, registers.adr.eq(target[:PAGE_BITS])),
            If(uses_register, bus.ack.eq(registers.ack))
            .Elif(dram.write.valid, bus.ack.eq(dram.write.ready))
            .Elif(dram.wants_read, bus.ack.eq(dram.has_read))
            .Else(bus.ack.eq(is_asked)),
            If(in_dram, bus.dat_r.eq(dram.read_data))
            .Elif(in_page(spec.REGISTERS), bus.dat_r.eq(registers.dat_r))
            .Else(Case(index[:3], {n.value: bus.dat_r.eq(word) for n, word in status.items()})),
        ]
