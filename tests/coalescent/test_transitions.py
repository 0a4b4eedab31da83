import math

import mpmath
import numpy as np
import pytest

from coalkit.coalescent.transitions import tabulate_transitions
from tests.coalescent.twins import pairs, sequence_chance


def squares(length, fewest, most):
    table = tabulate_transitions(np.array([float(length)]), np.array([fewest]), np.array([most]))
    width = most - fewest + 1
    return table.log_chance.reshape(width, width), table.slope.reshape(width, width)


@pytest.mark.parametrize("length", [1e-30, 1e-9, 1e-3, 0.1, 1.0, 7.0, 50.0, 1e3])
@pytest.mark.parametrize(("fewest", "most"), [(0, 2), (0, 12), (1, 50), (25, 40), (1, 130), (990, 1000)])
def test_chances_and_slopes_match_high_precision(length, fewest, most):
    log_chance, slope = squares(length, fewest, most)
    low, middle = max(fewest, 1), (fewest + most + 1) // 2
    for entering, leaving in {(most, low), (most, middle), (most, most), (middle, low), (low + 1, low)}:
        chance, here = sequence_chance(entering, leaving, length), (entering - fewest, leaving - fewest)
        gain = sequence_chance(entering, leaving + 1, length) / chance if leaving < entering else 0
        assert log_chance[here] == pytest.approx(float(mpmath.log(chance)), abs=1e-9, rel=1e-13)
        assert slope[here] == pytest.approx(float(gain - pairs(leaving)), abs=1e-9, rel=1e-8)


@pytest.mark.parametrize("length", [0, 1e-5, 0.02, 50, math.inf])
def test_rows_of_a_large_table_are_distributions(length):
    log_chance = squares(length, 1, 400)[0]
    log_ways = np.cumsum([0] + [math.log(pairs(count)) for count in range(2, 401)])
    for row in (0, 1, 57, 399):
        chances = np.exp(log_chance[row, : row + 1] + log_ways[row] - log_ways[: row + 1])
        assert chances.sum() == pytest.approx(1, abs=1e-8)


def test_nothing_merges_in_no_time():
    chance = np.exp(squares(0, 0, 5)[0][np.tril_indices(6)])
    assert chance == pytest.approx(np.eye(6)[np.tril_indices(6)], abs=1e-15)
