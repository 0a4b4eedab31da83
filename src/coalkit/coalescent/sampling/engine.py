"""The engine for any size: importance sampling of histories, with a standard error.

Histories are drawn in proportion to C(c) z^c, where c counts the coalescences on each branch and C sums over
the histories with those counts. A draw then weighs Z z^-c prod c_b! h(u_b, v_b, t_b), whose mean is the
gene tree's probability for any z. Each locus's z is tuned to make that weight nearly constant.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.gene_graphs import GeneGraphs, Loci, find_lowest, open_branches
from coalkit.coalescent.histories import Histories, make_histories
from coalkit.coalescent.pools import MOST_SUBSET_INPUTS, Index, LocusTables, new_index
from coalkit.coalescent.sampling.drawing import (
    BRANCH,
    FIELDS,
    History,
    Walker,
    draw_history,
    new_walker,
    weigh_roots,
)
from coalkit.coalescent.sampling.expected_counts import (
    Adjoints,
    calibrate,
    find_expected_coalescences,
    new_adjoints,
)
from coalkit.coalescent.sampling.tilted_tables import Tables, fill_tables, new_tables
from coalkit.coalescent.transitions import Transitions, cell, tabulate_transitions
from coalkit.errors import LimitError
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import Workers, split_by_cost
from coalkit.runtime.random_numbers import restart

FIRST_CAPACITY = 2**18
MOST_CAPACITY = 2**27
COALESCENCES_PER_CALL = 50_000
SHORTEST_GUIDE = 1e-30
DAMPING = 0.6
"""More coalescences lower the best z, so whole steps overshoot where polytomies leave the counts open."""


class Tuning(NamedTuple):
    """How hard to work at z for each locus."""

    pilot_draws: int
    rounds: int
    tolerance: float
    """Keep z once changing it would move the log weights by no more than this variance."""
    headroom: int
    """How far past the expected number of lineages the tables that guide z reach."""
    calibrated: bool = False
    """Whether to reweigh the draws to the exact mean counts, which steadies a fit of the lengths."""


class Draws(NamedTuple):
    histories: Histories
    full: History
    """The drawn histories in full, end to end; empty unless asked for."""
    full_start: Integers
    """Where each locus's start in `full`."""
    lineages: Integers
    """By locus and population."""


class _Plan(NamedTuple):
    graphs: GeneGraphs
    tree: PopulationTree
    guide: Transitions
    survival: Floats
    """exp(-t/2), by branch."""
    log_factorial: Floats
    tuning: Tuning
    seed: int
    chosen: Integers
    draws: Draws
    expected: Floats
    """The exact mean coalescences, by chosen locus and column."""


class _Pilot(NamedTuple):
    entering: Integers
    leaving: Integers
    log_tilt: Floats
    history: History


class _Scratch(NamedTuple):
    layout: Index
    tables: Tables
    walker: Walker
    pilot: _Pilot
    adjoints: Adjoints


def draw(
    loci: Loci,
    chosen: Integers,
    tree: PopulationTree,
    num_draws: Integers,
    seed: int,
    tuning: Tuning,
    workers: Workers,
    keep_full: bool = False,
) -> Draws:
    """Draw `num_draws` histories for each chosen locus, tuned to the tree's lengths."""
    lineages = loci.graphs.lineages[chosen]
    coalescences, branches = lineages.sum(axis=1) - 1, open_branches(loci, tree)
    start = np.concatenate(([0], np.cumsum(num_draws)))
    full_start = np.concatenate(([0], np.cumsum(num_draws * coalescences * FIELDS * keep_full)))
    entering, leaving = np.empty((2, start[-1], len(branches)), dtype=np.int16)
    reference = np.repeat(1.0 / num_draws, num_draws)
    histories = Histories(
        start, branches, entering, leaving, branches, branches, np.empty(start[-1]), reference
    )
    draws = Draws(histories, np.empty(full_start[-1], dtype=np.int16), full_start, lineages)
    log_integer = np.log(np.maximum(np.arange(coalescences.max() + 3), 1))
    guide = _guide(tree, lineages.max(axis=0), tuning.headroom)
    expected = np.empty((len(chosen), len(branches)))
    survival = np.exp(-tree.length / 2)
    plan = _Plan(
        loci.graphs, tree, guide, survival, np.cumsum(log_integer), tuning, seed, chosen, draws, expected
    )

    def run(part: slice) -> None:
        walker, done, capacity = new_walker(loci, len(tree.parent)), part.start, FIRST_CAPACITY
        counts = np.empty((2, tuning.pilot_draws, len(tree.parent)), dtype=np.int64)
        history = np.empty(coalescences[part].max() * FIELDS, dtype=np.int16)
        pilot = _Pilot(counts[0], counts[1], np.zeros(len(tree.parent)), history)
        while done < part.stop:
            if capacity > MOST_CAPACITY:
                raise _too_large()
            scratch = _Scratch(
                new_index(loci, chosen[part], tree),
                new_tables(loci, tree, capacity),
                walker,
                pilot,
                new_adjoints(capacity * tuning.calibrated, len(tree.parent)),
            )
            done = _run(plan, done, part.stop, scratch)
            capacity *= 8

    inputs = loci.most_inputs[chosen]
    if inputs.max() > MOST_SUBSET_INPUTS:
        raise _too_large()
    cost = coalescences * (num_draws + (20.0 + 2.0 * 2.0**inputs))
    list(workers.map_here(run, split_by_cost(cost.tolist(), COALESCENCES_PER_CALL)))
    if tuning.calibrated:
        calibrate(histories, expected, loci.count[chosen])
    return draws._replace(
        histories=make_histories(start, branches, entering, leaving, histories.log_weight, reference)
    )


