"""Draws a whole history of substitutions from its posterior, given the tree (after Nielsen 2002).

Given a history, with each substitution fixed at its relative place along its branch, the likelihood is
the product over branches of length^count exp(-exposure length). Moves then cost nothing per site.

The model is reversible, so the history need not say where the root lies among the substitutions of its
two branches. They are kept as one edge, in the root's entry, which lets the root move far more freely.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.analyses.demography.mcmc.paths import (
    BASE_ROWS,
    BELOW,
    FREQUENCY,
    LEAVING,
    TRANSITION,
    TRANSVERSION,
    draw_path,
    set_bases,
)
from coalkit.analyses.demography.mcmc.random_draws import binomial
from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import Genealogy, branch_length, list_downwards, root_edge_length
from coalkit.phylogeny.pruning import NEVER_RESCALED_ABOVE, Partials, column, count_categories
from coalkit.phylogeny.sites import Masks
from coalkit.phylogeny.substitution import hky_branch, row_of
from coalkit.phylogeny.vector_math import copy, total
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, uniform

# The columns of `Tracing.chances`: after the chance of each base at the branch's end, these two.
_UNCHANGED, _ALL_UNCHANGED = 4, 5
_BATCH = 1024
_DRAWN_ONE_BY_ONE = 4
# A site that is being traced is one integer: its pattern, its place in the batch, its category and its base.
_PLACE_SHIFT, _PATTERN_SHIFT = 8, 20
_OPTION_BITS = (1 << _PLACE_SHIFT) - 1


class Mutations(NamedTuple):
    counts: Floats
    """The substitutions on the branch above each node."""
    exposure: Floats
    """The rate of substitution of the whole sequence, averaged along each branch, at a locus rate of 1."""
    totals: Floats
    """The transitions and the transversions in the whole tree, shaped (subsets, 2)."""
    targets: Floats
    """The frequency of the bases that a transition, or a transversion, could lead to, times the rate of the
    site's category, shaped (nodes, subsets, 2). Summed over sites and averaged along the branch, it gives the
    exposure at any kappa and any rate of the subset."""


class Tracing(NamedTuple):
    """Working space for `draw_mutations`."""

    shared_bases: Masks
    """The bases that every tip below allows, shaped (nodes, patterns)."""
    chances: Floats
    """For a branch that starts with an option, which is 4 x category + base: the chance of each base at its
    end; of no substitution on it; and of none there or below. Shaped (nodes, options, 6)."""
    bases: Floats
    """The table of rates that `draw_path` reads, shaped (BASE_ROWS, 4)."""
    shift: Floats
    """What a branch's substitutions do to the targets of the branches below, shaped (nodes, 2)."""
    root_weights: Floats
    draws: Floats
    """The uniform draw that each site of the batch carries."""
    active: Integers
    """For each depth, the sites that may still change below the node there."""
    changing: Integers
    waiting: Integers
    """A stack of nodes, each with its depth and the number of sites active at its parent."""


def new_tracing(tips: int, patterns: int, categories: int) -> Tracing:
    nodes = 2 * tips - 1
    return Tracing(
        shared_bases=np.zeros((nodes, patterns), dtype=np.uint8),
        chances=np.zeros((nodes, 4 * categories, 6)),
        bases=np.zeros((BASE_ROWS, 4)),
        shift=np.zeros((nodes, 2)),
        root_weights=np.zeros(4 * categories),
        draws=np.zeros(_BATCH),
        active=np.empty((tips, _BATCH), dtype=np.int64),
        changing=np.zeros(_BATCH, dtype=np.int64),
        waiting=np.zeros((nodes, 3), dtype=np.int64),
    )


@lean_kernel
def draw_mutations(
    partials: Partials, tree: Genealogy, tracing: Tracing, mutations: Mutations, rng: Stream
) -> None:
    """Fill all of `mutations` but the exposure. Needs the vectors up to date."""
    root, targets, shift = len(tree.parent) - 1, mutations.targets, tracing.shift
    list_downwards(tree, partials.order)
    _find_shared_bases(partials, tree, tracing)
    mutations.counts[:] = 0.0
    for subset in range(len(partials.kappas)):
        _set_chances(partials, tree, tracing, subset)
        for kind in range(2):
            mutations.totals[subset, kind] = 0.0
            for node in range(root + 1):
                targets[node, subset, kind] = shift[node, kind] = 0.0
        _draw_sites(partials, tree, tracing, mutations, subset, rng)
        mean_rate = total(partials.rates[subset], count_categories(partials)) / count_categories(partials)
        for kind in range(2):
            for node in partials.order:
                for child in tree.children[node]:
                    targets[child, subset, kind] += shift[node, kind]
                    targets[child, subset, kind] /= mean_rate
                    shift[child, kind] += shift[node, kind]
            for child in tree.children[root]:
                share = branch_length(tree, child) / root_edge_length(tree)
                targets[root, subset, kind] += share * targets[child, subset, kind]
                targets[child, subset, kind] = 0.0
    for child in tree.children[root]:
        mutations.counts[root] += mutations.counts[child]
        mutations.counts[child] = 0.0


