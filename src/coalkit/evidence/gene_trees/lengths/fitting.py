"""The lengths and sizes of a species tree, in substitutions, that best explain its gene trees' lengths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from coalkit.arrays import Floats
from coalkit.evidence.gene_trees.lengths.expecting import Expectation, ancestry
from coalkit.evidence.gene_trees.lengths.measuring import (
    DISCORD,
    SPAN,
    Measures,
    average,
    has_lengths,
    measure_loci,
)
from coalkit.evidence.gene_trees.lengths.spreads import Spreads, measure_spreads
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.statistics.least_squares import Slopes, least_squares, scaled, stacked

SIZE_STEP = 0.6
"""The standard deviation of the change in log size from a branch to the next: a factor of three is rare."""
TYPICAL_UNITS = 10.0
"""The depth, in coalescent units, about which the prior on sizes is centred."""
VAGUE = 3.0
"""The standard deviation of a log length about the mean span's, and of the root's log size about the one that
makes that span `TYPICAL_UNITS` long. It only keeps finite what the data do not tell."""
LOPSIDED = 0.5
"""The standard deviation of the log ratio of the depths on the root's two sides. Gene trees tell only the sum
of the two branches there."""
LEAST_ERROR = 0.002
"""As a share of the mean span, so that loci which happen to agree do not claim an exact value."""
UNEVENNESS = 0.005
"""The prior's centre for the variance of a clade's relative rate among loci. It is as vague as a length's."""
WAIT_KURTOSIS = 9.0
"""Of an exponential wait. A few long ones make most of its variance."""
NEARLY_EQUAL = 1e-8
"""Where a squared relative miss is less, rounding spoils the deviance, which is then at its limit."""


class Substitutions(NamedTuple):
    length: Floats
    """Of each branch, for each site, at the mean rate of the loci."""
    size: Floats
    """Of each node's branch: the substitutions in one coalescent unit, which is half of theta."""
    errors: Floats
    """Independent causes of error in the log lengths and then the log sizes, shaped (parameters, causes)."""
    num_loci: int

    @property
    def log_errors(self) -> list[Floats]:
        """The standard errors of the log lengths, and those of the log sizes."""
        return np.split(np.linalg.norm(self.errors, axis=1), [len(self.length)])

    @property
    def covariance(self) -> Floats:
        """Of the lengths."""
        errors = self.length[:, None] * self.errors[: len(self.length)]
        return errors @ errors.T


def fit_substitutions(
    gene_trees: Sequence[GeneTree], tree: PopulationTree, workers: Workers
) -> Substitutions | None:
    """From those gene trees that have lengths. None if they leave a branch unmeasured."""
    measured = list(filter(has_lengths, gene_trees))
    if not measured:
        return None
    measures = average(measure_loci(measured, tree, workers))
    spans = np.delete(measures.mean[SPAN], tree.right[tree.root])
    if not spans.mean() > 0:
        return None
    problem = _Problem(measures, measure_spreads(measured, tree, measures), tree, float(spans.mean()))
    free = least_squares(problem.residuals, problem.start())
    problem.expect_spreads(free)
    free = least_squares(problem.residuals, free)
    length, size = np.split(np.exp(free[:-1]), [tree.root])
    return Substitutions(length, size, problem.errors(free)[:-1], len(measured))


