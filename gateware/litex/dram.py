"""Two ways into a native port of LiteDRAM: whole AXI bursts, and single words."""

from copy import copy
from typing import Any

from litedram.frontend.axi import LiteDRAMAXI2NativeR, LiteDRAMAXI2NativeW
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import Array, Cat, If, Mux, Replicate, Signal, log2_int

# Enough to cover the controller's latency, and the depth of an ECP5's LUT RAM.
FIFO_DEPTH = 16


class BurstPort(LiteXModule):
    """LiteDRAM's AXI front end, but the DRAM turns round only when no burst follows the last.

    LiteDRAM's own arbiter turns whenever a burst pauses for a clock, and each turn costs as much as
    ten beats. The master must be able to finish each burst that it asks for without the other
    direction, and must not ask for ever in one.
    """

    def __init__(self, axi: Any, native: Any) -> None:
        # Registers on the commands, both ways, keep the front end off the controller's long paths.
        port = copy(native)
        self.skid = stream.PipeReady(native.cmd.description)
        self.command = stream.PipeValid(native.cmd.description)
        self.comb += [
            self.skid.source.connect(self.command.sink),
            self.command.source.connect(native.cmd),
        ]
        port.cmd = self.skid.sink
        self.write = LiteDRAMAXI2NativeW(axi, port, FIFO_DEPTH, base_address=0)
        self.read = LiteDRAMAXI2NativeR(axi, port, FIFO_DEPTH, base_address=0)
        is_writing = Signal()
        is_busy = Signal()
        follows = Mux(is_writing, axi.aw.valid, axi.ar.valid)
        other_waits = Mux(is_writing, self.read.cmd_request, self.write.cmd_request)
        self.comb += [self.write.cmd_grant.eq(is_writing), self.read.cmd_grant.eq(~is_writing)]
        self.sync += [
            If(port.cmd.valid & port.cmd.ready, is_busy.eq(~port.cmd.last | follows)),
            If(~is_busy & ~port.cmd.valid & other_waits, is_writing.eq(~is_writing)),
        ]


class WordPort(LiteXModule):
    """Writes and reads 32-bit words, at most one in two clocks. Addresses count words.

    `write` is a stream, and `has_written` says that the controller has taken all of it. Raise
    `wants_read` with a `read_address` until `has_read`, when `read_data` holds the word. The words
    after it are read ahead until `forget`, which must come before each write.
    """

    def __init__(self, port: Any) -> None:
        self._port, self._lanes = port, port.data_width // 32
        self._lane_bits = log2_int(self._lanes)
        address_bits = port.address_width + self._lane_bits
        self.write = stream.Endpoint([("address", address_bits), ("data", 32)])
        self.has_written = Signal()
        self.wants_read = Signal()
        self.has_read = Signal()
        self.forget = Signal()
        self.read_address = Signal(address_bits)
        self.read_data = Signal(32)
        self.sync += If(port.cmd.ready, port.cmd.valid.eq(0))
        self._write_words()
        self._read_ahead()

    def _command(self, address: Any, is_write: bool) -> list[Any]:
        command = self._port.cmd
        row = address[self._lane_bits :]
        return [command.valid.eq(1), command.we.eq(is_write), command.addr.eq(row)]

    def _write_words(self) -> None:
        port, write = self._port, self.write
        self.unwritten = queue = stream.SyncFIFO([("data", 32), ("lane", 5)], FIFO_DEPTH)
        lane = queue.source.lane & self._lanes - 1
        self.comb += [
            write.ready.eq(queue.sink.ready & ~port.cmd.valid),
            queue.sink.valid.eq(write.valid & write.ready),
            queue.sink.data.eq(write.data),
            queue.sink.lane.eq(write.address),
            queue.source.connect(port.wdata, keep={"valid", "ready"}),
            port.wdata.data.eq(Replicate(queue.source.data, self._lanes)),
            port.wdata.we.eq(Cat(Replicate(lane == each, 4) for each in range(self._lanes))),
            self.has_written.eq(~queue.source.valid),
        ]
        self.sync += If(queue.sink.valid, *self._command(write.address, True))

    def _read_ahead(self) -> None:
        port = self._port
        self.fetched = queue = stream.SyncFIFO([("data", 32)], FIFO_DEPTH)
        # The addresses of the next word to ask for, to arrive, and to leave the queue.
        requested = Signal(len(self.read_address))
        arriving = Signal(len(self.read_address))
        head = Signal(len(self.read_address))
        is_running = Signal()
        requests = Signal()
        is_at_head = Signal()
        outstanding = Signal(max=FIFO_DEPTH + 1)
        lanes = Array(port.rdata.data[32 * lane :][:32] for lane in range(self._lanes))
        self.comb += [
            requests.eq(is_running & ~port.cmd.valid & (outstanding != FIFO_DEPTH)),
            port.rdata.ready.eq(1),
            queue.sink.valid.eq(port.rdata.valid),
            queue.sink.data.eq(lanes[arriving & self._lanes - 1]),
            is_at_head.eq(head == self.read_address),
            self.has_read.eq(self.wants_read & is_running & is_at_head & queue.source.valid),
            self.read_data.eq(queue.source.data),
        ]
        # A word leaves a clock after it was read, which keeps the comparison off the counters.
        was_read = Signal()
        self.comb += queue.source.ready.eq(was_read | ~is_running)
        self.sync += [
            was_read.eq(self.has_read),
            outstanding.eq(outstanding + requests - (queue.source.valid & queue.source.ready)),
            If(requests, requested.eq(requested + 1), *self._command(requested, False)),
            If(port.rdata.valid, arriving.eq(arriving + 1)),
            If(was_read, head.eq(head + 1)),
            If(self.forget | self.wants_read & ~is_at_head, is_running.eq(0)),
            If(
                ~is_running & (outstanding == 0),
                is_running.eq(self.wants_read),
                *(address.eq(self.read_address) for address in (requested, arriving, head)),
            ),
        ]
