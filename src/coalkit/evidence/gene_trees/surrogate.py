"""A quick stand-in for the likelihood of gene trees on a graph, with which graphs are proposed.

Each branch of a gene tree is taken as one SNP, carried by the leaves below it. Lineages are exchangeable
above a clade, so an f4 that a tree makes zero stays zero, and graphs can be searched as for allele
frequencies.
"""

import math

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.frequencies.drift.blocks import BlockMoments
from coalkit.evidence.frequencies.gaps import Regression
from coalkit.evidence.frequencies.graphs import DriftSearch
from coalkit.evidence.frequencies.moments import Frequencies, Sums, add_snps
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.models.gene_tree import GeneTree
from coalkit.models.graph_rooting import major_clades
from coalkit.models.population_graph import NONE, PopulationGraph
from coalkit.models.population_tree import FIRST_LENGTH, PopulationTree

MOST_BLOCKS = 128
MOST_CELLS = 1e7
"""Branches times populations. Past this, evenly spaced gene trees stand for them all."""
MODEL_ERROR = 1e-3
MOST_COALESCED = 0.95
"""Past this chance that a pair coalesces on a branch, its drift no longer tells its length."""


def _branches(tree: GeneTree, size: int) -> Frequencies:
    below = (tree.taxon[:, None] == np.arange(size)).astype(float)
    for node, parent in enumerate(tree.parent[:-1].tolist()):
        below[parent] += below[node]
    copies = np.broadcast_to(below[-1], below[:-1].shape)
    repeats: Floats = np.ones(len(copies))
    if tree.log_odds is not None:
        # A branch counts as far as it is likelier than its two rivals.
        repeats += 2 * np.exp(-tree.log_odds[:-1]) * (tree.taxon[:-1] < 0)
    # The two branches at a binary root are one.
    at_root = tree.parent[:-1] == len(copies)
    repeats[at_root] *= 1 + (np.count_nonzero(at_root) == 2)
    return Frequencies(below[:-1] / np.maximum(copies, 1), copies, copies > 0, repeats)


def split_search(dataset: Dataset, tree: PopulationTree) -> DriftSearch:
    size, trees = dataset.num_populations, dataset.gene_trees
    step = math.ceil(sum(len(each.parent) for each in trees) * size / MOST_CELLS)
    used = [number for number, each in enumerate(trees) if len(np.unique(each.taxon)) > 2][::step]
    parts = [_branches(trees[number], size) for number in used]
    snps = Frequencies(*map(np.concatenate, zip(*parts, strict=True)))
    block = np.unique(dataset.block[np.array(used) // dataset.trees_per_locus], return_inverse=True)[1]
    count = min(int(block.max()) + 1, MOST_BLOCKS)
    block = np.repeat(block * count // (block.max() + 1), [len(each.repeats) for each in parts])
    regression, sums = Regression(snps.frequency, snps.called, 1 / snps.repeats), Sums.empty(count, size)
    for number in range(count):
        some = Frequencies(*(each[block == number] for each in snps))
        add_snps(sums, number, some, 1 / some.repeats, regression)
    if not snps.called.all():
        together = snps.called.T.astype(float) @ snps.called / len(block)
        sums.second[:] = regression.unshrunk(sums.second, np.bincount(block).astype(float), together)
    blocks = BlockMoments.of(sums.second / len(used), sums.noise() / len(used)).calibrated(
        tree, may_merge=False
    )[0]
    return DriftSearch(blocks, MODEL_ERROR * blocks.scale)


class CoalescentStarts:
    """Turns the stand-in's drifts into lengths for the full likelihood to start from, which has many hills.

    A drift is about in proportion to the chance that a pair coalesces on the branch. One graph that has been
    fitted both ways gives the scale, and corrects the branches that another graph shares with it.
    """

    def __init__(self, with_lengths: PopulationGraph, with_drifts: PopulationGraph) -> None:
        keys, both = (
            _branch_keys(with_lengths),
            zip(with_lengths.length, with_lengths.second_length, strict=True),
        )
        self._length = dict(zip(keys, both, strict=True))
        self._drift = dict(zip(_branch_keys(with_drifts), with_drifts.length, strict=True))
        inner = [
            keys[node]
            for node in range(with_lengths.num_populations, with_lengths.root)
            if keys[node] in self._drift and with_lengths.parent[node] != with_lengths.root
        ]
        coalesced = sum(-math.expm1(-self._length[key][0]) for key in inner)
        self._scale = (coalesced + 1e-3) / (sum(self._drift[key] for key in inner) + 1e-9)

    def _as_length(self, drift: float) -> float:
        return -math.log1p(-min(drift * self._scale, MOST_COALESCED))

    def __call__(self, graph: PopulationGraph) -> PopulationGraph:
        keys, lengths = _branch_keys(graph), np.zeros((2, len(graph.parent)))
        for node, key in enumerate(keys[:-1]):
            if graph.parent[node] == graph.root and graph.second[node] == NONE:
                # The stand-in knows only the sum of the two branches at the root.
                lengths[:, node] = self._length.get(key, (FIRST_LENGTH, 0.0))
            elif key in self._length and key in self._drift:
                lengths[:, node] = self._length[key]
                lengths[0, node] += self._as_length(graph.length[node]) - self._as_length(self._drift[key])
            elif graph.second[node] == NONE:
                lengths[0, node] = self._as_length(graph.length[node])
            elif (child := graph.children()[node][0]) >= graph.num_populations:
                # It puts all the drift of an admixed lineage below the admixture.
                lengths[:, node] = lengths[0, child] = lengths[0, child] / 2
        lengths[0, -1] = np.inf
        proportion = np.where(graph.second == NONE, 0, graph.proportion.clip(0.1))
        return graph._replace(length=lengths[0].clip(0), second_length=lengths[1], proportion=proportion)


def _branch_keys(graph: PopulationGraph) -> list[tuple[int, int, bool]]:
    """By node: what finds it again in a graph that differs elsewhere."""
    return list(zip(graph.descendants(), major_clades(graph), (graph.second == NONE).tolist(), strict=True))
