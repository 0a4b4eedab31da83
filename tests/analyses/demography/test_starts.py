import numpy as np
import pytest

from coalkit.formats.trees.newick import parse_newick
from coalkit.models.phylogram import Phylogram, from_tree, reroot
from coalkit.phylogeny.dating import node_times, root_by_dates
from coalkit.phylogeny.distances import sequence_distances
from coalkit.phylogeny.genealogy import from_children
from coalkit.phylogeny.sites import find_patterns, resample
from coalkit.phylogeny.tree_search import improve
from tests.analyses.demography import twins
from tests.models.phylograms import path_lengths, random_phylogram, splits, tips_below


def test_distances_use_only_the_sites_that_both_sequences_have():
    sites = find_patterns(twins.alignment_of(["AAAAAAAACC", "AAAAAAAG--", "RAAAAAYACT"]))
    shares = np.array([[0, 1 / 8, 2 / 10], [1 / 8, 0, 2 / 8], [2 / 10, 2 / 8, 0]])
    found = sequence_distances(sites, np.random.default_rng(0))
    assert found == pytest.approx(-0.75 * np.log(1 - shares / 0.75), abs=1e-4)


def test_a_replicate_has_as_many_columns_and_the_same_expected_patterns():
    rng = np.random.default_rng(0)
    sites = find_patterns(twins.alignment_of(["A" * 100, "A" * 80 + "C" * 20]))
    replicates = [resample(sites, rng) for _ in range(300)]
    variable = [replicate.num_variable() for replicate in replicates]
    assert {replicate.num_columns for replicate in replicates} == {100}
    assert (np.mean(variable), np.std(variable)) == pytest.approx((20, 4), abs=0.7)


def test_interchanges_mend_a_wrong_tree_and_lengths_are_recovered():
    rng = np.random.default_rng(3)
    truth = random_phylogram(rng, 7)

    def as_genealogy(tree):
        return twins.drawn(tree.children, -(tree.length @ ancestors(tree)), np.array([1, 0, 4.0, 1]))

    def ancestors(tree):
        below = tips_below(tree)
        return (below[:, None, :] >= below[None, :, :]).all(axis=2)

    rows = twins.evolve(rng, as_genealogy(truth), 3000)
    sites = find_patterns(twins.alignment_of(rows))
    wrong = Phylogram(np.where(truth.children >= 7, truth.children, (truth.children + 1) % 7), truth.length)
    wrong.children[:7] = -1
    assert splits(wrong) != splits(truth)
    assert splits(improve(wrong, sites, twins.RATE_TABLES[1], rearrange=False)[0]) == splits(wrong)
    found, parameters = improve(wrong, sites, twins.RATE_TABLES[1], rearrange=True)
    assert splits(found) == splits(truth)
    assert parameters.kappa == pytest.approx(4, rel=0.1)
    assert path_lengths(found) == pytest.approx(path_lengths(truth), abs=0.03)


def test_polytomies_and_one_child_nodes_become_a_dated_binary_tree():
    rng = np.random.default_rng(0)
    given = parse_newick("((((a:1):2,b:1,c:1,d:0):1,e:4):7);")
    tree = from_tree(given, {name: tip for tip, name in enumerate("abcde")}, rng)
    assert path_lengths(tree)[0].tolist() == [0, 4, 4, 3, 8]
    dated = from_children(tree.children, node_times(tree, np.zeros(5), 1e-6, rng))
    assert (dated.time[dated.parent[:-1]] > dated.time[:-1]).all()
    assert dated.time[-1] == pytest.approx(13 / 5, abs=1e-4)


def test_dates_find_the_root_and_the_rate_of_a_clocklike_tree():
    rng = np.random.default_rng(1)
    ages = rng.uniform(0, 30, 20)
    truth = twins.draw_dated(rng, ages, [0.0], [10.0])
    tree = Phylogram(truth.children, 0.002 * (truth.time[truth.parent] - truth.time))
    rooted, rate = root_by_dates(reroot(tree, 3), ages, None)
    assert rate == pytest.approx(0.002, rel=0.03)
    sides = [{tips_below(each)[child].tobytes() for child in each.children[-1]} for each in (rooted, tree)]
    assert sides[0] == sides[1]
