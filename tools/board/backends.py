"""The cellular array's backends, which include boards on a serial port and on Ethernet."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from hopcell.golden.beats import Device
from hopcell.golden.spec.board import DEFAULT_BAUD
from hopcell.golden.spec.errors import InputError, check_known
from hopcell.tools.flow.simulators import SIMULATORS

if TYPE_CHECKING:
    from hopcell.tools.board.remote import RemoteMemory
    from hopcell.tools.flow.parameters import CoreParameters

# A LiteX system that holds the `--memory` core: on a board, and in Verilator.
SYSTEMS = ("etherbone", "litex")
BACKENDS = ("golden", *SIMULATORS, "serial", *SYSTEMS)
# The flag that gives what follows a backend's name and a colon.
PLACE_FLAGS = {"serial": "--port", "etherbone": "--address"}


def check_backend(backend: str) -> None:
    """Refuse all but the `BACKENDS`, where the boards are `serial:PORT[@BAUD]` and
    `etherbone:ADDRESS[:PORT]`."""
    kind, _, place = backend.partition(":")
    check_known("backend", kind, BACKENDS)
    if kind in PLACE_FLAGS and not place:
        raise InputError(f"--backend {kind} needs {PLACE_FLAGS[kind]}")
    if place and kind not in PLACE_FLAGS:
        raise InputError(f"--backend {kind} takes no --port and no --address")
    if kind == "etherbone":
        from hopcell.tools.board.etherbone import parse_address

        parse_address(place)


def join_backend(kind: str, port: str | None, baud: int, address: str | None) -> str:
    """The backend that the command line's flags describe."""
    for owner, place in {"serial": port, "etherbone": address}.items():
        if place and kind != owner:
            raise InputError(f"{PLACE_FLAGS[owner]} goes only with --backend {owner}")
    backend = f"{kind}:{port}@{baud}" if port else f"{kind}:{address}" if address else kind
    check_backend(backend)
    return backend


def open_backend(parameters: "CoreParameters", backend: str) -> AbstractContextManager[Device]:
    """The core that `parameters` describe, running in a simulator or behind a serial port."""
    check_backend(backend)
    if (kind := backend.partition(":")[0]) in SYSTEMS:
        raise InputError(f"--backend {kind} is only for `solve --memory`")
    if backend in SIMULATORS:
        from hopcell.tools.flow.devices import open_device

        return open_device(parameters, backend)
    from hopcell.tools.board.device import open_board

    port, _, baud = backend.removeprefix("serial:").partition("@")
    if baud and not baud.isdecimal():
        raise InputError(f"{baud!r} is not a bit rate")
    return open_board(parameters, port, int(baud or DEFAULT_BAUD))


def open_memory_system(
    parameters: "CoreParameters", backend: str
) -> AbstractContextManager["RemoteMemory"]:
    """The `--memory` core that `parameters` describe, in one of the `SYSTEMS`."""
    from hopcell.tools.board.remote import open_remote

    check_backend(backend)
    kind, _, address = backend.partition(":")
    if kind not in SYSTEMS:
        raise InputError(f"--memory does not run on --backend {kind}; a board takes etherbone")
    return open_remote(parameters, address or None)
