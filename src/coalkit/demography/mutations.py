"""Draws a whole history of substitutions from its posterior, given the tree (after Nielsen 2002).

Given a history, with each substitution fixed at its relative place along its branch, the likelihood is
the product over branches of length^count exp(-exposure length). Moves then cost nothing per site.

The model is reversible, so the history need not say where the root lies among the substitutions of its
two branches. They are kept as one edge, in the root's entry, which lets the root move far more freely.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.demography.genealogy import KAPPA, Genealogy, branch_length, root_edge_length
from coalkit.demography.metropolis import accept
from coalkit.demography.pruning import NEVER_RESCALED_ABOVE, Partials, column, row_of
from coalkit.demography.sites import Sites
from coalkit.demography.substitution import Quartet, chance_of_any, hky_branch, transversion_rate
from coalkit.runtime.compilation.jit import lean_kernel

TRANSITION, TRANSVERSION = range(2)
# The columns of `Tracing.chances`, for a branch that starts with a given base.
_UNCHANGED, _ALL_UNCHANGED, _SAME, _PARTNER, _ACROSS = range(5)
_BATCH = 1024


class Mutations(NamedTuple):
    counts: Floats
    """The substitutions on the branch above each node."""
    exposure: Floats
    """The rate of substitution of the whole sequence, averaged along each branch."""
    totals: Floats
    """The transitions and the transversions in the whole tree."""
    targets: Floats
    """Nodes x 2: the frequency of the bases that a transition, or a transversion, could lead to, times
    the site's rate. Summed over sites and averaged along the branch, it gives the exposure at any kappa."""


class Tracing(NamedTuple):
    """Working space for `draw_mutations`."""

    shared_bases: NDArray[np.uint8]
    """Nodes x patterns: the bases that every tip below allows."""
    chances: Floats
    """Categories x bases x nodes x 5: of no substitution on the branch, and of none there or below;
    then the three coefficients that give the chance of each base at its end."""
    shift: Floats
    """Nodes x 2: what a branch's substitutions do to the targets of the branches below."""
    root_weights: Floats
    batch: Integers
    """The pattern and the rate category of each site that is being traced."""
    draws: Floats
    """The uniform draw that each of those sites carries."""
    active: Integers
    """For each depth, the sites that may still change below the node there: 4 x place in batch + base."""
    changing: Integers
    waiting: Integers
    """A stack of nodes, each with its depth and the number of sites active at its parent."""


def new_mutations(tips: int) -> Mutations:
    nodes = 2 * tips - 1
    return Mutations(np.zeros(nodes), np.zeros(nodes), np.zeros(2), np.zeros((nodes, 2)))


def new_tracing(sites: Sites, categories: int) -> Tracing:
    nodes = 2 * sites.num_sequences - 1
    return Tracing(
        shared_bases=np.pad(sites.masks, ((0, sites.num_sequences - 1), (0, 0))),
        chances=np.zeros((categories, 4, nodes, 5)),
        shift=np.zeros((nodes, 2)),
        root_weights=np.zeros(4 * categories),
        batch=np.zeros((_BATCH, 2), dtype=np.int64),
        draws=np.zeros(_BATCH),
        active=np.zeros((sites.num_sequences, _BATCH), dtype=np.int64),
        changing=np.zeros(_BATCH, dtype=np.int64),
        waiting=np.zeros((nodes, 3), dtype=np.int64),
    )


