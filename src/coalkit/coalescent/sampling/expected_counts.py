"""The exact mean coalescences on each branch under the tilted tables, and their use to steady the draws.

A length's score is nearly linear in those counts. Where polytomies hide most of a history, their
sampling noise would swamp what the data say, so the draws are reweighted to have the exact means.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.arithmetic import pairs
from coalkit.coalescent.histories import Histories
from coalkit.coalescent.pools import (
    ONE,
    LocusTables,
    find_join,
    joined_rows,
    most_waiting,
    shares_from_left,
)
from coalkit.coalescent.sampling.tilted_tables import Tables, find_step, fork_rows, num_forks, row_size
from coalkit.runtime.compilation.jit import lean_kernel

MOST_DRAWS_FOR_COVARIANCE = 8000
UNUSED = 1e-7
"""A row that so few draws would pass through adds nothing that matters to the means."""


class Adjoints(NamedTuple):
    """The reverse pass over the tables."""

    coefficient: Floats
    """The chance that a draw uses each coefficient, divided by that coefficient."""
    whole_row: Floats
    """The chance that a draw enters each row with its number of coalescences still to be chosen."""
    coalescences: Floats
    """The result: mean coalescences, shaped (branches,)."""


def new_adjoints(capacity: int, branches: int) -> Adjoints:
    return Adjoints(np.empty(capacity), np.empty(capacity), np.empty(branches))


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
    for row in range(tables.used[0] - 1, ONE, -1):
        adjoint = adjoints.coefficient[tables.start[row] : tables.start[row + 1]]
        used = 0.0
        for k in range(len(adjoint)):
            adjoint[k] += adjoints.whole_row[row]
            used += abs(adjoint[k]) * tables.coefficient[tables.start[row] + k]
            # From here on it is the adjoint of the row's derivative.
            adjoint[k] /= k if k else 1
        if used > UNUSED and tables.source[row, 1] < 0:
            _reverse_forks(locus, adjoints, row)
        elif used > UNUSED:
            _reverse_pool(locus, adjoints, row)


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
def _reverse_forks(locus: LocusTables, adjoints: Adjoints, row: int) -> None:
    tables = locus.tables
    clade, branch = tables.source[row, 0], tables.source[row, 2]
    depth = locus.tree.depth[branch]
    for fork in range(num_forks(locus, clade)):
        left, right, log_weight = fork_rows(locus, clade, fork, depth)
        if row_size(tables, left) > row_size(tables, right):
            left, right = right, left
        factor = math.exp(tables.log_tilt[branch] + log_weight - tables.log_total[row])
        for k in range(row_size(tables, left)):
            value = tables.coefficient[tables.start[left] + k]
            if value > 0.0:
                adjoint = factor * _reverse_shifted(tables, adjoints, row, right, factor * value, k + 1)
                adjoints.coefficient[tables.start[left] + k] += adjoint
                adjoints.coalescences[branch] += adjoint * value
    if branch != locus.layout.lowest[clade]:
        lower = adjoints.coefficient[tables.start[row]] * tables.coefficient[tables.start[row]]
        adjoints.whole_row[tables.clade_row[clade, depth + 1]] += lower


@lean_kernel
def _reverse_pool(locus: LocusTables, adjoints: Adjoints, row: int) -> None:
    tables, source = locus.tables, locus.tables.source[row]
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
    `expected` holds those means, shaped (loci, columns).
    """
    sizes = np.diff(histories.start)
    starts = histories.start[:-1]
    drawn = histories.entering - histories.leaving
    shortfall = count @ expected - np.einsum("d,db->b", np.repeat(count / sizes, sizes), drawn)
    rows = np.arange(0, histories.start[-1], histories.start[-1] // MOST_DRAWS_FOR_COVARIANCE + 1)
    locus = np.searchsorted(histories.start, rows, side="right") - 1
    spread = drawn[rows] - expected[locus]
    weight = (count / sizes)[locus]
    spread = (spread * np.sqrt(weight * count.sum() / weight.sum())[:, None]).astype(np.float32)
    covariance = (spread.T @ spread).astype(float)
    # Without this, a branch with only a handful of coalescences in all the draws would get an extreme tilt.
    covariance += 4 * np.mean(count / sizes) * histories.start[-1] / len(rows) * np.eye(len(shortfall))
    change = np.einsum("db,b->d", drawn, np.linalg.solve(covariance, shortfall))
    change -= np.repeat(change[starts], sizes)
    log_mean = np.log(np.add.reduceat(np.exp(change), starts) / sizes)
    histories.log_weight[:] += change - np.repeat(log_mean, sizes)
