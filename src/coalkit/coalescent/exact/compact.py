"""The exact engine for few populations (CompactCH, Wu 2016).

It walks up the gene tree with a table of C(c), the weight of all histories with c_b coalescences on each
branch b. That does not depend on the lengths, so one table serves a whole fit.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import is_within, pairs, to_log
from coalkit.coalescent.exact.count_tables import (
    KEY_BITS,
    CountTables,
    add_coalescence_on,
    add_product,
    add_table,
    add_whole_product,
    clear_tables,
    close_table,
    count_on,
    integrate_on,
    new_count_tables,
)
from coalkit.coalescent.gene_graphs import (
    LEAF,
    PAIR,
    GeneGraphs,
    Loci,
    find_lowest,
    list_parts,
    open_branches,
)
from coalkit.coalescent.histories import Counts, Histories, find_bounds
from coalkit.coalescent.pools import (
    MOST_SUBSET_INPUTS,
    ONE,
    Index,
    LocusTables,
    find_join,
    joined_rows,
    new_index,
    next_unfilled,
    open_locus,
    pool_input,
    reserve_rows,
    reset_pools,
    shares_from_left,
    waiting_row,
)
from coalkit.errors import LimitError
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel, unsigned_indices
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import Workers, split_by_cost

MOST_TERMS = 2**25
STEPS_PER_CALL = 2e7
# The weights in one table span at most a factor of (number of branches) for each coalescence.
LOG_RANGE = 570.0


class CompactCost(NamedTuple):
    """Upper estimates for each locus; infinite where the counts would not fit a key."""

    steps: Floats
    terms: Floats
    """In all of a locus's tables."""
    histories: Floats
    extent: Integers
    """The most coalescences that can lie on a branch, shaped (loci, branches)."""


class _Output(NamedTuple):
    branches: Integers
    end: Integers
    entering: Counts
    leaving: Counts
    log_weight: Floats
    log_factorial: Floats


class _CompactJob(NamedTuple):
    graphs: GeneGraphs
    tree: PopulationTree
    layout: Index
    tables: CountTables
    clade_table: Integers
    extent: Integers
    output: _Output
    leaving: Integers


def predict_compact_cost(loci: Loci, tree: PopulationTree) -> CompactCost:
    branches = len(tree.parent)
    steps, terms, histories = np.zeros((3, len(loci)))
    cost = CompactCost(steps, terms, histories, np.zeros((len(loci), branches), dtype=np.int64))
    _count(loci.graphs, tree, cost, loci.most_clades)
    too_wide = np.ceil(np.log2(cost.extent + 1)).sum(axis=1) > KEY_BITS
    steps[too_wide | (loci.most_inputs > MOST_SUBSET_INPUTS)] = math.inf
    return cost


@kernel
@unsigned_indices
def _count(graphs: GeneGraphs, tree: PopulationTree, cost: CompactCost, most_clades: int) -> None:
    lowest, parts = np.empty(most_clades, dtype=np.int64), np.empty(most_clades, dtype=np.int64)
    extent, size = np.empty((most_clades, len(tree.parent)), dtype=np.int64), np.empty(most_clades)
    graphs, tree = by_reference(graphs), by_reference(tree)
    root = len(tree.parent) - 1
    for locus in range(len(cost.steps)):
        find_lowest(graphs, locus, tree, lowest, parts)
        start = graphs.clade_start[locus]
        for clade in range(graphs.clade_start[locus + 1] - start):
            num_parts, box, product, total = list_parts(graphs, locus, clade, parts), 1.0, 1.0, 1.0
            for position in range(num_parts):
                product, total = product * size[parts[position]], total + size[parts[position]] - 1
            for branch in range(root + 1):
                coalescences = within = 0
                for position in range(num_parts):
                    coalescences += extent[parts[position], branch]
                    within += is_within(tree, lowest[parts[position]], branch)
                extent[clade, branch] = coalescences = coalescences + (within - 1 if within else 0)
                if coalescences > cost.extent[locus, branch]:
                    cost.extent[locus, branch] = coalescences
                box *= coalescences + 1 if branch < root else 1
            size[clade] = box
            if graphs.kind[start + clade] == PAIR:
                placed = product * (tree.depth[lowest[clade]] + 1)
                size[clade] = placed if placed < box else box
                cost.steps[locus] += product + 4 * size[clade] + 20
                cost.terms[locus] += 2 * size[clade]
            elif graphs.kind[start + clade] != LEAF:
                pool = graphs.pool_start[locus] + graphs.first[start + clade]
                terms = 2.0 ** graphs.num_inputs[pool] * num_parts * box / 2
                cost.steps[locus] += terms * (total + num_parts) + 20 * num_parts * root
                cost.terms[locus] += terms
        for position in range(graphs.root_start[locus], graphs.root_start[locus + 1]):
            cost.histories[locus] += size[graphs.root[position]]


