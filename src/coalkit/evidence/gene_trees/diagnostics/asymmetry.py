"""A cheap test for gene flow: on a tree, the two minor topologies of any four populations are equally
common."""

import itertools
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.evidence.gene_trees.errors.guide import DOUBTFUL
from coalkit.evidence.gene_trees.prepare.dataset import Dataset, count_lineages
from coalkit.evidence.gene_trees.summaries.distances import ENOUGH_TREES, MOST_CELLS, lineages_below
from coalkit.evidence.interface import Unknown
from coalkit.models.gene_tree import GeneTree
from coalkit.models.joining import path_lengths
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.significance import ERRORS_FOR_POWER, TAIL

LOCI_FOR_A_STEP = 0.01
"""The nearest population stands for a group, unless one that is a node further is in this share more of the
loci."""


class QuartetVotes(NamedTuple):
    """Sums over the gene trees, for each quartet of populations."""

    pairings: Integers
    """The two pairs of each topology, as places in a flattened matrix, shaped (2, 3, quartets). The two minor
    topologies come first."""
    resolved: Floats
    excess: Floats
    """Of the first minor topology over the second."""
    variance: Floats
    """Of the excess, if there is no gene flow."""

    @property
    def threshold(self) -> float:
        return NormalDist().inv_cdf(1 - TAIL / (2 * len(self.excess)))

    @property
    def z(self) -> Floats:
        return np.abs(self.excess) / np.sqrt(self.variance.clip(1))

    def pulses_behind(self, quartet: int, size: int) -> list[tuple[int, int]]:
        """The targets and sources that would explain a quartet's asymmetry."""
        commoner = self.pairings[:, int(self.excess[quartet] < 0), quartet]
        pairs = [divmod(place, size) for place in commoner.tolist()]
        return pairs + [(source, target) for target, source in pairs]

    def suspected_pulses(self, size: int) -> list[tuple[int, int]]:
        """Those behind the most asymmetric quartet; none if chance would explain it."""
        worst = int(self.z.argmax())
        return self.pulses_behind(worst, size) if self.z[worst] > self.threshold else []

    def explained_by(self, graph: PopulationGraph) -> Booleans:
        """The quartets that have a minor topology in the major tree, or with one admixed node moved."""
        trees = [graph.major_tree()]
        for node in graph.admixed:
            parent = graph.parent.copy()
            parent[node] = graph.second[node]
            trees.append(graph._replace(parent=parent).major_tree())
        everyone = np.ones(graph.num_populations, dtype=bool)
        return ~np.all([_votes(_below(tree), everyone, self.pairings)[2] for tree in trees], axis=0)

    def allow(self, graph: PopulationGraph) -> bool:
        """Whether it explains every asymmetric quartet."""
        return bool(self.explained_by(graph)[self.z > self.threshold].all())

    def detectable_shares(self, tree: PopulationTree, unknown: dict[int, Unknown]) -> Floats:
        """The pulses that some quartet would show four times in five, shaped (targets, sources).

        A lineage that has moved to the source adds to the excess if the two meet before either meets a third.
        Each tree in the excess adds 1 to its variance too.
        """
        size, z = tree.num_populations, self.threshold + ERRORS_FOR_POWER
        needed = z * (z + np.sqrt(z**2 + 4 * self.variance)) / 2
        distance = _between_mid_tips(tree, unknown)
        least = np.full((size, size), np.inf)
        for minor, side in itertools.product(range(2), range(2)):
            pair = np.divmod(self.pairings[side, minor], size)
            third, fourth = np.divmod(self.pairings[1 - side, minor], size)
            for target, source in (pair, pair[::-1]):
                alone = (distance[source, third] + distance[source, fourth] - distance[third, fourth]) / 2
                if_all_moved = self.resolved * -np.expm1(-alone)
                np.minimum.at(least, (target, source), needed / if_all_moved.clip(1e-9))
        return least


def _between_mid_tips(tree: PopulationTree, unknown: dict[int, Unknown]) -> Floats:
    """From halfway along each population's branch, which is taken as typical if its length is unknown."""
    size, length = tree.num_populations, tree.length[:-1].copy()
    known = np.delete(length, list(unknown))
    length[[node for node in unknown if node < size]] = np.median(known) if len(known) else 0
    length[:size] /= 2
    return path_lengths(tree.with_lengths(np.append(length, np.inf)))[:size]


def _below(tree: PopulationTree) -> Floats:
    """1 for the populations below each node, shaped (nodes, populations)."""
    return tree.membership().T.astype(float)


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


def all_quartets(size: int) -> Integers:
    """Shaped (4, quartets)."""
    return np.array(list(itertools.combinations(range(size), 4))).T


def spanning_quartets(dataset: Dataset, tree: PopulationTree) -> tuple[Integers, Integers]:
    """One quartet for each pair of inner nodes, shaped (4, quartets); and those nodes, shaped (2, quartets).

    On a tree, every quartet forks at two nodes, and takes its populations from the four groups that lie
    beyond them. So these few quartets see any pulse that all of them would, and their nodes say where it is.
    """
    size, inner = tree.num_populations, np.array(tree.inner_branches())
    within = np.eye(len(tree.parent), dtype=np.float32)
    for node, children in tree.children().items():
        within[node] += within[list(children)].sum(axis=0)
    one_way = within[:, inner].T @ (1 - within)
    steps = (one_way + (1 - within[:, inner].T) @ within)[:, :size]
    has = count_lineages((each.taxon for each in dataset.gene_trees), size) > 0
    cost = LOCI_FOR_A_STEP * steps - np.mean(has, axis=0)
    sides = np.array([within[tree.left[inner]], within[tree.right[inner]], 1 - within[inner]]) > 0
    stand_in = np.where(sides[:, :, :size], cost, np.inf).argmin(axis=2)
    toward = sides[:, :, inner].argmax(axis=0)
    forks = np.array(np.triu_indices(len(inner), 1))
    beyond = [
        stand_in[(toward[own, other] + turn) % 3, own]
        for own, other in (forks, forks[::-1])
        for turn in (1, 2)
    ]
    return np.array(beyond), inner[forks]


def count_quartets(dataset: Dataset, tree: PopulationTree, quartets: Integers, seed: int) -> QuartetVotes:
    size, generator = dataset.num_populations, np.random.default_rng([seed, 6])
    a, b, c, d = quartets
    pairings = np.array(
        [[a * size + b, a * size + c, a * size + d], [c * size + d, b * size + d, b * size + c]]
    )
    major = _votes(_below(tree), np.ones(size, dtype=bool), pairings)
    pairings = np.take_along_axis(pairings, np.argsort(major, axis=0, kind="stable")[None], axis=1)
    step = math.ceil(len(dataset.gene_trees) / np.clip(MOST_CELLS / len(a), ENOUGH_TREES, 2 * ENOUGH_TREES))
    block = dataset.tree_block
    used = [
        number
        for number in np.argsort(block, kind="stable")[::step]
        if len(dataset.gene_trees[number].parent)
    ]
    resolved, total, squares = np.zeros((3, len(a)))
    for _, numbers in itertools.groupby(used, block.__getitem__):
        votes = sum(
            _votes(*_splits(dataset.gene_trees[number], size, generator), pairings) for number in numbers
        )
        excess = np.subtract(*np.asarray(votes)[:2])
        resolved += np.sum(votes, axis=0)
        total, squares = total + excess, squares + excess**2
    return QuartetVotes(pairings, resolved, total, squares)
