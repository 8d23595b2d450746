"""The array's two ends: from the words of memory to its beats, and back."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.fields import layout
from hopcell.gateware.cnn.memory.gearbox import Gearbox
from hopcell.gateware.cnn.memory.tokens import (
    END,
    ENTRY_TOKEN,
    EXIT_TOKEN,
    HALO,
    OWN,
    PADDING,
    is_beats,
    pass_on,
    repeated,
)
from hopcell.gateware.fixed import overflows
from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.streams import RegisterSlice
from hopcell.golden.spec.cnn.memory import Command, MemoryParameters, bits_of
from hopcell.golden.spec.registers import WORD_BITS

# From a beat's words to its cells: a read of the table, or a sum.
ENTRY_CLOCKS = 2


class Entry(wiring.Component):
    """Feeds the array as its `tokens` say: with a `job`, a `setting` for each stage, and `cells`.

    It unpacks `states` and `constants`, and skips their padding. A uniform array's constant is
    added to the state, and `saturated` stays high once a sum did not fit. A generated array's
    coefficients come from the constants or the table, and its cells are marked if they are a halo.
    """

    def __init__(self, parameters: MemoryParameters) -> None:
        self._parameters, array = parameters, parameters.array
        words = stream.Signature(parameters.bus_width)
        sizes = {command: WORD_BITS * count for command, count in parameters.item_words.items()}
        members = {
            "tokens": In(stream.Signature(ENTRY_TOKEN)),
            "states": In(words),
            "job": Out(stream.Signature(sizes[Command.JOB])),
            "setting": Out(stream.Signature(sizes[Command.SETTINGS])),
            "cells": Out(stream.Signature(ArrayLayout(layout(array.cell_fields), array.lanes))),
            "saturated": Out(1),
        }
        super().__init__(members | ({"constants": In(words)} if parameters.constant_fields else {}))

    def elaborate(self, platform: object) -> Module:
        m, parameters = Module(), self._parameters
        tokens = repeated(m, self.tokens, "repeater")
        token, advances = tokens.payload, self.cells.ready
        states = self._unpacked(m, self.states, parameters.state_fields, "state")
        wants_beat = tokens.valid & is_beats(token) & advances
        constants: Any = [None] * parameters.array.lanes
        takes_beat = Signal()
        if parameters.constant_fields:
            given = self._unpacked(m, self.constants, parameters.constant_fields, "constant")
            constants = Signal.like(given.payload, name="constants_or_zero")
            m.d.comb += [
                constants.eq(Mux(token.has_constants, given.payload, 0)),
                takes_beat.eq(wants_beat & states.valid & (given.valid | ~token.has_constants)),
                given.ready.eq(takes_beat & token.has_constants),
            ]
        else:
            m.d.comb += takes_beat.eq(wants_beat & states.valid)
        takes_word, table_write = self._gather(m, tokens)
        m.d.comb += [states.ready.eq(takes_beat), tokens.ready.eq(takes_beat | takes_word)]

        def carried(value: Value, name: str, clocks: int = ENTRY_CLOCKS, **options: bool) -> Any:
            return delayed(m, value, clocks, enable=advances, name=name, **options)

        enters = takes_beat & (token.kind != PADDING)
        m.d.comb += self.cells.valid.eq(carried(enters, "is_entering", reset=True))
        is_halo = carried(token.kind == HALO, "is_halo") if parameters.generated else None
        for lane, cell in enumerate(self.cells.payload):
            state, own = states.payload[lane], constants[lane]
            if parameters.uniform and parameters.sources:
                terms = (
                    carried(state.state, f"lane{lane}_state", 1),
                    carried(own.added, f"lane{lane}_added", 1),
                )
                total = carried(terms[0] + terms[1], f"lane{lane}_sum", 1)
                m.d.comb += cell.state.eq(total)
                with m.If(self.cells.valid & overflows(total, parameters.uniform.state)):
                    m.d.sync += self.saturated.eq(1)
                continue
            fields = {name: state[name] for name in parameters.state_fields}
            fields |= {name: own[name] for name in parameters.constant_fields if name != "row"}
            for name, value in fields.items():
                m.d.comb += cell[name].eq(carried(value, f"lane{lane}_{name}"))
            if parameters.generated:
                m.d.comb += cell.halo.eq(is_halo)
            if parameters.tabled:
                table = Ram(layout(parameters.table_fields), parameters.table_rows, latency=2)
                m.submodules[f"lane{lane}_table"], write = table, table.write
                m.d.comb += Cat(write.en, write.addr, write.data).eq(table_write)
                m.d.comb += [table.read.en.eq(advances), table.read.addr.eq(own.row)]
                m.d.comb += [cell[n].eq(table.read.data[n]) for n in parameters.table_fields]
        return m

    def _unpacked(self, m: Module, words: Any, fields: Any, name: str) -> Any:
        parameters = self._parameters
        gearbox = Gearbox(parameters.bus_width, parameters.stored_bits(fields))
        beats = RegisterSlice(ArrayLayout(layout(fields), parameters.array.lanes))
        m.submodules[f"{name}_gearbox"], m.submodules[f"{name}_slice"] = gearbox, beats
        pass_on(m, words, gearbox.i)
        pass_on(m, gearbox.o, beats.i)
        return beats.o

    def _gather(self, m: Module, tokens: Any) -> tuple[Value, Value]:
        """Join words into items. Says when a word is taken, and gives the table's write port."""
        parameters, token = self._parameters, tokens.payload
        sizes = {command: size for command, size in parameters.item_words.items() if size}
        item = Signal(WORD_BITS * max(sizes.values()), reset_less=True)
        count = Signal(range(max(sizes.values())), name="item_words")
        has_row = Signal()
        is_whole = {Command.TABLE: has_row, Command.JOB: self.job.valid}
        is_whole[Command.SETTINGS] = self.setting.valid
        m.d.sync += has_row.eq(0)
        for port in self.job, self.setting:
            m.d.comb += port.payload.eq(item[-len(port.payload) :])
            with m.If(port.ready):
                m.d.sync += port.valid.eq(0)
        takes_word = ~is_beats(token) & ~Cat(is_whole.values()).any()
        with m.If(tokens.valid & takes_word):
            m.d.sync += [item.eq(Cat(item[WORD_BITS:], token.count)), count.eq(count + 1)]
            for command, size in sizes.items():
                with m.If((token.kind == command.value) & (count == size - 1)):
                    m.d.sync += [count.eq(0), is_whole[command].eq(1)]
        # A table is loaded before the job that first uses it, so a job rewinds it.
        row = Signal(range(parameters.table_rows), name="table_row")
        m.d.sync += row.eq(Mux(self.job.valid, 0, row + has_row))
        return takes_word, Cat(has_row, row, item[-WORD_BITS * sizes.get(Command.TABLE, 1) :])