def compact_histories(
    loci: Loci, chosen: Integers, tree: PopulationTree, cost: CompactCost, workers: Workers
) -> Histories:
    """Every compact history of each chosen locus."""
    branches = open_branches(loci, tree)
    log_factorial = np.cumsum(np.log(np.maximum(np.arange(loci.most_clades), 1)))

    def run(part: slice) -> tuple[Integers, Counts, Counts, Floats]:
        numbers = chosen[part]
        room = int(np.minimum(cost.histories[numbers], MOST_TERMS).sum())
        entering, leaving = np.empty((2, room, len(branches)), dtype=np.int16)
        end = np.zeros(len(numbers) + 1, dtype=np.int64)
        output = _Output(branches, end, entering, leaving, np.empty(room), log_factorial)
        done, capacity = 0, 2 ** math.ceil(math.log2(min(cost.terms[numbers].max() + 1024, 2**20)))
        while done < len(numbers):
            if capacity > MOST_TERMS:
                raise LimitError("a gene tree has too many compact histories to hold; use the sampled engine")
            job = _CompactJob(
                loci.graphs,
                tree,
                new_index(loci, numbers, tree),
                new_count_tables(capacity, len(tree.parent)),
                np.empty(loci.most_clades, dtype=np.int64),
                cost.extent,
                output,
                np.empty(len(tree.parent), dtype=np.int64),
            )
            done, capacity = _run(job, numbers, done), capacity * 2
        return (
            np.diff(end),
            entering[: end[-1]].copy(),
            leaving[: end[-1]].copy(),
            output.log_weight[: end[-1]].copy(),
        )

    parts = workers.map_here(run, split_by_cost(cost.steps[chosen].tolist(), STEPS_PER_CALL))
    sizes, entering, leaving, log_weight = map(np.concatenate, zip(*parts, strict=True))
    start = np.concatenate(([0], np.cumsum(sizes)))
    fewest, most = np.empty((2, len(branches)), dtype=np.int64)
    histories = Histories(start, branches, entering, leaving, fewest, most, log_weight, np.empty(0))
    find_bounds(histories)
    return histories


@kernel
@unsigned_indices
def _run(job: _CompactJob, numbers: Integers, first: int) -> int:
    """Return the position reached: the end, or that of a locus whose tables did not fit."""
    job = by_reference(job)
    for position in range(first, len(numbers)):
        if not _tabulate(job, numbers[position], position):
            return position
    return len(numbers)


@lean_kernel
@unsigned_indices
def _tabulate(job: _CompactJob, number: int, position: int) -> bool:
    graphs, tables = job.graphs, job.tables
    locus = open_locus(graphs, job.tree, job.layout, tables, number)
    reset_pools(locus)
    _set_fields(job, number)
    for clade in range(graphs.clade_start[number + 1] - locus.clade_start):
        kind = graphs.kind[locus.clade_start + clade]
        first, second = graphs.first[locus.clade_start + clade], graphs.second[locus.clade_start + clade]
        if kind == LEAF:
            job.clade_table[clade] = ONE
        elif kind == PAIR:
            job.clade_table[clade] = _pair(job, job.clade_table[first], job.clade_table[second], clade)
        else:
            job.clade_table[clade] = _pool(job, locus, first, second)
        if tables.state[0]["full"]:
            return False
    added = _sum_roots(job, number, 1)
    removed = _sum_roots(job, number, -1)
    if tables.state[0]["full"]:
        return False
    _write(job, number, position, added, removed)
    return True


@lean_kernel
@unsigned_indices
def _set_fields(job: _CompactJob, number: int) -> None:
    tables, root = job.tables, len(job.tree.parent) - 1
    tables.field_shift[0] = tables.above[root] = 0
    for branch in range(root + 1):
        bits = 0
        while job.extent[number, branch] >> bits:
            bits += 1
        tables.field_shift[branch + 1] = tables.field_shift[branch] + bits
    for branch in range(root - 1, -1, -1):
        parent = job.tree.parent[branch]
        field = (1 << tables.field_shift[parent + 1]) - (1 << tables.field_shift[parent])
        tables.above[branch] = tables.above[parent] | field
    clear_tables(tables, job.extent[number, root] * math.log(root + 1.0) > LOG_RANGE)