class _Problem:
    """Discord comes from a few loci, and its variance follows its mean, as a count's does."""

    def __init__(self, measures: Measures, spreads: Spreads, tree: PopulationTree, span: float) -> None:
        self._measures, self._tree, self._span = measures, tree, span
        self._spreads = spreads
        self._spread_errors = np.sqrt((spreads.departures**2).sum(axis=0)) + LEAST_ERROR * span**2
        self._expect = Expectation(tree)
        self._used = np.flatnonzero(~np.isnan(measures.mean))
        self._is_discord = self._used // tree.root == DISCORD
        self._mean = measures.mean.ravel()[self._used]
        self._variance = self._variances().ravel()[self._used]
        of_length, of_size = self._expect.of_length, self._expect.of_size
        steps = (of_size[:-1] - of_size[tree.parent[:-1]]) / SIZE_STEP
        vague = stacked(of_length, of_size[-1:], self._expect.of_unevenness) / VAGUE
        self._prior = stacked(steps, vague)
        centres = span, span / TYPICAL_UNITS, UNEVENNESS
        self._centre = np.log(np.repeat(centres, [tree.root, tree.root + 1, 1]))
        paths = ancestry(tree)[: tree.num_populations, :-1]
        self._sides = np.array(
            [paths[paths[:, side] > 0].mean(axis=0) for side in tree.children()[tree.root]]
        )

    def _variances(self) -> Floats:
        """For discord, the variance over the mean."""
        mean, departures, _, num_loci = self._measures
        count = num_loci.clip(1)
        variance = (departures**2).sum(axis=0)
        least = LEAST_ERROR * self._span
        # One more discordant locus, like those of all the branches, gives an error to a branch that has none.
        squares = variance[DISCORD] * count[DISCORD] ** 2
        total = np.nan_to_num(mean[DISCORD]).clip(0) * count[DISCORD]
        typical = (squares.sum() + least**2) / (total.sum() + least)
        variance += least**2
        variance[DISCORD] = (squares + typical**2) / (total + typical) / count[DISCORD]
        return variance

    def _misses(self, expected: Floats) -> tuple[Floats, Floats]:
        """The residuals of the measures, and their slopes. Those of discord are Poisson deviances."""
        # A quarter of a locus more on both sides keeps the slope finite where none is expected.
        fitted, seen = (each.clip(0) + self._variance / 4 for each in (expected, self._mean))
        ratio = seen / fitted
        gap = np.maximum((1 - ratio) ** 2, NEARLY_EQUAL)
        skew = np.where(gap > NEARLY_EQUAL, 2 * (1 - ratio + ratio * np.log(ratio)) / gap, 1)
        skew = np.where(self._is_discord, skew, 1)
        variance = self._variance * np.where(self._is_discord, fitted, 1)
        return (expected - self._mean) * np.sqrt(skew / variance), 1 / np.sqrt(skew * variance)

    def start(self) -> Floats:
        tree, spans = self._tree, self._measures.mean[SPAN].copy()
        spans[list(tree.children()[tree.root])] = spans[tree.left[tree.root]] / 2
        length = spans.clip(self._span / TYPICAL_UNITS)
        # Discord has no slope where a branch is many units long, so the sizes start large.
        return np.log([*length, *np.full(tree.root + 1, self._span / 2), UNEVENNESS])

    def expect_spreads(self, free: Floats) -> None:
        """Loci that lack a long wait understate both a spread and its error, so let this fit bound those."""
        variance = self._expect.variance_of_wait(free)[0][self._spreads.nodes]
        least = np.abs(variance) * np.sqrt((WAIT_KURTOSIS - 1) / self._spreads.num_loci)
        self._spread_errors = np.maximum(self._spread_errors, least)

    def _spread_misses(self, free: Floats) -> tuple[Floats, Slopes]:
        spreads, errors = self._spreads, self._spread_errors
        variance, slopes = self._expect.variance_of_wait(free)
        uneven = np.exp(free[-1]) * spreads.squared_height
        slopes = slopes[spreads.nodes] + self._expect.matrix(uneven[:, None]) @ self._expect.of_unevenness
        return (variance[spreads.nodes] + uneven - spreads.variance) / errors, scaled(1 / errors, slopes)

    def residuals(self, free: Floats) -> tuple[Floats, Slopes]:
        expected, slopes = self._expect(free)
        misses, factors = self._misses(expected[self._used])
        parts = self._sides * np.exp(free[: self._tree.root])
        depths = parts.sum(axis=1)
        tilt = np.log(depths[0] / depths[1]) / LOPSIDED
        tilt_slopes = self._expect.matrix([parts[0] / depths[0] - parts[1] / depths[1]]) / LOPSIDED
        spread_misses, spread_slopes = self._spread_misses(free)
        rows = (
            scaled(factors, slopes[self._used]),
            spread_slopes,
            self._prior,
            tilt_slopes @ self._expect.of_length,
        )
        residuals = np.concatenate((misses, spread_misses, self._prior @ (free - self._centre), [tilt]))
        return residuals, stacked(*rows)

    def errors(self, free: Floats) -> Floats:
        """Each locus is one cause, which moves all the measures together. The others are what the loci do not
        show of each residual's variance, which for a prior is all of it."""
        _, departures, rates, _ = self._measures
        slopes = sparse.csr_array(self.residuals(free)[1])
        factors = self._misses(self._expect(free)[0][self._used])[1]
        by_locus = departures.reshape(len(rates), -1)[:, self._used] * factors
        by_locus = np.hstack((by_locus, self._spreads.departures / self._spread_errors))
        by_rate = np.append(self._mean * factors, 2 * self._spreads.variance / self._spread_errors)
        unseen = np.ones(slopes.shape[0])
        unseen[: len(by_rate)] -= (by_locus**2).sum(axis=0)
        by_locus += np.outer((rates - 1) / len(rates), by_rate)
        of_loci = slopes[: len(by_rate)].T @ by_locus.T
        of_rest = slopes.T.toarray() * np.sqrt(unseen.clip(0))
        return splu((slopes.T @ slopes).tocsc()).solve(np.hstack((of_loci, of_rest)))
