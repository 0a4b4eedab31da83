"""Gene tree topologies as `GraphEvidence`, under the network coalescent."""

import math
import operator
from dataclasses import dataclass, replace

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.forks import as_forks
from coalkit.coalescent.histories import Histories, Likelihood
from coalkit.coalescent.sampling.engine import Tuning, draw, expected_lineages
from coalkit.evidence.gene_trees.fit.budget import Budget
from coalkit.evidence.gene_trees.fit.identifiability import unknown_lengths
from coalkit.evidence.gene_trees.fit.optimiser import FreeLengths, maximise
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.graphs import GraphEvidence
from coalkit.evidence.interface import Lengths, LocusTerms, Precision, Unknown
from coalkit.models.constraints import Constraints
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import restrict
from coalkit.models.graph_rooting import major_paths
from coalkit.models.population_graph import PopulationGraph, build_graph
from coalkit.models.population_tree import FIRST_LENGTH, PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.runtime.random_numbers import derive_seed

TUNINGS = {
    Precision.ROUGH: Tuning(pilot_draws=6, rounds=1, tolerance=0.2),
    Precision.STEADY: Tuning(pilot_draws=12, rounds=2, tolerance=0.05),
    Precision.FINE: Tuning(pilot_draws=16, rounds=3, tolerance=0.02),
}
MOST_ROUNDS = 5
TOLERANCE = 0.01
REACH = 1.5
"""How far draws are reweighted before they are drawn again, in log length and in log odds."""
SHORTEST_DRAWN = 0.05
"""Over the pairs of lineages that enter. Without a coalescence, no draw shows if a branch should grow."""
OFFSETS = 4
"""Below this many times that, a length moves in even steps, so that one which starts at zero can grow."""
LEAST_DRAWN_SHARE = 0.05
LEAST_SHARE = 1e-3
MOST_CHILDREN = 5
SHORTEST_FITTED, LONGEST_FITTED = 1e-12, 15.0
LONGEST_BLURRED = 0.5
NOISY_SHARES = np.array([1e-6, 0.002, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2])[:, None]
OUTLIER_ERROR = 0.05


@dataclass(frozen=True, eq=False)
class FittedGraph:
    graph: PopulationGraph
    by_block: Floats
    error: float

    @property
    def log_likelihood(self) -> float:
        return float(self.by_block.sum())


def _thinned(dataset: Dataset, generator: np.random.Generator) -> Dataset:
    """A large polytomy keeps some of its children, drawn at random, since each triples its cost."""

    def thin(tree: GeneTree) -> GeneTree:
        wide = np.flatnonzero(np.bincount(tree.parent[:-1]) > MOST_CHILDREN)
        is_kept = np.ones(len(tree.parent), dtype=bool)
        for node in wide.tolist():
            children = generator.permutation(np.flatnonzero(tree.parent == node))
            is_kept[children[np.argsort(tree.taxon[children] >= 0, kind="stable")][MOST_CHILDREN:]] = False
        for node in reversed(range(len(is_kept) - 1) if len(wide) else ()):
            is_kept[node] &= is_kept[tree.parent[node]]
        return restrict(tree, is_kept) if len(wide) else tree

    trees = list(map(thin, dataset.gene_trees))
    return (
        dataset if all(map(operator.is_, trees, dataset.gene_trees)) else replace(dataset, gene_trees=trees)
    )


