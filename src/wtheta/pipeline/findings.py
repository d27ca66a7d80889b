"""Gathering the refusals and the notices of many steps, where a run would stop at the first."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from wtheta.errors import InputError


class Findings(logging.Handler):
    """Each message is kept once, in the order of its first coming."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.problems: dict[str, None] = {}
        self.warnings: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.warnings[record.getMessage()] = None

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Take the library's warnings, in place of whatever shows them."""
        logger = logging.getLogger("wtheta")
        before = logger.handlers, logger.propagate
        logger.handlers, logger.propagate = [self], False
        try:
            yield
        finally:
            logger.handlers, logger.propagate = before

    @contextmanager
    def step(self) -> Iterator[None]:
        """A refusal ends this block alone."""
        try:
            yield
        except InputError as error:
            self.problems[str(error)] = None

    def each[Item, Result](
        self, read: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
    ) -> dict[int, Result]:
        """The results that can be had, by index: all in one call, or failing that one by one."""
        with self.step():
            return dict(enumerate(read(items)))
        results = {}
        for index, item in enumerate(items):
            with self.step():
                (results[index],) = read([item])
        return results
