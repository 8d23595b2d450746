"""The board's end of the serial link: it carries out the host's reads and writes."""

from collections.abc import Sequence

from amaranth import Array, Cat, Const, Module, ResetInserter, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from hopcell.gateware.board.buffers import Buffer, Sink, Source
from hopcell.gateware.board.channels import facing
from hopcell.gateware.board.packets import PacketReceiver, PacketSender
from hopcell.golden.spec import board as spec
from hopcell.golden.spec.ports import Channel


class Link(wiring.Component):
    """Bytes from the host come on `byte` and `valid`, and replies leave on `o`.

    `heard` rises with the first good packet, and `clear` asks for the core's reset. A repeated
    request is answered but not carried out again, so the host can resend after any loss.
    """

    def __init__(self, channels: Sequence[Channel], parameters: spec.LinkParameters) -> None:
        self._channels, self._parameters = channels, parameters
        host = {"byte": In(8), "valid": In(1), "o": Out(stream.Signature(8))}
        super().__init__({**facing(channels), **host, "heard": Out(1), "clear": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self._parameters
        m.submodules.receiver = receiver = PacketReceiver()
        m.submodules.sender = sender = PacketSender()
        m.d.comb += [receiver.byte.eq(self.byte), receiver.valid.eq(self.valid)]
        wiring.connect(m, sender.o, wiring.flipped(self.o))

        widest = max(64, *(channel.width for channel in self._channels))
        header, word = Signal(StructLayout(spec.HEADER)), Signal(widest)
        write, found = Signal(), Signal(widest)
        buffers = self._buffers(m, header, word, write)
        about = {"identity": p.identity, "grid_beats": p.grid_beats, "other_beats": p.other_beats}
        statuses = Array(buffer.status.as_value() for buffer in buffers)
        contents = [buffer.data if isinstance(buffer, Sink) else Const(0) for buffer in buffers]
        readable = [Value.cast(StructLayout(spec.ABOUT).const(about)), statuses[header.address[:4]]]
        m.d.sync += found.eq(Array([*readable, *contents])[header.target[:4]])
        m.d.sync += self.clear.eq(write & (header.target == spec.BOARD))
        self._serve(m, receiver, sender.i, header, word, write, found)
        return m

    def _buffers(self, m: Module, header: View, word: Value, write: Value) -> list[Buffer]:
        p, feedback = self._parameters, self._parameters.feedback
        lanes = [(k, bit) for k in range(feedback.lanes) for bit in range(feedback.state_bits)]
        buffers: dict[str, Buffer] = {}
        for number, channel in enumerate(self._channels):
            pins = wiring.flipped(getattr(self, channel.prefix))
            is_grid = channel.prefix in (spec.GRID_IN, spec.GRID_OUT)
            depth = p.grid_beats if is_grid else p.other_beats
            buffer: Buffer
            if channel.is_input:
                fed = [lane * feedback.cell_bits + bit for lane, bit in lanes if is_grid]
                buffer = Source(channel.width, depth, fed)
                m.d.comb += buffer.write.eq(write & (header.target == spec.FIRST_BUFFER + number))
                m.d.comb += buffer.word.eq(word)
            else:
                buffer = Sink(channel.width, p.other_beats, channel.payload[0].width, depth)
            wiring.connect(m, pins, buffer.o if channel.is_input else buffer.i)
            m.submodules[channel.prefix] = ResetInserter(self.clear)(buffer)
            is_ordered = (header.target == spec.CHANNELS) & (header.address == number)
            m.d.comb += [buffer.address.eq(header.address), buffer.order.eq(word)]
            m.d.sync += buffer.start.eq(write & is_ordered)
            buffers[channel.prefix] = buffer
        grid, results = buffers[spec.GRID_IN], buffers[spec.GRID_OUT]
        states = Cat(results.beat[lane * feedback.result_bits + bit] for lane, bit in lanes)
        m.d.comb += [grid.feed.eq(results.feed), grid.feed_address.eq(results.feed_address)]
        m.d.comb += [grid.feed_data.eq(states), grid.lapped.eq(results.lapped)]
        return list(buffers.values())

    def _serve(
        self,
        m: Module,
        receiver: PacketReceiver,
        reply: stream.Interface,
        header: View,
        word: Signal,
        write: Signal,
        found: Value,
    ) -> None:
        request, count = receiver.o, Signal(16)
        answered, is_new = Signal(spec.HEADER["sequence"]), Signal()
        word_ends = count == header.word_bytes
        m.d.sync += is_new.eq(header.sequence != answered)
        with m.FSM():
            with m.State("header"), m.If(request.valid):
                m.d.comb += request.ready.eq(1)
                m.d.sync += [header.eq(Cat(request.payload, header)), self.heard.eq(1)]
                m.d.sync += count.eq(count + 1)
                with m.If(count == spec.HEADER_BYTES - 1):
                    m.d.sync += count.eq(1)
                    m.next = "take"
            with m.State("take"):
                m.d.comb += request.ready.eq(1)
                with m.If(request.valid):
                    m.d.sync += [word.eq(Cat(request.payload, word)), count.eq(count + 1)]
                    with m.If(word_ends):
                        m.d.sync += write.eq(is_new)
                        m.next = "store"
                with m.If(receiver.drained):
                    m.next = "answer"
            with m.State("store"):
                m.d.sync += [write.eq(0), header.address.eq(header.address + 1), count.eq(1)]
                m.next = "take"
            with m.State("answer"):
                m.d.comb += [reply.valid.eq(1), reply.payload.byte.eq(header.sequence)]
                m.d.comb += reply.payload.last.eq(header.reads == 0)
                m.d.sync += answered.eq(header.sequence)
                with m.If(reply.ready):
                    m.next = "next word"
            with m.State("next word"):
                m.d.sync += [word.eq(found), header.address.eq(header.address + 1), count.eq(1)]
                m.d.sync += header.reads.eq(header.reads - 1)
                m.next = "give"
                with m.If(header.reads == 0):
                    m.d.comb += receiver.release.eq(1)
                    m.d.sync += count.eq(0)
                    m.next = "header"
            # Sending a byte takes long enough for the next word to be found.
            with m.State("give"):
                m.d.comb += [reply.valid.eq(1), reply.payload.byte.eq(word)]
                m.d.comb += reply.payload.last.eq(word_ends & (header.reads == 0))
                with m.If(reply.ready):
                    m.d.sync += [word.eq(word >> 8), count.eq(count + 1)]
                    with m.If(word_ends):
                        m.next = "next word"
