"""The coalescent density of a genealogy whose tips may have any ages.

With k lineages at each reading c of the curve's clock, and an inheritance h, its logarithm is a constant
less the log size at each coalescence, less the integral of k (k - 1) / 2h over c.
"""

from typing import NamedTuple

import numpy as np

from coalkit.analyses.demography.curve import Curve, clock_at, log_size_at
from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import Genealogy, count_tips
from coalkit.runtime.compilation.jit import lean_kernel

_BITS_OF_ONE = int(np.float64(1).view(np.int64))


class Coalescent(NamedTuple):
    curve: Curve
    inheritance: float
    """The locus's share of the gene copies that an autosome has."""
    dated: bool
    """Whether any tip is older than the present."""
    clocks: Floats
    """The reading at each node. Every move expects these up to date, and leaves them so."""
    order: Integers
    """The nodes from young to old, as of the last `sort_nodes`."""


@lean_kernel
def sort_nodes(tree: Genealogy, order: Integers) -> None:
    """By insertion, because the last order is nearly right."""
    for position in range(1, len(order)):
        node, place = order[position], position
        while place and tree.time[order[place - 1]] > tree.time[node]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = node


@lean_kernel
def set_clocks(tree: Genealogy, coalescent: Coalescent) -> float:
    """Returns the sum of the log sizes at the coalescences."""
    curve, tips, log_sizes = coalescent.curve, count_tips(tree), 0.0
    for tip in range(tips if coalescent.dated else 0):
        coalescent.clocks[tip] = clock_at(curve, tree.time[tip])
    for node in range(tips, len(tree.time)):
        coalescent.clocks[node] = clock_at(curve, tree.time[node])
        log_sizes += log_size_at(curve, tree.time[node])
    return log_sizes


@lean_kernel
def waiting(tree: Genealogy, coalescent: Coalescent) -> float:
    """The integral of k (k - 1) / 2h. Needs the order and the clocks up to date."""
    tips, lineages, integral, last = count_tips(tree), 0, 0.0, 0.0
    for node in coalescent.order:
        integral += lineages * (lineages - 1) * (coalescent.clocks[node] - last)
        lineages += 1 if node < tips else -1
        last = coalescent.clocks[node]
    return integral / (2 * coalescent.inheritance)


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
def log_density_change(tree: Genealogy, coalescent: Coalescent, node: int, time: float) -> float:
    """What moving one node or tip to `time` does to the log density. It needs no sorting."""
    curve, clocks, tips = coalescent.curve, coalescent.clocks, count_tips(tree)
    old, new = clocks[node], clock_at(curve, time)
    low, high = min(old, new), max(old, new)
    # At any time there is one lineage more than there are coalescences above it, less the tips above it.
    others = _time_above(clocks, tips, len(clocks), low, high)
    if coalescent.dated:
        others -= _time_above(clocks, 0, tips, low, high)
    gaining = (new > old) == (node >= tips)
    change = (-(others + high - low) if gaining else others) / coalescent.inheritance
    return change + log_size_at(curve, tree.time[node]) - log_size_at(curve, time) if node >= tips else change


@lean_kernel
def move_node(tree: Genealogy, coalescent: Coalescent, node: int, time: float) -> None:
    tree.time[node] = time
    coalescent.clocks[node] = clock_at(coalescent.curve, time)
