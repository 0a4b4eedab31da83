"""One iteration of the chain: which moves it makes, and in what order.

First come moves of all the loci together, given a history of substitutions on each. Then each locus by itself
forgets its history, makes the moves that need the pruning likelihood, and draws a new history.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.analyses.demography.chain import (
    BUMP,
    CLOCK_SCALE,
    ONE_RATE,
    RIDGE,
    SCALE,
    TUNING_ITERATIONS,
    Chain,
    count_loci,
    locus_of,
)
from coalkit.analyses.demography.curve import update_curve
from coalkit.analyses.demography.density import set_clocks, sort_nodes
from coalkit.analyses.demography.moves.hidden import move_all_branches, move_root, prune_afresh
from coalkit.analyses.demography.moves.history import move_clock_rate, move_size
from coalkit.analyses.demography.moves.interchange import sweep_interchanges
from coalkit.analyses.demography.moves.joint import move_jointly, update_scores
from coalkit.analyses.demography.moves.nodes import move_times, move_tips, shuffle_branches
from coalkit.analyses.demography.moves.rates import move_locus_rates, move_substitution, stretch_loci
from coalkit.analyses.demography.moves.regraft import Bits, Parsimony, load_sets, regraft
from coalkit.analyses.demography.moves.skygrid import move_skygrid
from coalkit.analyses.demography.mutations import Tracing, draw_mutations
from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import branch_length, count_tips
from coalkit.phylogeny.pruning import Partials
from coalkit.phylogeny.vector_math import copy
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import uniform

# A row of the trace holds the parameters, and then these for each locus.
LOCUS_COLUMNS = 3
ROOT, LENGTH, LOG_LIKELIHOOD = range(LOCUS_COLUMNS)


class Data(NamedTuple):
    """The sites of all the loci, padded to the width of the widest."""

    masks: NDArray[np.uint8]
    """The tips of one locus after another x patterns."""
    sets: Bits
    """The same tips, for parsimony."""
    weights: Floats
    bounds: Integers
    """Loci x subsets: as in `Sites`."""
    rate_table: Floats


class Workspace(NamedTuple):
    """Room for the largest locus. Each thread has its own."""

    partials: Partials
    tracing: Tracing
    parsimony: Parsimony
    loaded: Integers
    """The locus whose tips are in place, or -1."""


class Task(NamedTuple):
    iteration: int
    """How many have been made."""
    first_locus: int
    last_locus: int
    joint: bool
    """Whether to make the moves of all the loci. Threads that share out a chain's loci leave them out."""
    starting: bool
    """Make no move, but prepare for the first."""


@kernel
def advance(whole_chain: Chain, all_data: Data, space: Workspace, task: Task, trace: Floats) -> None:
    """Make one iteration for each row of `trace`, and record it there."""
    chain, data, work = by_reference(whole_chain), by_reference(all_data), by_reference(space)
    for row in range(len(trace)):
        iteration = task.iteration + row
        gain = 1 / math.sqrt(4 + iteration) if iteration < TUNING_ITERATIONS else 0.0
        if task.joint:
            update_curve(chain.curve)
            if not task.starting:
                _move_given_histories(chain, gain)
        for number in range(task.first_locus, task.last_locus):
            _move_locus(chain, data, work, number, task.starting, gain, trace[row])
        if task.joint:
            copy(trace[row], chain.parameters)


@lean_kernel
def _move_given_histories(chain: Chain, gain: float) -> None:
    schedule, rng = chain.schedule, chain.streams[-1]
    for number in range(count_loci(chain)):
        move_substitution(chain, number, schedule.substitution > 0, rng)
    for _ in range(schedule.rounds):
        for number in range(count_loci(chain)):
            locus = by_reference(locus_of(chain, number))
            for _ in range(schedule.shuffles):
                shuffle_branches(locus, rng)
            for _ in range(schedule.times):
                move_times(locus, rng)
            for _ in range(schedule.tips):
                move_tips(locus, chain.layout.tip_ranges[chain.layout.node_starts[number] :], rng)
            sort_nodes(locus.tree, locus.coalescent.order)
        for _ in range(schedule.size):
            move_size(chain, gain, rng)
        if schedule.skygrid:
            move_skygrid(chain, schedule.skygrid, gain, rng)
        for _ in range(schedule.clock_rate):
            move_clock_rate(chain, rng)
        for _ in range(schedule.locus_rates):
            move_locus_rates(chain, rng)
        update_scores(chain)
        stretching = (
            (SCALE, schedule.scale),
            (CLOCK_SCALE, schedule.clock_scale),
            (ONE_RATE, schedule.one_rate),
        )
        for move, tries in (*stretching, (RIDGE, schedule.ridge), (BUMP, schedule.bumps)):
            for _ in range(tries):
                move_jointly(chain, move, gain, rng)
        for _ in range(schedule.locus_stretches):
            stretch_loci(chain, gain, rng)


@lean_kernel
def _load(chain: Chain, data: Data, work: Workspace, number: int) -> Partials:
    layout, space = chain.layout, work.partials
    first, last = layout.subset_starts[number], layout.subset_starts[number + 1]
    start, tips = (
        (layout.node_starts[number] + number) // 2,
        count_tips(by_reference(locus_of(chain, number)).tree),
    )
    bounds = data.bounds[number][: last - first + 1]
    partials = Partials(
        data.masks[start : start + tips],
        bounds,
        data.weights[number][: bounds[-1]],
        layout.frequencies[first:last],
        chain.values.kappas[first:last],
        space.rates[: last - first],
        space.vectors,
        space.log_scale,
        space.site,
        space.order[: tips - 1],
    )
    if work.loaded[0] != number:
        work.loaded[0] = number
        load_sets(work.parsimony, data.sets[start : start + tips])
        for tip in range(tips):
            copy(work.tracing.shared_bases[tip], data.masks[start + tip])
    return partials


@lean_kernel
def _move_locus(
    chain: Chain, data: Data, work: Workspace, number: int, starting: bool, gain: float, row: Floats
) -> None:
    schedule, rng = chain.schedule, chain.streams[number]
    locus, partials = by_reference(locus_of(chain, number)), by_reference(_load(chain, data, work, number))
    tree, coalescent = locus.tree, locus.coalescent
    if starting:
        set_clocks(tree, coalescent)
    log_likelihood = prune_afresh(chain, number, partials, data.rate_table)
    if not starting:
        log_likelihood = move_all_branches(
            chain, number, partials, data.rate_table, gain, log_likelihood, rng
        )
        for _ in range(schedule.root):
            log_likelihood = move_root(partials, tree, coalescent, locus.rate, log_likelihood, rng)
        if uniform(rng) < schedule.interchanges:
            log_likelihood = sweep_interchanges(partials, tree, coalescent, log_likelihood, rng)
        if schedule.regrafts:
            tries = math.ceil(schedule.regrafts * len(partials.masks))
            log_likelihood = regraft(partials, tree, work.parsimony, coalescent, tries, log_likelihood, rng)
    draw_mutations(partials, tree, work.tracing, locus.mutations, rng)
    columns, length = row[len(chain.parameters) + LOCUS_COLUMNS * number :], 0.0
    for node in range(len(tree.parent)):
        length += branch_length(tree, node)
    columns[ROOT], columns[LENGTH], columns[LOG_LIKELIHOOD] = tree.time[-1], length, log_likelihood
