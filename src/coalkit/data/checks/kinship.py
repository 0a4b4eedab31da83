"""Finds duplicates, close relatives, and samples that belong to another population."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans
from coalkit.data.checks.survey import Survey, differ

MOST_SAMPLES = 6000
"""Comparing every pair costs the square of this."""
FIRST_DEGREE = 0.177
DUPLICATE = 0.354
"""The usual bounds on kinship, halfway on a log scale between the degrees."""
FEWEST_TO_JUDGE = 3
OUTLYING_DEVIATIONS = 5.0


class Pair(NamedTuple):
    one: int
    other: int
    kinship: float


def find_relatives(survey: Survey) -> Iterator[Pair]:
    """The closest first.

    Kinship is 1 less the pair's mismatch over that of unrelated copies, for which their own heterozygosity
    stands (Manichaikul et al. 2010). Samples that have none take what is typical of their population, and
    since structure within it then looks like kinship, only their duplicates are sought.
    """
    size, mismatch = len(survey.population), survey.mismatch
    own = survey.heterozygosity.T @ survey.called / np.maximum(survey.together, 1)
    typical = np.zeros(size)
    for population in np.unique(survey.population):
        samples = survey.members(population)
        within = mismatch[np.ix_(samples, samples)][np.triu_indices(len(samples), 1)]
        if len(samples) >= FEWEST_TO_JUDGE and np.isfinite(within).any():
            typical[samples] = np.nanmedian(within)
    is_single = own.diagonal() <= typical / 2
    by_typical = is_single[:, None] | is_single
    unrelated = np.where(by_typical, np.minimum.outer(typical, typical), (own + own.T) / 2)
    kinship = 1 - mismatch / np.where(unrelated > 0, unrelated, np.nan)
    # The lesser heterozygosity sets the scale, so that a very heterozygous sample is not everyone's relative.
    stretch = np.where(by_typical, 1, unrelated / np.maximum(np.minimum(own, own.T), 1e-9))
    kinship = 0.5 - (0.5 - kinship) * stretch
    # Two copies of one haploid or inbred genome have a kinship of 1.
    kinship[is_single[:, None] & is_single] /= 2
    pairs = np.argwhere(np.triu(kinship > np.where(by_typical, DUPLICATE, FIRST_DEGREE), 1))
    for one, other in sorted(pairs.tolist(), key=lambda pair: -kinship[pair[0], pair[1]]):
        both = survey.called[:, one] * survey.called[:, other]
        expected = (
            unrelated[one, other]
            if by_typical[one, other]
            else survey.heterozygosity[:, [one, other]].mean(axis=1)
        )
        lacking = (1 - FIRST_DEGREE / 2) * expected - differ(
            survey.frequency[:, one], survey.frequency[:, other]
        )
        if survey.is_clear(lacking * both, size * size // 2):
            yield Pair(one, other, float(kinship[one, other]))


def find_mislabelled(survey: Survey, is_kept: Booleans) -> dict[int, int]:
    """The samples that are plainly from another population, each with that one.

    It must be nearer to that one than to its own, and unlike the others of its own in this, so that the
    varied members of an admixed population stay.
    """
    member = (survey.population[:, None] == np.arange(survey.population.max() + 1)) & is_kept[:, None]
    is_known = np.isfinite(survey.mismatch) & ~np.eye(len(member), dtype=bool)
    sums, counts = (
        each @ member.astype(np.float32) for each in (np.where(is_known, survey.mismatch, 0), is_known)
    )
    within, pairs = (sums * member).sum(axis=0), (counts * member).sum(axis=0)
    within, pairs = within - 2 * sums * member, pairs - 2 * counts * member
    # Half the diversity within a population is taken off, which leaves the squared distance to its
    # frequencies.
    distance = np.where(
        (counts > 0) & (pairs > 0), sums / np.maximum(counts, 1) - within / np.maximum(2 * pairs, 1), np.inf
    )
    found = {}
    for sample in np.flatnonzero(is_kept).tolist():
        own, nearest = survey.population[sample], int(distance[sample].argmin())
        fellows = np.setdiff1d(np.flatnonzero(member[:, own]), sample) if nearest != own else np.empty(0, int)
        fellows = fellows[np.isfinite(distance[fellows][:, [own, nearest]]).all(axis=1)]
        if len(fellows) + 1 < FEWEST_TO_JUDGE:
            continue
        leaning = distance[fellows, own] - distance[fellows, nearest]
        usual = np.median(leaning)
        excess = distance[sample, own] - distance[sample, nearest] - usual
        if (
            excess > max(-1.5 * usual, OUTLYING_DEVIATIONS * 1.48 * np.median(np.abs(leaning - usual)))
            and usual < 0
        ):
            to_own, to_other = (
                _distance(survey, sample, each) for each in (fellows, np.flatnonzero(member[:, nearest]))
            )
            if survey.is_clear(np.nan_to_num(to_own - to_other), member.size):
                found[sample] = nearest
    return found


def _distance(survey: Survey, sample: int, group: np.ndarray) -> np.ndarray:
    """By SNP; NaN unless the sample and two of the group are called."""
    frequency, count = survey.frequency[:, group], survey.called[:, group].sum(axis=1)
    count = np.where((count > 1) & (survey.called[:, sample] > 0), count, np.nan)
    mean = frequency.sum(axis=1) / count
    noise = ((frequency**2).sum(axis=1) / count - mean**2) / (count - 1)
    return (survey.frequency[:, sample] - mean) ** 2 - noise
