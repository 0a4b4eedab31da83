"""Turns the VCF records of a stretch into a locus."""

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Booleans, Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.samples import Samples
from coalkit.data.sites import MISSING, Alleles, agreed_allele, recode, well_called
from coalkit.data.vcf_snps import find_snps, side_by_side
from coalkit.errors import InputError
from coalkit.formats.genotypes.vcf import ABSENT, Records
from coalkit.formats.tables.bed import Interval

NOTABLE_UNPHASED_SHARE = 0.05


class LocusMaker:
    """Takes records whose samples are the chosen ones, followed by the outgroup if there is one."""

    def __init__(self, samples: Samples, use_ancestral: bool) -> None:
        self._names = list(samples.population_of)
        self._population = np.array(list(samples.population_of.values()))
        self._has_outgroup = bool(samples.ancestral)
        self._use_ancestral = use_ancestral
        self._layouts: dict[tuple[int, bytes], tuple[Integers, tuple[str, ...]]] = {}

    def make(self, place: Interval, records: Records, account: Account) -> Locus:
        size = len(self._names)
        account.count(Count.RECORDS_IN_LOCI, len(records.sites))
        planes, phased = records.genotypes()
        present = _present_haplotypes(planes[:, :, :size])
        rows, low, high = find_snps(planes[:, :, :size], records, records.positions, account)
        copies = planes[:, rows, :size]
        phase_sets = None if records.phase_sets is None else records.phase_sets[rows, :size]
        _hide_unphased(copies, phased[rows, :size], phase_sets, account)
        calls = side_by_side(copies)
        if self._has_outgroup:
            ancestral = agreed_allele(side_by_side(planes[:, rows, size:]))
        elif self._use_ancestral:
            ancestral = np.array([records.sites[row].ancestral for row in rows.tolist()], dtype=int)
        else:
            ancestral = np.full(len(rows), MISSING)
        alleles, polarised = recode(calls, low, high, ancestral)
        positions = records.positions[rows]
        if alleles.min(initial=0) < 0 or not present.all():
            present[present] = well_called(alleles[:, present], account)
            alleles = alleles.compress(present, axis=1)
            varies = (alleles == 0).any(axis=1) & (alleles == 1).any(axis=1)
            account.count(LeftOut.INVARIANT, len(varies) - varies.sum())
            alleles, polarised, positions = alleles[varies], polarised[varies], positions[varies]
        population, names = self._layout(len(planes), present)
        return Locus(place.name, population, names, alleles, polarised, *place[:3], positions)

    def _layout(self, ploidy: int, present: Booleans) -> tuple[Integers, tuple[str, ...]]:
        """Populations and names of the haplotypes, shared among the loci that have the same ones."""
        key = ploidy, present.tobytes()
        if key not in self._layouts:
            sample, copy = np.divmod(np.flatnonzero(present), ploidy)
            names = tuple(
                f"{self._names[s]}_{c + 1}" for s, c in zip(sample.tolist(), copy.tolist(), strict=True)
            )
            self._layouts[key] = self._population[sample], names
        return self._layouts[key]


def _present_haplotypes(copies: Alleles) -> Booleans:
    """A sample has the haplotypes of its call of highest ploidy, in copies x records x samples."""
    ploidy, num_records, size = copies.shape
    if num_records and (copies[:, 0] == ABSENT).any():
        return (copies != ABSENT).any(axis=1).T.ravel()
    return np.ones(size * ploidy, dtype=bool)


def _hide_unphased(copies: Alleles, phased: Booleans, phase_sets: Integers | None, account: Account) -> None:
    """Make missing every call whose alleles cannot be placed on the sample's haplotypes."""
    mixed = ((copies[1:] != copies[0]) & (copies[1:] != ABSENT)).any(axis=0)
    heterozygous = mixed
    if copies.min(initial=0) < 0:
        missing = (copies == MISSING).any(axis=0)
        heterozygous = mixed & ~missing
        haploid = ~missing & (copies[1:2] == ABSENT).all(axis=0)
        account.count(Count.MISSING_CALLS, np.count_nonzero(missing))
        account.count(Count.HAPLOID_CALLS, np.count_nonzero(haploid))
    elif len(copies) == 1:
        account.count(Count.HAPLOID_CALLS, copies.size)
    hidden = mixed & ~phased
    account.count(Count.HETEROZYGOUS, np.count_nonzero(heterozygous))
    account.count(Count.UNPHASED, np.count_nonzero(heterozygous & hidden))
    if phase_sets is not None:
        strays = _outside_main_phase_set(phase_sets, mixed & phased)
        account.count(Count.OTHER_PHASE_SET, np.count_nonzero(strays & heterozygous))
        hidden |= strays
    if hidden.any():
        copies[hidden & (copies != ABSENT)] = MISSING


def _outside_main_phase_set(phase_sets: Integers, phased: Booleans) -> Booleans:
    """Phase holds only within a set, so each sample keeps the set with most of its phased calls."""
    outside = np.zeros_like(phased)
    lowest = phase_sets.min(axis=0, where=phased, initial=np.iinfo(phase_sets.dtype).max)
    for sample in np.flatnonzero((phased & (phase_sets != lowest)).any(axis=0)):
        names, sizes = np.unique(phase_sets[phased[:, sample], sample], return_counts=True)
        outside[:, sample] = phased[:, sample] & (phase_sets[:, sample] != names[sizes.argmax()])
    return outside


def unphased_share(account: Account) -> float:
    """The share of heterozygous calls without a usable phase. Raises if that is most of them."""
    unphased, total = (
        account.counts[Count.UNPHASED] + account.counts[Count.OTHER_PHASE_SET],
        account.counts[Count.HETEROZYGOUS],
    )
    if 2 * unphased > total:
        raise InputError(
            f"the genotypes are mostly unphased: {unphased:,} of {total:,} heterozygous calls checked are "
            "written like 0/1, or are phased only within short sets. Gene trees need haplotypes, so phase "
            "the file first, for example with SHAPEIT or Beagle, or use --evidence frequencies"
        )
    return unphased / max(total, 1)
