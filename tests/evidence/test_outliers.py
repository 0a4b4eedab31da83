import itertools

import numpy as np
import pytest

import coalkit
from coalkit.evidence.gene_trees.prepare import outliers
from coalkit.evidence.gene_trees.prepare.dataset import prepare_dataset
from coalkit.evidence.gene_trees.summaries.distances import distance_tree
from harness.simulated import loaded_gene_trees, random_tree, shuffled


def found_in(height, num_shuffled, seed, num_loci=100):
    genes = coalkit.simulate_gene_trees(
        random_tree(20, height, seed), haplotypes=1, num_loci=num_loci, seed=seed
    )
    generator = np.random.default_rng(seed)
    genes[:num_shuffled] = [shuffled(tree, generator) for tree in genes[:num_shuffled]]
    dataset = prepare_dataset(loaded_gene_trees(genes), seed, None, None)
    return np.flatnonzero(
        outliers.find_outliers(dataset, distance_tree(dataset.gene_trees, dataset.num_populations, 0))
    ).tolist()


def test_shuffled_loci_are_found_and_no_others():
    assert found_in(20, 4, seed=1) == [0, 1, 2, 3]


def test_clean_data_seldom_lose_a_locus():
    assert sum(bool(found_in(10, 0, seed)) for seed in range(30)) <= 2


def test_at_most_a_tenth_are_left_out_and_none_of_few():
    assert len(found_in(40, 12, seed=1)) == 10
    assert found_in(40, 1, seed=1, num_loci=19) == []


@pytest.mark.parametrize("chance", [0.2, 0.01, 1e-4])
def test_the_threshold_matches_enumeration(chance):
    rate, steps = np.array([0.05, 0.2, 0.1, 0.02, 0.15]), np.array([30, 16, 23, 39, 19])
    broken = np.array(list(itertools.product([0, 1], repeat=5)))
    chances, totals = np.where(broken, rate, 1 - rate).prod(axis=1), broken @ steps
    wanted = next(level for level in itertools.count() if chances[totals >= level].sum() <= chance)
    assert outliers._threshold(rate, steps, chance) == wanted
