"""The Ethernet frames that a host's network stack would exchange with the simulated system."""

import ipaddress
import struct
import zlib

from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.etherbone import UDP_PORT

PREAMBLE = bytes.fromhex("55555555555555d5")
SHORTEST_FRAME, CHECK_BYTES = 60, 4
IPV4, ARP, UDP = 0x0800, 0x0806, 17
ETHERNET_HEADER, UDP_HEADER = struct.Struct(">6s6sH"), struct.Struct(">HHHH")
IP_HEADER = struct.Struct(">BBHHHBBH4s4s")
# Ethernet and IPv4, the lengths of their addresses, and the code of a reply (RFC 826).
ARP_REPLY = bytes.fromhex("0001 0800 06 04 0002")

# They exist only inside these frames. The addresses are reserved for documentation (RFC 5737).
SIMULATED_IP, HOST_IP = "192.0.2.50", "192.0.2.100"
_BOARD, _HOST = (ipaddress.IPv4Address(ip).packed for ip in (SIMULATED_IP, HOST_IP))
_BOARD_MAC, _HOST_MAC = bytes.fromhex("10e2d5000000"), bytes.fromhex("020000000001")


def udp_frame(payload: bytes) -> bytes:
    datagram = UDP_HEADER.pack(UDP_PORT, UDP_PORT, UDP_HEADER.size + len(payload), 0) + payload

    def header(checksum: int) -> bytes:
        length = IP_HEADER.size + len(datagram)
        return IP_HEADER.pack(0x45, 0, length, 0, 0, 64, UDP, checksum, _HOST, _BOARD)

    # The ones' complement sum of 16-bit words is the number modulo 0xFFFF (RFC 1071).
    return _frame(IPV4, header(-int.from_bytes(header(0), "big") % 0xFFFF) + datagram)


def arp_reply_frame() -> bytes:
    return _frame(ARP, ARP_REPLY + _HOST_MAC + _HOST + _BOARD_MAC + _BOARD)


def udp_payload(frame: bytes) -> bytes | None:
    """What a frame from the system carries, or None if it asks for the host's address."""
    body, check = frame[len(PREAMBLE) : -CHECK_BYTES], frame[-CHECK_BYTES:]
    if not frame.startswith(PREAMBLE) or _check(body) != check:
        raise WorkError("the simulated system sent a damaged frame")
    target, _, kind = ETHERNET_HEADER.unpack_from(body)
    if kind == ARP:
        return None
    *_, target_ip = IP_HEADER.unpack_from(body, ETHERNET_HEADER.size)
    datagram = body[ETHERNET_HEADER.size + IP_HEADER.size :]
    source_port, target_port, length, _ = UDP_HEADER.unpack_from(datagram)
    if (target, target_ip, source_port, target_port) != (_HOST_MAC, _HOST, UDP_PORT, UDP_PORT):
        raise WorkError("the simulated system sent a packet that would not reach its host")
    return datagram[UDP_HEADER.size : length]


def _frame(kind: int, payload: bytes) -> bytes:
    body = (ETHERNET_HEADER.pack(_BOARD_MAC, _HOST_MAC, kind) + payload).ljust(
        SHORTEST_FRAME, b"\0"
    )
    return PREAMBLE + body + _check(body)


def _check(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(CHECK_BYTES, "little")
