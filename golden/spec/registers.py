"""The one definition behind a core's AXI4-Lite port, its manifest entry and its C header."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

WORD_BITS = 32
WORD_BYTES = WORD_BITS // 8


@dataclass(frozen=True)
class Register:
    """One word of a register map. A map is a sequence of these, at consecutive addresses."""

    name: str
    description: str
    width: int = WORD_BITS
    writable: bool = False
    signed: bool = False
    reset: int = 0


def addresses(registers: Sequence[Register]) -> dict[str, int]:
    """The byte address of each register, by name."""
    return {register.name: index * WORD_BYTES for index, register in enumerate(registers)}


def signature_register(parameters: object) -> Register:
    """A constant by which a driver knows its own build: the CRC-32 of the parameters' `repr`."""
    checksum = zlib.crc32(ascii(parameters).encode())
    return Register("checksum", "The CRC-32 of the parameters of this build", reset=checksum)
