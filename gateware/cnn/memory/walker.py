"""The walk through a block of a grid, which is a box that may wrap around the grid's sides."""

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.memory.tokens import EXIT_TOKEN, HALO, OWN, PADDING
from hopcell.gateware.pipeline import registered
from hopcell.golden.spec.cnn.job import JOB_FIELDS
from hopcell.golden.spec.cnn.memory import (
    AXES,
    AXIS_FIELDS,
    BLOCK_WORDS,
    COUNT_BITS,
    GRID_FIELDS,
    MemoryParameters,
)
from hopcell.golden.spec.registers import WORD_BITS

PHASES = ("before", "kept", "after")


def offset_bits(parameters: MemoryParameters) -> int:
    """Of a word's offset in the region."""
    return WORD_BITS - (parameters.word_bytes - 1).bit_length()


def run_layout(parameters: MemoryParameters) -> StructLayout:
    """So many `groups` in a row, from the `first` of the grid that starts at the word `grid`."""
    bits = COUNT_BITS - (parameters.group - 1).bit_length()
    return StructLayout({"grid": offset_bits(parameters), "first": bits, "groups": bits})


class _Axis:
    """Counts down the halo before, what is kept and the halo after. An empty one takes a clock."""

    def __init__(self, m: Module, name: str, fields: Mapping[str, Signal]) -> None:
        self.size, self.first = fields[f"{name}_size"], fields[f"{name}_first"]
        before, kept, after = (fields[f"{name}_{phase}"] for phase in PHASES)
        self.left = left = Signal.like(kept, name=f"{name}_left")
        self.restart, self.step = Signal(name=f"{name}_restart"), Signal(name=f"{name}_step")
        self.amount = Signal(len(left), init=1, name=f"{name}_amount")
        phase = Signal(len(PHASES) + 1, reset_less=True, name=f"{name}_phase")
        self.has_more, self.is_kept, self.is_done = left.any(), phase[1], phase[-1]
        with m.If(self.restart):
            m.d.sync += [phase.eq(1), left.eq(before)]
        with m.Elif(self.step):
            m.d.sync += left.eq(left - self.amount)
        with m.Elif(~self.has_more & ~self.is_done):
            m.d.sync += [phase.eq(phase << 1), left.eq(Mux(phase[0], kept, after))]


