"""The likelihood of a tree's nearest neighbours, from histories drawn for the tree itself.

An interchange at branch x changes only x and its parent y. Hold fixed all that a drawn history does
elsewhere, and sum exactly over the ways to share its coalescences on x and y between the two, for the tree
and for its neighbour. The mean ratio of the two sums is the ratio of the likelihoods. That costs far
less than drawing afresh, and its noise is smaller, because the rest of the history cancels.

Many draws, of whatever locus, do the same on x and y. Each such pattern is summed once.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import first_alike
from coalkit.coalescent.histories import Likelihood
from coalkit.coalescent.sampling.ancestries import NONE, Ancestries
from coalkit.coalescent.sampling.drawing import BRANCH, FIELDS
from coalkit.coalescent.sampling.forests import (
    LEFT,
    LOWER,
    RIGHT,
    SIBLING,
    UPPER,
    Forest,
    choose_lower,
    count_orderings,
    gather,
    join_trees,
    new_forest,
)
from coalkit.coalescent.transitions import Transitions, cell, tabulate_transitions
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import interchange
from coalkit.runtime.compilation.jit import kernel, lean_kernel, unsigned_indices
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import Stream, hashed, new_stream, restart, uniform

MOST_LOG_RATIO, MOST_LOG_RATIO_BELOW = 200.0, 40.0
"""For x and y, and for each branch below them. The square of a larger product would overflow."""
STRIDE = 0x1E3779B97F4A7C15
"""Any large odd number serves to fold counts into a key."""


class _Patterns(NamedTuple):
    of_draw: Integers
    """Each draw's pattern."""
    leaving: Integers
    """Shaped (patterns, 5): the lineages from each of the three subtrees, their sum, and those leaving y."""
    start: Integers
    """Where each pattern's `log_orderings` start, shaped (3 trees, patterns + 1)."""
    log_orderings: Floats
    """A row for each tree. A pattern has an entry for each number of coalescences that x can hold."""
    fewest: Integers
    most: Integers
    """Bounds on the lineages of the five branches."""
    log_own: Floats
    """The log of what x and y contribute under the tree itself, shaped (patterns,)."""


class _Neighbour(NamedTuple):
    """One of the three trees, at some lengths."""

    filed: Ancestries
    labels: Integers
    patterns: _Patterns
    table: Transitions
    ratio: Floats
    """For the three lower branches' cells of `table`: the chance, over that at the tree's own lengths."""
    outside: int


