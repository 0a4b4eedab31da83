"""Checks the fit: which pairs of populations lie closer in the gene trees than the tree predicts."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from coalkit.arrays import Floats
from coalkit.inference.distances import edge_distances
from coalkit.inference.result import Misfit, MisfitPair
from coalkit.inference.sample import Sample

MOST_TREES = 2000


def measure_misfit(sample: Sample, replicate: Sample, populations: Sequence[str]) -> Misfit:
    (observed, observed_variance), (expected, expected_variance) = (
        _mean_distances(sample),
        _mean_distances(replicate),
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        z = (expected - observed) / np.sqrt(observed_variance + expected_variance)
    z[~np.isfinite(z)] = np.nan
    upper = [(one, other) for one, other in np.argwhere(np.isfinite(z)).tolist() if one < other]
    normal = NormalDist().inv_cdf(1 - 0.025 / max(len(upper), 1))
    threshold = normal + (normal**3 + normal) / (4 * max(sample.num_blocks - 1, 1))
    worst = sorted((pair for pair in upper if abs(z[pair]) > threshold), key=lambda pair: -abs(z[pair]))
    squares = np.nansum(z**2, axis=0)
    involved = sorted({population for pair in worst for population in pair}, key=lambda each: -squares[each])
    pairs = tuple(
        MisfitPair((populations[one], populations[other]), float(z[one, other])) for one, other in worst
    )
    return Misfit(z, threshold, pairs, tuple(populations[population] for population in involved))


def _mean_distances(sample: Sample) -> tuple[Floats, Floats]:
    """The mean over gene trees, and its variance over blocks.

    Each tree's distances are divided by their own mean, so that its resolution does not count.
    """
    size = sample.num_populations
    block_of = np.repeat(sample.block, sample.trees_per_locus)
    chosen = np.arange(len(block_of))[:: math.ceil(len(block_of) / MOST_TREES)]
    chosen = chosen[np.argsort(block_of[chosen], kind="stable")]
    total, seen, squares, crossed, seen_squares, blocks = np.zeros((6, size, size))
    for group in np.split(chosen, np.flatnonzero(np.diff(block_of[chosen])) + 1):
        block_total, block_seen = np.zeros((2, size, size))
        for tree in (sample.gene_trees[number] for number in group):
            if len(tree.parent) > 3:
                distance, pairs = edge_distances(tree, size)
                block_total += distance * pairs.sum() / (distance.sum() or 1)
                block_seen += pairs
        total, seen, blocks = total + block_total, seen + block_seen, blocks + (block_seen > 0)
        squares, crossed = squares + block_total**2, crossed + block_total * block_seen
        seen_squares = seen_squares + block_seen**2
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total / seen
        variance = (squares - 2 * mean * crossed + mean**2 * seen_squares) / seen**2 * blocks / (blocks - 1)
    return mean, np.where(variance > 1e-12, variance, np.nan)
