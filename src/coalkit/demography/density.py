"""The coalescent density of a genealogy under exponential growth.

With n sequences and node times t_i, it is Theta^-(n-1) exp(G sum(t_i) - S / Theta). The waiting term S
is the integral of exp(G t) times the number of pairs of lineages. Let the clock c_i be the integral of
exp(G t) up to t_i. Then S = sum(c_i) + the sum over pairs of nodes of min(c_i, c_j), which needs no sorting.
"""

import math

import numpy as np

from coalkit.arrays import Floats
from coalkit.demography.genealogy import GROWTH, THETA, Genealogy, count_tips
from coalkit.runtime.compilation.jit import lean_kernel

_BITS_OF_ONE = int(np.float64(1).view(np.int64))


@lean_kernel
def clock_at(time: float, growth: float) -> float:
    return math.expm1(growth * time) / growth if growth != 0 else time


@lean_kernel
def time_at(clock: float, growth: float) -> float:
    """The inverse of `clock_at`; NaN for a reading that the clock never reaches under decline."""
    return math.log1p(growth * clock) / growth if growth != 0 else clock


@lean_kernel
def set_clocks(tree: Genealogy, clocks: Floats) -> None:
    """`clocks` has one entry for each inner node."""
    for index in range(len(clocks)):
        clocks[index] = clock_at(tree.time[count_tips(tree) + index], tree.parameters[GROWTH])


@lean_kernel
def set_multiplicities(clocks: Floats, multiplicities: Floats) -> None:
    """How often each clock enters S, for any G: once, and once more for each older node."""
    for index in range(len(clocks)):
        count, clock = 0, clocks[index]
        for other in range(len(clocks)):
            count += (clocks[other] > clock) + (clocks[other] >= clock)
        # Tied nodes share their ranks.
        multiplicities[index] = (count + 1) / 2


@lean_kernel
def log_density_change(tree: Genealogy, clocks: Floats, node: int, time: float, clock: float) -> float:
    """What moving one node to `time`, at which the clock reads `clock`, does to the log density."""
    old = clocks[node - count_tips(tree)]
    low, high = min(old, clock), max(old, clock)
    # Sums of integers vectorise, and those of floats do not. So each clock's place from `low` to `high` is
    # counted in steps of 2^-46, which are the last bits of a float between 1 and 1 + 1/64.
    scale, steps = 1 / (64 * (high - low)), np.int64(0)
    for index in range(len(clocks)):
        capped = clocks[index] if clocks[index] < high else high
        floored = capped if capped > low else low
        steps += np.float64(1 + (floored - low) * scale).view(np.int64) - _BITS_OF_ONE
    # The node's own entry stands in for the term sum(c_i) when it moves down, and adds nothing otherwise.
    waiting = high - old + steps * 2.0**-46 * (high - low)
    change = waiting if clock > old else -waiting
    return tree.parameters[GROWTH] * (time - tree.time[node]) - change / tree.parameters[THETA]


@lean_kernel
def move_node(tree: Genealogy, clocks: Floats, node: int, time: float, clock: float) -> None:
    tree.time[node] = time
    clocks[node - count_tips(tree)] = clock


@lean_kernel
def scale_genealogy(tree: Genealogy, clocks: Floats, factor: float) -> None:
    """Multiply Theta and all times by `factor` and divide G by it, which leaves the coalescent unmoved."""
    tree.parameters[THETA] *= factor
    tree.parameters[GROWTH] /= factor
    for index in range(len(clocks)):
        tree.time[count_tips(tree) + index] *= factor
        clocks[index] *= factor
