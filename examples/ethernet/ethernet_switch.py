"""A learning Ethernet switch with 802.1p priorities, around Hopcell's switch core.

Each port is a pair of 64-bit streams for a 10G MAC. Run this file to print its Verilog.
"""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.fifo import SyncFIFO, SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from hopcell.gateware.memory import Ram
from hopcell.gateware.streams import axis
from hopcell.gateware.switch.switch import Switch
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name
from hopcell.tools.flow.design import Design, design_of_component

PORTS = 4
CORE = SwitchParameters(
    PORTS,
    PORTS,
    data_width=64,
    user_width=1,
    multicast=True,
    priorities=2,
    max_frame_bytes=1522,
    drop_bad_frames=True,
    drop_when_full=True,
)
TABLE_BITS = 9
# With the checksum. A VLAN tag adds to the longest.
SHORTEST_FRAME_BYTES, LONGEST_FRAME_BYTES, TAG_BYTES = 64, 1518, 4
# Values are as on the bus, with the first byte lowest.
VLAN_TYPE = 0x0081
# 01:80:C2:00:00:00 to 0F, for pause frames and spanning tree, which a bridge never forwards.
RESERVED, RESERVED_MASK = 0x00_00_00_C2_80_01, 0xF0_FF_FF_FF_FF_FF

ENTRY = StructLayout({"address": 48, "port": range(PORTS), "valid": 1})
RECEIVE = axis(64, keep=8, last=1, user=1)
TRANSMIT = axis(64, keep=8, last=1)


def hashed(address: Value) -> Value:
    return Cat(address[bit::TABLE_BITS].xor() for bit in range(TABLE_BITS))


