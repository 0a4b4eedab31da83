"""The engine for any size, on a tree or a graph: importance sampling of histories, with a standard error.

Histories are drawn in proportion to C(c) z^c, where c counts the coalescences on each branch and C sums over
the histories with those counts. A draw then weighs Z z^-c prod c_b! h(u_b, v_b, t_b), whose mean is the
gene tree's probability for any z. Each locus's z is tuned to make that weight nearly constant. On a graph,
the u lineages that enter each branch add y^u to the first and y^-u to the second.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.gene_graphs import GeneGraphs, Loci, open_branches
from coalkit.coalescent.histories import Histories, find_bounds
from coalkit.coalescent.pools import MOST_SUBSET_INPUTS, Index, LocusTables, new_index, open_locus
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
from coalkit.coalescent.sampling.tilted_tables import Tables, fill_tables, is_on_graph, new_tables
from coalkit.coalescent.sampling.tilts import (
    DAMPING,
    Guide,
    Pilot,
    find_tilts,
    guess_counts,
    move_tilts,
    new_guide,
    new_pilot,
    variance_of_change,
)
from coalkit.errors import LimitError
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel, unsigned_indices
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import Workers, split_by_cost
from coalkit.runtime.random_numbers import restart

FIRST_CAPACITY = 2**18
MOST_CAPACITY = 2**27
COALESCENCES_PER_CALL = 50_000
MOST_GUIDED_ON_GRAPH = 150


class Tuning(NamedTuple):
    """How hard to work at z for each locus."""

    pilot_draws: int
    rounds: int
    tolerance: float
    """Keep z once changing it would move the log weights by no more than this variance."""
    headroom: int = 20
    """How far past the expected number of lineages the tables that guide z reach."""
    calibrated: bool = False
    """Whether to reweigh the draws to the exact mean counts, which steadies a fit of a tree."""
    negligible: float = 1e-6
    """Histories that are this rare may be left out. It must lie far below the error that is wanted."""


class Draws(NamedTuple):
    histories: Histories
    full: History
    """The drawn histories in full, end to end; empty unless asked for."""
    full_start: Integers
    """Where each locus's start in `full`."""
    lineages: Integers
    """Numbers of leaves, shaped (loci, populations)."""


class _Plan(NamedTuple):
    graphs: GeneGraphs
    guide: Guide
    tuning: Tuning
    seed: int
    chosen: Integers
    draws: Draws
    expected: Floats
    """The exact mean coalescences, shaped (chosen loci, columns)."""


class _DrawScratch(NamedTuple):
    layout: Index
    tables: Tables
    walker: Walker
    pilot: Pilot
    history: History
    adjoints: Adjoints


