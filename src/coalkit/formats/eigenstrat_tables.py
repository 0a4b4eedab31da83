"""EIGENSOFT's .ind and .snp files."""

import itertools
from array import array
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from coalkit.errors import InputError
from coalkit.formats.bed import MAX_POSITION, parse_coordinate
from coalkit.formats.calls import NO_POSITION
from coalkit.formats.file_sets import (
    MOST_VARIANTS,
    SnpTable,
    check_num_variants,
    is_snp,
    read_sample_rows,
    refuse_repeats,
)
from coalkit.formats.table import MAX_TITLE_ROWS, Row, read_rows
from coalkit.formats.text import FilePath

_SEXES = {"m", "f", "u", "male", "female", "unknown"}
_NOT_POPULATIONS = {"Case", "Control", "???"}


class Individuals(NamedTuple):
    names: list[str]
    populations: dict[str, str] | None


def read_individuals(path: FilePath) -> Individuals:
    """Rows of a name, a sex and a label."""
    rows = list(_below_titles(iter(read_sample_rows(path)), _is_individual))
    short = next((row for row in rows if len(row.fields) < 3 or "" in row.fields[:3:2]), None)
    if short or not rows:
        raise InputError("each row needs a sample, its sex and its population", path, short and short.line)
    names, labels = [row.fields[0] for row in rows], [" ".join(row.fields[2:]) for row in rows]
    refuse_repeats(names, rows, path)
    if _NOT_POPULATIONS.issuperset(labels):
        return Individuals(names, None)
    return Individuals(names, dict(zip(names, labels, strict=True)))


def _is_individual(row: Row) -> bool:
    return len(row.fields) > 2 and row.fields[1].casefold() in _SEXES


def _position(row: Row) -> int | None:
    text = "".join(row.fields[3:4])
    place = int(text) if text.isdecimal() and len(text) < 16 else parse_coordinate(text)
    return place if place is not None and place < MAX_POSITION and row.fields[1] else None


def _below_titles(rows: Iterator[Row], is_data: Callable[[Row], bool]) -> Iterator[Row]:
    """A faulty first row that is taken for a title is noticed, since the genotypes then do not fit."""
    top = list(itertools.islice(rows, MAX_TITLE_ROWS))
    return itertools.chain(top[next((place for place, row in enumerate(top) if is_data(row)), 0) :], rows)


def read_snps(path: FilePath) -> SnpTable:
    """Rows of a name, a chromosome, a genetic and a physical position, and perhaps two alleles."""
    contigs: dict[str, str] = {}
    contig, position, snps = [], array("q"), array("b")
    rows = _below_titles(read_rows(path), lambda row: _position(row) is not None)
    for row in itertools.islice(rows, MOST_VARIANTS + 1):
        if (place := _position(row)) is None:
            problem = "each row needs a SNP, its chromosome, and its genetic and physical positions"
            raise InputError(problem, path, row.line)
        contig.append(contigs.setdefault(row.fields[1], row.fields[1]))
        position.append(place + NO_POSITION)
        snps.append(len(row.fields) < 6 or is_snp(*row.fields[4:6]))
    check_num_variants(len(contig), path)
    if not contig:
        raise InputError("the file lists no SNPs", path)
    return SnpTable(contig, np.array(position), np.array(snps, dtype=bool))


def names_hash(names: list[str]) -> int:
    """What EIGENSOFT puts in a packed file's header, to notice that the .ind file has changed."""
    total = 0
    for name in names:
        one = 0
        for byte in np.frombuffer(name.encode(), np.int8).tolist():
            one = (one * 23 + byte) % 2**32
        total = (total * 17 % 2**32) ^ one
    return total
