"""The head of the video core, which makes whole lines of whatever a source sends."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.feeder import countdown
from hopcell.gateware.cnn.window import LEAD, mark_layout
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.streams import axis
from hopcell.golden.spec.cnn.video import COUNTERS, PIXEL_BITS, SIDE_BITS

VIDEO = axis(PIXEL_BITS, user=1, last=1)
SIZE = StructLayout({"columns": SIDE_BITS, "rows": SIDE_BITS})
EVENTS = StructLayout({name: 1 for name in COUNTERS if name != "frames_out"})


class Framer(wiring.Component):
    """Gives the stages rows of exactly the set length, while there is `room`.

    A short line is filled with its last pixel, and the rest of a long line or frame is dropped.
    An early start of frame waits until the present row is filled, which ends that frame. `early`
    marks each `pixel` two clocks ahead, and `events` pulses for the counters.

    After a frame, `lines` empty rows push it out of the stages, unless the next one comes to do
    that. Once settings have `changed`, the next frame waits until the stages are empty and
    `drain_clocks` have passed. `load` then takes `size` and the other settings.
    """

    def __init__(self, lines: int, drain_clocks: int) -> None:
        self._lines, self._drain_clocks = lines, drain_clocks
        inputs = {"i": VIDEO, "room": 1, "enable": 1, "size": SIZE, "changed": 1}
        outputs = {"early": mark_layout(1), "pixel": PIXEL_BITS, "load": 1, "events": EVENTS}
        members = {name: In(each) for name, each in inputs.items()}
        members |= {name: Out(each) for name, each in outputs.items()}
        # From reset until the stages, which have no reset, hold nothing of earlier frames.
        super().__init__(members | {"cleaning": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat, events = self.i.payload, Signal(EVENTS, name="next_events")
        starts, continues = self.i.valid & beat.user, self.i.valid & ~beat.user
        size = registered(m, self.size, "active_size", enable=self.load)
        has_room = registered(m, self.room)
        is_enabled = registered(m, self.enable)

        # One of these is set at a time.
        draining = Signal(init=1)
        between, flushing, copying, padding = (
            Signal(name=name) for name in ("between_frames", "flushing", "copying", "padding")
        )
        sizing = delayed(m, self.load, 2, reset=True)
        in_frame = copying | padding
        # The rest of a long line is being dropped.
        dropping = Signal()
        has_new_settings, owes_rows, is_cut_short = (
            Signal(name=name) for name in ("has_new_settings", "owes_rows", "is_cut_short")
        )

        may_start = starts & is_enabled & ~has_new_settings
        copies = has_room & (between & may_start | copying & continues & ~dropping)
        drops = continues & (dropping | ~in_frame) | between & starts & ~is_enabled
        step = copies | has_room & (padding | flushing)
        row_end = countdown(m, "columns", size.columns, sizing, step)
        row_done = registered(m, step & row_end)
        bottom = countdown(m, "rows", size.rows, between, row_done) | is_cut_short
        frame_done = in_frame & step & row_end & bottom
        flush_done = flushing & has_room & row_end
        flushed = registered(m, flush_done)
        last_flush = countdown(m, "flushes", Value.cast(max(self._lines, 1)), in_frame, flushed)

        rests = between & ~may_start
        drains = rests & ~owes_rows & has_new_settings
        m.d.comb += [
            self.i.ready.eq(copies | drops),
            events.frames_in.eq(between & copies),
            events.short_lines.eq(copies & beat.last & ~row_end),
            events.long_lines.eq(copies & ~beat.last & row_end),
            events.short_frames.eq(copying & starts),
            events.long_frames.eq(self._overruns(m, in_frame, starts, continues & ~dropping)),
            self.load.eq(draining & self._has_waited(m, draining)),
        ]
        pads = events.short_lines | events.short_frames
        copies_on = events.frames_in | copying | padding & has_room & row_end
        m.d.sync += [
            draining.eq(drains | draining & ~self.load),
            between.eq(
                sizing | frame_done | flush_done | between & ~(copies | drains | rests & owes_rows)
            ),
            flushing.eq(rests & owes_rows | flushing & ~flush_done),
            copying.eq(copies_on & ~pads & ~frame_done),
            padding.eq(pads | padding & ~(has_room & row_end)),
            dropping.eq(events.long_lines | dropping & ~(starts | continues & beat.last)),
            is_cut_short.eq(events.short_frames | is_cut_short & padding),
            owes_rows.eq(in_frame & (self._lines > 0) | owes_rows & ~(flush_done & last_flush)),
            has_new_settings.eq(self.changed | has_new_settings & ~self.load),
            self.cleaning.eq(self.cleaning & ~self.load),
            self.events.eq(events),
        ]
        self._mark(m, step, row_end, ~flushing, in_frame, bottom)
        newest = registered(m, beat.data, "newest_pixel", enable=copies)
        m.d.comb += self.pixel.eq(delayed(m, newest, LEAD, name="entering_pixel"))
        return m

    def _has_waited(self, m: Module, draining: Value) -> Value:
        clocks = self._drain_clocks
        left = Signal(range(-1, clocks + 1), init=clocks, name="drain_clocks_left")
        m.d.sync += left.eq(left - 1)
        with m.If(~draining):
            m.d.sync += left.eq(clocks)
        return left[-1]

    def _overruns(self, m: Module, in_frame: Value, starts: Value, stray: Value) -> Value:
        """Whether the first beat after a frame's last line is no start of frame."""
        awaits_start = Signal()
        m.d.sync += awaits_start.eq(in_frame | awaits_start & ~(starts | stray))
        return awaits_start & ~in_frame & stray

    def _mark(
        self, m: Module, step: Value, row_end: Value, real: Value, in_frame: Value, bottom: Value
    ) -> None:
        in_top_row = Signal(reset_less=True)
        m.d.sync += in_top_row.eq(~in_frame | in_top_row & ~(step & row_end))
        mark: Any = Signal(mark_layout(1), reset_less=True, name="next_mark")
        m.d.sync += [
            mark.valid.eq(step | self.cleaning),
            mark.end.eq(row_end | self.cleaning),
            mark.real.eq(real & ~self.cleaning),
            mark.top.eq(in_top_row | ~in_frame),
            mark.bottom.eq(bottom),
        ]
        m.d.comb += self.early.eq(mark)
