"""Explains away the weak gene tree branches that contradict a long branch of the guide.

Interchanges cannot mend a lineage that is several weak branches out of place. Left there, it reads as deep
coalescence, which shortens the long branch and misleads the short ones beside it.

A branch with odds w stands for the tree that has it, with a weight of about w, and for the polytomy without
it, whose three resolutions weigh 1 each. If the branch holds a lineage apart through a length t, the first
has a further factor of about exp(-t). Only the larger of the two terms is kept.
"""

import math

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.evidence.gene_trees.summaries.splits import broken_by, lineages_inside, sides_of
from coalkit.models.gene_tree import FIRM, GeneTree
from coalkit.models.gene_tree_edits import contract
from coalkit.models.population_tree import PopulationTree

LONG = 1.0
"""Shorter branches of the guide have no say, so that nothing counts for or against those but the data."""
MOST_CLADES = 3
"""A polytomy that joins more is divided if it can be, since each clade doubles its cost."""


def without_weak_conflicts(gene_trees: list[GeneTree], guide: PopulationTree) -> list[GeneTree]:
    length = guide.length[:-1].copy()
    length[guide.left[-1]] += length[guide.right[-1]]
    length[guide.right[-1]] = 0
    long = np.array([each for each in np.argsort(-length, kind="stable") if length[each] > LONG], dtype=int)
    if not len(long):
        return gene_trees
    splits = sides_of(guide, long)
    return [
        tree if tree.log_odds is None or len(tree.parent) < 6 else _mended(tree, splits, length[long])
        for tree in gene_trees
    ]


def _mended(tree: GeneTree, splits: Integers, length: Floats) -> GeneTree:
    assert tree.log_odds is not None
    held_apart = (broken_by(lineages_inside(tree, splits)) * length).max(axis=1)
    is_error = (held_apart > 0) & (tree.log_odds < np.minimum(held_apart + math.log(3), FIRM))
    return _regrouped(contract(tree, is_error), splits)


def _regrouped(tree: GeneTree, splits: Integers) -> GeneTree:
    """Divide each polytomy that is too dear to sum over by the longest branches, which nearly all of that
    sum would have. Otherwise its clades would have to be dissolved."""
    assert tree.log_odds is not None
    inner, num_nodes = (tree.taxon < 0).tolist(), len(tree.parent)
    waiting = np.flatnonzero(np.bincount(tree.parent[:-1], inner[:-1]) > MOST_CLADES).tolist()
    is_unrooted = tree.may_root[:-1].any()
    # At a gene tree's root, either side of a split could be the clade, and the guide's own root is a guess.
    waiting = [node for node in waiting if is_unrooted or node < num_nodes - 1]
    if not waiting:
        return tree
    counts, parent = lineages_inside(tree, splits).transpose(1, 0, 2), tree.parent.tolist()
    rows, children = list(counts), {node: np.flatnonzero(tree.parent == node).tolist() for node in waiting}
    while waiting:
        node = waiting.pop()
        if sum(inner[child] for child in children[node]) <= MOST_CLADES:
            continue
        together = _first_group(
            np.array([*(rows[child] for child in children[node]), counts[-1] - rows[node]])
        )
        if together is not None:
            group, new = np.array(children[node])[together].tolist(), len(parent)
            children[new], children[node] = group, [new, *np.array(children[node])[~together].tolist()]
            for child in group:
                parent[child] = new
            parent.append(node)
            inner.append(True)
            rows.append(sum(rows[child] for child in group))
            waiting += [node, new]
    added = len(parent) - num_nodes
    order = np.argsort([row[:, 0].sum() for row in rows], kind="stable")
    number = np.append(np.argsort(order), -1)
    return GeneTree(
        number[np.array(parent)[order]],
        np.append(tree.taxon, np.full(added, -1))[order],
        np.append(tree.may_root, np.full(added, is_unrooted))[order],
        np.append(tree.log_odds, np.full(added, FIRM))[order],
    )


def _first_group(counts: Integers) -> Booleans | None:
    """The children that the first split to divide them sets apart from the rest of the tree, given last."""
    has = counts > 0
    apart = has[:-1, 0] != has[-1, 0]
    size = apart.sum(axis=0)
    divides = ~has.all(axis=1).any(axis=0) & (size >= 2) & (size < len(apart) - (not has[-1].any()))
    return apart[:, divides.argmax()] if divides.any() else None
