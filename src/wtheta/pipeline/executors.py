"""Running one job for many realisations: in threads, in local processes, or on a Dask cluster.

The job is sent to each worker once. After that a task is just a number, and a result one array.
"""

import logging
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager
from itertools import islice
from typing import Any, Protocol

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.threads import serial_blas, set_threads, single_threaded

logger = logging.getLogger(__name__)

Job = Callable[[int], Floats]

_MOST_PENDING = 2000
_MOST_FRUITLESS_RESTARTS = 3
_IDLE_SECONDS = 30
_CONNECT_SECONDS = 15

# The jobs that this process has been sent, as a worker.
_jobs: dict[str, Job] = {}


class Workers(Protocol):
    def map(self, job: Job, numbers: Sequence[int]) -> Iterator[tuple[int, Floats]]:
        """Yield each number with its result, in the order in which they finish."""
        ...


class LocalWorkers:
    """Processes on this machine, or this process alone. If one dies, its work is done again."""

    def __init__(self, count: int) -> None:
        if count < 1:
            raise InputError(f"The number of workers is {count}. Give 1 or more.")
        self.count = count

    def map(self, job: Job, numbers: Sequence[int]) -> Iterator[tuple[int, Floats]]:
        if min(self.count, len(numbers)) <= 1:
            yield from ((number, _alone(job, number)) for number in numbers)
            return
        from loky import ProcessPoolExecutor

        left, fruitless = dict.fromkeys(numbers), 0
        while left:
            # The timeout ends the workers of a run that was itself killed.
            count = min(self.count, len(left))
            pool = ProcessPoolExecutor(
                count, timeout=_IDLE_SECONDS, initializer=_adopt, initargs=(job,)
            )
            try:
                for number, result in _results(pool, "local", list(left)):
                    del left[number]
                    fruitless = 0
                    yield number, result
            except BrokenExecutor as error:
                fruitless += 1
                if fruitless >= _MOST_FRUITLESS_RESTARTS:
                    raise InputError(
                        "The workers keep dying, most likely for want of memory. Use fewer "
                        "(--workers). The finished mocks are kept."
                    ) from error
                logger.warning("A worker died. Its mocks will be made again.")
            finally:
                pool.shutdown(kill_workers=True)


class LocalThreads:
    """Threads of this process, for a job that is large and seldom holds the interpreter's lock."""

    def __init__(self, count: int) -> None:
        self.count = count

    def map(self, job: Job, numbers: Sequence[int]) -> Iterator[tuple[int, Floats]]:
        key, pool = secrets.token_hex(8), ThreadPoolExecutor(self.count)
        hold(key, job)
        # BLAS's limit is the process's, so it must not be lifted when one thread finishes.
        with serial_blas():
            try:
                yield from _results(pool, key, numbers)
            finally:
                pool.shutdown(cancel_futures=True)
                hold(key, None)


class DaskWorkers:
    """The workers of a running Dask scheduler, including those that join later."""

    def __init__(self, address: str) -> None:
        self.address = address

    def map(self, job: Job, numbers: Sequence[int]) -> Iterator[tuple[int, Floats]]:
        if not numbers:
            return
        with self._client() as client:
            from distributed import KilledWorker

            from wtheta.pipeline.dask_plugin import JobPlugin

            key = f"wtheta-{secrets.token_hex(8)}"
            client.register_plugin(JobPlugin(key, job), name=key)
            if not client.nthreads():
                logger.warning("The scheduler has no workers yet. Waiting for some.")
            try:
                yield from _results(client.get_executor(pure=False), key, numbers)
            except KilledWorker as error:
                raise InputError(
                    "One mock killed several Dask workers, most likely for want of memory. Give "
                    "them more. The finished mocks are kept."
                ) from error
            finally:
                if client.status == "running":
                    client.unregister_worker_plugin(key)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                "--scheduler needs Dask. Install wtheta with its cluster extra."
            ) from error
        try:
            client = Client(self.address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {self.address}: {error}. Check the address."
            ) from error
        with client:
            yield client


def _results(pool: Executor, key: str, numbers: Sequence[int]) -> Iterator[tuple[int, Floats]]:
    queue = iter(numbers)
    pending: dict[Future[Floats], int] = {}
    while True:
        for number in islice(queue, _MOST_PENDING - len(pending)):
            pending[pool.submit(_run, key, number)] = number
        if not pending:
            return
        done = wait(pending, return_when=FIRST_COMPLETED).done
        # Results come before failures, so that a failure loses no finished work.
        for future in sorted(done, key=lambda future: future.exception() is not None):
            yield pending.pop(future), future.result()


def hold(key: str, job: Job | None) -> None:
    """Keep a job in this worker, or with None drop it."""
    if job is None:
        _jobs.pop(key, None)
    else:
        _jobs[key] = job


def _adopt(job: Job) -> None:
    set_threads(1)
    hold("local", job)


def _run(key: str, number: int) -> Floats:
    return _alone(_jobs[key], number)


def _alone(job: Job, number: int) -> Floats:
    with single_threaded():
        return job(number)
