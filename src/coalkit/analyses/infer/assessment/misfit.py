"""Checks the fit: which pairs of populations lie closer in the data than the tree predicts.

What other lengths on the same topology could explain is taken out, so that what is left is not tree-like.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from coalkit.analyses.infer.result import Misfit, MisfitPair
from coalkit.arrays import Floats
from coalkit.evidence.interface import PairExcess
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.significance import TAIL, student_quantile

MOST_PAIRED_POPULATIONS = 200
"""For work whose cost grows faster than the number of pairs: this check, graphs and the pairwise method."""


def can_check(num_populations: int) -> bool:
    """Lengths can fit any three."""
    return 3 < num_populations <= MOST_PAIRED_POPULATIONS


def measure_misfit(pairs: PairExcess, tree: PopulationTree, populations: Sequence[str]) -> Misfit:
    one, other = (index[pairs.measured] for index in np.triu_indices(len(populations), 1))
    within = tree.membership()
    on_path = (within[one] != within[other]).astype(float)
    rows = np.vstack((pairs.excess, pairs.influence))
    rows -= rows @ on_path @ np.linalg.pinv(on_path.T @ on_path, rcond=1e-10, hermitian=True) @ on_path.T
    error = np.linalg.norm(rows[1:], axis=0)
    # Two sister populations' own branches can explain any distance between them.
    error[error <= 1e-6 * error.max(initial=0) + 1e-12] = np.inf
    scores = rows[0] / error
    z = np.full((len(populations),) * 2, np.nan)
    z[one, other] = z[other, one] = scores
    threshold = _threshold(rows[1:] / error, pairs.degrees)
    worst = [pair for pair in np.argsort(-np.abs(scores), kind="stable") if abs(scores[pair]) > threshold]
    squares = np.nansum(z**2, axis=0)
    involved = sorted({*one[worst], *other[worst]}, key=lambda population: (-squares[population], population))
    named = (
        MisfitPair((populations[one[pair]], populations[other[pair]]), float(scores[pair])) for pair in worst
    )
    return Misfit(z, threshold, tuple(named), tuple(populations[population] for population in involved))


def _threshold(influence: Floats, degrees: int) -> float:
    """What the largest score stays under in 95% of data sets, given how the scores are correlated."""
    scores = np.random.default_rng(0).normal(size=(1000, len(influence))) @ influence
    largest = np.quantile(np.abs(scores).max(axis=1, initial=0), 0.95)
    return student_quantile(max(NormalDist().cdf(float(largest)), 1 - TAIL), degrees)
