"""A stage that is generated from a cell's graph, and the array of them."""

from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from hopcell.gateware.cnn import delay_line
from hopcell.gateware.cnn.cell_schedule import Lag, Operation, Schedule, moved
from hopcell.gateware.cnn.chain import Chain, Stage, real_lanes
from hopcell.gateware.cnn.fields import layout
from hopcell.gateware.cnn.window import LEAD, amend, line_address, line_tags
from hopcell.gateware.fixed import overflows
from hopcell.gateware.memory import Ram
from hopcell.gateware.multiplier import Multiplier
from hopcell.gateware.pipeline import registered
from hopcell.golden.spec.cnn.cell import COLUMNS, NEIGHBOURS, PLANES, ROWS, CellParameters
from hopcell.golden.spec.fixed import Format

# A value for each lane.
Lanes = list[Any]

NO_LAG = (0, 0, 0)
SHORT_LINE_BEATS = 16
LINES = {PLANES: "plane", ROWS: "row", COLUMNS: "beat"}


@dataclass
class Usage:
    """What a stage is made of. `memories` has the width and depth of each block RAM."""

    multipliers: int = 0
    register_bits: int = 0
    logic_bits: int = 0
    memories: list[tuple[int, int]] = field(default_factory=list)


class CellStage(Stage):
    """One step of a grid of cells, as the graph in the manifest describes it.

    Layers change, and coefficients pass through. The signals are named after the graph's nodes:
    `sum7` is node 7, `_d2` is two clocks on, and `_lag011` is no plane, a row and a beat behind the
    input. A stage that is not `active` passes cells on as they are.
    """

    masks_flags = True
    # Yosys then takes seconds for a filled array, and not minutes.
    keep_hierarchy = True

    def __init__(self, parameters: CellParameters, schedule: Schedule) -> None:
        self.parameters, self.schedule = parameters, schedule
        self.buffers_planes = parameters.cell.reach[PLANES] > 0
        self.lines = sum(parameters.cell.reach) + 2
        cell, setting = layout(parameters.cell_fields), layout(parameters.setting_fields)
        super().__init__(cell, parameters.lanes, schedule.clocks + schedule.lag[COLUMNS], setting)

    def elaborate(self, platform: object) -> Module:
        return _Datapath(self).m

    def usage(self) -> Usage:
        return _Datapath(self).usage


class CellArray(Chain):
    """A grid streams through `stages` steps of a generated cell, `lanes` cells a clock.

    A job is one beat on `s_axis_job`, a beat on `s_axis_setting` for each stage, the last stage's
    first, and its frames on `s_axis`. `m_axis` gives each cell's layers. On a job's last beat,
    `m_axis_tuser` says that a cell overflowed, and then the results mean nothing.
    """

    def __init__(self, parameters: CellParameters) -> None:
        schedule = Schedule(parameters.cell)
        stages = [CellStage(parameters, schedule) for _ in range(parameters.stages)]
        super().__init__(stages, parameters.lane_bits[1])
        planes, rows, _ = schedule.lag
        # From a beat's entry to its exit, with the line buffers full.
        lines = parameters.stages * (planes * parameters.rows + rows)
        self.latency = self.clocks + lines * parameters.row_beats


