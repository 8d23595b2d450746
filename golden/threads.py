"""Keeping BLAS to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. On small matrices and a busy machine, threads only wait on each other."""
    with threadpool_limits(limits=1, user_api="blas"):
        yield
