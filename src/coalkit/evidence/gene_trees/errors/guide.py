"""A quick population tree that holds only what the gene trees leave in no doubt.

Errors in gene trees show as conflicts with its long branches. A branch in doubt has no length, so that
nothing which is judged by the guide favours one of its resolutions.
"""

from collections.abc import Sequence

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.comparison import CLEAR_ERRORS
from coalkit.evidence.gene_trees.summaries.distances import ENOUGH_TREES, distance_tree
from coalkit.evidence.gene_trees.summaries.quartets import quartet_frequencies
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import contract
from coalkit.models.population_graph import build_tree
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.resampling import evenly

DOUBTFUL = 1.8
"""A gene tree branch with less, which is a support of 0.7, is often wrong."""


def firm_part(tree: GeneTree) -> GeneTree:
    return tree if tree.log_odds is None else contract(tree, tree.log_odds < DOUBTFUL)


def guide_tree(gene_trees: Sequence[GeneTree], num_populations: int, seed: int) -> PopulationTree:
    firm = [firm_part(tree) for tree in evenly(gene_trees, ENOUGH_TREES // 2)]
    return with_quartet_lengths(distance_tree(gene_trees, num_populations, 0), firm, CLEAR_ERRORS, seed)


def with_quartet_lengths(
    tree: PopulationTree, gene_trees: Sequence[GeneTree], errors: float, seed: int
) -> PopulationTree:
    """Lengths from the share q = 1 - (2/3) exp(-t) of quartets that agree, less this many standard errors."""
    agreeing, num_trees = _agreement(tree, evenly(gene_trees, ENOUGH_TREES // 2), seed)
    # Wilson's limit, which stays below 1 when every quartet agrees.
    square = errors**2
    reach = errors * np.sqrt(num_trees * agreeing * (1 - agreeing) + square / 4)
    least = (num_trees * agreeing + square / 2 - reach) / (num_trees + square)
    length = -np.log(1.5 * (1 - least)).clip(None, 0)
    length[tree.parent == tree.root] /= 2
    return tree.with_lengths(np.append(length[:-1], np.inf))


def _agreement(tree: PopulationTree, gene_trees: Sequence[GeneTree], seed: int) -> tuple[Floats, Floats]:
    """Each population's lineages are dealt into two halves, which gives its own branch quartets too."""
    tips, generator = tree.num_populations, np.random.default_rng([seed, 3])
    children = {2 * tips + tip: (2 * tip, 2 * tip + 1) for tip in range(tips)}
    children |= {
        2 * tips + node: (2 * tips + one, 2 * tips + other) for node, (one, other) in tree.children().items()
    }
    # The lengths carry each branch's old number through the renumbering.
    doubled = build_tree(children, np.arange(-2 * tips, 2 * tips - 1).astype(float), 2 * tips + tree.root)
    halved = []
    for gene_tree in gene_trees:
        leaves = generator.permutation(np.flatnonzero(gene_tree.taxon >= 0))
        leaves, taxon = leaves[np.argsort(gene_tree.taxon[leaves], kind="stable")], gene_tree.taxon.copy()
        taxon[leaves] = 2 * taxon[leaves] + np.arange(len(leaves)) % 2
        halved.append(gene_tree._replace(taxon=taxon))
    found, inner = quartet_frequencies(halved, doubled), np.array(doubled.inner_branches())
    agreeing, num_trees = np.zeros((2, len(tree.parent)))
    branch = doubled.length[inner].astype(int)
    agreeing[branch], num_trees[branch] = (
        np.nan_to_num(found.frequency[inner, 0]).clip(0, 1),
        found.num_trees[inner],
    )
    return agreeing, num_trees
