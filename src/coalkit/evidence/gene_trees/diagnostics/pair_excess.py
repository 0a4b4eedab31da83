"""Compares the distances between populations in the data with those in gene trees simulated from a fit."""

import math

import numpy as np

from coalkit.arrays import Floats
from coalkit.data.genotypes.blocks import MOST_BLOCKS
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.summaries.distances import ENOUGH_TREES, edge_distances
from coalkit.evidence.interface import PairExcess
from coalkit.statistics.resampling import evenly


def pair_excess(dataset: Dataset, replicate: Dataset) -> PairExcess:
    """The mean distances in gene trees that were simulated from a fitted tree, less those in the data."""
    real, simulated = _group_totals(dataset), _group_totals(replicate)
    measured = (np.count_nonzero(real[1], axis=0) > 2) & (np.count_nonzero(simulated[1], axis=0) > 2)
    means, influences = [], []
    for total, seen in (real[:, :, measured], simulated[:, :, measured]):
        means.append(total.sum(axis=0) / seen.sum(axis=0))
        unbias = math.sqrt(len(total) / max(len(total) - 1, 1))
        influences.append((total - means[-1] * seen) / seen.sum(axis=0) * unbias)
    return PairExcess(measured, means[1] - means[0], np.vstack(influences), len(real[0]) - 1)


def _group_totals(dataset: Dataset) -> Floats:
    """Summed distances, and the trees that have the pair; each shaped (groups of blocks, pairs).

    Each tree's distances are divided by their own mean, so that its resolution does not count.
    """
    upper = np.triu_indices(dataset.num_populations, 1)
    group = dataset.tree_block % MOST_BLOCKS
    total, seen = both = np.zeros((2, group.max() + 1, len(upper[0])))
    for number in evenly(range(len(group)), 2 * ENOUGH_TREES):
        if len(dataset.gene_trees[number].parent) > 3:
            distance, pairs = edge_distances(dataset.gene_trees[number], dataset.num_populations)
            total[group[number]] += distance[upper] * pairs.sum() / (distance.sum() or 1)
            seen[group[number]] += pairs[upper]
    return both
