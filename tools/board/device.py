"""A core on a board, as a `Device`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import serial

from hopcell.golden.beats import Beats, from_integers, to_integers
from hopcell.golden.spec import board as spec
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.ports import Channel, channels
from hopcell.tools.board.system import identity_of
from hopcell.tools.board.wire import Wire, join_fields, split_fields
from hopcell.tools.flow.design import top_of

# After this many polls in a row with no beat moved, the core counts as hung.
MAX_IDLE_POLLS = 200
POLL_SECONDS = 0.02


@contextmanager
def open_board(parameters: object, port: str, baud: int = spec.DEFAULT_BAUD) -> Iterator["Board"]:
    """The board on a serial `port`, which must hold the bitstream of these `parameters`."""
    spec.bridge_baud(baud)
    try:
        connection = serial.Serial(port, baud, timeout=POLL_SECONDS, exclusive=True)
    except (serial.SerialException, ValueError) as error:
        raise InputError(f"cannot open the serial port {port}: {error}") from None
    with connection:
        yield Board(Wire(connection), channels(top_of(parameters).ports), identity_of(parameters))


@dataclass
class _Transfer:
    """A channel's part of an exchange: `left` beats not yet ordered, and `ordered` under way."""

    left: int
    words: list[int] = field(default_factory=list)
    ordered: int = 0


class Board:
    """A `Looping` device. It has no pauses to add, and does not count clocks."""

    clocks = 0

    def __init__(self, wire: Wire, core: Sequence[Channel], identity: int) -> None:
        self.wire, self._channels = wire, list(core)
        about = split_fields(spec.ABOUT, *wire.read(spec.BOARD, 1, sum(spec.ABOUT.values())))
        if about["identity"] != identity:
            raise InputError(
                "the board holds another core: give `hopcell bitstream` the same problem or "
                "template, and the same core flags"
            )
        self.grid_beats, self._other_beats = about["grid_beats"], about["other_beats"]
        self._number = {channel.prefix: number for number, channel in enumerate(core)}
        wire.write(spec.BOARD, 0, [0], 8)

    def exchange(
        self,
        send: Mapping[str, Beats],
        receive: Mapping[str, int],
        *,
        idle: float = 0.0,
        stall: float = 0.0,
    ) -> dict[str, Beats]:
        transfers = {}
        for number, channel in enumerate(self._channels):
            words = _joined(channel, send)
            wanted = max(receive.get(port.name, 0) for port in channel.payload)
            transfers[number] = _Transfer(len(words) or wanted, words)
        self._finish(transfers)
        beats = {}
        for channel, transfer in zip(self._channels, transfers.values(), strict=True):
            widths = {port.name: port.width for port in channel.payload}
            for name in widths.keys() & receive.keys():
                values = [split_fields(widths, word)[name] for word in transfer.words]
                beats[name] = from_integers(values, widths[name])
        return beats

    def loop(
        self, grid: Beats, passes: Sequence[Mapping[str, Beats]], receive: Mapping[str, int]
    ) -> tuple[dict[str, Beats], bool]:
        source, sink = self._number[spec.GRID_IN], self._number[spec.GRID_OUT]
        self._load(source, to_integers(grid))
        *looped, last = passes
        flagged = False
        if looped:
            for number in sink, source:
                self._order(number, len(looped) * len(grid), len(grid), loops=True)
            self.exchange({name: np.concatenate([p[name] for p in looped]) for name in last}, {})
            flagged = self._seen(sink, "user")
        self._order(source, len(grid), len(grid))
        return self.exchange(last, receive), flagged

    def _finish(self, transfers: Mapping[int, _Transfer]) -> None:
        """Refill and drain buffers until every transfer is over."""
        idle_polls, before = 0, None
        while idle_polls < MAX_IDLE_POLLS:
            statuses = self._statuses()
            started = [
                self._advance(n, transfers[n]) for n, s in enumerate(statuses) if not s["busy"]
            ]
            if not any(started) and not any(status["busy"] for status in statuses):
                return
            idle_polls = 0 if any(started) or statuses != before else idle_polls + 1
            before = statuses
        raise WorkError("the core on the board has stopped moving beats")

    def _advance(self, number: int, transfer: _Transfer) -> bool:
        """Deal with a buffer that is not busy, and say whether it was started again."""
        channel = self._channels[number]
        if not channel.is_input:
            transfer.words += self.wire.read(
                spec.FIRST_BUFFER + number, transfer.ordered, channel.width
            )
        depth = self.grid_beats if channel.prefix == spec.GRID_IN else self._other_beats
        transfer.ordered = min(transfer.left, depth)
        if transfer.ordered:
            if channel.is_input:
                self._load(number, transfer.words[-transfer.left :][: transfer.ordered])
            self._order(number, transfer.ordered, transfer.ordered)
            transfer.left -= transfer.ordered
        return transfer.ordered > 0

    def _load(self, number: int, words: Sequence[int]) -> None:
        self.wire.write(spec.FIRST_BUFFER + number, 0, words, self._channels[number].width)

    def _order(self, number: int, beats: int, size: int, loops: bool = False) -> None:
        if beats >> spec.ORDER["beats"]:
            raise InputError("that many passes are more than the board can count")
        order = join_fields(spec.ORDER, beats=beats, last_address=size - 1, loops=loops)
        self.wire.write(spec.CHANNELS, number, [order], sum(spec.ORDER.values()))

    def _statuses(self) -> list[dict[str, int]]:
        words = self.wire.read(spec.CHANNELS, len(self._channels), sum(spec.STATUS.values()))
        return [split_fields(spec.STATUS, word) for word in words]

    def _seen(self, number: int, sideband: str) -> bool:
        channel = self._channels[number]
        widths = {port.name: port.width for port in channel.payload[1:]}
        seen = split_fields(widths, self._statuses()[number]["seen"])
        return bool(seen[channel.prefix + sideband])


def _joined(channel: Channel, send: Mapping[str, Beats]) -> list[int]:
    """The channel's beats, each with all its ports in one word."""
    widths = {port.name: port.width for port in channel.payload}
    columns = {name: to_integers(send[name]) for name in widths.keys() & send.keys()}
    return [
        join_fields(widths, **dict.fromkeys(widths, 0) | dict(zip(columns, row, strict=True)))
        for row in zip(*columns.values(), strict=True)
    ]
