"""The ways in which the lineages of one or two samples can lie in some stretches, and the links between them.

Each stretch has an owner: the first sample, the second, or both, by whose lineages can be there. A state is a
count for each stretch. One more state, after them all, carries the time that has been spent.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Integers
from coalkit.evidence.spectra.transitions import CERTAIN, entry

FIRST, SECOND = 1, 2
"""Owners are bits, so that a move joins them."""
BOTH = FIRST | SECOND


class Links(NamedTuple):
    """A sparse matrix from the states below a transition to those above, whose values are a table's rows."""

    below: Integers
    above: Integers
    entries: Integers
    num_below: int
    num_above: int


class Space(NamedTuple):
    owners: tuple[int, ...]
    copies: int
    """In each sample."""

    @property
    def is_joint(self) -> bool:
        return max(self.owners) > FIRST

    def rough_size(self) -> float:
        """Without listing the states."""
        first, second, both = map(self.owners.count, (FIRST, SECOND, BOTH))
        apart = math.comb(self.copies + first, first) * math.comb(self.copies + second, second)
        together = math.comb(2 * self.copies + len(self.owners), len(self.owners))
        return min(apart * math.comb(2 * self.copies + both, both), together) / (1 + self.is_joint)

    def after_move(self, origin: int, target: int, is_join: bool) -> "Space":
        """A target past the last stretch is a new one."""
        owners = [*self.owners, 0][: max(len(self.owners), target + 1)]
        owners[target] |= owners[origin]
        if is_join:
            del owners[origin]
        return Space(tuple(owners), self.copies)


@functools.lru_cache(1024)
def states(space: Space) -> Integers:
    """In lexical order, shaped (states, stretches). Two samples' lineages matter only in even numbers."""
    counts = np.zeros((1, 0), dtype=np.int64)
    for size, owner in enumerate(space.owners):
        room = 2 * space.copies - counts.sum(axis=1)
        if owner != BOTH:
            own = counts[:, np.array(space.owners[:size], dtype=int) == owner]
            room = np.minimum(room, space.copies - own.sum(axis=1))
        row, count = _ranges(room + 1)
        counts = np.column_stack((counts[row], count))
    return counts[counts.sum(axis=1) % 2 == 0] if space.is_joint else counts


def _ranges(lengths: Integers) -> tuple[Integers, Integers]:
    """Each row once for every number below its length, and those numbers."""
    row = np.repeat(np.arange(len(lengths)), lengths)
    return row, np.arange(len(row)) - (lengths.cumsum() - lengths)[row]


def _find(space: Space, counts: Integers) -> Integers:
    places = (2 * space.copies + 1) ** np.arange(len(space.owners))[::-1]
    return np.searchsorted(states(space) @ places, counts @ places)


def _links(below: Space, above: Space, *columns: Integers) -> Links:
    sizes = len(states(below)), len(states(above))
    rows = np.column_stack((columns, [*sizes, CERTAIN])).astype(np.int32)
    below_rows, above_rows, entries = np.ascontiguousarray(rows[:, rows[0].argsort(kind="stable")])
    return Links(below_rows, above_rows, entries, sizes[0] + 1, sizes[1] + 1)


@functools.lru_cache(1024)
def drift_links(space: Space, stretch: int) -> Links:
    counts, most = states(space), 2 * space.copies
    row, pairs = _ranges(counts[:, stretch] // 2 + 1)
    after, every = counts[row], np.arange(len(counts))
    after[:, stretch] -= 2 * pairs
    return _links(
        space,
        space,
        np.append(row, every),
        np.append(_find(space, after), np.full_like(every, len(counts))),
        np.append(
            entry(counts[row, stretch], after[:, stretch], most),
            entry(counts[:, stretch], np.full_like(every, most + 1), most),
        ),
    )


@functools.lru_cache(1024)
def move_links(space: Space, origin: int, target: int, is_join: bool) -> Links:
    counts, above = states(space), space.after_move(origin, target, is_join)
    row, staying = _ranges(np.ones(len(counts), dtype=int) if is_join else counts[:, origin] + 1)
    after = np.pad(counts[row], ((0, 0), (0, target == len(space.owners))))
    after[:, target] += after[:, origin] - staying
    after[:, origin] = staying
    after = np.delete(after, origin, axis=1) if is_join else after
    return _links(
        space, above, row, _find(above, after), entry(counts[row, origin], staying, 2 * space.copies)
    )


@functools.lru_cache(1024)
def meeting(first: int, second: int, copies: int) -> Integers:
    """The joint state of each two states of samples in so many stretches each; -1 where the total is odd."""
    totals = [states(Space((FIRST,) * each, copies)).sum(axis=1) for each in (first, second)]
    is_even = np.add.outer(*totals) % 2 == 0
    return np.where(is_even, is_even.cumsum().reshape(is_even.shape) - 1, -1)
