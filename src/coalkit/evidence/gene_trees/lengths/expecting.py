"""The measures that the coalescent expects of a species tree, and their slopes.

A branch has a length s and a size q, both in substitutions a site, and so s / q coalescent units. The size is
half of theta. The parameters are the log lengths of the branches, then the log sizes of all the nodes, and
last the log variance of a clade's rate among loci.
"""

import numpy as np
from scipy import sparse

from coalkit.arrays import Floats
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.least_squares import Slopes, scaled, stacked

MOST_DENSE = 50
"""Among more species than this, sparse slopes repay their overhead."""
ENDLESS = 30.0
"""Coalescent units that no pair of lineages outlasts."""


def ancestry(tree: PopulationTree) -> Floats:
    """1 where the column's node is the row's or lies above it."""
    above = np.eye(len(tree.parent))
    for node in reversed(range(tree.root)):
        above[node] += above[tree.parent[node]]
    return above


class Expectation:
    def __init__(self, tree: PopulationTree) -> None:
        self._tree = tree
        self._ancestry = sparse.csr_array(ancestry(tree))
        self._pairs = self._ancestry.nonzero()
        self.matrix = np.asarray if tree.num_populations <= MOST_DENSE else sparse.csr_array
        """Makes slopes of the kind that suits the tree's size."""
        identity = self.matrix(np.eye(2 * tree.root + 2, dtype=bool)).astype(float)
        self.of_length, self.of_size, self.of_unevenness = (
            identity[: tree.root],
            identity[tree.root : -1],
            identity[-1:],
        )
        """The slopes of the three kinds of parameter."""
        fused = np.eye(tree.root)
        fused[tree.left[tree.root], tree.right[tree.root]] = 1
        self._fused = self.matrix(fused)

    def __call__(self, free: Floats) -> tuple[Floats, Slopes]:
        """In the order of a flattened `Measures.mean`."""
        tree, parent = self._tree, self._tree.parent[:-1]
        length, size, units, unit_slopes = self._branches(free)
        wait, wait_slopes = self._wait(1, size, *self._for_waiting(units, unit_slopes))
        # Genes part a wait before their species do, which moves each inner node towards the root.
        is_inner = (np.arange(tree.root) >= tree.num_populations).astype(float)
        span = length + wait[parent] - is_inner * wait[:-1]
        span_slopes = (
            scaled(length, self.of_length) + wait_slopes[parent] - scaled(is_inner, wait_slopes[:-1])
        )
        # Three lineages that reach a node pair up at random. That pair's branch lasts until the third joins.
        first, first_slopes = self._wait(3, size, *self._for_waiting(units, unit_slopes))
        apart = np.exp(-(self._fused @ units))
        discord = apart * (wait - first)[parent] / 2
        discord_slopes = scaled(apart / 2, (wait_slopes - first_slopes)[parent])
        discord_slopes -= scaled(discord, self._fused @ unit_slopes)
        slopes = stacked(self._fused @ span_slopes, discord_slopes, wait_slopes[:-1])
        return np.concatenate((self._fused @ span, discord, wait[:-1])), slopes

    def variance_of_wait(self, free: Floats) -> tuple[Floats, Slopes]:
        """At each node: the covariance of two lineages' own paths, in a tree with a third beyond the root."""
        parent = self._tree.parent[:-1]
        length, size, units, unit_slopes = self._branches(free)
        units, unit_slopes = self._for_waiting(units, unit_slopes)
        wait, wait_slopes = self._wait(1, size, units, unit_slopes)
        reaches, passes = self._reaches(1, units), np.exp(-units)
        # Above the root the third lineage joins one of the two first, two times in three.
        within = 2 * size**2 * np.append(1 - passes, 1 / 3)
        crossing = 2 * length * passes
        beyond = crossing * (wait[parent] - size[:-1])
        square = reaches @ (within + np.append(beyond, 0))
        slopes = scaled(passes * (2 * size[:-1] ** 2 - square[parent]) - beyond, unit_slopes)
        slopes += scaled(beyond, self.of_length)
        slopes += scaled(crossing, wait_slopes[parent] - scaled(size, self.of_size)[:-1])
        slopes = reaches @ scaled(2 * within, self.of_size) + reaches[:, :-1] @ slopes
        return square - wait**2, slopes - scaled(2 * wait, wait_slopes)

    def _branches(self, free: Floats) -> tuple[Floats, Floats, Floats, Slopes]:
        """The lengths, the sizes, and the coalescent units with their slopes."""
        length, size = np.split(np.exp(free[:-1]), [self._tree.root])
        units = length / size[:-1]
        return length, size, units, scaled(units, self.of_length - self.of_size[:-1])

    def _for_waiting(self, units: Floats, slopes: Slopes) -> tuple[Floats, Slopes]:
        """Lineages wait in the two branches at the root as if those had no end.

        Otherwise the errors of gene trees, which pass for long waits, would seem to tell where the root lies.
        """
        is_at_root = self._tree.parent[:-1] == self._tree.root
        return np.where(is_at_root, ENDLESS, units), scaled(1.0 - is_at_root, slopes)

    def _reaches(self, pairs: int, units: Floats) -> Slopes:
        """The chance that none of so many pairs coalesces between the row's node and the column's."""
        lower, upper = self._pairs
        depth = self._ancestry @ np.append(units, 0)
        chance = np.exp(-pairs * (depth[lower] - depth[upper]))
        reaches = sparse.csr_array((chance, upper, self._ancestry.indptr), shape=self._ancestry.shape)
        return reaches if self.matrix is sparse.csr_array else reaches.toarray()

    def _wait(self, pairs: int, size: Floats, units: Floats, unit_slopes: Slopes) -> tuple[Floats, Slopes]:
        """The mean substitutions from each node until the first of so many pairs coalesces."""
        reaches = self._reaches(pairs, units)
        passes = np.append(np.exp(-pairs * units), 0)
        here = size / pairs * (1 - passes)
        wait = reaches @ here
        by_units = passes[:-1] * (size[:-1] - pairs * wait[self._tree.parent[:-1]])
        return wait, reaches @ scaled(here, self.of_size) + reaches[:, :-1] @ scaled(by_units, unit_slopes)