@lean_kernel
def edge_length(tree: Genealogy, node: int) -> float:
    """The length that goes with a node's entries in `Mutations`."""
    return branch_length(tree, node) if tree.parent[node] >= 0 else root_edge_length(tree)


@lean_kernel
def _find_shared_bases(partials: Partials, tree: Genealogy, tracing: Tracing) -> None:
    shared = tracing.shared_bases
    for tip in range(len(partials.masks)):
        copy(shared[tip], partials.masks[tip])
    for node in partials.order[::-1]:
        both, first, second = shared[node], shared[tree.children[node, 0]], shared[tree.children[node, 1]]
        for pattern in range(len(partials.weights)):
            both[pattern] = first[pattern] & second[pattern]


@lean_kernel
def _set_chances(partials: Partials, tree: Genealogy, tracing: Tracing, subset: int) -> None:
    pi, kappa = row_of(partials.frequencies, subset), partials.kappas[subset]
    chances, bases = tracing.chances, tracing.bases
    set_bases(bases, pi, kappa)
    for node in range(len(tree.parent)):
        for category in range(count_categories(partials)):
            length = branch_length(tree, node) * partials.rates[subset, category]
            branch = hky_branch(pi, kappa, length)
            for base in range(4):
                entry = chances[node, 4 * category + base]
                within = branch.within_purines if base < 2 else branch.within_pyrimidines
                for end in range(4):
                    entry[end] = bases[FREQUENCY, end] * (within if end >> 1 == base >> 1 else branch.across)
                entry[base] += branch.kept_purine if base < 2 else branch.kept_pyrimidine
                entry[_UNCHANGED] = entry[_ALL_UNCHANGED] = math.exp(-length * bases[LEAVING, base])
    for node in partials.order[::-1]:
        left, right = tree.children[node, 0], tree.children[node, 1]
        for option in range(chances.shape[1]):
            below = chances[left, option, _ALL_UNCHANGED] * chances[right, option, _ALL_UNCHANGED]
            chance = chances[node, option, _UNCHANGED] * below
            # It is compared with a likelihood no smaller than itself, which must not have been rescaled.
            chances[node, option, _ALL_UNCHANGED] = chance if chance > NEVER_RESCALED_ABOVE else 0.0


@lean_kernel
def _draw_sites(
    partials: Partials, tree: Genealogy, tracing: Tracing, mutations: Mutations, subset: int, rng: Stream
) -> None:
    """Share each pattern's sites among rates and bases at the root, and trace those that ever change."""
    bases, root, weights = tracing.bases, len(tree.parent) - 1, tracing.root_weights
    top, size = partials.vectors[root - len(partials.masks)], 0
    for pattern in range(partials.bounds[subset], partials.bounds[subset + 1]):
        running = 0.0
        for option in range(len(weights)):
            running += bases[FREQUENCY, option & 3] * top[option >> 2, option & 3, pattern]
            weights[option] = running
        remaining, option = int(partials.weights[pattern]), len(weights)
        while remaining:
            if remaining <= _DRAWN_ONE_BY_ONE:
                draw, sites, chosen = weights[option - 1] * uniform(rng), 1, 0
                for other in range(option - 1):
                    chosen += weights[other] <= draw
            else:
                chosen = option = option - 1
                sites = binomial(remaining, 1 - weights[option - 1] / weights[option] if option else 1.0, rng)
            remaining -= sites
            category, base = chosen >> 2, chosen & 3
            for kind in range(2):
                tracing.shift[root, kind] += sites * partials.rates[subset, category] * bases[kind, base]
            quiet = 0.0
            if sites and tracing.shared_bases[root, pattern] >> base & 1:
                quiet = tracing.chances[root, chosen, _ALL_UNCHANGED] / top[category, base, pattern]
                sites = binomial(sites, 1 - quiet, rng)
            for _ in range(sites):
                tracing.draws[size] = quiet + (1 - quiet) * uniform(rng)
                tracing.active[0, size] = pattern << _PATTERN_SHIFT | size << _PLACE_SHIFT | chosen
                size += 1
                if size == _BATCH:
                    _trace_batch(partials, tree, tracing, mutations, subset, size, rng)
                    size = 0
    _trace_batch(partials, tree, tracing, mutations, subset, size, rng)


