"""The records of a VCF that are biallelic SNPs in the chosen samples, as `Calls`."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.samples import ancestral_names
from coalkit.data.sites import (
    Alleles,
    agreed_allele,
    code_ancestral,
    code_phase,
    count_copies,
    side_by_side,
    variation,
)
from coalkit.formats.genotypes.calls import Calls, Tally, rows_at_once
from coalkit.formats.genotypes.packed_genotypes import pack_stretches
from coalkit.formats.genotypes.vcf import Records, Site, VcfFile
from coalkit.formats.genotypes.vcf_text import Part

_NO_BASE = frozenset("*.N-")


class VcfGenotypes:
    populations: dict[str, str] | None = None

    def __init__(self, file: VcfFile, keeps_phase: bool = True, ancestral_sample: str | None = None) -> None:
        """Without an `ancestral_sample`, ancestral alleles come from INFO/AA."""
        self._file = file
        self._keeps_phase = keeps_phase
        self._outgroup = ancestral_names(file.samples, ancestral_sample, are_haplotypes=False)
        self.samples = file.samples
        self.contigs = list(file.contig_lengths)

    def parts(self) -> list[Part]:
        return self._file.parts()

    def read(self, part: Part, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        columns = [*samples, *self._outgroup]
        for records in self._file.batches(columns, part, rows_at_once(len(samples)), self._keeps_phase):
            tally.account.count(Count.RECORDS_READ, len(records.sites))
            yield self._calls(records, len(samples), tally)

    def _calls(self, records: Records, size: int, tally: Tally) -> Calls:
        """The first `size` samples are the chosen ones, and the others the outgroup."""
        alleles, is_phased = records.genotypes()
        rows, first, second = _find_snps(alleles[:, :, :size], records, tally.account)
        copies, is_phased = alleles[:, rows, :size], is_phased[rows, :size]
        calls = Calls(records.contigs[rows], records.positions[rows], *count_copies(copies, second))
        tally.count_phase(calls, is_phased)
        if not self._keeps_phase:
            return calls
        tally.covered += pack_stretches(records.contigs, records.positions, records.positions + 1)
        if self._outgroup:
            ancestral = agreed_allele(alleles[:, rows, size:])
        else:
            ancestral = np.array([site.ancestral for site in records.sites])[rows]
        return calls._replace(
            ancestral=code_ancestral(ancestral, first, second),
            phase=code_phase(copies, second, is_phased),
            phase_sets=None if records.phase_sets is None else records.phase_sets[rows, :size],
        )


def _find_snps(copies: Alleles, records: Records, account: Account) -> tuple[Integers, Integers, Integers]:
    """The records that show just two alleles, which differ in one base; and the numbers of those alleles.

    A record that shows one ALT allele alone counts too, since its missing calls may hide REF.
    """
    passed = np.array([site.passed for site in records.sites], dtype=bool)
    uncalled = sum(not site.has_calls for site in records.sites)
    low, high, is_multiallelic = variation(side_by_side(copies))
    low = np.where((low == high) & (low > 0), 0, low)
    varies, is_multiallelic = passed & (low < high), passed & is_multiallelic
    biallelic = np.flatnonzero(varies & ~is_multiallelic)
    sites = [records.sites[row] for row in biallelic.tolist()]
    snps = biallelic[
        np.fromiter(map(_is_snp, sites, low[biallelic].tolist(), high[biallelic].tolist()), bool)
    ]
    # `bcftools norm` splits a site with three alleles into records that each look biallelic.
    has_moved = (records.contigs[1:] != records.contigs[:-1]) | (np.diff(records.positions) != 0)
    differs = np.diff(np.append(0, has_moved.cumsum())[snps], prepend=-1, append=-1) != 0
    alone = snps[(differs[:-1] & differs[1:]) | (records.positions[snps] < 0)]
    account.count(LeftOut.FILTERED, len(passed) - passed.sum())
    account.count(LeftOut.WITHOUT_GENOTYPES, uncalled)
    account.count(LeftOut.INVARIANT, passed.sum() - varies.sum() - uncalled)
    account.count(LeftOut.NOT_SNPS, len(biallelic) - len(snps))
    account.count(LeftOut.MULTIALLELIC, np.count_nonzero(is_multiallelic) + len(snps) - len(alone))
    return alone, low[alone], high[alone]


@functools.lru_cache(maxsize=4096)
def _is_snp(site: Site, low: int, high: int) -> bool:
    if high >= len(site.alleles):
        return False
    one, other = site.alleles[low], site.alleles[high]
    if len(one) == len(other) == 1:
        return one not in _NO_BASE and other not in _NO_BASE
    # A SNP that shares its record with an indel is padded, as in CT and AT.
    padded = len(one) == len(other) and (one + other).isalpha()
    return padded and sum(map(str.__ne__, one, other)) == 1
