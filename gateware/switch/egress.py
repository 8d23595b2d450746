"""One output of the switch: its column of the crossbar, and a short FIFO."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.logic import pick
from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.switch.buffer import FETCH_CLOCKS
from hopcell.gateware.switch.layouts import delivered
from hopcell.gateware.switch.parts import count, drive, encode, members, update
from hopcell.golden.spec.switch import OUTPUT_BEATS, TAIL_BEATS, SwitchParameters

# A FIFO's pointers leave one word out, and the word that is being written is never in use.
FIFO_BEATS = OUTPUT_BEATS - 2
# `room` falls with this many beats outstanding. Four more are taken until the crosspoints know, and
# then perhaps a tail. It rises below 12, so a slow sink gets long bursts.
FULL_BEATS = FIFO_BEATS - 4 - TAIL_BEATS
SLICE_BITS = 20


class Egress(wiring.Component):
    """Picks the lane of the input that `took` a beat, and sends the beat as the sink allows.

    A beat is on `o` two clocks after it was on its lane, unless others wait before it, or three
    with a register behind the crossbar.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        super().__init__(
            {
                "clearing": In(1),
                "took": In(p.inputs),
                "lanes": In(ArrayLayout(sum(p.beat_fields.values()), p.inputs)),
                "room": Out(1),
                "o": Out(delivered(p)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat_taken = registered(m, self.took.any())
        lane_chosen = delayed(m, self.took, FETCH_CLOCKS - 1)
        lane_select = registered(m, lane_chosen)
        source = registered(m, encode(lane_chosen))
        beat = Cat(self._pick_lane(m, lane_select), source)
        if self.parameters.crossbar_register:
            beat = registered(m, beat, "crossed_beat")
        beat_due = delayed(m, beat_taken, FETCH_CLOCKS - 2 + self.parameters.crossbar_register)
        occupied, popped = self._count_stored(m, beat_due)

        pushing = registered(m, beat_due | self.clearing)
        slices_clearing = registered(m, self.clearing)
        for number, low in enumerate(range(0, len(beat), SLICE_BITS)):
            bits = slice(low, low + SLICE_BITS)
            m.submodules[f"slice{number}"] = fifo = FifoSlice(len(beat[bits]))
            drive(m, fifo, clearing=slices_clearing, push=pushing, pushed=beat[bits])
            drive(m, fifo, occupied=occupied, ready=self.o.ready)
            m.d.comb += self.o.payload.as_value()[bits].eq(fifo.shown)

        beat_left = registered(m, popped)
        outstanding = Signal(range(OUTPUT_BEATS), reset_less=True)
        room = Signal(reset_less=True)
        count(m, outstanding, beat_taken, beat_left, self.clearing)
        is_low = ~outstanding[4] & ~outstanding[2:4].all()
        m.d.sync += room.eq(is_low | room & (outstanding != FULL_BEATS))
        drive(m, self, room=room)
        return m

    def _pick_lane(self, m: Module, lane_select: Value) -> Value:
        """A tree with a LUT for each two lanes. Left alone, synthesis makes a chain of them."""
        lanes, pairs = list(self.lanes), []
        for first in range(0, len(lanes), 2):
            pair = Signal(len(lanes[0]), name=f"lane_of_pair{first // 2}", attrs={"keep": 1})
            m.d.comb += pair.eq(pick(lane_select[first : first + 2], lanes[first : first + 2]))
            pairs.append(pair)
        return reduce(or_, pairs)

    def _count_stored(self, m: Module, beat_due: Value) -> tuple[Value, Value]:
        """Gives whether the FIFO has a beat, and whether one left it a clock ago.

        The count learns of that a clock late, which keeps the sink's `ready` out of it.
        """
        stored = Signal(range(OUTPUT_BEATS), reset_less=True)
        occupied = Signal(reset_less=True)
        valid = Signal(reset_less=True)
        advances = ~valid | self.o.ready
        popped = registered(m, advances & occupied)
        crossing = registered(m, beat_due)
        count(m, stored, beat_due, popped, self.clearing)
        has_several = stored[2:].any() | stored[1] & (stored[0] | ~popped)
        update(m, occupied, has_several | crossing | occupied & ~advances, self.clearing)
        update(m, valid, ~advances | occupied, self.clearing)
        drive(m, self.o, valid=valid)
        return occupied, popped


class FifoSlice(wiring.Component):
    """A few bits of an output's FIFO and of the register behind it.

    A placer spreads a wide word over the chip. Each slice has its own pointers and its own copy of
    `tvalid`, so that what comes from afar passes through one gate at most. `push` must be high
    while `clearing`.
    """

    def __init__(self, width: int) -> None:
        super().__init__(
            members("clearing push occupied ready") | {"pushed": In(width), "shown": Out(width)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fifo = fifo = Ram(len(self.pushed), OUTPUT_BEATS, latency=0)
        valid = Signal(reset_less=True)
        update(m, valid, valid & ~self.ready | self.occupied, self.clearing)
        pops = self.occupied & (~valid | self.ready) | self.clearing
        write_pointer = self._pointer(m, "write_pointer", self.push)
        # The word at the write pointer is never in use, so it needs no enable.
        drive(m, fifo.write, en=1, addr=write_pointer, data=self.pushed)
        drive(m, fifo.read, addr=self._pointer(m, "read_pointer", pops))
        output_bits = registered(m, fifo.read.data, enable=pops)
        drive(m, self, shown=output_bits)
        return m

    def _pointer(self, m: Module, name: str, moves: Value) -> Value:
        """A linear-feedback shift register of 31 states, which is cleared by shifting zeros in."""
        pointer = Signal(range(OUTPUT_BEATS), name=name, reset_less=True)
        with m.If(moves):
            m.d.sync += pointer.eq(Cat(~(pointer[4] ^ pointer[2]) & ~self.clearing, pointer))
        return pointer
