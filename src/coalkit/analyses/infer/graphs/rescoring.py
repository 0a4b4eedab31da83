"""Finds admixture graphs for gene trees: a quick stand-in proposes them, and the full likelihood decides."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from coalkit.analyses.infer.graphs.finding import (
    MOST_AUTOMATIC_EDGES,
    MOST_RESAMPLES,
    Graphs,
    check_room,
    edges_sought,
    search_rules,
)
from coalkit.analyses.infer.graphs.growing import LEAST_GAIN, GraphSearch, Growth
from coalkit.analyses.infer.run import Run
from coalkit.evidence.frequencies.graphs import DriftSearch
from coalkit.evidence.gene_trees.graphs import FittedGraph, GeneTreeGraphs
from coalkit.evidence.gene_trees.surrogate import CoalescentStarts
from coalkit.evidence.graphs import GraphFit, GraphRules
from coalkit.evidence.interface import Precision
from coalkit.models.graph_moves import interchanges_at, shape_of
from coalkit.models.graph_rooting import nearby_rootings, root_near, root_sides
from coalkit.models.population_graph import PopulationGraph
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed
from coalkit.runtime.storage import SECOND_CHECKPOINT_NAME, Checkpoint
from coalkit.statistics.significance import is_clearly_positive

NARROW, WIDE = 8, 32
"""How many graphs are taken from each way of proposing: to test an edge, and once it is kept."""
WITHIN_DOUBT = 8.0
"""The stand-in knows less than the full likelihood, and can put the best graph this far behind its own."""
UNRESOLVED = 0.02
MOST_CLIMBS = 8
FINALISTS = 6
HOPELESS = 10.0
LEVEL = 0.025
"""Of the test that an edge's gain is spread over the loci, and not due to a few."""

_log = logging.getLogger(__name__)


def _refit(shared: tuple[GeneTreeGraphs, Precision, float], graph: PopulationGraph) -> FittedGraph:
    return shared[0].refit(graph, shared[1], shared[2])


def _varied(pool: list[GraphFit], count: int) -> list[GraphFit]:
    """The first few, and then in turn the best of the others that admix each set of populations."""
    chosen, by_admixed = pool[: NARROW // 2], defaultdict(list)
    for fit in pool[len(chosen) :]:
        if fit.log_likelihood > pool[0].log_likelihood - WITHIN_DOUBT:
            by_admixed[frozenset(pulse.populations for pulse in fit.graph.pulses())].append(fit)
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_admixed.values())))
    return list({fit.key: fit for fit in (*chosen, *in_turn, *pool[:NARROW])}.values())[:count]


