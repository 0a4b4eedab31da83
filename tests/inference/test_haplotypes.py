"""From haplotypes to lengths: subsampling, dissolving, replicates and the correction of bias."""

import random

import numpy as np
import pytest

import coalkit
from benchmarks.simulated import loaded_gene_trees, loaded_haplotypes, missed_clades
from coalkit.inference.replicates import draw_genealogy, simulate_like
from coalkit.inference.sample import DISSOLVED, take_sample
from coalkit.trees.population_tree import from_named

THREE = coalkit.parse_newick("((A:0.2,B:0.2):0.3,C:0.5);")
MODEL = from_named(THREE, {"A": 0, "B": 1, "C": 2})


def haplotypes(tree, count, loci, theta, polarised=False):
    simulated = coalkit.simulate_haplotypes(
        tree, haplotypes=count, num_loci=loci, theta=theta, seed=5, locus_length=None, polarised=polarised
    )
    return loaded_haplotypes(simulated, tree)


def test_genealogies_follow_the_coalescent():
    stream = random.Random(1)
    drawn = [draw_genealogy(MODEL, [1, 1, 1], stream) for _ in range(6000)]
    assert np.mean([parent[0] == parent[1] for parent, _ in drawn]) == pytest.approx(
        1 - 2 / 3 * np.exp(-0.3), abs=0.025
    )
    # Two lineages of one population are a unit of time apart on average, whichever branch they meet on.
    assert np.mean([draw_genealogy(MODEL, [2], stream)[1][0] for _ in range(6000)]) == pytest.approx(
        1, abs=0.05
    )


@pytest.mark.parametrize("polarised", [False, True])
@pytest.mark.parametrize("theta", [1, 10])
def test_replicates_are_as_resolved_as_the_data(theta, polarised):
    sample = take_sample(haplotypes(THREE, 4, 300, theta, polarised), 1, None, None)
    replicate = simulate_like(sample, MODEL, 900, 1, sample.most_clades, major_allele=False)
    assert replicate.resolved_edges / 3 == pytest.approx(sample.resolved_edges, rel=0.06)
    assert replicate.loci.unrooted.all() != polarised


def test_the_correction_removes_the_excess_length():
    result = coalkit.infer(haplotypes(THREE, 3, 1500, theta=8), seed=1, bootstrap=0)
    assert missed_clades(result.tree, THREE) == 0
    assert sum(branch.uncorrected_length for branch in result.branches) > 1.2 * 1.07
    assert sum(branch.length for branch in result.branches) == pytest.approx(1.2, rel=0.06)
    assert result.length_correction < 0.95


def test_subsamples_share_their_locus_weight():
    sample = take_sample(haplotypes(THREE, 7, 12, theta=20), 1, 3, None)
    assert (sample.trees_per_locus, len(sample.gene_trees), sample.num_loci) == (3, 36, 12)
    assert (sample.loci.graphs.lineages == 3).all()
    assert sample.loci.count.sum() == pytest.approx(12)
    assert sample.per_locus(np.ones(len(sample.loci))) == pytest.approx(1)


def test_dissolving_takes_the_smallest_clades_and_ignores_their_order():
    tree = coalkit.parse_newick("((A,A),(B,B),(C,C),(D,D,D),((E,E),E,E));")
    survivors = []
    for seed in range(30):
        sample = take_sample(loaded_gene_trees([tree], rooted=True), seed, None, 3)
        (simple,) = sample.gene_trees
        nested = simple.taxon[(simple.taxon >= 0) & (simple.parent != len(simple.parent) - 1)]
        assert sample.summary[DISSOLVED] == 2
        assert {3, 4} < set(nested)
        survivors.append(min(nested))
    assert set(survivors) == {0, 1, 2}
