"""The best tree, and then the gene flow that it leaves unexplained, for each kind of evidence."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.analyses.infer.estimate import Estimate
from coalkit.analyses.infer.graphs.describing import describe_graphs, describe_tree
from coalkit.analyses.infer.graphs.finding import Graphs, fit_given, search_graphs
from coalkit.analyses.infer.graphs.rescoring import search_gene_tree_graphs
from coalkit.analyses.infer.maximum_likelihood import estimate_by_likelihood
from coalkit.analyses.infer.result import GeneFlow
from coalkit.analyses.infer.run import Run
from coalkit.counts import Count
from coalkit.errors import some_of
from coalkit.evidence.frequencies.evidence import FrequencyEvidence
from coalkit.evidence.gene_trees.diagnostics.asymmetry import has_asymmetric_quartets
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.evidence.gene_trees.graphs import GeneTreeGraphs
from coalkit.evidence.gene_trees.surrogate import split_search
from coalkit.evidence.graphs import GraphEvidence
from coalkit.formats.graphs.reading import read_graphs_on
from coalkit.models.graph_rooting import root_near
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.rearrange import root_clade

MOST_AUTOMATIC_SPECIES = 30
"""For gene trees, whose graphs cost far more than those of frequencies."""
LONGEST_MADE_BY_FLOW = 0.7
"""At least a third of the loci contradict a clade that admixture has made, and so its branch is short."""

_log = logging.getLogger(__name__)


def _given_graphs(run: Run) -> tuple[list[PopulationGraph], Run]:
    """Also the run for the plain tree, which those do not bind."""
    if (source := run.settings.graph_source) is None:
        return [], run
    return read_graphs_on(source, run.populations), replace(
        run, settings=replace(run.settings, tree=None, start=None)
    )


def _described(
    tree: Estimate, graphs: Graphs | None, evidence: GraphEvidence, locus_names: Sequence[str], run: Run
) -> Estimate:
    if graphs is None:
        if run.settings.edges:
            _withhold_support(tree, run.populations)
        return tree
    if not graphs.growth.edges and not graphs.given:
        tree.findings["gene_flow"] = describe_tree(evidence, graphs, run)
        return tree
    estimate = describe_graphs(evidence, graphs, root_clade(tree.tree), locus_names, run)
    if isinstance(evidence, GeneTreeGraphs) and evidence.num_thinned:
        estimate.summary[Count.THINNED_FOR_GRAPHS] = evidence.num_thinned
    estimate.findings["misfit"] = tree.findings.get("misfit")
    return estimate


def _withhold_support(estimate: Estimate, populations: Sequence[str]) -> None:
    """Where gene flow shows but was not fitted, it may have drawn each population involved to its
    neighbours."""
    misfit, tree = estimate.findings["misfit"], estimate.tree
    if misfit is None or estimate.support is None:
        return
    # The check of fit has noise of its own, so support fades from its threshold to twice that.
    involved, kept = dict[str, None](), np.ones(len(tree.parent))
    for pair in misfit.pairs:
        for name in pair.populations if pair.z > 0 else ():
            if tree.length[clade := tree.parent[populations.index(name)]] < LONGEST_MADE_BY_FLOW:
                involved[name], kept[clade] = None, min(kept[clade], max(2 - pair.z / misfit.threshold, 0))
    if involved:
        estimate.support *= kept
        estimate.warnings.append(
            f"Gene flow may involve {some_of(list(involved), 8)}, and was not fitted. So the clades that "
            "they form with their nearest relatives get less support, or none."
        )


def estimate_from_frequencies(evidence: FrequencyEvidence, run: Run) -> Estimate:
    settings, (given, for_tree) = run.settings, _given_graphs(run)
    if not given and not settings.edges:
        return estimate_by_likelihood(evidence, evidence.block_names, run)
    # The checkpoint is left to the search for graphs, which takes far longer.
    tree = estimate_by_likelihood(evidence, evidence.block_names, replace(for_tree, checkpoint=None))
    if not (run.outgroup or given or settings.tree):
        # With every direction open, a tangle in which the deepest populations are admixed fits as well.
        anchor = evidence.most_divergent()
        graphs = search_graphs(
            evidence.graphs, [PopulationGraph.of_tree(tree.tree)], replace(run, outgroup=1 << anchor)
        )
        if graphs is not None and graphs.growth.edges:
            _log.info(
                f"With no --outgroup, {run.populations[anchor]} is taken to be unadmixed, as the most "
                "divergent."
            )
    elif settings.edges or settings.start is not None:
        graphs = search_graphs(evidence.graphs, given or [PopulationGraph.of_tree(tree.tree)], run)
    else:
        graphs = fit_given(evidence.graphs, given)
    return _described(tree, graphs, evidence.graphs, evidence.block_names, run)


def estimate_from_gene_trees(
    evidence: GeneTreeEvidence, locus_names: Sequence[str], run: Run, are_unrooted: bool
) -> Estimate:
    """The default looks no further unless the check of fit or the quartets speak against a tree."""
    settings, (given, for_tree) = run.settings, _given_graphs(run)
    given = [root_near(graph, run.outgroup) for graph in given]
    tree = estimate_by_likelihood(evidence, locus_names, for_tree, are_unrooted)
    if given and not settings.edges and settings.start is None:
        on_graphs = evidence.on_graphs(tree.tree)
        return _described(tree, fit_given(on_graphs, given, True), on_graphs, locus_names, run)
    misfit, is_default = tree.findings["misfit"], settings.edges == "auto" and not given
    if not (given or settings.edges) or (is_default and len(run.populations) < 4):
        return tree
    if is_default and len(run.populations) > MOST_AUTOMATIC_SPECIES:
        _log.info(
            "Gene flow was not looked for: from gene trees, the default does that for up to "
            f"{MOST_AUTOMATIC_SPECIES} "
            "populations. Choose some with --only, or fit N edges with --admixture N."
        )
        _withhold_support(tree, run.populations)
        return tree
    dataset = evidence.fitted_loci
    is_asymmetric = is_default and has_asymmetric_quartets(dataset, tree.tree, run.seed)
    if is_default and not is_asymmetric and not (misfit and misfit.pairs):
        tree.findings["gene_flow"] = GeneFlow()
        return tree
    on_graphs, starts = evidence.on_graphs(tree.tree), given or [PopulationGraph.of_tree(tree.tree)]
    graphs = search_gene_tree_graphs(on_graphs, split_search(dataset, tree.tree), starts, run, is_asymmetric)
    return _described(tree, graphs, on_graphs, locus_names, run)
