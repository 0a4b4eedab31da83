"""Turns the graphs that were found into one estimate, with how sure each of its parts is."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from coalkit.analyses.infer.assessment.candidates import Scored, compare_scored
from coalkit.analyses.infer.assessment.resampling import length_intervals, reconcile
from coalkit.analyses.infer.estimate import Estimate
from coalkit.analyses.infer.graphs import consensus
from coalkit.analyses.infer.graphs.finding import Graphs
from coalkit.analyses.infer.graphs.pulses import Pulses
from coalkit.analyses.infer.result import GeneFlow, RankedGraph, RankedTree, Residual, RootBasis
from coalkit.analyses.infer.run import Run
from coalkit.evidence.graphs import GraphEvidence, GraphFit
from coalkit.formats.graphs.reading import format_graph
from coalkit.formats.trees.newick import format_newick
from coalkit.models.graph_rooting import root_near, root_sides
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import to_named
from coalkit.statistics.significance import student_quantile

INSEPARABLE = 6.0
"""A graph this far behind the best is about 1.7 standard deviations behind it."""
WEIGHED = 10.0
MOST_LISTED = 200
MOST_RESIDUALS = 10
SAME_FIT = 0.1


def describe_graphs(
    evidence: GraphEvidence, graphs: Graphs, root_clade: int, locus_names: Sequence[str], run: Run
) -> Estimate:
    """`root_clade` says where to draw the root if nothing places it."""
    growth, names, settings = graphs.growth, run.populations, run.settings
    keeps_root = settings.tree is not None and not run.outgroup

    def rooted(graph: PopulationGraph) -> PopulationGraph:
        return graph if keeps_root else root_near(graph, run.outgroup or root_clade)

    best = growth.pool[0].log_likelihood
    pool = [
        fit if graphs.keeps_roots else fit._replace(graph=rooted(fit.graph))
        for fit in growth.pool
        if fit.log_likelihood > best - WEIGHED
    ]
    obeying = [fit for fit in pool if run.outgroup in root_sides(fit.graph)]
    pool, resampled = obeying or pool, list(map(rooted, growth.resampled))
    close = [fit for fit in pool if fit.log_likelihood > pool[0].log_likelihood - INSEPARABLE]
    weights, shapes = consensus.graph_weights(evidence, pool), [fit.graph for fit in pool]
    place = consensus.most_central(shapes, weights, len(close))
    graph = evidence.fit(pool[place].graph)[0]
    by_locus, variance = evidence.by_locus(graph)
    scaled, lengths = evidence.lengths(graph)
    tree = graph.major_tree().with_lengths(lengths.length)
    basis: RootBasis = "outgroup" if obeying else "given" if keeps_root else "unidentified"
    estimate = Estimate(tree, basis, root_is_identifiable=False, unknown=lengths.unknown)
    if resampled:
        in_major_tree = consensus.Support(consensus.major_splits, shapes, weights, resampled)
        estimate.support = None if settings.tree else np.array(list(map(in_major_tree, tree.clades())))
    if settings.bootstrap and not lengths.are_relative:
        estimate.intervals = length_intervals(lengths, evidence.num_blocks)
        if estimate.support is not None:
            reconcile(
                estimate.support, estimate.intervals, tree, np.full((len(tree.parent), 1), np.inf), False
            )
    pulses = Pulses(shapes, weights, resampled, names, student_quantile(0.975, evidence.num_blocks - 1))
    errors = evidence.proportion_errors(graph) if settings.bootstrap else [math.nan] * len(graph.admixed)
    order = sorted(range(len(close)), key=lambda other: (other != place, -weights[other]))
    listed = _on_one_scale([close[other] for other in order], graph, scaled, float(by_locus.sum()))
    if run.outgroup and not obeying:
        estimate.warnings.append(
            "No branch of the major tree parts the outgroup from the rest, so it gives no root."
        )
    estimate.findings = {
        "graph": format_graph(scaled, names) if graph.admixed else None,
        "population_graph": scaled if graph.admixed else None,
        "admixture": tuple(map(pulses.describe, graph.pulses(), errors)),
        "gene_flow": _gene_flow(
            evidence, graphs, graph, list(zip(listed, weights[order].tolist(), strict=True)), run
        ),
        "lengths_are_relative": lengths.are_relative,
        "log_likelihood": float(by_locus.sum()),
        "standard_error": math.sqrt(variance.sum()),
        "locus_log_likelihoods": tuple(by_locus.tolist()),
        "best_trees": _major_trees(listed, names)[: settings.best_trees],
    }
    if len(graphs.given) > 1:
        scored = [_score_given(evidence, each, names) for each in graphs.given]
        estimate.findings["candidates"] = compare_scored(scored, locus_names, settings.bootstrap, run.seed)
    return estimate


def _on_one_scale(
    fits: list[GraphFit], fitted: PopulationGraph, scaled: PopulationGraph, log_likelihood: float
) -> list[GraphFit]:
    """The first graph as it is reported, and the others moved with it, which costs no fit."""
    is_known = np.isfinite(scaled.length)
    factor = scaled.length[is_known].sum() / max(fitted.length[is_known].sum(), 1e-12)
    graphs = [scaled, *(fit.graph._replace(length=fit.graph.length * (factor or 1)) for fit in fits[1:])]
    shift = log_likelihood - fits[0].log_likelihood
    return [
        GraphFit(graph, fit.log_likelihood + shift, fit.key) for graph, fit in zip(graphs, fits, strict=True)
    ]


def _score_given(evidence: GraphEvidence, given: PopulationGraph, names: Sequence[str]) -> Scored:
    graph, by_block = evidence.fit(given)
    newick = format_graph(evidence.lengths(graph)[0], names)
    return Scored(newick, float(by_block.sum()), by_block, *evidence.by_locus(graph))


def describe_tree(evidence: GraphEvidence, graphs: Graphs, run: Run) -> GeneFlow:
    """For a search that added no edge."""
    fit = _gene_flow(evidence, graphs, graphs.growth.pool[0].graph, [], run)
    return replace(fit, searches=0, searches_at_best=0)


def _major_trees(fits: list[GraphFit], names: Sequence[str]) -> tuple[RankedTree, ...]:
    """Each with the log-likelihood of the first graph that has it."""
    ranked: dict[bytes, RankedTree] = {}
    for fit in fits:
        tree, difference = fit.graph.major_tree(), fit.log_likelihood - fits[0].log_likelihood
        if tree.topology not in ranked:
            newick = format_newick(to_named(tree, names))
            ranked[tree.topology] = RankedTree(newick, fit.log_likelihood, difference, 0.0, difference)
    return tuple(ranked.values())


def _gene_flow(
    evidence: GraphEvidence,
    graphs: Graphs,
    graph: PopulationGraph,
    listed: list[tuple[GraphFit, float]],
    run: Run,
) -> GeneFlow:
    growth, names, size = graphs.growth, run.populations, len(run.populations)
    residuals, threshold = [], None
    if run.settings.checks_fit and size > 3:
        for (a, b, c, d), z in list(zip(*evidence.residuals(graph), strict=True))[:MOST_RESIDUALS]:
            quartet = (a, b, c, d) if z > 0 else (a, b, d, c)
            residuals.append(Residual(tuple(names[each] for each in quartet), abs(float(z))))
        tail = 0.025 / (3 * math.comb(size, 4))
        threshold = max(student_quantile(1 - tail, evidence.num_blocks - 1), NormalDist().inv_cdf(1 - tail))
    best, likeliest = growth.pool[0].log_likelihood, max((fit.log_likelihood for fit, _ in listed), default=0)
    return GeneFlow(
        held_out=tuple(growth.held_out),
        is_at_limit=graphs.is_at_limit,
        searches=len(growth.restarts),
        searches_at_best=sum(fit.log_likelihood > best - SAME_FIT for fit in growth.restarts),
        resamples=len(growth.resampled),
        num_close_graphs=len(listed),
        close_graphs=tuple(
            RankedGraph(
                format_graph(fit.graph, names),
                fit.log_likelihood,
                fit.log_likelihood - likeliest,
                weight,
            )
            for fit, weight in listed[:MOST_LISTED]
        ),
        residuals=tuple(residuals),
        residual_threshold=threshold,
    )
