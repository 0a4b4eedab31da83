"""Finds admixture graphs for gene trees: a quick stand-in proposes them, and the full likelihood decides."""

import math
from collections.abc import Sequence

import numpy as np

from coalkit.evidence.frequencies.graphs import DriftSearch
from coalkit.evidence.gene_trees.graphs import FittedGraph, GeneTreeGraphs
from coalkit.evidence.graphs import GraphFit, GraphRules
from coalkit.evidence.interface import Precision
from coalkit.inference.graphs.finding import (
    MOST_AUTOMATIC_EDGES,
    MOST_RESAMPLES,
    Graphs,
    check_room,
    edges_sought,
    search_rules,
)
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
LEVEL = 0.025
"""Of the test that an edge's gain is spread over the loci, and not due to a few."""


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
            growth = self.search(rules).grow([self.for_guide(smaller.graph)], edges, True)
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
                self.for_guide(best.graph), self.rules, seed, len(seen) + 2 * PROPOSALS
            )
            proposed = [each for each in nearby if each.key not in seen][: 2 * PROPOSALS]
        return self._finalists(fits)

    def for_guide(self, graph: PopulationGraph) -> PopulationGraph:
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
    evidence: GeneTreeGraphs,
    guide: DriftSearch,
    starts: Sequence[PopulationGraph],
    run: Run,
    is_asymmetric: bool,
) -> Graphs | None:
    """By default, edges are added for as long as each gains more than the best of so many would by chance.

    Quartets that are asymmetric have passed such a test already, so the first edge need only bear them out.
    """
    if (sought := edges_sought(evidence.num_blocks, starts, run)) is None:
        return None
    (limit, is_fixed), rescoring = sought, _Rescoring(evidence, guide, run)
    least = 2 * math.log(4 * len(run.populations) ** 2)
    kept = sorted(rescoring.fit_all(starts, Precision.STEADY, -np.inf), key=lambda fit: -fit.log_likelihood)
    if edges := len(kept[0].graph.admixed):
        kept = rescoring.best_with(edges, kept[0]) or kept
    while edges < limit and (larger := rescoring.best_with(edges + 1, kept[0])):
        gains = larger[0].by_block - kept[0].by_block
        is_borne_out = is_asymmetric and not edges and gains.sum() > LEAST_GAIN
        if not (is_fixed or is_borne_out or (gains.sum() > least and is_clearly_positive(gains, LEVEL))):
            break
        kept, edges = larger, edges + 1
    check_room(edges, limit * is_fixed)
    pool = [GraphFit(fit.graph, fit.log_likelihood, key) for key, fit in enumerate(kept)]
    growth = Growth([], [], pool, is_grown=True)
    if edges:
        for_guide = [fit._replace(graph=rescoring.for_guide(fit.graph)) for fit in pool]
        count = min(run.settings.bootstrap, MOST_RESAMPLES)
        growth.resampled = rescoring.search(rescoring.rules).resampled(for_guide, count)
    return Graphs(growth, is_at_limit=not is_fixed and edges == MOST_AUTOMATIC_EDGES, keeps_roots=True)
