"""How many threads the models and BLAS use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. On small matrices and a busy machine, threads only wait on each other."""
    with threadpool_limits(limits=1, user_api="blas"):
        yield


def thread_count() -> int:
    """As many as Numba would use: `NUMBA_NUM_THREADS`, or else one for each core."""
    stated = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(int(stated), 1) if stated.isdecimal() else core_count()


def core_count() -> int:
    """The cores that this process may use, which on a shared machine are not all that it has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
