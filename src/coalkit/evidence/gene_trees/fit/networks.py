"""What changes in a fit when the model is a graph: the network coalescent, and a share of noisy loci."""

from dataclasses import replace

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.forks import as_forks
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.histories import Histories, Likelihood
from coalkit.evidence.gene_trees.fit.fitting import Fitter
from coalkit.evidence.gene_trees.fit.optimiser import Coordinates, FreeLengths
from coalkit.evidence.interface import Precision
from coalkit.models.constraints import Constraints
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers

LEAST_DRAWN_SHARE = 0.05
"""Unless some lineages take an edge, no draw shows whether its proportion should grow."""
LEAST_ODDS = 1e-3
"""A fit stops just short of a proportion of 0 or 1, where logarithms would fail."""
NOISY_SHARES = np.array([1e-6, 0.002, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2])[:, None]
"""Errors make some loci look like far more lineage sorting, and an edge could explain those. So the likeliest
of these shares of the loci is taken to come from the best tree with its branches much shortened."""


class NetworkFitter(Fitter):
    """The parameters are the edges' lengths, and then the odds of each second parent, which may be major."""

    def __init__(self, loci: Loci, best: PopulationTree, seed: int, keeps_tree: bool) -> None:
        """If it `keeps_tree`, no minor parent may become the major one."""
        super().__init__(loci, Constraints(), seed)
        self.loci = as_forks(loci)
        self._samples = np.unique(loci.graphs.lineages, axis=0)
        self._most_odds = 1 - LEAST_ODDS if keeps_tree else 1 / LEAST_ODDS
        blurred = best.with_lengths(np.append(np.minimum(best.length[:-1], 2) / 4, np.inf))
        draws = self.draw(blurred, self.budget.draws[Precision.STEADY], 0, Workers())
        self._if_noisy = self.own_likelihood(blurred, draws.histories, Workers()).log_probability

    def branches(self, model: PopulationGraph) -> Edges:
        edges = Edges.of(model)
        return edges._replace(proportion=edges.proportion.clip(LEAST_DRAWN_SHARE, 1 - LEAST_DRAWN_SHARE))

    def is_open(self, edges: Edges) -> np.ndarray:
        """For each edge, whether two lineages may enter it. The root's is not."""
        return np.append(edges.open_to(self._samples)[:-1], False)

    def coordinates(self, model: PopulationGraph) -> Coordinates:
        edges = Edges.of(model)
        odds = edges.proportion / np.maximum(1 - edges.proportion, LEAST_ODDS)
        is_odds = np.arange(len(edges.length) + len(odds)) >= len(edges.length)
        free = np.flatnonzero(np.append(self.is_open(edges), np.ones(len(odds))))
        return FreeLengths(
            np.append(edges.length, odds),
            free,
            np.append(4 * self.shortest_drawn(edges), np.full(len(odds), LEAST_DRAWN_SHARE)),
            np.where(is_odds, LEAST_ODDS, self.constraints.shortest)[free],
            np.where(is_odds, self._most_odds, self.constraints.longest)[free],
        )

    def with_values(self, model: PopulationGraph, values: Floats) -> PopulationGraph:
        edges = Edges.of(model)
        length, odds = np.split(values, [len(edges.length)])
        return edges._replace(length=length, proportion=odds / (1 + odds)).onto(model)

    def own_likelihood(self, model: PopulationGraph, histories: Histories, workers: Workers) -> Likelihood:
        """With no noisy loci."""
        edges = Edges.of(model)
        found, in_proportions = edges.likelihood(histories, self.loci.count, workers)
        return replace(found, score=np.hstack((found.score, in_proportions * (1 - edges.proportion) ** 2)))

    def with_noise(self, own: Likelihood) -> tuple[Floats, Floats]:
        """Each locus's log-likelihood with the likeliest share of noisy loci, and its chance to be sound."""
        if_sound = own.log_probability + np.log1p(-NOISY_SHARES)
        totals = np.logaddexp(if_sound, self._if_noisy + np.log(NOISY_SHARES))
        best = int((totals @ self.loci.count).argmax())
        return totals[best], np.exp(if_sound[best] - totals[best])

    def likelihood(self, model: PopulationGraph, histories: Histories, workers: Workers) -> Likelihood:
        own = self.own_likelihood(model, histories, workers)
        total, sound = self.with_noise(own)
        return Likelihood(total, own.variance * sound**2, own.correction * sound, own.score * sound[:, None])

    def informed_likelihood(
        self, model: PopulationGraph, histories: Histories, workers: Workers, only_near: bool
    ) -> Likelihood:
        return self.likelihood(model, histories, workers).with_spread_of_scores(self.loci.count)
