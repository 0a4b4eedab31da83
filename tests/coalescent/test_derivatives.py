"""Gradients and information against finite differences."""

import numpy as np
import pytest

from coalkit.coalescent.exact.compact import compact_histories, predict_compact_cost
from coalkit.coalescent.exact.configuration_space import predict_cost
from coalkit.coalescent.exact.configurations import configuration_probabilities
from coalkit.coalescent.histories import evaluate
from coalkit.coalescent.packing import pack_loci
from coalkit.coalescent.sampling.engine import Tuning, draw
from coalkit.runtime.parallel import Workers
from tests.coalescent.cases import awkward_gene_trees, gene_tree, population_tree, random_population_tree


def differences(function, length, step=1e-6):
    """The last axis is over branches; the root's length is infinite, so its derivative comes out as zero."""
    moves = step * np.eye(len(length))
    return np.stack([(function(length + move) - function(length - move)) / (2 * step) for move in moves], -1)


def case(seed):
    if seed == "logarithmic":
        return population_tree("(A:0.1,B:0.3);"), pack_loci([gene_tree(f"((B,B),({'A,' * 70}B),A);")], 2)
    rng = np.random.default_rng(seed)
    tree = random_population_tree(rng, 2 + seed)
    return tree, pack_loci(awkward_gene_trees(rng, tree, 12, most_leaves=9), tree.num_populations)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, "logarithmic"])
def test_gradient_of_configurations(seed):
    tree, loci = case(seed)

    def run(length, with_gradient=False):
        moved, cost = tree.with_lengths(length), predict_cost(loci, tree)
        return configuration_probabilities(loci, np.arange(len(loci)), moved, cost, Workers(), with_gradient)

    expected = differences(lambda length: run(length)[0], tree.length)
    assert run(tree.length, True)[1] == pytest.approx(expected, abs=1e-6, rel=1e-6)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, "logarithmic"])
def test_score_and_information_of_histories(seed):
    tree, loci = case(seed)
    table = compact_histories(loci, np.arange(len(loci)), tree, predict_compact_cost(loci, tree), Workers())

    def at(length):
        return evaluate(table, loci.count, length, Workers(), with_information=True)[0]

    slopes = differences(lambda length: at(length).log_probability, tree.length)
    curvature = differences(lambda length: loci.count @ at(length).score, tree.length)
    assert at(tree.length).score == pytest.approx(slopes, abs=1e-6, rel=1e-6)
    assert at(tree.length).information == pytest.approx(-curvature, abs=1e-5, rel=1e-5)


@pytest.mark.parametrize("seed", [1, 2])
def test_draws_reweigh_to_nearby_lengths(seed):
    tree, loci = case(seed)
    chosen, nearby = np.arange(len(loci)), tree.length * 1.3
    exact = compact_histories(loci, chosen, tree, predict_compact_cost(loci, tree), Workers())
    drawn = draw(loci, chosen, tree, np.full(len(loci), 100_000), 1, Tuning(32, 4, 0.02, 30), Workers())
    expected, found = (
        evaluate(table, loci.count, nearby, Workers(), with_information=True)[0]
        for table in (exact, drawn.histories)
    )
    gap = np.abs(found.log_probability - expected.log_probability)
    assert (gap <= 4.5 * np.sqrt(found.variance) + 1e-4).all()
    assert loci.count @ found.score == pytest.approx(loci.count @ expected.score, abs=0.3, rel=0.05)
    assert found.information == pytest.approx(
        expected.information, abs=0.1 * np.abs(expected.information).max()
    )


@pytest.mark.parametrize("seed", range(4))
def test_branches_said_not_to_matter_have_no_slope(seed):
    rng = np.random.default_rng(seed)
    tree = random_population_tree(rng, 4)
    for gene in awkward_gene_trees(rng, tree, 40, most_leaves=6):
        if len(loci := pack_loci([gene], 4)):
            slope = configuration_probabilities(
                loci, np.arange(1), tree, predict_cost(loci, tree), Workers(), with_gradient=True
            )[1][0]
            assert slope[~loci.depends_on(tree)] == pytest.approx(0, abs=1e-10)


def test_the_branch_beside_a_lone_outgroup_matters_from_five_unrooted_leaves():
    tree = population_tree("(((A:1,B:1):1,C:1):1,D:1);")
    for text, matters in (("((A,B),C,D);", False), ("((A,B),(C,C),D);", True)):
        assert pack_loci([gene_tree(text, rooted=False)], 4).depends_on(tree)[5] == matters
