"""Support is the least of its parts, and agrees with the rest of the result."""

import numpy as np
import pytest

import coalkit
from coalkit.analyses.infer.assessment.support import Shares, proportion_intervals, support_parts
from coalkit.models.branch import support_of
from harness.genotypes import History, Pulse, linked_snps, random_history, with_pulses

BELOW_AN_INTERVAL_FROM_ZERO = 0.88


def least(parts):
    return min(part for part in vars(parts).values() if part is not None)


def test_a_proportion_whose_interval_reaches_zero_is_never_well_supported():
    proportion = np.linspace(0, 0.5, 200)
    ends, drop = proportion_intervals(proportion, np.full(200, 0.08), 50)
    support = np.array(list(map(support_of, support_parts(Shares(np.ones(200)), drop))))
    reaches_zero = ends[:, 0] == 0
    assert support[reaches_zero].max() < BELOW_AN_INTERVAL_FROM_ZERO and support[~reaches_zero].min() > 0.87


@pytest.mark.parametrize("seed", range(8))
def test_a_graph_from_little_data_does_not_contradict_itself(seed):
    history = with_pulses(random_history(5, 0.3, seed), 1, seed)
    result = linked_snps(history, 6, 150, 3, seed).infer(admixture=2, outgroup="O", bootstrap=40)
    tested = [each for each in (*result.branches, *result.admixture) if each.support is not None]
    assert len(tested) >= 4
    for claim in tested:
        assert claim.support == least(claim.support_parts)
        assert claim.interval[0] != 0 or claim.support < BELOW_AN_INTERVAL_FROM_ZERO
    assert all(each.direction_support <= each.support for each in result.admixture)
    assert max(each.log_likelihood for each in result.best_trees) == result.log_likelihood


def test_a_tree_that_ignores_gene_flow_is_not_sure_of_what_that_could_have_made():
    ages = coalkit.Tree(
        np.array([5, 5, 6, 6, 8, 7, 7, 8, -1]),
        np.array([0.2, 0.2, 0.2, 0.2, 0.9, 0.4, 0.4, 0.3, np.nan]),
        (*"ABCDO", *[""] * 4),
    )
    snps = linked_snps(History(ages, np.ones(9), (Pulse(0.02, 1, 2, 0.5),)), 4, 600, 8, 1)
    result = snps.infer(phased=True, evidence="haplotypes", outgroup="O", bootstrap=100)
    with_hybrid = min(
        (each for each in result.branches[5:] if "B" in each.populations),
        key=lambda each: len(each.populations),
    )
    assert with_hybrid.support == with_hybrid.support_parts.gene_flow < 0.9
    assert any("show gene flow (into B)" in each for each in result.warnings)
