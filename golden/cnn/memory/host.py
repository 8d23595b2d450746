"""The host's part in a job: upload, start, wait and download. The same on every backend."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Protocol

from hopcell.golden.cnn.memory.program import Image, Job, compile_job
from hopcell.golden.cnn.memory.storage import Packing
from hopcell.golden.cnn.sweeps import Integers
from hopcell.golden.spec.cnn.memory import JOB_NUMBER_BITS, MemoryParameters, Status
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.registers import WORD_BITS, addresses

# Waits in a row in which no word moves, after which a job has stalled.
PATIENCE = 50
FAULTS = {
    Status.BUS_ERROR: "the memory answered the core with an error",
    Status.BAD_PROGRAM: "the core found its program damaged; is its memory used by something else?",
    Status.STOPPED: "something else stopped the core's job",
}


class MemorySystem(Protocol):
    """A memory core with its memory: the model, a simulator or a board.

    The core may use `size` bytes from the address `base`, which is a multiple of 4,096. Offsets in
    memory are from there, and they and the lengths are multiples of the bus's word.
    """

    base: int
    size: int

    def write_memory(self, offset: int, data: bytes) -> None: ...

    def read_memory(self, offset: int, length: int) -> bytes: ...

    def write_register(self, offset: int, word: int) -> None: ...

    def read_register(self, offset: int) -> int: ...

    def wait(self) -> None:
        """Let the core run until its interrupt, or for a short while."""


@dataclass
class Usage:
    """What the jobs so far have taken. `clocks` are of the bus, and the model counts none."""

    jobs: int = 0
    passes: int = 0
    clocks: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    bytes_uploaded: int = 0
    bytes_downloaded: int = 0
    upload_seconds: float = 0.0
    run_seconds: float = 0.0
    download_seconds: float = 0.0


class Host:
    """Runs jobs on a `system` whose core has these `parameters`, and adds them to the `usage`."""

    def __init__(
        self, parameters: MemoryParameters, system: MemorySystem, usage: Usage | None = None
    ) -> None:
        self.parameters, self.usage, self._system = parameters, usage or Usage(), system
        self._offsets = addresses(parameters.registers)
        if self._read("checksum") != parameters.registers[0].reset:
            raise InputError("the core was built from other parameters; give its manifest")

    def run(
        self, job: Job, progress: Callable[[float], None] = lambda share: None
    ) -> list[Integers] | None:
        """The layers' codes at each of the job's snapshots, or None if a cell overflowed."""
        return self.run_image(compile_job(self.parameters, job, self._system.size), progress)

    def run_image(
        self, image: Image, progress: Callable[[float], None] = lambda share: None
    ) -> list[Integers] | None:
        """As `run`, for a job that is already compiled."""
        system, usage = self._system, self.usage
        # An earlier host may have left a job running.
        self.stop()
        started = perf_counter()
        for offset, data in image.parts.items():
            system.write_memory(offset, data)
            usage.bytes_uploaded += len(data)
        usage.upload_seconds += perf_counter() - started
        if self._execute(image, progress) & Status.SATURATED:
            return None
        packing, snapshots = Packing(self.parameters, self.parameters.state_fields), []
        for offset in image.snapshots:
            started = perf_counter()
            data = system.read_memory(offset, image.layout.groups * packing.group_bytes)
            usage.download_seconds += perf_counter() - started
            usage.bytes_downloaded += len(data)
            snapshots.append(packing.grid_codes(image.layout, data))
        return snapshots

    def stop(self) -> None:
        """Abandon the job that is running, if one is."""
        for _ in range(PATIENCE):
            if not self._read("status") & Status.BUSY:
                return
            self._write(stop=self._next_job())
            self._system.wait()
        raise WorkError("the core does not stop: its memory or its array's clock is dead")

    def _execute(self, image: Image, progress: Callable[[float], None]) -> Status:
        usage, started, number = self.usage, perf_counter(), self._next_job()
        high, low = divmod(self._system.base, 1 << WORD_BITS)
        self._write(base=low, base_high=high, size=image.size, program=image.program)
        self._write(acknowledged=self._read("finished"), interrupt_enable=1, start=number)
        try:
            read, written = self._follow(number, image.words, progress)
        except KeyboardInterrupt:
            self.stop()
            raise
        self._write(acknowledged=number)
        status = Status(self._read("status"))
        for flag, message in FAULTS.items():
            if status & flag:
                raise WorkError(message)
        usage.jobs, usage.passes = usage.jobs + 1, usage.passes + image.passes
        usage.clocks += self._read("clocks") + (self._read("clocks_high") << WORD_BITS)
        usage.bytes_read += read * self.parameters.word_bytes
        usage.bytes_written += written * self.parameters.word_bytes
        usage.run_seconds += perf_counter() - started
        return status

    def _follow(self, number: int, words: int, progress: Callable[[float], None]) -> list[int]:
        """Wait for the job's end. Returns the words that it read and wrote."""
        totals, still = [0, 0], 0
        while still < PATIENCE:
            self._system.wait()
            has_ended, before = self._read("finished") == number, sum(totals)
            for index, name in enumerate(("words_read", "words_written")):
                totals[index] += (self._read(name) - totals[index]) % (1 << WORD_BITS)
            if has_ended:
                return totals
            still = 0 if sum(totals) > before else still + 1
            progress(totals[1] / words)
        self.stop()
        raise WorkError(f"the core stalled after it had written {totals[1]:,} of {words:,} words")

    def _next_job(self) -> int:
        return (self._read("finished") + 1) % (1 << JOB_NUMBER_BITS)

    def _read(self, name: str) -> int:
        return self._system.read_register(self._offsets[name])

    def _write(self, **values: int) -> None:
        for name, value in values.items():
            self._system.write_register(self._offsets[name], value)
