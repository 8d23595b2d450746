"""Random jobs for the memory core, with the writes that the model makes.

A job is two exchanges. The first has the whole region as `m_axi_rdata`, the writes to the registers
that start the job, and the bursts that it must write. The second reads the registers at its end.
"""

from collections.abc import Iterable
from math import prod

import numpy as np

from hopcell.golden.beats import Exchange, from_integers
from hopcell.golden.cnn.cells.model import Domain
from hopcell.golden.cnn.memory.model import MemoryModel
from hopcell.golden.cnn.memory.program import Image, Job, Pass, compile_job
from hopcell.golden.cnn.memory.tiles import Layout
from hopcell.golden.cnn.sweeps import Integers
from hopcell.golden.cnn.vectors import random_settings
from hopcell.golden.registers import reads, writes
from hopcell.golden.spec.cnn.cell import PLANES
from hopcell.golden.spec.cnn.memory import PAGE_BYTES, MemoryParameters, Status
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.registers import WORD_BITS, addresses

# Not a multiple of any longer page, and with carries into the address's upper bits.
BASE = 0x8000_0000 - PAGE_BYTES
KINDS = 4


def memory_vectors(parameters: MemoryParameters, count: int, seed: int) -> list[Exchange]:
    """`count` jobs: on a periodic grid, a whole one and a long one, and one that overflows."""
    random, exchanges = np.random.default_rng(seed), []
    for number in range(count):
        domain = _domain(parameters, number % KINDS, random)
        job = random_job(parameters, domain, random, wild=number % KINDS == KINDS - 1)
        exchanges += _exchanges(parameters, compile_job(parameters, job), number + 1)
    return exchanges


def _domain(parameters: MemoryParameters, kind: int, random: np.random.Generator) -> Domain:
    array, solid = parameters.array, parameters.reach[PLANES] > 0
    shape = [int(each) for each in random.integers(1, (4 if solid else 2, 5, 12))]
    periodic = [kind == 0 and length > 1 for length in shape]
    if kind == 1:
        # Long enough for one pass to follow another through the array.
        outer = PLANES if solid else 1
        beats = prod(shape[outer + 1 : -1]) * -(-shape[-1] // array.lanes)
        shape[outer] = (
            6 * (array.stages + 1) * max(parameters.reach) + 2 * parameters.group // beats
        )
    elif kind == 2:
        shape[1:] = min(shape[1], 2), shape[2] + array.columns
    domain = Domain(tuple(shape), tuple(periodic))
    return domain if Layout(parameters, domain).tiling(1) else Domain((1, 1, 1))


def random_job(
    parameters: MemoryParameters, domain: Domain, random: np.random.Generator, wild: bool = False
) -> Job:
    """Three passes, the first two equal, and two snapshots. `wild` codes fill their formats."""
    array, depth = parameters.array, Layout(parameters, domain).depth

    def codes(forms: Iterable[Format], shape: tuple[int, ...]) -> Integers:
        forms = list(forms)
        values = np.empty((len(forms), *shape), np.int64)
        for target, form in zip(values, forms, strict=True):
            spare = 0 if wild or not form.signed else min(form.width // 4, 6)
            target[...] = random.integers(
                form.min_code >> spare, (form.max_code >> spare) + 1, shape
            )
        return values

    def settings(steps: int) -> Integers:
        if parameters.uniform:
            chosen = random_settings(parameters.uniform, random, wild)
        else:
            chosen = codes(array.setting_fields.values(), (array.stages,)).T.copy()
            chosen[:, 0] = 1
        chosen[steps:] = 0
        return chosen

    fields, rest = parameters.constant_fields, int(random.integers(1, depth + 1))
    constants = [list(codes(fields.values(), domain.shape))] if fields else []
    equal, given = settings(depth), 0 if fields else None
    passes = [Pass(equal, depth), Pass(equal, depth, given, is_snapshot=True)]
    passes.append(Pass(settings(rest), rest, given, is_snapshot=True))
    table = codes(parameters.table_fields.values(), (parameters.table_rows,)).T
    start = codes(parameters.state_fields.values(), domain.shape)
    return Job(domain, start, passes, constants, table if parameters.tabled else None)


def _exchanges(parameters: MemoryParameters, image: Image, number: int) -> list[Exchange]:
    registers, size = parameters.registers, parameters.word_bytes
    burst_bytes, offsets = parameters.longest_burst * size, addresses(registers)
    base = BASE + (1 << WORD_BITS) * (parameters.address_width > WORD_BITS)
    starts, lengths, written = list[int](), list[int](), bytearray()

    def observe(offset: int, data: bytes) -> None:
        written.extend(data)
        end = offset + len(data)
        while offset < end:
            stop = min(offset - offset % burst_bytes + burst_bytes, end)
            starts.append(base + offset)
            lengths.append((stop - offset) // size - 1)
            offset = stop

    def words(data: bytes | bytearray) -> list[int]:
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    model = MemoryModel(parameters, image.size, observe)
    for offset, data in image.parts.items():
        model.write_memory(offset, data)
    region = from_integers(words(model.read_memory(0, image.size)), parameters.bus_width)
    setup = {"base": BASE, "base_high": base >> WORD_BITS, "size": image.size}
    setup |= {"program": image.program, "interrupt_enable": 1, "acknowledged": number - 1}
    for name, value in (setup | {"start": 1}).items():
        model.write_register(offsets[name], value)
    while model.read_register(offsets["status"]) & Status.BUSY:
        model.wait()
    start = writes(registers, setup | {"start": number})
    bursts = {
        "m_axi_awaddr": from_integers(starts, parameters.address_width),
        "m_axi_awlen": from_integers(lengths, 8),
        "m_axi_wdata": from_integers(words(written), parameters.bus_width),
    }
    ended = {name: model.read_register(offsets[name]) for name in ("status", "words_written")}
    return [
        Exchange({**start.send, "m_axi_rdata": region}, {**bursts, **start.expect}),
        reads(registers, ended | {"finished": number}),
    ]
