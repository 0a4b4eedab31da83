"""The weight of all histories of a gene tree when a coalescence on branch b weighs z_b.

Give each branch a clock x from 0 to 1. A row is a polynomial in x whose kth coefficient is the weight
of having had k coalescences on that branch: for a clade, of being complete by x; for a polytomy, of a given
set of its inputs having arrived and a given number of lineages waiting in its pool. `drawing` walks
back down these rows to draw histories in proportion to their weights.

On a tree, a clade enters a branch from the one below. On a graph it enters from each that feeds the branch,
with that edge's share and a tilt y.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import pairs, plus
from coalkit.coalescent.gene_graphs import LEAF, PAIR, POOL, Loci, list_parts
from coalkit.coalescent.pools import (
    MOST_SUBSET_INPUTS,
    ONE,
    Join,
    LocusTables,
    find_join,
    joined_rows,
    next_unfilled,
    pool_input,
    reserve_rows,
    reset_pools,
    shares_from_left,
    waiting_row,
)
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import lean_kernel, unsigned_indices

UNREACHED = -2
"""In place of a row, on an edge of a graph that some of the clade's leaves cannot reach."""


class Tables(NamedTuple):
    start: Integers
    """Where each row's coefficients start, and so where the row before it ends."""
    coefficient: Floats
    """Each row sums to 1."""
    log_total: Floats
    """What each row summed to before that."""
    used: Integers
    """Holds the number of rows."""
    log_tilt: Floats
    """log z, shaped (branches,)."""
    log_entry: Floats
    log_share: Floats
    """log y, and the log of the share that takes an edge. Both are empty for a tree."""
    clade_row: Integers
    """A clade's row on each branch at or above its lowest, shaped (clades, depths of branches)."""
    source: Integers
    """What each row is of, shaped (rows, 4): its clade or pool, its mask of inputs (-1 for a clade), its
    branch and its waiting lineages."""
    step_rows: Integers
    step_weight: Floats
    """Scratch space for the steps that lead to one row of a pool."""
    negligible: float
    log_negligible: float
    """What lies above a row only ever favours fewer coalescences in it. So leaving out a term this small
    takes no more than that share from the probability, for each row that a history uses."""


def new_tables(
    loci: Loci, tree: PopulationTree, log_share: Floats, negligible: float, capacity: int
) -> Tables:
    return Tables(
        start=np.empty(capacity + 2, dtype=np.int64),
        coefficient=np.empty(capacity),
        log_total=np.empty(capacity + 1),
        used=np.empty(1, dtype=np.int64),
        log_tilt=np.zeros(len(tree.parent)),
        log_entry=np.zeros(len(log_share)),
        log_share=log_share,
        clade_row=np.empty((loci.most_clades, tree.depth.max() + 1), dtype=np.int64),
        source=np.empty((capacity + 1, 4), dtype=np.int64),
        step_rows=np.empty((MOST_SUBSET_INPUTS + 1, 2), dtype=np.int64),
        step_weight=np.empty(MOST_SUBSET_INPUTS + 1),
        negligible=negligible,
        log_negligible=math.log(negligible),
    )


@lean_kernel
@unsigned_indices
def fill_tables(locus: LocusTables) -> bool:
    """Fill every row, given `lowest` and `log_tilt`. Return False if they do not fit."""
    graphs, tree, tables = locus.graphs, locus.tree, locus.tables
    tables.start[0], tables.start[1], tables.used[0] = 0, 1, 1
    tables.coefficient[0], tables.log_total[0] = 1.0, 0.0
    reset_pools(locus)
    on_graph = is_on_graph(locus)
    for clade in range(graphs.clade_start[locus.number + 1] - locus.clade_start):
        here = locus.clade_start + clade
        kind, first, second = graphs.kind[here], graphs.first[here], graphs.second[here]
        if kind == POOL and not _fill_pool(locus, first, second):
            return False
        branch, log_below = locus.layout.lowest[clade], -math.inf
        while branch >= 0:
            depth = tree.depth[branch]
            if on_graph:
                log_below = _log_fed(locus, clade, branch)
            if on_graph and log_below == -math.inf and not _can_complete(locus, clade, branch):
                row = UNREACHED
            elif kind == LEAF:
                row = _constant_row(tables, log_below) if on_graph else ONE
            elif kind == POOL:
                row = waiting_row(locus, first, second, branch, 1)
            else:
                row = _forks_row(locus, clade, branch, log_below)
            if row == -1:
                return False
            if row != UNREACHED:
                log_below = tables.log_total[row]
            elif branch == locus.layout.lowest[clade]:
                locus.layout.lowest[clade] += 1
            tables.clade_row[clade, depth] = row
            branch = tree.parent[branch]
    return True


