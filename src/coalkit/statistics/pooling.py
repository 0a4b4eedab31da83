"""Estimates by how much each of a set of lengths is off, where they are off by much the same share."""

import numpy as np

from coalkit.arrays import Floats


def pooled_excess(target: Floats, estimate: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Each estimate's relative excess over its target, drawn toward the common one as far as it is noisy.

    Also return the variance that is left in each length.
    """
    size = np.maximum(target, 1e-9)
    excess, noise = estimate / size - 1, covariance / np.outer(size, size)
    telling = noise.diagonal() < 1
    if not telling.any():
        return np.zeros(len(target)), np.zeros(len(target))
    excess, noise = excess[telling], noise[np.ix_(telling, telling)]
    fits = []
    # Empirical Bayes: how much the branches' true excesses differ is estimated too.
    for spread in (0.02, 0.04, 0.08, 0.16, 0.32):
        precision = np.linalg.inv(noise + spread**2 * np.eye(len(excess)))
        common = precision.sum(axis=0) @ excess / precision.sum()
        pull = precision @ (excess - common)
        evidence = np.linalg.slogdet(precision)[1] - np.log(precision.sum()) - pull @ (excess - common)
        fits.append((evidence, spread, common, pull, precision))
    _, spread, common, pull, precision = max(fits, key=lambda fit: fit[0])
    pooled, left = np.full(len(target), common), np.full(len(target), spread**2 + 1 / precision.sum())
    pooled[telling] += spread**2 * pull
    left[telling] -= spread**4 * precision.diagonal()
    return np.clip(pooled, -0.6, 1.5), left * size**2
