"""The memory core: an array, and the engine that takes grids through it."""

from typing import Any

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Module,
    Mux,
    ResetSignal,
    ShapeLike,
    Signal,
)
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.array import IterationArray
from hopcell.gateware.cnn.cell_stage import CellArray
from hopcell.gateware.cnn.memory.bursts import Bursts
from hopcell.gateware.cnn.memory.bus import Reader, Writer, axi
from hopcell.gateware.cnn.memory.control import Control
from hopcell.gateware.cnn.memory.ends import Entry, Exit
from hopcell.gateware.cnn.memory.fifo import Fifo
from hopcell.gateware.cnn.memory.gearbox import Gearbox
from hopcell.gateware.cnn.memory.sequencer import Sequencer
from hopcell.gateware.cnn.memory.tokens import END, ENTRY_TOKEN, EXIT_TOKEN, pass_on
from hopcell.gateware.cnn.memory.walker import Walker, offset_bits, run_layout
from hopcell.gateware.registers import axi_lite
from hopcell.gateware.streams import RegisterSlice
from hopcell.gateware.synchronizer import synchronized
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.cnn.memory import MemoryParameters
from hopcell.golden.spec.registers import WORD_BITS

# The depths of the short FIFOs. That of the blocks holds the one after the block being written.
PROGRAM_WORDS, BLOCK_FIFO_WORDS, TOKENS, WRITE_RUNS = 16, 32, 32, 16
# The bus's clock with the job's reset, and the array's.
ENGINE, ARRAY = "engine", "array"


