"""One pass over the SNPs, which reduces them to a small matrix for each block, plain and weighted.

Plain sums are ruled by common SNPs on a few deep branches of each genealogy. Two weights recover most of what
they waste. SNPs that repeat each other share one SNP's weight. And each is weighed by (p (1 - p) + tau /
2)^-power, where p is a mean of its frequencies, and tau the mean drift about that.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.data.genotypes.counting import AlleleCounts
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.genotypes.spectrum import Ascertainment
from coalkit.evidence.frequencies.gaps import Regression
from coalkit.formats.genotypes.calls import BATCHES_IN_A_PART, rows_at_once
from coalkit.runtime.parallel import Workers, split_by_cost, stop_if_cancelled
from coalkit.runtime.progress import status

STEEPEST = 2.0
"""The power that gave the most information on f4 in simulations."""
DEEP_DRIFT = 0.3
"""Past this variance over p (1 - p), the pooled frequency follows the longest branches."""
BIAS_AT_STEEPEST = {False: 2e-6, True: 1e-5}
"""The squared bias of a null f4 over half its variance, for each SNP and copy, by whether drift is deep."""
HALF_BIAS_DRIFT = 0.7
"""The drift, over the sampling variance, at which the bias is half of what it comes to."""


class Frequencies(NamedTuple):
    """Of the SNPs that vary and are called in two populations or more, shaped (SNPs, populations)."""

    frequency: Floats
    copies: Floats
    called: Booleans
    repeats: Floats

    @classmethod
    def of(cls, counts: AlleleCounts) -> "Frequencies":
        called = counts.copies > 0
        used = (
            (np.count_nonzero(called, axis=1) > 1)
            & counts.alt.any(axis=1)
            & (counts.alt != counts.copies).any(axis=1)
        )
        copies = counts.copies[used].astype(float)
        return cls(counts.alt[used] / np.maximum(copies, 1), copies, called[used], counts.repeats[used])


class Sums(NamedTuple):
    """Over each block's SNPs, with weights w and frequencies x."""

    second: Floats
    """Second moments of allele frequencies, w x x', shaped (blocks, populations, populations)."""
    weight: Floats
    """Shaped (blocks,)."""
    by_population: Floats
    """Shaped (blocks, 4, populations). Over the SNPs with two copies or more: the sums of w, of w times the
    unbiased heterozygosity, and of w times the sampling variance. Then that of w over those with one."""

    @classmethod
    def empty(cls, blocks: int, size: int) -> "Sums":
        return cls(np.zeros((blocks, size, size)), np.zeros(blocks), np.zeros((blocks, 4, size)))

    def heterozygosity(self) -> Floats:
        """Summed as if over all SNPs, shaped (blocks, populations). Single copies give 0."""
        return self._scaled(self.by_population[:, 1], self.by_population[:, 0])

    def noise(self) -> Floats:
        with_two, heterozygosity, variance, with_one = self.by_population.transpose(1, 0, 2)
        typical = heterozygosity.sum(axis=0) / np.maximum(with_two.sum(axis=0), 1e-300)
        return self._scaled(variance + with_one * typical / 2, with_two + with_one)

    def _scaled(self, total: Floats, weight: Floats) -> Floats:
        """The ratio's estimate for all SNPs, shared among the blocks so that they show its error."""
        called = np.maximum(weight.sum(axis=0), 1e-300)
        mean = total.sum(axis=0) / called
        return self.weight[:, None] * mean + (total - weight * mean) * self.weight.sum() / called


