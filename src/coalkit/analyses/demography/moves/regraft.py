"""The long-range move: cut a subtree off, and graft it wherever parsimony finds a good place.

Parsimony scores every branch of the right age, 64 sites to a machine word. It only shapes the proposal:
the likelihood decides, and is computed only when a branch other than the present one is drawn.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.analyses.demography.density import Coalescent, log_density_change, move_node
from coalkit.analyses.demography.random_draws import accept, symmetric_step
from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import (
    Genealogy,
    count_tips,
    list_downwards,
    sibling_of,
    side_of,
    take_place,
)
from coalkit.phylogeny.pruning import Partials, root_log_likelihood, update_node
from coalkit.phylogeny.sites import Sites
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, uniform

Bits = NDArray[np.uint64]
Word = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

# The log odds against a branch for each extra change. The likelihood's own are higher, so this explores.
_PENALTY = 2.5
_MOST_SITES = 4096


class Parsimony(NamedTuple):
    below: Bits
    """Nodes x words x bases: Fitch's sets for the subtree."""
    outside: Bits
    """The same for the rest of the tree."""
    branches: Integers
    """The candidates for a graft."""
    changes: Floats
    """The extra changes that each candidate needs."""
    waiting: Integers


def pack_tips(loci: Sequence[Sites]) -> Bits:
    """The sets of the tips of every locus, at its informative sites."""
    chosen = []
    for sites in loci:
        informative = np.flatnonzero((sites.base_counts() >= 2).sum(axis=0) >= 2)
        columns = np.repeat(informative, sites.weights[informative].astype(int))
        chosen.append(sites.masks[:, columns[:: len(columns) // _MOST_SITES + 1]])
    width = 64 * math.ceil(max(masks.shape[1] for masks in chosen) / 64)
    masks = np.vstack(
        [np.pad(each, ((0, 0), (0, width - each.shape[1])), constant_values=1) for each in chosen]
    )
    sets = np.zeros((len(masks), width // 64, 4), dtype=np.uint64)
    for base in range(4):
        sets[:, :, base] = np.ascontiguousarray(np.packbits(masks >> base & 1, axis=1)).view(np.uint64)
    return sets


def new_parsimony(tips: int, words: int) -> Parsimony:
    nodes = 2 * tips - 1
    below, outside = np.zeros((2, nodes, words, 4), dtype=np.uint64)
    return Parsimony(below, outside, np.zeros(nodes, np.int64), np.zeros(nodes), np.zeros(nodes, np.int64))


@lean_kernel
def load_sets(parsimony: Parsimony, tips: Bits) -> None:
    for word in range(tips.shape[1]):
        for base in range(4):
            for tip in range(len(tips)):
                parsimony.below[tip, word, base] = tips[tip, word, base]
            # Every base is possible outside the root.
            parsimony.outside[2 * len(tips) - 2, word, base] = ~np.uint64(0)


@lean_kernel
def _word(sets: Bits, node: int, word: int) -> Word:
    return sets[node, word, 0], sets[node, word, 1], sets[node, word, 2], sets[node, word, 3]


@lean_kernel
def _fitch(x: Word, y: Word) -> Word:
    """The bases that both sets hold or, at sites where there are none, that either holds."""
    a, g, c, t = x[0] & y[0], x[1] & y[1], x[2] & y[2], x[3] & y[3]
    none = ~(a | g | c | t)
    return (
        a | none & (x[0] | y[0]),
        g | none & (x[1] | y[1]),
        c | none & (x[2] | y[2]),
        t | none & (x[3] | y[3]),
    )


@lean_kernel
def _count_bits(bits: np.uint64) -> np.uint64:
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (bits * np.uint64(0x0101010101010101)) >> np.uint64(56)


@lean_kernel
def _extra_changes(parsimony: Parsimony, subtree: int, node: int) -> float:
    below, outside, total = parsimony.below, parsimony.outside, np.uint64(0)
    for word in range(below.shape[1]):
        x, y = _fitch(_word(below, node, word), _word(outside, node, word)), _word(below, subtree, word)
        total += _count_bits(~(x[0] & y[0] | x[1] & y[1] | x[2] & y[2] | x[3] & y[3]))
    return float(np.int64(total))


@lean_kernel
def _merge(sets: Bits, node: int, first: int, below: Bits, second: int) -> None:
    """Fill a node's entry of `sets` from another, and from one of `below`."""
    for word in range(sets.shape[1]):
        merged = _fitch(_word(sets, first, word), _word(below, second, word))
        sets[node, word, 0], sets[node, word, 1], sets[node, word, 2], sets[node, word, 3] = merged


@lean_kernel
def _merge_upwards(below: Bits, tree: Genealogy, node: int) -> None:
    while node >= 0:
        _merge(below, node, tree.children[node, 0], below, tree.children[node, 1])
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
            _merge(outside, node, above, below, tree.children[above, 1 - side])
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
    tree: Genealogy,
    parsimony: Parsimony,
    coalescent: Coalescent,
    tries: int,
    log_likelihood: float,
    rng: Stream,
) -> float:
    """Try to move `tries` random subtrees, and return the new log-likelihood."""
    below, root = parsimony.below, len(tree.parent) - 1
    list_downwards(tree, partials.order)
    for position in range(len(partials.order) - 1, -1, -1):
        node = partials.order[position]
        _merge(below, node, tree.children[node, 0], below, tree.children[node, 1])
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
            change += log_density_change(tree, coalescent, joint, new)
            _graft(tree, subtree, target)
            tree.time[joint] = new
            _update_paths(partials, tree, stump, joint)
            proposed = root_log_likelihood(partials, tree)
            if accept(change + proposed - log_likelihood, rng):
                log_likelihood = proposed
                move_node(tree, coalescent, joint, new)
            else:
                _cut(tree, subtree)
                stump, tree.time[joint] = tree.parent[target], old
                _graft(tree, subtree, origin)
                _update_paths(partials, tree, stump, joint)
        else:
            _graft(tree, subtree, origin)
        _merge_upwards(below, tree, joint)
    return log_likelihood
