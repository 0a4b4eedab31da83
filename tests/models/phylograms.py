"""Random phylograms, and plain measures of them."""

import numpy as np

from coalkit.models.phylogram import Phylogram
from tests.analyses.demography import twins


def random_phylogram(rng, tips):
    children = twins.draw_genealogy(rng, tips, [1, 0, 2, 1]).children
    return Phylogram(children, np.append(rng.uniform(0.01, 0.1, 2 * tips - 2), 0))


def tips_below(tree):
    """Nodes x tips."""
    below = np.eye(len(tree.length), len(tree.length) // 2 + 1, dtype=bool)
    for node in tree.upwards():
        below[node] = below[tree.children[node]].any(axis=0)
    return below


def path_lengths(tree):
    below = tips_below(tree)
    return np.einsum("n,nij->ij", tree.length, below[:, :, None] != below[:, None, :])


def splits(tree):
    return {(row != row[0]).tobytes() for row in tips_below(tree)}
