"""The loci of phased haplotypes in a run's genotypes, counted and checked."""

import logging
from collections.abc import Sequence

from coalkit.account import Account
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.haplotypes.making import make_loci
from coalkit.data.haplotypes.quality import warn_of_poor_loci
from coalkit.data.haplotypes.windows import Window
from coalkit.errors import InputError

NOTABLE_UNPHASED_SHARE = 0.05

_log = logging.getLogger(__name__)


def usable_loci(snps: SnpData, windows: Sequence[Window], account: Account) -> list[Locus]:
    """Those with two haplotypes or more. Loci without variation are kept."""
    loci = [locus for locus in make_loci(snps, windows, account) if len(locus.population) >= 2]
    _check_phase(snps, account)
    account.count(LeftOut.LONE_HAPLOTYPE_LOCI, len(windows) - len(loci))
    if not (num_sites := sum(len(locus.alleles) for locus in loci)):
        raise InputError(
            f"no locus has a biallelic SNP among the chosen samples. What was read: {account.listed()}"
        )
    account.count(Count.LOCI_USED, len(loci))
    account.count(Count.INVARIANT_LOCI, sum(not len(locus.alleles) for locus in loci))
    account.count(Count.SITES_USED, num_sites)
    account.counts[Count.POLARISED_SITES] = sum(int(locus.polarised.sum()) for locus in loci)
    return loci


def _check_phase(snps: SnpData, account: Account) -> None:
    ambiguous, num_snps = account.counts[Count.AMBIGUOUS_COLUMNS], len(snps.genotypes.store)
    if 2 * ambiguous > num_snps:
        raise InputError(
            f"the sequences look like unphased diploids: {ambiguous:,} columns hold a code such as R or Y, "
            f"beside {num_snps:,} SNPs. Gene trees need haplotypes, so phase them or use --evidence "
            "frequencies"
        )
    unphased = account.counts[Count.UNPHASED] + account.counts[Count.OTHER_PHASE_SET]
    if 2 * unphased > (total := account.counts[Count.HETEROZYGOUS]):
        raise InputError(
            f"the genotypes are mostly unphased: {unphased:,} of {total:,} heterozygous calls checked are "
            "written like 0/1, or are phased only within short sets. Gene trees need haplotypes, so phase "
            "the file first, for example with SHAPEIT or Beagle, or use --evidence frequencies"
        )


def comment_on_loci(populations: Sequence[str], loci: list[Locus], account: Account) -> None:
    """Say what was found, and warn of what may mislead."""
    counts = account.counts
    unphased = (counts[Count.UNPHASED] + counts[Count.OTHER_PHASE_SET]) / max(counts[Count.HETEROZYGOUS], 1)
    if unphased > NOTABLE_UNPHASED_SHARE:
        account.warn(
            f"{unphased:.0%} of heterozygous calls have no usable phase, and are read as missing. "
            "Phase them to use all sites."
        )
    present = set().union(*(locus.population.tolist() for locus in loci))
    if absent := [name for number, name in enumerate(populations) if number not in present]:
        account.warn(f"No locus has calls for {', '.join(map(repr, absent))}.")
    _log.info(
        f"Loci: {len(loci):,}. Populations: {len(populations):,}. "
        f"Haplotypes: {max(len(locus.population) for locus in loci):,}. "
        f"SNPs: {counts[Count.SITES_USED]:,}, of which {counts[Count.POLARISED_SITES]:,} have an ancestral "
        "allele."
    )
    warn_of_poor_loci(loci, account)
