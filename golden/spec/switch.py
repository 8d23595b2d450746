"""Parameters of the AXI-Stream switch."""

from dataclasses import dataclass

from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.registers import Register
from hopcell.golden.spec.scheduler.voq import MAX_CORE_PORTS, NETWORK_ROUNDS, Method, VoqParameters

# A page of a buffer crosses the switch in one slot of the scheduler.
PAGE_BEATS = 8
# A queue with fewer pages than this gets each frame at once. A longer one packs frames together.
SHORT_PAGES = 4
# Packed frames go out under one grant, which ends with the first frame past this many beats.
BURST_BEATS = 56
# Pages that an output can hold or have on the way.
OUTPUT_PAGES = 4
# Free pages that an input reads ahead of its need. A power of two.
PREFETCHED_PAGES = 8
# Clocks from a frame's first beat in to its first beat out, when the switch is idle.
LATENCY = 28
MAX_BUFFER_BEATS = 1 << 16


@dataclass(frozen=True)
class SwitchParameters:
    """A switch of `inputs` by `outputs` ports.

    Attributes:
        data_width: Bits of `tdata`.
        buffer_bytes: Each input's buffer, shared among its queues.
        queue_bytes: An input pauses while one of its queues holds this much. None is no cap.
        user_width: Bits of `tuser`, which travels with each beat. With 0 there is no such port.
        dest_width: Bits of `tdest`, or None for just enough.
        counters: Whether to count frames behind an AXI4-Lite port.
        scheduler, bonus, grace, patience: As in `VoqParameters`.
    """

    inputs: int = 3
    outputs: int = 3
    data_width: int = 64
    buffer_bytes: int = 4096
    queue_bytes: int | None = None
    user_width: int = 0
    dest_width: int | None = None
    counters: bool = False
    scheduler: Method = VoqParameters.scheduler
    bonus: int = VoqParameters.bonus
    grace: int = VoqParameters.grace
    patience: int = VoqParameters.patience

    def __post_init__(self) -> None:
        check_range("the number of input ports", self.inputs, 2, MAX_CORE_PORTS)
        check_range("the number of output ports", self.outputs, 2, MAX_CORE_PORTS)
        check_range("the data width", self.data_width, 8, 512)
        if self.data_width % 8:
            raise InputError(f"the data width must be a multiple of 8, not {self.data_width}")
        largest = MAX_BUFFER_BEATS * self.beat_bytes
        check_range("the buffer's bytes", self.buffer_bytes, self.beat_bytes, largest)
        if self.queue_bytes is not None:
            check_range("a queue's bytes", self.queue_bytes, 1, self.buffer_bytes)
        check_range("the user width", self.user_width, 0, 256)
        check_range("the dest width", self.dest_bits, (self.outputs - 1).bit_length(), 32)
        _ = self.scheduling

    @property
    def beat_bytes(self) -> int:
        return self.data_width // 8

    @property
    def dest_bits(self) -> int:
        return (self.outputs - 1).bit_length() if self.dest_width is None else self.dest_width

    @property
    def id_bits(self) -> int:
        return (self.inputs - 1).bit_length()

    @property
    def spare_pages(self) -> int:
        """Pages that an input still has when it stops taking new frames.

        Each queue keeps a page open, and may need another to close it. Six are for beats on their
        way in, some are read ahead, and the rest let a short queue's frame end.
        """
        return 2 * self.outputs + 6 + (PREFETCHED_PAGES + 2) + (SHORT_PAGES + 2)

    @property
    def pages(self) -> int:
        """Pages of each input. A small buffer grows until half of what was asked for is usable."""
        asked = self.pages_for(self.buffer_bytes)
        return max(asked, self.spare_pages + -(-asked // 2))

    def pages_for(self, size: int) -> int:
        return -(-size // (PAGE_BEATS * self.beat_bytes))

    @property
    def scheduling(self) -> VoqParameters:
        """The scheduler inside, whose queue lengths count pages."""
        return VoqParameters(
            self.inputs,
            self.outputs,
            self.scheduler,
            NETWORK_ROUNDS,
            (self.pages - self.outputs).bit_length(),
            self.bonus,
            self.grace,
            self.patience,
        )

    @property
    def registers(self) -> list[Register]:
        """The counters, which wrap round and clear on reset."""
        kinds = (
            ("s{:02}_frames", "Frames taken in by input {}", self.inputs),
            ("s{:02}_discards", "Frames with a tdest out of range at input {}", self.inputs),
            ("m{:02}_frames", "Frames sent by output {}", self.outputs),
        )
        return [
            Register(name.format(port), description.format(port))
            for name, description, ports in kinds
            for port in range(ports if self.counters else 0)
        ]


def input_name(port: int) -> str:
    return f"s{port:02}_axis"


def output_name(port: int) -> str:
    return f"m{port:02}_axis"
