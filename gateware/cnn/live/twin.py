"""The live core."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.feeder import countdown
from hopcell.gateware.cnn.live.grid import LiveGrid
from hopcell.gateware.cnn.live.sums import WORD, WeightedSums
from hopcell.gateware.fixed import fit
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.registers import RegisterFile, axi_lite
from hopcell.gateware.streams import RegisterSlice, axis
from hopcell.golden.spec.cnn import live
from hopcell.golden.spec.cnn.live import LiveParameters

# Clocks of a pass outside the sums, the grid and the stream.
OVERHEAD = 8


class ThermalTwin(wiring.Component):
    """A thermal model that runs beside the real thing, with its grid in block RAM.

    A pass copies the powers and ambients from the registers on `s_axil`, works out each kind of
    cell's source, steps the grid, and works out the probes. It then updates all readings in one
    clock and, if asked to, sends them on `m_axis`: the peaks, then the probes. `tuser` says that a
    temperature has overflowed. Every reading is then the greatest code, until a restart.
    """

    def __init__(self, parameters: LiveParameters) -> None:
        self._parameters, inputs = parameters, len(parameters.inputs)
        self._grid = LiveGrid(parameters)
        self._sums = {"sources": WeightedSums([kind.source for kind in parameters.kinds], inputs)}
        if parameters.probes:
            terms = [probe.terms for probe in parameters.probes]
            self._sums["probes"] = WeightedSums(terms, inputs, LiveGrid.cell_clocks)
        # The most that a pass takes, if `m_axis` is ready.
        self.clocks = self._grid.clocks + sum(each.clocks for each in self._sums.values())
        self.clocks += len(parameters.reading_names) + OVERHEAD
        super().__init__({"m_axis": Out(axis(WORD, user=1, last=1)), "s_axil": In(axi_lite())})

    def usage(self) -> tuple[list[tuple[int, int]], int]:
        """The width and depth of each block RAM, and the number of multipliers."""
        (memories, multipliers), sums = self._grid.usage(), self._sums.values()
        return memories + [s.memory for s in sums], multipliers + sum(s.multipliers for s in sums)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters, grid, sources = self._parameters, self._grid, self._sums["sources"]
        m.submodules.registers = registers = RegisterFile(parameters.registers)
        m.submodules.grid, fields = grid, registers.fields
        wiring.connect(m, wiring.flipped(self.s_axil), registers.s_axil)

        is_busy, begins = Signal(name="is_busy"), Signal(name="pass_begins")
        is_wanted, is_owed, is_late = self._schedule(m, registers, begins)
        m.d.sync += begins.eq(is_wanted & ~is_busy & ~begins)
        inputs = [
            registered(m, getattr(fields, name), f"pass_{name}", enable=begins)
            for name in parameters.input_names
        ]
        # A write in the very clock that copies the inputs belongs to this pass.
        will_restart = Signal(init=1)
        is_asked = will_restart | registers.written.initial
        m.d.sync += will_restart.eq(is_asked & ~begins)
        restarts = registered(m, is_asked, "restarts", enable=begins)
        for name, sums in self._sums.items():
            m.submodules[name] = sums
            m.d.comb += sums.inputs.eq(Cat(inputs))
        m.d.comb += [
            sources.start.eq(begins),
            grid.rewind.eq(begins),
            grid.source_valid.eq(sources.valid),
            grid.source.eq(sources.total),
            grid.restarts.eq(restarts),
            grid.initial.eq(inputs[0]),
            grid.start.eq(sources.done),
        ]
        has_overflowed = Signal()
        m.d.sync += has_overflowed.eq(grid.overflow | has_overflowed & ~(sources.done & restarts))

        probes, is_measured = self._probe(m)
        publishes = delayed(m, is_measured, 2, reset=True)
        readings = []
        for name, value in zip(parameters.reading_names, [*grid.peaks, *probes], strict=True):
            reading = Signal(WORD, init=parameters.inputs[0].reset, name=name)
            with m.If(publishes):
                m.d.sync += reading.eq(Mux(has_overflowed, live.WORD.max_code, value))
            m.d.comb += getattr(fields, name).eq(reading)
            readings.append(reading)
        passes = Signal(len(fields.passes))
        overflow = Signal(name="readings_overflowed")
        with m.If(publishes):
            m.d.sync += [passes.eq(Mux(restarts, 1, passes + 1)), overflow.eq(has_overflowed)]

        is_streamed = (fields.control & live.STREAM).any()
        is_sent = self._stream(m, readings, overflow, publishes & is_streamed)
        m.d.sync += is_busy.eq(begins | is_busy & ~(is_sent | publishes & ~is_streamed))
        flags = {live.BUSY: is_busy | begins | is_owed, live.OVERFLOW: overflow, live.LATE: is_late}
        m.d.comb += [
            fields.passes.eq(passes),
            fields.status.eq(Cat(flags[b] for b in sorted(flags))),
        ]
        return m

    def _schedule(self, m: Module, registers: Any, begins: Value) -> tuple[Value, Value, Value]:
        """Whether a pass is wanted, whether `advance` still owes one, and whether one came late."""
        fields, written = registers.fields, registers.written
        runs = (fields.control & live.RUN).any()
        tick = registered(m, runs & countdown(m, "period", fields.period, ~runs, runs), "tick")
        is_paced = registered(m, fields.period.any())
        is_due, is_late = Signal(name="is_due"), Signal(name="is_late")
        m.d.sync += is_due.eq(runs & (tick | is_due & ~begins))
        m.d.sync += is_late.eq(~written.period & (is_late | is_paced & tick & is_due & ~begins))

        owed, is_owed = Signal.like(fields.advance, name="passes_owed"), Signal()
        with m.If(written.advance):
            m.d.sync += owed.eq(fields.advance)
        with m.Elif(begins & is_owed):
            m.d.sync += owed.eq(owed - 1)
        m.d.sync += is_owed.eq(Mux(written.advance, fields.advance.any(), owed.any()))
        return is_due | is_owed, is_owed | written.advance, is_late

    def _probe(self, m: Module) -> tuple[list[Value], Value]:
        """The probes, and a pulse when they and the peaks are ready."""
        grid = self._grid
        if not (sums := self._sums.get("probes")):
            return [], grid.done
        m.d.comb += [
            sums.start.eq(grid.done),
            grid.cell_address.eq(sums.cell_address),
            sums.cell.eq(grid.cell),
        ]
        value, valid = registered(m, fit(sums.total, live.WORD), "probe"), registered(m, sums.valid)
        probes: list[Value] = []
        for number in reversed(range(len(self._parameters.probes))):
            value = registered(m, value, f"new_probe{number}", enable=valid)
            probes.insert(0, value)
        return probes, sums.done

    def _stream(self, m: Module, readings: list[Signal], overflow: Value, start: Value) -> Value:
        """Send the readings after `start`. Returns a pulse as the last one goes."""
        m.submodules.exit = exit_ = RegisterSlice(self.m_axis.payload.shape())
        wiring.connect(m, exit_.o, wiring.flipped(self.m_axis))
        place, is_sending = Signal(range(len(readings) + 1), name="reading_number"), Signal()
        is_last, moves = place == len(readings) - 1, is_sending & exit_.i.ready
        m.d.sync += is_sending.eq(start | is_sending & ~(moves & is_last))
        m.d.sync += place.eq(Mux(is_sending, place + moves, 0))
        m.d.comb += [
            exit_.i.valid.eq(is_sending),
            exit_.i.payload.data.eq(Array(readings)[place]),
            exit_.i.payload.user.eq(overflow),
            exit_.i.payload.last.eq(is_last),
        ]
        return moves & is_last
