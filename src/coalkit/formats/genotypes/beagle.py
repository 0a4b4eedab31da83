"""Genotype likelihoods in Beagle's layout, as ANGSD writes them with `-doGlf 2`.

A row has a marker such as `chr1_1500`, two alleles, and three likelihoods for each sample.
"""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from coalkit.counts import Count, LeftOut
from coalkit.errors import InputError, LimitError
from coalkit.formats.genotypes.calls import (
    NO_POSITION,
    Calls,
    DepthSource,
    GenotypeFile,
    Tally,
    base_codes,
    rows_at_once,
)
from coalkit.formats.genotypes.depths import diploids_of_reads, reads_of_likelihoods
from coalkit.formats.tables.table import MAX_TITLE_ROWS, lines_below_header, read_lines
from coalkit.formats.text import FilePath

HEADER = re.compile(r'"?marker"?[\s,;]+"?allele\w+"?[\s,;]+"?allele\w+"?[\s,;]', re.IGNORECASE)
MOST_SAMPLES = 50_000
ROUNDED_TO_ZERO = 5e-7
"""Likelihoods are written with six decimals."""
UNSCALED = 0.9

_MARKER = re.compile(r"(.+)[_:](\d{1,15})(?:[_:][ACGT]+[_:/][ACGT]+)?")
# What R, pandas and people add to tell a sample's three columns apart.
_COLUMN_SUFFIX = re.compile(r"[_.: ]+(?:\d+|[A-Za-z]{2}|\d[/|]\d|(?i:gl|p)\d)$")
_LETTERS = str.maketrans("0123acgt", "ACGTACGT")


class BeagleFile(GenotypeFile):
    def __init__(self, path: FilePath) -> None:
        self._path = path
        top = enumerate(itertools.islice(read_lines(path), MAX_TITLE_ROWS + 1), 1)
        found = next(((count, *row) for count, row in top if HEADER.match(row[1].lstrip())), None)
        if found is None:
            raise InputError("the first row must start with: marker allele1 allele2", path)
        self._num_titles, line, header = found
        self._separator = next((mark for mark in "\t;," if mark in header), None)
        names = [name.strip(' "') for name in header.rstrip(",; ").split(self._separator)[3:]]
        if len(names) > 3 * MOST_SAMPLES:
            raise LimitError(f"there are over {MOST_SAMPLES:,} samples, the limit", path, line)
        self.samples = [name for at in range(0, len(names), 3) if (name := _sample_of(names[at : at + 3]))]
        if not names or len(names) != 3 * len(self.samples):
            raise InputError(
                "the header must name each sample three times, once for each genotype", path, line
            )
        if (commonest := Counter(self.samples).most_common(1)[0])[1] > 1:
            raise InputError(f"sample {commonest[0]!r} has more than three columns", path, line)

    def read(self, part: None, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        columns = self.columns_of(samples)
        lines = lines_below_header(self._path, self._num_titles)
        tally.depth_source = DepthSource.LIKELIHOODS
        while batch := list(itertools.islice(lines, rows_at_once(3 * len(self.samples)))):
            rows = [self._fields(text) for _, text in batch]
            likelihoods = self._likelihoods(rows, [line for line, _ in batch])
            wanted = likelihoods[:, columns]
            # Likelihoods that were never scaled may all lie below the floor.
            total = wanted[:, :, :1] + wanted[:, :, 1:2] + wanted[:, :, 2:]
            if (total < UNSCALED).any():
                wanted /= np.where((total > 0) & (total < UNSCALED), total, 1)
            reads = reads_of_likelihoods(np.log(wanted.clip(ROUNDED_TO_ZERO)), math.log(3 * ROUNDED_TO_ZERO))
            contigs, positions = zip(*(_place(row[0]) for row in rows), strict=True)
            calls = diploids_of_reads(np.array(contigs, dtype=object), np.array(positions), reads)
            letters = [(_letter(row[1]), _letter(row[2])) for row in rows]
            is_snp = np.array([len(first) == len(second) == 1 for first, second in letters])
            tally.account.count(Count.RECORDS_READ, len(rows))
            tally.account.count(LeftOut.NOT_SNPS, np.count_nonzero(~is_snp))
            yield calls._replace(bases=base_codes(letters)).take(is_snp)

    def _fields(self, text: str) -> list[str]:
        """The marker, the two alleles, and all the likelihoods as one text."""
        return [field.strip() for field in text.replace('"', "").strip(" \t,;").split(self._separator, 3)]

    def _likelihoods(self, rows: list[list[str]], lines: list[int]) -> np.ndarray:
        """Shaped (rows, samples, 3)."""
        try:
            # Only a table with semicolons can have decimal commas.
            texts = [row[3].replace(",", ".") if self._separator != "," else row[3] for row in rows]
            values = np.loadtxt(texts, np.float32, comments=None, delimiter=self._separator, ndmin=2)
            if not ((values < 0) | (values > 1)).any():
                return values.reshape(len(rows), len(self.samples), 3)
        except (ValueError, IndexError):
            pass
        for row, line in zip(rows, lines, strict=True) if len(rows) > 1 else ():
            self._likelihoods([row], [line])
        raise InputError(
            f"a row needs a marker, two alleles, and three likelihoods from 0 to 1 for each of the "
            f"{len(self.samples):,} samples; the file may be cut off",
            self._path,
            lines[0],
        )


def _sample_of(titles: list[str]) -> str:
    """Empty unless the three are of one sample."""
    stems = [_COLUMN_SUFFIX.sub("", title) for title in titles]
    if all(titles[0] in pair for pair in zip(titles, stems, strict=True)):
        return titles[0]
    return stems[0] if len(set(stems)) == 1 else ""


@functools.lru_cache(maxsize=256)
def _letter(allele: str) -> str:
    return allele.removesuffix(".0").translate(_LETTERS)


def _place(marker: str) -> tuple[str, int]:
    found = _MARKER.fullmatch(marker)
    return (found[1], int(found[2]) - 1) if found else ("", NO_POSITION)
