"""Finds samples that have much ancestry from another population, which the rest of their own lack."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Integers
from coalkit.data.checks.survey import Survey, robust_deviations

FEWEST_TO_JUDGE = 3
LEAST_SHARE = 0.08
"""Of a sample's ancestry. Less than this cannot be told from errors in its calls."""
LEAST_EFFECT = 0.005
"""On its population's ancestry. A large sample is not moved by one slightly odd member."""
OUTLYING_DEVIATIONS = 5.0
"""From its fellows, so that the varied members of an admixed population stay."""
MISLABELLED = 0.75
"""A stray that lies this far toward another population is taken to belong to it."""
RAREST = 0.02
"""SNPs are weighed by one over their heterozygosity plus this, since rare alleles mark a population best."""


class Stray(NamedTuple):
    source: int
    share: float
    """How far it lies from its fellows toward that population. It is about 1 if it is mislabelled."""


def find_strays(survey: Survey, is_kept: Booleans) -> dict[int, Stray]:
    frequency, called = survey.by_population
    weight = snp_weights(survey.pooled)
    found = {}
    for population in range(called.shape[1]):
        members = survey.members(population)
        if len(members := members[is_kept[members]]) < FEWEST_TO_JUDGE:
            continue
        used, departure, offset = departures(survey, members, weight)
        leaning = departure.T @ frequency - offset.T @ called
        gaps = (frequency - frequency[:, [population]]) ** 2 - survey.noise - survey.noise[:, [population]]
        distance = used.T @ (gaps * called)
        distance[:, population] = np.inf
        share = leaning / np.where(distance > 0, distance, np.inf)
        for place, source in enumerate((share * np.sqrt(distance.clip(0, 1e30))).argmax(axis=1).tolist()):
            own = float(share[place, source])
            is_large = own > max(LEAST_SHARE, min(LEAST_EFFECT * len(members), 0.5))
            if is_large and robust_deviations(share[:, source])[place] > OUTLYING_DEVIATIONS:
                by_snp = departure[:, place] * frequency[:, source] - offset[:, place] * called[:, source]
                if survey.is_clear(by_snp, len(is_kept) * called.shape[1]):
                    found[int(members[place])] = Stray(source, own)
    return found


def snp_weights(frequency: np.ndarray) -> np.ndarray:
    return 1 / (2 * frequency * (1 - frequency) + RAREST).clip(RAREST)


def departures(
    survey: Survey, members: Integers, weight: np.ndarray, is_fellow: Booleans | bool = True
) -> tuple[np.ndarray, ...]:
    """Each member's weight, its weighted departure from its fellows' frequency, and an offset.

    With x another population's frequency, the departure times x less the offset is 0 on average, unless the
    member leans toward that one. All are shaped (SNPs, members), and are 0 unless two fellows are called.
    """
    # Unlike `take`, this keeps each sample's SNPs together, so sums over a few samples are quick.
    own, called = survey.frequency[:, members], survey.called[:, members]

    def of_fellows(values: np.ndarray) -> np.ndarray:
        values = values * is_fellow
        return values.sum(axis=1, keepdims=True) - values

    fellows = of_fellows(called)
    used = weight[:, None] * called * (fellows > 1)
    mean = of_fellows(own) / np.maximum(fellows, 1)
    squares = of_fellows(own**2) / np.maximum(fellows, 1)
    noise = (squares - mean**2) / np.maximum(fellows - 1, 1)
    return used, used * (own - mean), used * ((own - mean) * mean + noise)
