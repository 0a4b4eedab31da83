"""The chance that one part of the data made a claim, from what the rest of the data say of it.

A rest that merely fails to show the claim proves nothing, so the question is which it fits better: the claim
at about its size, or its absence.
"""

import numpy as np

from coalkit.arrays import Floats

ODDS_FOR_FLOW = 0.1
"""Before the rest is seen. Any artefact looks like gene flow, so an edge that the rest cannot judge is not
sure."""
ODDS_FOR_SHAPE = 0.04
"""For a clade or a root, which only a strong artefact can move."""
SIZES = np.array([0.5, 0.75, 1.0, 1.25])
"""True gene flow has about these multiples of its size in any class of SNPs."""
CARRIED = 0.95
"""With this chance, the part is set aside."""


def chance_of_artefact(if_true: Floats, if_absent: Floats, odds: float) -> Floats:
    """From the rest's log-likelihoods under equally likely forms of each, which lie along the last axes."""
    lead = _log_mean(if_absent) - _log_mean(if_true) + np.log(odds)
    return np.exp(-np.logaddexp(0, -lead))


def chance_of_false_flow(found: Floats, expected: Floats, num_tests: int = 1) -> Floats:
    """From the signal in the rest and the one that the whole predicts for it, both in standard errors."""
    if_true = -((found[..., None] - expected[..., None] * SIZES) ** 2) / 2
    return chance_of_artefact(if_true, -(found[..., None] ** 2) / 2, ODDS_FOR_FLOW / num_tests)


def _log_mean(log_likelihoods: Floats) -> Floats:
    return np.logaddexp.reduce(log_likelihoods, axis=-1) - np.log(log_likelihoods.shape[-1])
