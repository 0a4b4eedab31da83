"""Lengths in coalescent units.

On plain sums, a branch's length is twice its drift over its heterozygosity. Weighted lengths are more
precise, but in no natural unit. So each is scaled by its ratio to the plain one, which is drawn toward the
common ratio as far as it is noisy.
"""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.drift.blocks import BlockMoments, as_graph
from coalkit.evidence.interface import Lengths, Unknown
from coalkit.evidence.pooling import pooled_excess
from coalkit.models.population_tree import PopulationTree

RELATIVE_ERROR = 0.15
"""The share of a branch's length, in coalescent units, by which its heterozygosity may miss that of its
tips."""


class Fitted(NamedTuple):
    """By branch, with the whole of the root's edge on its first branch."""

    length: Floats
    influence: Floats


def _fit(blocks: BlockMoments, tree: PopulationTree) -> Fitted:
    graph = as_graph(tree)
    influence = blocks.influence(graph, blocks.fit(graph, blocks.total())[1])
    for values in (graph.value, influence.T):
        values[tree.left[-1]] += values[tree.right[-1]]
        values[tree.right[-1]] = 0
    return Fitted(graph.value, influence)


def heterozygosity_by_node(tree: PopulationTree, at_tips: Floats) -> Floats:
    """Weights on the tips. An inner node has its children's mean, and a tip without one its parent's."""
    weights = np.eye(len(tree.parent), tree.num_populations) * (at_tips > 0)
    for node, children in tree.children().items():
        both = weights[list(children)].sum(axis=0)
        weights[node] = both / max(both.sum(), 1)
    for node in reversed(range(tree.root)):
        if not weights[node].any():
            weights[node] = weights[tree.parent[node]]
    return weights


def coalescent_lengths(
    tree: PopulationTree, weighted: BlockMoments, plain: BlockMoments, heterozygosity: Floats, has_clock: bool
) -> Lengths:
    """`heterozygosity` is by block and population, on the scale of `plain`, and 0 where it is unknown."""
    at_tips, first, second = heterozygosity.sum(axis=0), int(tree.left[-1]), int(tree.right[-1])
    unknown = dict.fromkeys(np.flatnonzero(at_tips <= 0).tolist(), Unknown.ONE_COPY)
    precise, rough = _fit(weighted, tree), _fit(plain, tree)
    known = np.setdiff1d(np.arange(tree.root), [second, *unknown, *[first] * (second in unknown)])
    factor, variance = np.ones(len(tree.parent)), np.zeros(len(tree.parent))
    if len(known):
        shift = (rough.influence - precise.influence)[:, known]
        covariance = _steadied(shift.T @ shift, len(shift))
        excess, variance[known] = pooled_excess(precise.length[known], rough.length[known], covariance)
        factor[known] += excess
    drift, influence = precise.length * factor, precise.influence * factor
    own = (heterozygosity - np.outer(plain.share, at_tips)) * plain.unbias
    if has_clock and not unknown.keys() & {first, second} and at_tips.any():
        _share_root(tree, drift, influence, variance, rough, at_tips, own)
    else:
        unknown = dict.fromkeys((first, second), Unknown.ONLY_THE_SUM) | unknown
        for values in (drift, influence.T):
            values[[first, second]] = values[first] / 2
    nodes = heterozygosity_by_node(tree, at_tips)
    ends = np.stack((nodes, nodes[np.append(tree.parent[:-1], tree.root)]))
    mean = (
        ends.mean(axis=0) @ at_tips
        if at_tips.any()
        else np.full(len(drift), 2 * drift[: tree.num_populations].min() + 1e-12)
    )
    length = 2 * drift / mean
    influence = (2 * influence - length * (own @ ends.mean(axis=0).T)) / mean
    # Only the tips' heterozygosities are seen, so that of a branch is uncertain by their spread.
    spread = np.sqrt(ends.mean(axis=0) @ at_tips**2 / mean**2 - at_tips.any() + 1e-12) / 2
    error = np.sqrt(
        (influence**2).sum(axis=0)
        + 4 * variance / mean**2
        + length**2 * (spread**2 + (RELATIVE_ERROR * length) ** 2)
    )
    return Lengths(np.append(length[:-1], np.inf), error, unknown)


def _steadied(covariance: Floats, blocks: int) -> Floats:
    """With few blocks for its size, a covariance is singular or nearly so."""
    weight = len(covariance) / (len(covariance) + blocks / 2)
    diagonal = covariance.diagonal()
    return (1 - weight) * covariance + np.diag(weight * diagonal + 1e-9 * diagonal.max() + 1e-30)


def _share_root(
    tree: PopulationTree,
    drift: Floats,
    influence: Floats,
    variance: Floats,
    rough: Fitted,
    at_tips: Floats,
    own: Floats,
) -> None:
    """Under a clock, each tip's drift from the root and half its heterozygosity have the same sum."""
    first, second = int(tree.left[-1]), int(tree.right[-1])
    below = tree.sum_below(np.eye(tree.num_populations, dtype=int)).astype(float)
    left, right = (below[:, side] * (at_tips > 0) for side in (first, second))
    if not left.any() or not right.any():
        left, right = np.zeros((2, len(left)))
    contrast = right / max(right.sum(), 1) - left / max(left.sum(), 1)
    paths = contrast @ below
    paths[[first, second, -1]] = 0
    difference = np.clip(paths @ rough.length + contrast @ at_tips / 2, -drift[first], drift[first])
    its_influence = rough.influence @ paths + own @ contrast / 2
    drift[[first, second]] = (drift[first] + np.array([difference, -difference])) / 2
    influence[:, [first, second]] = (influence[:, [first]] + np.outer(its_influence, [1, -1])) / 2
    variance[[first, second]] = variance[first] / 4
