"""A table of each pool's name and its number of gene copies."""

import itertools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from coalkit.arrays import Integers
from coalkit.errors import InputError, LimitError, with_near_matches
from coalkit.formats.names import match_names
from coalkit.formats.tables.bed import parse_coordinate
from coalkit.formats.tables.table import MAX_TITLE_ROWS, Row, first_row, parse_number, read_rows, title_words
from coalkit.formats.text import FilePath

MOST_COPIES = 2**16 - 1
MOST_POOLS = 10_000
ASKED_FOR = "give each pool's name and its number of gene copies in --pool-sizes"

_COPIES = re.compile("copies|haploid|haplotypes|chromosomes|^2n$")
_INDIVIDUALS = re.compile("indiv|diploid|^(?:n|num|no)?inds?$|flies|animals|plants|fish|males|specimens")


def read_pool_sizes(source: FilePath | Mapping[str, int]) -> dict[str, int]:
    """In the table's order."""
    if isinstance(source, Mapping):
        return {str(name): _checked(str(size), None, None) for name, size in source.items()}
    rows = list(itertools.islice(read_rows(source, header_comment=True), MOST_POOLS + MAX_TITLE_ROWS + 1))
    if not rows:
        raise InputError("the file is empty; give a pool and its number of gene copies on each line", source)
    # A spreadsheet may have empty columns to the left.
    margin = min(next(place for place, field in enumerate(row.fields) if field) for row in rows)
    rows, sizes = [Row(line, fields[margin:]) for line, fields in rows], dict[str, int]()
    first = first_row(rows, lambda row: _has_size(row) and len(row.fields) <= len(rows[-1].fields)) or 0
    check_number_of_pools(len(rows) - first, source)
    header = next(
        (row for row in rows[:first][::-1] if len(row.fields) == len(rows[first].fields)), Row(0, [])
    )
    name, size = _columns(header, rows[first], source)
    for row in rows[first:]:
        if row.field(name) in sizes:
            raise InputError(f"the pool {row.field(name)!r} is listed twice", source, row.line)
        is_whole = row.field(name) and len(row.fields) <= max(len(header.fields), 2)
        sizes[row.field(name)] = _checked(row.field(size) if is_whole else "", source, row.line)
    return sizes


def check_number_of_pools(count: int, path: FilePath) -> None:
    if count > MOST_POOLS:
        raise LimitError(f"there are over {MOST_POOLS:,} pools, the limit", path)


def _has_size(row: Row) -> bool:
    is_number = [parse_number(field) is not None for field in row.fields]
    return len(is_number) > 1 and any(is_number) and not row.fields[0].startswith("#")


def _columns(header: Row, first: Row, path: FilePath) -> tuple[int, int]:
    """Those of the names and of the sizes. A header may set them among others, or in any order."""
    titles = title_words(header.fields)
    of_individuals = [column for column, title in enumerate(titles) if _INDIVIDUALS.search(title)]
    of_copies = [column for column, title in enumerate(titles) if _COPIES.search(title)]
    of_sizes = [
        column for column, title in enumerate(titles) if "size" in title and column not in of_individuals
    ]
    numeric = [column for column, field in enumerate(first.fields) if parse_number(field) is not None]
    size = next((column for column in of_copies + of_sizes if column in numeric), 1)
    if size not in of_copies and (
        (len(titles) > 2 and size not in of_sizes) or set(of_individuals) & set(numeric)
    ):
        raise InputError(
            "no column is titled as gene copies, and one may count individuals; give the copies, which are "
            "twice the diploids, under the title 'copies'",
            path,
            header.line,
        )
    return int(size == 0), size


def _checked(text: str, path: FilePath | None, line: int | None) -> int:
    if not (size := parse_coordinate(text)):
        raise InputError(
            "a pool needs a name and a whole number of gene copies, which is twice its diploids", path, line
        )
    if size > MOST_COPIES:
        raise LimitError(f"a pool has over {MOST_COPIES:,} copies, the limit", path, line)
    return size


def sizes_of(pools: Sequence[str], sizes: Mapping[str, int]) -> Integers:
    matches = match_names(pools, sizes)
    if unknown := [name for name in pools if name not in matches]:
        raise InputError(f"--pool-sizes lacks {with_near_matches(unknown, sizes)}; list every pool")
    return np.array([sizes[matches[name]] for name in pools])