class Neighbourhood:
    """The three trees that differ at one branch. Each is named by the subtree that does not feed it."""

    def __init__(self, filed: Ancestries, tree: PopulationTree, branch: int) -> None:
        self._filed, self._tree = filed, tree
        self.branches = np.array(
            [tree.left[branch], tree.right[branch], tree.sibling(branch), branch, tree.parent[branch]]
        )
        labels, side = filed.label[self.branches], np.zeros(len(tree.parent), dtype=np.int64)
        _mark_sides(tree.parent, filed.label, self.branches, side)
        arriving = filed.leaving[labels[SIBLING]] + filed.entering[labels[LOWER]]
        self._forest = new_forest(labels, side, int(arriving.max()))
        self._patterns = _find_patterns(filed, self._forest, int(arriving.sum()) + len(arriving))
        self._patterns.fewest[:LOWER] = filed.leaving[labels[:LOWER]].min(axis=1)
        self._patterns.most[:LOWER] = filed.entering[labels[:LOWER]].max(axis=1)
        self._own = self._transitions(tree.length[self.branches])
        _weigh_own(self._patterns, self._own)

    @property
    def most_lineages(self) -> Integers:
        return self._patterns.most

    @functools.cached_property
    def pairs_entering(self) -> Floats:
        """For each of the three trees: the mean pairs of lineages that enter x."""
        leaving = self._filed.leaving[
            self._forest.labels[:LOWER], :: len(self._filed.share) // 500 + 1
        ].astype(float)
        entering = leaving.sum(axis=0) - leaving
        return (entering * (entering - 1)).mean(axis=1) / 2

    def _transitions(self, length: Floats) -> Transitions:
        return tabulate_transitions(length, self._patterns.fewest, self._patterns.most)

    def _job(self, outside: int, length: Floats) -> _Neighbour:
        table, below = self._transitions(length), slice(self._own.start[LOWER])
        log_ratio = table.log_chance[below] - self._own.log_chance[below]
        ratio = np.exp(np.minimum(np.maximum(log_ratio, -MOST_LOG_RATIO_BELOW), MOST_LOG_RATIO_BELOW))
        return _Neighbour(self._filed, self._forest.labels, self._patterns, table, ratio, outside)

    def likelihood(self, outside: int, length: Floats) -> Likelihood:
        """At these five lengths, less the log-likelihood of the tree that the histories were drawn for."""
        by_locus, score = np.empty((3, len(self._filed.start) - 1)), np.empty((len(self._filed.start) - 1, 5))
        _mix(self._job(outside, length), by_locus, score)
        return Likelihood(by_locus[0], by_locus[1], by_locus[2], score)

    def tree(self, outside: int, length: Floats) -> PopulationTree:
        """One of the two interchanges, with these five lengths."""
        lengths = self._tree.length.copy()
        lengths[self.branches] = length
        return interchange(self._tree.with_lengths(lengths), [(self.branches[LOWER], self.branches[outside])])

    def move(self, outside: int, length: Floats, seed: int) -> Ancestries:
        """Make that interchange in the histories. It overwrites those that were given, and so ends this."""
        _move(self._job(outside, length), self._forest, seed, new_stream())
        label_of = dict(zip(self._tree.clades(), self._filed.label.tolist(), strict=True))
        clades = self.tree(outside, length).clades()
        return self._filed._replace(
            label=np.array([label_of.get(each, self._forest.labels[LOWER]) for each in clades])
        )


@kernel
@unsigned_indices
def _mark_sides(parent: Integers, label: Integers, branches: Integers, side: Integers) -> None:
    for column in range(LOWER):
        side[label[branches[column]]] = 1 << column
    for node in range(branches[UPPER] - 1, -1, -1):
        side[label[node]] |= side[label[parent[node]]]


def _find_patterns(filed: Ancestries, forest: Forest, rows: int) -> _Patterns:
    draws = len(filed.share)
    found = _Patterns(
        of_draw=np.empty(draws, dtype=np.int64),
        leaving=np.empty((draws, 5), dtype=np.int64),
        start=np.empty((LOWER, draws + 1), dtype=np.int64),
        log_orderings=np.empty((LOWER, rows)),
        fewest=np.full(5, np.iinfo(np.int16).max),
        most=np.zeros(5, dtype=np.int64),
        log_own=np.empty(draws),
    )
    slots, keys = np.full(2 << draws.bit_length(), NONE, dtype=np.int32), np.empty(draws, dtype=np.int64)
    return found._replace(log_own=found.log_own[: _sort_draws(filed, forest, found, slots, keys)])


@kernel
@unsigned_indices
def _sort_draws(filed: Ancestries, forest: Forest, found: _Patterns, slots: Integers, keys: Integers) -> int:
    """Return the number of patterns."""
    filed, forest, found = by_reference(filed), by_reference(forest), by_reference(found)
    count = 0
    found.start[:, 0] = 0
    for draw in range(len(filed.share)):
        coalescences, key = gather(forest, filed, draw), 0
        for node in range(1, coalescences + 1):
            key += forest.shape[node]
        for column in range(LOWER):
            key = key * STRIDE + filed.leaving[forest.labels[column], draw]
        keys[count] = hashed(key)
        found.of_draw[draw] = first_alike(slots, keys, count)
        if found.of_draw[draw] == count:
            _add_pattern(filed, forest, found, draw, coalescences, count)
            count += 1
    return count


