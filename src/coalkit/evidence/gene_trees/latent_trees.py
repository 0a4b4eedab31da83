"""Draws the true gene tree of each locus, given its estimate and a fitted population tree.

If the model holds, those trees are distributed as the coalescent's own, whatever the errors of the estimates.
So they can be compared with simulated trees, which have none.
"""

import dataclasses

import numpy as np

from coalkit.coalescent.histories import evaluate
from coalkit.coalescent.sampling.drawing import FIELDS, History
from coalkit.evidence.gene_trees.dataset import Dataset
from coalkit.evidence.gene_trees.fitting import Fitter
from coalkit.evidence.interface import Precision
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers


def as_latent_trees(dataset: Dataset, fitter: Fitter, tree: PopulationTree, seed: int) -> Dataset:
    """A star says nothing, and stays one."""
    tree, draws = fitter.draw(tree, fitter.budget.draws[Precision.ROUGH], seed, Workers(), keep_full=True)
    log_term = evaluate(draws.histories, fitter.loci.count, tree.length, Workers())[1]
    generator, start, latent = np.random.default_rng(seed), draws.histories.start, []
    for gene_tree, locus in zip(dataset.gene_trees, fitter.loci.distinct.tolist(), strict=True):
        if locus >= 0:
            terms = log_term[start[locus] : start[locus + 1]]
            histories = draws.full[draws.full_start[locus] : draws.full_start[locus + 1]].reshape(
                len(terms), -1
            )
            gene_tree = _as_gene_tree(histories[np.argmax(terms + generator.gumbel(size=len(terms)))])
        latent.append(gene_tree)
    return dataclasses.replace(dataset, gene_trees=latent)


def _as_gene_tree(history: History) -> GeneTree:
    children = history.reshape(-1, FIELDS)[::-1, 1:].astype(np.int64).ravel()
    is_leaf, top = children < 0, len(children)
    parent, above = np.full(top + 1, -1), top // 2 + 1 + np.arange(top) // 2
    parent[: top // 2 + 1], parent[top - children[~is_leaf]] = above[is_leaf], above[~is_leaf]
    taxon = np.append(-1 - children[is_leaf], np.full(top // 2, -1))
    return GeneTree(parent, taxon, taxon < 0)
