"""Scores all interchanges of a tree at once.

An interchange changes V only within the span of three ancestry vectors: those of the branch's two children
and its sibling. Given the rest of the fitted tree, the data on that span are those of four noisy populations,
so each interchange is fitted as a quartet, whatever the size of the tree.
"""

import math
from collections.abc import Sequence

import numpy as np

from coalkit.evidence.comparison import Interchange
from coalkit.evidence.frequencies.drift.blocks import BlockMoments
from coalkit.evidence.frequencies.drift.likelihood import (
    NONE,
    DriftWorkspace,
    Graph,
    Moments,
    fit_graph,
    new_workspace,
)
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.tolerances import FINE_TOLERANCE

_QUARTETS = np.array([[6, 4, 4, 5, 5, 6, NONE], [6, 5, 4, 4, 5, 6, NONE], [6, 4, 5, 4, 5, 6, NONE]])
"""Parents, before and after each interchange. The tips are the rest of the tree, the left child, the right
child and the sibling. Node 4 is the branch."""


def score_interchanges(
    blocks: BlockMoments, tree: PopulationTree, work: DriftWorkspace, branches: Sequence[int]
) -> list[Interchange]:
    if not branches:
        return []
    near = np.array([[tree.left[each], tree.right[each], tree.sibling(each)] for each in branches])
    reduced = np.linalg.inv(work.gram[near[:, :, None], near[:, None]])
    estimators = reduced @ work.whitened[near]
    flat, across = estimators.reshape(-1, tree.num_populations), estimators.transpose(0, 2, 1)
    observed = np.zeros((len(branches), len(blocks.share), 4, 4))
    for number, block in enumerate(blocks.observed):
        observed[:, number, 1:, 1:] = (flat @ block).reshape(estimators.shape) @ across
    small, scored = new_workspace(4, 0), []
    for branch, nodes, covariance, by_block in zip(branches, near, reduced, observed, strict=True):
        above = int(tree.parent[branch])
        # Below a root, the other branch there is part of the same edge.
        through = tree.length[tree.sibling(above)] if tree.parent[above] == tree.root else 0.0
        start = np.array([tree.length[above] + through, *tree.length[nodes], tree.length[branch], 0.0, 0.0])
        common = covariance[0, 2]
        own = covariance.diagonal() - common - start[4] * np.array([1, 1, 0])
        noise = np.append(common, own) - start[:4]
        moments = Moments(by_block.sum(axis=0), noise, blocks.scale)
        terms, values = [], []
        for quartet, tolerance in zip(_QUARTETS, (math.inf, FINE_TOLERANCE, FINE_TOLERANCE), strict=True):
            values.append(start.copy())
            value = fit_graph(
                Graph(quartet, np.full_like(quartet, NONE), values[-1]), moments, small, tolerance
            )
            log_determinant = value - np.vdot(small.precision, moments.observed)
            terms.append(np.tensordot(by_block, small.precision, 2) + blocks.share * log_determinant)
        for child, best, term in zip(nodes[:2].tolist(), values[1:], terms[1:], strict=True):
            length, outward = tree.length.copy(), best[0] + best[5]
            length[nodes], length[branch], length[above] = best[1:4], best[4], max(outward - through, 0.0)
            if through > outward:
                length[tree.sibling(above)] = outward
            gains = blocks.scale * (terms[0] - term)
            scored.append(
                Interchange(float(gains.sum()), 0.0, gains, tree.with_lengths(length), branch, child)
            )
    return scored
