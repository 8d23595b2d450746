"""Where points run."""

import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from pebble import ProcessPool

from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.cli.main import hopcell
from hopcell.tools.console import collecting
from hopcell.tools.sweep.plan import Point

# A command's JSON result, or the message of its failure. Only a lost worker raises.
Outcome = dict[str, Any] | str
Submit = Callable[[Point], Future[Outcome]]

CONNECT_SECONDS = 10


def run_point(point: Point) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="hopcell-") as folder, collecting() as results:
        arguments = [*point.words, *point.flags, "--json"]
        for flag, (name, data) in point.files.items():
            path = Path(folder, f"{flag}-{name}")
            path.write_bytes(data)
            arguments.append(f"--{flag}={path}")
        try:
            hopcell.main(arguments, "hopcell", standalone_mode=False)
        except (InputError, WorkError, OSError, MemoryError, click.ClickException) as error:
            return str(error).replace(f"{folder}{os.sep}", "") or type(error).__name__
    return dict(results[0])


@contextmanager
def local_processes(jobs: int) -> Iterator[Submit]:
    """A pool that replaces a worker that dies, and fails only that worker's point."""
    context: Any = multiprocessing.get_context("spawn")
    pool = ProcessPool(jobs, initializer=_prepare_worker, context=context)
    try:
        yield lambda point: pool.schedule(run_point, [point])
    finally:
        pool.stop()
        pool.join()


@contextmanager
def dask_cluster(address: str) -> Iterator[Submit]:
    """The Dask scheduler at `address`, whose workers need this version of Hopcell."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask: install Hopcell with its `cluster` extra") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"no Dask scheduler answers at {address}") from None
    with client:
        executor = client.get_executor(pure=False)
        yield lambda point: executor.submit(run_point, point)


def _prepare_worker() -> None:
    # Unwind when the pool stops, so that a place-and-route does not outlive its worker.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.environ.setdefault("NUMBA_NUM_THREADS", "1")
