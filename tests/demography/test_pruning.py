import numba
import numpy as np
import pytest

from coalkit.demography.density import clock_at, log_density_change, set_clocks, set_multiplicities
from coalkit.demography.substitution import chance_of_any, rate_table, set_rates
from tests.demography import twins


@pytest.mark.parametrize("seed", range(12))
def test_likelihood_matches_matrix_exponentials(seed):
    rng = np.random.default_rng(seed)
    categories = (1, 4)[seed % 2]
    parameters = [10 ** rng.uniform(-3, 0.5), 0, 10 ** rng.uniform(-1, 2), 10 ** rng.uniform(-0.7, 1)]
    tree = twins.draw_genealogy(rng, 2 + seed, parameters)
    rows = [
        "".join(rng.choice(list(twins.ALLOWED)) if rng.random() < 0.1 else letter for letter in row)
        for row in twins.evolve(rng, tree, 60, categories)
    ]
    found = twins.iterate(twins.chain_for(tree, rows, categories), rng)["log_likelihood"]
    expected = twins.log_likelihood(tree, rows, categories)
    assert found == pytest.approx(expected, rel=1e-11 if categories == 1 else 1e-6)


@pytest.mark.parametrize(("tips", "categories"), [(9, 1), (30, 4), (1000, 2)])
def test_vectors_stay_true_through_every_move_and_do_not_underflow(tips, categories):
    rng = np.random.default_rng(tips)
    tree = twins.draw_genealogy(rng, tips, [0.3, 1, 2, 1])
    # With 1,000 tips, a random column's likelihood is far below the smallest floating-point number.
    rows = [row + "".join(rng.choice(list("ACGT"), 2)) for row in twins.evolve(rng, tree, 12, categories)]
    chain = twins.chain_for(tree, rows, categories)
    moves = {"times": 1, "shuffles": 1, "shape": 2, "free_scale": 2, "root": 2}
    found = twins.iterate(chain, rng, 3, **moves, interchanges=1.0, regrafts=30)["log_likelihood"]
    assert (chain.tree.parent != tree.parent).any()
    assert (chain.tree.time[chain.tree.parent[:-1]] > chain.tree.time[:-1]).all()
    assert found == pytest.approx(twins.log_likelihood(chain.tree, rows, categories), rel=1e-6)
    assert (chain.partials.log_scale[2 * tips - 2] < -1000) == (tips == 1000)


def test_the_approximant_for_short_branches_is_exact_to_rounding():
    for expected in np.geomspace(1e-14, 5, 300):
        assert chance_of_any.py_func(expected) == pytest.approx(-np.expm1(-expected), rel=1e-15, abs=0)


@numba.njit
def _rates(table, shape):
    rates = np.empty(table.shape[1])
    set_rates(rates, table, shape)
    return rates


@pytest.mark.parametrize("categories", [2, 4, 16])
def test_interpolated_rates_are_within_their_stated_error(categories):
    table = rate_table(categories)
    for shape in np.geomspace(0.02, 200, 211):
        assert _rates(table, shape) == pytest.approx(twins.gamma_rates(shape, categories), abs=1e-5)


@numba.njit
def _density_terms(tree, node, time):
    clocks, multiplicities = np.empty(len(tree.time) // 2), np.empty(len(tree.time) // 2)
    set_clocks(tree, clocks)
    set_multiplicities(clocks, multiplicities)
    change = log_density_change(tree, clocks, node, time, clock_at(time, tree.parameters[1]))
    return clocks, multiplicities, change


@pytest.mark.parametrize("growth", [0.0, 30.0, -0.5])
def test_coalescent_density_needs_no_sorting(growth):
    rng = np.random.default_rng(1)
    tree = twins.draw_genealogy(rng, 15, [0.1, growth, 2, 1])
    tree.time[17] = tree.time[18]
    before = twins.log_coalescent_density(tree.time[15:], 0.1, growth)
    for node in range(15, 29):
        moved = tree.time.copy()
        moved[node] = rng.uniform(0, 1.2 * tree.time[-1])
        clocks, multiplicities, change = _density_terms(tree, node, moved[node])
        assert change == pytest.approx(twins.log_coalescent_density(moved[15:], 0.1, growth) - before)
    assert growth * tree.time.sum() - 14 * np.log(0.1) - clocks @ multiplicities / 0.1 == pytest.approx(
        before
    )


def test_a_node_that_stays_changes_nothing_and_one_whose_clock_overflows_is_rejected():
    tree = twins.draw_genealogy(np.random.default_rng(1), 15, [0.1, 30.0, 2, 1])
    assert _density_terms(tree, 20, tree.time[20])[2] == 0
    assert not _density_terms(tree, 28, 1e3)[2] > -np.inf
