"""EIGENSOFT's table of samples, the .ind file."""

import numpy as np

from coalkit.errors import InputError
from coalkit.formats.tables.file_sets import read_sample_rows, refuse_repeats
from coalkit.formats.tables.table import first_row, refuse_split_populations
from coalkit.formats.text import FilePath

SEXES = {"m", "f", "u", "male", "female", "unknown"}
_NOT_POPULATIONS = {"Case", "Control", "???"}


def read_individuals(path: FilePath) -> tuple[list[str], dict[str, str] | None]:
    """The samples, and their populations if the labels are those.

    A row has a name, a sex and a label. One that is wrongly taken for a title leaves too few samples.
    """
    rows = read_sample_rows(path)
    rows = rows[first_row(rows, lambda row: row.field(1).casefold() in SEXES and row.field(2)) :]
    short = next((row.line for row in rows if not row.field(0) or not row.field(2)), None)
    if short or not rows:
        raise InputError("each row needs a sample, its sex and its population", path, short)
    names = [row.fields[0] for row in rows]
    labels = [row.fields[2] for row in rows]
    refuse_repeats(names, rows, path)
    wide = {row.line: row.fields[2] for row in rows if len(row.fields) > 3}
    refuse_split_populations(path, wide, "write the name with underscores")
    return names, None if _NOT_POPULATIONS.issuperset(labels) else dict(zip(names, labels, strict=True))


def names_hash(names: list[str]) -> int:
    """What EIGENSOFT puts in a packed file's header, to notice that the .ind file has changed."""
    total = 0
    for name in names:
        one = 0
        for byte in np.frombuffer(name.encode(), np.int8).tolist():
            one = (one * 23 + byte) % 2**32
        total = (total * 17 % 2**32) ^ one
    return total
