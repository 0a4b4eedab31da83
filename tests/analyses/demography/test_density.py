from collections import namedtuple

import numba
import numpy as np
import pytest
from scipy import stats

from coalkit.analyses.demography.mcmc.density import log_coalescent, log_density_change
from coalkit.analyses.demography.mcmc.random_draws import binomial, gamma, normal
from coalkit.analyses.demography.model.curve import Curve, clock_at, time_at, update_curve
from tests.analyses.demography import twins

HISTORIES = {
    "constant": ([0.0], [0.1], 0.0),
    "growth": ([0.0], [0.1], 30.0),
    "decline": ([0.0], [0.1], -0.5),
    "skygrid": ([0.0, 0.01, 0.03, 0.1], [0.1, 0.5, 0.02, 0.2], 0.0),
}
# The fields of a locus that its density depends on.
Coalescent = namedtuple("Coalescent", "tree curve inheritance dated clocks order")


def coalescent_of(tree, knots, sizes, growth, inheritance=1.0):
    curve = Curve(np.array(knots), np.array(sizes), np.array([growth]), *np.zeros((2, len(knots))))
    nodes = len(tree.time)
    return Coalescent(
        tree, curve, inheritance, bool(tree.time[: nodes // 2 + 1].any()), np.zeros(nodes), np.arange(nodes)
    )


@numba.njit
def _terms(coalescent, node, time):
    update_curve(coalescent.curve)
    density = log_coalescent(coalescent)
    change = log_density_change(coalescent, node, time)
    return density, change, time_at(coalescent.curve, clock_at(coalescent.curve, time))


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize(
    ("span", "inheritance"), [(0, 1.0), (0.05, 0.25)], ids=["undated", "dated mitochondria"]
)
def test_the_density_and_its_changes_match_the_integral(history, span, inheritance):
    rng, (knots, sizes, growth) = np.random.default_rng(1), HISTORIES[history]
    own = knots, np.multiply(sizes, inheritance), growth
    tree = twins.draw_dated(rng, rng.uniform(0, span, 12).round(2), *own)
    coalescent = coalescent_of(tree, knots, sizes, growth, inheritance)
    before = twins.log_coalescent_density(tree.time, *own)
    for node in range(0 if span else 12, 23):
        moved = tree.time.copy()
        floor = tree.time[tree.children[node]].max() if node >= 12 else 0
        moved[node] = rng.uniform(floor, tree.time[tree.parent[node]] * (1.2 if node == 22 else 1))
        density, change, same_time = _terms(coalescent, node, moved[node])
        assert density - 11 * np.log(inheritance) == pytest.approx(before)
        assert change == pytest.approx(twins.log_coalescent_density(moved, *own) - before, abs=1e-9)
        assert same_time == pytest.approx(moved[node])


def test_a_node_that_stays_changes_nothing_and_one_whose_clock_overflows_is_rejected():
    tree = twins.draw_dated(np.random.default_rng(1), np.zeros(15), *HISTORIES["growth"])
    coalescent = coalescent_of(tree, *HISTORIES["growth"])
    assert _terms(coalescent, 20, tree.time[20])[1] == 0
    assert not _terms(coalescent, 28, 1e3)[1] > -np.inf


@numba.njit
def _draws(trials, chance, rng):
    return [(binomial(trials, chance, rng), gamma(float(trials), rng), normal(rng)) for _ in range(20_000)]


@pytest.mark.parametrize(("trials", "chance"), [(1, 0.5), (7, 0.3), (60, 0.9), (5000, 0.001), (5000, 0.4)])
def test_random_draws_have_their_laws(trials, chance):
    counts, gammas, normals = np.transpose(
        _draws(trials, chance, np.random.SeedSequence(1).generate_state(8, np.uint64))
    )
    law = stats.binom(trials, chance)
    spread = law.cdf(counts) - np.random.default_rng(0).random(len(counts)) * law.pmf(counts)
    for quantiles in (spread, stats.gamma.cdf(gammas, trials), stats.norm.cdf(normals)):
        assert stats.kstest(quantiles, "uniform").pvalue > 1e-3