class GeneTreeGraphs(GraphEvidence):
    """Errors make some loci look like far more lineage sorting, and an edge could explain those. So fits take
    a share of the loci to come from the best tree with its branches much shortened."""

    def __init__(self, dataset: Dataset, outliers: Dataset | None, best: PopulationTree, seed: int) -> None:
        self.num_blocks, self._seed, generator = dataset.num_blocks, seed, np.random.default_rng([seed, 7])
        self.dataset, self._outliers = (
            _thinned(dataset, generator),
            outliers and _thinned(outliers, generator),
        )
        self.num_thinned = sum(
            one is not other for one, other in zip(dataset.gene_trees, self.dataset.gene_trees, strict=True)
        )
        self._loci, self._budget = as_forks(self.dataset.loci), Budget(self.dataset.loci)
        blurred = best.with_lengths(np.append(np.minimum(best.length[:-1] / 4, LONGEST_BLURRED), np.inf))
        edges = Edges.of(PopulationGraph.of_tree(blurred))
        found = edges.likelihood(self._draw(edges, Precision.STEADY, 0), self._loci.count, Workers())[0]
        self._if_noisy = found.log_probability
        self._last_scored: tuple[PopulationGraph, tuple[Edges, Likelihood, Floats]] | None = None

    def _with_noise(self, found: Likelihood) -> Likelihood:
        """At the best share of noisy loci."""
        totals = np.logaddexp(
            found.log_probability + np.log1p(-NOISY_SHARES), self._if_noisy + np.log(NOISY_SHARES)
        )
        best = int((totals @ self._loci.count).argmax())
        sound = np.exp(found.log_probability + np.log1p(-NOISY_SHARES[best]) - totals[best])
        return Likelihood(
            totals[best], found.variance * sound**2, found.correction * sound, found.score * sound[:, None]
        )

    def _pairs(self, edges: Edges) -> Floats:
        """By edge: of the lineages that may enter, or 0 for the root."""
        most = (edges.below @ self._loci.graphs.lineages.T).max(axis=1)
        return np.append(most[:-1] * (most[:-1] - 1) / 2, 0)

    def _offset(self, edges: Edges) -> Floats:
        entering = expected_lineages(edges, self._loci.graphs.lineages.max(axis=0))
        return SHORTEST_DRAWN / np.clip(entering * (entering - 1) / 2, 1, 10)

    def _draw(self, edges: Edges, precision: Precision, stream: int) -> Histories:
        drawn = edges._replace(
            length=np.maximum(edges.length, self._offset(edges)),
            proportion=edges.proportion.clip(LEAST_DRAWN_SHARE, 1 - LEAST_DRAWN_SHARE),
        )
        num_draws, everyone = self._budget.draws[precision] * self._budget.copies, np.arange(len(self._loci))
        seed = derive_seed(self._seed, edges.feeders.tobytes(), int(precision), stream)
        return draw(self._loci, everyone, drawn, num_draws, seed, TUNINGS[precision], Workers()).histories

    def refit(
        self, graph: PopulationGraph, precision: Precision, give_up_below: float = -math.inf
    ) -> FittedGraph:
        """Draw histories and move the parameters as far as those can speak, in rounds, until they stay."""
        edges, count = Edges.of(graph), self._loci.count
        edges = edges._replace(
            length=np.append(
                np.nan_to_num(edges.length[:-1], nan=FIRST_LENGTH).clip(0, LONGEST_FITTED), np.inf
            ),
            proportion=np.nan_to_num(edges.proportion, nan=0.3).clip(LEAST_SHARE, 1 - LEAST_SHARE),
        )
        for attempt in range(MOST_ROUNDS):
            edges, found, gain = self._reweigh(edges, self._draw(edges, precision, attempt))
            error = found.standard_error(count)
            if gain < 1 + error or found.total(count) + 3 * error + 2 * gain < give_up_below:
                break
        return FittedGraph(
            build_graph(*edges.onto(graph))[0], self.dataset.per_block(found.log_probability), error
        )

    def _reweigh(self, edges: Edges, histories: Histories) -> tuple[Edges, Likelihood, float]:
        """The parameters are the edges' lengths, and then the odds of each second parent.

        Also return a guess at what is still to gain.
        """
        size, count = len(edges.length), self._loci.count
        is_odds = np.arange(size + len(edges.minor)) >= size
        free = np.flatnonzero(np.append(self._pairs(edges), is_odds[size:]))

        def with_values(values: Floats) -> Edges:
            return edges._replace(length=values[:size], proportion=values[size:] / (1 + values[size:]))

        def at(values: Floats) -> Likelihood:
            moved = with_values(values)
            found, in_shares = moved.likelihood(histories, count, Workers())
            score = np.hstack((found.score, in_shares * (1 - moved.proportion) ** 2))
            return self._with_noise(replace(found, score=score))

        values = np.append(edges.length, edges.proportion / (1 - edges.proportion))
        coordinates = FreeLengths(
            values,
            free,
            np.append(OFFSETS * self._offset(edges), np.full(len(edges.minor), LEAST_DRAWN_SHARE)),
            np.where(is_odds, LEAST_SHARE, SHORTEST_FITTED)[free],
            np.where(is_odds, 1 / LEAST_SHARE, LONGEST_FITTED)[free],
        )
        first = at(coordinates.lengths(coordinates.start)).with_spread_of_scores(count)
        values, found, gain, remaining = maximise(at, count, coordinates, first, REACH, TOLERANCE)
        return with_values(values), found, max(gain, remaining)

    def fit(self, graph: PopulationGraph) -> tuple[PopulationGraph, Floats]:
        fitted = self.refit(graph, Precision.FINE)
        return fitted.graph, fitted.by_block

    def log_volume(self, graph: PopulationGraph) -> float:
        """The Monte Carlo error is as large as the differences that this could make."""
        return 0.0

    def _score(self, graph: PopulationGraph) -> tuple[Edges, Likelihood, np.ndarray]:
        """With the covariance of the edges' lengths and then the proportions, from the blocks' scores."""
        edges = Edges.of(graph)
        found, in_shares = edges.likelihood(
            self._draw(edges, Precision.FINE, -1), self._loci.count, Workers()
        )
        score = np.hstack((found.score * (self._pairs(edges) > 0), in_shares))
        scores = self.dataset.per_block(self._with_noise(replace(found, score=score)).score)
        scores -= scores.mean(axis=0)
        # The ridge gives what the data cannot tell an error that is huge, and not zero.
        return edges, found, np.linalg.inv(scores.T @ scores + np.eye(scores.shape[1]) / LONGEST_FITTED**2)

    def _scored(self, graph: PopulationGraph) -> tuple[Edges, Likelihood, Floats]:
        """A description asks several things of one graph in turn."""
        if self._last_scored is None or self._last_scored[0] is not graph:
            self._last_scored = graph, self._score(graph)
        return self._last_scored[1]

    def lengths(self, graph: PopulationGraph) -> tuple[PopulationGraph, Lengths]:
        edges, _, covariance = self._scored(graph)
        tree, major = graph.major_tree(), np.delete(np.arange(len(edges.length)), edges.minor)
        is_open = self._pairs(edges) > 0
        paths = major_paths(graph) * is_open[major]
        error = np.sqrt(np.einsum("bi,ij,bj->b", paths, covariance[np.ix_(major, major)], paths))
        is_endless = (tree.length > LONGEST_FITTED / 3) & (error > tree.length / 2)
        unknown = dict.fromkeys(np.flatnonzero(is_endless).tolist(), Unknown.UNBOUNDED)
        unknown |= unknown_lengths(self.dataset.loci, tree, Constraints())
        length = np.append(np.where(is_open, edges.length.round(9), np.nan)[:-1], np.inf)
        return edges._replace(length=length).onto(graph), Lengths(tree.length, error, unknown)

    def proportion_errors(self, graph: PopulationGraph) -> Floats:
        edges, _, covariance = self._scored(graph)
        return np.sqrt(covariance.diagonal()[len(edges.length) :])

    def residuals(self, graph: PopulationGraph) -> tuple[Integers, Floats]:
        """Gene trees have no f4."""
        return np.empty((0, 4), dtype=int), np.empty(0)

    def by_locus(self, graph: PopulationGraph) -> LocusTerms:
        edges, found, _ = self._scored(graph)
        terms = self.dataset.locus_terms(found.log_probability, found.variance)
        if self._outliers is None:
            return terms
        scored = compute_probabilities(
            self._outliers.loci, edges, "auto", OUTLIER_ERROR, self._seed, Workers()
        )
        return LocusTerms(
            *np.add(terms, self._outliers.locus_terms(scored.log_probability, scored.standard_error**2))
        )
