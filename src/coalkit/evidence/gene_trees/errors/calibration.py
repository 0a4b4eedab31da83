"""Fits what the gene trees' supports are worth, from how often their branches agree with a guide tree.

A bootstrap value of 70 is firmer than an SH-like support of 0.7 or an ultrafast bootstrap of 70, and no file
says which it holds. But where the guide has a long path, the true gene tree mostly agrees with it, so the
disagreement there that the coalescent does not explain is error.
"""

from collections.abc import Sequence

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.gene_trees.errors.conflicts import LONG
from coalkit.evidence.gene_trees.summaries.distances import ENOUGH_TREES
from coalkit.models.gene_tree import FIRM, GeneTree
from coalkit.models.gene_tree_edits import contract
from coalkit.models.joining import path_lengths
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.resampling import evenly

INTERCEPT_SPREAD, SLOPE_SPREAD = 0.5, 0.3
"""Of a normal prior around 0 and 1, so that with few long paths the supports count at face value."""


def calibrate_odds(gene_trees: Sequence[GeneTree], guide: PopulationTree) -> list[GeneTree]:
    """The same trees, with their log odds on the straight line that explains the disagreements best.

    A branch that is no likelier than its interchanges is contracted, which sums over all resolutions.
    """
    intercept, slope = fit_line(evenly(gene_trees, ENOUGH_TREES), guide)
    calibrated = []
    for tree in gene_trees:
        if tree.log_odds is not None and len(tree.parent):
            log_odds = _on_line(tree.log_odds, intercept, slope) * (tree.taxon < 0)
            tree = contract(tree._replace(log_odds=log_odds), log_odds == 0)
        calibrated.append(tree)
    return calibrated


def _on_line(stated: Floats, intercept: Floats | float, slope: Floats | float) -> Floats:
    """Full support has no finite odds to put on a line."""
    return np.where(stated < FIRM, (intercept + slope * stated).clip(0, FIRM), FIRM)


def fit_line(gene_trees: Sequence[GeneTree], guide: PopulationTree) -> tuple[float, float]:
    found = [_quartets(tree) for tree in gene_trees if tree.log_odds is not None and len(tree.parent)]
    if not found:
        return 0.0, 1.0
    stated, leaves = (np.hstack(each) for each in zip(*found, strict=True))
    stated, (a, b, c, d) = stated[stated < FIRM], leaves[:, stated < FIRM]
    apart = path_lengths(guide)
    sums = np.array([apart[a, b] + apart[c, d], apart[a, c] + apart[b, d], apart[a, d] + apart[b, c]])
    path = np.ptp(sums, axis=0) / 2
    # On a short path, a small error in the guide's length would hide the errors of the gene trees.
    cases = np.column_stack((stated, path, sums.argmin(axis=0) == 0))[path > LONG]
    cases, count = np.unique(cases.round(1), axis=0, return_counts=True)
    stated, path, agrees = cases.T
    deviations = np.linspace(-5, 5, 26)
    grid = np.meshgrid(INTERCEPT_SPREAD * deviations, 1 + SLOPE_SPREAD * deviations[deviations > -2])
    intercept, slope = (each.ravel() for each in grid)
    odds = np.exp(_on_line(stated, intercept[:, None], slope[:, None]))
    # Both the coalescent and an error move a quartet toward all three topologies being equally likely.
    agreement = 1 / 3 + 2 / 3 * -np.expm1(-path) * (odds - 1) / (odds + 2)
    log_prior = -((intercept / INTERCEPT_SPREAD) ** 2 + ((slope - 1) / SLOPE_SPREAD) ** 2) / 2
    best = np.argmax(np.log(np.where(agrees, agreement, 1 - agreement)) @ count + log_prior)
    return float(intercept[best]), float(slope[best])


def _quartets(tree: GeneTree) -> tuple[Floats, Integers]:
    """For each inner branch, its log odds and the populations of four leaves that only it splits in two."""
    assert tree.log_odds is not None
    top, parent = len(tree.parent) - 1, tree.parent[:-1]
    siblings, num_children = np.argsort(parent, kind="stable"), np.bincount(parent, minlength=top + 1)
    first, above = np.cumsum(num_children) - num_children, parent[siblings]
    next_sibling = np.full(top + 1, top)
    next_sibling[siblings] = siblings[
        first[above] + (np.arange(top) - first[above] + 1) % num_children[above]
    ]
    inner, leaf = np.flatnonzero(tree.taxon[:-1] < 0), np.arange(top + 1)
    leaf[inner] = siblings[first[inner]]
    for _ in range(top.bit_length()):
        leaf = leaf[leaf]
    inner = inner[(parent[inner] < top) | (num_children[top] > 2)]
    child, beside = siblings[first[inner]], next_sibling[inner]
    beyond = next_sibling[np.where(num_children[parent[inner]] > 2, beside, parent[inner])]
    return tree.log_odds[inner], tree.taxon[leaf[[child, next_sibling[child], beside, beyond]]]
