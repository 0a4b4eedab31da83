"""PoPoolation2's sync files: a contig, a position, a base, and for each pool the reads A:T:C:G:N:deletion."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from coalkit.arrays import Booleans, Integers
from coalkit.counts import Count, LeftOut
from coalkit.errors import InputError
from coalkit.formats.genotypes.calls import Calls, DepthSource, GenotypeFile, Tally, rows_at_once
from coalkit.formats.genotypes.depths import pools_of_reads
from coalkit.formats.genotypes.packed_genotypes import pack_sites
from coalkit.formats.names import as_seen, match_names
from coalkit.formats.tables.bed import parse_coordinate
from coalkit.formats.tables.pool_sizes import check_number_of_pools, sizes_of
from coalkit.formats.tables.table import MAX_TITLE_ROWS, read_lines
from coalkit.formats.text import FilePath, open_text

FALSE_ALLELES = 0.01
"""The share of the alleles that errors may have made (Benjamini and Hochberg 1995)."""

_COUNTS = r"(?:\d{1,9}|\.)(?::(?:\d{1,9}|\.)){5}"
_ANY_COUNTS = re.compile(_COUNTS, re.ASCII)
# R writes the position 100000 as 1e+05.
_ROW = re.compile(
    rf"\s*([^\s,;]+)[\s,;]+(\d[\d.eE+]*)[\s,;]+\S[\s,;]+({_COUNTS}(?:[\s,;]+{_COUNTS})*)[\s,;]*$", re.ASCII
)
START = re.compile(rf'[^\s,;]+[\s,;"]+\d[\d.eE+]*[\s,;"]+\S[\s,;"]+{_COUNTS}', re.ASCII)
_BASES = np.frombuffer(b"ATCG", np.uint8)
_TO_NUMBERS = str.maketrans(":,;.", "   0")


class SyncFile(GenotypeFile):
    """Without a header, the pools are those of `sizes`, in its order."""

    def __init__(self, path: FilePath, sizes: Mapping[str, int]) -> None:
        self._path, self._sizes = path, sizes
        top = list(itertools.islice(read_lines(path), MAX_TITLE_ROWS + 1))
        # Whatever holds counts is a row, so that a faulty one is not passed over as a title.
        first = next((place for place, (_, text) in enumerate(top) if _ANY_COUNTS.search(text)), None)
        if first is None:
            raise self._bad_row(top[0][0] if top else None)
        self._num_titles, width = first, len(_ANY_COUNTS.findall(top[first][1]))
        check_number_of_pools(width, path)
        with open_text(path) as stream:
            headers = (
                _pools_in_header(text, width, sizes) for text in itertools.islice(stream, top[first][0] - 1)
            )
            named = next(filter(None, headers), None)
        self.samples = list(sizes) if named is None else named
        if not len(self.samples) == len(set(self.samples)) == width:
            where = "--pool-sizes" if named is None else "the header"
            raise InputError(
                f"the file has {width} pools, and {where} names {len(set(self.samples))}; list every pool "
                "there once, in the order of the columns",
                path,
            )

    def _bad_row(self, line: int | None) -> InputError:
        problem = "a row needs a contig, a position, a base, and six counts such as 9:0:2:0:0:0 for each pool"
        return InputError(f"{problem}; the file may be cut off", self._path, line)

    def read(self, part: None, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        columns, sizes = self.columns_of(samples), sizes_of(samples, self._sizes)
        lines = itertools.islice(read_lines(self._path), self._num_titles, None)
        tally.depth_source = DepthSource.POOLS
        while batch := list(itertools.islice(lines, rows_at_once(6 * len(self.samples)))):
            rows = [self._fields(*each) for each in batch]
            contig = np.array([row[0] for row in rows], dtype=object)
            position = np.array([row[1] - 1 for row in rows])
            counts = np.fromstring(" ".join(row[2] for row in rows).translate(_TO_NUMBERS), np.int64, sep=" ")
            counts = counts.reshape(len(rows), -1, 6)[:, columns, :4]
            order = np.argsort(-counts.sum(axis=1), axis=1, kind="stable")
            ranked = np.take_along_axis(counts, order[:, None], axis=2)
            has_second, has_third = _alleles_beyond_errors(ranked.sum(axis=1)).T
            tally.covered += pack_sites(contig, position)
            tally.account.count(Count.RECORDS_READ, len(rows))
            tally.account.count(LeftOut.INVARIANT, np.count_nonzero(~has_second))
            tally.account.count(LeftOut.MULTIALLELIC, np.count_nonzero(has_third))
            # In the order of the bases, so that neither allele is always the rarer.
            pair = np.sort(order[:, :2], axis=1)
            calls = pools_of_reads(contig, position, np.take_along_axis(counts, pair[:, None], axis=2), sizes)
            yield calls._replace(bases=_BASES[pair]).take(has_second & ~has_third)

    def _fields(self, line: int, text: str) -> tuple[str, int, str]:
        """The contig, the position, and all the counts as one text."""
        found = _ROW.match(text.replace('"', ""))
        position = None if found is None else parse_coordinate(found[2])
        if found is None or position is None or found[3].count(":") != 5 * len(self.samples):
            raise self._bad_row(line)
        return found[1], position, found[3]


def _pools_in_header(text: str, width: int, known: Iterable[str]) -> list[str] | None:
    """As grenedalf writes it, `#chr pos ref` and the names; or any row that ends in known pools."""
    text = as_seen(text).replace('"', "").strip().lstrip("#")
    separator = next((mark for mark in "\t;," if mark in text), None)
    titles = [title.strip() for title in text.split(separator) if title.strip()]
    if len(titles) > 3 and titles[1].lower().startswith("pos"):
        return titles[3:]
    return titles[-width:] if 2 * len(match_names(titles[-width:], known)) > width else None


def _alleles_beyond_errors(ranked: Integers) -> Booleans:
    """For the second and third base, from each site's reads of all four, commonest first.

    Errors are Poisson. Where two bases are surely alleles, the other two give their rate: the bases with one
    read over those with none. Alleles are then taken, surest first, up to a share of false ones.
    """
    from scipy.special import pdtrc

    depth = ranked.sum(axis=1, keepdims=True)
    is_sure = ranked[:, 1] > 2
    others = ranked[is_sure, 2:]
    rate = np.count_nonzero(others == 1) / max((depth[is_sure] * (others == 0)).sum(), 1)
    chance = np.where(ranked[:, 1:3] > 0, 3 * pdtrc(np.maximum(ranked[:, 1:3] - 1, 0), rate * depth), 1)
    ordered = np.sort(chance, axis=0)
    passes = ordered <= FALSE_ALLELES * np.arange(1, len(chance) + 1)[:, None] / len(chance)
    return chance <= (ordered * passes).max(axis=0)
