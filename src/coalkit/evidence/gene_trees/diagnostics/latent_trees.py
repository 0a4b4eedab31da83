"""Draws the true gene tree of each locus, given its estimate and a fitted population tree.

If the model holds, those trees are distributed as the coalescent's own, whatever the errors of the estimates.
So they can be compared with simulated trees, which have none.
"""

import dataclasses

import numpy as np

from coalkit.coalescent.sampling.ancestries import Ancestries
from coalkit.coalescent.sampling.drawing import FIELDS, History
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.models.gene_tree import GeneTree


def as_latent_trees(dataset: Dataset, drawn: Ancestries, seed: int) -> Dataset:
    """A star says nothing, and stays one."""
    generator, latent = np.random.default_rng(seed), []
    for gene_tree, locus in zip(dataset.gene_trees, dataset.loci.distinct.tolist(), strict=True):
        if locus >= 0:
            share = drawn.share[drawn.start[locus] : drawn.start[locus + 1]]
            draw = drawn.start[locus] + np.argmax(share / generator.exponential(size=len(share)))
            gene_tree = _as_gene_tree(
                drawn.history[FIELDS * drawn.first[draw] : FIELDS * drawn.first[draw + 1]]
            )
        latent.append(gene_tree)
    return dataclasses.replace(dataset, gene_trees=latent)


def _as_gene_tree(history: History) -> GeneTree:
    children = history.reshape(-1, FIELDS)[::-1, 1:].astype(np.int64).ravel()
    is_leaf, top = children < 0, len(children)
    parent, above = np.full(top + 1, -1), top // 2 + 1 + np.arange(top) // 2
    parent[: top // 2 + 1], parent[top - children[~is_leaf]] = above[is_leaf], above[~is_leaf]
    taxon = np.append(-1 - children[is_leaf], np.full(top // 2, -1))
    return GeneTree(parent, taxon, taxon < 0)
