"""The sampling error of lengths that were fitted to gene trees."""

from collections.abc import Sequence

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.gene_trees.fit.fitting import REACH, Fitted, Fitter
from coalkit.evidence.gene_trees.fit.optimiser import positive_definite
from coalkit.evidence.gene_trees.prepare.dataset import Dataset


def length_covariance(
    fitter: Fitter, dataset: Dataset, fitted: Fitted, ignored: Sequence[int]
) -> tuple[Floats, Floats]:
    """Of the fitter's parameters: by the model, and by how much the blocks' scores vary (the sandwich)."""
    coordinates, likelihood = fitter.coordinates(fitted.model), fitted.likelihood
    assert likelihood.information is not None
    full = coordinates.jacobian(coordinates.start)
    jacobian = full.copy()
    jacobian[list(ignored)] = 0
    used = np.abs(jacobian).max(axis=0) > 0
    jacobian, full = jacobian[:, used], full[:, used]
    scores = likelihood.score @ jacobian
    # The curvature at a bound is noisy and need not be positive, but the scores' spread always is.
    at_bound = (coordinates.start - coordinates.low)[used] < REACH / 20
    expected = (fitter.loci.count[:, None] * scores).T @ scores
    observed = np.where(
        at_bound[:, None] | at_bound, expected, jacobian.T @ likelihood.information @ jacobian
    )
    inverse = np.linalg.inv(positive_definite(observed, flattest=1e-3))
    by_block = dataset.per_block(scores)
    by_block -= by_block.mean(axis=0)
    spread = by_block.T @ by_block * len(by_block) / max(len(by_block) - 1, 1)
    return full @ inverse @ full.T, full @ inverse @ spread @ inverse @ full.T
