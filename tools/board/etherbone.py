"""The host's end of Etherbone: transfers that survive lost, repeated and late packets.

The packets are those that `liteeth.frontend.etherbone` takes: one record each, of only writes or
only reads, since LiteEth mishandles a record that has both. Writes get no reply, so the host reads
the link's ticket to learn how far they have got.
"""

import ipaddress
import re
import secrets
import socket
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Protocol

import numpy as np

from hopcell.golden.spec import etherbone as spec
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.etherbone import RECORD_WORDS, WORD_BYTES, Mailbox, Status

# The magic number, version 1, 32-bit addresses and data, padding, no flags, and all four bytes.
HEADER = bytes.fromhex("4e6f 10 44 00000000 00 0f")
# After the header: the counts of writes and of reads, and the address to write to or reply to.
RECORD = struct.Struct(">BBI")
DATA_BYTES = (RECORD_WORDS - Mailbox.DATA) * WORD_BYTES
LONGEST_PACKET = 2048
WORD_MASK = 0xFFFF_FFFF
TICKET_OFFSET = spec.STATUS + Status.TICKET * WORD_BYTES

# Packets under way. The board has room for the least, and the most cover a round trip of 0.25 ms.
LEAST_WINDOW, FIRST_WINDOW, MOST_WINDOW = 4, 12, 32
WRITES_PER_CHECK = 4
# The wait for a reply doubles from the first to the longest, and the host gives up after PATIENCE.
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS, PATIENCE_SECONDS = 0.05, 1.0, 8.0
CLAIM_ATTEMPTS = 32


class Datagrams(Protocol):
    """A way to one board, which may lose, repeat and delay packets."""

    name: str

    def send(self, packet: bytes) -> None: ...

    def receive(self, seconds: float) -> bytes | None:
        """The next packet, or None if none comes in that time."""

    def pause(self, seconds: float) -> None: ...


def parse_address(address: str) -> tuple[str, int]:
    """The IPv4 address and the UDP port in `ADDRESS` or `ADDRESS:PORT`."""
    host, has_port, port = address.strip().partition(":")
    if has_port and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 1 << 16):
        raise InputError(f"{port!r} is not a UDP port")
    return check_ip(host), int(port or spec.UDP_PORT)


def check_ip(text: str) -> str:
    try:
        address = ipaddress.IPv4Address(text)
    except ValueError:
        raise InputError(f"{text!r} is not an IPv4 address of four numbers") from None
    if address.is_unspecified or address.is_multicast or address.is_reserved:
        raise InputError(f"{text} is not the address of one board")
    return str(address)


def reply_port(host: str, port: int) -> int:
    """LiteEth replies to its own port's number. On loopback the peer has that, so any will do."""
    return 0 if ipaddress.IPv4Address(host).is_loopback else port


@contextmanager
def open_udp(address: str) -> Iterator[Datagrams]:
    host, port = parse_address(address)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as connection:
        try:
            # Otherwise `connect` picks a free port, on the one interface that leads to the peer.
            if local_port := reply_port(host, port):
                connection.bind(("", local_port))
            connection.connect((host, port))
        except OSError as error:
            raise WorkError(f"cannot use UDP port {port} for {host}: {error.strerror}") from None
        yield _Udp(connection, f"{host}:{port}")


class _Udp:
    """Errors that ICMP reports count as lost packets, since a starting board causes them."""

    def __init__(self, connection: socket.socket, name: str) -> None:
        self._connection, self.name = connection, name

    def send(self, packet: bytes) -> None:
        with suppress(OSError):
            self._connection.send(packet)

    def receive(self, seconds: float) -> bytes | None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._connection.settimeout(left)
            with suppress(OSError):
                return self._connection.recv(LONGEST_PACKET)
        return None

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)


class _Window:
    """Additive increase and multiplicative decrease, as in TCP's congestion avoidance."""

    def __init__(self) -> None:
        self._size = float(FIRST_WINDOW)

    def __int__(self) -> int:
        return int(self._size)

    def grow(self, packets: int) -> None:
        self._size = min(self._size + packets / self._size, MOST_WINDOW)

    def shrink(self) -> None:
        self._size = max(self._size * 0.75, LEAST_WINDOW)