def _too_large() -> LimitError:
    return LimitError(
        "a gene tree has a polytomy that is too large to sample: the cost doubles with each clade that "
        f"it joins, and the limit is {MOST_SUBSET_INPUTS}, or fewer in a tree of many leaves; "
        "resolve it, or drop leaves"
    )


def expected_lineages(tree: PopulationTree, at_tips: Integers) -> tuple[Floats, Floats]:
    """About how many lineages enter and leave each branch, whatever the gene tree."""
    entering = [float(count) for count in at_tips] + [0.0] * (tree.num_populations - 1)
    leaving = []
    for branch, (parent, length) in enumerate(zip(tree.parent.tolist(), tree.length.tolist(), strict=True)):
        count = entering[branch]
        leaving.append(count and count / (count - (count - 1) * math.exp(-length / 2)))
        if parent >= 0:
            entering[parent] += leaving[-1]
    return np.array(entering), np.array(leaving)


def _guide(tree: PopulationTree, at_tips: Integers, headroom: int) -> Transitions:
    """Tables of h that reach past the likely counts. They only guide z, so a count beyond them is clipped."""
    likely = 2 * expected_lineages(tree, at_tips)[0].astype(np.int64) + headroom
    most = np.maximum(np.minimum(tree.sum_below(at_tips), likely), 2)
    return tabulate_transitions(np.maximum(tree.length, SHORTEST_GUIDE), np.ones_like(most), most)


@kernel
def _run(plan: _Plan, first: int, stop: int, scratch: _Scratch) -> int:
    """Return the position reached: `stop`, or that of a locus whose tables did not fit."""
    return _draw_loci(by_reference(plan), first, stop, by_reference(scratch))


@lean_kernel
def _draw_loci(plan: _Plan, first: int, stop: int, scratch: _Scratch) -> int:
    graphs, tree, histories = plan.graphs, plan.tree, plan.draws.histories
    layout, tables, walker, pilot = scratch.layout, scratch.tables, scratch.walker, scratch.pilot
    for position in range(first, stop):
        number = plan.chosen[position]
        locus = LocusTables(
            graphs, tree, layout, tables, number, graphs.clade_start[number], graphs.pool_start[number]
        )
        restart(walker.stream, plan.seed, number)
        find_lowest(graphs, number, tree, layout.lowest, layout.parts)
        log_total = _tune(plan, locus, walker, pilot)
        if math.isnan(log_total):
            return position
        if plan.tuning.calibrated:
            find_expected_coalescences(locus, log_total, scratch.adjoints)
            for column in range(len(histories.branches)):
                plan.expected[position, column] = scratch.adjoints.coalescences[histories.branches[column]]
        num_draws = histories.start[position + 1] - histories.start[position]
        size = (plan.draws.full_start[position + 1] - plan.draws.full_start[position]) // num_draws
        entering, leaving = pilot.entering[0], pilot.leaving[0]
        for index in range(num_draws):
            history = (
                plan.draws.full[plan.draws.full_start[position] + index * size :] if size else pilot.history
            )
            _draw_counts(locus, walker, history, entering, leaving)
            row, log_weight = histories.start[position] + index, log_total - math.log(num_draws)
            for column in range(len(histories.branches)):
                branch = histories.branches[column]
                coalescences = entering[branch] - leaving[branch]
                histories.entering[row, column], histories.leaving[row, column] = (
                    entering[branch],
                    leaving[branch],
                )
                log_weight += plan.log_factorial[coalescences] - coalescences * tables.log_tilt[branch]
            histories.log_weight[row] = log_weight
    return stop


