"""The long-range move: cut a subtree off, and graft it wherever parsimony finds a good place.

Parsimony scores every branch of the right age, 64 sites to a machine word. It only shapes the proposal:
the likelihood decides, and is computed only when a branch other than the present one is drawn.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.demography.density import clock_at, log_density_change, move_node
from coalkit.demography.genealogy import GROWTH, Genealogy, list_downwards, sibling_of, side_of, take_place
from coalkit.demography.metropolis import accept, symmetric_step
from coalkit.demography.pruning import Partials, root_log_likelihood, update_node
from coalkit.demography.sites import Sites
from coalkit.runtime.compilation.jit import lean_kernel

Bits = NDArray[np.uint64]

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


def new_parsimony(sites: Sites) -> Parsimony:
    informative = np.flatnonzero((sites.base_counts() >= 2).sum(axis=0) >= 2)
    columns = np.repeat(informative, sites.weights[informative].astype(int))
    masks = sites.masks[:, columns[:: len(columns) // _MOST_SITES + 1]]
    masks = np.pad(masks, ((0, 0), (0, -masks.shape[1] % 64)), constant_values=1)
    nodes = 2 * sites.num_sequences - 1
    below = np.zeros((nodes, masks.shape[1] // 64, 4), dtype=np.uint64)
    for base in range(4):
        packed = np.ascontiguousarray(np.packbits(masks >> base & 1, axis=1))
        below[: len(masks), :, base] = packed.view(np.uint64)
    # Every base is possible outside the root, and its entry is never overwritten.
    outside = ~np.zeros_like(below)
    return Parsimony(below, outside, np.zeros(nodes, np.int64), np.zeros(nodes), np.zeros(nodes, np.int64))


@lean_kernel
def _fitch(first: Bits, second: Bits, word: int) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """The bases that both sets hold or, at sites where there are none, that either holds."""
    x, y = first[word], second[word]
    a, g, c, t = x[0] & y[0], x[1] & y[1], x[2] & y[2], x[3] & y[3]
    none = ~(a | g | c | t)
    return (
        a | none & (x[0] | y[0]),
        g | none & (x[1] | y[1]),
        c | none & (x[2] | y[2]),
        t | none & (x[3] | y[3]),
    )


@lean_kernel
def _merge(result: Bits, first: Bits, second: Bits) -> None:
    for word in range(len(result)):
        result[word, 0], result[word, 1], result[word, 2], result[word, 3] = _fitch(first, second, word)


@lean_kernel
def _extra_changes(subtree: Bits, below: Bits, outside: Bits) -> int:
    total = 0
    for word in range(len(subtree)):
        a, g, c, t = _fitch(below, outside, word)
        missed = ~(a & subtree[word, 0] | g & subtree[word, 1] | c & subtree[word, 2] | t & subtree[word, 3])
        # The compiler turns this loop into one instruction that counts bits.
        count = 0
        while missed:
            missed &= missed - np.uint64(1)
            count += 1
        total += count
    return total


@lean_kernel
def _merge_upwards(below: Bits, tree: Genealogy, node: int) -> None:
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
                parsimony.changes[found] = _extra_changes(below[subtree], below[node], outside[node])
                found += 1
            if tree.time[node] > min(old, new):
                waiting[size] = node
                size += 1
    return found


@lean_kernel
def _draw_branch(
    parsimony: Parsimony, tree: Genealogy, found: int, time: float, rng: Generator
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
            if rng.random() * total < weight:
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
    clocks: Floats,
    tries: int,
    log_likelihood: float,
    rng: Generator,
) -> float:
    """Try to move `tries` random subtrees, and return the new log-likelihood."""
    below, root = parsimony.below, len(tree.parent) - 1
    list_downwards(tree, partials.order)
    for position in range(len(partials.order) - 1, -1, -1):
        node = partials.order[position]
        _merge(below[node], below[tree.children[node, 0]], below[tree.children[node, 1]])
    for _ in range(tries):
        subtree = int(root * rng.random())
        joint, step = tree.parent[subtree], symmetric_step(rng) * rng.random() ** 2 / 2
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
            clock = clock_at(new, tree.parameters[GROWTH])
            change += log_density_change(tree, clocks, joint, new, clock)
            _graft(tree, subtree, target)
            tree.time[joint] = new
            _update_paths(partials, tree, stump, joint)
            proposed = root_log_likelihood(partials, tree)
            if accept(change + proposed - log_likelihood, rng):
                log_likelihood = proposed
                move_node(tree, clocks, joint, new, clock)
            else:
                _cut(tree, subtree)
                stump, tree.time[joint] = tree.parent[target], old
                _graft(tree, subtree, origin)
                _update_paths(partials, tree, stump, joint)
        else:
            _graft(tree, subtree, origin)
        _merge_upwards(below, tree, joint)
    return log_likelihood