class Etherbone:
    """Reads and writes at the link's offsets. `resent` counts the packets that went again."""

    def __init__(self, datagrams: Datagrams) -> None:
        self._datagrams = datagrams
        # Random, so that no packet of an earlier host counts as one of ours.
        self._tag, self._ticket = secrets.randbits(32), secrets.randbits(32)
        self._waited = 0.0
        self.resent = 0

    def status(self) -> dict[Status, int]:
        words = np.frombuffer(self._read(spec.STATUS, len(Status)), ">u4")
        return dict(zip(Status, map(int, words), strict=True))

    def claim(self) -> None:
        """Swap the link's ticket for ours, which voids whatever other hosts have under way."""
        for _ in range(CLAIM_ATTEMPTS):
            if (ticket := self._read_ticket()) == self._ticket:
                return
            self._datagrams.send(_mail(ticket, self._ticket, spec.REGISTERS, b""))
        raise WorkError(f"another host is using the board at {self._datagrams.name}")

    def read(self, offset: int, size: int) -> bytes:
        """`size` bytes in the memory's own order. Both numbers are multiples of four."""
        data = self._read(offset, size // WORD_BYTES)
        self._count_done(self._read_ticket(), 0)
        return _swap_bytes(data)

    def write(self, blocks: Sequence[tuple[int, bytes]]) -> None:
        """Write each block at its offset, once and in order, by the go-back-N protocol."""
        records = [
            (offset + start, words[start : start + DATA_BYTES])
            for offset, words in ((offset, _swap_bytes(data)) for offset, data in blocks)
            for start in range(0, len(words), DATA_BYTES)
        ]
        done = sent = 0
        # For each check of the ticket under way, the records that were sent before it.
        checks: dict[int, int] = {}
        window, self._waited = _Window(), 0.0
        while done < len(records):
            end = min(done + int(window), len(records))
            while sent < end:
                ticket = self._ticket + sent
                self._datagrams.send(_mail(ticket, ticket + 1, *records[sent]))
                sent += 1
                if sent % WRITES_PER_CHECK == 0 or sent == end:
                    checks[self._ask(TICKET_OFFSET, 1)] = sent
            tag, data = self._await(dict.fromkeys(checks, 1))
            if tag is not None:
                taken = self._count_done(int.from_bytes(data, "big"), len(records))
                if taken > done:
                    window.grow(taken - done)
                    done, self._waited = taken, 0.0
                if checks.pop(tag) <= done:
                    sent = max(sent, done)
                    continue
                # Checks that come through while no write does must also end in an error.
                self._count_wait(FIRST_WAIT_SECONDS)
            self.resent += max(sent - done, 0)
            sent = done
            checks.clear()
            window.shrink()
        self._ticket = self._ticket + len(records) & WORD_MASK

    def _read(self, offset: int, count: int) -> bytes:
        """`count` words, highest byte first. Only what is lost is asked for again."""
        starts = range(0, count, RECORD_WORDS)
        unasked, parts = list(reversed(starts)), dict[int, bytes]()
        # The first word of each request under way, oldest first.
        asked: dict[int, int] = {}
        sizes: dict[int, int] = {}
        window, self._waited = _Window(), 0.0
        while len(parts) < len(starts):
            while unasked and len(asked) < int(window):
                start = unasked.pop()
                size = min(count - start, RECORD_WORDS)
                new_tag = self._ask(offset + start * WORD_BYTES, size)
                asked[new_tag], sizes[new_tag] = start, size
            tag, data = self._await(sizes)
            if tag == next(iter(asked)):
                window.grow(1)
            else:
                window.shrink()
            # The board answers in order, so requests before the one answered count as lost.
            for oldest in list(asked):
                start, _ = asked.pop(oldest), sizes.pop(oldest)
                if oldest == tag:
                    parts[start], self._waited = data, 0.0
                    break
                unasked.append(start)
                self.resent += 1
        return b"".join(parts[start] for start in starts)

    def _read_ticket(self) -> int:
        return int.from_bytes(self._read(TICKET_OFFSET, 1), "big")

    def _count_done(self, ticket: int, most: int) -> int:
        """How many records the link has taken since ours was its ticket."""
        if (done := ticket - self._ticket & WORD_MASK) > most:
            raise WorkError(
                f"the board at {self._datagrams.name} was reset, or another host has taken it"
            )
        return done

    def _ask(self, offset: int, count: int) -> int:
        """Send a request for `count` words, and return the tag that its reply will have."""
        self._tag = self._tag + 1 & WORD_MASK
        first = spec.LINK_ORIGIN + offset
        addresses = np.arange(first, first + count * WORD_BYTES, WORD_BYTES).astype(">u4")
        self._datagrams.send(HEADER + RECORD.pack(0, count, self._tag) + addresses.tobytes())
        return self._tag

    def _await(self, sizes: dict[int, int]) -> tuple[int | None, bytes]:
        """The tag and the words of a reply to one of these requests, or None after a wait."""
        seconds = min(FIRST_WAIT_SECONDS + self._waited, LONGEST_WAIT_SECONDS)
        while (packet := self._datagrams.receive(seconds)) is not None:
            data = packet[len(HEADER) + RECORD.size :]
            if data and packet[:2] == HEADER[:2]:
                count, _, tag = RECORD.unpack_from(packet, len(HEADER))
                if count == sizes.get(tag) and len(data) == count * WORD_BYTES:
                    return tag, data
        self._count_wait(seconds)
        return None, b""

    def _count_wait(self, seconds: float) -> None:
        self._waited += seconds
        if self._waited > PATIENCE_SECONDS:
            raise WorkError(f"no board answers at {self._datagrams.name}")


def _mail(ticket: int, next_ticket: int, target: int, words: bytes) -> bytes:
    count = Mailbox.DATA + len(words) // WORD_BYTES
    record = RECORD.pack(count, 0, spec.LINK_ORIGIN + spec.MAILBOX)
    heading = struct.pack(">III", ticket & WORD_MASK, next_ticket & WORD_MASK, target)
    return b"".join([HEADER, record, heading, words])


def _swap_bytes(data: bytes) -> bytes:
    """Etherbone sends a word's highest byte first, and the memory holds its lowest first."""
    return np.frombuffer(data, np.uint32).byteswap().tobytes()
