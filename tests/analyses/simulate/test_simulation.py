"""Simulations against closed forms, within four standard errors."""

import math

import numpy as np
import pytest
from scipy.special import exp1

from coalkit import InputError, parse_newick, simulate_gene_trees, simulate_haplotypes
from coalkit.data.haplotypes.phylogeny import perfect_phylogeny


def assert_mean(values, expected):
    assert abs(np.mean(values) - expected) < 4 * np.std(values) / math.sqrt(len(values))


def draw(newick, haplotypes=1, **options):
    return simulate_gene_trees(parse_newick(newick), haplotypes=haplotypes, num_loci=2000, seed=1, **options)


@pytest.mark.parametrize(
    ("newick", "inner"),
    [
        ("((A:1,B:1):0.5,C:1.5);", 0.5),
        ("((A:0,B:3):1,C:0);", 1),
        ("(((A:2,B:0.1):0.2):0.3,C:9):4;", 0.5),
        ("((A:1,B:1):0,C:1);", 0),
        ("('x y':0,'1':0,'é-':0);", 0),
    ],
)
def test_three_populations_agree_with_their_tree_as_theory_says(newick, inner):
    trees = draw(newick)
    assert all(tree.rooted and tree.leaf_names() == parse_newick(newick).leaf_names() for tree in trees)
    assert_mean([tree.parent[0] == tree.parent[1] for tree in trees], 1 - 2 / 3 * math.exp(-inner))


def test_each_leaf_of_a_tree_without_a_clock_has_its_own_length():
    for first, length in ((0, 0.2), (2, 1.5)):
        trees = draw("(A:0.2,B:1.5);", haplotypes=2)
        merged = [
            tree.parent[first] == tree.parent[first + 1] and tree.length[first] < length for tree in trees
        ]
        assert_mean(merged, 1 - math.exp(-length))


def test_migration_is_on_the_scale_of_ms():
    # Two lineages on two islands meet at rate M, and the mean time within an island is 2.
    assert_mean([tree.length[0] for tree in draw("(A:1000,B:1000);", migration=0.5)], 2 + 1 / 0.5)


def test_growth_is_on_the_scale_of_ms():
    rate = 4 / 2
    assert_mean(
        [tree.length[0] for tree in draw("(A:0,B:0);", growth=4)], math.exp(1 / rate) * exp1(1 / rate) / rate
    )


@pytest.mark.parametrize("recombination", [0, 5])
def test_site_frequencies_are_theta_over_i(recombination):
    tree = parse_newick("(A:0,B:0);")
    loci = simulate_haplotypes(
        tree, haplotypes=3, num_loci=1000, theta=4, recombination=recombination, seed=1
    )
    for carriers in range(1, 6):
        assert_mean([np.sum(locus.alleles.sum(axis=1) == carriers) for locus in loci], 4 / carriers)
    assert any(perfect_phylogeny(locus).conflicting_sites for locus in loci) == bool(recombination)


def test_recombination_is_on_the_scale_of_ms():
    # Hudson (1983): the variance of the differences between two haplotypes.
    theta, rho = 20, 4
    distance = (np.arange(1000) + 0.5) / 1000
    covariance = np.mean(
        2 * (1 - distance) * (rho * distance + 18) / ((rho * distance) ** 2 + 13 * rho * distance + 18)
    )
    loci = simulate_haplotypes(
        parse_newick("(A:0,B:0);"), haplotypes=1, num_loci=8000, theta=theta, recombination=rho, seed=1
    )
    assert_mean([(len(locus.alleles) - theta) ** 2 for locus in loci], theta + theta**2 * covariance)


def test_crowded_sites_get_distinct_bases():
    tree = parse_newick("(A:0,B:0);")
    for locus in simulate_haplotypes(tree, haplotypes=20, num_loci=20, theta=20, locus_length=200, seed=1):
        assert (np.diff(locus.site_positions, prepend=-1, append=200) > 0).all()
    with pytest.raises(InputError, match="raise --locus-length"):
        simulate_haplotypes(tree, haplotypes=20, num_loci=1, theta=20, locus_length=5, seed=1)


@pytest.mark.parametrize(
    ("newick", "options", "message"),
    [
        ("((A:1,B):1,C:1);", {}, "'B' has no length"),
        ("((A:1,B:1):-1,C:1);", {}, "inner branch has length -1"),
        ("(A:1,A:1);", {}, "repeats 'A'"),
        ("[&U] (A:1,B:1,C:1);", {}, "unrooted"),
        ("((A:50,B:1):50,C:1000);", {"growth": 100, "haplotypes": 2}, "lower --growth"),
        ("(A:1,B:1);", {"growth": math.nan}, "growth must be"),
        ("(A:1,B:1);", {"haplotypes": 10**9}, "the limit"),
    ],
)
def test_bad_requests(newick, options, message):
    with pytest.raises(InputError, match=message):
        draw(newick, **options)