@lean_kernel
def is_on_graph(locus: LocusTables) -> bool:
    return len(locus.tables.log_share) > 0


@lean_kernel
@unsigned_indices
def log_complete(locus: LocusTables, clade: int, branch: int) -> float:
    """On a graph: the log of the weight of a clade's leaving an edge as one lineage."""
    if branch < locus.layout.lowest[clade]:
        return -math.inf
    row = locus.tables.clade_row[clade, locus.tree.depth[branch]]
    return -math.inf if row == UNREACHED else locus.tables.log_total[row]


@lean_kernel
@unsigned_indices
def _log_fed(locus: LocusTables, clade: int, branch: int) -> float:
    """The same for its entering the edge."""
    here, left, log_fed = locus.clade_start + clade, locus.tree.left[branch], -math.inf
    if left >= 0:
        from_right = log_complete(locus, clade, locus.tree.right[branch])
        log_fed = plus(log_complete(locus, clade, left), from_right, True)
    elif locus.graphs.kind[here] == LEAF and locus.graphs.first[here] == branch:
        log_fed = 0.0
    return log_fed + locus.tables.log_share[branch] + locus.tables.log_entry[branch]


@lean_kernel
@unsigned_indices
def _can_complete(locus: LocusTables, clade: int, branch: int) -> bool:
    """Whether a clade's two parts can meet on an edge."""
    parts = locus.layout.parts
    return (
        list_parts(locus.graphs, locus.number, clade, parts) > 0
        and log_complete(locus, parts[0], branch) > -math.inf
        and log_complete(locus, parts[1], branch) > -math.inf
    )


@lean_kernel
@unsigned_indices
def row_size(tables: Tables, row: int) -> int:
    return tables.start[row + 1] - tables.start[row]


@lean_kernel
@unsigned_indices
def _open_row(tables: Tables, size: int) -> bool:
    start = tables.start[tables.used[0]]
    if start + size > len(tables.coefficient):
        return False
    row = tables.coefficient[start : start + size]
    for position in range(size):
        row[position] = 0.0
    return True


@lean_kernel
@unsigned_indices
def _close_row(tables: Tables, size: int, log_before: float, log_scale: float) -> int:
    """Integrate the open row, whose coefficient k holds that of x^(k - 1) in its derivative.

    That derivative is short of a factor exp(`log_scale`), and the row starts from exp(`log_before`).
    """
    number = tables.used[0]
    row = tables.coefficient[tables.start[number] : tables.start[number] + size]
    total = 0.0
    for k in range(1, size):
        row[k] /= k
        total += row[k]
    if total == 0.0:
        row[0], factor, log_total = 1.0, 0.0, log_before
    elif log_before == -math.inf:
        factor, log_total = 1.0 / total, log_scale + math.log(total)
    elif log_before > log_scale:
        factor = math.exp(log_scale - log_before)
        row[0] = 1.0 / (1.0 + factor * total)
        factor, log_total = factor * row[0], log_before - math.log(row[0])
    else:
        before = math.exp(log_before - log_scale)
        factor = 1.0 / (before + total)
        row[0], log_total = before * factor, log_scale - math.log(factor)
    for k in range(1, size):
        row[k] *= factor
    while size > 1 and row[size - 1] < tables.negligible:
        size -= 1
    tables.log_total[number] = log_total
    tables.start[number + 1] = tables.start[number] + size
    tables.used[0] += 1
    return number


@lean_kernel
def _constant_row(tables: Tables, log_total: float) -> int:
    """A row without coalescences; -1 if it does not fit."""
    return _close_row(tables, 1, log_total, 0.0) if _open_row(tables, 1) else -1


