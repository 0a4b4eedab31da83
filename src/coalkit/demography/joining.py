"""Neighbour joining (Saitou and Nei 1987) for thousands of sequences."""

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.demography.phylogram import Phylogram
from coalkit.demography.sites import ANY_BASE, Sites
from coalkit.jit import kernel
from coalkit.parallel import stop_if_cancelled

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
def _compare_with_earlier(masks: NDArray[np.uint8], weights: Integers, row: int) -> tuple[Floats, Floats]:
    differing, compared = np.empty(row), np.empty(row)
    for other in range(row):
        # Sums of 32 bits fit twice as many to a vector register.
        unlike = known = np.int32(0)
        for pattern in range(len(weights)):
            first, second = masks[row, pattern], masks[other, pattern]
            unlike = np.int32(unlike + weights[pattern] * (first & second == 0))
            known = np.int32(known + weights[pattern] * ((first != ANY_BASE) & (second != ANY_BASE)))
        differing[other], compared[other] = unlike, known
    return differing, compared


def join_neighbours(distance: Floats) -> Phylogram:
    """The tree, rooted at the last join, with negative lengths set to zero. `distance` is overwritten."""
    tips = len(distance)
    children, length = np.full((2 * tips - 1, 2), -1), np.zeros(2 * tips - 1)
    nodes, totals = list(range(tips)), distance.sum(axis=1)
    for joined in range(tips, 2 * tips - 1):
        stop_if_cancelled()
        first, second, near, far = _join_closest(distance, totals[: len(nodes)])
        children[joined] = nodes[first], nodes[second]
        length[children[joined]] = max(near, 0), max(far, 0)
        nodes[first], nodes[second] = joined, nodes[-1]
        nodes.pop()
    return Phylogram(children, length)


@kernel
def _join_closest(distance: Floats, totals: Floats) -> tuple[int, int, float, float]:
    """Join two of the first `len(totals)` rows into the first of them, and move the last to the second.

    Returns the two rows and the lengths of their branches.
    """
    size, others = len(totals), max(len(totals) - 2, 1)
    best, first, second = np.inf, 0, 1
    for row in range(1, size):
        better, bar = 0, best + totals[row]
        # Counting vectorises, whereas finding the least does not, and few rows hold a better pair.
        for other in range(row):
            better += others * distance[row, other] - totals[other] < bar
        for other in range(row if better else 0):
            criterion = others * distance[row, other] - totals[other] - totals[row]
            if criterion < best:
                best, first, second = criterion, other, row
    gap = distance[first, second]
    near = (gap + (totals[first] - totals[second]) / others) / 2
    total = 0.0
    for other in range(size):
        if other != first and other != second:
            new = (distance[first, other] + distance[second, other] - gap) / 2
            totals[other] -= new + gap
            total += new
            distance[first, other] = distance[other, first] = new
    totals[first] = total
    totals[second] = totals[size - 1]
    for other in range(size - 1):
        distance[second, other] = distance[other, second] = distance[size - 1, other]
    return first, second, near, gap - near
