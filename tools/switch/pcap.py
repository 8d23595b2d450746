"""Reads the times, sizes and addresses of packets from a pcap or pcapng capture."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hopcell.golden.spec.errors import InputError
from hopcell.tools.console import note
from hopcell.tools.files import MAX_TEXT_BYTES, read_bytes

# A pcap file's first word, and the nanoseconds in one unit of its timestamps.
PCAP_MAGIC = {0xA1B2C3D4: 1000, 0xA1B23C4D: 1}
SECOND = 10**9
# No capture program writes a longer record, so a length above this is damage and not a cut.
MAX_RECORD_BYTES = 1 << 24
SECTION_BLOCK, INTERFACE_BLOCK, SIMPLE_PACKET_BLOCK, PACKET_BLOCK = 0x0A0D0D0A, 1, 3, 6
BYTE_ORDER_MAGIC, RESOLUTION_OPTION = 0x1A2B3C4D, 9
GZIP_MAGIC = b"\x1f\x8b"
ETHERNET = 1
# Where the IP header starts, by link type: loopback, raw IP, and Linux's two cooked headers.
IP_OFFSETS = {0: 4, 108: 4, 101: 0, 228: 0, 229: 0, 113: 16, 276: 20}
VLAN_TYPES, IP_TYPES = (b"\x81\x00", b"\x88\xa8"), (b"\x08\x00", b"\x86\xdd")


@dataclass(frozen=True)
class Packet:
    """`size` is its bytes on the wire, however few were captured. A group `target` is None.

    Addresses are those of IP if it has any, since all traffic through a router has the same two
    Ethernet addresses. `priority` is that of its VLAN tag.
    """

    nanoseconds: int
    size: int
    source: bytes
    target: bytes | None
    priority: int


def read_capture(path: Path | str) -> list[Packet]:
    """The packets of a capture, which may be compressed with gzip, in order of time."""
    raw = read_bytes(Path(path))
    if raw.startswith(GZIP_MAGIC):
        raw = _unzipped(raw, path)
    is_pcapng = raw[:4] == struct.pack("<I", SECTION_BLOCK)
    try:
        records = _pcapng_records(raw, path) if is_pcapng else _pcap_records(raw, path)
        packets = [_packet(*record, path) for record in records if record[2]]
    except (struct.error, IndexError):
        raise InputError(f"{path} is damaged: the length of a record is wrong") from None
    if not packets:
        raise InputError(f"{path} holds no packets")
    return sorted(packets, key=lambda packet: packet.nanoseconds)


def _unzipped(raw: bytes, path: object) -> bytes:
    capture = bytearray()
    while raw.startswith(GZIP_MAGIC):
        member = zlib.decompressobj(16 + zlib.MAX_WBITS)
        try:
            capture += member.decompress(raw, MAX_TEXT_BYTES + 1 - len(capture))
        except zlib.error as error:
            raise InputError(f"{path} is damaged: {error}") from None
        if len(capture) > MAX_TEXT_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_TEXT_BYTES:,} bytes")
        raw = member.unused_data
    return bytes(capture)


Record = tuple[int, int, int, bytes]


def _pcap_records(raw: bytes, path: object) -> Iterator[Record]:
    """Link type, time, size and captured bytes. A capture that was cut off ends at the cut."""
    for order in "<>":
        magic, link = struct.unpack_from(f"{order}I16xI", raw.ljust(24))
        if magic in PCAP_MAGIC:
            break
    else:
        raise InputError(f"{path} is not a pcap or pcapng capture")
    header, at = struct.Struct(f"{order}4I"), 24
    while at + header.size <= len(raw):
        seconds, fraction, captured, size = header.unpack_from(raw, at)
        at += header.size + captured
        if captured > MAX_RECORD_BYTES:
            raise IndexError
        if at <= len(raw):
            time = seconds * SECOND + fraction * PCAP_MAGIC[magic]
            yield link & 0xFFFF, time, size, raw[at - captured : at]
    _note_cut(at, raw, path)


def _note_cut(end: int, raw: bytes, path: object) -> None:
    if end != len(raw):
        note(f"{path} ends in the middle of a packet. Those before it are used.")


def _pcapng_records(raw: bytes, path: object) -> Iterator[Record]:
    at, order, time = 0, "<", 0
    interfaces: list[tuple[int, int]] = []
    while at + 12 <= len(raw):
        if raw[at : at + 4] == raw[:4]:
            order = "<" if raw[at + 8 : at + 12] == struct.pack("<I", BYTE_ORDER_MAGIC) else ">"
            interfaces = []
        kind, length = struct.unpack_from(f"{order}2I", raw, at)
        if not 12 <= length <= MAX_RECORD_BYTES:
            raise IndexError
        body, at = raw[at + 8 : at + length - 4], at + length
        if at > len(raw):
            break
        if kind == INTERFACE_BLOCK:
            link = struct.unpack_from(f"{order}H", body)[0]
            interfaces.append((link, _ticks_per_second(body[8:], order)))
        elif kind == PACKET_BLOCK:
            interface, high, low, captured, size = struct.unpack_from(f"{order}5I", body)
            link, ticks_per_second = interfaces[interface]
            time = (high << 32 | low) * SECOND // ticks_per_second
            yield link, time, size, body[20 : 20 + captured]
        elif kind == SIMPLE_PACKET_BLOCK:
            yield interfaces[0][0], time, struct.unpack_from(f"{order}I", body)[0], body[4:]
    _note_cut(at, raw, path)


def _ticks_per_second(options: bytes, order: str) -> int:
    """The resolution of an interface's timestamps."""
    at = 0
    while at + 4 <= len(options):
        code, length = struct.unpack_from(f"{order}2H", options, at)
        if code == RESOLUTION_OPTION:
            return int((2 if options[at + 4] & 0x80 else 10) ** (options[at + 4] & 0x7F))
        at += 4 + length + -length % 4
    return 10**6


def _packet(link: int, nanoseconds: int, size: int, data: bytes, path: object) -> Packet:
    source, target, is_group, priority = b"", b"", False, 0
    if link == ETHERNET:
        target, source, at = data[:6], data[6:12], 12
        is_group = bool(data) and bool(data[0] & 1)
        if data[at : at + 2] in VLAN_TYPES:
            priority = int.from_bytes(data[at + 2 : at + 3]) >> 5
        while data[at : at + 2] in VLAN_TYPES:
            at += 4
        header = data[at + 2 :] if data[at : at + 2] in IP_TYPES else b""
    elif link in IP_OFFSETS:
        header = data[IP_OFFSETS[link] :]
    else:
        raise InputError(f"{path} has link type {link}, which is not Ethernet, Linux or raw IP")
    if len(header) >= 20 and header[0] >> 4 == 4:
        source, target, is_group = header[12:16], header[16:20], is_group or header[16] >= 224
    elif len(header) >= 40 and header[0] >> 4 == 6:
        source, target, is_group = header[8:24], header[24:40], is_group or header[24] == 0xFF
    return Packet(nanoseconds, size, source, None if is_group else target, priority)