@lean_kernel
def _draw_counts(
    locus: LocusTables, walker: Walker, history: History, entering: Integers, leaving: Integers
) -> None:
    draw_history(locus, walker, history)
    tree, at_tips = locus.tree, locus.graphs.lineages[locus.number]
    for branch in range(len(leaving)):
        leaving[branch] = 0
    for coalescence in range(walker.heights[1]):
        leaving[history[FIELDS * coalescence + BRANCH]] -= 1
    for branch in range(len(leaving)):
        left, right = tree.left[branch], tree.right[branch]
        entering[branch] = at_tips[branch] if left < 0 else leaving[left] + leaving[right]
        leaving[branch] += entering[branch]


@lean_kernel
def _tune(plan: _Plan, locus: LocusTables, walker: Walker, pilot: _Pilot) -> float:
    """Leave the tables filled for a good z, and return log Z; NaN if the tables do not fit."""
    tree, tuning, log_tilt = locus.tree, plan.tuning, locus.tables.log_tilt
    entering, leaving = pilot.entering[0], pilot.leaving[0]
    for branch in range(len(tree.parent)):
        left, right = tree.left[branch], tree.right[branch]
        count = locus.graphs.lineages[locus.number, branch] if left < 0 else leaving[left] + leaving[right]
        entering[branch] = count
        leaving[branch] = int(0.5 + count / (count - (count - 1) * plan.survival[branch])) if count else 0
    _find_tilts(plan, pilot, 1, log_tilt)
    for attempt in range(tuning.rounds + 1):
        if not fill_tables(locus):
            return math.nan
        log_total = weigh_roots(locus, walker)
        if attempt == tuning.rounds:
            break
        for index in range(tuning.pilot_draws):
            _draw_counts(locus, walker, pilot.history, pilot.entering[index], pilot.leaving[index])
        _find_tilts(plan, pilot, tuning.pilot_draws, pilot.log_tilt)
        if _variance_of_change(pilot, log_tilt) < tuning.tolerance:
            break
        for branch in range(len(log_tilt)):
            log_tilt[branch] += DAMPING * (pilot.log_tilt[branch] - log_tilt[branch])
    return log_total


@lean_kernel
def _log_branch_weight(plan: _Plan, branch: int, entering: int, leaving: int) -> float:
    return (
        plan.guide.log_chance[cell(plan.guide, branch, entering, leaving)]
        + plan.log_factorial[entering - leaving]
    )


@lean_kernel
def _find_tilts(plan: _Plan, pilot: _Pilot, num_draws: int, log_tilt: Floats) -> None:
    """z_b / z_parent is what a history gains by having a coalescence on b rather than on b's parent."""
    tree, most = plan.tree, plan.guide.most
    root = len(tree.parent) - 1
    for branch in range(root - 1, -1, -1):
        parent = tree.parent[branch]
        total = weights = 0.0
        one_lineage = tree.left[branch] < 0 and pilot.entering[0, branch] < 2
        for index in range(0 if one_lineage else num_draws):
            drawn_entering, drawn_leaving = pilot.entering[index, branch], pilot.leaving[index, branch]
            # A draw with no coalescence here speaks through its nearest neighbour that has one.
            weight = 1.0 if drawn_leaving < drawn_entering else 0.1
            entering = _clip(drawn_entering, 2, most[branch])
            leaving = _clip(drawn_leaving, 1, entering - 1)
            above = _clip(pilot.entering[index, parent] - drawn_leaving + leaving, 1, most[parent] - 1)
            beyond = 1 if parent == root else _clip(pilot.leaving[index, parent], 1, above)
            gain = _log_branch_weight(plan, branch, entering, leaving)
            gain -= _log_branch_weight(plan, branch, entering, leaving + 1)
            gain += _log_branch_weight(plan, parent, above, beyond)
            gain -= _log_branch_weight(plan, parent, above + 1, beyond)
            total, weights = total + weight * gain, weights + weight
        log_tilt[branch] = 0.0 if one_lineage else log_tilt[parent] + total / weights


@lean_kernel
def _clip(value: int, low: int, high: int) -> int:
    return low if value < low else high if value > high else value


@lean_kernel
def _variance_of_change(pilot: _Pilot, log_tilt: Floats) -> float:
    num_draws = len(pilot.entering)
    first = total = squares = 0.0
    for index in range(num_draws):
        change = 0.0
        for branch in range(len(log_tilt)):
            coalescences = pilot.entering[index, branch] - pilot.leaving[index, branch]
            change += coalescences * (pilot.log_tilt[branch] - log_tilt[branch])
        first = change if index == 0 else first
        total, squares = total + change - first, squares + (change - first) ** 2
    return (squares - total * total / num_draws) / (num_draws - 1)
