"""One input of the switch: the handshake that admits frames, its buffer and its arbiter."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import delayed, registered
from hopcell.gateware.switch.boundaries import BoundaryFinder
from hopcell.gateware.switch.buffer import Buffer, Geometry
from hopcell.gateware.switch.input_arbiter import InputArbiter, fabric_members
from hopcell.gateware.switch.layouts import EXACT_BITS, class_set, measured
from hopcell.gateware.switch.parts import (
    decode,
    drive,
    encode,
    masked,
    members,
    several,
    update,
)
from hopcell.golden.spec.switch import RESERVED_PAGES, UNCOUNTED_PAGES, SwitchParameters


class Ingress(wiring.Component):
    """Queues the frames of `i` by their outputs, and shows the beats that are taken on `lane`.

    Members:
        clearing: High with the reset.
        quantum: The pages of this input's quantum, less one.
        discarded, refused: Pulses for a frame with no output, and one that some queue had no room
            for.

    The other members are those of `InputArbiter`.
    """

    def __init__(self, parameters: SwitchParameters) -> None:
        self.parameters = p = parameters
        width = sum(p.beat_fields.values())
        # With multicast, the crosspoints count their quanta themselves.
        quantum = 1 if p.multicast else p.quantum_pages()
        self._geometry = Geometry(
            width, p.queues, p.pages, p.page_beats, RESERVED_PAGES, quantum, p.multicast
        )
        super().__init__(
            members("clearing", "discarded refused")
            | {"i": In(measured(p)), "quantum": In(range(p.quantum_pages())), "lane": Out(width)}
            | fabric_members(p)
        )

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.parameters
        m.submodules.buffer = buffer = Buffer(self._geometry)
        buffer_clearing = registered(m, self.clearing)
        m.submodules.boundaries = boundaries = BoundaryFinder(self._geometry)
        m.submodules.arbiter = arbiter = InputArbiter(p)
        for name, member in fabric_members(p).items():
            inner, outer = getattr(arbiter, name), getattr(self, name)
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
        self._admit(m, buffer, arbiter)

        for name in ("load", "load_queue", "fetch"):
            m.d.comb += getattr(buffer, name).eq(getattr(arbiter, name))
        if p.multicast:
            drive(m, buffer, remember=arbiter.remember, restart=arbiter.restart)
            drive(m, buffer, keep_pages=arbiter.keep_pages)
            drive(m, arbiter, quantum=self.quantum)
        drive(m, buffer, clearing=buffer_clearing, quantum=self.quantum)
        written_last = delayed(m, arbiter.last, 2)
        drive(m, boundaries, written=buffer.written, written_last=written_last)
        drive(m, boundaries, head=buffer.head, fetch=arbiter.fetch)
        drive(m, boundaries, queue_long=arbiter.queue_long)
        drive(
            m, arbiter, at_boundary=boundaries.at_boundary, near_boundary=boundaries.near_boundary
        )
        drive(m, arbiter, clearing=self.clearing, charge=buffer.charge, congested=buffer.congested)
        drive(m, self, lane=buffer.lane)
        return m

    def _admit(self, m: Module, buffer: Buffer, arbiter: InputArbiter) -> None:
        p, port, offered = self.parameters, self.i, self.i.payload
        moves = port.valid & port.ready
        if p.drop_when_full:
            # The beats wait while their frame's length is compared with each queue's.
            moves = delayed(m, moves, 2, name="judged_valid")
            offered = delayed(m, offered, 2, name="judged")
        mid_frame = Signal(reset_less=True)
        stays_mid_frame = Mux(moves, ~offered.beat.last, mid_frame)
        update(m, mid_frame, stays_mid_frame, self.clearing)

        outputs = offered.outputs
        if p.drop_when_full:
            outputs &= ~self._refusals(m, offered, buffer, arbiter)
        is_shared = several(outputs) if p.multicast else Const(0)
        frame_outputs = registered(m, outputs, enable=~mid_frame)
        has_output = registered(m, outputs.any(), enable=~mid_frame)
        queue = Mux(is_shared, p.queues - 1, Cat(offered.priority, encode(outputs)))
        frame_queue = registered(m, queue[: len(buffer.store_queue)], enable=~mid_frame)

        moved = registered(m, moves)
        input_beat = registered(m, offered.beat)
        starts = moves & ~mid_frame
        stores = registered(m, masked(Mux(mid_frame, frame_outputs, outputs), moves))
        drive(m, buffer, store=moved & has_output, store_queue=frame_queue, store_data=input_beat)
        drive(m, arbiter, starts=Mux(starts, outputs, 0), stores=stores)
        drive(m, arbiter, last=input_beat.last)
        drive(m, buffer, store_last=input_beat.last)
        m.d.sync += self.discarded.eq(starts & ~offered.outputs.any())
        m.d.sync += self.refused.eq(starts & (outputs != offered.outputs))
        if p.priorities > 1:
            frame_class = registered(m, decode(offered.priority, class_set(p)), enable=~mid_frame)
            drive(m, arbiter, store_class=frame_class)

        # A frame whose queue is short may use the reserve, since its output may be waiting for it.
        is_short, room = (frame_outputs & arbiter.may_borrow).any(), buffer.room
        if p.multicast:
            frame_shared = registered(m, is_shared, enable=~mid_frame)
            drive(m, arbiter, stores_shared=frame_shared)
            is_short &= ~frame_shared
        may_borrow = registered(m, is_short)
        if not p.drop_when_full:
            if p.multicast:
                room &= arbiter.run_room
            if p.queue_bytes is not None:
                room &= ~registered(m, arbiter.full.as_value().any(), "has_full_queue")
        accepts = Signal(reset_less=True)
        update(m, accepts, room | stays_mid_frame & may_borrow, self.clearing)
        drive(m, port, ready=accepts)

    def _refusals(self, m: Module, offered: Any, buffer: Buffer, arbiter: InputArbiter) -> Value:
        """A queue may grow to the size of the free space (Choudhury and Hahne, 1998).

        So a congested output leaves room for the others. The free space is reckoned without the
        frame and a quarter more, so even an empty queue cannot take the last of it. Copies of a
        multicast frame are refused sooner, since one that waits holds up the other outputs.
        """
        p, last_eight = self.parameters, self.i.payload.last_eight
        free_pages = buffer.free_pages - UNCOUNTED_PAGES
        free_eights = free_pages << (p.page_beats - 1).bit_length() - EXACT_BITS
        spare_eights = free_eights - (last_eight + (last_eight >> 2))
        queue_limit = registered(m, Mux(spare_eights < 0, 0, spare_eights))
        drive(m, arbiter, queue_limit=queue_limit)

        def in_class(queues: Any) -> Value:
            return Cat(classes.bit_select(offered.priority, 1) for classes in queues)

        refusals = in_class(arbiter.full)
        if p.multicast:
            no_copies = in_class(arbiter.half_full) | (~arbiter.run_room).replicate(p.outputs)
            refusals |= masked(no_copies, several(offered.outputs))
        return refusals
