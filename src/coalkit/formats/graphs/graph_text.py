"""What the readers of graph files have in common."""

import math
from collections.abc import Hashable
from typing import NamedTuple

from coalkit.errors import InputError
from coalkit.formats.text import FilePath
from coalkit.models.graph_edges import Edge


class Listing(NamedTuple):
    """A graph as its file gives it, before it is checked."""

    edges: list[Edge]
    names: dict[Hashable, str]
    """The name of each node that is a population."""
    line: int | None = None
    is_drift: bool = True
    """Whether the lengths measure drift in allele frequencies. Those of Newick are coalescent units."""


def read_number(word: str, path: FilePath | None, line: int) -> float:
    try:
        return math.nan if word in ("", "NA") else float(word)
    except ValueError:
        raise InputError(f"{word[:40]!r} stands where a number is expected", path, line) from None


def read_drift(word: str, path: FilePath | None, line: int) -> float:
    """Least squares can put a short branch's drift a little below zero."""
    drift = read_number(word, path, line)
    return 0.0 if drift < 0 else drift
