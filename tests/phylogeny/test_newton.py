import numpy as np
import pytest

from coalkit.statistics.newton import step_by_differences

BOUNDS = np.array([[-3.0] * 3, [3.0] * 3])


@pytest.mark.parametrize("seed", range(10))
def test_one_step_reaches_the_top_of_a_quadratic(seed):
    generator = np.random.default_rng(seed)
    root, top = generator.normal(0, 5, (3, 3)), generator.uniform(-0.9, 0.9, 3)
    curvature = root @ root.T + np.eye(3)
    found, gain = step_by_differences(
        lambda at: -(at - top) @ curvature @ (at - top) / 2, np.zeros(3), BOUNDS
    )
    assert found == pytest.approx(top)
    assert gain == pytest.approx(top @ curvature @ top / 2)


@pytest.mark.parametrize("seed", range(10))
def test_a_step_loses_nothing_and_keeps_to_its_bounds(seed):
    generator = np.random.default_rng(seed)
    waves, start = generator.normal(0, 4, (4, 3)), generator.uniform(-3, 3, 3)

    def score(at):
        return np.sin(waves @ at).sum()

    found, gain = step_by_differences(score, start, BOUNDS)
    assert score(found) - score(start) == pytest.approx(gain)
    assert gain >= 0
    assert np.abs(found).max() <= 3
