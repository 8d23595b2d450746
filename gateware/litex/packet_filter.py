"""A queue that lets only whole, well-formed packets reach LiteEth's Etherbone core."""

from typing import Any

from liteeth.common import eth_udp_user_description, etherbone_magic
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import READ_FIRST, Cat, If, Memory, Signal

# Two block RAMs of an ECP5, and three of the longest packets.
DEPTH = 1024
# Two words of the packet's header come before the record's header, and a base address after it.
RECORD_HEADER = 2
PROBE_BYTES = 12
PROBE_FLAG = 16
# The first byte on the wire is the lowest of a word.
MAGIC = int.from_bytes(etherbone_magic.to_bytes(2, "big"), "little")


class PacketFilter(LiteXModule):
    """A store-and-forward FIFO from the UDP port `sink` to `source`, which never stalls `sink`.

    LiteEth's Etherbone core ignores the frame check, and after a record of the wrong length it
    takes data for addresses. While it is busy, it also makes the receiver lose bytes. So this drops
    a packet that is damaged, that is not a probe or one record of only reads or only writes, or
    that finds no room.

    `frames` is the MAC's output, which is only watched. It moves in step with `sink`, and alone
    tells whether a packet ends where its frame does. `source` offers nothing without `may_send`.
    """

    def __init__(self, frames: Any) -> None:
        self.sink = stream.Endpoint(eth_udp_user_description(32))
        self.source = stream.Endpoint(eth_udp_user_description(32))
        self.may_send = Signal()
        # Each packet is its sender's address and then its words, each with a bit for the last.
        # It is no attribute, since LiteX would then map it among the system's registers.
        packets = Memory(33, DEPTH)
        write_port = packets.get_port(write_capable=True, mode=READ_FIRST)
        read_port = packets.get_port(has_re=True, mode=READ_FIRST)
        self.specials += packets, write_port, read_port
        self._accepted_end = Signal(max=DEPTH)
        self._read_address = Signal(max=DEPTH)
        self._store(write_port, frames)
        self._forward(read_port)

    def _store(self, port: Any, frames: Any) -> None:
        sink = self.sink
        word = Signal(32)
        is_valid = Signal()
        is_last = Signal()
        is_intact = Signal()
        is_inside = Signal()
        begins = Signal()
        self.comb += [sink.ready.eq(1), begins.eq(sink.valid & ~is_inside)]
        self.sync += [
            If(sink.valid, is_inside.eq(~sink.last)),
            word.eq(sink.data),
            is_valid.eq(sink.valid),
            is_last.eq(sink.last),
            is_intact.eq(frames.valid & frames.last & (frames.error == 0)),
        ]

        index = Signal(9)
        last_index = Signal(9)
        is_probe = Signal()
        is_refused = Signal()
        has_ended = Signal()
        is_full = Signal()
        writes, reads = word[16:24], word[24:32]
        is_whole = Signal()
        self.comb += [
            # The headers of the next packet leave time to store its sender.
            port.dat_w.eq(Cat(word, is_last)),
            If(begins, port.dat_w.eq(sink.ip_address)),
            port.we.eq((begins | is_valid) & ~is_full),
            is_full.eq((port.adr + 1)[: len(port.adr)] == self._read_address),
            is_whole.eq((index > RECORD_HEADER) & (index == last_index) & is_intact),
            # A probe's frame is padded, so its check comes too late. A probe changes nothing.
            If(is_probe, is_whole.eq(index == RECORD_HEADER)),
        ]
        self.sync += [
            has_ended.eq(is_valid & is_last),
            If(port.we, port.adr.eq(port.adr + 1)),
            If(begins, index.eq(0), is_refused.eq(is_full)),
            If(
                is_valid,
                index.eq(index + 1),
                If(index == 0, is_probe.eq(word[PROBE_FLAG])),
                If(index == RECORD_HEADER, last_index.eq(RECORD_HEADER + 1 + (writes | reads))),
                If(
                    is_full
                    | (index == 2 ** len(index) - 1)
                    | (index == 0) & (word[:16] != MAGIC)
                    | (index == RECORD_HEADER) & ~is_probe & ((writes == 0) == (reads == 0))
                    | is_last & ~is_whole,
                    is_refused.eq(1),
                ),
            ),
            If(has_ended & is_refused, port.adr.eq(self._accepted_end)),
            If(has_ended & ~is_refused, self._accepted_end.eq(port.adr)),
        ]

    def _forward(self, port: Any) -> None:
        source = self.source
        self.output = output = stream.Buffer([("data", 32)])
        has_more = Signal()
        is_inside = Signal()
        self.comb += [
            has_more.eq(self._read_address != self._accepted_end),
            port.adr.eq(self._read_address),
            port.re.eq(~output.sink.valid | output.sink.ready),
            Cat(output.sink.data, output.sink.last).eq(port.dat_r),
            source.valid.eq(output.source.valid & is_inside & self.may_send),
            source.data.eq(output.source.data),
            source.last.eq(output.source.last),
            source.last_be.eq(output.source.last << 3),
            # Only the reply to a probe uses it.
            source.length.eq(PROBE_BYTES),
            output.source.ready.eq(source.ready & self.may_send | ~is_inside),
        ]
        self.sync += [
            If(
                port.re,
                output.sink.valid.eq(has_more),
                self._read_address.eq(self._read_address + has_more),
            ),
            If(output.source.valid & output.source.ready, is_inside.eq(~output.source.last)),
            If(output.source.valid & ~is_inside, source.ip_address.eq(output.source.data)),
        ]
