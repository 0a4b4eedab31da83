"""A share of the calls, laid out for comparing samples."""

import functools
import math

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.formats.genotypes.calls import Calls
from coalkit.statistics.significance import is_clearly_positive

MOST_CALLS = 2**23
FEWEST_SNPS = 3000
FALSE_ALARMS = 0.002
"""The chance, for each check, that it finds anything in clean data."""


class Survey:
    """Arrays are shaped (SNPs, samples), and are 0 at a missing call."""

    def __init__(self, calls: Calls, block: Integers, population: Integers) -> None:
        step = math.ceil(len(block) / max(MOST_CALLS // len(population), FEWEST_SNPS))
        self.calls, self.population = calls.take(slice(None, None, step)), population
        self._starts = np.flatnonzero(np.diff(block[::step], prepend=-1))
        alt, copies = self.calls.alt.astype(np.float32), self.calls.copies.astype(np.float32)
        self.called, self.has_two = (copies > 0).astype(np.float32), copies > 1
        self.frequency = alt / np.maximum(copies, 1)
        self.heterozygosity = 2 * self.frequency * (copies - alt) / np.maximum(copies - 1, 1)
        """The chance that two of the sample's own copies differ."""

    def members(self, population: int) -> Integers:
        return np.flatnonzero(self.population == population)

    def by_block(self, values: np.ndarray) -> Floats:
        return np.add.reduceat(values, self._starts, dtype=float)

    def is_clear(self, by_snp: np.ndarray, tests: int) -> bool:
        """Whether the sum is above 0 by more than chance would give any of so many tests."""
        return self.is_clear_by_block(self.by_block(by_snp), tests)

    def is_clear_by_block(self, by_block: Floats, tests: int) -> bool:
        return is_clearly_positive(by_block, FALSE_ALARMS / tests)

    @functools.cached_property
    def together(self) -> np.ndarray:
        """The SNPs at which both of a pair are called, shaped (samples, samples)."""
        if self.called.all():
            return np.full((len(self.population),) * 2, len(self.called), dtype=np.float32)
        return self.called.T @ self.called

    @functools.cached_property
    def mismatch(self) -> np.ndarray:
        """The chance that a copy from each differ, shaped (samples, samples). NaN if they share no SNP."""
        one_way = self.frequency.T @ (self.called - self.frequency)
        return (one_way + one_way.T) / np.where(self.together > 0, self.together, np.nan)


def differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The chance that copies drawn at these two frequencies differ."""
    return one + other - 2 * one * other
