"""The distances between sequences, from which starting trees are joined."""

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.sites import ANY_BASE, Masks, Sites
from coalkit.runtime.compilation.jit import kernel
from coalkit.runtime.parallel import stop_if_cancelled

# The Jukes-Cantor distance grows without bound as the share of differences nears 3/4.
_MOST_DIFFERENT = 0.7


def sequence_distances(sites: Sites, rng: np.random.Generator) -> Floats:
    """Jukes-Cantor distances, with noise far below one difference so that ties are broken at random."""
    distance = np.zeros((sites.num_sequences, sites.num_sequences))
    weights = sites.weights.astype(np.int32)
    for row in range(sites.num_sequences):
        stop_if_cancelled()
        differing, compared = _compare_with_earlier(sites.masks, weights, row)
        # Two sequences that share no site are taken to be as different as any two.
        share = differing / np.maximum(compared, 1)
        if not compared.all():
            share[compared == 0] = max(share.max(), distance[:row, :1].max())
        corrected = -0.75 * np.log1p(-np.minimum(share, _MOST_DIFFERENT) / 0.75)
        distance[row, :row] = distance[:row, row] = corrected + rng.random(row) * 1e-3 / sites.num_columns
    return distance


@kernel
def _compare_with_earlier(masks: Masks, weights: Integers, row: int) -> Floats:
    """The number of sites that differ, and of those that were compared, shaped (2, earlier rows)."""
    counts = np.empty((2, row))
    for other in range(row):
        # Sums of 32 bits fit twice as many to a vector register.
        unlike = known = np.int32(0)
        for pattern in range(len(weights)):
            first, second = masks[row, pattern], masks[other, pattern]
            unlike = np.int32(unlike + weights[pattern] * (first & second == 0))
            known = np.int32(known + weights[pattern] * ((first != ANY_BASE) & (second != ANY_BASE)))
        counts[0, other], counts[1, other] = unlike, known
    return counts
