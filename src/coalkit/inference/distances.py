"""How many gene tree edges separate two populations' lineages, on average (Liu and Yu 2011)."""

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.jit import kernel
from coalkit.trees.gene_tree import GeneTree


def lineages_below(tree: GeneTree, num_populations: int) -> Floats:
    """By node and population."""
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


def edge_distances(tree: GeneTree, num_populations: int, recent: bool = False) -> tuple[Floats, Booleans]:
    """The mean for each pair of populations in one tree, and which pairs it has.

    With `recent`, an edge counts for less the larger its clade. Between populations that split lately,
    the deep edges are mostly noise.
    """
    below = lineages_below(tree, num_populations)
    present = below[-1] > 0
    top_children = np.flatnonzero(tree.parent == len(tree.parent) - 1)
    # The two edges at a root are one edge of the unrooted tree.
    edges = np.delete(below[:-1], top_children[:1], axis=0) if len(top_children) == 2 else below[:-1]
    share = edges / np.maximum(below[-1], 1)
    size, leaves = edges.sum(axis=1), below[-1].sum()
    weight = ((leaves - 1) / (size * (leaves - size))) ** 2 if recent else 1.0
    one_way = (share.T * weight) @ (1 - share)
    pairs = np.outer(present, present)
    np.fill_diagonal(pairs, False)
    return (one_way + one_way.T) * pairs, pairs
