"""Notices and progress bars, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from wtheta.progress import Advance, report_progress


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time because a live progress bar redirects it.
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def notices_and_progress() -> Iterator[None]:
    """Show the library's notices, and its progress if standard error is a terminal."""
    logger, handler = logging.getLogger("wtheta"), _Notices()
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        stack.callback(logger.removeHandler, handler)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        if sys.stderr.isatty():
            stack.enter_context(_progress_bars())
        yield


@contextmanager
def _progress_bars() -> Iterator[None]:
    from rich import console, progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
    )

    @contextmanager
    def show(description: str, total: float | None) -> Iterator[Advance]:
        bar = bars.add_task(description, total=total)
        try:
            yield lambda amount: bars.advance(bar, amount)
        finally:
            bars.remove_task(bar)

    with bars, report_progress(show):
        yield
