"""The two random steps that every Metropolis move takes."""

import math

from numpy.random import Generator

from coalkit.runtime.compilation.jit import lean_kernel


@lean_kernel
def symmetric_step(rng: Generator) -> float:
    """A step for a target of standard deviation 1: of either sign, and between 0.25 and 4 in size.

    The spread of sizes forgives a poor guess of the target's width, so nothing has to be tuned.
    """
    draw = 3 * rng.random() - 1.5
    return math.copysign((0.5 + abs(draw)) ** 2, draw)


@lean_kernel
def accept(log_ratio: float, rng: Generator) -> bool:
    """NaN, which an overflowing proposal gives, is rejected."""
    if log_ratio >= 0:
        return True
    draw = rng.random()
    return draw < 1 + log_ratio or (log_ratio > -40 and draw < math.exp(log_ratio))
