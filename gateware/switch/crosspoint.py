"""What the switch knows about one pair of ports: its queues, its connection and its share."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import greater, pick
from hopcell.gateware.pipeline import registered
from hopcell.gateware.switch.backlog import LEVEL, Backlog
from hopcell.gateware.switch.classes import ClassSelector, highest
from hopcell.gateware.switch.layouts import (
    EXACT_BITS,
    WEIGHT_BITS,
    class_set,
    input_state,
    length_bits,
    output_state,
    request,
)
from hopcell.gateware.switch.multicast import Sequencer
from hopcell.gateware.switch.parts import control, drive, masked, members, stepped, update
from hopcell.golden.spec.switch import SAVED_QUANTA, SwitchParameters

# Ticks after which a waiting queue is urgent.
URGENT_AGE = 3
# A claim outlasts a connection by up to 2^this clocks, for the next multicast run or class.
# While its input sends a higher class, it is that many slots.
LINGER_BITS = 5


class Crosspoint(wiring.Component):
    """Connects one input to one output, and takes a beat in each clock in which it can.

    From its grant to the end of a frame the crosspoint is the output's `owner`. It is `connected`,
    which ties up the input too, only while beats can move. It gives both ports up when its queue
    runs out at the end of a frame, or at the next marked end once it has been told to yield.
    If it sees that end coming it gives them up early, and takes the last beats, its tail, while
    both find their next partners.

    Inputs share an overloaded output by surplus round robin, a form of deficit round robin
    (Shreedhar and Varghese, 1996): each quantum sent is a debt, and a debtor gives way to any
    queue that claims the output without one. A queue that waits while rounds end saves them up.

    Members:
        starts, stores: A frame's first beat is at the port now, and a beat was a clock ago.
        chosen, granted: The input asks for this output, and the output agrees.
        charge: The queue has sent another quantum.
        weight, fires: To and from this pair's neuron.
        eligible: The input may choose it, if the output is free.
        servable: It waits, and could have its output at once.
        urgent: It has waited for long.
        request: It `claims` the output if it is urgent, or waits at an input that has been idle
            for a while: a short one will do if it has saved a quantum. The `lagging` classes have
            long queues that could be sent. It `presses` if its turns come in short pieces, so that
            a debtor must not take a whole turn between them.
        long, may_borrow: The queue that is read is long, and the one that is written is short.
        full, half_full: The classes whose queue is at its cap or at the input's limit, and at half
            of that limit with no other output to blame.
        selected: The class that is read.
        copy_due, shared: The oldest multicast run still needs this output, and it is next.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            members(
                "starts stores chosen granted charge fires",
                "eligible owner connected in_tail take servable urgent long may_borrow",
            )
            | (members("copy_due", "shared") if p.multicast else {})
            | ({"half_full": Out(p.priorities)} if p.multicast and p.drop_when_full else {})
            | {
                "input": In(input_state(p)),
                "output": In(output_state(p)),
                "request": Out(request(p)),
                "weight": Out(WEIGHT_BITS),
                "full": Out(p.priorities if p.queue_bytes or p.drop_when_full else 0),
                "selected": Out(class_set(p)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        self._level = Signal(LEVEL, name="level")
        self._in_tail = Signal(name="in_tail", reset_less=True)
        # What classes and multicast change. Without them these stay constant.
        self._outranked: Value = Const(0)
        self._switching: Value = Const(0)
        self._is_shared: Value = Const(0)
        self._blocked: Value = Const(0)
        self._room: Value = self.output.room
        self._add_queues(m)
        if p.multicast:
            self._is_shared = self.shared
            self._blocked = self.shared & self.input.part_running & ~self.owner
            self._room = Mux(self.shared & self.owner, self.input.part_room, self.output.room)
        self._waits = registered(
            m, self._level.occupied & ~self.connected & ~self._blocked, "waits"
        )
        self._count_debt(m)
        self._weigh(m)
        self._wait(m)
        yielding = self._decide_to_yield(m)
        self._ask(m, yielding)
        self._connect(m, yielding)
        return m

    def _add_queues(self, m: Module) -> None:
        p = self.parameters
        has_classes = p.priorities > 1
        written = self.input.store_class if has_classes else Const(1)
        read = self.selected if has_classes else Const(1)
        queues = [self._add_queue(m, k, written[k], read[k]) for k in range(p.priorities)]
        levels, short, shared, held_back, lags = zip(*queues, strict=True)
        self._occupied = Cat(level.occupied for level in levels)
        self._pending = self._occupied | Cat(held_back)
        m.d.comb += self._level.eq(pick(read, [level.as_value() for level in levels]))
        drive(m, self, long=self._level.long, may_borrow=pick(written, short))
        if p.multicast:
            drive(m, self, shared=pick(read, shared))
        if has_classes:
            m.submodules.selector = selector = ClassSelector(p)
            drive(m, selector, input=self.input, favoured=self.output.favoured)
            drive(m, selector, occupied=self._occupied)
            drive(m, selector, chosen=self.chosen, urgent=self.urgent)
            drive(m, selector, owner=self.owner | self._in_tail)
            drive(m, self, selected=selector.selected)
            self._selector = selector
            took_class = control(m, masked(selector.selected, self.take))
            lagging = control(m, masked(Cat(lags) & ~self.input.lower_classes, self.output.room))
            drive(m, self.request, offers=selector.offers, lagging=lagging, took_class=took_class)
            self._outranked, self._switching = selector.outranked, selector.switching

    def _add_queue(self, m: Module, number: int, written: Value, read: Value) -> tuple[Any, ...]:
        """Gives a class's level, and whether it is short, has a copy next, waits, and lags."""
        p, row = self.parameters, self.input
        m.submodules[f"backlog{number}"] = backlog = Backlog(length_bits(p))
        drive(m, backlog, clearing=row.clearing, take=self.take & read)
        is_short, is_shared, held_back = ~backlog.level.long, Const(0), Const(0)
        eights, has_many_runs = backlog.eights, Const(0)
        if p.multicast:
            m.submodules[f"sequencer{number}"] = sequencer = Sequencer(p)
            is_run_class = row.run_class[number] if p.priorities > 1 else 1
            drive(m, sequencer, input=row, stores=self.stores & written, take=backlog.take)
            drive(m, sequencer, copy_due=self.copy_due & is_run_class)
            drive(m, sequencer, drained=~backlog.level.occupied & ~backlog.level.grows)
            drive(m, backlog, stores=sequencer.shows, ends=sequencer.ends)
            is_shared, held_back = sequencer.shared, sequencer.holds_back
            is_short &= ~held_back
            eights, has_many_runs = sequencer.eights, sequencer.has_many_runs
            if p.drop_when_full:
                is_half_full = (eights > row.queue_limit[1:]) & ~sequencer.is_held_up
                m.d.comb += self.half_full[number].eq(
                    control(m, is_half_full, f"half_full{number}")
                )
        else:
            drive(m, backlog, stores=self.stores & written, ends=row.last_arrives)
        if len(self.full):
            # A cap that pauses the source must not count beats that wait for the end of its frame.
            self._limit_queue(m, number, eights if p.drop_when_full else backlog.eights)
        lags = greater(eights, Const(p.lagging_beats >> EXACT_BITS), or_equal=True) | has_many_runs
        return backlog.level, is_short, is_shared, held_back, lags

    def _limit_queue(self, m: Module, number: int, eights: Value) -> None:
        p, row = self.parameters, self.input
        is_full = eights >= row.queue_limit if p.drop_when_full else Const(0)
        if p.queue_bytes is not None:
            cap = Const(-(-p.queue_bytes // (p.beat_bytes << EXACT_BITS)))
            is_full |= greater(eights, cap, or_equal=True)
        m.d.comb += self.full[number].eq(control(m, is_full, f"full{number}"))

    def _count_debt(self, m: Module) -> None:
        """Each class has rounds of its own, and the output hears of the selected one's debt."""
        p, selected, column = self.parameters, self.selected, self.output
        if p.priorities == 1:
            charge = self._count_quantum(m, self.request.took) if p.multicast else self.charge
            account, is_claimed = self._keep_account(m, column.refund, charge), column.claimed
            self._debts = account[0]
        else:
            took = self.request.took_class
            if p.multicast:
                charges = Cat(self._count_quantum(m, each) for each in took)
            else:
                charges = masked(control(m, took, "last_class", enable=took.any()), self.charge)
            refunds = masked(selected & ~column.claimed_classes, column.refund & ~self._outranked)
            accounts = [self._keep_account(m, *pair) for pair in zip(refunds, charges, strict=True)]
            columns = list(zip(*accounts, strict=True))
            self._debts = Cat(columns[0])
            account = tuple(pick(selected, each) for each in columns)
            is_claimed = (column.claimed_classes & selected).any()
        in_debt, deep_in_debt, self._has_saved = account
        drive(m, self.request, in_debt=in_debt, deep_in_debt=deep_in_debt)
        self._owes = registered(m, is_claimed & in_debt, "owes")

    def _keep_account(self, m: Module, refund: Value, charge: Value) -> tuple[Value, ...]:
        """Gives whether a queue is in debt, is deep in debt, and has saved a quantum.

        `spent` counts quanta. Those beyond `SAVED_QUANTA` are debt.
        """
        spent = Signal(self.parameters.debt_bits, init=SAVED_QUANTA, reset_less=True)
        in_debt = registered(m, greater(spent, Const(SAVED_QUANTA)))
        falls = refund & (in_debt | self._waits & spent.any())
        moves = charge & ~spent.all() | ~charge & falls
        update(m, spent, stepped(spent, charge, ~charge), self.input.clearing, enable=moves)
        return in_debt, greater(spent, Const(SAVED_QUANTA + 1)), greater(Const(SAVED_QUANTA), spent)

    def _count_quantum(self, m: Module, took: Value) -> Value:
        """Stands in for `charge`. The buffer counts a multicast page once, for whoever reads it."""
        last_beat = Cat(Const(self.parameters.page_beats - 1), self.input.quantum)
        beats_sent = Signal(len(last_beat))
        with m.If(took):
            m.d.sync += beats_sent.eq(Mux(beats_sent == last_beat, 0, beats_sent + 1))
        quantum_sent: Value = control(m, took & (beats_sent == last_beat))
        return quantum_sent

    def _weigh(self, m: Module) -> None:
        """The weight is a logarithm of the length, so a bonus that is a factor adds to it."""
        bonus, heaviest = self.parameters.bonus.bit_length() - 1, (1 << WEIGHT_BITS) - 1
        top_bit = Signal(1 + len(self._level.top_bits))
        m.d.comb += top_bit.eq(highest(Cat(self._level.occupied, self._level.top_bits)))
        places = range(1, len(top_bit) + 1)
        plain, boosted = (
            pick(top_bit, [Const(min(place + extra, heaviest), WEIGHT_BITS) for place in places])
            for extra in (0, bonus)
        )
        weight = registered(m, masked(plain, ~self.connected) | masked(boosted, self.connected))
        drive(m, self, weight=weight)

    def _wait(self, m: Module) -> None:
        row, column, waits = self.input, self.output, self._waits
        age = Signal(URGENT_AGE, reset_less=True)
        ages = row.ages | row.ages_if_vacant & column.vacant
        m.d.sync += age.eq(masked(age | masked(Cat(1, age[:-1]), ages), waits))
        contends = waits & ~self._outranked
        is_open = contends & column.vacant & ~self._owes
        servable = registered(m, self._room & (is_open | waits & self.owner))
        is_neglected = row.long_idle | row.short_idle & self._has_saved
        if self.parameters.cuts_turns:
            # A run holds up all that is behind it.
            is_neglected |= self._is_shared & row.idle
            claims = registered(m, self._keep_claim(m, waits & (self.urgent | is_neglected)))
        else:
            claims = registered(m, contends & (self.urgent | is_neglected))
        drive(m, self, urgent=age[-1], servable=servable)
        drive(m, self.request, claims=claims, chosen=self.chosen, owner=self.owner)

    def _keep_claim(self, m: Module, is_due: Value) -> Value:
        """Classes and multicast cut connections short, and each cut must not cost a turn.

        So a claim lingers until the quantum is sent, and stands while the output serves another
        class. While the input does, debtors may use the output, but their round does not end.
        """
        row, in_credit = self.input, self._pending & ~self._debts
        lingers = Signal()
        lingered_clocks = Signal(LINGER_BITS + 1)
        is_away: Value = Const(0)
        if self.parameters.priorities > 1:
            is_away = control(m, (row.lower_classes & self.selected).any(), "is_away")
            next_classes = self._occupied | self._pending & self.selected
            classes = masked(self._occupied, is_due) | masked(next_classes, lingers)
            claimed_classes = control(m, classes & ~row.lower_classes & ~self._debts)
            drive(m, self.request, claimed_classes=claimed_classes)
        is_passed_over = self._outranked & ~is_away
        renews = is_due & ~is_away | self._outranked & self.connected
        stays = renews | lingers & ~lingered_clocks[-1]
        m.d.sync += lingers.eq(in_credit.any() & stays)
        was_cut = Signal()
        m.d.sync += was_cut.eq(self._outranked & self.connected | was_cut & lingers)
        presses = control(m, lingers & (was_cut | self._is_shared))
        drive(m, self.request, presses=presses)
        with m.If(renews | self.connected | is_passed_over):
            m.d.sync += lingered_clocks.eq(0)
        with m.Elif(~is_away | row.slot):
            m.d.sync += lingered_clocks.eq(lingered_clocks + 1)
        return is_due & ~self._outranked | lingers & ~is_passed_over

    def _decide_to_yield(self, m: Module) -> Value:
        """It stays set for a few clocks after the end, so that others get the first choice."""
        row, owes = self.input, self._owes
        # A turn at an output that others want is not given up for a better match.
        is_due = self.output.contested & ~self.request.in_debt
        had_turn = row.had_turn
        if self.parameters.cuts_turns:
            had_turn |= row.had_short_turn & self.output.pressed
        reasons = row.move_on | row.has_better & ~is_due | owes & had_turn | self._outranked
        yielding = Signal(reset_less=True)
        unconnected = self.owner & (owes | self._outranked) | ~self.owner & yielding & ~row.rested
        # A copy ends by itself, with the others of its part.
        m.d.sync += yielding.eq(
            (self.connected & (yielding | reasons) | ~self.connected & unconnected)
            & ~self._is_shared
        )
        return yielding

    def _ask(self, m: Module, yielding: Value) -> None:
        """An input that has just let go tries the favoured queues first, and then all."""
        p, row, level = self.parameters, self.input, self._level
        is_barred = ~self.owner & (self.output.locked | self._owes | self._outranked)
        permitted = registered(m, ~is_barred & (self.urgent | ~row.has_urgent))
        favoured = registered(m, self.fires | self.urgent | self.owner & ~self.connected)
        has_beats = level.occupied & ~self._switching & ~self._blocked
        if not p.cuts_turns:
            # Asking while the beat is still being stored saves three clocks.
            has_beats |= self.starts | self.stores | level.grows
        may_ask = permitted & (self.owner | ~yielding) & (favoured | row.idle) & ~self._in_tail
        eligible = registered(m, has_beats & self._room & may_ask)
        drive(m, self, eligible=eligible)

    def _connect(self, m: Module, yielding: Value) -> None:
        p, row, level, in_tail = self.parameters, self.input, self._level, self._in_tail
        # The copies of one part move in step.
        room = Mux(self.shared, row.part_room, self._room) if p.multicast else self._room
        # A crosspoint that is to yield waits until it can see the ends of frames coming.
        may_take = registered(m, room & (row.marks_trusted | ~yielding))
        may_stop = registered(m, row.marks_trusted & yielding)
        is_stuck = ~room | ~level.occupied & row.source_paused | row.overstays
        suspends = Signal(reset_less=True)
        m.d.sync += suspends.eq(self.connected & is_stuck & ~suspends)

        sends = self.connected & level.occupied & may_take
        ends_soon = level.ends_soon & ~self._is_shared
        starts_tail = sends & (ends_soon | may_stop & row.near_boundary)
        finishes = sends & (level.ends_now | ends_soon | may_stop & row.at_boundary)
        owner = Signal(reset_less=True)
        connected = Signal(reset_less=True)
        m.d.sync += in_tail.eq(starts_tail | in_tail & ~row.tail_ends)
        update(m, owner, self.granted | owner & ~finishes, row.clearing)
        update(m, connected, self.granted | connected & ~finishes & ~suspends, row.clearing)
        drive(m, self, owner=owner, connected=connected, in_tail=in_tail, take=sends | in_tail)
        if p.priorities > 1:
            ran_out = Signal()
            m.d.sync += ran_out.eq(sends & (level.ends_now | ends_soon) | ran_out & in_tail)
            drive(m, self._selector, ran_out=ran_out)
        took = registered(m, self.take)
        drive(m, self.request, took=took, connected=connected, suspends=suspends)
