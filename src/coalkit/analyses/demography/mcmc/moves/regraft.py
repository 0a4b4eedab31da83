"""The long-range move: cut a subtree off, and graft it wherever parsimony finds a good place.

Parsimony scores every branch of the right age. It only shapes the proposal: the likelihood decides,
and is computed only when a branch other than the present one is drawn.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.analyses.demography.mcmc.chain import LocusView
from coalkit.analyses.demography.mcmc.density import log_density_change, move_node
from coalkit.analyses.demography.mcmc.random_draws import accept, symmetric_step
from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import Genealogy, count_tips, list_downwards, sibling_of, side_of, take_place
from coalkit.phylogeny.pruning import Partials, root_log_likelihood, update_node
from coalkit.phylogeny.sites import ANY_BASE, Masks
from coalkit.phylogeny.vector_math import copy
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, uniform

# The log odds against a branch for each extra change. The likelihood's own are higher, so this explores.
_PENALTY = 2.5


class Parsimony(NamedTuple):
    below: Masks
    """Fitch's sets for each subtree, shaped (nodes, sites)."""
    outside: Masks
    """The same for the rest of the tree."""
    branches: Integers
    """The candidates for a graft."""
    changes: Floats
    """The extra changes that each candidate needs."""
    waiting: Integers


def new_parsimony(tips: int, sites: int) -> Parsimony:
    nodes = 2 * tips - 1
    below, outside = np.zeros((2, nodes, sites), dtype=np.uint8)
    return Parsimony(below, outside, np.zeros(nodes, np.int64), np.zeros(nodes), np.zeros(nodes, np.int64))


@lean_kernel
def _fitch(first: np.uint8, second: np.uint8) -> np.uint8:
    """The bases that both sets hold or, if there are none, that either holds."""
    # Without the casts, the compiler would give each site 64 bits of a vector register.
    shared, either = np.uint8(first & second), np.uint8(first | second)
    return either if shared == np.uint8(0) else shared


@lean_kernel
def _extra_changes(parsimony: Parsimony, subtree: int, node: int) -> float:
    below, outside = parsimony.below, parsimony.outside
    changes = np.int16(0)
    for site in range(below.shape[1]):
        shared = np.uint8(_fitch(below[node, site], outside[node, site]) & below[subtree, site])
        changes = np.int16(changes + (shared == np.uint8(0)))
    return float(changes)


@lean_kernel
def _merge(sets: Masks, first: Masks, second: Masks) -> None:
    for site in range(len(sets)):
        sets[site] = _fitch(first[site], second[site])


@lean_kernel
def _merge_upwards(below: Masks, tree: Genealogy, node: int) -> None:
    while node >= 0:
        _merge(below[node], below[tree.children[node, 0]], below[tree.children[node, 1]])
        node = tree.parent[node]


@lean_kernel
def _crosses(tree: Genealogy, node: int, time: float) -> bool:
    return tree.time[node] < time < tree.time[tree.parent[node]]


@lean_kernel
def _score_branches(parsimony: Parsimony, tree: Genealogy, subtree: int, old: float, new: float) -> int:
    """List the branches that cross either time, and return their number."""
    below, outside, waiting = parsimony.below, parsimony.outside, parsimony.waiting
    waiting[0] = len(tree.parent) - 1
    size, found = 1, 0
    while size:
        size -= 1
        above = waiting[size]
        for side in range(2):
            node = tree.children[above, side]
            _merge(outside[node], outside[above], below[tree.children[above, 1 - side]])
            if _crosses(tree, node, old) or _crosses(tree, node, new):
                parsimony.branches[found] = node
                parsimony.changes[found] = _extra_changes(parsimony, subtree, node)
                found += 1
            if tree.time[node] > min(old, new) and node >= count_tips(tree):
                waiting[size] = node
                size += 1
    return found


