"""Finds graphs where the likelihood is dear: a surrogate proposes them, and the full likelihood decides."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.graphs.annealing import Annealing
from coalkit.analyses.infer.search.graphs.growth import Growth, Steps, ranked
from coalkit.analyses.infer.search.graphs.starts import CoalescentStarts
from coalkit.analyses.infer.search.thresholds import MOST_REFITTED
from coalkit.evidence.comparison import CLOSE, HOPELESS
from coalkit.evidence.interface import Fit, FitOptions, Precision, SearchEvidence
from coalkit.evidence.surrogate import GraphRules, Surrogate
from coalkit.models.constraints import SHORT
from coalkit.models.graph_moves import interchanges_at, with_pulse
from coalkit.models.graph_rooting import nearby_rootings, root_near, root_sides
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import FIRST_PROPORTION
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed
from coalkit.statistics.significance import TAIL, is_clearly_positive

WIDE = 32
"""How many graphs are taken from each way of proposing once an edge is kept, since the surrogate can hardly
tell a dozen apart. To test an edge takes only as many as a search for trees refits."""


def _varied(pool: list[Fit], count: int) -> list[Fit]:
    """The first few, and then in turn the best of the others that admix each set of populations."""
    chosen, by_admixed = pool[: MOST_REFITTED // 2], defaultdict(list)
    for fit in pool[len(chosen) :]:
        if fit.log_likelihood > pool[0].log_likelihood - HOPELESS:
            by_admixed[frozenset(pulse.populations for pulse in fit.model.pulses())].append(fit)
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_admixed.values())))
    return list({fit.key: fit for fit in (*chosen, *in_turn, *pool[:MOST_REFITTED])}.values())[:count]


class Rescoring(Steps):
    def __init__(
        self,
        evidence: SearchEvidence,
        surrogate: Surrogate,
        rules: GraphRules,
        run: Run,
        suspects: Sequence[tuple[int, int]],
        num_populations: int,
        suffices: Callable[[PopulationGraph], bool] | None = None,
    ) -> None:
        """`suspects` are the targets and sources to which quartets point, if those have rejected a tree.

        `num_populations` are all those among which an edge is sought, of which the evidence may hold a part.
        `suffices` says whether a graph passes the cheap test that the tree failed.
        """
        self.rules = rules
        self._evidence, self._surrogate, self._run = evidence, surrogate, run
        self._suspects, self._suffices = suspects, suffices
        # The best of so many edges gains about their log by chance. Past that, no lead need exceed `CLOSE`.
        log_edges = math.log(4 * num_populations**2)
        self._by_chance = log_edges + min(log_edges, CLOSE)
        self._annealing = Annealing(surrogate, rules, run)

    def fitted(self, graphs: Sequence[PopulationGraph]) -> Growth:
        options = FitOptions(precision=Precision.STEADY)
        return Growth(ranked(self._evidence.fit_all(graphs, options, self._run.workers)))

    def begin(self, starts: Sequence[PopulationGraph]) -> Growth:
        growth = self.fitted(starts)
        return (self._best_with(growth.edges, growth, WIDE) or growth) if growth.edges else growth

    def add_edge(self, growth: Growth, is_last: bool) -> Growth | None:
        return self._best_with(growth.edges + 1, growth, WIDE if is_last else MOST_REFITTED)

    def add_supported(self, growth: Growth, most: int) -> Growth | None:
        """An edge must gain more than the best of so many would by chance, and from more than a few loci.

        Asymmetric quartets have passed such a test, so the first edge need only bear them out. An edge that
        long branches explain is noted in `growth`.
        """
        if growth.is_marginal and self._suffices and self._suffices(growth.pool[0].model):
            return None
        tried: set[int] = set()
        if (larger := self._best_with(growth.edges + 1, growth, MOST_REFITTED, tried)) is None:
            return None
        gains = larger.pool[0].by_block - growth.pool[0].by_block
        is_borne_out = (
            bool(self._suspects) and not growth.edges and self._leads(larger.pool[0], growth.pool[0])
        )
        if not (is_borne_out or (gains.sum() > self._by_chance and is_clearly_positive(gains, TAIL))):
            return None
        larger = self._best_with(larger.edges, larger, WIDE, tried) or larger
        larger.is_marginal = larger.pool[0].against(growth.pool[0]).gain < 2 * self._by_chance
        growth.attracted = self._attracted(larger.pool[0], growth.pool[0])
        return None if growth.attracted else larger

    def _attracted(self, larger: Fit, smaller: Fit) -> list[int]:
        """The populations that are newly admixed, if long-branch attraction explains them all."""
        known = {each.populations for each in smaller.model.pulses()}
        gains = larger.by_block - smaller.by_block
        new = [each for each in larger.model.pulses() if each.populations not in known]
        is_false = all(self._evidence.is_attraction(each, gains) for each in new)
        return [each.populations for each in new] if is_false else []

    def _leads(self, graph: Fit, tree: Fit) -> bool:
        """By more than `CLOSE`. Where the draws could decide that, both are fitted with more."""
        lead = graph.against(tree)
        if lead.may_exceed(CLOSE) and not lead.exceeds(CLOSE):
            graph, tree = self._evidence.fit_all([graph.model, tree.model], FitOptions(), self._run.workers)
        return graph.log_likelihood - tree.log_likelihood > CLOSE

    def resample(self, growth: Growth, numbers: range) -> None:
        """By the surrogate, which knows less than the pool does."""
        growth.resampled += self._annealing.best_in_resamples(growth.pool, numbers)

    def _fit_all(
        self, graphs: Sequence[PopulationGraph], precision: Precision, floor: float = -math.inf
    ) -> list[Fit]:
        """Without the fits that broke up the outgroup, by making a minor parent the major one."""
        options = FitOptions(precision=precision, give_up_below=floor)
        fits = self._evidence.fit_all(graphs, options, self._run.workers)
        return [fit for fit in fits if self._keeps_outgroup(fit.model)]

    def _proposals(self, edges: int, start: PopulationGraph, width: int) -> list[Fit]:
        proposed: list[Fit] = []
        # The surrogate may spoil parts of the tree that the full likelihood has right.
        for rules in dict.fromkeys((self.rules, self.rules._replace(keeps_tree=True))):
            annealing = Annealing(self._surrogate, rules, self._run, 4 * width, reach=math.inf)
            growth = annealing.begin([start])
            if growth is not None and growth.edges < edges:
                growth = annealing.add_edge(growth)
            proposed += _varied(growth.pool, width) if growth else []
        if start.is_tree:
            # The surrogate may rank a slight pulse behind dozens of edges that only mend its own misfit.
            pulses = (with_pulse(start, *pair, FIRST_PROPORTION) for pair in self._suspects)
            proposed += self._annealing.refitted(pulses)
        return proposed

    def _best_with(
        self, edges: int, growth: Growth, width: int, seen: set[int] | None = None
    ) -> Growth | None:
        """The best graphs with this many edges. Those of `growth` have as many, or one fewer.

        `seen` has the keys of the graphs that `growth` was chosen from, and gains those that are tried.
        """
        best, fits, seen = growth.pool[0], list[Fit](), set() if seen is None else seen
        proposed = self._proposals(edges, best.model, width)
        if growth.edges == edges and (own := self._as_surrogate(best.model)) is not None:
            fits = growth.pool.copy() if seen else [best]
            seen.add(own.key)
        for climb in range(MOST_REFITTED):
            status(f"Fitting graphs for edge {edges}: {len(fits)} so far")
            fresh = {each.key: each.model for each in proposed if each.key not in seen}
            seen |= fresh.keys()
            graphs = self._with_lengths(fresh.values(), best.model)
            graphs += self._resolutions(best.model) + self._rootings(best.model) if climb else []
            fits += self._fit_all(graphs, Precision.ROUGH, best.log_likelihood - HOPELESS)
            if not fits:
                return None
            leader = ranked(fits)[0]
            if climb and leader.log_likelihood < best.log_likelihood + best.error:
                break
            best, seed = leader, derive_seed(self._run.seed, edges, climb)
            start = root_near(best.model, self._run.outgroup)
            nearby = self._surrogate.neighbours(start, self.rules, seed, len(seen) + MOST_REFITTED + width)
            proposed = [each for each in nearby if each.key not in seen][: MOST_REFITTED + width]
        return Growth(self._finalists(ranked(fits)))

    def _as_surrogate(self, graph: PopulationGraph) -> Fit | None:
        """As the surrogate fits it, if the rules allow it."""
        return next(iter(self._annealing.refitted([graph])), None)

    def _with_lengths(
        self, proposed: Iterable[PopulationGraph], known: PopulationGraph
    ) -> list[PopulationGraph]:
        side, own = self._run.outgroup or root_sides(known)[0], self._as_surrogate(known)
        starts = CoalescentStarts(known, known if own is None else root_near(own.model, side))
        # The surrogate holds only one population at the root, and an edge must not gain by breaking up more.
        rooted = (root_near(graph, side) for graph in proposed)
        return [starts(graph) for graph in rooted if self._keeps_outgroup(graph)]

    def _keeps_outgroup(self, graph: PopulationGraph) -> bool:
        return not self._run.outgroup or self._run.outgroup in root_sides(graph)

    def _resolutions(self, graph: PopulationGraph) -> list[PopulationGraph]:
        """The other ways to resolve each branch of next to no length. They start as high as the graph itself,
        wherever the surrogate would rank or start them."""
        inner = () if self.rules.keeps_tree else graph.inner_branches()
        short = [node for node in inner if graph.length[node] < SHORT and graph.parent[node] != graph.root]
        return [each for node in short for each in interchanges_at(graph, node) if self._as_surrogate(each)]

    def _rootings(self, graph: PopulationGraph) -> list[PopulationGraph]:
        """The surrogate cannot tell them apart."""
        side = self._run.outgroup or self.rules.keeps_tree * root_sides(graph)[0]
        return [each for each in nearby_rootings(graph) if not side or side in root_sides(each)]

    def _finalists(self, fits: list[Fit]) -> list[Fit]:
        """A rough fit's own noise has put it among the best, so those are fitted afresh."""
        close = [
            fit for fit in fits if fit.log_likelihood > fits[0].log_likelihood - HOPELESS - 2 * fit.error
        ]
        finer = self._fit_all([fit.model for fit in close[:MOST_REFITTED]], Precision.STEADY) or close[:1]
        leader = ranked(finer)[0]
        finer += self._fit_all(self._resolutions(leader.model), Precision.STEADY, leader.log_likelihood)
        ceiling = max(fit.log_likelihood for fit in finer)
        rough = [fit for fit in close[MOST_REFITTED:] if fit.log_likelihood < ceiling]
        # A graph that was reached in two ways counts once.
        return ranked(finer + rough, lambda fit: fit.model.topology)
