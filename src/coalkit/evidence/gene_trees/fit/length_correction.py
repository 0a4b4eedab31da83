"""Corrects lengths fitted to perfect phylogenies, which run about a tenth too long.

Mutations reveal long gene tree branches more often than short ones, and the likelihood does not know
that. So simulate from the fitted tree, treat the result as the data were treated, and see how far the
estimates move.
"""

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.gene_trees.fit.covariance import length_covariance
from coalkit.evidence.gene_trees.fit.fitting import Fitter
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.prepare.replicates import num_replicate_trees, simulate_like
from coalkit.evidence.interface import FitOptions, Precision
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed
from coalkit.statistics.pooling import pooled_excess

LARGE_CHANGE = 0.18
"""After a correction as large as this, the bias is measured once more, at the corrected lengths."""


def correct_lengths(
    fitter: Fitter, dataset: Dataset, tree: PopulationTree, unknown: list[int], workers: Workers
) -> tuple[Floats, Floats]:
    """Each branch's factor, and the variance that the simulation's own noise adds to its length."""
    known = np.setdiff1d(np.arange(tree.root), unknown)
    factor, variance = np.ones(len(tree.length)), np.zeros(len(tree.length))
    for attempt in range(2 if len(known) else 0):
        status("Correcting the lengths by simulation")
        truth, seed = tree.with_lengths(tree.length * factor), derive_seed(fitter.seed, attempt, b"bias")
        replicate = simulate_like(dataset, truth, num_replicate_trees(dataset), seed)
        if not len(replicate.loci):
            break
        refitter = Fitter(replicate.loci, fitter.constraints, fitter.seed)
        # A fit from the truth that stopped after one round would be drawn toward it.
        for stream in ("leave the truth", "bias"):
            fitted = refitter.fit(truth, FitOptions(precision=Precision.ROUGH, stream=stream), workers)
            truth = fitted.model
        covariance = length_covariance(refitter, replicate, fitted, unknown)[0][np.ix_(known, known)]
        excess, variance[known] = pooled_excess(tree.length[known], fitted.model.length[known], covariance)
        factor[known] /= 1 + excess
        if np.abs(np.log1p(excess)) @ tree.length[known] < LARGE_CHANGE * tree.length[known].sum():
            break
    return factor, variance * factor**2