class Forwarder(wiring.Component):
    """Gives each frame of one port its `tdest`: a mask of outputs, and a class above it.

    It sets `tuser` on a frame that is too short or too long, and the core drops that.

    It has its own copy of the address table, so a look-up never waits. An address whose place
    another has taken is unknown again, and is flooded.

    Members:
        number: This port's.
        seen, seen_taken: The source address of the last good frame, until it is taken.
        learned: An entry to write.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "number": In(range(PORTS)),
                "i": In(RECEIVE),
                "o": Out(axis(64, keep=8, last=1, user=1, dest=PORTS + CORE.class_bits)),
                "seen": Out(ENTRY),
                "seen_taken": In(1),
                "learned": In(ENTRY),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, beat = Module(), self.i.payload
        is_bad = Signal()
        # Beats wait here for the two clocks that it takes to see a header and look it up.
        m.submodules.beats = beats = SyncFIFO(width=len(beat.as_value()), depth=8)
        m.submodules.decisions = decisions = SyncFIFO(width=len(self.o.payload.dest), depth=8)
        m.d.comb += [
            beats.w_en.eq(self.i.valid),
            beats.w_data.eq(Cat(beat.data, beat.keep, beat.last, is_bad)),
            self.i.ready.eq(beats.w_rdy),
            self.o.valid.eq(beats.r_rdy & decisions.r_rdy),
            self.o.payload.eq(Cat(beats.r_data, decisions.r_data)),
            beats.r_en.eq(self.o.valid & self.o.ready),
            decisions.r_en.eq(beats.r_en & self.o.payload.last),
        ]

        moves, position = self.i.valid & self.i.ready, Signal(range(CORE.max_frame_beats + 1))
        is_tagged = Signal()

        def exceeds(size: int) -> Value:
            """Whether the frame has more than `size` bytes, up to and with this beat."""
            return (position > size // 8) | (position == size // 8) & beat.keep[size % 8]

        is_giant = Mux(
            is_tagged, exceeds(LONGEST_FRAME_BYTES + TAG_BYTES), exceeds(LONGEST_FRAME_BYTES)
        )
        m.d.comb += is_bad.eq(beat.user | is_giant | ~exceeds(SHORTEST_FRAME_BYTES - 1))
        target, source, priority_code = Signal(48), Signal(48), Signal(3)
        header_done, is_runt = Signal(), Signal()
        m.d.sync += header_done.eq(moves & ((position == 1) | (position == 0) & beat.last))
        with m.If(self.seen_taken):
            m.d.sync += self.seen.valid.eq(0)
        with m.If(moves):
            m.d.sync += position.eq(Mux(beat.last, 0, position + ~position.all()))
            m.d.sync += is_runt.eq(beat.last)
            with m.If(position == 0):
                m.d.sync += Cat(target, source[:16]).eq(beat.data)
            with m.If(position == 1):
                m.d.sync += source[16:].eq(beat.data[:32])
                has_tag = beat.data[32:48] == VLAN_TYPE
                m.d.sync += is_tagged.eq(has_tag)
                m.d.sync += priority_code.eq(Mux(has_tag, beat.data[53:56], 0))
            with m.If(beat.last & ~is_bad & ~source[0]):
                m.d.sync += self.seen.eq(Cat(source, self.number, 1))

        outputs = Mux(is_runt, 0, self._look_up(m, target))[:PORTS]
        m.d.comb += decisions.w_en.eq(header_done)
        m.d.comb += decisions.w_data.eq(Cat(outputs, priority_code[-CORE.class_bits :]))
        return m

    def _look_up(self, m: Module, target: Value) -> Value:
        """The outputs for `target`, a clock later. No frame goes back where it came from."""
        m.submodules.table = table = Ram(ENTRY, 1 << TABLE_BITS, read_first=True)
        m.d.comb += [
            table.write.en.eq(self.learned.valid),
            table.write.addr.eq(hashed(self.learned.address)),
            table.write.data.eq(self.learned),
            table.read.addr.eq(hashed(target)),
        ]
        entry = table.read.data
        outputs = Mux(entry.valid & (entry.address == target), 1 << entry.port, (1 << PORTS) - 1)
        return Mux(target & RESERVED_MASK == RESERVED, 0, outputs & ~(1 << self.number))


class TransmitFifo(wiring.Component):
    """Holds each frame until it is complete: the core may pause in mid-frame, and a MAC may not."""

    def __init__(self) -> None:
        super().__init__({"i": In(TRANSMIT), "o": Out(TRANSMIT)})

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        depth = 2 * CORE.max_frame_beats
        m.submodules.beats = beats = SyncFIFOBuffered(width=len(i.payload.as_value()), depth=depth)
        frames = Signal(range(depth + 1))
        ends_in, ends_out = (port.valid & port.ready & port.payload.last for port in (i, o))
        m.d.sync += frames.eq(frames + ends_in - ends_out)
        m.d.comb += [
            beats.w_en.eq(i.valid),
            beats.w_data.eq(i.payload),
            i.ready.eq(beats.w_rdy),
            o.valid.eq(beats.r_rdy & frames.any()),
            o.payload.eq(beats.r_data),
            beats.r_en.eq(o.valid & o.ready),
        ]
        return m


class EthernetSwitch(wiring.Component):
    """`rxN_axis` comes from port N's MAC, with `tuser` set on a bad frame. `txN_axis` returns."""

    def __init__(self) -> None:
        ports = {f"rx{n}_axis": In(RECEIVE) for n in range(PORTS)}
        super().__init__(ports | {f"tx{n}_axis": Out(TRANSMIT) for n in range(PORTS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = Switch(CORE)
        # The ports write the tables in turn, and each gets one before its next frame ends.
        turn, learned = Signal(range(PORTS)), Signal(ENTRY)
        m.d.sync += turn.eq(Mux(turn == PORTS - 1, 0, turn + 1))
        for n in range(PORTS):
            m.submodules[f"forwarder{n}"] = forwarder = Forwarder()
            m.submodules[f"transmit{n}"] = fifo = TransmitFifo()
            wiring.connect(m, wiring.flipped(getattr(self, f"rx{n}_axis")), forwarder.i)
            wiring.connect(m, forwarder.o, getattr(core, input_name(n)))
            wiring.connect(m, fifo.o, wiring.flipped(getattr(self, f"tx{n}_axis")))
            output = getattr(core, output_name(n))
            m.d.comb += [
                fifo.i.valid.eq(output.valid),
                fifo.i.payload.eq(output.payload),  # Without the `tuser` and `tid` at its top.
                output.ready.eq(fifo.i.ready),
                forwarder.number.eq(n),
                forwarder.learned.eq(learned),
                forwarder.seen_taken.eq(turn == n),
            ]
            with m.If(turn == n):
                m.d.sync += learned.eq(forwarder.seen)
        return m


def design() -> Design:
    return design_of_component(EthernetSwitch())


if __name__ == "__main__":
    print(design().verilog)
