"""What a LiteX system with a Hopcell core and its host agree on. Addresses count bytes."""

from enum import IntEnum

UDP_PORT = 1234
WORD_BYTES = 4
# An Etherbone record counts its reads and its writes in one byte each.
RECORD_WORDS = 255

# The link answers for these Etherbone addresses, and the system's own bus for all others.
LINK_ORIGIN, LINK_BYTES = 0xA000_0000, 0x2000_0000

# Offsets in the link. From DRAM_START up, an offset is the same address in the DRAM.
REGISTERS, STATUS, MAILBOX = 0x0000, 0x1000, 0x2000
PAGE_BYTES = 0x1000
DRAM_START = 0x10_0000
# LiteX's BIOS tests the first 2 MiB of the DRAM, and may leave some of them in its cache.
RESERVED_BYTES = 0x40_0000

# "Hop" and the version of this protocol.
SIGNATURE = 0x486F_7001


class Status(IntEnum):
    """The words at STATUS."""

    SIGNATURE = 0
    TICKET = 1
    DRAM = 2
    MEMORY_START = 3
    MEMORY_END = 4


class Dram(IntEnum):
    """What the BIOS has reported: bit 0 is that it has finished, and bit 1 that it failed."""

    STARTING = 0
    READY = 1
    FAILED = 3


class Mailbox(IntEnum):
    """The words of a record written to MAILBOX, which is the only way to write anything.

    The link acts on a record only if its TICKET is the current one, and NEXT_TICKET then replaces
    that. So a record acts at most once, and only straight after the one that was sent before it.
    The words from DATA on go to the offsets from TARGET on.
    """

    TICKET = 0
    NEXT_TICKET = 1
    TARGET = 2
    DATA = 3
