"""Decides which of the rarest alleles to do without, or that the SNPs were chosen and give no dates."""

import logging

import numpy as np

from coalkit.account import Account
from coalkit.data.checks.pruning import lacks_twin_snps
from coalkit.data.checks.rare_alleles import RareAlleles
from coalkit.data.checks.review import Review
from coalkit.data.genotypes.parts import BY_FREQUENCY
from coalkit.data.genotypes.projection import whole_copies
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.genotypes.spectrum import (
    MOST_COMPARED_CALLS,
    Ascertainment,
    count_singletons,
    find_choice_of_snps,
    lacks_singletons,
)
from coalkit.errors import InputError
from coalkit.models.joint_spectrum import JointSpectrum

MOST_FILTERED = 5
"""Copies of the rarer allele. With more than so many untrusted, too little of a pair's spectrum is left."""

_log = logging.getLogger(__name__)


def least_trusted_in_genotypes(review: Review, account: Account) -> int:
    """The fewest copies of the rarer allele at which the spectrum is whole."""
    snps = review.snps
    if BY_FREQUENCY & snps.treatment.parts:
        raise _refusal("their rare alleles are at odds with the common ones, and were set aside")
    singletons = count_singletons(snps)
    if chosen := review.bias or find_choice_of_snps(snps, singletons):
        raise _refusal(chosen)
    if lacks_twin_snps(snps.pilot[0]):
        raise _refusal(Ascertainment.PRUNED)
    alt, called = whole_copies(snps, snps.pilot[0])
    rare = RareAlleles(alt, called, np.ones(len(alt)))
    if snps.treatment.uses_reads:
        # Few reads miss many singletons, and make many false ones.
        return _checked(rare.least_whole_class()) if lacks_singletons(snps, singletons) else 2
    if _were_found_in_few_samples(snps):
        raise _refusal(
            "most samples have no rare alleles of their own, as when SNPs were found in the others"
        )
    return _least_trusted(rare, lacks_singletons(snps, singletons), account)


def _were_found_in_few_samples(snps: SnpData) -> bool:
    calls = snps.treatment.as_copies(snps.pilot[0].take(slice(MOST_COMPARED_CALLS // len(snps.samples))))
    by_sample = RareAlleles(calls.alt, calls.copies, np.ones(len(calls.alt)))
    return bool(2 * by_sample.have_none_of_their_own().sum() > snps.num_kept)


def least_trusted_in_spectrum(spectrum: JointSpectrum, account: Account) -> int:
    rare = RareAlleles.of_spectrum(spectrum)
    return _least_trusted(rare, rare.lacks_singletons(), account)


def _least_trusted(rare: RareAlleles, are_scarce: bool, account: Account) -> int:
    if rare.have_none_of_their_own().any():
        raise _refusal(Ascertainment.ONE_SIDED)
    uncut = rare.least_uncut_class()
    least = _checked(max(uncut, rare.least_whole_class() if are_scarce else 1))
    if least > uncut:
        account.warn(
            f"Alleles with fewer than {least} copies are scarce, and are not used. If a filter did that "
            "before "
            "samples were left out, the dates are sound. If the SNPs were found in a few samples, as for an "
            "array, the dates are far too young."
        )
    elif least > 1:
        _log.info(f"Alleles with fewer than {least} copies were filtered out, so only the others are used.")
    return least


def _checked(least: int) -> int:
    if least > MOST_FILTERED:
        raise _refusal(
            f"alleles with fewer than {least} copies are missing, as on an array or after a filter on "
            "frequency"
        )
    return least


def _refusal(why: str) -> InputError:
    return InputError(
        f"these SNPs give no sound dates, because {why}. Dates rest on the whole spectrum of frequencies, so "
        "they need all the SNPs of sequenced samples, with at most the rarest filtered out. `coalkit infer` "
        "can still find the tree"
    )
