"""Importance sampling of histories on an admixture graph.

The rows and the draws within a branch are those of `coalescent.sampling`. What differs is how a clade enters
a branch: from each branch that feeds it, with that edge's share and a second tilt y. Counts of coalescences
no longer fix the lineages that enter, so a draw weighs Z prod z^-c y^-u c! h(u, u - c, t).
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.gene_graphs import LEAF, GeneGraphs, Loci
from coalkit.coalescent.histories import Histories, make_histories
from coalkit.coalescent.networks.edges import Edges
from coalkit.coalescent.pools import Index, LocusTables
from coalkit.coalescent.sampling.drawing import (
    Walker,
    choose_coalescences,
    choose_root,
    new_walker,
    split_choice,
    weigh_roots,
)
from coalkit.coalescent.sampling.engine import COALESCENCES_PER_CALL, DAMPING, FIRST_CAPACITY, MOST_CAPACITY
from coalkit.coalescent.sampling.tilted_tables import Tables, choice_row, constant_row, new_tables
from coalkit.coalescent.transitions import Transitions, cell, tabulate_transitions
from coalkit.errors import LimitError
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import Workers, split_by_cost
from coalkit.runtime.random_numbers import restart, uniform

GUIDE_LENGTHS = (1e-30, 50.0)
MOST_GUIDED = 150
"""The tables that guide the tilts reach this many lineages, and more are taken as this many."""
UNREACHED = -1


class _Plan(NamedTuple):
    graphs: GeneGraphs
    branches: PopulationTree
    log_share: Floats
    guide: Transitions
    log_factorial: Floats
    rounds: int
    seed: int
    chosen: Integers
    histories: Histories


class _Scratch(NamedTuple):
    layout: Index
    tables: Tables
    walker: Walker
    log_entry: Floats
    """log y, by branch."""
    is_forced: Booleans
    """Whether some lineage enters the branch in every history."""
    entering: Integers
    leaving: Integers
    """These two are by pilot draw and branch."""


def draw_on_graph(
    loci: Loci,
    chosen: Integers,
    edges: Edges,
    num_draws: Integers,
    seed: int,
    pilot: tuple[int, int],
    workers: Workers,
) -> Histories:
    """`loci` must be `as_forks`. `pilot` is the rounds of tuning and the draws in each.

    The histories have a column for each edge. Their weights leave out the shares, as they do the lengths.
    """
    branches, lineages, size = edges.as_branches(), loci.graphs.lineages[chosen], len(edges.length)
    start, columns = np.append(0, np.cumsum(num_draws)), np.arange(size)
    entering, leaving = np.empty((2, start[-1], size), dtype=np.int16)
    reference = np.repeat(1.0 / num_draws, num_draws)
    histories = Histories(start, columns, entering, leaving, columns, columns, np.empty(start[-1]), reference)
    most = np.minimum(edges.below @ lineages.max(axis=0), MOST_GUIDED) + 2
    guide = tabulate_transitions(
        np.append(edges.length[:-1].clip(*GUIDE_LENGTHS), np.inf), np.ones_like(most), most
    )
    log_factorial = np.cumsum(np.log(np.maximum(np.arange(lineages.sum(axis=1).max() + 3), 1)))
    plan = _Plan(
        loci.graphs, branches, edges.log_share, guide, log_factorial, pilot[0], seed, chosen, histories
    )

    def run(part: slice) -> None:
        done, capacity, nothing = part.start, FIRST_CAPACITY // 8, np.empty(0, dtype=np.int64)
        layout = Index(nothing, nothing, nothing, nothing.reshape(0, 0), nothing.reshape(0, 0))
        while done < part.stop:
            if capacity > MOST_CAPACITY:
                raise LimitError("a gene tree is too large to sample on an admixture graph; drop some leaves")
            counts = np.empty((2, pilot[1], size), dtype=np.int64)
            tables, walker = new_tables(loci, branches, capacity), new_walker(loci, size)
            scratch = _Scratch(layout, tables, walker, np.empty(size), np.empty(size, dtype=bool), *counts)
            done, capacity = _run(plan, done, part.stop, scratch), 8 * capacity

    cost = lineages.sum(axis=1) * (num_draws + size)
    list(workers.map_here(run, split_by_cost(cost.tolist(), 4 * COALESCENCES_PER_CALL)))
    return make_histories(start, columns, entering, leaving, histories.log_weight, reference)


@kernel
def _run(plan: _Plan, first: int, stop: int, scratch: _Scratch) -> int:
    """Return the position reached: `stop`, or that of a locus whose tables did not fit."""
    return _draw_loci(by_reference(plan), first, stop, by_reference(scratch))


@lean_kernel
def _draw_loci(plan: _Plan, first: int, stop: int, scratch: _Scratch) -> int:
    graphs, histories, tables = plan.graphs, plan.histories, scratch.tables
    entering, leaving = scratch.entering[0], scratch.leaving[0]
    for position in range(first, stop):
        number, log_total = plan.chosen[position], 0.0
        locus = LocusTables(
            graphs, plan.branches, scratch.layout, tables, number, graphs.clade_start[number], 0
        )
        restart(scratch.walker.stream, plan.seed, number)
        _expect_counts(plan, number, scratch)
        for attempt in range(plan.rounds + 1):
            draws = len(scratch.entering) if attempt else 1
            for index in range(draws if attempt else 0):
                _draw_counts(locus, scratch.walker, scratch.entering[index], scratch.leaving[index])
            _move_tilts(plan, scratch, draws, DAMPING if attempt else 1.0)
            if not _fill_tables(locus, plan.log_share, scratch.log_entry):
                return position
            log_total = weigh_roots(locus, scratch.walker)
        for row in range(histories.start[position], histories.start[position + 1]):
            _draw_counts(locus, scratch.walker, entering, leaving)
            log_weight = log_total + math.log(histories.reference[row])
            for branch in range(len(entering)):
                coalescences = entering[branch] - leaving[branch]
                histories.entering[row, branch], histories.leaving[row, branch] = (
                    entering[branch],
                    leaving[branch],
                )
                log_weight += plan.log_factorial[coalescences] - coalescences * tables.log_tilt[branch]
                log_weight -= entering[branch] * (scratch.log_entry[branch] + plan.log_share[branch])
            histories.log_weight[row] = log_weight
    return stop


@lean_kernel
def _log_row(locus: LocusTables, clade: int, branch: int) -> float:
    row = UNREACHED if branch < 0 else locus.tables.clade_row[clade, locus.tree.depth[branch]]
    return -math.inf if row == UNREACHED else locus.tables.log_total[row]


@lean_kernel
def _fill_tables(locus: LocusTables, log_share: Floats, log_entry: Floats) -> bool:
    graphs, branches, tables = locus.graphs, locus.tree, locus.tables
    tables.start[0], tables.used[0] = 0, 0
    for clade in range(graphs.clade_start[locus.number + 1] - locus.clade_start):
        here = locus.clade_start + clade
        first, is_leaf = graphs.first[here], graphs.kind[here] == LEAF
        for branch in range(len(log_share)):
            depth = branches.depth[branch]
            tables.clade_row[clade, depth] = UNREACHED
            one, other = (
                _log_row(locus, clade, branches.left[branch]),
                _log_row(locus, clade, branches.right[branch]),
            )
            log_fed = max(one, other)
            if min(one, other) > -math.inf:
                log_fed += math.log1p(math.exp(-abs(one - other)))
            log_fed = (
                (0.0 if is_leaf and branch == first else log_fed) + log_share[branch] + log_entry[branch]
            )
            if is_leaf:
                if log_fed == -math.inf:
                    continue
                row = constant_row(tables, log_fed)
            else:
                # Every fork covers the clade's leaves, so the first says whether they can all reach the
                # branch.
                if UNREACHED in (
                    tables.clade_row[graphs.fork_parts[first, 0], depth],
                    tables.clade_row[graphs.fork_parts[first, 1], depth],
                ):
                    continue
                row = choice_row(locus, first, graphs.second[here], depth, log_fed, tables.log_tilt[branch])
            if row < 0:
                return False
            tables.clade_row[clade, depth] = row
    return True


@lean_kernel
def _draw_counts(locus: LocusTables, walker: Walker, entering: Integers, leaving: Integers) -> None:
    branches, tables, stack = locus.tree, locus.tables, walker.clades
    for branch in range(len(entering)):
        entering[branch] = leaving[branch] = 0
    clade, branch, height = choose_root(locus, walker), len(entering) - 1, 0
    k = choose_coalescences(tables, tables.clade_row[clade, 0], walker.stream)
    while True:
        if k > 0:
            leaving[branch] -= 1
            clade, other, share = split_choice(locus, walker, clade, branch, k)
            stack[height, 0], stack[height, 1], stack[height, 2] = other, branch, k - 1 - share
            k, height = share, height + 1
            continue
        entering[branch] += 1
        leaving[branch] += 1
        left, right = branches.left[branch], branches.right[branch]
        if left >= 0:
            one, other_side = _log_row(locus, clade, left), _log_row(locus, clade, right)
            goes_left = other_side == -math.inf or (
                one > -math.inf
                and uniform(walker.stream) * (1.0 + math.exp(min(other_side - one, 700.0))) < 1.0
            )
            branch = left if goes_left else right
            k = choose_coalescences(tables, tables.clade_row[clade, branches.depth[branch]], walker.stream)
        elif height:
            height -= 1
            clade, branch, k = stack[height, 0], stack[height, 1], stack[height, 2]
        else:
            return


@lean_kernel
def _expect_counts(plan: _Plan, number: int, scratch: _Scratch) -> None:
    """As the first pilot draw: about how many lineages enter and leave, whatever the gene tree."""
    branches, leaving = plan.branches, scratch.leaving[0]
    for branch in range(len(leaving)):
        left, right = branches.left[branch], branches.right[branch]
        if left < 0:
            count = plan.graphs.lineages[number, branch]
            scratch.is_forced[branch] = count > 0
        elif right < 0:
            count, scratch.is_forced[branch] = (
                int(0.5 + leaving[left] * math.exp(plan.log_share[branch])),
                False,
            )
        else:
            count = leaving[left] + leaving[right]
            scratch.is_forced[branch] = scratch.is_forced[left] or scratch.is_forced[right]
        survival = math.exp(-branches.length[branch] / 2)
        scratch.entering[0, branch] = count
        leaving[branch] = int(0.5 + count / (count - (count - 1) * survival)) if count else 0
        scratch.log_entry[branch] = scratch.tables.log_tilt[branch] = 0.0


@lean_kernel
def _log_weight(plan: _Plan, branch: int, entering: int, leaving: int) -> float:
    return (
        plan.guide.log_chance[cell(plan.guide, branch, entering, leaving)]
        + plan.log_factorial[entering - leaving]
    )


@lean_kernel
def _move_tilts(plan: _Plan, scratch: _Scratch, draws: int, share: float) -> None:
    """Toward what one more lineage gains a branch: y if it leaves too, and y z if it coalesces there."""
    root = len(scratch.log_entry) - 1
    for branch in range(root + 1):
        passing = merging = 0.0
        for index in range(draws):
            entering = min(max(scratch.entering[index, branch], 1), plan.guide.most[branch] - 1)
            leaving = min(max(scratch.leaving[index, branch], 1), entering)
            here = _log_weight(plan, branch, entering, leaving)
            if leaving > 1:
                passing += here - _log_weight(plan, branch, entering - 1, leaving - 1)
            elif scratch.is_forced[branch] and branch != root:
                # On a branch that may be empty, the first lineage to pass costs nothing.
                passing += _log_weight(plan, branch, entering + 1, 2) - here
            more = _log_weight(plan, branch, entering + 1, leaving) - here
            merging += (
                more
                if entering == leaving
                else (more + here - _log_weight(plan, branch, entering - 1, leaving)) / 2
            )
        scratch.log_entry[branch] += share * (passing / draws - scratch.log_entry[branch])
        scratch.tables.log_tilt[branch] += share * (
            (merging - passing) / draws - scratch.tables.log_tilt[branch]
        )
