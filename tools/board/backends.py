"""The cellular array's backends, which include a board on a serial port."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import click

from hopcell.golden.beats import Device
from hopcell.golden.spec.board import DEFAULT_BAUD
from hopcell.golden.spec.errors import InputError, check_known
from hopcell.tools.cli.options import SIMULATORS

BACKENDS = ("golden", *SIMULATORS, "serial")


def check_backend(backend: str) -> None:
    """Refuse all but `golden`, a simulator, `serial:PORT` and `serial:PORT@BAUD`."""
    kind, _, port = backend.partition(":")
    check_known("backend", kind, BACKENDS)
    if (kind == "serial") != bool(port):
        raise InputError("--backend serial needs --port, and no other backend takes one")


def open_backend(parameters: object, backend: str) -> AbstractContextManager[Device]:
    """The core that `parameters` describe, running on any backend but `golden`."""
    check_backend(backend)
    if backend in SIMULATORS:
        from hopcell.tools.flow.devices import open_device

        return open_device(parameters, backend)
    from hopcell.tools.board.device import open_board

    port, _, baud = backend.removeprefix("serial:").partition("@")
    if baud and not baud.isdecimal():
        raise InputError(f"{baud!r} is not a bit rate")
    return open_board(parameters, port, int(baud or DEFAULT_BAUD))


def board_backend_option(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--backend`, `--port` and `--baud`, which reach `command` as its one `backend`."""

    @click.option(
        "--backend",
        type=click.Choice(BACKENDS, case_sensitive=False),
        default="golden",
        show_default=True,
        help="Run the model, the generated Verilog in a simulator, or a board.",
    )
    @click.option("--port", help="The board's serial port.")
    @click.option("--baud", default=DEFAULT_BAUD, show_default=True, help="The board's bit rate.")
    @functools.wraps(command)
    def joined(backend: str, port: str | None, baud: int, **others: Any) -> None:
        backend = f"{backend}:{port}@{baud}" if port else backend
        check_backend(backend)
        command(backend=backend, **others)

    return joined
