import numpy as np

import coalkit
from coalkit.coalescent.histories import evaluate
from coalkit.evidence.gene_trees.fit import fitting
from coalkit.evidence.gene_trees.prepare.dataset import prepare_dataset
from coalkit.evidence.gene_trees.summaries.distances import distance_tree
from coalkit.evidence.interface import FitOptions, Precision
from coalkit.models.constraints import Constraints
from coalkit.runtime.parallel import Workers
from harness.simulated import loaded_haplotypes, random_tree


def test_rounds_of_fitting_a_flat_likelihood_do_not_climb_its_noise():
    truth, workers = random_tree(24, 0.1, 1), Workers()
    loci = coalkit.simulate_haplotypes(truth, haplotypes=1, num_loci=30, theta=5, seed=1, polarised=False)
    dataset = prepare_dataset(loaded_haplotypes(loci, truth), 1, None, 5)
    fitter, tree, count = (
        fitting.Fitter(dataset.loci, Constraints(), seed=1),
        distance_tree(dataset.gene_trees, dataset.num_populations, 0),
        dataset.loci.count,
    )
    excess = []
    for step in range(9):
        fitted = fitter.fit(tree, FitOptions(precision=Precision.ROUGH, stream=step), workers)
        tree = fitted.model
        fresh = fitter.draw(tree, 256, step, workers)
        found = evaluate(fresh.histories, count, tree.length, workers)[0]
        excess.append(fitted.likelihood.total(count) - found.total(count))
    assert abs(np.mean(excess[1:])) < 1
