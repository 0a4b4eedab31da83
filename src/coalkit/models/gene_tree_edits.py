"""Edits of a gene tree that keep what is known of its root."""

from collections.abc import Callable

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.models.gene_tree import GeneTree


def contract(gene_tree: GeneTree, nodes: Booleans) -> GeneTree:
    """Dissolve the marked inner nodes into their parents. Marks on leaves and the top are ignored."""
    keep = ~nodes | (gene_tree.taxon >= 0)
    keep[-1:] = True
    return gene_tree if keep.all() else _keep_nodes(gene_tree, keep.tolist())


def restrict(gene_tree: GeneTree, keep_leaves: Booleans) -> GeneTree:
    """The tree of the marked leaves, without one-child nodes. `keep_leaves` has a mark for each node.

    Marks on inner nodes are ignored. The result has no nodes if no leaf is kept.
    """
    parent = gene_tree.parent.tolist()
    kept_leaf = (keep_leaves & (gene_tree.taxon >= 0)).tolist()
    # The spare last entry takes the top node's count.
    children = [0] * (len(parent) + 1)
    for node, above in enumerate(parent):
        if kept_leaf[node] or children[node]:
            children[above] += 1
    keep = [is_kept or count > 1 for is_kept, count in zip(kept_leaf, children, strict=False)]
    if gene_tree.log_odds is not None:
        # Branches that join into one are as firm as the firmest of them.
        log_odds = gene_tree.log_odds.tolist()
        for node in reversed(range(len(parent) - 1)):
            if not keep[parent[node]]:
                log_odds[node] = max(log_odds[node], log_odds[parent[node]])
        gene_tree = gene_tree._replace(log_odds=np.where(gene_tree.taxon < 0, log_odds, 0.0))
    restricted = _keep_nodes(gene_tree, keep)
    if len(restricted.parent) > 1:
        restricted.may_root[-1] = True
    return restricted


def through_top(parent: Integers, values: Floats, join: Callable[[Floats], float] = np.sum) -> Floats:
    """The two branches at a top with two children are one split, and either may hold its value."""
    at_top = parent == len(parent) - 1
    return np.where(at_top, join(values[at_top]), values) if np.count_nonzero(at_top) == 2 else values


def _keep_nodes(gene_tree: GeneTree, keep: list[bool]) -> GeneTree:
    """Join each kept node to its nearest kept ancestor."""
    parent = gene_tree.parent.tolist()
    kept = [node for node, is_kept in enumerate(keep) if is_kept]
    # The spare last entry is where the top node's parent, -1, points.
    nearest = [-1] * (len(parent) + 1)
    number = len(kept)
    for node in reversed(range(len(parent))):
        if keep[node]:
            number -= 1
            nearest[node] = number
        else:
            nearest[node] = nearest[parent[node]]
    new_parent = np.array([nearest[parent[node]] for node in kept], dtype=gene_tree.parent.dtype)
    index = np.array(kept, dtype=np.intp)
    log_odds = None if gene_tree.log_odds is None else gene_tree.log_odds[index]
    length = None if gene_tree.length is None else _joined_lengths(parent, gene_tree.length, keep)[index]
    return GeneTree(new_parent, gene_tree.taxon[index], gene_tree.may_root[index], log_odds, length)


def _joined_lengths(parent: list[int], length: Floats, keep: list[bool]) -> Floats:
    """Each node's distance from its nearest kept ancestor."""
    joined = length.tolist()
    for node in reversed(range(len(parent) - 1)):
        if not keep[parent[node]]:
            joined[node] += joined[parent[node]]
    return np.array(joined)
