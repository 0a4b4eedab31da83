"""Gene tree topologies as `GraphEvidence`, under the network coalescent."""

import functools
import math
import operator
from dataclasses import dataclass, replace

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.forks import as_forks
from coalkit.coalescent.histories import Histories, Likelihood
from coalkit.coalescent.sampling.engine import Tuning, draw
from coalkit.evidence.gene_trees.budget import Budget
from coalkit.evidence.gene_trees.dataset import Dataset
from coalkit.evidence.gene_trees.identifiability import unknown_lengths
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
MOST_STEPS = 15
REACH = 1.2
"""How far draws are reweighted before they are drawn again, in log length and in log odds."""
SHORTEST_DRAWN = 0.05
"""Over the pairs of lineages that may enter. Without a coalescence, no draw shows if a branch should grow."""
LEAST_DRAWN_SHARE = 0.05
LEAST_SHARE = 1e-3
MOST_CHILDREN = 5
LONGEST_FITTED = 15.0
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

    def _with_noise(self, found: Likelihood) -> tuple[Likelihood, Floats]:
        """At the best share of noisy loci. Also each locus's chance of being sound."""
        totals = np.logaddexp(
            found.log_probability + np.log1p(-NOISY_SHARES), self._if_noisy + np.log(NOISY_SHARES)
        )
        best = int((totals @ self._loci.count).argmax())
        sound = np.exp(found.log_probability + np.log1p(-NOISY_SHARES[best]) - totals[best])
        return replace(found, log_probability=totals[best], variance=found.variance * sound**2), sound

    def _pairs(self, edges: Edges) -> Floats:
        """By edge: of the lineages that may enter, or 0 for the root."""
        most = (edges.below @ self._loci.graphs.lineages.T).max(axis=1)
        return np.append(most[:-1] * (most[:-1] - 1) / 2, 0)

    def _offset(self, edges: Edges) -> Floats:
        return SHORTEST_DRAWN / np.clip(self._pairs(edges), 1, 10)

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
            if gain < 1 + 2 * error or found.total(count) + 3 * error + gain / 2 < give_up_below:
                break
        return FittedGraph(
            build_graph(*edges.onto(graph))[0], self.dataset.per_block(found.log_probability), error
        )

    def _reweigh(self, edges: Edges, histories: Histories) -> tuple[Edges, Likelihood, float]:
        # SciPy's optimisers are slow to import, and a run without gene flow never needs them.
        from scipy.optimize import minimize
        from scipy.special import expit, logit

        free, offset, count = np.flatnonzero(self._pairs(edges)), self._offset(edges), self._loci.count
        start = np.append(np.log(edges.length + offset)[free], logit(edges.proportion))
        shares = np.full(len(edges.minor), logit(1 - LEAST_SHARE))
        low = np.append(np.log(offset[free]), -shares)
        high = np.append(np.log(LONGEST_FITTED + offset[free]), shares)
        # Draws were made for no smaller share than this, so they speak for all that are smaller.
        near = np.append(
            start[: len(free)], start[len(free) :].clip(*logit([LEAST_DRAWN_SHARE, 1 - LEAST_DRAWN_SHARE]))
        )
        reach = (
            np.minimum(near - REACH, start - REACH).clip(low),
            np.maximum(near + REACH, start + REACH).clip(max=high),
        )

        @functools.lru_cache(2)
        def at(point: bytes) -> tuple[Edges, Likelihood, Floats]:
            values, length = np.frombuffer(point), edges.length.copy()
            length[free] = (np.exp(values[: len(free)]) - offset[free]).clip(1e-12)
            moved = edges._replace(length=length, proportion=expit(values[len(free) :]))
            found, in_shares = moved.likelihood(histories, count, Workers())
            slopes = (
                found.score[:, free] * (length + offset)[free],
                in_shares * moved.proportion * (1 - moved.proportion),
            )
            found, sound = self._with_noise(found)
            return moved, found, np.hstack(slopes) * sound[:, None]

        _, first, scores = at(start.tobytes())
        scale, before = np.sqrt(count @ scores**2 + 1), first.total(count)

        def loss(step: Floats) -> tuple[float, Floats]:
            _, found, scores = at((start + step / scale).tobytes())
            return before - found.total(count) + 1000, -(count @ scores) / scale

        bounds = np.column_stack([(each - start) * scale for each in reach])
        options = {"maxfun": MOST_STEPS, "ftol": 3e-5}
        step = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        moved, found, _ = at((start + step / scale).tobytes())
        return moved, found, found.total(count) - before

    def fit(self, graph: PopulationGraph) -> tuple[PopulationGraph, Floats]:
        fitted = self.refit(graph, Precision.FINE)
        return fitted.graph, fitted.by_block

    def log_volume(self, graph: PopulationGraph) -> float:
        """The Monte Carlo error is as large as the differences that this could make."""
        return 0.0

    def _scored(self, graph: PopulationGraph) -> tuple[Edges, Likelihood, np.ndarray]:
        """With the covariance of the edges' lengths and then the proportions, from the blocks' scores."""
        edges = Edges.of(graph)
        found, in_shares = edges.likelihood(
            self._draw(edges, Precision.FINE, -1), self._loci.count, Workers()
        )
        scores = self.dataset.per_block(
            np.hstack((found.score * (self._pairs(edges) > 0), in_shares))
            * self._with_noise(found)[1][:, None]
        )
        scores -= scores.mean(axis=0)
        # The ridge gives what the data cannot tell an error that is huge, and not zero.
        return edges, found, np.linalg.inv(scores.T @ scores + np.eye(scores.shape[1]) / LONGEST_FITTED**2)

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