@lean_kernel
def _trace_batch(
    partials: Partials,
    tree: Genealogy,
    tracing: Tracing,
    mutations: Mutations,
    subset: int,
    size: int,
    rng: Stream,
) -> None:
    """Follow a batch of sites down from the root, for as long as any of them may still change."""
    bases, waiting, tips = tracing.bases, tracing.waiting, len(partials.masks)
    for side in range(2):
        waiting[side, 0], waiting[side, 1], waiting[side, 2] = tree.children[-1, side], 1, size
    height = 2
    while height:
        height -= 1
        node, depth = waiting[height, 0], waiting[height, 1]
        if node < tips:
            size, changes = _sift(tracing, partials.masks[node], node, depth, waiting[height, 2])
        else:
            size, changes = _sift(tracing, partials.vectors[node - tips], node, depth, waiting[height, 2])
        length, active = branch_length(tree, node), tracing.active[depth]
        transitions = transversions = partner = others = partner_below = others_below = 0.0
        for place in tracing.changing[:changes]:
            entry = active[place]
            pattern, category, base = entry >> _PATTERN_SHIFT, (entry & _OPTION_BITS) >> 2, entry & 3
            if node < tips:
                below = column(partials.masks[node], pattern)
            else:
                below = column(partials.vectors[node - tips, category], pattern)
            bases[BELOW, 0], bases[BELOW, 1], bases[BELOW, 2], bases[BELOW, 3] = below
            rate = partials.rates[subset, category]
            path = draw_path(bases, rate * length, base, rng)
            transitions, transversions = transitions + path.transitions, transversions + path.transversions
            partner, others = partner + rate * path.partner_gain, others + rate * path.others_gain
            partner_below += rate * (bases[TRANSITION, path.end] - bases[TRANSITION, base])
            others_below += rate * (bases[TRANSVERSION, path.end] - bases[TRANSVERSION, base])
            active[place] = entry - base + path.end
            tracing.draws[entry >> _PLACE_SHIFT & _BATCH - 1] = uniform(rng)
        mutations.counts[node] += transitions + transversions
        for kind, count, along, after in (
            (0, transitions, partner, partner_below),
            (1, transversions, others, others_below),
        ):
            mutations.totals[subset, kind] += count
            mutations.targets[node, subset, kind] += along
            tracing.shift[node, kind] += after
        if size and node >= tips:
            for child in tree.children[node]:
                waiting[height, 0], waiting[height, 1], waiting[height, 2] = child, depth + 1, size
                height += 1


@lean_kernel
def _sift(tracing: Tracing, vector: NDArray[Any], node: int, depth: int, size: int) -> tuple[int, int]:
    """Count and list the sites that stay active below a branch, and those of them that change on it.

    One uniform draw decides branch after branch, stretched each time that it finds no substitution.
    A subtree whose tips all allow the base can therefore be passed over in a single comparison.
    The loop avoids jumps, which the processor could not predict. `vector` may be a tip's masks.
    """
    above, below, chances = tracing.active[depth - 1], tracing.active[depth], tracing.chances[node]
    shared, draws, changing = tracing.shared_bases[node], tracing.draws, tracing.changing
    active = changes = 0
    for index in range(size):
        entry = above[index]
        pattern, option = entry >> _PATTERN_SHIFT, entry & _OPTION_BITS
        site = entry >> _PLACE_SHIFT & _BATCH - 1
        allowed = float(shared[pattern] >> (option & 3) & 1)
        if vector.ndim == 1:
            a, g, c, t = column(vector, pattern)
            same = allowed
        else:
            a, g, c, t = column(vector[option >> 2], pattern)
            same = vector[option >> 2, option & 3, pattern]
        purines = chances[option, 0] * a + chances[option, 1] * g
        pyrimidines = chances[option, 2] * c + chances[option, 3] * t
        draw = draws[site] * (purines + pyrimidines)
        all_unchanged = chances[option, _ALL_UNCHANGED] * allowed
        stays = draw >= all_unchanged
        limit = max(all_unchanged, stays * chances[option, _UNCHANGED] * same)
        draws[site] = draw / limit
        below[active], changing[changes] = entry, active
        active += stays
        changes += draw >= limit
    return active, changes
