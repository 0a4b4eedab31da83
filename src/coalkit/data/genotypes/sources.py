"""Each kind of input that holds genotypes, as `GenotypeFile`s."""

from collections.abc import Iterator, Sequence

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.sites import MISSING, Alleles, variation
from coalkit.data.vcf_snps import find_snps
from coalkit.formats.genotypes.calls import Calls, Tally, join_calls, rows_at_once
from coalkit.formats.genotypes.vcf import VcfFile
from coalkit.formats.genotypes.vcf_text import Part
from coalkit.formats.text import FilePath

MOSTLY_PHASED = 0.05
"""Sequences are diploid if more than this share of the variable columns hold a code such as R or Y."""

_BASES = {
    "A": "AA",
    "C": "CC",
    "G": "GG",
    "T": "TT",
    "R": "AG",
    "Y": "CT",
    "S": "CG",
    "W": "AT",
    "K": "GT",
    "M": "AC",
}
_COPIES = np.full((2, 256), MISSING, dtype=np.int8)
_COPIES[:, list(map(ord, _BASES))] = np.transpose([list(map("ACGT".index, pair)) for pair in _BASES.values()])


def _count_copies(copies: Alleles, second: Integers) -> tuple[np.ndarray, np.ndarray]:
    """From copies x SNPs x samples: those with each SNP's `second` allele, and those that are called."""
    alt, called = np.zeros((2, *copies.shape[1:]), dtype=np.uint8)
    for plane in copies:
        alt += plane == second[:, None]
        called += plane >= 0
    return alt, called


class VcfGenotypes:
    populations: dict[str, str] | None = None

    def __init__(self, path: FilePath) -> None:
        self._file = VcfFile(path)
        self.samples, self.contigs = self._file.samples, list(self._file.contig_lengths)

    def parts(self) -> list[Part]:
        return self._file.parts()

    def read(self, part: Part, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        for names, records in self._file.batches(samples, part, rows_at_once(len(samples))):
            contig = np.array(names, dtype=object)
            moved = np.append(True, (contig[1:] != contig[:-1]) | (np.diff(records.positions) != 0))
            copies, phased = records.genotypes()
            rows, _, second = find_snps(copies, records, moved.cumsum(), tally.account, assumes_ref=True)
            alt, called = _count_copies(copies[:, rows], second)
            heterozygous = (alt > 0) & (alt < called)
            tally.account.count(Count.RECORDS_READ, len(names))
            tally.heterozygous += heterozygous.sum(axis=0, dtype=np.int32)
            tally.unphased += (heterozygous & ~phased[rows]).sum(axis=0, dtype=np.int32)
            yield Calls(contig[rows], records.positions[rows], alt, called)


class LociInMemory:
    """Each locus is a contig, unless it says where it lies."""

    populations: dict[str, str] | None = None

    def __init__(self) -> None:
        self.samples: list[str] = []
        self.contigs: list[str] = []
        self._loci: list[tuple[Sequence[str], Calls]] = []
        self._account = Account()
        self._is_unphased = False

    @classmethod
    def of_alignments(cls, alignments: Sequence[tuple[str, Sequence[str], np.ndarray]]) -> "LociInMemory":
        """From each locus's name, sequence names and letters."""
        self, heterozygous = cls(), 0
        for name, samples, letters in alignments:
            columns = np.flatnonzero(
                (letters != letters[:1]).any(axis=0) | (_COPIES[0] != _COPIES[1])[letters[0]]
            )
            copies = _COPIES[:, letters[:, columns].T]
            low, high, is_multiallelic = variation(np.hstack(list(copies)))
            snps = np.flatnonzero((low < high) & ~is_multiallelic)
            heterozygous += int((copies[0, snps] != copies[1, snps]).any(axis=1).sum())
            self._account.count(Count.COLUMNS_READ, letters.shape[1])
            self._account.count(LeftOut.MULTIALLELIC_COLUMNS, np.count_nonzero(is_multiallelic))
            self._add(name, columns[snps], samples, *_count_copies(copies[:, snps], high[snps]))
        self._is_unphased = heterozygous > MOSTLY_PHASED * sum(len(calls.alt) for _, calls in self._loci)
        if not self._is_unphased:
            for _, calls in self._loci:
                calls.copies[:] = (calls.copies > 0) & (calls.alt != 1)
                calls.alt[:] //= 2
        return self._named()

    @classmethod
    def of_haplotypes(
        cls, loci: Sequence[Locus], populations: Sequence[str], sample_of: dict[str, str]
    ) -> "LociInMemory":
        """`sample_of` gives the individual of each haplotype that belongs to one."""
        self, population_of = cls(), dict[str, str]()
        for locus in loci:
            names = [sample_of.get(name, name) for name in locus.haplotype_names]
            population_of.update(
                zip(names, (populations[each] for each in locus.population.tolist()), strict=True)
            )
            starts = [place for place, name in enumerate(names) if not place or name != names[place - 1]]
            alt, called = (
                np.add.reduceat(each, starts, axis=1, dtype=np.uint8)
                for each in (locus.alleles > 0, locus.alleles >= 0)
            )
            position = np.arange(len(alt)) if locus.site_positions is None else locus.site_positions
            self._add(locus.contig or locus.name, position, [names[start] for start in starts], alt, called)
        order = {name: number for number, name in enumerate(populations)}
        self.populations = dict(sorted(population_of.items(), key=lambda each: order[each[1]]))
        return self._named()

    def _add(
        self, contig: str, position: Integers, samples: Sequence[str], alt: np.ndarray, copies: np.ndarray
    ) -> None:
        self._loci.append(
            (samples, Calls(np.full(len(position), contig, dtype=object), position, alt, copies))
        )

    def _named(self) -> "LociInMemory":
        self.samples = list(dict.fromkeys(name for names, _ in self._loci for name in names))
        return self

    def parts(self) -> list[None]:
        return [None]

    def read(self, part: None, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        tally.account.counts.update(self._account.counts)
        waiting, size = [], 0
        for number, (names, calls) in enumerate(self._loci, 1):
            column = {name: place for place, name in enumerate(names)}
            # A sample that the locus lacks takes the spare column of missing calls.
            columns, spare = (
                [column.get(name, -1) for name in samples],
                np.zeros((len(calls.alt), 1), np.uint8),
            )
            alt, copies = (np.hstack((each, spare))[:, columns] for each in (calls.alt, calls.copies))
            heterozygous = ((alt > 0) & (alt < copies)).sum(axis=0)
            tally.heterozygous += heterozygous
            tally.unphased += heterozygous * self._is_unphased
            waiting.append(calls._replace(alt=alt, copies=copies))
            if (size := size + len(alt)) >= rows_at_once(len(samples)) or number == len(self._loci):
                yield join_calls(waiting)
                waiting, size = [], 0
