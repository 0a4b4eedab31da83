"""The best tree, and then the gene flow that it leaves unexplained."""

import logging
from dataclasses import replace

from coalkit.analyses.infer.assessment.misfit import can_check, measure_misfit
from coalkit.analyses.infer.focusing import MOST_SEARCHED_WHOLE, Focusing
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.graphs.annealing import Annealing
from coalkit.analyses.infer.search.graphs.detection import typical_detectable_share
from coalkit.analyses.infer.search.graphs.growth import EdgeLimit, Growth, Steps, search_graphs
from coalkit.analyses.infer.search.graphs.rescoring import Rescoring
from coalkit.analyses.infer.search.outcome import Outcome
from coalkit.analyses.infer.search.trees import find_best_tree
from coalkit.evidence.frequencies.evidence import FrequencyEvidence
from coalkit.evidence.gene_trees.diagnostics.asymmetry import all_quartets, count_quartets
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.evidence.gene_trees.surrogate import split_surrogate
from coalkit.evidence.interface import Evidence, FitOptions
from coalkit.evidence.surrogate import GraphRules
from coalkit.models.graph_rooting import root_near

MOST_AUTOMATIC_EDGES = 5
"""A graph with more is seldom right in every part."""

_log = logging.getLogger(__name__)


def find_model(evidence: FrequencyEvidence | GeneTreeEvidence, limit: EdgeLimit, run: Run) -> Outcome:
    settings, tree = run.settings, find_best_tree(evidence, run)
    misfit = None
    if settings.checks_fit and can_check(len(run.populations)):
        misfit = measure_misfit(evidence.pair_excess(tree.fit), tree.fit.model, run.populations)
    outcome = Outcome(evidence, tree, misfit)
    if not limit.most:
        return outcome
    given = settings.models.graphs(run.populations) if settings.models.num_edges else []
    rules = GraphRules(
        run.outgroup, run.unadmixed, keeps_tree=settings.tree is not None and bool(settings.edges)
    )
    is_default, model = not (limit.is_fixed or given), tree.fit.model
    steps: Steps
    if isinstance(evidence, FrequencyEvidence):
        if not (run.outgroup or given or rules.keeps_tree):
            # With every direction open, a tangle in which the deepest populations are admixed fits as well.
            rules = rules._replace(outgroup=1 << evidence.most_divergent())
        evidence = evidence.keeping_tree() if rules.keeps_tree else evidence
        steps = annealing = Annealing(evidence.surrogate, rules, replace(run, outgroup=rules.outgroup))
        if is_default:
            shares = annealing.detectable_shares(model)
            outcome = replace(outcome, detectable_share=typical_detectable_share(shares, model, rules))
    elif model.num_populations > MOST_SEARCHED_WHOLE and not given:
        return _in_regions(evidence, outcome, limit, rules, run)
    else:
        suspects, suffices = [], None
        if is_default:
            # Graphs cost far more than a tree, so the default first asks two cheap tests.
            votes = count_quartets(evidence.dataset, model, all_quartets(model.num_populations), run.seed)
            suffices = votes.allow
            shares = votes.detectable_shares(model, evidence.unknown_lengths(model))
            outcome = replace(outcome, detectable_share=typical_detectable_share(shares, model, rules))
            suspects = votes.suspected_pulses(model.num_populations)
            if not suspects and not (misfit and misfit.pairs):
                return replace(outcome, growth=Growth([tree.fit]))
        given = [root_near(graph, run.outgroup) for graph in given]
        surrogate = split_surrogate(evidence.dataset, model)
        evidence, num_thinned = evidence.for_graphs(model, rules.keeps_tree)
        steps = Rescoring(evidence, surrogate, rules, run, suspects, model.num_populations, suffices)
        outcome = replace(outcome, num_thinned=num_thinned)
    if not settings.edges and settings.start is None:
        fits = [evidence.fit(graph, FitOptions(), run.workers) for graph in given]
        growth = Growth([max(fits, key=lambda fit: fit.log_likelihood)])
        return replace(outcome, evidence=evidence, growth=growth, given_graphs=fits)
    growth = search_graphs(evidence, steps, given or [model], limit, run)
    if not growth.edges:
        return replace(outcome, growth=growth, num_thinned=0)
    if rules.outgroup != run.outgroup:
        anchor = run.populations[rules.outgroup.bit_length() - 1]
        _log.info(f"With no --outgroup, {anchor} is taken to be unadmixed, as the most divergent.")
    return _with_graph(outcome, evidence, growth, limit)


def _in_regions(
    evidence: GeneTreeEvidence, outcome: Outcome, limit: EdgeLimit, rules: GraphRules, run: Run
) -> Outcome:
    focusing, tree = Focusing(evidence, outcome.tree.fit, rules, run), outcome.tree.fit.model
    growth = focusing.search(limit, has_misfit=bool(outcome.misfit and outcome.misfit.pairs))
    if not growth.edges:
        shares = focusing.votes.detectable_shares(tree, evidence.unknown_lengths(tree))
        return replace(outcome, growth=growth, detectable_share=typical_detectable_share(shares, tree, rules))
    evidence, num_thinned = evidence.for_graphs(tree, rules.keeps_tree)
    outcome = replace(outcome, num_thinned=num_thinned)
    return _with_graph(outcome, evidence, growth, limit)


def _with_graph(outcome: Outcome, evidence: Evidence, growth: Growth, limit: EdgeLimit) -> Outcome:
    is_at_limit = not limit.is_fixed and growth.edges == MOST_AUTOMATIC_EDGES
    return replace(outcome, evidence=evidence, growth=growth, is_at_limit=is_at_limit, detectable_share=None)
