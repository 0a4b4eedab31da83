"""Felsenstein's pruning, as two operations on vectors of partial likelihoods.

A vector lives in a slot. Each node has the slot of its own number, for the data below it. After those
come two spare slots, and one for each depth of a walk from the root, for the data outside a subtree.
The model is reversible, so the same two operations serve in both directions.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.demography.genealogy import (
    KAPPA,
    SHAPE,
    Genealogy,
    branch_length,
    list_downwards,
    root_edge_length,
)
from coalkit.demography.sites import Sites
from coalkit.demography.substitution import Quartet, hky_branch, propagate, set_rates
from coalkit.runtime.compilation.jit import lean_kernel

# When any pattern falls below the first, all those below the second are scaled up to 1.
_RESCALE_TRIGGER = 1e-100
NEVER_RESCALED_ABOVE = 1e-50
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


class Partials(NamedTuple):
    tips: int
    frequencies: Quartet
    weights: Floats
    parameters: Floats
    """The genealogy's own array."""
    rate_table: Floats
    rates: Floats
    vectors: Floats
    """Rows x bases x patterns. A tip has one row, and any other slot has one for each rate category."""
    log_scale: Floats
    """What rescaling has taken out of each slot, summed over the sites."""
    site: Floats
    order: Integers
    """The inner nodes, each after its parent, as of the last `prune`."""


def bytes_needed(sites: Sites, categories: int) -> int:
    """The memory of one chain's vectors. The few slots that a walk touches are left out."""
    return sites.masks.size * 32 * (1 + categories)


def new_partials(sites: Sites, rate_table: Floats, parameters: Floats) -> Partials:
    tips, patterns = sites.masks.shape
    categories = rate_table.shape[1]
    slots = 3 * tips + 2
    size = (tips + (slots - tips) * categories) * 4 * patterns
    memory = np.empty(size + 8)
    # Rows that start on a cache line are read faster.
    start = -memory.ctypes.data % 64 // 8
    vectors = memory[start : start + size].reshape(-1, 4, patterns)
    for base in range(4):
        vectors[:tips, base] = sites.masks >> base & 1
    # Nothing lies outside the root.
    outside_root = tips + (tips + 1) * categories
    vectors[outside_root : outside_root + categories] = 1
    a, g, c, t = sites.frequencies().tolist()
    return Partials(
        tips=tips,
        frequencies=(a, g, c, t),
        weights=np.array(sites.weights),
        parameters=parameters,
        rate_table=np.array(rate_table),
        rates=np.ones(categories),
        vectors=vectors,
        log_scale=np.zeros(slots),
        site=np.empty(patterns),
        order=np.empty(tips - 1, dtype=np.int64),
    )


@lean_kernel
def spare_slot(partials: Partials) -> int:
    """The first of the two."""
    return 2 * partials.tips - 1


@lean_kernel
def outside_slot(partials: Partials, depth: int) -> int:
    """For the data outside the subtree of the node at this depth, given the base at its parent."""
    return 2 * partials.tips + 1 + depth


@lean_kernel
def row_of(partials: Partials, slot: int, category: int) -> int:
    tips = partials.tips
    return slot if slot < tips else tips + (slot - tips) * len(partials.rates) + category


@lean_kernel
def column(vector: Floats, pattern: int) -> Quartet:
    return vector[0, pattern], vector[1, pattern], vector[2, pattern], vector[3, pattern]


