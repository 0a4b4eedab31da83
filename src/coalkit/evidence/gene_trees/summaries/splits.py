"""Which of a population tree's splits each branch of a gene tree contradicts."""

import numpy as np

from coalkit.arrays import Booleans, Integers
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel


def sides_of(tree: PopulationTree, branches: Integers) -> Integers:
    """1 on one side and 0 on the other, shaped (populations, splits)."""
    return np.ascontiguousarray(tree.membership()[:, branches])


def lineages_inside(tree: GeneTree, sides: Integers) -> Integers:
    """A node's leaves on each side of a split, shaped (2, nodes, splits)."""
    counts = np.zeros((2, len(tree.parent), sides.shape[1]), dtype=np.int32)
    _count(tree.parent.astype(np.int64), tree.taxon.astype(np.int64), np.ascontiguousarray(sides), counts)
    return counts


def broken_by(counts: Integers) -> Booleans:
    """Whether both sides have lineages below a node, and both have others, shaped (nodes, splits)."""
    is_divided = (counts > 0) & (counts < counts[:, -1:])
    return is_divided[0] & is_divided[1]


@kernel
def _count(parent: Integers, taxon: Integers, sides: Integers, counts: Integers) -> None:
    for side in range(2):
        for node in range(len(parent)):
            row = counts[side, node]
            if taxon[node] >= 0:
                for split in range(len(row)):
                    row[split] = sides[taxon[node], split] ^ side
            if parent[node] >= 0:
                above = counts[side, parent[node]]
                for split in range(len(row)):
                    above[split] += row[split]
