import math

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize

from coalkit.coalescent.histories import Likelihood
from coalkit.evidence.gene_trees.fit.optimiser import ClockHeights, FreeLengths, maximise, positive_definite
from tests.coalescent.cases import random_population_tree

ONE = np.ones(1)


def quadratic(peak, curvature, variance=lambda length: 0.0):
    def at(length):
        away = length - peak
        value, noise = np.array([-away @ curvature @ away / 2]), np.array([variance(length)])
        return Likelihood(value, noise, np.zeros(1), (-curvature @ away)[None], curvature)

    return at


def free(start):
    return FreeLengths(start, np.arange(len(start)), np.full(len(start), 0.05), 1e-6, 2.0)


@pytest.mark.parametrize("seed", range(20))
def test_finds_what_a_general_optimiser_finds_within_the_bounds(seed):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(9, 6))
    at, start = quadratic(rng.uniform(-0.5, 2.5, 6), 20 * factor.T @ factor), np.full(6, 0.3)
    found = maximise(at, ONE, free(start), at(start), math.inf, 1e-8)
    wanted = minimize(lambda length: -at(length).total(ONE), start, bounds=[(1e-6, 2)] * 6, tol=1e-12)
    assert found.likelihood.total(ONE) == pytest.approx(-wanted.fun, abs=1e-3)
    assert found.gain == pytest.approx(-wanted.fun - at(start).total(ONE), abs=1e-3)


def test_no_length_moves_beyond_its_reach():
    at, start = quadratic(np.array([1.9, 0.0]), 100 * np.eye(2)), np.array([0.15, 0.95])
    found = maximise(at, ONE, free(start), at(start), 1.0, 1e-6)
    assert found.length + 0.05 == pytest.approx([0.2 * math.e, 1 / math.e])


def test_a_gain_that_comes_with_more_noise_than_itself_is_not_taken():
    start = np.array([0.3, 0.3])
    at = quadratic(start + 0.5, np.eye(2), lambda length: 25 * ((length - start) ** 2).sum())
    assert maximise(at, ONE, free(start), at(start), math.inf, 1e-4).length == pytest.approx(start)


@pytest.mark.parametrize("seed", range(5))
def test_clock_heights_are_ultrametric_and_have_the_right_derivative(seed):
    rng = np.random.default_rng(seed)
    tree = random_population_tree(rng, 6)
    clock, point = ClockHeights(tree, 1e-9, 50), -rng.uniform(0.1, 1, 5)
    depths = tree.membership()[:, :-1] @ clock.lengths(point)[:-1]
    assert depths == pytest.approx(math.exp(point[-1]))
    numeric = approx_fprime(point, lambda each: clock.lengths(each)[:-1])
    assert clock.jacobian(point)[:-1] == pytest.approx(numeric, abs=1e-6)


def test_positive_definite_mends_only_what_needs_it():
    sound = np.array([[4.0, 1.0], [1.0, 9.0]])
    assert positive_definite(sound) == pytest.approx(sound)
    assert np.linalg.eigvalsh(positive_definite(np.array([[1.0, 3.0], [3.0, 1.0]]))) == pytest.approx([2, 4])
