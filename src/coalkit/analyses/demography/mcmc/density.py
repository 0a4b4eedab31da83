"""The coalescent density of a genealogy whose tips may have any ages.

With k lineages at each reading c of the curve's clock, and an inheritance h, its logarithm is a constant
less the log size at each coalescence, less the integral of k (k - 1) / 2h over c.
"""

import numpy as np

from coalkit.analyses.demography.mcmc.chain import LocusView
from coalkit.analyses.demography.model.curve import clock_at, log_size_at
from coalkit.arrays import Floats
from coalkit.phylogeny.genealogy import count_tips
from coalkit.runtime.compilation.jit import lean_kernel

_BITS_OF_ONE = int(np.float64(1).view(np.int64))


@lean_kernel
def sort_nodes(locus: LocusView) -> None:
    """By insertion, because the last order is nearly right."""
    time, order = locus.tree.time, locus.order
    for position in range(1, len(order)):
        node, place = order[position], position
        while place and time[order[place - 1]] > time[node]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = node


@lean_kernel
def set_clocks(locus: LocusView) -> float:
    """Returns the sum of the log sizes at the coalescences."""
    time, tips, log_sizes = locus.tree.time, count_tips(locus.tree), 0.0
    for tip in range(tips if locus.dated else 0):
        locus.clocks[tip] = clock_at(locus.curve, time[tip])
    for node in range(tips, len(time)):
        locus.clocks[node] = clock_at(locus.curve, time[node])
        log_sizes += log_size_at(locus.curve, time[node])
    return log_sizes


@lean_kernel
def waiting(locus: LocusView) -> float:
    """The integral of k (k - 1) / 2h. Needs the order and the clocks up to date."""
    tips, lineages, integral, last = count_tips(locus.tree), 0, 0.0, 0.0
    for node in locus.order:
        integral += lineages * (lineages - 1) * (locus.clocks[node] - last)
        lineages += 1 if node < tips else -1
        last = locus.clocks[node]
    return integral / (2 * locus.inheritance)


@lean_kernel
def log_coalescent(locus: LocusView) -> float:
    """The log density. Also brings the order and the clocks up to date."""
    sort_nodes(locus)
    log_sizes = set_clocks(locus)
    return -log_sizes - waiting(locus)


@lean_kernel
def _time_above(clocks: Floats, first: int, last: int, low: float, high: float) -> float:
    """How much of the span from `low` to `high` lies below each of these clocks, in all."""
    # Sums of integers vectorise, and those of floats do not. So each clock's place in the span is counted in
    # steps of 2^-46, which are the last bits of a float between 1 and 1 + 1/64.
    scale, steps = 1 / (64 * (high - low)), np.int64(0)
    for index in range(first, last):
        capped = clocks[index] if clocks[index] < high else high
        floored = capped if capped > low else low
        steps += np.float64(1 + (floored - low) * scale).view(np.int64) - _BITS_OF_ONE
    return steps * 2.0**-46 * (high - low)


@lean_kernel
def log_density_change(locus: LocusView, node: int, time: float) -> float:
    """What moving one node or tip to `time` does to the log density. It needs no sorting."""
    tree, curve, clocks, tips = locus.tree, locus.curve, locus.clocks, count_tips(locus.tree)
    old, new = clocks[node], clock_at(curve, time)
    low, high = min(old, new), max(old, new)
    # At any time there is one lineage more than there are coalescences above it, less the tips above it.
    others = _time_above(clocks, tips, len(clocks), low, high)
    if locus.dated:
        others -= _time_above(clocks, 0, tips, low, high)
    gaining = (new > old) == (node >= tips)
    change = (-(others + high - low) if gaining else others) / locus.inheritance
    return change + log_size_at(curve, tree.time[node]) - log_size_at(curve, time) if node >= tips else change


@lean_kernel
def move_node(locus: LocusView, node: int, time: float) -> None:
    locus.tree.time[node] = time
    locus.clocks[node] = clock_at(locus.curve, time)
