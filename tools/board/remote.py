"""The `--memory` core of a LiteX system and its DRAM, over Etherbone."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from hopcell.golden.spec import etherbone as spec
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.etherbone import WORD_BYTES, Dram, Status
from hopcell.tools.board.etherbone import Datagrams, Etherbone, open_udp
from hopcell.tools.board.litex_designs import Clocks

# Each pause between polls is a little longer than the last, so a short job is soon seen to end.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, PAUSE_GROWTH = 20e-6, 5e-3, 1.25
# The BIOS takes some seconds from power-up to train and test the DRAM.
START_SECONDS, START_POLL_SECONDS = 30.0, 0.1


@contextmanager
def open_remote(parameters: object, address: str | None) -> Iterator["RemoteMemory"]:
    """The board at `address`, or with None the simulated system."""
    opening: AbstractContextManager[Datagrams]
    if address is None:
        from hopcell.tools.board.simulated import open_simulated

        opening = open_simulated(parameters, Clocks())
    else:
        opening = open_udp(address)
    with opening as datagrams:
        yield RemoteMemory(datagrams)


class RemoteMemory:
    """A `MemorySystem`. It writes nothing until it knows that the board has the link."""

    def __init__(self, datagrams: Datagrams) -> None:
        self._datagrams, self._pause = datagrams, FIRST_PAUSE_SECONDS
        self.link = Etherbone(datagrams)
        status = self.link.status()
        if status[Status.SIGNATURE] != spec.SIGNATURE:
            raise InputError(f"the board at {datagrams.name} has no core of this Hopcell release")
        self._await_dram(status[Status.DRAM])
        self.base = status[Status.MEMORY_START]
        self.size = status[Status.MEMORY_END] - self.base
        self.link.claim()

    def write_memory(self, offset: int, data: bytes) -> None:
        self.link.write([(self._address(offset, len(data)), data)])

    def read_memory(self, offset: int, length: int) -> bytes:
        return self.link.read(self._address(offset, length), length)

    def write_register(self, offset: int, word: int) -> None:
        self.link.write([(spec.REGISTERS + offset, word.to_bytes(WORD_BYTES, "little"))])
        self._pause = FIRST_PAUSE_SECONDS

    def read_register(self, offset: int) -> int:
        return int.from_bytes(self.link.read(spec.REGISTERS + offset, WORD_BYTES), "little")

    def wait(self) -> None:
        self._datagrams.pause(self._pause)
        self._pause = min(self._pause * PAUSE_GROWTH, LONGEST_PAUSE_SECONDS)

    def _address(self, offset: int, length: int) -> int:
        if not 0 <= offset <= self.size - length or (offset | length) % WORD_BYTES:
            raise InputError(
                f"{length:,} bytes at {offset:,} are not whole words within the board's "
                f"{self.size:,} bytes"
            )
        return self.base + offset

    def _await_dram(self, state: int) -> None:
        for _ in range(round(START_SECONDS / START_POLL_SECONDS)):
            if state == Dram.READY:
                return
            if state == Dram.FAILED:
                raise WorkError("the board's DRAM failed its test; the serial console says more")
            self._datagrams.pause(START_POLL_SECONDS)
            state = self.link.status()[Status.DRAM]
        raise WorkError("the board's BIOS has not set up the DRAM; the serial console says more")
