"""A job as the image that the core runs: its grids, and the commands for all its passes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, product

import numpy as np

from hopcell.golden.cnn.cells.model import Domain, Fields
from hopcell.golden.cnn.link import job_beat, widths
from hopcell.golden.cnn.memory.halos import Halos, Spread
from hopcell.golden.cnn.memory.storage import Packing, tabulate
from hopcell.golden.cnn.memory.tiles import Layout, Span, Tiling
from hopcell.golden.cnn.sweeps import Integers
from hopcell.golden.fixed import check_fields
from hopcell.golden.packing import pack
from hopcell.golden.spec.cnn.job import JOB_FIELDS
from hopcell.golden.spec.cnn.memory import (
    COUNT_BITS,
    MAX_REGION_BYTES,
    PAGE_BYTES,
    Command,
    MemoryParameters,
)
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.registers import WORD_BITS, WORD_BYTES

MAX_FRAMES = (1 << JOB_FIELDS["frames"]) - 1


@dataclass(frozen=True)
class Pass:
    """`settings[stage, field]` take some steps, with the job's `constants` of that index.

    The tiles' halos are as wide as `halo` steps reach. With that many steps, a pass gives the bits
    of one huge array. What it writes is kept to the end of the job if it `is_snapshot`.
    """

    settings: Integers
    halo: int
    constants: int | None = None
    is_snapshot: bool = False


@dataclass(frozen=True)
class Job:
    """`start` has the codes of each layer, and each of `constants` those of its fields."""

    domain: Domain
    start: Sequence[Fields] | Fields
    passes: Iterable[Pass]
    constants: Sequence[Sequence[Fields]] = ()
    table: Integers | None = None


@dataclass(frozen=True)
class Image:
    """What to write where in a region of `size` bytes, and where the `snapshots` will be.

    `program` is where the commands start. They write so many `words` in their `passes`.
    """

    layout: Layout
    parts: Mapping[int, bytes]
    program: int
    size: int
    snapshots: Sequence[int]
    words: int
    passes: int


def cell_job(
    parameters: MemoryParameters,
    domain: Domain,
    coefficients: Sequence[Fields],
    start: Sequence[Fields],
    stretches: Sequence[Integers],
    spread: Spread | None = None,
) -> Job:
    """A generated array's steps, a row of registers each, with a snapshot after each stretch.

    The halos are shortened if the steps only `spread` heat.
    """
    halos = Halos(Layout(parameters, domain), spread)
    depth, stages = halos.depth, parameters.array.stages
    constants = [each for index, each in enumerate(coefficients) if index not in parameters.tabled]
    table = None
    if parameters.tabled:
        table, rows = tabulate([coefficients[index] for index in parameters.tabled], domain.shape)
        if len(table) > parameters.table_rows:
            raise InputError(
                f"this problem has {len(table):,} kinds of cell, and the core's table holds "
                f"{parameters.table_rows:,}"
            )
        constants.insert(0, rows)

    def passes() -> Iterator[Pass]:
        for registers in stretches:
            for first in range(0, len(registers), depth):
                steps = registers[first : first + depth]
                settings = np.zeros((stages, 1 + steps.shape[1]), np.int64)
                settings[: len(steps), 0], settings[: len(steps), 1:] = 1, steps
                is_last = first + depth >= len(registers)
                yield Pass(settings, halos[len(steps)].steps, 0 if constants else None, is_last)

    return Job(domain, start, passes(), [constants] if constants else [], table)


def compile_job(parameters: MemoryParameters, job: Job, room: int = MAX_REGION_BYTES) -> Image:
    """Refuses a job that needs more than `room` bytes."""
    return _Compiler(parameters, job, min(room, MAX_REGION_BYTES)).image()


class _Compiler:
    def __init__(self, parameters: MemoryParameters, job: Job, room: int) -> None:
        self._parameters, self._job, self._room = parameters, job, room
        self._layout = layout = Layout(parameters, job.domain)
        if layout.groups * parameters.group >> COUNT_BITS:
            raise InputError(f"a grid in memory must have fewer than {1 << COUNT_BITS:,} beats")
        self._tiling = cache(layout.tiling)
        self._parts: dict[int, bytes] = {}
        self._words: list[int] = []
        self._used = self._written = self._waited = 0
        self._source = self._grid(parameters.state_fields, job.start)
        self._constants = [self._grid(parameters.constant_fields, each) for each in job.constants]
        self._scratch: list[int] = []
        self._snapshots: list[int] = []

    def image(self) -> Image:
        parameters, count = self._parameters, 0
        if self._job.table is not None:
            self._items(Command.TABLE, self._job.table, parameters.table_fields)
        runs = groupby(self._job.passes, lambda each: (each.halo, each.settings.tobytes()))
        for (halo, _), equal in runs:
            passes, tiling = list(equal), self._tiling(halo)
            assert tiling, "a pass is deeper than the grid's layout allows"
            (self._stream if tiling.is_whole else self._tile)(passes, tiling)
            count += len(passes)
        self._command(Command.END, [self._written % (1 << WORD_BITS)])
        padding = [0] * (-len(self._words) % (parameters.bus_width // WORD_BITS))
        commands = np.array(self._words + padding, "<u4").tobytes()
        parts, size = self._parts | {self._used: commands}, self._used + len(commands)
        return Image(self._layout, parts, self._used, size, self._snapshots, self._written, count)

    def _stream(self, passes: Sequence[Pass], tiling: Tiling) -> None:
        """Passes over a grid that needs no tiles.

        It goes in two halves. One pushes the other out of the array, so the next pass can begin
        while this one ends, and equal passes are frames of one job.
        """
        whole, *outer = (spans[0] for spans in tiling.spans)
        group = self._parameters.group
        half = whole.kept // (2 * group) * group
        is_long = half >= max(tiling.latency, 1)
        halves = [Span(0, 0, half, 0), Span(half, 0, whole.kept - half, 0)] if is_long else [whole]
        grid_words = self._layout.groups * self._parameters.group_words(
            self._parameters.state_fields
        )
        frames = MAX_FRAMES if is_long else 1
        for number, each in enumerate(passes):
            if number % frames == 0:
                self._begin(each, tiling, min(frames, len(passes) - number))
            grids = self._turn(each)
            for span in halves:
                self._wait(self._written + self._words_of([span, *outer]) - grid_words)
                self._block(grids, [span, *outer])

    def _tile(self, passes: Sequence[Pass], tiling: Tiling) -> None:
        """A pass is one job if each tile can push the one before it out of the array.

        So are equal passes together, if the first tile needs nothing that the last one writes.
        """
        frames = MAX_FRAMES if tiling.beats >= tiling.latency else 1
        tiles = [spans[::-1] for spans in product(*tiling.spans[::-1])]
        for run in [passes] if tiling.ends_are_apart else [[each] for each in passes]:
            for index, each in enumerate(run):
                grids, earlier = self._turn(each), self._written
                in_array = self._words_of(tiles[-1]) if index else 0
                for number, spans in enumerate(tiles, index * len(tiles)):
                    if number % frames == 0:
                        self._begin(each, tiling, min(frames, len(run) * len(tiles) - number))
                    self._wait(earlier - in_array)
                    self._block(grids, spans)
                    in_array = 0

    def _turn(self, each: Pass) -> list[int]:
        """The source, the constants and the target of the next pass."""
        spare = [offset for offset in self._scratch if offset != self._source]
        if each.is_snapshot or not spare:
            spare = [self._grid(self._parameters.state_fields)]
            (self._snapshots if each.is_snapshot else self._scratch).extend(spare)
        source, self._source = self._source, spare[0]
        return [source, 0 if each.constants is None else self._constants[each.constants], spare[0]]

    def _grid(
        self, fields: Mapping[str, Format], codes: Sequence[Fields] | Fields | None = None
    ) -> int:
        packing, offset = Packing(self._parameters, fields), self._used
        self._used += -(-self._layout.groups * packing.group_bytes // PAGE_BYTES) * PAGE_BYTES
        self._check_room()
        if codes is not None:
            self._parts[offset] = packing.grid_bytes(self._layout, codes)
        return offset

    def _begin(self, each: Pass, tiling: Tiling, frames: int) -> None:
        words = job_beat(tiling.frame, frames).view(np.uint32)[0]
        self._command(Command.JOB, words[: self._parameters.item_words[Command.JOB]].tolist())
        self._items(Command.SETTINGS, each.settings[::-1], self._parameters.array.setting_fields)

    def _items(self, command: Command, codes: Integers, fields: Mapping[str, Format]) -> None:
        check_fields(codes, fields)
        words = pack(codes, widths(fields)).view(np.uint32)
        self._command(command, words[:, : self._parameters.item_words[command]].ravel().tolist())

    def _wait(self, words: int) -> None:
        if words > self._waited:
            self._waited = words
            self._command(Command.WAIT, [words % (1 << WORD_BITS)])

    def _block(self, grids: Sequence[int], spans: Sequence[Span]) -> None:
        layout, words = self._layout, list(grids)
        # Beyond a line, sizes and starts count groups.
        strides = 1, layout.line_groups, layout.line_groups * layout.sizes[1]
        for size, stride, span in zip(layout.sizes, strides, spans, strict=True):
            words += [size * stride, span.first * stride, span.before, span.kept, span.after]
        self._command(Command.BLOCK, words)
        self._written += self._words_of(spans)

    def _words_of(self, spans: Sequence[Span]) -> int:
        """What a block writes."""
        beats, lines, sheets = (span.kept for span in spans)
        group_words = self._parameters.group_words(self._parameters.state_fields)
        return -(-beats // self._parameters.group) * lines * sheets * group_words

    def _command(self, command: Command, words: Sequence[int]) -> None:
        self._words += [command << COUNT_BITS | len(words), *words]
        self._check_room()

    def _check_room(self) -> None:
        if self._used + WORD_BYTES * len(self._words) + self._parameters.word_bytes > self._room:
            raise InputError(
                f"this job needs more than the {self._room / 2**20:,.4g} MiB of memory that the "
                "core has; take fewer snapshots, steps or cells"
            )
