"""Progress as a protocol, so that the library never prints.

Notices go through the ``wtheta`` logger: INFO says what was done, WARNING what was left out.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

Advance = Callable[[float], None]


class Reporter(Protocol):
    """Shows one task for as long as its context lasts. `total` is None where it is unknown."""

    def __call__(
        self, description: str, total: float | None
    ) -> AbstractContextManager[Advance]: ...


_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


@contextmanager
def report_progress(reporter: Reporter) -> Iterator[None]:
    """Send the progress of everything inside this context to `reporter`."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Announce a piece of work. Call the context's value with each amount done."""
    reporter = _reporter.get()
    return reporter(description, total) if reporter else nullcontext(lambda amount: None)