class _Rescoring:
    def __init__(self, evidence: GeneTreeGraphs, guide: DriftSearch, run: Run) -> None:
        self._evidence, self._guide, self._run, self.rules = evidence, guide, run, search_rules(run)
        self.plain = self._search(self.rules, 1)
        """The stand-in's own search, under the user's rules."""

    def _search(self, rules: GraphRules, kept: int) -> GraphSearch:
        return GraphSearch(self._guide, rules, self._run.seed, self._run.workers, None, kept)

    def fit_all(
        self, graphs: Sequence[PopulationGraph], precision: Precision, floor: float
    ) -> list[FittedGraph]:
        return list(self._run.workers.map(_refit, (self._evidence, precision, floor), graphs))

    def best_with(self, edges: int, start: FittedGraph, width: int) -> list[FittedGraph]:
        """The best graphs with this many edges, in order. `start` has as many, or one fewer."""
        proposed: list[GraphFit] = []
        # The stand-in may spoil parts of the tree that the full likelihood has right.
        for rules in dict.fromkeys((self.rules, self.rules._replace(keeps_tree=True))):
            growth = self._search(rules, 4 * width).grow([self.for_guide(start.graph)], edges, True)
            proposed += _varied(growth.pool, width) if growth and growth.edges == edges else []
        fits, seen, best = list[FittedGraph](), set[int](), start
        if len(start.graph.admixed) == edges and (own := self._guided(start.graph)) is not None:
            fits, seen = [start], {own.key}
        for climb in range(MOST_CLIMBS):
            status(f"Fitting graphs with {edges} edges: {len(fits)} so far")
            fresh = {each.key: each.graph for each in proposed if each.key not in seen}
            seen |= fresh.keys()
            graphs = self._with_lengths(fresh.values(), best.graph)
            graphs += self._resolutions(best.graph) + self._rootings(best.graph) if climb else []
            fits += self.fit_all(graphs, Precision.ROUGH, best.log_likelihood - HOPELESS)
            leader = max(fits, key=lambda fit: fit.log_likelihood, default=best)
            if not fits or (climb and leader.log_likelihood < best.log_likelihood + best.error):
                break
            best, seed = leader, derive_seed(self._run.seed, edges, climb)
            nearby = self._guide.neighbours(
                self.for_guide(best.graph), self.rules, seed, len(seen) + NARROW + width
            )
            proposed = [each for each in nearby if each.key not in seen][: NARROW + width]
        return self._finalists(fits)

    def for_guide(self, graph: PopulationGraph) -> PopulationGraph:
        return root_near(graph, self._run.outgroup)

    def _guided(self, graph: PopulationGraph) -> GraphFit | None:
        """As the stand-in fits it, if the rules allow it."""
        return next(iter(self.plain.refitted([self.for_guide(graph)])), None)

    def _with_lengths(
        self, proposed: Iterable[PopulationGraph], known: PopulationGraph
    ) -> list[PopulationGraph]:
        side, guided = self._run.outgroup or root_sides(known)[0], self._guided(known)
        starts = CoalescentStarts(known, known if guided is None else root_near(guided.graph, side))
        # The stand-in holds only one population at the root, and an edge must not gain by breaking up more.
        rooted = (root_near(graph, side) for graph in proposed)
        return [starts(graph) for graph in rooted if not self._run.outgroup or side in root_sides(graph)]

    def _resolutions(self, graph: PopulationGraph) -> list[PopulationGraph]:
        """The other ways to resolve each branch of next to no length. They start as high as the graph itself,
        wherever the stand-in would rank or start them."""
        inner = range(graph.num_populations, graph.root) if not self.rules.keeps_tree else ()
        short = [
            node for node in inner if graph.length[node] < UNRESOLVED and graph.parent[node] != graph.root
        ]
        return [each for node in short for each in interchanges_at(graph, node) if self._guided(each)]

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
        if finer:
            leader = max(finer, key=lambda fit: fit.log_likelihood)
            finer += self.fit_all(self._resolutions(leader.graph), Precision.STEADY, leader.log_likelihood)
        ceiling = max((fit.log_likelihood for fit in finer), default=0.0)
        rest = [fit for fit in close[FINALISTS:] if fit.log_likelihood < ceiling]
        # A graph that was reached in two ways counts once.
        first: dict[frozenset[object], FittedGraph] = {}
        for fit in sorted([*finer, *rest], key=lambda fit: -fit.log_likelihood):
            first.setdefault(shape_of(fit.graph), fit)
        return list(first.values())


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
    fingerprint = rescoring.plain.fingerprint(starts, limit, is_fixed)
    checkpoint = Checkpoint(run.checkpoint, fingerprint, SECOND_CHECKPOINT_NAME)
    if (saved := checkpoint.load()) is not None:
        kept = [FittedGraph(PopulationGraph.of_rows(rows), *rest) for rows, *rest in saved["kept"]]
        _log.info(f"Resuming the search for gene flow from {len(kept[0].graph.admixed)} edges.")
    else:
        kept = sorted(
            rescoring.fit_all(starts, Precision.STEADY, -np.inf), key=lambda fit: -fit.log_likelihood
        )
        if kept[0].graph.admixed:
            kept = rescoring.best_with(len(kept[0].graph.admixed), kept[0], WIDE) or kept
    while (edges := len(kept[0].graph.admixed)) < limit:
        larger = rescoring.best_with(edges + 1, kept[0], WIDE if is_fixed and edges + 1 == limit else NARROW)
        if not larger:
            break
        gains = larger[0].by_block - kept[0].by_block
        is_borne_out = is_asymmetric and not edges and gains.sum() > LEAST_GAIN
        if not (is_fixed or is_borne_out or (gains.sum() > least and is_clearly_positive(gains, LEVEL))):
            break
        kept = larger if is_fixed else rescoring.best_with(edges + 1, larger[0], WIDE) or larger
        checkpoint.save({"kept": [(np.array(fit.graph), fit.by_block, fit.error) for fit in kept]})
    check_room(edges, limit * is_fixed)
    pool = [GraphFit(fit.graph, fit.log_likelihood, key) for key, fit in enumerate(kept)]
    growth = Growth([], [], pool, is_grown=True)
    if edges:
        for_guide = [fit._replace(graph=rescoring.for_guide(fit.graph)) for fit in pool]
        count = min(run.settings.bootstrap, MOST_RESAMPLES)
        growth.resampled = rescoring.plain.resampled(for_guide, count)
    return Graphs(growth, is_at_limit=not is_fixed and edges == MOST_AUTOMATIC_EDGES, keeps_roots=True)
