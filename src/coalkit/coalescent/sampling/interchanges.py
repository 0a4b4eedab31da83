"""The likelihood of a tree's nearest neighbours, from histories drawn for the tree itself.

An interchange at branch x changes only x and its parent y. Hold fixed all that a drawn history does
elsewhere, and sum exactly over the ways to share its coalescences on x and y between the two, for the tree
and for its neighbour. The mean ratio of the two sums is the ratio of the likelihoods. That costs far
less than drawing afresh, and its noise is smaller, because the rest of the history cancels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.histories import CONTINUES, Histories, make_histories
from coalkit.coalescent.sampling.drawing import BRANCH, FIELDS
from coalkit.coalescent.sampling.engine import Draws
from coalkit.coalescent.transitions import Transitions, cell, tabulate_transitions
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference

# Columns: the three subtrees around the interchange, then x and y.
LEFT, RIGHT, SIBLING, LOWER, UPPER = range(5)


class _Forest(NamedTuple):
    """One history's coalescences on x and y, children first."""

    position: Integers
    """By coalescence of the whole history: its place here."""
    sides: Integers
    """Which of the three subtrees its lineages came from, as bits."""
    size: Integers
    children: Integers
    """Two for each; -1 for a lineage that entered from below."""
    is_top: Integers
    start: Integers
    ways: Floats
    """For each, by how many of its subtree's coalescences are on x: the share of orderings that are valid."""
    total: Floats
    spare: Floats


class _Job(NamedTuple):
    draws: Draws
    log_term: Floats
    log_probability: Floats
    branches: Integers
    side: Integers
    """By branch: the bit of the subtree that holds it, or 0."""
    entering: Integers
    leaving: Integers
    """By draw and column."""
    table: Transitions
    log_factorial: Floats
    forest: _Forest


def neighbour_histories(
    draws: Draws,
    log_term: Floats,
    lineages: Integers,
    tree: PopulationTree,
    branch: int,
    outside: Sequence[int] = (LEFT, RIGHT),
) -> list[Histories]:
    """Tables for swapping the left child of `branch` with its sibling, and the right child.

    With `outside` as SIBLING alone, the one table is for the tree itself.

    `log_term` holds the draws' terms at the tree's lengths. The tables have columns for the five
    branches whose lengths matter, under their numbers in `tree`.
    """
    histories = draws.histories
    branches = np.array(
        [tree.left[branch], tree.right[branch], tree.sibling(branch), branch, tree.parent[branch]]
    )
    entering, leaving = np.empty((2, len(log_term), 5), dtype=np.int64)
    for column, near in enumerate(branches):
        found = np.searchsorted(histories.branches, near)
        if histories.branches[found] == near:
            entering[:, column], leaving[:, column] = (
                histories.entering[:, found],
                histories.leaving[:, found],
            )
        else:
            single = tree.sum_below(lineages)[:, near] if tree.left[near] >= 0 else lineages[:, near]
            entering[:, column] = leaving[:, column] = np.repeat(single, np.diff(histories.start))
    side = np.zeros(len(tree.parent), dtype=np.int64)
    side[branches[:LOWER]] = 1 << np.arange(LOWER)
    for node in reversed(range(branches[UPPER])):
        side[node] |= side[tree.parent[node]]
    arriving = leaving[:, :LOWER].sum(axis=1)
    most = np.append(entering[:, :LOWER].max(axis=0), [arriving.max()] * 2)
    room = int(lineages.sum(axis=1).max()) + 1
    position, sides, size, is_top, start = np.empty((5, room), dtype=np.int64)
    children, ways = np.empty(2 * room, dtype=np.int64), np.empty((most[UPPER] + 1) ** 2)
    job = _Job(
        draws,
        log_term,
        np.logaddexp.reduceat(log_term, histories.start[:-1]),
        branches,
        side,
        entering,
        leaving,
        tabulate_transitions(tree.length[branches], np.zeros_like(most), most),
        np.cumsum(np.log(np.maximum(np.arange(room), 1))),
        _Forest(position, sides, size, children, is_top, start, ways, np.empty(room), np.empty(room)),
    )
    tables = [_new_table(job, arriving - leaving[:, each]) for each in outside]
    _expand(job, tables[0], tables[-1], np.array(outside))
    return [_trimmed(table) for table in tables]


def _new_table(job: _Job, entering_lower: Integers) -> Histories:
    rows = int(np.maximum(entering_lower, 1).sum())
    entering, leaving = np.empty((2, rows, 5), dtype=np.int16)
    start, unset = np.zeros_like(job.draws.histories.start), job.branches
    return Histories(start, job.branches, entering, leaving, unset, unset, np.empty(rows), np.empty(rows))


def _trimmed(table: Histories) -> Histories:
    rows = slice(table.start[-1])
    return make_histories(
        table.start,
        table.branches,
        table.entering[rows],
        table.leaving[rows],
        table.log_weight[rows],
        table.reference[rows],
    )