@lean_kernel
def draw_mutations(
    partials: Partials, tree: Genealogy, tracing: Tracing, mutations: Mutations, rng: Generator
) -> None:
    """Needs every node's vector, and `partials.order`, to be up to date."""
    _prepare(partials, tree, tracing)
    root = len(tree.parent) - 1
    for kind in range(2):
        mutations.totals[kind] = 0.0
        for node in range(root + 1):
            mutations.counts[node] = mutations.targets[node, kind] = tracing.shift[node, kind] = 0.0
    _draw_sites(partials, tree, tracing, mutations, rng)
    for node in partials.order:
        for side in range(2):
            child = tree.children[node, side]
            for kind in range(2):
                mutations.targets[child, kind] += tracing.shift[node, kind]
                tracing.shift[child, kind] += tracing.shift[node, kind]
    for side in range(2):
        child = tree.children[root, side]
        share = branch_length(tree, child) / root_edge_length(tree)
        mutations.counts[root] += mutations.counts[child]
        mutations.counts[child] = 0.0
        for kind in range(2):
            mutations.targets[root, kind] += share * mutations.targets[child, kind]
            mutations.targets[child, kind] = 0.0
    set_exposure(mutations, partials.frequencies, tree.parameters[KAPPA])


@lean_kernel
def set_exposure(mutations: Mutations, pi: Quartet, kappa: float) -> None:
    rate = transversion_rate(pi, kappa)
    for node in range(len(mutations.counts)):
        targets = kappa * mutations.targets[node, TRANSITION] + mutations.targets[node, TRANSVERSION]
        mutations.exposure[node] = rate * targets


@lean_kernel
def edge_length(tree: Genealogy, node: int) -> float:
    """The length that goes with a node's entries in `Mutations`."""
    return branch_length(tree, node) if tree.parent[node] >= 0 else root_edge_length(tree)


@lean_kernel
def pass_entries(mutations: Mutations, source: int, target: int) -> None:
    """Move an edge's history to a node that has none."""
    mutations.counts[target], mutations.counts[source] = mutations.counts[source], 0.0
    mutations.exposure[target], mutations.exposure[source] = mutations.exposure[source], 0.0
    for kind in range(2):
        mutations.targets[target, kind], mutations.targets[source, kind] = (
            mutations.targets[source, kind],
            0.0,
        )


@lean_kernel
def _targets(pi: Quartet, base: int) -> tuple[float, float]:
    return pi[base ^ 1], pi[base ^ 2] + pi[base ^ 3]


@lean_kernel
def _prepare(partials: Partials, tree: Genealogy, tracing: Tracing) -> None:
    pi, kappa, chances = partials.frequencies, tree.parameters[KAPPA], tracing.chances
    for node in range(len(tree.parent)):
        for category in range(len(partials.rates)):
            length = branch_length(tree, node) * partials.rates[category]
            branch = hky_branch(pi, kappa, length)
            for base in range(4):
                partner, others = _targets(pi, base)
                within = branch.within_purines if base < 2 else branch.within_pyrimidines
                kept = branch.kept_purine if base < 2 else branch.kept_pyrimidine
                entry = chances[category, base, node]
                unchanged = math.exp(-length * transversion_rate(pi, kappa) * (kappa * partner + others))
                entry[_UNCHANGED] = entry[_ALL_UNCHANGED] = unchanged
                entry[_SAME], entry[_PARTNER] = kept + within * pi[base], within * partner
                entry[_ACROSS] = branch.across
    for position in range(len(partials.order) - 1, -1, -1):
        node = partials.order[position]
        left, right = tree.children[node, 0], tree.children[node, 1]
        shared, first, second = (
            tracing.shared_bases[node],
            tracing.shared_bases[left],
            tracing.shared_bases[right],
        )
        for pattern in range(len(shared)):
            shared[pattern] = first[pattern] & second[pattern]
        for category in range(len(partials.rates)):
            for base in range(4):
                table = chances[category, base]
                chance = table[node, _UNCHANGED] * table[left, _ALL_UNCHANGED] * table[right, _ALL_UNCHANGED]
                # It is compared with a likelihood no smaller than itself, which must not have been rescaled.
                table[node, _ALL_UNCHANGED] = chance if chance > NEVER_RESCALED_ABOVE else 0.0


@lean_kernel
def _binomial(trials: int, chance: float, rng: Generator) -> int:
    if chance >= 1 or chance <= 0:
        return trials if chance >= 1 else 0
    if trials > 8:
        return rng.binomial(trials, chance)
    successes = 0
    for _ in range(trials):
        successes += rng.random() < chance
    return successes


