"""The random draws that kernels make. Each locus has its own stream, so that threads change nothing."""

import math

from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, uniform

# Up to this mean, a binomial count is found by adding up its probabilities.
_MOST_SUMMED = 40


@lean_kernel
def symmetric_step(rng: Stream) -> float:
    """A step for a target of standard deviation 1: of either sign, and between 0.25 and 4 in size.

    The spread of sizes forgives a poor guess of the target's width.
    """
    draw = 3 * uniform(rng) - 1.5
    return math.copysign((0.5 + abs(draw)) ** 2, draw)


@lean_kernel
def accept(log_ratio: float, rng: Stream) -> bool:
    """Metropolis's rule. NaN, which an overflowing proposal gives, is rejected."""
    if log_ratio >= 0:
        return True
    draw = uniform(rng)
    return draw < 1 + log_ratio or (log_ratio > -40 and draw < math.exp(log_ratio))


@lean_kernel
def normal(rng: Stream) -> float:
    """By the Box-Muller transform."""
    radius = math.sqrt(-2 * math.log(1 - uniform(rng)))
    return radius * math.cos(2 * math.pi * uniform(rng))


@lean_kernel
def gamma(shape: float, rng: Stream) -> float:
    """For a shape of 1 or more, and scale 1 (Marsaglia and Tsang 2000)."""
    mode = shape - 1 / 3
    while True:
        x = normal(rng)
        cube = (1 + x / math.sqrt(9 * mode)) ** 3
        if cube > 0 and accept(x * x / 2 + mode * (1 - cube + math.log(cube)), rng):
            return mode * cube


@lean_kernel
def binomial(trials: int, chance: float, rng: Stream) -> int:
    """The number of uniform draws below `chance`. Many are halved at their median, which is a beta."""
    successes = 0
    while trials * min(chance, 1 - chance) > _MOST_SUMMED:
        rank = (trials + 1) // 2
        lower = gamma(float(rank), rng)
        median = lower / (lower + gamma(float(trials + 1 - rank), rng))
        if median < chance:
            successes, trials, chance = successes + rank, trials - rank, (chance - median) / (1 - median)
        else:
            trials, chance = rank - 1, chance / median
    if trials <= 8:
        for _ in range(trials):
            successes += uniform(rng) < chance
        return successes
    rarer = max(min(chance, 1 - chance), 0.0)
    count, draw, term = 0, uniform(rng), math.exp(trials * math.log1p(-rarer))
    while draw >= term > 0 and count < trials:
        draw -= term
        count += 1
        term *= (trials + 1 - count) * rarer / (count * (1 - rarer))
    return successes + (count if chance < 0.5 else trials - count)
