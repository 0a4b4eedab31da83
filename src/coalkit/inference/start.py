"""A tree for the search to start from."""

from collections.abc import Sequence

import numpy as np

from coalkit.arrays import Floats
from coalkit.inference.distances import edge_distances
from coalkit.trees.gene_tree import GeneTree
from coalkit.trees.joining import neighbour_joining, root_at_middle
from coalkit.trees.population_tree import PopulationTree, members
from coalkit.trees.rearrange import reroot

MOST_TREES = 1000
FIRST_LENGTH = 0.3


def distance_tree(
    gene_trees: Sequence[GeneTree], num_populations: int, outgroup: int, recent: bool = False
) -> PopulationTree:
    """Neighbour joining on the mean of `edge_distances`."""
    total, seen = np.zeros((2, num_populations, num_populations))
    informative = [tree for tree in gene_trees if len(tree.parent) > 1]
    for gene_tree in informative[:: len(informative) // MOST_TREES + 1]:
        distance, pairs = edge_distances(gene_tree, num_populations, recent)
        total, seen = total + distance, seen + pairs
    distance = np.where(seen > 0, total / np.maximum(seen, 1), np.inf)
    np.fill_diagonal(distance, 0)
    tree = join_with_outgroup(fill_gaps(distance), outgroup)
    return tree.with_lengths(np.append(np.full(tree.root, FIRST_LENGTH), np.inf))


def fill_gaps(distance: Floats) -> Floats:
    """Give a pair that no locus has the bound that a clock sets through a third population."""
    distance = distance.copy()
    for one, other in np.argwhere(np.triu(np.isinf(distance))):
        distance[one, other] = distance[other, one] = np.maximum(distance[one], distance[other]).min()
    return np.where(np.isinf(distance), distance[np.isfinite(distance)].max(), distance)


def join_with_outgroup(distance: Floats, outgroup: int) -> PopulationTree:
    """Root between the outgroup and the rest, which are forced apart; or without one, in the middle."""
    if not outgroup:
        return root_at_middle(neighbour_joining(distance))
    is_out = np.isin(np.arange(len(distance)), members(outgroup))
    extra = 10 * distance.max() + 1
    tree = root_on(neighbour_joining(distance + extra * (is_out[:, None] != is_out)), outgroup)
    assert tree is not None
    length = tree.length.copy()
    at_root = [tree.left[-1], tree.right[-1]]
    length[at_root] = max(length[at_root].sum() - extra, 0) / 2
    return tree.with_lengths(length)


def root_on(tree: PopulationTree, outgroup: int) -> PopulationTree | None:
    """None if no branch separates the outgroup from the rest."""
    clades = tree.clades()
    for branch, clade in enumerate(clades[:-1]):
        if outgroup in (clade, clades[-1] ^ clade):
            return reroot(tree, branch)
    return None
