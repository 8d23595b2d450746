"""LiteEth's Etherbone stack, 32 bits wide and safe under a flood of packets."""

from types import SimpleNamespace
from typing import Any

from liteeth.common import eth_etherbone_mmap_description
from liteeth.core import LiteEthUDPIPCore
from liteeth.frontend import etherbone
from litex.gen import LiteXModule
from litex.soc.interconnect import stream, wishbone
from litex.soc.interconnect.packet import Arbiter, Dispatcher
from migen import ClockDomainsRenamer, If

from hopcell.gateware.litex.packet_filter import PacketFilter
from hopcell.golden.spec.etherbone import RECORD_WORDS

CROSSING_DEPTH = 16
ACCESS = eth_etherbone_mmap_description(32)


class Records(LiteXModule):
    """LiteEth's stack from `phy` up to Etherbone's records, with a `PacketFilter` after UDP.

    Each word to write or read comes out on `requests`, and each word read goes in on `replies`.
    """

    def __init__(self, phy: Any, hertz: float, mac: int, ip: str, udp_port: int) -> None:
        self.stack = stack = LiteEthUDPIPCore(
            phy, mac, ip, hertz, dw=32, with_ip_broadcast=False, with_sys_datapath=True
        )
        port = stack.udp.crossbar.get_port(udp_port, dw=32)
        self.filter = PacketFilter(stack.mac.core.source)
        # LiteEthEtherbonePacket asks a UDP core for its port, so this stands in for one.
        filtered = SimpleNamespace(sink=port.sink, source=self.filter.source)
        udp = SimpleNamespace(crossbar=SimpleNamespace(dw=32, get_port=lambda *_, **__: filtered))
        self.packet = packet = etherbone.LiteEthEtherbonePacket(udp, udp_port)
        self.probe = probe = etherbone.LiteEthEtherboneProbe()
        self.record = record = etherbone.LiteEthEtherboneRecord(buffer_depth=RECORD_WORDS + 1)
        self.dispatcher = Dispatcher(packet.source, [probe.sink, record.sink])
        self.arbiter = Arbiter([probe.source, record.source], packet.sink)
        self.requests = record.receiver.source
        self.replies = stream.Endpoint(ACCESS)
        self.comb += [
            port.source.connect(self.filter.sink),
            self.dispatcher.sel.eq(~packet.source.pf),
            # LiteX's PacketFIFO counts a packet again in each clock that its last word has to
            # wait. So no word is offered to one of these three unless it has room.
            self.filter.may_send.eq(record.receiver.sink.ready & ~probe.fifo.source.valid),
            self.replies.connect(record.sender.sink, omit={"valid"}),
            record.sender.sink.valid.eq(self.replies.valid & record.sender.sink.ready),
        ]


class Etherbone(LiteXModule):
    """`Records` in `clock_domain`, as the Wishbone master `bus` on the system's clock.

    On an ECP5 the stack reaches about 100 MHz if it is 8 bits wide, where it needs 125. At 32 bits
    it reaches about 65 MHz and needs 40, so a clock of its own frees the system's to be quicker.
    """

    def __init__(self, records: Records, clock_domain: str) -> None:
        self.records = ClockDomainsRenamer(clock_domain)(records)
        self.requests = stream.ClockDomainCrossing(
            ACCESS, clock_domain, "sys", CROSSING_DEPTH, buffered=True
        )
        self.master = etherbone.LiteEthEtherboneWishboneMaster()
        self.replies = stream.ClockDomainCrossing(
            ACCESS, "sys", clock_domain, CROSSING_DEPTH, buffered=True
        )
        self.comb += [
            records.requests.connect(self.requests.sink),
            self.requests.source.connect(self.master.sink),
            self.master.source.connect(self.replies.sink),
            self.replies.source.connect(records.replies),
        ]
        self.bus = self.master.bus


class RegisteredAccess(LiteXModule):
    """Passes accesses from the Wishbone `slave` on to `master`, through registers both ways."""

    def __init__(self) -> None:
        self.slave = slave = wishbone.Interface()
        self.master = master = wishbone.Interface()
        self.comb += master.stb.eq(master.cyc)
        self.sync += [
            slave.connect(master, keep={"adr", "dat_w", "dat_r", "sel", "we"}),
            master.cyc.eq(slave.cyc & slave.stb & ~slave.ack),
            slave.ack.eq(0),
            If(master.cyc & master.ack, master.cyc.eq(0), slave.ack.eq(1)),
        ]