@lean_kernel
@unsigned_indices
def _add_shifted(tables: Tables, row: int, factor: float, shift: int) -> None:
    size = row_size(tables, row)
    source = tables.coefficient[tables.start[row] : tables.start[row] + size]
    start = tables.start[tables.used[0]] + shift
    target = tables.coefficient[start : start + size]
    for position in range(size):
        target[position] += factor * source[position]


@lean_kernel
@unsigned_indices
def _note_source(tables: Tables, owner: int, mask: int, branch: int, waiting: int) -> None:
    source = tables.source[tables.used[0]]
    source[0], source[1], source[2], source[3] = owner, mask, branch, waiting


@lean_kernel
@unsigned_indices
def num_forks(locus: LocusTables, clade: int) -> int:
    """A pair counts as a choice of one."""
    here = locus.clade_start + clade
    return 1 if locus.graphs.kind[here] == PAIR else locus.graphs.second[here]


@lean_kernel
@unsigned_indices
def find_fork(locus: LocusTables, clade: int, fork: int) -> tuple[int, int, float]:
    """The two clades that one of a clade's forks joins, and the log of its weight."""
    graphs, here = locus.graphs, locus.clade_start + clade
    if graphs.kind[here] == PAIR:
        return graphs.first[here], graphs.second[here], 0.0
    fork += graphs.first[here]
    return graphs.fork_parts[fork, 0], graphs.fork_parts[fork, 1], graphs.fork_log_weight[fork]


@lean_kernel
@unsigned_indices
def fork_rows(locus: LocusTables, clade: int, fork: int, depth: int) -> tuple[int, int, float]:
    """The rows of a fork's two clades, and the log of their weight together."""
    tables = locus.tables
    first, second, log_weight = find_fork(locus, clade, fork)
    left, right = tables.clade_row[first, depth], tables.clade_row[second, depth]
    return left, right, log_weight + tables.log_total[left] + tables.log_total[right]


@lean_kernel
@unsigned_indices
def _forks_row(locus: LocusTables, clade: int, branch: int, log_below: float) -> int:
    tables, depth = locus.tables, locus.tree.depth[branch]
    size, log_scale = 0, -math.inf
    for fork in range(num_forks(locus, clade)):
        left, right, log_weight = fork_rows(locus, clade, fork, depth)
        grown = row_size(tables, left) + row_size(tables, right)
        size, log_scale = grown if grown > size else size, log_weight if log_weight > log_scale else log_scale
    if not _open_row(tables, size):
        return -1
    for fork in range(num_forks(locus, clade)):
        left, right, log_weight = fork_rows(locus, clade, fork, depth)
        if log_weight < log_scale + tables.log_negligible:
            continue
        if row_size(tables, left) > row_size(tables, right):
            left, right = right, left
        weight = math.exp(log_weight - log_scale) if log_weight < log_scale else 1.0
        for k in range(row_size(tables, left)):
            factor = weight * tables.coefficient[tables.start[left] + k]
            if factor > 0.0:
                _add_shifted(tables, right, factor, k + 1)
    _note_source(tables, clade, -1, branch, 0)
    return _close_row(tables, size, log_below, tables.log_tilt[branch] + log_scale)


@lean_kernel
@unsigned_indices
def log_joined(
    locus: LocusTables, pool: int, branch: int, join: Join, from_left: int, from_right: int
) -> float:
    left, right = joined_rows(locus, pool, branch, join, from_left, from_right)
    return locus.tables.log_total[left] + locus.tables.log_total[right]


@lean_kernel
@unsigned_indices
def _fill_pool(locus: LocusTables, pool: int, wanted: int) -> bool:
    """Fill the rows of every subset of `wanted`. Return False if they do not fit."""
    mask, branch = next_unfilled(locus, pool, wanted, 0, -1)
    while branch >= 0:
        most = reserve_rows(locus, pool, mask, branch, locus.tables.used[0])
        join = find_join(locus, pool, mask, branch)
        for waiting in range(most, 0, -1):
            is_tip_start = locus.tree.left[branch] < 0 and mask == 0 and waiting == most
            log_before = 0.0 if is_tip_start else _log_entering(locus, pool, branch, join, waiting)
            if not _pool_row(locus, pool, mask, branch, waiting, most, log_before):
                return False
        mask, branch = next_unfilled(locus, pool, wanted, mask, branch)
    return True


