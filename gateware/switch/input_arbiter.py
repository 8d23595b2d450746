"""The arbiter of one input, with its row of crosspoints."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import pick
from hopcell.gateware.pipeline import delayed, pulse_history, registered
from hopcell.gateware.scheduler.matching import after_first
from hopcell.gateware.switch.classes import ClassPrecedence, below_highest
from hopcell.gateware.switch.crosspoint import Crosspoint
from hopcell.gateware.switch.layouts import (
    TICKS,
    WEIGHT_BITS,
    class_set,
    input_state,
    output_state,
    request,
)
from hopcell.gateware.switch.multicast import Runs
from hopcell.gateware.switch.parts import control, drive, encode, incremented, masked, members
from hopcell.golden.spec.switch import TAIL_BEATS, SwitchParameters

# The bits of a connection's count of clocks that say: the marks are right, and it has had a short
# or a whole turn.
SETTLED_BIT, SHORT_TURN_BIT, TURN_BIT = 3, 4, 7
# The bits of an input's count of idle clocks that let its queues claim outputs.
SHORT_IDLE_BIT, LONG_IDLE_BIT = 4, 6
# Clocks after which the marks show a beat that was stored.
MARK_CLOCKS = 8


def fabric_members(p: SwitchParameters) -> dict[str, wiring.Member]:
    """What an input shares with the outputs' arbiters, the network and the timers."""
    return dict.fromkeys(("free", "granted", "firing"), In(p.outputs)) | {
        "ticks": In(TICKS),
        "outputs": In(ArrayLayout(output_state(p), p.outputs)),
        "requests": Out(ArrayLayout(request(p), p.outputs)),
        "weights": Out(ArrayLayout(WEIGHT_BITS, p.outputs)),
    }


