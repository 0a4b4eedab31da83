"""An admixture graph as the branches that lineages pass along, and the likelihood of histories on them."""

import functools
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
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
        parents = tuple(graph.parent.tolist()), tuple(graph.second.tolist())
        node, feeders, below, minor = _wiring(*parents, graph.num_populations)
        length = graph.length[node]
        length[minor] = graph.second_length[node[minor]]
        return cls(node, feeders, below, minor, length, graph.proportion[node[minor]])

    def open_to(self, lineages: Integers) -> Booleans:
        """Whether two lineages of a locus may enter each edge. `lineages` is shaped (loci, populations)."""
        return (lineages @ self.below.T.astype(float)).max(axis=0, initial=0) > 1

    @property
    def routed(self) -> Integers:
        """The edges to the admixed nodes' first parents, and then those to their second."""
        return np.append(self.minor - 1, self.minor)

    def columns(self, lineages: Integers) -> Integers:
        """The edges that histories must record: those that are open or routed, and the root's."""
        is_recorded = self.open_to(lineages)
        is_recorded[[*self.routed, -1]] = True
        return np.flatnonzero(is_recorded)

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
        log_weight = histories.log_weight + self._routes(histories) @ self.log_share[self.routed]
        return histories._replace(log_weight=log_weight)

    def _routes(self, histories: Histories) -> Floats:
        """The lineages that take each of the `routed` edges, shaped (histories, edges)."""
        return histories.entering[:, np.searchsorted(histories.branches, self.routed)].astype(float)

    def likelihood(self, histories: Histories, count: Floats, workers: Workers) -> tuple[Likelihood, Floats]:
        """Also the derivatives in the proportions, shaped (loci, admixed nodes)."""
        found, log_term = evaluate(self.with_shares(histories), count, self.length, workers)
        weight = shares_of(histories, found, log_term)
        expected = np.add.reduceat(weight[:, None] * self._routes(histories), histories.start[:-1])
        major, minor = np.split(expected * np.exp(-self.log_share[self.routed]), 2, axis=1)
        return found, minor - major


@functools.lru_cache(maxsize=8)
def _wiring(
    parent: tuple[int, ...], second: tuple[int, ...], num_populations: int
) -> tuple[Integers, Integers, Integers, Integers]:
    """The first four fields of `Edges`. A fit asks for those of one graph at each of its steps."""
    node = np.repeat(np.arange(len(parent)), 1 + (np.array(second) != NONE))
    is_minor = np.diff(node, prepend=-1) == 0
    above = np.where(is_minor, np.take(second, node), np.take(parent, node))
    feeders = np.full((2, len(node)), NONE)
    below = np.eye(len(node), num_populations, dtype=np.int64)
    for edge in range(num_populations, len(node)):
        feeding = np.flatnonzero(above == node[edge])
        feeders[: len(feeding), edge] = feeding
        below[edge] = below[feeding].max(axis=0)
    return node, feeders, below, np.flatnonzero(is_minor)
