import numba
import numpy as np
import pytest

from coalkit.phylogeny.substitution import rate_table, set_rates
from coalkit.phylogeny.vector_math import log
from tests.analyses.demography import twins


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
    found = twins.walker_for(tree, rows, categories).log_likelihood()
    expected = twins.log_likelihood(tree, rows, categories)
    assert found == pytest.approx(expected, rel=1e-11 if categories == 1 else 1e-6)


@pytest.mark.parametrize(("tips", "categories"), [(9, 1), (30, 4), (1000, 2)])
def test_vectors_stay_true_through_every_move_and_do_not_underflow(tips, categories):
    rng = np.random.default_rng(tips)
    tree = twins.draw_genealogy(rng, tips, [0.3, 1, 2, 1])
    # With 1,000 tips, a random column's likelihood is far below the smallest floating-point number.
    rows = [row + "".join(rng.choice(list("ACGT"), 2)) for row in twins.evolve(rng, tree, 12, categories)]
    walker = twins.walker_for(tree, rows, categories)
    moves = {"times": 1, "shuffles": 1, "shape": 2, "free_scale": 2, "root": 2}
    found = walker.log_likelihood(3, **moves, interchanges=1.0, regrafts=30 / tips)
    assert (walker.tree.parent != tree.parent).any()
    assert (walker.tree.time[walker.tree.parent[:-1]] > walker.tree.time[:-1]).all()
    assert found == pytest.approx(twins.log_likelihood(walker.drawn(), rows, categories), rel=1e-6)
    assert (walker.work.partials.log_scale[tips - 2] < -1000) == (tips == 1000)


@numba.njit
def _rates(table, shape):
    rates = np.empty(table.shape[1])
    set_rates(rates, table, shape, 1.0)
    return rates


@pytest.mark.parametrize("categories", [2, 4, 16])
def test_interpolated_rates_are_within_their_stated_error(categories):
    table = rate_table(categories)
    for shape in np.geomspace(0.02, 200, 211):
        assert _rates(table, shape) == pytest.approx(twins.gamma_rates(shape, categories), abs=1e-5)


@numba.njit
def _logs(values):
    return np.array([log(value) for value in values])


def test_the_vectorised_logarithm_is_within_its_stated_error():
    values = np.append(np.geomspace(1e-300, 1e300, 2001), np.linspace(0.5, 2, 2001))
    assert _logs(values) == pytest.approx(np.log(values), abs=1e-13, rel=1e-15)
