"""The head of the pipeline: it takes jobs, loads the stages and marks each beat's place."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.window import LEAD, mark_layout
from hopcell.gateware.pipeline import registered
from hopcell.golden.spec.cnn.job import JOB_FIELDS

JOB = StructLayout(JOB_FIELDS)


def countdown(m: Module, name: str, count: Value, restart: Value, step: Value) -> Value:
    """Whether this is the last of `count` steps, over and over. A sign bit, so it is fast."""
    start = registered(m, count - 2, f"{name}_reload")
    left = Signal(signed(len(count) + 1), reset_less=True, name=f"{name}_left")
    with m.If(restart | step):
        m.d.sync += left.eq(Mux(restart | left[-1], start, left - 1))
    return left[-1]


def long_division(m: Module, dividend: Value, divisor: int) -> tuple[Value, Value]:
    """The quotient and remainder of a `dividend` that holds still, two bits a clock, by tables.

    Synthesis makes `//` a whole divider in one clock, which would hold the array to 33 MHz.
    """
    bits = (divisor - 1).bit_length()
    partials = range(4 << bits)
    quotients = Cat(Const(each // divisor % 4, 2) for each in partials)
    remainders = Cat(Const(each % divisor, bits) for each in partials)
    digits: list[Value] = []
    remainder: Value = Const(0, bits)
    for low in reversed(range(0, len(dividend), 2)):
        partial = Cat(dividend[low : low + 2], remainder)
        digits.insert(0, registered(m, _entry(quotients, partial, 2), f"quotient_from_bit{low}"))
        remainder = registered(m, _entry(remainders, partial, bits), f"remainder_at_bit{low}")
    return Cat(digits), remainder


def _entry(table: Value, index: Value, width: int) -> Value:
    """Bit by bit, so that the index needs no multiplying."""
    return Cat(Const.cast(table[bit::width]).bit_select(index, 1) for bit in range(width))


class Feeder(wiring.Component):
    """Runs one job at a time: a `job` beat, a `setting` beat for each stage, then the frames.

    A beat enters when `take` is set; `early` marks it a clock later. After a job, empty rows push
    the last frame out until `frame_out` has come for each frame, in `whole_planes` if the stages
    need that. After reset they clean the stages for `clean_clocks`. Settings leave a bit at a
    time, lowest first.
    """

    def __init__(
        self, lanes: int, stages: int, setting_bits: int, clean_clocks: int, whole_planes: bool
    ) -> None:
        self._whole_planes = whole_planes
        self._lanes, self._stages, self._clean_clocks = lanes, stages, clean_clocks
        members = {
            "job": In(stream.Signature(JOB)),
            "setting": In(stream.Signature(setting_bits)),
            "offered": In(1),
            "room": In(1),
            "frame_out": In(1),
            "take": Out(1),
            "early": Out(mark_layout(lanes)),
            "shift": Out(1),
            "bit": Out(1),
            "active": Out(1),
            "last_frame": Out(1),
        }
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job = registered(m, self.job.payload, "current_job", enable=self.job.ready)
        phases = "cleaning", "loading", "running", "flushing", "step"
        cleaning, loading, running, flushing, step = (Signal(name=name) for name in phases)
        beats, last_lane = self._row(m, job.columns)
        restart = registered(m, ~self.active)
        row_end = countdown(m, "beats", beats, restart, step)
        bottom = countdown(m, "rows", job.rows, restart, step & row_end)
        plane_end = step & row_end & bottom
        final = countdown(m, "planes", job.planes, restart, plane_end)
        last_in = countdown(m, "frames_in", job.frames, restart, plane_end & final)
        m.d.comb += self.last_frame.eq(
            countdown(m, "frames_out", job.frames, restart, self.frame_out)
        )
        loaded = self._load(m, loading)

        # A short row waits, since a line buffer needs LEAD clocks to write it back.
        turn = Signal(LEAD + 1, init=1)
        m.d.sync += turn.eq(turn.rotate_left(1))
        long_rows = registered(m, beats > LEAD)
        may_step = registered(m, self.room & (long_rows | turn[0]))
        m.d.comb += self.take.eq(running & may_step)
        m.d.comb += step.eq(may_step & (flushing | running & self.offered))

        top = Signal(reset_less=True)
        with m.If(restart | step & row_end):
            m.d.sync += top.eq(restart | bottom)
        end = Mux(cleaning, 1, Mux(row_end, last_lane, 0))[: self._lanes]
        mark = Cat(step | cleaning, end, running, top, bottom | cleaning, final)
        m.d.comb += self.early.eq(registered(m, mark, "next_mark"))

        # The wait lets the job's figures and the settings reach every register that copies them.
        settle = self._stages + self._lanes + 16
        wait = Signal(
            range(-1, self._clean_clocks + settle), init=self._clean_clocks, name="wait_clocks"
        )
        drained = Signal()
        m.d.sync += wait.eq(wait - 1)
        with m.If(self.frame_out & self.last_frame):
            m.d.sync += drained.eq(1)
        with m.FSM():
            with m.State("clean"):
                m.d.comb += cleaning.eq(1)
                with m.If(wait[-1]):
                    m.next = "idle"
            with m.State("idle"):
                m.d.comb += self.job.ready.eq(1)
                with m.If(self.job.valid):
                    m.next = "load"
            with m.State("load"):
                m.d.comb += loading.eq(1)
                m.d.sync += [wait.eq(settle), drained.eq(0)]
                with m.If(loaded):
                    m.next = "settle"
            with m.State("settle"):
                with m.If(wait[-1]):
                    m.d.sync += self.active.eq(1)
                    m.next = "start"
            with m.State("start"):
                m.d.sync += running.eq(1)
                m.next = "run"
            with m.State("run"):
                with m.If(plane_end & final & last_in):
                    m.d.sync += [running.eq(0), flushing.eq(1)]
                    m.next = "flush"
            with m.State("flush"):
                with m.If(drained & (plane_end if self._whole_planes else step & row_end)):
                    m.d.sync += [flushing.eq(0), self.active.eq(0)]
                    m.next = "idle"
        return m

    def _row(self, m: Module, cells: Value) -> tuple[Value, Value]:
        """The beats in a row, and which lane holds its last cell."""
        last_column = registered(m, (cells - 1)[: len(cells)])
        if self._lanes.bit_count() == 1:
            last_beat = registered(m, last_column // self._lanes)
            last_lane = registered(m, last_column % self._lanes)
        else:
            last_beat, last_lane = long_division(m, last_column, self._lanes)
        one_hot = Cat(last_lane == index for index in range(self._lanes))
        return registered(m, last_beat + 1, "row_beats"), registered(m, one_hot, "end_lanes")

    def _load(self, m: Module, loading: Value) -> Any:
        """Shift the settings out while `loading`, and say when the last bit goes."""
        word = self.setting.payload
        if not len(word):
            return 1
        shifting = Signal()
        bits = Signal.like(word, reset_less=True, name="setting_bits")
        word_end = countdown(m, "bits", Value.cast(len(word)), ~loading, shifting)
        last_word = countdown(m, "words", Value.cast(self._stages), ~loading, shifting & word_end)
        m.d.comb += self.setting.ready.eq(loading & ~shifting)
        m.d.comb += [self.shift.eq(shifting), self.bit.eq(bits[0])]
        m.d.sync += bits.eq(Mux(shifting, bits >> 1, word))
        m.d.sync += shifting.eq(Mux(shifting, ~word_end, loading & self.setting.valid))
        return shifting & word_end & last_word