@lean_kernel
def _draw_branch(
    parsimony: Parsimony, tree: Genealogy, found: int, time: float, rng: Stream
) -> tuple[int, float]:
    """A candidate that crosses `time`, by its place in the list, and the log of all their weights."""
    fewest = math.inf
    for index in range(found):
        if _crosses(tree, parsimony.branches[index], time):
            fewest = min(fewest, parsimony.changes[index])
    chosen, total = -1, 0.0
    for index in range(found):
        extra = parsimony.changes[index] - fewest
        # Beyond this, a weight is lost in the rounding of the total.
        if extra < 40 / _PENALTY and _crosses(tree, parsimony.branches[index], time):
            weight = math.exp(-_PENALTY * extra)
            total += weight
            if uniform(rng) * total < weight:
                chosen = index
    return chosen, math.log(total) - _PENALTY * fewest


@lean_kernel
def _cut(tree: Genealogy, subtree: int) -> None:
    """Take the subtree out, together with its parent."""
    take_place(tree, sibling_of(tree, subtree), tree.parent[subtree])


@lean_kernel
def _graft(tree: Genealogy, subtree: int, target: int) -> None:
    joint = tree.parent[subtree]
    take_place(tree, joint, target)
    tree.children[joint, 1 - side_of(tree, subtree)] = target
    tree.parent[target] = joint


@lean_kernel
def _update_paths(partials: Partials, tree: Genealogy, first: int, second: int) -> None:
    """Update two nodes and all their ancestors, youngest first."""
    while first >= 0:
        if tree.time[second] < tree.time[first]:
            first, second = second, first
        update_node(partials, tree, first)
        second = tree.parent[first] if second == first else second
        first = tree.parent[first]


@lean_kernel
def regraft(
    partials: Partials,
    locus: LocusView,
    tips: Masks,
    parsimony: Parsimony,
    tries: int,
    log_likelihood: float,
    rng: Stream,
) -> float:
    """Move up to `tries` subtrees, and return the new log-likelihood. `tips` holds the informative sites."""
    tree, below = locus.tree, parsimony.below
    root = len(tree.parent) - 1
    parsimony.outside[root] = ANY_BASE
    for tip in range(len(tips)):
        copy(below[tip], tips[tip])
    list_downwards(tree, partials.order)
    for node in partials.order[::-1]:
        _merge(below[node], below[tree.children[node, 0]], below[tree.children[node, 1]])
    for _ in range(tries):
        subtree = int(root * uniform(rng))
        joint, step = tree.parent[subtree], symmetric_step(rng) * uniform(rng) ** 2 / 2
        old, origin = tree.time[joint], sibling_of(tree, subtree)
        new = tree.time[subtree] + (old - tree.time[subtree]) * math.exp(step)
        if joint == root or not tree.time[subtree] < new < tree.time[root]:
            continue
        _cut(tree, subtree)
        stump = tree.parent[origin]
        _merge_upwards(below, tree, stump)
        found = _score_branches(parsimony, tree, subtree, old, new)
        chosen, forward = _draw_branch(parsimony, tree, found, new, rng)
        target = parsimony.branches[chosen] if chosen >= 0 else origin
        if target != origin:
            change = step + forward - _draw_branch(parsimony, tree, found, old, rng)[1]
            for index in range(found):
                if parsimony.branches[index] == origin:
                    change += _PENALTY * (parsimony.changes[chosen] - parsimony.changes[index])
            change += log_density_change(locus, joint, new)
            _graft(tree, subtree, target)
            tree.time[joint] = new
            _update_paths(partials, tree, stump, joint)
            proposed = root_log_likelihood(partials, tree)
            if accept(change + proposed - log_likelihood, rng):
                log_likelihood = proposed
                move_node(locus, joint, new)
            else:
                _cut(tree, subtree)
                stump, tree.time[joint] = tree.parent[target], old
                _graft(tree, subtree, origin)
                _update_paths(partials, tree, stump, joint)
        else:
            _graft(tree, subtree, origin)
        _merge_upwards(below, tree, joint)
    return log_likelihood
