"""The exact mean coalescences on each branch under the tilted tables, and their use to steady the draws.

A length's score is nearly linear in those counts. Where polytomies hide most of a history, their
sampling noise would swamp what the data say, so the draws are reweighted to have the exact means.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import is_within, pairs
from coalkit.coalescent.gene_graphs import CHOICE, PAIR
from coalkit.coalescent.histories import Histories
from coalkit.coalescent.pools import (
    ONE,
    UNFILLED,
    LocusTables,
    find_join,
    joined_rows,
    most_waiting,
    pool_input,
    shares_from_left,
    waiting_row,
)
from coalkit.coalescent.sampling.tilted_tables import Tables, find_step, fork_rows, row_size
from coalkit.runtime.compilation.jit import kernel, lean_kernel

MOST_DRAWS_FOR_COVARIANCE = 8000
UNUSED = 1e-7
"""A row that so few draws would pass through adds nothing that matters to the means."""


class Adjoints(NamedTuple):
    """The reverse pass over the tables."""

    coefficient: Floats
    """The chance that a draw uses each coefficient, divided by that coefficient."""
    whole_row: Floats
    """By row: the chance that a draw enters it with its number of coalescences still to be chosen."""
    source: Integers
    """By row: its clade or pool, its mask of inputs (-1 for a clade), its branch and its waiting lineages."""
    coalescences: Floats
    """The result, by branch."""


def new_adjoints(capacity: int, branches: int) -> Adjoints:
    return Adjoints(
        np.empty(capacity), np.empty(capacity), np.empty((capacity, 4), dtype=np.int64), np.empty(branches)
    )


@lean_kernel
def find_expected_coalescences(locus: LocusTables, log_total: float, adjoints: Adjoints) -> None:
    graphs, tables = locus.graphs, locus.tables
    for position in range(tables.start[tables.used[0]]):
        adjoints.coefficient[position] = 0.0
    for row in range(tables.used[0]):
        adjoints.whole_row[row] = 0.0
    for branch in range(len(adjoints.coalescences)):
        adjoints.coalescences[branch] = 0.0
    for root in range(graphs.root_start[locus.number], graphs.root_start[locus.number + 1]):
        row = tables.clade_row[graphs.root[root], 0]
        adjoints.whole_row[row] += graphs.root_count[root] * math.exp(tables.log_total[row] - log_total)
    _find_sources(locus, adjoints.source)
    for row in range(tables.used[0] - 1, ONE, -1):
        adjoint = adjoints.coefficient[tables.start[row] : tables.start[row + 1]]
        used = 0.0
        for k in range(len(adjoint)):
            adjoint[k] += adjoints.whole_row[row]
            used += abs(adjoint[k]) * tables.coefficient[tables.start[row] + k]
            # From here on it is the adjoint of the row's derivative.
            adjoint[k] /= k if k else 1
        if used > UNUSED and adjoints.source[row, 1] < 0:
            _reverse_pair(locus, adjoints, row)
        elif used > UNUSED:
            _reverse_pool(locus, adjoints, row)


@lean_kernel
def _find_sources(locus: LocusTables, source: Integers) -> None:
    graphs, tree, layout = locus.graphs, locus.tree, locus.layout
    for clade in range(graphs.clade_start[locus.number + 1] - locus.clade_start):
        kind = graphs.kind[locus.clade_start + clade]
        branch = layout.lowest[clade] if kind in (PAIR, CHOICE) else -1
        while branch >= 0:
            row = locus.tables.clade_row[clade, tree.depth[branch]]
            source[row, 0], source[row, 1], source[row, 2] = clade, -1, branch
            branch = tree.parent[branch]
    for pool in range(graphs.pool_start[locus.number + 1] - locus.pool_start):
        for mask in range(layout.subset_start[pool + 1] - layout.subset_start[pool]):
            if layout.row[layout.subset_start[pool] + mask, len(tree.parent) - 1] == UNFILLED:
                continue
            for branch in range(len(tree.parent)):
                holds, position = True, 0
                while holds and mask >> position:
                    if (mask >> position) & 1:
                        holds = is_within(tree, layout.lowest[pool_input(locus, pool, position)], branch)
                    position += 1
                for waiting in range(1, most_waiting(locus, pool, mask, branch) + 1 if holds else 0):
                    row = waiting_row(locus, pool, mask, branch, waiting)
                    source[row, 0], source[row, 1], source[row, 2], source[row, 3] = (
                        pool,
                        mask,
                        branch,
                        waiting,
                    )


@lean_kernel
def _reverse_shifted(
    tables: Tables, adjoints: Adjoints, row: int, term: int, factor: float, shift: int
) -> float:
    """Undo the adding of `factor` times row `term`, shifted, to `row`. Return the adjoint of `factor`."""
    size, room = row_size(tables, term), row_size(tables, row) - shift
    later = adjoints.coefficient[tables.start[row] + shift : tables.start[row + 1]]
    values = tables.coefficient[tables.start[term] : tables.start[term + 1]]
    earlier = adjoints.coefficient[tables.start[term] : tables.start[term + 1]]
    total = 0.0
    for position in range(size if size < room else room):
        total += later[position] * values[position]
        earlier[position] += later[position] * factor
    return total


@lean_kernel
def _reverse_pair(locus: LocusTables, adjoints: Adjoints, row: int) -> None:
    tables, clade, branch = locus.tables, adjoints.source[row, 0], adjoints.source[row, 2]
    depth, here = locus.tree.depth[branch], locus.clade_start + clade
    first, second = locus.graphs.first[here], locus.graphs.second[here]
    if locus.graphs.kind[here] == PAIR:
        left, right = tables.clade_row[first, depth], tables.clade_row[second, depth]
        _reverse_fork(tables, adjoints, row, left, right, tables.log_total[left] + tables.log_total[right])
    else:
        for fork in range(first, first + second):
            left, right, log_weight = fork_rows(locus, fork, depth)
            _reverse_fork(tables, adjoints, row, left, right, log_weight)
    if branch != locus.layout.lowest[clade]:
        lower = adjoints.coefficient[tables.start[row]] * tables.coefficient[tables.start[row]]
        adjoints.whole_row[tables.clade_row[clade, depth + 1]] += lower


@lean_kernel
def _reverse_fork(
    tables: Tables, adjoints: Adjoints, row: int, left: int, right: int, log_weight: float
) -> None:
    branch = adjoints.source[row, 2]
    if row_size(tables, left) > row_size(tables, right):
        left, right = right, left
    factor = math.exp(tables.log_tilt[branch] + log_weight - tables.log_total[row])
    for k in range(row_size(tables, left)):
        value = tables.coefficient[tables.start[left] + k]
        if value > 0.0:
            adjoint = factor * _reverse_shifted(tables, adjoints, row, right, factor * value, k + 1)
            adjoints.coefficient[tables.start[left] + k] += adjoint
            adjoints.coalescences[branch] += adjoint * value


@lean_kernel
def _reverse_pool(locus: LocusTables, adjoints: Adjoints, row: int) -> None:
    tables, source = locus.tables, adjoints.source[row]
    pool, mask, branch, waiting = source[0], source[1], source[2], source[3]
    most = most_waiting(locus, pool, mask, branch)
    for position in range(-1, locus.graphs.num_inputs[locus.pool_start + pool] if mask else 0):
        step = find_step(locus, pool, mask, branch, waiting, most, position)
        if step.before < 0:
            continue
        factor = math.exp(step.log_weight - tables.log_total[row])
        if position < 0:
            factor *= pairs(waiting + 1)
            adjoint = _reverse_shifted(tables, adjoints, row, step.before, factor, 1)
            adjoints.coalescences[branch] += adjoint * factor
            continue
        for k in range(1, row_size(tables, step.arrival)):
            rate = factor * k * tables.coefficient[tables.start[step.arrival] + k]
            if rate > 0.0:
                adjoint = _reverse_shifted(tables, adjoints, row, step.before, rate, k)
                adjoints.coefficient[tables.start[step.arrival] + k] += adjoint * factor * k
    if abs(adjoints.coefficient[tables.start[row]]) * tables.coefficient[tables.start[row]] < UNUSED:
        return
    join = find_join(locus, pool, mask, branch)
    least, stop = shares_from_left(join, waiting)
    for from_left in range(least, stop):
        left, right = joined_rows(locus, pool, branch, join, from_left, waiting - from_left)
        share = math.exp(tables.log_total[left] + tables.log_total[right] - tables.log_total[row])
        adjoints.whole_row[left] += adjoints.coefficient[tables.start[row]] * share
        adjoints.whole_row[right] += adjoints.coefficient[tables.start[row]] * share


def calibrate(histories: Histories, expected: Floats, count: Floats) -> None:
    """Tilt all loci's draws slightly, in place, so that their coalescences sum to the exact means.

    One tilt serves all loci because only the total steers a fit, and one locus has too few draws for its own.
    """
    sizes = np.diff(histories.start)
    shortfall = np.zeros(len(histories.branches))
    _sum_shortfall(histories, expected, count, shortfall)
    rows = np.arange(0, histories.start[-1], histories.start[-1] // MOST_DRAWS_FOR_COVARIANCE + 1)
    locus = np.searchsorted(histories.start, rows, side="right") - 1
    spread = histories.entering[rows] - histories.leaving[rows] - expected[locus]
    weight = (count / sizes)[locus]
    spread = (spread * np.sqrt(weight * count.sum() / weight.sum())[:, None]).astype(np.float32)
    covariance = (spread.T @ spread).astype(float)
    # Without this, a branch with only a handful of coalescences in all the draws would get an extreme tilt.
    covariance += 4 * np.mean(count / sizes) * histories.start[-1] / len(rows) * np.eye(len(shortfall))
    _tilt(histories, np.linalg.solve(covariance, shortfall))


@kernel
def _sum_shortfall(histories: Histories, expected: Floats, count: Floats, shortfall: Floats) -> None:
    for locus in range(len(count)):
        weight = count[locus] / (histories.start[locus + 1] - histories.start[locus])
        for row in range(histories.start[locus], histories.start[locus + 1]):
            for column in range(len(shortfall)):
                k = histories.entering[row, column] - histories.leaving[row, column]
                shortfall[column] += weight * (expected[locus, column] - k)


@kernel
def _tilt(histories: Histories, log_tilt: Floats) -> None:
    for locus in range(len(histories.start) - 1):
        first, stop, total = histories.start[locus], histories.start[locus + 1], 0.0
        for row in range(first, stop):
            change = 0.0
            for column in range(len(log_tilt)):
                k = histories.entering[row, column] - histories.leaving[row, column]
                change += log_tilt[column] * (
                    k - histories.entering[first, column] + histories.leaving[first, column]
                )
            histories.log_weight[row] += change
            total += math.exp(change)
        for row in range(first, stop):
            histories.log_weight[row] -= math.log(total / (stop - first))
