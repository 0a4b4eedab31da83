"""Errors that the user can put right. Anything else that is raised is a bug."""

import difflib
from collections.abc import Iterable, Sequence
from os import PathLike


class InputError(ValueError):
    """Bad input or an impossible request. The message gives the cause and the remedy."""

    def __init__(
        self, message: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        place = [] if path is None else ["standard input" if str(path) == "-" else str(path)]
        if line is not None:
            place.append(f"line {line}")
        super().__init__(f"{', '.join(place)}: {message}" if place else message)


class LimitError(InputError):
    """Valid input that is past a stated limit of size or cost."""


def with_near_matches(unknown: Iterable[str], known: Iterable[str]) -> str:
    """List every unknown name, the first fifty each with the known name that it most resembles."""
    by_folded = {name.casefold(): name for name in known}
    described = []
    for position, name in enumerate(unknown):
        # Matching costs the product of the two lists, and a wholly wrong file needs no hints.
        near = difflib.get_close_matches(name.casefold(), by_folded, n=1) if position < 50 else []
        described.append(f"{name!r} (did you mean {by_folded[near[0]]!r}?)" if near else repr(name))
    return ", ".join(described)


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, for a message."""
    return ", ".join(map(repr, names[:most])) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )
