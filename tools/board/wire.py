"""The host's end of the serial link: reads and writes that survive damaged and lost packets."""

import time
import zlib
from collections.abc import Mapping, Sequence

import serial

from hopcell.golden.spec import board as spec
from hopcell.golden.spec.errors import WorkError

ATTEMPTS = 10
# Allows for the latency of a USB adapter, on top of the time that the bytes take.
SPARE_SECONDS = 0.3
END, ESCAPE = bytes([spec.END]), bytes([spec.ESCAPE])
ESCAPES = {ESCAPE: ESCAPE + bytes([spec.ESCAPED_ESCAPE]), END: ESCAPE + bytes([spec.ESCAPED_END])}
MAX_BODY_BYTES = spec.MAX_PACKET_BYTES - spec.HEADER_BYTES - spec.CRC_BYTES - 1


def join_fields(layout: Mapping[str, int], **values: int) -> int:
    word = 0
    for name, width in reversed(list(layout.items())):
        word = word << width | values[name]
    return word


def split_fields(layout: Mapping[str, int], word: int) -> dict[str, int]:
    values = {}
    for name, width in layout.items():
        word, values[name] = divmod(word, 1 << width)
    return values


def frame(packet: bytes) -> bytes:
    packet += zlib.crc32(packet).to_bytes(spec.CRC_BYTES, "little")
    for special, escaped in ESCAPES.items():
        packet = packet.replace(special, escaped)
    return END + packet + END


def unframe(framed: bytes) -> bytes | None:
    """The packet between two ENDs, or None if it is damaged."""
    for special, escaped in reversed(ESCAPES.items()):
        framed = framed.replace(escaped, special)
    packet, crc = framed[: -spec.CRC_BYTES], framed[-spec.CRC_BYTES :]
    return packet if packet and zlib.crc32(packet) == int.from_bytes(crc, "little") else None


class Wire:
    """One request at a time. `sent` and `received` count bytes, and `resent` counts packets."""

    def __init__(self, port: serial.Serial) -> None:
        self._port, self._sequence, self._unread = port, 0, b""
        self.sent = self.received = self.resent = 0

    def write(self, target: int, address: int, words: Sequence[int], width: int) -> None:
        size = -(-width // 8)
        for first in range(0, len(words), MAX_BODY_BYTES // size):
            part = words[first : first + MAX_BODY_BYTES // size]
            body = b"".join(word.to_bytes(size, "big") for word in part)
            self._ask(target, address + first, size, 0, body)

    def read(self, target: int, count: int, width: int) -> list[int]:
        size, words = -(-width // 8), list[int]()
        while len(words) < count:
            data = self._ask(
                target, len(words), size, min(count - len(words), MAX_BODY_BYTES // size)
            )
            words += [
                int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)
            ]
        return words

    def _ask(self, target: int, address: int, size: int, reads: int, body: bytes = b"") -> bytes:
        self._sequence = (self._sequence + 1) % 256
        fields = {"target": target, "address": address, "reads": reads, "word_bytes": size}
        header = join_fields(spec.HEADER, sequence=self._sequence, **fields)
        request = frame(header.to_bytes(spec.HEADER_BYTES, "big") + body)
        seconds = SPARE_SECONDS + 20 * (len(request) + reads * size) / self._port.baudrate
        for attempt in range(ATTEMPTS):
            self._port.write(request)
            self.sent += len(request)
            self.resent += attempt > 0
            if reply := self._await(1 + reads * size, time.monotonic() + seconds):
                return reply[1:]
        raise WorkError(f"no board answers on {self._port.port} at {self._port.baudrate} baud")

    def _await(self, length: int, deadline: float) -> bytes | None:
        while time.monotonic() < deadline:
            data = self._port.read(max(self._port.in_waiting, 1))
            self.received += len(data)
            *frames, self._unread = (self._unread + data).split(END)
            for packet in map(unframe, frames):
                if packet and packet[0] == self._sequence and len(packet) == length:
                    return packet
        return None
