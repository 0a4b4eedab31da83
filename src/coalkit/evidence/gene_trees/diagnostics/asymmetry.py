"""A cheap test for gene flow: on a tree, the two minor topologies of any four populations are equally
common."""

import itertools
import math
from statistics import NormalDist

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.gene_trees.errors.guide import DOUBTFUL
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.summaries.distances import ENOUGH_TREES, MOST_CELLS, lineages_below
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.significance import TAIL


def _votes(below: Floats, is_present: np.ndarray, pairings: Integers) -> np.ndarray:
    """Whether a tree with these splits shows a topology, shaped (3, quartets)."""
    one_way = below.T @ (1 - below)
    distance = np.where(np.outer(is_present, is_present), one_way + one_way.T, np.nan).ravel()
    sums = distance[pairings[0]] + distance[pairings[1]]
    return sums < sums.max(axis=0)


def _splits(tree: GeneTree, size: int, generator: np.random.Generator) -> tuple[Floats, np.ndarray]:
    """Of one lineage from each population."""
    shuffled = generator.permutation(np.flatnonzero(tree.taxon >= 0))
    populations, first = np.unique(tree.taxon[shuffled], return_index=True)
    taxon = np.full(len(tree.taxon), -1)
    taxon[shuffled[first]] = populations
    below = lineages_below(tree._replace(taxon=taxon), size)
    return below if tree.log_odds is None else below[tree.log_odds > DOUBTFUL], below[-1] > 0


def has_asymmetric_quartets(dataset: Dataset, tree: PopulationTree, seed: int) -> bool:
    size, generator = dataset.num_populations, np.random.default_rng([seed, 6])
    a, b, c, d = np.array(list(itertools.combinations(range(size), 4))).T
    pairings = np.array(
        [[a * size + b, a * size + c, a * size + d], [c * size + d, b * size + d, b * size + c]]
    )
    major = _votes(tree.membership().T.astype(float), np.ones(size, dtype=bool), pairings)
    # The two minor topologies come first.
    pairings = np.take_along_axis(pairings, np.argsort(major, axis=0, kind="stable")[None], axis=1)
    step = math.ceil(len(dataset.gene_trees) / min(2 * ENOUGH_TREES, MOST_CELLS / len(a)))
    block = np.repeat(dataset.block, dataset.trees_per_locus)
    used = [
        number
        for number in np.argsort(block, kind="stable")[::step]
        if len(dataset.gene_trees[number].parent)
    ]
    total, squares = np.zeros((2, len(a)))
    for _, numbers in itertools.groupby(used, block.__getitem__):
        votes = sum(
            _votes(*_splits(dataset.gene_trees[number], size, generator), pairings) for number in numbers
        )
        excess = np.subtract(*np.asarray(votes)[:2])
        total, squares = total + excess, squares + excess**2
    return bool((np.abs(total) > NormalDist().inv_cdf(1 - TAIL / (2 * len(a))) * np.sqrt(squares)).any())
