"""Reconstructs the ancestor of many site patterns at once, by marginal or joint likelihood.

A pattern's credit is the posterior chance that the reconstruction is right. Its mean is the
accuracy, with less noise than a count of hits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.analyses.design.clade import Shape
from coalkit.arrays import Floats, Integers
from coalkit.runtime.compilation.jit import kernel, lean_kernel, unsigned_indices

Patterns = NDArray[np.uint8]
"""The states at the leaves, shaped (leaves, sites)."""

_SUM = 0
_GUESS, _POSTERIOR = 0, 1
_JOINT_TIE = 1 - 1e-9
_SMALLEST = 1e-300
# A block of sites is as wide as keeps its vectors in the processor's cache.
_CACHED_NUMBERS = 120_000
_NARROWEST_BLOCK, _WIDEST_BLOCK = 64, 256
_MAX_NUMBERS = 16_000_000


class _Work(NamedTuple):
    vectors: Floats
    """Partial likelihoods, shaped (nodes + 2 spare slots, layers, states, block of sites). The first layer
    holds sums and, for joint likelihood, a second holds maxima."""
    slot: Integers
    """The slot that stands for a node once one-child nodes are merged away; -1 if it has no taxa."""
    pending: Floats
    """The length from that slot's node to the top of this node's branch."""
    chance: Floats
    """For each site, the product of the sums that vectors were divided by."""
    scale: Floats
    """What the latest join was divided by, shaped (2 layers and a spare row, block of sites)."""
    answers: Floats
    """The guess and the posterior, shaped (kept or flipped set, 2, states, block of sites)."""


@kernel
def _new_work(shape: Shape, states: int, joint: bool) -> _Work:
    nodes, layers = len(shape.length), 1 + joint
    per_site = nodes * layers * states
    width = min(max(_CACHED_NUMBERS // per_site, _NARROWEST_BLOCK), _WIDEST_BLOCK) // 8 * 8
    width = max(min(width, _MAX_NUMBERS // per_site), 1)
    return _Work(
        np.empty((nodes + 2, layers, states, width)),
        np.empty(nodes, dtype=np.int64),
        np.empty(nodes),
        np.empty(width),
        np.empty((3, width)),
        np.empty((2, 2, states, width)),
    )


@kernel
@unsigned_indices
def simulate_patterns(shape: Shape, states: int, sites: int, generator: np.random.Generator) -> Patterns:
    """All states are alike, so the ancestor's can be 0."""
    nodes = len(shape.length)
    # The extra last row is the ancestor's.
    drawn = np.zeros((nodes + 1, sites), np.uint8)
    for node in range(nodes - 1, -1, -1):
        above = shape.parent[node] if node < nodes - 1 else nodes
        for site in range(sites):
            drawn[node, site] = drawn[above, site]
        # Redrawn sites are a geometric distance apart, so short branches cost few random numbers.
        rate = shape.length[node] * states / (states - 1)
        position = -1.0
        while rate > 0:
            position += 1 + np.floor(-math.log(1 - generator.random()) / rate)
            if position >= sites:
                break
            drawn[node, int(position)] = int(generator.random() * states)
    return drawn[: (nodes + 1) // 2]


@kernel
@unsigned_indices
def score_patterns(shape: Shape, states: int, joint: bool, patterns: Patterns, rows: Integers) -> Floats:
    """Credits and probabilities, shaped (2, sites). `rows` gives each leaf's row of `patterns`, or -1."""
    work = _new_work(shape, states, joint)
    sites, width = patterns.shape[1], len(work.chance)
    both = np.zeros((2, sites))
    credit, chance, answer = both[0], both[1], work.answers[0]
    for begin in range(0, sites, width):
        _prune(shape, work, patterns, rows, begin)
        _reconstruct(work, work.slot[-1], work.pending[-1], answer)
        used = min(width, sites - begin)
        for state in range(states):
            for site in range(used):
                credit[begin + site] += answer[_GUESS, state, site] * answer[_POSTERIOR, state, site]
        for site in range(used):
            chance[begin + site] = work.chance[site] / states
    return both


@kernel
@unsigned_indices
def flip_gains(
    shape: Shape,
    states: int,
    joint: bool,
    patterns: Patterns,
    weights: Floats,
    rows: Integers,
    leaves: Integers,
) -> Floats:
    """The weighted sum of the credit gained when each of `leaves` is added or dropped.

    `patterns` has a row for every leaf. Both guesses are judged by the larger set's posterior, so sites
    where they agree add no noise. Only the path from a flipped leaf to the ancestor is computed again.
    """
    work = _new_work(shape, states, joint)
    sites, width, spare = len(weights), len(work.chance), len(shape.length)
    # Each place in the block has its own sum, since sums that are kept apart vectorise.
    gains, before, after = np.zeros((len(leaves), width)), work.answers[0], work.answers[1]
    for begin in range(0, sites, width):
        _prune(shape, work, patterns, rows, begin)
        _reconstruct(work, work.slot[-1], work.pending[-1], before)
        block = weights[begin : begin + width]
        for index in range(len(leaves)):
            node = leaves[index]
            slot, pending = -1, shape.length[node]
            if rows[node] < 0:
                slot = node
                _fill_leaf(work.vectors[node], patterns[node], begin)
            while shape.parent[node] >= 0:
                parent = shape.parent[node]
                sibling = shape.left[parent] + shape.right[parent] - node
                slot, pending = _join(work, slot, pending, sibling, spare + (slot == spare))
                node, pending = parent, pending + shape.length[parent]
            _reconstruct(work, slot, pending, after)
            larger = after if rows[leaves[index]] < 0 else before
            gain = gains[index]
            for state in range(states):
                new, old, posterior = after[_GUESS, state], before[_GUESS, state], larger[_POSTERIOR, state]
                for site in range(len(block)):
                    gain[site] += block[site] * (new[site] - old[site]) * posterior[site]
    return gains.sum(axis=1)


@lean_kernel
@unsigned_indices
def _prune(shape: Shape, work: _Work, patterns: Patterns, rows: Integers, begin: int) -> None:
    for site in range(len(work.chance)):
        work.chance[site] = 1.0
    for node in range(len(shape.length)):
        left, slot, pending = shape.left[node], -1, 0.0
        if left >= 0:
            slot, pending = _join(work, work.slot[left], work.pending[left], shape.right[node], node)
            for site in range(len(work.chance) if slot == node else 0):
                work.chance[site] *= work.scale[_SUM, site]
        elif rows[node] >= 0:
            slot = node
            _fill_leaf(work.vectors[node], patterns[rows[node]], begin)
        work.slot[node], work.pending[node] = slot, pending + shape.length[node]


@lean_kernel
@unsigned_indices
def _fill_leaf(vector: Floats, observed: Patterns, begin: int) -> None:
    """Columns past the last site hold state 0, so that they do no harm."""
    layers, states, width = vector.shape
    block = observed[begin : begin + width]
    for layer in range(layers):
        for state in range(states):
            for site in range(len(block)):
                vector[layer, state, site] = block[site] == state
            for site in range(len(block), width):
                vector[layer, state, site] = state == 0


@lean_kernel
def _branch(length: float, states: int) -> tuple[float, float]:
    """The chance of one particular change, and how much likelier it is to stay."""
    redrawn = -math.expm1(-length * states / (states - 1))
    return redrawn / states, 1 - redrawn


@lean_kernel
@unsigned_indices
def _join(work: _Work, slot: int, pending: float, sibling: int, target: int) -> tuple[int, float]:
    """Fill `target` if both sides have taxa. Returns the parent's slot and pending length.

    Sums are scaled to add to 1, and maxima to a largest of 1, so that a branch costs O(states).
    """
    vectors, scale, other = work.vectors, work.scale, work.slot[sibling]
    if slot < 0 or other < 0:
        return (other, work.pending[sibling]) if slot < 0 else (slot, pending)
    _, layers, states, width = vectors.shape
    change, memory = _branch(pending, states)
    other_change, other_memory = _branch(work.pending[sibling], states)
    for layer in range(layers):
        for site in range(width):
            scale[layer, site] = _SMALLEST
        for state in range(states):
            first, second = vectors[slot, layer, state], vectors[other, layer, state]
            joined = vectors[target, layer, state]
            if layer == _SUM:
                for site in range(width):
                    value = (change + memory * first[site]) * (other_change + other_memory * second[site])
                    joined[site] = value
                    scale[layer, site] += value
            else:
                for site in range(width):
                    value = max(change, (change + memory) * first[site])
                    value *= max(other_change, (other_change + other_memory) * second[site])
                    joined[site] = value
                    scale[layer, site] = max(scale[layer, site], value)
        for site in range(width):
            scale[2, site] = 1 / scale[layer, site]
        for state in range(states):
            joined = vectors[target, layer, state]
            for site in range(width):
                joined[site] *= scale[2, site]
    return target, 0.0


@lean_kernel
@unsigned_indices
def _reconstruct(work: _Work, slot: int, pending: float, answer: Floats) -> None:
    """The ancestor's posterior, and the guess, which the states that tie in the last layer share."""
    _, layers, states, width = work.vectors.shape
    change, memory = _branch(pending, states)
    # Across the top branch, sums gain `change`, and maxima are held above it.
    slope, offset, tie = (memory, change, 1.0) if layers == 1 else (change + memory, 0.0, _JOINT_TIE)
    highest, ties = work.scale[0], work.scale[1]
    for site in range(width):
        highest[site], ties[site] = change, 0.0
    for state in range(states):
        sums, scores = work.vectors[slot, _SUM, state], work.vectors[slot, layers - 1, state]
        guess, posterior = answer[_GUESS, state], answer[_POSTERIOR, state]
        for site in range(width):
            posterior[site] = change + memory * sums[site]
            guess[site] = max(change, offset + slope * scores[site])
            highest[site] = max(highest[site], guess[site])
    for state in range(states):
        guess = answer[_GUESS, state]
        for site in range(width):
            guess[site] = guess[site] >= tie * highest[site]
            ties[site] += guess[site]
    for site in range(width):
        ties[site] = 1 / ties[site]
    for state in range(states):
        guess = answer[_GUESS, state]
        for site in range(width):
            guess[site] *= ties[site]
