"""A cheap test for gene flow: on a tree, the two minor topologies of any four populations are equally
common."""

import itertools
import math
from statistics import NormalDist

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree

MOST_VOTES = 3e7
"""Gene trees times quartets. Past this, evenly spaced trees stand for them all."""
MOST_TREES = 2000
LEVEL = 0.03
TRUSTED_ODDS = 2.0


def _votes(below: Floats, is_present: np.ndarray, pairings: Integers) -> np.ndarray:
    """By topology and quartet: whether a tree with these splits shows it."""
    one_way = below.T @ (1 - below)
    distance = np.where(np.outer(is_present, is_present), one_way + one_way.T, np.nan).ravel()
    sums = distance[pairings[0]] + distance[pairings[1]]
    return sums < sums.max(axis=0)


def _splits(tree: GeneTree, size: int, generator: np.random.Generator) -> tuple[Floats, np.ndarray]:
    """Of one lineage from each population."""
    shuffled = generator.permutation(np.flatnonzero(tree.taxon >= 0))
    populations, first = np.unique(tree.taxon[shuffled], return_index=True)
    below = np.zeros((len(tree.parent), size))
    below[shuffled[first], populations] = 1
    for node, parent in enumerate(tree.parent[:-1].tolist()):
        below[parent] += below[node]
    return below if tree.log_odds is None else below[tree.log_odds > TRUSTED_ODDS], below[-1] > 0


def has_asymmetric_quartets(dataset: Dataset, tree: PopulationTree, seed: int) -> bool:
    size, generator = dataset.num_populations, np.random.default_rng([seed, 6])
    a, b, c, d = np.array(list(itertools.combinations(range(size), 4))).T
    pairings = np.array(
        [[a * size + b, a * size + c, a * size + d], [c * size + d, b * size + d, b * size + c]]
    )
    major = _votes(tree.membership().T.astype(float), np.ones(size, dtype=bool), pairings)
    # The two minor topologies come first.
    pairings = np.take_along_axis(pairings, np.argsort(major, axis=0, kind="stable")[None], axis=1)
    step = math.ceil(len(dataset.gene_trees) / min(MOST_TREES, MOST_VOTES / len(a)))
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
    return bool((np.abs(total) > NormalDist().inv_cdf(1 - LEVEL / (2 * len(a))) * np.sqrt(squares)).any())