class InputArbiter(wiring.Component):
    """Whenever the input is idle, asks for one free output. Also says when a connection must end.

    It asks in one clock, the output answers in the next, and the first beat is taken in the third.
    So a change of partner takes three clocks, which a tail can fill. The crosspoints are told:

        idle, rested: None is connected now, and none was two clocks ago.
        short_idle, long_idle: None has been for 16 clocks, and for 64.
        had_turn, had_short_turn: The connection has lasted 128 clocks, and 16.
        at_boundary, near_boundary: As of `BoundaryFinder`.
        marks_trusted: Those two are right for the next beat.
        tail_ends: This is the last clock of a tail.
        source_paused: No beat has come for the connected queue of late.
        move_on: An urgent or a suspended queue should have the input.
        has_better: The buffer is congested, and the neuron of a vacant output fires.
        has_urgent: An urgent queue could be served, so no other may be chosen.
        overstays: That queue has waited `patience` for the end of a frame.
        ages, ages_if_vacant: Waiting queues grow older.
        lower_classes, higher_classes: Those that the input would not serve now, and those for
            which it would leave its connection.

    Members:
        starts, stores: The output whose frame starts at the port now, and the outputs of the beat
            that came a clock ago.
        store_class, stores_shared, last: That beat's class, whether it is multicast, and whether
            it ends its frame.
        load, load_queue, fetch, charge, congested: To and from the buffer.
        queue_long: The connected queue held at least 16 beats three clocks ago.
        may_borrow, full, half_full: Of each crosspoint.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        self._points = [Crosspoint(p) for _ in range(p.outputs)]
        optional: dict[str, wiring.Member] = {}
        if p.multicast:
            optional |= members("stores_shared", "run_room restart remember keep_pages")
            optional |= {"quantum": In(range(p.quantum_pages()))}
        if p.drop_when_full:
            optional |= {"queue_limit": In(input_state(p)["queue_limit"].width)}
        if p.drop_when_full and p.multicast:
            optional |= {"half_full": Out(ArrayLayout(p.priorities, p.outputs))}
        super().__init__(
            members("clearing last congested charge", "load fetch queue_long")
            | members("at_boundary near_boundary")
            | fabric_members(p)
            | optional
            | {
                "starts": In(p.outputs),
                "stores": In(p.outputs),
                "store_class": In(class_set(p)),
                "load_queue": Out(range(p.queues)),
                "may_borrow": Out(p.outputs),
                "full": Out(ArrayLayout(len(self._points[0].full), p.outputs)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        self._state = state = Signal(input_state(p))
        chosen = self._choose(m)
        firing = self._firing(m, chosen)
        last_choice = registered(m, chosen, enable=self.load)
        # The buffer reports on a tail's beats after the next choice has been made.
        sender = registered(m, last_choice, enable=delayed(m, self.load, TAIL_BEATS))
        charged = registered(m, masked(sender, self.charge))
        for j, point in enumerate(self._points):
            m.submodules[f"crosspoint{j}"] = point
            drive(m, point, input=state, output=self.outputs[j], granted=self.granted[j])
            drive(m, point, starts=self.starts[j], stores=self.stores[j], chosen=chosen[j])
            drive(m, point, fires=firing[j], charge=charged[j])
        fetch = registered(m, self._each("take").any())
        drive(m, self, fetch=fetch, requests=self._each("request"))
        drive(m, self, weights=self._each("weight"), full=self._each("full"))
        drive(m, self, may_borrow=self._each("may_borrow"))
        last_arrives = registered(m, self.last)
        drive(m, state, clearing=self.clearing, last_arrives=last_arrives)
        drive(m, state, at_boundary=self.at_boundary, near_boundary=self.near_boundary)
        self._time_tail(m)

        settled = self._time_connection(m)
        self._trust_marks(m, settled)
        self._move_on(m, settled, firing)
        self._age(m)
        if p.priorities > 1:
            self._rank_classes(m)
        if p.multicast:
            self._track_runs(m, chosen)
        if p.drop_when_full:
            drive(m, state, queue_limit=self.queue_limit)
        if p.drop_when_full and p.multicast:
            drive(m, self, half_full=self._each("half_full"))
        return m

    def _each(self, name: str) -> Value:
        return Cat(getattr(point, name) for point in self._points)

    def _choose(self, m: Module) -> Value:
        """The lowest candidate. Fairness comes from which queues are eligible, not from order."""
        p, owner = self.parameters, self._each("owner")
        seeking = Signal(reset_less=True)
        candidates = Signal(p.outputs)
        m.d.comb += candidates.eq(self._each("eligible") & self.free)
        choice = candidates & ~after_first(candidates)
        if p.multicast:
            shared = self._each("shared")
            part = shared & Mux(self._state.part_running, owner, candidates)
            choice = Mux((choice & shared).any(), part, choice)
        chosen = registered(m, masked(choice, seeking))
        chose = registered(m, seeking & candidates.any())
        is_busy = seeking & candidates.any() | chose | self._each("connected").any()
        m.d.sync += seeking.eq(~is_busy)

        priority = encode(pick(chosen, [point.selected for point in self._points]))
        queue = Cat(priority, encode(chosen))
        if p.multicast:
            queue = Mux((chosen & shared).any(), p.queues - 1, queue)
        drive(m, self, load=chose, load_queue=queue)
        return chosen

    def _firing(self, m: Module, chosen: Value) -> Value:
        """The network's neurons, or without one the queues after the last choice."""
        if self.parameters.scheduler == "hopfield":
            return self.firing
        return registered(m, after_first(chosen), "after_choice", enable=self.load)

    def _time_tail(self, m: Module) -> None:
        """A tail has three beats, and the next starts after at least one more."""
        second_beat = Signal(reset_less=True)
        tail_ends = Signal(reset_less=True)
        m.d.sync += [
            second_beat.eq(self._each("in_tail").any() & ~second_beat & ~tail_ends),
            tail_ends.eq(second_beat),
        ]
        drive(m, self._state, tail_ends=tail_ends)

    def _time_connection(self, m: Module) -> Value:
        idle = registered(m, ~self._each("connected").any())

        def stopwatch(name: str, clear: Value, top_bit: int) -> Signal:
            clocks = Signal(top_bit + 1, name=name, reset_less=True)
            counted = Cat(incremented(clocks[:-1]), clocks[-1] | clocks[:-1].all())
            m.d.sync += clocks.eq(masked(counted, ~clear))
            return clocks

        connected_clocks = stopwatch("connected_clocks", idle, TURN_BIT)
        idle_clocks = stopwatch("idle_clocks", ~idle | self.clearing, LONG_IDLE_BIT)
        short_idle = registered(m, idle & idle_clocks[SHORT_IDLE_BIT:].any())
        settled = Signal(reset_less=True)
        m.d.sync += settled.eq(~idle & (settled | connected_clocks[SETTLED_BIT]))
        rested = delayed(m, idle, 2)
        drive(m, self._state, idle=idle, rested=rested)
        drive(m, self._state, short_idle=short_idle, long_idle=idle_clocks[-1])
        drive(m, self._state, had_turn=connected_clocks[TURN_BIT])
        if self.parameters.cuts_turns:
            had_short_turn = connected_clocks[SHORT_TURN_BIT:].any()
            drive(m, self._state, had_short_turn=had_short_turn, slot=self.ticks.slot)
        return settled

    def _trust_marks(self, m: Module, settled: Value) -> None:
        """The marks show a beat once it is old: others are behind it, or none came of late."""
        state, connected = self._state, self._each("connected")
        stored = pulse_history(m, (self.stores & connected).any(), MARK_CLOCKS, reset=False)
        source_quiet = registered(m, ~stored[1:].any())
        queue_long = registered(m, (self._each("long") & connected).any())
        is_old = queue_long | source_quiet & ~stored[:2].any()
        marks_trusted = registered(m, settled & ~state.idle & is_old)
        source_paused = registered(m, source_quiet & settled)
        drive(m, state, marks_trusted=marks_trusted, source_paused=source_paused)
        drive(m, self, queue_long=queue_long)

    def _move_on(self, m: Module, settled: Value, firing: Value) -> None:
        """The reasons on this side to end a connection that could go on."""
        state, servable = self._state, self._each("servable")
        # Without a network, any output that stands idle is a better match.
        is_better = firing if self.parameters.scheduler == "hopfield" else servable
        finds_better = registered(m, (servable & is_better).any())
        has_urgent = registered(m, (servable & self._each("urgent")).any())
        has_suspended = registered(m, (servable & self._each("owner")).any())
        move_on = registered(m, settled & (has_suspended | state.had_turn & has_urgent))
        has_better = registered(m, settled & self.congested & finds_better)
        patience_spent = Signal(2, reset_less=True)
        spends = self.ticks.patience & state.had_turn
        spent = patience_spent | masked(Cat(1, patience_spent[0]), spends)
        m.d.sync += patience_spent.eq(masked(spent, has_urgent & ~state.idle))
        drive(m, state, has_urgent=has_urgent, overstays=patience_spent[-1])
        drive(m, state, move_on=move_on, has_better=has_better)

    def _age(self, m: Module) -> None:
        """No queue ages while an urgent one could be served, so they take turns."""
        state, ticks = self._state, self.ticks
        idle_tick = registered(m, Mux(self.congested, ticks.congested_idle_age, ticks.idle_age))
        busy_tick = registered(m, Mux(self.congested, ticks.congested_busy_age, ticks.busy_age))
        # A tick that is put off is kept, or periodic traffic could hide every one.
        put_off = Signal(reset_less=True)
        m.d.sync += put_off.eq(state.has_urgent & (put_off | busy_tick))
        ages = registered(m, ~state.has_urgent & (busy_tick | put_off | idle_tick & state.idle))
        ages_if_vacant = registered(m, ~state.has_urgent & idle_tick)
        drive(m, state, ages=ages, ages_if_vacant=ages_if_vacant)

    def _rank_classes(self, m: Module) -> None:
        """Under strict priority an input, too, serves its highest class first."""
        state, selected = self._state, [point.selected for point in self._points]
        drive(m, state, store_class=self.store_class)
        if self.parameters.class_weights:
            drive(m, state, higher_classes=state.idle.replicate(len(selected[0])))
            return
        sending_class = control(m, pick(self._each("connected"), selected))
        servable_classes = control(m, pick(self._each("servable"), selected))
        m.submodules.precedence = precedence = ClassPrecedence(len(sending_class))
        lagging = control(m, reduce(or_, (point.request.lagging for point in self._points)))
        drive(m, precedence, waiting=sending_class | servable_classes, lagging=lagging)
        lower_classes = below_highest(precedence.first & ~precedence.resting)
        not_higher = sending_class | below_highest(sending_class)
        higher_classes = control(m, ~not_higher & ~masked(precedence.resting, sending_class.any()))
        drive(m, state, lower_classes=lower_classes, higher_classes=higher_classes)

    def _track_runs(self, m: Module, chosen: Value) -> None:
        state, shared = self._state, self._each("shared")
        m.submodules.runs = runs = Runs(self.parameters)
        part = self._each("owner") & shared
        drive(m, runs, outputs=self.stores, store_class=self.store_class, part=part)
        drive(m, runs, shared=self.stores_shared, last=self.last)
        for point, is_due in zip(self._points, runs.residue, strict=True):
            drive(m, point, copy_due=is_due)
        part_running = control(m, part.any())
        part_room = control(m, ~(part & ~Cat(each.room for each in self.outputs)).any())
        drive(m, state, stores_last=self.last, stores_shared=self.stores_shared)
        drive(m, state, run_starts=runs.starts, run_class=runs.run_class, run_beats=runs.run_beats)
        drive(m, state, part_running=part_running, part_room=part_room, quantum=self.quantum)

        # Each part but the first reads the run from its start again, and the last frees it.
        is_new_part = (chosen & shared).any() & ~part_running
        loads_run = control(m, (chosen & shared).any(), enable=self.load)
        reads_run = delayed(m, loads_run, 2)
        drive(m, self, remember=is_new_part & ~runs.begun, restart=is_new_part & runs.begun)
        drive(m, self, keep_pages=reads_run & ~runs.is_last_part, run_room=runs.room)
