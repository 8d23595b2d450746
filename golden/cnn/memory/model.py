"""The bit-exact model of the memory core: an interpreter of its programs, with no clock."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from hopcell.golden.beats import words_for
from hopcell.golden.cnn.cells.arithmetic import Care
from hopcell.golden.cnn.cells.model import CellModel, Domain
from hopcell.golden.cnn.link import widths
from hopcell.golden.cnn.memory.storage import Bytes, Packing
from hopcell.golden.cnn.model import ArrayModel, Frame
from hopcell.golden.cnn.sweeps import Integers
from hopcell.golden.packing import unpack
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import Cell
from hopcell.golden.spec.cnn.job import JOB_FIELDS
from hopcell.golden.spec.cnn.memory import (
    AXES,
    BLOCK_WORDS,
    COUNT_BITS,
    GRID_FIELDS,
    JOB_NUMBER_BITS,
    Command,
    MemoryParameters,
    Status,
)
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.registers import WORD_BITS, WORD_BYTES

# As much as an ECPIX-5 has. The host holds a job's snapshots at several times their size here.
MODEL_BYTES = 1 << 29
# Told the offset and the bytes of each run of words that a job writes.
Observer = Callable[[int, bytes], None]


class _BadProgramError(Exception):
    """The core would end the job with that flag."""


class MemoryModel:
    """The `MemorySystem` of the model. Each wait runs a frame, and `clocks` stays 0."""

    def __init__(
        self,
        parameters: MemoryParameters,
        size: int = MODEL_BYTES,
        observer: Observer | None = None,
    ) -> None:
        self.base, self.size, self._parameters, self._observer = 0, size, parameters, observer
        self._memory = np.zeros(size, np.uint8)
        self._values = {register.name: register.reset for register in parameters.registers}
        self._frames: Iterator[None] = iter(())

    def write_memory(self, offset: int, data: bytes) -> None:
        self._memory[offset : offset + len(data)] = np.frombuffer(data, np.uint8)

    def read_memory(self, offset: int, length: int) -> bytes:
        return self._memory[offset : offset + length].tobytes()

    def read_register(self, offset: int) -> int:
        return self._values[self._parameters.registers[offset // WORD_BYTES].name]

    def write_register(self, offset: int, word: int) -> None:
        register, values = self._parameters.registers[offset // WORD_BYTES], self._values
        if register.writable:
            values[register.name] = word = word % (1 << register.width)
        is_next = word == (values["finished"] + 1) % (1 << JOB_NUMBER_BITS)
        is_busy = values["status"] & Status.BUSY
        if register.name == "start" and is_next and not is_busy:
            values.update(status=int(Status.BUSY), words_read=0, words_written=0)
            region = self._memory[: values["size"]]
            interpreter = _Interpreter(self._parameters, region, values, self._observer)
            self._frames = self._job(interpreter)
        elif register.name == "stop" and is_next and is_busy:
            self._frames = iter(())
            self._finish(Status.STOPPED)

    def wait(self) -> None:
        next(self._frames, None)

    def _job(self, interpreter: "_Interpreter") -> Iterator[None]:
        try:
            yield from interpreter.frames()
            self._finish(Status(0))
        except _BadProgramError:
            self._finish(Status.BAD_PROGRAM)

    def _finish(self, flags: Status) -> None:
        values = self._values
        values["status"] = int(Status(values["status"]) & ~Status.BUSY | flags)
        values["finished"] = (values["finished"] + 1) % (1 << JOB_NUMBER_BITS)


@dataclass(frozen=True)
class _Block:
    """A block's beats: at `positions` in each of the `lines` that start at those groups."""

    source: int
    constants: int
    target: int
    lines: Integers
    positions: Integers
    own_lines: Integers
    own_positions: Integers

    @staticmethod
    def of(words: Sequence[int], group: int) -> "_Block":
        beats, lines, sheets = np.reshape(words[len(GRID_FIELDS) :], (len(AXES), -1)).tolist()
        places, owned = [], []
        for stride, axis in (1, beats), (-(-beats[0] // group), lines), (lines[0], sheets):
            size, first, before, kept, after = axis
            steps = np.arange(before + kept + after)
            places.append((first + stride * steps) % max(size, 1))
            owned.append((steps >= before) & (steps < before + kept))
        starts = np.add.outer(places[2], places[1]).ravel()
        source, constants, target = words[: len(GRID_FIELDS)]
        own_lines = np.flatnonzero(np.outer(owned[2], owned[1]))
        return _Block(
            source, constants, target, starts, places[0], own_lines, np.flatnonzero(owned[0])
        )

    @property
    def beats(self) -> int:
        return len(self.lines) * len(self.positions)


class _Interpreter:
    """One job. It takes a frame's blocks together, so a block may not run across two frames."""

    def __init__(
        self,
        parameters: MemoryParameters,
        region: Bytes,
        registers: dict[str, int],
        observer: Observer | None,
    ) -> None:
        self._parameters, self._region, self._registers = parameters, region, registers
        self._observer = observer
        self._states = Packing(parameters, parameters.state_fields)
        self._constants = Packing(parameters, parameters.constant_fields)
        self._table = np.zeros((parameters.table_rows, len(parameters.tabled)), np.int64)
        self._uniform = ArrayModel(parameters.uniform) if parameters.uniform else None
        # A tile comes back in every pass, with the same coefficients.
        self._models: dict[object, tuple[Integers, CellModel]] = {}

    def frames(self) -> Iterator[None]:
        """Yields after each frame, and for ever where the core would wait for ever."""
        parameters, shape, blocks = self._parameters, (0, 0, 0), list[_Block]()
        settings = np.zeros((0, 0), np.int64)
        for command, words in self._commands():
            if command == Command.TABLE:
                rows = self._items(command, words, parameters.table_fields)
                self._table[: len(rows)] = rows
                self._models.clear()
            elif command == Command.JOB:
                fields = {name: Format(bits, signed=False) for name, bits in JOB_FIELDS.items()}
                columns, rows, planes, _ = self._items(command, words, fields)[0].tolist()
                shape = planes, rows, columns
            elif command == Command.SETTINGS:
                settings = self._items(command, words, parameters.array.setting_fields)[::-1]
            elif command == Command.BLOCK:
                blocks.append(_Block.of(words, parameters.group))
                beats = prod(shape[:2]) * -(-shape[2] // parameters.array.lanes)
                if sum(block.beats for block in blocks) == beats:
                    self._frame(shape, settings, blocks)
                    blocks = []
                    yield
            else:
                while (self._registers["words_written"] - words[0]) >> WORD_BITS - 1 & 1:
                    yield

    def _commands(self) -> Iterator[tuple[int, list[int]]]:
        word_bytes = self._parameters.word_bytes
        start, stop = (
            each // word_bytes * word_bytes
            for each in (self._registers["program"], len(self._region))
        )
        program, at, command = self._region[start:stop].view("<u4"), 0, 0
        lengths: dict[int, int] = {Command.BLOCK: BLOCK_WORDS, Command.WAIT: 1, Command.END: 1}
        while command != Command.END:
            command, count = divmod(int(program[at]) if at < len(program) else 0, 1 << COUNT_BITS)
            words, at = program[at + 1 : at + 1 + count].tolist(), at + 1 + count
            if command not in list(Command) or not 0 < len(words) == lengths.get(command, count):
                raise _BadProgramError
            yield command, words
        self._count("words_read", -(-at * WORD_BYTES // word_bytes) * word_bytes)

    def _items(self, command: int, words: list[int], fields: Mapping[str, Format]) -> Integers:
        size = self._parameters.item_words[Command(command)]
        items = np.zeros((len(words) // size, words_for(WORD_BITS * size)), np.uint64)
        items.view(np.uint32)[:, :size] = np.reshape(words, (-1, size))
        codes = unpack(items, widths(fields), signed=True)
        masks = np.array([-1 if form.signed else form.max_code for form in fields.values()])
        codes &= masks
        return codes

    def _frame(self, shape: tuple[int, ...], settings: Integers, blocks: list[_Block]) -> None:
        parameters = self._parameters
        states = np.concatenate([self._read(self._states, each.source, each) for each in blocks])
        constants = np.zeros((*states.shape[:2], len(parameters.constant_fields)), np.int64)
        ends = np.cumsum([block.beats for block in blocks])
        for block, end in zip(blocks, ends, strict=True):
            if block.constants and parameters.constant_fields:
                given = self._read(self._constants, block.constants, block)
                constants[end - block.beats : end] = given
        if parameters.uniform:
            results, flagged = self._diffuse(parameters.uniform, shape, settings, states, constants)
        else:
            assert parameters.generated
            cell = parameters.generated.cell
            results, flagged = self._step(cell, shape, settings, states, constants, blocks)
        self._registers["status"] |= int(Status.SATURATED) * flagged
        cells = np.zeros_like(states)
        _as_frame(cells, shape)[...] = results
        for block, own in zip(blocks, np.split(cells, ends[:-1]), strict=True):
            self._write(block, own)

    def _diffuse(
        self,
        array: ArrayParameters,
        shape: tuple[int, ...],
        settings: Integers,
        states: Integers,
        constants: Integers,
    ) -> tuple[Integers, bool]:
        low, high, flagged = array.state.min_code, array.state.max_code, False
        if constants.any():
            states = states + constants
            flagged = bool(states.min() < low or states.max() > high)
            states = (states - low & high - low) + low
        assert self._uniform
        layers = _as_frame(states, shape).astype(np.int32)
        layers, overflowed = self._uniform.run(Frame(layers), [settings])
        return layers.astype(np.int64), flagged or overflowed

    def _step(
        self,
        cell: Cell,
        shape: tuple[int, ...],
        settings: Integers,
        states: Integers,
        constants: Integers,
        blocks: list[_Block],
    ) -> tuple[Integers, bool]:
        parameters, first = self._parameters, blocks[0]
        corner = int(first.lines[0]), int(first.positions[0]), first.own_lines.tobytes()
        key = shape, corner, first.own_positions.tobytes()
        if key not in self._models or not np.array_equal(self._models[key][0], constants):
            coefficients = list(_as_frame(constants, shape))
            if parameters.tabled:
                rows = coefficients.pop(0) % parameters.table_rows
                for index, column in zip(parameters.tabled, self._table.T, strict=True):
                    coefficients.insert(index, column[rows])
            halo = self._halo(shape, blocks)
            self._models[key] = constants, CellModel(cell, Domain(shape), coefficients, halo=halo)
        model = self._models[key][1]
        for model.care in Care.FLAGS, Care.THOROUGH:
            model.load(_as_frame(states, shape))
            if not (overflowed := model.advance(settings[settings[:, 0] > 0, 1:])):
                break
        return model.layers, overflowed

    def _halo(self, shape: tuple[int, ...], blocks: list[_Block]) -> list[tuple[int, int]]:
        """The cells before and after the box that holds a frame's own beats, along each axis."""
        masks = [np.zeros((len(each.lines), len(each.positions)), bool) for each in blocks]
        for mask, block in zip(masks, blocks, strict=True):
            mask[np.ix_(block.own_lines, block.own_positions)] = True
        beats = np.concatenate([mask.ravel() for mask in masks]).reshape(*shape[:2], -1)
        cells = beats.repeat(self._parameters.array.lanes, axis=2)[..., : shape[2]]
        along = (np.ravel(cells.any(axis=tuple({0, 1, 2} - {axis}))) for axis in range(3))
        return [(int(each.argmax()), int(each[::-1].argmax())) for each in along]

    def _groups(self, packing: Packing, grid: int, numbers: Integers) -> Bytes:
        """The groups of the grid at that offset, if all `numbers` of them are in the region."""
        grid -= grid % self._parameters.word_bytes
        stop = grid + (int(numbers.max(initial=0)) + 1) * packing.group_bytes
        if stop > len(self._region):
            raise _BadProgramError
        return self._region[grid:stop].reshape(-1, packing.group_bytes)

    def _read(self, packing: Packing, grid: int, block: _Block) -> Integers:
        """`cells[beat, lane, field]`."""
        groups, places = np.divmod(block.positions, self._parameters.group)
        is_new = np.append(True, places[1:] == 0)
        numbers = np.add.outer(block.lines, groups[is_new])
        stored = self._groups(packing, grid, numbers)[numbers]
        self._count("words_read", stored.size)
        cells = packing.decode(stored)
        taken: Integers = cells.take((is_new.cumsum() - 1) * self._parameters.group + places, 1)
        return taken.reshape(block.beats, *cells.shape[2:])

    def _write(self, block: _Block, cells: Integers) -> None:
        lines = cells.reshape(len(block.lines), -1, *cells.shape[1:])
        start = block.own_positions[0]
        data = self._states.encode(lines[block.own_lines, start : start + len(block.own_positions)])
        firsts = block.lines[block.own_lines] + block.positions[start] // self._parameters.group
        numbers = np.add.outer(firsts, np.arange(data.shape[1]))
        self._groups(self._states, block.target, numbers)[numbers] = data
        self._count("words_written", data.size)
        if self._observer:
            for first, line in zip(firsts.tolist(), data, strict=True):
                self._observer(block.target + first * self._states.group_bytes, line.tobytes())

    def _count(self, register: str, size: int) -> None:
        words = self._registers[register] + size // self._parameters.word_bytes
        self._registers[register] = words % (1 << WORD_BITS)


def _as_frame(cells: Integers, shape: tuple[int, ...]) -> Integers:
    """A view of `cells[beat, lane, field]` as `[field, plane, row, column]`."""
    beats, lanes, fields = cells.shape
    rows = cells.reshape(*shape[:2], beats * lanes // prod(shape[:2]), fields)
    return np.moveaxis(rows[:, :, : shape[2]], -1, 0)