@lean_kernel
def _draw_sites(
    partials: Partials, tree: Genealogy, tracing: Tracing, mutations: Mutations, rng: Generator
) -> None:
    """Share each pattern's sites among rates and bases at the root, and trace those that ever change."""
    pi, root, weights = partials.frequencies, len(tree.parent) - 1, tracing.root_weights
    top = row_of(partials, root, 0)
    size = 0
    for pattern in range(len(partials.weights)):
        total = 0.0
        for option in range(len(weights)):
            total += pi[option & 3] * partials.vectors[top + (option >> 2), option & 3, pattern]
            weights[option] = total
        remaining, option = int(partials.weights[pattern]), len(weights)
        while remaining:
            if remaining == 1:
                draw, sites, earlier = weights[option - 1] * rng.random(), 1, 0
                for other in range(option - 1):
                    earlier += weights[other] <= draw
                option = earlier
            else:
                option -= 1
                sites = _binomial(
                    remaining, 1 - weights[option - 1] / weights[option] if option else 1.0, rng
                )
            remaining -= sites
            category, base = option >> 2, option & 3
            for kind in range(2):
                tracing.shift[root, kind] += sites * partials.rates[category] * _targets(pi, base)[kind]
            quiet = 0.0
            if sites and tracing.shared_bases[root, pattern] >> base & 1:
                likelihood = partials.vectors[top + category, base, pattern]
                quiet = tracing.chances[category, base, root, _ALL_UNCHANGED] / likelihood
                sites = _binomial(sites, 1 - quiet, rng)
            for _ in range(sites):
                tracing.batch[size, 0], tracing.batch[size, 1] = pattern, category
                tracing.draws[size] = quiet + (1 - quiet) * rng.random()
                tracing.active[0, size] = 4 * size + base
                size += 1
                if size == _BATCH:
                    _trace_batch(partials, tree, tracing, mutations, size, rng)
                    size = 0
    _trace_batch(partials, tree, tracing, mutations, size, rng)


@lean_kernel
def _trace_batch(
    partials: Partials, tree: Genealogy, tracing: Tracing, mutations: Mutations, size: int, rng: Generator
) -> None:
    """Follow a batch of sites down from the root, for as long as any of them may still change."""
    pi, waiting = partials.frequencies, tracing.waiting
    for side in range(2):
        waiting[side, 0], waiting[side, 1], waiting[side, 2] = tree.children[-1, side], 1, size
    height = 2
    while height:
        height -= 1
        node, depth = waiting[height, 0], waiting[height, 1]
        size, changes = _sift(partials, tracing, node, depth, waiting[height, 2])
        length = branch_length(tree, node)
        for place in tracing.changing[:changes]:
            site, base = tracing.active[depth, place] >> 2, tracing.active[depth, place] & 3
            pattern, category = tracing.batch[site, 0], tracing.batch[site, 1]
            rate, below = partials.rates[category], partials.vectors[row_of(partials, node, category)]
            path = _draw_path(pi, tree.parameters[KAPPA], rate * length, base, column(below, pattern), rng)
            for kind in range(2):
                before = _targets(pi, base)[kind]
                mutations.counts[node] += path.substitutions[kind]
                mutations.totals[kind] += path.substitutions[kind]
                mutations.targets[node, kind] += rate * (path.targets[kind] - before)
                tracing.shift[node, kind] += rate * (_targets(pi, path.end)[kind] - before)
            tracing.active[depth, place], tracing.draws[site] = 4 * site + path.end, rng.random()
        if size and node >= partials.tips:
            for child in tree.children[node]:
                waiting[height, 0], waiting[height, 1], waiting[height, 2] = child, depth + 1, size
                height += 1


