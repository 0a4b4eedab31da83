"""Neighbour joining (Saitou and Nei 1987), for a few populations or thousands of sequences."""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.models.phylogram import Phylogram
from coalkit.models.population_tree import PopulationTree, members
from coalkit.models.rearrange import from_phylogram, reroot, root_on
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.parallel import stop_if_cancelled

# Rows that have been joined away stay in the matrix until they are one in this many.
_ROWS_PER_GAP = 16


class _Rows(NamedTuple):
    nodes: Integers
    distance: Floats
    totals: Floats
    """The sum of each row; minus infinity for a gap, which is then never the closest."""
    spread: Floats
    """Working space: each total over the number of nodes that are left, less two."""


def neighbour_joining(distance: Floats) -> PopulationTree:
    """The tree, rooted on the last join. Negative lengths are set to zero."""
    return from_phylogram(join_neighbours(np.array(distance, dtype=float, order="C")))


def join_neighbours(distance: Floats) -> Phylogram:
    """As `neighbour_joining`, with inner nodes in the order of their joins. `distance` is overwritten."""
    tips = len(distance)
    tree = Phylogram(np.full((2 * tips - 1, 2), -1), np.zeros(2 * tips - 1))
    nodes, joined = np.arange(tips), tips
    while len(nodes) > 1:
        rows = _Rows(nodes, distance, distance.sum(axis=1), np.empty(len(nodes)))
        for _ in range(math.ceil(len(nodes) / _ROWS_PER_GAP)):
            stop_if_cancelled()
            _join_closest(rows, tree, joined)
            joined += 1
        kept = np.flatnonzero(rows.totals > -np.inf)
        nodes, distance = nodes[kept], distance[kept[:, None], kept]
    return tree


@kernel
def _join_closest(rows: _Rows, tree: Phylogram, joined: int) -> None:
    """Make the node `joined`. It takes the row of its first child, and the second's becomes a gap."""
    nodes, distance, totals, spread = rows
    others = max(len(tree.length) - joined - 1, 1)
    for row in range(len(nodes)):
        spread[row] = totals[row] / others
    first, second = _closest_pair(distance, spread)
    apart = distance[first, second]
    near = min(max((apart + spread[first] - spread[second]) / 2, 0.0), max(apart, 0.0))
    tree.children[joined, 0], tree.children[joined, 1] = nodes[first], nodes[second]
    tree.length[nodes[first]], tree.length[nodes[second]] = near, max(apart - near, 0.0)
    nodes[first], totals[first], totals[second] = joined, 0.0, -np.inf
    for other in range(len(nodes)):
        if other != first and totals[other] > -np.inf:
            merged = (distance[first, other] + distance[second, other] - apart) / 2
            distance[first, other] = distance[other, first] = merged
            totals[other] -= merged + apart
            totals[first] += merged


@lean_kernel
def _closest_pair(distance: Floats, spread: Floats) -> tuple[int, int]:
    """The row and column, in rising order, of the first entry that is least once both spreads are off."""
    best, place, size = np.inf, 1, len(spread)
    for row in range(1, size):
        as_close, own = 0, spread[row]
        # Counting vectorises, whereas finding the least does not, and few rows hold one as close.
        for other in range(row if own > -np.inf else 0):
            apart = distance[row, other]
            as_close += (apart - own - spread[other] <= best) | (apart - spread[other] - own <= best)
        for other in range(row if as_close else 0):
            for one, two in ((other, row), (row, other)):
                value = distance[row, other] - spread[one] - spread[two]
                if value < best or (value == best and one * size + two < place):
                    best, place = value, one * size + two
    first, second = place // size, place % size
    return min(first, second), max(first, second)


def path_lengths(tree: PopulationTree) -> Floats:
    """The distance along the tree from each node (rows) to each population (columns)."""
    below = tree.membership().T
    paths = np.zeros(below.shape)
    paths[tree.root] = tree.length[:-1] @ below[:-1]
    for node in reversed(range(tree.root)):
        paths[node] = paths[tree.parent[node]] + tree.length[node] * (1 - 2 * below[node])
    return paths


def root_at_middle(tree: PopulationTree) -> PopulationTree:
    """Root on the branch whose middle is most nearly equidistant from all populations."""
    if tree.num_populations < 3:
        return tree
    paths = path_lengths(tree)
    from_middle = (paths[:-1] + paths[tree.parent[:-1]]) / 2
    return reroot(tree, int(from_middle.var(axis=1).argmin()))


def fill_gaps(distance: Floats) -> Floats:
    """Give a pair that no locus has the bound that a clock sets through a third population."""
    distance = distance.copy()
    for one, other in np.argwhere(np.triu(np.isinf(distance))):
        distance[one, other] = distance[other, one] = np.maximum(distance[one], distance[other]).min()
    return np.where(np.isinf(distance), distance[np.isfinite(distance)].max(), distance)


def join_with_outgroup(distance: Floats, outgroup: int) -> PopulationTree:
    """Root between the outgroup and the rest, which are forced apart; or without one, in the middle."""
    if not outgroup:
        return root_at_middle(neighbour_joining(distance))
    is_out = np.isin(np.arange(len(distance)), members(outgroup))
    extra = 10 * distance.max() + 1
    tree = root_on(neighbour_joining(distance + extra * (is_out[:, None] != is_out)), outgroup)
    assert tree is not None
    length = tree.length.copy()
    at_root = [tree.left[-1], tree.right[-1]]
    length[at_root] = max(length[at_root].sum() - extra, 0) / 2
    return tree.with_lengths(length)
