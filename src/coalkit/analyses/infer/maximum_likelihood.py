"""The maximum-likelihood method, for any evidence: search, then assess what was found."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.analyses.infer.assessment.candidates import compare_scored, rank_trees, score_candidate
from coalkit.analyses.infer.assessment.misfit import CHECKED_POPULATIONS, measure_misfit
from coalkit.analyses.infer.assessment.resampling import (
    leads,
    length_intervals,
    likelihood_weight,
    reconcile,
    support,
)
from coalkit.analyses.infer.estimate import Estimate
from coalkit.analyses.infer.result import Misfit, RootBasis
from coalkit.analyses.infer.rooting import SURE_OF_ROOT, Root, find_root, refitted, rooted
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.phases import SearchResult, fit_given
from coalkit.analyses.infer.search.resuming import search_from_starts
from coalkit.analyses.infer.search.thresholds import TIE
from coalkit.analyses.infer.user_trees import read_topologies
from coalkit.evidence.comparison import Alternative
from coalkit.evidence.interface import Evidence, Unknown
from coalkit.models.rearrange import root_clade, splits


def estimate_by_likelihood(
    evidence: Evidence, locus_names: Sequence[str], run: Run, root_is_fragile: bool = False
) -> Estimate:
    """The root is fragile if only slight asymmetries tell it, as among unrooted gene trees."""
    populations, outgroup, settings, workers = run.populations, run.outgroup, run.settings, run.workers
    held, given, given_roots = evidence.constraints.outgroup, [], []
    if settings.tree is not None:
        trees = read_topologies(settings.tree, populations, outgroup, must_be_binary=True)
        given_roots, trees = (
            list(map(root_clade, trees)),
            [rooted(tree, held) if held else tree for tree in trees],
        )
        given = [fit_given(evidence, tree, settings.bootstrap > 0, workers) for tree in trees]
        result = max(given, key=lambda each: each.best.log_likelihood)
    elif settings.start is not None:
        starts = read_topologies(settings.start, populations, held, must_be_binary=False)
        result = search_from_starts(evidence, starts, workers, run.checkpoint)
    else:
        result = search_from_starts(evidence, [evidence.start_tree()], workers, run.checkpoint)
    candidates, root = [each.best for each in given], None
    if not evidence.depends_on_root:
        root = find_root(evidence, result.best)
        root = root._replace(clade=given_roots[given.index(result)] if given else outgroup or root.clade)
        candidates = [
            refitted(evidence, *each, workers) for each in zip(candidates, given_roots, strict=True)
        ]
        result = replace(result, best=refitted(evidence, result.best, root.clade, workers))
    best, misfit = result.best, None
    if settings.checks_fit and len(populations) in CHECKED_POPULATIONS:
        misfit = measure_misfit(evidence.pair_excess(best), best.model, populations)
    estimate = _lengths_and_support(
        evidence, result, root, _root_outweighs(misfit, result, root_is_fragile), run
    )
    found = estimate.findings
    found["misfit"] = misfit
    by_locus, variance = np.add(evidence.by_locus(best), evidence.score_outliers(best.model, workers))
    found["locus_log_likelihoods"] = tuple(by_locus.tolist())
    others = result.alternatives if estimate.root_is_identifiable else _one_rooting_each(result)
    others = others[: settings.best_trees - 1]
    if root is not None:
        others = [replace(each, model=rooted(each.model, root.clade)) for each in others]
    found["best_trees"] = rank_trees(evidence, best, others, populations, workers)
    found["log_likelihood"] = found["best_trees"][0].log_likelihood
    found["standard_error"] = math.sqrt(variance.sum())
    if len(given) > 1:
        scored = [score_candidate(evidence, fit, populations, workers) for fit in candidates]
        found["candidates"] = compare_scored(scored, locus_names, settings.bootstrap, evidence.seed)
    return estimate


def _one_rooting_each(result: SearchResult) -> list[Alternative]:
    first: dict[frozenset[int], Alternative] = {}
    for each in result.alternatives:
        first.setdefault(splits(each.model), each)
    first.pop(splits(result.best.model), None)
    return list(first.values())


def _root_is_tied(result: SearchResult) -> bool:
    """Whether every block is as likely under another rooting, as when all have the same unrooted tree."""
    shape = splits(result.best.model)
    return any(
        np.abs(each.by_block).sum() < TIE and splits(each.model) == shape for each in result.alternatives
    )


def _root_outweighs(misfit: Misfit | None, result: SearchResult, is_fragile: bool) -> bool:
    """Whatever the tree fails to explain could as well have moved its root, so the root must lead by more."""
    if misfit is None or not (misfit.pairs or is_fragile):
        return True
    worst = np.nanmax(misfit.z**2, initial=0)
    lead = leads(result, rooted=True)[-1] - (worst if misfit.pairs else worst / 2)
    return bool(likelihood_weight(lead) >= SURE_OF_ROOT)


def _lengths_and_support(
    evidence: Evidence, result: SearchResult, root: Root | None, stands_out: bool, run: Run
) -> Estimate:
    """`root` is None if the likelihood itself placed the root."""
    outgroup, settings = run.outgroup, run.settings
    tree, lengths = result.best.model, evidence.estimate_lengths(result.best, run.workers)
    is_fixed = bool(outgroup) or settings.tree is not None
    if root is None:
        identifiable = evidence.identifies_root and not _root_is_tied(result) and (is_fixed or stands_out)
    else:
        identifiable = bool(root.chances) and (root.is_sure or is_fixed)
    basis: RootBasis = "estimated" if identifiable or tree.num_populations == 2 else "unidentified"
    if is_fixed:
        basis = "outgroup" if outgroup else "given"
    estimate = Estimate(tree.with_lengths(lengths.length), basis, identifiable, lengths.uncorrected)
    if root is not None and not identifiable and not is_fixed and tree.num_populations > 2:
        at_root = dict.fromkeys((int(tree.left[-1]), int(tree.right[-1])), Unknown.ONLY_THE_SUM)
        lengths = replace(lengths, unknown=at_root | lengths.unknown)
    estimate.unknown, estimate.findings["lengths_are_relative"] = lengths.unknown, lengths.are_relative
    is_rooted = identifiable and root is None
    if settings.bootstrap:
        estimate.support = support(result, is_rooted, settings.bootstrap, evidence.seed)
        if root is not None and identifiable and not outgroup:
            estimate.support *= root.chance_outside(tree)
    if settings.bootstrap and not lengths.are_relative:
        bounds = settings.min_length, evidence.constraints.longest
        estimate.intervals = length_intervals(lengths, evidence.num_blocks, *bounds)
        assert estimate.support is not None
        reconcile(estimate.support, estimate.intervals, estimate.tree, leads(result, is_rooted), is_rooted)
    return estimate