@lean_kernel
@unsigned_indices
def _add_pattern(
    filed: Ancestries, forest: Forest, found: _Patterns, draw: int, coalescences: int, pattern: int
) -> None:
    for column in range(UPPER + 1):
        found.leaving[pattern, column] = filed.leaving[forest.labels[column], draw]
    last, arriving = join_trees(forest, coalescences), found.leaving[pattern, UPPER] + coalescences
    found.leaving[pattern, LOWER] = arriving
    _widen(found, UPPER, arriving, found.leaving[pattern, UPPER])
    for outside in range(LOWER):
        log_scale = count_orderings(forest, last, outside) + math.lgamma(coalescences + 1.0)
        count, row = forest.start[last + 1] - forest.start[last], found.start[outside, pattern]
        orderings = 1.0
        for lower in range(count):
            ways = forest.ways[forest.start[last] + lower] * orderings
            found.log_orderings[outside, row + lower] = log_scale + math.log(ways)
            orderings *= (lower + 1) / max(coalescences - lower, 1)
        found.start[outside, pattern + 1] = row + count
        entering = arriving - found.leaving[pattern, outside]
        _widen(found, LOWER, entering, entering - count + 1)


@lean_kernel
@unsigned_indices
def _widen(found: _Patterns, column: int, entering: int, leaving: int) -> None:
    found.fewest[column] = min(found.fewest[column], leaving)
    found.most[column] = max(found.most[column], entering)


@lean_kernel
@unsigned_indices
def _middle_cells(
    found: _Patterns, table: Transitions, pattern: int, outside: int, lower: int
) -> tuple[int, int]:
    """Those of x and y, with `lower` coalescences on x."""
    arriving = found.leaving[pattern, LOWER]
    entering = arriving - found.leaving[pattern, outside]
    return (
        cell(table, LOWER, entering, entering - lower),
        cell(table, UPPER, arriving - lower, found.leaving[pattern, UPPER]),
    )


@lean_kernel
@unsigned_indices
def _weigh(
    found: _Patterns, table: Transitions, pattern: int, outside: int, terms: Floats, slope: Floats
) -> tuple[float, float]:
    """What x and y contribute, as the log of a scale and a total. Leave in `terms` the parts of that total,
    by the coalescences on x, and in `slope` the two derivatives of its log."""
    row, largest, total = found.start[outside, pattern], -math.inf, 0.0
    count = found.start[outside, pattern + 1] - row
    for lower in range(count):
        on_x, on_y = _middle_cells(found, table, pattern, outside, lower)
        terms[lower] = (
            found.log_orderings[outside, row + lower] + table.log_chance[on_x] + table.log_chance[on_y]
        )
        largest = terms[lower] if terms[lower] > largest else largest
    in_x = in_y = 0.0
    for lower in range(count):
        on_x, on_y = _middle_cells(found, table, pattern, outside, lower)
        term = terms[lower] = math.exp(terms[lower] - largest) if terms[lower] < largest else 1.0
        total, in_x, in_y = total + term, in_x + term * table.slope[on_x], in_y + term * table.slope[on_y]
    slope[0], slope[1] = in_x / total, in_y / total
    return largest, total


@lean_kernel
@unsigned_indices
def _ratio(found: _Patterns, pattern: int, log_scale: float, total: float) -> float:
    return total * math.exp(min(max(log_scale - found.log_own[pattern], -MOST_LOG_RATIO), MOST_LOG_RATIO))


@kernel
@unsigned_indices
def _weigh_own(found: _Patterns, table: Transitions) -> None:
    terms, slope = np.empty(found.most[UPPER] + 1), np.empty(2)
    found, table = by_reference(found), by_reference(table)
    for pattern in range(len(found.log_own)):
        log_scale, total = _weigh(found, table, pattern, SIBLING, terms, slope)
        found.log_own[pattern] = log_scale + math.log(total)


@lean_kernel
@unsigned_indices
def _cell_below(job: _Neighbour, column: int, draw: int) -> int:
    label = job.labels[column]
    return cell(job.table, column, job.filed.entering[label, draw], job.filed.leaving[label, draw])