def draw(
    loci: Loci,
    chosen: Integers,
    model: PopulationTree | Edges,
    num_draws: Integers,
    seed: int,
    tuning: Tuning,
    workers: Workers,
    keep_full: bool = False,
) -> Draws:
    """Draw `num_draws` histories for each chosen locus, tuned to the model's lengths.

    For a graph, the loci must be `as_forks`, and the weights leave out the shares as they do the lengths.
    """
    lineages = loci.graphs.lineages[chosen]
    coalescences, at_tips = lineages.sum(axis=1) - 1, lineages.max(axis=0)
    branches: Integers
    if isinstance(model, Edges):
        tree, branches, log_share = model.as_branches(), model.columns(lineages), model.log_share
        most = np.minimum(model.below @ at_tips, MOST_GUIDED_ON_GRAPH) + 2
    else:
        tree, branches, log_share = model, open_branches(loci, model), np.empty(0)
        likely = 2 * expected_lineages(tree, at_tips).astype(np.int64) + tuning.headroom
        most = np.maximum(np.minimum(tree.sum_below(at_tips), likely), 2)
    start = np.concatenate(([0], np.cumsum(num_draws)))
    full_start = np.concatenate(([0], np.cumsum(num_draws * coalescences * FIELDS * keep_full)))
    entering, leaving = np.empty((2, start[-1], len(branches)), dtype=np.int16)
    reference = np.repeat(1.0 / num_draws, num_draws)
    bounds = np.empty((2, len(branches)), dtype=np.int64)
    histories = Histories(
        start, branches, entering, leaving, bounds[0], bounds[1], np.empty(start[-1]), reference
    )
    draws = Draws(histories, np.empty(full_start[-1], dtype=np.int16), full_start, lineages)
    expected = np.empty((len(chosen), len(branches)))
    plan = _Plan(
        loci.graphs, new_guide(tree, most, coalescences.max()), tuning, seed, chosen, draws, expected
    )

    def run(part: slice) -> None:
        walker, done, capacity = new_walker(loci, len(tree.parent)), part.start, FIRST_CAPACITY
        history = np.empty(coalescences[part].max() * FIELDS, dtype=np.int16)
        while done < part.stop:
            if capacity > MOST_CAPACITY:
                raise _too_large()
            scratch = _DrawScratch(
                new_index(loci, chosen[part], tree),
                new_tables(loci, tree, log_share, tuning.negligible, capacity),
                walker,
                new_pilot(tuning.pilot_draws, len(tree.parent)),
                history,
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
    find_bounds(histories)
    return draws


def _too_large() -> LimitError:
    return LimitError(
        "a gene tree has a polytomy that is too large to sample: the cost doubles with each clade that "
        f"it joins, and the limit is {MOST_SUBSET_INPUTS}, or fewer in a tree of many leaves; "
        "resolve it, or drop leaves"
    )


def expected_lineages(model: PopulationTree | Edges, at_tips: Integers) -> Floats:
    """About how many lineages enter each branch, whatever the gene tree, shaped (branches,)."""
    tree = model.as_branches() if isinstance(model, Edges) else model
    share = np.exp(model.log_share).tolist() if isinstance(model, Edges) else [1.0] * len(model.length)
    entering = at_tips.tolist() + [0] * (len(share) - len(at_tips))
    # The spare last entry stands for a missing feeder.
    leaving = [0.0] * (len(share) + 1)
    rows = zip(tree.left.tolist(), tree.right.tolist(), tree.length.tolist(), strict=True)
    for branch, (left, right, length) in enumerate(rows):
        count = entering[branch] = (entering[branch] + leaving[left] + leaving[right]) * share[branch]
        leaving[branch] = count if count <= 1 else count / (count - (count - 1) * math.exp(-length / 2))
    return np.array(entering)


@kernel
@unsigned_indices
def _run(plan: _Plan, first: int, stop: int, scratch: _DrawScratch) -> int:
    """Return the position reached: `stop`, or that of a locus whose tables did not fit."""
    plan, scratch = by_reference(plan), by_reference(scratch)
    graphs, tree, histories = plan.graphs, plan.guide.tree, plan.draws.histories
    layout, tables, walker, pilot = scratch.layout, scratch.tables, scratch.walker, scratch.pilot
    for position in range(first, stop):
        number = plan.chosen[position]
        locus = open_locus(graphs, tree, layout, tables, number)
        restart(walker.stream, plan.seed, number)
        log_total = _tune(plan, locus, scratch)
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
                plan.draws.full[plan.draws.full_start[position] + index * size :] if size else scratch.history
            )
            _draw_counts(locus, walker, history, entering, leaving)
            row, log_weight = histories.start[position] + index, log_total - math.log(num_draws)
            for column in range(len(histories.branches)):
                branch = histories.branches[column]
                coalescences = entering[branch] - leaving[branch]
                histories.entering[row, column] = entering[branch]
                histories.leaving[row, column] = leaving[branch]
                log_weight += plan.guide.log_factorial[coalescences] - coalescences * tables.log_tilt[branch]
            for branch in range(len(tables.log_entry)):
                log_weight -= entering[branch] * (tables.log_entry[branch] + tables.log_share[branch])
            histories.log_weight[row] = log_weight
    return stop


@lean_kernel
@unsigned_indices
def _draw_counts(
    locus: LocusTables, walker: Walker, history: History, entering: Integers, leaving: Integers
) -> None:
    draw_history(locus, walker, history)
    tree, at_tips, on_graph = locus.tree, locus.graphs.lineages[locus.number], is_on_graph(locus)
    for branch in range(len(leaving)):
        leaving[branch] = 0
    for coalescence in range(walker.heights[1]):
        leaving[history[FIELDS * coalescence + BRANCH]] -= 1
    for branch in range(len(leaving)):
        left, right = tree.left[branch], tree.right[branch]
        if on_graph:
            entering[branch] = walker.entered[branch]
        else:
            entering[branch] = at_tips[branch] if left < 0 else leaving[left] + leaving[right]
        leaving[branch] += entering[branch]


@lean_kernel
@unsigned_indices
def _tune(plan: _Plan, locus: LocusTables, scratch: _DrawScratch) -> float:
    """Leave the tables filled for good tilts, and return log Z; NaN if the tables do not fit."""
    tuning, tables, pilot = plan.tuning, locus.tables, scratch.pilot
    guess_counts(plan.guide, locus.graphs.lineages[locus.number], tables.log_share, pilot)
    find_tilts(plan.guide, pilot, 1, tables)
    for attempt in range(tuning.rounds + 1):
        move_tilts(pilot, DAMPING if attempt else 1.0, tables)
        if not fill_tables(locus):
            return math.nan
        log_total = weigh_roots(locus, scratch.walker)
        if attempt == tuning.rounds:
            break
        for index in range(tuning.pilot_draws):
            _draw_counts(locus, scratch.walker, scratch.history, pilot.entering[index], pilot.leaving[index])
        find_tilts(plan.guide, pilot, tuning.pilot_draws, tables)
        if variance_of_change(pilot, tables) < tuning.tolerance:
            break
    return log_total
