"""What the graphs that fit about equally well have in common, and which of them to report."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from coalkit.analyses.infer.assessment.neighbours import Neighbours
from coalkit.analyses.infer.assessment.support import Shares
from coalkit.analyses.infer.drawn import RootBasis
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.outcome import Outcome
from coalkit.arrays import Floats
from coalkit.evidence.comparison import CLOSE, HOPELESS, Alternative
from coalkit.evidence.interface import Fit, FitOptions
from coalkit.models.graph_rooting import major_clades, root_near, root_sides
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.rearrange import root_clade

Claims = Callable[[PopulationGraph], Iterable[Hashable]]


def tip_sets(graph: PopulationGraph) -> set[int]:
    return set(graph.clades())


def major_splits(graph: PopulationGraph) -> set[int]:
    """Each by both of its sides."""
    clades = major_clades(graph)
    return {*clades, *(clades[-1] ^ clade for clade in clades)}


def weigh_claims(claims: Claims, graphs: Sequence[PopulationGraph], weights: Iterable[float]) -> Counter:
    """The weight of the graphs that make each claim."""
    total: Counter = Counter()
    for graph, weight in zip(graphs, weights, strict=True):
        total.update(dict.fromkeys(claims(graph), weight))
    return total


def expected_distances(graphs: Sequence[PopulationGraph], weights: Floats) -> Floats:
    """For each graph, the sets of tips that only it or only another has, on average over the others."""
    share = weigh_claims(tip_sets, graphs, weights)
    return share.total() + np.array(
        [sum(1 - 2 * share[each] for each in tip_sets(graph)) for graph in graphs]
    )


class Ensemble:
    """The answer has the major tree of most weight. Among the close graphs with that tree it is the most
    central, which is wrong in fewer places than the likeliest is."""

    has_root = False

    def __init__(self, outcome: Outcome, run: Run) -> None:
        assert outcome.growth is not None
        self._outcome, self._run = outcome, run
        self.candidates, pool = outcome.given_graphs, outcome.growth.pool
        self._untested = set(outcome.growth.untested)
        is_given = run.settings.tree is not None and not run.outgroup
        side = 0 if is_given else run.outgroup or root_clade(outcome.tree.fit.model)
        # Where the likelihood has placed a graph's root, that stays.
        own_side = 0 if outcome.tree.root is None else side
        pool = [fit for fit in pool if fit.log_likelihood > pool[0].log_likelihood - HOPELESS]
        rooted = [(root_near(fit.model, own_side), fit.log_likelihood) for fit in pool]
        obeying = [each for each in rooted if run.outgroup in root_sides(each[0])]
        self.basis: RootBasis = "outgroup" if obeying else "given" if is_given else "unidentified"
        self.graphs = [graph for graph, _ in obeying or rooted]
        self.log_likelihoods = np.array([value for _, value in obeying or rooted])
        self.resampled = [root_near(graph, side) for graph in outcome.growth.resampled]
        score = self.log_likelihoods + [outcome.evidence.log_volume(graph) for graph in self.graphs]
        self.weights = np.exp(score - np.logaddexp.reduce(score))
        self.distances = expected_distances(self.graphs, self.weights).clip(0).round(6)
        close = np.flatnonzero(self.log_likelihoods > self.log_likelihoods[0] - CLOSE).tolist()
        self._trees = [graph.major_tree() for graph in self.graphs]
        self._tree_weights = weigh_claims(lambda tree: [tree.topology], self._trees, self.weights)
        answer = min(close, key=self._rank)
        self.close = sorted(close, key=lambda number: (number != answer, -self.weights[number]))
        """The numbers of the graphs that the blocks cannot separate from the likeliest. After the answer they
        are by weight, so that a list which is cut short loses the least."""

    def _rank(self, number: int) -> tuple[float, float, float]:
        return (
            -self._tree_weights[self._trees[number].topology],
            self.distances[number],
            -self.weights[number],
        )

    @functools.cached_property
    def fit(self) -> Fit:
        if self.candidates:
            best = max(self.candidates, key=lambda fit: fit.log_likelihood)
            if best.model.topology == self.graphs[0].topology:
                return best
        return self._outcome.evidence.fit(self.graphs[self.close[0]], FitOptions(), self._run.workers)

    def shares_of(self, claims: Claims, own: Sequence[Hashable]) -> Shares:
        in_resamples = weigh_claims(claims, self.resampled, [1] * len(self.resampled))
        by_weight = weigh_claims(claims, self.graphs, self.weights)
        resamples = np.array([in_resamples[claim] for claim in own]) / len(self.resampled)
        return Shares(resamples, np.round([by_weight[claim] for claim in own], 3))

    def shares(self) -> Shares | None:
        """None if the major tree was not searched for."""
        if not self.resampled or self._run.settings.tree is not None:
            return None
        clades = self.fit.model.major_tree().clades()
        shares = self.shares_of(major_splits, clades)
        return self._with_untested(shares, clades) if self._untested else shares

    def _with_untested(self, shares: Shares, clades: list[int]) -> Shares:
        """Where no graph could differ from the best tree, that tree's own rivals give the support."""
        own = Neighbours(self._outcome, self._run, root_is_fragile=True).shares()
        assert own.likelihood is not None and shares.likelihood is not None
        in_tree = {clade: node for node, clade in enumerate(self._outcome.tree.fit.model.clades())}
        for node, clade in enumerate(clades):
            if clade in self._untested:
                shares.resamples[node] = min(shares.resamples[node], own.resamples[in_tree[clade]])
                shares.likelihood[node] = min(shares.likelihood[node], own.likelihood[in_tree[clade]])
        return shares

    def runners_up(self, count: int) -> list[Alternative]:
        """Other major trees. Each has the likelihood of all its graphs, averaged over their parameters."""
        trees = {self._trees[number].topology: self._trees[number] for number in reversed(self.close)}
        own = self._tree_weights[self._trees[self.close[0]].topology]
        del trees[self._trees[self.close[0]].topology]
        gains = {key: math.log(max(self._tree_weights[key] / own, math.ulp(0))) for key in trees}
        return [
            Alternative(gains[key], 0.0, np.empty(0), trees[key])
            for key in sorted(trees, key=lambda key: -gains[key])[:count]
        ]
