"""A quick surrogate for the likelihood of gene trees on a graph, with which graphs are proposed.

Each branch of a gene tree is taken as one SNP, carried by the leaves below it. Lineages are exchangeable
above a clade, so an f4 that a tree makes zero stays zero, and graphs can be searched as for allele
frequencies.
"""

import math

import numpy as np

from coalkit.arrays import Floats
from coalkit.data.genotypes.blocks import MOST_BLOCKS
from coalkit.data.genotypes.frequencies import Frequencies
from coalkit.evidence.frequencies.drift.blocks import BlockMoments
from coalkit.evidence.frequencies.gaps import Regression
from coalkit.evidence.frequencies.moments import Sums, add_snps
from coalkit.evidence.frequencies.surrogate import DriftSurrogate
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.summaries.distances import MOST_CELLS, lineages_below
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree


def _branches(tree: GeneTree, size: int) -> tuple[Floats, Floats, Floats]:
    """Leaves below each branch and in all, shaped (branches, populations); and each branch's weight."""
    below = lineages_below(tree, size)
    copies = np.broadcast_to(below[-1], below[:-1].shape)
    repeats: Floats = np.ones(len(copies))
    if tree.log_odds is not None:
        # A branch counts as far as it is likelier than its two rivals.
        repeats += 2 * np.exp(-tree.log_odds[:-1]) * (tree.taxon[:-1] < 0)
    # The two branches at a binary root are one.
    at_root = tree.parent[:-1] == len(copies)
    repeats[at_root] *= 1 + (np.count_nonzero(at_root) == 2)
    return below[:-1], copies, 1 / repeats


def split_surrogate(dataset: Dataset, tree: PopulationTree) -> DriftSurrogate:
    size, trees = dataset.num_populations, dataset.gene_trees
    step = math.ceil(sum(len(each.parent) for each in trees) * size / MOST_CELLS)
    used = [number for number, each in enumerate(trees) if len(np.unique(each.taxon)) > 2][::step]
    parts = [_branches(trees[number], size) for number in used]
    below, copies, weight = map(np.concatenate, zip(*parts, strict=True))
    snps = Frequencies.of_counts(below, copies)
    block = np.unique(dataset.tree_block[used], return_inverse=True)[1]
    count = min(int(block.max()) + 1, MOST_BLOCKS)
    block = np.repeat(block * count // (block.max() + 1), [len(each[0]) for each in parts])
    regression, sums = Regression(snps.frequency, snps.called, weight), Sums.empty(count, size)
    for number in range(count):
        rows = np.flatnonzero(block == number)
        add_snps(
            [sums], number, snps.take(rows), weight[rows], np.ones((1, len(rows)), dtype=bool), regression
        )
    if not snps.called.all():
        together = snps.called.T.astype(float) @ snps.called / len(block)
        sums.second[:] = regression.unshrunk(sums.second, np.bincount(block).astype(float), together)
    blocks = BlockMoments.of(sums.second / len(used), sums.noise() / len(used), len(block)).calibrated(
        tree, may_merge=False
    )[0]
    return DriftSurrogate(blocks, model_error=0.0)
