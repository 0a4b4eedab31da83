"""Finds outlier loci: those that break more of the firmest splits than the coalescent would let them.

A paralogue or a mislabelled sample forces lineages through long branches apart, which costs so much
likelihood that a handful of such loci can shorten those branches and move the root. The test uses no
fitted tree, because a fit bends until such loci no longer stand out.
"""

import math
from collections.abc import Sequence

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.data.genotypes.blocks import FEWEST_BLOCKS
from coalkit.evidence.gene_trees.errors.guide import firm_part
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.prepare.replicates import FEWEST_TREES
from coalkit.evidence.gene_trees.summaries.splits import broken_by, lineages_inside, sides_of
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.resampling import evenly
from coalkit.statistics.significance import TAIL

FIRM_SPLIT = 0.3
"""A split is firm if fewer than this share of the gene trees break it."""
MOST_SHARE = 0.1
"""More loci than this share are no longer exceptions."""
STEP = 0.1
"""Surprise is counted in whole steps of this many log units, so that its distribution can be summed."""


def find_outliers(dataset: Dataset, guide: PopulationTree) -> Booleans:
    """Which loci they are. The splits are those of `guide`, which need not be right."""
    sides = sides_of(guide, np.delete(np.arange(guide.root), guide.left[-1]))
    # Allowing for errors makes splits look firmer than they are, so it is the estimates that are tested.
    trees = dataset.estimates or dataset.gene_trees
    some = evenly(trees, FEWEST_TREES)
    broken, testable = _broken_splits(some, sides)
    sides = sides[:, broken.sum(axis=0) < 1.3 * FIRM_SPLIT * testable.sum(axis=0)]
    if dataset.num_loci < FEWEST_BLOCKS or sides.shape[1] < 2:
        return np.zeros(dataset.num_loci, dtype=bool)
    broken, testable = _broken_splits(trees, sides)
    locus = np.repeat(np.arange(dataset.num_loci), dataset.trees_per_locus)
    is_outlier = np.zeros(dataset.num_loci, dtype=bool)
    # Outliers make firm splits look less firm, so the second pass leaves out those found by the first.
    for _ in range(2):
        ordinary = ~is_outlier[locus]
        rate = (broken[ordinary].sum(axis=0) + 1) / (testable[ordinary].sum(axis=0) + 2)
        firm = rate < FIRM_SPLIT
        steps = np.round(-np.log(rate[firm]) / STEP).astype(int)
        surprise = (broken[:, firm] @ steps).reshape(dataset.num_loci, -1).mean(axis=1)
        is_outlier = surprise >= _threshold(rate[firm], steps, TAIL / dataset.num_loci)
        is_outlier[np.argsort(-surprise, kind="stable")[math.floor(MOST_SHARE * dataset.num_loci) :]] = False
    return is_outlier


def _broken_splits(trees: Sequence[GeneTree], sides: Integers) -> tuple[Booleans, Booleans]:
    """Whether an edge contradicts a split, and whether enough lineages could, shaped (trees, splits)."""
    broken, testable = np.zeros((2, len(trees), sides.shape[1]), dtype=bool)
    for number, tree in enumerate(map(firm_part, trees)):
        if len(tree.parent) > 5:
            counts = lineages_inside(tree, sides)
            broken[number] = broken_by(counts[:, tree.taxon < 0]).any(axis=0)
            testable[number] = (counts[:, -1] >= 2).all(axis=0)
    return broken, testable


def _threshold(rate: Floats, steps: Integers, chance: float) -> int:
    """The least total of steps that independent breaks reach with no more than this chance."""
    distribution = np.zeros(steps.sum() + 2)
    distribution[0] = 1
    for each_rate, each_steps in zip(rate, steps, strict=True):
        distribution = (1 - each_rate) * distribution + each_rate * np.roll(distribution, each_steps)
    return int(np.argmax(np.cumsum(distribution[::-1])[::-1] <= chance))
