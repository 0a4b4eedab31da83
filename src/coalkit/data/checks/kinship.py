"""Finds duplicates and close relatives."""

from collections.abc import Iterator

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.data.checks.strays import FEWEST_TO_JUDGE
from coalkit.data.checks.survey import Survey, differ

MOST_SAMPLES = 6000
"""Comparing every pair costs the square of this."""
THIRD_DEGREE = 0.044
FIRST_DEGREE = 0.177
DUPLICATE = 0.354
"""The usual bounds on kinship, halfway on a log scale between the degrees."""
HARDLY_ANY = 0.05
"""Of the typical mismatch. So few heterozygotes may all be wrong calls."""
ERRORS_TO_SUSPECT = 3.5
"""A false suspicion only keeps one sample from shaping the groups, so the bar is low."""


def robust_kinship(survey: Survey) -> np.ndarray:
    """Shaped (samples, samples), and NaN without heterozygotes. Structure and inbreeding only lower it.

    It is 1 less the pair's mismatch over that of unrelated copies, for which their own heterozygosity stands
    (Manichaikul et al. 2010). The lesser of the two sets the scale, so that a very heterozygous sample is not
    everyone's relative.
    """
    own = survey.own_mismatch
    lesser = np.minimum(own, own.T)
    return 0.5 - (survey.mismatch - (own + own.T) / 4) / np.where(lesser > 0, lesser, np.nan)


def find_unrelated(survey: Survey) -> Booleans:
    """Samples among which no two seem related, even in the third degree. The better called come first."""
    heterozygotes = survey.own_mismatch * survey.together
    # The standard error that unlinked SNPs would give.
    error = 0.5 / np.sqrt(np.minimum(heterozygotes, heterozygotes.T).clip(1))
    is_related = robust_kinship(survey) > np.maximum(THIRD_DEGREE, ERRORS_TO_SUSPECT * error)
    is_kept = np.zeros(len(is_related), dtype=bool)
    for sample in np.argsort(-survey.together.diagonal(), kind="stable"):
        is_kept[sample] = not is_related[sample, is_kept].any()
    return is_kept


def find_relatives(survey: Survey) -> Iterator[tuple[int, int, float]]:
    """Each pair with its kinship, the closest first.

    Samples with next to no heterozygotes take what is typical of their population for the mismatch of
    unrelated copies. Since structure within it then looks like kinship, only their duplicates are sought.
    """
    size, typical, own = len(survey.population), _typical_mismatch(survey), survey.own_mismatch.diagonal()
    nearest = np.fmin.reduce(survey.mismatch + np.diag(np.full(size, np.inf)), axis=1)
    # A sample from a small, isolated deme has few heterozygotes too, but as many as its neighbours predict.
    is_single = own <= np.maximum(np.minimum(nearest, typical) / 2, HARDLY_ANY * typical)
    by_typical = is_single[:, None] | is_single
    usual = np.where(is_single, typical, np.minimum(typical, own))
    unrelated = np.minimum.outer(usual, usual)
    kinship = 1 - survey.mismatch / np.where(unrelated > 0, unrelated, np.nan)
    # Two copies of one haploid or inbred genome have a kinship of 1.
    kinship[is_single[:, None] & is_single] /= 2
    kinship = np.where(by_typical, kinship, robust_kinship(survey))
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
            yield one, other, float(kinship[one, other])


def _typical_mismatch(survey: Survey) -> Floats:
    """The median within each sample's population, or 0 if that has too few samples."""
    typical = np.zeros(len(survey.population))
    for population in np.unique(survey.population):
        if len(samples := survey.members(population)) >= FEWEST_TO_JUDGE:
            typical[samples] = survey.within(samples)
    return typical
