"""The best taxa for Fitch parsimony, by a dynamic programme over the tree.

Each node keeps, for each count of taxa, candidate subsets built from pairs of its children's. With
the rest of the tree fixed, accuracy is linear in a subtree's class chances, so only candidates that
maximise some linear score can be part of an optimum.
"""

import bisect
from math import comb
from typing import NamedTuple

import numpy as np

from coalkit.analyses.design.fitch import Fitch, JoinTable, climb_branch, join
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.runtime.compilation.jit import kernel, lean_kernel

# Limits for keeping every subset: numbers stored, and multiplications.
_MAX_STORED = 2e7
_MAX_WORK = 1e9
# Hulls can grow large on ladder-like trees. Their work is counted in pairs scored, and a pair that is kept
# counts as this many more, for its memory.
_MAX_HULL_WORK = 4e9
_KEPT_WORK = 130
# Points this near an edge of the hull are dropped; the loss is at the level of rounding error.
_FLAT = 1e-15


class _Candidates(NamedTuple):
    start: Integers
    """Rows start[j] to start[j + 1] hold the subsets with j taxa besides the forced ones."""
    classes: Floats
    """Class chances at the top of the node's branch, shaped (subsets, classes)."""


def proved_sets(fitch: Fitch, forced: Booleans, picks: int) -> list[Booleans]:
    """Optimal sets, as far as they are affordable. With more than two states, every subset is tried."""
    if fitch.states > 2:
        picks = bisect.bisect(range(1, picks + 1), False, key=lambda count: _too_many(fitch, forced, count))
    return best_sets(fitch, forced, picks)


def _too_many(fitch: Fitch, forced: Booleans, picks: int) -> bool:
    free = (~forced).astype(int).tolist()
    stored = subsets = 0
    for _, left, right in fitch.shape.joins():
        stored += subsets
        free.append(free[left] + free[right])
        subsets = sum(comb(free[-1], count) for count in range(picks + 1))
        work = stored * len(fitch.table.chance) + subsets * 2 * fitch.states
        if work > _MAX_WORK or stored * 2 * fitch.states > _MAX_STORED or subsets > _MAX_STORED:
            return True
    return False


def best_sets(
    fitch: Fitch, forced: Booleans, picks: int, contexts: list[Booleans] | None = None
) -> list[Booleans]:
    """For each count from 0 to `picks`, the best set with that many taxa besides the forced ones.

    Without `contexts` the sets are optimal, and stop short of `picks` if the work runs out. With them, a
    node keeps only the candidates that would do best if the rest of the tree were as in one of those sets.
    """
    size = 2 * fitch.states
    tensor = np.zeros((size, size, size))
    np.add.at(tensor, (fitch.table.joined, fitch.table.first, fitch.table.second), fitch.table.chance)
    outsides = np.stack([fitch.outside(kept) for kept in contexts or [forced]], axis=1)

    candidates: dict[int, _Candidates] = {}
    present, absent = fitch.inside(np.ones_like(forced)), np.eye(size)[0]
    for leaf, is_forced in enumerate(forced):
        classes = np.array([present[leaf]] if is_forced else [absent, present[leaf]])
        candidates[leaf] = _Candidates(np.arange(len(classes) + 1), classes)
    origins: dict[int, Integers] = {}
    work_left = _MAX_HULL_WORK
    for node, left, right in fitch.shape.joins():
        first, second = candidates.pop(left), candidates.pop(right)
        if contexts is None:
            picks, work_left = _afford(first, second, picks, work_left)
        guided = contexts is not None or fitch.shape.parent[node] < 0
        if guided:
            directions = outsides[node] if fitch.shape.parent[node] >= 0 else outsides[node, :1]
        else:
            # With two states, the chances of just the true and just the wrong state fix all others.
            directions = np.eye(size)[[2, 1] if fitch.states == 2 else []]
        forms = (directions @ tensor.reshape(size, -1)).reshape(-1, size, size)
        projected = np.ascontiguousarray((first.classes @ forms).transpose(1, 2, 0))
        start, origins[node] = _surviving_pairs(first.start, projected, second, picks, guided)
        work_left -= _KEPT_WORK * len(origins[node])
        classes = _join_pairs(fitch.table, first.classes, second.classes, origins[node], fitch.memory[node])
        candidates[node] = _Candidates(start, classes)

    (top,) = candidates.values()
    rows = np.zeros((len(fitch.memory), picks + 1), dtype=np.int64)
    rows[-1] = top.start[: picks + 1]
    for node, left, right in reversed(fitch.shape.joins()):
        rows[left], rows[right] = origins[node][rows[node]].T
    return list(forced | (rows[: len(forced)].T > 0))


