"""Multicast with fanout splitting (Prabhakar, McKeown and Ahuja, 1997), in order with unicast.

An input stores its multicast frames once, in a queue of their own. Frames in a row for the same
outputs form a run. The oldest run is read for all of its outputs that are free together, which is
one part, and then again for the rest until none is left.
"""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import registered
from hopcell.gateware.switch.layouts import (
    EXACT_BITS,
    class_set,
    input_state,
    length_bits,
    run_bits,
)
from hopcell.gateware.switch.parts import control, drive, members, step
from hopcell.golden.spec.switch import RUN_BEATS, SwitchParameters

MAX_RUNS, MANY_RUNS = 32, 4
# Runs that can start after `room` has been seen high for the last time.
RUNS_ON_THE_WAY = 6


class Runs(wiring.Component):
    """Groups an input's multicast frames into runs, and tracks the parts of the oldest.

    Members:
        outputs, store_class, last: The beat that is being stored. With no outputs there is none.
        shared, starts: It is a multicast beat, and it starts a run.
        room: There is space for more runs.
        residue, run_class, run_beats: The oldest run, and the outputs that it has yet to reach.
        part: The outputs that are getting it now.
        begun, is_last_part: It has been read before, and this part is the last to read it.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        p = parameters
        self._run = StructLayout(
            {"outputs": p.outputs, "classes": class_set(p), "beats": run_bits(p)}
        )
        super().__init__(
            members("last shared", "starts room begun is_last_part")
            | dict.fromkeys(("outputs", "part"), In(p.outputs))
            | {"store_class": In(class_set(p)), "run_class": Out(class_set(p))}
            | {"residue": Out(p.outputs), "run_beats": Out(run_bits(p))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.waiting = waiting = SyncFIFO(width=self._run.size, depth=MAX_RUNS)
        self._gather(m, waiting)

        oldest = self._run(waiting.r_data)
        last_part = registered(m, self.part)
        drive(m, waiting, r_en=~self.residue.any())
        with m.If(self.residue.any()):
            m.d.sync += self.residue.eq(self.residue & ~(last_part & ~self.part))
            m.d.sync += self.begun.eq(self.begun | self.part.any())
        with m.Else():
            m.d.sync += [
                self.residue.eq(Mux(waiting.r_rdy, oldest.outputs, 0)),
                self.run_class.eq(oldest.classes),
                self.run_beats.eq(oldest.beats),
                self.begun.eq(0),
            ]
        with m.If(self.part.any()):
            m.d.sync += self.is_last_part.eq(self.part == self.residue)
        m.d.sync += self.room.eq(waiting.level < MAX_RUNS - RUNS_ON_THE_WAY - 2)
        return m

    def _gather(self, m: Module, waiting: SyncFIFO) -> None:
        """A run ends at once if the reader has nothing to do, so it grows only under load."""
        stores = self.outputs.any()
        newest = Signal(self._run, reset_less=True)
        gathering = Signal()
        mid_frame = Signal()
        is_needed = registered(m, ~waiting.r_rdy & ~self.residue.any())
        differs = (self.outputs != newest.outputs) | (self.store_class != newest.classes)
        is_long = newest.beats[(RUN_BEATS - 1).bit_length() :].any()
        ends = gathering & ~mid_frame & (stores & differs | is_needed | is_long)
        drive(m, self, starts=stores & self.shared & (~gathering | ends))
        drive(m, waiting, w_en=ends, w_data=newest)
        m.d.sync += gathering.eq(self.starts | gathering & ~ends)
        with m.If(stores):
            m.d.sync += [mid_frame.eq(~self.last), newest.beats.eq(newest.beats + 1)]
        with m.If(self.starts):
            m.d.sync += [
                newest.outputs.eq(self.outputs),
                newest.classes.eq(self.store_class),
                newest.beats.eq(1),
            ]


class Sequencer(wiring.Component):
    """Keeps one queue's unicast frames and multicast copies in their order of arrival.

    It shows the `Backlog` only the unicast beats that are older than the oldest run, and then that
    run alone. For each waiting run it remembers how many unicast beats came before.

    Members:
        stores: A beat for this queue is being stored, of either kind.
        copy_due: The input's oldest run is for this queue.
        shows, ends: The `Backlog`'s `stores` and `ends`.
        drained: The backlog is empty, and does not grow.
        shared: The backlog is a copy of a run.
        holds_back: New beats wait behind a run.
        is_held_up: Of late it has stood idle while a run waited for other outputs.
        has_many_runs: Several runs wait.
        take, eights: A beat leaves, and all that have yet to, shown or not, divided by eight.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = parameters
        super().__init__(
            members("stores copy_due drained take", "shows ends shared holds_back")
            | members("", "is_held_up has_many_runs")
            | {"input": In(input_state(parameters))}
            | {"eights": Out(length_bits(parameters) - EXACT_BITS)}
        )

    def elaborate(self, platform: object) -> Module:
        m, p, row = Module(), self.parameters, self.input
        m.submodules.gaps = gaps = SyncFIFO(width=length_bits(p), depth=MAX_RUNS)
        unicast, run_starts = self.stores & ~row.stores_shared, self.stores & row.run_starts
        withheld = Signal(length_bits(p))
        mid_frame = Signal()
        passes = ~gaps.r_rdy & ~run_starts & withheld.any()
        m.d.sync += withheld.eq(Mux(run_starts, 0, withheld + step(unicast, passes)))
        with m.If(unicast):
            m.d.sync += mid_frame.eq(~row.stores_last)
        drive(m, gaps, w_en=run_starts, w_data=withheld)
        drive(m, self, holds_back=gaps.r_rdy, has_many_runs=gaps.level >= MANY_RUNS)
        if p.drop_when_full or p.priorities > 1:
            length = Signal(length_bits(p))
            length_change = control(m, step(self.stores, self.take))
            m.d.sync += length.eq(length + length_change)
            drive(m, self, eights=length[EXACT_BITS:])

        # Beats still to show, of the gap before the run and then of the run.
        to_show = Signal(max(length_bits(p), run_bits(p)))
        at_run = Signal()
        drive(m, self, shows=passes | to_show.any())
        m.d.sync += self.ends.eq(Mux(at_run, to_show == 1, (withheld == 1) & ~mid_frame))
        with m.If(to_show.any()):
            m.d.sync += to_show.eq(to_show - 1)
        with m.Elif(~at_run):
            m.d.sync += [at_run.eq(gaps.r_rdy), to_show.eq(Mux(gaps.r_rdy, gaps.r_data, 0))]
        with m.Elif(self.drained & self.shared):
            m.d.comb += gaps.r_en.eq(1)
            m.d.sync += Cat(at_run, self.shared).eq(0)
        with m.Elif(self.drained & self.copy_due):
            m.d.sync += [to_show.eq(row.run_beats), self.shared.eq(1)]
        if p.drop_when_full:
            self._note_hold_up(m, at_run & ~to_show.any() & self.drained & ~self.shared)
        return m

    def _note_hold_up(self, m: Module, is_ready: Value) -> None:
        """The verdict stands from one run to the next, while the beats between them leave."""
        was_early = Signal()
        m.d.sync += was_early.eq(is_ready & ~self.copy_due)
        with m.If(is_ready):
            m.d.sync += self.is_held_up.eq(was_early | ~self.copy_due)
        with m.If(~self.holds_back):
            m.d.sync += self.is_held_up.eq(0)
