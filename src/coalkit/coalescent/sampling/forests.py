"""One history's coalescences on a branch x and its parent y, and the ways to share them between the two."""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.sampling.ancestries import NONE, Ancestries
from coalkit.coalescent.sampling.drawing import BRANCH, FIELDS
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, hashed, uniform

# The three subtrees that feed x and y, and then x and y.
LEFT, RIGHT, SIBLING, LOWER, UPPER = range(5)


class Forest(NamedTuple):
    """Node 0 stands for any lineage that enters. The coalescences follow, children first, and then joints,
    which gather the forest's trees under its last node."""

    labels: Integers
    """Of the five branches."""
    side: Integers
    """The bit of the subtree that holds each branch, or 0, shaped (labels,)."""
    node: Integers
    """The forest's node for each coalescence of the whole history. `coalescence` is the reverse."""
    coalescence: Integers
    sides: Integers
    """Which of the three subtrees a node's lineages came from, as bits."""
    size: Integers
    """The coalescences at and below a node; 0 for a joint."""
    shape: Integers
    """A hash of the node's subtree. It is cleared when the node gets a parent."""
    children: Integers
    """Two for each node."""
    start: Integers
    ways: Floats
    """For each node, by how many coalescences below it are on x: the share of orderings that are valid."""


def new_forest(labels: Integers, side: Integers, most_lineages: int) -> Forest:
    """`most_lineages` is the most that enter x and y."""
    room = 2 * most_lineages + 2
    coalescence, sides, size, shape, start = np.zeros((5, room), dtype=np.int64)
    node, children = np.empty(np.iinfo(np.int16).max, dtype=np.int16), np.empty(2 * room, dtype=np.int64)
    ways = np.empty(room * (most_lineages + 1))
    return Forest(labels, side, node, coalescence, sides, size, shape, children, start, ways)


@lean_kernel
def gather(forest: Forest, filed: Ancestries, draw: int) -> int:
    """Fill in the coalescences of one draw, and return their number."""
    first, count = filed.first[draw], 0
    for column in range(LOWER, UPPER + 1):
        coalescence = np.int64(filed.first_on[forest.labels[column], draw])
        while coalescence != NONE:
            count += 1
            forest.node[coalescence], forest.coalescence[count] = count, coalescence
            sides, size, shape = 0, 1, 0
            for which in range(2):
                child = np.int64(filed.history[FIELDS * (first + coalescence) + 1 + which])
                label = -1 - child if child < 0 else filed.history[FIELDS * (first + child) + BRANCH]
                side = forest.side[label]
                below = forest.children[2 * count + which] = 0 if side else forest.node[child]
                sides, size = sides | side | forest.sides[below], size + forest.size[below]
                shape += side * side + forest.shape[below]
                forest.shape[below] = 0
            forest.sides[count], forest.size[count], forest.shape[count] = sides, size, hashed(shape) | 1
            coalescence = np.int64(filed.next_on[first + coalescence])
    return count


@lean_kernel
def join_trees(forest: Forest, count: int) -> int:
    """Add the joints to a forest of so many coalescences, and return its last node."""
    last, joint = 0, count
    for node in range(1, count + 1):
        if forest.shape[node] and last:
            joint += 1
            forest.children[2 * joint], forest.children[2 * joint + 1], forest.size[joint] = last, node, 0
            last = joint
        elif forest.shape[node]:
            last = node
    return last


@lean_kernel
def count_orderings(forest: Forest, last: int, outside: int) -> float:
    """Fill `ways` for a tree in which subtree `outside` does not feed x. Return the log of its scale."""
    ways, start, log_scale = forest.ways, forest.start, 0.0
    ways[0], start[1] = 1.0, 1
    for node in range(1, last + 1):
        one, other = forest.children[2 * node], forest.children[2 * node + 1]
        here, size = start[node], forest.size[node]
        count = start[one + 1] - start[one] + start[other + 1] - start[other] - 1
        for lower in range(count):
            ways[here + lower] = 0.0
        for first in range(start[one + 1] - start[one]):
            for second in range(start[other + 1] - start[other]):
                ways[here + first + second] += ways[start[one] + first] * ways[start[other] + second]
        if size:
            ways[here + count] = ways[here + count - 1] / size
            for lower in range(count):
                ways[here + lower] /= size - lower
            count += 1 - ((forest.sides[node] >> outside) & 1)
        start[node + 1] = here + count
        scale = ways[here]
        if scale < 1e-50:
            for lower in range(count):
                ways[here + lower] /= scale
            log_scale += math.log(scale)
    return log_scale


@lean_kernel
def choose_lower(forest: Forest, last: int, total: int, stream: Stream, lower: Integers) -> None:
    """Choose `total` coalescences for x. A node is on x if all of its `size` are in its entry of `lower`."""
    ways, start = forest.ways, forest.start
    lower[last] = total
    for node in range(last, 0, -1):
        one, other = forest.children[2 * node], forest.children[2 * node + 1]
        left = lower[node] - (0 < forest.size[node] == lower[node])
        least = max(left - (start[other + 1] - start[other] - 1), 0)
        running = 0.0
        for share in range(least, min(left, start[one + 1] - start[one] - 1) + 1):
            weight = ways[start[one] + share] * ways[start[other] + left - share]
            running += weight
            if uniform(stream) * running <= weight:
                lower[one], lower[other] = share, left - share
