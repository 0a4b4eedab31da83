"""Support, intervals, the comparison of candidates, the check of fit and wild loci."""

import math

import numpy as np
import pytest
from scipy import stats

import coalkit
from benchmarks.simulated import clade_lengths, loaded_gene_trees, random_tree, shuffled
from coalkit import parse_newick
from coalkit.inference.sample import find_blocks
from coalkit.inference.uncertainty import student_quantile
from verification.model_violations import TREE, with_gene_flow


def triples(first, second, third):
    texts = ["((A,B),C);"] * first + ["((A,C),B);"] * second + ["((B,C),A);"] * third
    return loaded_gene_trees([parse_newick(text) for text in texts], rooted=True)


def test_support_is_the_bootstrap_of_the_commonest_triple():
    counts = np.random.default_rng(0).multinomial(100, [0.42, 0.33, 0.25], 20_000)
    best = counts.max(axis=1, keepdims=True)
    expected = ((counts == best)[:, 0] / (counts == best).sum(axis=1)).mean()
    result = coalkit.infer(triples(42, 33, 25), seed=1, bootstrap=4000)
    assert result.root_support == result.branches[-1].support == pytest.approx(expected, abs=0.04)


def test_interval_matches_the_binomial():
    low, high = coalkit.infer(triples(700, 150, 150), seed=1).branches[-1].interval
    discordant = stats.binomtest(300, 1000).proportion_ci()
    assert (low, high) == pytest.approx(
        (-math.log(1.5 * discordant.high), -math.log(1.5 * discordant.low)), abs=0.015
    )


def test_repeated_loci_in_one_block_do_not_narrow_the_interval(gene_trees):
    def width(copies):
        loaded = loaded_gene_trees([tree for tree in gene_trees[:60] for _ in range(copies)], rooted=True)
        loaded.positions[:] = [
            (f"chr{number // copies}", number, number + 1) for number in range(60 * copies)
        ]
        result = coalkit.infer(loaded, seed=1, check_fit=False)
        assert result.num_blocks == 60
        return sum(branch.interval[1] - branch.interval[0] for branch in result.branches)

    assert width(4) == pytest.approx(width(1), rel=0.15)


def test_blocks_shrink_when_there_would_be_too_few():
    assert len(set(find_blocks([("1", 10_000 * number, 0) for number in range(5000)]))) == 50
    assert 20 <= len(set(find_blocks([("1", 1000 * number, 0) for number in range(500)]))) <= 40
    assert list(find_blocks([None] * 3)) == [0, 1, 2]


@pytest.mark.parametrize("degrees", [5, 19, 200])
def test_student_quantile(degrees):
    assert student_quantile(0.975, degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=0.01)


def test_candidates_are_tested_and_their_loci_listed():
    trees = [parse_newick(text) for text in ("((A,C),B);", "((A,B),C);")]
    worse, better = coalkit.infer(triples(70, 20, 10), tree=trees, seed=1).candidates
    assert (better.difference, better.p_value) == (0, 1)
    assert worse.p_value < 0.01
    assert worse.log_likelihood == pytest.approx(100 * math.log(1 / 3), abs=0.01)
    assert set(better.favoured_by) == {f"tree {number}" for number in range(1, 71)}


def test_misfit_points_to_gene_flow_and_not_without_it():
    def misfit(rate):
        return coalkit.infer(
            with_gene_flow(rate, 1), tree=parse_newick(TREE), seed=1, bootstrap=0, check_fit=True
        ).misfit

    assert misfit(0).pairs == ()
    found = misfit(1)
    assert found.z[1, 2] == np.nanmax(found.z) > found.threshold
    assert {"B", "C"} <= set(found.worst_populations)


def test_wild_loci_are_left_out_of_the_fit_but_not_the_likelihood():
    truth, generator = random_tree(16, 10, seed=1), np.random.default_rng(1)
    tame = coalkit.simulate_gene_trees(truth, haplotypes=1, num_loci=120, seed=1)
    genes = [shuffled(tree, generator) for tree in tame[:3]] + tame[3:]

    def run(trees, **settings):
        return coalkit.infer(
            loaded_gene_trees(trees, rooted=True), tree=truth, seed=1, bootstrap=0, **settings
        )

    clean, robust, plain = run(tame[3:]), run(genes), run(genes, keep_outliers=True)
    assert (clean.outliers, robust.outliers, plain.outliers) == ((), ("tree 1", "tree 2", "tree 3"), ())
    assert clade_lengths(robust.tree) == pytest.approx(clade_lengths(clean.tree), rel=0.02, nan_ok=True)
    told = ~np.isnan(clean.tree.length)
    assert plain.tree.length[told].sum() < 0.85 * clean.tree.length[told].sum()
    assert robust.num_loci == 120
    assert robust.log_likelihood < plain.log_likelihood < clean.log_likelihood
