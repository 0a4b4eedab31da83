"""Tells gene flow from long-branch attraction, by the lengths of the gene trees that favour an edge.

A lineage that came by gene flow lies nearer to its source, and no further from the species outside the cycle.
A lineage is misplaced by error mostly where its own branch is long, and then it lies further from them all.
"""

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.gene_trees.lengths.measuring import has_lengths
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.summaries.distances import mean_paths
from coalkit.models.population_graph import Pulse
from coalkit.models.population_tree import members

LEAST_NEAR_SHARE = 0.25
"""Of an edge's gain, the nearer half of the loci hold a half or more under gene flow, and next to none under
attraction. This lies midway."""


def is_attraction(dataset: Dataset, pulse: Pulse, gains: Floats) -> bool:
    """Whether the `gains` of the blocks come from those in which the admixed populations are far from each of
    their sources, and from the rest too. Gene trees without lengths cannot show that."""
    size, target = dataset.num_populations, pulse.populations
    others = (1 << size) - 1 & ~target
    sources = [pulse.major_source & others, pulse.minor_source & others]
    groups = [members(each) for each in (*sources, others & ~sources[0] & ~sources[1]) if each]
    relative = _relative_distances(dataset)
    rate = _mean(relative[:, members(others)][:, :, members(others)])
    shares = []
    for group in groups:
        distance = _mean(relative[:, members(target)][:, :, group]) / np.where(rate > 0, rate, np.nan)
        is_known = np.isfinite(distance)
        if (total := gains[is_known].sum()) > 0:
            shares.append(gains[distance <= np.median(distance[is_known])].sum() / total)
    return bool(shares and max(shares) < LEAST_NEAR_SHARE)


def _mean(by_pair: Floats) -> Floats:
    """For each block, over the pairs that it has; NaN if it has none."""
    count = np.isfinite(by_pair).sum(axis=(1, 2))
    return np.nansum(by_pair, axis=(1, 2)) / np.where(count > 0, count, np.nan)


def _relative_distances(dataset: Dataset) -> Floats:
    """As multiples of each pair's mean, shaped (blocks, populations, populations); NaN where unknown."""
    size = dataset.num_populations
    total, seen = np.zeros((2, dataset.num_blocks, size, size))
    for block, tree in zip(dataset.tree_block, dataset.estimates or dataset.gene_trees, strict=True):
        if has_lengths(tree):
            distance, pairs = mean_paths(tree, np.array(tree.length), size)
            total[block] += distance
            seen[block] += pairs
    expected = seen * total.sum(axis=0) / seen.sum(axis=0).clip(1)
    return total / np.where(expected > 0, expected, np.nan)
