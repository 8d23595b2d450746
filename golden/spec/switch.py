"""Parameters of the AXI-Stream switch."""

from dataclasses import dataclass, fields
from itertools import combinations
from typing import get_args

from hopcell.golden.spec.errors import InputError, check_known, check_range
from hopcell.golden.spec.integers import settle_integers
from hopcell.golden.spec.registers import Register
from hopcell.golden.spec.scheduler.voq import Method

MAX_PORTS = 32
MAX_DATA_WIDTH = 1024
MAX_PRIORITIES = 8
MAX_WEIGHT = 64
MAX_BUFFER_BEATS = 1 << 16
# A buffer has about this many pages at most, so that their links fit in distributed RAM.
MAX_PAGES = 128
MIN_PAGE_BEATS = 16
# An input takes no new frame while only these pages are free. They take the beats that are on
# their way in, and let a frame end whose output is waiting for it.
RESERVED_PAGES = 7
# An input that drops frames judges by a count of free pages that can be this far out of date, and
# a frame can straddle two more than its length.
UNCOUNTED_PAGES = 10 + 2
# The default buffer has this many beats for each of the first outputs, and fewer for each further
# one, so that 16 x 16 x 64 fits an ECP5-85F. The sum is rounded to a block RAM's depth.
FIRST_OUTPUTS, BEATS_PER_FIRST_OUTPUT, BEATS_PER_FURTHER_OUTPUT = 8, 192, 64
BLOCK_RAM_DEPTH = 512
# Beats that an output can hold or have on the way.
OUTPUT_BEATS = 32
# Beats that an input or a class of weight 1 may send in one round of an overloaded output.
QUANTUM_BEATS = 256
# The quanta that a waiting queue can save up from rounds in which it missed its turn.
SAVED_QUANTA = 2
# A connection gives its ports up this many beats before its end, which hides the change of partner.
TAIL_BEATS = 3
# The longest frames whose length the fair share accounts for in full.
JUMBO_BYTES = 9216
# Multicast frames for the same outputs go out as one run, which ends with the first frame past
# this many beats.
RUN_BEATS = 256
# A class that runs out gives way to the lower ones for this many clocks.
REST_CLOCKS = 64
# Clocks for one update of the network.
SLOT_CLOCKS = 8
# Clocks from a frame's first beat in to its first beat out, when the switch is idle.
LATENCY = 10


