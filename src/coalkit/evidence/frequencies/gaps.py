"""SNPs at which a whole population has no call.

Taking each pair of populations over its own SNPs would lose the cancellation that keeps f4 precise. So a
missing frequency is filled by its regression on the others, and the variance about that is added: the E-step
for a Gaussian. By itself that would pull blocks toward the regression and make them look too alike, so each
block's departure from it is then scaled up by how seldom each pair was called together.
"""

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.evidence.frequencies.drift.blocks import centre
from coalkit.evidence.frequencies.drift.linear import WORK_AT_ONCE, invert
from coalkit.runtime.compilation.jit import kernel
from coalkit.statistics.tolerances import MOST_STEPS

STEADY = 1e-3
"""The relative precision of the regression: its rounds stop at this change, and this much steadies it."""
RAREST_PAIR = 0.05
"""A pair that is called together more seldom would have its noise scaled up without bound."""


class Regression:
    """Of each population's frequency on the others', for SNPs under one weighting."""

    def __init__(self, frequency: Floats, called: Booleans, weight: Floats) -> None:
        size = frequency.shape[1]
        work = (np.count_nonzero(~called, axis=1) ** 3.0 + size**2).sum() * MOST_STEPS / 2
        step = max(min(int(work / WORK_AT_ONCE) + 1, len(weight) // (20 * size)), 1)
        frequency, called, weight = frequency[::step], called[::step], weight[::step]
        mean = (frequency * called).sum(axis=1, keepdims=True) / called.sum(axis=1, keepdims=True)
        filled = np.where(called, frequency, mean)
        self._set((filled.T * weight) @ filled / len(weight))
        for _ in range(MOST_STEPS // 2):
            before = self.covariance
            self._set(self.moments(frequency, called, weight)[1][0] / len(weight))
            if np.abs(self.precision @ (self.covariance - before)).max() < STEADY:
                break

    def _set(self, covariance: Floats) -> None:
        covariance = centre(covariance)
        floor = STEADY * (covariance.diagonal() + 1e-3 * covariance.diagonal().mean() + 1e-12)
        self.covariance = centre(covariance + np.diag(floor))
        common = self.covariance.diagonal().mean()
        self.precision = centre(np.linalg.inv(self.covariance + common))

    def moments(
        self, frequency: Floats, called: Booleans, weight: Floats, member: Booleans | None = None
    ) -> tuple[Floats, Floats]:
        """The filled frequencies, and the expected sum of w x x' over the SNPs in each row of `member`."""
        member = np.ones((1, len(weight)), dtype=bool) if member is None else member
        filled, size = frequency * called, frequency.shape[1]
        added = np.zeros((len(member), size, size))
        _fill(filled, called, member, self.precision, added)
        scaled = filled * np.sqrt(weight)[:, None]
        for total, rows in zip(added, member, strict=True):
            own = scaled[rows]
            total += own.T @ own
        return filled, added

    def unshrunk(self, moments: Floats, num_snps: Floats, together: Floats) -> Floats:
        """Moments by block, given the share of SNPs at which each pair was called."""
        expected = num_snps[:, None, None] * self.covariance
        score = self.precision @ (moments - expected) @ self.precision
        return expected + self.covariance @ (score / together.clip(RAREST_PAIR)) @ self.covariance


@kernel
def _fill(frequency: Floats, called: Booleans, member: Booleans, precision: Floats, added: Floats) -> None:
    """The gaps must hold 0."""
    size = len(precision)
    gaps, pull, inverse = np.empty(size, dtype=np.int64), np.empty(size), np.empty((size, size))
    for snp in range(len(frequency)):
        count = 0
        for population in range(size):
            if not called[snp, population]:
                gaps[count], count = population, count + 1
        for row in range(count):
            pull[row] = 0.0
            for population in range(size):
                pull[row] -= precision[gaps[row], population] * frequency[snp, population]
            for column in range(count):
                inverse[row, column] = precision[gaps[row], gaps[column]]
        invert(inverse, 0, count)
        for row in range(count):
            for column in range(count):
                frequency[snp, gaps[row]] += inverse[row, column] * pull[column]
                for total in range(len(added)):
                    added[total, gaps[row], gaps[column]] += member[total, snp] * inverse[row, column]
