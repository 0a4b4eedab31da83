"""An admixture graph as the branches that lineages pass along, and the likelihood of histories on them."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.histories import Histories, Likelihood, evaluate, shares_of
from coalkit.models.population_graph import NONE, PopulationGraph
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers

SMALLEST_SHARE = 1e-300


class Edges(NamedTuple):
    """Edge p is above population p. Each comes after those that feed it, and the root's is last."""

    node: Integers
    """The node below. An admixed node has two edges: to its first parent, and then to its second."""
    feeders: Integers
    """The edges that feed each edge, shaped (2, edges), with NONE where there are fewer."""
    below: Integers
    """1 where a population's lineages can enter an edge, shaped (edges, populations)."""
    minor: Integers
    """The edge to each admixed node's second parent."""
    length: Floats
    proportion: Floats

    @classmethod
    def of(cls, graph: PopulationGraph) -> "Edges":
        node = np.repeat(np.arange(len(graph.parent)), 1 + (graph.second != NONE))
        is_minor = np.diff(node, prepend=-1) == 0
        above = np.where(is_minor, graph.second[node], graph.parent[node])
        feeders = np.full((2, len(node)), NONE)
        below = np.eye(len(node), graph.num_populations, dtype=np.int64)
        for edge in range(graph.num_populations, len(node)):
            feeding = np.flatnonzero(above == node[edge])
            feeders[: len(feeding), edge], below[edge] = feeding, below[feeding].max(axis=0)
        length = np.where(is_minor, graph.second_length[node], graph.length[node])
        return cls(node, feeders, below, np.flatnonzero(is_minor), length, graph.proportion[graph.admixed])

    def onto(self, graph: PopulationGraph) -> PopulationGraph:
        """The graph that these came from, with their lengths and proportions. A second parent may be
        major."""
        second_length, proportion = np.zeros((2, len(graph.parent)))
        second_length[graph.admixed], proportion[graph.admixed] = self.length[self.minor], self.proportion
        return graph._replace(
            length=np.delete(self.length, self.minor), second_length=second_length, proportion=proportion
        )

    @property
    def log_share(self) -> Floats:
        share = np.ones(len(self.length))
        share[self.minor - 1], share[self.minor] = 1 - self.proportion, self.proportion
        return np.log(share.clip(SMALLEST_SHARE))

    def as_branches(self) -> PopulationTree:
        """In the form that the sampler reads. `left` and `right` feed an edge, and `parent` only leads to the
        next, so that a walk to the root passes every edge that a lineage could reach."""
        size = len(self.length)
        following, depth = np.append(np.arange(1, size), NONE), np.arange(size)[::-1].copy()
        left, right = self.feeders
        unused = np.zeros(size)
        return PopulationTree(
            following, right, self.length, unused, unused, left, right, depth, self.below.shape[1]
        )

    def with_shares(self, histories: Histories) -> Histories:
        """Weighted by the chance that their lineages go the ways that they do."""
        routed = np.append(self.minor - 1, self.minor)
        return histories._replace(
            log_weight=histories.log_weight + histories.entering[:, routed] @ self.log_share[routed]
        )

    def likelihood(self, histories: Histories, count: Floats, workers: Workers) -> tuple[Likelihood, Floats]:
        """Also the derivatives in the proportions, shaped (loci, admixed nodes)."""
        major, minor = histories.entering[:, self.minor - 1], histories.entering[:, self.minor]
        log_share = self.log_share
        found, log_term = evaluate(self.with_shares(histories), count, self.length, workers)
        weight = shares_of(histories, found, log_term)
        slopes = minor * np.exp(-log_share[self.minor]) - major * np.exp(-log_share[self.minor - 1])
        return found, np.add.reduceat(weight[:, None] * slopes, histories.start[:-1])