class MemoryArray(wiring.Component):
    """Runs a program from memory, which takes grids through a cellular array pass after pass.

    `s_axil` has the registers and `m_axi` reaches the memory, both on `aclk`. The array runs on
    `array_aclk`, at any rate. `irq` is high from the end of a job until that is acknowledged.
    """

    def __init__(self, parameters: MemoryParameters) -> None:
        self._parameters = parameters
        super().__init__(
            {
                "array_aclk": In(1),
                "s_axil": In(axi_lite()),
                "m_axi": Out(axi(parameters)),
                "irq": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        return _Assembly(self, self._parameters).m


class _Assembly:
    """Adds the core's parts to one module, and joins them."""

    def __init__(self, core: MemoryArray, parameters: MemoryParameters) -> None:
        self.m = m = Module()
        self._parameters = parameters
        self._all_bursts: list[Bursts] = []
        m.submodules.control = self._control = control = Control(parameters)
        wiring.connect(m, wiring.flipped(core.s_axil), control.s_axil)
        self._add_domains(core.array_aclk)
        self._entry, self._exit = self._add_array()
        self._sequencer = sequencer = self._add("sequencer", ENGINE, Sequencer())
        reader = self._add(
            "reader", ENGINE, Reader(parameters, 2 + bool(parameters.constant_fields))
        )
        writer = self._add("writer", ENGINE, Writer(parameters))
        self._fetch_program(reader)
        self._read_grids(reader)
        self._write_grids(writer)
        for half, names in (reader, ("ar", "r")), (writer, ("aw", "w", "b")):
            for name in names:
                wiring.connect(m, getattr(half, name), getattr(wiring.flipped(core).m_axi, name))
            m.d.comb += [half.page.eq(control.page), half.is_halted.eq(control.is_halted)]
        is_outside = Cat(each.is_outside for each in self._all_bursts).any()
        m.d.comb += [
            core.irq.eq(control.irq),
            control.is_quiet.eq(reader.is_quiet & writer.is_quiet),
            control.has_bus_error.eq(reader.has_failed | writer.has_failed),
            control.has_bad_program.eq(sequencer.is_lost | is_outside),
            control.reads_word.eq(reader.arrives.any()),
            control.confirmed.eq(writer.confirmed),
            sequencer.words_written.eq(control.words_written),
        ]

    def _add(self, name: str, domain: str, component: Any) -> Any:
        self.m.submodules[name] = DomainRenamer(domain)(component)
        return component

    def _fifo(
        self, name: str, shape: ShapeLike, depth: int, *domains: str, **credits: bool
    ) -> Fifo:
        writer, reader = domains
        self.m.submodules[f"{name}_fifo"] = fifo = Fifo(shape, depth, writer, reader, **credits)
        return fifo

    def _bursts(self, name: str, run: StructLayout, group_words: int, depth: int) -> Any:
        longest = min(self._parameters.longest_burst, depth // 2)
        bursts = self._add(f"{name}_bursts", ENGINE, Bursts(run, group_words, longest, depth))
        self.m.d.comb += bursts.limit.eq(self._control.limit)
        self._all_bursts.append(bursts)
        return bursts

    def _add_domains(self, array_clock: Signal) -> None:
        m, control = self.m, self._control
        m.domains.engine = engine = ClockDomain(ENGINE, local=True)
        m.domains.array = array = ClockDomain(ARRAY, local=True)
        # A third register drives the reset's wide net.
        in_reset = Signal(init=1, reset_less=True, name="array_in_reset")
        m.d[ARRAY] += in_reset.eq(synchronized(m, ~control.array_runs, ARRAY, "reset", init=1))
        m.d.comb += [
            engine.clk.eq(ClockSignal()),
            engine.rst.eq(ResetSignal() | ~control.engine_runs),
            array.clk.eq(array_clock),
            array.rst.eq(in_reset),
            control.array_in_reset.eq(in_reset),
        ]

    def _add_array(self) -> tuple[Any, Any]:
        m, parameters, given = self.m, self._parameters, self._parameters.array
        chain = CellArray(given) if isinstance(given, CellParameters) else IterationArray(given)
        entry = self._add("entry", ARRAY, Entry(parameters))
        self._add("array", ARRAY, chain)
        exit_ = self._add("exit", ARRAY, Exit(parameters))
        pass_on(m, entry.job, chain.s_axis_job)
        pass_on(m, entry.setting, chain.s_axis_setting)
        pass_on(m, entry.cells, chain.s_axis)
        pass_on(m, chain.m_axis, exit_.results)
        # Only a register may cross to the other clock.
        saturated = Signal(name="has_saturated")
        ended = Signal(name="has_ended")
        m.d[ARRAY] += [saturated.eq(entry.saturated | exit_.saturated), ended.eq(exit_.ended)]
        m.d.comb += [
            exit_.is_flagged.eq(chain.m_axis.payload.user),
            self._control.array_saturated.eq(saturated),
            self._control.array_ended.eq(ended),
        ]
        return entry, exit_

    def _read_stream(
        self, reader: Any, index: int, name: str, run: StructLayout, group_words: int
    ) -> tuple[Any, Any]:
        """The runs and the words of the stream with the ID `index`. The first is the program."""
        m, parameters = self.m, self._parameters
        depth, domain = (parameters.fifo_words, ARRAY) if index else (PROGRAM_WORDS, ENGINE)
        bursts = self._bursts(name, run, group_words, depth)
        fifo = self._fifo(name, parameters.bus_width, depth, ENGINE, domain, credits=True)
        pass_on(m, bursts.bursts, reader.bursts[index])
        m.d.comb += [
            bursts.supply.eq(fifo.freed ^ depth),
            fifo.i.valid.eq(reader.arrives[index]),
            fifo.i.payload.eq(reader.word),
        ]
        return bursts.runs, fifo.o

    def _fetch_program(self, reader: Any) -> None:
        """The program is one run, to the end of the region. Little of it is fetched ahead."""
        m, control, bits = self.m, self._control, offset_bits(self._parameters)
        layout = StructLayout({"grid": bits, "first": 1, "groups": bits})
        run, words = self._read_stream(reader, 0, "program", layout, 1)
        is_requested, length = Signal(), Signal(bits, reset_less=True, name="program_words")
        m.d[ENGINE] += [
            is_requested.eq(is_requested | run.ready),
            length.eq(control.limit - control.program),
        ]
        m.d.comb += [
            run.valid.eq(~is_requested),
            run.payload.grid.eq(control.program),
            run.payload.groups.eq(length),
        ]
        gearbox = self._add("program_gearbox", ENGINE, Gearbox(len(words.payload), WORD_BITS))
        pass_on(m, words, gearbox.i)
        registers = self._add("program_slice", ENGINE, RegisterSlice(WORD_BITS))
        pass_on(m, gearbox.o, registers.i)
        pass_on(m, registers.o, self._sequencer.program)

    def _read_grids(self, reader: Any) -> None:
        m, parameters, commands = self.m, self._parameters, self._sequencer.tokens
        walker = self._add("read_walker", ENGINE, Walker(parameters, writes=False))
        pass_on(m, self._sequencer.to_read, walker.words)
        has_constants = Signal(reset_less=True)
        m.d[ENGINE] += has_constants.eq(walker.constants.any() & bool(parameters.constant_fields))

        tokens = self._fifo("entry_token", ENTRY_TOKEN, TOKENS, ENGINE, ARRAY)
        pass_on(m, tokens.o, self._entry.tokens)
        token, walked = tokens.i.payload, walker.tokens.payload
        m.d.comb += [
            tokens.i.valid.eq(commands.valid | walker.tokens.valid),
            token.kind.eq(Mux(commands.valid, commands.payload.kind, walked.kind)),
            token.count.eq(Mux(commands.valid, commands.payload.count, walked.count.as_signed())),
            token.has_constants.eq(has_constants),
            commands.ready.eq(tokens.i.ready),
            walker.tokens.ready.eq(tokens.i.ready),
        ]

        # Each run goes to the states and then to the constants, which read it side by side.
        layout, run = run_layout(parameters), walker.runs
        group_words = parameters.group_words(parameters.state_fields)
        states, words = self._read_stream(reader, 1, "state", layout, group_words)
        pass_on(m, words, self._entry.states)
        if not parameters.constant_fields:
            pass_on(m, run, states)
            return
        group_words = parameters.group_words(parameters.constant_fields)
        constants, words = self._read_stream(reader, 2, "constant", layout, group_words)
        pass_on(m, words, self._entry.constants)
        has_states = Signal()
        m.d[ENGINE] += has_states.eq((has_states | states.ready) & ~run.ready)
        m.d.comb += [
            states.valid.eq(run.valid & ~has_states),
            states.payload.eq(run.payload),
            constants.valid.eq(has_states & has_constants),
            constants.payload.eq(run.payload),
            constants.payload.grid.eq(walker.constants),
            run.ready.eq(has_states & (constants.ready | ~has_constants)),
        ]

    def _write_grids(self, writer: Any) -> None:
        m, parameters, end = self.m, self._parameters, self._sequencer.end
        blocks = self._fifo("block", WORD_BITS, BLOCK_FIFO_WORDS, ENGINE, ENGINE)
        walker = self._add("write_walker", ENGINE, Walker(parameters, writes=True))
        pass_on(m, self._sequencer.to_write, blocks.i)
        pass_on(m, blocks.o, walker.words)

        tokens = self._fifo("exit_token", EXIT_TOKEN, TOKENS, ENGINE, ARRAY)
        pass_on(m, tokens.o, self._exit.tokens)
        ends = end.valid & walker.words.ready
        m.d.comb += [
            tokens.i.valid.eq(walker.tokens.valid | ends),
            tokens.i.payload.kind.eq(Mux(ends, END, walker.tokens.payload.kind)),
            tokens.i.payload.count.eq(walker.tokens.payload.count),
            walker.tokens.ready.eq(tokens.i.ready),
            end.ready.eq(tokens.i.ready & walker.words.ready),
        ]

        layout, depth = run_layout(parameters), parameters.fifo_words
        runs = self._fifo("write_run", layout, WRITE_RUNS, ENGINE, ENGINE)
        results = self._fifo("result", parameters.bus_width, depth, ARRAY, ENGINE)
        group_words = parameters.group_words(parameters.state_fields)
        bursts = self._bursts("result", layout, group_words, depth)
        pass_on(m, walker.runs, runs.i)
        pass_on(m, runs.o, bursts.runs)
        pass_on(m, bursts.bursts, writer.bursts)
        pass_on(m, self._exit.words, results.i)
        pass_on(m, results.o, writer.words)
        m.d.comb += bursts.supply.eq(results.stored)