@lean_kernel
@unsigned_indices
def _pair(job: _CompactJob, first: int, second: int, clade: int) -> int:
    both = first + second
    if first != ONE and second != ONE:
        add_whole_product(job.tables, first, second)
        both = close_table(job.tables)
    branch = job.layout.lowest[clade]
    while branch >= 0:
        add_coalescence_on(job.tables, both, branch)
        branch = job.tree.parent[branch]
    return close_table(job.tables)


@lean_kernel
@unsigned_indices
def _pool(job: _CompactJob, locus: LocusTables, pool: int, wanted: int) -> int:
    mask, branch = next_unfilled(locus, pool, wanted, 0, -1)
    while branch >= 0:
        _fill_subset(job, locus, pool, mask, branch)
        if job.tables.state[0]["full"]:
            return ONE
        mask, branch = next_unfilled(locus, pool, wanted, mask, branch)
    return waiting_row(locus, pool, wanted, len(job.tree.parent) - 1, 1)


@lean_kernel
@unsigned_indices
def _fill_subset(job: _CompactJob, locus: LocusTables, pool: int, mask: int, branch: int) -> None:
    tables = job.tables
    most = reserve_rows(locus, pool, mask, branch, tables.state[0]["num_tables"])
    join = find_join(locus, pool, mask, branch)
    for waiting in range(most, 0, -1):
        if job.tree.left[branch] < 0 and mask == 0 and waiting == most:
            add_table(tables, ONE, 0, 0.0)
        least, stop = shares_from_left(join, waiting)
        for from_left in range(least, stop):
            left, right = joined_rows(locus, pool, branch, join, from_left, waiting - from_left)
            add_product(tables, left, right, -1)
        if waiting < most:
            before = waiting_row(locus, pool, mask, branch, waiting + 1)
            add_table(tables, before, 1 << tables.field_shift[branch], math.log(pairs(waiting + 1)))
        for position in range(job.graphs.num_inputs[locus.pool_start + pool]):
            if (mask >> position) & 1 and (waiting > 1 or most == 1):
                before = waiting_row(locus, pool, mask ^ (1 << position), branch, waiting - 1)
                add_product(tables, job.clade_table[pool_input(locus, pool, position)], before, branch)
        integrate_on(tables, branch)
        close_table(tables)
        if tables.state[0]["full"]:
            return


@lean_kernel
@unsigned_indices
def _sum_roots(job: _CompactJob, number: int, sign: int) -> int:
    """The sum of the roots of one sign. That of the negative ones follows the other's order of terms."""
    graphs, tables = job.graphs, job.tables
    first, stop = graphs.root_start[number], graphs.root_start[number + 1]
    if stop == first + 1 and graphs.root_count[first] == 1:
        return job.clade_table[graphs.root[first]] if sign > 0 else -1
    if sign < 0:
        positive = tables.state[0]["num_tables"] - 1
        tables.log_scale[positive + 1] = tables.log_scale[positive]
        add_table(tables, positive, 0, -math.inf)
    for root in range(first, stop):
        if graphs.root_count[root] * sign > 0:
            log_count = math.log(graphs.root_count[root] * sign)
            add_table(tables, job.clade_table[graphs.root[root]], 0, log_count)
    return close_table(tables)


@lean_kernel
@unsigned_indices
def _write(job: _CompactJob, number: int, position: int, added: int, removed: int) -> None:
    tree, tables, output, leaving = job.tree, job.tables, job.output, job.leaving
    logarithmic, row = tables.state[0]["logarithmic"], output.end[position]
    for term in range(tables.start[added], tables.start[added + 1]):
        log_weight = to_log(tables.weight[term], logarithmic) + tables.log_scale[added]
        if removed >= 0:
            twice = tables.weight[tables.start[removed] + term - tables.start[added]]
            log_weight += math.log1p(
                -math.exp(to_log(twice, logarithmic) + tables.log_scale[removed] - log_weight)
            )
        column = 0
        for branch in range(len(leaving)):
            left, right = tree.left[branch], tree.right[branch]
            entering = job.graphs.lineages[number, branch] if left < 0 else leaving[left] + leaving[right]
            coalescences = count_on(tables, tables.key[term], branch)
            leaving[branch] = entering - coalescences
            if output.branches[column] == branch:
                output.entering[row, column], output.leaving[row, column] = entering, entering - coalescences
                log_weight += output.log_factorial[coalescences]
                column += 1
        output.log_weight[row] = log_weight
        row += 1
    output.end[position + 1] = row
