"""What the lengths of gene trees say, on average, about each branch of a species tree.

A branch has two groups of species at each end, or one at a tip. Each measure is a mean over all the ways to
take one lineage from each group, and is a sum of gene tree lengths. So a wrong gene tree branch, which has
almost no length, adds almost nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel
from coalkit.runtime.parallel import Workers, split_by_cost
from coalkit.statistics.tolerances import HALVINGS

SPAN, DISCORD, WITHIN = range(3)
"""The branch's length in the tree of mean distances; the length that a quartet gives to either wrong
topology; and half the distance between two lineages of a tip."""
TASK_SIZE = 5e6
"""In pairs of a gene tree's node and a species tree's branch. So many take a few hundredths of a second."""


class Measures(NamedTuple):
    """The last two axes are (measures, branches). Of the two branches at the root, the left has the `SPAN`
    and `DISCORD` of both."""

    mean: Floats
    """At the mean rate of all loci. NaN where no locus has the measure."""
    departures: Floats
    """Each locus's part in the error of `mean`, once its rate is taken out."""
    rates: Floats
    """Of each locus. Their mean is 1."""
    num_loci: Integers
    """That have each measure."""


def has_lengths(gene_tree: GeneTree) -> bool:
    if gene_tree.length is None:
        return False
    length = gene_tree.length[:-1]
    return bool(np.isfinite(length).all() and (length > 0).any())


def measure_loci(gene_trees: Sequence[GeneTree], tree: PopulationTree, workers: Workers) -> Floats:
    """Shaped (loci, measures, branches), with NaN where a locus lacks a group. All must have lengths."""
    inside = tree.membership()
    membership = np.hstack((inside, 1 - inside)).astype(float)
    groups = np.array([_groups(tree, branch) for branch in range(tree.root)])
    found = np.full((len(gene_trees), 3, tree.root), np.nan)

    def measure(part: slice) -> None:
        for gene_tree, row in zip(gene_trees[part], found[part], strict=True):
            assert gene_tree.length is not None
            parent = gene_tree.parent.astype(np.int64)
            _measure(parent, gene_tree.taxon.astype(np.int64), gene_tree.length, membership, groups, row)

    parts = split_by_cost((len(each.parent) * tree.root for each in gene_trees), TASK_SIZE)
    list(workers.map_here(measure, parts))
    found[:, [SPAN, DISCORD], tree.right[tree.root]] = np.nan
    return found


def _groups(tree: PopulationTree, branch: int) -> tuple[int, ...]:
    """Two below and two above, as columns of the membership. A tip is named twice."""

    def below(node: int) -> tuple[int, int]:
        return (node, node) if node < tree.num_populations else (tree.left[node], tree.right[node])

    parent, sibling = tree.parent[branch], tree.sibling(branch)
    above = below(sibling) if parent == tree.root else (sibling, len(tree.parent) + parent)
    return *below(branch), *above


@kernel
def _measure(
    parent: Integers, taxon: Integers, length: Floats, membership: Floats, groups: Integers, found: Floats
) -> None:
    below = np.zeros((len(parent), membership.shape[1]))
    for node in range(len(parent) - 1):
        for column in range(below.shape[1]):
            if taxon[node] >= 0:
                below[node, column] = membership[taxon[node], column]
            below[parent[node], column] += below[node, column]
    total, sums = below[-1], np.zeros((3, len(groups)))
    scale = 1 / np.maximum(total, 1.0)
    for node in range(len(parent) - 1):
        held = below[node]
        for branch in range(len(groups)):
            first, second, third, fourth = groups[branch]
            a, b = held[first] * scale[first], held[second] * scale[second]
            c, d = held[third] * scale[third], held[fourth] * scale[fourth]
            near, not_near = (a, 1 - a) if first == second else (a * b, (1 - a) * (1 - b))
            far, not_far = (c, 1 - c) if third == fourth else (c * d, (1 - c) * (1 - d))
            sums[SPAN, branch] += length[node] * (near * not_far + not_near * far)
            sums[DISCORD, branch] += length[node] * (a + b - 2 * a * b) * (c + d - 2 * c * d) / 2
            sums[WITHIN, branch] += length[node] * a * (1 - a)
    for branch in range(len(groups)):
        first, second, third, fourth = groups[branch]
        if first == second and total[first] > 1:
            found[WITHIN, branch] = sums[WITHIN, branch] * total[first] / (total[first] - 1)
        if total[first] * total[second] * total[third] * total[fourth] > 0:
            found[SPAN, branch] = sums[SPAN, branch]
            if first != second and third != fourth:
                found[DISCORD, branch] = sums[DISCORD, branch]
                found[SPAN, branch] -= sums[DISCORD, branch]


def average(by_locus: Floats) -> Measures:
    """Each locus is taken to be its rate times the mean, so a species that only the slow loci have is not
    thought to be slow."""
    is_seen = ~np.isnan(by_locus)
    values = np.nan_to_num(by_locus)
    totals = values.sum(axis=0)
    # A span can be negative. With its discord it is a length, from which a rate can be told.
    lengths = values.sum(axis=1).clip(0)
    has_length = is_seen[:, SPAN] | is_seen[:, WITHIN]
    rates = np.ones(len(values))
    # Each round shrinks the error of the rates by about the share of the species that are missing.
    for _ in range(HALVINGS):
        expected = has_length @ ratio(lengths.sum(axis=0), rates @ has_length)
        rates = ratio(lengths.sum(axis=1), expected)
        rates /= rates.mean() or 1.0
    exposure = np.tensordot(rates, is_seen, 1)
    mean = ratio(totals, exposure)
    departures = ratio(values - is_seen * rates[:, None, None] * mean, exposure)
    return Measures(np.where(exposure > 0, mean, np.nan), departures, rates, is_seen.sum(axis=0))


def ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.inf)