class _Datapath:
    """Makes each value where it is scheduled, and the buffers and registers that carry it on."""

    def __init__(self, stage: CellStage) -> None:
        self.m, self.usage = Module(), Usage()
        self._stage, self._parameters = stage, stage.parameters
        self._lanes, self._operations = stage.parameters.lanes, list(stage.schedule.operations)
        self._values: dict[tuple[int, Lag, int], Lanes] = {}
        self._marks: dict[tuple[Lag, int], Any] = {(NO_LAG, -LEAD): stage.i_early}
        self._addresses: dict[tuple[int, int], Value] = {}
        # Values that wait for a line at the same clock share a RAM: each with its output.
        self._buffered: dict[tuple[int, int], list[tuple[Value, Signal]]] = {}
        # By its name, each clock in which a value is needed after its first.
        self._taps: dict[str, dict[int, Lanes]] = {}
        self._inputs = {
            each.name: index for index, each in enumerate(self._operations) if each.node
        }
        self._inputs["halo"] = len(self._operations)
        self._operations.append(Operation("halo", "halo"))
        for index, operation in enumerate(self._operations):
            if not operation.is_wiring:
                self._values[self._key(index, operation.lag, operation.clock)] = self._made(
                    operation
                )
        self._connect_outputs()
        self._report_overflow()
        self._join_taps()
        for (axis, clock), pairs in self._buffered.items():
            self._line_buffer(axis, clock, pairs)

    def _connect_outputs(self) -> None:
        stage, schedule = self._stage, self._stage.schedule
        results = dict(zip(self._parameters.layer_fields, schedule.results, strict=True))
        for name in self._parameters.cell_fields:
            if name in results:
                old, new = (
                    self._at(index, schedule.lag, schedule.clocks - 1)
                    for index in (self._inputs[name], results[name])
                )
                chosen = [Mux(stage.setting.active, *pair) for pair in zip(new, old, strict=True)]
                values = self._registers(chosen, f"{name}_result")
                self.usage.logic_bits += len(Cat(chosen))
            else:
                values = self._at(self._inputs[name], schedule.lag, schedule.clocks)
            self.m.d.comb += [out[name].eq(each) for out, each in zip(stage.o, values, strict=True)]
        self.m.d.comb += stage.o_early.eq(self._mark(schedule.lag, schedule.clocks - LEAD))

    def _report_overflow(self) -> None:
        """Each check looks at a register, and its finding joins those of the clocks before."""
        overflow: Any = Const(0)
        for clock in range(1, self._stage.schedule.clocks + 1):
            if not isinstance(overflow, Const):
                overflow = registered(self.m, overflow, f"overflow_before_clock{clock}")
            for index, each in enumerate(self._operations):
                if each.fitted_to and (1 if each.static else each.clock + 1) == clock:
                    lanes = zip(
                        self._at(index, each.lag, clock),
                        self._at(self._inputs["halo"], each.lag, clock),
                        real_lanes(self._mark(each.lag, clock)),
                        strict=True,
                    )
                    form = Format(each.fitted_to)
                    found = [overflows(value, form) & ~halo & real for value, halo, real in lanes]
                    overflow = reduce(or_, found, overflow)
        self.m.d.comb += self._stage.flags[0].eq(overflow & self._stage.setting.active)

    def _made(self, operation: Operation) -> Lanes:
        stage, name, node = self._stage, operation.name, operation.node
        if operation.kind == "register":
            return [stage.setting[name]] * self._lanes
        if not operation.operands:
            return [cell[name] for cell in stage.i]
        if node and operation.kind in NEIGHBOURS:
            values = self._neighbours(operation, node.value)
        else:
            clock = operation.operand_clock
            operands = [self._at(index, operation.lag, clock) for index in operation.operands]
            lanes = range(1 if operation.static else self._lanes)
            values = [self._applied(operation, k, [each[k] for each in operands]) for k in lanes]
        self.usage.multipliers += len(values) * (operation.kind == "multiplier")
        self.usage.logic_bits += len(Cat(values)) * (operation.kind != "multiplier")
        if operation.static:
            return self._registers(values, name) * self._lanes
        signals = _signals(values, name)
        self.m.d.comb += [signal.eq(each) for signal, each in zip(signals, values, strict=True)]
        return signals

    def _applied(self, operation: Operation, lane: int, operands: list[Any]) -> Value:
        if operation.function and operation.kind == "multiplier":
            return operation.function(self._product(operation, lane, *operands))
        if operation.function:
            return operation.function(*operands)
        assert operation.node
        items, width = self._parameters.cell.tables[operation.node.value], operation.node.width
        table = Ram(signed(width), len(items), latency=0, init=items)
        self.m.submodules[f"{operation.name}_table{lane}"] = table
        self.m.d.comb += table.read.addr.eq(operands[0])
        self.usage.logic_bits += width * len(items) // 12
        return table.read.data

    def _product(self, operation: Operation, lane: int, a: Any, b: Any) -> Value:
        if operation.static:
            return Value.cast(a * b)
        self.m.submodules[f"{operation.name}_multiplier{lane}"] = multiplier = Multiplier()
        self.m.d.comb += [multiplier.a.eq(a), multiplier.b.eq(b)]
        bits = sum(len(each) + (not each.shape().signed) for each in (a, b))
        return multiplier.product[:bits].as_signed()

    def _neighbours(self, operation: Operation, axis: int) -> Lanes:
        (source, fallback), lag, clock = operation.operands, operation.lag, operation.clock
        ahead, mark = operation.kind == "next", self._mark(lag, clock)
        if ahead:
            values = self._at(source, moved(lag, axis, -1), clock)
            if axis == COLUMNS:
                values = [*self._at(source, lag, clock)[1:], values[0]]
            outside = (
                mark.end if axis == COLUMNS else [(mark.final, mark.bottom)[axis]] * len(values)
            )
        else:
            values = self._at(source, lag, clock)
            if axis == COLUMNS:
                values = [*self._waited(values[-1:], axis, clock, operation.name), *values[:-1]]
                first = self._mark(moved(lag, axis, 1), clock).end.any()
            elif axis == ROWS:
                values, first = self._waited(values, axis, clock, operation.name), mark.top
            else:
                before = self._mark(moved(lag, axis, 1), clock)
                values = self._waited(values, axis, clock, operation.name)
                first = before.final | ~before.real
            outside = [first if axis != COLUMNS or k == 0 else None for k in range(self._lanes)]
        lanes = zip(outside, self._at(fallback, lag, clock), values, strict=True)
        return [
            value if none is None else Mux(none, beyond, value) for none, beyond, value in lanes
        ]

    def _key(self, index: int, lag: Lag, clock: int) -> tuple[int, Lag, int]:
        return (index, NO_LAG, 0) if self._operations[index].static else (index, lag, clock)

    def _at(self, index: int, lag: Lag, clock: int) -> Lanes:
        """The result of an operation for the cell at `lag`, in a clock of the pipeline."""
        if (key := self._key(index, lag, clock)) not in self._values:
            self._values[key] = self._carried(index, lag, clock)
        return self._values[key]

    def _carried(self, index: int, lag: Lag, clock: int) -> Lanes:
        own = self._operations[index]
        if own.function and own.is_wiring:
            operands = [self._at(operand, lag, clock) for operand in own.operands]
            return [own.function(*(each[k] for each in operands)) for k in range(self._lanes)]
        name = own.name if lag == own.lag else f"{own.name}_lag{''.join(map(str, lag))}"
        buffer_clock = own.clock + bool(own.ticks)
        if lag == own.lag or clock > buffer_clock:
            first = own.clock if lag == own.lag else buffer_clock
            values = self._at(index, lag, first)
            taps = self._taps.setdefault(name, {0: values})
            taps[clock - first] = _signals(values, f"{name}_d{clock - first}")
            return taps[clock - first]
        axis = max(axis for axis in range(3) if lag[axis] > own.lag[axis])
        return self._waited(self._at(index, moved(lag, axis, -1), clock), axis, clock, name)

    def _join_taps(self) -> None:
        """Take each value from tap to tap. Those that wait equally long share a delay line."""
        lines: dict[int, list[tuple[Value, Signal]]] = {}
        for name, taps in self._taps.items():
            for clock, stop in pairwise(sorted(taps)):
                values = taps[clock]
                while clock < stop:
                    wait = min(stop - clock, delay_line.DEPTH)
                    wait = wait if wait >= delay_line.SHORTEST else 1
                    clock += wait
                    later = taps.get(clock) or _signals(values, f"{name}_d{clock}")
                    lines.setdefault(wait, []).extend(zip(values, later, strict=True))
                    values = later
        for wait, pairs in sorted(lines.items()):
            given, delayed = (Cat(side) for side in zip(*pairs, strict=True))
            self.usage.register_bits += len(given)
            if wait == 1:
                self.m.d.sync += [later.eq(value) for value, later in pairs]
                continue
            self.m.submodules[f"delay{wait}"] = line = delay_line.DelayLine(len(given), wait)
            self.m.d.comb += [line.i.eq(given), delayed.eq(line.o)]
            self.usage.logic_bits += len(given) * 3 // 2

    def _registers(self, values: Lanes, name: str, enable: Value | None = None) -> Lanes:
        self.usage.register_bits += len(Cat(values))
        each = enumerate(values)
        return [registered(self.m, value, f"{name}_lane{k}", enable=enable) for k, value in each]

    def _waited(self, values: Lanes, axis: int, clock: int, name: str) -> Lanes:
        """`values` of the plane, row or beat before."""
        name = f"{name}_from_{LINES[axis]}"
        if axis == COLUMNS:
            return self._registers(values, name, self._mark(NO_LAG, clock).valid)
        outputs = _signals(values, name)
        self._buffered.setdefault((axis, clock), []).extend(zip(values, outputs, strict=True))
        return outputs

    def _line_buffer(self, axis: int, clock: int, pairs: list[tuple[Value, Signal]]) -> None:
        written, read = (Cat(side) for side in zip(*pairs, strict=True))
        address = self._address(axis, clock)
        # A short line suits distributed RAM, which is read a clock later and then registered.
        name, short = f"{LINES[axis]}_buffer{clock}", 1 << len(address) <= SHORT_LINE_BEATS
        buffer = Ram(len(written), 1 << len(address), latency=0 if short else 2)
        self.m.submodules[name] = buffer
        self.m.d.comb += [
            buffer.write.en.eq(self._mark(NO_LAG, clock).valid),
            buffer.write.addr.eq(address),
            buffer.write.data.eq(written),
            buffer.read.addr.eq(self._address(axis, clock - (1 if short else LEAD))),
            read.eq(self._registers([buffer.read.data], name)[0] if short else buffer.read.data),
        ]
        if short:
            self.usage.logic_bits += len(written) * 3 // 2
        else:
            self.usage.memories.append((len(written), buffer.depth))

    def _address(self, axis: int, clock: int) -> Value:
        if (axis, clock) not in self._addresses:
            parameters, planes = self._parameters, axis == PLANES
            if clock == -LEAD:
                beats = parameters.row_beats * (parameters.rows if planes else 1)
                address = line_address(self.m, self._stage.i_early, beats, planes)
            else:
                address = registered(self.m, self._address(axis, clock - 1))
            self._addresses[axis, clock] = address
            self.usage.register_bits += len(address)
        return self._addresses[axis, clock]

    def _mark(self, lag: Lag, clock: int) -> Any:
        """Where the cell at `lag` lies. Whether a clock holds a beat is the same for every lag."""
        if (lag, clock) not in self._marks:
            m, name = self.m, f"mark_lag{''.join(map(str, lag))}"
            axis = max((axis for axis in range(3) if lag[axis]), default=0)
            if clock > -LEAD:
                mark = registered(m, self._mark(lag, clock - 1), f"{name}_d{clock + LEAD}")
            elif axis == COLUMNS:
                ahead = self._mark(moved(lag, axis, -1), clock)
                held = registered(m, ahead, f"{name}_held", enable=ahead.valid)
                mark = amend(m, held, name, valid=ahead.valid)
            else:
                mark = line_tags(m, self._mark(moved(lag, axis, -1), clock), axis == PLANES, name)
            self._marks[lag, clock] = mark
            self.usage.register_bits += 2 + self._lanes
        return self._marks[lag, clock]


def _signals(values: Lanes, name: str) -> Lanes:
    """A signal for each lane's value, which may be driven as a register."""
    each = enumerate(values)
    return [Signal(value.shape(), name=f"{name}_lane{k}", reset_less=True) for k, value in each]
