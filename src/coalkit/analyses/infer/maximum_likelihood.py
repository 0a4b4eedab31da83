"""Assesses what a search by likelihood found, whether that is a tree or a graph."""

import math
from dataclasses import replace

import numpy as np

from coalkit.analyses.infer.assessment.candidates import all_loci, compare_candidates, rank_trees
from coalkit.analyses.infer.assessment.ensemble import Ensemble
from coalkit.analyses.infer.assessment.gene_flow import (
    close_graphs,
    describe_screen,
    describe_search,
    left_by_flow,
    warn_of_attraction,
)
from coalkit.analyses.infer.assessment.neighbours import Neighbours
from coalkit.analyses.infer.assessment.pulses import describe_pulses
from coalkit.analyses.infer.assessment.stability import measure_stability
from coalkit.analyses.infer.describing import Estimate, describe
from coalkit.analyses.infer.observations import Observations
from coalkit.analyses.infer.result import Inference, Plan
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.outcome import Outcome
from coalkit.counts import Count
from coalkit.evidence.interface import Fit, Parameters, Unknown
from coalkit.formats.graphs.reading import format_graph


def assess(
    outcome: Outcome, observed: Observations, plan: Plan, run: Run, in_frequencies: Outcome | None = None
) -> Inference:
    """`in_frequencies` is the search for gene flow that stands beside a tree from haplotypes."""
    evidence, settings, account = outcome.evidence, run.settings, observed.account
    rivals = Ensemble(outcome, run) if outcome.has_graph else Neighbours(outcome, run, observed.are_unrooted)
    fit = rivals.fit
    parameters = evidence.parameters(fit, run.workers)
    if rivals.basis == "unidentified" and outcome.tree.root is not None and fit.model.is_tree:
        at_root = dict.fromkeys(fit.model.children()[fit.model.root], Unknown.ONLY_THE_SUM)
        parameters = replace(parameters, unknown=at_root | parameters.unknown)
    if run.outgroup and rivals.basis != "outgroup":
        account.warn("No branch of the major tree parts the outgroup from the rest, so it gives no root.")
    warn_of_attraction(outcome, run, account)
    account.count(Count.THINNED_FOR_GRAPHS, outcome.num_thinned)
    left = None
    if not outcome.growth:
        left = left_by_flow(parameters.model, outcome.misfit, in_frequencies, run, account)
    shares = rivals.shares() if settings.bootstrap else None
    # What the user gave is no claim of the data's.
    rests = evidence.rests() if settings.tree is None or outcome.growth else []
    stability = measure_stability(rests, fit.model, rivals.basis == "estimated", run)
    estimate = Estimate(parameters, rivals.basis, rivals.has_root, shares, stability.of_nodes)
    result = describe(estimate, left, observed, plan, run)

    by_locus, variance = all_loci(evidence, fit, run)
    total, scale, graphs = float(by_locus.sum()), 1.0, []
    if isinstance(rivals, Ensemble):
        scale = _scale(fit, parameters)
        graphs = close_graphs(rivals, parameters.model, total, scale, run)
    if isinstance(rivals, Ensemble) and not fit.model.is_tree:
        pulses = describe_pulses(
            rivals, parameters.proportion_error, stability.of_pulses, evidence.num_blocks, run
        )
        graph = format_graph(parameters.model, run.populations)
        result = replace(result, graph=graph, population_graph=parameters.model, admixture=pulses)
    return replace(
        result,
        gene_flow=describe_search(outcome, fit, graphs, run) or describe_screen(in_frequencies, run),
        log_likelihood=total,
        standard_error=math.sqrt(variance.sum()),
        locus_log_likelihoods=tuple(by_locus.tolist()),
        best_trees=rank_trees(evidence, fit, total, rivals.runners_up(settings.best_trees - 1), scale, run),
        candidates=compare_candidates(evidence, rivals.candidates, observed.names, run),
        misfit=outcome.misfit,
        stability=stability.tests,
    )


def _scale(fit: Fit, parameters: Parameters) -> float:
    """What turns lengths on the evidence's own scale into reported ones, on average."""
    is_known = np.isfinite(parameters.model.length)
    return (
        float(parameters.model.length[is_known].sum() / max(fit.model.length[is_known].sum(), 1e-12)) or 1.0
    )
