"""Lists trees with their log-likelihoods: the best few of a search, and the user's candidates.

Each value is that tree's own, over all loci. Outliers count in it, but not in ranks or tests.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.analyses.infer.assessment.resampling import resampled_totals
from coalkit.analyses.infer.result import Candidate, RankedTree
from coalkit.arrays import Floats
from coalkit.evidence.comparison import Alternative
from coalkit.evidence.interface import Evidence, Fit
from coalkit.formats.trees.newick import format_newick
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


class Scored(NamedTuple):
    """A tree or graph that the user gave, with its fit."""

    newick: str
    fitted: float
    """The log-likelihood without the outliers."""
    by_block: Floats
    by_locus: Floats
    variance: Floats


def score_candidate(evidence: Evidence, fit: Fit, populations: Sequence[str], workers: Workers) -> Scored:
    terms = np.add(evidence.by_locus(fit), evidence.score_outliers(fit.model, workers))
    return Scored(_newick(evidence, fit.model, populations), fit.log_likelihood, fit.by_block, *terms)


def compare_scored(
    scored: Sequence[Scored], locus_names: Sequence[str], replicates: int, seed: int
) -> tuple[Candidate, ...]:
    """The test is Shimodaira and Hasegawa's (1999), which allows for the data having picked the best."""
    fitted, by_block, by_locus, variance = (np.array(each).T for each in list(zip(*scored, strict=True))[1:])
    totals, p_values = by_locus.sum(axis=0), [None] * len(scored)
    if replicates:
        centred = resampled_totals(by_block, replicates, seed) - fitted
        reached = centred.max(axis=1, keepdims=True) - centred >= fitted.max() - fitted
        p_values = reached.mean(axis=0).tolist()
    ranked = np.sort(by_locus, axis=1)
    margin, winner = ranked[:, -1] - ranked[:, -2], by_locus.argmax(axis=1)
    is_clear = margin > CLEAR_PREFERENCE + 2 * np.sqrt(variance.max(axis=1))
    clear = [locus for locus in np.argsort(-margin, kind="stable") if is_clear[locus]]
    return tuple(
        Candidate(
            tree=each.newick,
            log_likelihood=float(totals[number]),
            standard_error=math.sqrt(each.variance.sum()),
            difference=float(totals[number] - totals[fitted.argmax()]),
            difference_without_outliers=float(each.fitted - fitted.max()),
            p_value=p_values[number],
            favoured_by=tuple(locus_names[locus] for locus in clear if winner[locus] == number),
            locus_log_likelihoods=tuple(each.by_locus.tolist()),
        )
        for number, each in enumerate(scored)
    )