def _afford(first: _Candidates, second: _Candidates, picks: int, work_left: float) -> tuple[int, float]:
    """The count to go up to from this node on, and the work then left. Each halving earns a little more."""
    pairs = np.convolve(np.diff(first.start), np.diff(second.start))
    while picks and (pairs[: picks + 1].max() > _MAX_STORED or pairs[: picks + 1].sum() > work_left):
        picks, work_left = picks // 2, work_left + _MAX_HULL_WORK / 8
    return picks, work_left - pairs[: picks + 1].sum()


def _surviving_pairs(
    first_start: Integers, projected: Floats, second: _Candidates, picks: int, guided: bool
) -> tuple[Integers, Integers]:
    """The pairs of rows to keep for each count: the best in each direction, the hull's vertices, or all."""
    kept = []
    for count, total in enumerate(np.convolve(np.diff(first_start), np.diff(second.start))[: picks + 1]):
        pairs = _list_pairs(first_start, second.start, count, total)
        scores = _score_pairs(pairs, projected, second.classes)
        if guided:
            pairs = pairs[np.unique(scores.argmax(axis=0))]
        elif scores.shape[1] and len(pairs) > 3:
            pairs = pairs[_hull(scores)]
        kept.append(pairs)
    return np.cumsum([0, *map(len, kept)]), np.concatenate(kept)


@kernel
def _list_pairs(first_start: Integers, second_start: Integers, count: int, total: int) -> Integers:
    """All the `total` pairs of candidates with `count` taxa between them."""
    pairs, pair = np.empty((total, 2), np.int32), 0
    for share in range(max(0, count - len(second_start) + 2), min(count, len(first_start) - 2) + 1):
        for row in range(first_start[share], first_start[share + 1]):
            for other in range(second_start[count - share], second_start[count - share + 1]):
                pairs[pair, 0], pairs[pair, 1] = row, other
                pair += 1
    return pairs


@kernel
def _score_pairs(pairs: Integers, projected: Floats, classes: Floats) -> Floats:
    """Linear scores of the joined class chances, shaped (pairs, directions)."""
    scores = np.zeros((len(pairs), projected.shape[2]))
    for pair in range(len(pairs)):
        row, other = pairs[pair, 0], pairs[pair, 1]
        for index in range(projected.shape[1]):
            chance = classes[other, index]
            for direction in range(projected.shape[2]):
                scores[pair, direction] += projected[row, index, direction] * chance
    return scores


@kernel
def _hull(points: Floats) -> Booleans:
    """Mark the vertices of the convex hull, by quickhull."""
    low = high = 0
    order = np.empty(len(points), np.int64)
    for point in range(len(points)):
        order[point] = point
        if (points[point, 0], points[point, 1]) < (points[low, 0], points[low, 1]):
            low = point
        if (points[point, 0], points[point, 1]) > (points[high, 0], points[high, 1]):
            high = point
    vertex = np.zeros(len(points), np.bool_)
    vertex[low] = vertex[high] = True
    # Each edge comes with the length of the prefix of `order` that may hold points beyond it.
    edges = [(low, high, len(points)), (high, low, len(points))]
    while edges:
        tail, head, size = edges.pop()
        beyond, farthest = _gather_beyond(points, order[:size], tail, head)
        if beyond and not vertex[farthest]:
            vertex[farthest] = True
            edges.append((tail, farthest, beyond))
            edges.append((farthest, head, beyond))
    return vertex


@lean_kernel
def _gather_beyond(points: Floats, order: Integers, tail: int, head: int) -> tuple[int, int]:
    """Move the points left of an edge to the front of `order`. Return their number, and the farthest."""
    across, up = points[head, 0] - points[tail, 0], points[head, 1] - points[tail, 1]
    flat = largest = _FLAT * (abs(across) + abs(up))
    beyond, farthest = 0, tail
    for position in range(len(order)):
        point = order[position]
        height = across * (points[point, 1] - points[tail, 1]) - up * (points[point, 0] - points[tail, 0])
        if height > flat:
            order[position], order[beyond] = order[beyond], point
            beyond += 1
            if height > largest:
                largest, farthest = height, point
    return beyond, farthest


@kernel
def _join_pairs(table: JoinTable, first: Floats, second: Floats, pairs: Integers, memory: float) -> Floats:
    joined = np.zeros((len(pairs), first.shape[1]))
    for pair in range(len(pairs)):
        join(table, first[pairs[pair, 0]], second[pairs[pair, 1]], joined[pair])
        climb_branch(joined[pair], memory)
    return joined
