"""Which records of a VCF are biallelic SNPs in the chosen samples."""

import functools

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Integers
from coalkit.counts import LeftOut
from coalkit.data.sites import Alleles, variation
from coalkit.formats.genotypes.vcf import Records, Site

_NO_BASE = frozenset("*.N-")


def side_by_side(copies: Alleles) -> Alleles:
    """From copies x sites x samples to sites x haplotypes."""
    ploidy, num_sites, size = copies.shape
    calls = np.empty((num_sites, size * ploidy), dtype=np.int8)
    for copy, plane in enumerate(copies):
        calls[:, copy::ploidy] = plane
    return calls


def find_snps(
    copies: Alleles, records: Records, places: Integers, account: Account, assumes_ref: bool = False
) -> tuple[Integers, Integers, Integers]:
    """The records that show just two alleles, which differ in one base; and the numbers of those alleles.

    `places` are equal for records at the same position of the same contig. With `assumes_ref`, a
    record that shows one ALT allele alone counts too.
    """
    passed = np.array([site.passed for site in records.sites], dtype=bool)
    uncalled = sum(not site.has_calls for site in records.sites)
    low, high, is_multiallelic = variation(copies.transpose(1, 0, 2).reshape(len(passed), copies[:, :1].size))
    low = np.where(assumes_ref & (low == high) & (low > 0), 0, low)
    varies, is_multiallelic = passed & (low < high), passed & is_multiallelic
    biallelic = np.flatnonzero(varies & ~is_multiallelic)
    sites = [records.sites[row] for row in biallelic.tolist()]
    snps = biallelic[
        np.fromiter(map(_is_snp, sites, low[biallelic].tolist(), high[biallelic].tolist()), bool)
    ]
    # `bcftools norm` splits a site with three alleles into records that each look biallelic.
    differs = np.diff(places[snps], prepend=-2, append=-2) != 0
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