@lean_kernel
def _sift(partials: Partials, tracing: Tracing, node: int, depth: int, size: int) -> tuple[int, int]:
    """Count and list the sites that stay active below a branch, and those of them that change on it.

    One uniform draw decides branch after branch, stretched each time that it finds no substitution.
    A subtree whose tips all allow the base can therefore be passed over in a single comparison.
    The loop avoids jumps, which the processor could not predict.
    """
    pi, active, changes = partials.frequencies, 0, 0
    for entry in tracing.active[depth - 1, :size]:
        site, base = entry >> 2, entry & 3
        pattern, category = tracing.batch[site, 0], tracing.batch[site, 1]
        vector = partials.vectors[row_of(partials, node, category)]
        chances = tracing.chances[category, base, node]
        others = pi[base ^ 2] * vector[base ^ 2, pattern] + pi[base ^ 3] * vector[base ^ 3, pattern]
        draw = tracing.draws[site] * (
            chances[_SAME] * vector[base, pattern]
            + chances[_PARTNER] * vector[base ^ 1, pattern]
            + chances[_ACROSS] * others
        )
        all_unchanged = chances[_ALL_UNCHANGED] * (tracing.shared_bases[node, pattern] >> base & 1)
        stays = draw >= all_unchanged
        limit = max(all_unchanged, stays * chances[_UNCHANGED] * vector[base, pattern])
        tracing.draws[site] = draw / limit
        tracing.active[depth, active], tracing.changing[changes] = entry, active
        active += stays
        changes += draw >= limit
    return active, changes


class _Path(NamedTuple):
    end: int
    substitutions: tuple[float, float]
    targets: tuple[float, float]


@lean_kernel
def _draw_path(pi: Quartet, kappa: float, length: float, start: int, below: Quartet, rng: Generator) -> _Path:
    """A history with at least one substitution, in proportion to its chance times `below` at its end.

    This is rejection sampling. The first substitution is drawn along with whether it is the only one,
    each case weighted by a bound on its worth, so that on a short branch few histories are rejected.
    """
    scale = transversion_rate(pi, kappa) * length
    best = max(below[0], below[1], below[2], below[3])
    first_partner, first_others = _targets(pi, start)
    first_rate = scale * (kappa * first_partner + first_others)
    any_change = chance_of_any(first_rate)
    another = min(1.0, scale * max(1.0, kappa))
    # Running totals of the weights of a lone substitution to each base, and then of several.
    to_partner = kappa * first_partner * below[start ^ 1]
    to_second = to_partner + pi[start ^ 2] * below[start ^ 2]
    lone = to_second + pi[start ^ 3] * below[start ^ 3]
    total = lone + (kappa * first_partner + first_others) * another * best
    while True:
        left = 1 + math.log1p(-any_change * rng.random()) / first_rate
        choice = total * rng.random()
        if choice < lone:
            end = start ^ (1 + (choice >= to_partner) + (choice >= to_second))
            partner, others = _targets(pi, end)
            if accept(-scale * (kappa * partner + others) * left, rng):
                transitions = 1.0 if choice < to_partner else 0.0
                targets = (
                    first_partner + left * (partner - first_partner),
                    first_others + left * (others - first_others),
                )
                return _Path(end, (transitions, 1 - transitions), targets)
            continue
        base, transitions, transversions = start, 0.0, 0.0
        partner, others = mean_partner, mean_others = first_partner, first_others
        # The weight of this case has already paid `another` for the second substitution.
        reach = another
        while left > 0:
            choice = rng.random() * (kappa * partner + others)
            if choice >= others:
                base ^= 1
                transitions += 1
            else:
                base ^= 2 if choice < pi[base ^ 2] else 3
                transversions += 1
            new_partner, new_others = _targets(pi, base)
            mean_partner += left * (new_partner - partner)
            mean_others += left * (new_others - others)
            partner, others = new_partner, new_others
            left += math.log1p(-reach * rng.random()) / (scale * (kappa * partner + others))
            reach = 1.0
        if transitions + transversions > 1 and rng.random() * best < below[base]:
            return _Path(base, (transitions, transversions), (mean_partner, mean_others))
