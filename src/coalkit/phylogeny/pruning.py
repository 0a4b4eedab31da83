"""Felsenstein's pruning, as two operations on vectors of partial likelihoods.

A vector lives in a slot. Each node has the slot of its own number, for the data below it. After those
come a spare slot, and one for each depth of a walk from the root, for the data outside a subtree.
The model is reversible, so the same two operations serve in both directions.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import Genealogy, branch_length, list_downwards, root_edge_length
from coalkit.phylogeny.sites import Masks, Sites
from coalkit.phylogeny.substitution import HkyTransitions, PerBase, hky_branch, propagate, row_of
from coalkit.phylogeny.vector_math import log, total
from coalkit.runtime.compilation.jit import lean_kernel, unsigned_indices, vectorised

# When any pattern falls below the first, all those below the second are scaled up to 1.
_RESCALE_TRIGGER = 1e-100
NEVER_RESCALED_ABOVE = 1e-50


class Partials(NamedTuple):
    """One locus and its model. The last four arrays are working space, and may be larger than it needs."""

    masks: Masks
    """The bases that each letter allows, shaped (tips, patterns). Tips are read as these bytes and never as
    vectors, which halves the memory."""
    bounds: Integers
    weights: Floats
    frequencies: Floats
    """Base frequencies, shaped (subsets, 4)."""
    kappas: Floats
    rates: Floats
    """The substitutions per site on a branch of length 1, shaped (subsets, categories)."""
    vectors: Floats
    """Partial likelihoods, shaped (slots after the tips, categories, 4, patterns)."""
    log_scale: Floats
    """What rescaling has taken out of each of those slots, summed over the sites."""
    site: Floats
    order: Integers
    """The inner nodes, each after its parent, as of the last `prune`."""


def bytes_needed(tips: int, patterns: int, categories: int) -> int:
    """The memory of one chain's vectors and masks. The few slots that a walk touches are left out."""
    return tips * patterns * (32 * categories + 2)


def new_partials(masks: Masks, subsets: int, categories: int) -> Partials:
    """With room for these masks. The sites' bounds, weights and frequencies are still to be put in."""
    tips, patterns = masks.shape
    size = (2 * tips + 1) * categories * 4 * patterns
    memory = np.empty(size + 8)
    # Rows that start on a cache line are read faster.
    start = -memory.ctypes.data % 64 // 8
    return Partials(
        masks=masks,
        bounds=np.zeros(subsets + 1, dtype=np.int64),
        weights=np.zeros(patterns),
        frequencies=np.zeros((subsets, 4)),
        kappas=np.ones(subsets),
        rates=np.ones((subsets, categories)),
        vectors=memory[start : start + size].reshape(-1, categories, 4, patterns),
        log_scale=np.zeros(2 * tips + 1),
        site=np.empty(patterns),
        order=np.empty(tips - 1, dtype=np.int64),
    )


def partials_of(sites: Sites, categories: int) -> Partials:
    frequencies = np.array([subset.frequencies() for subset in sites.subsets()])
    partials = new_partials(np.array(sites.masks), len(frequencies), categories)
    return partials._replace(
        bounds=np.array(sites.bounds), weights=np.array(sites.weights), frequencies=frequencies
    )


@lean_kernel
@unsigned_indices
def count_categories(partials: Partials) -> int:
    return partials.rates.shape[1]


@lean_kernel
def spare_slot(partials: Partials) -> int:
    return 2 * len(partials.masks) - 1


@lean_kernel
def outside_slot(partials: Partials, depth: int) -> int:
    """For the data outside the subtree of the node at this depth, given the base at its parent."""
    return 2 * len(partials.masks) + depth


@lean_kernel
@unsigned_indices
def start_walk(partials: Partials) -> None:
    """Nothing lies outside the root."""
    slot = outside_slot(partials, 0) - len(partials.masks)
    partials.log_scale[slot] = 0.0
    partials.vectors[slot, :, :, : len(partials.weights)] = 1.0


@lean_kernel
@unsigned_indices
def column(vector: NDArray[Any], pattern: int) -> PerBase:
    """Each base's likelihood, from a vector or a tip's masks. Callers are compiled apart for the two."""
    if vector.ndim == 2:
        return vector[0, pattern], vector[1, pattern], vector[2, pattern], vector[3, pattern]
    mask = vector[pattern]
    return (
        1.0 if mask & 1 else 0.0,
        1.0 if mask & 2 else 0.0,
        1.0 if mask & 4 else 0.0,
        1.0 if mask & 8 else 0.0,
    )


@lean_kernel
@unsigned_indices
def _scale_of(partials: Partials, slot: int) -> float:
    return partials.log_scale[slot - len(partials.masks)] if slot >= len(partials.masks) else 0.0