class Walker(wiring.Component):
    """Takes a block's `words`, and walks its sheets, their lines and the stretches of each line.

    Each stretch gives `tokens`: its beats, and the padding that makes whole groups of them. `runs`
    are the groups to read or, if it `writes`, those that are kept. `constants` is the word at which
    the block's grid of constants starts, or 0.
    """

    def __init__(self, parameters: MemoryParameters, writes: bool) -> None:
        self._parameters, self._writes = parameters, writes
        members = {
            "words": In(stream.Signature(WORD_BITS)),
            "tokens": Out(stream.Signature(EXIT_TOKEN)),
            "runs": Out(stream.Signature(run_layout(parameters))),
        }
        super().__init__(members | ({} if writes else {"constants": Out(offset_bits(parameters))}))

    def elaborate(self, platform: object) -> Module:
        m, run, writes = Module(), self.runs.payload, self._writes
        fields, is_loaded = self._load(m)
        beats, lines, sheets = (_Axis(m, name, fields) for name in AXES)
        low = (self._parameters.group - 1).bit_length()

        def groups_of(count: Value) -> Value:
            return count[low:] + count[:low].any() if low else count

        def register(name: str, width: int) -> Signal:
            return Signal(width, reset_less=True, name=name)

        # Offsets count groups, and the others beats.
        sheet_offset, line_offset, run_start, run_groups = (
            register(name, len(run.first))
            for name in ("sheet_offset", "line_offset", "run_start", "run_groups")
        )
        position, count = register("position", COUNT_BITS), register("stretch_beats", COUNT_BITS)
        wraps, is_own, has_run = register("wraps", 1), register("is_own", 1), Signal()
        to_line_end = registered(m, (beats.size - position)[:COUNT_BITS])
        line_groups = registered(m, groups_of(beats.size)[: len(run.first)])
        line_start = registered(m, (sheet_offset + line_offset)[: len(run.first)])
        m.d.comb += [
            run.grid.eq(fields["target" if writes else "source"]),
            run.first.eq(registered(m, (line_start + run_start)[: len(run.first)], "run_first")),
            run.groups.eq(run_groups),
            beats.amount.eq(count),
        ]
        if not writes:
            m.d.comb += self.constants.eq(fields["constants"])
        # Nothing is written for a halo, so it needs no padding then.
        is_stored = is_own if writes else 1

        def send(kind: Any, amount: Value, is_needed: Any = 1) -> Value:
            """Offer a token, and say when the walk can go on."""
            token = self.tokens.payload
            m.d.comb += [token.kind.eq(kind), token.count.eq(amount - 2)]
            m.d.comb += self.tokens.valid.eq(is_needed)
            return self.tokens.ready

        def pad(amount: Value) -> Value:
            return send(PADDING, amount[:low], is_stored & position[:low].any()) if low else 1

        with m.FSM(name="walk"):
            with m.State("load"):
                m.d.comb += self.words.ready.eq(1)
                with m.If(is_loaded):
                    m.next = "block"
            with m.State("block"):
                m.d.comb += sheets.restart.eq(1)
                m.d.sync += sheet_offset.eq(sheets.first)
                m.next = "sheet"
            with m.State("sheet"):
                m.d.comb += lines.restart.eq(1)
                m.d.sync += line_offset.eq(lines.first)
                with m.If(sheet_offset == sheets.size):
                    m.d.sync += sheet_offset.eq(0)
                with m.If(sheets.is_done):
                    m.next = "load"
                with m.Elif(sheets.has_more):
                    m.next = "line"
            with m.State("line"):
                m.d.comb += beats.restart.eq(1)
                m.d.sync += position.eq(beats.first)
                with m.If(line_offset == lines.size):
                    m.d.sync += line_offset.eq(0)
                with m.If(lines.is_done):
                    m.d.comb += sheets.step.eq(1)
                    m.d.sync += sheet_offset.eq(sheet_offset + lines.size)
                    m.next = "sheet"
                with m.Elif(lines.has_more):
                    m.next = "stretch"
            with m.State("stretch"):
                with m.If(beats.is_done & has_run):
                    m.next = "run"
                with m.Elif(beats.is_done):
                    m.d.comb += lines.step.eq(1)
                    m.d.sync += line_offset.eq(line_offset + line_groups)
                    m.next = "line"
                with m.Elif(beats.has_more):
                    m.next = "compare"
            with m.State("compare"):
                m.d.sync += wraps.eq(beats.left >= to_line_end)
                m.d.sync += is_own.eq(beats.is_kept & lines.is_kept & sheets.is_kept)
                with m.If(~has_run):
                    m.d.sync += run_start.eq(position[low:])
                m.next = "lead"
            with m.State("lead"):
                m.d.sync += count.eq(Mux(wraps, to_line_end, beats.left))
                with m.If(pad(position)):
                    m.next = "body"
            with m.State("body"):
                with m.If(send(Mux(is_own, OWN, HALO), count)):
                    m.d.comb += beats.step.eq(1)
                    m.d.sync += position.eq(position + count)
                    m.next = "trail"
            with m.State("trail"):
                with m.If(pad(-position)):
                    stop = position[low:] - run_start
                    m.d.sync += run_groups.eq(stop + position[:low].any() if low else stop)
                    m.d.sync += has_run.eq(is_stored)
                    with m.If(wraps):
                        m.d.sync += position.eq(0)
                    # A read goes on through the phases, so that its bursts are long.
                    with m.If(is_own if writes else wraps):
                        m.next = "run"
                    with m.Else():
                        m.next = "stretch"
            with m.State("run"):
                m.d.comb += self.runs.valid.eq(1)
                with m.If(self.runs.ready):
                    m.d.sync += has_run.eq(0)
                    m.next = "stretch"
        return m

    def _load(self, m: Module) -> tuple[dict[str, Signal], Value]:
        """The block's fields by name, and whether the last is coming in."""
        word, run = self.words.payload, self.runs.payload
        sources = dict.fromkeys(GRID_FIELDS, word[-len(run.grid) :])
        for axis in AXES:
            for field in AXIS_FIELDS:
                outer = JOB_FIELDS["rows"] if field in PHASES else len(run.first)
                sources[f"{axis}_{field}"] = word[: COUNT_BITS if axis == AXES[0] else outer]
        turn = Signal(BLOCK_WORDS, init=1, name="next_field")
        loads = self.words.valid & self.words.ready
        with m.If(loads):
            m.d.sync += turn.eq(Cat(turn[-1], turn))
        unused = GRID_FIELDS[:2] if self._writes else GRID_FIELDS[2:]
        # A field follows the bus until its own word has come.
        fields = {
            name: registered(m, source, name, enable=turn[index] & self.words.ready)
            for index, (name, source) in enumerate(sources.items())
            if name not in unused
        }
        return fields, loads & turn[-1]