class Weighting:
    """Estimated from a first look at some of the SNPs."""

    def __init__(self, pilot: Frequencies) -> None:
        self._pilot, ones = pilot, np.ones(len(pilot.repeats))
        self.plain = Regression(pilot.frequency, pilot.called, ones)
        self._filled = filled = self.plain.moments(pilot.frequency, pilot.called, ones)[0]
        # Among close populations any other mean would make a rare allele's weight depend on which of them
        # share it, and that alone makes clades.
        self.average = pilot.copies.sum(axis=0) / pilot.copies.sum()
        self.drift, heterozygosity = self._spread(filled)
        noise = np.mean(pilot.frequency * (1 - pilot.frequency) / np.maximum(pilot.copies - 1, 1))
        self.is_deep = bool(self.drift - noise / heterozygosity > DEEP_DRIFT)
        if self.is_deep:
            # The pooled frequency then follows the longest branches, so take the mean that follows no
            # contrast.
            sums = filled.T @ (1 / pilot.repeats)
            divergence = (
                sums[:, None]
                + sums
                - 2 * self.plain.moments(pilot.frequency, pilot.called, 1 / pilot.repeats)[1]
            )
            self.average = np.linalg.lstsq(divergence, np.ones(len(sums)), rcond=1e-8)[0]
            self.average /= self.average.sum()
            self.drift = self._spread(filled)[0]
        self.power, self.weighted = 0.0, self.plain

    def _spread(self, filled: Floats) -> tuple[float, float]:
        """The variance about the mean p, over p (1 - p); and that divisor."""
        mean = (filled @ self.average).clip(0, 1)
        heterozygosity = max(float(np.mean(mean * (1 - mean))), 1e-12)
        return float(np.mean((filled - mean[:, None]) ** 2)) / heterozygosity, heterozygosity

    def choose_power(self, num_snps: int, ascertainment: Ascertainment | None) -> None:
        """As steep as can be while the weights' bias stays below the noise.

        In simulated trees, the squared bias of a null f4 over its variance grew with the independent SNPs,
        with the copies sampled once drift outweighed sampling, and with the fourth power of the power.
        """
        frequency, copies, called, repeats = self._pilot
        mean = (frequency * called).sum(axis=1, keepdims=True) / called.sum(axis=1, keepdims=True)
        spread = ((frequency - mean) ** 2 * called).sum() * frequency.shape[1] / (frequency.shape[1] - 1)
        noise = (frequency * (1 - frequency) / np.maximum(copies - 1, 1)).sum()
        drift = max(spread / max(noise, 1e-9 * spread + 1e-100) - 1, 0)
        bias = BIAS_AT_STEEPEST[self.is_deep] * num_snps * np.mean(1 / repeats) * copies[called].mean()
        bias *= drift**3 / (HALF_BIAS_DRIFT**3 + drift**3)
        if ascertainment is None:
            self.use_power(STEEPEST * max(bias, 1) ** -0.25)
        elif ascertainment is Ascertainment.ONE_SIDED:
            self.use_power(0.0)
        else:
            # Without rare alleles the weights gain less, and their bias comes sooner.
            self.use_power(max(bias, 1) ** -0.5)

    def use_power(self, power: float) -> None:
        pilot, self.power = self._pilot, power
        self.weighted = Regression(pilot.frequency, pilot.called, self.weights(self._filled, pilot.repeats))

    def weights(self, filled: Floats, repeats: Floats) -> Floats:
        pooled = (filled @ self.average).clip(0, 1)
        return (4 * pooled * (1 - pooled) + 2 * self.drift + 1e-9) ** -self.power / repeats


@dataclass(frozen=True, eq=False)
class Reduced:
    plain: Sums
    weighted: Sums
    together: Floats
    """The SNPs at which both of a pair are called, shaped (populations, populations)."""
    num_snps: int
    with_gaps: int


def reduce_snps(data: SnpData, weighting: Weighting, workers: Workers) -> Reduced:
    size, blocks, at_once = len(data.populations), data.blocks.rows, rows_at_once(len(data.samples))
    plain, weighted = Sums.empty(len(blocks), size), Sums.empty(len(blocks), size)
    length = BATCHES_IN_A_PART // 4 * at_once

    def run(part: slice) -> tuple[Floats, int]:
        cuts = [
            (block, blocks[block][start : start + length])
            for block in range(len(blocks))[part]
            for start in range(0, len(blocks[block]), length)
        ]
        together, with_gaps = np.zeros((size, size)), 0
        for (block, _), calls in zip(cuts, data.calls([rows for _, rows in cuts]), strict=True):
            stop_if_cancelled()
            snps = Frequencies.of(data.counts(calls))
            filled = add_snps(plain, block, snps, np.ones(len(snps.repeats)), weighting.plain)
            add_snps(weighted, block, snps, weighting.weights(filled, snps.repeats), weighting.weighted)
            gappy = snps.called[~snps.called.all(axis=1)].astype(np.float32)
            together += gappy.T @ gappy + float(len(filled) - len(gappy))
            with_gaps += len(gappy)
        return together, with_gaps

    together, with_gaps = np.zeros((size, size)), 0
    parts = split_by_cost(
        map(len, blocks), min(2 * BATCHES_IN_A_PART * at_once, max(blocks[-1].stop / 4, at_once))
    )
    for part, (pairs, gappy) in zip(parts, workers.map_here(run, parts), strict=True):
        together, with_gaps = together + pairs, with_gaps + gappy
        status(f"Summing allele frequencies: {part.stop / len(blocks):.0%} done")
    num_snps = round(plain.weight.sum())
    for sums, regression in ((plain, weighting.plain), (weighted, weighting.weighted)) if with_gaps else ():
        sums.second[:] = regression.unshrunk(sums.second, plain.weight, together / num_snps)
    return Reduced(plain, weighted, together, num_snps, with_gaps)


def add_snps(sums: Sums, block: int, snps: Frequencies, weight: Floats, regression: Regression) -> Floats:
    """Return the frequencies with their gaps filled."""
    filled, second = regression.moments(snps.frequency, snps.called, weight)
    variance = snps.frequency * (1 - snps.frequency) / np.maximum(snps.copies - 1, 1)
    sums.second[block] += second
    sums.weight[block] += weight.sum()
    for row, values in enumerate((snps.copies > 1, 2 * variance * snps.copies, variance, snps.copies == 1)):
        sums.by_population[block, row] += np.dot(weight, values)
    return filled
