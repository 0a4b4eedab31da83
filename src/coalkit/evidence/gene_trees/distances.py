"""How many gene tree edges separate two populations' lineages, on average (Liu and Yu 2011)."""

import math

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.evidence.gene_trees.dataset import Dataset
from coalkit.evidence.interface import PairExcess
from coalkit.models.gene_tree import GeneTree
from coalkit.models.joining import fill_gaps, join_with_outgroup
from coalkit.models.population_tree import FIRST_LENGTH, PopulationTree
from coalkit.runtime.compilation.jit import kernel

MOST_JOINED_TREES = 1000
MOST_GROUPS = 100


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


def edge_distances(tree: GeneTree, num_populations: int) -> tuple[Floats, Booleans]:
    """The mean for each pair of populations in one tree, and which pairs it has."""
    below = lineages_below(tree, num_populations)
    present = below[-1] > 0
    top_children = np.flatnonzero(tree.parent == len(tree.parent) - 1)
    # The two edges at a root are one edge of the unrooted tree.
    edges = np.delete(below[:-1], top_children[:1], axis=0) if len(top_children) == 2 else below[:-1]
    share = edges / np.maximum(below[-1], 1)
    one_way = share.T @ (1 - share)
    pairs = np.outer(present, present)
    np.fill_diagonal(pairs, False)
    return (one_way + one_way.T) * pairs, pairs


def distance_tree(dataset: Dataset, outgroup: int) -> PopulationTree:
    """Neighbour joining on the mean of `edge_distances`."""
    size = dataset.num_populations
    total, seen = np.zeros((2, size, size))
    informative = [tree for tree in dataset.gene_trees if len(tree.parent) > 1]
    for gene_tree in informative[:: len(informative) // MOST_JOINED_TREES + 1]:
        distance, pairs = edge_distances(gene_tree, size)
        total, seen = total + distance, seen + pairs
    distance = np.where(seen > 0, total / np.maximum(seen, 1), np.inf)
    np.fill_diagonal(distance, 0)
    tree = join_with_outgroup(fill_gaps(distance), outgroup)
    return tree.with_lengths(np.append(np.full(tree.root, FIRST_LENGTH), np.inf))


def pair_excess(dataset: Dataset, replicate: Dataset, most_trees: int) -> PairExcess:
    """The mean distances in gene trees that were simulated from a fitted tree, less those in the data."""
    real, simulated = _group_totals(dataset, most_trees), _group_totals(replicate, most_trees)
    measured = (np.count_nonzero(real[1], axis=0) > 2) & (np.count_nonzero(simulated[1], axis=0) > 2)
    means, influences = [], []
    for total, seen in (real[:, :, measured], simulated[:, :, measured]):
        means.append(total.sum(axis=0) / seen.sum(axis=0))
        unbias = math.sqrt(len(total) / max(len(total) - 1, 1))
        influences.append((total - means[-1] * seen) / seen.sum(axis=0) * unbias)
    return PairExcess(measured, means[1] - means[0], np.vstack(influences), len(real[0]) - 1)


def _group_totals(dataset: Dataset, most_trees: int) -> Floats:
    """Summed distances, and the trees that have the pair; each by group of blocks and pair of populations.

    Each tree's distances are divided by their own mean, so that its resolution does not count.
    """
    upper = np.triu_indices(dataset.num_populations, 1)
    group = np.repeat(dataset.block, dataset.trees_per_locus) % MOST_GROUPS
    total, seen = both = np.zeros((2, group.max() + 1, len(upper[0])))
    for number in np.linspace(0, len(group) - 1, min(len(group), most_trees)).astype(int):
        if len(dataset.gene_trees[number].parent) > 3:
            distance, pairs = edge_distances(dataset.gene_trees[number], dataset.num_populations)
            total[group[number]] += distance[upper] * pairs.sum() / (distance.sum() or 1)
            seen[group[number]] += pairs[upper]
    return both
