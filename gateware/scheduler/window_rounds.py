"""The stage that makes a legal schedule of whatever the neurons settled on."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import greater, pick
from hopcell.gateware.pipeline import registered
from hopcell.gateware.scheduler import window_layouts as layouts
from hopcell.gateware.scheduler.matching import Matcher, position
from hopcell.golden.spec.scheduler.window import STARVED_SLOTS, WindowParameters


class WindowRounds(wiring.Component):
    """Matches the most active neurons first, and gives one input's oldest cell its turn.

    The network holds back an input with many choices. If that starves it, its cells take part in
    every round for a while, and the round robin gives it its share. So does an oldest cell that is
    overdue, which an input with no other choice would otherwise always outrank.

    Members:
        prepare: High in the clock before `activity` and the outputs `waiting` are final. The rest
            of `cells` is final by then, and all of them stay so until `finishing`.
        finishing: High in the clock before `schedule` changes, `matching_clocks` after `prepare`.
    """

    def __init__(self, parameters: WindowParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                "prepare": In(1),
                "cells": In(layouts.cells(p)),
                "activity": In(layouts.activity(p)),
                "finishing": Out(1),
                "schedule": Out(layouts.schedule(p)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        m.submodules.matcher = matcher = Matcher(
            p.ports, p.ports, len(p.tuning.thresholds), "every round"
        )
        starting = registered(m, self.prepare, reset=True)
        encoded = registered(m, matcher.done, reset=True)
        claimant, claimed, lap_ends = self._guard(m)
        # A claim is out of turn, so its output's round robin goes on from where it was.
        was_claimed = registered(m, claimed, enable=starting)
        m.d.comb += [
            matcher.start.eq(starting),
            matcher.pinned.eq(was_claimed),
            self.finishing.eq(encoded),
        ]
        favoured = []
        for source, row in enumerate(self.cells):
            matched, sends_oldest = self._choose(m, source, matcher.match[source])
            overdue = self._overdue(m, source, sends_oldest)
            starved = self._starved(m, source, matched, overdue, lap_ends)
            outputs = Cat(starved | overdue & (row.outputs[0] == at) for at in range(p.ports))
            favoured.append(registered(m, outputs, f"favoured{source}"))
        self._request(m, matcher, claimant, claimed, favoured)
        return m

    def _guard(self, m: Module) -> tuple[Value, Value, Value]:
        """The input whose oldest cell owns the first round, and that cell's output, or zeros.

        The third says, after `prepare`, that every input has now had its turn.
        """
        p = self.parameters
        turn = Signal(p.ports, init=1)
        slots_since = Signal(range(p.guard_period))
        with m.If(self.prepare):
            m.d.sync += slots_since.eq(slots_since + 1)
            with m.If(slots_since == p.guard_period - 1):
                m.d.sync += [slots_since.eq(0), turn.eq(turn.rotate_left(1))]
        oldest_output = registered(m, pick(turn, (row.outputs[0] for row in self.cells)))
        has_cell = Cat(row.eligible[0] for row in self.cells)
        due = Mux(self.prepare & (slots_since == 0), turn & has_cell, 0)
        claimant = registered(m, due, reset=True)
        wanted = Cat(due.any() & (oldest_output == output) for output in range(p.ports))
        claimed = registered(m, wanted, reset=True)
        lap_ends = registered(m, turn[0] & (slots_since == 0))
        return claimant, claimed, lap_ends

    def _overdue(self, m: Module, source: int, sends_oldest: Value) -> Value:
        """Whether the oldest cell has been passed over W times, with more of its flow behind it."""
        passed_over = self.cells[source].eligible[0] & ~sends_oldest
        # Counted in ones.
        waits = Signal(self.parameters.window, name=f"oldest_waits{source}")
        with m.If(self.finishing):
            m.d.sync += waits.eq(Mux(passed_over, Cat(1, waits), 0))
        return waits[-1] & self.cells[source].backlogged

    def _starved(
        self, m: Module, source: int, matched: Value, overdue: Value, lap_ends: Value
    ) -> Value:
        """Set by a run of lost slots, until the guard's lap ends or the input runs empty."""
        has_cell = self.cells[source].eligible.any()
        lost = has_cell & ~matched
        # Counted in ones.
        losses = Signal(STARVED_SLOTS - 1, name=f"losses{source}")
        starved = Signal(name=f"starved{source}")
        with m.If(self.finishing):
            m.d.sync += [
                losses.eq(Mux(lost, Cat(1, losses), Mux(overdue, losses, 0))),
                starved.eq(lost & losses[-1] | starved & has_cell & ~lap_ends),
            ]
        return starved

    def _request(
        self, m: Module, matcher: Matcher, claimant: Value, claimed: Value, favoured: list[Value]
    ) -> None:
        first, *later = self.parameters.tuning.thresholds
        threshold = Signal(self.parameters.activity_bits)
        for turn, following in enumerate(later):
            with m.If(matcher.sampling[turn]):
                m.d.sync += threshold.eq(following)
        for source, levels in enumerate(self.activity):
            active = Cat(greater(level, threshold, or_equal=True) for level in levels)
            waiting = self.cells[source].waiting
            keen = Cat(greater(level, Const(first), or_equal=True) for level in levels)
            active, keen = (waiting & (bits | favoured[source]) for bits in (active, keen))
            m.d.comb += [
                matcher.first_requests[source].eq(Mux(claimant[source], claimed, keen & ~claimed)),
                matcher.requests[source].eq(active),
            ]

    def _choose(self, m: Module, source: int, match: Value) -> tuple[Value, Value]:
        """Fill in an input's part of the schedule. Says if it was matched, and for its oldest cell.

        Only an eligible cell can be sent, which keeps flow order whatever the match is.
        """
        matched = registered(m, match.any(), f"matched{source}")
        output = registered(m, position(match), f"matched_output{source}")
        row, choice = self.cells[source], self.schedule[source]
        chosen = Cat(matched & (want == output) for want in row.outputs) & row.eligible
        with m.If(self.finishing):
            m.d.sync += [
                choice.sends.eq(chosen.any()),
                choice.cell.eq(position(chosen)),
                choice.output.eq(output),
            ]
        return matched, chosen[0]
