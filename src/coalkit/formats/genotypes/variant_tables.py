"""The tables that list a set's variants: PLINK's .bim and .pvar, and EIGENSOFT's .snp.

pgenlib has a reader of the first two, but it takes R's position 1e+05 for 1, and refuses a blank last line.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Integers
from coalkit.errors import InputError
from coalkit.formats.tables.bed import parse_coordinate
from coalkit.formats.tables.table import LONGEST_LINE, MAX_TITLE_ROWS, Row, read_rows
from coalkit.formats.text import FilePath, open_text

BLOCK_CHARACTERS = 2**20
BLOCK_ROWS = 2**14
MOST_DIGITS = 15


class VariantColumns(NamedTuple):
    """The column of each field."""

    contig: int
    position: int
    reference: int | None = None
    alternative: int | None = None
    filter: int | None = None


class Variants(NamedTuple):
    """Neighbouring rows. A field that the table lacks is None."""

    contig: Sequence[str]
    position: Integers
    """Counted from 1; 0 where it is unknown, and negative where PLINK is told to skip the variant."""
    reference: Sequence[str] | None
    alternative: Sequence[str] | None
    filter: Sequence[str] | None


def read_plink_variants(path: FilePath) -> Iterator[Variants]:
    return _read(path, _plink_layout, "a chromosome, an ID, a position in bases and two alleles")


def read_eigenstrat_variants(path: FilePath) -> Iterator[Variants]:
    return _read(path, _eigenstrat_layout, "a SNP, its chromosome, and its genetic and physical positions")


def _plink_layout(fields: list[str], above: list[Row]) -> VariantColumns:
    for row in reversed(above):
        titles = [title.lstrip("#").upper() for title in row.fields]
        if {"CHROM", "POS", "REF", "ALT"}.issubset(titles):
            named = (title for title in ("CHROM", "POS", "REF", "ALT", "FILTER") if title in titles)
            return VariantColumns(*map(titles.index, named))
    # The column of centimorgans may be absent.
    return (
        VariantColumns(0, 2, 4, 3)
        if len(fields) == 5 and not fields[3][:1].isdigit()
        else VariantColumns(0, 3, 5, 4)
    )


def _eigenstrat_layout(fields: list[str], _above: list[Row]) -> VariantColumns:
    return VariantColumns(1, 3, 4, 5) if len(fields) >= 6 else VariantColumns(1, 3)


def _read(
    path: FilePath, layout_of: Callable[[list[str], list[Row]], VariantColumns], needs: str
) -> Iterator[Variants]:
    """A faulty first row that is taken for a title is noticed, since the genotypes then do not fit."""
    rows = read_rows(path, header_comment=True)
    above: list[Row] = []
    for first in itertools.islice(rows, MAX_TITLE_ROWS):
        layout = layout_of(first.fields, above)
        if not first.fields[0].startswith("#") and _position(first.fields, layout) is not None:
            break
        above.append(first)
    else:
        raise InputError(f"the file lists no variants; each row needs {needs}", path)
    done = 0
    for block in _regular_blocks(path, first, layout):
        if block is None:
            rest = itertools.islice(itertools.chain([first], rows), done, None)
            yield from _row_blocks(rest, layout, path, needs)
            return
        done += len(block.position)
        yield block


def _position(fields: list[str], layout: VariantColumns) -> int | None:
    """None if the row is faulty."""
    if not all(column < len(fields) and fields[column] for column in layout if column is not None):
        return None
    text = fields[layout.position]
    place = parse_coordinate(text.removeprefix("-"))
    return -place if place and text[0] == "-" else place


def _regular_blocks(path: FilePath, first: Row, layout: VariantColumns) -> Iterator[Variants | None]:
    """Tables as programs write them are split a block at a time. None marks a block that is not so."""
    width = len(first.fields)
    with open_text(path) as stream:
        for _ in range(first.line - 1):
            stream.readline()
        while text := stream.read(BLOCK_CHARACTERS) + stream.readline(LONGEST_LINE):
            text = text.rstrip("\n") + "\n"
            # A mark at each line's end shows whether every row has all the columns.
            words, size = text.replace("\n", " \0 ").split(), text.count("\n")
            columns = [None if column is None else words[column :: width + 1] for column in layout]
            places = words[layout.position :: width + 1]
            if (
                not text.isascii()
                or '"' in text
                or "\n#" in "\n" + text
                or words[width :: width + 1] != ["\0"] * size
                or len(words) != (width + 1) * size
                or not "".join(places).isdecimal()
                or max(map(len, places)) > MOST_DIGITS
            ):
                yield None
                return
            yield Variants(words[layout.contig :: width + 1], np.array(list(map(int, places))), *columns[2:])


def _row_blocks(
    rows: Iterator[Row], layout: VariantColumns, path: FilePath, needs: str
) -> Iterator[Variants]:
    while block := list(itertools.islice(rows, BLOCK_ROWS)):
        places = [_position(row.fields, layout) for row in block]
        if None in places:
            raise InputError(f"each row needs {needs}", path, block[places.index(None)].line)
        others = (None if column is None else [row.fields[column] for row in block] for column in layout[2:])
        yield Variants([row.fields[layout.contig] for row in block], np.array(places), *others)
