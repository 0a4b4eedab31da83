"""Finds and collapses the weakly supported branches of gene trees, whatever the scale of their supports."""

import math
from collections import defaultdict

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.errors import InputError
from coalkit.formats.trees.leaves import Origin
from coalkit.formats.trees.newick import support_value
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import contract, restrict, through_top
from coalkit.models.tree import Tree

# 0.07 * 100 is a little over 7, and a support of exactly 7 must not fall below it.
_ROUNDING = 1e-9
# IQ-TREE and RAxML stop at about 1e-6, and FastTree at 5e-9.
ZERO_LENGTH = 5e-6
COMMON_SHARE = 0.05


def read_supports(tree: Tree) -> Floats:
    """The support of the branch above each node; NaN for leaves, the root, and nodes without one."""
    supports = np.full(len(tree.label), math.nan)
    for node in set(tree.parent.tolist()) - {-1, len(tree.label) - 1}:
        if tree.label[node] and (value := support_value(tree.label[node])) is not None:
            supports[node] = value
    return supports


def weak_branches(supports: list[Floats], origins: list[Origin], threshold: float) -> list[Booleans]:
    """Mark the supports below `threshold`. It and each file are in percent if they go above 1."""
    if not 0 <= threshold <= 100:
        raise InputError(f"the support to collapse below must be from 0 to 1, or 100, not {threshold:g}")
    by_file = defaultdict(set)
    for values, origin in zip(supports, origins, strict=True):
        known = values[~np.isnan(values)].tolist()
        if known and max(known) > 100:
            raise InputError(
                f"the label {max(known):g} is not a support from 0 to 1 or 100; rescale the supports",
                *origin,
            )
        by_file[origin.path].update(known)
    if not any(by_file.values()):
        raise InputError("the gene trees have no support values to collapse by; leave that option out")
    percent = {path for path, values in by_file.items() if max(values, default=0) > 1}
    # A file with only 0 and 1 fits both scales, and is taken to be like the others.
    either = {path for path, values in by_file.items() if values <= {0, 1}}
    if percent and len(percent | either) == len(by_file):
        percent |= either
    if threshold == 1 and percent:
        raise InputError("supports are in percent, so collapsing below 1 is ambiguous; give 0.01 or 100")
    share = (threshold / 100 if threshold > 1 else threshold) - _ROUNDING
    return [
        values < share * (100 if origin.path in percent else 1)
        for values, origin in zip(supports, origins, strict=True)
    ]


def zero_branches(parents: list[Integers], lengths: list[Floats]) -> list[Booleans] | None:
    """Mark the inner branches of no length, if they are common; else None.

    A tree builder writes those where no site resolves the tree, and the order that it gives them is
    arbitrary. Common means more than real genealogies could have, so that true trees are left whole.
    """
    if not any((length <= ZERO_LENGTH).any() for length in lengths):
        return None
    marks, inner = [], 0
    for parent, length in zip(parents, lengths, strict=True):
        children = np.bincount(parent[:-1], minlength=len(parent))
        whole = through_top(parent, length)
        # A branch in pieces, through one-child nodes, is left alone.
        plain = (children > 1) & (children[parent] > 1) & (parent >= 0)
        marks.append(
            plain
            & (np.abs(whole) <= min(ZERO_LENGTH, 0.01 * np.nanmax(length, initial=0)))
            & (length > 0).any()
        )
        inner += plain.sum()
    return marks if sum(each.sum() for each in marks) > COMMON_SHARE * inner else None


def collapse_weak_branches(gene_tree: GeneTree, weak: Booleans, rooted: bool) -> tuple[GeneTree, int]:
    """The tree without its weak branches, and how many those were.

    One branch can be written in pieces, with its support on any of them: through one-child nodes,
    and through the top of an unrooted tree that is written with two children there.
    """
    only_child = np.bincount(gene_tree.parent[:-1], minlength=len(weak)) == 1
    weak = weak.copy()
    if only_child.any():
        for node in np.flatnonzero(only_child[gene_tree.parent[:-1]])[::-1]:
            weak[node] |= weak[gene_tree.parent[node]]
        gene_tree, weak = restrict(gene_tree, gene_tree.taxon >= 0), weak[~only_child]
    weak &= gene_tree.taxon < 0
    weak[-1] = False
    at_top = gene_tree.parent == len(weak) - 1
    joined = not rooted and at_top.sum() == 2 and weak[at_top].any()
    if joined:
        weak[at_top] = gene_tree.taxon[at_top] < 0
    return contract(gene_tree, weak), int(weak.sum() - joined)
