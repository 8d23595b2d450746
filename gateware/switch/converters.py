"""Converters that give a port a width and a clock of its own."""

from collections.abc import Mapping

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.memory import Ram
from hopcell.gateware.pipeline import registered
from hopcell.gateware.streams import RegisterSlice
from hopcell.gateware.switch.parts import drive

Fields = Mapping[str, int]

CROSSING_BEATS = 16


def _ends(source: Fields, sink: Fields) -> dict[str, wiring.Member]:
    first, second = (stream.Signature(StructLayout(fields)) for fields in (source, sink))
    return {"i": In(first), "o": Out(second)}


class Upsizer(wiring.Component):
    """Packs narrow beats into wide ones, the first at the bottom. A frame starts a new beat.

    A wide beat has the `tid` and `tdest` of its first narrow one, and the OR of their `tuser`.
    """

    def __init__(self, narrow: Fields, wide: Fields) -> None:
        self.narrow, self.ratio = narrow, wide["data"] // narrow["data"]
        super().__init__(_ends(narrow, wide))

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        segment = Signal(self.ratio, init=1)
        packed = Signal.like(o.payload, reset_less=True)
        drive(m, o, payload=packed)
        drive(m, i, ready=~o.valid | o.ready)
        completes = segment[-1] | i.payload.last
        with m.If(i.ready):
            m.d.sync += o.valid.eq(i.valid & completes)
        with m.If(i.ready & i.valid):
            m.d.sync += segment.eq(Mux(completes, 1, segment << 1))
            for name, width in self.narrow.items():
                if name in ("data", "keep"):
                    for place, is_next in enumerate(segment):
                        with m.If(is_next | segment[0]):
                            lanes = packed[name].word_select(place, width)
                            m.d.sync += lanes.eq(Mux(is_next, i.payload[name], 0))
                elif name in ("user", "last"):
                    m.d.sync += packed[name].eq(i.payload[name] | Mux(segment[0], 0, packed[name]))
                else:
                    m.d.sync += packed[name].eq(Mux(segment[0], i.payload[name], packed[name]))
        return m


class Downsizer(wiring.Component):
    """Sends a wide beat as narrow ones, from the bottom up to the last that has a byte to keep.

    Each has the wide beat's `tuser`, `tid` and `tdest`.
    """

    def __init__(self, wide: Fields, narrow: Fields) -> None:
        self.narrow = narrow
        super().__init__(_ends(wide, narrow))

    def elaborate(self, platform: object) -> Module:
        m, i, o, narrow = Module(), self.i, self.o, self.narrow
        remainder = Signal.like(i.payload, reset_less=True)
        is_final = ~remainder.keep[narrow["keep"] :].any()
        drive(m, o.payload, **{name: remainder[name] for name in narrow if name != "last"})
        drive(m, o.payload, last=remainder.last & is_final)
        drive(m, i, ready=~o.valid | o.ready & is_final)
        with m.If(i.ready):
            m.d.sync += [o.valid.eq(i.valid), remainder.eq(i.payload)]
        with m.Elif(o.ready):
            for name in ("data", "keep"):
                m.d.sync += remainder[name].eq(remainder[name] >> narrow[name])
        return m


