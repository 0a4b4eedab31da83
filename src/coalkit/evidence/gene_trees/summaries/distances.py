"""How many gene tree edges separate two populations' lineages, on average (Liu and Yu 2011)."""

from collections.abc import Sequence

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.models.gene_tree import GeneTree
from coalkit.models.joining import fill_gaps, join_with_outgroup
from coalkit.models.population_tree import FIRST_LENGTH, PopulationTree
from coalkit.runtime.compilation.jit import kernel
from coalkit.statistics.resampling import evenly

ENOUGH_TREES = 1000
"""For a summary that only guides or checks a fit, evenly spaced gene trees stand for any more than this."""
MOST_CELLS = 2e7
"""Fewer stand for them all if their arrays would have more entries than this."""


def lineages_below(tree: GeneTree, num_populations: int) -> Floats:
    """The leaves below each node, shaped (nodes, populations)."""
    below = np.zeros((len(tree.parent), num_populations))
    leaves = np.flatnonzero(tree.taxon >= 0)
    below[leaves, tree.taxon[leaves]] = 1
    _add_to_parents(tree.parent.astype(np.int64), below)
    return below


@kernel
def _add_to_parents(parent: Integers, rows: Floats) -> None:
    for node in range(len(parent) - 1):
        for column in range(rows.shape[1]):
            rows[parent[node], column] += rows[node, column]


def edge_distances(tree: GeneTree, num_populations: int) -> tuple[Floats, Booleans]:
    """The `mean_paths` in edges. One that may be an error counts by the chance that it is more than luck."""
    top_children = np.flatnonzero(tree.parent == len(tree.parent) - 1)
    weight = np.ones(len(tree.parent))
    if tree.log_odds is not None:
        weight = np.where(tree.taxon < 0, 1 - 3 / (np.exp(tree.log_odds) + 2), 1)
    # The two edges at a root are one edge of the unrooted tree.
    if len(top_children) == 2:
        weight[top_children] = 0, weight[top_children].max()
    return mean_paths(tree, weight, num_populations)


def mean_paths(tree: GeneTree, weight: Floats, num_populations: int) -> tuple[Floats, Booleans]:
    """The mean weight of the path between each pair of populations in one tree, and which pairs it has."""
    below = lineages_below(tree, num_populations)
    present = below[-1] > 0
    one_way = np.zeros((num_populations, num_populations))
    _sum_paths(tree.parent.astype(np.int64), tree.taxon.astype(np.int64), weight, below, one_way)
    pairs = np.outer(present, present)
    np.fill_diagonal(pairs, False)
    return (one_way + one_way.T) * pairs, pairs


@kernel
def _sum_paths(parent: Integers, taxon: Integers, weight: Floats, below: Floats, one_way: Floats) -> None:
    """The mean weight of the edges that are above a lineage of the row's and not one of the column's.

    `below` is overwritten, from the top down, with those sums for each node.
    """
    share = np.empty(below.shape[1])
    for column in range(len(share)):
        share[column], below[-1, column] = 1 / max(below[-1, column], 1.0), 0.0
    for node in range(len(parent) - 2, -1, -1):
        row, above = below[node], below[parent[node]]
        for column in range(len(share)):
            row[column] = above[column] + weight[node] * (1 - row[column] * share[column])
        if taxon[node] >= 0:
            total, part = one_way[taxon[node]], share[taxon[node]]
            for column in range(len(share)):
                total[column] += part * row[column]


def distance_tree(gene_trees: Sequence[GeneTree], size: int, outgroup: int) -> PopulationTree:
    """Neighbour joining on the mean of `edge_distances`, for `size` populations."""
    total, seen = np.zeros((2, size, size))
    informative = [tree for tree in gene_trees if len(tree.parent) > 1]
    for gene_tree in evenly(informative, ENOUGH_TREES):
        distance, pairs = edge_distances(gene_tree, size)
        total, seen = total + distance, seen + pairs
    distance = np.where(seen > 0, total / np.maximum(seen, 1), np.inf)
    np.fill_diagonal(distance, 0)
    tree = join_with_outgroup(fill_gaps(distance), outgroup)
    return tree.with_lengths(np.append(np.full(tree.root, FIRST_LENGTH), np.inf))
