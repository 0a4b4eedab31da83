import numpy as np

import coalkit
from benchmarks.simulated import loaded_haplotypes, random_tree
from coalkit.coalescent.histories import evaluate
from coalkit.inference import fitting
from coalkit.inference.problem import Problem
from coalkit.inference.sample import take_sample
from coalkit.inference.start import distance_tree
from coalkit.parallel import Workers


def test_rounds_of_fitting_a_flat_likelihood_do_not_climb_its_noise():
    truth, workers = random_tree(24, 0.1, 1), Workers()
    loci = coalkit.simulate_haplotypes(truth, haplotypes=1, num_loci=30, theta=5, seed=1, polarised=False)
    sample = take_sample(loaded_haplotypes(loci, truth), 1, None, 5)
    problem = Problem(sample.loci, seed=1)
    start = distance_tree(sample.gene_trees, 24, 0)
    tree = fitting.fit_lengths(problem, start, fitting.Effort(32, 4, 0), workers).tree
    excess = []
    for step in range(8):
        fit = fitting.fit_lengths(problem, tree, fitting.Effort(32, 1, step + 1), workers)
        tree, fresh = fitting.sample(problem, fit.tree, 256, step, workers)
        found = evaluate(fresh.histories, problem.loci.count, tree.length, workers)[0]
        excess.append(fit.total - found.total(problem.loci.count))
    assert abs(np.mean(excess)) < 1
