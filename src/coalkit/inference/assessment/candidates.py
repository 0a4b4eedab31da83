"""Lists trees with their log-likelihoods: the best few of a search, and the user's candidates.

Each value is that tree's own, over all loci. Outliers count in it, but not in ranks or tests.
"""

import math
from collections.abc import Sequence

import numpy as np

from coalkit.evidence.comparison import Alternative
from coalkit.evidence.interface import Evidence, Fit
from coalkit.formats.newick import format_newick
from coalkit.inference.assessment.resampling import resampled_totals
from coalkit.inference.result import Candidate, RankedTree
from coalkit.models.population_tree import PopulationTree, to_named
from coalkit.runtime.parallel import Workers

CLEAR_PREFERENCE = 0.01


def _newick(evidence: Evidence, tree: PopulationTree, populations: Sequence[str]) -> str:
    unknown = np.isin(np.arange(len(tree.length)), list(evidence.unknown_lengths(tree)))
    return format_newick(to_named(tree.with_lengths(np.where(unknown, np.nan, tree.length)), populations))


def rank_trees(
    evidence: Evidence, best: Fit, others: Sequence[Alternative], populations: Sequence[str], workers: Workers
) -> tuple[RankedTree, ...]:
    own = evidence.score_outliers(best.model, workers)
    total = best.log_likelihood + float(own.log_likelihood.sum())
    ranked = [RankedTree(_newick(evidence, best.model, populations), total, 0.0, 0.0, 0.0)]
    for each in others:
        outliers = evidence.score_outliers(each.model, workers)
        difference = each.gain + float((outliers.log_likelihood - own.log_likelihood).sum())
        error = math.sqrt(each.error**2 + (outliers.variance + own.variance).sum())
        newick = _newick(evidence, each.model, populations)
        ranked.append(RankedTree(newick, total + difference, difference, error, each.gain))
    return tuple(ranked)


def compare_candidates(
    evidence: Evidence,
    fits: Sequence[Fit],
    populations: Sequence[str],
    locus_names: Sequence[str],
    replicates: int,
    workers: Workers,
) -> tuple[Candidate, ...]:
    """The test is Shimodaira and Hasegawa's (1999), which allows for the data having picked the best."""
    fitted = np.array([fit.log_likelihood for fit in fits])
    by_locus, variance = np.transpose(
        [np.add(evidence.by_locus(fit), evidence.score_outliers(fit.model, workers)) for fit in fits],
        (1, 2, 0),
    )
    totals, p_values = by_locus.sum(axis=0), [None] * len(fits)
    if replicates:
        by_block = np.array([fit.by_block for fit in fits]).T
        centred = resampled_totals(by_block, replicates, evidence.seed) - fitted
        reached = centred.max(axis=1, keepdims=True) - centred >= fitted.max() - fitted
        p_values = reached.mean(axis=0).tolist()
    ranked = np.sort(by_locus, axis=1)
    margin, winner = ranked[:, -1] - ranked[:, -2], by_locus.argmax(axis=1)
    is_clear = margin > CLEAR_PREFERENCE + 2 * np.sqrt(variance.max(axis=1))
    clear = [locus for locus in np.argsort(-margin, kind="stable") if is_clear[locus]]
    return tuple(
        Candidate(
            tree=_newick(evidence, fit.model, populations),
            log_likelihood=float(totals[number]),
            standard_error=math.sqrt(variance[:, number].sum()),
            difference=float(totals[number] - totals[fitted.argmax()]),
            difference_without_outliers=float(fitted[number] - fitted.max()),
            p_value=p_values[number],
            favoured_by=tuple(locus_names[locus] for locus in clear if winner[locus] == number),
            locus_log_likelihoods=tuple(by_locus[:, number].tolist()),
        )
        for number, fit in enumerate(fits)
    )
