"""Support, intervals, the comparison of candidates, the check of fit and outliers."""

import math

import numpy as np
import pytest
from scipy import stats

import coalkit
from coalkit import parse_newick
from coalkit.evidence.gene_trees.prepare.dataset import find_blocks
from coalkit.statistics.significance import student_quantile
from harness.gene_flow import TREE, with_gene_flow
from harness.simulated import clade_lengths, loaded_gene_trees, random_tree, shuffled


def triples(first, second, third):
    texts = ["((A,B),C);"] * first + ["((A,C),B);"] * second + ["((B,C),A);"] * third
    return loaded_gene_trees([parse_newick(text) for text in texts], rooted=True)


def test_support_is_the_lesser_of_the_bootstrap_and_the_likelihood_weight():
    counts = np.random.default_rng(0).multinomial(100, [0.45, 0.42, 0.13], 20_000)
    best = counts.max(axis=1, keepdims=True)
    bootstrap = ((counts == best)[:, 0] / (counts == best).sum(axis=1)).mean()

    def weight(*observed):
        gains = [
            each * math.log(3 * each / 100) + (100 - each) * math.log(1.5 - 1.5 * each / 100)
            for each in observed
        ]
        odds = np.exp(np.where(np.array(observed) > 100 / 3, gains, 0))
        return odds[0] / odds.sum()

    assert bootstrap < weight(45, 42, 13)
    for observed, expected in ((45, 42, 13), bootstrap), ((42, 29, 29), weight(42, 29, 29)):
        result = coalkit.infer(triples(*observed), seed=1, bootstrap=4000)
        assert result.root_support == result.branches[-1].support == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("seed", range(6))
def test_support_agrees_with_runners_up_and_intervals(seed):
    truth = random_tree(7, 0.4, seed)
    genes = coalkit.simulate_gene_trees(truth, haplotypes=2, num_loci=40, seed=seed)
    result = coalkit.infer(loaded_gene_trees(genes, rooted=True), seed=1, check_fit=False, best_trees=20)
    for branch in result.branches[7:]:
        clade = frozenset(branch.populations)
        gaps = [
            each.difference
            for each in result.best_trees
            if clade not in clade_lengths(parse_newick(each.tree))
        ]
        assert branch.support <= 1 / (1 + math.exp(max(gaps, default=-math.inf))) + 0.02
        assert branch.support < 0.95 or branch.interval[0] > 0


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
    assert len(set(find_blocks([("1", 10_000 * number, 0) for number in range(5000)]))) == 48
    assert 20 <= len(set(find_blocks([("1", 1000 * number, 0) for number in range(500)]))) <= 40
    assert list(find_blocks([None] * 3)) == [0, 1, 2]


@pytest.mark.parametrize("degrees", [1, 2, 5, 19, 200])
def test_student_quantile(degrees):
    assert student_quantile(0.975, degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-9)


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


def test_outliers_are_left_out_of_the_fit_but_not_the_likelihood():
    truth, generator = random_tree(16, 10, seed=1), np.random.default_rng(1)
    ordinary = coalkit.simulate_gene_trees(truth, haplotypes=1, num_loci=120, seed=1)
    genes = [shuffled(tree, generator) for tree in ordinary[:3]] + ordinary[3:]

    def run(trees, **settings):
        return coalkit.infer(
            loaded_gene_trees(trees, rooted=True), tree=truth, seed=1, bootstrap=0, **settings
        )

    clean, robust, plain = run(ordinary[3:]), run(genes), run(genes, keep_outliers=True)
    assert (clean.outliers, robust.outliers, plain.outliers) == ((), ("tree 1", "tree 2", "tree 3"), ())
    assert clade_lengths(robust.tree) == pytest.approx(clade_lengths(clean.tree), rel=0.02, nan_ok=True)
    known = ~np.isnan(clean.tree.length)
    assert plain.tree.length[known].sum() < 0.85 * clean.tree.length[known].sum()
    assert robust.num_loci == 120
    assert robust.log_likelihood < plain.log_likelihood < clean.log_likelihood


def test_with_outliers_every_listed_log_likelihood_is_that_trees_own():
    truth, generator = random_tree(10, 14, seed=2), np.random.default_rng(1)
    genes = coalkit.simulate_gene_trees(truth, haplotypes=1, num_loci=120, seed=1)
    genes[:3] = [shuffled(tree, generator) for tree in genes[:3]]
    # A bound keeps every length in the Newick, where `prob` can read it.
    loaded = loaded_gene_trees(genes, rooted=True)
    searched = coalkit.infer(loaded, seed=1, bootstrap=0, max_length=8)
    trees = [parse_newick(each.tree) for each in searched.best_trees]
    compared = coalkit.infer(loaded, tree=trees, seed=1, bootstrap=0, max_length=8)
    assert searched.outliers and compared.outliers == searched.outliers
    assert compared.log_likelihood == pytest.approx(compared.candidates[0].log_likelihood)
    for listed in (searched.best_trees, compared.candidates):
        for each in listed:
            own = coalkit.gene_tree_probabilities(genes, tree=parse_newick(each.tree)).log_likelihood
            assert each.log_likelihood == pytest.approx(own, abs=0.05 + 4 * each.standard_error)
            assert each.difference == pytest.approx(each.log_likelihood - listed[0].log_likelihood)
        assert max(abs(each.difference - each.difference_without_outliers) for each in listed) > 1
