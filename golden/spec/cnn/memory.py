"""Parameters of the array that runs whole jobs from memory, and the format of its programs."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from functools import cached_property

from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import PLANES, CellParameters
from hopcell.golden.spec.cnn.job import JOB_FIELDS, MAX_EXTENT
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.integers import settle_integers
from hopcell.golden.spec.registers import WORD_BITS, Register, signature_register

# No AXI burst may cross such a boundary.
PAGE_BYTES = 4096
MAX_REGION_BYTES = (1 << WORD_BITS) - PAGE_BYTES
# A command's first word has its `Command` above the count of the words that follow.
COUNT_BITS = 28
JOB_NUMBER_BITS = 16
# A block is these offsets in bytes, and then `AXIS_FIELDS` for each of `AXES`.
GRID_FIELDS = ("source", "constants", "target")
AXES = ("beats", "lines", "sheets")
AXIS_FIELDS = ("size", "first", "before", "kept", "after")
BLOCK_WORDS = len(GRID_FIELDS) + len(AXES) * len(AXIS_FIELDS)


class Command(IntEnum):
    TABLE = 1
    JOB = 2
    SETTINGS = 3
    BLOCK = 4
    WAIT = 5
    END = 6


class Status(IntFlag):
    BUSY = 1
    SATURATED = 2
    BUS_ERROR = 4
    BAD_PROGRAM = 8
    STOPPED = 16


def bits_of(fields: Mapping[str, Format]) -> int:
    return sum(form.width for form in fields.values())


@dataclass(frozen=True)
class MemoryParameters:
    """An AXI4 master around an array: either a `uniform` one or a `generated` one.

    Memory holds a grid's states and its constants apart. Each is packed in groups of `group` beats
    that fill whole words of `bus_width` bits. Bursts have up to `burst` words, and each stream has
    a FIFO of `fifo_words`.

    With `sources`, a uniform array's constant is added to each cell as it enters. A generated
    array's constants are its coefficients, but those whose indices are `tabled` are looked up in a
    table of `table_rows`, and memory holds only each cell's row.
    """

    uniform: ArrayParameters | None = None
    generated: CellParameters | None = None
    bus_width: int = 128
    address_width: int = 32
    burst: int = 256
    fifo_words: int = 512
    group: int = 32
    sources: bool = True
    table_rows: int = 256
    tabled: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        settle_integers(self)
        if (self.uniform is None) == (self.generated is None):
            raise InputError("a memory core needs either a uniform or a generated array")
        if self.uniform and not self.uniform.uniform:
            raise InputError("a memory core cannot take the array with variable weights")
        check_range("address_width", self.address_width, 32, 64)
        ranges = {"bus_width": (32, 1024), "burst": (1, 256), "fifo_words": (16, 4096)}
        ranges |= {"group": (1, self.bus_width), "table_rows": (2, 4096)}
        for name, (low, high) in ranges.items():
            check_range(name, getattr(self, name), low, high)
            if getattr(self, name).bit_count() != 1:
                raise InputError(f"{name} must be a power of 2, not {getattr(self, name)}")
        known = range(len(self.generated.cell.coefficients) if self.generated else 0)
        if list(self.tabled) != [index for index in known if index in self.tabled]:
            raise InputError("tabled must list coefficients of the generated cell, in rising order")

    @property
    def array(self) -> ArrayParameters | CellParameters:
        array = self.uniform or self.generated
        assert array
        return array

    @property
    def reach(self) -> tuple[int, ...]:
        """How many cells away a stage looks: across planes, rows and columns."""
        return self.generated.cell.reach if self.generated else (0, 1, 1)

    @property
    def limits(self) -> tuple[int, int, int]:
        """The most planes, rows and columns of a tile."""
        return MAX_EXTENT, self.array.rows if self.reach[PLANES] else MAX_EXTENT, self.array.columns

    @property
    def word_bytes(self) -> int:
        return self.bus_width // 8

    @property
    def longest_burst(self) -> int:
        """In words. Bursts end at multiples of this, which keeps each within a page."""
        return min(self.burst, self.fifo_words // 2, PAGE_BYTES // self.word_bytes)

    @cached_property
    def coefficient_fields(self) -> dict[str, Format]:
        return dict(list(self.array.cell_fields.items())[len(self.state_fields) : -1])

    @cached_property
    def table_fields(self) -> dict[str, Format]:
        """A row of the table. Like all fields, lowest bits first."""
        fields = list(self.coefficient_fields.items())
        return dict(fields[index] for index in self.tabled)

    @cached_property
    def state_fields(self) -> dict[str, Format]:
        """A cell in a grid of states."""
        return self.array.layer_fields

    @cached_property
    def constant_fields(self) -> dict[str, Format]:
        """A cell in a grid of constants."""
        if self.uniform:
            return {"added": self.uniform.state} if self.sources else {}
        row = {"row": Format(self.table_rows.bit_length() - 1, signed=False)} if self.tabled else {}
        given = self.coefficient_fields.items()
        return row | {name: form for name, form in given if name not in self.table_fields}

    def group_words(self, fields: Mapping[str, Format]) -> int:
        """The words of a group of beats, each of whose lanes has these `fields`."""
        return -(-self.group * self.array.lanes * bits_of(fields) // self.bus_width)

    def stored_bits(self, fields: Mapping[str, Format]) -> int:
        """What such a beat takes in memory."""
        return self.group_words(fields) * self.bus_width // self.group

    @property
    def item_words(self) -> dict[Command, int]:
        """The 32-bit words of a table's row, of a job's beat and of a stage's setting."""
        bits = {
            Command.TABLE: bits_of(self.table_fields),
            Command.JOB: sum(JOB_FIELDS.values()),
            Command.SETTINGS: bits_of(self.array.setting_fields),
        }
        return {command: -(-each // WORD_BITS) for command, each in bits.items()}

    @cached_property
    def registers(self) -> tuple[Register, ...]:
        def writable(name: str, description: str, width: int = WORD_BITS) -> Register:
            return Register(name, description, width, writable=True)

        flags = ", ".join(f"{flag.value} {flag.name}".lower().replace("_", " ") for flag in Status)
        return (
            signature_register(self),
            writable("base", "The address of the core's region of memory, a multiple of 4096"),
            writable("base_high", "The upper half of that address"),
            writable("size", "The bytes of the region. The core touches nothing outside it"),
            writable("program", "The offset of the first command in the region"),
            writable("start", "Write finished + 1 to start that job", JOB_NUMBER_BITS),
            writable("stop", "Write the number of the running job to abandon it", JOB_NUMBER_BITS),
            writable("acknowledged", "Write finished to lower the interrupt", JOB_NUMBER_BITS),
            writable("interrupt_enable", "Whether a job that has ended raises irq", 1),
            Register("finished", "The number of the last job that ended", JOB_NUMBER_BITS),
            Register("status", f"Of the latest job: {flags}", len(Status)),
            Register("clocks", "The clocks of aclk that it has taken"),
            Register("clocks_high", "The upper half of that count", 16),
            Register("words_read", "The bus words that it has read, modulo 2^32"),
            Register("words_written", "The bus words that it has written, modulo 2^32"),
        )


SMALL = MemoryParameters(
    ArrayParameters("uniform", stages=4, columns=128, width=27, operand_width=18)
)
