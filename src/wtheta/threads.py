"""One thread limit for wtheta's kernels and for every library below them."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from wtheta.errors import InputError

_LIBRARY_VARIABLES = (
    "DUCC0_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_limit: int | None = None
_alone: ContextVar[bool] = ContextVar("alone", default=False)


def thread_count() -> int:
    """The limit from `set_threads`, or else the number of CPUs that the process may use."""
    if _alone.get():
        return 1
    if _limit is not None:
        return _limit
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def set_threads(count: int) -> None:
    """Cap the threads of every library in this process, whether loaded already or later."""
    global _limit
    if count < 1:
        raise InputError(f"The number of threads is {count}. Give 1 or more.")
    _limit = count
    os.environ.update(dict.fromkeys(_LIBRARY_VARIABLES, str(count)))
    if "numpy" in sys.modules:
        import ducc0
        from threadpoolctl import threadpool_limits

        threadpool_limits(count)
        ducc0.misc.resize_thread_pool(count)


@contextmanager
def serial_blas() -> Iterator[None]:
    """For threaded work with small matrices, where BLAS's own threads would only spin."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def single_threaded() -> Iterator[None]:
    """For one of many tasks. On one thread, its result is the same to the last bit on every run."""
    token = _alone.set(True)
    try:
        with serial_blas():
            yield
    finally:
        _alone.reset(token)


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Apply a function that releases the GIL to each item, and yield the results in order."""
    if thread_count() == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(thread_count())
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
