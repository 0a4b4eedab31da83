"""Checks the fit: which pairs of populations lie closer in the gene trees than the tree predicts.

Distances in the real gene trees are set beside those in trees simulated from the fitted one. What
other lengths on the same topology could explain is taken out, so that what is left is not tree-like.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.inference.distances import edge_distances
from coalkit.inference.result import Misfit, MisfitPair
from coalkit.inference.sample import Sample
from coalkit.inference.uncertainty import student_quantile
from coalkit.trees.population_tree import PopulationTree

MOST_TREES = 2000
MOST_GROUPS = 100
FEWEST_POPULATIONS = 4
MOST_POPULATIONS = 200


def measure_misfit(
    sample: Sample, replicate: Sample, tree: PopulationTree, populations: Sequence[str]
) -> Misfit:
    real, simulated = _group_totals(sample), _group_totals(replicate)
    known = (np.count_nonzero(real[1], axis=0) > 2) & (np.count_nonzero(simulated[1], axis=0) > 2)
    one, other = (index[known] for index in np.triu_indices(len(populations), 1))
    within = tree.sum_below(np.eye(len(populations), dtype=int))
    on_path = (within[one] != within[other]).astype(float)
    to_lengths = np.linalg.pinv(on_path, rcond=1e-8)
    residual, influences = np.zeros(len(one)), []
    for sign, (total, seen) in ((-1, real), (1, simulated)):
        rows = _mean_and_influences(total, seen, known)
        rows -= rows @ to_lengths.T @ on_path.T
        residual += sign * rows[0]
        influences.append(rows[1:] * math.sqrt((len(rows) - 1) / max(len(rows) - 2, 1)))
    influence = np.vstack(influences)
    error = np.linalg.norm(influence, axis=0)
    # Two sister populations' own branches can explain any distance between them.
    error[error < 1e-7] = np.inf
    scores = residual / error
    z = np.full((len(populations),) * 2, np.nan)
    z[one, other] = z[other, one] = scores
    threshold = _threshold(influence / error, len(real[0]) - 1)
    worst = [pair for pair in np.argsort(-np.abs(scores), kind="stable") if abs(scores[pair]) > threshold]
    squares = np.nansum(z**2, axis=0)
    involved = sorted({*one[worst], *other[worst]}, key=lambda population: (-squares[population], population))
    pairs = (
        MisfitPair((populations[one[pair]], populations[other[pair]]), float(scores[pair])) for pair in worst
    )
    return Misfit(z, threshold, tuple(pairs), tuple(populations[population] for population in involved))


def _threshold(influence: Floats, degrees: int) -> float:
    """What the largest score stays under in 95% of data sets, given how the scores are correlated."""
    largest = np.abs(np.random.default_rng(0).normal(size=(1000, len(influence))) @ influence).max(
        axis=1, initial=0
    )
    return student_quantile(max(NormalDist().cdf(float(np.quantile(largest, 0.95))), 0.975), degrees)


def _group_totals(sample: Sample) -> tuple[Floats, Floats]:
    """By group of blocks and pair of populations: summed distances, and the trees that have the pair.

    Each tree's distances are divided by their own mean, so that its resolution does not count.
    """
    upper = np.triu_indices(sample.num_populations, 1)
    group = np.repeat(sample.block, sample.trees_per_locus) % MOST_GROUPS
    total, seen = np.zeros((2, group.max() + 1, len(upper[0])))
    for number in np.linspace(0, len(group) - 1, min(len(group), MOST_TREES)).astype(int):
        if len(sample.gene_trees[number].parent) > 3:
            distance, pairs = edge_distances(sample.gene_trees[number], sample.num_populations)
            total[group[number]] += distance[upper] * pairs.sum() / (distance.sum() or 1)
            seen[group[number]] += pairs[upper]
    return total, seen


def _mean_and_influences(total: Floats, seen: Floats, known: Booleans) -> Floats:
    """The mean distance of each known pair, then a row for what each group adds to its error."""
    total, seen = total[:, known], seen[:, known]
    mean = total.sum(axis=0) / seen.sum(axis=0)
    return np.vstack((mean, (total - mean * seen) / seen.sum(axis=0)))
