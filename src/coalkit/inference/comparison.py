"""Compares the user's candidate trees on their per-locus likelihoods."""

from collections.abc import Sequence

import numpy as np

from coalkit.inference.fitting import Fit
from coalkit.inference.result import Candidate
from coalkit.inference.sample import Sample
from coalkit.inference.uncertainty import resampled_totals

CLEAR_PREFERENCE = 0.01


def compare_candidates(
    sample: Sample,
    fits: Sequence[Fit],
    newicks: Sequence[str],
    locus_names: Sequence[str],
    replicates: int,
    seed: int,
) -> tuple[Candidate, ...]:
    """The test is Shimodaira and Hasegawa's (1999), which allows for the data having picked the best."""
    values = np.array([fit.likelihood.log_probability for fit in fits]).T
    by_locus, errors = (
        sample.per_locus(values),
        np.sqrt(sample.per_locus(np.array([fit.likelihood.variance for fit in fits]).T)),
    )
    totals = by_locus.sum(axis=0)
    p_values: list[float | None] = [None] * len(fits)
    if replicates:
        centred = resampled_totals(sample.per_block(values), replicates, seed) - totals
        p_values = (
            (centred.max(axis=1, keepdims=True) - centred >= totals.max() - totals).mean(axis=0).tolist()
        )
    ranked = np.sort(by_locus, axis=1)
    margin, winner = ranked[:, -1] - ranked[:, -2], by_locus.argmax(axis=1)
    clear = [
        locus
        for locus in np.argsort(-margin, kind="stable")
        if margin[locus] > CLEAR_PREFERENCE + 2 * errors[locus].max()
    ]
    return tuple(
        Candidate(
            tree=newicks[number],
            log_likelihood=fit.total,
            standard_error=fit.error,
            difference=float(totals[number] - totals.max()),
            p_value=p_values[number],
            favoured_by=tuple(locus_names[locus] for locus in clear if winner[locus] == number),
            locus_log_likelihoods=tuple(by_locus[:, number].tolist()),
        )
        for number, fit in enumerate(fits)
    )
