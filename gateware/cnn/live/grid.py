"""The live core's grid: its memories, and the stages that a pass sends it through."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout, StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.cell_schedule import Schedule
from hopcell.gateware.cnn.cell_stage import CellStage
from hopcell.gateware.cnn.feeder import JOB, Feeder
from hopcell.gateware.cnn.live.banks import BankedRam, bank_depths
from hopcell.gateware.cnn.live.sums import WORD
from hopcell.gateware.cnn.window import LEAD
from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered
from hopcell.golden.spec.cnn.cell import COLUMNS, PLANES, ROWS
from hopcell.golden.spec.cnn.live import KIND, SOURCE, LiveParameters

TABLE_CLOCKS = 2
# From a cell's address to its kind, to that kind's row of the tables, and into the first stage.
FETCH_CLOCKS = BankedRam.latency + TABLE_CLOCKS + 1
# A pass's clocks outside the stages, and those in which the feeder settles, beside one a stage.
OVERHEAD = FETCH_CLOCKS + 32


class LiveGrid(wiring.Component):
    """After `start`, every cell takes a step in each stage and goes back to its place.

    Cells that are alike are of one kind. A ROM holds each cell's kind, and tables hold each kind's
    material and its source. `source_valid` writes the next kind's source, starting after `rewind`.
    If the pass `restarts`, the cells start from `initial` and not from memory.

    `done` ends a pass, and `peaks` are then those of the new temperatures. `overflow` pulses if
    one left its range. Between passes, `cell` answers `cell_address`.
    """

    cell_clocks = 1 + BankedRam.latency

    def __init__(self, parameters: LiveParameters) -> None:
        self._parameters, schedule = parameters, Schedule(parameters.cell)
        self._stages = [CellStage(parameters.array, schedule) for _ in range(parameters.stages)]
        self._state_bits = parameters.cell.layers[0].width
        self._kind_bits = max(len(parameters.kinds) - 1, 1).bit_length()
        forms = parameters.cell.coefficients
        self._source = signed(forms[SOURCE].width)
        material = {f"coefficient{n}": signed(f.width) for n, f in enumerate(forms) if n > KIND}
        self._material = StructLayout({**material, "is_held": 1, "held": WORD})
        self._table_depth = max(len(parameters.kinds), 2)
        self._stage_clocks = sum(stage.clocks for stage in self._stages)

        planes, rows, columns = parameters.shape
        row = columns * (1 if columns > LEAD else LEAD + 1)
        lines = {PLANES: rows * row, ROWS: row, COLUMNS: 0 if columns > LEAD else LEAD}
        lag = parameters.stages * sum(lines[axis] * each for axis, each in enumerate(schedule.lag))
        # The most that a pass takes. The feeder ends the plane or the row in which it ends.
        rest = lines[PLANES if schedule.lag[PLANES] else ROWS]
        pipeline = self._stage_clocks + parameters.stages + OVERHEAD
        self.clocks = planes * rows * row + lag + rest + pipeline

        inputs = {
            "start": 1,
            "restarts": 1,
            "initial": WORD,
            "cell_address": range(parameters.cells),
        }
        inputs |= {"rewind": 1, "source_valid": 1, "source": self._source}
        outputs = {"done": 1, "overflow": 1, "cell": WORD}
        outputs |= {"peaks": ArrayLayout(WORD, len(parameters.peaks))}
        members = {name: In(each) for name, each in inputs.items()}
        super().__init__(members | {name: Out(each) for name, each in outputs.items()})

    def usage(self) -> tuple[list[tuple[int, int]], int]:
        """The width and depth of each block RAM, and the number of multipliers."""
        stage, count = self._stages[0].usage(), len(self._stages)
        banks = bank_depths(self._parameters.cells + 1)
        tables = self._material.size, self._source.width, len(self._parameters.peaks)
        memories = [
            (bits, depth) for bits in (self._state_bits, self._kind_bits) for depth in banks
        ]
        memories += [(bits, self._table_depth) for bits in tables]
        return memories + stage.memories * count, stage.multipliers * count

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters, stages = self._parameters, self._stages
        clean_clocks = OVERHEAD + self._stage_clocks + sum(stage.lines for stage in stages)
        m.submodules.feeder = feeder = Feeder(
            1, len(stages), 0, clean_clocks, stages[0].buffers_planes
        )
        is_waiting = Signal()
        m.d.sync += is_waiting.eq(self.start | is_waiting & ~feeder.job.ready)
        job = dict(zip(("planes", "rows", "columns"), parameters.shape, strict=True), frames=1)
        m.d.comb += [
            feeder.job.valid.eq(is_waiting),
            feeder.job.payload.eq(JOB.const(job)),
            feeder.offered.eq(1),
            feeder.room.eq(1),
            feeder.frame_out.eq(self.done),
        ]
        # One more word than there are cells, for the rows that only push others out.
        m.submodules.states = states = BankedRam(self._state_bits, parameters.cells + 1)
        m.d.comb += self.cell.eq(states.read_data[parameters.spare_bits :])
        is_sweeping = Signal()
        m.d.sync += is_sweeping.eq(feeder.take | is_sweeping & ~self.done)

        early = delayed(m, feeder.early, FETCH_CLOCKS - LEAD, name="first_mark")
        cells = self._fetch(m, feeder, states, is_sweeping)
        for number, stage in enumerate(stages):
            m.submodules[f"stage{number}"] = stage
            m.d.comb += [stage.i_early.eq(early), stage.i.eq(cells), stage.setting.active.eq(1)]
            early, cells = stage.o_early, stage.o
        flags = [
            registered(m, stage.flags[0], f"stage{n}_overflows") for n, stage in enumerate(stages)
        ]
        m.d.sync += self.overflow.eq(Cat(flags).any() & is_sweeping)
        self._store(m, delayed(m, early, LEAD, name="last_mark"), cells[0], states, is_sweeping)
        return m

    def _fetch(self, m: Module, feeder: Feeder, states: BankedRam, is_sweeping: Value) -> Value:
        """The cell that the feeder marks, `FETCH_CLOCKS` later."""
        parameters = self._parameters
        address = _counter(m, "fetch_address", parameters.cells, feeder.early, is_sweeping)
        numbers = [kind for kind, count in parameters.runs for _ in range(count)]
        m.submodules.kinds = kinds = BankedRam(self._kind_bits, parameters.cells + 1, numbers)
        m.d.comb += kinds.read_address.eq(address)
        wanted = Mux(is_sweeping, delayed(m, address, TABLE_CLOCKS - 1), self.cell_address)
        m.d.comb += states.read_address.eq(registered(m, wanted, "state_address"))

        names = [name for name, _ in self._material]
        rows = [
            (*kind.material, kind.held is not None, kind.held or 0) for kind in parameters.kinds
        ]
        words = [self._material.const(dict(zip(names, row, strict=True))) for row in rows]
        materials = self._table(
            m, "materials", self._material.size, [w.as_value().value for w in words]
        )
        sources = self._table(m, "sources", self._source.width, [])
        place = Signal(range(self._table_depth + 1), reset_less=True, name="source_address")
        m.d.sync += place.eq(Mux(self.rewind, 0, place + self.source_valid))
        m.d.comb += [
            materials.read.addr.eq(kinds.read_data),
            sources.read.addr.eq(kinds.read_data),
            sources.write.en.eq(self.source_valid),
            sources.write.addr.eq(place),
            sources.write.data.eq(self.source),
        ]

        material = self._material(materials.read.data)
        start = Mux(material.is_held, material.held, self.initial).shift_left(parameters.spare_bits)
        cell: Any = Signal(self._stages[0].i.shape().elem_shape, reset_less=True, name="entering")
        m.d.sync += [
            cell.layer0.eq(Mux(self.restarts, start, states.read_data.as_signed())),
            cell[f"coefficient{SOURCE}"].eq(sources.read.data),
            cell[f"coefficient{KIND}"].eq(delayed(m, kinds.read_data, TABLE_CLOCKS, name="kind")),
            *(cell[name].eq(material[name]) for name in names[:-2]),
        ]
        return Value.cast(cell)

    def _table(self, m: Module, name: str, width: int, words: list[int]) -> Ram:
        m.submodules[name] = table = Ram(width, self._table_depth, latency=2, init=words)
        return table

    def _store(
        self, m: Module, mark: Any, cell: Any, states: BankedRam, is_sweeping: Value
    ) -> None:
        """Write the new temperatures back, and find their peaks."""
        parameters = self._parameters
        is_cell = mark.valid & mark.real & is_sweeping
        m.d.comb += [
            states.write.eq(is_cell),
            states.write_address.eq(
                _counter(m, "store_address", parameters.cells, mark, is_sweeping)
            ),
            states.write_data.eq(cell.layer0),
        ]
        masks = [sum(1 << peak for peak in set(kind.peaks)) for kind in parameters.kinds]
        regions = self._table(m, "regions", len(parameters.peaks), masks)
        m.d.comb += regions.read.addr.eq(cell[f"coefficient{KIND}"])
        is_counted = delayed(m, is_cell, TABLE_CLOCKS)
        members = registered(m, Mux(is_counted, regions.read.data, 0), "in_regions")
        reading = cell.layer0[parameters.spare_bits :].as_signed()
        reading = delayed(m, reading, TABLE_CLOCKS + 1, name="reading")
        clears = registered(m, self.start, "clears_peaks")
        for number, port in enumerate(self.peaks):
            peak = Signal(WORD, reset_less=True, name=f"peak{number}")
            with m.If(clears):
                m.d.sync += peak.eq(Const(1 << WORD.width - 1, WORD.width))
            with m.Elif(members[number] & (reading > peak)):
                m.d.sync += peak.eq(reading)
            m.d.comb += port.eq(peak)
        is_last = is_cell & mark.end & mark.bottom & mark.final
        m.d.comb += self.done.eq(delayed(m, is_last, TABLE_CLOCKS + 2, reset=True, name="is_done"))


def _counter(m: Module, name: str, cells: int, mark: Any, is_sweeping: Value) -> Value:
    """How many real cells came before the one that `mark` stands for."""
    count = Signal(range(cells + 1), reset_less=True, name=name)
    m.d.sync += count.eq(Mux(is_sweeping, count + (mark.valid & mark.real), 0))
    return count
