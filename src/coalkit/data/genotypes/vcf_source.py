"""The records of a VCF that are biallelic SNPs in the chosen samples, as `Calls`."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from coalkit.arrays import Booleans, Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.vcf_callable import callable_stretches
from coalkit.data.samples import ancestral_names
from coalkit.data.sites import (
    MISSING,
    Alleles,
    agreed_allele,
    code_ancestral,
    code_phase,
    count_copies,
    variation,
)
from coalkit.errors import InputError
from coalkit.formats.genotypes.calls import (
    UNPLACED_COPY,
    Calls,
    Copies,
    DepthSource,
    GenotypeFile,
    Tally,
    base_codes,
    rows_at_once,
)
from coalkit.formats.genotypes.depths import diploids_of_reads, pools_of_reads, with_dosages, with_reads
from coalkit.formats.genotypes.packed_genotypes import pack_sites
from coalkit.formats.genotypes.vcf import Records, Site, VcfFile
from coalkit.formats.genotypes.vcf_depths import SnpRecords
from coalkit.formats.genotypes.vcf_text import Part
from coalkit.formats.tables.pool_sizes import sizes_of

_NO_BASE = frozenset("*.N-")


class VcfGenotypes(GenotypeFile):
    def __init__(
        self,
        file: VcfFile,
        keeps_phase: bool = True,
        ancestral_sample: str | None = None,
        pool_sizes: Mapping[str, int] | None = None,
    ) -> None:
        """Without an `ancestral_sample`, ancestral alleles come from INFO/AA."""
        if pool_sizes is not None and "AD" not in file.depth_fields:
            raise InputError("pools need the reads of each allele, and the header declares no AD", file.path)
        self._pool_sizes = pool_sizes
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
            tally.contigs.update(records.contigs)
            if self._keeps_phase:
                tally.covered += pack_sites(records.contigs, records.positions)
            has_calls = any(site.has_calls for site in records.sites) or not self._file.depth_fields - {"DP"}
            uses_calls = has_calls and self._pool_sizes is None
            if self._file.has_invariants:
                tally.callable += callable_stretches(
                    records, len(samples), self._file.coverage_fields, uses_calls
                )
            if uses_calls:
                yield self._calls(records, len(samples), tally)
            else:
                yield self._from_reads(records, samples, tally)

    def _calls(self, records: Records, size: int, tally: Tally) -> Calls:
        """The first `size` samples are the chosen ones, and the others the outgroup."""
        alleles, is_phased = records.genotypes()
        has_depths = bool(self._file.depth_fields - {"DP"})
        rows, first, second = _find_snps(alleles[:, :, :size], records, has_depths, tally)
        copies, is_phased = alleles[:, rows, :size], is_phased[rows, :size]
        called = Calls(records.contigs[rows], records.positions[rows], *count_copies(copies, second))
        calls = called._replace(bases=_bases(records, rows, first, second))
        if self._file.depth_fields:
            calls = _with_depths(calls, self._snp_records(records, rows, first, second, size), tally)
        tally.count_phase(calls, is_phased)
        if not self._keeps_phase:
            return calls
        if self._outgroup:
            ancestral = agreed_allele(alleles[:, rows, size:])
        else:
            ancestral = np.array([site.ancestral for site in records.sites])[rows]
        if calls.copies is not called.copies:
            copies = np.where((calls.copies == 0) & (copies >= 0), np.int8(MISSING), copies)
        return calls._replace(
            ancestral=code_ancestral(ancestral, first, second),
            phase=code_phase(copies, second, is_phased),
            phase_sets=None if records.phase_sets is None else records.phase_sets[rows, :size],
        )

    def _snp_records(
        self, records: Records, rows: Integers, first: Integers, second: Integers, size: int
    ) -> SnpRecords:
        variants = [records.variants[row] for row in rows.tolist()]
        return SnpRecords(variants, first, second, records.columns[:size], self._file.depth_fields)

    def _from_reads(self, records: Records, samples: Sequence[str], tally: Tally) -> Calls:
        """For pools, whose calls mean nothing, and for records that have none."""
        passed = np.array([site.passed for site in records.sites])
        is_listed = passed & list(map(_lists_one_snp, records.sites))
        rows = _alone(records, np.flatnonzero(is_listed))
        _note_multiallelic(records, passed & ~is_listed, np.flatnonzero(is_listed), rows, tally)
        tally.account.count(LeftOut.FILTERED, np.count_nonzero(~passed))
        tally.account.count(LeftOut.NOT_BIALLELIC_SNPS, np.count_nonzero(passed) - len(rows))
        first, second = np.zeros_like(rows), np.ones_like(rows)
        snps = self._snp_records(records, rows, first, second, len(samples))
        places, unknown = (
            (records.contigs[rows], records.positions[rows]),
            np.full((len(rows), len(samples), 2), -1),
        )
        if self._pool_sizes is None:
            reads = _reads(snps, tally)
            calls = diploids_of_reads(*places, unknown if reads is None else reads)
        else:
            reads, tally.depth_source = snps.allele_depths(), DepthSource.POOLS
            sizes = sizes_of(samples, self._pool_sizes)
            calls = pools_of_reads(*places, unknown if reads is None else reads, sizes)
        calls = calls._replace(bases=_bases(records, rows, first, second))
        tally.count_phase(calls, False)
        if not self._keeps_phase:
            return calls
        unplaced = np.full(calls.alt.shape, UNPLACED_COPY * 0b101, dtype=np.uint8)
        return calls._replace(ancestral=np.zeros(len(rows), dtype=np.uint8), phase=unplaced)


def _reads(snps: SnpRecords, tally: Tally) -> Integers | None:
    for source, find in (
        (DepthSource.ALLELE_DEPTHS, snps.allele_depths),
        (DepthSource.LIKELIHOODS, snps.implied_depths),
    ):
        if (reads := find()) is not None and reads.max() >= 0:
            tally.depth_source = source
            return reads
    return None


def _with_depths(calls: Calls, snps: SnpRecords, tally: Tally) -> Calls:
    if (reads := _reads(snps, tally)) is not None:
        if tally.depth_source is DepthSource.ALLELE_DEPTHS:
            tally.count_imbalance(calls, reads)
        calls = with_reads(calls, reads)
    elif tally.depth_source in (None, DepthSource.DOSAGES) and (dosages := snps.dosages()) is not None:
        calls, tally.depth_source = with_dosages(calls, dosages), DepthSource.DOSAGES
    if (reads is None or reads.min() < 0) and (total := snps.total_depths()) is not None:
        return calls._replace(alt=calls.alt * (total != 0), copies=calls.copies * (total != 0))
    return calls


def _bases(records: Records, rows: Integers, first: Integers, second: Integers) -> Copies:
    alleles = (records.sites[row].alleles for row in rows.tolist())
    return base_codes(
        (own[one], own[other])
        for own, one, other in zip(alleles, first.tolist(), second.tolist(), strict=True)
    )


def _find_snps(
    copies: Alleles, records: Records, has_depths: bool, tally: Tally
) -> tuple[Integers, Integers, Integers]:
    """The records that show just two alleles, which differ in one base; and the numbers of those alleles.

    A record that shows one ALT allele alone counts too, since its missing calls may hide REF. So does a
    listed SNP whose calls show only REF, if it `has_depths` that may hide ALT.
    """
    passed = np.array([site.passed for site in records.sites], dtype=bool)
    uncalled = sum(site.passed and not site.has_calls for site in records.sites)
    low, high, is_multiallelic = variation(copies)
    low = np.where((low == high) & (low > 0), 0, low)
    varies, is_multiallelic = passed & (low < high), passed & is_multiallelic
    biallelic = np.flatnonzero(varies & ~is_multiallelic)
    sites = [records.sites[row] for row in biallelic.tolist()]
    snps = biallelic[
        np.fromiter(map(_is_snp, sites, low[biallelic].tolist(), high[biallelic].tolist()), bool)
    ]
    alone = _alone(records, snps)
    unseen = np.flatnonzero(passed & (high == 0) & has_depths)
    unseen = unseen[np.fromiter((_lists_one_snp(records.sites[row]) for row in unseen.tolist()), bool)]
    unseen = np.intersect1d(unseen, _alone(records, np.union1d(snps, unseen)))
    high[unseen] = 1
    _note_multiallelic(records, is_multiallelic, snps, alone, tally)
    account = tally.account
    account.count(LeftOut.FILTERED, len(passed) - passed.sum())
    account.count(LeftOut.WITHOUT_GENOTYPES, uncalled)
    account.count(LeftOut.INVARIANT, passed.sum() - varies.sum() - uncalled - len(unseen))
    account.count(LeftOut.NOT_SNPS, len(biallelic) - len(snps))
    account.count(LeftOut.MULTIALLELIC, np.count_nonzero(is_multiallelic) + len(snps) - len(alone))
    rows = np.union1d(alone, unseen)
    return rows, low[rows], high[rows]


def _note_multiallelic(
    records: Records, is_suspect: Booleans, snps: Integers, alone: Integers, tally: Tally
) -> None:
    """Those of the suspects that are not so through indels, and the SNPs that share a position."""
    whole = [row for row in np.flatnonzero(is_suspect).tolist() if _lists_three_bases(records.sites[row])]
    split = np.setdiff1d(snps, alone, assume_unique=True)
    rows = np.array([*whole, *split], dtype=np.int64)
    tally.multiallelic += pack_sites(records.contigs[rows], records.positions[rows])


@functools.lru_cache(maxsize=4096)
def _lists_three_bases(site: Site) -> bool:
    return sum(_is_snp(site, 0, allele) for allele in range(1, len(site.alleles))) > 1


def _alone(records: Records, snps: Integers) -> Integers:
    """`bcftools norm` splits a site with three alleles into records that each look biallelic."""
    has_moved = (records.contigs[1:] != records.contigs[:-1]) | (np.diff(records.positions) != 0)
    differs = np.diff(np.append(0, has_moved.cumsum())[snps], prepend=-1, append=-1) != 0
    return snps[(differs[:-1] & differs[1:]) | (records.positions[snps] < 0)]


@functools.lru_cache(maxsize=4096)
def _lists_one_snp(site: Site) -> bool:
    """An allele such as `<*>` only stands for any that was not seen."""
    return _is_snp(site, 0, 1) and all(allele.startswith("<") for allele in site.alleles[2:])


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
