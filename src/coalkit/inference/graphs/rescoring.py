"""Finds admixture graphs for gene trees: a quick stand-in proposes them, and the full likelihood decides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.evidence.frequencies.graphs import DriftSearch
from coalkit.evidence.gene_trees.graphs import FittedGraph, GeneTreeGraphs
from coalkit.evidence.graphs import GraphFit, GraphRules
from coalkit.evidence.interface import Precision
from coalkit.inference.graphs.finding import MOST_RESAMPLES, Graphs, search_graphs, search_rules
from coalkit.inference.graphs.growing import LEAST_GAIN, GraphSearch, Growth
from coalkit.inference.run import Run
from coalkit.models.graph_rooting import major_clades, nearby_rootings, root_near, root_sides
from coalkit.models.population_graph import NONE, PopulationGraph
from coalkit.models.population_tree import FIRST_LENGTH
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed
from coalkit.significance import is_clearly_positive

PROPOSALS = 8
"""From each way of proposing, and in each round of the climb."""
MOST_CLIMBS = 8
FINALISTS = 6
HOPELESS = 10.0
LEVEL = 0.01
"""Of the test that the full likelihood gains by an edge. The edge was chosen on these same loci."""


def _refit(shared: tuple[GeneTreeGraphs, Precision, float], graph: PopulationGraph) -> FittedGraph:
    return shared[0].refit(graph, shared[1], shared[2])


def with_lengths_of(graph: PopulationGraph, known: PopulationGraph) -> PopulationGraph:
    """Each branch of the major tree is as long as in `known`, and is shared evenly among its stretches."""
    tree, clades = known.major_tree(), major_clades(graph)
    total = dict(zip(tree.clades()[:-1], tree.length.tolist(), strict=False))
    stretches = [clade for clade, second in zip(clades, graph.second, strict=True) if second == NONE]
    length = [total.get(clade, FIRST_LENGTH) / max(stretches.count(clade), 1) for clade in clades[:-1]]
    length_array = np.where(graph.second == NONE, np.append(length, np.inf), 0.0)
    return graph._replace(
        length=length_array, proportion=np.where(graph.second == NONE, 0, graph.proportion.clip(0.1))
    )


class _Rescoring:
    def __init__(self, evidence: GeneTreeGraphs, guide: DriftSearch, run: Run) -> None:
        self._evidence, self._guide, self._run, self.rules = evidence, guide, run, search_rules(run)

    def search(self, rules: GraphRules) -> GraphSearch:
        return GraphSearch(self._guide, rules, self._run.seed, self._run.workers, None)

    def fit_all(
        self, graphs: Sequence[PopulationGraph], precision: Precision, floor: float
    ) -> list[FittedGraph]:
        return list(self._run.workers.map(_refit, (self._evidence, precision, floor), graphs))

    def best_with(self, edges: int, smaller: FittedGraph) -> list[FittedGraph]:
        """The best graphs with this many edges, in order. `smaller` has as many, or one fewer."""
        proposed: list[GraphFit] = []
        # The stand-in may spoil parts of the tree that the full likelihood has right.
        for rules in dict.fromkeys((self.rules, self.rules._replace(keeps_tree=True))):
            growth = self.search(rules).grow([self._for_guide(smaller.graph)], edges, True)
            proposed += growth.pool[:PROPOSALS] if growth and growth.edges == edges else []
        fits, seen, best = list[FittedGraph](), set[int](), smaller
        for climb in range(MOST_CLIMBS):
            status(f"Fitting graphs with {edges} edges: {len(fits)} so far")
            fresh = {each.key: each.graph for each in proposed}
            seen |= fresh.keys()
            side = self._run.outgroup or root_sides(best.graph)[0]
            graphs = [with_lengths_of(root_near(each, side), best.graph) for each in fresh.values()]
            graphs += self._rootings(best.graph) if climb else []
            fits += self.fit_all(graphs, Precision.ROUGH, best.log_likelihood - HOPELESS)
            leader = max(fits, key=lambda fit: fit.log_likelihood, default=best)
            if not fits or (climb and leader.log_likelihood < best.log_likelihood + best.error):
                break
            best, seed = leader, derive_seed(self._run.seed, edges, climb)
            nearby = self._guide.neighbours(
                self._for_guide(best.graph), self.rules, seed, len(seen) + 2 * PROPOSALS
            )
            proposed = [each for each in nearby if each.key not in seen][: 2 * PROPOSALS]
        return self._finalists(fits)

    def _for_guide(self, graph: PopulationGraph) -> PopulationGraph:
        outgroup = self._run.outgroup
        return root_near(graph, outgroup) if outgroup else graph

    def _rootings(self, graph: PopulationGraph) -> list[PopulationGraph]:
        """The stand-in cannot tell them apart."""
        side = self._run.outgroup or self.rules.keeps_tree * root_sides(graph)[0]
        return [each for each in nearby_rootings(graph) if not side or side in root_sides(each)]

    def _finalists(self, fits: list[FittedGraph]) -> list[FittedGraph]:
        """A rough fit's own noise has put it among the best, so those are fitted afresh."""
        fits = sorted(fits, key=lambda fit: -fit.log_likelihood)
        close = [
            fit for fit in fits if fit.log_likelihood > fits[0].log_likelihood - HOPELESS - 2 * fit.error
        ]
        finer = self.fit_all([fit.graph for fit in close[:FINALISTS]], Precision.STEADY, -np.inf)
        ceiling = max((fit.log_likelihood for fit in finer), default=0.0)
        rest = [fit for fit in close[FINALISTS:] if fit.log_likelihood < ceiling]
        return sorted([*finer, *rest], key=lambda fit: -fit.log_likelihood)


def search_gene_tree_graphs(
    evidence: GeneTreeGraphs, guide: DriftSearch, starts: Sequence[PopulationGraph], run: Run
) -> Graphs | None:
    """By default an edge must pass the stand-in's test on held-out loci, and then a test of the full
    likelihood."""
    quick = replace(run, settings=replace(run.settings, bootstrap=0), checkpoint=None)
    guided = search_graphs(guide, starts, quick)
    if guided is None or not guided.growth.edges:
        return guided
    rescoring, is_fixed = _Rescoring(evidence, guide, run), isinstance(run.settings.edges, int)
    kept = latest = sorted(
        rescoring.fit_all(starts, Precision.STEADY, -np.inf), key=lambda fit: -fit.log_likelihood
    )
    had = len(kept[0].graph.admixed)
    for edges in range(max(had, 1), guided.growth.edges + 1):
        if not (latest := rescoring.best_with(edges, latest[0])):
            break
        gains, added = latest[0].by_block - kept[0].by_block, edges - len(kept[0].graph.admixed)
        if is_fixed or not added or (gains.sum() > LEAST_GAIN * added and is_clearly_positive(gains, LEVEL)):
            kept = latest
    pool = [GraphFit(fit.graph, fit.log_likelihood, key) for key, fit in enumerate(kept)]
    edges = len(pool[0].graph.admixed)
    held_out = [
        replace(each, is_supported=each.is_supported and each.edges <= edges)
        for each in guided.growth.held_out
    ]
    growth = Growth([], [], pool, held_out, is_grown=True)
    if edges:
        for_guide = [
            fit._replace(graph=root_near(fit.graph, run.outgroup)) if run.outgroup else fit for fit in pool
        ]
        growth.resampled = rescoring.search(rescoring.rules).resampled(
            for_guide, min(run.settings.bootstrap, MOST_RESAMPLES)
        )
    return Graphs(growth, is_at_limit=guided.is_at_limit and edges == guided.growth.edges, keeps_roots=True)
