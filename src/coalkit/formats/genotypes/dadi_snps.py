"""dadi's table of SNPs: two contexts, each allele with its count in every population, and then the place.

Ingroup Outgroup Allele1 North South Allele2 North South Gene Position
ACG     ATG      C       5     0     T       1     8     g1   289
"""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from coalkit.arrays import Integers
from coalkit.counts import Count, LeftOut
from coalkit.errors import InputError, LimitError, some_of
from coalkit.formats.genotypes.allele_counts import MOST_POPULATIONS
from coalkit.formats.genotypes.calls import NO_POSITION, Calls, GenotypeFile, Tally, base_codes, rows_at_once
from coalkit.formats.tables.bed import parse_coordinate
from coalkit.formats.tables.pool_sizes import MOST_COPIES
from coalkit.formats.tables.table import MAX_TITLE_ROWS, Row, first_row, read_rows, title_words
from coalkit.formats.text import FilePath
from coalkit.models.graph_edges import repeats

HEADER = re.compile(r"(?![#>]).{0,200}?\ballele[ _]?1\b\W+(?!allele)\w.*\ballele[ _]?2\b", re.IGNORECASE)

_FIRST_ALLELE = 2
"""Its column."""
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:[. ]\d{3})+")
_COUNT = re.compile(r"[0-9]{1,9}(?:\.0+)?")


class DadiSnpFile(GenotypeFile):
    """Each population stands as one sample with many copies."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        top = list(itertools.islice(read_rows(path), MAX_TITLE_ROWS))
        place = first_row(top, _second_allele)
        if place is None:
            raise InputError(
                "the header must be: Ingroup Outgroup Allele1, the populations, Allele2, the populations "
                "again, and Gene Position",
                path,
            )
        line, titles = top[place]
        self._num_titles, self._titles = place + 1, titles
        self._second = _second_allele(top[place])
        self.samples = titles[_FIRST_ALLELE + 1 : self._second]
        self._counts_end = self._second + 1 + len(self.samples)
        self._check_populations(titles[self._second + 1 : self._counts_end], line)
        self.populations = {name: name for name in self.samples}

    def _check_populations(self, again: list[str], line: int) -> None:
        if len(self.samples) > MOST_POPULATIONS:
            problem = f"there are {len(self.samples):,} populations, and the limit is {MOST_POPULATIONS:,}"
            raise LimitError(problem, self._path, line)
        if "" in self.samples or repeats(self.samples):
            raise InputError("after Allele1, give each population a name of its own", self._path, line)
        # R and pandas add `.1` to a title that recurs.
        if self.samples not in (again, [name.removesuffix(".1") for name in again]):
            problem = f"Allele2 must be followed by {some_of(self.samples)}, in the same order as Allele1"
            raise InputError(problem, self._path, line)

    def read(self, part: None, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        columns = self.columns_of(samples)
        below = itertools.islice(read_rows(self._path), self._num_titles, None)
        rows = (row for row in below if row.fields != self._titles)
        while batch := list(itertools.islice(rows, rows_at_once(2 * len(self.samples)))):
            counts = self._counts(batch)[:, :, columns].astype(np.uint16)
            contigs, positions = zip(*map(self._place, batch), strict=True)
            alleles = [(row.fields[_FIRST_ALLELE], row.fields[self._second]) for row in batch]
            is_snp = np.array(
                [len(first) == len(second) == 1 and "-" not in first + second for first, second in alleles]
            )
            tally.account.count(Count.RECORDS_READ, len(batch))
            tally.account.count(LeftOut.NOT_SNPS, np.count_nonzero(~is_snp))
            places = np.array(contigs, dtype=object), np.array(positions)
            calls = Calls(*places, counts[:, 1], counts[:, 0] + counts[:, 1], base_codes(alleles))
            yield calls.take(is_snp)

    def _counts(self, batch: Sequence[Row]) -> Integers:
        """Shaped (SNPs, alleles, populations)."""
        texts = []
        for line, fields in batch:
            own = fields[_FIRST_ALLELE + 1 : self._second] + fields[self._second + 1 : self._counts_end]
            texts.append(" ".join(own))
            if len(fields) < len(self._titles) or not all(map(_COUNT.fullmatch, own)):
                raise InputError(
                    f"a row needs the {len(self._titles)} columns of the header, with a whole count for each "
                    "allele in each population; write 0 where there are no calls",
                    self._path,
                    line,
                )
        counts = np.fromstring(" ".join(texts), sep=" ").astype(np.int64).reshape(len(batch), 2, -1)
        copies = counts.sum(axis=1).max(axis=1)
        if copies.max() > MOST_COPIES:
            line = batch[copies.argmax()].line
            raise LimitError(f"a population has over {MOST_COPIES:,} copies, the limit", self._path, line)
        return counts

    def _place(self, row: Row) -> tuple[str, int]:
        """dadi takes the last columns only as a name, so they need not be a contig and a position."""
        position = parse_coordinate(text := row.field(self._counts_end + 1))
        if position is None:
            if _GROUPED_DIGITS.fullmatch(text):
                raise InputError(f"write the position {text!r} in digits alone", self._path, row.line)
            return row.field(self._counts_end), NO_POSITION
        # Stacks counts a locus's columns from 0.
        return row.field(self._counts_end), max(position - 1, 0)


def _second_allele(row: Row) -> int:
    """Its column, or 0 if this is not the header."""
    titles = title_words(row.fields)
    is_header = titles[_FIRST_ALLELE:][:1] == ["allele1"] and "allele2" in titles[_FIRST_ALLELE + 2 :]
    return titles.index("allele2", _FIRST_ALLELE + 2) if is_header else 0