@dataclass(frozen=True, eq=False)
class SwitchParameters:
    """A switch of `inputs` by `outputs` ports. Its data sheet describes each feature in full.

    Attributes:
        data_width: Bits of `tdata` inside the switch, and at each port without a width of its own.
        buffer_bytes: Each input's buffer, shared among its queues. None lets the width and the
            number of outputs choose.
        queue_bytes: A cap on each queue, or None.
        user_width: Bits of `tuser`, which travels with each beat. With 0 there is no such port.
        dest_width: Bits of an input's `tdest` below the class, or None for just enough.
        counters: Whether to count frames behind an AXI4-Lite port.
        scheduler: `hopfield`, or `islip` for round-robin pointers in place of the network.
        bonus: The network counts a connected queue as this many times longer than it is.
        grace: Slots of eight clocks after which a queue is urgent although its ports are busy.
        patience: Slots for which an urgent queue waits for the end of its input's present frame.
        id_width: Bits of an input's `tid`. An output's has the input's number above them.
        output_dest_width: The low bits of `tdest` that an output shows.
        dest_ranges: Each output's lowest and highest `tdest`.
        connections: For each input, the mask of the outputs that it may send to.
        no_keep: Leave `tkeep` out. A width that is not whole bytes has none anyway.
        no_last: Leave `tlast` out. A turn then ends after `turn_beats`, at a change of `tdest`,
            or after `idle_clocks` without a beat.
        store_and_forward: Hold each frame of up to `max_frame_bytes` until it is complete.
        drop_bad_frames: Drop frames whose last beat has bit 0 of `tuser` set.
        drop_when_full: Never lower `tready`, and drop the frames that do not fit.
        multicast: `tdest` is a mask of outputs, or `dest_ranges` may overlap.
        priorities: Classes, named by the top bits of `tdest`. The highest goes first.
        class_weights: Each class's share of an output, in place of strict priority.
        input_weights: Each input's share of an overloaded output.
        port_clocks: Give each port a clock and a reset of its own.
        input_widths, output_widths: Each port's bits of `tdata`.
        crossbar_register: Put a register behind the crossbar, which costs a clock of latency.
        flat_ports: Also write a wrapper with the flattened ports of verilog-axis's `axis_switch`,
            and like it take the output's number from the top bits of `tdest`.
    """

    inputs: int = 3
    outputs: int = 3
    data_width: int = 64
    buffer_bytes: int | None = None
    queue_bytes: int | None = None
    user_width: int = 0
    dest_width: int | None = None
    counters: bool = False
    scheduler: Method = "hopfield"
    bonus: int = 4
    grace: int = 128
    patience: int = 1024
    id_width: int = 0
    output_dest_width: int = 0
    dest_ranges: tuple[tuple[int, int], ...] = ()
    connections: tuple[int, ...] = ()
    no_keep: bool = False
    no_last: bool = False
    turn_beats: int = 64
    idle_clocks: int = 4
    store_and_forward: bool = False
    max_frame_bytes: int = 2048
    drop_bad_frames: bool = False
    drop_when_full: bool = False
    multicast: bool = False
    priorities: int = 1
    class_weights: tuple[int, ...] = ()
    input_weights: tuple[int, ...] = ()
    port_clocks: bool = False
    input_widths: tuple[int, ...] = ()
    output_widths: tuple[int, ...] = ()
    flat_ports: bool = False
    crossbar_register: bool = False

    def __post_init__(self) -> None:
        settle_integers(self)
        for name, value in vars(self).items():
            if isinstance(value, list | tuple):
                items = (tuple(item) if isinstance(item, list) else item for item in value)
                object.__setattr__(self, name, tuple(items))
        self._check_sizes()
        self._check_sharing()
        self._check_routes()
        self._check_frames()
        self._check_widths()

    def _check_sizes(self) -> None:
        check_range("the number of input ports", self.inputs, 1, MAX_PORTS)
        check_range("the number of output ports", self.outputs, 1, MAX_PORTS)
        if self.inputs == self.outputs == 1:
            raise InputError("a switch needs at least two inputs or two outputs")
        check_range("the data width", self.data_width, 1, MAX_DATA_WIDTH)
        check_range("the number of priorities", self.priorities, 1, MAX_PRIORITIES)
        largest = MAX_BUFFER_BEATS * self.beat_bytes
        check_range("the buffer's bytes", self.asked_bytes, self.beat_bytes, largest)
        if self.queue_bytes is not None:
            check_range("a queue's bytes", self.queue_bytes, 1, self.asked_bytes)
        check_range("the user width", self.user_width, 0, 256)
        check_range("the id width", self.id_width, 0, 32)

    def _check_sharing(self) -> None:
        check_known("scheduler", self.scheduler, get_args(Method))
        check_range("bonus", self.bonus, 1, 16)
        check_range("grace", self.grace, 1, 1 << 20)
        check_range("patience", self.patience, 2, 1 << 20)
        _check_count("class weights", self.class_weights, self.priorities, "priorities")
        if len(self.class_weights) == 1:
            raise InputError("class weights need at least two priorities")
        _check_count("input weights", self.input_weights, self.inputs, "inputs")
        for weight in self.class_weights + self.input_weights:
            check_range("a weight", weight, 1, MAX_WEIGHT)

    def _check_routes(self) -> None:
        check_range("the outputs' dest width", self.output_dest_width, 0, 32)
        _check_count("tdest ranges", self.dest_ranges, self.outputs, "outputs")
        for low, high in self.dest_ranges:
            check_range("the start of a tdest range", low, 0, (1 << 32) - 1)
            check_range("the end of a tdest range", high, low, (1 << 32) - 1)
        for first, second in combinations(self.dest_ranges, 2):
            if max(first[0], second[0]) <= min(first[1], second[1]) and not self.multicast:
                raise InputError(f"the tdest ranges {first} and {second} overlap without multicast")
        fewest_bits = self._needed_dest_bits
        if self._routes_by_top_bits:
            fewest_bits = max((self.outputs - 1).bit_length(), self.output_dest_width)
        check_range("the dest width", self.dest_bits, fewest_bits, 48)
        _check_count("connection masks", self.connections, self.inputs, "inputs")
        for mask in self.connections:
            check_range("a connection mask", mask, 0, (1 << self.outputs) - 1)
        if self.multicast and self.outputs == 1:
            raise InputError("multicast needs at least two outputs")

    def _check_frames(self) -> None:
        check_range("a turn's beats", self.turn_beats, 1, 1 << 14)
        check_range("the idle clocks", self.idle_clocks, 1, 1 << 16)
        check_range("the longest frame's bytes", self.max_frame_bytes, 1, self.beat_bytes << 14)
        for name, needs, has_effect in (
            ("turn_beats", "no_last", self.no_last),
            ("idle_clocks", "no_last", self.no_last),
            ("max_frame_bytes", "whole frames with tlast", self.stores_frames and not self.no_last),
        ):
            if not has_effect and getattr(self, name) != getattr(SwitchParameters, name):
                raise InputError(f"{name} has no effect without {needs}")
        if self.drop_bad_frames and (self.no_last or not self.user_width):
            raise InputError("to drop bad frames, the switch needs tuser and tlast")

    def _check_widths(self) -> None:
        _check_count("input widths", self.input_widths, self.inputs, "inputs")
        _check_count("output widths", self.output_widths, self.outputs, "outputs")
        for width in {*self.input_widths, *self.output_widths} - {self.data_width}:
            check_range("a port's width", width, 8, MAX_DATA_WIDTH)
            narrow, wide = sorted((width, self.data_width))
            if wide % narrow or narrow % 8:
                raise InputError(
                    f"a port of {width} bits must be whole bytes, and a multiple or a divisor of "
                    f"the data width of {self.data_width}"
                )
            if self.no_keep or self.no_last:
                raise InputError("ports of different widths need tkeep and tlast")
        if self.flat_ports and {*self.input_widths, *self.output_widths} - {self.data_width}:
            raise InputError("flattened ports must all have the same width")

    def __eq__(self, other: object) -> bool:
        """A default buffer equals the same size spelled out."""
        return isinstance(other, SwitchParameters) and self._settings() == other._settings()

    def __hash__(self) -> int:
        return hash(self._settings())

    def _settings(self) -> tuple[object, ...]:
        names = (field.name for field in fields(self) if field.name != "buffer_bytes")
        return (self.asked_bytes, *(getattr(self, name) for name in names))

    # Ports

    @property
    def beat_bytes(self) -> int:
        return -(-self.data_width // 8)

    @property
    def dest_bits(self) -> int:
        """The bits of an input's `tdest` below the class."""
        return self._needed_dest_bits if self.dest_width is None else self.dest_width

    @property
    def _needed_dest_bits(self) -> int:
        if self.dest_ranges:
            highest = max(high for _, high in self.dest_ranges)
            return max(highest.bit_length(), self.output_dest_width)
        selector = self.outputs if self.multicast else (self.outputs - 1).bit_length()
        return selector + self.output_dest_width

    @property
    def selector_shift(self) -> int:
        """The bits of an input's `tdest` below the output's number or mask."""
        if self._routes_by_top_bits:
            return self.dest_bits - (self.outputs - 1).bit_length()
        return self.output_dest_width

    @property
    def _routes_by_top_bits(self) -> bool:
        return self.flat_ports and not self.multicast and not self.dest_ranges

    @property
    def class_bits(self) -> int:
        return (self.priorities - 1).bit_length()

    @property
    def id_bits(self) -> int:
        """The bits of an input's number."""
        return (self.inputs - 1).bit_length()

    @property
    def beat_fields(self) -> dict[str, int]:
        """The widths of what is stored with each beat."""
        return self._fields(self.data_width, 1, self.id_width, self.output_dest_width)

    def input_fields(self, port: int | None = None) -> dict[str, int]:
        """The widths of an input's signals, or with no `port` those after its width converter."""
        width = self.input_widths[port] if self.input_widths and port is not None else None
        dest = self.dest_bits + self.class_bits
        return self._fields(width or self.data_width, int(not self.no_last), self.id_width, dest)

    def output_fields(self, port: int | None = None) -> dict[str, int]:
        """The widths of an output's signals, or with no `port` those before its width converter."""
        width = self.output_widths[port] if self.output_widths and port is not None else None
        last, id_width = int(not self.no_last), self.id_width + self.id_bits
        return self._fields(width or self.data_width, last, id_width, self.output_dest_width)

    def _fields(self, data: int, last: int, id_width: int, dest: int) -> dict[str, int]:
        keep = 0 if self.no_keep or data % 8 else data // 8
        widths = {"data": data, "keep": keep, "last": last, "user": self.user_width}
        widths |= {"id": id_width, "dest": dest}
        return {name: bits for name, bits in widths.items() if bits}

    def allowed_outputs(self, port: int) -> int:
        return self.connections[port] if self.connections else (1 << self.outputs) - 1

    # Frames

    @property
    def stores_frames(self) -> bool:
        """Multicast and dropping need whole frames too."""
        return self.store_and_forward or self.multicast or self.is_lossy

    @property
    def is_lossy(self) -> bool:
        """Whether frames longer than `max_frame_bytes` are dropped, and not cut through."""
        return self.drop_bad_frames or self.drop_when_full

    @property
    def max_frame_beats(self) -> int:
        return self.turn_beats if self.no_last else -(-self.max_frame_bytes // self.beat_bytes)

    @property
    def latency(self) -> int:
        """Clocks for a lone beat to cross, between ports of the switch's own clock and width."""
        # The stages that a feature adds, and what it costs in the arbiters.
        clocks = LATENCY + self.crossbar_register + bool(self.dest_ranges) + 4 * self.stores_frames
        clocks += 2 * self.drop_when_full
        clocks += (self.idle_clocks * (self.turn_beats > 1) + 2) * self.no_last
        return (
            clocks + 9 * (self.priorities > 1) + (1 if self.priorities > 1 else 4) * self.multicast
        )

    # The buffer

    @property
    def queues(self) -> int:
        """The queues of each input. The last is the multicast one, if there is any."""
        return (self.outputs << self.class_bits) + self.multicast

    @property
    def clearing_clocks(self) -> int:
        """How long a reset lasts inside: enough to flush the pipelines and empty each queue."""
        return max(14, (1 << (self.queues - 1).bit_length()) + 4)

    @property
    def asked_bytes(self) -> int:
        """`buffer_bytes`, or its default."""
        if self.buffer_bytes is not None:
            return self.buffer_bytes
        first = min(self.outputs, FIRST_OUTPUTS)
        beats = BEATS_PER_FIRST_OUTPUT * first + BEATS_PER_FURTHER_OUTPUT * (self.outputs - first)
        beats += 2 * MIN_PAGE_BEATS * (self.queues - self.outputs) + 2 * self._frame_allowance
        return max((2 * beats // BLOCK_RAM_DEPTH + 1) // 2, 1) * BLOCK_RAM_DEPTH * self.beat_bytes

    @property
    def page_beats(self) -> int:
        pages = max(MAX_PAGES, 4 * self.queues)
        return max(MIN_PAGE_BEATS, 1 << ((self._asked_beats - 1) // pages).bit_length())

    @property
    def pages(self) -> int:
        """Pages of each input. A small buffer grows until half of what was asked for is usable."""
        asked = self.pages_for(self._asked_beats)
        frames = self.pages_for(self._frame_allowance) + UNCOUNTED_PAGES * self.drop_when_full
        return max(asked, self.spare_pages + max(-(-asked // 2), frames + 1))

    def pages_for(self, beats: int) -> int:
        return -(-beats // self.page_beats)

    @property
    def spare_pages(self) -> int:
        """Pages that no one queue can fill: each queue's open page, and the reserve."""
        return self.queues + RESERVED_PAGES

    @property
    def buffer_beats(self) -> int:
        return self.pages * self.page_beats

    @property
    def usable_beats(self) -> int:
        """What one queue can hold."""
        return (self.pages - self.spare_pages) * self.page_beats

    @property
    def _asked_beats(self) -> int:
        return -(-self.asked_bytes // self.beat_bytes)

    @property
    def _frame_allowance(self) -> int:
        """Beats that must fit before any of them can leave."""
        frames = 2 if self.drop_when_full else int(self.multicast)
        return frames * self.max_frame_beats + RUN_BEATS * self.multicast

    # Sharing

    @property
    def cuts_turns(self) -> bool:
        """Whether a class or the end of a multicast run can end a turn at an output early."""
        return self.priorities > 1 or self.multicast

    @property
    def lagging_beats(self) -> int:
        """A class does not rest while one of its queues is this long."""
        return max(min(2 * REST_CLOCKS, self.usable_beats // 4), MIN_PAGE_BEATS)

    def quantum_pages(self, port: int | None = None) -> int:
        """An input's quantum, or with no `port` the largest."""
        weights = self.input_weights or (1,) * self.inputs
        return self.pages_for(QUANTUM_BEATS) * (max(weights) if port is None else weights[port])

    @property
    def debt_bits(self) -> int:
        """Enough to count from the saved quanta to those of a jumbo frame."""
        quanta = max(JUMBO_BYTES // self.beat_bytes // QUANTUM_BEATS + 1, 2)
        return (SAVED_QUANTA + quanta).bit_length()

    @property
    def input_counters(self) -> dict[str, str]:
        """What each input counts besides its frames and its discards."""
        kinds = {
            "bad_frames": ("Frames dropped for their tuser", self.drop_bad_frames),
            "oversize_frames": ("Frames dropped for their length", self.is_lossy or self.multicast),
            "full_drops": ("Frames dropped, for any output, for lack of room", self.drop_when_full),
        }
        return {name: text for name, (text, exists) in kinds.items() if exists}

    @property
    def registers(self) -> list[Register]:
        """The counters, which wrap round and clear on reset."""
        kinds = [
            ("s{:02}_frames", "Frames taken in by input {}", self.inputs),
            ("s{:02}_discards", "Frames whose tdest names no output at input {}", self.inputs),
            ("m{:02}_frames", "Frames sent by output {}", self.outputs),
        ]
        for name, text in self.input_counters.items():
            kinds.append((f"s{{:02}}_{name}", f"{text} at input {{}}", self.inputs))
        return [
            Register(name.format(port), description.format(port))
            for name, description, ports in kinds
            for port in range(ports if self.counters else 0)
        ]


def _check_count(what: str, values: tuple[object, ...], count: int, of: str) -> None:
    if values and len(values) != count:
        raise InputError(f"there are {count} {of} but {len(values)} {what}")


def input_name(port: int) -> str:
    return f"s{port:02}_axis"


def output_name(port: int) -> str:
    return f"m{port:02}_axis"
