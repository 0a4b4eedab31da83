"""Corrects lengths fitted to perfect phylogenies, which run about a tenth too long.

Mutations reveal long gene tree branches more often than short ones, and the likelihood does not know
that. So simulate from the fitted tree, treat the result as the data were treated, and see how far the
estimates move.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.random_numbers import derive_seed
from coalkit.inference.fitting import Effort, fit_lengths
from coalkit.inference.problem import Problem
from coalkit.inference.replicates import num_replicate_trees
from coalkit.inference.sample import Sample
from coalkit.inference.uncertainty import length_covariance
from coalkit.parallel import Workers
from coalkit.progress import status
from coalkit.trees.population_tree import PopulationTree

MOST_ROUNDS = 2
LARGE_CHANGE = 0.18

Simulator = Callable[[PopulationTree, int, int], Sample]
"""From a tree, a number of gene trees and a seed."""


class Correction(NamedTuple):
    factor: Floats
    """By branch."""
    variance: Floats
    """What the simulation's own noise adds to each corrected length."""


def correct_lengths(
    problem: Problem,
    sample: Sample,
    tree: PopulationTree,
    unknown: Integers,
    simulate: Simulator,
    workers: Workers,
) -> Correction:
    known = np.setdiff1d(np.arange(tree.root), unknown)
    factor, variance = np.ones(len(tree.length)), np.zeros(len(tree.length))
    num_trees = num_replicate_trees(sample)
    for attempt in range(MOST_ROUNDS if len(known) else 0):
        status("Correcting the lengths by simulation")
        truth = tree.with_lengths(tree.length * factor)
        replicate = simulate(truth, num_trees, derive_seed(problem.seed, attempt, b"bias"))
        if not len(replicate.loci):
            break
        simulated = dataclasses.replace(problem, loci=replicate.loci)
        fit = fit_lengths(simulated, truth, Effort(simulated.first_draws, 1, -1), workers)
        fit = fit_lengths(simulated, fit.tree, Effort(simulated.first_draws, 6, -2), workers)
        covariance = length_covariance(simulated, replicate, fit, unknown)[0][np.ix_(known, known)]
        excess, variance[known] = _pooled_excess(tree.length[known], fit.tree.length[known], covariance)
        factor[known] /= 1 + excess
        if np.abs(np.log1p(excess)) @ tree.length[known] < LARGE_CHANGE * tree.length[known].sum():
            break
    return Correction(factor, variance * factor**2)


def _pooled_excess(target: Floats, estimate: Floats, covariance: Floats) -> tuple[Floats, Floats]:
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
