"""Finds the samples whose two copies are not independent: inbred, pseudo-haploid, of low depth or F1."""

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.data.checks.reads import MOST_STRETCH
from coalkit.data.checks.survey import Survey, differ

LEAST_DEFICIT = 0.2
"""Of one sample's heterozygotes. A smaller deficit adds little to its population's branch."""
LEAST_LENGTHENING = 0.015
"""A deficit that a whole population shares lengthens its branch by that share over its number of copies."""
LEAST_EXCESS = 0.25
"""Of the observed heterozygotes. In an F1 between distinct species, half are in excess."""
LEAST_LEAN = 0.03
"""The difference in a deficit of heterozygotes between the SNPs where ALT is rare and those where it is
common."""
LEAST_MAJOR_ALT = 0.005
"""Beside a reference genome, at least this share of the SNPs have ALT at over three quarters."""
SHALLOW_GAPS = 0.01
"""The share of a sample's calls that have no read at a depth of 4.6, past which calls hardly lean."""
TELLING_SNPS = 100
"""With this many copies of the rarer allele, an outbred sample has heterozygotes."""


def _heterozygotes(survey: Survey, samples: Integers, at: Booleans | None = None) -> tuple[Floats, Floats]:
    """Those observed, and those expected from the others of these samples, shaped (blocks, samples)."""
    frequency, called = survey.frequency[:, samples], survey.called[:, samples]
    others = called.sum(axis=1, keepdims=True) - called
    is_compared = survey.has_two[:, samples] & (others > 0)
    if at is not None:
        is_compared &= at[:, None]
    theirs = (frequency.sum(axis=1, keepdims=True) - frequency) / np.maximum(others, 1)
    observed, expected = survey.heterozygosity[:, samples], differ(frequency, theirs)
    return survey.by_block(observed * is_compared), survey.by_block(expected * is_compared)


def _deficit(survey: Survey, observed: Floats, expected: Floats, least: float, tests: int) -> float:
    """The share that is lacking, or 0 unless that is large and clear."""
    share = 1 - observed.sum() / expected.sum() if expected.any() else 0.0
    # The test is against half the least deficit, since a few long genealogies skew the blocks' sums.
    is_found = share > least and survey.is_clear_by_block((1 - least / 2) * expected - observed, tests)
    return share if is_found else 0.0


def find_first_crosses(survey: Survey) -> list[int]:
    """The populations whose samples all have one copy from each of two others, as F1 hybrids have.

    Those are as little a random draw as the copies of an inbred sample, and look like close relatives.
    """
    found, populations = [], np.unique(survey.population).tolist()
    for population in populations:
        observed, expected = (each.sum(axis=1) for each in _heterozygotes(survey, survey.members(population)))
        if _deficit(survey, expected, observed, LEAST_EXCESS, len(populations)):
            found.append(population)
    return found


def find_single_copies(survey: Survey, is_kept: Booleans) -> dict[int, str]:
    """Those samples, each with what shows it."""
    found, populations = dict[int, str](), np.unique(survey.population)
    for population in populations:
        samples = survey.members(population)
        observed, expected = _heterozygotes(survey, samples := samples[is_kept[samples]])
        least = float(np.clip(LEAST_LENGTHENING * 2 * len(samples), LEAST_DEFICIT / 2, LEAST_DEFICIT))
        shared = _deficit(survey, observed.sum(axis=1), expected.sum(axis=1), least, len(populations))
        for sample, own, wanted in zip(samples.tolist(), observed.T, expected.T, strict=True):
            if share := _deficit(survey, own, wanted, LEAST_DEFICIT, len(survey.population)):
                found[sample] = f"it lacks {share:.0%} of the expected heterozygotes"
            elif shared and wanted.any():
                found[sample] = f"its population lacks {shared:.0%} of the expected heterozygotes"
    is_rarer = (survey.frequency.sum(axis=1) < survey.called.sum(axis=1) / 2)[:, None]
    rarer = np.where(is_rarer, survey.frequency, survey.called - survey.frequency) * survey.has_two
    has_none = is_kept & ~(survey.heterozygosity > 0).any(axis=0) & (rarer.sum(axis=0) >= TELLING_SNPS)
    return found | dict.fromkeys(np.flatnonzero(has_none).tolist(), "it has no heterozygotes")


def is_gappy(survey: Survey) -> Booleans:
    return survey.called.mean(axis=0) < 1 - SHALLOW_GAPS


def find_shallow(survey: Survey) -> Booleans:
    """The gappy samples that have fewer ALT alleles than the rest.

    At about 1x a prior for REF also calls many ALT homozygotes heterozygous, so none seem to be lacking.
    """
    usual = survey.pooled @ survey.called
    return is_gappy(survey) & (survey.frequency.sum(axis=0) < (1 - LEAST_LEAN) * usual)


def has_leaning_calls(survey: Survey, samples: Integers, tests: int) -> bool:
    """Whether the heterozygotes that these samples of one population lack were lost to a prior for REF.

    That takes more of them where ALT is rare. Inbreeding takes the same share everywhere, as does a caller
    that has no prior, and structure takes more where the derived allele is common.
    """
    # Many programs call the commoner allele REF, and then its name says nothing of a prior.
    if np.mean(survey.pooled > 0.75) < LEAST_MAJOR_ALT:
        return False
    others = survey.num_called - survey.called[:, samples].sum(axis=1)
    has_common_alt = survey.frequency.sum(axis=1) - survey.frequency[:, samples].sum(axis=1) > others / 2
    by_block, kept = [], []
    for at in (has_common_alt, ~has_common_alt):
        observed, expected = (each.sum(axis=1) for each in _heterozygotes(survey, samples, at))
        if not expected.any():
            return False
        kept.append(observed.sum() / expected.sum())
        by_block.append((observed - kept[-1] * expected) / expected.sum())
    lean, errors = kept[0] - kept[1], by_block[0] - by_block[1]
    return lean > LEAST_LEAN and survey.is_clear_by_block(errors + lean / len(errors), tests)


def lost_alleles(survey: Survey, samples: Integers, leaning: Integers) -> float:
    """The factor that gives these samples as many ALT alleles as those that do not lean.

    It is only rough, since relatives of the reference genome have fewer than others.
    """
    others = np.delete(np.arange(len(survey.population)), leaning)
    called = survey.called[:, others].sum(axis=1)
    theirs = survey.frequency[:, others].sum(axis=1) / np.maximum(called, 1)
    own = survey.frequency[:, samples].sum(axis=1) @ (called > 0)
    return float(np.clip(theirs @ survey.called[:, samples].sum(axis=1) / max(own, 1), 1, MOST_STRETCH))
