"""Accesses to a core's AXI4-Lite registers by name: as vectors, and on a running core."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hopcell.golden.beats import Beats, Device, Exchange
from hopcell.golden.spec.errors import InputError, WorkError, check_known
from hopcell.golden.spec.registers import WORD_BITS, WORD_BYTES, Register, addresses

WRITE_RESPONSE, READ_RESPONSE, READ_DATA = "s_axil_bresp", "s_axil_rresp", "s_axil_rdata"


def writes(registers: Sequence[Register], values: Mapping[str, int]) -> Exchange:
    """Writes of `values` in their order, each of which must be answered with OKAY."""
    send = {
        "s_axil_awaddr": _addresses(registers, values),
        "s_axil_wdata": _words(values.values()),
        "s_axil_wstrb": _words([(1 << WORD_BYTES) - 1] * len(values)),
    }
    return Exchange(send, {WRITE_RESPONSE: _words([0] * len(values))})


def reads(registers: Sequence[Register], values: Mapping[str, int]) -> Exchange:
    """Reads that must give `values`."""
    expect = {READ_DATA: _words(values.values()), READ_RESPONSE: _words([0] * len(values))}
    return Exchange({"s_axil_araddr": _addresses(registers, values)}, expect)


class RegisterPort:
    """The registers of a running core: `port["enable"] = 1`, or `port["frames_out"]`."""

    def __init__(self, device: Device, registers: Sequence[Register]) -> None:
        self._device, self._registers = device, registers
        self._by_name = {register.name: register for register in registers}

    def __getitem__(self, name: str) -> int:
        word = self._run(reads(self._registers, {name: 0}), READ_RESPONSE)[READ_DATA]
        return int(word.astype(np.int32 if self._by_name[name].signed else np.uint32)[0, 0])

    def __setitem__(self, name: str, value: int) -> None:
        exchange, register = writes(self._registers, {name: value}), self._by_name[name]
        if value >> register.width - register.signed not in (0, -register.signed):
            raise InputError(f"the {register.width} bits of {name} cannot hold {value:,}")
        self._run(exchange, WRITE_RESPONSE)

    def _run(self, exchange: Exchange, response: str) -> dict[str, Beats]:
        got = self._device.exchange(exchange.send, dict.fromkeys(exchange.expect, 1))
        if got[response].any():
            raise WorkError("the core refused an access to its registers")
        return got


def _addresses(registers: Sequence[Register], names: Iterable[str]) -> Beats:
    offsets = addresses(registers)
    for name in names:
        check_known("register", name, offsets)
    return _words(offsets[name] for name in names)


def _words(values: Iterable[int]) -> Beats:
    return np.array([int(value) % (1 << WORD_BITS) for value in values], np.uint64).reshape(-1, 1)
