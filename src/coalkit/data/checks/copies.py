"""Finds the samples whose two copies are not independent: inbred, pseudo-haploid or of low depth."""

import numpy as np

from coalkit.arrays import Booleans
from coalkit.data.checks.survey import Survey, differ

LEAST_DEFICIT = 0.2
"""Of one sample's heterozygotes. A smaller deficit adds little to its population's branch."""
LEAST_LENGTHENING = 0.015
"""A deficit that a whole population shares lengthens its branch by that share over its number of copies."""
TELLING_SNPS = 100
"""With this many copies of the rarer allele, an outbred sample has heterozygotes."""


def find_single_copies(survey: Survey, is_kept: Booleans) -> dict[int, str]:
    """By sample: what shows it."""
    found, populations = dict[int, str](), np.unique(survey.population)
    for population in populations:
        samples = survey.members(population)
        samples = samples[is_kept[samples]]
        frequency, called = survey.frequency[:, samples], survey.called[:, samples]
        others = called.sum(axis=1, keepdims=True) - called
        is_compared = survey.has_two[:, samples] & (others > 0)
        theirs = (frequency.sum(axis=1, keepdims=True) - frequency) / np.maximum(others, 1)
        expected = survey.by_block(differ(frequency, theirs) * is_compared)
        observed = survey.by_block(survey.heterozygosity[:, samples] * is_compared)
        shared = min(LEAST_DEFICIT, LEAST_LENGTHENING * 2 * len(samples))
        groups = [([place], LEAST_DEFICIT, len(survey.population)) for place in range(len(samples))]
        for group, least, tests in [
            (list(range(len(samples))), shared, len(populations)),
            *groups,
        ]:
            lacking = (expected - observed)[:, group].sum(axis=1)
            share = lacking.sum() / max(expected[:, group].sum(), 1e-9)
            # Against half the least deficit, since a few long genealogies skew the blocks' sums.
            if share > max(least, LEAST_DEFICIT / 2) and survey.is_clear_by_block(
                lacking - least / 2 * expected[:, group].sum(axis=1), tests
            ):
                whose = "its population lacks" if len(group) > 1 else "it lacks"
                found |= {
                    int(samples[place]): f"{whose} {share:.0%} of the expected heterozygotes"
                    for place in group
                    if expected[:, place].any()
                }
    is_rarer = (survey.frequency.sum(axis=1) < survey.called.sum(axis=1) / 2)[:, None]
    rarer = np.where(is_rarer, survey.frequency, survey.called - survey.frequency) * survey.has_two
    has_none = is_kept & ~survey.heterozygosity.any(axis=0) & (rarer.sum(axis=0) >= TELLING_SNPS)
    return found | dict.fromkeys(np.flatnonzero(has_none).tolist(), "it has no heterozygotes")
