"""The root, from divergence.

Drift cannot place it, but under a clock all tips are equally far from it in mutations. That needs samples of
one age and SNPs that nobody chose. How far the data depart from a clock away from the root is taken as a
further error at the root, so gene flow or uneven rates weaken the claim.
"""

import numpy as np

from coalkit.arrays import Floats
from coalkit.models.population_tree import PopulationTree

DRAWS = 2000
"""Near 0.95, they give a chance to within 0.005."""


def root_chances(tree: PopulationTree, divergence: Floats, seed: int) -> Floats:
    """For each branch, the chance that the root lies on it. The two at this tree's root share the first's.

    `divergence` is between one copy from each population, shaped (blocks, populations, populations).
    """
    size, blocks = tree.num_populations, len(divergence)
    if size == 2 or blocks == 1:
        return np.full(tree.root, 1 / tree.root)
    below = tree.membership().T.astype(float)
    inner = np.array(tree.inner_branches())
    sides = np.stack((below[tree.left[inner]], below[tree.right[inner]], 1 - below[inner]), axis=1)
    sides /= sides.sum(axis=2, keepdims=True)
    flat, following = sides.reshape(-1, size), np.roll(sides, 1, axis=1)
    between = np.array(
        [((flat @ block).reshape(sides.shape) * following).sum(axis=2) for block in divergence]
    )
    # The mean distance from each inner node to the tips on each of its three sides.
    depth = between.sum(axis=2, keepdims=True) / 2 - np.roll(between, 1, axis=2)
    total = depth.sum(axis=0)
    deviations = (depth - depth.mean(axis=0)) * np.sqrt(blocks / max(blocks - 1, 1))
    nearer = np.argsort(total, axis=1)[:, :2]
    rows = np.arange(len(inner))
    gap = total[rows, nearer[:, 0]] - total[rows, nearer[:, 1]]
    noise = ((deviations[:, rows, nearer[:, 0]] - deviations[:, rows, nearer[:, 1]]) ** 2).sum(axis=0)
    systematic = np.sqrt(max(np.mean(gap**2 - noise), 0) / 2)
    generator = np.random.default_rng([seed, 4])
    weights = generator.normal(size=(DRAWS, blocks)) / np.sqrt(
        generator.chisquare(blocks - 1, (DRAWS, 1)) / (blocks - 1)
    )
    draws = total + np.tensordot(weights, deviations, 1)
    # That error is itself estimated, from one gap at each node.
    draws += systematic * generator.standard_t(len(inner) + 1, size=draws.shape)
    margin = draws - np.maximum(np.roll(draws, 1, axis=2), np.roll(draws, 2, axis=2))
    score = np.full((DRAWS, tree.root), np.inf)
    score[:, inner] = margin[:, :, 2]
    for side, children in enumerate((tree.left[inner], tree.right[inner])):
        score[:, children] = np.minimum(score[:, children], margin[:, :, side])
    first, second = tree.left[-1], tree.right[-1]
    score[:, first], score[:, second] = np.minimum(score[:, first], score[:, second]), -np.inf
    return np.bincount(score.argmax(axis=1), minlength=tree.root) / DRAWS