@lean_kernel
@vectorised
@unsigned_indices
def _multiply(
    result: Floats,
    left: NDArray[Any],
    right: NDArray[Any],
    pi: PerBase,
    branches: tuple[HkyTransitions, HkyTransitions],
    span: tuple[int, int],
) -> int:
    """Returns how many patterns are near underflow."""
    too_small = 0
    for pattern in range(span[0], span[1]):
        x = propagate(pi, branches[0], column(left, pattern))
        y = propagate(pi, branches[1], column(right, pattern))
        a, g, c, t = x[0] * y[0], x[1] * y[1], x[2] * y[2], x[3] * y[3]
        result[0, pattern], result[1, pattern], result[2, pattern], result[3, pattern] = a, g, c, t
        too_small += a + g + c + t < _RESCALE_TRIGGER
    return too_small


@lean_kernel
@unsigned_indices
def combine(
    partials: Partials, slot: int, first: int, first_length: float, second: int, second_length: float
) -> None:
    """Fill `slot` for the point where the branches from two other slots meet."""
    if second < first:
        first, first_length, second, second_length = second, second_length, first, first_length
    masks, vectors, tips, underflowing = partials.masks, partials.vectors, len(partials.masks), 0
    for subset in range(len(partials.kappas)):
        pi, kappa, too_small = row_of(partials.frequencies, subset), partials.kappas[subset], 0
        span = partials.bounds[subset], partials.bounds[subset + 1]
        for category in range(count_categories(partials)):
            rate, result = partials.rates[subset, category], vectors[slot - tips, category]
            branches = hky_branch(pi, kappa, first_length * rate), hky_branch(pi, kappa, second_length * rate)
            if second < tips:
                too_small = _multiply(result, masks[first], masks[second], pi, branches, span)
            elif first < tips:
                right = vectors[second - tips, category]
                too_small = _multiply(result, masks[first], right, pi, branches, span)
            else:
                left, right = vectors[first - tips, category], vectors[second - tips, category]
                too_small = _multiply(result, left, right, pi, branches, span)
        # Only the last and fastest category counts: slow ones may vanish at variable sites without harm.
        underflowing += too_small
    partials.log_scale[slot - tips] = _scale_of(partials, first) + _scale_of(partials, second)
    if underflowing:
        _rescale(partials, slot - tips)


@lean_kernel
@unsigned_indices
def _rescale(partials: Partials, row: int) -> None:
    vector = partials.vectors[row]
    for pattern in range(len(partials.weights)):
        size = 0.0
        for category in range(len(vector)):
            for base in range(4):
                size += vector[category, base, pattern]
        if size < NEVER_RESCALED_ABOVE:
            partials.log_scale[row] += partials.weights[pattern] * math.log(size)
            for category in range(len(vector)):
                for base in range(4):
                    vector[category, base, pattern] /= size


@lean_kernel
@vectorised
@unsigned_indices
def _add_across(
    site: Floats,
    near: NDArray[Any],
    far: NDArray[Any],
    pi: PerBase,
    branch: HkyTransitions,
    span: tuple[int, int],
) -> None:
    for pattern in range(span[0], span[1]):
        x, y = column(near, pattern), propagate(pi, branch, column(far, pattern))
        site[pattern] += pi[0] * x[0] * y[0] + pi[1] * x[1] * y[1] + pi[2] * x[2] * y[2] + pi[3] * x[3] * y[3]


@lean_kernel
@unsigned_indices
def log_likelihood_across(partials: Partials, first: int, second: int, length: float) -> float:
    """The log-likelihood of all the data, from the slots at the two ends of one branch."""
    first, second, tips = min(first, second), max(first, second), len(partials.masks)
    masks, vectors, site, weights = partials.masks, partials.vectors, partials.site, partials.weights
    for pattern in range(len(weights)):
        site[pattern] = 0.0
    for subset in range(len(partials.kappas)):
        pi = row_of(partials.frequencies, subset)
        span = partials.bounds[subset], partials.bounds[subset + 1]
        for category in range(count_categories(partials)):
            branch = hky_branch(pi, partials.kappas[subset], length * partials.rates[subset, category])
            if second < tips:
                _add_across(site, masks[first], masks[second], pi, branch, span)
            elif first < tips:
                _add_across(site, masks[first], vectors[second - tips, category], pi, branch, span)
            else:
                near, far = vectors[first - tips, category], vectors[second - tips, category]
                _add_across(site, near, far, pi, branch, span)
    share = 1 / count_categories(partials)
    for pattern in range(len(weights)):
        site[pattern] = weights[pattern] * log(site[pattern] * share)
    return _scale_of(partials, first) + _scale_of(partials, second) + total(site, len(weights))


@lean_kernel
@unsigned_indices
def update_node(partials: Partials, tree: Genealogy, node: int) -> None:
    left, right = tree.children[node, 0], tree.children[node, 1]
    combine(partials, node, left, branch_length(tree, left), right, branch_length(tree, right))


@lean_kernel
@unsigned_indices
def root_log_likelihood(partials: Partials, tree: Genealogy) -> float:
    return log_likelihood_across(partials, tree.children[-1, 0], tree.children[-1, 1], root_edge_length(tree))


@lean_kernel
@unsigned_indices
def prune(partials: Partials, tree: Genealogy) -> float:
    """Bring every node's vector up to date, and return the log-likelihood."""
    list_downwards(tree, partials.order)
    for node in partials.order[::-1]:
        update_node(partials, tree, node)
    return root_log_likelihood(partials, tree)
