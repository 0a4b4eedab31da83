"""Shows the library's notes and progress on stderr."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from coalkit.runtime.progress import STATUS_LOGGER

if TYPE_CHECKING:
    from rich.status import Status

SECONDS_BETWEEN_LOGGED_STATUSES = 10


class _Stderr(logging.Handler):
    """On a terminal, status is one line that is redrawn. In a log it is an occasional line."""

    def __init__(self) -> None:
        super().__init__()
        self._spinner: Status | None = None
        self._last_status = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.name != STATUS_LOGGER:
            self.clear_status()
            click.echo(f"Warning: {message}" if record.levelno >= logging.WARNING else message, err=True)
        elif sys.stderr.isatty():
            self._spin(message)
        elif time.monotonic() - self._last_status >= SECONDS_BETWEEN_LOGGED_STATUSES:
            self._last_status = time.monotonic()
            click.echo(message, err=True)

    def _spin(self, message: str) -> None:
        from rich.console import Console
        from rich.text import Text

        if self._spinner is None:
            self._spinner = Console(stderr=True).status("")
            self._spinner.start()
        self._spinner.update(Text(message))

    def clear_status(self) -> None:
        if self._spinner is not None:
            self._spinner.stop()
            self._spinner = None


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    logger = logging.getLogger("coalkit")
    handler, level = _Stderr(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        handler.clear_status()
        logger.removeHandler(handler)
        logger.setLevel(level)


def print_result(text: str) -> None:
    """Write to stdout. A live status line would otherwise divert the text to stderr."""
    for handler in logging.getLogger("coalkit").handlers:
        if isinstance(handler, _Stderr):
            handler.clear_status()
    click.echo(text)
