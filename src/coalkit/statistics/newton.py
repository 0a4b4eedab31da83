"""Newton's method for a log-likelihood of a few logarithms, whose derivatives are not at hand."""

import itertools
from collections.abc import Callable

import numpy as np

from coalkit.arrays import Floats

SPACING = 0.1
"""Of the differences. Over so short a way, such a function is nearly quadratic."""
LONGEST_STEP = 1.0
"""The quadratic seldom holds further."""
LEAST_CURVATURE = 1.0
"""A direction that the data hardly tell is then hardly followed."""
SHORTENINGS = (1.0, 0.5, 0.2)
"""If none of these shares of the step gains, the start is about as good as any point near it."""


def step_by_differences(
    score: Callable[[Floats], float], start: Floats, bounds: Floats
) -> tuple[Floats, float]:
    """A point that scores no lower, and its gain. The rows of `bounds` are the lowest and highest values."""
    here, offsets = score(start), SPACING * np.eye(len(start))
    above = np.array([score(start + offset) for offset in offsets])
    below = np.array([score(start - offset) for offset in offsets])
    bend = np.diag(2 * here - above - below)
    for one, other in itertools.combinations(range(len(start)), 2):
        across = score(start + offsets[one] + offsets[other])
        bend[one, other] = bend[other, one] = above[one] + above[other] - across - here
    curvatures, axes = np.linalg.eigh(bend / SPACING**2)
    slope = (above - below) / (2 * SPACING)
    step = axes @ (slope @ axes / np.abs(curvatures).clip(LEAST_CURVATURE))
    step /= max(np.abs(step).max() / LONGEST_STEP, 1)
    for share in SHORTENINGS:
        trial = (start + share * step).clip(*bounds)
        if (gain := score(trial) - here) > 0:
            return trial, gain
    return start, 0.0