@kernel
@unsigned_indices
def _mix(job: _Neighbour, by_locus: Floats, score: Floats) -> None:
    """Write the fields of a `Likelihood`."""
    terms, by_pattern = np.empty(job.patterns.most[UPPER] + 1), np.empty((len(job.patterns.log_own), 3))
    job = by_reference(job)
    found, start, weight, share = job.patterns, job.filed.start, job.filed.weight, job.filed.share
    ratio, slope, of_draw = job.ratio, job.table.slope, job.patterns.of_draw
    for pattern in range(len(by_pattern)):
        log_scale, total = _weigh(found, job.table, pattern, job.outside, terms, by_pattern[pattern])
        by_pattern[pattern, 2] = _ratio(found, pattern, log_scale, total)
    for locus in range(len(score)):
        total = squares = crossed = own_squares = left = right = sibling = lower = upper = 0.0
        for draw in range(start[locus], start[locus + 1]):
            one, other = _cell_below(job, LEFT, draw), _cell_below(job, RIGHT, draw)
            third, pattern = _cell_below(job, SIBLING, draw), of_draw[draw]
            term = weight[draw] * by_pattern[pattern, 2] * (ratio[one] * ratio[other] * ratio[third])
            total, squares = total + term, squares + term * term
            crossed, own_squares = crossed + term * share[draw], own_squares + share[draw] * share[draw]
            left += term * slope[one]
            right += term * slope[other]
            sibling += term * slope[third]
            lower, upper = lower + term * by_pattern[pattern, 0], upper + term * by_pattern[pattern, 1]
        for column, value in enumerate((left, right, sibling, lower, upper)):
            score[locus, column] = value / total
        draws, squares = start[locus + 1] - start[locus], squares / total**2
        correction = by_locus[2, locus] = 0.5 * (squares - own_squares) * draws / (draws - 1)
        by_locus[1, locus] = abs(squares - 2 * crossed / total + own_squares) * draws / (draws - 1)
        by_locus[0, locus] = math.log(total) + correction


@kernel
@unsigned_indices
def _move(job: _Neighbour, forest: Forest, seed: int, stream: Stream) -> None:
    terms, slope, lower = np.empty(job.patterns.most[UPPER] + 1), np.empty(2), np.empty_like(forest.size)
    job, forest = by_reference(job), by_reference(forest)
    filed, found, outside = job.filed, job.patterns, job.outside
    restart(stream, seed, 0)
    for draw in range(len(filed.share)):
        pattern, on_x = found.of_draw[draw], 0
        log_scale, total = _weigh(found, job.table, pattern, outside, terms, slope)
        filed.weight[draw] *= _ratio(found, pattern, log_scale, total)
        for column in range(LOWER):
            filed.weight[draw] *= job.ratio[_cell_below(job, column, draw)]
        most = found.start[outside, pattern + 1] - found.start[outside, pattern] - 1
        point = uniform(stream) * total
        while on_x < most and point >= terms[on_x]:
            point, on_x = point - terms[on_x], on_x + 1
        count = gather(forest, filed, draw)
        last = join_trees(forest, count)
        count_orderings(forest, last, outside)
        choose_lower(forest, last, on_x, stream, lower)
        _refile(filed, forest, draw, count, outside, lower)


@lean_kernel
@unsigned_indices
def _refile(filed: Ancestries, forest: Forest, draw: int, count: int, outside: int, lower: Integers) -> None:
    x, y, first = forest.labels[LOWER], forest.labels[UPPER], filed.first[draw]
    beside = filed.leaving[forest.labels[outside], draw]
    filed.entering[x, draw] = filed.leaving[x, draw] = filed.leaving[y, draw] + count - beside
    filed.first_on[x, draw] = filed.first_on[y, draw] = NONE
    for node in range(count, 0, -1):
        label, coalescence = x if lower[node] == forest.size[node] else y, forest.coalescence[node]
        filed.history[FIELDS * (first + coalescence) + BRANCH] = label
        filed.next_on[first + coalescence] = filed.first_on[label, draw]
        filed.first_on[label, draw] = coalescence
        filed.leaving[x, draw] -= label == x
    filed.entering[y, draw] = filed.leaving[x, draw] + beside
