import numpy as np
import pytest

from coalkit.evidence.comparison import Difference
from coalkit.evidence.interface import Fit


@pytest.mark.parametrize(
    ("gain", "error", "exceeds", "may_exceed"),
    [(1.3, 0.1, True, True), (1.1, 0.1, False, True), (0.9, 0.1, False, True), (0.7, 0.1, False, False)],
)
def test_a_gain_is_above_a_level_below_it_or_undecided(gain, error, exceeds, may_exceed):
    difference = Difference(gain, error, np.array([gain]))
    assert (difference.exceeds(1), difference.may_exceed(1)) == (exceeds, may_exceed)


@pytest.mark.parametrize("gain", [-1e-9, 1e-9])
def test_an_exact_gain_is_never_undecided(gain):
    difference = Difference(gain, 0.0, np.array([gain]))
    assert difference.exceeds(0) == difference.may_exceed(0) == (gain > 0)


def test_equal_models_seldom_seem_to_differ():
    rng = np.random.default_rng(1)
    pairs = [
        [Fit(None, rng.normal(0, error), error, np.zeros(1)) for error in (0.3, 0.4)] for _ in range(4000)
    ]
    assert np.mean([one.against(other).exceeds(0) for one, other in pairs]) == pytest.approx(0.023, abs=0.008)


def test_spread_is_that_of_the_total_among_data_sets():
    by_block = np.random.default_rng(1).normal(5, 2, 2500)
    assert Difference(by_block.sum(), 0.0, by_block).spread == pytest.approx(100, rel=0.05)
