"""The states of a polytomy, as the `compact` and `sampled` engines both index them.

On each branch, a state says which of the polytomy's inputs (its children that are not leaves) have
arrived, and how many lineages wait in its pool. Each engine keeps one row of weights for each state.
"""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from coalkit.arrays import Integers
from coalkit.coalescent.arithmetic import common_ancestor, is_within
from coalkit.coalescent.gene_graphs import GeneGraphs, Loci, find_lowest, gather_runs
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import lean_kernel, unsigned_indices

Rows = TypeVar("Rows")

MOST_SUBSET_INPUTS = 16
"""The work doubles with each input of a polytomy."""
ONE = 0
"""The row of a state in which nothing has happened."""
UNFILLED = -1


class Index(NamedTuple):
    lowest: Integers
    """The lowest branch that holds each clade, shaped (clades,)."""
    parts: Integers
    subset_start: Integers
    """Where each pool's subsets of inputs start, shaped (pools + 1,)."""
    row: Integers
    """The row for one waiting lineage, shaped (subsets, branches). Those for more lineages precede it."""
    leaves: Integers
    """How many of a pool's leaves are from within a branch, shaped (pools, branches)."""


class LocusTables(NamedTuple, Generic[Rows]):
    """One gene tree, with its offsets looked up, and an engine's rows for it."""

    graphs: GeneGraphs
    tree: PopulationTree
    layout: Index
    tables: Rows
    number: int
    clade_start: int
    pool_start: int


def new_index(loci: Loci, chosen: Integers, tree: PopulationTree) -> Index:
    graphs, branches = loci.graphs, len(tree.parent)
    start, its_pools = gather_runs(graphs.pool_start, chosen)
    sizes = 2 ** np.minimum(graphs.num_inputs[its_pools], MOST_SUBSET_INPUTS)
    subsets, pools = np.diff(np.append(0, np.cumsum(sizes))[start]).max(), np.diff(start).max()
    return Index(
        lowest=np.empty(loci.most_clades, dtype=np.int64),
        parts=np.empty(loci.most_clades, dtype=np.int64),
        subset_start=np.empty(pools + 1, dtype=np.int64),
        row=np.empty((subsets, branches), dtype=np.int64),
        leaves=np.empty((pools, branches), dtype=np.int64),
    )


@lean_kernel
@unsigned_indices
def open_locus(
    graphs: GeneGraphs, tree: PopulationTree, layout: Index, tables: Rows, number: int
) -> LocusTables:
    find_lowest(graphs, number, tree, layout.lowest, layout.parts)
    clade_start, pool_start = graphs.clade_start[number], graphs.pool_start[number]
    return LocusTables(graphs, tree, layout, tables, number, clade_start, pool_start)


@lean_kernel
@unsigned_indices
def reset_pools(locus: LocusTables) -> None:
    graphs, tree, layout = locus.graphs, locus.tree, locus.layout
    root = len(tree.parent) - 1
    layout.subset_start[0] = 0
    for pool in range(graphs.pool_start[locus.number + 1] - locus.pool_start):
        here = locus.pool_start + pool
        layout.subset_start[pool + 1] = layout.subset_start[pool] + (1 << graphs.num_inputs[here])
        for subset in range(layout.subset_start[pool], layout.subset_start[pool + 1]):
            layout.row[subset, root] = UNFILLED
        for branch in range(root + 1):
            layout.leaves[pool, branch] = 0
        for member in range(
            graphs.member_start[here] + graphs.num_inputs[here], graphs.member_start[here + 1]
        ):
            layout.leaves[pool, graphs.first[locus.clade_start + graphs.member[member]]] += 1
        for branch in range(root):
            layout.leaves[pool, tree.parent[branch]] += layout.leaves[pool, branch]


@lean_kernel
@unsigned_indices
def pool_input(locus: LocusTables, pool: int, position: int) -> int:
    return locus.graphs.member[locus.graphs.member_start[locus.pool_start + pool] + position]


@lean_kernel
@unsigned_indices
def most_waiting(locus: LocusTables, pool: int, mask: int, branch: int) -> int:
    count = locus.layout.leaves[pool, branch]
    while mask:
        mask &= mask - 1
        count += 1
    return count


