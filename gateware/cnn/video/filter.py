"""The video core."""

from collections.abc import Sequence
from string import digits
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.chain import MARGIN
from hopcell.gateware.cnn.queue import Queue
from hopcell.gateware.cnn.video.framer import EVENTS, SIZE, VIDEO, Framer
from hopcell.gateware.cnn.video.stages import DriveStage, IterationStage, RoundingStage, VideoStage
from hopcell.gateware.cnn.window import LEAD
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.registers import RegisterFile, axi_lite
from hopcell.gateware.streams import through_slice
from hopcell.golden.spec.cnn.video import MIN_COLUMNS, VideoParameters

# Clocks that a pixel spends outside the stages.
OVERHEAD = 10


class VideoFilter(wiring.Component):
    """Runs a chain of Chua-Yang templates on 8-bit grey video, one pixel a clock.

    `s_axis` and `m_axis` are AXI4-Stream video: `tuser` is set on a frame's first pixel, and
    `tlast` on a line's last. Lines of the wrong length are repaired and counted. What is written
    on `s_axil` applies from the next frame on.

    Each template is a drive stage, its iterations and a rounding stage. They run freely, and a
    pixel is let in only while the output FIFO has room for all that are on their way.
    """

    def __init__(self, parameters: VideoParameters, iterations: Sequence[int]) -> None:
        self._parameters, self._iterations = parameters, iterations
        self._stages: dict[str, VideoStage] = {}
        for index, (link, count) in enumerate(zip(parameters.chain, iterations, strict=True)):
            self._stages[f"template{index}_drive"] = DriveStage(link, parameters.columns)
            for number in range(count):
                stage = IterationStage(link, parameters.columns)
                self._stages[f"template{index}_iteration{number}"] = stage
            self._stages[f"template{index}_rounding"] = RoundingStage(link)
        # The width of each line buffer. A pixel waits a row in each.
        self.buffers = [stage.buffer_bits for stage in self._stages.values() if stage.buffer_bits]
        self._stage_clocks = sum(stage.clocks for stage in self._stages.values())
        self.clocks = self._stage_clocks + OVERHEAD
        super().__init__({"s_axis": In(VIDEO), "m_axis": Out(VIDEO), "s_axil": In(axi_lite())})

    @property
    def distinct_stages(self) -> list[tuple[VideoStage, int]]:
        """One of each, and how many there are of it."""
        alike: dict[str, list[VideoStage]] = {}
        for name, stage in self._stages.items():
            alike.setdefault(name.rstrip(digits), []).append(stage)
        return [(stages[0], len(stages)) for stages in alike.values()]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lines, in_flight = len(self.buffers), self._stage_clocks + MARGIN
        registers = RegisterFile(self._parameters.registers(self._iterations))
        m.submodules.registers, fields = registers, registers.fields
        m.submodules.framer = framer = Framer(lines, in_flight + 2 * lines)
        wiring.connect(m, wiring.flipped(self.s_axil), registers.s_axil)
        wiring.connect(m, through_slice(m, self.s_axis, "entry_slice"), framer.i)
        settings = ["size", *(f"iterations{index}" for index in range(len(self._iterations)))]
        m.d.comb += [
            framer.enable.eq(fields.enable),
            framer.size.eq(self._allowed(m, SIZE(fields.size))),
            framer.changed.eq(Cat(getattr(registers.written, name) for name in settings).any()),
        ]
        for index, count in enumerate(self._iterations):
            asked = getattr(fields, f"iterations{index}")
            active = registered(m, asked, f"active_iterations{index}", enable=framer.load)
            for number in range(count):
                stage = self._stages[f"template{index}_iteration{number}"]
                holds = registered(m, active <= number, f"template{index}_skips{number}")
                m.d.comb += stage.hold.eq(holds)

        early, value = framer.early, framer.pixel
        for name, stage in self._stages.items():
            m.submodules[name] = stage
            m.d.comb += [stage.i_early.eq(early), stage.i.eq(value)]
            early, value = stage.o_early, stage.o
        frame_left = self._collect(m, framer, delayed(m, early, LEAD, name="last_mark"), value)

        events = {name: framer.events[name] for name, _ in EVENTS} | {"frames_out": frame_left}
        for name, event in events.items():
            field = getattr(fields, name)
            counter = Signal(len(field), name=name)
            with m.If(event):
                m.d.sync += counter.eq(counter + 1)
            m.d.comb += field.eq(counter)
        return m

    def _allowed(self, m: Module, size: Any) -> Value:
        """The nearest size that the core can take."""
        most, columns = self._parameters.columns, size.columns
        columns = Mux(columns > most, most, Mux(columns < MIN_COLUMNS, MIN_COLUMNS, columns))
        rows = Mux(size.rows.any(), size.rows, 1)
        return registered(m, Cat(columns, rows), "allowed_size")

    def _collect(self, m: Module, framer: Framer, mark: Any, pixel: Value) -> Value:
        """Queue the real pixels for `m_axis`. Returns a pulse for each frame that has left."""
        starts_row = registered(m, mark.end, enable=mark.valid)
        word = Cat(pixel, mark.top & starts_row, mark.end, mark.end & mark.bottom)
        m.submodules.queue = queue = Queue(len(word), self._stage_clocks + MARGIN)
        is_real, port = mark.valid & mark.real & ~framer.cleaning, self.m_axis
        m.d.comb += [
            framer.room.eq(queue.room),
            queue.valid.eq(registered(m, is_real, "result_valid", reset=True)),
            queue.word.eq(registered(m, word, "result")),
            port.valid.eq(queue.o.valid),
            port.payload.eq(queue.o.payload[:-1]),
            queue.o.ready.eq(port.ready),
        ]
        ends_frame = port.valid & port.ready & queue.o.payload[-1]
        return registered(m, ends_frame, "frame_left", reset=True)
