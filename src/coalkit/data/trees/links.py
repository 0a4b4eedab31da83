"""Leaves out the populations that no informative gene tree holds together with another."""

import itertools
from dataclasses import replace

import numpy as np

from coalkit.arrays import Integers
from coalkit.data.links import note_unplaced, placed_populations
from coalkit.data.loci import LoadedLoci
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import restrict


def placed_gene_trees(loaded: LoadedLoci) -> LoadedLoci:
    """A star has the same probability under every population tree, and so links nothing."""
    trees = loaded.gene_trees or []
    informative = (tree.taxon[tree.taxon >= 0] for tree in trees if _has_split(tree))
    placed = placed_populations(informative, loaded.populations)
    if placed.all():
        return loaded
    # The last entry keeps an inner node's -1 as it is.
    number = np.append(np.where(placed, placed.cumsum() - 1, -1), -1)
    account = loaded.account.copy()
    note_unplaced(loaded.populations, placed, account)
    return replace(
        loaded,
        populations=tuple(itertools.compress(loaded.populations, placed)),
        gene_trees=[_tree_of(tree, number) for tree in trees],
        account=account,
    )


def _has_split(tree: GeneTree) -> bool:
    inner = np.count_nonzero(tree.taxon < 0)
    # Without a root, (A,(B,C,D)) is a star too.
    if inner == 2 and tree.may_root.sum() == 2:
        return bool(np.count_nonzero(tree.parent == len(tree.parent) - 1) > 2)
    return bool(inner > 1)


def _tree_of(tree: GeneTree, number: Integers) -> GeneTree:
    kept = restrict(tree, number[tree.taxon] >= 0)
    return kept._replace(taxon=number[kept.taxon].astype(tree.taxon.dtype))
