"""Lists models with their log-likelihoods: the best few of a search, and the user's candidates.

Each value is that model's own, over all loci. Outliers count in it, but not in ranks or tests.
"""

import math
from collections.abc import Sequence

import numpy as np

from coalkit.analyses.infer.result import Candidate, RankedTree
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.thresholds import SMALLEST_GAIN
from coalkit.evidence.comparison import CLEAR_ERRORS, Alternative
from coalkit.evidence.interface import Evidence, Fit, LocusTerms
from coalkit.formats.graphs.reading import format_graph
from coalkit.formats.trees.newick import format_newick
from coalkit.models.population_tree import PopulationTree, to_named
from coalkit.statistics.resampling import resampled_totals


def all_loci(evidence: Evidence, fit: Fit, run: Run) -> LocusTerms:
    return LocusTerms(
        *np.add(evidence.by_locus(fit, run.workers), evidence.score_outliers(fit.model, run.workers))
    )


def _newick(evidence: Evidence, tree: PopulationTree, run: Run, scale: float = 1.0) -> str:
    length = tree.length * scale
    length[list(evidence.unknown_lengths(tree))] = np.nan
    return format_newick(to_named(tree.with_lengths(length), run.populations))


def rank_trees(
    evidence: Evidence, best: Fit, total: float, others: Sequence[Alternative], scale: float, run: Run
) -> tuple[RankedTree, ...]:
    """`total` is the log-likelihood of the best over all loci, and `scale` multiplies every length.

    The major trees of graphs are compared by their graphs' weights, in which outliers have no part.
    """
    ranked = [RankedTree(_newick(evidence, best.model.major_tree(), run, scale), total, 0.0, 0.0, 0.0)]
    own = evidence.score_outliers(best.model, run.workers) if best.model.is_tree else None
    for each in others:
        difference, variance = each.gain, each.error**2
        if own is not None:
            outliers = evidence.score_outliers(each.model, run.workers)
            difference += float((outliers.log_likelihood - own.log_likelihood).sum())
            variance += (outliers.variance + own.variance).sum()
        newick = _newick(evidence, each.model, run, scale)
        ranked.append(RankedTree(newick, total + difference, difference, math.sqrt(variance), each.gain))
    return tuple(ranked)


def compare_candidates(
    evidence: Evidence, fits: Sequence[Fit], locus_names: Sequence[str], run: Run
) -> tuple[Candidate, ...]:
    """The test is Shimodaira and Hasegawa's (1999), which allows for the data having picked the best."""
    if len(fits) < 2:
        return ()
    by_locus, variance = np.transpose([all_loci(evidence, fit, run) for fit in fits], (1, 2, 0))
    fitted, totals = np.array([fit.log_likelihood for fit in fits]), by_locus.sum(axis=0)
    p_values = [None] * len(fits)
    if replicates := run.settings.bootstrap:
        centred = (
            resampled_totals(np.transpose([fit.by_block for fit in fits]), replicates, run.seed) - fitted
        )
        reached = centred.max(axis=1, keepdims=True) - centred >= fitted.max() - fitted
        p_values = reached.mean(axis=0).tolist()
    ranked, winner = np.sort(by_locus, axis=1), by_locus.argmax(axis=1)
    margin = ranked[:, -1] - ranked[:, -2]
    is_clear = margin > CLEAR_ERRORS * (SMALLEST_GAIN + np.sqrt(variance.max(axis=1)))
    clear = [locus for locus in np.argsort(-margin, kind="stable") if is_clear[locus]]
    if all(fit.model.is_tree for fit in fits):
        texts = [_newick(evidence, fit.model, run) for fit in fits]
    else:
        texts = [format_graph(evidence.parameters(fit, run.workers).model, run.populations) for fit in fits]
    return tuple(
        Candidate(
            tree=text,
            log_likelihood=float(totals[number]),
            standard_error=math.sqrt(variance[:, number].sum()),
            difference=float(totals[number] - totals[fitted.argmax()]),
            difference_without_outliers=float(fitted[number] - fitted.max()),
            p_value=p_values[number],
            favoured_by=tuple(locus_names[locus] for locus in clear if winner[locus] == number),
            locus_log_likelihoods=tuple(by_locus[:, number].tolist()),
        )
        for number, text in enumerate(texts)
    )
