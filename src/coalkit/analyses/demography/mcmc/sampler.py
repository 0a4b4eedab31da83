"""One iteration of the chain: which moves it makes, and in what order.

First come moves of all the loci together, given a history of substitutions on each. Then each locus by itself
forgets its history, makes the moves that need the pruning likelihood, and draws a new history.
"""

import math
from typing import NamedTuple

from coalkit.analyses.demography.mcmc.chain import Chain, count_loci, locus_of, subsets_of
from coalkit.analyses.demography.mcmc.density import sort_nodes
from coalkit.analyses.demography.mcmc.moves.hidden import move_all_branches, move_root, prune_afresh
from coalkit.analyses.demography.mcmc.moves.history import move_clock_rate, move_size
from coalkit.analyses.demography.mcmc.moves.interchange import sweep_interchanges
from coalkit.analyses.demography.mcmc.moves.joint import move_jointly, update_scores
from coalkit.analyses.demography.mcmc.moves.nodes import move_times, move_tips, shuffle_branches
from coalkit.analyses.demography.mcmc.moves.rates import move_locus_rates, move_substitution, stretch_loci
from coalkit.analyses.demography.mcmc.moves.regraft import Parsimony, new_parsimony, regraft
from coalkit.analyses.demography.mcmc.moves.skygrid import move_skygrid
from coalkit.analyses.demography.mcmc.mutations import Tracing, draw_mutations, new_tracing
from coalkit.analyses.demography.mcmc.tuning import (
    BUMP,
    CLOCK_SCALE,
    ONE_RATE,
    RIDGE,
    SCALE,
    TUNING_ITERATIONS,
)
from coalkit.analyses.demography.model.curve import update_curve
from coalkit.analyses.demography.model.specification import LOCUS_COLUMNS, DemographicModel
from coalkit.arrays import Floats
from coalkit.phylogeny.genealogy import branch_length, count_tips
from coalkit.phylogeny.pruning import Partials, new_partials
from coalkit.phylogeny.vector_math import copy
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import uniform


class LocusWorkspace(NamedTuple):
    """Room for the largest locus. Each thread has its own."""

    partials: Partials
    tracing: Tracing
    parsimony: Parsimony


class Task(NamedTuple):
    iteration: int
    """How many have been made."""
    first_locus: int
    last_locus: int
    joint: bool
    """Whether to make the moves of all the loci. Threads that share out a chain's loci leave them out."""


def new_workspace(model: DemographicModel) -> LocusWorkspace:
    layout = model.layout
    tips = max(len(locus.names) for locus in model.loci)
    return LocusWorkspace(
        partials=new_partials(layout.masks[:tips], layout.bounds.shape[1] - 1, model.categories),
        tracing=new_tracing(tips, layout.masks.shape[1], model.categories),
        parsimony=new_parsimony(tips, layout.informative.shape[1]),
    )


@kernel
def advance(whole_chain: Chain, space: LocusWorkspace, task: Task, trace: Floats) -> None:
    """Make one iteration for each row of `trace`, and record it there.

    A new chain first needs one under an empty `Schedule`, which sets the clocks and draws the histories.
    """
    chain, work = by_reference(whole_chain), by_reference(space)
    for row in range(len(trace)):
        iteration = task.iteration + row
        gain = 1 / math.sqrt(4 + iteration) if iteration < TUNING_ITERATIONS else 0.0
        if task.joint:
            _move_given_histories(chain, gain)
        for number in range(task.first_locus, task.last_locus):
            _move_locus(chain, work, number, gain, trace[row])
        if task.joint:
            copy(trace[row], chain.parameters)


@lean_kernel
def _move_given_histories(chain: Chain, gain: float) -> None:
    schedule, rng = chain.schedule, chain.streams[-1]
    update_curve(chain.curve)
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
            sort_nodes(locus)
        for _ in range(schedule.size):
            move_size(chain, gain, rng)
        if schedule.skygrid:
            move_skygrid(chain, schedule.skygrid, gain, rng)
        for _ in range(schedule.clock_rate):
            move_clock_rate(chain, rng)
        for _ in range(schedule.locus_rates):
            move_locus_rates(chain, rng)
        update_scores(chain)
        for move, tries in (
            (SCALE, schedule.scale),
            (CLOCK_SCALE, schedule.clock_scale),
            (ONE_RATE, schedule.one_rate),
            (RIDGE, schedule.ridge),
            (BUMP, schedule.bumps),
        ):
            for _ in range(tries):
                move_jointly(chain, move, gain, rng)
        for _ in range(schedule.locus_stretches):
            stretch_loci(chain, gain, rng)


@lean_kernel
def _partials_of(chain: Chain, space: Partials, number: int, tips: slice) -> Partials:
    """One locus's sites and model, in a thread's working space."""
    layout, subsets = chain.layout, subsets_of(chain, number)
    kappas = chain.values.kappas[subsets]
    bounds = layout.bounds[number][: len(kappas) + 1]
    return Partials(
        layout.masks[tips],
        bounds,
        layout.weights[number][: bounds[-1]],
        layout.frequencies[subsets],
        kappas,
        space.rates[: len(kappas)],
        space.vectors,
        space.log_scale,
        space.site,
        space.order[: tips.stop - tips.start - 1],
    )


@lean_kernel
def _move_locus(chain: Chain, work: LocusWorkspace, number: int, gain: float, row: Floats) -> None:
    schedule, rng = chain.schedule, chain.streams[number]
    locus = by_reference(locus_of(chain, number))
    # A locus of n tips has 2n - 1 nodes.
    first_tip = (chain.layout.node_starts[number] + number) // 2
    tips = slice(first_tip, first_tip + count_tips(locus.tree))
    partials = by_reference(_partials_of(chain, work.partials, number, tips))
    log_likelihood = prune_afresh(chain, number, partials)
    log_likelihood = move_all_branches(chain, number, partials, gain, log_likelihood, rng)
    for _ in range(schedule.root):
        log_likelihood = move_root(partials, locus, log_likelihood, rng)
    if uniform(rng) < schedule.interchanges:
        log_likelihood = sweep_interchanges(partials, locus, log_likelihood, rng)
    if schedule.regrafts:
        tries = math.ceil(schedule.regrafts * len(partials.masks))
        informative = chain.layout.informative[tips]
        log_likelihood = regraft(partials, locus, informative, work.parsimony, tries, log_likelihood, rng)
    draw_mutations(partials, locus.tree, work.tracing, locus.mutations, rng)
    length = 0.0
    for node in range(len(locus.tree.parent)):
        length += branch_length(locus.tree, node)
    copy(row[len(chain.parameters) + LOCUS_COLUMNS * number :], (locus.tree.time[-1], length, log_likelihood))
