"""The f4-statistics that a fitted graph explains worst."""

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.frequencies.drift.blocks import BlockMoments
from coalkit.evidence.frequencies.drift.likelihood import DriftWorkspace

SCREENED = 300
"""The model's own variances pick this many, and the blocks then give their errors."""


def worst_residuals(blocks: BlockMoments, work: DriftWorkspace) -> tuple[Integers, Floats]:
    """Quartets A, B, C, D, with the observed less the fitted f4(A,B;C,D) in standard errors, the worst
    first."""
    fitted, size = np.linalg.pinv(work.precision, rcond=1e-12, hermitian=True), len(work.precision)
    residual = blocks.observed.sum(axis=0) - fitted
    one, other = np.triu_indices(size, 1)
    spread = fitted[one, one] + fitted[other, other] - 2 * fitted[one, other]
    scores, quartets = np.empty(0), np.empty((0, 4), dtype=int)
    for first in range(size - 3):
        rows, columns = np.flatnonzero(one == first)[:, None], np.flatnonzero(one > first)
        cells = np.broadcast_arrays(one[rows], other[rows], one[columns], other[columns])
        score = _f4(residual, *cells) ** 2 / (spread[rows] * spread[columns] + _f4(fitted, *cells) ** 2)
        is_quartet = (cells[1] != cells[2]) & (cells[1] != cells[3])
        scores = np.append(scores, score[is_quartet])
        quartets = np.vstack((quartets, np.column_stack([each[is_quartet] for each in cells])))
        worst = np.argpartition(-scores, min(SCREENED, len(scores) - 1))[:SCREENED]
        scores, quartets = scores[worst], quartets[worst]
    error = np.linalg.norm(blocks.departures(_f4(blocks.observed, *quartets.T)), axis=0)
    z = _f4(residual, *quartets.T) / (error + 1e-100)
    order = np.argsort(-np.abs(z), kind="stable")
    return quartets[order], z[order]


def _f4(moments: np.ndarray, a: Integers, b: Integers, c: Integers, d: Integers) -> Floats:
    return moments[..., a, c] - moments[..., a, d] - moments[..., b, c] + moments[..., b, d]
