"""A table that orders, renames and colours the tips of a figure."""

import itertools
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from coalkit.errors import InputError, LimitError, with_near_matches
from coalkit.formats.names import match_names
from coalkit.formats.tables.table import Row, first_row, read_rows, title_words
from coalkit.formats.text import FilePath

MOST_ROWS = 100_000
"""No tree that is read has more leaves."""
MOST_COLUMNS_SEARCHED = 20
_COLOUR_TITLES = {"colour", "color", "col", "colours", "colors"}
_NAME_TITLES = {"name", "label", "newname", "displayname", "rename", "shownas"}

_log = logging.getLogger(__name__)


class Tip(NamedTuple):
    name: str
    colour: str
    """Either is empty to leave it as it is."""


def read_tips(path: FilePath, populations: Sequence[str], as_colour: Callable[[str], str]) -> dict[str, Tip]:
    """In the table's order. `as_colour` gives an empty string for what is no colour."""
    rows = list(itertools.islice(read_rows(path, header_comment=True), MOST_ROWS + 1))
    if len(rows) > MOST_ROWS:
        raise LimitError(f"there are over {MOST_ROWS:,} rows, the limit", path)
    rows = _with_tips_first(rows, populations)
    known = match_names([row.fields[0] for row in rows], populations)
    if (first := first_row(rows, lambda row: row.fields[0] in known)) is None:
        raise InputError(f"a column must hold the result's tips, such as {populations[0]!r}", path)
    header, rows = (title_words(rows[first - 1].fields) if first else []), rows[first:]
    name, colour = _columns(header, rows, as_colour)
    tips: dict[str, Tip] = {}
    for row in (row for row in rows if row.fields[0] in known):
        if known[row.fields[0]] in tips:
            raise InputError(f"{row.fields[0]!r} is listed twice", path, row.line)
        if len(row.fields) > max(len(header), 3) or (row.field(colour) and not as_colour(row.field(colour))):
            raise InputError(
                f"{' '.join(row.fields[colour:])[:60]!r} is not a colour such as red or #0072b2. If a name "
                "has spaces, separate the columns with tabs",
                path,
                row.line,
            )
        tips[known[row.fields[0]]] = Tip(row.field(name), as_colour(row.field(colour)))
    if unknown := [row.fields[0] for row in rows if row.fields[0] not in known]:
        _log.warning(f"The result has no tips named {with_near_matches(unknown[:10], populations)}.")
    return tips


def _with_tips_first(rows: list[Row], populations: Sequence[str]) -> list[Row]:
    """The tips' column is the one with most of them. A spreadsheet may have empty columns to the left."""
    margin = min((row.fields.index(next(filter(None, row.fields))) for row in rows), default=0)
    columns = range(margin, margin + MOST_COLUMNS_SEARCHED)
    key = max(columns, key=lambda each: len(match_names([row.field(each) for row in rows], populations)))
    return [Row(row.line, [row.field(key), *row.fields[margin:key], *row.fields[key + 1 :]]) for row in rows]


def _columns(header: list[str], rows: list[Row], as_colour: Callable[[str], str]) -> tuple[int, int]:
    """Those of the new names and of the colours. One that is absent lies past the rows' ends."""
    width = max(len(header), *(len(row.fields) for row in rows))
    name, colour = (
        next((column for column, title in enumerate(header) if column and title in titles), None)
        for titles in (_NAME_TITLES, _COLOUR_TITLES)
    )
    if colour is None and name is None:
        has_only_colours = width == 2 and all(as_colour(row.fields[1]) for row in rows if row.field(1))
        return (2, 1) if has_only_colours else (1, 2)
    if width == 3:
        return name or 3 - (colour or 0), colour or 3 - (name or 0)
    return name or width, colour or width