@lean_kernel
@unsigned_indices
def _log_entering(locus: LocusTables, pool: int, branch: int, join: Join, waiting: int) -> float:
    """The sum of `log_joined` over all ways to share the waiting lineages between the two sides."""
    least, stop = shares_from_left(join, waiting)
    if stop <= least:
        return -math.inf
    # One more lineage from the left is one row earlier on the left, and one later on the right.
    left, right = joined_rows(locus, pool, branch, join, least, waiting - least)
    log_total = locus.tables.log_total
    largest = log_total[left] + log_total[right]
    if stop == least + 1:
        return largest
    for more in range(1, stop - least):
        log_term = log_total[left - more] + log_total[right + more]
        largest = log_term if log_term > largest else largest
    total = 0.0
    for more in range(stop - least):
        log_term = log_total[left - more] + log_total[right + more] - largest
        if log_term > locus.tables.log_negligible:
            total += math.exp(log_term)
    return largest + math.log(total)


class Step(NamedTuple):
    """One way for a pool to have reached its state: by a coalescence, or by the arrival of an input."""

    before: int
    """The pool's row before the step; -1 if the step is impossible."""
    arrival: int
    """The arriving input's row; -1 for a coalescence."""
    log_weight: float


@lean_kernel
@unsigned_indices
def find_step(
    locus: LocusTables, pool: int, mask: int, branch: int, waiting: int, most: int, position: int
) -> Step:
    """The arrival of the input at `position`, or a coalescence for position -1."""
    tables = locus.tables
    if position < 0:
        if waiting == most:
            return Step(-1, -1, 0.0)
        before = waiting_row(locus, pool, mask, branch, waiting + 1)
        return Step(before, -1, tables.log_total[before] + tables.log_tilt[branch])
    if not (mask >> position) & 1 or (waiting == 1 and most > 1):
        return Step(-1, -1, 0.0)
    before = waiting_row(locus, pool, mask ^ (1 << position), branch, waiting - 1)
    arrival = tables.clade_row[pool_input(locus, pool, position), locus.tree.depth[branch]]
    return Step(before, arrival, tables.log_total[before] + tables.log_total[arrival])


@lean_kernel
@unsigned_indices
def _pool_row(
    locus: LocusTables, pool: int, mask: int, branch: int, waiting: int, most: int, log_before: float
) -> bool:
    tables = locus.tables
    num_inputs = locus.graphs.num_inputs[locus.pool_start + pool] if mask else 0
    size, log_scale, count = 1, log_before + tables.log_negligible, 0
    for position in range(-1, num_inputs):
        step = find_step(locus, pool, mask, branch, waiting, most, position)
        if step.before >= 0 and step.log_weight > log_scale + tables.log_negligible:
            grown = row_size(tables, step.before) + (
                1 if position < 0 else row_size(tables, step.arrival) - 1
            )
            size = grown if grown > size else size
            log_scale = step.log_weight if step.log_weight > log_scale else log_scale
            tables.step_rows[count, 0], tables.step_rows[count, 1] = step.before, step.arrival
            tables.step_weight[count], count = step.log_weight, count + 1
    if not _open_row(tables, size):
        return False
    for number in range(count):
        before, arrival = tables.step_rows[number, 0], tables.step_rows[number, 1]
        log_weight = tables.step_weight[number]
        factor = math.exp(log_weight - log_scale) if log_weight < log_scale else 1.0
        if arrival < 0:
            _add_shifted(tables, before, factor * pairs(waiting + 1), 1)
            continue
        for k in range(1, row_size(tables, arrival)):
            rate = k * tables.coefficient[tables.start[arrival] + k]
            if rate > 0.0:
                _add_shifted(tables, before, factor * rate, k)
    _note_source(tables, pool, mask, branch, waiting)
    _close_row(tables, size, log_before, log_scale)
    return True
