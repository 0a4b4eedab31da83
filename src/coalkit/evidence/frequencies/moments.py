"""One pass over the SNPs, which reduces them to a small matrix for each block, plain and weighted.

Plain sums are ruled by common SNPs on a few deep branches of each genealogy. Two weights recover most of what
they waste. SNPs that repeat each other share one SNP's weight. And each is weighed by (p (1 - p) + tau /
2)^-power, where p is a mean of its frequencies, and tau the mean drift about that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.data.genotypes.frequencies import Frequencies
from coalkit.data.genotypes.parts import Part
from coalkit.data.genotypes.snp_data import SnpData, Snps
from coalkit.data.genotypes.spectrum import Ascertainment
from coalkit.evidence.frequencies.gaps import Regression
from coalkit.formats.genotypes.calls import BATCHES_IN_A_PART, Calls, rows_at_once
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


def shared_snps(data: SnpData, calls: Calls) -> Snps:
    """Those that vary, and are called in two populations or more."""
    snps = data.frequencies(calls, finds_repeats=True)
    return snps.take(snps.found.varies() & (np.count_nonzero(snps.found.copies, axis=1) > 1))


class Sums(NamedTuple):
    """Over each block's SNPs, with weights w and frequencies x."""

    second: Floats
    """Second moments of allele frequencies, w x x', shaped (blocks, populations, populations)."""
    weight: Floats
    """Shaped (blocks,)."""
    by_population: Floats
    """Shaped (blocks, 4, populations). Over the SNPs whose variance is known: the sums of w, of w times the
    unbiased heterozygosity, and of w times the sampling variance. Then that of w over the others called."""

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

    def __init__(self, snps: Snps) -> None:
        pilot, repeats = snps.found, snps.repeats
        self._pilot, self._repeats = pilot, repeats
        ones = np.ones(len(repeats))
        self.plain = Regression(pilot.frequency, pilot.called, ones)
        self._filled = filled = self.plain.moments(pilot.frequency, pilot.called, ones)[0]
        # Among close populations any other mean would make a rare allele's weight depend on which of them
        # share it, and that alone makes clades.
        self.average = pilot.copies.sum(axis=0) / pilot.copies.sum()
        self.drift, heterozygosity = self._spread(filled)
        noise = np.mean(pilot.variance)
        self.is_deep = bool(self.drift - noise / heterozygosity > DEEP_DRIFT)
        if self.is_deep:
            # The pooled frequency then follows the longest branches, so take the mean that follows no
            # contrast.
            sums = filled.T @ (1 / repeats)
            second = self.plain.moments(pilot.frequency, pilot.called, 1 / repeats)[1][0]
            divergence = sums[:, None] + sums - 2 * second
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
        frequency, copies, called, repeats = *self._pilot[:2], self._pilot.called, self._repeats
        mean = (frequency * called).sum(axis=1, keepdims=True) / called.sum(axis=1, keepdims=True)
        spread = ((frequency - mean) ** 2 * called).sum() * frequency.shape[1] / (frequency.shape[1] - 1)
        noise = self._pilot.variance.sum()
        drift = max(spread / max(noise, 1e-9 * spread + 1e-100) - 1, 0)
        bias = BIAS_AT_STEEPEST[self.is_deep] * num_snps * np.mean(1 / repeats) * copies[called].mean()
        bias *= drift**3 / (HALF_BIAS_DRIFT**3 + drift**3)
        if ascertainment is None:
            self.power = STEEPEST * max(bias, 1) ** -0.25
        elif ascertainment is Ascertainment.ONE_SIDED:
            self.power = 0.0
        else:
            # Without rare alleles the weights gain less, and their bias comes sooner.
            self.power = max(bias, 1) ** -0.5
        self.weighted = Regression(frequency, called, self.weights(self._filled, repeats))

    def weights(self, filled: Floats, repeats: Floats) -> Floats:
        pooled = (filled @ self.average).clip(0, 1)
        return (4 * pooled * (1 - pooled) + 2 * self.drift + 1e-9) ** -self.power / repeats


@dataclass(frozen=True, eq=False)
class Reduced:
    plain: Sums
    weighted: Sums
    together: Floats
    """The SNPs at which both of a pair are called, shaped (populations, populations)."""
    with_gaps: int

    @property
    def num_snps(self) -> int:
        return round(self.plain.weight.sum())


def reduce_snps(
    data: SnpData, weighting: Weighting, without: Sequence[Part], workers: Workers
) -> list[Reduced]:
    """Of all the SNPs, and then of those outside each of these parts."""
    size, blocks, at_once = len(data.populations), data.blocks.rows, rows_at_once(len(data.samples))
    count, length = 1 + len(without), BATCHES_IN_A_PART // 4 * at_once
    plain, weighted = ([Sums.empty(len(blocks), size) for _ in range(count)] for _ in range(2))

    def run(some: slice) -> tuple[Floats, Integers]:
        cuts = [
            (block, blocks[block][start : start + length])
            for block in range(len(blocks))[some]
            for start in range(0, len(blocks[block]), length)
        ]
        together, with_gaps = np.zeros((count, size, size)), np.zeros(count, dtype=int)
        for (block, _), calls in zip(cuts, data.calls([rows for _, rows in cuts]), strict=True):
            stop_if_cancelled()
            snps = shared_snps(data, calls)
            found, called = snps.found, snps.found.called
            member = np.array([np.ones(len(called), dtype=bool), *(~snps.parts[part] for part in without)])
            filled = add_snps(plain, block, found, np.ones(len(called)), member, weighting.plain)
            add_snps(
                weighted, block, found, weighting.weights(filled, snps.repeats), member, weighting.weighted
            )
            is_gappy = ~called.all(axis=1)
            gappy = called[is_gappy].astype(np.float32)
            together += (gappy.T * member[:, None, is_gappy]) @ gappy
            together += np.count_nonzero(member & ~is_gappy, axis=1)[:, None, None]
            with_gaps += np.count_nonzero(member & is_gappy, axis=1)
        return together, with_gaps

    together, with_gaps = np.zeros((count, size, size)), np.zeros(count, dtype=int)
    tasks = split_by_cost(
        map(len, blocks), min(2 * BATCHES_IN_A_PART * at_once, max(blocks[-1].stop / 4, at_once))
    )
    for task, (pairs, gappy) in zip(tasks, workers.map_here(run, tasks), strict=True):
        together, with_gaps = together + pairs, with_gaps + gappy
        status(f"Summing allele frequencies: {task.stop / len(blocks):.0%} done")
    reduced = list(map(Reduced, plain, weighted, together, with_gaps.tolist()))
    for each in (each for each in reduced if each.with_gaps):
        for sums, regression in ((each.plain, weighting.plain), (each.weighted, weighting.weighted)):
            sums.second[:] = regression.unshrunk(
                sums.second, each.plain.weight, each.together / each.num_snps
            )
    return reduced


def add_snps(
    sums: Sequence[Sums],
    block: int,
    found: Frequencies,
    weight: Floats,
    member: Booleans,
    regression: Regression,
) -> Floats:
    """Each of the sums takes the SNPs in its row of `member`. Return the frequencies with their gaps
    filled."""
    called = found.called
    filled, second = regression.moments(found.frequency, called, weight, member)
    weights = weight * member
    terms = found.has_variance, found.heterozygosity, found.variance, called & ~found.has_variance
    by_population = np.stack([weights @ each for each in terms], axis=1)
    for number, each in enumerate(sums):
        each.second[block] += second[number]
        each.weight[block] += weights[number].sum()
        each.by_population[block] += by_population[number]
    return filled