@kernel
def _expand(job: _Job, one: Histories, other: Histories, outside: Integers) -> None:
    job, one, other = by_reference(job), by_reference(one), by_reference(other)
    start = job.draws.histories.start
    for locus in range(len(start) - 1):
        size = (job.draws.full_start[locus + 1] - job.draws.full_start[locus]) // (
            start[locus + 1] - start[locus]
        )
        one.start[locus + 1], other.start[locus + 1] = one.start[locus], other.start[locus]
        for draw in range(start[locus], start[locus + 1]):
            first = job.draws.full_start[locus] + (draw - start[locus]) * size
            coalescences = _gather(job, first, size // FIELDS, draw)
            log_rest = job.log_term[draw] - _log_local_sum(job, draw, coalescences)
            share = math.exp(job.log_term[draw] - job.log_probability[locus])
            for number in range(len(outside)):
                _append(
                    job, other if number else one, locus, draw, coalescences, outside[number], log_rest, share
                )


@lean_kernel
def _gather(job: _Job, first: int, num_coalescences: int, draw: int) -> int:
    """Fill the forest from one history, and return its number of coalescences."""
    forest, history, lower, upper = job.forest, job.draws.full, job.branches[LOWER], job.branches[UPPER]
    wanted = job.entering[draw, LOWER] + job.leaving[draw, SIBLING] - job.leaving[draw, UPPER]
    count, coalescence = 0, num_coalescences
    while count < wanted:
        coalescence -= 1
        branch = history[first + FIELDS * coalescence + BRANCH]
        if branch != lower and branch != upper:
            continue
        forest.position[coalescence], forest.sides[count], forest.size[count], forest.is_top[count] = (
            count,
            0,
            1,
            1,
        )
        for which in range(2):
            child = np.int64(history[first + FIELDS * coalescence + 1 + which])
            below = -1 - child if child < 0 else np.int64(history[first + FIELDS * child + BRANCH])
            place = forest.position[child] if child >= 0 and job.side[below] == 0 else -1
            forest.children[2 * count + which] = place
            forest.sides[count] |= job.side[below] if place < 0 else forest.sides[place]
            if place >= 0:
                forest.size[count] += forest.size[place]
                forest.is_top[place] = 0
        count += 1
    return count


@lean_kernel
def _count_orderings(forest: _Forest, coalescences: int, outside: int) -> tuple[int, float]:
    """Leave in `total` the weight of putting each k coalescences on x, which subtree `outside` does not feed.

    The weight is the share of orderings that are valid. Return how many k there are, and a log scale.
    """
    ways, total, spare = forest.ways, forest.total, forest.spare
    ways[0], total[0], forest.start[0] = 1.0, 1.0, 1
    num_totals, log_scale = 1, 0.0
    for node in range(coalescences):
        one, other = forest.children[2 * node], forest.children[2 * node + 1]
        one_start, one_stop = (0, 1) if one < 0 else (forest.start[one], forest.start[one + 1])
        other_start, other_stop = (0, 1) if other < 0 else (forest.start[other], forest.start[other + 1])
        here, count, size = (
            forest.start[node],
            one_stop - one_start + other_stop - other_start - 1,
            forest.size[node],
        )
        for lower in range(count):
            ways[here + lower] = 0.0
        for first in range(one_start, one_stop):
            for second in range(other_start, other_stop):
                ways[here + first - one_start + second - other_start] += ways[first] * ways[second]
        ways[here + count] = ways[here + count - 1] / size
        for lower in range(count):
            ways[here + lower] /= size - lower
        count += 1 - ((forest.sides[node] >> outside) & 1)
        forest.start[node + 1] = here + count
        log_scale += _rescale(ways, here, here + count)
        if forest.is_top[node]:
            for lower in range(num_totals + count - 1):
                spare[lower], total[lower] = total[lower], 0.0
            for first in range(num_totals):
                for second in range(count):
                    total[first + second] += spare[first] * ways[here + second]
            num_totals += count - 1
            log_scale += _rescale(total, 0, num_totals)
    return num_totals, log_scale


@lean_kernel
def _rescale(values: Floats, start: int, stop: int) -> float:
    if values[start] > 1e-50:
        return 0.0
    scale = values[start]
    for position in range(start, stop):
        values[position] /= scale
    return math.log(scale)


@lean_kernel
def _log_local_sum(job: _Job, draw: int, coalescences: int) -> float:
    """The log of what the five branches contribute under the tree itself."""
    count, log_scale = _count_orderings(job.forest, coalescences, SIBLING)
    table, terms, entering = job.table, job.forest.spare, job.entering[draw, LOWER]
    largest, total = -math.inf, 0.0
    for lower in range(count):
        above = entering - lower + job.leaving[draw, SIBLING]
        terms[lower] = job.log_factorial[lower] + job.log_factorial[coalescences - lower]
        terms[lower] += table.log_chance[cell(table, LOWER, entering, entering - lower)]
        terms[lower] += table.log_chance[cell(table, UPPER, above, job.leaving[draw, UPPER])]
        largest = terms[lower] if terms[lower] > largest else largest
    for lower in range(count):
        total += job.forest.total[lower] * math.exp(terms[lower] - largest)
    for column in range(LOWER):
        log_scale += table.log_chance[
            cell(table, column, job.entering[draw, column], job.leaving[draw, column])
        ]
    return log_scale + largest + math.log(total)


@lean_kernel
def _append(
    job: _Job,
    table: Histories,
    locus: int,
    draw: int,
    coalescences: int,
    outside: int,
    log_rest: float,
    share: float,
) -> None:
    count, log_scale = _count_orderings(job.forest, coalescences, outside)
    entering = job.entering[draw, LOWER] + job.leaving[draw, SIBLING] - job.leaving[draw, outside]
    for lower in range(count):
        row = table.start[locus + 1]
        for column in range(UPPER + 1):
            table.entering[row, column] = job.entering[draw, column]
            table.leaving[row, column] = job.leaving[draw, column]
        table.entering[row, LOWER], table.leaving[row, LOWER] = entering, entering - lower
        table.entering[row, UPPER] = entering - lower + job.leaving[draw, outside]
        log_orderings = (
            math.log(job.forest.total[lower])
            + job.log_factorial[lower]
            + job.log_factorial[coalescences - lower]
        )
        table.log_weight[row] = log_rest + log_scale + log_orderings
        table.reference[row] = share if lower == count - 1 else CONTINUES
        table.start[locus + 1] += 1