class Exit(wiring.Component):
    """Packs the array's `results` into `words`, as its `tokens` say: without halos, and padded.

    `saturated` stays high once the array has flagged a job, and `ended` after the last token.
    """

    def __init__(self, parameters: MemoryParameters) -> None:
        self._parameters = parameters
        beat = parameters.array.lanes * bits_of(parameters.state_fields)
        super().__init__(
            {
                "tokens": In(stream.Signature(EXIT_TOKEN)),
                "results": In(stream.Signature(beat)),
                "is_flagged": In(1),
                "words": Out(stream.Signature(parameters.bus_width)),
                "saturated": Out(1),
                "ended": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, parameters, results = Module(), self._parameters, self.results
        tokens = repeated(m, self.tokens, "repeater")
        m.submodules.beat_slice = beats = RegisterSlice(len(results.payload))
        stored_bits = parameters.stored_bits(parameters.state_fields)
        m.submodules.gearbox = gearbox = Gearbox(stored_bits, parameters.bus_width)
        pass_on(m, beats.o, gearbox.i)
        pass_on(m, gearbox.o, self.words)
        kind = tokens.payload.kind
        is_own, is_padding = kind == OWN, kind == PADDING
        m.d.comb += [
            results.ready.eq(tokens.valid & beats.i.ready & (is_own | (kind == HALO))),
            tokens.ready.eq(beats.i.ready & (results.valid | is_padding)),
            beats.i.valid.eq(tokens.valid & (is_own & results.valid | is_padding)),
            beats.i.payload.eq(Mux(is_padding, 0, results.payload)),
        ]
        with m.If(results.valid & self.is_flagged):
            m.d.sync += self.saturated.eq(1)
        m.d.comb += self.ended.eq(
            registered(m, tokens.valid & (kind == END), "has_ended", reset=True)
        )
        return m
