"""Tests on sums over independent blocks."""

import math

from coalkit.arrays import Floats


def student_quantile(probability: float, degrees: int) -> float:
    # SciPy is slow to import, and a run without support never needs it.
    from scipy.special import stdtrit

    return float(stdtrit(max(degrees, 1), probability))


def error_of_sum(by_block: Floats) -> float:
    blocks = len(by_block)
    return float(by_block.std()) * blocks / math.sqrt(blocks - 1) if blocks > 1 else math.inf


def is_clearly_positive(by_block: Floats, chance: float) -> bool:
    """By a one-sided t-test that errs with this chance."""
    return bool(by_block.sum() > student_quantile(1 - chance, len(by_block) - 1) * error_of_sum(by_block))
