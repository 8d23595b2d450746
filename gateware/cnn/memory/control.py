"""The registers of the memory core, and the life of a job."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.memory.bursts import LENGTH_BITS
from hopcell.gateware.cnn.memory.bus import PAGE_BITS
from hopcell.gateware.cnn.memory.walker import offset_bits
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.registers import RegisterFile, axi_lite
from hopcell.gateware.synchronizer import synchronized
from hopcell.golden.spec.cnn.memory import MemoryParameters
from hopcell.golden.spec.registers import WORD_BITS

# From a halt until the bus says truly whether it is quiet.
HALT_CLOCKS = 4


class Control(wiring.Component):
    """Starts and ends jobs, and keeps their flags and counts.

    Between jobs the engine and the array are held in reset, so each job starts afresh however the
    last one ended. The array's reset goes by a handshake, since its clock may have any rate. A job
    ends only when the bus `is_quiet`. The inputs `array_*` come from the array's clock.
    """

    def __init__(self, parameters: MemoryParameters) -> None:
        self._parameters, bits = parameters, offset_bits(parameters)
        inputs = ("array_in_reset", "array_saturated", "array_ended", "is_quiet", "reads_word")
        super().__init__(
            {
                "s_axil": In(axi_lite()),
                **{name: In(1) for name in (*inputs, "has_bus_error", "has_bad_program")},
                "confirmed": In(LENGTH_BITS),
                **{name: Out(1) for name in ("irq", "engine_runs", "array_runs", "is_halted")},
                "page": Out(parameters.address_width - PAGE_BITS),
                "limit": Out(bits),
                "program": Out(bits),
                "words_written": Out(WORD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.registers = registers = RegisterFile(self._parameters.registers)
        wiring.connect(m, wiring.flipped(self.s_axil), registers.s_axil)
        fields, written = registers.fields, registers.written
        in_reset, has_saturated, has_ended = (
            synchronized(m, getattr(self, f"array_{name}"), "sync", name, reset=True)
            for name in ("in_reset", "saturated", "ended")
        )
        busy, saturated, bus_error, bad_program, stopped = flags = [
            Signal(name=name)
            for name in ("busy", "saturated", "bus_error", "bad_program", "stopped")
        ]
        clocks = Signal(len(fields.clocks) + len(fields.clocks_high))
        next_job = Signal(len(fields.finished), init=1)
        is_started = registered(m, written.start & (fields.start == next_job) & ~busy, reset=True)
        m.d.comb += [
            fields.status.eq(Cat(flags)),
            Cat(fields.clocks, fields.clocks_high).eq(clocks),
            fields.words_written.eq(self.words_written),
        ]
        m.d.sync += [
            self.irq.eq(fields.interrupt_enable & (fields.finished != fields.acknowledged)),
            clocks.eq(clocks + busy),
        ]
        with m.If(busy & written.stop & (fields.stop == next_job)):
            m.d.sync += stopped.eq(1)
        with m.If(self.engine_runs):
            m.d.sync += [
                saturated.eq(saturated | has_saturated),
                bus_error.eq(bus_error | self.has_bus_error),
                # What a failed read gave may not look like a program, which is no fault of its own.
                bad_program.eq(bad_program | self.has_bad_program & ~bus_error),
                fields.words_read.eq(fields.words_read + self.reads_word),
                self.words_written.eq(self.words_written + self.confirmed),
            ]
        has_halted = delayed(m, self.is_halted, HALT_CLOCKS, reset=True)

        with m.FSM(name="job"):
            with m.State("idle"):
                m.d.sync += [
                    self.page.eq(Cat(fields.base[PAGE_BITS:], fields.base_high)),
                    self.limit.eq(fields.size[-len(self.limit) :]),
                    self.program.eq(fields.program[-len(self.program) :]),
                ]
                with m.If(is_started):
                    m.d.sync += [Cat(flags).eq(1), clocks.eq(0)]
                    m.d.sync += [fields.words_read.eq(0), self.words_written.eq(0)]
                    m.next = "reset"
            with m.State("reset"):
                with m.If(in_reset):
                    m.d.sync += self.array_runs.eq(1)
                    m.next = "release"
            with m.State("release"):
                with m.If(~in_reset):
                    m.d.sync += self.engine_runs.eq(1)
                    m.next = "run"
            with m.State("run"):
                with m.If(has_ended | bus_error | bad_program | stopped):
                    m.d.sync += self.is_halted.eq(1)
                    m.next = "halt"
            with m.State("halt"):
                with m.If(has_halted & self.is_quiet):
                    m.d.sync += Cat(busy, self.is_halted, self.engine_runs, self.array_runs).eq(0)
                    m.d.sync += [fields.finished.eq(next_job), next_job.eq(next_job + 1)]
                    m.next = "idle"
        return m
