"""EIGENSOFT's table of samples, the .ind file."""

import re
from typing import NamedTuple

import numpy as np

from coalkit.errors import InputError
from coalkit.formats.tables.file_sets import read_sample_rows, refuse_repeats
from coalkit.formats.tables.table import MAX_TITLE_ROWS, Row, read_lines
from coalkit.formats.text import FilePath

_SEXES = {"m", "f", "u", "male", "female", "unknown"}
_NOT_POPULATIONS = {"Case", "Control", "???"}


class Individuals(NamedTuple):
    names: list[str]
    populations: dict[str, str] | None


def read_individuals(path: FilePath) -> Individuals:
    """Rows of a name, a sex and a label. A row that is wrongly taken for a title leaves too few samples."""
    rows = read_sample_rows(path)
    rows = rows[next((place for place, row in enumerate(rows[:MAX_TITLE_ROWS]) if _has_sex(row)), 0) :]
    short = next((row for row in rows if len(row.fields) < 3 or "" in row.fields[:3:2]), None)
    if short or not rows:
        raise InputError(
            "each row needs a sample, its sex and its population", path, short.line if short else None
        )
    names, labels = [row.fields[0] for row in rows], [row.fields[2] for row in rows]
    refuse_repeats(names, rows, path)
    _refuse_split_labels(rows, path)
    if _NOT_POPULATIONS.issuperset(labels):
        return Individuals(names, None)
    return Individuals(names, dict(zip(names, labels, strict=True)))


def _has_sex(row: Row) -> bool:
    return len(row.fields) > 2 and row.fields[1].casefold() in _SEXES


def _refuse_split_labels(rows: list[Row], path: FilePath) -> None:
    """EIGENSOFT itself would join Homo sapiens and Homo erectus as Homo."""
    if wide := {row.line: row.fields for row in rows if len(row.fields) > 3}:
        for line, text in read_lines(path):
            if line in wide and not re.search(r"[\t;,]", text):
                raise InputError(
                    f"the population could be {wide[line][2]!r} or a longer name with a space; "
                    "separate the columns with tabs, or write the name with underscores",
                    path,
                    line,
                )


def names_hash(names: list[str]) -> int:
    """What EIGENSOFT puts in a packed file's header, to notice that the .ind file has changed."""
    total = 0
    for name in names:
        one = 0
        for byte in np.frombuffer(name.encode(), np.int8).tolist():
            one = (one * 23 + byte) % 2**32
        total = (total * 17 % 2**32) ^ one
    return total
