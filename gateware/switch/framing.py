"""Optional stages before an input's buffer that work on whole frames."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.switch.layouts import EXACT_BITS, measured, routed
from hopcell.gateware.switch.parts import drive, members, several
from hopcell.golden.spec.switch import SwitchParameters

# A frame store's beats beyond a longest frame: those on their way in, and those on their way out.
SLACK_BEATS = 16


class TurnFramer(wiring.Component):
    """Cuts a stream without `tlast` into turns, which the switch then treats as frames.

    A turn ends after `turn_beats`, where `tdest` changes, or after `idle_clocks` without a beat.
    So each beat waits here for the next one. `o` may change before it is taken.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters, fields = parameters, parameters.input_fields()
        super().__init__(
            {
                "i": In(stream.Signature(StructLayout(fields))),
                "o": Out(stream.Signature(StructLayout(fields | {"last": 1}))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p, i, o = Module(), self.parameters, self.i, self.o
        holding = Signal()
        beats_sent = Signal(range(p.turn_beats))
        idle_clocks = Signal(range(p.idle_clocks + 1))
        held_beat = registered(m, i.payload, enable=i.valid & i.ready)
        turn_is_full, timed_out = beats_sent == p.turn_beats - 1, idle_clocks == p.idle_clocks
        dest_changes = i.payload.dest != held_beat.dest if "dest" in p.input_fields() else 0
        drive(m, o, valid=holding & (i.valid | turn_is_full | timed_out))
        drive(m, o.payload, **{name: held_beat[name] for name in p.input_fields()})
        drive(m, o.payload, last=turn_is_full | timed_out | dest_changes)
        drive(m, i, ready=~holding | o.ready)
        with m.If(i.valid & i.ready):
            m.d.sync += [holding.eq(1), idle_clocks.eq(0)]
        with m.Elif(o.valid & o.ready):
            m.d.sync += holding.eq(0)
        with m.Elif(~i.valid & ~timed_out):
            m.d.sync += idle_clocks.eq(idle_clocks + 1)
        with m.If(o.valid & o.ready):
            m.d.sync += beats_sent.eq(Mux(o.payload.last, 0, beats_sent + 1))
        return m


class FrameStore(wiring.Component):
    """A FIFO that passes a frame on only when it is complete, and then at full rate.

    A frame that is too long for it is cut through, unless the switch may drop frames or the frame
    is multicast. Then it is dropped.

    Members:
        bad, oversize: Pulses for each frame that is dropped for its `tuser` or its length.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        super().__init__(members("", "bad oversize") | {"i": In(routed(p)), "o": Out(measured(p))})

    @staticmethod
    def depth(parameters: SwitchParameters) -> int:
        return 1 << (parameters.max_frame_beats + SLACK_BEATS - 1).bit_length()

    def elaborate(self, platform: object) -> Module:
        m, depth = Module(), self.depth(self.parameters)
        m.submodules.frames = frames = Ram(self.i.payload.shape(), depth, latency=2)
        write_pointer = Signal(range(depth))
        read_pointer = Signal(range(depth))
        released, frame_beats = self._write(m, frames, write_pointer)
        stored_beats = registered(m, (write_pointer - read_pointer)[: len(read_pointer)])
        m.d.sync += self.i.ready.eq(stored_beats < depth - SLACK_BEATS // 2)

        advances, has_beat = ~self.o.valid | self.o.ready, read_pointer != released
        with m.If(advances & has_beat):
            m.d.sync += read_pointer.eq(read_pointer + 1)
        drive(m, frames.read, en=advances, addr=read_pointer)
        output_valid = delayed(m, has_beat, 2, enable=advances, reset=True)
        payload = frames.read.data.as_value()
        if self.parameters.drop_when_full:
            # Each frame's length is at the address of its first beat.
            m.submodules.lengths = lengths = Ram(len(self.o.payload.last_eight), depth, latency=2)
            drive(m, lengths.write, en=frames.write.en, addr=released)
            drive(m, lengths.write, data=frame_beats[EXACT_BITS:])
            drive(m, lengths.read, en=advances, addr=read_pointer)
            payload = Cat(payload, lengths.read.data)
        drive(m, self.o, valid=output_valid, payload=payload)
        return m

    def _write(self, m: Module, frames: Ram, write_pointer: Signal) -> tuple[Signal, Signal]:
        """Gives the end of what may be read, and the place in its frame of the beat being written.

        A frame is dropped by returning to that end.
        """
        p = self.parameters
        arrived = registered(m, self.i.valid & self.i.ready, reset=True)
        arrival = registered(m, self.i.payload)
        drive(m, frames.write, en=arrived, addr=write_pointer, data=arrival)

        released = Signal.like(write_pointer)
        frame_beats = Signal(range(p.max_frame_beats))
        is_oversize = Signal()
        last = arrival.beat.last
        must_fit = Const(p.is_lossy, 1)
        if p.multicast and not p.is_lossy:
            is_first = arrived & ~is_oversize & (frame_beats == 0)
            must_fit = registered(m, several(arrival.outputs), "is_multicast", enable=is_first)
        is_bad = arrival.beat.user[0] & last if p.drop_bad_frames else Const(0)
        too_long = is_oversize & must_fit
        with m.If(arrived):
            m.d.sync += [
                frame_beats.eq(Mux(last, 0, frame_beats + 1)),
                is_oversize.eq(~last & (is_oversize | (frame_beats == p.max_frame_beats - 1))),
                write_pointer.eq(Mux(too_long | is_bad, released, write_pointer + 1)),
            ]
            with m.If((last | is_oversize) & ~too_long & ~is_bad):
                m.d.sync += released.eq(write_pointer + 1)
        m.d.sync += self.oversize.eq(arrived & last & too_long)
        m.d.sync += self.bad.eq(arrived & is_bad & ~too_long)
        return released, frame_beats