@lean_kernel
def combine(
    partials: Partials, slot: int, first: int, first_length: float, second: int, second_length: float
) -> None:
    """Fill `slot` for the point where the branches from two other slots meet."""
    pi, kappa = partials.frequencies, partials.parameters[KAPPA]
    too_small = 0
    for category in range(len(partials.rates)):
        left_branch = hky_branch(pi, kappa, first_length * partials.rates[category])
        right_branch = hky_branch(pi, kappa, second_length * partials.rates[category])
        left = partials.vectors[row_of(partials, first, category)]
        right = partials.vectors[row_of(partials, second, category)]
        result = partials.vectors[row_of(partials, slot, category)]
        # Only the last and fastest category counts: slow ones may vanish at variable sites without harm.
        too_small = 0
        for pattern in range(len(partials.weights)):
            x = propagate(pi, left_branch, column(left, pattern))
            y = propagate(pi, right_branch, column(right, pattern))
            a, g, c, t = x[0] * y[0], x[1] * y[1], x[2] * y[2], x[3] * y[3]
            result[0, pattern], result[1, pattern], result[2, pattern], result[3, pattern] = a, g, c, t
            too_small += a + g + c + t < _RESCALE_TRIGGER
    partials.log_scale[slot] = partials.log_scale[first] + partials.log_scale[second]
    if too_small:
        _rescale(partials, slot)


@lean_kernel
def _rescale(partials: Partials, slot: int) -> None:
    start = row_of(partials, slot, 0)
    rows = range(start, start + len(partials.rates))
    for pattern in range(len(partials.weights)):
        total = 0.0
        for row in rows:
            for base in range(4):
                total += partials.vectors[row, base, pattern]
        if total < NEVER_RESCALED_ABOVE:
            partials.log_scale[slot] += partials.weights[pattern] * math.log(total)
            for row in rows:
                for base in range(4):
                    partials.vectors[row, base, pattern] /= total


@lean_kernel
def _log(value: float) -> float:
    """The logarithm to 1e-13, in a form that vectorises: the exponent's bits, and a series for the rest."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    x = (mantissa - 1) / (mantissa + 1)
    y = x * x
    z = y * y
    series = 2 / 3 + y * (2 / 5) + z * (2 / 7 + y * (2 / 9)) + z * z * (2 / 11 + y * (2 / 13) + z * (2 / 15))
    return np.float64(np.int32(exponent)) * math.log(2.0) + x * (2 + y * series)


@lean_kernel
def log_likelihood_across(partials: Partials, first: int, second: int, length: float) -> float:
    """The log-likelihood of all the data, from the slots at the two ends of one branch."""
    pi, site, categories = partials.frequencies, partials.site, len(partials.rates)
    for pattern in range(len(site)):
        site[pattern] = 0.0
    for category in range(categories):
        branch = hky_branch(pi, partials.parameters[KAPPA], length * partials.rates[category])
        near = partials.vectors[row_of(partials, first, category)]
        far = partials.vectors[row_of(partials, second, category)]
        for pattern in range(len(site)):
            x, y = column(near, pattern), propagate(pi, branch, column(far, pattern))
            site[pattern] += (
                pi[0] * x[0] * y[0] + pi[1] * x[1] * y[1] + pi[2] * x[2] * y[2] + pi[3] * x[3] * y[3]
            )
    weights, share = partials.weights, 1 / categories
    for pattern in range(len(site)):
        site[pattern] = weights[pattern] * _log(site[pattern] * share)
    # Four sums run side by side. The patterns are padded to a multiple of that.
    a = b = c = d = 0.0
    for start in range(0, len(site), 4):
        a, b, c, d = a + site[start], b + site[start + 1], c + site[start + 2], d + site[start + 3]
    return partials.log_scale[first] + partials.log_scale[second] + (a + b) + (c + d)


@lean_kernel
def update_node(partials: Partials, tree: Genealogy, node: int) -> None:
    left, right = tree.children[node, 0], tree.children[node, 1]
    combine(partials, node, left, branch_length(tree, left), right, branch_length(tree, right))


@lean_kernel
def root_log_likelihood(partials: Partials, tree: Genealogy) -> float:
    return log_likelihood_across(partials, tree.children[-1, 0], tree.children[-1, 1], root_edge_length(tree))


@lean_kernel
def prune(partials: Partials, tree: Genealogy) -> float:
    """Bring every node's vector up to date, and return the log-likelihood."""
    set_rates(partials.rates, partials.rate_table, tree.parameters[SHAPE])
    list_downwards(tree, partials.order)
    for position in range(len(partials.order) - 1, -1, -1):
        update_node(partials, tree, partials.order[position])
    return root_log_likelihood(partials, tree)
