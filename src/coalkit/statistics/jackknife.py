"""The block jackknife for blocks of unequal size (Busing, Meijer and van der Leeden 1999)."""

import numpy as np

from coalkit.arrays import Floats

_ROUNDING = 1e-12
"""A sum over SNPs that is nearer to 0 than this, for each SNP, is 0."""


def jackknife(numerator: Floats, denominator: Floats, size: Floats) -> tuple[Floats, Floats]:
    """The ratios of the sums, and their standard errors, from arrays by block and statistic.

    A ratio is NaN if its denominator is 0. An error is NaN too if that is so without any one block.
    """
    total, has_snps = size.sum(axis=0), size > 0
    num_blocks = has_snps.sum(axis=0)

    def ratio(above: Floats, below: Floats) -> Floats:
        return above / np.where(np.abs(below) > _ROUNDING * total, below, np.nan)

    value = ratio(numerator.sum(axis=0), denominator.sum(axis=0))
    shift = value - ratio(numerator.sum(axis=0) - numerator, denominator.sum(axis=0) - denominator)
    with np.errstate(divide="ignore", invalid="ignore"):
        odds = (total - size) / size
        # The pseudovalues, and their weighted mean, are both taken less the value.
        mean = np.sum((1 - size / total) * shift, axis=0, where=has_snps)
        variance = np.sum((odds * shift - mean) ** 2 / odds, axis=0, where=has_snps) / num_blocks
    return value, np.sqrt(np.where(num_blocks > 1, variance, np.nan))
