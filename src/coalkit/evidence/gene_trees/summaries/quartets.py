"""How often the gene trees show each of the three quartet topologies around each branch.

An inner branch has four groups of populations around it, and a quartet takes one lineage from each. A gene
tree's quartets share one vote, as in ASTRAL (Sayyari and Mirarab 2016).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.parallel import stop_if_cancelled


class QuartetFrequencies(NamedTuple):
    """A row for each node. The two branches at the root are one when unrooted, and have the same values."""

    frequency: Floats
    """Three shares of the resolved quartets: with the branch's two children together, as in the tree; with
    its left child beside its sibling; and with its right child there. At the root, the sibling's left child
    stands for the sibling. NaN where there are no four groups, or no quartet is resolved."""
    num_trees: Floats
    """How many gene trees those rest on. Each counts by the share of its quartets that it resolves."""


def quartet_frequencies(gene_trees: Sequence[GeneTree], tree: PopulationTree) -> QuartetFrequencies:
    """The gene trees are taken as given and unrooted. A leaf's taxon is its population."""
    branches, groups = [], []
    for branch in tree.inner_branches():
        third = tree.sibling(branch)
        third = int(tree.left[third]) if tree.parent[branch] == tree.root else third
        if third >= 0:
            branches.append(branch)
            groups.append((tree.left[branch], tree.right[branch], third))
    # With the populations in the order of the tree's tips, each clade is one range.
    size, first = tree.sum_below(np.ones(tree.num_populations, dtype=int)), np.zeros_like(tree.parent)
    for node, (left, right) in reversed(tree.children().items()):
        first[left], first[right] = first[node], first[node] + size[left]
    ranges = np.column_stack((first, first + size))[np.array(groups, dtype=np.int64).reshape(-1, 3)]
    found = np.zeros((len(branches), 3))
    for gene_tree in gene_trees:
        stop_if_cancelled()
        leaves = np.flatnonzero(gene_tree.taxon >= 0)
        if len(leaves) >= 4:
            place = first[gene_tree.taxon[leaves]]
            start = np.append(0, np.cumsum(np.bincount(place, minlength=tree.num_populations)))
            by_place = leaves[np.argsort(place, kind="stable")]
            _add_votes(gene_tree.parent.astype(np.int64), by_place, start[ranges], found)
    votes = np.zeros((len(tree.parent), 3))
    votes[branches] = found
    total = votes.sum(axis=1)
    return QuartetFrequencies(votes / np.where(total > 0, total, np.nan)[:, None], total)


@kernel
def _add_votes(parent: Integers, leaves: Integers, ranges: Integers, votes: Floats) -> None:
    """`ranges` has, by branch, the part of `leaves` in each of three groups. The fourth is the rest."""
    size, below = np.zeros(len(parent)), np.zeros((len(parent), 4))
    sums, total = np.zeros((len(parent), 3, 3)), np.empty(4)
    for leaf in leaves:
        size[leaf] = 1
    for node in range(len(parent) - 1):
        size[parent[node]] += size[node]
    for branch in range(len(ranges)):
        total[3] = len(leaves)
        for group in range(3):
            total[group] = ranges[branch, group, 1] - ranges[branch, group, 0]
            total[3] -= total[group]
        quartets = total[0] * total[1] * total[2] * total[3]
        if quartets == 0:
            continue
        for group in range(3):
            for position in range(ranges[branch, group, 0], ranges[branch, group, 1]):
                below[leaves[position], group] = 1
        counts = np.zeros(3)
        for node in range(len(parent)):
            held = below[node, 0] + below[node, 1] + below[node, 2]
            if held > 0:
                below[node, 3] = size[node] - held
                _count_at(node, parent[node], below, total, sums, counts)
        for topology in range(3):
            votes[branch, topology] += counts[topology] / quartets


@lean_kernel
def _count_at(node: int, parent: int, below: Floats, total: Floats, sums: Floats, counts: Floats) -> None:
    """Add the node's part of the counts, pass its sums to its parent, and clear them.

    The middle path of a quartet ab|cd has one edge more than it has inner nodes. So count the edges with ab
    on one side and cd on the other, less the nodes that have them on two of their sides. `sums` has, by node
    and topology, the sums over children of the pairs ab, the pairs cd and their products.
    """
    for topology in range(3):
        one, other, third = topology >> 1, 1 if topology == 0 else 2, (2, 1, 0)[topology]
        near, far = below[node, one] * below[node, other], below[node, third] * below[node, 3]
        near_above = (total[one] - below[node, one]) * (total[other] - below[node, other])
        far_above = (total[third] - below[node, third]) * (total[3] - below[node, 3])
        own = sums[node, topology]
        counts[topology] += (
            (near - own[0]) * far_above + (far - own[1]) * near_above - own[0] * own[1] + own[2]
        )
        own[0] = own[1] = own[2] = 0.0
        if parent >= 0:
            sums[parent, topology, 0] += near
            sums[parent, topology, 1] += far
            sums[parent, topology, 2] += near * far
    for group in range(3):
        if parent >= 0:
            below[parent, group] += below[node, group]
        below[node, group] = 0.0