@lean_kernel
@unsigned_indices
def _first_branch(locus: LocusTables, pool: int, mask: int) -> int:
    """The first branch on which a subset still needs its rows; -1 if it has them all."""
    if locus.layout.row[locus.layout.subset_start[pool] + mask, len(locus.tree.parent) - 1] != UNFILLED:
        return -1
    branch, position = -1, 0
    while mask >> position:
        if (mask >> position) & 1:
            branch = common_ancestor(
                locus.tree, branch, locus.layout.lowest[pool_input(locus, pool, position)]
            )
        position += 1
    return branch if mask else 0


@lean_kernel
@unsigned_indices
def next_unfilled(locus: LocusTables, pool: int, wanted: int, mask: int, branch: int) -> tuple[int, int]:
    """The subset of `wanted` and the branch to fill after these, with smaller subsets first.

    A branch of -1 stands for the start, and for the end.
    """
    if branch < 0:
        branch = _first_branch(locus, pool, mask)
    elif mask or locus.tree.parent[branch] < 0:
        # A pool's leaves can coalesce on any branch, but inputs arrive only on branches that hold them.
        branch = locus.tree.parent[branch]
    else:
        branch += 1
    while branch < 0 and mask != wanted:
        mask = (mask - wanted) & wanted
        branch = _first_branch(locus, pool, mask)
    return mask, branch


@lean_kernel
@unsigned_indices
def reserve_rows(locus: LocusTables, pool: int, mask: int, branch: int, next_row: int) -> int:
    """Give a subset a row for each number of waiting lineages, from `next_row` on, and return how many."""
    most = most_waiting(locus, pool, mask, branch)
    is_idle = mask == 0 and most <= 1
    locus.layout.row[locus.layout.subset_start[pool] + mask, branch] = ONE if is_idle else next_row + most - 1
    return 0 if is_idle else most


@lean_kernel
@unsigned_indices
def waiting_row(locus: LocusTables, pool: int, mask: int, branch: int, waiting: int) -> int:
    if waiting == 0:
        return ONE
    return locus.layout.row[locus.layout.subset_start[pool] + mask, branch] + 1 - waiting


class Join(NamedTuple):
    """The two sides that feed one subset's pool at the foot of a branch."""

    left_mask: int
    right_mask: int
    left_most: int
    right_most: int
    possible: bool


@lean_kernel
@unsigned_indices
def find_join(locus: LocusTables, pool: int, mask: int, branch: int) -> Join:
    left, right = locus.tree.left[branch], locus.tree.right[branch]
    if left < 0:
        return Join(0, 0, 0, 0, False)
    left_mask = right_mask = 0
    position = 0
    while mask >> position:
        if (mask >> position) & 1:
            lowest = locus.layout.lowest[pool_input(locus, pool, position)]
            if is_within(locus.tree, lowest, left):
                left_mask |= 1 << position
            elif lowest != branch:
                right_mask |= 1 << position
        position += 1
    left_most = most_waiting(locus, pool, left_mask, left)
    right_most = most_waiting(locus, pool, right_mask, right)
    return Join(left_mask, right_mask, left_most, right_most, left_mask | right_mask == mask)


@lean_kernel
def shares_from_left(join: Join, waiting: int) -> tuple[int, int]:
    """The range of how many of the waiting lineages came from the left. A side with any lets one out."""
    least = 1 if join.left_most > 0 else 0
    most = waiting - 1 if join.right_most > 0 else waiting
    least = waiting - join.right_most if waiting - join.right_most > least else least
    most = join.left_most if join.left_most < most else most
    return least, most + 1 if join.possible else least


@lean_kernel
@unsigned_indices
def joined_rows(
    locus: LocusTables, pool: int, branch: int, join: Join, from_left: int, from_right: int
) -> tuple[int, int]:
    return (
        waiting_row(locus, pool, join.left_mask, locus.tree.left[branch], from_left),
        waiting_row(locus, pool, join.right_mask, locus.tree.right[branch], from_right),
    )
