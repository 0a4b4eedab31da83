"""Keeps an output folder to one run at a time."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import locket  # type: ignore[import-untyped]

from coalkit.errors import InputError
from coalkit.report.folder import check_output, remove_unfinished, unwritable

LOCK_NAME = ".coalkit-lock"


@contextmanager
def claim_folder(folder: Path | None, force: bool) -> Iterator[None]:
    """Hold the folder until the run ends, or refuse it before any work is done.

    The system lifts the lock when its process dies, so a killed run never blocks the next.
    """
    with ExitStack() as stack:
        if folder is not None:
            try:
                _make(folder, stack)
                _lock(folder, stack)
                remove_unfinished(folder)
            except OSError as error:
                raise unwritable(folder, error) from None
            check_output(folder, force)
        yield


def _make(folder: Path, stack: ExitStack) -> None:
    """A run that writes nothing leaves no empty folder behind."""
    absent = list(itertools.takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    for path in reversed(absent):
        stack.callback(_remove_if_empty, path)
    folder.mkdir(parents=True, exist_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _lock(folder: Path, stack: ExitStack) -> None:
    path = folder.resolve() / LOCK_NAME
    lock = locket.lock_file(path, timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        raise InputError(
            "another run of coalkit is using this folder; wait for it to end, or choose another", folder
        ) from None
    stack.callback(path.unlink, missing_ok=True)
    stack.callback(lock.release)