class ClockCrossing(wiring.Component):
    """An asynchronous FIFO with Gray-coded pointers, from domain `write` to domain `read`."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(_ends(fields, fields))

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        beats = Ram(i.payload.shape(), CROSSING_BEATS, latency=0, write_domain="write")
        m.submodules.beats = beats

        def pointer(domain: str, other: str, moves: Value) -> tuple[Signal, Signal, Signal]:
            """A count, its Gray code, and that code as the other side sees it."""
            count, gray, seen = (
                Signal(CROSSING_BEATS.bit_length(), name=f"{domain}_{name}")
                for name in ("count", "gray", "gray_seen")
            )
            with m.If(moves):
                following = (count + 1)[:-1]
                m.d[domain] += [count.eq(following), gray.eq(following ^ following >> 1)]
            m.submodules[f"{domain}_synchronizer"] = FFSynchronizer(
                gray, seen, o_domain=other, reset_less=False
            )
            return count, gray, seen

        writes = i.valid & i.ready
        advances = ~o.valid | o.ready
        has_beat = Signal()
        write_count, write_gray, write_seen = pointer("write", "read", writes)
        read_count, read_gray, read_seen = pointer("read", "write", advances & has_beat)
        drive(m, i, ready=write_gray != Cat(read_seen[:-2], ~read_seen[-2:]))
        drive(m, beats.write, en=writes, addr=write_count, data=i.payload)
        drive(m, beats.read, addr=read_count)
        m.d.comb += has_beat.eq(read_gray != write_seen)
        output_beat = Signal.like(o.payload, reset_less=True)
        with m.If(advances):
            m.d.read += [o.valid.eq(has_beat), output_beat.eq(beats.read.data)]
        drive(m, o, payload=output_beat)
        return m


class PortConverter(wiring.Component):
    """Changes a stream's width, its clock, or both. The port is `i` or `o`, as `is_input` says.

    The FIFO between the clocks is on the wider side, so a narrow port may have a fast clock. A
    reset reaches the port by a handshake, however slow its clock is.
    """

    def __init__(self, source: Fields, sink: Fields, is_input: bool, has_clock: bool) -> None:
        self.source, self.sink, self.is_input, self.has_clock = source, sink, is_input, has_clock
        super().__init__(_ends(source, sink) | ({"port_clock": In(1)} if has_clock else {}))

    def elaborate(self, platform: object) -> Module:
        m, source, sink = Module(), self.source, self.sink
        first = second = "sync"
        first_runs = second_runs = 1
        stages = []
        if self.has_clock:
            sides = self._add_domains(m)
            (first, first_runs), (second, second_runs) = sides if self.is_input else sides[::-1]
            crossing = ClockCrossing(max(source, sink, key=lambda fields: fields["data"]))
            stages = [("crossing", DomainRenamer({"write": first, "read": second})(crossing))]
        if source["data"] < sink["data"]:
            stages.insert(0, ("upsizer", DomainRenamer(first)(Upsizer(source, sink))))
        elif source["data"] > sink["data"]:
            stages.append(("downsizer", DomainRenamer(second)(Downsizer(source, sink))))
        # Registers on the port's side, as on every port.
        registers = RegisterSlice(StructLayout(source if self.is_input else sink))
        domain, place = (first, 0) if self.is_input else (second, len(stages))
        stages.insert(place, ("registers", DomainRenamer(domain)(registers)))

        upstream, runs = self.i, first_runs
        for name, stage in stages:
            m.submodules[name] = stage
            drive(m, stage.i, valid=upstream.valid & runs, payload=upstream.payload)
            drive(m, upstream, ready=stage.i.ready & runs)
            upstream, runs = stage.o, 1
        drive(m, self.o, valid=upstream.valid & second_runs, payload=upstream.payload)
        drive(m, upstream, ready=self.o.ready & second_runs)
        return m

    def _add_domains(self, m: Module) -> list[tuple[str, Value]]:
        """The port's domain and the switch's, each with whether it is out of reset."""
        m.domains.port = port = ClockDomain(local=True)
        m.domains.switch = switch = ClockDomain(local=True)
        reset_request = Signal(init=1)
        m.submodules.request_synchronizer = FFSynchronizer(
            reset_request, port.rst, o_domain="port", init=1
        )
        m.submodules.answer_synchronizer = FFSynchronizer(port.rst, switch.rst)
        m.d.sync += reset_request.eq(reset_request & ~switch.rst)
        m.d.comb += [port.clk.eq(self.port_clock), switch.clk.eq(ClockSignal())]
        switch_runs = registered(m, ~reset_request & ~switch.rst, reset=True)
        return [("port", ~port.rst), ("switch", switch_runs)]
