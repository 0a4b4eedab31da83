import numpy as np
import pytest

import coalkit
from coalkit.statistics.pooling import pooled_excess
from harness.simulated import missed_clades
from tests.evidence.test_dataset import THREE, haplotypes

TARGET = np.array([0.1, 0.2, 0.4, 0.3, 0.5, 0.25])


def test_precise_estimates_keep_their_own_excess():
    excess = np.array([0.3, -0.1, 0.1, 0.0, 0.2, 0.4])
    pooled, variance = pooled_excess(TARGET, TARGET * (1 + excess), np.diag((0.001 * TARGET) ** 2))
    assert pooled == pytest.approx(excess, abs=1e-3)
    assert (np.sqrt(variance) < 0.1 * TARGET).all()


def test_noisy_estimates_share_the_common_excess():
    noise = np.array([0.3, -0.3, 0.2, -0.2, 0.1, -0.1])
    pooled, variance = pooled_excess(TARGET, TARGET * (1.1 + noise), np.diag((0.3 * TARGET) ** 2))
    assert pooled == pytest.approx(0.1, abs=0.01)
    assert np.sqrt(variance) / TARGET == pytest.approx(0.3 / np.sqrt(6), rel=0.05)


def test_estimates_that_say_nothing_change_nothing():
    assert not np.any(pooled_excess(TARGET, 3 * TARGET, np.diag((2 * TARGET) ** 2)))


def test_the_correction_removes_the_excess_length():
    result = coalkit.infer(haplotypes(THREE, 3, 1500, theta=8), seed=1, bootstrap=0)
    assert missed_clades(result.tree, THREE) == 0
    assert sum(branch.uncorrected_length for branch in result.branches) > 1.2 * 1.07
    assert sum(branch.length for branch in result.branches) == pytest.approx(1.2, rel=0.06)
    assert result.length_correction < 0.95
